//! `dtool doctor`: checks each part of the installation, and says how to fix what is wrong.

use std::path::Path;

use crate::base::{
    Error, Result, create_private_dir, join_lines, join_words, private_file_options,
};
use crate::effect::CliCall;
use crate::engine::hosts::{Hosts, LOCAL};
use crate::engine::{ApiVersion, capture_output};
use crate::frontend::clients;
use crate::frontend::clients::doctor::ClientStatus;
use crate::frontend::dialog::{DialogProgram, has_desktop};
use crate::gate::Policy;
use crate::job::Reply;
use crate::render::system;
use crate::session::{Dtool, Settings};
use crate::syntax::{Invocation, MetaVerb};

/// The API of Docker 20.10.
const MIN_API_VERSION: ApiVersion = ApiVersion(1, 41);

/// The result of checking one part of the installation.
struct Check {
    name: &'static str,
    status: Status,
}

enum Status {
    Ok(String),
    /// Some commands will not work, or will need approval more often than they should.
    Warning(String),
    Failure(String),
}

impl Check {
    fn new(name: &'static str, status: Status) -> Self {
        Self { name, status }
    }

    fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failure(_))
    }

    fn row(&self) -> String {
        let name = format!("{}:", self.name);
        match &self.status {
            Status::Ok(text) => join_words(["ok", &name, text]),
            Status::Warning(text) => join_words(["warn", &name, text]),
            Status::Failure(text) => join_words(["FAIL", &name, text]),
        }
    }
}

/// Returns a row for each check. The exit status is 1 if any check fails.
pub async fn diagnose(settings: &Settings) -> Reply {
    let mut checks = check_docker(settings).await;
    checks.extend(check_configuration(settings));
    checks.extend(check_agent_clients());
    let has_failure = checks.iter().any(Check::has_failed);
    Reply {
        text: join_lines(checks.iter().map(Check::row)),
        status: if has_failure { 1 } else { 0 },
    }
}

async fn check_docker(settings: &Settings) -> Vec<Check> {
    let (engine, cli, compose, buildx) = tokio::join!(
        describe_engine(settings),
        check_cli_tool(
            MetaVerb::Version,
            "install the docker CLI; run, build, exec, compose and --format need it"
        ),
        check_cli_tool(
            MetaVerb::Compose,
            "install the compose plugin (docker-compose-plugin); docker compose needs it"
        ),
        check_cli_tool(
            MetaVerb::Buildx,
            "install the buildx plugin (docker-buildx-plugin); until then builds use the classic builder"
        ),
    );
    let engine = match engine {
        Ok(description) => Status::Ok(description),
        Err(error) => Status::Failure(error.to_string()),
    };
    vec![
        Check::new("engine", engine),
        Check::new("cli", cli),
        Check::new("compose", compose),
        Check::new("buildx", buildx),
    ]
}

/// Returns the local engine's version and address. Fails if it is unreachable or too old.
async fn describe_engine(settings: &Settings) -> Result<String> {
    let hosts = Hosts::new(settings.ssh_config.clone(), settings.binary());
    // With the user's own policy, a mistake in that file would hide a broken engine.
    let policy = Policy::built_in().map_err(Error::failed)?;
    let engine = hosts.engine(LOCAL, &policy)?;
    let version = system::version(&engine.json("/version").await?);
    let description = format!("{version} at {}", engine.address());
    if engine.api_version().await? < MIN_API_VERSION {
        return Err(Error::Failed(format!(
            "{description} is too old; upgrade to Docker 20.10 or later"
        )));
    }
    Ok(description)
}

/// Checks the docker CLI or one of its plugins, by running the verb that prints its version.
async fn check_cli_tool(verb: MetaVerb, fix: &str) -> Status {
    match capture_output(&CliCall::new(Invocation::new(verb), Path::new("."))).await {
        Ok((version, _)) => Status::Ok(version.trim().into()),
        Err(_) => Status::Warning(format!("missing; {fix}")),
    }
}

fn check_configuration(settings: &Settings) -> Vec<Check> {
    match Dtool::open(settings) {
        Ok(dtool) => {
            let mut checks = vec![
                Check::new("policy", Status::Ok(dtool.gate.policy.sources().join(", "))),
                Check::new("roots", check_roots(&dtool)),
                Check::new("audit", check_audit_log(&dtool)),
            ];
            if dtool.gate.policy.opens_dialogs && has_desktop() {
                checks.push(Check::new("dialog", check_dialog()));
            }
            checks
        }
        Err(error) => {
            let message = format!("{error}; fix that, then run dtool doctor again");
            vec![Check::new("policy and roots", Status::Failure(message))]
        }
    }
}

fn check_roots(dtool: &Dtool) -> Status {
    match dtool.roots.dirs() {
        [] => Status::Warning(
            "none, so every mount and build asks; start dtool in your project, or pass --root DIR"
                .into(),
        ),
        roots => Status::Ok(join_words(roots.iter().map(|root| root.to_string_lossy()))),
    }
}

fn check_audit_log(dtool: &Dtool) -> Status {
    let path = &dtool.gate.audit.file;
    let opened = create_private_dir(&dtool.dirs.state)
        .and_then(|()| private_file_options().append(true).open(path));
    match opened {
        Ok(_) => Status::Ok(path.display().to_string()),
        Err(error) => Status::Failure(format!(
            "cannot write {} ({error}), so no change will run; fix its permissions, or set XDG_STATE_HOME",
            path.display()
        )),
    }
}

fn check_dialog() -> Status {
    match DialogProgram::find() {
        Some(program) => Status::Ok(program.path.display().to_string()),
        None => Status::Warning(
            "no program for it, so requests wait for dtool approve; install zenity".into(),
        ),
    }
}

fn check_agent_clients() -> Vec<Check> {
    let cwd = std::env::current_dir().unwrap_or_default();
    let mut checks = Vec::new();
    for (name, client_status) in clients::doctor::statuses(&cwd) {
        let status = match client_status {
            Ok(ClientStatus::Working(text)) => Status::Ok(text),
            Ok(ClientStatus::Unproven(text)) => Status::Warning(text),
            Ok(ClientStatus::Unguarded(text)) => Status::Failure(text),
            Err(error) => Status::Failure(error.to_string()),
        };
        checks.push(Check::new(name, status));
    }
    checks
}
