//! HTTP over kept connections to one engine.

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

const MAX_IDLE: usize = 8;
/// By default sshd starts to drop logins once ten are under way.
const MAX_LOGINS: usize = 4;
const TURN_PATIENCE: Duration = Duration::from_millis(10);

pub(super) type Payload = BoxBody<Bytes, std::io::Error>;

pub struct Transport {
    pub address: Address,
    kept: Mutex<Vec<Connection>>,
    logins: Semaphore,
}

struct Connection {
    sender: SendRequest<Payload>,
    /// Shared with the task that drives the connection, so that a body can outlive this value.
    dialer: Arc<Mutex<Option<Dialer>>>,
    was_kept: bool,
}

impl Transport {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            kept: Mutex::default(),
            logins: Semaphore::new(MAX_LOGINS),
        }
    }

    pub(super) async fn send(&self, method: Method, path: &str) -> Result<Response<Incoming>> {
        self.send_body(method, path, Payload::default()).await
    }

    /// A read is tried again, once, when a kept connection turns out to be dead. A change is sent
    /// again only if it is certain that it never left.
    pub(super) async fn send_body(
        &self,
        method: Method,
        path: &str,
        body: Payload,
    ) -> Result<Response<Incoming>> {
        let is_read = method == Method::GET || method == Method::HEAD;
        let mut connection = self.any_connection().await?;
        let mut next = request(method.clone(), path)?.map(|_| body);
        loop {
            match connection.sender.try_send_request(next).await {
                Ok(response) => {
                    self.keep(connection);
                    return Ok(response);
                }
                Err(mut error) if connection.was_kept && (is_read || error.message().is_some()) => {
                    next = error
                        .take_message()
                        .unwrap_or(request(method.clone(), path)?);
                    connection = self.connect().await?;
                }
                Err(error) => return Err(self.failure(connection, error.into_error()).await),
            }
        }
    }

    async fn any_connection(&self) -> Result<Connection> {
        loop {
            if let Some(connection) = self.take_idle().await {
                return Ok(connection);
            }
            // Not a queue, since a kept connection is often free long before a login is over.
            if let Ok(Ok(_turn)) = tokio::time::timeout(TURN_PATIENCE, self.logins.acquire()).await
            {
                return match self.take_idle().await {
                    Some(connection) => Ok(connection),
                    None => self.connect().await,
                };
            }
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let wire = dial(&self.address).await?;
        let io = TokioIo::new(tokio::io::join(wire.read, wire.write));
        let (sender, driver) = http1::handshake(io)
            .await
            .map_err(|error| Error::Unreachable(error.to_string()))?;
        let needs_login = wire.dialer.is_some();
        let dialer = Arc::new(Mutex::new(wire.dialer));
        let held = dialer.clone();
        tokio::spawn(async move {
            let _ = driver.await;
            drop(held);
        });
        let mut connection = Connection {
            sender,
            dialer,
            was_kept: false,
        };
        if needs_login && let Err(error) = connection.greet(request(Method::GET, "/_ping")?).await {
            return Err(self.failure(connection, error).await);
        }
        Ok(connection)
    }

    async fn failure(&self, connection: Connection, error: hyper::Error) -> Error {
        let dialer = connection.dialer.lock().take();
        drop(connection);
        let is_garbled = error.is_parse() || error.to_string().contains("unexpected message");
        let cause = match dialer {
            Some(_) if is_garbled && matches!(self.address, Address::Ssh { .. }) => {
                Some("the login prints text of its own; keep its start-up files quiet".into())
            }
            _ if is_garbled => Some("what answers is not a Docker engine".into()),
            Some(dialer) => dialer.failure().await.map(|failure| failure.cause),
            None => None,
        };
        let cause = cause.unwrap_or("the connection closed before an answer".into());
        Error::Unreachable(format!("cannot reach {}: {cause}", self.address))
    }

    async fn take_idle(&self) -> Option<Connection> {
        // A connection turns ready a moment after its last body was read. Over SSH that moment
        // is far cheaper than another login.
        let patience = self.address.socket().map_or(10, |_| 0);
        for waited in 0..=patience {
            if waited > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            let mut kept = self.kept.lock();
            kept.retain(|connection| !connection.sender.is_closed());
            match kept
                .iter()
                .position(|connection| connection.sender.is_ready())
            {
                Some(index) => return Some(kept.swap_remove(index)),
                None if kept.is_empty() => break,
                None => {}
            }
        }
        None
    }

    fn keep(&self, connection: Connection) {
        let mut kept = self.kept.lock();
        let mut idle = 0;
        kept.retain(|connection| {
            idle += usize::from(connection.sender.is_ready());
            idle < MAX_IDLE || !connection.sender.is_ready()
        });
        kept.push(Connection {
            was_kept: true,
            ..connection
        });
    }
}

impl Connection {
    /// Returns once the login is over, whatever the engine makes of the request.
    async fn greet(&mut self, ping: Request<Payload>) -> hyper::Result<()> {
        let response = self.sender.send_request(ping).await?;
        response.into_body().collect().await?;
        self.sender.ready().await
    }
}

fn request(method: Method, path: &str) -> Result<Request<Payload>> {
    let request = Request::builder().method(method).uri(path);
    // The engine asks for this type where it expects JSON, and ignores it elsewhere.
    let request = request
        .header("Host", "docker")
        .header("Content-Type", "application/json");
    let request = request.body(Payload::default());
    request.map_err(Error::failed)
}
