//! Parses a program's options the way getopt does, and searches lists of words.
//!
//! The known options are given as a list separated by spaces. An entry is written `s|long`, with a
//! final `=` if the option takes a value, or `?` if a value is optional and must be attached.

#[derive(Debug, Default)]
pub struct Options<'a> {
    /// The known options, in the order in which they were given.
    pub parsed: Vec<ParsedOption<'a>>,
    pub operands: Vec<&'a str>,
    /// The index of the first operand among the arguments, or 0 if there is none.
    pub first_operand_index: usize,
    pub has_unknown: bool,
}

#[derive(Debug)]
pub struct ParsedOption<'a> {
    /// The first name in the option's entry, whichever one was typed.
    pub name: &'static str,
    /// Empty if the option has no value.
    pub value: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Options may follow operands.
    Mixed,
    /// The first operand ends the options.
    OptionsFirst,
}

struct OptionSpec {
    name: &'static str,
    value: ValueRule,
}

#[derive(PartialEq)]
enum ValueRule {
    None,
    Required,
    OptionalAttached,
}

type Remaining<'a> = std::slice::Iter<'a, String>;

impl<'a> Options<'a> {
    /// Parses `arguments`. An option that is not in `known` is skipped and sets `has_unknown`.
    pub fn parse(known: &'static str, arguments: &'a [String], order: Order) -> Self {
        let mut options = Self::default();
        let mut remaining = arguments.iter();
        let mut options_ended = false;
        while let Some(word) = remaining.next() {
            if options_ended || !word.starts_with('-') || word == "-" {
                if options.operands.is_empty() {
                    options.first_operand_index = arguments.len() - remaining.len() - 1;
                }
                options.operands.push(word);
                if order == Order::OptionsFirst {
                    options_ended = true;
                }
            } else if word == "--" {
                options_ended = true;
            } else if let Some(option) = word.strip_prefix("--") {
                options.read_long_option(known, option, &mut remaining);
            } else if let Some(letters) = word.strip_prefix('-') {
                options.read_short_options(known, letters, &mut remaining);
            }
        }
        options
    }

    /// Reads `name` or `name=value`, which followed `--`.
    fn read_long_option(
        &mut self,
        known: &'static str,
        option: &'a str,
        remaining: &mut Remaining<'a>,
    ) {
        let (name, attached) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (option, None),
        };
        let Some(spec) = find_spec(known, name, true) else {
            self.has_unknown = true;
            return;
        };
        let value = match attached {
            Some(value) => value,
            None if spec.value == ValueRule::Required => {
                remaining.next().map_or("", String::as_str)
            }
            None => "",
        };
        self.parsed.push(ParsedOption {
            name: spec.name,
            value,
        });
    }

    /// Reads the letters that followed `-`. An option with a value takes the rest of the word.
    fn read_short_options(
        &mut self,
        known: &'static str,
        letters: &'a str,
        remaining: &mut Remaining<'a>,
    ) {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next() {
            let Some(spec) = find_spec(known, &letter.to_string(), false) else {
                self.has_unknown = true;
                continue;
            };
            let attached = letters.as_str();
            let value = match spec.value {
                ValueRule::None => "",
                ValueRule::Required if attached.is_empty() => {
                    remaining.next().map_or("", String::as_str)
                }
                ValueRule::Required | ValueRule::OptionalAttached => attached,
            };
            self.parsed.push(ParsedOption {
                name: spec.name,
                value,
            });
            if spec.value != ValueRule::None {
                break;
            }
        }
    }

    /// Returns the value of each occurrence of an option, given the first name in its entry.
    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        self.parsed
            .iter()
            .filter(move |option| option.name == name)
            .map(|option| option.value)
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.values(name).next().is_some()
    }
}

fn find_spec(known: &'static str, name: &str, is_long: bool) -> Option<OptionSpec> {
    // `--x` is not another way to write `-x`.
    if is_long != (name.len() > 1) {
        return None;
    }
    let names_in = |entry: &'static str| entry.trim_end_matches(['=', '?']).split('|');
    let entry = known
        .split_whitespace()
        .find(|entry| names_in(entry).any(|known| known == name))?;
    let value = match entry.chars().last() {
        Some('=') => ValueRule::Required,
        Some('?') => ValueRule::OptionalAttached,
        _ => ValueRule::None,
    };
    Some(OptionSpec {
        name: names_in(entry).next()?,
        value,
    })
}

/// Whether `word` is in a list that is separated by whitespace.
pub fn list_contains(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Like [`list_contains`], for a list whose entries may have wildcards.
pub fn list_matches(patterns: &str, word: &str) -> bool {
    patterns
        .split_whitespace()
        .any(|pattern| wildmatch::WildMatch::new(pattern).matches(word))
}

/// Whether a short option with one of these letters is given, alone or grouped with others.
pub fn has_short_option(arguments: &[String], letters: &[char]) -> bool {
    arguments
        .iter()
        .filter(|word| word.starts_with('-') && !word.starts_with("--"))
        .any(|word| word.contains(letters))
}

/// Whether an argument starts with `prefix`. GNU tools accept abbreviated long options.
pub fn has_option_prefix(arguments: &[String], prefix: &str) -> bool {
    arguments.iter().any(|word| word.starts_with(prefix))
}
