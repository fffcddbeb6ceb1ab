//! `cat`: numbers lines, or shows invisible characters.
//!
//! A plain `| cat` changes nothing. It is how a line asks for docker's own text instead of the
//! terse form.

use super::options::{self, FlagSpec};
use super::stage::{CONTINUE, Flow, Stage};

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('n', "number"),
    FlagSpec::switch('A', "show-all"),
    FlagSpec::switch('v', "show-nonprinting"),
    FlagSpec::switch('T', "show-tabs"),
    FlagSpec::switch('e', ""),
    FlagSpec::switch('t', ""),
];

#[derive(Clone, Debug, Default)]
pub struct Cat {
    number_lines: bool,
    show_nonprinting: bool,
    show_line_ends: bool,
    show_tabs: bool,
    line_number: usize,
    is_mid_line: bool,
}

impl Cat {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::reject_files(&parsed.operands)?;
        Ok(Self {
            number_lines: parsed.has('n'),
            show_nonprinting: parsed.has_any(&['A', 'v', 'e', 't']),
            show_line_ends: parsed.has_any(&['A', 'e']),
            show_tabs: parsed.has_any(&['A', 'T', 't']),
            ..Self::default()
        })
    }

    pub fn start(self) -> Box<dyn Stage> {
        if self.number_lines || self.show_nonprinting || self.show_line_ends || self.show_tabs {
            Box::new(self)
        } else {
            Box::new(PlainCat)
        }
    }
}

impl Stage for Cat {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        for &byte in input {
            if self.number_lines && !self.is_mid_line {
                self.line_number += 1;
                out.extend(format!("{:>6}\t", self.line_number).bytes());
            }
            self.is_mid_line = byte != b'\n';
            match byte {
                b'\n' if self.show_line_ends => out.extend(b"$\n"),
                b'\t' if self.show_tabs => out.extend(b"^I"),
                b'\n' | b'\t' => out.push(byte),
                _ if self.show_nonprinting => push_visible(byte, out),
                _ => out.push(byte),
            }
        }
        CONTINUE
    }
}

/// Appends a byte as `cat -v` shows it: `M-` for the high bit, and `^A` for a control character.
fn push_visible(byte: u8, out: &mut Vec<u8>) {
    if !byte.is_ascii() {
        out.extend(b"M-");
    }
    let ascii = byte & 0x7f;
    if ascii.is_ascii_control() {
        // Flipping this bit turns 0x01 into `A`, and DEL into `?`.
        out.extend([b'^', ascii ^ 0x40]);
    } else {
        out.push(ascii);
    }
}

/// `cat` without flags, which can copy whole chunks.
struct PlainCat;

impl Stage for PlainCat {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        out.extend_from_slice(input);
        CONTINUE
    }
}
