//! Splits arguments into flags and operands the way Go's pflag library, and so docker, does.

use super::Flags;
use super::flags::FlagValue;
use crate::base::closest_match;

/// A flag that a verb accepts.
#[derive(Clone, Copy, Debug)]
pub struct FlagSpec {
    /// The canonical name and then any aliases, separated by `|`.
    long_names: &'static str,
    pub letter: Option<char>,
    pub takes_value: bool,
}

impl FlagSpec {
    /// Parses lists of flags in the notation of the table, and adds `--help`.
    pub(super) fn parse_lists(lists: &[&'static str]) -> Vec<Self> {
        lists
            .iter()
            // This comes last, so that a verb's own `-h` wins.
            .chain(&["help,h"])
            .flat_map(|list| list.split_whitespace())
            .map(Self::parse)
            .collect()
    }

    /// Parses one entry, such as `timeout|time,t=`.
    fn parse(entry: &'static str) -> Self {
        let names = entry.trim_end_matches('=');
        let (long_names, letter) = names.split_once(',').unwrap_or((names, ""));
        Self {
            long_names,
            letter: letter.chars().next(),
            takes_value: entry.ends_with('='),
        }
    }

    /// Returns the canonical long name, without dashes.
    pub fn name(&self) -> &'static str {
        self.long_names.split('|').next().unwrap_or_default()
    }

    /// Whether `long_name` is the flag's canonical name or one of its aliases.
    pub fn has_name(&self, long_name: &str) -> bool {
        self.long_names.split('|').any(|name| name == long_name)
    }
}

/// Tells whether a flag that is not in the table takes a value. `None` makes the flag an error.
type UnknownFlagLookup<'a> = &'a dyn Fn(&str) -> Option<bool>;

pub(super) struct ParsedArguments {
    pub flags: Flags,
    pub operands: Vec<String>,
}

/// Splits `arguments` into flags and operands. Unless `is_interspersed`, the first operand ends
/// the flags.
///
/// Fails with a message for the user on an unknown flag, or a missing or invalid value.
pub(super) fn parse_flags(
    specs: &[FlagSpec],
    arguments: &[String],
    is_interspersed: bool,
    lookup_unknown: UnknownFlagLookup<'_>,
) -> Result<ParsedArguments, String> {
    let mut parser = FlagParser {
        specs,
        lookup_unknown,
        remaining: arguments.iter(),
        flags: Flags::default(),
    };
    let mut operands = Vec::new();
    while let Some(word) = parser.remaining.next() {
        if word == "--" {
            break;
        }
        if let Some(flag) = word.strip_prefix("--") {
            parser.read_long_flag(flag)?;
        } else if let Some(letters) = word.strip_prefix('-')
            && !letters.is_empty()
        {
            parser.read_short_flags(letters)?;
        } else {
            operands.push(word.clone());
            if !is_interspersed {
                break;
            }
        }
    }
    operands.extend(parser.remaining.cloned());
    Ok(ParsedArguments {
        flags: parser.flags,
        operands,
    })
}

struct FlagParser<'a> {
    specs: &'a [FlagSpec],
    lookup_unknown: UnknownFlagLookup<'a>,
    remaining: std::slice::Iter<'a, String>,
    flags: Flags,
}

impl FlagParser<'_> {
    /// Reads `name` or `name=value`, which followed `--`.
    fn read_long_flag(&mut self, flag: &str) -> Result<(), String> {
        let (name, attached) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag, None),
        };
        if let Some(spec) = self.specs.iter().find(|spec| spec.has_name(name)) {
            return self.add_known(spec, attached);
        }
        let Some(takes_value) = (self.lookup_unknown)(&format!("--{name}")) else {
            let mut message = format!("--{name} is not a flag that dtool knows here");
            if let Some(similar) = closest_match(name, self.specs.iter().map(FlagSpec::name)) {
                message += &format!("; did you mean --{similar}?");
            }
            return Err(message);
        };
        self.add_unknown(format!("--{flag}"), takes_value && attached.is_none());
        Ok(())
    }

    /// Reads the letters that followed `-`. A flag with a value takes the rest of the word.
    fn read_short_flags(&mut self, letters: &str) -> Result<(), String> {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next() {
            let rest = letters.as_str();
            let Some(spec) = self.specs.iter().find(|spec| spec.letter == Some(letter)) else {
                let takes_value = (self.lookup_unknown)(&format!("-{letter}"))
                    .ok_or_else(|| format!("-{letter} is not a flag that dtool knows here"))?;
                if takes_value || rest.starts_with('=') {
                    self.add_unknown(format!("-{letter}{rest}"), rest.is_empty());
                    break;
                }
                self.add_unknown(format!("-{letter}"), false);
                continue;
            };
            let attached = match rest.strip_prefix('=') {
                Some(value) if !value.is_empty() => Some(value),
                _ if spec.takes_value && !rest.is_empty() => Some(rest),
                _ => None,
            };
            self.add_known(spec, attached)?;
            if attached.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Adds a flag from the table. If it needs a value and none is attached, the next word is that.
    fn add_known(&mut self, spec: &FlagSpec, attached: Option<&str>) -> Result<(), String> {
        let name = spec.name();
        let value = if spec.takes_value {
            let text = attached
                .or_else(|| self.remaining.next().map(String::as_str))
                .ok_or_else(|| format!("--{name} needs a value"))?;
            FlagValue::Text(text.to_owned())
        } else if let Some(text) = attached {
            let is_on =
                go_bool(text).ok_or_else(|| format!("--{name} takes true or false, not {text}"))?;
            FlagValue::Switch(is_on)
        } else {
            FlagValue::Switch(true)
        };
        self.flags.push(name, value);
        Ok(())
    }

    fn add_unknown(&mut self, mut typed: String, takes_next_word: bool) {
        if takes_next_word && let Some(value) = self.remaining.next() {
            typed += &format!("={value}");
        }
        self.flags.push_unknown(typed);
    }
}

/// Parses a boolean the way Go's `strconv.ParseBool` does.
pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
