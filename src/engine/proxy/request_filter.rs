//! The proxy's filtered mode, in which a real `docker rm` can remove only what was cleared.
//!
//! The CLI sends the names that the user typed. Before a change is forwarded, the filter inspects
//! the object that it names, and compares that object's ID with the cleared ones.

use std::collections::HashSet;

use http_body_util::BodyExt;
use hyper::{Method, Response, StatusCode, Uri};

use super::http::{Body, error_response, forward, is_read, path_and_query};
use crate::base::{Error, Result};
use crate::engine::api::parse_json;
use crate::engine::transport::Transport;

/// The last path segment of each endpoint that returns the contents of a container or an image.
const CONTENT_ENDPOINTS: [&str; 5] = ["archive", "export", "get", "logs", "ws"];

/// What the docker CLI may read through a request filter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReadAccess {
    /// Every request is refused.
    #[default]
    Nothing,
    /// It may list and inspect objects, but not read files or logs.
    Descriptions,
}

#[derive(Default)]
pub struct RequestFilter {
    pub read_access: ReadAccess,
    /// The IDs of the objects that may be stopped, killed and removed.
    pub removable_ids: HashSet<String>,
    /// The message with which every other request is refused.
    pub refusal_message: String,
}

enum ChangeVerdict {
    Forward,
    Refuse,
    /// The object could not be inspected. The CLI gets this response of the daemon.
    InspectFailed(Response<Body>),
}

impl RequestFilter {
    /// Returns the daemon's response if the request is allowed, and a refusal otherwise.
    pub(super) async fn respond(
        &self,
        method: &Method,
        uri: &Uri,
        transport: &Transport,
    ) -> Result<Response<Body>> {
        if self.read_access == ReadAccess::Nothing {
            return Ok(self.refusal());
        }
        if !is_read(method) {
            match self.check_change(method, uri.path(), transport).await? {
                ChangeVerdict::Forward => {}
                ChangeVerdict::Refuse => return Ok(self.refusal()),
                ChangeVerdict::InspectFailed(response) => return Ok(response),
            }
        }

        // A request for contents is forwarded too, so that the CLI sees the daemon's own errors.
        let response = forward(transport, method, path_and_query(uri)).await?;
        if method == Method::GET && response.status().is_success() && returns_contents(uri.path()) {
            return Ok(self.refusal());
        }
        Ok(response)
    }

    async fn check_change(
        &self,
        method: &Method,
        path: &str,
        transport: &Transport,
    ) -> Result<ChangeVerdict> {
        let Some(inspect_path) = inspect_path(method, path) else {
            return Ok(ChangeVerdict::Refuse);
        };
        let inspected = forward(transport, &Method::GET, &inspect_path).await?;

        // There is nothing to remove, and the daemon has the best wording for that.
        if inspected.status() == StatusCode::NOT_FOUND && method == Method::DELETE {
            return Ok(ChangeVerdict::Forward);
        }
        if !inspected.status().is_success() {
            return Ok(ChangeVerdict::InspectFailed(inspected));
        }

        let id = object_id(inspected).await?;
        if self.removable_ids.contains(&id) && stops_or_removes(method, path) {
            Ok(ChangeVerdict::Forward)
        } else {
            Ok(ChangeVerdict::Refuse)
        }
    }

    fn refusal(&self) -> Response<Body> {
        error_response(
            StatusCode::CONFLICT,
            &format!("dtool: {}", self.refusal_message),
        )
    }
}

/// Returns the path that inspects the object of a change, or `None` if the change names no object.
fn inspect_path(method: &Method, path: &str) -> Option<String> {
    // Any change but a DELETE ends in its action, such as `/stop`.
    let object_path = match *method {
        Method::DELETE => path,
        _ => path.rsplit_once('/')?.0,
    };

    // What is left has the form `/VERSION/COLLECTION/NAME`.
    let mut segments = object_path.split('/').skip(2);
    let collection = segments.next()?;
    let _name = segments.next()?;
    let suffix = match collection {
        "containers" | "images" => "/json",
        _ => "",
    };
    Some(format!("{object_path}{suffix}"))
}

fn returns_contents(path: &str) -> bool {
    // The path of a volume or a network ends in its name, which may be any word.
    let ends_in_name = matches!(path.split('/').nth(2), Some("volumes" | "networks"));
    let last_segment = path.rsplit('/').next().unwrap_or_default();
    !ends_in_name && CONTENT_ENDPOINTS.contains(&last_segment)
}

fn stops_or_removes(method: &Method, path: &str) -> bool {
    method == Method::DELETE || path.ends_with("/stop") || path.ends_with("/kill")
}

/// Returns the ID in an inspect response. Swarm objects spell it `ID`, and a volume has only a name.
async fn object_id(inspected: Response<Body>) -> Result<String> {
    let body = inspected
        .into_body()
        .collect()
        .await
        .map_err(Error::failed)?;
    let object = parse_json(&body.to_bytes())?;
    let id = ["Id", "ID", "Name"]
        .into_iter()
        .find_map(|key| object[key].as_str());
    Ok(id.unwrap_or_default().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_one_object_has_an_inspect_path() {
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
            assert_eq!(inspect_path(&method, path).as_deref(), expected, "{path}");
        }
    }
}
