//! A command with its compose project, which is loaded when it is first needed.

use std::path::Path;

use tokio::sync::OnceCell;

use crate::base::{Result, resolve_links};
use crate::effect::{ApprovalScope, Sandbox};
use crate::engine::{Engine, Project};
use crate::model::{Container, ContainerSummary, Labels};
use crate::syntax::Invocation;

#[derive(Clone, Copy)]
pub struct ProjectContext<'a> {
    pub command: &'a Invocation,
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    pub project: &'a OnceCell<Project>,
}

impl<'a> ProjectContext<'a> {
    /// The compose project, as it was when the line was first planned.
    pub async fn project(self) -> Result<&'a Project> {
        let load = || async {
            let project = Project::load(self.command, self.sandbox).await?;
            let found = project.secrets();
            self.engine.learn(|secrets| secrets.absorb(found));
            Ok(project)
        };
        self.project.get_or_try_init(load).await
    }

    /// The containers of the services named, or of the whole project.
    pub async fn service_containers(self, named: &[String]) -> Result<Vec<ContainerSummary>> {
        let project = self.project().await?;
        project.pick(&self.engine.project_containers(&project.name).await?, named)
    }

    /// Whether a compose project in this folder is the one that the user is working in.
    pub fn is_current_project(&self, folder: &Path) -> bool {
        let (cwd, roots) = (
            resolve_links(self.sandbox.cwd).unwrap_or_default(),
            self.sandbox.roots,
        );
        let is_read_here = self
            .project
            .get()
            .is_some_and(|it| !it.config.is_null() && it.location().dir == folder);
        is_read_here && roots.contains(folder)
            || roots.contains(&cwd)
                && (folder.starts_with(&cwd)
                    || Project::dir_of(&cwd).is_some_and(|it| it == folder))
    }

    pub fn approval_scope(&self, container: &Container) -> ApprovalScope {
        let labels = &container.config.labels;
        match (labels.project_dir(), labels.project(), labels.service()) {
            (Some(folder), Some(project), Some(service)) => {
                ApprovalScope::service(&folder, project, service, self.is_current_project(&folder))
            }
            _ => {
                let is_at_hand = labels
                    .get(Labels::APP)
                    .is_some_and(|it| self.is_current_project(it.as_ref()));
                ApprovalScope::container(&container.id, container.name(), is_at_hand)
            }
        }
    }
}
