//! Reads the log as episodes, in little memory however long it is.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;

use super::join::{Joiner, LateResults, StoredLine, WINDOW};
use super::{Action, AuditLog, Event};

/// Far more than any entry takes.
const MAX_ENTRY_BYTES: u64 = 32 << 20;

impl AuditLog {
    /// Shows all episodes or the last so many, oldest first, until `show` breaks.
    pub fn for_each_action(
        &self,
        last: Option<usize>,
        mut show: impl FnMut(Action) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let file = match File::open(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            other => other?,
        };
        // Each pass must see the same lines, while others go on writing.
        let end = file.metadata()?.len();
        let log = LogFile { file, end };
        match last {
            None => log.episodes(0, |_, episode| show(episode)),
            Some(count) => {
                let _ = log.last_episodes(count)?.into_iter().try_for_each(show);
                Ok(())
            }
        }
    }
}

struct LogFile {
    file: File,
    end: u64,
}

impl LogFile {
    /// Reads ever more of the log's end, until what comes before cannot matter.
    fn last_episodes(&self, count: usize) -> io::Result<VecDeque<Action>> {
        let mut length = 2 * WINDOW;
        loop {
            let (from, mut last) = (self.end.saturating_sub(length), VecDeque::new());
            self.episodes(from, |end, episode| {
                if from == 0 || end > from + WINDOW {
                    last.push_back(episode);
                }
                if last.len() > count {
                    last.pop_front();
                }
                ControlFlow::Continue(())
            })?;
            let lacks_intent = last.iter().any(|it| it.entry.event == Event::Result);
            if from == 0 || last.len() == count && !lacks_intent {
                return Ok(last);
            }
            length = length.saturating_mul(8);
        }
    }

    /// Each with where its line ends.
    fn episodes(
        &self,
        from: u64,
        mut show: impl FnMut(u64, Action) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut late = LateResults::default();
        for line in self.lines(from)? {
            late.take_in(line?);
        }
        let (mut joiner, mut lines) = (Joiner::new(late), self.lines(from)?);
        loop {
            let line = lines.next().transpose()?;
            let start = line.as_ref().map_or(u64::MAX, |it| it.bytes.start);
            let mut settled = std::iter::from_fn(|| joiner.settled(start));
            match (
                settled.try_for_each(|(end, episode)| show(end, episode)),
                line,
            ) {
                (ControlFlow::Continue(()), Some(line)) => joiner.take_in(line),
                _ => return Ok(()),
            }
        }
    }

    /// Those that start at `from` or later, and are not blank.
    fn lines(&self, from: u64) -> io::Result<impl Iterator<Item = io::Result<StoredLine>>> {
        (&self.file).seek(SeekFrom::Start(0))?;
        let mut reader = BufReader::with_capacity(64 << 10, (&self.file).take(self.end));
        let (mut at, mut number, mut bytes) = (0, 0, Vec::new());
        let mut next = move || loop {
            let (start, most) = (at, if at < from { 0 } else { MAX_ENTRY_BYTES });
            bytes.clear();
            at += (&mut reader).take(most).read_until(b'\n', &mut bytes)? as u64;
            if !bytes.ends_with(b"\n") {
                at += reader.skip_until(b'\n')? as u64;
            }
            if at == start {
                return Ok(None);
            }
            number += 1;
            let text = encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0;
            if !text.trim().is_empty() {
                return Ok(Some(StoredLine {
                    bytes: start..at,
                    entry: serde_json::from_str(&text)
                        .map(super::legacy::upgrade)
                        .map_err(|_| number),
                }));
            }
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }
}
