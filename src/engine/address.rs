//! Where an engine listens, and which one the docker CLI would pick.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::base::{Error, Json, Result, read_file, sha256};
use tokio::process::Command;

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Address {
    Socket(PathBuf),
    /// The arguments that name the machine to `ssh`, and the engine's socket there if it is not the default.
    Ssh {
        options: Vec<String>,
        destination: String,
        socket: Option<String>,
    },
    /// TCP or TLS. The docker CLI dials these, so certificates work exactly as with docker.
    Dialed {
        address: String,
        context: Option<String>,
    },
}

/// The context that is not stored but made from the environment.
pub const DEFAULT_CONTEXT: &str = "default";
const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

impl Address {
    /// The engine that `docker ps` would reach now.
    pub fn local() -> Result<Self> {
        Self::context().map_or_else(Self::of_environment, |name| Self::of_context(&name))
    }

    /// For a verdict from text alone, which needs no engine.
    pub fn local_or_default() -> Self {
        Self::local().unwrap_or(Self::Socket(DEFAULT_SOCKET.into()))
    }

    /// The context that `docker ps` would use now, if it is not overruled.
    pub fn context() -> Option<String> {
        let configured =
            || Some(cli_config()["currentContext"].text()).filter(|name| !name.is_empty());
        let is_overruled = variable("DOCKER_HOST").is_some();
        (!is_overruled).then(|| variable("DOCKER_CONTEXT").or_else(configured))?
    }

    fn of_environment() -> Result<Self> {
        let wants_tls = variable("DOCKER_TLS_VERIFY").or(variable("DOCKER_TLS"));
        match variable("DOCKER_HOST").filter(|address| !address.trim().is_empty()) {
            Some(address) => Self::parse(&address, None),
            None if wants_tls.is_some() => Self::parse("tcp://localhost:2376", None),
            None => Ok(Self::Socket(DEFAULT_SOCKET.into())),
        }
    }

    pub fn of_context(name: &str) -> Result<Self> {
        if name == DEFAULT_CONTEXT {
            return Self::of_environment();
        }
        let meta = read_json(
            &config_folder()
                .join("contexts/meta")
                .join(sha256(name))
                .join("meta.json"),
        )
        .ok_or_else(|| {
            Error::Unreachable(format!(
                "the docker context {name} does not exist; pick one with docker context use"
            ))
        })?;
        Self::parse(&meta["Endpoints"]["docker"]["Host"].text(), Some(name))
    }

    pub fn ssh(destination: &str) -> Self {
        Self::Ssh {
            options: Vec::new(),
            destination: destination.into(),
            socket: None,
        }
    }

    fn parse(address: &str, context: Option<&str>) -> Result<Self> {
        let address = address.trim();
        match address.split_once("://") {
            Some(("unix", "")) => Ok(Self::Socket(DEFAULT_SOCKET.into())),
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
        // The address is not repeated, since it may hold a password.
        let invalid = || {
            Error::Unreachable(
                "the engine's SSH address must be ssh://[USER@]HOST[:PORT], with no password"
                    .into(),
            )
        };
        let uri: hyper::Uri = address.parse().map_err(|_| invalid())?;
        let authority = uri.authority().ok_or_else(invalid)?.as_str();
        let user = match authority.rsplit_once('@') {
            Some((user, _)) if user.contains(':') => return Err(invalid()),
            Some((user, _)) => Some(format!(
                "-l{}",
                percent_decode_str(user).decode_utf8_lossy()
            )),
            None => None,
        };
        Ok(Self::Ssh {
            options: user
                .into_iter()
                .chain(uri.port_u16().map(|port| format!("-p{port}")))
                .collect(),
            destination: uri
                .host()
                .unwrap_or_default()
                .trim_matches(['[', ']'])
                .into(),
            socket: Some(uri.path())
                .filter(|path| path.len() > 1)
                .map(str::to_owned),
        })
    }

    pub fn with_ssh_config(mut self, config: Option<&Path>) -> Self {
        if let (Self::Ssh { options, .. }, Some(config)) = (&mut self, config) {
            options.push(format!("-F{}", config.display()));
        }
        self
    }

    pub fn socket(&self) -> Option<&Path> {
        match self {
            Self::Socket(path) => Some(path),
            _ => None,
        }
    }

    /// The same for every path that leads to one socket.
    pub fn identity(&self) -> String {
        let socket = self.socket().and_then(crate::base::resolve_links);
        socket.map_or(self.to_string(), |it| Self::Socket(it).to_string())
    }

    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Socket(_) => true,
            Self::Ssh { .. } => false,
            Self::Dialed { address, .. } => is_loopback(address),
        }
    }
}

/// Docker lets a TCP address leave out its scheme, its host or its port.
fn is_loopback(address: &str) -> bool {
    let authority = address.strip_prefix("tcp://").unwrap_or(address);
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split([':', '/']).next(),
    };
    !authority.contains('@') && host.is_some_and(|host| host.is_empty() || is_loopback_host(host))
}

pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Socket(path) => write!(f, "unix://{}", path.display()),
            Self::Ssh { destination, .. } => write!(f, "ssh://{destination}"),
            Self::Dialed { address, .. } => f.write_str(address),
        }
    }
}

pub fn context_names() -> Vec<String> {
    let folders = config_folder()
        .join("contexts/meta")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<_> = folders
        .filter_map(|folder| Some(read_json(&folder.path().join("meta.json"))?["Name"].text()))
        .collect();
    names.sort();
    names
}

/// The docker CLI's `config.json`, or null.
pub fn cli_config() -> Value {
    read_json(&config_folder().join("config.json")).unwrap_or_default()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn config_folder() -> PathBuf {
    variable("DOCKER_CONFIG").map_or_else(
        || std::env::home_dir().unwrap_or_default().join(".docker"),
        PathBuf::from,
    )
}

pub(super) fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_file(path).ok()?).ok()
}

/// Points a docker command at an endpoint that the CLI can reach by itself.
pub(super) fn aim(docker: &mut Command, address: &Address) {
    match address {
        Address::Dialed {
            context: Some(name),
            ..
        } => docker.env("DOCKER_CONTEXT", name).env_remove("DOCKER_HOST"),
        Address::Dialed { address, .. } => docker
            .env("DOCKER_HOST", address)
            .env_remove("DOCKER_CONTEXT"),
        _ => docker
            .env("DOCKER_HOST", address.to_string())
            .env_remove("DOCKER_CONTEXT")
            .env_remove("DOCKER_TLS_VERIFY")
            .env_remove("DOCKER_TLS"),
    };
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
        let is_here = |address| Address::parse(address, None).unwrap().is_on_this_machine();
        for address in [
            "tcp://localhost",
            "127.0.0.1:2375",
            "tcp://:1",
            "tcp://[::1]:1",
        ] {
            assert!(is_here(address), "{address}");
        }
        for address in [
            "tcp://localhost.example:1",
            "tcp://localhost:1@nas",
            "ssh://localhost",
        ] {
            assert!(!is_here(address), "{address}");
        }
    }

    #[test]
    fn a_password_in_an_ssh_address_is_refused_and_not_repeated() {
        let error = Address::parse("ssh://me:hunter2@nas", None).unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }
}
