//! Which of a container's files and mounts hold data that nothing recreates.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::changed_files;
use crate::base::{Error, Json, Result};
use crate::engine::{Engine, Project};
use crate::model::{Container, Mount, is_generated_name};

/// An anonymous volume on such a folder only shields what the image installed there.
const DEPENDENCY_FOLDERS: [&str; 6] = [
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".next",
    ".cache",
];

/// Whether a mount is a volume in which a container keeps data.
pub fn is_for_data(mount: &Mount) -> bool {
    let path = Path::new(&mount.destination);
    mount.r#type == "volume"
        && mount.writable
        && !(is_generated_name(&mount.name)
            && DEPENDENCY_FOLDERS.iter().any(|name| path.ends_with(name)))
}

/// Compose itself copies in some configs and secrets, and does so again for the replacement.
/// Where the engine does not say, there may be files.
pub async fn has_own_files(
    engine: &Engine,
    project: Option<&Project>,
    container: &Container,
) -> Result<bool> {
    let name = container.config.labels.service();
    let service = project
        .zip(name)
        .map_or(&Value::Null, |(it, name)| it.service(name));
    let copied: Vec<PathBuf> = service["configs"]
        .items()
        .chain(service["secrets"].items())
        .map(|used| Path::new("/").join(used.get("target").unwrap_or(&used["source"]).text()))
        .collect();
    Ok(match changed_files(engine, container).await {
        Ok(files) => files.iter().any(|file| !copied.contains(&file.into())),
        Err(error) => !matches!(error, Error::NotFound(_)),
    })
}
