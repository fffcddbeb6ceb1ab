//! A program's options, read as getopt reads them.

/// Under the first of their names, in the order given.
#[derive(Debug, Default)]
pub struct Options<'a> {
    pub given: Vec<(&'static str, &'a str)>,
    pub operands: Vec<&'a str>,
    /// Where the first operand stands among the words.
    pub first_operand: usize,
    pub has_unknown: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Mixed,
    /// The first operand ends the options.
    OptionsFirst,
}

impl<'a> Options<'a> {
    /// `known` lists each option as `s|long`, with `=` if it takes a value and `?` if one may be attached.
    pub fn parse(known: &'static str, words: &'a [String], order: Order) -> Self {
        let find = |name: &str, is_long: bool| {
            known.split_whitespace().find_map(|entry| {
                let mut names = entry.trim_end_matches(['=', '?']).split('|');
                let first = names.clone().next()?;
                let is_named = is_long == (name.len() > 1) && names.any(|it| it == name);
                is_named.then_some((first, entry.ends_with('='), entry.ends_with('?')))
            })
        };
        let (mut options, mut rest) = (Self::default(), words.iter());
        let mut has_ended = false;
        while let Some(word) = rest.next() {
            if has_ended || !word.starts_with('-') || word == "-" {
                if options.operands.is_empty() {
                    options.first_operand = words.len() - rest.len() - 1;
                }
                options.operands.push(word);
                has_ended |= order == Order::OptionsFirst;
                continue;
            }
            let mut next = || rest.next().map_or("", String::as_str);
            if word == "--" {
                has_ended = true;
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) = long.split_once('=').unzip();
                match find(name.unwrap_or(long), true) {
                    Some((name, true, _)) => options.given.push((name, value.unwrap_or_else(next))),
                    Some((name, ..)) => options.given.push((name, value.unwrap_or_default())),
                    None => options.has_unknown = true,
                }
            } else {
                let mut letters = word.chars();
                letters.next();
                while let Some(letter) = letters.next() {
                    let (found, attached) = (find(&letter.to_string(), false), letters.as_str());
                    match found {
                        Some((name, true, _)) if attached.is_empty() => {
                            options.given.push((name, next()))
                        }
                        Some((name, true, _) | (name, _, true)) => {
                            options.given.push((name, attached))
                        }
                        Some((name, ..)) => options.given.push((name, "")),
                        None => options.has_unknown = true,
                    }
                    if found.is_some_and(|(_, takes, may_take)| takes || may_take) {
                        break;
                    }
                }
            }
        }
        options
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        let named = self.given.iter().filter(move |(given, _)| *given == name);
        named.map(|(_, value)| *value)
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.values(name).next().is_some()
    }
}

pub fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Like [`is_among`], for a list whose entries hold wildcards.
pub fn matches_any(patterns: &str, word: &str) -> bool {
    let mut patterns = patterns.split_whitespace();
    patterns.any(|pattern| wildmatch::WildMatch::new(pattern).matches(word))
}

/// Whether a short option with one of these letters is given, alone or among others.
pub fn has_letter(words: &[String], letters: &[char]) -> bool {
    let mut shorts = words
        .iter()
        .filter(|it| it.starts_with('-') && !it.starts_with("--"));
    shorts.any(|word| word.contains(letters))
}
