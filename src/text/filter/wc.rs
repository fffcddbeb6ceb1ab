//! `wc`.

use super::options;
use super::options::Flag;
use super::stage::{End, Flow, MORE, Stage, Utf8Stream, push_line};

const FLAGS: &[Flag] = &[
    ('l', "lines"),
    ('w', "words"),
    ('m', "chars"),
    ('c', "bytes"),
];

#[derive(Clone, Debug, Default)]
pub struct Wc {
    /// The letters of the counts to print.
    wanted: String,
    lines: usize,
    words: usize,
    characters: usize,
    bytes: usize,
    in_word: bool,
    decoder: Utf8Stream,
}

impl Wc {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        if parsed.operands == ["-"] {
            return Err("leave out the -".to_owned());
        }
        options::no_files(&parsed.operands)?;
        let mut wanted: String = parsed.flags.iter().map(|&(key, _)| key).collect();
        if wanted.is_empty() {
            wanted.push_str("lwc");
        }
        Ok(Self {
            wanted,
            ..Self::default()
        })
    }
}

impl Stage for Wc {
    fn write(&mut self, input: &[u8], _out: &mut Vec<u8>) -> Flow {
        self.bytes += input.len();
        self.lines += memchr::memchr_iter(b'\n', input).count();
        if self.wanted.contains(['w', 'm']) {
            self.decoder.decode(input, |text| {
                for character in text.unwrap_or_default().chars() {
                    self.characters += 1;
                    if character.is_whitespace() {
                        self.in_word = false;
                    } else if !self.in_word && !character.is_control() {
                        self.in_word = true;
                        self.words += 1;
                    }
                }
            });
        }
        MORE
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> End {
        let counts: Vec<usize> = [
            ('l', self.lines),
            ('w', self.words),
            ('m', self.characters),
            ('c', self.bytes),
        ]
        .into_iter()
        .filter_map(|(key, count)| self.wanted.contains(key).then_some(count))
        .collect();
        let width = if counts.len() == 1 { 0 } else { 7 };
        let columns: Vec<String> = counts
            .iter()
            .map(|count| format!("{count:>width$}"))
            .collect();
        push_line(out, columns.join(" ").as_bytes());
        End::SUCCESS
    }
}
