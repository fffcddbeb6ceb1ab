//! A command with its compose project, which is loaded when it is first needed.

use std::path::Path;

use tokio::sync::OnceCell;

use crate::base::{Result, resolve_links};
use crate::effect::{ApprovalScope, Sandbox};
use crate::engine::{Engine, Project};
use crate::model::{Container, ContainerSummary, Labels};
use crate::services::created::CreatedObjects;
use crate::syntax::Invocation;

#[derive(Clone, Copy)]
pub struct ProjectContext<'a> {
    pub command: &'a Invocation,
    pub engine: &'a Engine,
    pub sandbox: Sandbox<'a>,
    /// Empty until [`Self::project()`] has loaded it.
    pub project: &'a OnceCell<Project>,
    pub created: CreatedObjects<'a>,
}

impl<'a> ProjectContext<'a> {
    /// Returns the compose project, as it was when the step was first planned.
    ///
    /// The first call loads it and learns its secrets.
    pub async fn project(self) -> Result<&'a Project> {
        let load = || async {
            let project = Project::load(self.command, self.sandbox).await?;
            let found = project.secrets();
            self.engine.learn(|secrets| secrets.merge(found));
            Ok(project)
        };
        self.project.get_or_try_init(load).await
    }

    /// Returns the containers of these services, or of the whole project if none is named.
    pub async fn service_containers(self, services: &[String]) -> Result<Vec<ContainerSummary>> {
        let project = self.project().await?;
        let all = self.engine.project_containers(&project.name).await?;
        project.select_containers(&all, services)
    }

    /// Whether the compose project in `dir` is one that the user is working in.
    ///
    /// It is if the command has read its files from within the roots. It also is if the working
    /// directory is within the roots, and `dir` is under it or is the project that compose finds from it.
    pub fn is_current_project(&self, dir: &Path) -> bool {
        let roots = self.sandbox.roots;
        let is_loaded = self
            .project
            .get()
            .is_some_and(|project| !project.config.is_null() && project.location().dir == dir);
        if is_loaded && roots.contains(dir) {
            return true;
        }

        let cwd = resolve_links(self.sandbox.cwd).unwrap_or_default();
        roots.contains(&cwd)
            && (dir.starts_with(&cwd) || Project::dir_of(&cwd).is_some_and(|found| found == dir))
    }

    /// Returns what a stored approval for this container applies to: its compose service if it has
    /// one, and otherwise just the container.
    ///
    /// The session's own container counts as part of the current project, since the session could as
    /// well have run any program as it created the container.
    pub fn approval_scope(&self, container: &Container) -> ApprovalScope {
        let labels = &container.config.labels;
        let is_own = self.created.owns_container(&container.id);
        if let Some(dir) = labels.project_dir()
            && let Some(project) = labels.project()
            && let Some(service) = labels.service()
        {
            let is_current = is_own || self.is_current_project(&dir);
            return ApprovalScope::service(&dir, project, service, is_current);
        }

        let app_dir = labels.get(Labels::APP);
        let is_current = is_own || app_dir.is_some_and(|dir| self.is_current_project(dir.as_ref()));
        ApprovalScope::container(&container.id, container.name(), is_current)
    }
}
