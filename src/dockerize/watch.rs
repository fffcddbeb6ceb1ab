//! Waits for a started app to answer, or for evidence of why it will not.

use std::time::{Duration, Instant};

use super::probe::Probe;
use super::{App, probe};
use crate::base::{Error, Result, join_lines};
use crate::diagnosis::{Listener, Listening};
use crate::gate::{GateContext, Limit};
use crate::model::Container;
use crate::services::evidence::EvidenceCollector;

const POLL: Duration = Duration::from_millis(200);
/// An engine in a VM may take this long to forward a new port.
const FORWARDING_TIME: Duration = Duration::from_secs(4);
/// An app may open another port first, or say that it is unavailable, for this long.
const WARM_UP_TIME: Duration = Duration::from_secs(8);
/// Even the last request gets this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

pub enum Sign {
    /// These two hold the HTTP status.
    Answered(u16),
    AnsweredInside(u16),
    OutOfReach,
    /// Holds the container's state in words.
    Portless(&'static str),
    Fault(String),
}

impl App<'_> {
    pub(super) async fn watch(
        &self,
        id: &str,
        port: Option<u16>,
        published: Option<u16>,
    ) -> Result<Sign> {
        let Some(port) = port else {
            return self.watch_portless(id).await;
        };
        let limit = self.session.dtool.gate.policy.time(Limit::WaitSeconds);
        // On another machine, this one's loopback says nothing about the app.
        let published = published.filter(|_| self.engine.address().is_on_this_machine());
        let (started, mut next_look) = (Instant::now(), Duration::from_secs(1));
        loop {
            self.caller
                .progress(|| format!("waiting for an answer on port {port}"));
            let waited = started.elapsed();
            let (is_late, is_warm) = (waited >= limit, waited >= WARM_UP_TIME.min(limit));
            // A look may be an exec, so they grow rarer.
            let looks = is_late || waited >= next_look;
            let listeners = if looks {
                next_look = waited + waited.min(FORWARDING_TIME);
                self.listeners(id).await?
            } else {
                None
            };
            let probe = self.probe(published, limit.saturating_sub(waited)).await?;
            let container = self.engine.container(id).await?;
            match probe {
                _ if !container.state.running => {
                    return self.fault("it ended without answering", &container).await;
                }
                Probe::Answered(502 | 503) if !is_warm => {}
                Probe::Answered(status) => {
                    return self.judge(status, Sign::Answered, &container).await;
                }
                Probe::NotHttp => {
                    return Ok(Sign::Fault(format!(
                        "it answers on port {port}, but not in plain HTTP"
                    )));
                }
                _ if !looks => {}
                Probe::Silent | Probe::Unreachable => {
                    let is_out_of_reach =
                        probe == Probe::Unreachable && (is_late || waited >= FORWARDING_TIME);
                    let place = listeners.map(|listeners| Listening::of(&listeners, port));
                    let cause = match place {
                        Some(Listening::Right) | None if is_out_of_reach => {
                            return self.ask_inside(&container, port).await;
                        }
                        Some(Listening::Loopback) => "it does not answer".into(),
                        Some(Listening::Elsewhere(_)) if is_warm => {
                            "it does not answer; pass the port that it listens on".into()
                        }
                        _ if !is_late => continue,
                        _ => format!(
                            "it runs, but no HTTP answer came from port {port} in {}s",
                            limit.as_secs()
                        ),
                    };
                    return self.fault(&cause, &container).await;
                }
            }
        }
    }

    async fn watch_portless(&self, id: &str) -> Result<Sign> {
        let container = self.engine.container(id).await?;
        if !container.state.running {
            return match container.state.exit_code {
                0 => Ok(Sign::Portless("it ran and ended with status 0")),
                _ => self.fault("it crashed", &container).await,
            };
        }
        let listeners = self.listeners(id).await?.unwrap_or_default();
        Ok(match Listening::of(&listeners, 0) {
            Listening::Elsewhere(ports) => Sign::Fault(format!(
                "it listens on {ports}, which is not published; pass that as the port"
            )),
            _ => Sign::Portless("it runs"),
        })
    }

    /// One request, after a pause. A first page may be slow, so it gets all the time that is left.
    async fn probe(&self, published: Option<u16>, time_left: Duration) -> Result<Probe> {
        let probe = async {
            tokio::time::sleep(POLL).await;
            match published {
                Some(port) => probe::fetch(port, time_left.max(LEAST_PATIENCE)).await,
                None => Probe::Unreachable,
            }
        };
        let probe = self.caller.cancel.run_until_cancelled(probe).await;
        probe.ok_or_else(|| {
            let name = &self.names.container;
            Error::Failed(format!(
                "cancelled before it answered; the container {name} is left"
            ))
        })
    }

    async fn ask_inside(&self, container: &Container, port: u16) -> Result<Sign> {
        let id = &container.id;
        let answer = self.exec(probe::fetch_inside(id, port), id).await;
        let container = self.engine.container(id).await?;
        match answer.as_deref().and_then(probe::status_in) {
            _ if !container.state.running => {
                self.fault("it ended without answering", &container).await
            }
            Some(status) => self.judge(status, Sign::AnsweredInside, &container).await,
            None => Ok(Sign::OutOfReach),
        }
    }

    async fn judge(
        &self,
        status: u16,
        sign: fn(u16) -> Sign,
        container: &Container,
    ) -> Result<Sign> {
        match status {
            500.. => {
                self.fault(&format!("it answers GET / with status {status}"), container)
                    .await
            }
            _ => Ok(sign(status)),
        }
    }

    fn investigator<'a>(&'a self, id: &'a str) -> EvidenceCollector<'a> {
        let (dtool, engine) = (&self.session.dtool, self.engine);
        EvidenceCollector {
            engine,
            gate: &dtool.gate,
            sandbox: dtool.sandbox(&self.folder, engine.address()),
            gate_context: GateContext {
                own_container: Some(id),
                ..self.session.gate_context(engine, &self.folder)
            },
            command: None,
        }
    }

    async fn fault(&self, what: &str, container: &Container) -> Result<Sign> {
        let id = container.id.as_str();
        let diagnoses = self.investigator(id).diagnose(&[id]).await?;
        Ok(Sign::Fault(join_lines(
            [what.into()].into_iter().chain(diagnoses),
        )))
    }

    async fn listeners(&self, id: &str) -> Result<Option<Vec<Listener>>> {
        let container = self.engine.container(id).await?;
        let sockets = Box::pin(self.investigator(id).sockets(container)).await?;
        Ok(sockets.map(|it| it.listeners))
    }

    /// `None` on a remote host where each exec would be one more question for the user.
    async fn exec(&self, line: String, id: &str) -> Option<String> {
        let policy = &self.session.dtool.gate.policy;
        if self.engine.is_remote() && !policy.trusts_host(&self.engine.host) {
            return None;
        }
        Some(self.line(line, Some(id)).await.text)
    }
}
