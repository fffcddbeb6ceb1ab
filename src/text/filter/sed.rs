//! `sed -n 'A,Bp'`: prints lines by their number. Nothing else of sed is supported.

use std::ops::RangeInclusive;

use super::options::{self, FlagSpec};
use super::stage::{CONTINUE, DONE, Flow, LineStage, Outcome};

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('n', "quiet"),
    FlagSpec::switch('n', "silent"),
    FlagSpec::with_value('e', "expression"),
];

const UNSUPPORTED: &str = r#"only sed -n 'A,Bp' with line numbers is supported; select with grep -A or grep -o, and replace with jq -Rr 'gsub("a";"b")'"#;

#[derive(Clone, Debug, Default)]
pub struct Sed {
    /// The line numbers of each `p` command. A line is printed once for each range that it is in.
    ranges: Vec<RangeInclusive<usize>>,
    /// How many commands are `$p`, which prints the last line.
    last_line_prints: usize,
    /// The latest line. It is stored only if there is a `$p`.
    last_line: Vec<u8>,
    line_number: usize,
    /// The output ends in a line without a newline, which needs one if it is printed again.
    is_newline_missing: bool,
}

impl Sed {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut parsed = options::parse(args, FLAGS).map_err(|_| UNSUPPORTED)?;
        let scripts = parsed.take_expressions();
        if !parsed.has('n') || scripts.is_empty() {
            return Err(UNSUPPORTED.to_owned());
        }
        let commands = scripts
            .iter()
            .flat_map(|script| script.split([';', '\n']))
            .map(str::trim)
            .filter(|command| !command.is_empty());
        let mut sed = Self::default();
        for command in commands {
            let address = command.strip_suffix('p').ok_or(UNSUPPORTED)?.trim_end();
            if address == "$" {
                sed.last_line_prints += 1;
            } else {
                sed.ranges.push(parse_range(address).ok_or(UNSUPPORTED)?);
            }
        }
        options::reject_files(&parsed.operands)?;
        Ok(sed)
    }

    fn print(&mut self, line: &[u8], times: usize, out: &mut Vec<u8>) {
        for _ in 0..times {
            if self.is_newline_missing {
                out.push(b'\n');
            }
            out.extend_from_slice(line);
            self.is_newline_missing = !line.ends_with(b"\n");
        }
    }
}

/// Parses `A`, `A,B`, `A,+N` or `A,$`. Returns `None` for any other address.
fn parse_range(address: &str) -> Option<RangeInclusive<usize>> {
    let parse_number = |text: &str| options::parse_count(text.trim()).ok();
    let (start, end) = address.split_once(',').unwrap_or((address, address));
    let first = parse_number(start)?;
    if first == 0 {
        return None;
    }
    let end = end.trim();
    let last = if end == "$" {
        usize::MAX
    } else if let Some(extra_lines) = end.strip_prefix('+') {
        first.saturating_add(parse_number(extra_lines)?)
    } else {
        parse_number(end)?
    };
    // As in sed, a range that ends before it starts still has its first line.
    Some(first..=last.max(first))
}

impl LineStage for Sed {
    fn write_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        self.line_number += 1;
        let number = self.line_number;
        let times = self
            .ranges
            .iter()
            .filter(|range| range.contains(&number))
            .count();
        self.print(line, times, out);
        if self.last_line_prints > 0 {
            line.clone_into(&mut self.last_line);
        } else if self.ranges.iter().all(|range| *range.end() <= number) {
            return DONE;
        }
        CONTINUE
    }

    fn finish(mut self, out: &mut Vec<u8>) -> Outcome {
        let last_line = std::mem::take(&mut self.last_line);
        if !last_line.is_empty() {
            self.print(&last_line, self.last_line_prints, out);
        }
        Outcome::SUCCESS
    }
}
