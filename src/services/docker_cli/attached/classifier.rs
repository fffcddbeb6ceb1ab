//! Separates a program's output from what docker prints before it, and from binary data.

use std::mem;
use std::ops::ControlFlow;

use crate::base::{plain_line, truncate};
use crate::engine::Stream;
use crate::engine::pipe::SUBSTITUTE;
use crate::engine::project::parse_warning;
use crate::output::Output;
use crate::render::build::is_failure_line;
use crate::services::docker_cli::captured::{is_build_progress, is_noise, is_progress};
use crate::syntax::{ComposeVerb, Invocation};
use crate::text::mask::LineMasker;

/// What PostgreSQL, MySQL and SQLite say when they refuse a write in read-only mode.
const READ_ONLY_ERRORS: [&str; 3] = [
    "read-only transaction",
    "READ ONLY transaction",
    "readonly database",
];
const BUILD_START_PREFIXES: [&str; 2] = ["#0 building with", "#1 [internal]"];
const ENGINE_ERROR_PREFIXES: [&str; 2] = ["docker: ", "Error response from daemon"];
const MAX_BUILD_LINES: usize = 50_000;
const MAX_BUILD_LINE_BYTES: usize = 1000;

/// Writes the program's lines of an attached command to the output, and holds back docker's own.
#[derive(Default)]
pub struct LineClassifier {
    /// Every line is written as docker gives it, as a pipe expects.
    is_raw: bool,
    /// The command creates containers, so it may pull, build or start things before its program runs.
    creates_containers: bool,
    /// `compose up` also prints progress at the end, as it stops the services.
    is_compose_up: bool,
    /// A pull is under way, or the command is compose's.
    expects_progress: bool,
    is_building: bool,
    /// The streams that the program has printed on. The two arrive in no fixed order.
    program_streams: Vec<Stream>,
    /// A build's output, in which to look for the cause of a failure.
    build_lines: Vec<String>,
    /// The bytes of binary data that have been held back since the last text.
    binary_bytes: usize,

    /// How many lines the program has printed.
    pub program_lines: usize,
    /// Compose has said that it is attaching to its services.
    pub is_attached: bool,
    /// The error with which the engine refused to run the program. It is empty if there is none.
    pub engine_error: String,
    /// A database has refused a write because it is in read-only mode.
    pub saw_refused_write: bool,
}

impl LineClassifier {
    pub fn new(command: &Invocation, is_raw: bool) -> Self {
        Self {
            is_raw,
            creates_containers: command.route().creates(),
            expects_progress: command.verb.is_compose(),
            is_compose_up: command.is(ComposeVerb::Up),
            ..Self::default()
        }
    }

    /// Handles one line of the CLI's output. Returns `Break` when no more text is wanted.
    pub fn write(&mut self, stream: Stream, line: &str, out: &mut Output) -> ControlFlow<()> {
        let is_from_program = !self.take_docker_line(stream, line, out);
        if is_from_program {
            self.program_lines += 1;
            if !self.program_streams.contains(&stream) {
                self.program_streams.push(stream);
            }
        }
        if READ_ONLY_ERRORS.iter().any(|error| line.contains(error)) {
            self.saw_refused_write = true;
        }

        if self.is_raw {
            out.write(stream, line)
        } else if is_from_program {
            self.write_program_line(stream, line, out)
        } else {
            ControlFlow::Continue(())
        }
    }

    fn write_program_line(
        &mut self,
        stream: Stream,
        line: &str,
        out: &mut Output,
    ) -> ControlFlow<()> {
        if stream == Stream::Out {
            if is_binary(line, self.binary_bytes > 0) {
                self.binary_bytes += line.len();
                return ControlFlow::Continue(());
            }
            self.flush(out);
        }
        if line.contains(SUBSTITUTE) {
            out.write(stream, &line.replace(SUBSTITUTE, "\u{fffd}"))
        } else {
            out.write(stream, line)
        }
    }

    /// Writes the size of the binary data that was held back, if there is any.
    pub fn flush(&mut self, out: &mut Output) {
        let bytes = mem::take(&mut self.binary_bytes);
        if bytes > 0 {
            let _ = out.write(Stream::Out, &format!("[{bytes} bytes of binary data]\n"));
        }
    }

    /// Returns whether the line is docker's own, and records what it says.
    fn take_docker_line(&mut self, stream: Stream, line: &str, out: &mut Output) -> bool {
        if self.creates_containers && is_failure_line(line) {
            self.push_build_line(line);
        }
        // Once the program prints on a stream, a line that only looks like docker's is the program's.
        if self.program_streams.contains(&stream) {
            return self.is_compose_up && stream == Stream::Err && is_progress(line);
        }

        if self.creates_containers && starts_with_any(line, &BUILD_START_PREFIXES) {
            self.is_building = true;
        }
        if self.is_building && (is_build_progress(line) || line.trim().is_empty()) {
            self.push_build_line(line);
            return true;
        }
        if self.is_compose_up && line.starts_with("Attaching to") {
            self.is_attached = true;
            return true;
        }
        stream == Stream::Err && self.take_docker_stderr_line(line, out)
    }

    fn take_docker_stderr_line(&mut self, line: &str, out: &mut Output) -> bool {
        if !self.engine_error.is_empty() {
            return is_noise(line);
        }
        if starts_with_any(line, &ENGINE_ERROR_PREFIXES) {
            self.engine_error = line.into();
            return true;
        }
        if self.creates_containers && line.contains("level=warning msg=") {
            if !self.is_raw
                && let Some(warning) = parse_warning(line)
            {
                out.note(warning);
            }
            return true;
        }

        let lacks_image = line.starts_with("Unable to find image '");
        let starts_pull = lacks_image || line.contains(": Pulling from ");
        if self.creates_containers && starts_pull {
            self.expects_progress = true;
        }
        let is_expected_progress = self.expects_progress && (lacks_image || is_progress(line));
        let ends_pull = line.starts_with("Status: ");
        if ends_pull {
            self.expects_progress = false;
        }
        is_expected_progress
    }

    fn push_build_line(&mut self, line: &str) {
        if self.build_lines.len() < MAX_BUILD_LINES {
            self.build_lines.push(line.trim_end().to_owned());
        }
    }

    /// Returns the build's output. It is masked as a whole, so that a secret of many lines is found.
    pub fn masked_build_lines(&self, out: &Output) -> Vec<String> {
        let mut masker = LineMasker::new(out.masker());
        self.build_lines
            .iter()
            .map(|line| truncate(&plain_line(&masker.line(line)), MAX_BUILD_LINE_BYTES))
            .collect()
    }
}

fn starts_with_any(line: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.starts_with(prefix))
}

/// Text with a few control bytes, such as Latin-1 or names separated by NULs, still counts as text.
/// After binary data, only a longer line without any does.
fn is_binary(line: &str, follows_binary: bool) -> bool {
    let is_unusual = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b\x08".contains(byte);
    let unusual_bytes = line.bytes().filter(is_unusual).count();
    if follows_binary {
        unusual_bytes > 0 || line.len() < 8
    } else {
        unusual_bytes >= 4 && unusual_bytes * 3 > line.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_control_bytes_do_not_make_text_binary() {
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
