//! One client's use of dtool, and the pipeline that its lines go through.

mod approval;
pub(crate) mod bash_check;
mod batch;
mod client;
mod fan_out;
mod runner;
mod setup;
mod shim;
mod step;
mod substitution;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use client::Client;
pub use setup::{Dtool, Settings};
pub(crate) use setup::{existing_dir, is_project};

use crate::base::{Error, Result, TextSize};
use crate::engine::Engine;
use crate::engine::hosts::LOCAL;
use crate::gate::{CommandSummary, SessionApprovals};
use crate::job::{Caller, Job, Reply};
use crate::output::{OutputPart, fit_to_budget};
use crate::services::mode::ShimCall;
use crate::syntax::{AboutVerb, Invocation, Script};
use fan_out::ALL_HOSTS;
use runner::ScriptRunner;
use setup::working_dir;
pub(crate) use shim::ShimRequest;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub command: String,
    /// A name from `dtool hosts`, or `*` to read from all. By default, `local`.
    pub host: Option<String>,
    pub cwd: Option<PathBuf>,
}

impl Request {
    pub fn line(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            ..Self::default()
        }
    }

    fn host(&self) -> &str {
        let named = self.host.as_deref().filter(|host| !host.is_empty());
        named.unwrap_or(LOCAL)
    }
}

/// What one client's human has approved serves that client alone.
#[derive(Clone)]
pub struct Session {
    pub(crate) dtool: Arc<Dtool>,
    memory: Arc<SessionApprovals>,
    client: Client,
}

/// A parsed line that has no host yet.
#[derive(Clone, Copy)]
struct ParsedRequest<'a> {
    text: &'a str,
    script: &'a Script,
    cwd: &'a Path,
    caller: &'a Caller,
    own_container: Option<&'a str>,
    shim: Option<&'a ShimCall>,
}

/// What a line has to say, before it is bounded.
#[derive(Default)]
struct ScriptOutput {
    parts: Vec<OutputPart>,
    status: i32,
}

impl Dtool {
    pub fn session(self: &Arc<Self>) -> Session {
        Session {
            dtool: self.clone(),
            memory: Arc::default(),
            client: Client::Sole,
        }
    }
}

impl Session {
    pub(crate) fn serving(self, client: Client) -> Self {
        Self { client, ..self }
    }

    pub(crate) fn for_a_shell(self) -> Self {
        self.serving(Client::Shell)
    }

    /// Starts a line. Needs a tokio runtime.
    pub fn bash(&self, request: Request) -> Job {
        self.spawn(|session, caller| async move { session.run(&request, None, &caller).await })
    }

    pub(crate) fn spawn<F: Future<Output = Reply> + Send + 'static>(
        &self,
        work: impl FnOnce(Session, Caller) -> F,
    ) -> Job {
        Job::spawn(&self.dtool.tasks, &self.dtool.shutdown, |caller| {
            work(self.clone(), caller)
        })
    }

    /// See `GateContext::own_container`.
    pub(crate) async fn run(
        &self,
        request: &Request,
        own_container: Option<&str>,
        caller: &Caller,
    ) -> Reply {
        let outcome = self
            .outcome(request, own_container, caller)
            .await
            .unwrap_or_else(|error| {
                let subject = CommandSummary::new(
                    request.host(),
                    request.cwd.as_ref().unwrap_or(&self.dtool.cwd),
                    &request.command,
                    Arc::default(),
                );
                self.failure(&subject, &error)
            });
        Reply {
            text: fit_to_budget(&outcome.parts, self.budget()),
            status: outcome.status,
        }
    }

    async fn outcome(
        &self,
        request: &Request,
        own_container: Option<&str>,
        caller: &Caller,
    ) -> Result<ScriptOutput> {
        let dtool = &self.dtool;
        let cwd = request.cwd.as_ref().map_or(Ok(dtool.cwd.clone()), |cwd| {
            working_dir(&dtool.cwd.join(cwd))
        })?;
        let script = Script::parse(&request.command, &cwd)?;
        let task = ParsedRequest {
            text: &request.command,
            script: &script,
            cwd: &cwd,
            caller,
            own_container,
            shim: None,
        };
        let mut routes = script.invocations().map(Invocation::route).peekable();
        let is_hostless =
            routes.peek().is_some() && routes.all(|route| route == AboutVerb::Output.into());
        let host = match request.host() {
            // Kept output lies on this machine, so any host that the policy allows will do.
            _ if is_hostless => dtool.host_names().into_iter().next(),
            ALL_HOSTS => return self.on_all_hosts(task).await,
            _ => None,
        };
        let host = host.as_deref().unwrap_or(request.host());
        let engine = dtool.engine(host)?;
        Ok(self.on_engine(&engine, task, self.budget()).await)
    }

    async fn on_engine(
        &self,
        engine: &Engine,
        task: ParsedRequest<'_>,
        budget: TextSize,
    ) -> ScriptOutput {
        let line_made = Default::default();
        let runner = ScriptRunner {
            session: self,
            request: task,
            engine,
            budget,
            line_made,
        };
        Box::pin(runner.run()).await
    }

    fn failure(&self, subject: &CommandSummary, error: &Error) -> ScriptOutput {
        ScriptOutput {
            parts: vec![OutputPart::note(
                &self.dtool.gate.refuse(subject, error),
                self.budget(),
            )],
            status: error.status(),
        }
    }

    pub(crate) fn budget(&self) -> TextSize {
        self.dtool.gate.policy.answer_size()
    }
}
