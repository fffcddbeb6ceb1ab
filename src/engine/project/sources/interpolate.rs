//! Fills in `$NAME`, `${NAME}` and the forms with a default, as compose does.

use super::env_file::ErrorKind;

/// Defaults within defaults, as in `${A:-${B:-c}}`.
const MAX_NESTING: usize = 16;
/// A value can double with each line that uses it twice.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// Returns the value of a variable, or `None` if it is not set.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn interpolate(text: &str, lookup: Lookup<'_>) -> Result<String, ErrorKind> {
    interpolate_nested(text, lookup, MAX_NESTING)
}

fn interpolate_nested(
    mut text: &str,
    lookup: Lookup<'_>,
    levels_left: usize,
) -> Result<String, ErrorKind> {
    let levels_left = levels_left.checked_sub(1).ok_or(ErrorKind::ValueTooLarge)?;
    let mut result = String::new();
    while let Some((literal, after_dollar)) = text.split_once('$') {
        result += literal;
        if after_dollar.starts_with('{') {
            let variable = BracedVariable::parse(after_dollar).ok_or(ErrorKind::InvalidVariable)?;
            result += &variable.evaluate(lookup, levels_left)?;
            text = variable.rest;
        } else if after_dollar.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            let (name, rest) = split_name(after_dollar);
            result += &lookup(name).unwrap_or_default();
            text = rest;
        } else {
            // This is `$$`, or a `$` that no name follows.
            result.push('$');
            text = after_dollar.strip_prefix('$').unwrap_or(after_dollar);
            continue;
        }
        if result.len() > MAX_VALUE_BYTES {
            return Err(ErrorKind::ValueTooLarge);
        }
    }
    Ok(result + text)
}

/// The parts of `{NAME:-default}rest`.
pub struct BracedVariable<'a> {
    pub name: &'a str,
    /// What follows the name within the braces, such as `:-default`.
    pub modifier: &'a str,
    rest: &'a str,
}

impl<'a> BracedVariable<'a> {
    /// `text` starts with the opening brace. Returns `None` if that is not closed, or no name follows it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let end = closing_brace(text)?;
        let (name, modifier) = split_name(text.get(1..end)?);
        let rest = text.get(end + 1..)?;
        let is_valid_name = name.starts_with(|c: char| !c.is_ascii_digit());
        is_valid_name.then_some(Self {
            name,
            modifier,
            rest,
        })
    }

    fn evaluate(&self, lookup: Lookup<'_>, levels_left: usize) -> Result<String, ErrorKind> {
        let mut value = lookup(self.name);
        if self.modifier.is_empty() {
            return Ok(value.unwrap_or_default());
        }

        let mut modifier = self.modifier;
        // With a colon, an empty value counts as unset.
        if let Some(rest) = modifier.strip_prefix(':') {
            modifier = rest;
            value = value.filter(|value| !value.is_empty());
        }
        let (operator, operand) = modifier
            .split_at_checked(1)
            .ok_or(ErrorKind::InvalidVariable)?;
        match (operator, value) {
            ("-", None) | ("+", Some(_)) => interpolate_nested(operand, lookup, levels_left),
            ("-" | "?", Some(value)) => Ok(value),
            ("+", None) => Ok(String::new()),
            ("?", None) => Err(ErrorKind::UnsetVariable),
            _ => Err(ErrorKind::InvalidVariable),
        }
    }
}

/// Returns the position of the brace that closes the one at the start of `text`.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    for (position, c) in text.char_indices() {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            return Some(position);
        }
    }
    None
}

/// Splits `text` after the variable name that it starts with.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()))
}
