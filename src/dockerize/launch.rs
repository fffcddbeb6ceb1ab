//! Runs the built image in place of the last one, and says what came of it.

use super::names::is_own;
use super::watch::Sign;
use super::{App, Report, Status, probe};
use crate::base::{Error, Result, join_lines};
use crate::engine::Query;
use crate::job::Reply;
use crate::model::{Container, Labels};
use crate::render::diagnosis::busy_port;
use crate::services::sizing::changed_files;
use crate::syntax::quote;

/// What the servers in generated Dockerfiles make anew at every start.
const SERVER_FILES: [&str; 6] = [
    "/tmp/body",
    "/tmp/proxy",
    "/tmp/fastcgi",
    "/tmp/uwsgi",
    "/tmp/scgi",
    "/home/app/.gunicorn/gunicorn.ctl",
];
/// Next.js caches pages beside its build output.
const NEXT_OUTPUT: &str = "/.next/";

impl App<'_> {
    pub(super) fn run_line(&self, env: &[(String, String)], host_port: Option<u16>) -> String {
        let mut words = Vec::from(["docker", "run", "-d", "--init"].map(String::from));
        words.extend(["--name".into(), self.names.container.clone()]);
        words.extend([
            "-l".into(),
            format!("{}={}", Labels::APP, self.folder.display()),
        ]);
        if let Some(port) = self.analysis.port {
            let published = host_port.map(|port| port.to_string()).unwrap_or_default();
            words.extend(["-p".into(), format!("127.0.0.1:{published}:{port}")]);
        }
        for (name, value) in env {
            words.extend(["-e".into(), format!("{name}={value}")]);
        }
        words.push(self.names.image.clone());
        quote(words)
    }

    pub(super) async fn launch(
        &self,
        env: &[(String, String)],
        report: &mut Report,
    ) -> Result<Reply> {
        let previous = self.own_container().await?;
        let host_port = self.host_port(previous.as_ref()).await?;
        let mut started = self.replace(previous.as_ref(), env, host_port).await?;
        let mut container = self.own_container().await?;
        // Only the engine knows for sure: it may live in a VM with ports of its own.
        let is_busy = |it: &Container| busy_port(&it.state.error).is_some();
        if host_port.is_some() && started.status != 0 && container.as_ref().is_some_and(is_busy) {
            started = self.replace(container.as_ref(), env, None).await?;
            container = self.own_container().await?;
        }
        let container = container.filter(|now| previous.is_none_or(|old| old.id != now.id));
        report.container_id = container.as_ref().map(|container| container.id.clone());
        let container = match container {
            _ if started.status != 0 => return Ok(started),
            Some(container) => container,
            None => return Err(Error::failed("the container was removed as it started")),
        };
        let port = self.analysis.port;
        let published = port.and_then(|port| published_port(&container, port));
        let sign = self.watch(&container.id, port, published).await?;
        let (status, text) = describe(sign, port, published, report);
        let names = format!(
            "container {} image {}",
            self.names.container, self.names.image
        );
        let undo = started.text.lines().find(|it| it.starts_with("[undo:"));
        Ok(report.conclude(
            status,
            join_lines([text, names, undo.unwrap_or_default().into()]),
        ))
    }

    async fn own_container(&self) -> Result<Option<Container>> {
        let name = &self.names.container;
        let found = self.engine.container_if_any(name).await?;
        Ok(found.filter(|container| container.name() == name && is_own(container, &self.folder)))
    }

    /// One line, so that the old container stays unless the new one may run.
    async fn replace(
        &self,
        previous: Option<&Container>,
        env: &[(String, String)],
        host_port: Option<u16>,
    ) -> Result<Reply> {
        let run = self.run_line(env, host_port);
        let Some(previous) = previous else {
            return Ok(self.line(run, None).await);
        };
        let expendable = (!self.holds_data(previous).await?).then_some(previous.id.as_str());
        let line = format!("docker rm -f {} && {run}", previous.id);
        Ok(self.line(line, expendable).await)
    }

    async fn holds_data(&self, container: &Container) -> Result<bool> {
        let has_run = container.state.status != "created";
        let files = changed_files(self.engine, container).await?;
        Ok(has_run && container.anonymous_volumes().next().is_some()
            || !files.iter().all(|file| is_servers_own(file)))
    }

    /// The app's own port if it is free, else the one that it had before. `None` lets the engine pick.
    async fn host_port(&self, previous: Option<&Container>) -> Result<Option<u16>> {
        let Some(port) = self.analysis.port else {
            return Ok(None);
        };
        let running = self.engine.containers(&Query::default()).await?;
        let holder = running.iter().find(|container| {
            (container.ports.iter()).any(|it| it.public_port == port && it.r#type == "tcp")
        });
        let is_taken = match holder {
            Some(holder) => previous.is_none_or(|previous| previous.id != holder.id),
            None => self.engine.address().is_on_this_machine() && probe::is_held(port),
        };
        Ok(match is_taken {
            true => previous.and_then(|previous| published_port(previous, port)),
            false => Some(port),
        })
    }
}

fn is_servers_own(file: &str) -> bool {
    SERVER_FILES.contains(&file) || file.contains(NEXT_OUTPUT)
}

fn published_port(container: &Container, port: u16) -> Option<u16> {
    let bindings = container
        .network_settings
        .ports
        .get(&format!("{port}/tcp"))?;
    bindings.first()?.host_port.parse().ok()
}

fn describe(
    sign: Sign,
    port: Option<u16>,
    published: Option<u16>,
    report: &mut Report,
) -> (Status, String) {
    let address = format!("127.0.0.1:{}", published.unwrap_or_default());
    let moved = (port.filter(|_| port != published))
        .map_or(String::new(), |port| format!(" (port {port} was taken)"));
    let out_of_reach = format!(
        "published on the engine's own {address}{moved}, which cannot be reached from here"
    );
    match sign {
        Sign::Answered(status) => {
            (report.url, report.http_status) = (Some(format!("http://{address}")), Some(status));
            (
                Status::Running,
                format!("http://{address} answers {status}{moved}"),
            )
        }
        Sign::AnsweredInside(status) => {
            report.http_status = Some(status);
            let text = format!("answers {status} inside its container; {out_of_reach}");
            (Status::Running, text)
        }
        Sign::OutOfReach => (
            Status::Unverified,
            format!("it runs, but no page was fetched: it is {out_of_reach}"),
        ),
        Sign::Portless(state) => (
            Status::Started,
            format!("{state}; it has no port, so nothing was fetched"),
        ),
        Sign::Fault(cause) => (Status::Failed, cause),
    }
}
