//! A container, as the engine lists it and as it answers an inspect request.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{HostConfig, Labels, Mount, NetworkSettings, short_id};
use crate::base::Json;

engine_json! {
    /// One row of `GET /containers/json`.
    pub struct ContainerSummary {
        pub id: String,
        pub names: Vec<String>,
        pub image: String,
        #[serde(rename = "ImageID")]
        pub image_id: String,
        pub created: i64,
        pub state: String,
        pub status: String,
        pub labels: Labels,
        pub ports: Vec<Port>,
        pub mounts: Vec<Mount>,
        pub size_rw: Option<i64>,
        pub network_settings: NetworkSettings,
        pub host_config: HostConfigSummary,
    }

    pub struct HostConfigSummary {
        pub network_mode: String,
    }

    pub struct Port {
        #[serde(rename = "IP")]
        pub ip: String,
        pub private_port: u16,
        pub public_port: u16,
        pub r#type: String,
    }

    /// The response to `GET /containers/{id}/json`.
    pub struct Container {
        pub id: String,
        pub name: String,
        pub created: String,
        pub path: String,
        pub args: Vec<String>,
        pub image: String,
        pub image_manifest_descriptor: BTreeMap<String, Value>,
        pub restart_count: u64,
        pub state: ContainerState,
        pub config: ContainerConfig,
        pub host_config: HostConfig,
        pub mounts: Vec<Mount>,
        pub network_settings: NetworkSettings,
        pub size_rw: Option<i64>,
    }

    pub struct ContainerState {
        pub status: String,
        pub running: bool,
        #[serde(rename = "OOMKilled")]
        pub oom_killed: bool,
        pub exit_code: i64,
        pub error: String,
        pub started_at: String,
        pub finished_at: String,
        pub health: Health,
    }

    pub struct Health {
        pub status: String,
        pub failing_streak: u64,
        pub log: Vec<HealthcheckResult>,
    }

    pub struct HealthcheckResult {
        pub start: String,
        pub end: String,
        pub exit_code: i64,
        pub output: String,
    }

    /// The settings that do not depend on the host. An image has them too, as defaults.
    pub struct ContainerConfig {
        pub image: String,
        pub user: String,
        pub working_dir: String,
        pub hostname: String,
        pub tty: bool,
        pub env: Vec<String>,
        #[serde(deserialize_with = "list_or_string")]
        pub entrypoint: Vec<String>,
        #[serde(deserialize_with = "list_or_string")]
        pub cmd: Vec<String>,
        pub labels: Labels,
        pub exposed_ports: BTreeMap<String, IgnoredAny>,
        pub volumes: BTreeMap<String, IgnoredAny>,
        pub healthcheck: Healthcheck,
        pub stop_timeout: Option<i64>,
    }

    pub struct Healthcheck {
        pub test: Vec<String>,
    }
}

/// Deserializes Go's `StrSlice`, which is a list of strings or a single string.
fn list_or_string<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let words = match Value::deserialize(deserializer)? {
        Value::String(word) if word.is_empty() => Vec::new(),
        Value::String(word) => vec![word],
        list => list.items().map(Json::text).collect(),
    };
    Ok(words)
}

impl ContainerSummary {
    /// Returns the container's own name. A `--link` gives it further names, which contain a slash.
    pub fn name(&self) -> &str {
        let mut names = self.names.iter().map(|name| name.trim_start_matches('/'));
        names
            .find(|name| !name.contains('/'))
            .unwrap_or(short_id(&self.id))
    }

    /// Paused and restarting containers count as running, as they do for the engine.
    pub fn is_running(&self) -> bool {
        matches!(self.state.as_str(), "running" | "paused" | "restarting")
    }
}

impl Container {
    /// Returns the name without the engine's leading slash.
    pub fn name(&self) -> &str {
        self.name.trim_start_matches('/')
    }
}

impl ContainerConfig {
    /// Returns the entrypoint followed by the command.
    pub fn argv(&self) -> Vec<String> {
        [self.entrypoint.as_slice(), &self.cmd].concat()
    }
}
