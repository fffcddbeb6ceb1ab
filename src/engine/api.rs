//! Sends requests to the Engine API: picks the API version, applies timeouts, and turns error
//! responses into errors.
//!
//! Paths are passed without the `/v1.NN` prefix. If the connection breaks while a change is under
//! way, the error says that the outcome is unknown, and the request is not repeated.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{TryFutureExt, TryStreamExt};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::Engine;
use super::transport::RequestBody;
use crate::base::{Error, Json, Result, drop_nulls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Long enough for a large in-memory cache to save its data.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(120);
const UPLOAD_CHUNK_BYTES: usize = 256 << 10;

/// The major and minor version of the Engine API.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct ApiVersion(pub usize, pub usize);

impl ApiVersion {
    fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    fn prefix_path(self, path: &str) -> String {
        let Self(major, minor) = self;
        format!("/v{major}.{minor}{path}")
    }
}

impl Engine {
    /// Returns the daemon's API version, asking for it only the first time.
    ///
    /// Every request uses this version, because old daemons refuse newer versions and new daemons
    /// refuse older ones.
    pub async fn api_version(&self) -> Result<ApiVersion> {
        let cached = *self.cached_api_version.lock();
        match cached {
            Some(version) => Ok(version),
            None => Box::pin(self.ping()).await,
        }
    }

    /// Asks the daemon for its API version and caches it.
    ///
    /// Fails with [`Error::Unreachable`] if nothing answers, or if it is not a Docker daemon.
    pub async fn ping(&self) -> Result<ApiVersion> {
        let reported = self
            .with_timeout(CONNECT_TIMEOUT, self.request_api_version())
            .await?;
        let version = ApiVersion::parse(&reported);
        *self.cached_api_version.lock() = version;

        version.ok_or_else(|| {
            let address = self.address();
            Error::Unreachable(format!("what answers at {address} is not a Docker engine"))
        })
    }

    async fn request_api_version(&self) -> Result<String> {
        let response = self.transport.send(Method::GET, "/_ping").await?;
        let header = response.headers().get("api-version").cloned();
        self.read_body(response).await?;
        if let Some(version) = header.as_ref().and_then(|value| value.to_str().ok()) {
            return Ok(version.to_owned());
        }

        let response = self.transport.send(Method::GET, "/version").await?;
        let body = self.read_body(response).await?;
        Ok(parse_json(&body)?["ApiVersion"].text())
    }

    /// Sends a GET request and returns the response as JSON.
    pub async fn json(&self, path: &str) -> Result<Value> {
        let response = self.send_read(Method::GET, path).await?;
        parse_json(&self.read_body(response).await?)
    }

    /// Sends a GET request and deserializes the response with [`from_json`].
    pub async fn get<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T> {
        from_json(self.json(path).await?)
    }

    /// Sends a GET or HEAD request. Returns a successful response whose body is still unread.
    pub(super) async fn send_read(&self, method: Method, path: &str) -> Result<Response<Incoming>> {
        self.send_read_with_timeout(READ_TIMEOUT, method, path)
            .await
    }

    /// Like [`Self::send_read`], but waits for the response headers for the given time.
    pub(super) async fn send_read_with_timeout(
        &self,
        timeout: Duration,
        method: Method,
        path: &str,
    ) -> Result<Response<Incoming>> {
        match Box::pin(self.send_read_once(timeout, method.clone(), path)).await {
            // The daemon was replaced by another version while dtool was running.
            Err(Error::Failed(message)) if message.starts_with("client version") => {
                Box::pin(self.ping()).await?;
                Box::pin(self.send_read_once(timeout, method, path)).await
            }
            result => result,
        }
    }

    async fn send_read_once(
        &self,
        timeout: Duration,
        method: Method,
        path: &str,
    ) -> Result<Response<Incoming>> {
        let versioned_path = self.api_version().await?.prefix_path(path);
        let request = self.transport.send(method, &versioned_path);
        let response = self.with_timeout(timeout, request).await?;
        tracing::debug!(host = self.host, path, status = %response.status());
        self.check_status(response).await
    }

    /// Sends a change with a JSON body, or with no body if `json` is null. Returns the response body.
    ///
    /// This is for requests that bollard's models would alter, and for those of backup and restore.
    pub(super) async fn send_change(
        &self,
        method: Method,
        path: &str,
        json: &Value,
    ) -> Result<Bytes> {
        let request = self.send_with_body(method, path, json_body(json));
        self.with_timeout(CHANGE_TIMEOUT, request).await
    }

    /// Posts JSON, and returns a successful response whose body is still unread.
    pub(super) async fn send_for_stream(
        &self,
        path: &str,
        json: &Value,
    ) -> Result<Response<Incoming>> {
        let path = self.api_version().await?.prefix_path(path);
        let request = self
            .transport
            .send_with_body(Method::POST, &path, json_body(json));
        let response = self.with_timeout(READ_TIMEOUT, request).await?;
        self.check_status(response).await
    }

    /// Streams `content` as the body of a request, with no timeout. Returns the response body.
    pub(super) async fn upload(
        &self,
        method: Method,
        path: &str,
        content: impl AsyncRead + Send + Sync + 'static,
    ) -> Result<Bytes> {
        let frames = ReaderStream::with_capacity(content, UPLOAD_CHUNK_BYTES).map_ok(Frame::data);
        let body = BodyExt::boxed(StreamBody::new(frames));
        self.send_with_body(method, path, body).await
    }

    async fn send_with_body(&self, method: Method, path: &str, body: RequestBody) -> Result<Bytes> {
        let path = self.api_version().await?.prefix_path(path);
        let sent = self.transport.send_with_body(method, &path, body).await;
        let response = self
            .check_status(sent.map_err(Error::outcome_unknown)?)
            .await?;

        let received = response.into_body().collect().await;
        Ok(received.map_err(Error::outcome_unknown)?.to_bytes())
    }

    /// Turns an error response into an error with the daemon's message. A 404 is [`Error::NotFound`].
    async fn check_status(&self, response: Response<Incoming>) -> Result<Response<Incoming>> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }

        let body = self.read_body(response).await?;
        let mut message = match parse_json(&body) {
            Ok(json) => json["message"].text(),
            Err(_) => String::from_utf8_lossy(&body).trim().to_owned(),
        };
        if message.is_empty() {
            message = format!("the engine answered {status}");
        }
        match status {
            StatusCode::NOT_FOUND => Err(Error::NotFound(message)),
            _ => Err(Error::Failed(message)),
        }
    }

    pub(super) async fn read_body(&self, response: Response<Incoming>) -> Result<Bytes> {
        let body = response
            .into_body()
            .collect()
            .map_err(|_| self.connection_lost_error());
        Ok(self.with_timeout(READ_TIMEOUT, body).await?.to_bytes())
    }

    /// Fails with [`Error::Unreachable`] if `work` does not finish in time.
    pub(super) async fn with_timeout<T>(
        &self,
        timeout: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match tokio::time::timeout(timeout, work).await {
            Ok(result) => result,
            Err(_) => Err(self.timeout_error(timeout)),
        }
    }

    pub(super) fn timeout_error(&self, waited: Duration) -> Error {
        let address = self.address();
        let seconds = waited.as_secs();
        Error::Unreachable(format!(
            "the engine at {address} gave no answer in {seconds}s; check that it is running"
        ))
    }

    pub(super) fn connection_lost_error(&self) -> Error {
        Error::Unreachable(format!(
            "the connection to {} was lost in the middle of an answer",
            self.address()
        ))
    }
}

/// Null stands for no body.
fn json_body(json: &Value) -> RequestBody {
    let text = if json.is_null() {
        String::new()
    } else {
        json.to_string()
    };
    Full::new(Bytes::from(text))
        .map_err(io::Error::other)
        .boxed()
}

pub(super) fn parse_json(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).map_err(invalid_response)
}

/// Deserializes JSON from the daemon. A null field counts as absent, and a null value as the default.
pub fn from_json<T: DeserializeOwned + Default>(mut value: Value) -> Result<T> {
    drop_nulls(&mut value);
    if value.is_null() {
        Ok(T::default())
    } else {
        serde_json::from_value(value).map_err(invalid_response)
    }
}

pub(super) fn invalid_response(error: serde_json::Error) -> Error {
    Error::Failed(format!("cannot read the engine's answer: {error}"))
}
