//! A private Unix socket through which the docker CLI reaches a daemon for the length of one command.
//!
//! The proxy lets dtool control what the real CLI sees and does. Its [`ProxyMode`] says how: it can
//! mask responses, refuse requests, or just carry bytes over dtool's own SSH connection.

mod http;
mod masking;
mod request_filter;

use std::convert::Infallible;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use request_filter::{ReadAccess, RequestFilter};

use super::address::Address;
use super::dial::{DaemonStream, dial};
use super::transport::Transport;
use crate::base::{Error, Result};
use crate::text::mask::Masker;
use http::{Body, error_response};

#[derive(Clone)]
pub enum ProxyMode {
    /// Allows only reads. With a masker, secrets are masked before the CLI's templates can see them.
    ReadOnly(Option<Arc<Masker>>),
    /// Accepts no connection until [`Proxy::provide_masker`] switches it to `ReadOnly`.
    AwaitingMasker,
    /// Allows only what the filter allows.
    Filtered(Arc<RequestFilter>),
    /// Copies bytes in both directions, over a connection that dtool makes.
    Tunnel,
}

/// A running proxy. Dropping it stops the server and removes the socket.
pub struct Proxy {
    pub socket: PathBuf,
    /// Set once a tunnel's connection to the daemon has failed.
    connection_error: watch::Receiver<Option<Error>>,
    mode: watch::Sender<ProxyMode>,
    server: JoinHandle<()>,
    _socket_dir: TempDir,
}

/// A tunnel whose connection to the daemon has failed.
struct BrokenTunnel {
    error: Error,
    /// Stays open until the error is reported, so that dtool knows of it before the CLI reacts.
    _client: UnixStream,
}

impl Proxy {
    /// Starts a proxy in a new temporary directory that only this user can enter.
    pub fn start(transport: Arc<Transport>, mode: ProxyMode) -> Result<Self> {
        let socket_dir = tempfile::Builder::new()
            .prefix("dtool-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(socket_error)?;
        let socket = socket_dir.path().join("docker.sock");
        let listener = UnixListener::bind(&socket).map_err(socket_error)?;

        let (error_sender, error_receiver) = watch::channel(None);
        let (mode_sender, mode_receiver) = watch::channel(mode);
        let server = tokio::spawn(run_server(listener, transport, mode_receiver, error_sender));
        Ok(Self {
            socket,
            connection_error: error_receiver,
            mode: mode_sender,
            server,
            _socket_dir: socket_dir,
        })
    }

    /// Lets a proxy that is waiting for its masker start to serve. Does nothing in any other mode.
    pub fn provide_masker(&self, masker: Arc<Masker>) {
        if matches!(*self.mode.borrow(), ProxyMode::AwaitingMasker) {
            self.mode.send_replace(ProxyMode::ReadOnly(Some(masker)));
        }
    }

    /// Runs `work`, but fails as soon as the connection to the daemon does.
    ///
    /// The CLI cannot be relied on to report that: it takes an `exec` that was cut off for a success.
    pub async fn while_connected<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut receiver = self.connection_error.clone();
        let connection_error =
            async move { receiver.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            biased;
            Some(error) = connection_error => Err(error),
            result = work => result,
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn socket_error(error: io::Error) -> Error {
    Error::Failed(format!(
        "cannot open a socket in the temporary directory: {error}"
    ))
}

/// Serves clients until a tunnel breaks. Then all connections close, so the CLI cannot resend a request.
async fn run_server(
    listener: UnixListener,
    transport: Arc<Transport>,
    mode: watch::Receiver<ProxyMode>,
    connection_error: watch::Sender<Option<Error>>,
) {
    let Some(mode) = wait_for_serving_mode(mode).await else {
        return;
    };

    let mut clients = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(finished) = clients.join_next() => {
                if let Ok(Err(BrokenTunnel { error, _client })) = finished {
                    connection_error.send_replace(Some(error));
                    break;
                }
            }
            accepted = listener.accept() => {
                let Ok((client, _)) = accepted else { break };
                clients.spawn(serve_client(client, transport.clone(), mode.clone()));
            }
        }
    }
}

/// Returns `None` if the proxy is dropped while it still waits for its masker.
async fn wait_for_serving_mode(mut receiver: watch::Receiver<ProxyMode>) -> Option<ProxyMode> {
    let is_serving = |mode: &ProxyMode| !matches!(mode, ProxyMode::AwaitingMasker);
    let mode = receiver.wait_for(is_serving).await.ok()?;
    Some(mode.clone())
}

async fn serve_client(
    mut client: UnixStream,
    transport: Arc<Transport>,
    mode: ProxyMode,
) -> std::result::Result<(), BrokenTunnel> {
    if matches!(mode, ProxyMode::Tunnel) {
        let result = tunnel(&mut client, &transport.address).await;
        return result.map_err(|cause| BrokenTunnel {
            error: Error::outcome_unknown(cause),
            _client: client,
        });
    }

    let service = service_fn(|request| async {
        Ok::<_, Infallible>(respond(request, &transport, &mode).await)
    });
    let server = http1::Builder::new();
    let _ = server.serve_connection(TokioIo::new(client), service).await;
    Ok(())
}

async fn respond(
    request: Request<Incoming>,
    transport: &Transport,
    mode: &ProxyMode,
) -> Response<Body> {
    let method = request.method();
    let uri = request.uri();
    let result = match mode {
        ProxyMode::Filtered(filter) => filter.respond(method, uri, transport).await,
        ProxyMode::ReadOnly(masker) => {
            masking::respond(method, uri, transport, masker.as_ref()).await
        }
        // No HTTP is served in these modes.
        ProxyMode::Tunnel | ProxyMode::AwaitingMasker => {
            masking::respond(method, uri, transport, None).await
        }
    };
    result.unwrap_or_else(|error| error_response(StatusCode::BAD_GATEWAY, &error.to_string()))
}

/// Copies bytes between the client and a new connection to the daemon, until the daemon closes it.
///
/// Fails if the link broke, or if the dialer failed before the daemon had sent anything.
async fn tunnel(client: impl AsyncRead + AsyncWrite, address: &Address) -> Result<()> {
    let DaemonStream {
        reader: mut from_daemon,
        writer: mut to_daemon,
        dialer,
    } = dial(address).await?;
    let (mut from_client, mut to_client) = tokio::io::split(client);

    let upload = async move {
        let _ = tokio::io::copy(&mut from_client, &mut to_daemon).await;
        // An exec waits for the end of its input, and only dropping a pipe closes that direction.
        drop(to_daemon);
        std::future::pending().await
    };
    let downloaded = tokio::select! {
        never = upload => never,
        downloaded = tokio::io::copy(&mut from_daemon, &mut to_client) => downloaded,
    };

    // If the copy itself failed, the CLI has hung up, which is no failure of the connection.
    if let Ok(byte_count) = downloaded
        && let Some(dialer) = dialer
        && let Some(failure) = dialer.failure().await
        && (failure.is_link_failure || byte_count == 0)
    {
        return Err(Error::Unreachable(format!("{address}: {}", failure.cause)));
    }
    let _ = to_client.shutdown().await;
    Ok(())
}
