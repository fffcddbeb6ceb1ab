//! Flags, read the way Go's pflag reads them.

use crate::base::suggestion;

/// One entry of a verb's flag list.
#[derive(Clone, Copy, Debug)]
pub struct FlagSpec {
    longs: &'static str,
    pub letter: Option<char>,
    pub takes_value: bool,
}

impl FlagSpec {
    pub(super) fn list(groups: &[&'static str]) -> Vec<Self> {
        let parse = |entry: &'static str| {
            let names = entry.trim_end_matches('=');
            let (longs, letter) = names.split_once(',').unwrap_or((names, ""));
            Self {
                longs,
                letter: letter.chars().next(),
                takes_value: entry.ends_with('='),
            }
        };
        // Last, so that a verb's own -h wins.
        groups
            .iter()
            .chain(&["help,h"])
            .flat_map(|group| group.split_whitespace())
            .map(parse)
            .collect()
    }

    pub fn name(&self) -> &'static str {
        self.longs.split('|').next().unwrap_or_default()
    }

    pub fn is_called(&self, long: &str) -> bool {
        self.longs.split('|').any(|name| name == long)
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Switch(bool),
    Text(String),
}

/// Flags under their first long name, in the order given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags(Vec<(&'static str, Value)>);

impl Flags {
    /// Splits `words` into flags and operands. Unless `interspersed`, the first operand ends the flags.
    pub(super) fn parse(
        specs: &[FlagSpec],
        words: &[String],
        interspersed: bool,
    ) -> Result<(Self, Vec<String>), String> {
        let mut flags = Self::default();
        let mut operands = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) = long
                    .split_once('=')
                    .map_or((long, None), |(name, value)| (name, Some(value)));
                let spec = specs
                    .iter()
                    .find(|spec| spec.is_called(name))
                    .ok_or_else(|| {
                        let hint = suggestion(name, specs.iter().map(FlagSpec::name))
                            .replace("mean ", "mean --");
                        format!("--{name} is not a flag that dtool knows here{hint}")
                    })?;
                flags.take(spec, value, &mut words)?;
            } else if let Some(letters) =
                word.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                flags.take_letters(specs, letters, &mut words)?;
            } else {
                operands.push(word.clone());
                if !interspersed {
                    break;
                }
            }
        }
        operands.extend(words.cloned());
        Ok((flags, operands))
    }

    fn take_letters(
        &mut self,
        specs: &[FlagSpec],
        letters: &str,
        words: &mut std::slice::Iter<String>,
    ) -> Result<(), String> {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next() {
            let spec = specs
                .iter()
                .find(|spec| spec.letter == Some(letter))
                .ok_or_else(|| format!("-{letter} is not a flag that dtool knows here"))?;
            let rest = letters.as_str();
            let attached = match rest.strip_prefix('=') {
                Some(value) if !value.is_empty() => Some(value),
                _ => Some(rest).filter(|rest| spec.takes_value && !rest.is_empty()),
            };
            self.take(spec, attached, words)?;
            if attached.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        spec: &FlagSpec,
        attached: Option<&str>,
        words: &mut std::slice::Iter<String>,
    ) -> Result<(), String> {
        let name = spec.name();
        let value = match attached {
            _ if spec.takes_value => {
                let text = attached.or_else(|| words.next().map(String::as_str));
                Value::Text(
                    text.ok_or_else(|| format!("--{name} needs a value"))?
                        .to_owned(),
                )
            }
            None => Value::Switch(true),
            Some(text) => Value::Switch(
                go_bool(text).ok_or_else(|| format!("--{name} takes true or false, not {text}"))?,
            ),
        };
        self.0.push((name, value));
        Ok(())
    }

    /// Whether a switch ends up on, or a flag with a value was given.
    pub fn has(&self, name: &str) -> bool {
        let last = self.0.iter().rfind(|(given, _)| *given == name);
        last.is_some_and(|(_, value)| *value != Value::Switch(false))
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.texts()
            .filter(move |(given, _)| *given == name)
            .map(|(_, text)| text)
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).last()
    }

    /// Each flag that has a value, with it.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((*name, text.as_str())),
            Value::Switch(_) => None,
        })
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut String)> {
        self.0.iter_mut().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((*name, text)),
            Value::Switch(_) => None,
        })
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(name, _)| !names.contains(name));
    }

    pub fn switch(&mut self, name: &'static str, on: bool) {
        self.remove(&[name]);
        self.0.push((name, Value::Switch(on)));
    }

    pub fn set(&mut self, name: &'static str, text: impl Into<String>) {
        self.remove(&[name]);
        self.0.push((name, Value::Text(text.into())));
    }

    /// One word per flag, so that no value can be taken for anything else.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, value)| match value {
            Value::Switch(true) => format!("--{name}"),
            Value::Switch(false) => format!("--{name}=false"),
            Value::Text(text) => format!("--{name}={text}"),
        })
    }
}

pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
