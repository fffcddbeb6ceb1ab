//! Hosts, container lists and logs as MCP resources.
//!
//! Container lists and logs are read by running a line, so the policy and masking apply as usual.
//! Their URIs have two forms, `HOST://docker/…` and `docker://HOST/…`. The second works for any host name.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::base::{Error, Result, one_line, truncate};
use crate::engine::hosts::LOCAL;
use crate::engine::{Query, path_segment};
use crate::gate::Verdict;
use crate::output::{OutputPart, fit_to_budget};
use crate::session::{Dtool, Request, Session};
use crate::syntax::{ViewVerb, quote};

#[derive(Debug, PartialEq)]
enum Resource {
    Hosts,
    Containers { host: String },
    Logs { host: String, container: String },
}

impl Resource {
    fn parse(uri: &str) -> Option<Self> {
        let (scheme, path) = uri.split_once("://")?;
        let decoded: Vec<_> = std::iter::once(scheme)
            .chain(path.trim_end_matches('/').split('/'))
            .map(|part| percent_decode_str(part).decode_utf8_lossy())
            .collect();
        let parts: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        match parts[..] {
            ["hosts", "list"] => Some(Self::Hosts),
            ["docker", host, "list"] | [host, "docker", "list"] => {
                Some(Self::Containers { host: host.into() })
            }
            ["docker", host, container, "logs"] | [host, "docker", container, "logs"] => {
                Some(Self::Logs {
                    host: host.into(),
                    container: container.into(),
                })
            }
            _ => None,
        }
    }
}

/// Returns the start of a host's URIs.
///
/// The host's name is the scheme only if it is a valid one that lowercasing would not change.
fn base_uri(host: &str) -> String {
    let is_scheme_char =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
    let is_valid_scheme =
        host.starts_with(|c: char| c.is_ascii_lowercase()) && host.chars().all(is_scheme_char);
    if is_valid_scheme {
        format!("{host}://docker")
    } else {
        format!("docker://{}", path_segment(host).unwrap_or_default())
    }
}

/// Returns the entries for `resources/list`: the hosts, and the containers of each.
pub fn list(dtool: &Dtool) -> Value {
    let entry = |uri: &str, name: &str| json!({"uri": uri, "name": name, "mimeType": "text/plain"});
    let mut entries = vec![entry("hosts://list", "Docker hosts")];
    for host in dtool.host_names() {
        let uri = format!("{}/list", base_uri(&host));
        entries.push(entry(&uri, &format!("Containers on {host}")));
    }
    entries.into()
}

/// Returns the entries for `resources/templates/list`.
pub fn templates() -> Value {
    let entry =
        |uri: &str, name: &str| json!({"uriTemplate": uri, "name": name, "mimeType": "text/plain"});
    Value::Array(vec![
        entry("{host}://docker/{container}/logs", "Container logs"),
        entry("{host}://docker/list", "Containers"),
        entry(
            "docker://{host}/{container}/logs",
            "Container logs, for any host name",
        ),
        entry("docker://{host}/list", "Containers, for any host name"),
    ])
}

/// Returns the text of a resource. Fails with [`Error::NotFound`] if there is no such resource.
pub async fn read(session: &Session, uri: &str) -> Result<String> {
    let dtool = &session.dtool;
    match Resource::parse(uri) {
        Some(Resource::Hosts) => Ok(read_hosts(session).await),
        Some(Resource::Containers { host }) => {
            read_containers(session, &restore_host_case(dtool, host)).await
        }
        Some(Resource::Logs { host, container }) => {
            read_logs(session, &restore_host_case(dtool, host), &container).await
        }
        None => Err(Error::NotFound(
            "no such resource; hosts://list names them".into(),
        )),
    }
}

/// Clients put a URI's scheme in lower case. This returns the known host that it means, if just one fits.
fn restore_host_case(dtool: &Dtool, host: String) -> String {
    let mut candidates = dtool.host_names();
    candidates.retain(|name| name.eq_ignore_ascii_case(&host));
    match candidates.as_slice() {
        [name] => name.clone(),
        _ => host,
    }
}

async fn read_hosts(session: &Session) -> String {
    let mut rows = String::new();
    for (host, state) in session.dtool.host_states().await {
        let base = base_uri(&host);
        rows += &format!("{host} {state}; {base}/list {base}/{{container}}/logs\n");
    }
    let budget = session.budget();
    fit_to_budget(&[OutputPart::note(&rows, budget)], budget)
}

async fn read_containers(session: &Session, host: &str) -> Result<String> {
    // An unknown host must fail with its own error, and not as a line that failed.
    session.dtool.engine(host)?;
    let hint = format!("Logs: {}/{{container}}/logs", base_uri(host));
    let print_hint = quote(["echo", &hint]);
    run_line(session, host, format!("docker ps -a && {print_hint}")).await
}

async fn read_logs(session: &Session, host: &str, name: &str) -> Result<String> {
    let engine = session.dtool.engine(host)?;
    let Some(container) = engine.container_if_any(name).await? else {
        return Err(Error::NotFound(format!(
            "container {} not found on {host}; see {}/list",
            one_line(&truncate(name, 100)),
            base_uri(host)
        )));
    };
    let heading = format!("Container Logs: {}@{host}", container.name());
    let print_heading = quote(["echo", &heading]);
    let name = quote([container.name()]);
    // A pipe hides the exit status, so the first step finds out whether the log can be read at all.
    let line = format!(
        "docker logs --tail=0 {name} >/dev/null && {print_heading} && docker logs -t --tail=100 {name} 2>&1 | cat"
    );
    let text = run_line(session, host, line).await?;
    if text == heading {
        return Ok(format!("{heading}\n(no logs available)"));
    }
    Ok(text)
}

/// Runs a line with no user to ask, and returns its text. Fails unless the exit status is 0.
async fn run_line(session: &Session, host: &str, line: String) -> Result<String> {
    let request = Request {
        host: Some(host.into()),
        ..Request::line(line)
    };
    let reply = session.bash(request).unattended().await;
    match reply.status {
        0 => Ok(reply.text),
        _ => Err(Error::Failed(reply.text)),
    }
}

/// Returns the values that a template's `argument` can take. `host` is the one chosen so far, if any.
pub async fn argument_values(dtool: &Dtool, argument: &str, host: Option<&str>) -> Vec<String> {
    match argument {
        "host" => dtool.host_names(),
        "container" if dtool.gate.policy.verdict_on(ViewVerb::Containers) == Verdict::Allow => {
            let host = host.filter(|host| !host.is_empty()).unwrap_or(LOCAL);
            container_names(dtool, host).await.unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

async fn container_names(dtool: &Dtool, host: &str) -> Result<Vec<String>> {
    let engine = dtool.hosts.engine(host, &dtool.gate.policy)?;
    let containers = engine.containers(&Query::all()).await?;
    let mut names: Vec<String> = containers
        .iter()
        .map(|container| container.name().into())
        .collect();
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uris_of_a_host_parse_back_to_that_host() {
        for host in [
            "tootie", "my_host", "10.0.0.5", "Nas", "docker", "hosts", "me@box",
        ] {
            assert_eq!(
                Resource::parse(&format!("{}/list", base_uri(host))),
                Some(Resource::Containers { host: host.into() })
            );
            assert_eq!(
                Resource::parse(&format!("{}/list/logs", base_uri(host))),
                Some(Resource::Logs {
                    host: host.into(),
                    container: "list".into()
                })
            );
        }
    }
}
