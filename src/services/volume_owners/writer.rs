//! Identifies a service that writes to a volume, by its project, its name and the program that it runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::VolumeWrite;
use crate::base::sha256;
use crate::engine::Project;
use crate::model::{Container, ContainerConfig};
use crate::program::is_destructive_command;

/// The serialized form is stored, and is part of approval keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    #[serde(rename = "folder")]
    pub project_dir: PathBuf,
    pub service: String,
    /// It reaches the data through a database server, and does not mount the volume.
    pub is_client: bool,
    /// The image's name without its registry and tag. It is empty where compose names the image.
    image: String,
    entrypoint: HashedArgv,
    command: HashedArgv,
    /// The hash of a destructive health check. It is empty for any other.
    #[serde(rename = "check")]
    healthcheck: String,
    /// Its command destroys data, so its approval ends when the service gets another command.
    #[serde(rename = "erases")]
    pub is_destructive: bool,
}

/// An entrypoint or a command. It may hold a secret, so only its hash is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct HashedArgv {
    hash: Option<String>,
    #[serde(rename = "is_the_images")]
    is_image_default: bool,
}

impl HashedArgv {
    /// `argv` is `None` where the compose file leaves it to the image.
    fn declared(argv: Option<&[String]>) -> Self {
        Self {
            hash: argv.map(hash),
            is_image_default: argv.is_none(),
        }
    }

    fn matches(&self, declared: &Self) -> bool {
        if declared.is_image_default {
            self.is_image_default
        } else {
            self.hash == declared.hash
        }
    }
}

impl Writer {
    /// Returns the writer that a compose file declares.
    pub fn from_service(project: &Project, service: &str) -> Self {
        let program = project.program(service);
        let image = project.service(service)["image"].as_str();
        Self {
            project_dir: project.location().dir,
            service: service.into(),
            is_client: false,
            image: base_name(image.unwrap_or_default()).into(),
            entrypoint: HashedArgv::declared(program.entrypoint.as_deref()),
            command: HashedArgv::declared(program.command.as_deref()),
            healthcheck: hash_if_destructive(&program.healthcheck),
            is_destructive: is_destructive_command(&program.argv()),
        }
    }

    /// Returns the writer that a container is, or `None` unless it belongs to a compose service.
    ///
    /// `image` is `None` if the engine no longer has it. The container is then taken to run the
    /// image's own program.
    pub fn from_container(container: &Container, image: Option<&ContainerConfig>) -> Option<Self> {
        let config = &container.config;
        let labels = &config.labels;
        if labels.is_one_off() {
            return None;
        }
        let project = labels.project()?;
        let service = labels.service()?;
        let image = image.unwrap_or(config);

        let is_named_by_compose = ["-", "_"]
            .iter()
            .any(|separator| config.image == format!("{project}{separator}{service}"));
        let image_name = if is_named_by_compose {
            ""
        } else {
            base_name(&config.image)
        };
        Some(Self {
            project_dir: labels.project_dir()?,
            service: service.into(),
            is_client: false,
            image: image_name.into(),
            entrypoint: HashedArgv {
                hash: Some(hash(&config.entrypoint)),
                is_image_default: config.entrypoint == image.entrypoint,
            },
            command: HashedArgv {
                hash: Some(hash(&config.cmd)),
                // Setting an entrypoint drops the image's command.
                is_image_default: config.cmd == image.cmd || config.cmd.is_empty(),
            },
            healthcheck: hash_if_destructive(&config.healthcheck.test),
            is_destructive: is_destructive_command(&config.argv()),
        })
    }

    /// Whether its command or its health check plainly destroys data.
    pub fn erases_data(&self) -> bool {
        self.is_destructive || !self.healthcheck.is_empty()
    }

    pub fn into_client(self) -> Self {
        Self {
            is_client: true,
            ..self
        }
    }

    pub fn writes_to(&self, volume: &str) -> VolumeWrite {
        VolumeWrite {
            volume: volume.into(),
            writer: self.clone(),
        }
    }

    pub fn is_same_service_as(&self, other: &Self) -> bool {
        self.project_dir == other.project_dir
            && self.service == other.service
            && self.is_client == other.is_client
    }

    /// Whether this known writer is the one that a compose file has `declared`.
    pub fn matches(&self, declared: &Self) -> bool {
        self.is_same_service_as(declared)
            && self.image == declared.image
            && self.entrypoint.matches(&declared.entrypoint)
            && self.command.matches(&declared.command)
            && (declared.healthcheck.is_empty() || self.healthcheck == declared.healthcheck)
    }
}

fn hash_if_destructive(argv: &[String]) -> String {
    if is_destructive_command(argv) {
        hash(argv)
    } else {
        String::new()
    }
}

fn hash(argv: &[String]) -> String {
    let words: Vec<&str> = argv
        .iter()
        .map(String::as_str)
        .filter(|word| !word.is_empty())
        .collect();
    sha256(&words.join("\0"))
}

/// Returns the last part of an image's name, so that another tag or mirror counts as the same program.
fn base_name(image: &str) -> &str {
    let name = image.rsplit('/').next().unwrap_or(image);
    name.split([':', '@']).next().unwrap_or(name)
}
