//! Resolves host names to daemons.
//!
//! A host is `local`, an SSH alias or a docker context, and a name is looked up in that order.
//! `local` is the daemon that a plain `docker ps` would reach. Hosts that the policy does not allow
//! are treated as unknown.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Engine;
use super::address::{Address, DEFAULT_CONTEXT};
use super::docker_config::context_names;
use super::ssh_config::SshConfig;
use crate::base::{Error, Result, hash_key, one_line, truncate};
use crate::gate::Policy;

pub const LOCAL: &str = "local";
/// An error message cuts a host's name to this length.
const MAX_SHOWN_NAME_LENGTH: usize = 100;

#[derive(Default)]
pub struct Hosts {
    ssh_config: SshConfig,
    dtool_binary: PathBuf,
    /// Engines are cached so that their connections are reused.
    engines: Mutex<HashMap<CacheKey, Arc<Engine>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    host: String,
    address: Address,
    context: Option<String>,
}

/// The host names that lead to one address.
struct NameGroup {
    /// `None` for a name that cannot be resolved. Such a name gets a group of its own.
    address: Option<Address>,
    names: Vec<String>,
}

impl Hosts {
    /// `ssh_config` is a file to use in place of `~/.ssh/config`.
    pub fn new(ssh_config: Option<PathBuf>, dtool_binary: PathBuf) -> Self {
        Self {
            ssh_config: SshConfig {
                custom_file: ssh_config,
            },
            dtool_binary,
            engines: Mutex::default(),
        }
    }

    /// Returns the names of all hosts that the policy allows, without duplicates.
    pub fn names(&self, policy: &Policy) -> Vec<String> {
        let mut candidates = vec![LOCAL.to_owned()];
        candidates.extend(self.ssh_config.aliases());
        candidates.extend(context_names());

        let mut names = Vec::new();
        for name in candidates {
            if policy.allows_host(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// Returns the host names grouped by address. For example, the current context is also `local`.
    pub fn grouped_by_address(&self, policy: &Policy) -> Vec<Vec<String>> {
        let mut groups: Vec<NameGroup> = Vec::new();
        for name in self.names(policy) {
            let address = self.resolve(&name, policy).ok();
            let same_address = groups
                .iter_mut()
                .find(|group| group.address.is_some() && group.address == address);
            match same_address {
                Some(group) => group.names.push(name),
                None => groups.push(NameGroup {
                    address,
                    names: vec![name],
                }),
            }
        }
        groups.into_iter().map(|group| group.names).collect()
    }

    /// Returns the engine of a host. Fails with [`Error::NotFound`] if the host is unknown.
    pub fn engine(&self, name: &str, policy: &Policy) -> Result<Arc<Engine>> {
        let address = self.resolve(name, policy)?;
        Ok(self.cached_engine(name, address))
    }

    /// Returns the engine that the environment variables and the current context select now.
    ///
    /// `local_address_hash` identifies the address that was selected when the shell started, and
    /// only that one counts as `local`. Any other is named by its context, SSH alias or address.
    /// Fails with [`Error::Denied`] if the policy does not allow that name.
    pub fn selected(&self, local_address_hash: &str, policy: &Policy) -> Result<Arc<Engine>> {
        let address = Address::local()?;
        let name = if hash_key(&address) == local_address_hash {
            LOCAL.to_owned()
        } else {
            selected_host_name(&address)
        };

        if !policy.allows_host(&name) {
            return Err(Error::Denied(format!(
                "the policy does not allow the host {}",
                shown_name(&name)
            )));
        }
        Ok(self.cached_engine(&name, address))
    }

    fn resolve(&self, name: &str, policy: &Policy) -> Result<Address> {
        let is_among = |names: Vec<String>| names.iter().any(|known| known == name);
        if !policy.allows_host(name) {
            Err(self.unknown_host_error(name, policy))
        } else if name == LOCAL {
            Address::local()
        } else if is_among(self.ssh_config.aliases()) {
            Ok(Address::ssh(name))
        } else if name == DEFAULT_CONTEXT || is_among(context_names()) {
            Address::from_context(name)
        } else {
            Err(self.unknown_host_error(name, policy))
        }
    }

    fn unknown_host_error(&self, name: &str, policy: &Policy) -> Error {
        Error::NotFound(format!(
            "unknown host {}; known hosts: {}",
            shown_name(name),
            self.names(policy).join(", ")
        ))
    }

    fn cached_engine(&self, name: &str, mut address: Address) -> Arc<Engine> {
        if matches!(address, Address::Ssh { .. }) {
            address = address.with_ssh_config(self.ssh_config.file_to_pass().as_deref());
        }
        let context = context_for(name, &address);
        let key = CacheKey {
            host: name.to_owned(),
            address: address.clone(),
            context: context.clone(),
        };

        let mut engines = self.engines.lock();
        let engine = engines.entry(key).or_insert_with(|| {
            Arc::new(Engine {
                context,
                ..Engine::new(name, address, &self.dtool_binary)
            })
        });
        engine.clone()
    }
}

/// Returns the name of the selected daemon: its context, or else its SSH host, or else its address.
fn selected_host_name(address: &Address) -> String {
    if let Some(context) = Address::context()
        && context != DEFAULT_CONTEXT
    {
        return context;
    }
    match address {
        Address::Ssh { destination, .. } => destination.clone(),
        _ => address.to_string(),
    }
}

/// Returns the context that leads to `address`: the one named like the host, or the current one.
fn context_for(host: &str, address: &Address) -> Option<String> {
    let current_context = Address::context().unwrap_or(DEFAULT_CONTEXT.into());
    [host.to_owned(), current_context]
        .into_iter()
        .find(|context| Address::from_context(context).is_ok_and(|found| found == *address))
}

fn shown_name(name: &str) -> String {
    one_line(&truncate(name, MAX_SHOWN_NAME_LENGTH)).to_string()
}
