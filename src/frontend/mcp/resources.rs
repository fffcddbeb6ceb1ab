//! Hosts, container lists and logs as MCP resources. They go through the same pipeline as any line.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::base::{Error, Result, one_line, truncate};
use crate::engine::Query;
use crate::engine::hosts::LOCAL;
use crate::output::{OutputPart, fit_to_budget};
use crate::session::{Dtool, Request, Session};
use crate::syntax::{LookVerb, quote};

#[derive(Debug, PartialEq)]
enum Resource {
    Hosts,
    Containers { host: String },
    Logs { host: String, container: String },
}

fn parse(uri: &str) -> Option<Resource> {
    let (scheme, path) = uri.split_once("://")?;
    let parts: Vec<String> = [scheme]
        .into_iter()
        .chain(path.trim_end_matches('/').split('/'))
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
        .collect();
    Some(
        match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["hosts", "list"] => Resource::Hosts,
            ["docker", host, "list"] | [host, "docker", "list"] => {
                Resource::Containers { host: host.into() }
            }
            ["docker", host, container, "logs"] | [host, "docker", container, "logs"] => {
                Resource::Logs {
                    host: host.into(),
                    container: container.into(),
                }
            }
            _ => return None,
        },
    )
}

/// A host's name leads its URIs where it is a valid scheme that nothing would put in lower case.
fn base(host: &str) -> String {
    let is_scheme = host.starts_with(|c: char| c.is_ascii_lowercase())
        && host
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c));
    if is_scheme {
        format!("{host}://docker")
    } else {
        format!(
            "docker://{}",
            crate::engine::segment(host).unwrap_or_default()
        )
    }
}

pub fn list(dtool: &Dtool) -> Value {
    let entry =
        |uri: String, name: String| json!({"uri": uri, "name": name, "mimeType": "text/plain"});
    let hosts = dtool.host_names().into_iter().map(|host| {
        entry(
            format!("{}/list", base(&host)),
            format!("Containers on {host}"),
        )
    });
    [entry("hosts://list".into(), "Docker hosts".into())]
        .into_iter()
        .chain(hosts)
        .collect()
}

pub fn templates() -> Value {
    let templates = [
        ("{host}://docker/{container}/logs", "Container logs"),
        ("{host}://docker/list", "Containers"),
        (
            "docker://{host}/{container}/logs",
            "Container logs, for any host name",
        ),
        ("docker://{host}/list", "Containers, for any host name"),
    ];
    templates
        .into_iter()
        .map(|(uri, name)| json!({"uriTemplate": uri, "name": name, "mimeType": "text/plain"}))
        .collect()
}

pub async fn read(session: &Session, uri: &str) -> Result<String> {
    let dtool = &session.dtool;
    match parse(uri) {
        Some(Resource::Hosts) => Ok(hosts(session).await),
        Some(Resource::Containers { host }) => containers(session, &spelled(dtool, host)).await,
        Some(Resource::Logs { host, container }) => {
            logs(session, &spelled(dtool, host), &container).await
        }
        None => Err(Error::NotFound(
            "no such resource; hosts://list names them".into(),
        )),
    }
}

/// The host's name as dtool knows it. Clients put a URI's scheme in lower case.
fn spelled(dtool: &Dtool, host: String) -> String {
    let mut alike = dtool.host_names();
    alike.retain(|name| name.eq_ignore_ascii_case(&host));
    <[String; 1]>::try_from(alike).map_or(host, |[name]| name)
}

async fn hosts(session: &Session) -> String {
    let row = |(host, state): (String, String)| {
        let base = base(&host);
        format!("{host} {state}; {base}/list {base}/{{container}}/logs\n")
    };
    let states = session.dtool.host_states().await;
    let rows: String = states.into_iter().map(row).collect();
    fit_to_budget(
        &[OutputPart::note(&rows, session.budget())],
        session.budget(),
    )
}

async fn containers(session: &Session, host: &str) -> Result<String> {
    session.dtool.engine(host)?;
    let hint = quote(["echo", &format!("Logs: {}/{{container}}/logs", base(host))]);
    run(session, host, format!("docker ps -a && {hint}")).await
}

async fn logs(session: &Session, host: &str, name: &str) -> Result<String> {
    let engine = session.dtool.engine(host)?;
    let container = engine.container_if_any(name).await?.ok_or_else(|| {
        Error::NotFound(format!(
            "container {} not found on {host}; see {}/list",
            one_line(&truncate(name, 100)),
            base(host)
        ))
    })?;
    let heading = format!("Container Logs: {}@{host}", container.name());
    let (echo, name) = (quote(["echo", &heading]), quote([container.name()]));
    // A pipe hides the status, so the first step finds out whether the log can be read at all.
    let line = format!(
        "docker logs --tail=0 {name} >/dev/null && {echo} && docker logs -t --tail=100 {name} 2>&1 | cat"
    );
    let text = run(session, host, line).await?;
    Ok(if text == heading {
        format!("{heading}\n(no logs available)")
    } else {
        text
    })
}

async fn run(session: &Session, host: &str, command: String) -> Result<String> {
    let request = Request {
        host: Some(host.into()),
        ..Request::line(command)
    };
    let reply = session.bash(request).unattended().await;
    match reply.status {
        0 => Ok(reply.text),
        _ => Err(Error::Failed(reply.text)),
    }
}

/// The values that a template's `argument` can take.
pub async fn names(dtool: &Dtool, argument: &str, host: Option<&str>) -> Vec<String> {
    let containers = async {
        dtool
            .hosts
            .engine(
                host.filter(|host| !host.is_empty()).unwrap_or(LOCAL),
                &dtool.gate.policy,
            )?
            .containers(&Query::all())
            .await
    };
    match argument {
        "host" => dtool.host_names(),
        "container"
            if dtool.gate.policy.verdict_on(LookVerb::Containers)
                == crate::gate::Verdict::Allow =>
        {
            let mut names: Vec<String> = containers
                .await
                .iter()
                .flatten()
                .map(|container| container.name().into())
                .collect();
            names.sort();
            names
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uri_given_for_a_host_leads_back_to_it() {
        for host in [
            "tootie", "my_host", "10.0.0.5", "Nas", "docker", "hosts", "me@box",
        ] {
            assert_eq!(
                parse(&format!("{}/list", base(host))),
                Some(Resource::Containers { host: host.into() })
            );
            assert_eq!(
                parse(&format!("{}/list/logs", base(host))),
                Some(Resource::Logs {
                    host: host.into(),
                    container: "list".into()
                })
            );
        }
    }
}
