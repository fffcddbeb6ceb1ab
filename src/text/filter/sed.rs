//! `sed -n 'A,Bp'`: lines by number, and nothing else of sed.

use std::ops::RangeInclusive;

use super::options;
use super::options::Flag;
use super::stage::{ENOUGH, End, Flow, LineStage, MORE};

const FLAGS: &[Flag] = &[('n', "quiet"), ('n', "silent"), ('e', "expression=")];

const ONLY_RANGES: &str = r#"only sed -n 'A,Bp' with line numbers is supported; select with grep -A or grep -o, and replace with jq -Rr 'gsub("a";"b")'"#;

#[derive(Clone, Debug, Default)]
pub struct Sed {
    ranges: Vec<RangeInclusive<usize>>,
    /// How many commands are `$p`.
    last_line_prints: usize,
    last_line: Vec<u8>,
    lines: usize,
    /// A last line without a newline was printed, and is owed one if it is printed again.
    owes_newline: bool,
}

impl Sed {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut parsed = options::parse(args, FLAGS).map_err(|_| ONLY_RANGES)?;
        let (quiet, mut scripts): (Vec<_>, Vec<_>) =
            parsed.flags.into_iter().partition(|&(key, _)| key == 'n');
        if scripts.is_empty() && !parsed.operands.is_empty() {
            scripts.push(('e', parsed.operands.remove(0)));
        }
        if quiet.is_empty() || scripts.is_empty() {
            return Err(ONLY_RANGES.to_owned());
        }
        let mut sed = Self::default();
        let commands = scripts
            .iter()
            .flat_map(|(_, script)| script.split([';', '\n']));
        for command in commands
            .map(str::trim)
            .filter(|command| !command.is_empty())
        {
            match command.strip_suffix('p').ok_or(ONLY_RANGES)?.trim_end() {
                "$" => sed.last_line_prints += 1,
                address => sed.ranges.push(range(address).ok_or(ONLY_RANGES)?),
            }
        }
        options::no_files(&parsed.operands)?;
        Ok(sed)
    }

    fn print(&mut self, line: &[u8], times: usize, out: &mut Vec<u8>) {
        for _ in 0..times {
            if self.owes_newline {
                out.push(b'\n');
            }
            out.extend_from_slice(line);
            self.owes_newline = !line.ends_with(b"\n");
        }
    }
}

fn range(address: &str) -> Option<RangeInclusive<usize>> {
    let number = |text: &str| options::count(text.trim()).ok();
    let (first, last) = address.split_once(',').unwrap_or((address, address));
    let first = number(first).filter(|&first| first > 0)?;
    let last = match last.trim() {
        "$" => usize::MAX,
        last => match last.strip_prefix('+') {
            Some(more) => first.saturating_add(number(more)?),
            None => number(last)?,
        },
    };
    Some(first..=last.max(first))
}

impl LineStage for Sed {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        self.lines += 1;
        let times = self
            .ranges
            .iter()
            .filter(|range| range.contains(&self.lines))
            .count();
        self.print(line, times, out);
        if self.last_line_prints > 0 {
            line.clone_into(&mut self.last_line);
        } else if self.ranges.iter().all(|range| *range.end() <= self.lines) {
            return ENOUGH;
        }
        MORE
    }

    fn finish(mut self, out: &mut Vec<u8>) -> End {
        let last_line = std::mem::take(&mut self.last_line);
        if !last_line.is_empty() {
            self.print(&last_line, self.last_line_prints, out);
        }
        End::SUCCESS
    }
}
