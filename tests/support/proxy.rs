//! A socket in front of a real engine that records chosen requests and keeps them from it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use regex::bytes::Regex;

use super::Case;

static REQUEST_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"((POST|PUT|DELETE) /\S*|GET /\S*/archive\?\S*) HTTP/1\.").unwrap()
});

static DIFF_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"GET /\S*/changes HTTP/1\.").unwrap());

#[derive(Clone, Copy)]
pub enum Handling {
    Refuse,
    /// Never answers.
    Hold,
    HangUp,
    /// Answers with a tar that holds nothing, as an engine does that can read no file.
    EmptyTar,
}

pub struct Proxy {
    host: String,
    caught: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `catches` sees the first line of each request that may change something, or that fetches files.
    pub fn start(
        case: &Case,
        handling: Handling,
        catches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Proxy {
        Proxy::watching(case, &REQUEST_LINE, handling, catches)
    }

    /// Never answers a request for a container's changed files while `is_slow` says so.
    pub fn holding_diffs(case: &Case, is_slow: impl Fn() -> bool + Send + Sync + 'static) -> Proxy {
        Proxy::watching(case, &DIFF_LINE, Handling::Hold, move |_| is_slow())
    }

    fn watching(
        case: &Case,
        requests: &'static Regex,
        handling: Handling,
        catches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Proxy {
        let path = case.home().join("proxy.sock");
        let listener = UnixListener::bind(&path).unwrap();
        let socket = case.lab().socket().to_owned();
        let caught = Arc::<Mutex<Vec<String>>>::default();
        let record = caught.clone();
        let catch = Arc::new(move |line: &str| {
            let is_caught = catches(line);
            record
                .lock()
                .unwrap()
                .extend(is_caught.then(|| line.into()));
            is_caught
        });
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let engine = UnixStream::connect(&socket).unwrap();
                let catch = catch.clone();
                thread::spawn(move || relay(client, engine, requests, handling, &*catch));
            }
        });
        let host = format!("unix://{}", path.display());
        Proxy { host, caught }
    }

    /// dtool, reaching the engine through this proxy.
    pub fn dtool(&self, case: &Case, arguments: &[&str]) -> Command {
        let mut dtool = case.dtool(arguments);
        dtool.env("DOCKER_HOST", &self.host);
        dtool
    }

    /// The requests caught since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.caught.lock().unwrap())
    }
}

fn relay(
    mut client: UnixStream,
    mut engine: UnixStream,
    requests: &Regex,
    handling: Handling,
    catch: &dyn Fn(&str) -> bool,
) -> io::Result<()> {
    let mut answers = engine.try_clone()?;
    let mut back = client.try_clone()?;
    thread::spawn(move || {
        let _ = io::copy(&mut answers, &mut back);
        back.shutdown(Shutdown::Both)
    });
    // Clients write a request's head in one piece.
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let bytes = &buffer[..length];
        let mut lines = requests.find_iter(bytes);
        if !lines.any(|line| catch(&String::from_utf8_lossy(line.as_bytes()))) {
            engine.write_all(bytes)?;
            continue;
        }
        match handling {
            Handling::Refuse => {
                client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")?
            }
            Handling::EmptyTar => {
                client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1024\r\n\r\n")?;
                client.write_all(&[0; 1024])?
            }
            Handling::Hold => {}
            Handling::HangUp => return client.shutdown(Shutdown::Both),
        }
    }
    engine.shutdown(Shutdown::Write)
}
