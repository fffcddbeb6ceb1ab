//! A private socket through which the docker CLI reaches an engine for the length of one command.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

use super::address::Address;
use super::dial::{Wire, dial};
use super::request_filter::RequestFilter;
use super::transport::Transport;
use super::{masking, request_filter};
use crate::base::{Error, Result};
use crate::text::mask::Masker;

#[derive(Clone)]
pub enum ProxyMode {
    /// Reads only. With a masker, secrets are masked before the CLI's templates can see them.
    Reading(Option<Arc<Masker>>),
    /// Answers nothing until [`Proxy::release`] makes it `Reading`.
    Held,
    /// Reads, and the removal of what was cleared.
    Fenced(Arc<RequestFilter>),
    /// Bytes as they are, over dtool's own way to the host.
    Plain,
}

pub struct Proxy {
    pub socket: PathBuf,
    /// Why the way to the engine broke, once it has.
    outage: watch::Receiver<Option<Error>>,
    mode: watch::Sender<ProxyMode>,
    server: tokio::task::JoinHandle<()>,
    _folder: tempfile::TempDir,
}

impl Proxy {
    pub fn open(transport: Arc<Transport>, mode: ProxyMode) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let failed = |error: std::io::Error| {
            Error::Failed(format!(
                "cannot open a socket in the temporary directory: {error}"
            ))
        };
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("dtool-")
            .permissions(private)
            .tempdir()
            .map_err(failed)?;
        let socket = folder.path().join("docker.sock");
        let listener = tokio::net::UnixListener::bind(&socket).map_err(failed)?;
        let (report, outage) = watch::channel(None);
        let (mode, mut chosen) = watch::channel(mode);
        let server = tokio::spawn(async move {
            let Ok(mode) = chosen
                .wait_for(|it| !matches!(it, ProxyMode::Held))
                .await
                .map(|it| it.clone())
            else {
                return;
            };
            let mut clients = tokio::task::JoinSet::new();
            // After a outage every connection is closed, so that the CLI can send nothing again.
            loop {
                tokio::select! {
                    biased;
                    Some(ended) = clients.join_next() => if let Ok(Err((error, _client))) = ended {
                        report.send_replace(Some(error));
                        break;
                    },
                    accepted = listener.accept() => {
                        let Ok((client, _)) = accepted else { break };
                        clients.spawn(serve(client, transport.clone(), mode.clone()));
                    }
                }
            }
        });
        Ok(Self {
            socket,
            outage,
            mode,
            server,
            _folder: folder,
        })
    }

    pub fn release(&self, masker: Arc<Masker>) {
        if matches!(*self.mode.borrow(), ProxyMode::Held) {
            self.mode.send_replace(ProxyMode::Reading(Some(masker)));
        }
    }

    /// Runs the CLI's `work` until the way to the engine breaks. The CLI cannot be left to tell:
    /// it takes a cut `exec` for one that succeeded.
    pub async fn watch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut outage = self.outage.clone();
        let lost = async move { outage.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            biased;
            Some(error) = lost => Err(error),
            ended = work => ended,
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Fails with the client's connection still open, so that the outage is known before the CLI acts on it.
async fn serve<C>(
    mut client: C,
    transport: Arc<Transport>,
    mode: ProxyMode,
) -> std::result::Result<(), (Error, C)>
where
    C: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let service = hyper::service::service_fn(|request| async {
        Ok::<_, Infallible>(match &mode {
            ProxyMode::Fenced(fence) => request_filter::answer(request, &transport, fence).await,
            ProxyMode::Reading(masker) => {
                masking::answer(request, &transport, masker.as_ref()).await
            }
            ProxyMode::Plain | ProxyMode::Held => masking::answer(request, &transport, None).await,
        })
    });
    if !matches!(mode, ProxyMode::Plain) {
        let server = hyper::server::conn::http1::Builder::new();
        let _ = server.serve_connection(TokioIo::new(client), service).await;
    } else if let Err(cause) = pass_on(&mut client, &transport.address).await {
        return Err((Error::outcome_unknown(cause), client));
    }
    Ok(())
}

async fn pass_on(client: impl AsyncRead + AsyncWrite, address: &Address) -> Result<()> {
    let Wire {
        mut read,
        mut write,
        dialer,
    } = dial(address).await?;
    let (mut from_client, mut to_client) = tokio::io::split(client);
    // A pipe can be half closed only by dropping it, and exec waits for that.
    let upstream = async move {
        let _ = tokio::io::copy(&mut from_client, &mut write).await;
        drop(write);
        std::future::pending().await
    };
    let received = tokio::select! {
        never = upstream => never,
        received = tokio::io::copy(&mut read, &mut to_client) => received,
    };
    // An error here is the CLI's own hanging up.
    if let (Ok(count), Some(dialer)) = (received, dialer)
        && let Some(failure) = dialer.failure().await
        && (failure.is_link || count == 0)
    {
        return Err(Error::Unreachable(format!("{address}: {}", failure.cause)));
    }
    let _ = to_client.shutdown().await;
    Ok(())
}
