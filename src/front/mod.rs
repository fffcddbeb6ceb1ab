//! The thin adapters that relay a job's events: to an MCP client, a terminal or a model.

pub mod ask;
pub mod cli;
mod mcp;
mod tools;
