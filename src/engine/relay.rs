//! A private socket through which the docker CLI reaches an engine for the length of one command.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::dial::dial;
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::mask::{Masker, Secrets};

#[derive(Clone)]
pub enum Mode {
    /// Reads only, with secrets masked before the CLI's templates can see them.
    Masking(Arc<Masker>),
    /// Bytes as they are, over dtool's own way to the host.
    Plain,
}

pub struct Relay {
    pub socket: PathBuf,
    server: tokio::task::JoinHandle<()>,
    _folder: tempfile::TempDir,
}

impl Relay {
    #[cfg(unix)]
    pub fn open(transport: Arc<Transport>, mode: Mode) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let failed = |error: std::io::Error| {
            Error::Failed(format!(
                "cannot open a socket in the temporary folder: {error}"
            ))
        };
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("dtool-")
            .permissions(private)
            .tempdir()
            .map_err(failed)?;
        let socket = folder.path().join("docker.sock");
        let listener = tokio::net::UnixListener::bind(&socket).map_err(failed)?;
        let server = tokio::spawn(async move {
            let mut clients = tokio::task::JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                clients.spawn(serve(client, transport.clone(), mode.clone()));
            }
        });
        Ok(Self {
            socket,
            server,
            _folder: folder,
        })
    }

    #[cfg(not(unix))]
    pub fn open(_: Arc<Transport>, _: Mode) -> Result<Self> {
        Err(Error::failed("this needs Unix sockets; run dtool in WSL"))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(
    client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    transport: Arc<Transport>,
    mode: Mode,
) {
    match mode {
        Mode::Plain => {
            let Ok(mut wire) = dial(&transport.endpoint).await else {
                return;
            };
            let (mut from_client, mut to_client) = tokio::io::split(client);
            // A pipe can be half closed only by dropping it, and exec waits for that.
            let upstream = async move {
                let _ = tokio::io::copy(&mut from_client, &mut wire.write).await;
                drop(wire.write);
                std::future::pending().await
            };
            let downstream = async {
                let _ = tokio::io::copy(&mut wire.read, &mut to_client).await;
                let _ = to_client.shutdown().await;
            };
            tokio::select! { () = upstream => {}, () = downstream => {} }
        }
        Mode::Masking(masker) => {
            let service = hyper::service::service_fn(|request| async {
                Ok::<_, Infallible>(
                    masked(request, &transport, &masker)
                        .await
                        .unwrap_or_else(failure),
                )
            });
            let _ = hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(client), service)
                .await;
        }
    }
}

async fn masked(
    request: Request<Incoming>,
    transport: &Transport,
    masker: &Masker,
) -> Result<Response<Full<Bytes>>> {
    if request.method() != Method::GET && request.method() != Method::HEAD {
        return Err(Error::failed("a read may not change anything"));
    }
    let path = request
        .uri()
        .path_and_query()
        .map_or("/", |path| path.as_str());
    let (mut head, body) = transport
        .send(request.method().clone(), path)
        .await?
        .into_parts();
    let body = body.collect().await.map_err(Error::failed)?.to_bytes();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::TRANSFER_ENCODING);
    Ok(Response::from_parts(
        head,
        Full::new(mask_documents(body, masker)),
    ))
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

fn failure(error: Error) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(
        serde_json::json!({ "message": error.to_string() }).to_string(),
    ));
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static("application/json"),
    );
    response
}
