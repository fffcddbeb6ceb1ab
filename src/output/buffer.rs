//! The buffers in which a step's text waits until the step ends.

use super::head_tail::HeadTail;
use super::spool::Spool;
use super::store::LiveOutput;
use crate::base::TextSize;

/// Masked text on its way to the reader.
pub struct Buffer {
    /// As much of the text as a reply could show.
    pub text: HeadTail,
    /// A full copy, if the text may have to be saved.
    pub spool: Option<Spool>,
}

impl Buffer {
    pub fn new(limit: TextSize, has_spool: bool) -> Self {
        Self {
            text: HeadTail::new(limit),
            spool: has_spool.then(Spool::new),
        }
    }

    pub fn push(&mut self, text: &str) {
        self.text.push(text);
        if let Some(spool) = &mut self.spool {
            spool.push(text);
        }
    }

    /// Ends the last line, if it has no newline yet.
    pub fn end_line(&mut self) {
        self.text.end_line();
        if let Some(spool) = &mut self.spool {
            spool.end_line();
        }
    }

    pub fn spooled_lines(&self) -> usize {
        self.spool.as_ref().map_or(0, Spool::line_count)
    }

    /// Returns the contents, and starts again empty with a new limit.
    pub fn take(&mut self, limit: TextSize) -> Self {
        let empty = Self::new(limit, self.spool.is_some());
        std::mem::replace(self, empty)
    }

    fn clone_without_spool(&self) -> Self {
        Self {
            text: self.text.clone(),
            spool: None,
        }
    }
}

/// The three buffers of a step, in the order in which the reply shows them.
pub struct Buffers {
    /// What came out of the filters. It is saved as stdout.
    pub piped: Buffer,
    /// What went past the filters. It is saved as stderr.
    pub aside: Buffer,
    /// dtool's own notes. They are saved at the end of stderr.
    pub notes: Buffer,
}

impl Buffers {
    pub fn new(limit: TextSize, has_spools: bool) -> Self {
        Self {
            piped: Buffer::new(limit, has_spools),
            aside: Buffer::new(limit, has_spools),
            notes: Buffer::new(limit, has_spools),
        }
    }

    pub fn clone_without_spools(&self) -> Self {
        Self {
            piped: self.piped.clone_without_spool(),
            aside: self.aside.clone_without_spool(),
            notes: self.notes.clone_without_spool(),
        }
    }

    pub fn take_spools(&mut self) -> Vec<Spool> {
        self.iter_mut()
            .filter_map(|buffer| buffer.spool.take())
            .collect()
    }

    /// Saves the text of a background command, and logs any failure. `status` is `None` while it runs.
    pub fn save_to(&mut self, live: &LiveOutput, status: Option<i32>) {
        let mut spools: Vec<&mut Spool> = self
            .iter_mut()
            .filter_map(|buffer| buffer.spool.as_mut())
            .collect();
        if let Err(error) = live.save(status, &mut spools) {
            tracing::error!("a command's output is not saved: {error}");
        }
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        [&mut self.piped, &mut self.aside, &mut self.notes].into_iter()
    }
}
