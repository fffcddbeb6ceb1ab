//! `cat`, which asks for docker's own text, numbers lines or shows what is invisible.

use super::options;
use super::options::Flag;
use super::stage::{Flow, MORE, Stage};

const FLAGS: &[Flag] = &[
    ('n', "number"),
    ('A', "show-all"),
    ('v', "show-nonprinting"),
    ('T', "show-tabs"),
    ('e', ""),
    ('t', ""),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cat {
    numbers: bool,
    controls: bool,
    ends: bool,
    tabs: bool,
    lines: usize,
    mid_line: bool,
}

impl Cat {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::no_files(&parsed.operands)?;
        let has = |keys: &str| parsed.flags.iter().any(|&(key, _)| keys.contains(key));
        Ok(Self {
            numbers: has("n"),
            controls: has("Avet"),
            ends: has("Ae"),
            tabs: has("ATt"),
            ..Self::default()
        })
    }

    pub fn start(self) -> Box<dyn Stage> {
        if self == Self::default() {
            Box::new(Unchanged)
        } else {
            Box::new(self)
        }
    }
}

impl Stage for Cat {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        for &byte in input {
            if self.numbers && !self.mid_line {
                self.lines += 1;
                out.extend(format!("{:>6}\t", self.lines).bytes());
            }
            self.mid_line = byte != b'\n';
            match byte {
                b'\n' if self.ends => out.extend(b"$\n"),
                b'\t' if self.tabs => out.extend(b"^I"),
                b'\n' | b'\t' => out.push(byte),
                _ if self.controls => push_visible(byte, out),
                _ => out.push(byte),
            }
        }
        MORE
    }
}

fn push_visible(byte: u8, out: &mut Vec<u8>) {
    if !byte.is_ascii() {
        out.extend(b"M-");
    }
    match byte & 0x7f {
        control if control.is_ascii_control() => out.extend([b'^', control ^ 0x40]),
        printable => out.push(printable),
    }
}

struct Unchanged;

impl Stage for Unchanged {
    fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> Flow {
        out.extend_from_slice(input);
        MORE
    }
}
