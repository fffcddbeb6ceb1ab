//! Connections from dtool to local and remote engines, and from MCP clients to dtool.

mod connecting;
mod desktop;
mod fan_out;
mod http;
mod outage;
mod remote;
mod remote_case;
mod resources;
mod ssh;
mod swarm;
