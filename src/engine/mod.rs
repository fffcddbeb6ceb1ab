//! All I/O with Docker: the Engine API, the docker CLI, and the hosts that they reach.
//!
//! An [`Engine`] is the client of one Docker daemon, and most modules here add methods to it. Any
//! code may call a method that reads. A method that makes a change for the user takes a
//! [`Cleared`](crate::gate::Cleared) action, which only the gate can create, and does only what
//! that action describes.
//!
//! | Topic | Modules |
//! |---|---|
//! | Finding a daemon | `hosts`, `address`, `docker_config`, `ssh_config` |
//! | Connecting to it | `dial`, `transport`, `api`, `query` |
//! | Reading | `read`, `inspect_cache`, `logs`, `usage`, `archive`, `probe`, `secrets`, `desktop` |
//! | Changing | `change` |
//! | Backups | `backup`, `safe_pause`, `restore`, `create_request`, `helper`, `volume_reader`, `cleanup` |
//! | Running the docker CLI | `programs`, `cli`, `passthrough`, `cli_process`, `proxy` |
//! | Child processes | `process`, `pipe`, `lines`, `pty` |
//! | This machine | `project`, `kernel`, `atomic_file` |

pub mod address;
mod api;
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
mod docker_config;
mod helper;
pub mod hosts;
mod inspect_cache;
pub mod kernel;
pub mod lines;
mod logs;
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
mod restore;
mod safe_pause;
mod secrets;
mod ssh_config;
mod transport;
mod usage;
mod volume_reader;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

pub use address::Address;
pub use api::{ApiVersion, from_json};
pub use atomic_file::AtomicFile;
pub use cli::{Audience, DirectOutput, capture_output};
pub use cli_process::{CliProcess, ExitReason};
pub use create_request::CreateRequest;
pub use helper::{HelperContainers, TOP_DIR};
pub use lines::Stream;
pub use logs::{LogLine, LogSource};
pub use probe::FileInfo;
pub use programs::{docker_command, docker_path, is_compose_1, is_dtool};
pub use project::Project;
pub use proxy::ReadAccess;
pub use query::{Query, filter_pairs, path_segment};
pub use restore::Rewrite;
pub use secrets::SecretScope;
pub use usage::Usage;
pub use volume_reader::MountedVolume;

use crate::base::{Result, hash_key};
use inspect_cache::InspectCache;
use secrets::KnownSecrets;
use transport::Transport;

const MAX_CONCURRENT_SOCKET_REQUESTS: usize = 8;

/// A client of one Docker daemon, with its open connections and what it has cached.
pub struct Engine {
    /// The host's name as the user knows it, such as `local`, an SSH alias or a context.
    pub host: String,
    /// A hash of the address. It identifies the daemon, and is the same in every process.
    pub key: String,
    /// The docker context that leads to the daemon. Buildx stores the selected builder under it.
    context: Option<String>,
    transport: Arc<Transport>,
    /// Started as the watchdog of a docker CLI, and as the cleanup process.
    dtool_binary: PathBuf,
    cached_api_version: Mutex<Option<ApiVersion>>,
    inspect_cache: Mutex<InspectCache>,
    known_secrets: Mutex<KnownSecrets>,
}

impl Engine {
    /// Creates a client. It does not connect before the first request.
    fn new(host: &str, address: Address, dtool_binary: &Path) -> Self {
        Self {
            host: host.into(),
            key: hash_key(&address),
            context: None,
            transport: Arc::new(Transport::new(address)),
            dtool_binary: dtool_binary.into(),
            cached_api_version: Mutex::default(),
            inspect_cache: Mutex::default(),
            known_secrets: Mutex::default(),
        }
    }

    pub fn address(&self) -> &Address {
        &self.transport.address
    }

    /// Whether this is any daemon other than the `local` one on this machine.
    pub fn is_remote(&self) -> bool {
        self.host != hosts::LOCAL || !self.address().is_on_this_machine()
    }

    /// Runs `work` on each item, and returns the results in the order of the items.
    ///
    /// On a Unix socket, several items run at a time. Over SSH or TCP they run one by one, because
    /// each further connection costs a login. Stops at the first error.
    pub async fn for_each_concurrently<I, T, F>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl FnMut(I) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let concurrency = match self.address().socket() {
            Some(_) => MAX_CONCURRENT_SOCKET_REQUESTS,
            None => 1,
        };
        let futures: Vec<F> = items.into_iter().map(work).collect();
        stream::iter(futures)
            .buffered(concurrency)
            .try_collect()
            .await
    }
}
