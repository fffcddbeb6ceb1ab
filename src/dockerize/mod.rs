//! `dockerize`: takes an app from its directory to a container that answers.
//!
//! | Stage | Module |
//! |---|---|
//! | Analyze the directory | [`app`] |
//! | Name the image and the container | [`names`] |
//! | Write the Dockerfile and its ignore file | [`files`] |
//! | Build the image | [`build`] |
//! | Run it in place of the last container | [`run`] |
//! | Wait for an HTTP answer | [`readiness`] |
//!
//! The build and the run are ordinary command lines, so the policy, the masking and the audit log
//! apply to them as to any other.

pub mod app;
mod build;
mod files;
mod generated_files;
mod names;
mod probe;
mod readiness;
mod report;
mod run;

use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::base::{
    Error, Result, join_lines, labelled, one_line, read_file, resolve_links, run_blocking,
};
use crate::engine::hosts::LOCAL;
use crate::engine::{Engine, Project};
use crate::gate::{CommandSummary, Verdict};
use crate::job::{Caller, Job, Reply};
use crate::output::{OutputPart, fit_to_budget};
use crate::session::{Dtool, LineResult, Request, Session, existing_dir};
use crate::syntax::{ImageVerb, Invocation, WhyVerb};
use crate::text::mask::Masker;
use app::Analysis;
use files::BuildFiles;
use names::Names;
use report::{Report, Status};

/// A request to dockerize an app. The fields are the arguments of the MCP tool.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dockerize {
    /// The app's directory, as an absolute path.
    pub app_path: PathBuf,
    /// The port that the app listens on, if it should not be detected.
    pub port: Option<i64>,
    pub stop_after: Option<Stage>,
    /// The text of a Dockerfile to use instead of a generated one.
    pub dockerfile: Option<String>,
    /// The image's name.
    pub tag: Option<String>,
    /// The container's name.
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
        let Some(port) = self.port else {
            return Ok(None);
        };
        match u16::try_from(port) {
            Ok(port @ 1..) => Ok(Some(port)),
            _ => Err(Error::Failed(format!(
                "port {port} is out of range; it must be from 1 to 65535"
            ))),
        }
    }
}

impl Session {
    /// Starts to dockerize an app. It must be called within a tokio runtime.
    pub fn dockerize(&self, request: Dockerize) -> Job {
        let request = request.without_blanks();
        self.spawn(|session, caller| async move {
            let mut report = Report::default();
            let result = dockerize(&session, &request, &caller, &mut report).await;
            let reply = result.unwrap_or_else(|error| error_reply(&session, &request, &error));

            let text = join_lines([labelled("wrote", &report.written_files), reply.text]);
            let mut text = mask_and_fit(&session, &text, reply.status);
            if request.json {
                text = report.into_json(&text);
            }
            Reply { text, ..reply }
        })
    }
}

/// Returns the reply for an error. A refusal is also recorded in the audit log.
fn error_reply(session: &Session, request: &Dockerize, error: &Error) -> Reply {
    let summary = CommandSummary::new(
        &session.agent,
        LOCAL,
        &request.app_path,
        "dockerize",
        Default::default(),
    );
    Reply {
        text: session.dtool.gate.refuse(&summary, error),
        status: error.status(),
    }
}

fn mask_and_fit(session: &Session, text: &str, status: i32) -> String {
    let budget = session.budget();
    let masked = Masker::default().text(text);
    let part = OutputPart::saved_note(&masked, budget, &session.dtool.outputs, status);
    fit_to_budget(&[part], budget)
}

/// Returns the root that contains a path. Fails with [`Error::Denied`] if there is none.
pub(crate) fn root_of<'a>(dtool: &'a Dtool, path: &Path) -> Result<&'a Path> {
    if dtool.roots.contains(path)
        && let Some(resolved) = resolve_links(path)
        && let Some(root) = dtool.roots.root_of(&resolved)
    {
        return Ok(root);
    }
    Err(Error::Denied(format!(
        "Access denied: {} is outside the roots; the user can start dtool with --root",
        path.display()
    )))
}

/// An analyzed app, with what the later stages need.
struct App<'a> {
    session: &'a Session,
    engine: &'a Engine,
    caller: &'a Caller,
    request: &'a Dockerize,
    dir: PathBuf,
    analysis: Analysis,
    names: Names,
    /// The app is diagnosed as by this command, which has no compose project.
    why_command: Invocation,
    no_project: OnceCell<Project>,
}

/// Runs the stages. `report` is filled in as they go, so that it is right after an error too.
async fn dockerize(
    session: &Session,
    request: &Dockerize,
    caller: &Caller,
    report: &mut Report,
) -> Result<Reply> {
    let dtool = &session.dtool;
    let (dir, analysis) = analyze(dtool, request).await?;
    if request.stop_after == Some(Stage::Analyze) {
        let mut lines = vec![analysis.to_string()];
        if !analysis.is_declined() {
            lines.push("next: dockerize again without stopping early".into());
        }
        return Ok(report.finish(Status::Analyzed, join_lines(lines)));
    }

    if dtool.gate.policy.verdict_on(ImageVerb::Build) == Verdict::Deny {
        return Err(Error::Denied("the policy forbids docker build".into()));
    }
    let engine = dtool.engine(LOCAL)?;
    let mut app = App {
        names: Names::choose(request, &dir, &engine).await?,
        session,
        engine: &engine,
        caller,
        request,
        dir,
        analysis,
        why_command: Invocation::new(WhyVerb::Why),
        no_project: OnceCell::new(),
    };
    let files = app.write_files(report).await?;
    let reply = app.build_and_run(&files, report).await?;

    let mut lines = app.notes(files, report.status);
    lines.push(reply.text);
    Ok(Reply {
        text: join_lines(lines),
        ..reply
    })
}

/// Checks the request. Returns the app's directory and its analysis.
async fn analyze(dtool: &Dtool, request: &Dockerize) -> Result<(PathBuf, Analysis)> {
    if !request.app_path.is_absolute() {
        return Err(Error::failed("appPath must be an absolute path"));
    }
    let port = request.checked_port()?;
    let root = root_of(dtool, &request.app_path)?.to_owned();
    let dir = existing_dir(&request.app_path)?;

    let path = dir.clone();
    let result = run_blocking(move || app::analyze(&path, &root, port)).await?;
    let mut analysis = result.map_err(Error::failed)?;
    let exposed_port = request.dockerfile.as_deref().and_then(app::exposed_port);
    analysis.port = port.or(exposed_port).or(analysis.port);
    Ok((dir, analysis))
}

impl App<'_> {
    /// Returns the lines that come before the result in the reply.
    fn notes(&self, files: BuildFiles, status: Status) -> Vec<String> {
        let mut notes = files.notes;
        if self.request.port.is_none()
            && let Ok(dockerfile) = read_file(&files.dockerfile)
        {
            notes.extend(app::other_ports(&dockerfile));
        }
        // These say what may go wrong, which is no news once the app answers.
        if files.is_generated && status != Status::Running {
            notes.extend(self.analysis.notes.iter().map(|note| one_line(note)));
        }
        notes
    }

    /// Runs a command line in the app's directory.
    async fn run_line(&self, command: String) -> LineResult {
        self.run_line_in(self.session, command).await
    }

    /// Runs a line that may enter or remove the session's own container without approval.
    async fn run_line_on_own_container(&self, command: String) -> LineResult {
        let session = self.session.clone().allowing_own_objects();
        self.run_line_in(&session, command).await
    }

    async fn run_line_in(&self, session: &Session, command: String) -> LineResult {
        let request = Request {
            command,
            host: None,
            cwd: Some(self.dir.clone()),
        };
        session.run(&request, self.caller).boxed().await
    }
}
