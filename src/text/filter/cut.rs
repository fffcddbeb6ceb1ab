//! `cut`.

use std::ops::RangeInclusive;

use super::options;
use super::options::Flag;
use super::stage::{Flow, LineStage, MORE, push_line, without_newline};

const COMPLEMENT: char = '!';
const OUTPUT_DELIMITER: char = '>';

const FLAGS: &[Flag] = &[
    ('d', "delimiter="),
    ('f', "fields="),
    ('c', "characters="),
    ('b', "bytes="),
    ('s', "only-delimited"),
    (COMPLEMENT, "complement"),
    (OUTPUT_DELIMITER, "output-delimiter="),
];

#[derive(Clone, Debug)]
pub struct Cut {
    positions: Vec<RangeInclusive<usize>>,
    complement: bool,
    /// Without fields, positions count bytes, as they do for GNU's `-c`.
    fields: Option<Fields>,
}

#[derive(Clone, Debug)]
struct Fields {
    delimiter: u8,
    joiner: Vec<u8>,
    only_delimited: bool,
}

impl Cut {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::no_files(&parsed.operands)?;
        let last = |wanted| {
            parsed
                .flags
                .iter()
                .rfind(|&&(key, _)| key == wanted)
                .map(|&(_, value)| value)
        };
        let mut lists = parsed.flags.iter().filter(|&&(key, _)| "fcb".contains(key));
        let (Some(&(unit, list)), None) = (lists.next(), lists.next()) else {
            return Err("needs one list, as in -d' ' -f1,3 or -c1-12".to_owned());
        };
        let fields = if unit == 'f' {
            let &[delimiter] = last('d').unwrap_or("\t").as_bytes() else {
                return Err(
                    "the delimiter must be one ASCII character; a tab is the default".to_owned(),
                );
            };
            Some(Fields {
                delimiter,
                joiner: last(OUTPUT_DELIMITER).map_or(vec![delimiter], Vec::from),
                only_delimited: last('s').is_some(),
            })
        } else if last('d').or(last('s')).or(last(OUTPUT_DELIMITER)).is_some() {
            return Err("delimiters go with fields; use -f".to_owned());
        } else {
            None
        };
        let positions: Option<_> = list.split([',', ' ']).map(range).collect();
        Ok(Self {
            positions: positions
                .ok_or_else(|| format!("'{list}' is not a list; count from 1, as in 1,3-5,7-"))?,
            complement: last(COMPLEMENT).is_some(),
            fields,
        })
    }

    fn selected<T>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        let is_listed = |position| self.positions.iter().any(|range| range.contains(&position));
        (1..).zip(items).filter_map(move |(position, item)| {
            (is_listed(position) != self.complement).then_some(item)
        })
    }
}

fn range(text: &str) -> Option<RangeInclusive<usize>> {
    let bound = |text: &str, open| {
        if text.is_empty() {
            Some(open)
        } else {
            options::count(text).ok()
        }
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = bound(first, 1)?..=bound(last, usize::MAX)?;
    (!matches!(text, "" | "-") && *range.start() > 0 && !range.is_empty()).then_some(range)
}

impl LineStage for Cut {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        match &self.fields {
            None => {
                out.extend(self.selected(line.iter()));
                out.push(b'\n');
            }
            Some(fields) if line.contains(&fields.delimiter) => {
                for (index, field) in self
                    .selected(line.split(|&b| b == fields.delimiter))
                    .enumerate()
                {
                    if index > 0 {
                        out.extend_from_slice(&fields.joiner);
                    }
                    out.extend_from_slice(field);
                }
                out.push(b'\n');
            }
            Some(fields) if fields.only_delimited => {}
            Some(_) => push_line(out, line),
        }
        MORE
    }
}
