//! What one service of a resolved configuration runs and mounts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Project;
use crate::base::Json;
use crate::effect::literal;

/// `None` leaves a part to the image.
pub struct ServiceProgram {
    pub entrypoint: Option<Vec<String>>,
    pub command: Option<Vec<String>>,
    pub check: Vec<String>,
}

impl ServiceProgram {
    /// As much of the argv as the compose file gives.
    pub fn words(&self) -> Vec<String> {
        let parts = self.entrypoint.iter().chain(&self.command);
        parts.flatten().cloned().collect()
    }
}

impl Project {
    pub fn program(&self, service: &str) -> ServiceProgram {
        let service = self.service(service);
        let words = |list: &Value| Some(Vec::from_iter(list.as_array()?.iter().map(literal)));
        ServiceProgram {
            entrypoint: words(&service["entrypoint"]),
            command: words(&service["command"]).filter(|words| !words.is_empty()),
            check: words(&service["healthcheck"]["test"]).unwrap_or_default(),
        }
    }

    /// The engine's name for each named volume of a service, with the entry that mounts it.
    pub fn volumes(&self, service: &str) -> impl Iterator<Item = (String, &Value)> {
        let mounts = self.service(service)["volumes"].items();
        mounts
            .filter(|mount| mount["type"] == "volume")
            .filter_map(|mount| {
                let key = mount.get("source")?;
                let name = self.config["volumes"][key.text()].get("name");
                Some((literal(name.unwrap_or(key)), mount))
            })
    }

    /// The keys under the top-level `networks` or `volumes` that `services` use.
    pub fn keys_used(&self, services: &BTreeSet<String>, section: &str) -> BTreeSet<String> {
        let lists = services.iter().map(|name| &self.service(name)[section]);
        lists
            .flat_map(|used| {
                let mounts = used
                    .items()
                    .filter(|mount| mount["type"] == "volume")
                    .map(|mount| mount["source"].text());
                used.entries().map(|(key, _)| key.clone()).chain(mounts)
            })
            .collect()
    }

    pub fn written_volumes(&self, service: &str) -> impl Iterator<Item = String> {
        let volumes = self.volumes(service);
        volumes.filter_map(|(name, mount)| (mount["read_only"] != true).then_some(name))
    }
}
