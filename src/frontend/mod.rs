//! The thin adapters that relay a job's events: to an MCP client, a terminal or a model.

mod agents;
pub mod ask;
pub mod cli;
mod clients;
mod last_seen;
mod mcp;
mod shim;
mod terminal;
mod tools;
mod worker;
