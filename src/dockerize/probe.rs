//! Sends `GET /` to the app, from this machine or from within its container.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::syntax::quote;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProbeResult {
    /// Holds the HTTP status.
    Answered(u16),
    NotHttp,
    /// The connection was accepted, but nothing came back. Docker's proxy accepts before the app does.
    NoAnswer,
    /// Not even Docker's proxy is listening.
    Refused,
}

/// Sends the request to a port on this machine's loopback.
pub async fn get(port: u16, timeout: Duration) -> ProbeResult {
    match tokio::time::timeout(timeout, exchange(port)).await {
        Ok(Ok(result)) => result,
        _ => ProbeResult::NoAnswer,
    }
}

async fn exchange(port: u16) -> io::Result<ProbeResult> {
    let Ok(mut stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else {
        return Ok(ProbeResult::Refused);
    };
    stream.write_all(request(port).as_bytes()).await?;
    let mut status_line = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut status_line).await?;
    let status = parse_status(&String::from_utf8_lossy(&status_line));
    Ok(status.map_or(ProbeResult::NotHttp, ProbeResult::Answered))
}

/// Returns a `docker exec` line that sends the request and prints the start of the response.
///
/// It uses bash, which Debian's images have, or else wget, which Alpine's have.
pub fn exec_get_command(container_id: &str, port: u16) -> String {
    let request = request(port).replace("\r\n", r"\r\n");
    let with_bash = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{port} && printf \"{request}\" >&3 && read -rt 10 line <&3 && echo $line"
    );
    let script = format!(
        "if command -v bash; then bash -c '{with_bash}'; else timeout 10 wget -qS -O /dev/null http://127.0.0.1:{port}/ 2>&1; fi"
    );
    quote(["docker", "exec", container_id, "sh", "-c", &script])
}

fn request(port: u16) -> String {
    format!("GET / HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAccept: */*\r\nConnection: close\r\n\r\n")
}

/// Returns the status from the first HTTP status line in `text`.
pub fn parse_status(text: &str) -> Option<u16> {
    text.lines().find_map(|line| {
        let mut words = line.trim().strip_prefix("HTTP/")?.split_whitespace();
        words.nth(1)?.parse().ok()
    })
}

/// Whether a program on this machine listens on the port. Both addresses are tried, since macOS lets
/// them be bound side by side.
pub fn is_port_in_use(port: u16) -> bool {
    let bind = |address: Ipv4Addr| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((address, port).into())
    };
    [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED]
        .into_iter()
        .any(|address| bind(address).is_err_and(|error| error.kind() == ErrorKind::AddrInUse))
}
