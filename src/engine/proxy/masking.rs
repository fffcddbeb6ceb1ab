//! The proxy's read-only mode: refuses changes, and masks the secrets in the daemon's responses.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Method, Response, Uri};
use serde_json::Value;

use super::http::{Body, forward, full_body, is_read, path_and_query};
use crate::base::{Error, Result};
use crate::engine::lines::LineSplitter;
use crate::engine::transport::Transport;
use crate::text::mask::{Masker, Secrets};

/// Forwards a read, and masks the response if there is a masker. Fails for any other request.
pub(super) async fn respond(
    method: &Method,
    uri: &Uri,
    transport: &Transport,
    masker: Option<&Arc<Masker>>,
) -> Result<Response<Body>> {
    if !is_read(method) {
        return Err(Error::failed("a read may not change anything"));
    }
    let response = forward(transport, method, path_and_query(uri)).await?;
    let Some(masker) = masker else {
        return Ok(response);
    };

    let (head, body) = response.into_parts();
    let masked_body = if is_endless_stream(uri) && head.status.is_success() {
        mask_line_by_line(body, masker.clone())
    } else {
        let bytes = body.collect().await.map_err(Error::failed)?.to_bytes();
        full_body(mask_body(bytes, masker))
    };
    Ok(Response::from_parts(head, masked_body))
}

fn is_endless_stream(uri: &Uri) -> bool {
    let query = uri.query().unwrap_or_default();
    let asks_for_stream = query.contains("stream=1") || query.contains("stream=true");
    uri.path().ends_with("/events") || (uri.path().ends_with("/stats") && asks_for_stream)
}

fn mask_line_by_line(body: Body, masker: Arc<Masker>) -> Body {
    let mut lines = LineSplitter::default();
    let mut mask_chunk = move |chunk: Bytes| {
        let mut masked = Vec::new();
        let _ = lines.push(&chunk, &mut |line| {
            masked.extend(mask_body(Bytes::copy_from_slice(line), &masker));
            ControlFlow::Continue(())
        });
        Bytes::from(masked)
    };
    body.map_frame(move |frame| frame.map_data(&mut mask_chunk))
        .boxed_unsync()
}

/// Masks one JSON document, a sequence of them, or plain text.
///
/// JSON without secrets is returned byte for byte.
fn mask_body(body: Bytes, masker: &Masker) -> Bytes {
    let parsed = serde_json::Deserializer::from_slice(&body).into_iter::<Value>();
    let Ok(documents) = parsed.collect::<serde_json::Result<Vec<_>>>() else {
        let text = String::from_utf8_lossy(&body);
        return masker.text(&text).into_owned().into();
    };

    // An image or a service may hold secrets that no container has, and that are thus not known yet.
    let mut body_secrets = Secrets::default();
    for document in &documents {
        body_secrets.learn_json(document);
    }
    let body_masker = Masker::new(&body_secrets);

    let mut masked = documents.clone();
    for document in &mut masked {
        masker.json(document);
        body_masker.json(document);
    }
    if masked == documents {
        return body;
    }
    let text: String = masked
        .iter()
        .map(|document| format!("{document}\n"))
        .collect();
    text.into()
}
