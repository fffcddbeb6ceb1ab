//! One service as a writer of a volume: where it is declared, and what it runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::sha256;
use crate::engine::Project;
use crate::model::{Container, ContainerConfig};
use crate::program::erases;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    pub folder: PathBuf,
    pub service: String,
    /// It reaches the data through a database's server, and does not mount it.
    pub is_client: bool,
    /// Without its tag. Empty where compose names the image.
    image: String,
    entrypoint: Words,
    command: Words,
    /// Empty unless the health check plainly erases.
    check: String,
    /// Its command plainly erases, so a yes for it ends when the service gets another.
    pub erases: bool,
}

/// A command line may hold a secret, so only its hash is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Words {
    hash: Option<String>,
    is_the_images: bool,
}

impl Words {
    fn declared(words: Option<&[String]>) -> Self {
        Self {
            hash: words.map(hash),
            is_the_images: words.is_none(),
        }
    }

    fn covers(&self, wanted: &Self) -> bool {
        match wanted.is_the_images {
            true => self.is_the_images,
            false => self.hash == wanted.hash,
        }
    }
}

impl Writer {
    pub fn declared(project: &Project, service: &str) -> Self {
        let program = project.program(service);
        let image = project.service(service)["image"].as_str();
        Self {
            folder: project.location().dir,
            service: service.into(),
            is_client: false,
            image: repository(image.unwrap_or_default()).into(),
            entrypoint: Words::declared(program.entrypoint.as_deref()),
            command: Words::declared(program.command.as_deref()),
            check: erasing_check(&program.check),
            erases: erases(&program.words()),
        }
    }

    /// `image` is `None` where the engine no longer has it. Then the container passes for running its program.
    pub fn of(container: &Container, image: Option<&ContainerConfig>) -> Option<Self> {
        let (config, labels) = (&container.config, &container.config.labels);
        let (project, service) = (labels.project()?, labels.service()?);
        let is_named_by_compose = ["-", "_"]
            .iter()
            .any(|joint| config.image == format!("{project}{joint}{service}"));
        let image = image.unwrap_or(config);
        // An entry point of its own drops the image's command.
        let has_own_entrypoint = config.entrypoint != image.entrypoint;
        (!labels.is_one_off()).then_some(Self {
            folder: labels.project_dir()?,
            service: service.into(),
            is_client: false,
            image: match is_named_by_compose {
                true => String::new(),
                false => repository(&config.image).into(),
            },
            entrypoint: Words {
                hash: Some(hash(&config.entrypoint)),
                is_the_images: !has_own_entrypoint,
            },
            command: Words {
                hash: Some(hash(&config.cmd)),
                is_the_images: config.cmd == image.cmd || config.cmd.is_empty(),
            },
            check: erasing_check(&config.healthcheck.test),
            erases: erases(&config.argv()),
        })
    }

    pub fn into_client(self) -> Self {
        Self {
            is_client: true,
            ..self
        }
    }

    pub fn is_same_service_as(&self, other: &Self) -> bool {
        (&self.folder, &self.service, self.is_client)
            == (&other.folder, &other.service, other.is_client)
    }

    /// Whether `wanted`, as a compose file declares it, is this writer.
    pub fn covers(&self, wanted: &Self) -> bool {
        self.is_same_service_as(wanted)
            && self.image == wanted.image
            && self.entrypoint.covers(&wanted.entrypoint)
            && self.command.covers(&wanted.command)
            && (wanted.check.is_empty() || self.check == wanted.check)
    }
}

fn erasing_check(check: &[String]) -> String {
    match erases(check) {
        true => hash(check),
        false => String::new(),
    }
}

fn hash(words: &[String]) -> String {
    let words: Vec<&str> = words
        .iter()
        .map(String::as_str)
        .filter(|word| !word.is_empty())
        .collect();
    sha256(&words.join("\0"))
}

/// The last part of an image's name, so that another tag or mirror is the same program.
fn repository(image: &str) -> &str {
    let name = image.rsplit('/').next().unwrap_or(image);
    name.split([':', '@']).next().unwrap_or(name)
}
