//! The address of a Docker daemon, and the rules by which the docker CLI picks one.
//!
//! `DOCKER_HOST` comes first, then `DOCKER_CONTEXT`, then the current context in `config.json`, and
//! last the default socket.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use super::docker_config::cli_config;
use super::docker_config::{context_endpoint, non_empty_env};
use crate::base::{Error, Json, Result, resolve_links};

/// The context that is not stored, but derived from the environment variables.
pub const DEFAULT_CONTEXT: &str = "default";
const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

/// Where a daemon listens. The serialized form is stored and hashed into keys, so it must not change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Address {
    Socket(PathBuf),
    Ssh {
        /// Arguments for `ssh`, such as the user and the port.
        options: Vec<String>,
        destination: String,
        /// The daemon's socket on that machine, if it is not the default one.
        socket: Option<String>,
    },
    /// TCP, with or without TLS. The docker CLI makes the connection, so certificates work exactly
    /// as they do with docker.
    #[serde(rename = "Dialed")]
    Dialed {
        address: String,
        context: Option<String>,
    },
}

impl Address {
    /// Returns the address that `docker ps` would use now.
    pub fn local() -> Result<Self> {
        match Self::context() {
            Some(name) => Self::from_context(&name),
            None => Self::from_environment(),
        }
    }

    /// Returns the local address, or the default socket if the configuration is invalid.
    ///
    /// This is for judging a command by its text alone, which needs no daemon.
    pub fn local_or_default() -> Self {
        Self::local().unwrap_or_else(|_| Self::default_socket())
    }

    /// Returns the context that `docker ps` would use now, unless `DOCKER_HOST` overrides it.
    pub fn context() -> Option<String> {
        if non_empty_env("DOCKER_HOST").is_some() {
            return None;
        }
        non_empty_env("DOCKER_CONTEXT").or_else(|| {
            let configured = cli_config()["currentContext"].text();
            (!configured.is_empty()).then_some(configured)
        })
    }

    /// Returns the address of a docker context. Fails if the context does not exist.
    pub fn from_context(name: &str) -> Result<Self> {
        if name == DEFAULT_CONTEXT {
            return Self::from_environment();
        }
        let endpoint = context_endpoint(name).ok_or_else(|| {
            Error::Unreachable(format!(
                "the docker context {name} does not exist; pick one with docker context use"
            ))
        })?;
        Self::parse(&endpoint, Some(name))
    }

    fn from_environment() -> Result<Self> {
        let uses_tls =
            non_empty_env("DOCKER_TLS_VERIFY").is_some() || non_empty_env("DOCKER_TLS").is_some();
        match non_empty_env("DOCKER_HOST") {
            Some(address) if !address.trim().is_empty() => Self::parse(&address, None),
            _ if uses_tls => Self::parse("tcp://localhost:2376", None),
            _ => Ok(Self::default_socket()),
        }
    }

    fn default_socket() -> Self {
        Self::Socket(DEFAULT_SOCKET.into())
    }

    /// Returns the address of the default socket on an SSH host.
    pub fn ssh(destination: &str) -> Self {
        Self::Ssh {
            options: Vec::new(),
            destination: destination.into(),
            socket: None,
        }
    }

    /// Parses a value in the form of `DOCKER_HOST`. `context` names the context that it comes from.
    fn parse(address: &str, context: Option<&str>) -> Result<Self> {
        let address = address.trim();
        match address.split_once("://") {
            Some(("unix", "")) => Ok(Self::default_socket()),
            Some(("unix", path)) => std::path::absolute(path)
                .map(Self::Socket)
                .map_err(Error::failed),
            Some(("ssh", _)) => Self::parse_ssh(address),
            None if address.starts_with('/') => Err(Error::Unreachable(format!(
                "{address} is not an engine's address; write unix://{address}"
            ))),
            _ => Ok(Self::Dialed {
                address: address.into(),
                context: context.map(str::to_owned),
            }),
        }
    }

    fn parse_ssh(address: &str) -> Result<Self> {
        // The message does not repeat the address, since that may hold a password.
        let invalid = || {
            Error::Unreachable(
                "the engine's SSH address must be ssh://[USER@]HOST[:PORT], with no password"
                    .into(),
            )
        };
        let uri: hyper::Uri = address.parse().map_err(|_| invalid())?;
        let authority = uri.authority().ok_or_else(invalid)?.as_str();

        let mut options = Vec::new();
        if let Some((user, _)) = authority.rsplit_once('@') {
            if user.contains(':') {
                return Err(invalid());
            }
            options.push(format!(
                "-l{}",
                percent_decode_str(user).decode_utf8_lossy()
            ));
        }
        if let Some(port) = uri.port_u16() {
            options.push(format!("-p{port}"));
        }

        let host = uri.host().unwrap_or_default();
        let path = uri.path();
        Ok(Self::Ssh {
            options,
            destination: host.trim_matches(['[', ']']).into(),
            socket: (path.len() > 1).then(|| path.to_owned()),
        })
    }

    /// Makes `ssh` read the given configuration file. Other kinds of address are left as they are.
    pub fn with_ssh_config(mut self, config: Option<&Path>) -> Self {
        if let Self::Ssh { options, .. } = &mut self
            && let Some(config) = config
        {
            options.push(format!("-F{}", config.display()));
        }
        self
    }

    /// Returns the path of the Unix socket on this machine, if the address is one.
    pub fn socket(&self) -> Option<&Path> {
        match self {
            Self::Socket(path) => Some(path),
            _ => None,
        }
    }

    /// Returns the address as a URL with symlinks resolved, so all paths to one socket compare equal.
    pub fn identity(&self) -> String {
        match self.socket().and_then(resolve_links) {
            Some(real_path) => Self::Socket(real_path).to_string(),
            None => self.to_string(),
        }
    }

    /// Whether this is a Unix socket or a loopback TCP address. SSH always counts as remote.
    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Socket(_) => true,
            Self::Ssh { .. } => false,
            Self::Dialed { address, .. } => is_loopback_address(address),
        }
    }

    /// Sets the environment of a docker command so that it connects to this address by itself.
    pub(super) fn set_docker_env(&self, docker: &mut Command) {
        match self {
            Self::Dialed {
                context: Some(name),
                ..
            } => docker.env("DOCKER_CONTEXT", name).env_remove("DOCKER_HOST"),
            Self::Dialed { address, .. } => docker
                .env("DOCKER_HOST", address)
                .env_remove("DOCKER_CONTEXT"),
            Self::Socket(_) | Self::Ssh { .. } => docker
                .env("DOCKER_HOST", self.to_string())
                .env_remove("DOCKER_CONTEXT")
                .env_remove("DOCKER_TLS_VERIFY")
                .env_remove("DOCKER_TLS"),
        };
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => write!(f, "unix://{}", path.display()),
            Self::Ssh { destination, .. } => write!(f, "ssh://{destination}"),
            Self::Dialed { address, .. } => f.write_str(address),
        }
    }
}

/// Docker allows a TCP address to leave out its scheme, its host or its port.
fn is_loopback_address(address: &str) -> bool {
    let authority = address.strip_prefix("tcp://").unwrap_or(address);
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split([':', '/']).next(),
    };
    !authority.contains('@') && host.is_some_and(|host| host.is_empty() || is_loopback_host(host))
}

/// Whether `host` is `localhost` or a loopback IP address.
pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ssh_address_keeps_its_user_port_and_socket() {
        let expected = Address::Ssh {
            options: vec!["-lme".into(), "-p2222".into()],
            destination: "::1".into(),
            socket: Some("/run/d.sock".into()),
        };
        assert_eq!(
            Address::parse("ssh://me@[::1]:2222/run/d.sock", None),
            Ok(expected)
        );
    }

    #[test]
    fn only_loopback_addresses_are_on_this_machine() {
        let is_local = |address| Address::parse(address, None).unwrap().is_on_this_machine();
        for address in [
            "tcp://localhost",
            "127.0.0.1:2375",
            "tcp://:1",
            "tcp://[::1]:1",
        ] {
            assert!(is_local(address), "{address}");
        }
        for address in [
            "tcp://localhost.example:1",
            "tcp://localhost:1@nas",
            "ssh://localhost",
        ] {
            assert!(!is_local(address), "{address}");
        }
    }

    #[test]
    fn a_password_in_an_ssh_address_is_refused_and_not_repeated() {
        let error = Address::parse("ssh://me:hunter2@nas", None).unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }
}
