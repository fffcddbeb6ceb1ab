//! Formats JSON values exactly as jq prints them.

use jaq_json::{Num, Val};
use jaq_std::ValT as _;

use super::value::Json;

/// An error message quotes the value that it is about, which may be a whole `docker inspect`.
const MAX_ERROR_BYTES: usize = 200;

/// jq writes a number with an exponent if that is below this, as in `1e-05`.
const MIN_PLAIN_EXPONENT: isize = -4;
/// jq writes a number with an exponent if it would otherwise end in more zeros than this.
const MAX_TRAILING_ZEROS: isize = 15;

#[derive(Clone, Debug)]
pub struct JsonFormat {
    /// One level of indentation. If it is empty, a value is printed on one line.
    pub indent: String,
    pub sort_keys: bool,
    pub ascii_only: bool,
}

/// An item of an array, which has no key, or a member of an object.
struct Member<'a> {
    key: Option<&'a Val>,
    value: &'a Val,
}

impl Default for JsonFormat {
    fn default() -> Self {
        Self {
            indent: "  ".to_owned(),
            ..Self::COMPACT
        }
    }
}

impl JsonFormat {
    pub const COMPACT: Self = Self {
        indent: String::new(),
        sort_keys: false,
        ascii_only: false,
    };

    pub fn render(&self, value: &Val) -> String {
        let mut out = String::new();
        self.write_value(value, 0, &mut out);
        out
    }

    fn write_value(&self, value: &Val, depth: usize, out: &mut String) {
        match value {
            Val::Null | Val::Bool(_) | Val::Num(Num::Int(_) | Num::BigInt(_)) => {
                out.push_str(&value.to_string());
            }
            Val::Num(_) => out.push_str(&format_float(value.as_f64().unwrap_or(f64::NAN))),
            Val::TStr(bytes) | Val::BStr(bytes) => {
                self.write_string(&String::from_utf8_lossy(bytes), out);
            }
            Val::Arr(items) => {
                let members: Vec<Member> = items
                    .iter()
                    .map(|value| Member { key: None, value })
                    .collect();
                out.push('[');
                self.write_members(&members, depth, out);
                out.push(']');
            }
            Val::Obj(object) => {
                let mut members: Vec<Member> = object
                    .iter()
                    .map(|(key, value)| Member {
                        key: Some(key),
                        value,
                    })
                    .collect();
                if self.sort_keys {
                    members.sort_by_key(|member| member.key);
                }
                out.push('{');
                self.write_members(&members, depth, out);
                out.push('}');
            }
        }
    }

    /// Writes what goes between the brackets of an array or object that is at `depth`.
    fn write_members(&self, members: &[Member], depth: usize, out: &mut String) {
        for (index, member) in members.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            self.write_line_break(depth + 1, out);
            if let Some(key) = member.key {
                self.write_value(key, depth + 1, out);
                out.push_str(if self.indent.is_empty() { ":" } else { ": " });
            }
            self.write_value(member.value, depth + 1, out);
        }
        if !members.is_empty() {
            self.write_line_break(depth, out);
        }
    }

    fn write_line_break(&self, depth: usize, out: &mut String) {
        if !self.indent.is_empty() {
            out.push('\n');
            out.extend(std::iter::repeat_n(self.indent.as_str(), depth));
        }
    }

    fn write_string(&self, text: &str, out: &mut String) {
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

/// Returns the shortest digits that parse back to `number`, with an exponent where jq uses one.
/// JSON has no NaN or infinity, so these become `null` and the largest finite number.
fn format_float(number: f64) -> String {
    if number.is_nan() {
        return "null".to_owned();
    }
    let number = number.clamp(f64::MIN, f64::MAX);
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: isize = exponent.parse().unwrap_or(0);
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
    let trailing_zeros = exponent + 1 - digits.cast_signed();
    if exponent < MIN_PLAIN_EXPONENT || trailing_zeros > MAX_TRAILING_ZEROS {
        format!("{mantissa}e{exponent:+03}")
    } else {
        number.to_string()
    }
}

/// Returns an error's value as a message. Of a long one, only the start and the end are shown.
pub fn error_message(error: &Json) -> String {
    let message = match error.as_text() {
        Some(text) => text.into_owned(),
        None => error.to_string(),
    };
    let half = MAX_ERROR_BYTES / 2;
    let head_end = message.floor_char_boundary(half);
    let tail_start = message.floor_char_boundary(message.len().saturating_sub(half));
    if head_end < tail_start
        && let Some(head) = message.get(..head_end)
        && let Some(tail) = message.get(tail_start..)
    {
        return format!("{head} ... {tail}");
    }
    message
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
            assert_eq!(format_float(number), text);
        }
    }
}
