//! Sorts an attached command's lines into docker's preparations, text, and binary data.

use std::ops::ControlFlow;

use crate::base::{plain_line, truncate};
use crate::engine::Stream;
use crate::engine::pipe::SUBSTITUTE;
use crate::engine::project::warning;
use crate::output::Output;
use crate::render::build::is_verdict;
use crate::services::docker_cli::captured::{is_build_progress, is_chatter, is_progress};
use crate::syntax::{ComposeVerb, Invocation};
use crate::text::mask::LineMasker;

const REFUSED_WRITES: [&str; 3] = [
    "read-only transaction",
    "READ ONLY transaction",
    "readonly database",
];
const MAX_BUILD_LINES: usize = 50_000;
const MAX_BUILD_LINE_BYTES: usize = 1000;

#[derive(Default)]
pub struct LineClassifier {
    /// A pipe gets every line as docker gives it.
    is_raw: bool,
    /// The command may pull, build or start things before its program runs.
    prepares: bool,
    /// Compose tells how it stops the services, too.
    is_up: bool,
    /// A pull is under way, or compose may have more to tell.
    expects_progress: bool,
    is_building: bool,
    /// The streams that the program has printed on. The two arrive in no fixed order.
    spoken: Vec<Stream>,
    /// The lines that the program has printed.
    pub lines: usize,
    /// Compose has said that its services are starting.
    pub is_attached: bool,
    /// A build's output, in which to look for the cause of a failure.
    build: Vec<String>,
    /// The engine's refusal to run the program.
    pub complaint: String,
    binary_bytes: usize,
    /// A database has refused to write.
    pub met_hold: bool,
}

impl LineClassifier {
    pub fn new(command: &Invocation, is_raw: bool) -> Self {
        Self {
            is_raw,
            prepares: command.route().creates(),
            expects_progress: command.verb.is_compose(),
            is_up: command.is(ComposeVerb::Up),
            ..Self::default()
        }
    }

    pub fn take(&mut self, stream: Stream, line: &str, out: &mut Output) -> ControlFlow<()> {
        let is_dockers = self.is_dockers(stream, line, out);
        self.lines += usize::from(!is_dockers);
        self.met_hold |= REFUSED_WRITES.iter().any(|words| line.contains(words));
        if !is_dockers && !self.spoken.contains(&stream) {
            self.spoken.push(stream);
        }
        if self.is_raw {
            return out.write(stream, line);
        }
        if is_dockers {
            return ControlFlow::Continue(());
        }
        if stream == Stream::Out {
            if is_binary(line, self.binary_bytes > 0) {
                self.binary_bytes += line.len();
                return ControlFlow::Continue(());
            }
            self.flush(out);
        }
        match line.contains(SUBSTITUTE) {
            true => out.write(stream, &line.replace(SUBSTITUTE, "\u{fffd}")),
            false => out.write(stream, line),
        }
    }

    /// Accounts for the binary data that was held back.
    pub fn flush(&mut self, out: &mut Output) {
        if let bytes @ 1.. = std::mem::take(&mut self.binary_bytes) {
            let _ = out.write(Stream::Out, &format!("[{bytes} bytes of binary data]\n"));
        }
    }

    /// Once the program has spoken, a line that only looks like docker's is the program's.
    fn is_dockers(&mut self, stream: Stream, line: &str, out: &mut Output) -> bool {
        if self.prepares && is_verdict(line) {
            self.keep(line);
        }
        if self.spoken.contains(&stream) {
            return self.is_up && stream == Stream::Err && is_progress(line);
        }
        self.is_building |= self.prepares
            && ["#0 building with", "#1 [internal]"]
                .iter()
                .any(|start| line.starts_with(start));
        if self.is_building && (is_build_progress(line) || line.trim().is_empty()) {
            self.keep(line);
            return true;
        }
        if self.is_up && line.starts_with("Attaching to") {
            self.is_attached = true;
            return true;
        }
        if stream == Stream::Out {
            return false;
        }
        if !self.complaint.is_empty() {
            return is_chatter(line);
        }
        if ["docker: ", "Error response from daemon"]
            .iter()
            .any(|start| line.starts_with(start))
        {
            self.complaint = line.into();
            return true;
        }
        if self.prepares && line.contains("level=warning msg=") {
            warning(line)
                .filter(|_| !self.is_raw)
                .iter()
                .for_each(|text| out.note(text));
            return true;
        }
        let is_missing = line.starts_with("Unable to find image '");
        self.expects_progress |= self.prepares && (is_missing || line.contains(": Pulling from "));
        let is_dockers = self.expects_progress && (is_missing || is_progress(line));
        self.expects_progress &= !line.starts_with("Status: ");
        is_dockers
    }

    fn keep(&mut self, line: &str) {
        if self.build.len() < MAX_BUILD_LINES {
            self.build.push(line.trim_end().to_owned());
        }
    }

    /// The build's output, masked as a whole so that a secret of many lines is still known for one.
    pub fn masked_build(&self, out: &Output) -> Vec<String> {
        let mut mask = LineMasker::new(out.masker());
        let masked = self
            .build
            .iter()
            .map(|line| truncate(&plain_line(&mask.line(line)), MAX_BUILD_LINE_BYTES));
        masked.collect()
    }
}

/// Text with a few odd bytes, such as Latin-1 or names parted by NULs, is still text.
fn is_binary(line: &str, follows_binary: bool) -> bool {
    let is_odd = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b\x08".contains(byte);
    let odd = line.bytes().filter(is_odd).count();
    if follows_binary {
        odd > 0 || line.len() < 8
    } else {
        odd >= 4 && odd * 3 > line.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_odd_bytes_do_not_make_text_binary() {
        for text in [
            "nginx\0-g\0daemon off;\0",
            "caf\u{1a}\n",
            "\x1b[31mred\x1b[0m\r\n",
            "\n",
        ] {
            assert!(!is_binary(text, false), "{text:?}");
        }
        assert!(is_binary("\x7fELF\x02\x01\x01\0\0\0\0\0\n", false));
        assert!(is_binary("k\n", true) && !is_binary("dump complete\n", true));
    }
}
