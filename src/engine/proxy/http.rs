//! Forwards requests and builds responses, for the modes in which the proxy speaks HTTP.

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Response, StatusCode, Uri};
use serde_json::json;

use crate::base::Result;
use crate::engine::transport::Transport;

pub(super) type Body = UnsyncBoxBody<Bytes, hyper::Error>;

pub(super) fn is_read(method: &Method) -> bool {
    method == Method::GET || method == Method::HEAD
}

pub(super) fn path_and_query(uri: &Uri) -> &str {
    uri.path_and_query().map_or("/", |path| path.as_str())
}

/// Sends a request without a body to the daemon.
///
/// The response loses the headers that give its length, so that its body can be replaced.
pub(super) async fn forward(
    transport: &Transport,
    method: &Method,
    path: &str,
) -> Result<Response<Body>> {
    let mut response = transport.send(method.clone(), path).await?;
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    Ok(response.map(BodyExt::boxed_unsync))
}

pub(super) fn full_body(bytes: Bytes) -> Body {
    Full::new(bytes)
        .map_err(|never| match never {})
        .boxed_unsync()
}

/// Returns an error in the daemon's own format, which the docker CLI prints.
pub(super) fn error_response(status: StatusCode, message: &str) -> Response<Body> {
    let json = json!({ "message": message }).to_string();
    let mut response = Response::new(full_body(json.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    response
}
