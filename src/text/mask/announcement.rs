//! Secrets on a later line than the words that name them.

use std::ops::Range;

use super::ascii::{at, is_listed, part};
use super::look::{Look, look};
use super::sentence::{Noun, is_assignment, without_punctuation};
use super::{ascii, keys, message};

/// A line with one of these and the name of a secret may be followed by that secret.
const ANNOUNCING_WORDS: &str = "below copy created following generated here initial new one-time \
    random reset save shown store temporary use your";

/// The fields whose value is the name of a setting, as in Kubernetes' `- name: DB_PASSWORD`.
const NAME_FIELDS: &str = "name key variable parameterkey parametername param-name";

/// The fields that then hold its value.
const VALUE_FIELDS: &str = "value default string parametervalue param-value";

/// How many lines may lie between an announcement and its secret.
const PATIENCE: u8 = 6;

/// Longer lines neither announce a secret nor are one.
const LONGEST_LINE: usize = 1024;

/// A secret that a line has named and not given.
pub struct Announcement {
    name: Vec<u8>,
    form: Form,
    lines_left: u8,
}

enum Form {
    /// The secret stands alone on its line, after the same prefix of a log as this line has.
    Alone { noun: Noun, line: Vec<u8> },
    /// It is the value of one of `VALUE_FIELDS`.
    Field,
}

impl Announcement {
    /// What `line` announces, given that the name of a secret at `key` has no value on it.
    pub fn of(line: &[u8], key: &Range<usize>, noun: Noun) -> Option<Self> {
        if line.len() > LONGEST_LINE {
            return None;
        }
        let name = part(line, key);
        let is_form_part = ascii::find(line, "form-data;").is_some();
        let form = if names_setting(line, key) && !is_form_part {
            Form::Field
        } else if is_announcing(line, key) {
            let line = line.to_vec();
            Form::Alone { noun, line }
        } else {
            return None;
        };
        Some(Self {
            name: name.to_vec(),
            form,
            lines_left: PATIENCE,
        })
    }

    pub fn is_over(&self) -> bool {
        self.lines_left == 0
    }

    /// Takes the next line, and returns the secret if it is there.
    pub fn advance(&mut self, line: &[u8]) -> Option<Range<usize>> {
        self.lines_left = self.lines_left.saturating_sub(1);
        if line.len() > LONGEST_LINE {
            return None;
        }
        match &self.form {
            Form::Field => self.value_field(line),
            Form::Alone { noun, line: first } => {
                // Even a plain word is the secret after `password is:`, and in Redis's reply to `CONFIG GET`.
                let is_promised = self.lines_left > 1
                    && (*noun == Noun::Password && first.ends_with(b" is:")
                        || is_listed(&self.name, "requirepass masterauth")
                            && self.lines_left + 1 == PATIENCE);
                let Some(word) = lone_word(line, first) else {
                    // The secret may come after a rule, a blank line or one more sentence.
                    if words(line).len() >= words(first).len().max(3) {
                        self.lines_left /= 2;
                    }
                    return None;
                };
                let text = part(line, &word);
                // Only the first word that stands alone can be the secret, or a list of them.
                let fits = noun.fits(text);
                let is_word =
                    text.len() >= 4 && look(text) >= Look::Words && !message::is_prose(text);
                self.lines_left = u8::from(fits);
                (fits || is_word && is_promised).then_some(word)
            }
        }
    }

    fn value_field(&mut self, line: &[u8]) -> Option<Range<usize>> {
        let start = ascii::run_end(line, 0, |byte| b" \t\"<".contains(&byte));
        let field = start..ascii::run_end(line, start, ascii::is_name);
        if !is_listed(part(line, &field), VALUE_FIELDS) {
            if !is_listed(part(line, &field), "type description sensitive") {
                self.lines_left = 0;
            }
            return None;
        }
        self.lines_left = 0;
        let operator = ascii::run_end(line, field.end, |byte| b"\" ".contains(&byte));
        let start = ascii::skip_blanks(line, operator + 1);
        let value = match (at(line, operator), at(line, start)) {
            (b'>', _) => start..ascii::run_end(line, start, |byte| byte != b'<'),
            (b':' | b'=', b'"' | b'\'') => ascii::word_at(line, start),
            (b':', b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z')
                if ascii::before(line, field.start) != b'"' =>
            {
                start..line.trim_ascii_end().len()
            }
            _ => return None,
        };
        let text = part(line, &value);
        let is_secret = keys::holds_secret(&self.name, text, Look::Setting)
            && !message::describes_secret(&self.name, text);
        is_secret.then_some(value)
    }
}

/// Whether the name at `key` is the value of one of `NAME_FIELDS`, or opens an object of JSON.
fn names_setting(line: &[u8], key: &Range<usize>) -> bool {
    let field_end = ascii::run_start(line, key.start, |byte| b" \"':=>".contains(&byte));
    let field = ascii::run_start(line, field_end, ascii::is_name)..field_end;
    let rest = ascii::from(line, key.end);
    let ends_line = matches!(
        rest,
        [] | [b'"' | b'\''] | b"\"," | b"\" {" | [b'<', b'/', ..]
    );
    is_listed(part(line, &field), NAME_FIELDS) && ends_line || rest == b"\": {"
}

/// Whether the line is a heading that ends in the name at `key`, or a sentence that leads to its value.
fn is_announcing(line: &[u8], key: &Range<usize>) -> bool {
    let is_free = |byte| b"\0 \t\"'/$:".contains(&byte);
    let rest = ascii::from(line, key.end);
    if !is_free(ascii::before(line, key.start)) || rest.starts_with(b"::") || line.ends_with(b",") {
        return false;
    }
    let text_end = ascii::run_start(line, line.len(), |byte| !byte.is_ascii_alphanumeric());
    let is_heading = text_end == key.end || ascii::from(line, text_end).contains(&b':');
    let mut words = line.split(|byte| b" .,!:()".contains(byte));
    is_heading || words.any(|word| is_listed(word, ANNOUNCING_WORDS))
}

/// The words of a line that have a letter or a digit, which leaves out bullets and frames.
fn words(line: &[u8]) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut start = 0;
    for word in line.split(|byte| b" \t".contains(byte)) {
        if word.iter().any(u8::is_ascii_alphanumeric) {
            words.push(start..start + word.len());
        }
        start += word.len() + 1;
    }
    words
}

/// The last word of `line`, if the words before it are those that begin `first`, but for their digits.
fn lone_word(line: &[u8], first: &[u8]) -> Option<Range<usize>> {
    let letters = |text: &[u8], word: &Range<usize>| {
        let word = part(text, word).iter().copied();
        Vec::from_iter(word.filter(u8::is_ascii_alphabetic))
    };
    let own_words = words(line);
    let first_words = words(first);
    let (last, prefix) = own_words.split_last()?;
    let shared = own_words
        .iter()
        .zip(&first_words)
        .take_while(|(own, other)| letters(line, own) == letters(first, other))
        .count();
    let is_number = |word: &Range<usize>| letters(line, word).is_empty();
    let is_only_prefix = shared == own_words.len() && !is_number(last);
    let is_label = |word: &Range<usize>| is_listed(&letters(line, word), "new value it is string");
    let has_prefix = prefix
        .iter()
        .skip(shared)
        .all(|word| is_number(word) || is_label(word));
    let word = without_punctuation(line, last);
    let text = part(line, &word);
    let is_code = matches!(part(line, last), [.., b';' | b','] | [.., b'(', b')'])
        || text.iter().any(|byte| b"\"\\".contains(byte))
        || is_assignment(text.strip_prefix(b"&").unwrap_or(text));
    (has_prefix && !is_only_prefix && !is_code).then_some(word)
}
