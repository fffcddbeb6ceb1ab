//! Sends a step's output to a file (`> FILE`) or to another command, and not to the reader.
//!
//! The output always goes to a temporary file first. The user's file changes only if the step succeeds.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::sync::Arc;

use super::spool::MAX_STREAM_BYTES;
use crate::base::units::format_size;
use crate::base::{Error, Result, run_blocking};
use crate::effect::WriteMode;
use crate::engine::AtomicFile;
use crate::engine::pipe::SUBSTITUTE;

pub struct OutputRedirect {
    writer: BufWriter<Arc<File>>,
    /// Output that becomes a command's arguments is masked, since the user gets to see those.
    pub(super) is_masked: bool,
    /// `None` if the output is for another command.
    target: Option<TargetFile>,
    /// Why the output must not be committed.
    error: Option<String>,
}

/// The file that the user redirects to.
struct TargetFile {
    file: AtomicFile,
    /// Its name as it was typed.
    name: String,
}

/// What to tell the reader after a redirected step has failed.
pub(super) struct AbortedRedirect {
    /// What the step printed, not yet masked. It is empty if that was binary or too long.
    pub output: String,
    /// Says that the user's file was not written. It is empty if there is no such file.
    pub note: String,
}

impl OutputRedirect {
    /// Redirects to a temporary file that another command will read.
    pub fn to_spool(file: Arc<File>, is_masked: bool) -> Self {
        Self {
            writer: BufWriter::new(file),
            is_masked,
            target: None,
            error: None,
        }
    }

    /// Redirects to the user's file. `name` is its name as it was typed.
    pub fn to_file(file: AtomicFile, name: String) -> Self {
        Self {
            writer: BufWriter::new(file.content.clone()),
            is_masked: false,
            target: Some(TargetFile { file, name }),
            error: None,
        }
    }

    /// Returns the name of the user's file, if there is one.
    pub(super) fn name(&self) -> Option<&str> {
        self.target.as_ref().map(|target| target.name.as_str())
    }

    /// Returns the temporary file.
    pub(super) fn file(&self) -> Arc<File> {
        self.writer.get_ref().clone()
    }

    /// Makes the commit fail if decoding replaced a byte of `text`, since the data would be corrupt.
    pub(super) fn check_is_text(&mut self, text: &str) {
        if text.contains(SUBSTITUTE) {
            self.error = Some("the data is not text, and a filter would alter it".into());
        }
    }

    pub(super) fn push(&mut self, text: &str) {
        if let Err(error) = self.writer.write_all(text.as_bytes()) {
            self.error = Some(error.to_string());
        }
    }

    /// Puts the user's file in place, and returns a note that says so. With no such file it is empty.
    pub(super) async fn commit(mut self) -> Result<String> {
        let flush_error = self.writer.flush().err().map(|error| error.to_string());
        if let Some(error) = self.error.or(flush_error) {
            return Err(Error::Failed(format!("nothing was written: {error}")));
        }
        let Some(TargetFile { file, name }) = self.target else {
            return Ok(String::new());
        };
        let bytes = file.content.metadata().map_err(Error::failed)?.len();
        let amount = format_size(bytes.cast_signed());
        let mode = file.mode();
        run_blocking(move || file.finish()).await??;
        Ok(match mode {
            WriteMode::Append => format!("appended {amount} to {name}"),
            WriteMode::Create | WriteMode::Replace => format!("wrote {name} {amount}"),
        })
    }

    /// Leaves the user's file as it was.
    pub(super) fn abort(mut self) -> AbortedRedirect {
        let output = self.read_back().unwrap_or_default();
        let note = match self.target {
            Some(TargetFile { file, name }) => match file.mode() {
                WriteMode::Create => format!("[it failed, so {name} was not written]"),
                WriteMode::Replace | WriteMode::Append => {
                    format!("[it failed, so {name} is unchanged]")
                }
            },
            None => String::new(),
        };
        AbortedRedirect { output, note }
    }

    /// Returns what was written, or `None` if that is not text or is too long to show.
    fn read_back(&mut self) -> Option<String> {
        let mut file = self.file();
        let is_short = file
            .metadata()
            .is_ok_and(|metadata| metadata.len() <= MAX_STREAM_BYTES as u64);
        self.writer.flush().ok()?;
        file.rewind().ok()?;
        if !is_short {
            return None;
        }
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        (!text.contains('\0')).then_some(text)
    }
}
