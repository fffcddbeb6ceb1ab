//! Whether an app answers, and where it listens if it does not.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

const PATIENCE: Duration = Duration::from_secs(5);

/// The status of `GET /`. Docker's proxy accepts connections before the app does, so only an answer counts.
pub async fn http_status(port: u16) -> Option<u16> {
    let exchange = async {
        let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", port))
            .await
            .ok()?;
        stream.write_all(format!("GET / HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAccept: */*\r\nConnection: close\r\n\r\n").as_bytes()).await.ok()?;
        let mut start = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut start).await.ok()?;
        str::from_utf8(&start)
            .ok()?
            .strip_prefix("HTTP/")?
            .split_once(' ')?
            .1
            .parse()
            .ok()
    };
    tokio::time::timeout(PATIENCE, exchange).await.ok()?
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub port: u16,
    pub is_loopback: bool,
}

/// The listening sockets in the text of `/proc/net/tcp` and `tcp6`.
pub fn listeners(table: &str) -> Vec<Listener> {
    const LISTEN: &str = "0A";
    const DOCKER_DNS: &str = "0B00007F";
    let listener = |row: &str| {
        let [_, local, _, LISTEN, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (address, port) = local
            .split_once(':')
            .filter(|(address, _)| *address != DOCKER_DNS)?;
        let is_loopback =
            address.ends_with("00007F") || address == "00000000000000000000000001000000";
        Some(Listener {
            port: u16::from_str_radix(port, 16).ok()?,
            is_loopback,
        })
    };
    let mut listeners: Vec<Listener> = table.lines().filter_map(listener).collect();
    listeners.sort();
    listeners.dedup();
    listeners
}
