//! The engines that can be named: `local`, SSH aliases and docker contexts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Engine;
use super::address::{Address, DEFAULT_CONTEXT, context_names};
use crate::base::{Error, Result, hash_key, one_line, read_file, truncate};
use crate::gate::Policy;

pub const LOCAL: &str = "local";
/// As deep as ssh follows `Include`.
const MAX_INCLUDE_DEPTH: usize = 16;

/// A host's name, address and context.
type Whereabouts = (String, Address, Option<String>);

#[derive(Default)]
pub struct Hosts {
    ssh_config: Option<PathBuf>,
    binary: PathBuf,
    /// Kept, so that each engine's connections are too.
    engines: Mutex<HashMap<Whereabouts, Arc<Engine>>>,
}

impl Hosts {
    pub fn new(ssh_config: Option<PathBuf>, binary: PathBuf) -> Self {
        Self {
            ssh_config,
            binary,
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

    /// The names, with those of one endpoint together. The current context is also `local`.
    pub fn distinct(&self, policy: &Policy) -> Vec<Vec<String>> {
        let mut groups: Vec<(Option<Address>, Vec<String>)> = Vec::new();
        for name in self.names(policy) {
            let address = self.address(&name, policy).ok();
            let same = groups
                .iter_mut()
                .find(|(known, _)| known.is_some() && *known == address);
            match same {
                Some((_, names)) => names.push(name),
                None => groups.push((address, vec![name])),
            }
        }
        groups.into_iter().map(|(_, names)| names).collect()
    }

    pub fn engine(&self, name: &str, policy: &Policy) -> Result<Arc<Engine>> {
        Ok(self.engine_at(name, self.address(name, policy)?))
    }

    /// The engine that the variables select now, where that was `home` when the shell began.
    /// Any other is a host like those in the list, named by its context, SSH alias or address.
    pub fn selected(&self, home: &str, policy: &Policy) -> Result<Arc<Engine>> {
        let address = Address::local()?;
        let name = match (&address, Address::context()) {
            _ if hash_key(&address) == home => LOCAL.into(),
            (_, Some(context)) if context != DEFAULT_CONTEXT => context,
            (Address::Ssh { destination, .. }, _) => destination.clone(),
            _ => address.to_string(),
        };
        if !policy.allows_host(&name) {
            return Err(Error::Denied(format!(
                "the policy does not allow the host {}",
                one_line(&truncate(&name, 100))
            )));
        }
        Ok(self.engine_at(&name, address))
    }

    fn engine_at(&self, name: &str, address: Address) -> Arc<Engine> {
        let address = match address {
            Address::Ssh { .. } => address.with_ssh_config(self.config_to_name().as_deref()),
            _ => address,
        };
        let current = Address::context().unwrap_or(DEFAULT_CONTEXT.into());
        let leads_there =
            |context: &String| Address::of_context(context).is_ok_and(|it| it == address);
        let context = [name.to_owned(), current].into_iter().find(leads_there);
        let mut engines = self.engines.lock();
        let engine = engines
            .entry((name.to_owned(), address.clone(), context.clone()))
            .or_insert_with(|| {
                Arc::new(Engine {
                    context,
                    ..Engine::new(name, address, &self.binary)
                })
            });
        engine.clone()
    }

    fn address(&self, name: &str, policy: &Policy) -> Result<Address> {
        let is_in = |names: Vec<String>| names.iter().any(|known| known == name);
        let unknown = || {
            Error::NotFound(format!(
                "unknown host {}; known hosts: {}",
                one_line(&truncate(name, 100)),
                self.names(policy).join(", ")
            ))
        };
        Ok(match name {
            _ if !policy.allows_host(name) => return Err(unknown()),
            LOCAL => Address::local()?,
            _ if is_in(self.aliases()) => Address::ssh(name),
            _ if name == DEFAULT_CONTEXT || is_in(context_names()) => Address::of_context(name)?,
            _ => return Err(unknown()),
        })
    }

    fn aliases(&self) -> Vec<String> {
        let config = self.ssh_config.clone().unwrap_or_else(usual_config);
        aliases_in(&config, &home(), &mut Vec::new(), 0)
    }

    /// The file that ssh must be told to read. It looks in the account's home folder, not in
    /// `$HOME`, and would take an alias that it does not know for a name to look up.
    fn config_to_name(&self) -> Option<PathBuf> {
        self.ssh_config.clone().or_else(|| {
            let is_elsewhere = account_home().is_some_and(|folder| folder != home());
            Some(usual_config()).filter(|config| is_elsewhere && config.is_file())
        })
    }
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn usual_config() -> PathBuf {
    home().join(".ssh/config")
}

fn account_home() -> Option<PathBuf> {
    let user = rustix::process::getuid().as_raw().to_string();
    let accounts = read_file(Path::new("/etc/passwd")).ok()?;
    accounts
        .lines()
        .find_map(|account| match account.split(':').collect::<Vec<_>>()[..] {
            [_, _, id, _, _, home, _] if id == user => Some(home.into()),
            _ => None,
        })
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
            for file in arguments.flat_map(|pattern| included(&pattern, home)) {
                aliases.extend(aliases_in(&file, home, seen, depth + 1));
            }
        }
    }
    aliases
}

fn included(pattern: &str, home: &Path) -> Vec<PathBuf> {
    let home = PathBuf::from(glob::Pattern::escape(&home.to_string_lossy()));
    let pattern = match pattern.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None => home.join(".ssh").join(pattern),
    };
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    // As in a shell, a wildcard passes over an editor's hidden copies.
    let files = glob::glob(&pattern.to_string_lossy()).into_iter().flatten();
    files
        .flatten()
        .filter(|file| is_hidden(&pattern) || !is_hidden(file))
        .collect()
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
        std::fs::write(ssh.join("conf.d/.more.swp"), "Host stale").unwrap();
        assert_eq!(
            aliases_in(&ssh.join("config"), home.path(), &mut Vec::new(), 0),
            ["a", "b", "my_host", "10.0.0.5", "d"]
        );
    }
}
