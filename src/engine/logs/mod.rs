//! Reads the log of a container or a swarm task, as whole lines with their timestamps.

mod decoder;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::Method;
use hyper::body::Incoming;

use super::lines::Stream;
use super::{Engine, Query, path_segment};
use crate::base::{Error, Result};
use crate::model::Container;
use decoder::Decoder;

/// With `--since`, the daemon may scan a large file before it sends a byte.
const IDLE_TIMEOUT: Duration = Duration::from_secs(40);

/// A container or a swarm task whose log can be read.
#[derive(Clone, Debug)]
pub struct LogSource {
    /// The name to show for it.
    pub name: String,
    endpoint: String,
    /// The daemon sends the output of a TTY as it is, and any other output in frames.
    has_tty: bool,
}

impl LogSource {
    pub fn container(container: &Container) -> Self {
        Self {
            name: container.name().into(),
            endpoint: format!("/containers/{}/logs", container.id),
            has_tty: container.config.tty,
        }
    }

    pub fn task(name: String, id: &str, has_tty: bool) -> Result<Self> {
        Ok(Self {
            name,
            endpoint: format!("/tasks/{}/logs", path_segment(id)?),
            has_tty,
        })
    }
}

pub struct LogLine<'a> {
    pub stream: Stream,
    /// The RFC 3339 timestamp, or empty if the daemon sent none.
    pub time: &'a str,
    /// The line, with its newline if it has one.
    pub text: &'a str,
}

/// Receives each line of a log. `Break` stops the reading.
type LogHandler<'a> = dyn FnMut(LogLine<'_>) -> ControlFlow<()> + Send + 'a;

impl Engine {
    /// Calls `on_line` with each line of a log, until the log ends or `on_line` returns `Break`.
    ///
    /// With `follow`, waits for new lines and returns after that time. Without it, fails if the
    /// daemon stops sending before the end.
    pub async fn logs(
        &self,
        source: &LogSource,
        query: &Query,
        follow: Option<Duration>,
        on_line: &mut LogHandler<'_>,
    ) -> Result<()> {
        let url = query
            .clone()
            .with_some("follow", follow.map(|_| 1))
            .with("stdout", 1)
            .with("stderr", 1)
            .with("timestamps", 1)
            .append_to(&source.endpoint);
        let body = self.send_read(Method::GET, &url).await?.into_body();
        self.read_log_body(body, Decoder::new(source), follow, on_line)
            .await
    }

    async fn read_log_body(
        &self,
        mut body: Incoming,
        mut decoder: Decoder,
        follow: Option<Duration>,
        on_line: &mut LogHandler<'_>,
    ) -> Result<()> {
        // The timer is not reset for each frame. When it fires, the frame count shows any progress.
        let mut timer = std::pin::pin!(tokio::time::sleep(follow.unwrap_or(IDLE_TIMEOUT)));
        let mut frames_at_last_timer = 0;
        let mut pacer = Pacer::default();

        let result = loop {
            let wait_started = Instant::now();
            let frame = tokio::select! {
                biased;
                () = &mut timer => {
                    if follow.is_some() {
                        break Ok(());
                    }
                    if pacer.frames == frames_at_last_timer {
                        break Err(self.timeout_error(IDLE_TIMEOUT));
                    }
                    frames_at_last_timer = pacer.frames;
                    timer.as_mut().reset((wait_started + IDLE_TIMEOUT).into());
                    continue;
                }
                frame = body.frame() => frame,
            };
            let data = match frame {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                Some(Err(_)) => break Err(self.connection_lost_error()),
                None => break Ok(()),
            };

            pacer.after_frame(wait_started.elapsed());
            if decoder.push(&data, on_line).is_break() {
                return match decoder.daemon_error {
                    Some(message) => Err(Error::Failed(message)),
                    None => Ok(()),
                };
            }
        };
        decoder.finish(on_line);
        result
    }
}

/// Makes a long log faster to read, by pausing so that lines collect in the socket's buffer.
///
/// The daemon writes each line by itself. A reader that keeps up is woken for every few lines,
/// which costs both sides a quarter of their time.
#[derive(Default)]
struct Pacer {
    /// The number of HTTP body frames so far.
    frames: u64,
    frames_at_last_socket_read: u64,
}

impl Pacer {
    /// Shorter than tokio's timers can wait, and than the daemon takes to fill a socket's buffer.
    const PAUSE: Duration = Duration::from_micros(250);
    /// A frame that was already buffered arrives within this time. A later one took a socket read.
    const MAX_BUFFERED_WAIT: Duration = Duration::from_micros(12);
    /// A socket read that brings fewer frames shows that the reader is ahead of the daemon.
    const SMALL_READ_FRAMES: u64 = 32;
    /// A pause blocks the thread, and with it the other logs that are being read. So there is none
    /// for a log of up to this many frames, such as a tail.
    const SHORT_LOG_FRAMES: u64 = 4096;

    fn after_frame(&mut self, waited: Duration) {
        self.frames += 1;
        if waited <= Self::MAX_BUFFERED_WAIT {
            return;
        }

        let frames_in_read = self.frames - self.frames_at_last_socket_read;
        self.frames_at_last_socket_read = self.frames;
        if frames_in_read < Self::SMALL_READ_FRAMES && self.frames > Self::SHORT_LOG_FRAMES {
            std::thread::sleep(Self::PAUSE);
        }
    }
}
