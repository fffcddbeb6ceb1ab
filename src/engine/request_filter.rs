//! The engine as a real `docker rm` may use it: descriptions, and no change but to the objects that were cleared.

use std::collections::HashSet;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};
use serde_json::Value;

use super::masking::{Body, complaint, forward};
use super::transport::Transport;
use crate::base::{Error, Result};

/// The last part of each path at which the engine gives what a container or an image holds.
const CONTENTS: [&str; 5] = ["archive", "export", "get", "logs", "ws"];

/// What docker may read through a fence.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReadAccess {
    /// Every request is refused.
    #[default]
    Nothing,
    /// Lists and descriptions of objects, but no files or logs.
    Descriptions,
}

#[derive(Default)]
pub struct RequestFilter {
    pub sight: ReadAccess,
    /// The IDs of what may be stopped, killed and removed.
    pub doomed: HashSet<String>,
    /// Why anything else is refused.
    pub cause: String,
}

pub async fn answer(
    request: Request<Incoming>,
    transport: &Transport,
    fence: &RequestFilter,
) -> Response<Body> {
    let (method, uri) = (request.method(), request.uri());
    let answered = async {
        let refusal = || complaint(StatusCode::CONFLICT, &format!("dtool: {}", fence.cause));
        if fence.sight == ReadAccess::Nothing {
            return Ok(refusal());
        }
        if method != Method::GET && method != Method::HEAD {
            let Some(lookup) = lookup(method, uri.path()) else {
                return Ok(refusal());
            };
            let found = forward(transport, &Method::GET, &lookup).await?;
            match found.status() {
                // The engine words best that there is nothing to remove.
                StatusCode::NOT_FOUND if method == Method::DELETE => {}
                status if !status.is_success() => return Ok(found),
                _ if fence.doomed.contains(&id_of(found).await?)
                    && takes_away(method, uri.path()) => {}
                _ => return Ok(refusal()),
            }
        }
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let response = forward(transport, method, path).await?;
        if method == Method::GET && response.status().is_success() && gives_contents(uri.path()) {
            return Ok(refusal());
        }
        Ok(response)
    };
    let answered: Result<_> = answered.await;
    answered.unwrap_or_else(|error| complaint(StatusCode::BAD_GATEWAY, &error.to_string()))
}

/// Where the object is described that a change is about. `None` for one that names no object.
fn lookup(method: &Method, path: &str) -> Option<String> {
    let object = match *method {
        Method::DELETE => path,
        _ => path.rsplit_once('/')?.0,
    };
    let mut parts = object.split('/').skip(2);
    let (collection, _name) = (parts.next()?, parts.next()?);
    let suffix = if matches!(collection, "containers" | "images") {
        "/json"
    } else {
        ""
    };
    Some(format!("{object}{suffix}"))
}

fn gives_contents(path: &str) -> bool {
    // A volume or a network may have any name.
    let collection = path.split('/').nth(2);
    let last = path.rsplit('/').next().unwrap_or_default();
    !matches!(collection, Some("volumes" | "networks")) && CONTENTS.contains(&last)
}

fn takes_away(method: &Method, path: &str) -> bool {
    method == Method::DELETE || path.ends_with("/stop") || path.ends_with("/kill")
}

async fn id_of(found: Response<Body>) -> Result<String> {
    let body = found.into_body().collect().await.map_err(Error::failed)?;
    let object: Value = super::parse(&body.to_bytes())?;
    let id = ["Id", "ID", "Name"]
        .into_iter()
        .find_map(|key| object[key].as_str());
    Ok(id.unwrap_or_default().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_one_object_has_a_lookup() {
        for (method, path, expected) in [
            (
                Method::DELETE,
                "/v1.41/images/a/b:1",
                Some("/v1.41/images/a/b:1/json"),
            ),
            (
                Method::DELETE,
                "/v1.41/volumes/data",
                Some("/v1.41/volumes/data"),
            ),
            (
                Method::POST,
                "/v1.41/containers/web/stop",
                Some("/v1.41/containers/web/json"),
            ),
            (Method::POST, "/v1.41/containers/create", None),
            (Method::POST, "/v1.41/volumes/prune", None),
            (Method::POST, "/grpc", None),
        ] {
            assert_eq!(lookup(&method, path).as_deref(), expected, "{path}");
        }
    }
}
