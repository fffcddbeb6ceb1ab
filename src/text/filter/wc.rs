//! `wc`: counts lines, words, characters and bytes.

use super::bytes::{count_newlines, push_line};
use super::options::{self, FlagSpec};
use super::stage::{CONTINUE, Flow, Outcome, Stage};
use super::utf8::Utf8Decoder;

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('l', "lines"),
    FlagSpec::switch('w', "words"),
    FlagSpec::switch('m', "chars"),
    FlagSpec::switch('c', "bytes"),
];

/// GNU pads each count to this width when it reads a pipe and prints more than one.
const COLUMN_WIDTH: usize = 7;

#[derive(Clone, Debug, Default)]
pub struct Wc {
    show_lines: bool,
    show_words: bool,
    show_characters: bool,
    show_bytes: bool,
    lines: usize,
    words: usize,
    characters: usize,
    bytes: usize,
    is_in_word: bool,
    decoder: Utf8Decoder,
}

impl Wc {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        // The real `wc -` would print the `-` as a file name after the counts.
        if parsed.operands == ["-"] {
            return Err("leave out the -".to_owned());
        }
        options::reject_files(&parsed.operands)?;
        let use_defaults = parsed.flags.is_empty();
        Ok(Self {
            show_lines: use_defaults || parsed.has('l'),
            show_words: use_defaults || parsed.has('w'),
            show_characters: parsed.has('m'),
            show_bytes: use_defaults || parsed.has('c'),
            ..Self::default()
        })
    }

    /// Invalid UTF-8 counts as neither a word nor a character.
    fn count_words_and_characters(&mut self, input: &[u8]) {
        self.decoder.decode(input, |text| {
            for character in text.unwrap_or_default().chars() {
                self.characters += 1;
                if character.is_whitespace() {
                    self.is_in_word = false;
                } else if !self.is_in_word && !character.is_control() {
                    self.is_in_word = true;
                    self.words += 1;
                }
            }
        });
    }
}

impl Stage for Wc {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        self.bytes += input.len();
        self.lines += count_newlines(input);
        if self.show_words || self.show_characters {
            self.count_words_and_characters(input);
        }
        CONTINUE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Outcome {
        let mut counts = Vec::new();
        if self.show_lines {
            counts.push(self.lines);
        }
        if self.show_words {
            counts.push(self.words);
        }
        if self.show_characters {
            counts.push(self.characters);
        }
        if self.show_bytes {
            counts.push(self.bytes);
        }
        let width = if counts.len() == 1 { 0 } else { COLUMN_WIDTH };
        let columns: Vec<String> = counts
            .iter()
            .map(|count| format!("{count:>width$}"))
            .collect();
        push_line(out, columns.join(" ").as_bytes());
        Outcome::SUCCESS
    }
}
