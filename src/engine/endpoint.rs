//! Where an engine listens, and which one the docker CLI would pick.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::json::Json;
use crate::text::{read_file, sha256};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Socket(PathBuf),
    /// The arguments that name the machine to `ssh`, and the engine's socket there if it is not the default.
    Ssh {
        options: Vec<String>,
        destination: String,
        socket: Option<String>,
    },
    /// TCP, TLS or a named pipe. The docker CLI dials these, so certificates work exactly as with docker.
    Dialed {
        address: String,
        context: Option<String>,
    },
}

const DEFAULT_ADDRESS: &str = if cfg!(windows) {
    "npipe:////./pipe/docker_engine"
} else {
    "unix:///var/run/docker.sock"
};

impl Endpoint {
    /// The engine that `docker ps` would reach now.
    pub fn local() -> Result<Self> {
        if let Some(address) = variable("DOCKER_HOST") {
            return Self::parse(&address, None);
        }
        let configured =
            || Some(read_json(&config_folder().join("config.json"))?["currentContext"].text());
        match variable("DOCKER_CONTEXT")
            .or_else(configured)
            .filter(|name| !name.is_empty() && name != "default")
        {
            Some(name) => Self::of_context(&name),
            None => Self::parse(DEFAULT_ADDRESS, None),
        }
    }

    pub fn of_context(name: &str) -> Result<Self> {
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
        if let Some(path) = address.strip_prefix("unix://") {
            return Ok(Self::Socket(
                std::path::absolute(path).unwrap_or("/var/run/docker.sock".into()),
            ));
        }
        if !address.starts_with("ssh://") {
            return Ok(Self::Dialed {
                address: address.into(),
                context: context.map(str::to_owned),
            });
        }
        let uri: hyper::Uri = address
            .parse()
            .map_err(|_| Error::Unreachable(format!("{address} is not a valid SSH address")))?;
        let user = uri
            .authority()
            .and_then(|authority| authority.as_str().rsplit_once('@'));
        let user = user.map(|(user, _)| {
            format!(
                "-l{}",
                percent_encoding::percent_decode_str(user).decode_utf8_lossy()
            )
        });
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

    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Socket(_) => true,
            Self::Ssh { .. } => false,
            Self::Dialed { address, .. } => [
                "npipe:",
                "tcp://127.0.0.1:",
                "tcp://localhost:",
                "tcp://[::1]:",
            ]
            .iter()
            .any(|start| address.starts_with(start)),
        }
    }
}

impl std::fmt::Display for Endpoint {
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn config_folder() -> PathBuf {
    variable("DOCKER_CONFIG").map_or_else(
        || std::env::home_dir().unwrap_or_default().join(".docker"),
        PathBuf::from,
    )
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_file(path).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ssh_address_keeps_its_user_port_and_socket() {
        let expected = Endpoint::Ssh {
            options: vec!["-lme".into(), "-p2222".into()],
            destination: "::1".into(),
            socket: Some("/run/d.sock".into()),
        };
        assert_eq!(
            Endpoint::parse("ssh://me@[::1]:2222/run/d.sock", None),
            Ok(expected)
        );
    }
}
