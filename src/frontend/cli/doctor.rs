//! `dtool doctor`: each part of the set-up, and how to mend it.

use std::path::Path;

use crate::base::{Error, Result, create_private_dir, join_words, private_file_options};
use crate::effect::CliCall;
use crate::engine::hosts::{Hosts, LOCAL};
use crate::engine::{ApiVersion, capture_output};
use crate::frontend::clients;
use crate::frontend::clients::doctor::ClientStatus;
use crate::gate::Policy;
use crate::job::Reply;
use crate::render::system;
use crate::session::{Dtool, Settings};
use crate::syntax::{AboutVerb, Invocation};

const OLDEST_API: ApiVersion = ApiVersion(1, 41);

enum Finding {
    Fine(String),
    /// Some commands will not work, or will ask more than they need to.
    Limited(String),
    Broken(String),
}

pub async fn doctor(settings: &Settings) -> Reply {
    let (engine, cli, compose, buildx) = tokio::join!(
        engine(settings),
        client(
            AboutVerb::Version,
            "install the docker CLI; run, build, exec, compose and --format need it"
        ),
        client(
            AboutVerb::Compose,
            "install the compose plugin (docker-compose-plugin); docker compose needs it"
        ),
        client(
            AboutVerb::Buildx,
            "install the buildx plugin (docker-buildx-plugin); until then builds use the classic builder"
        ),
    );
    let engine = engine.map_or_else(|error| Finding::Broken(error.to_string()), Finding::Fine);
    let mut findings = vec![
        ("engine", engine),
        ("cli", cli),
        ("compose", compose),
        ("buildx", buildx),
    ];
    match Dtool::open(settings) {
        Ok(dtool) => findings.extend([
            (
                "policy",
                Finding::Fine(dtool.gate.policy.sources().join(", ")),
            ),
            ("roots", roots(&dtool)),
            ("audit", audit(&dtool)),
        ]),
        Err(error) => findings.push((
            "policy and roots",
            Finding::Broken(format!("{error}; fix that, then run dtool doctor again")),
        )),
    }
    let cwd = std::env::current_dir().unwrap_or_default();
    for (client, status) in clients::doctor::statuses(&cwd) {
        findings.push((
            client,
            match status {
                Ok(ClientStatus::Working(text)) => Finding::Fine(text),
                Ok(ClientStatus::Unproven(text)) => Finding::Limited(text),
                Ok(ClientStatus::Unguarded(text)) => Finding::Broken(text),
                Err(error) => Finding::Broken(error.to_string()),
            },
        ));
    }
    let status = i32::from(
        findings
            .iter()
            .any(|(_, finding)| matches!(finding, Finding::Broken(_))),
    );
    let rows = findings.iter().map(|(part, finding)| match finding {
        Finding::Fine(text) => join_words(["ok", &format!("{part}:"), text]),
        Finding::Limited(text) => join_words(["warn", &format!("{part}:"), text]),
        Finding::Broken(text) => join_words(["FAIL", &format!("{part}:"), text]),
    });
    Reply {
        text: crate::base::join_lines(rows),
        status,
    }
}

/// Needs no policy of the user's, so that a broken one does not hide a broken engine.
async fn engine(settings: &Settings) -> Result<String> {
    let engine = Hosts::new(settings.ssh_config.clone(), settings.binary())
        .engine(LOCAL, &Policy::built_in().map_err(Error::failed)?)?;
    let version = format!(
        "{} at {}",
        system::version(&engine.json("/version").await?),
        engine.address()
    );
    if engine.api_version().await? < OLDEST_API {
        Err(Error::Failed(format!(
            "{version} is too old; upgrade to Docker 20.10 or later"
        )))
    } else {
        Ok(version)
    }
}

async fn client(verb: AboutVerb, cure: &str) -> Finding {
    match capture_output(&CliCall::new(Invocation::new(verb), Path::new("."))).await {
        Ok((version, _)) => Finding::Fine(version.trim().into()),
        Err(_) => Finding::Limited(format!("missing; {cure}")),
    }
}

fn roots(dtool: &Dtool) -> Finding {
    match dtool.roots.dirs() {
        [] => Finding::Limited(
            "none, so every mount and build asks; start dtool in your project, or pass --root DIR"
                .into(),
        ),
        roots => Finding::Fine(join_words(roots.iter().map(|root| root.to_string_lossy()))),
    }
}

fn audit(dtool: &Dtool) -> Finding {
    let file = &dtool.gate.audit.file;
    match create_private_dir(&dtool.dirs.state)
        .and_then(|()| private_file_options().append(true).open(file))
    {
        Ok(_) => Finding::Fine(file.display().to_string()),
        Err(error) => Finding::Broken(format!(
            "cannot write {} ({error}), so no change will run; fix its permissions, or set XDG_STATE_HOME",
            file.display()
        )),
    }
}
