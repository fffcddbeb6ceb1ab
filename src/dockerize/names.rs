//! Chooses the names of an app's image and container, without taking those of another app.

use std::path::Path;

use super::{Dockerize, Stage};
use crate::base::{Error, Result, byte_prefix, sha256};
use crate::engine::Engine;
use crate::model::{Container, Labels};

const MAX_NAME_BYTES: usize = 255;
/// How much of the directory's name a default name uses.
const MAX_DIR_NAME_BYTES: usize = 30;
const HASH_SUFFIX_LENGTH: usize = 4;
const MAX_QUOTED_BYTES: usize = 80;

pub struct Names {
    pub image: String,
    pub container: String,
}

/// Whose container has a name.
#[derive(PartialEq)]
enum NameUse {
    Free,
    ThisApp,
    Other,
}

impl Names {
    /// Fails if a requested name is invalid, or belongs to a container that is not the app's.
    pub async fn choose(request: &Dockerize, app_dir: &Path, engine: &Engine) -> Result<Self> {
        if let Some(tag) = &request.tag {
            check_name(tag, "image", "._-:/")?;
        }
        if let Some(name) = &request.name {
            check_name(name, "container", "._-")?;
        }

        let use_of = async |name: &str| match find_name_use(engine, name, app_dir).await {
            // Writing a Dockerfile needs no engine.
            Err(_) if request.stop_after == Some(Stage::Dockerfile) => Ok(NameUse::Free),
            result => result,
        };
        if let Some(name) = &request.name
            && request.stop_after.is_none()
            && use_of(name).await? == NameUse::Other
        {
            return Err(Error::Failed(format!(
                "the container {name} exists, and dockerize did not make it for this app; pick another name"
            )));
        }

        // Many directories are called `app` or `api`. The second such app gets a suffix, and keeps it.
        let plain = default_name(app_dir);
        let path_hash = sha256(&app_dir.to_string_lossy());
        let with_suffix = format!("{plain}-{}", byte_prefix(&path_hash, HASH_SUFFIX_LENGTH));
        let needs_suffix =
            use_of(&with_suffix).await? != NameUse::Free || use_of(&plain).await? == NameUse::Other;
        let default = if needs_suffix { with_suffix } else { plain };
        Ok(Self {
            image: request.tag.clone().unwrap_or(default.clone()),
            container: request.name.clone().unwrap_or(default),
        })
    }
}

async fn find_name_use(engine: &Engine, name: &str, app_dir: &Path) -> Result<NameUse> {
    Ok(match engine.container_if_any(name).await? {
        // The engine also finds a container by the start of its ID.
        Some(container) if container.name() != name => NameUse::Free,
        Some(container) if belongs_to_app(&container, app_dir) => NameUse::ThisApp,
        Some(_) => NameUse::Other,
        None => NameUse::Free,
    })
}

/// Whether dockerize has made the container for the app in this directory.
pub fn belongs_to_app(container: &Container, app_dir: &Path) -> bool {
    container.config.labels.get(Labels::APP) == Some(&app_dir.to_string_lossy())
}

/// The prefix keeps an app called `redis` from taking over the image of that name.
fn default_name(app_dir: &Path) -> String {
    let dir_name = app_dir.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<&str> = dir_name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match byte_prefix(&words.join("-"), MAX_DIR_NAME_BYTES).trim_end_matches('-') {
        "" => "dtool-app".into(),
        name => format!("dtool-{}", name.to_lowercase()),
    }
}

/// `punctuation` has the characters that such a name may have besides letters and digits.
fn check_name(name: &str, kind: &str, punctuation: &str) -> Result<()> {
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_valid {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "{:?} is not a valid {kind} name; use letters, digits and {punctuation}",
        byte_prefix(name, MAX_QUOTED_BYTES)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_directory_gives_a_name_that_docker_takes() {
        for (dir, name) in [
            ("/a/My App (2)", "dtool-my-app-2"),
            ("/a/日本語", "dtool-app"),
            ("/a/--x__", "dtool-x"),
        ] {
            assert_eq!(default_name(Path::new(dir)), name);
        }
    }
}
