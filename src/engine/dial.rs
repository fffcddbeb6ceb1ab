//! Opens a byte stream to a daemon.
//!
//! dtool connects to a Unix socket itself. For any other address it starts a *dialer*: a child
//! process that runs `docker system dial-stdio`, through ssh or locally, and whose stdin and stdout
//! are the stream. If a dialer fails, its stderr is turned into advice for the user.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::UnixStream;
use tokio::process::{ChildStderr, Command};
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::address::Address;
use super::process::Child;
use super::programs::docker_path;
use crate::base::{Error, Result, plain_line, truncate};
use crate::syntax::quote;

/// Host keys, identities and proxies are left to the user's own configuration.
const SSH_OPTIONS: [&str; 10] = [
    // Never prompt, and notice a dead peer before a read times out.
    "-oBatchMode=yes",
    "-oConnectTimeout=8",
    "-oServerAliveInterval=5",
    // A control master would outlive dtool, or close the user's own sessions when it ends.
    "-oControlMaster=no",
    // Turn off settings that are meant for interactive logins.
    "-T",
    "-oClearAllForwardings=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
];
/// These turn off the settings of an alias that is meant for tunnels. OpenSSH before 8.7 refuses them.
const NEWER_SSH_OPTIONS: [&str; 3] = [
    "-oSessionType=default",
    "-oStdinNull=no",
    "-oForkAfterAuthentication=no",
];
/// The exit status with which ssh reports its own errors.
const SSH_ERROR_STATUS: i32 = 255;
/// How long a dialer may take to exit once its output has closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const STDERR_TAIL_BYTES: usize = 16 << 10;

pub struct DaemonStream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// `None` for a Unix socket.
    pub dialer: Option<Dialer>,
}

/// The process behind a stream. Dropping this value kills it.
pub struct Dialer {
    child: Child,
    stderr_tail: JoinHandle<String>,
}

pub struct DialerFailure {
    /// A message for the user.
    pub cause: String,
    /// The link itself broke, as opposed to the program at its far end.
    pub is_link_failure: bool,
}

/// Opens a stream. With a dialer, this returns before the connection is made, so a failure shows
/// only when the stream closes.
pub async fn dial(address: &Address) -> Result<DaemonStream> {
    match address {
        Address::Socket(path) => connect_socket(path).await,
        Address::Ssh {
            options,
            destination,
            socket,
        } => {
            let ssh = ssh_command(options, destination, socket.as_deref()).await;
            spawn_dialer(ssh, address)
        }
        Address::Dialed { .. } => {
            let mut docker = Command::new(docker_path()?);
            address.set_docker_env(&mut docker);
            docker.args(["system", "dial-stdio"]);
            spawn_dialer(docker, address)
        }
    }
}

async fn connect_socket(path: &Path) -> Result<DaemonStream> {
    let stream = UnixStream::connect(path)
        .await
        .map_err(|error| socket_error(path, &error))?;
    let (reader, writer) = stream.into_split();
    Ok(DaemonStream {
        reader: Box::new(reader),
        writer: Box::new(writer),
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

async fn ssh_command(options: &[String], destination: &str, socket: Option<&str>) -> Command {
    let mut remote_command = vec!["docker".to_owned()];
    if let Some(path) = socket {
        remote_command.push(format!("--host=unix://{path}"));
    }
    remote_command.extend(["system".into(), "dial-stdio".into()]);

    let newer_options = supported_newer_ssh_options().await;
    let mut ssh = Command::new("ssh");
    ssh.args(SSH_OPTIONS)
        .args(newer_options)
        .args(options)
        .args(["--", destination, &quote(remote_command)]);
    // The ssh of a ProxyJump gets none of the options. This makes its prompts fail at once.
    ssh.env("SSH_ASKPASS_REQUIRE", "force")
        .env("SSH_ASKPASS", "false");
    ssh
}

/// Returns [`NEWER_SSH_OPTIONS`] if the installed ssh accepts them. It is asked once, without connecting.
///
/// Passing `IgnoreUnknown` instead would replace the user's own setting, which may cover `UseKeychain`.
async fn supported_newer_ssh_options() -> &'static [&'static str] {
    static ARE_SUPPORTED: OnceCell<bool> = OnceCell::const_new();
    let try_options = || async {
        let mut ssh = Command::new("ssh");
        ssh.args(NEWER_SSH_OPTIONS).arg("-V").stdin(Stdio::null());
        let output = ssh.kill_on_drop(true).output().await;
        output.map(|output| output.status.success())
    };
    match ARE_SUPPORTED.get_or_try_init(try_options).await {
        Ok(true) => &NEWER_SSH_OPTIONS,
        _ => &[],
    }
}

fn spawn_dialer(mut command: Command, address: &Address) -> Result<DaemonStream> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = Child::spawn(&mut command)?;

    let no_pipes = || Error::Unreachable(format!("cannot open pipes to reach {address}"));
    let stdout = child.process.stdout.take().ok_or_else(no_pipes)?;
    let stdin = child.process.stdin.take().ok_or_else(no_pipes)?;
    let stderr = child.process.stderr.take().ok_or_else(no_pipes)?;
    Ok(DaemonStream {
        reader: Box::new(stdout),
        writer: Box::new(stdin),
        dialer: Some(Dialer {
            child,
            stderr_tail: tokio::spawn(read_tail(stderr)),
        }),
    })
}

/// Returns the end of stderr. It is read all the time, since a verbose ssh would stall on a full pipe.
async fn read_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::new();
    while let Ok(1..) = stderr.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&tail).into_owned()
}

impl Dialer {
    /// Returns why the dialer failed. Call this once the stream has closed.
    ///
    /// Returns `None` if the dialer exited successfully, or has not exited in time.
    pub async fn failure(mut self) -> Option<DialerFailure> {
        let exit = tokio::time::timeout(EXIT_TIMEOUT, self.child.process.wait()).await;
        let Ok(Ok(status)) = exit else {
            return None;
        };
        if status.success() {
            return None;
        }

        let cause = match tokio::time::timeout(EXIT_TIMEOUT, self.stderr_tail).await {
            Ok(Ok(stderr)) => explain_failure(&stderr),
            _ => None,
        };
        Some(DialerFailure {
            cause: cause.unwrap_or("the connection was lost".into()),
            is_link_failure: status.code().is_none_or(|code| code == SSH_ERROR_STATUS),
        })
    }
}

/// Turns the stderr of ssh or docker into a cause and a remedy.
///
/// An unknown error gives its last meaningful line. Returns `None` if there is no such line.
fn explain_failure(stderr: &str) -> Option<String> {
    let last = stderr
        .lines()
        .map(str::trim)
        .rfind(|line| !is_noise(line))?;
    let last = truncate(&plain_line(last), 300);
    let has = |part: &str| last.contains(part);

    let explanation = if stderr.contains("IDENTIFICATION HAS CHANGED") {
        "its host key has changed, so ssh refuses it; the user must check the key with ssh".into()
    } else if stderr.contains("Host key verification failed") {
        "ssh does not know its host key; the user must connect once with ssh and check the key"
            .into()
    } else if has("Permission denied (") {
        format!("{last} dtool cannot type a password; set up a key or an agent")
    } else if has("dial unix") && has("permission denied") {
        "the SSH user has no permission to use Docker there; add it to the docker group".into()
    } else if has("dial unix") || (has("Is the docker daemon running") && has("unix://")) {
        "no Docker daemon answers there; start Docker on that host".into()
    } else if has("docker") && (has("not found") || has("Unknown command")) {
        "Docker is not installed there, or not on the PATH of ssh commands".into()
    } else {
        last
    };
    Some(explanation)
}

/// Whether a line of ssh's stderr says nothing about the cause of a failure.
fn is_noise(line: &str) -> bool {
    let verbose_prefixes = ["debug", "Transferred:", "Bytes per second"];
    let is_verbose_output = verbose_prefixes
        .iter()
        .any(|prefix| line.starts_with(prefix));
    // After a jump host's own error, ssh adds that its unnamed proxy has closed the connection.
    let is_proxy_closed = line.starts_with("kex_exchange_identification")
        || (line.starts_with("Connection closed") && line.contains("UNKNOWN port 65535"));
    line.is_empty() || is_verbose_output || is_proxy_closed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stderr_becomes_a_cause_and_a_remedy() {
        let dial = "failed to open the raw stream connection: dial unix /run/docker.sock: connect:";
        for (stderr, expected) in [
            (format!("{dial} permission denied"), "docker group"),
            (format!("{dial} connection refused"), "start Docker"),
            ("zsh:1: command not found: docker".into(), "not installed"),
            (
                "No route to host\ndebug1: Exit status -1".into(),
                "No route",
            ),
        ] {
            assert!(
                explain_failure(&stderr).unwrap().contains(expected),
                "{stderr}"
            );
        }
    }
}
