//! One docker command of a line, with all that planning it and carrying it out need.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::answer::{Caller, Store};
use crate::base::{Result, Size};
use crate::effect::{Cli, Site, Summary};
use crate::engine::{Engine, Project, Query};
use crate::gate::{Limit, Policy, Setting};
use crate::syntax::{Flag, Invocation};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub command: &'a Invocation,
    pub engine: &'a Engine,
    pub policy: &'a Policy,
    pub site: Site<'a>,
    pub caller: &'a Caller,
    pub setting: Setting<'a>,
    pub outputs: &'a Store,
    /// dtool's state folder.
    pub state: &'a Path,
    /// This command's share of the answer.
    pub budget: Size,
    pub is_piped: bool,
    /// An earlier step of the line may stop or remove containers that run now.
    pub follows_stop: bool,
    /// Volumes that did not exist when the line was first planned, and so hold only what the line puts there.
    pub new_volumes: &'a Mutex<HashSet<String>>,
    pub project: &'a OnceCell<Project>,
}

impl Call<'_> {
    /// The line asks for docker's own text instead of the terse view.
    pub fn wants_docker_text(&self) -> bool {
        use Flag::{Format, Pretty, Quiet, Services, Tree};
        self.is_piped || (self.command.flags).has_any(&[Format, Quiet, Services, Pretty, Tree])
    }

    /// The query for a list's `--filter` flags.
    pub fn filtered(&self) -> Result<Query> {
        Query::default().filters(self.command.flags.values(Flag::Filter))
    }

    /// The compose project, as it was when the line was first planned.
    pub async fn project(&self) -> Result<&Project> {
        let load = || async {
            let project = Project::load(self.command, self.site).await?;
            let found = project.secrets();
            self.engine.learn(|secrets| secrets.absorb(found));
            Ok(project)
        };
        self.project.get_or_try_init(load).await
    }

    /// The containers of the services named, or of the whole project.
    pub async fn service_containers(&self, named: &[String]) -> Result<Vec<Summary>> {
        let project = self.project().await?;
        project.pick(&self.engine.project_containers(&project.name).await?, named)
    }

    /// The CLI call of a change, which gets the policy's time to work.
    pub async fn long_cli(&self, command: &Invocation) -> Result<Option<Cli>> {
        let mut cli = self.cli(command).await?;
        cli.deadline = self.policy.time(Limit::WorkSeconds);
        Ok(Some(cli))
    }

    /// The CLI call that runs `command`.
    pub async fn cli(&self, command: &Invocation) -> Result<Cli> {
        Ok(match command.verb.has_project() {
            true => Cli {
                cwd: self.site.cwd.into(),
                ..self.project().await?.cli(command)
            },
            false => Cli::new(command.clone(), self.site.cwd),
        })
    }
}
