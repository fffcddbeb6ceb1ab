//! One client's use of dtool, and the pipeline that its lines go through.

mod approval;
mod line;
mod setup;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

pub(crate) use approval::Subject;
pub(crate) use setup::existing_folder;
pub use setup::{Dtool, Settings};

use crate::confirm::Memory;
use crate::engine::hosts::LOCAL;
use crate::error::{Error, Result};
use crate::job::{Caller, Job, Reply};
use crate::mask::Masker;
use crate::output::{Budget, Part, bound};
use crate::policy::{Limit, Verdict};
use crate::shell::Script;
use line::Line;

/// How long one host of many may take, beyond any time spent following.
const FAN_OUT_PATIENCE: Duration = Duration::from_secs(15);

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
}

/// What one client's human has approved serves that client alone.
#[derive(Clone)]
pub struct Session {
    pub(crate) dtool: Arc<Dtool>,
    memory: Arc<Memory>,
    /// Tells this client's waiting requests from another's. Empty where there is only one client.
    scope: String,
    /// The client must send its scope back itself, as the argument `ticket`.
    is_ticketed: bool,
    /// Whether a failing exit status is put in the text. A shell has a better place for it.
    tells_status: bool,
}

/// What a line has to say, before it is bounded.
#[derive(Default)]
struct Outcome {
    parts: Vec<Part>,
    status: i32,
}

impl Dtool {
    pub fn session(self: &Arc<Self>) -> Session {
        Session {
            dtool: self.clone(),
            memory: Arc::default(),
            scope: String::new(),
            is_ticketed: false,
            tells_status: true,
        }
    }

    /// Each host, and whether it answers.
    pub(crate) async fn host_states(&self) -> Vec<(String, String)> {
        let state = async |host: String| {
            let version = async {
                self.hosts
                    .engine(&host, &self.policy)?
                    .json("/version")
                    .await
            };
            let state = version.await.map_or_else(
                |error| format!("unreachable: {error}"),
                |version| format!("answers, {}", crate::render::system::version(&version)),
            );
            (host, state)
        };
        join_all(self.hosts.names(&self.policy).into_iter().map(state)).await
    }
}

impl Session {
    pub(crate) fn with_scope(self, scope: String) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn with_ticket(self, ticket: String) -> Self {
        Self {
            scope: ticket,
            is_ticketed: true,
            ..self
        }
    }

    pub(crate) fn for_a_shell(self) -> Self {
        Self {
            tells_status: false,
            ..self
        }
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

    /// See `Call::own_container`.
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
                let subject = Subject::new(
                    request.host.as_deref().unwrap_or(LOCAL),
                    request.cwd.as_ref().unwrap_or(&self.dtool.cwd),
                    &request.command,
                    Arc::default(),
                );
                self.failure(&subject, &error)
            });
        Reply {
            text: bound(&outcome.parts, self.budget()),
            status: outcome.status,
        }
    }

    async fn outcome(
        &self,
        request: &Request,
        own_container: Option<&str>,
        caller: &Caller,
    ) -> Result<Outcome> {
        let dtool = &self.dtool;
        let cwd = request.cwd.as_ref().map_or(Ok(dtool.cwd.clone()), |cwd| {
            existing_folder(&dtool.cwd.join(cwd))
        })?;
        let script = Script::parse(&request.command, &cwd).map_err(Error::Denied)?;
        let on = async |host: &str, budget| {
            let engine = dtool.hosts.engine(host, &dtool.policy)?;
            let line = Line {
                session: self,
                text: &request.command,
                script: &script,
                cwd: &cwd,
                engine: &engine,
                caller,
                budget,
                own_container,
            };
            Ok::<_, Error>(line.run().await)
        };
        match request
            .host
            .as_deref()
            .filter(|host| !host.is_empty())
            .unwrap_or(LOCAL)
        {
            "*" => {}
            host => return on(host, self.budget()).await,
        }
        if script.invocations().any(|command| !command.is_read())
            || dtool
                .policy
                .judge(
                    &script,
                    dtool.site(&cwd, &crate::engine::endpoint::Endpoint::ssh("*")),
                )
                .verdict
                != Verdict::Allow
        {
            return Err(Error::Denied(
                "only reads that need no confirmation go to all hosts; name one host".into(),
            ));
        }
        let (hosts, patience) = (
            dtool.hosts.names(&dtool.policy),
            FAN_OUT_PATIENCE + dtool.policy.time(Limit::FollowSeconds),
        );
        let share = self.budget().share(hosts.len());
        let answers = join_all(hosts.iter().map(|host| async {
            let answer = async {
                dtool.hosts.engine(host, &dtool.policy)?.ping().await?;
                on(host, share).await
            };
            tokio::time::timeout(patience, answer)
                .await
                .unwrap_or_else(|_| {
                    Err(Error::Failed(format!(
                        "no answer in {}s",
                        patience.as_secs()
                    )))
                })
        }));
        Ok(self.gather(&hosts, answers.await))
    }

    /// Each host's answer under its name. The whole fails only if every host did.
    fn gather(&self, hosts: &[String], answers: Vec<Result<Outcome>>) -> Outcome {
        let mut all = Outcome {
            parts: Vec::new(),
            status: 1,
        };
        for (host, answer) in hosts.iter().zip(answers) {
            match answer {
                Ok(outcome) => {
                    all.parts
                        .push(Part::note(&format!("[{host}]"), self.budget()));
                    all.parts.extend(outcome.parts);
                    all.status = all.status.min(outcome.status);
                }
                Err(error) => all.parts.push(Part::note(
                    &Masker::default().text(&format!("[{host}] {error}")),
                    self.budget(),
                )),
            }
        }
        all
    }

    fn failure(&self, subject: &Subject, error: &Error) -> Outcome {
        Outcome {
            parts: vec![Part::note(&self.refuse(subject, error), self.budget())],
            status: error.status(),
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget::of(&self.dtool.policy)
    }
}
