//! From an app's folder to a container that answers. The build and the run are ordinary lines,
//! so the policy, the masking and the audit log apply to them as to any other.

mod files;
mod launch;
mod probe;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::access::physical;
use crate::app::{self, Analysis};
use crate::engine::Engine;
use crate::engine::hosts::LOCAL;
use crate::error::{Error, Result};
use crate::job::{Caller, Job, Reply};
use crate::output::{Part, bound};
use crate::policy::Verdict;
use crate::render::{labelled, lines};
use crate::session::{Dtool, Request, Session, Subject, existing_folder};
use crate::shell::quote;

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

/// How far it got.
#[derive(Debug, Default, Serialize)]
struct Report {
    status: &'static str,
    image: Option<String>,
    container_id: Option<String>,
    url: Option<String>,
    message: String,
    #[serde(skip)]
    written: Vec<String>,
}

/// One app on its way.
struct App<'a> {
    session: &'a Session,
    engine: &'a Engine,
    caller: &'a Caller,
    request: &'a Dockerize,
    folder: PathBuf,
    analysis: Analysis,
    tag: String,
    name: String,
}

impl Session {
    /// Needs a tokio runtime.
    pub fn dockerize(&self, request: Dockerize) -> Job {
        self.spawn(|session, caller| async move {
            let mut report = Report::default();
            let outcome = dockerize(&session, &request, &caller, &mut report).await;
            let subject = Subject::new(LOCAL, &request.app_path, "dockerize", Default::default());
            let reply = outcome.unwrap_or_else(|error| Reply {
                text: session.refuse(&subject, &error),
                status: error.status(),
            });
            let text = lines([labelled("wrote", &report.written), reply.text]);
            report.message = bound(
                &[Part::note(
                    &crate::mask::Masker::default().text(&text),
                    session.budget(),
                )],
                session.budget(),
            );
            if reply.status != 0 {
                report.status = "failed";
            }
            Reply {
                text: if request.json {
                    serde_json::json!(report).to_string()
                } else {
                    report.message
                },
                status: reply.status,
            }
        })
    }
}

/// The root that holds a path.
pub(crate) fn root_of<'a>(dtool: &'a Dtool, path: &Path) -> Result<&'a Path> {
    let root = physical(path)
        .filter(|_| dtool.roots.holds(path))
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
    let in_range = |port: i64| {
        u16::try_from(port)
            .ok()
            .filter(|port| *port > 0)
            .ok_or_else(|| {
                Error::Failed(format!(
                    "port {port} is out of range; it must be from 1 to 65535"
                ))
            })
    };
    let port = request.port.map(in_range).transpose()?;
    let root = root_of(dtool, &request.app_path)?;
    let folder = existing_folder(&request.app_path)?;
    let mut analysis = app::analyze(&folder, root, port).map_err(Error::failed)?;
    analysis.port = port
        .or(request.dockerfile.as_deref().and_then(app::exposed_port))
        .or(analysis.port);
    let stopped = |report: &mut Report, status, text: String| {
        report.status = status;
        Ok(Reply { text, status: 0 })
    };
    if request.stop_after == Some(Stage::Analyze) {
        return stopped(
            report,
            "analyzed",
            format!("{analysis}\nnext: dockerize again without stopping early"),
        );
    }
    if dtool.policy.verb("build") == Verdict::Deny {
        return Err(Error::Denied("the policy forbids docker build".into()));
    }
    let engine = dtool.hosts.engine(LOCAL, &dtool.policy)?;
    let default_name = default_name(&folder);
    let (tag, name) = (
        request.tag.clone().unwrap_or(default_name.clone()),
        request.name.clone().unwrap_or(default_name),
    );
    if let Some(bad) = [&tag, &name].into_iter().find(|text| !is_name(text)) {
        return Err(Error::Failed(format!(
            "{bad:?} is not a valid name; use letters, digits and . _ -"
        )));
    }
    let app = App {
        session,
        engine: &engine,
        caller,
        request,
        folder,
        analysis,
        tag,
        name,
    };
    let files = app.write_files(report).await?;
    let build = quote([
        "docker",
        "build",
        "-t",
        &app.tag,
        "-f",
        &files.dockerfile.to_string_lossy(),
        &app.analysis.context.to_string_lossy(),
    ]);
    let run = app.run_line(&files.env, app.analysis.port, false);
    if request.stop_after == Some(Stage::Dockerfile) {
        return stopped(
            report,
            "written",
            lines([files.remark, format!("next: {build} && {run}")]),
        );
    }
    let built = app.line(build, None).await;
    if built.status != 0 {
        return Ok(built);
    }
    report.image = Some(app.tag.clone());
    if request.stop_after == Some(Stage::Build) {
        return stopped(
            report,
            "built",
            lines([
                files.remark,
                format!("built {}", built.text),
                format!("next: {run}"),
            ]),
        );
    }
    let launched = app.launch(&files.env, report).await?;
    Ok(Reply {
        text: lines([files.remark, launched.text]),
        ..launched
    })
}

impl App<'_> {
    async fn line(&self, command: String, own_container: Option<&str>) -> Reply {
        self.session
            .run(
                &Request {
                    command,
                    host: None,
                    cwd: Some(self.folder.clone()),
                },
                own_container,
                self.caller,
            )
            .await
    }
}

/// The prefix keeps an app called `redis` from taking over the image of that name.
fn default_name(folder: &Path) -> String {
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let words: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    format!(
        "dtool-{}",
        if words.is_empty() {
            "app".into()
        } else {
            crate::text::prefix(&words.join("-"), 40)
                .trim_end_matches('-')
                .to_owned()
        }
    )
}

fn is_name(text: &str) -> bool {
    text.len() <= 255
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-:/".contains(c))
}
