//! What the filters have in common: a stream of bytes in, a stream of bytes out.

use std::ops::ControlFlow;

/// The most input that one filter holds at a time.
pub const HOLD_LIMIT: usize = 64 << 20;

/// Why a filter wants no more input.
pub enum Stop {
    Satisfied,
    /// It would have to hold more than `HOLD_LIMIT`.
    Full,
}

pub type Flow = ControlFlow<Stop>;

pub const MORE: Flow = ControlFlow::Continue(());
pub const ENOUGH: Flow = ControlFlow::Break(Stop::Satisfied);

/// Stops a filter that would hold `bytes`, if that is too many.
pub fn may_hold(bytes: usize) -> Flow {
    if bytes > HOLD_LIMIT {
        ControlFlow::Break(Stop::Full)
    } else {
        MORE
    }
}

/// How a filter ended.
pub enum End {
    /// As the real program would have.
    Exited { status: i32, stderr: String },
    /// At one of our limits, with the reason. What follows it in the pipe would be wrong.
    GaveUp(String),
}

impl End {
    pub const SUCCESS: End = End::status(0);

    pub const fn status(status: i32) -> End {
        End::Exited {
            status,
            stderr: String::new(),
        }
    }

    pub fn full() -> End {
        End::GaveUp(format!(
            "would have to hold over {} MB; narrow the input first with --tail, --since or grep",
            HOLD_LIMIT >> 20
        ))
    }
}

pub trait Stage: Send {
    /// Takes any chunk. Not called again once it has asked to stop.
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow;

    fn finish(self: Box<Self>, _out: &mut Vec<u8>) -> End {
        End::SUCCESS
    }
}

pub trait LineStage: Send + Sized + 'static {
    /// Takes a line with its newline, which only the last may lack.
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow;

    fn finish(self, _out: &mut Vec<u8>) -> End {
        End::SUCCESS
    }
}

/// Turns chunks into lines.
pub struct ByLine<S> {
    stage: S,
    partial: Vec<u8>,
}

impl<S: LineStage> ByLine<S> {
    pub fn boxed(stage: S) -> Box<dyn Stage> {
        Box::new(Self {
            stage,
            partial: Vec::new(),
        })
    }
}

impl<S: LineStage> Stage for ByLine<S> {
    fn write(&mut self, mut input: &[u8], out: &mut Vec<u8>) -> Flow {
        while let Some(newline) = memchr::memchr(b'\n', input) {
            let (line, rest) = split_at_most(input, newline + 1);
            input = rest;
            if self.partial.is_empty() {
                self.stage.line(line, out)?;
            } else {
                self.partial.extend_from_slice(line);
                self.stage.line(&std::mem::take(&mut self.partial), out)?;
            }
        }
        may_hold(self.partial.len() + input.len())?;
        self.partial.extend_from_slice(input);
        MORE
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> End {
        if !self.partial.is_empty()
            && let ControlFlow::Break(Stop::Full) = self.stage.line(&self.partial, out)
        {
            return End::full();
        }
        self.stage.finish(out)
    }
}

pub fn split_at_most(bytes: &[u8], length: usize) -> (&[u8], &[u8]) {
    bytes.split_at_checked(length).unwrap_or((bytes, &[]))
}

pub fn split_while(bytes: &[u8], accept: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    split_at_most(bytes, bytes.iter().take_while(|&&b| accept(b)).count())
}

pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// `line` from the end of its `count`th field on, where blanks begin a field.
pub fn skip_fields(mut line: &[u8], count: usize) -> &[u8] {
    for _ in 0..count.min(line.len()) {
        line = split_while(split_while(line, is_blank).1, |b| !is_blank(b)).1;
    }
    line
}

pub fn without_newline(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").unwrap_or(line)
}

pub fn push_line(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
    out.push(b'\n');
}

/// Decodes a stream whose chunks may end in the middle of a character.
#[derive(Clone, Debug, Default)]
pub struct Utf8Stream {
    unfinished: Vec<u8>,
}

impl Utf8Stream {
    /// Calls `text` with each valid stretch, and with `None` for each invalid sequence.
    pub fn decode(&mut self, chunk: &[u8], mut text: impl FnMut(Option<&str>)) {
        let mut joined = std::mem::take(&mut self.unfinished);
        let mut rest = chunk;
        if !joined.is_empty() {
            joined.extend_from_slice(chunk);
            rest = &joined;
        }
        while !rest.is_empty() {
            let error = match str::from_utf8(rest) {
                Ok(valid) => return text(Some(valid)),
                Err(error) => error,
            };
            let (valid, invalid) = split_at_most(rest, error.valid_up_to());
            text(Some(str::from_utf8(valid).unwrap_or_default()));
            let Some(length) = error.error_len() else {
                return self.unfinished.extend_from_slice(invalid);
            };
            text(None);
            rest = split_at_most(invalid, length).1;
        }
    }

    pub fn is_mid_character(&self) -> bool {
        !self.unfinished.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_between_chunks_is_joined_and_a_broken_one_is_reported() {
        let mut stream = Utf8Stream::default();
        let mut decoded = String::new();
        for chunk in [&b"a\xe2"[..], b"\x9c", b"\x93\xe2\n\xc3"] {
            stream.decode(chunk, |text| decoded.push_str(text.unwrap_or("?")));
        }
        assert_eq!(decoded, "a\u{2713}?\n");
        assert!(stream.is_mid_character());
    }
}
