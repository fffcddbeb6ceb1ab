//! What an app's image and container are called, and which container is the app's own.

use std::path::Path;

use super::Dockerize;
use crate::base::{Error, Result, byte_prefix, sha256};
use crate::engine::Engine;
use crate::model::{Container, Labels};

pub struct Names {
    pub image: String,
    pub container: String,
}

impl Names {
    pub async fn choose(request: &Dockerize, folder: &Path, engine: &Engine) -> Result<Self> {
        check(request.tag.as_deref(), "image", "._-:/")?;
        check(request.name.as_deref(), "container", "._-")?;
        let holder = async |name: &str| match engine.container_if_any(name).await {
            Ok(found) => Ok(found.filter(|container| container.name() == name)),
            // Writing a Dockerfile takes no engine.
            Err(_) if request.stop_after == Some(super::Stage::Dockerfile) => Ok(None),
            Err(error) => Err(error),
        };
        let is_foreign = |container: Container| !is_own(&container, folder);
        if let Some(name) = request
            .name
            .as_ref()
            .filter(|_| request.stop_after.is_none())
            && holder(name).await?.is_some_and(is_foreign)
        {
            return Err(Error::Failed(format!(
                "the container {name} exists, and dockerize did not make it for this app; pick another name"
            )));
        }
        // Many folders are called app or api.
        let plain = default_name(folder);
        let distinct = format!(
            "{plain}-{}",
            byte_prefix(&sha256(&folder.to_string_lossy()), 4)
        );
        let is_contested =
            holder(&distinct).await?.is_some() || holder(&plain).await?.is_some_and(is_foreign);
        let default = if is_contested { distinct } else { plain };
        Ok(Self {
            image: request.tag.clone().unwrap_or(default.clone()),
            container: request.name.clone().unwrap_or(default),
        })
    }
}

pub fn is_own(container: &Container, folder: &Path) -> bool {
    container.config.labels.get(Labels::APP) == Some(&folder.to_string_lossy())
}

/// The prefix keeps an app called `redis` from taking over the image of that name.
fn default_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match byte_prefix(&words.join("-"), 30).trim_end_matches('-') {
        "" => "dtool-app".into(),
        name => format!("dtool-{}", name.to_lowercase()),
    }
}

fn check(name: Option<&str>, kind: &str, marks: &str) -> Result<()> {
    let is_valid = |name: &str| {
        name.len() <= 255
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (name.chars()).all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    match name {
        Some(name) if !is_valid(name) => Err(Error::Failed(format!(
            "{:?} is not a valid {kind} name; use letters, digits and {marks}",
            byte_prefix(name, 80)
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_name_that_docker_takes() {
        for (folder, name) in [
            ("/a/My App (2)", "dtool-my-app-2"),
            ("/a/日本語", "dtool-app"),
            ("/a/--x__", "dtool-x"),
        ] {
            assert_eq!(default_name(Path::new(folder)), name);
        }
    }
}
