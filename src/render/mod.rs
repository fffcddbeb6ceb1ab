//! Turns the engine's data into terse text: single spaces, and no ID where there is a name.
//!
//! A *row* is one line about an object, for a list. A *detail* is the few lines that stand in for
//! `docker inspect`. A part that has nothing to say is an empty string, which `join_words`,
//! `join_lines` and `labelled` leave out.

pub mod build;
mod config;
pub mod container;
pub mod diagnosis;
pub mod limits;
pub mod objects;
pub mod swarm;
pub mod system;
pub mod trash;
