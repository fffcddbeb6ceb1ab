//! The engine's answers as the docker CLI may see them: reads only, with secrets masked.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode, header};

use super::lines::Lines;
use super::transport::Transport;
use crate::base::{Error, Result};
use crate::text::mask::{Masker, Secrets};

pub(super) type Body = UnsyncBoxBody<Bytes, hyper::Error>;

pub async fn answer(
    request: Request<Incoming>,
    transport: &Transport,
    masker: Option<&Arc<Masker>>,
) -> Response<Body> {
    masked(request, transport, masker)
        .await
        .unwrap_or_else(|error| complaint(StatusCode::BAD_GATEWAY, &error.to_string()))
}

async fn masked(
    request: Request<Incoming>,
    transport: &Transport,
    masker: Option<&Arc<Masker>>,
) -> Result<Response<Body>> {
    let (method, uri) = (request.method(), request.uri());
    if method != Method::GET && method != Method::HEAD {
        return Err(Error::failed("a read may not change anything"));
    }
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let response = forward(transport, method, path).await?;
    let Some(masker) = masker else {
        return Ok(response);
    };
    let (head, body) = response.into_parts();

    let body = if is_endless(uri) && head.status.is_success() {
        line_by_line(body, masker.clone())
    } else {
        let body = body.collect().await.map_err(Error::failed)?.to_bytes();
        whole(mask_documents(body, masker))
    };
    Ok(Response::from_parts(head, body))
}

fn is_endless(uri: &hyper::Uri) -> bool {
    let is_on = |query: &str| query.contains("stream=1") || query.contains("stream=true");
    uri.path().ends_with("/events")
        || uri.path().ends_with("/stats") && uri.query().is_some_and(is_on)
}

/// Sends a request that has no body.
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

fn whole(body: Bytes) -> Body {
    Full::new(body)
        .map_err(|never| match never {})
        .boxed_unsync()
}

fn line_by_line(body: Body, masker: Arc<Masker>) -> Body {
    let mut lines = Lines::default();
    let mut mask = move |data: Bytes| {
        let mut masked = Vec::new();
        let _ = lines.push(&data, &mut |line| {
            masked.extend(mask_documents(Bytes::copy_from_slice(line), &masker));
            ControlFlow::Continue(())
        });
        Bytes::from(masked)
    };
    body.map_frame(move |frame| frame.map_data(&mut mask))
        .boxed_unsync()
}

/// An answer is one JSON document, a run of them, or plain text.
fn mask_documents(body: Bytes, masker: &Masker) -> Bytes {
    let documents = serde_json::Deserializer::from_slice(&body).into_iter::<serde_json::Value>();
    let Ok(documents) = documents.collect::<serde_json::Result<Vec<_>>>() else {
        return masker
            .text(&String::from_utf8_lossy(&body))
            .into_owned()
            .into();
    };
    // An image or a service may hold secrets that no container has.
    let mut own = Secrets::default();
    documents
        .iter()
        .for_each(|document| own.learn_json(document));
    let own = Masker::new(&own);
    let mut masked = documents.clone();
    for document in &mut masked {
        masker.json(document);
        own.json(document);
    }
    if masked == documents {
        body
    } else {
        masked
            .iter()
            .map(|document| format!("{document}\n"))
            .collect::<String>()
            .into()
    }
}

pub(super) fn complaint(status: StatusCode, message: &str) -> Response<Body> {
    let mut response = Response::new(whole(
        serde_json::json!({ "message": message }).to_string().into(),
    ));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static("application/json"),
    );
    response
}
