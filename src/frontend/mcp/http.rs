//! Streamable HTTP. The port is as good as the Docker socket, so every request needs the token.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Semaphore;

use super::load::{Load, MAX_IN_FLIGHT};
use super::tickets::Tickets;
use super::{Parked, Server};
use crate::base::{
    Error, Result, create_private_dir, private_file_options, random_id, read_file, sha256,
};
use crate::session::{Client, Dtool};

pub const TOKEN_VARIABLE: &str = "DTOOL_HTTP_TOKEN";
const MIN_TOKEN_LENGTH: usize = 16;
/// A session holds its client's approvals, so it must outlast a pause in the work.
const SESSION_IDLE_LIFE: Duration = Duration::from_secs(8 * 3600);
/// Further ones wait in the system's queue. There is room beside the calls for cancellations and answers.
const MAX_CONNECTIONS: usize = 2 * MAX_IN_FLIGHT;
/// Further ones close after one reply, so that idle connections cannot take all the room.
const MAX_KEPT_ALIVE: usize = 64;

/// A bare port means loopback.
pub fn address(text: &str) -> std::result::Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    let port = port.unwrap_or(text).parse::<u16>();
    port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)))
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8765".into())
}

/// The token, and where it came from.
fn token(dtool: &Dtool) -> Result<(String, String)> {
    let file = dtool.dirs.state.join("http-token");
    let stored = || {
        create_private_dir(&dtool.dirs.state)?;
        if !file.exists() {
            private_file_options()
                .write(true)
                .open(&file)?
                .write_all(random_id().as_bytes())?;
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

/// Which Host and Origin headers pass, so that no web page can reach the port through a browser.
fn config(address: SocketAddr, names: &[String]) -> StreamableHttpServerConfig {
    let loopback = ["localhost", "127.0.0.1", "[::1]"];
    let own = [address.to_string()];
    let hosts = loopback.map(String::from).into_iter().chain(own);
    StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts.chain(names.iter().cloned()))
        .with_allowed_origins(loopback.map(|host| format!("http://{host}:{}", address.port())))
        .enforce_origin_validation()
}

/// `names` are further values of the Host header to accept.
pub async fn serve(dtool: &Arc<Dtool>, address: SocketAddr, names: &[String]) -> Result<()> {
    let (token, source) = token(dtool)?;
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .map_err(|error| Error::Failed(format!("cannot listen on {address}: {error}")))?;
    let address = listener.local_addr().map_err(Error::failed)?;
    let (dtool, parked, tickets) = (dtool.clone(), Arc::<Parked>::default(), Tickets::new());
    let load = Arc::<Load>::default();
    let per_client = move || {
        Ok(Server {
            session: dtool.session().serving(Client::connected()),
            parked: parked.clone(),
            load: load.clone(),
            tickets: Some(tickets.clone()),
        })
    };
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE_LIFE);
    let service = StreamableHttpService::new(per_client, sessions.into(), config(address, names));
    eprintln!("dtool serves MCP at http://{address}/mcp; the bearer token is in {source}");
    if !address.ip().is_loopback() {
        eprintln!("warning: beyond this machine the token is sent unencrypted; put TLS in front");
    }
    let digest: Arc<str> = sha256(&token).into();
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let place = places
            .clone()
            .acquire_owned()
            .await
            .map_err(Error::failed)?;
        let is_kept_alive = MAX_CONNECTIONS - places.available_permits() <= MAX_KEPT_ALIVE;
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely. They come back as calls end.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (service, digest) = (service.clone(), digest.clone());
        tokio::spawn(async move {
            let _place = place;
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
                .keep_alive(is_kept_alive)
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), guarded)
                .await
        });
    }
}
