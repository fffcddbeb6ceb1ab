//! Streamable HTTP. The port is as good as the Docker socket, so every request needs the token.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::Server;
use crate::error::{Error, Result};
use crate::session::{Dtool, Session};
use crate::state::{create_private_folder, private_file};
use crate::text::{random_handle, read_file, sha256};

pub const TOKEN_VARIABLE: &str = "DTOOL_HTTP_TOKEN";
const MIN_TOKEN_LENGTH: usize = 16;

/// A bare port means loopback.
pub fn address(text: &str) -> std::result::Result<SocketAddr, String> {
    let port = text
        .trim_start_matches("localhost")
        .trim_start_matches(':')
        .parse::<u16>();
    port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)))
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8765".into())
}

/// The token, and where it came from.
fn token(dtool: &Dtool) -> Result<(String, String)> {
    let file = dtool.folders.state.join("http-token");
    let stored = || {
        create_private_folder(&dtool.folders.state)?;
        if !file.exists() {
            private_file()
                .write(true)
                .open(&file)?
                .write_all(random_handle().as_bytes())?;
        }
        read_file(&file)
    };
    let (token, source) = match std::env::var(TOKEN_VARIABLE) {
        Ok(token) => (token, TOKEN_VARIABLE.into()),
        Err(_) => (
            stored().map_err(|error| {
                Error::Failed(format!(
                    "cannot keep a token in {}: {error}",
                    file.display()
                ))
            })?,
            file.display().to_string(),
        ),
    };
    if token.trim().len() < MIN_TOKEN_LENGTH {
        return Err(Error::Failed(format!(
            "the token in {source} must have at least {MIN_TOKEN_LENGTH} characters"
        )));
    }
    Ok((token.trim().into(), source))
}

/// Digests are compared, so that the time taken tells nothing about the token.
fn carries_token<B>(request: &Request<B>, digest: &str) -> bool {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && sha256(token.trim()) == digest
    })
}

/// `names` are further values of the Host header to accept.
pub async fn serve(dtool: &Arc<Dtool>, address: SocketAddr, names: &[String]) -> Result<()> {
    let (token, source) = token(dtool)?;
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .map_err(|error| Error::Failed(format!("cannot listen on {address}: {error}")))?;
    let address = listener.local_addr().map_err(Error::failed)?;
    let hosts = [
        "localhost".into(),
        "127.0.0.1".into(),
        "::1".into(),
        address.ip().to_string(),
    ]
    .into_iter()
    .chain(names.iter().cloned());
    let origins =
        ["localhost", "127.0.0.1"].map(|host| format!("http://{host}:{}", address.port()));
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts)
        .with_allowed_origins(origins)
        .enforce_origin_validation();
    let (shared, parked) = (dtool.clone(), Arc::<super::Parked>::default());
    let per_client = move || {
        Ok(Server {
            session: shared.session().with_scope(random_handle()),
            parked: parked.clone(),
            is_over_http: true,
        })
    };
    let service =
        StreamableHttpService::new(per_client, Arc::new(LocalSessionManager::default()), config);
    eprintln!("dtool serves MCP at http://{address}/mcp; the bearer token is in {source}");
    let digest: Arc<str> = sha256(&token).into();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely. They come back as calls end.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        let (service, digest) = (service.clone(), digest.clone());
        tokio::spawn(async move {
            let guarded = hyper::service::service_fn(|request| async {
                if carries_token(&request, &digest) {
                    return Ok::<_, Infallible>(service.handle(request).await);
                }
                let mut refusal = Response::new(Full::from("a bearer token is required\n").boxed());
                *refusal.status_mut() = StatusCode::UNAUTHORIZED;
                refusal.headers_mut().insert(
                    header::WWW_AUTHENTICATE,
                    header::HeaderValue::from_static("Bearer"),
                );
                Ok(refusal)
            });
            hyper::server::conn::http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), guarded)
                .await
        });
    }
}

/// A stateless client has no session to tell it from another. So that `dtool approve` serves only
/// the client that asked, it is given a ticket to repeat its call with.
pub(super) fn with_ticket(session: &Session, arguments: &Value) -> Session {
    let ticket = arguments["ticket"]
        .as_str()
        .map_or_else(random_handle, str::to_owned);
    session.clone().with_ticket(ticket)
}
