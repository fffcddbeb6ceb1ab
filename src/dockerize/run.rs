//! Runs the built image in place of the app's previous container, and reports whether it answers.

use super::names::belongs_to_app;
use super::readiness::Readiness;
use super::{App, Report, Status, probe};
use crate::base::{Error, Result, join_lines};
use crate::engine::Query;
use crate::job::Reply;
use crate::model::{Container, Labels};
use crate::render::diagnosis::busy_port;
use crate::services::sizing::changed_files;
use crate::session::LineResult;
use crate::syntax::quote;

/// The servers in generated Dockerfiles create these at every start, so they are no data.
const SERVER_FILES: [&str; 6] = [
    "/tmp/body",
    "/tmp/proxy",
    "/tmp/fastcgi",
    "/tmp/uwsgi",
    "/tmp/scgi",
    "/home/app/.gunicorn/gunicorn.ctl",
];
/// Next.js caches pages beside its build output.
const NEXT_OUTPUT_DIR: &str = "/.next/";

impl App<'_> {
    /// Returns the `docker run` line. With no `host_port`, the engine picks one.
    pub(super) fn run_command(&self, env: &[(String, String)], host_port: Option<u16>) -> String {
        let mut words = Vec::from(["docker", "run", "-d", "--init"].map(String::from));
        let mut add_flag = |flag: &str, value: String| words.extend([flag.into(), value]);
        add_flag("--name", self.names.container.clone());
        add_flag("-l", format!("{}={}", Labels::APP, self.dir.display()));
        if let Some(port) = self.analysis.port {
            let host_port = host_port.map(|port| port.to_string()).unwrap_or_default();
            add_flag("-p", format!("127.0.0.1:{host_port}:{port}"));
        }
        for (name, value) in env {
            add_flag("-e", format!("{name}={value}"));
        }
        words.push(self.names.image.clone());
        quote(words)
    }

    pub(super) async fn run_container(
        &self,
        env: &[(String, String)],
        report: &mut Report,
    ) -> Result<Reply> {
        let previous = self.find_container().await?;
        let host_port = self.choose_host_port(previous.as_ref()).await?;
        let first_try = self.replace(previous.as_ref(), env, host_port).await?;
        let undo_notes = first_try.undo_notes;
        let mut started = first_try.reply;
        let mut container = self.find_container().await?;

        // Only the engine knows for sure whether a port is free: it may run in a VM with ports of its own.
        let is_port_busy = container
            .as_ref()
            .is_some_and(|container| busy_port(&container.state.error).is_some());
        if started.status != 0 && host_port.is_some() && is_port_busy {
            started = self.replace(container.as_ref(), env, None).await?.reply;
            if started.status != 0 {
                // The first try removed the previous container, so say how to restore it.
                let mut lines = vec![started.text];
                lines.extend(undo_notes.iter().cloned());
                started.text = join_lines(lines);
            }
            container = self.find_container().await?;
        }

        let new_container = container.filter(|new| previous.is_none_or(|old| old.id != new.id));
        report.container_id = new_container.as_ref().map(|container| container.id.clone());
        if started.status != 0 {
            return Ok(started);
        }
        let container =
            new_container.ok_or(Error::failed("the container was removed as it started"))?;

        let port = self.analysis.port;
        let host_port = port.and_then(|port| published_port(&container, port));
        let readiness = self
            .wait_until_ready(&container.id, port, host_port)
            .await?;
        let (status, text) = describe(readiness, port, host_port, report);

        let mut lines = vec![
            text,
            format!(
                "container {} image {}",
                self.names.container, self.names.image
            ),
        ];
        lines.extend(undo_notes);
        Ok(report.finish(status, join_lines(lines)))
    }

    async fn find_container(&self) -> Result<Option<Container>> {
        let name = &self.names.container;
        let found = self.engine.container_if_any(name).await?;
        Ok(found
            .filter(|container| container.name() == name && belongs_to_app(container, &self.dir)))
    }

    /// The removal and the run are one line, so that the old container stays unless the new one may run.
    async fn replace(
        &self,
        previous: Option<&Container>,
        env: &[(String, String)],
        host_port: Option<u16>,
    ) -> Result<LineResult> {
        let run_command = self.run_command(env, host_port);
        let Some(previous) = previous else {
            return Ok(self.run_line(run_command).await);
        };
        let line = format!("docker rm -f {} && {run_command}", previous.id);
        // Removing a container that holds data needs approval, even if dockerize made it.
        if self.holds_data(previous).await? {
            Ok(self.run_line(line).await)
        } else {
            Ok(self.run_line_on_own_container(line).await)
        }
    }

    async fn holds_data(&self, container: &Container) -> Result<bool> {
        let has_run = container.state.status != "created";
        let has_anonymous_volume = container.anonymous_volumes().next().is_some();
        let files = changed_files(self.engine, container).await?;
        let has_own_files = files.iter().any(|file| !is_server_file(file));
        Ok((has_run && has_anonymous_volume) || has_own_files)
    }

    /// Returns the app's own port if that is free on the host, or else the one that it had before.
    async fn choose_host_port(&self, previous: Option<&Container>) -> Result<Option<u16>> {
        let Some(port) = self.analysis.port else {
            return Ok(None);
        };
        let running = self.engine.containers(&Query::default()).await?;
        let publisher = running.iter().find(|container| {
            let mut published = container.ports.iter();
            published.any(|published| published.public_port == port && published.r#type == "tcp")
        });
        let is_taken = match publisher {
            Some(publisher) => previous.is_none_or(|previous| previous.id != publisher.id),
            None => self.engine.address().is_on_this_machine() && probe::is_port_in_use(port),
        };

        if is_taken {
            Ok(previous.and_then(|previous| published_port(previous, port)))
        } else {
            Ok(Some(port))
        }
    }
}

fn is_server_file(path: &str) -> bool {
    SERVER_FILES.contains(&path) || path.contains(NEXT_OUTPUT_DIR)
}

fn published_port(container: &Container, port: u16) -> Option<u16> {
    let bindings = container
        .network_settings
        .ports
        .get(&format!("{port}/tcp"))?;
    bindings.first()?.host_port.parse().ok()
}

/// Returns the status and the text of the reply, and adds the app's answer to `report`.
fn describe(
    readiness: Readiness,
    port: Option<u16>,
    host_port: Option<u16>,
    report: &mut Report,
) -> (Status, String) {
    let address = format!("127.0.0.1:{}", host_port.unwrap_or_default());
    let port_note = match port {
        Some(port) if host_port != Some(port) => format!(" (port {port} was taken)"),
        _ => String::new(),
    };
    let unreachable = format!(
        "published on the engine's own {address}{port_note}, which cannot be reached from here"
    );
    match readiness {
        Readiness::Answered(http_status) => {
            report.url = Some(format!("http://{address}"));
            report.http_status = Some(http_status);
            let text = format!("http://{address} answers {http_status}{port_note}");
            (Status::Running, text)
        }
        Readiness::AnsweredInside(http_status) => {
            report.http_status = Some(http_status);
            let text = format!("answers {http_status} inside its container; {unreachable}");
            (Status::Running, text)
        }
        Readiness::Unreachable => {
            let text = format!("it runs, but no page was fetched: it is {unreachable}");
            (Status::Unverified, text)
        }
        Readiness::NoPort(state) => {
            let text = format!("{state}; it has no port, so nothing was fetched");
            (Status::Started, text)
        }
        Readiness::Failed(cause) => (Status::Failed, cause),
    }
}
