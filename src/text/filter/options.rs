//! Parses GNU-style arguments: clustered short flags, long flags, and operands anywhere.
//!
//! A filter lists the flags that it supports as [`FlagSpec`]s. Each has a *key* by which the filter
//! looks it up. The key is the letter of the short form. For a flag with no short form it is a
//! punctuation character, which cannot be typed as a flag.

/// The key of a number that is written as a flag, as in `head -5`.
pub const BARE_NUMBER: char = '#';

/// A flag that a filter supports.
pub struct FlagSpec {
    key: char,
    /// The name after `--`. Empty if the flag has no long form.
    long_name: &'static str,
    value: ValueRule,
}

#[derive(Clone, Copy, PartialEq)]
enum ValueRule {
    Forbidden,
    /// Only in the form `--name=value`.
    Optional,
    Required,
}

impl FlagSpec {
    /// A flag that takes no value.
    pub const fn switch(key: char, long_name: &'static str) -> Self {
        Self {
            key,
            long_name,
            value: ValueRule::Forbidden,
        }
    }

    pub const fn with_value(key: char, long_name: &'static str) -> Self {
        Self {
            key,
            long_name,
            value: ValueRule::Required,
        }
    }

    pub const fn with_optional_value(key: char, long_name: &'static str) -> Self {
        Self {
            key,
            long_name,
            value: ValueRule::Optional,
        }
    }
}

/// A flag that was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flag<'a> {
    pub key: char,
    /// Empty if the flag has no value.
    pub value: &'a str,
}

#[derive(Debug, Default, PartialEq)]
pub struct Arguments<'a> {
    /// In the order given.
    pub flags: Vec<Flag<'a>>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn has(&self, key: char) -> bool {
        self.has_any(&[key])
    }

    pub fn has_any(&self, keys: &[char]) -> bool {
        self.last_value(keys).is_some()
    }

    /// Returns the value of the last flag that has one of these keys.
    pub fn last_value(&self, keys: &[char]) -> Option<&'a str> {
        let last = self.flags.iter().rfind(|flag| keys.contains(&flag.key))?;
        Some(last.value)
    }

    /// Returns the value of each `-e`, or else removes and returns the first operand.
    /// This is how `grep` takes its patterns and `sed` its scripts.
    pub fn take_expressions(&mut self) -> Vec<&'a str> {
        let flags = self.flags.iter().filter(|flag| flag.key == 'e');
        let mut expressions: Vec<&str> = flags.map(|flag| flag.value).collect();
        if expressions.is_empty() && !self.operands.is_empty() {
            expressions.push(self.operands.remove(0));
        }
        expressions
    }
}

/// Sorts `args` into flags and operands. Fails on a flag that is not `supported`, and on a value
/// that is missing or not allowed.
pub fn parse<'a>(args: &'a [String], supported: &[FlagSpec]) -> Result<Arguments<'a>, String> {
    let mut parsed = Arguments::default();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let next_arg = || args.next().ok_or_else(|| format!("{arg} needs a value"));
        if arg == "--" {
            parsed.operands.extend(args.by_ref());
        } else if let Some(long) = arg.strip_prefix("--") {
            parsed
                .flags
                .push(parse_long_flag(long, supported, next_arg)?);
        } else if let Some(cluster) = arg.strip_prefix('-')
            && !cluster.is_empty()
        {
            parsed
                .flags
                .extend(parse_short_flags(cluster, supported, next_arg)?);
        } else {
            parsed.operands.push(arg);
        }
    }
    Ok(parsed)
}

/// Parses what follows a single dash, such as `in5` for `-i -n 5`.
fn parse_short_flags<'a>(
    mut cluster: &'a str,
    supported: &[FlagSpec],
    next_arg: impl FnOnce() -> Result<&'a str, String>,
) -> Result<Vec<Flag<'a>>, String> {
    let mut flags = Vec::new();
    while let Some(letter) = cluster.chars().next() {
        let spec = find_short_flag(letter, supported)
            .ok_or_else(|| unsupported_flag_message(&format!("-{letter}"), supported))?;
        let key = spec.key;
        let after_letter = cluster.get(1..).unwrap_or_default();
        if key == BARE_NUMBER {
            let (digits, rest) = split_digits(cluster);
            flags.push(Flag { key, value: digits });
            cluster = rest;
        } else if spec.value == ValueRule::Required {
            let value = if after_letter.is_empty() {
                next_arg()?
            } else {
                after_letter
            };
            flags.push(Flag { key, value });
            break;
        } else {
            flags.push(Flag { key, value: "" });
            cluster = after_letter;
        }
    }
    Ok(flags)
}

fn find_short_flag(letter: char, supported: &[FlagSpec]) -> Option<&FlagSpec> {
    let key = match letter {
        '0'..='9' => BARE_NUMBER,
        'a'..='z' | 'A'..='Z' => letter,
        _ => return None,
    };
    supported.iter().find(|spec| spec.key == key)
}

/// Parses what follows two dashes: `name` or `name=value`.
fn parse_long_flag<'a>(
    text: &'a str,
    supported: &[FlagSpec],
    next_arg: impl FnOnce() -> Result<&'a str, String>,
) -> Result<Flag<'a>, String> {
    let (name, attached_value) = match text.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (text, None),
    };
    let spec = supported
        .iter()
        .find(|spec| !name.is_empty() && spec.long_name == name)
        .ok_or_else(|| unsupported_flag_message(&format!("--{name}"), supported))?;
    let value = match attached_value {
        Some(_) if spec.value == ValueRule::Forbidden => {
            return Err(format!("--{name} takes no value"));
        }
        Some(value) => value,
        None if spec.value == ValueRule::Required => next_arg()?,
        None => "",
    };
    Ok(Flag {
        key: spec.key,
        value,
    })
}

fn unsupported_flag_message(flag: &str, supported: &[FlagSpec]) -> String {
    let mut letters: Vec<char> = supported.iter().map(|spec| spec.key).collect();
    letters.retain(char::is_ascii_alphabetic);
    letters.dedup();
    let list: String = letters
        .iter()
        .flat_map(|&letter| [' ', '-', letter])
        .collect();
    format!("{flag} is not supported; use{list}")
}

/// Fails if there is any operand other than a single `-`, which names the pipe itself.
pub fn reject_files(operands: &[&str]) -> Result<(), String> {
    match operands {
        [] | ["-"] => Ok(()),
        [file, ..] => Err(format!(
            "reads only the pipe, not a file such as '{file}'; for a container's file use docker exec NAME cat FILE"
        )),
    }
}

/// Splits `text` into its leading digits and the rest.
pub fn split_digits(text: &str) -> (&str, &str) {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    text.split_at_checked(length).unwrap_or((text, ""))
}

/// Parses a decimal count. One that is too large to store means "all", and becomes `usize::MAX`.
pub fn parse_count(text: &str) -> Result<usize, String> {
    let (digits, rest) = split_digits(text);
    if digits.is_empty() || !rest.is_empty() {
        return Err(format!(
            "'{text}' is not a count; use a whole number such as 10"
        ));
    }
    Ok(digits.parse().unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUPPORTED: &[FlagSpec] = &[
        FlagSpec::switch('i', "ignore"),
        FlagSpec::with_value('n', "lines"),
        FlagSpec::with_optional_value('~', "color"),
        FlagSpec::switch(BARE_NUMBER, ""),
    ];

    fn split_args(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn every_spelling_of_a_flag_is_parsed() {
        let args =
            split_args("-in5 a -n -3 --lines=7 --lines 8 -12i --color b --color=never -- -i");
        let flag = |key, value| Flag { key, value };
        let flags = vec![
            flag('i', ""),
            flag('n', "5"),
            flag('n', "-3"),
            flag('n', "7"),
            flag('n', "8"),
            flag(BARE_NUMBER, "12"),
            flag('i', ""),
            flag('~', ""),
            flag('~', "never"),
        ];
        let operands = vec!["a", "b", "-i"];
        assert_eq!(parse(&args, SUPPORTED), Ok(Arguments { flags, operands }));
    }

    #[test]
    fn errors_name_the_wrong_flag() {
        for (line, message) in [
            ("-é", "-é is not supported; use -i -n"),
            ("-~", "-~ is not supported; use -i -n"),
            ("--=1", "-- is not supported; use -i -n"),
            ("-n", "-n needs a value"),
            ("--ignore=1", "--ignore takes no value"),
        ] {
            assert_eq!(parse(&split_args(line), SUPPORTED), Err(message.to_owned()));
        }
    }
}
