//! Pure functions from the engine's data to terse text: single spaces, no IDs where there is a name.

pub mod build;
pub mod container;
pub mod diagnosis;
pub mod limits;
pub mod objects;
pub mod swarm;
pub mod system;
pub mod trash;
