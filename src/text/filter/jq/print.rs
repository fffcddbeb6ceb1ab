//! JSON text as jq writes it.

use jaq_json::{Num, Val};
use jaq_std::ValT as _;

use super::value::Json;

/// An error quotes the value it is about, which may be a whole `inspect`.
const LONGEST_MESSAGE: usize = 200;

#[derive(Clone, Debug)]
pub struct Layout {
    /// Empty for one line.
    pub indent: String,
    pub sorts_keys: bool,
    pub ascii_only: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            indent: "  ".to_owned(),
            ..Self::COMPACT
        }
    }
}

impl Layout {
    pub const COMPACT: Self = Self {
        indent: String::new(),
        sorts_keys: false,
        ascii_only: false,
    };

    pub fn render(&self, value: &Val) -> String {
        let mut out = String::new();
        self.value(value, 0, &mut out);
        out
    }

    fn value(&self, value: &Val, depth: usize, out: &mut String) {
        match value {
            Val::Null | Val::Bool(_) | Val::Num(Num::Int(_) | Num::BigInt(_)) => {
                out.push_str(&value.to_string())
            }
            Val::Num(_) => out.push_str(&float(value.as_f64().unwrap_or(f64::NAN))),
            Val::TStr(bytes) | Val::BStr(bytes) => {
                self.string(&String::from_utf8_lossy(bytes), out)
            }
            Val::Arr(items) => self.container(
                ['[', ']'],
                items.iter().map(|item| (None, item)).collect(),
                depth,
                out,
            ),
            Val::Obj(object) => {
                let mut members: Vec<_> = object
                    .iter()
                    .map(|(key, value)| (Some(key), value))
                    .collect();
                if self.sorts_keys {
                    members.sort_by_key(|&(key, _)| key);
                }
                self.container(['{', '}'], members, depth, out);
            }
        }
    }

    fn container(
        &self,
        [open, close]: [char; 2],
        members: Vec<(Option<&Val>, &Val)>,
        depth: usize,
        out: &mut String,
    ) {
        out.push(open);
        for (index, (key, value)) in members.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            self.new_line(depth + 1, out);
            if let Some(key) = key {
                self.value(key, depth + 1, out);
                out.push_str(if self.indent.is_empty() { ":" } else { ": " });
            }
            self.value(value, depth + 1, out);
        }
        if !members.is_empty() {
            self.new_line(depth, out);
        }
        out.push(close);
    }

    fn new_line(&self, depth: usize, out: &mut String) {
        if !self.indent.is_empty() {
            out.push('\n');
            out.extend(std::iter::repeat_n(self.indent.as_str(), depth));
        }
    }

    fn string(&self, text: &str, out: &mut String) {
        out.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => out.extend(['\\', character]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\u{8}' => out.push_str("\\b"),
                '\u{c}' => out.push_str("\\f"),
                _ if character.is_ascii_control() || (self.ascii_only && !character.is_ascii()) => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        out.push_str(&format!("\\u{unit:04x}"));
                    }
                }
                _ => out.push(character),
            }
        }
        out.push('"');
    }
}

/// The shortest digits that read back as `number`, with an exponent where jq uses one.
fn float(number: f64) -> String {
    if number.is_nan() {
        return "null".to_owned();
    }
    let number = number.clamp(f64::MIN, f64::MAX);
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: isize = exponent.parse().unwrap_or(0);
    let digits = mantissa
        .bytes()
        .filter(u8::is_ascii_digit)
        .count()
        .cast_signed();
    if exponent < -4 || exponent >= digits + 15 {
        format!("{mantissa}e{exponent:+03}")
    } else {
        number.to_string()
    }
}

/// An error's value as a message, keeping its two ends if it is long.
pub fn brief(error: &Json) -> String {
    let message = error.text().map_or_else(|| error.to_string(), Into::into);
    let head = message.floor_char_boundary(LONGEST_MESSAGE / 2);
    let tail = message.floor_char_boundary(message.len().saturating_sub(LONGEST_MESSAGE / 2));
    match (message.get(..head), message.get(tail..)) {
        (Some(start), Some(end)) if head < tail => format!("{start} ... {end}"),
        _ => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_jq_writes_them() {
        for (number, text) in [
            (2.0, "2"),
            (0.0001, "0.0001"),
            (0.00001, "1e-05"),
            (1e15, "1000000000000000"),
            (1e17, "1e+17"),
            (f64::NAN, "null"),
        ] {
            assert_eq!(float(number), text);
        }
    }
}
