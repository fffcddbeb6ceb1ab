//! One docker command of a line, with all that planning it and carrying it out need.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::access::Site;
use crate::answer::Caller;
use crate::base::{Result, Size};
use crate::confirm::Memory;
use crate::engine::Engine;
use crate::engine::cli::Cli;
use crate::engine::model::Summary;
use crate::engine::project::Project;
use crate::gate::policy::Policy;
use crate::syntax::Invocation;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub command: &'a Invocation,
    pub engine: &'a Engine,
    pub policy: &'a Policy,
    pub site: Site<'a>,
    pub caller: &'a Caller,
    pub memory: &'a Memory,
    /// dtool's state folder.
    pub state: &'a Path,
    /// This command's share of the answer.
    pub budget: Size,
    pub is_piped: bool,
    /// An earlier step of the line may create what this one names.
    pub follows_creation: bool,
    /// An earlier step of the line may stop or remove containers that run now.
    pub follows_stop: bool,
    /// A container that dockerize made and found to hold no data. Its own commands on it need no human.
    pub own_container: Option<&'a str>,
    /// Volumes that did not exist when the line was first planned, and so hold only what the line puts there.
    pub new_volumes: &'a Mutex<HashSet<String>>,
    pub project: &'a OnceCell<Project>,
}

impl Call<'_> {
    /// The line asks for docker's own text instead of the terse view.
    pub fn wants_docker_text(&self) -> bool {
        self.is_piped
            || ["format", "quiet", "services", "pretty", "tree"]
                .iter()
                .any(|flag| self.command.flags.has(flag))
    }

    /// The compose project, as it was when the line was first planned.
    pub async fn project(&self) -> Result<&Project> {
        let load = || async {
            let project = Project::load(self.command, self.site).await?;
            crate::learn::from_project(self.engine, &project).await;
            Ok(project)
        };
        self.project.get_or_try_init(load).await
    }

    /// The containers of the services named, or of the whole project.
    pub async fn service_containers(&self, named: &[String]) -> Result<Vec<Summary>> {
        let project = self.project().await?;
        project.pick(&self.engine.project_containers(&project.name).await?, named)
    }

    /// The CLI call that runs `command`.
    pub async fn cli(&self, command: &Invocation) -> Result<Cli> {
        Ok(match command.verb.has_project() {
            true => Cli {
                cwd: self.site.cwd.into(),
                ..self.project().await?.cli(command)
            },
            false => Cli::new(command.argv(), self.site.cwd),
        })
    }
}
