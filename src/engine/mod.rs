//! All I/O with Docker: the engine's API, the docker CLI, and the hosts that they reach.

pub mod address;
mod archive;
mod atomic_file;
mod backup;
mod change;
pub mod cleanup;
mod cli;
mod cli_process;
mod create_request;
mod desktop;
mod dial;
pub mod hosts;
pub mod kernel;
pub mod lines;
mod logs;
mod lull;
mod masking;
mod passthrough;
pub mod pipe;
mod probe;
pub mod process;
mod programs;
pub mod project;
mod proxy;
mod pty;
mod query;
mod read;
mod request_filter;
mod restore;
mod secrets;
mod states;
mod transport;
mod usage;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Response, StatusCode};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use address::Address;
pub use atomic_file::AtomicFile;
pub use backup::HelperContainers;
pub use cli::{Audience, DirectOutput, capture_output};
pub use cli_process::{CliProcess, ExitReason};
pub use create_request::CreateRequest;
pub use lines::Stream;
pub use logs::{LogLine, LogSource};
pub use probe::FileInfo;
pub use programs::{docker_path, docker_with, is_compose_1, is_dtool};
pub use project::Project;
pub use query::{Query, filter_pairs, segment};
pub use request_filter::ReadAccess;
pub use secrets::SecretScope;
pub use usage::Usage;

use crate::base::{Error, Json, Result, drop_nulls, hash_key};
use transport::Transport;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const READ_DEADLINE: Duration = Duration::from_secs(20);

pub struct Engine {
    /// The name under which the host is known.
    pub host: String,
    /// Tells it from any other engine, in any process.
    pub key: String,
    /// The docker context through which it was found. Buildx keeps the chosen builder under that name.
    context: Option<String>,
    transport: Arc<Transport>,
    /// dtool's own, which guards the CLI.
    binary: PathBuf,
    api: Mutex<Option<ApiVersion>>,
    states: states::States,
    vault: secrets::KnownSecrets,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct ApiVersion(pub usize, pub usize);

impl Engine {
    fn new(host: &str, address: Address, binary: &Path) -> Self {
        Self {
            host: host.into(),
            key: hash_key(&address),
            context: None,
            transport: Arc::new(Transport::new(address)),
            binary: binary.into(),
            api: Mutex::default(),
            states: Default::default(),
            vault: Default::default(),
        }
    }

    pub fn address(&self) -> &Address {
        &self.transport.address
    }

    pub fn is_remote(&self) -> bool {
        self.host != hosts::LOCAL || !self.address().is_on_this_machine()
    }

    /// The engine's own version: old engines refuse newer ones, and new engines older ones.
    pub async fn api_version(&self) -> Result<ApiVersion> {
        let known = *self.api.lock();
        match known {
            Some(version) => Ok(version),
            None => Box::pin(self.ping()).await,
        }
    }

    pub async fn ping(&self) -> Result<ApiVersion> {
        let ask = async {
            let response = self.transport.send(Method::GET, "/_ping").await?;
            let header = response.headers().get("api-version").cloned();
            self.body(response).await?;
            if let Some(version) = header.as_ref().and_then(|value| value.to_str().ok()) {
                return Ok(version.to_owned());
            }
            let response = self.transport.send(Method::GET, "/version").await?;
            Ok(parse(&self.body(response).await?)?["ApiVersion"].text())
        };
        let (version, address) = (self.within(CONNECT_DEADLINE, ask).await?, self.address());
        let numbers = (version.split_once('.'))
            .and_then(|(major, minor)| Some(ApiVersion(major.parse().ok()?, minor.parse().ok()?)));
        *self.api.lock() = numbers;
        let stranger = || format!("what answers at {address} is not a Docker engine");
        numbers.ok_or_else(|| Error::Unreachable(stranger()))
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outcome = tokio::time::timeout(deadline, work).await;
        outcome.map_err(|_| self.silent(deadline))?
    }

    fn silent(&self, waited: Duration) -> Error {
        let (address, seconds) = (self.address(), waited.as_secs());
        Error::Unreachable(format!(
            "the engine at {address} gave no answer in {seconds}s; check that it is running"
        ))
    }

    /// A successful response to a read, with its body still to come.
    async fn open(&self, method: Method, path: &str) -> Result<Response<Incoming>> {
        self.open_within(READ_DEADLINE, method, path).await
    }

    async fn open_within(
        &self,
        deadline: Duration,
        method: Method,
        path: &str,
    ) -> Result<Response<Incoming>> {
        match Box::pin(self.open_once(deadline, method.clone(), path)).await {
            // The engine was replaced by another version while dtool ran.
            Err(Error::Failed(message)) if message.starts_with("client version") => {
                Box::pin(self.ping()).await?;
                Box::pin(self.open_once(deadline, method, path)).await
            }
            other => other,
        }
    }

    async fn open_once(
        &self,
        deadline: Duration,
        method: Method,
        path: &str,
    ) -> Result<Response<Incoming>> {
        let ApiVersion(major, minor) = self.api_version().await?;
        let versioned = format!("/v{major}.{minor}{path}");
        let sent = self.transport.send(method, &versioned);
        let response = self.within(deadline, sent).await?;
        tracing::debug!(host = self.host, path, status = %response.status());
        self.successful(response).await
    }

    async fn successful(&self, response: Response<Incoming>) -> Result<Response<Incoming>> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.body(response).await?;
        let mut message = parse(&body).map_or_else(
            |_| String::from_utf8_lossy(&body).trim().to_owned(),
            |json| json["message"].text(),
        );
        if message.is_empty() {
            message = format!("the engine answered {status}");
        }
        Err(match status {
            StatusCode::NOT_FOUND => Error::NotFound(message),
            _ => Error::Failed(message),
        })
    }

    async fn body(&self, response: Response<Incoming>) -> Result<Bytes> {
        let whole = response.into_body().collect().map_err(|_| self.cut_off());
        Ok(self.within(READ_DEADLINE, whole).await?.to_bytes())
    }

    fn cut_off(&self) -> Error {
        Error::Unreachable(format!(
            "the connection to {} was lost in the middle of an answer",
            self.address()
        ))
    }

    pub async fn json(&self, path: &str) -> Result<Value> {
        parse(&self.body(self.open(Method::GET, path).await?).await?)
    }

    pub async fn get<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T> {
        from_json(self.json(path).await?)
    }

    /// Runs `work` on each item, in order: a few at a time on a socket, and one at a time
    /// where each connection costs a login.
    pub async fn for_each_concurrently<I, T, F>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl FnMut(I) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let width = self.address().socket().map_or(1, |_| 8);
        let futures: Vec<F> = items.into_iter().map(work).collect();
        stream::iter(futures).buffered(width).try_collect().await
    }
}

fn parse(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).map_err(unreadable)
}

pub fn from_json<T: DeserializeOwned + Default>(mut value: Value) -> Result<T> {
    drop_nulls(&mut value);
    if value.is_null() {
        Ok(T::default())
    } else {
        serde_json::from_value(value).map_err(unreadable)
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Failed(format!("cannot read the engine's answer: {error}"))
}
