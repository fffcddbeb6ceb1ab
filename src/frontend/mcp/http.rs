//! Serves MCP over streamable HTTP.
//!
//! Access to the port is as powerful as access to the Docker socket, so every request needs a bearer token.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::call_limiter::MAX_IN_FLIGHT;
use super::{CallLimiter, Server, SuspendedJobs, TicketIssuer};
use crate::base::{
    Error, Result, create_private_dir, private_file_options, random_id, read_file, sha256,
};
use crate::session::{Client, Dtool};

const TOKEN_VARIABLE: &str = "DTOOL_HTTP_TOKEN";
const MIN_TOKEN_LENGTH: usize = 16;
/// A session holds its client's approvals, so it must outlast a long pause in the work.
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_hours(8);
/// Further connections wait in the listen queue. Half of these are left for cancellations and answers.
const MAX_CONNECTIONS: usize = 2 * MAX_IN_FLIGHT;
/// Further connections close after one reply, so that idle ones cannot use up the limit.
const MAX_KEEP_ALIVE_CONNECTIONS: usize = 64;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

type McpService = StreamableHttpService<Server, LocalSessionManager>;

struct BearerToken {
    value: String,
    /// The name of the environment variable, or the path of the file, that holds it.
    source: String,
}

/// Parses the value of `--http`. A bare port means the loopback address.
pub fn parse_address(text: &str) -> std::result::Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    if let Ok(port) = port.unwrap_or(text).parse::<u16>() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    text.parse()
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8765".into())
}

/// Serves until the future is dropped. `extra_hosts` are further values of the Host header to accept.
pub async fn serve(dtool: &Arc<Dtool>, address: SocketAddr, extra_hosts: &[String]) -> Result<()> {
    let token = load_token(&dtool.dirs.state)?;
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Error::Failed(format!("cannot listen on {address}: {error}")))?;
    let address = listener.local_addr().map_err(Error::failed)?;
    let service = create_service(dtool.clone(), server_config(address, extra_hosts));
    eprintln!(
        "dtool serves MCP at http://{address}/mcp; the bearer token is in {}",
        token.source
    );
    if !address.ip().is_loopback() {
        eprintln!("warning: beyond this machine the token is sent unencrypted; put TLS in front");
    }

    let token_hash: Arc<str> = sha256(&token.value).into();
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let slot = slots.clone().acquire_owned().await.map_err(Error::failed)?;
        let connection_count = MAX_CONNECTIONS - slots.available_permits();
        let keep_alive = connection_count <= MAX_KEEP_ALIVE_CONNECTIONS;
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely there are no file descriptors left. They come back as calls end.
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let service = service.clone();
        let token_hash = token_hash.clone();
        tokio::spawn(async move {
            let _slot = slot;
            serve_connection(stream, &service, &token_hash, keep_alive).await
        });
    }
}

/// Each client gets a session of its own. All share the limits, the suspended jobs and the ticket key.
fn create_service(dtool: Arc<Dtool>, config: StreamableHttpServerConfig) -> McpService {
    let suspended_jobs = Arc::<SuspendedJobs>::default();
    let limiter = Arc::<CallLimiter>::default();
    let tickets = TicketIssuer::new();
    let create_server = move || {
        Ok(Server {
            session: dtool.session().for_client(Client::connected()),
            suspended_jobs: suspended_jobs.clone(),
            limiter: limiter.clone(),
            tickets: Some(tickets.clone()),
        })
    };
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE_TIMEOUT);
    StreamableHttpService::new(create_server, sessions.into(), config)
}

/// Restricts the Host and Origin headers, so that no web page can reach the port through a browser.
fn server_config(address: SocketAddr, extra_hosts: &[String]) -> StreamableHttpServerConfig {
    let loopback_hosts = ["localhost", "127.0.0.1", "[::1]"];
    let origins = loopback_hosts.map(|host| format!("http://{host}:{}", address.port()));
    let mut hosts = loopback_hosts.map(String::from).to_vec();
    hosts.push(address.to_string());
    hosts.extend_from_slice(extra_hosts);
    StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts)
        .with_allowed_origins(origins)
        .enforce_origin_validation()
}

async fn serve_connection(
    stream: TcpStream,
    service: &McpService,
    token_hash: &str,
    keep_alive: bool,
) -> hyper::Result<()> {
    let authenticated_service = hyper::service::service_fn(|request| async {
        let response = if has_valid_token(&request, token_hash) {
            service.handle(request).await
        } else {
            unauthorized_response()
        };
        Ok::<_, Infallible>(response)
    });
    hyper::server::conn::http1::Builder::new()
        .keep_alive(keep_alive)
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(stream), authenticated_service)
        .await
}

/// Compares hashes, so that the time it takes reveals nothing about the token.
fn has_valid_token<B>(request: &Request<B>, token_hash: &str) -> bool {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && sha256(token.trim()) == token_hash
    })
}

fn unauthorized_response() -> Response<BoxBody<Bytes, Infallible>> {
    let mut response = Response::new(Full::from("a bearer token is required\n").boxed());
    *response.status_mut() = StatusCode::UNAUTHORIZED;
    response
        .headers_mut()
        .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

/// Takes the token from the environment, or else from a private file. Fails if it is too short.
fn load_token(state_dir: &Path) -> Result<BearerToken> {
    let token = match std::env::var(TOKEN_VARIABLE) {
        Ok(value) => BearerToken {
            value: value.trim().into(),
            source: TOKEN_VARIABLE.into(),
        },
        Err(_) => {
            let path = state_dir.join("http-token");
            let source = path.display().to_string();
            let value = read_or_create_token(state_dir, &path).map_err(|error| {
                Error::Failed(format!("cannot store a token in {source}: {error}"))
            })?;
            BearerToken {
                value: value.trim().into(),
                source,
            }
        }
    };
    if token.value.len() < MIN_TOKEN_LENGTH {
        return Err(Error::Failed(format!(
            "the token in {} must have at least {MIN_TOKEN_LENGTH} characters",
            token.source
        )));
    }
    Ok(token)
}

fn read_or_create_token(state_dir: &Path, path: &Path) -> io::Result<String> {
    create_private_dir(state_dir)?;
    if !path.exists() {
        let mut file = private_file_options().write(true).open(path)?;
        file.write_all(random_id().as_bytes())?;
    }
    read_file(path)
}
