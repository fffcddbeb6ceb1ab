//! Reads the audit log as [`Action`]s, in bounded memory however long the log is.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::ControlFlow;

use super::join::{Joiner, SettledAction};
use super::window::{LateResults, LogLine, WINDOW_BYTES};
use super::{Action, AuditLog, Event, legacy};

/// Far more than any entry takes.
const MAX_ENTRY_BYTES: u64 = 32 << 20;
const BUFFER_BYTES: usize = 64 << 10;

impl AuditLog {
    /// Calls `visit` with each action, oldest first, until it returns `Break`.
    ///
    /// With `last`, only that many of the latest actions are visited. A missing log has none.
    pub fn for_each_action(
        &self,
        last: Option<usize>,
        mut visit: impl FnMut(Action) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let file = match File::open(&self.file) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error),
        };
        let length = file.metadata()?.len();
        let log = LogSnapshot { file, length };

        let Some(count) = last else {
            return log.visit_actions(0, |settled| visit(settled.action));
        };
        for action in log.last_actions(count)? {
            if visit(action).is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// The log up to a fixed length, so that each pass sees the same lines while other processes append.
struct LogSnapshot {
    file: File,
    length: u64,
}

impl LogSnapshot {
    /// Reads ever longer tails of the log, until what comes before cannot change the result.
    fn last_actions(&self, count: usize) -> io::Result<VecDeque<Action>> {
        let mut tail_bytes = 2 * WINDOW_BYTES;
        loop {
            let offset = self.length.saturating_sub(tail_bytes);
            let mut actions = VecDeque::new();
            self.visit_actions(offset, |settled| {
                // An entry in the tail's first window may belong with one that was not read.
                if offset == 0 || settled.line_end > offset + WINDOW_BYTES {
                    actions.push_back(settled.action);
                }
                if actions.len() > count {
                    actions.pop_front();
                }
                ControlFlow::Continue(())
            })?;

            let lacks_intent = actions
                .iter()
                .any(|action| action.entry.event == Event::Result);
            if offset == 0 || (actions.len() == count && !lacks_intent) {
                return Ok(actions);
            }
            tail_bytes = tail_bytes.saturating_mul(8);
        }
    }

    /// Joins the lines from `offset` on, and calls `visit` with each action until it returns `Break`.
    fn visit_actions(
        &self,
        offset: u64,
        mut visit: impl FnMut(SettledAction) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut late_results = LateResults::default();
        let mut first_pass = self.lines_from(offset)?;
        while let Some(line) = first_pass.next_line()? {
            late_results.add_line(line);
        }

        let mut joiner = Joiner::new(late_results);
        let mut second_pass = self.lines_from(offset)?;
        loop {
            let line = second_pass.next_line()?;
            // At the end of the log, every action is settled.
            let position = line.as_ref().map_or(u64::MAX, |line| line.bytes.start);
            while let Some(settled) = joiner.pop_settled(position) {
                if visit(settled).is_break() {
                    return Ok(());
                }
            }
            match line {
                Some(line) => joiner.add_line(line),
                None => return Ok(()),
            }
        }
    }

    fn lines_from(&self, offset: u64) -> io::Result<LineReader<'_>> {
        // The lines before `offset` are still counted, so that an unreadable one has its true number.
        let mut file = &self.file;
        file.seek(SeekFrom::Start(0))?;
        Ok(LineReader {
            reader: BufReader::with_capacity(BUFFER_BYTES, file.take(self.length)),
            skip_before: offset,
            position: 0,
            line_number: 0,
            buffer: Vec::new(),
        })
    }
}

struct LineReader<'a> {
    reader: BufReader<Take<&'a File>>,
    /// Lines that start before this offset are not parsed.
    skip_before: u64,
    position: u64,
    line_number: u64,
    buffer: Vec<u8>,
}

impl LineReader<'_> {
    /// Returns the next line that is neither blank nor skipped, or `None` at the end of the log.
    fn next_line(&mut self) -> io::Result<Option<LogLine>> {
        loop {
            let start = self.position;
            let max_bytes = if start < self.skip_before {
                0
            } else {
                MAX_ENTRY_BYTES
            };
            self.read_line(max_bytes)?;
            if self.position == start {
                return Ok(None);
            }
            self.line_number += 1;

            let (text, _had_errors) = encoding_rs::UTF_8.decode_with_bom_removal(&self.buffer);
            if text.trim().is_empty() {
                continue;
            }
            let entry = match serde_json::from_str(&text) {
                Ok(entry) => Ok(legacy::upgrade(entry)),
                Err(_) => Err(self.line_number),
            };
            let bytes = start..self.position;
            return Ok(Some(LogLine { bytes, entry }));
        }
    }

    /// Consumes one line, and leaves its first `max_bytes` in the buffer.
    fn read_line(&mut self, max_bytes: u64) -> io::Result<()> {
        self.buffer.clear();
        let mut limited = (&mut self.reader).take(max_bytes);
        self.position += limited.read_until(b'\n', &mut self.buffer)? as u64;
        if !self.buffer.ends_with(b"\n") {
            self.position += self.reader.skip_until(b'\n')? as u64;
        }
        Ok(())
    }
}
