//! Tells a project's default stack, which a plain `docker compose up` starts, from a scratch stack.
//!
//! The named volumes of the default stack hold the user's working data, whoever has created them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::base::Json;
use crate::effect::Sandbox;
use crate::engine::Project;
use crate::model::Volume;
use crate::syntax::{Flag, Invocation, ViewVerb};

const NAME_VARIABLE: &str = "COMPOSE_PROJECT_NAME";

/// Whether a compose command is about its directory's default stack, as far as the command tells.
pub fn is_default_stack(command: &Invocation, project: &Project, sandbox: Sandbox<'_>) -> bool {
    let dir_name = project.dir.file_name().unwrap_or_default();
    if dir_name.eq_ignore_ascii_case(&project.name) {
        return true;
    }
    if command.compose.has(Flag::ProjectName) || name_from_shell(sandbox).is_some() {
        return false;
    }
    // Files beside the default ones may have a `name` of their own.
    !command.compose.has(Flag::File) || Project::dir_of(&project.dir).is_none()
}

/// Returns the project name that the caller's shell has set. Elsewhere the environment is the user's.
fn name_from_shell(sandbox: Sandbox<'_>) -> Option<String> {
    let name = std::env::var(NAME_VARIABLE).ok()?;
    (sandbox.is_in_shell && !name.is_empty()).then_some(name)
}

/// The default stacks of some directories. Each is resolved from its files when it is first needed.
#[derive(Default)]
pub struct DefaultStacks {
    /// `None` for a project whose files cannot be resolved.
    by_dir: HashMap<PathBuf, Option<Project>>,
}

impl DefaultStacks {
    /// Whether the volume may belong to the stack that compose finds from `dir`.
    pub async fn include(&mut self, volume: &Volume, dir: &Path, sandbox: Sandbox<'_>) -> bool {
        let Some(dir) = Project::dir_of(dir) else {
            return false;
        };
        if !self.by_dir.contains_key(&dir) {
            let project = load(&dir, sandbox).await;
            self.by_dir.insert(dir.clone(), project);
        }
        let Some(Some(project)) = self.by_dir.get(&dir) else {
            return true;
        };
        let mut declared = project.config["volumes"].entries();
        volume.labels.project() == Some(&project.name)
            || declared.any(|(_, declaration)| declaration["name"].text() == volume.name)
    }
}

async fn load(dir: &Path, sandbox: Sandbox<'_>) -> Option<Project> {
    let command = Invocation::new(ViewVerb::ComposeContainers);
    let sandbox = Sandbox {
        cwd: dir,
        ..sandbox
    };
    let unset = match name_from_shell(sandbox) {
        Some(_) => [NAME_VARIABLE].as_slice(),
        None => &[],
    };
    let loading = Project::load_without_variables(&command, sandbox, unset);
    Box::pin(loading).await.ok()
}
