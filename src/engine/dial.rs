//! A byte stream to an engine: its socket, or a program that runs `docker system dial-stdio`.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::Command;

use super::endpoint::Endpoint;
use super::process::Child;
use crate::error::{Error, Result};
use crate::shell::quote;

pub struct Wire {
    pub read: Box<dyn AsyncRead + Send + Unpin>,
    pub write: Box<dyn AsyncWrite + Send + Unpin>,
    /// The program at the other end, which dies with this value.
    pub dialer: Option<Child>,
}

/// Never prompt, notice a dead peer, and undo settings that are meant for interactive logins.
/// Host keys are left to the user's own configuration.
const SSH_OPTIONS: [&str; 7] = [
    "-T",
    "-oBatchMode=yes",
    "-oConnectTimeout=8",
    "-oServerAliveInterval=10",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oForwardAgent=no",
];

pub async fn dial(endpoint: &Endpoint) -> Result<Wire> {
    let mut command = match endpoint {
        Endpoint::Socket(path) => {
            return connect(path)
                .await
                .map_err(|error| socket_error(path, &error));
        }
        Endpoint::Ssh {
            options,
            destination,
            socket,
        } => {
            let host = socket.iter().map(|path| format!("--host=unix://{path}"));
            let remote = ["docker".into()]
                .into_iter()
                .chain(host)
                .chain(["system".into(), "dial-stdio".into()]);
            let mut ssh = Command::new("ssh");
            ssh.args(SSH_OPTIONS)
                .args(options)
                .args(["--", destination, &quote(remote)]);
            ssh.env("SSH_ASKPASS_REQUIRE", "never");
            ssh
        }
        Endpoint::Dialed { .. } => {
            let mut docker = Command::new("docker");
            super::cli::aim(&mut docker, endpoint);
            docker.args(["system", "dial-stdio"]);
            docker
        }
    };
    let mut child = Child::spawn(command.stdin(Stdio::piped()))?;
    match (child.process.stdout.take(), child.process.stdin.take()) {
        (Some(read), Some(write)) => Ok(Wire {
            read: Box::new(read),
            write: Box::new(write),
            dialer: Some(child),
        }),
        _ => Err(Error::Unreachable(format!(
            "cannot open pipes to reach {endpoint}"
        ))),
    }
}

#[cfg(unix)]
async fn connect(path: &Path) -> io::Result<Wire> {
    let (read, write) = tokio::net::UnixStream::connect(path).await?.into_split();
    Ok(Wire {
        read: Box::new(read),
        write: Box::new(write),
        dialer: None,
    })
}

#[cfg(not(unix))]
async fn connect(_: &Path) -> io::Result<Wire> {
    Err(io::ErrorKind::Unsupported.into())
}

fn socket_error(path: &Path, error: &io::Error) -> Error {
    let path = path.display();
    Error::Unreachable(match error.kind() {
        io::ErrorKind::PermissionDenied => format!(
            "no permission to use {path}; add your user to the docker group, then log in again"
        ),
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            format!("no Docker engine answers at {path}; start Docker, or set DOCKER_HOST")
        }
        _ => format!("cannot reach the Docker engine at {path}: {error}"),
    })
}

/// What a dialer that gave up said about it.
pub async fn last_words(dialer: &mut Child) -> Option<String> {
    let mut bytes = Vec::new();
    let mut stderr = dialer.process.stderr.take()?.take(64 << 10);
    // On a timeout, what was read so far is still the best account.
    let _ = tokio::time::timeout(Duration::from_millis(500), stderr.read_to_end(&mut bytes)).await;
    let text = String::from_utf8_lossy(&bytes);
    let last = text.lines().map(str::trim).rfind(|line| !line.is_empty())?;
    Some(if text.contains("IDENTIFICATION HAS CHANGED") {
        "its host key has changed, so ssh refuses it; the user must check the key with ssh".into()
    } else if text.contains("Host key verification failed") {
        "ssh does not know its host key; the user must connect once with ssh and check the key"
            .into()
    } else if last.contains("Permission denied (") {
        format!("{last} dtool cannot type a password; set up a key or an agent")
    } else if last.contains("docker") && last.contains("not found") {
        "Docker is not installed there, or not on the PATH of ssh commands".into()
    } else {
        crate::text::cut(last, 300)
    })
}
