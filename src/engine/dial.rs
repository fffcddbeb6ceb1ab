//! A byte stream to an engine: its socket, or a program that runs `docker system dial-stdio`.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::{ChildStderr, Command};
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::address::Address;
use super::process::Child;
use crate::base::{Error, Result, plain_line, truncate};
use crate::syntax::quote;

pub struct Wire {
    pub read: Box<dyn AsyncRead + Send + Unpin>,
    pub write: Box<dyn AsyncWrite + Send + Unpin>,
    pub dialer: Option<Dialer>,
}

/// The program at the other end of a wire, which dies with this value.
pub struct Dialer {
    child: Child,
    complaints: JoinHandle<String>,
}

/// Why a dialer gave up.
pub struct Failure {
    pub cause: String,
    /// The link itself broke, as opposed to the program at its far end.
    pub is_link: bool,
}

/// Host keys, identities and proxies are left to the user's own configuration.
const SSH_OPTIONS: [&str; 10] = [
    // Never prompt, and notice a dead peer before a read's deadline.
    "-oBatchMode=yes",
    "-oConnectTimeout=8",
    "-oServerAliveInterval=5",
    // A master would outlive dtool, or take the user's own logins along when it ends.
    "-oControlMaster=no",
    // Undo what is meant for interactive logins.
    "-T",
    "-oClearAllForwardings=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
];
/// These undo an alias that is meant for tunnels. OpenSSH before 8.7 refuses them.
const NEWER_SSH_OPTIONS: [&str; 3] = [
    "-oSessionType=default",
    "-oStdinNull=no",
    "-oForkAfterAuthentication=no",
];
/// The status with which ssh reports its own errors.
const SSH_FAILED: i32 = 255;
/// How long a dialer may take to end once its output has.
const EXIT_PATIENCE: Duration = Duration::from_secs(3);
const COMPLAINT_BYTES: usize = 16 << 10;

pub async fn dial(address: &Address) -> Result<Wire> {
    let mut command = match address {
        Address::Socket(path) => {
            return connect(path)
                .await
                .map_err(|error| socket_error(path, &error));
        }
        Address::Ssh {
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
                .args(newer_ssh_options().await)
                .args(options)
                .args(["--", destination, &quote(remote)]);
            // The ssh of a ProxyJump gets none of the options. This fails its prompts at once.
            ssh.env("SSH_ASKPASS_REQUIRE", "force")
                .env("SSH_ASKPASS", "false");
            ssh
        }
        Address::Dialed { .. } => {
            let mut docker = Command::new(super::docker_path()?);
            super::address::aim(&mut docker, address);
            docker.args(["system", "dial-stdio"]);
            docker
        }
    };
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = Child::spawn(command.stderr(Stdio::piped()))?;
    let process = &mut child.process;
    match (
        process.stdout.take(),
        process.stdin.take(),
        process.stderr.take(),
    ) {
        (Some(read), Some(write), Some(stderr)) => Ok(Wire {
            read: Box::new(read),
            write: Box::new(write),
            dialer: Some(Dialer {
                child,
                complaints: tokio::spawn(end_of(stderr)),
            }),
        }),
        _ => Err(Error::Unreachable(format!(
            "cannot open pipes to reach {address}"
        ))),
    }
}

/// Asked once, with no connection. `IgnoreUnknown` would displace the user's own, as for `UseKeychain`.
async fn newer_ssh_options() -> &'static [&'static str] {
    static ARE_KNOWN: OnceCell<bool> = OnceCell::const_new();
    let ask = || async {
        let mut ssh = Command::new("ssh");
        ssh.args(NEWER_SSH_OPTIONS).arg("-V").stdin(Stdio::null());
        let said = ssh.kill_on_drop(true).output().await;
        said.map(|it| it.status.success())
    };
    match ARE_KNOWN.get_or_try_init(ask).await {
        Ok(true) => &NEWER_SSH_OPTIONS,
        _ => &[],
    }
}

async fn connect(path: &Path) -> io::Result<Wire> {
    let (read, write) = tokio::net::UnixStream::connect(path).await?.into_split();
    Ok(Wire {
        read: Box::new(read),
        write: Box::new(write),
        dialer: None,
    })
}

fn socket_error(path: &Path, error: &io::Error) -> Error {
    let path = path.display();
    Error::Unreachable(match error.kind() {
        io::ErrorKind::PermissionDenied => format!(
            "no permission to use {path}; add your user to the docker group, then log in again"
        ),
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            format!("no Docker daemon answers at {path}; start Docker, or set DOCKER_HOST")
        }
        _ => format!("cannot reach the Docker daemon at {path}: {error}"),
    })
}

/// Reads all the while, since a talkative ssh would stall on a full pipe.
async fn end_of(mut stderr: ChildStderr) -> String {
    let mut end = Vec::new();
    while let Ok(1..) = stderr.read_buf(&mut end).await {
        end.drain(..end.len().saturating_sub(COMPLAINT_BYTES));
    }
    String::from_utf8_lossy(&end).into_owned()
}

impl Dialer {
    /// Call this once the wire has closed. `None` when the dialer ended well, or not at all.
    pub async fn failure(mut self) -> Option<Failure> {
        let ended = tokio::time::timeout(EXIT_PATIENCE, self.child.process.wait()).await;
        let status = ended.ok()?.ok().filter(|status| !status.success())?;
        let said = tokio::time::timeout(EXIT_PATIENCE, self.complaints).await;
        let cause = said.ok().and_then(|said| explain(&said.ok()?));
        Some(Failure {
            cause: cause.unwrap_or("the connection was lost".into()),
            is_link: status.code().is_none_or(|code| code == SSH_FAILED),
        })
    }
}

/// The cause and the cure, from what ssh or docker said.
fn explain(said: &str) -> Option<String> {
    let is_noise = |line: &str| {
        let starts = ["debug", "Transferred:", "Bytes per second"];
        // After a jump host's own complaint, ssh adds that its unnamed proxy has gone.
        line.is_empty()
            || starts.iter().any(|start| line.starts_with(start))
            || line.starts_with("kex_exchange_identification")
            || line.contains("UNKNOWN port 65535") && line.starts_with("Connection closed")
    };
    let last = said.lines().map(str::trim).rfind(|line| !is_noise(line))?;
    let last = truncate(&plain_line(last), 300);
    let has = |part: &str| last.contains(part);
    Some(if said.contains("IDENTIFICATION HAS CHANGED") {
        "its host key has changed, so ssh refuses it; the user must check the key with ssh".into()
    } else if said.contains("Host key verification failed") {
        "ssh does not know its host key; the user must connect once with ssh and check the key"
            .into()
    } else if has("Permission denied (") {
        format!("{last} dtool cannot type a password; set up a key or an agent")
    } else if has("dial unix") && has("permission denied") {
        "the SSH user has no permission to use Docker there; add it to the docker group".into()
    } else if has("dial unix") || has("Is the docker daemon running") && has("unix://") {
        "no Docker daemon answers there; start Docker on that host".into()
    } else if has("docker") && (has("not found") || has("Unknown command")) {
        "Docker is not installed there, or not on the PATH of ssh commands".into()
    } else {
        last
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_becomes_a_cause_and_a_cure() {
        let dial = "failed to open the raw stream connection: dial unix /run/docker.sock: connect:";
        for (said, expected) in [
            (format!("{dial} permission denied"), "docker group"),
            (format!("{dial} connection refused"), "start Docker"),
            ("zsh:1: command not found: docker".into(), "not installed"),
            (
                "No route to host\ndebug1: Exit status -1".into(),
                "No route",
            ),
        ] {
            assert!(explain(&said).unwrap().contains(expected), "{said}");
        }
    }
}
