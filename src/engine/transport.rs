//! HTTP over kept connections to one engine.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;

use super::dial::{dial, last_words};
use super::endpoint::Endpoint;
use super::process::Child;
use crate::error::{Error, Result};

const MAX_IDLE: usize = 8;

pub struct Transport {
    pub endpoint: Endpoint,
    kept: Mutex<Vec<Connection>>,
}

struct Connection {
    sender: SendRequest<Empty<Bytes>>,
    /// Shared with the task that drives the connection, so that a body can outlive this value.
    dialer: Arc<tokio::sync::Mutex<Option<Child>>>,
    was_used: bool,
}

impl Transport {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            kept: Mutex::default(),
        }
    }

    /// A read is tried again, once, when a kept connection turns out to be dead. A change is sent
    /// again only if it is certain that it never left.
    pub async fn send(&self, method: Method, path: &str) -> Result<Response<Incoming>> {
        let is_read = method == Method::GET || method == Method::HEAD;
        let request = || {
            let request = Request::builder()
                .method(method.clone())
                .uri(path)
                .header("Host", "docker");
            request.body(Empty::new()).map_err(Error::failed)
        };
        let mut kept = self.take_idle().await;
        loop {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            match connection.sender.try_send_request(request()?).await {
                Ok(response) => {
                    self.keep(connection);
                    return Ok(response);
                }
                Err(error) if connection.was_used && (is_read || error.message().is_some()) => {}
                Err(_) => {
                    let said = match connection.dialer.lock().await.as_mut() {
                        Some(dialer) => last_words(dialer).await,
                        None => None,
                    };
                    let cause = said.unwrap_or("the connection closed before an answer".into());
                    return Err(Error::Unreachable(format!(
                        "cannot reach {}: {cause}",
                        self.endpoint
                    )));
                }
            }
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let wire = dial(&self.endpoint).await?;
        let io = TokioIo::new(tokio::io::join(wire.read, wire.write));
        let (sender, driver) = http1::handshake(io)
            .await
            .map_err(|error| Error::Unreachable(error.to_string()))?;
        let dialer = Arc::new(tokio::sync::Mutex::new(wire.dialer));
        let held = dialer.clone();
        tokio::spawn(async move {
            let _ = driver.await;
            drop(held);
        });
        Ok(Connection {
            sender,
            dialer,
            was_used: false,
        })
    }

    async fn take_idle(&self) -> Option<Connection> {
        // A connection turns ready a moment after its last body was read. Over SSH that moment
        // is far cheaper than another login.
        let patience = if self.endpoint.socket().is_some() {
            0
        } else {
            10
        };
        for waited in 0..=patience {
            if waited > 0 {
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
            let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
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
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept
            .iter()
            .filter(|connection| connection.sender.is_ready())
            .count()
            < MAX_IDLE
        {
            kept.push(Connection {
                was_used: true,
                ..connection
            });
        }
    }
}
