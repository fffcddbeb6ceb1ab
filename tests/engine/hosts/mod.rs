//! SSH hosts, contexts, resources, Swarm and HTTP.
