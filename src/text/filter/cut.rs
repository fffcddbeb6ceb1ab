//! `cut`: prints some of the fields or bytes of each line.

use std::ops::RangeInclusive;

use super::bytes::{push_line, without_newline};
use super::options::{self, Arguments, FlagSpec};
use super::stage::{CONTINUE, Flow, LineStage};

// The keys of the flags that have no short form.
const COMPLEMENT: char = '!';
const OUTPUT_DELIMITER: char = '>';

const FLAGS: &[FlagSpec] = &[
    FlagSpec::with_value('d', "delimiter"),
    FlagSpec::with_value('f', "fields"),
    FlagSpec::with_value('c', "characters"),
    FlagSpec::with_value('b', "bytes"),
    FlagSpec::switch('s', "only-delimited"),
    FlagSpec::switch(COMPLEMENT, "complement"),
    FlagSpec::with_value(OUTPUT_DELIMITER, "output-delimiter"),
];

#[derive(Clone, Debug)]
pub struct Cut {
    /// The listed positions, counted from 1.
    positions: Vec<RangeInclusive<usize>>,
    /// Print the positions that are not listed.
    complement: bool,
    /// `None` if positions count bytes. In GNU's `cut` they do so for `-c` as well as `-b`.
    fields: Option<FieldOptions>,
}

#[derive(Clone, Debug)]
struct FieldOptions {
    delimiter: u8,
    output_delimiter: Vec<u8>,
    /// Drop a line that has no delimiter, instead of printing it whole.
    only_delimited: bool,
}

impl Cut {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::reject_files(&parsed.operands)?;
        let list_flags: Vec<_> = parsed
            .flags
            .iter()
            .filter(|flag| matches!(flag.key, 'f' | 'c' | 'b'))
            .collect();
        let [list_flag] = list_flags.as_slice() else {
            return Err("needs one list, as in -d' ' -f1,3 or -c1-12".to_owned());
        };
        let fields = if list_flag.key == 'f' {
            Some(FieldOptions::parse(&parsed)?)
        } else if parsed.has_any(&['d', 's', OUTPUT_DELIMITER]) {
            return Err("delimiters go with fields; use -f".to_owned());
        } else {
            None
        };
        Ok(Self {
            positions: parse_list(list_flag.value)?,
            complement: parsed.has(COMPLEMENT),
            fields,
        })
    }

    /// Returns the fields or bytes of a line that are to be printed.
    fn select<T>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        (1..)
            .zip(items)
            .filter(|(position, _)| self.is_selected(*position))
            .map(|(_, item)| item)
    }

    fn is_selected(&self, position: usize) -> bool {
        let is_listed = self.positions.iter().any(|range| range.contains(&position));
        if self.complement {
            !is_listed
        } else {
            is_listed
        }
    }

    fn print_fields(&self, line: &[u8], options: &FieldOptions, out: &mut Vec<u8>) {
        if !line.contains(&options.delimiter) {
            if !options.only_delimited {
                push_line(out, line);
            }
            return;
        }
        let fields = line.split(|&byte| byte == options.delimiter);
        for (index, field) in self.select(fields).enumerate() {
            if index > 0 {
                out.extend_from_slice(&options.output_delimiter);
            }
            out.extend_from_slice(field);
        }
        out.push(b'\n');
    }
}

impl FieldOptions {
    fn parse(parsed: &Arguments) -> Result<Self, String> {
        let &[delimiter] = parsed.last_value(&['d']).unwrap_or("\t").as_bytes() else {
            return Err(
                "the delimiter must be one ASCII character; a tab is the default".to_owned(),
            );
        };
        let output_delimiter = parsed.last_value(&[OUTPUT_DELIMITER]);
        Ok(Self {
            delimiter,
            output_delimiter: output_delimiter.map_or(vec![delimiter], Vec::from),
            only_delimited: parsed.has('s'),
        })
    }
}

fn parse_list(list: &str) -> Result<Vec<RangeInclusive<usize>>, String> {
    let ranges: Option<Vec<_>> = list.split([',', ' ']).map(parse_range).collect();
    ranges.ok_or_else(|| format!("'{list}' is not a list; count from 1, as in 1,3-5,7-"))
}

/// Parses `N`, `N-M`, `N-` or `-M`. Returns `None` for anything else, and for an empty range.
fn parse_range(text: &str) -> Option<RangeInclusive<usize>> {
    if matches!(text, "" | "-") {
        return None;
    }
    let parse_bound = |bound: &str, default| {
        if bound.is_empty() {
            Some(default)
        } else {
            options::parse_count(bound).ok()
        }
    };
    let (start, end) = text.split_once('-').unwrap_or((text, text));
    let first = parse_bound(start, 1)?;
    let last = parse_bound(end, usize::MAX)?;
    if first == 0 || last < first {
        return None;
    }
    Some(first..=last)
}

impl LineStage for Cut {
    fn write_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        match &self.fields {
            Some(options) => self.print_fields(line, options, out),
            None => {
                out.extend(self.select(line.iter()));
                out.push(b'\n');
            }
        }
        CONTINUE
    }
}
