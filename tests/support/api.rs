//! The engine's HTTP API, raw: for baselines, and for making many objects quickly.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::Lab;
use super::process::TIMEOUT;

impl Lab {
    /// The body of the engine's response, exactly as sent. Panics unless the request succeeds.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: &[u8]) -> String {
        let mut socket = UnixStream::connect(self.socket()).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        // HTTP/1.0 gets a body that is not chunked and ends with the connection.
        let head = format!(
            "{method} {path} HTTP/1.0\r\nHost: docker\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n",
            body.len()
        );
        socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap();
        assert!(status.starts_with('2'), "{method} {path}: {status} {body}");
        body.to_owned()
    }

    #[track_caller]
    pub fn api_get(&self, path: &str) -> Value {
        serde_json::from_str(&self.api("GET", path, b"")).unwrap()
    }
}
