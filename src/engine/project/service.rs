//! What one service of a resolved configuration runs and mounts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Project;
use crate::base::Json;
use crate::effect::unescape_dollars;

/// The programs that a compose file gives a service. `None` leaves a part to the image.
pub struct ServiceProgram {
    pub entrypoint: Option<Vec<String>>,
    pub command: Option<Vec<String>>,
    pub healthcheck: Vec<String>,
}

impl ServiceProgram {
    /// Returns the entrypoint and then the command, as far as the compose file gives them.
    pub fn argv(&self) -> Vec<String> {
        let parts = self.entrypoint.iter().chain(&self.command);
        parts.flatten().cloned().collect()
    }
}

impl Project {
    pub fn program(&self, service: &str) -> ServiceProgram {
        let service = self.service(service);
        ServiceProgram {
            entrypoint: string_list(&service["entrypoint"]),
            command: string_list(&service["command"]).filter(|argv| !argv.is_empty()),
            healthcheck: string_list(&service["healthcheck"]["test"]).unwrap_or_default(),
        }
    }

    /// Returns the engine's name for each named volume of a service, with the entry that mounts it.
    pub fn volumes(&self, service: &str) -> impl Iterator<Item = (String, &Value)> {
        volume_mounts(&self.service(service)["volumes"]).filter_map(|mount| {
            let key = mount.get("source")?;
            let name = self.config["volumes"][key.text()].get("name");
            Some((unescape_dollars(name.unwrap_or(key)), mount))
        })
    }

    /// Returns the engine's name for each named volume that a service mounts writable.
    pub fn written_volumes(&self, service: &str) -> impl Iterator<Item = String> {
        self.volumes(service)
            .filter(|(_, mount)| mount["read_only"] != true)
            .map(|(name, _)| name)
    }

    /// Returns the keys that `services` use of a top-level `section`: `networks` or `volumes`.
    pub fn keys_used(&self, services: &BTreeSet<String>, section: &str) -> BTreeSet<String> {
        let mut keys = BTreeSet::new();
        for name in services {
            // A service's networks are a map, and its volumes are a list.
            let used = &self.service(name)[section];
            keys.extend(used.entries().map(|(key, _)| key.clone()));
            keys.extend(volume_mounts(used).map(|mount| mount["source"].text()));
        }
        keys
    }
}

fn volume_mounts(mounts: &Value) -> impl Iterator<Item = &Value> {
    mounts.items().filter(|mount| mount["type"] == "volume")
}

fn string_list(list: &Value) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().map(unescape_dollars).collect())
}
