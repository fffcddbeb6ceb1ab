//! The ways to use dtool: its command line, the `docker` shim, the MCP server and `dtool ask`.
//!
//! Each one starts a `Job` on a `Session`, and passes its progress, prompts and reply on to a
//! terminal, an MCP client or a model. `clients` sets up agent clients to use them.

mod agents;
pub mod ask;
pub mod cli;
mod clients;
mod dialog;
mod last_seen;
mod mcp;
mod session_id;
mod shim;
mod terminal;
mod tools;
mod waiting;
mod worker;
