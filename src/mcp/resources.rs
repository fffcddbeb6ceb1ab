//! Hosts, container lists and logs as MCP resources. They go through the same pipeline as any line.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::engine::Query;
use crate::engine::hosts::LOCAL;
use crate::error::{Error, Result};
use crate::session::{Dtool, Request, Session};
use crate::shell::quote;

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
        .chain(path.split('/'))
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
    let hosts = dtool.hosts.names(&dtool.policy).into_iter().map(|host| {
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
    let unknown = || Error::NotFound("no such resource; hosts://list names them".into());
    let dtool = &session.dtool;
    let engine = |host: &str| {
        dtool
            .hosts
            .engine(host, &dtool.policy)
            .map_err(|error| Error::NotFound(error.to_string()))
    };
    let run = async |host: &str, command: String| {
        let reply = session
            .bash(Request {
                command,
                host: Some(host.into()),
                cwd: None,
            })
            .unattended()
            .await;
        if reply.status == 0 {
            Ok(reply.text)
        } else {
            Err(Error::Failed(reply.text))
        }
    };
    match parse(uri).ok_or_else(unknown)? {
        Resource::Hosts => {
            let rows = dtool.host_states().await.into_iter().map(|(host, state)| {
                format!(
                    "{host} {state}; {0}/list {0}/{{container}}/logs\n",
                    base(&host)
                )
            });
            Ok(crate::output::bound(
                &[crate::output::Part::note(
                    &rows.collect::<String>(),
                    session.budget(),
                )],
                session.budget(),
            ))
        }
        Resource::Containers { host } => {
            engine(&host)?;
            run(
                &host,
                format!(
                    "docker ps -a && {}",
                    quote(["echo", &format!("Logs: {}/{{container}}/logs", base(&host))])
                ),
            )
            .await
        }
        Resource::Logs { host, container } => {
            if engine(&host)?.container_if_any(&container).await?.is_none() {
                return Err(Error::NotFound(format!(
                    "container {} not found on {host}; see {}/list",
                    crate::text::one_line(&container),
                    base(&host)
                )));
            }
            let heading = format!("Container Logs: {container}@{host}");
            let logs = quote([
                "docker",
                "logs",
                "--timestamps",
                "--tail=100",
                "--",
                &container,
            ]);
            let text = run(
                &host,
                format!("{}; {logs} 2>&1 | cat", quote(["echo", &heading])),
            )
            .await?;
            Ok(if text == heading {
                format!("{heading}\n(no logs available)")
            } else {
                text
            })
        }
    }
}

/// The values that a template's `argument` can take.
pub async fn names(dtool: &Dtool, argument: &str, host: Option<&str>) -> Vec<String> {
    let containers = async {
        dtool
            .hosts
            .engine(host.unwrap_or(LOCAL), &dtool.policy)?
            .containers(&Query::all())
            .await
    };
    match argument {
        "host" => dtool.hosts.names(&dtool.policy),
        "container" if dtool.policy.verb("ps") == crate::policy::Verdict::Allow => {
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
