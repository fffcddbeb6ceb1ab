//! From an app's folder to a container that answers. The build and the run are ordinary lines,
//! so the policy, the masking and the audit log apply to them as to any other.

pub mod app;
mod files;
mod launch;
mod names;
mod probe;

mod watch;
mod written;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{
    Error, Result, join_lines, labelled, one_line, read_file, resolve_links, run_blocking, text_if,
};
use crate::engine::Engine;
use crate::engine::hosts::LOCAL;
use crate::gate::{CommandSummary, Verdict};
use crate::job::{Caller, Job, Reply};
use crate::output::{OutputPart, fit_to_budget};
use crate::session::{Dtool, Request, Session, existing_dir};
use crate::syntax::{ImageVerb, quote};
use crate::text::mask::Masker;
use app::Analysis;
use files::Files;
use names::Names;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dockerize {
    pub app_path: PathBuf,
    pub port: Option<i64>,
    pub stop_after: Option<Stage>,
    /// The caller's own Dockerfile text.
    pub dockerfile: Option<String>,
    pub tag: Option<String>,
    pub name: Option<String>,
    pub base_image: Option<String>,
    pub copyright: Option<String>,
    /// Answer in JSON.
    #[serde(skip)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Analyze,
    Dockerfile,
    Build,
}

/// How far it got. The field names are those of `--json`.
#[derive(Debug, Default, Serialize)]
struct Report {
    status: Status,
    image: Option<String>,
    container_id: Option<String>,
    /// Only an address that was fetched.
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status: Option<u16>,
    /// The answer in words, unless the other fields say it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip)]
    written: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Analyzed,
    Written,
    Built,
    /// The app answered.
    Running,
    /// It has no port to answer on.
    Started,
    /// It runs, but nothing could be fetched from here.
    Unverified,
    #[default]
    Failed,
}

impl Report {
    fn conclude(&mut self, status: Status, text: String) -> Reply {
        self.status = status;
        Reply {
            text,
            status: matches!(status, Status::Unverified | Status::Failed).into(),
        }
    }
}

/// One app on its way.
struct App<'a> {
    session: &'a Session,
    engine: &'a Engine,
    caller: &'a Caller,
    request: &'a Dockerize,
    folder: PathBuf,
    analysis: Analysis,
    names: Names,
}

impl Dockerize {
    /// Models often fill an argument that they do not need with an empty string.
    fn without_blanks(mut self) -> Self {
        for text in [
            &mut self.dockerfile,
            &mut self.tag,
            &mut self.name,
            &mut self.base_image,
            &mut self.copyright,
        ] {
            text.take_if(|text| text.trim().is_empty());
        }
        self
    }

    fn checked_port(&self) -> Result<Option<u16>> {
        let check = |port: i64| match u16::try_from(port) {
            Ok(port @ 1..) => Ok(port),
            _ => Err(Error::Failed(format!(
                "port {port} is out of range; it must be from 1 to 65535"
            ))),
        };
        self.port.map(check).transpose()
    }
}

impl Session {
    /// Needs a tokio runtime.
    pub fn dockerize(&self, request: Dockerize) -> Job {
        let request = request.without_blanks();
        self.spawn(|session, caller| async move {
            let mut report = Report::default();
            let outcome = dockerize(&session, &request, &caller, &mut report).await;
            let subject =
                CommandSummary::new(LOCAL, &request.app_path, "dockerize", Default::default());
            let reply = outcome.unwrap_or_else(|error| Reply {
                text: session.dtool.gate.refuse(&subject, &error),
                status: error.status(),
            });
            let text = join_lines([labelled("wrote", &report.written), reply.text]);
            let budget = session.budget();
            let masked = Masker::default().text(&text);
            let whole =
                OutputPart::kept_note(&masked, budget, &session.dtool.outputs, reply.status);
            let mut text = fit_to_budget(&[whole], budget);
            if request.json {
                report.message = report.url.is_none().then(|| text.trim_end().into());
                text = serde_json::json!(report).to_string();
            }
            Reply { text, ..reply }
        })
    }
}

/// The root that holds a path.
pub(crate) fn root_of<'a>(dtool: &'a Dtool, path: &Path) -> Result<&'a Path> {
    let root = resolve_links(path)
        .filter(|_| dtool.roots.contains(path))
        .and_then(|real| dtool.roots.root_of(&real));
    root.ok_or_else(|| {
        Error::Denied(format!(
            "Access denied: {} is outside the roots; the user can start dtool with --root",
            path.display()
        ))
    })
}

async fn dockerize(
    session: &Session,
    request: &Dockerize,
    caller: &Caller,
    report: &mut Report,
) -> Result<Reply> {
    let dtool = &session.dtool;
    if !request.app_path.is_absolute() {
        return Err(Error::failed("appPath must be an absolute path"));
    }
    let port = request.checked_port()?;
    let root = root_of(dtool, &request.app_path)?;
    let folder = existing_dir(&request.app_path)?;
    let (path, root) = (folder.clone(), root.to_owned());
    let mut analysis = run_blocking(move || app::analyze(&path, &root, port))
        .await?
        .map_err(Error::failed)?;
    analysis.port = port
        .or(request.dockerfile.as_deref().and_then(app::exposed_port))
        .or(analysis.port);
    if request.stop_after == Some(Stage::Analyze) {
        let next = text_if(
            !analysis.is_declined(),
            "next: dockerize again without stopping early",
        );
        return Ok(report.conclude(Status::Analyzed, join_lines([analysis.to_string(), next])));
    }
    if dtool.gate.policy.verdict_on(ImageVerb::Build) == Verdict::Deny {
        return Err(Error::Denied("the policy forbids docker build".into()));
    }
    let engine = dtool.engine(LOCAL)?;
    let mut app = App {
        names: Names::choose(request, &folder, &engine).await?,
        session,
        engine: &engine,
        caller,
        request,
        folder,
        analysis,
    };
    let files = app.write_files(report).await?;
    let reply = app.build_and_run(&files, report).await?;
    // They say what may go wrong, which is no news once the app answers.
    let notes = app.analysis.notes.iter().map(|note| one_line(note));
    let notes = text_if(
        files.is_generated && report.status != Status::Running,
        join_lines(notes),
    );
    let other_ports = (read_file(&files.dockerfile).ok())
        .filter(|_| request.port.is_none())
        .and_then(|text| app::other_ports(&text));
    Ok(Reply {
        text: join_lines([
            files.remark,
            other_ports.unwrap_or_default(),
            notes,
            reply.text,
        ]),
        ..reply
    })
}

impl App<'_> {
    async fn build_and_run(&mut self, files: &Files, report: &mut Report) -> Result<Reply> {
        let build = quote([
            "docker",
            "build",
            "-t",
            &self.names.image,
            "-f",
            &files.dockerfile.to_string_lossy(),
            &self.analysis.context.to_string_lossy(),
        ]);
        if self.request.stop_after == Some(Stage::Dockerfile) {
            let next = format!(
                "next: {build} && {}",
                self.run_line(&files.env, self.analysis.port)
            );
            return Ok(report.conclude(Status::Written, next));
        }
        let built = self.line(build, None).await;
        if built.status != 0 {
            let misses_file = built.text.contains("COPY") && built.text.contains("not found");
            let hint = ".env files, keys and .git are kept out of the build; a line !FILE at the end of the ignore file lets one in";
            return Ok(Reply {
                text: join_lines([built.text, text_if(misses_file, hint)]),
                ..built
            });
        }
        report.image = Some(self.names.image.clone());
        if !files.is_generated && self.request.port.is_none() {
            self.analysis.port = self.port_of_image(files).await?;
        }
        if self.request.stop_after == Some(Stage::Build) {
            let run = self.run_line(&files.env, self.analysis.port);
            let text = format!("built {}\nnext: {run}", built.text.trim_end());
            return Ok(report.conclude(Status::Built, text));
        }
        self.launch(&files.env, report).await
    }

    /// A Dockerfile that names no port may inherit one, as from `nginx`, which beats a guess.
    async fn port_of_image(&self, files: &Files) -> Result<Option<u16>> {
        let image = self.engine.image(&self.names.image).await?;
        let mut exposed: Vec<u16> = (image.config.exposed_ports.keys())
            .filter_map(|port| port.strip_suffix("/tcp")?.parse().ok())
            .collect();
        exposed.sort_unstable();
        let named = read_file(&files.dockerfile)
            .ok()
            .and_then(|text| app::port_in_dockerfile(&text));
        let guess = self.analysis.port;
        Ok(named
            .or(guess.filter(|port| exposed.contains(port)))
            .or(app::likeliest_port(&exposed))
            .or(guess))
    }

    async fn line(&self, command: String, own_container: Option<&str>) -> Reply {
        let request = Request {
            command,
            host: None,
            cwd: Some(self.folder.clone()),
        };
        self.session.run(&request, own_container, self.caller).await
    }
}
