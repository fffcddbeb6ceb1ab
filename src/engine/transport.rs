//! An HTTP/1.1 client for one daemon, with a pool of connections.
//!
//! A connection through a dialer costs a *login*, such as an SSH handshake. The pool therefore
//! prefers a short wait for a busy connection to a new one, and limits the logins under way.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::address::Address;
use super::dial::{Dialer, dial};
use crate::base::{Error, Result};

const MAX_IDLE_CONNECTIONS: usize = 8;
/// By default, sshd starts to drop logins once ten are under way.
const MAX_CONCURRENT_LOGINS: usize = 4;
/// How long to wait for a login permit before checking the pool again.
const LOGIN_PERMIT_WAIT: Duration = Duration::from_millis(10);
/// How long to wait for a busy connection, where a new one would cost a login.
const BUSY_CONNECTION_WAIT_MS: u32 = 10;

pub(super) type RequestBody = BoxBody<Bytes, std::io::Error>;

pub struct Transport {
    pub address: Address,
    /// Includes connections whose response body is still being read.
    pool: Mutex<Vec<Connection>>,
    login_permits: Semaphore,
}

struct Connection {
    sender: SendRequest<RequestBody>,
    /// Shared with the task that drives the connection, so that a response body can outlive this value.
    dialer: Arc<Mutex<Option<Dialer>>>,
    /// It has been in the pool, so the daemon may have closed it in the meantime.
    is_reused: bool,
}

impl Transport {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            pool: Mutex::default(),
            login_permits: Semaphore::new(MAX_CONCURRENT_LOGINS),
        }
    }

    /// Sends a request without a body.
    pub(super) async fn send(&self, method: Method, path: &str) -> Result<Response<Incoming>> {
        self.send_with_body(method, path, RequestBody::default())
            .await
    }

    /// Sends a request, and returns the response whatever its status.
    ///
    /// If a reused connection turns out to be dead, a read is retried once on a new one. A change
    /// is retried only if it is certain that it was never sent.
    pub(super) async fn send_with_body(
        &self,
        method: Method,
        path: &str,
        body: RequestBody,
    ) -> Result<Response<Incoming>> {
        let is_read = method == Method::GET || method == Method::HEAD;
        let mut connection = self.acquire_connection().await?;
        let mut request = empty_request(method.clone(), path)?.map(|_| body);
        loop {
            let mut error = match connection.sender.try_send_request(request).await {
                Ok(response) => {
                    self.return_to_pool(connection);
                    return Ok(response);
                }
                Err(error) => error,
            };

            // hyper gives the request back if it has not started to send it.
            let unsent_request = error.take_message();
            let may_retry = connection.is_reused && (is_read || unsent_request.is_some());
            if !may_retry {
                return Err(self.connection_error(connection, error.into_error()).await);
            }
            request = match unsent_request {
                Some(request) => request,
                None => empty_request(method.clone(), path)?,
            };
            connection = self.connect().await?;
        }
    }

    /// Returns an idle connection, or else a new one.
    async fn acquire_connection(&self) -> Result<Connection> {
        loop {
            if let Some(connection) = self.take_idle_connection().await {
                return Ok(connection);
            }
            // Do not just queue for a permit: a connection is often free long before a login is over.
            let permit =
                tokio::time::timeout(LOGIN_PERMIT_WAIT, self.login_permits.acquire()).await;
            if let Ok(Ok(_permit)) = permit {
                return match self.take_idle_connection().await {
                    Some(connection) => Ok(connection),
                    None => self.connect().await,
                };
            }
        }
    }

    async fn take_idle_connection(&self) -> Option<Connection> {
        // A connection becomes ready a moment after its last body was read. Over SSH, waiting for
        // that moment is far cheaper than another login.
        let max_wait_ms = match self.address.socket() {
            Some(_) => 0,
            None => BUSY_CONNECTION_WAIT_MS,
        };
        for waited_ms in 0..=max_wait_ms {
            if waited_ms > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }

            let mut pool = self.pool.lock();
            pool.retain(|connection| !connection.sender.is_closed());
            if pool.is_empty() {
                return None;
            }
            if let Some(index) = pool.iter().position(Connection::is_idle) {
                return Some(pool.swap_remove(index));
            }
        }
        None
    }

    /// Adds a connection to the pool, and closes idle ones to make room for it.
    fn return_to_pool(&self, connection: Connection) {
        let mut pool = self.pool.lock();
        let mut idle_count = 0;
        pool.retain(|pooled| {
            if !pooled.is_idle() {
                return true;
            }
            idle_count += 1;
            idle_count < MAX_IDLE_CONNECTIONS
        });
        pool.push(Connection {
            is_reused: true,
            ..connection
        });
    }

    /// Opens a new connection. With a dialer, this returns only once the login is over.
    async fn connect(&self) -> Result<Connection> {
        let stream = dial(&self.address).await?;
        let io = TokioIo::new(tokio::io::join(stream.reader, stream.writer));
        let (sender, driver) = http1::handshake(io)
            .await
            .map_err(|error| Error::Unreachable(error.to_string()))?;

        let needs_login = stream.dialer.is_some();
        let dialer = Arc::new(Mutex::new(stream.dialer));
        let dialer_of_driver = dialer.clone();
        tokio::spawn(async move {
            let _ = driver.await;
            drop(dialer_of_driver);
        });

        let mut connection = Connection {
            sender,
            dialer,
            is_reused: false,
        };
        if needs_login {
            let ping = empty_request(Method::GET, "/_ping")?;
            if let Err(error) = connection.wait_for_login(ping).await {
                return Err(self.connection_error(connection, error).await);
            }
        }
        Ok(connection)
    }

    /// Closes a connection that has failed, and returns an error that explains why.
    async fn connection_error(&self, connection: Connection, error: hyper::Error) -> Error {
        let dialer = connection.dialer.lock().take();
        drop(connection);

        let is_not_http = error.is_parse() || error.to_string().contains("unexpected message");
        let cause = match dialer {
            Some(_) if is_not_http && matches!(self.address, Address::Ssh { .. }) => {
                Some("the login prints text of its own; keep its start-up files quiet".into())
            }
            _ if is_not_http => Some("what answers is not a Docker engine".into()),
            Some(dialer) => dialer.failure().await.map(|failure| failure.cause),
            None => None,
        };
        let cause = cause.unwrap_or("the connection closed before an answer".into());
        Error::Unreachable(format!("cannot reach {}: {cause}", self.address))
    }
}

impl Connection {
    fn is_idle(&self) -> bool {
        self.sender.is_ready()
    }

    /// Sends `ping`. Any response, whatever its status, shows that the login is over.
    async fn wait_for_login(&mut self, ping: Request<RequestBody>) -> hyper::Result<()> {
        let response = self.sender.send_request(ping).await?;
        response.into_body().collect().await?;
        self.sender.ready().await
    }
}

fn empty_request(method: Method, path: &str) -> Result<Request<RequestBody>> {
    Request::builder()
        .method(method)
        .uri(path)
        .header("Host", "docker")
        // The daemon requires this type where it expects JSON, and ignores it elsewhere.
        .header("Content-Type", "application/json")
        .body(RequestBody::default())
        .map_err(Error::failed)
}
