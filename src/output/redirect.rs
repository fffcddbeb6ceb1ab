//! A step's result on its way to a file or to another command, and not to the reader.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::sync::Arc;

use super::store::MAX_STREAM_BYTES;
use crate::base::units::size;
use crate::base::{Error, Result, run_blocking};
use crate::effect::WriteMode;
use crate::engine::AtomicFile;
use crate::engine::pipe::SUBSTITUTE;

pub struct OutputRedirect {
    writer: BufWriter<Arc<File>>,
    /// A command's arguments are text for a reader, since the human sees them.
    pub(super) is_masked: bool,
    /// The user's file, with its name as it was typed.
    target: Option<(AtomicFile, String)>,
    fault: Option<String>,
}

impl OutputRedirect {
    pub fn to_spool(file: Arc<File>, is_masked: bool) -> Self {
        Self {
            writer: BufWriter::new(file),
            is_masked,
            target: None,
            fault: None,
        }
    }

    pub fn to_file(draft: AtomicFile, name: String) -> Self {
        let spool = Self::to_spool(draft.content.clone(), false);
        Self {
            target: Some((draft, name)),
            ..spool
        }
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.target.as_ref().map(|(_, name)| name.as_str())
    }

    pub(super) fn file(&self) -> Arc<File> {
        self.writer.get_ref().clone()
    }

    /// Text in which a byte was replaced is no longer the program's own.
    pub(super) fn check(&mut self, text: &str) {
        if text.contains(SUBSTITUTE) {
            self.fault = Some("the data is not text, and a filter would alter it".into());
        }
    }

    pub(super) fn push(&mut self, text: &str) {
        if let Err(error) = self.writer.write_all(text.as_bytes()) {
            self.fault = Some(error.to_string());
        }
    }

    /// Puts the file in place, and says so.
    pub(super) async fn finish(mut self) -> Result<String> {
        let flushed = self.writer.flush().map_err(|error| error.to_string());
        if let Some(fault) = self.fault.or(flushed.err()) {
            return Err(Error::Failed(format!("nothing was written: {fault}")));
        }
        let Some((draft, name)) = self.target else {
            return Ok(String::new());
        };
        let bytes = draft.content.metadata().map_err(Error::failed)?.len();
        let (amount, mode) = (size(bytes.cast_signed()), draft.mode());
        run_blocking(move || draft.finish()).await??;
        Ok(match mode {
            WriteMode::Append => format!("appended {amount} to {name}"),
            WriteMode::Create | WriteMode::Replace => format!("wrote {name} {amount}"),
        })
    }

    /// After a failure: what the step printed, if that is text of a size to show, and what became of the file.
    pub(super) fn abandon(mut self) -> (String, String) {
        let (mut file, mut text) = (self.file(), String::new());
        let is_short = file
            .metadata()
            .is_ok_and(|it| it.len() <= MAX_STREAM_BYTES as u64);
        let read = self.writer.flush().and_then(|()| file.rewind());
        if !is_short
            || read.and_then(|()| file.read_to_string(&mut text)).is_err()
            || text.contains('\0')
        {
            text.clear();
        }
        let fate = self.target.map(|(draft, name)| match draft.mode() {
            WriteMode::Create => format!("[it failed, so {name} was not written]"),
            WriteMode::Replace | WriteMode::Append => {
                format!("[it failed, so {name} is unchanged]")
            }
        });
        (text, fate.unwrap_or_default())
    }
}
