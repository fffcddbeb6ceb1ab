//! Takes a command line from its text to the engine: parse, plan, judge, approve, execute.
//!
//! A [`Dtool`] is what all clients of a process share, and a [`Session`] is one client. A *line* is
//! what the client sends. Its *steps* are the pipelines between `&&`, `||` and `;`. A *batch* is a
//! run of steps that can be planned before any of them has run, and so need only one approval. Most
//! lines are one batch.
//!
//! This is the path of `docker compose down -v`:
//!
//! 1. **Parse.** [`Session::bash`] parses the text into a [`Script`] and picks the engine. A command
//!    from a real shell arrives already parsed, through [`shim`]. From here on, both take one path.
//! 2. **Check the text.** [`runner`] denies a line that the policy forbids whatever the engine
//!    holds. It then hands the steps to [`batch`], whose `run_stages` calls the stages below.
//! 3. **Plan.** [`plan`] has the verb list what it would do. Here, that is to remove the project's
//!    containers, networks and volumes. Planning only reads from the engine.
//! 4. **Judge.** The gate applies the policy to the plan. It denies the plan, or lists what the user
//!    must approve.
//! 5. **Approve.** [`approval`] measures what would be lost, and asks the user once for the batch.
//! 6. **Execute.** The engine may have changed meanwhile, so [`execute`] plans the step again. The
//!    gate compares that plan with what the user saw, and records it in the audit log. Then the
//!    verb's executor backs up the data and sends the removals to the engine.
//!
//! The output of all steps is cut to the policy's answer size and returned as one [`Reply`].

mod all_hosts;
mod approval;
pub(crate) mod bash_check;
mod batch;
mod clean;
mod client;
mod directories;
mod execute;
mod messages;
mod plan;
mod policy_files;
mod runner;
mod setup;
mod shim;
mod substitution;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use client::Client;
pub(crate) use directories::existing_dir;
pub(crate) use policy_files::READ_ONLY_PRESET;
pub use setup::{Dtool, Settings};
pub(crate) use shim::ShimRequest;

use crate::base::{Error, Result, TextSize, hash_key};
use crate::engine::Engine;
use crate::engine::hosts::LOCAL;
use crate::gate::{CommandSummary, SessionApprovals};
use crate::job::{Caller, Job, Reply};
use crate::model::AgentSession;
use crate::output::{OutputPart, fit_to_budget};
use crate::services::created::CreatedObjects;
use crate::services::mode::ShimCall;
use crate::syntax::{MetaVerb, Script};
use all_hosts::ALL_HOSTS;
use directories::working_dir;
use runner::ScriptRunner;

/// A command line, and where to run it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub command: String,
    /// A name from `dtool hosts`, or `*` to read from all. By default, `local`.
    pub host: Option<String>,
    /// A relative path starts at dtool's own working directory, which is also the default.
    pub cwd: Option<PathBuf>,
}

impl Request {
    /// Returns a request for the local engine and the default directory.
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

/// One client's use of dtool. What its user approves applies to no other client.
#[derive(Clone)]
pub struct Session {
    pub(crate) dtool: Arc<Dtool>,
    approvals: Arc<SessionApprovals>,
    client: Client,
    /// Owns the objects that this client creates.
    pub(crate) agent: Arc<AgentSession>,
    /// See [`crate::gate::GateContext::allows_own_objects`].
    allows_own_objects: bool,
}

/// A parsed line that is not yet bound to a host.
#[derive(Clone, Copy)]
struct ParsedRequest<'a> {
    text: &'a str,
    script: &'a Script,
    cwd: &'a Path,
    caller: &'a Caller,
    /// Set if the line is one command from a real shell.
    shim: Option<&'a ShimCall>,
}

/// A line's output, before it is cut to the answer size.
#[derive(Default)]
struct ScriptOutput {
    parts: Vec<OutputPart>,
    /// The exit status of the last step that ran.
    status: i32,
    /// See [`LineResult::undo_notes`].
    undo_notes: Vec<String>,
}

/// The result of [`Session::run`].
pub(crate) struct LineResult {
    pub reply: Reply,
    /// The reply's notes that name an undo command, for a caller that writes its own answer.
    pub undo_notes: Vec<String>,
}

impl Dtool {
    /// Starts a session in which nothing is approved yet.
    pub fn session(self: &Arc<Self>) -> Session {
        Session {
            dtool: self.clone(),
            approvals: Arc::default(),
            client: Client::Single,
            agent: Arc::new(AgentSession {
                project: self.project.clone(),
                id: None,
            }),
            allows_own_objects: false,
        }
    }
}

impl Session {
    /// Starts a line in the background. Needs a tokio runtime.
    pub fn bash(&self, request: Request) -> Job {
        self.spawn(|session, caller| async move {
            let result = session.run(&request, &caller).await;
            result.reply
        })
    }

    /// Runs a line to its end. An error becomes the reply's text and status.
    pub(crate) async fn run(&self, request: &Request, caller: &Caller) -> LineResult {
        let output = match self.parse_and_run(request, caller).await {
            Ok(output) => output,
            Err(error) => {
                let cwd = request.cwd.as_ref().unwrap_or(&self.dtool.cwd);
                let summary = CommandSummary::new(
                    &self.agent,
                    request.host(),
                    cwd,
                    &request.command,
                    Arc::default(),
                );
                self.report_error(&summary, &error)
            }
        };
        let reply = Reply {
            text: fit_to_budget(&output.parts, self.budget()),
            status: output.status,
        };
        LineResult {
            reply,
            undo_notes: output.undo_notes,
        }
    }

    /// Fails if the line cannot start: its directory, its syntax or its host is invalid.
    async fn parse_and_run(&self, request: &Request, caller: &Caller) -> Result<ScriptOutput> {
        let dtool = &self.dtool;
        let cwd = match &request.cwd {
            Some(cwd) => working_dir(&dtool.cwd.join(cwd))?,
            None => dtool.cwd.clone(),
        };
        let script = Script::parse(&request.command, &cwd)?;
        let parsed = ParsedRequest {
            text: &request.command,
            script: &script,
            cwd: &cwd,
            caller,
            shim: None,
        };

        let engine = if only_prints_saved_output(&script) {
            // Saved output is on this machine, so any host that the policy allows will do.
            let hosts = dtool.host_names();
            dtool.engine(hosts.first().map_or(request.host(), String::as_str))?
        } else if request.host() == ALL_HOSTS {
            return self.run_on_all_hosts(parsed).await;
        } else {
            dtool.engine(request.host())?
        };
        Ok(self.run_on_engine(&engine, parsed, self.budget()).await)
    }

    async fn run_on_engine(
        &self,
        engine: &Engine,
        request: ParsedRequest<'_>,
        budget: TextSize,
    ) -> ScriptOutput {
        let runner = ScriptRunner {
            session: self,
            request,
            engine,
            budget,
        };
        Box::pin(runner.run()).await
    }

    /// Returns the output for an error that ends a line. A refusal also goes into the audit log.
    fn report_error(&self, summary: &CommandSummary, error: &Error) -> ScriptOutput {
        let text = self.dtool.gate.refuse(summary, error);
        ScriptOutput {
            parts: vec![OutputPart::note(&text, self.budget())],
            status: error.status(),
            ..ScriptOutput::default()
        }
    }

    /// Runs `work` as a task that dtool cancels when it shuts down.
    pub(crate) fn spawn<F: Future<Output = Reply> + Send + 'static>(
        &self,
        work: impl FnOnce(Session, Caller) -> F,
    ) -> Job {
        Job::spawn(&self.dtool.tasks, &self.dtool.shutdown, |caller| {
            work(self.clone(), caller)
        })
    }

    /// Binds the session to a client. Each client of an HTTP server gets a session ID of its own.
    pub(crate) fn for_client(self, client: Client) -> Self {
        let session = match client.id() {
            "" => self,
            id => self.with_id(Some(format!("http:{}", hash_key(&id)))),
        };
        Self { client, ..session }
    }

    /// See [`AgentSession::id`].
    pub(crate) fn with_id(self, id: Option<String>) -> Self {
        let agent = AgentSession {
            project: self.dtool.project.clone(),
            id,
        };
        Self {
            agent: Arc::new(agent),
            ..self
        }
    }

    /// See [`crate::gate::GateContext::allows_own_objects`].
    pub(crate) fn allowing_own_objects(self) -> Self {
        Self {
            allows_own_objects: true,
            ..self
        }
    }

    pub(crate) fn created<'a>(&'a self, engine: &'a Engine) -> CreatedObjects<'a> {
        CreatedObjects {
            engine,
            state_dir: &self.dtool.dirs.state,
            session: &self.agent,
        }
    }

    /// Makes this the session of `dtool bash`.
    pub(crate) fn for_cli(self) -> Self {
        self.for_client(Client::Shell)
    }

    /// The size limit of one reply.
    pub(crate) fn budget(&self) -> TextSize {
        self.dtool.gate.policy.answer_size()
    }
}

/// Whether the line has docker commands, and all of them are `docker output`.
fn only_prints_saved_output(script: &Script) -> bool {
    let mut commands = script.invocations().peekable();
    commands.peek().is_some() && commands.all(|command| command.route() == MetaVerb::Output.into())
}
