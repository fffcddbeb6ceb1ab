//! The engines that can be named: `local`, SSH aliases and docker contexts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Engine;
use super::endpoint::{Endpoint, context_names};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::text::read_file;

pub const LOCAL: &str = "local";
/// As deep as ssh follows `Include`.
const MAX_INCLUDE_DEPTH: usize = 16;

#[derive(Default)]
pub struct Hosts {
    ssh_config: Option<PathBuf>,
    /// Kept, so that each engine's connections are too.
    engines: Mutex<HashMap<(String, Endpoint), Arc<Engine>>>,
}

impl Hosts {
    pub fn new(ssh_config: Option<PathBuf>) -> Self {
        Self {
            ssh_config,
            engines: Mutex::default(),
        }
    }

    pub fn names(&self, policy: &Policy) -> Vec<String> {
        let mut names = Vec::new();
        for name in [LOCAL.to_owned()]
            .into_iter()
            .chain(self.aliases())
            .chain(context_names())
        {
            if policy.allows_host(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    pub fn engine(&self, name: &str, policy: &Policy) -> Result<Arc<Engine>> {
        let unknown = || {
            Error::Failed(format!(
                "unknown host {name}; known hosts: {}",
                self.names(policy).join(", ")
            ))
        };
        let endpoint = match name {
            _ if !policy.allows_host(name) => return Err(unknown()),
            LOCAL => Endpoint::local()?,
            _ if self.aliases().iter().any(|alias| alias == name) => Endpoint::ssh(name),
            _ => Endpoint::of_context(name).map_err(|_| unknown())?,
        };
        let endpoint = endpoint.with_ssh_config(self.ssh_config.as_deref());
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        let engine = engines
            .entry((name.to_owned(), endpoint.clone()))
            .or_insert_with(|| Arc::new(Engine::new(name, endpoint)));
        Ok(engine.clone())
    }

    fn aliases(&self) -> Vec<String> {
        let home = std::env::home_dir().unwrap_or_default();
        let config = self
            .ssh_config
            .clone()
            .unwrap_or_else(|| home.join(".ssh/config"));
        aliases_in(&config, &home, &mut Vec::new(), 0)
    }
}

/// The names on `Host` lines that are not patterns. Everything else in the file is ssh's business.
fn aliases_in(config: &Path, home: &Path, seen: &mut Vec<PathBuf>, depth: usize) -> Vec<String> {
    if depth > MAX_INCLUDE_DEPTH || seen.iter().any(|path| path == config) {
        return Vec::new();
    }
    seen.push(config.to_owned());
    let mut aliases = Vec::new();
    for line in read_file(config).unwrap_or_default().lines() {
        let (keyword, rest) = line.trim().split_once([' ', '\t', '=']).unwrap_or_default();
        let arguments = shell_words::split(rest.trim_start().trim_start_matches('='))
            .unwrap_or_default()
            .into_iter();
        if keyword.eq_ignore_ascii_case("host") {
            aliases.extend(
                arguments.filter(|name| !name.contains(['*', '?', '!']) && !name.starts_with('-')),
            );
        } else if keyword.eq_ignore_ascii_case("include") {
            for pattern in arguments {
                let pattern = pattern
                    .strip_prefix("~/")
                    .map_or_else(|| home.join(".ssh").join(&pattern), |rest| home.join(rest));
                for file in glob::glob(&pattern.to_string_lossy())
                    .into_iter()
                    .flatten()
                    .flatten()
                {
                    aliases.extend(aliases_in(&file, home, seen, depth + 1));
                }
            }
        }
    }
    aliases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_concrete_aliases_through_includes() {
        let home = tempfile::tempdir().unwrap();
        let ssh = home.path().join(".ssh");
        std::fs::create_dir_all(ssh.join("conf.d")).unwrap();
        let config = "\u{feff}HOST a \"b\" # two\r\n  HostName x\r\n\r\nInclude conf.d/*\r\nHost *.lan !c -oX\r\nhost=d\r\n";
        std::fs::write(ssh.join("config"), config).unwrap();
        std::fs::write(
            ssh.join("conf.d/more"),
            "Host = my_host 10.0.0.5\nInclude ~/.ssh/config",
        )
        .unwrap();
        assert_eq!(
            aliases_in(&ssh.join("config"), home.path(), &mut Vec::new(), 0),
            ["a", "b", "my_host", "10.0.0.5", "d"]
        );
    }
}
