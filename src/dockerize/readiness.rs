//! Waits for a started app to answer an HTTP request, or for evidence of why it will not.

use std::time::{Duration, Instant};

use super::probe::ProbeResult;
use super::{App, probe};
use crate::base::{Error, Result, join_lines};
use crate::diagnosis::{Listener, Listening};
use crate::gate::Limit;
use crate::model::Container;
use crate::services::compose::ProjectContext;
use crate::services::evidence::EvidenceCollector;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const FIRST_SOCKET_CHECK: Duration = Duration::from_secs(1);
/// An engine in a VM may take this long to forward a new port.
const PORT_FORWARDING_TIME: Duration = Duration::from_secs(4);
/// For this long, an app may listen only on another port, or answer that it is unavailable.
const WARM_UP_TIME: Duration = Duration::from_secs(8);
/// Even the last request gets this long.
const MIN_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

const ENDED_EARLY: &str = "it ended without answering";

pub enum Readiness {
    /// It answered on the published port, with this HTTP status.
    Answered(u16),
    /// The published port cannot be reached, but the app answered within its container.
    AnsweredInside(u16),
    /// The published port cannot be reached, and no request could be made within the container.
    Unreachable,
    /// The app has no port. Holds the container's state in words.
    NoPort(&'static str),
    /// Holds the cause, with its diagnosis.
    Failed(String),
}

/// How long the app has been waited for.
#[derive(Clone, Copy)]
struct Waited {
    elapsed: Duration,
    timeout: Duration,
}

impl Waited {
    fn has_timed_out(self) -> bool {
        self.elapsed >= self.timeout
    }

    /// After the timeout, every shorter wait counts as over too.
    fn is_past(self, duration: Duration) -> bool {
        self.elapsed >= duration.min(self.timeout)
    }
}

impl App<'_> {
    /// `port` is the app's port in the container, and `host_port` is where that is published.
    pub(super) async fn wait_until_ready(
        &self,
        id: &str,
        port: Option<u16>,
        host_port: Option<u16>,
    ) -> Result<Readiness> {
        let Some(port) = port else {
            return self.check_without_port(id).await;
        };
        // If the engine is on another machine, this one's loopback says nothing about the app.
        let host_port = host_port.filter(|_| self.engine.address().is_on_this_machine());
        let timeout = self.session.dtool.gate.policy.time(Limit::WaitSeconds);
        let started = Instant::now();
        let mut next_socket_check = FIRST_SOCKET_CHECK;

        loop {
            self.caller
                .progress(|| format!("waiting for an answer on port {port}"));
            let elapsed = started.elapsed();
            let waited = Waited { elapsed, timeout };
            // Listing the sockets may take an exec, so it is done at growing intervals.
            let checks_sockets = waited.is_past(next_socket_check);
            let mut listeners = None;
            if checks_sockets {
                next_socket_check = elapsed + elapsed.min(PORT_FORWARDING_TIME);
                listeners = self.listeners(id).await?;
            }

            let result = self
                .probe(host_port, timeout.saturating_sub(elapsed))
                .await?;
            let container = self.engine.container(id).await?;
            if !container.state.running {
                return self.diagnose(ENDED_EARLY, &container).await;
            }
            match result {
                ProbeResult::Answered(502 | 503) if !waited.is_past(WARM_UP_TIME) => {}
                ProbeResult::Answered(status @ 500..) => {
                    return self.diagnose_server_error(status, &container).await;
                }
                ProbeResult::Answered(status) => return Ok(Readiness::Answered(status)),
                ProbeResult::NotHttp => {
                    let cause = format!("it answers on port {port}, but not in plain HTTP");
                    return Ok(Readiness::Failed(cause));
                }
                ProbeResult::NoAnswer | ProbeResult::Refused if checks_sockets => {
                    let listening = listeners.map(|listeners| Listening::of(&listeners, port));
                    let explained =
                        self.explain_silence(&container, port, result, listening, waited);
                    if let Some(readiness) = explained.await? {
                        return Ok(readiness);
                    }
                }
                ProbeResult::NoAnswer | ProbeResult::Refused => {}
            }
        }
    }

    /// Decides on an app that runs but has not answered. Returns `None` if it is worth waiting longer.
    ///
    /// `listening` is `None` if the container's sockets could not be listed.
    async fn explain_silence(
        &self,
        container: &Container,
        port: u16,
        result: ProbeResult,
        listening: Option<Listening>,
        waited: Waited,
    ) -> Result<Option<Readiness>> {
        let is_unreachable = result == ProbeResult::Refused && waited.is_past(PORT_FORWARDING_TIME);
        let cause = match listening {
            Some(Listening::OnPort) | None if is_unreachable => {
                return Ok(Some(self.probe_inside(&container.id, port).await?));
            }
            Some(Listening::Loopback) => "it does not answer".into(),
            Some(Listening::Elsewhere(_)) if waited.is_past(WARM_UP_TIME) => {
                "it does not answer; pass the port that it listens on".into()
            }
            _ if waited.has_timed_out() => format!(
                "it runs, but no HTTP answer came from port {port} in {}s",
                waited.timeout.as_secs()
            ),
            _ => return Ok(None),
        };
        Ok(Some(self.diagnose(&cause, container).await?))
    }

    async fn check_without_port(&self, id: &str) -> Result<Readiness> {
        let container = self.engine.container(id).await?;
        if !container.state.running {
            return match container.state.exit_code {
                0 => Ok(Readiness::NoPort("it ran and ended with status 0")),
                _ => self.diagnose("it crashed", &container).await,
            };
        }
        let listeners = self.listeners(id).await?.unwrap_or_default();
        Ok(match Listening::of(&listeners, 0) {
            Listening::Elsewhere(ports) => Readiness::Failed(format!(
                "it listens on {ports}, which is not published; pass that as the port"
            )),
            _ => Readiness::NoPort("it runs"),
        })
    }

    /// Makes one request, after a pause. A first page may be slow, so it gets all the time that is left.
    async fn probe(&self, host_port: Option<u16>, time_left: Duration) -> Result<ProbeResult> {
        let request = async {
            tokio::time::sleep(POLL_INTERVAL).await;
            match host_port {
                Some(port) => probe::get(port, time_left.max(MIN_REQUEST_TIMEOUT)).await,
                None => ProbeResult::Refused,
            }
        };
        let result = self.caller.cancel.run_until_cancelled(request).await;
        result.ok_or_else(|| {
            let name = &self.names.container;
            Error::Failed(format!(
                "cancelled before it answered; the container {name} is left"
            ))
        })
    }

    /// Makes the request from within the container, unless that exec would be a question for the user.
    async fn probe_inside(&self, id: &str, port: u16) -> Result<Readiness> {
        let policy = &self.session.dtool.gate.policy;
        let mut http_status = None;
        if !self.engine.is_remote() || policy.trusts_host(&self.engine.host) {
            let command = probe::exec_get_command(id, port);
            let reply = self.run_line_on_own_container(command).await.reply;
            http_status = probe::parse_status(&reply.text);
        }

        let container = self.engine.container(id).await?;
        if !container.state.running {
            return self.diagnose(ENDED_EARLY, &container).await;
        }
        match http_status {
            Some(status @ 500..) => self.diagnose_server_error(status, &container).await,
            Some(status) => Ok(Readiness::AnsweredInside(status)),
            None => Ok(Readiness::Unreachable),
        }
    }

    async fn diagnose_server_error(&self, status: u16, container: &Container) -> Result<Readiness> {
        self.diagnose(&format!("it answers GET / with status {status}"), container)
            .await
    }

    /// Returns a failure: the `symptom`, followed by what `docker why` finds.
    async fn diagnose(&self, symptom: &str, container: &Container) -> Result<Readiness> {
        let id = container.id.as_str();
        let mut lines = vec![symptom.to_owned()];
        lines.extend(self.evidence().diagnose(&[id]).await?);
        Ok(Readiness::Failed(join_lines(lines)))
    }

    /// Returns the container's listening sockets, or `None` if they cannot be listed.
    async fn listeners(&self, id: &str) -> Result<Option<Vec<Listener>>> {
        let container = self.engine.container(id).await?;
        let sockets = Box::pin(self.evidence().sockets(container)).await?;
        Ok(sockets.map(|sockets| sockets.listeners))
    }

    fn evidence(&self) -> EvidenceCollector<'_> {
        let dtool = &self.session.dtool;
        let sandbox = dtool.sandbox(&self.dir, self.engine.address());
        EvidenceCollector {
            engine: self.engine,
            gate: &dtool.gate,
            sandbox,
            gate_context: self.session.gate_context(self.engine, &self.dir),
            command: ProjectContext {
                command: &self.why_command,
                engine: self.engine,
                sandbox,
                project: &self.no_project,
                created: self.session.created(self.engine),
            },
        }
    }
}
