//! One request to the app, from this machine or from inside its container.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::syntax::quote;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    Answered(u16),
    NotHttp,
    /// Docker's proxy accepts connections before the app does.
    Silent,
    /// Not even the proxy is there.
    Unreachable,
}

/// `GET /` on this machine's loopback.
pub async fn fetch(port: u16, patience: Duration) -> Probe {
    let exchange = async {
        let Ok(mut stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else {
            return Ok(Probe::Unreachable);
        };
        stream.write_all(request(port).as_bytes()).await?;
        let mut start = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut start).await?;
        let status = status_in(&String::from_utf8_lossy(&start));
        std::io::Result::Ok(status.map_or(Probe::NotHttp, Probe::Answered))
    };
    match tokio::time::timeout(patience, exchange).await {
        Ok(Ok(probe)) => probe,
        _ => Probe::Silent,
    }
}

/// A line that prints the start of the answer to `GET /`. Debian's images have bash, and Alpine's wget.
pub fn fetch_inside(container_id: &str, port: u16) -> String {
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

/// The status in the first line that starts an HTTP answer.
pub fn status_in(text: &str) -> Option<u16> {
    text.lines().find_map(|line| {
        let mut words = line.trim().strip_prefix("HTTP/")?.split_whitespace();
        words.nth(1)?.parse().ok()
    })
}

/// Whether a program on this machine listens on the port. macOS lets the two addresses be bound side by side.
pub fn is_held(port: u16) -> bool {
    let bind = |address: Ipv4Addr| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((address, port).into())
    };
    [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED]
        .into_iter()
        .any(|address| bind(address).is_err_and(|error| error.kind() == ErrorKind::AddrInUse))
}
