//! Runs the built image in place of the last one, and waits for the app to answer.

use std::time::{Duration, Instant};

use super::probe::{self, Listener};
use super::{App, Report};
use crate::engine::Query;
use crate::engine::model::Container;
use crate::error::{Error, Result};
use crate::job::Reply;
use crate::plan::changed_files;
use crate::render::{labelled, lines, when};
use crate::shell::quote;
use crate::verbs::why::diagnose;

/// Marks the container that dockerize made for a folder.
const LABEL: &str = "dtool.app";
const START_TIME: Duration = Duration::from_secs(30);
/// An app that has listened only in the wrong place for this long will not open the right one.
const WRONG_PLACE_TIME: Duration = Duration::from_secs(6);

impl App<'_> {
    pub(super) fn run_line(
        &self,
        env: &[(String, String)],
        port: Option<u16>,
        on_any_port: bool,
    ) -> String {
        let mut words = vec![
            "docker".into(),
            "run".into(),
            "-d".into(),
            "--init".into(),
            format!("--name={}", self.name),
            format!("--label={LABEL}={}", self.folder.display()),
        ];
        words.extend(port.map(|port| {
            format!(
                "--publish=127.0.0.1:{}:{port}",
                when(!on_any_port, port.to_string())
            )
        }));
        words.extend(
            env.iter()
                .map(|(name, value)| format!("--env={name}={value}")),
        );
        words.push(self.tag.clone());
        quote(words)
    }

    pub(super) async fn launch(
        &self,
        env: &[(String, String)],
        report: &mut Report,
    ) -> Result<Reply> {
        let port = self.analysis.port;
        let mut on_any_port = false;
        let started = loop {
            if let Some(refusal) = self.remove_previous().await? {
                return Ok(refusal);
            }
            on_any_port |= self.is_taken(port).await?;
            let started = self.line(self.run_line(env, port, on_any_port), None).await;
            // Only the engine knows for sure: it may live in a VM with ports of its own.
            if on_any_port || started.status == 0 || !started.text.contains("is already in use by")
            {
                break started;
            }
            on_any_port = true;
        };
        let container = self.own_container().await?;
        report.container_id = container.as_ref().map(|container| container.id.clone());
        let (Some(container), 0) = (container, started.status) else {
            return Ok(started);
        };
        let names = format!("container {} image {}", self.name, self.tag);
        let Some(port) = port else {
            report.status = if container.state.running {
                "running"
            } else {
                "exited"
            };
            return Ok(Reply {
                text: format!(
                    "{}\n{names}; no port is known, so nothing was fetched",
                    started.text
                ),
                status: 0,
            });
        };
        let bindings = container.network_settings.ports.get(&format!("{port}/tcp"));
        let published = bindings
            .and_then(|bindings| bindings.first()?.host_port.parse().ok())
            .unwrap_or(port);
        let status = self.await_answer(&container, port, published).await?;
        let url = format!("http://127.0.0.1:{published}");
        if status >= 500 {
            return Err(Error::Failed(format!(
                "{url} answers with status {status}\n{}",
                diagnose(self.engine, &self.engine.container(&container.id).await?).await?
            )));
        }
        let text = format!(
            "{url} answers {status}{}\n{names}",
            when(published != port, format!(" (port {port} was taken)"))
        );
        (report.status, report.url) = ("running", Some(url));
        Ok(Reply { text, status: 0 })
    }

    fn is_own(&self, container: &Container) -> bool {
        container.config.labels.get(LABEL) == Some(&self.folder.to_string_lossy())
    }

    async fn own_container(&self) -> Result<Option<Container>> {
        Ok(self
            .engine
            .container_if_any(&self.name)
            .await?
            .filter(|container| container.name() == self.name && self.is_own(container)))
    }

    /// Unasked only if no data goes with it. Returns the reply of a removal that did not happen.
    async fn remove_previous(&self) -> Result<Option<Reply>> {
        let Some(previous) = self.own_container().await? else {
            return Ok(None);
        };
        let is_empty = previous.anonymous_volumes().next().is_none()
            && changed_files(self.engine, &previous).await?.is_empty();
        let removed = self
            .line(
                quote(["docker", "rm", "-f", &previous.id]),
                is_empty.then_some(&previous.id),
            )
            .await;
        Ok((removed.status != 0).then_some(removed))
    }

    async fn is_taken(&self, port: Option<u16>) -> Result<bool> {
        let Some(port) = port else { return Ok(false) };
        let running = self.engine.containers(&Query::default()).await?;
        let is_published = running
            .iter()
            .flat_map(|container| &container.ports)
            .any(|published| published.public_port == port);
        Ok(is_published
            || std::net::TcpListener::bind(("127.0.0.1", port))
                .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse))
    }

    /// The HTTP status of the app's first answer, or why none came.
    async fn await_answer(&self, container: &Container, port: u16, published: u16) -> Result<u16> {
        let (started, mut looked) = (Instant::now(), false);
        loop {
            // On another machine, this one's loopback says nothing about the app.
            if self.engine.endpoint().is_on_this_machine()
                && let Some(status) = probe::http_status(published).await
            {
                return Ok(status);
            }
            self.caller
                .progress(|| format!("waiting for port {published}"));
            let now = self.engine.container(&container.id).await?;
            if !now.state.running {
                return Err(Error::Failed(diagnose(self.engine, &now).await?));
            }
            let is_late = started.elapsed() > START_TIME || self.caller.cancel.is_cancelled();
            if is_late || !looked && started.elapsed() > WRONG_PLACE_TIME {
                looked = true;
                let listeners = self.listeners(&now).await;
                let is_elsewhere = !listeners.is_empty()
                    && listeners
                        .iter()
                        .all(|listener| listener.port != port || listener.is_loopback);
                if is_late || is_elsewhere {
                    let cause = format!(
                        "{} runs but does not answer: {}",
                        self.name,
                        misplacement(&listeners, port, published)
                    );
                    return Err(Error::Failed(lines([
                        cause,
                        when(listeners.is_empty(), diagnose(self.engine, &now).await?),
                    ])));
                }
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    async fn listeners(&self, container: &Container) -> Vec<Listener> {
        let command = format!(
            "docker exec {} cat /proc/net/tcp /proc/net/tcp6 2>/dev/null",
            container.id
        );
        probe::listeners(&self.line(command, Some(&container.id)).await.text)
    }
}

fn misplacement(listeners: &[Listener], port: u16, published: u16) -> String {
    let others = labelled(
        "port",
        listeners.iter().map(|listener| listener.port.to_string()),
    );
    match listeners
        .iter()
        .filter(|listener| listener.port == port)
        .map(|listener| listener.is_loopback)
        .min()
    {
        Some(true) => format!("it listens on loopback (127.0.0.1:{port}) only; bind it to 0.0.0.0"),
        Some(false) => format!(
            "it listens on port {port}, but no HTTP answer comes from 127.0.0.1:{published} on this machine"
        ),
        None if others.is_empty() => format!(
            "nothing was seen to listen on port {port} after {}s",
            START_TIME.as_secs()
        ),
        None => format!("it listens on {others}, not {port}; pass that as the port"),
    }
}
