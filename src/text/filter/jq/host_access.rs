//! Finds the names in a jq program that would read the host's environment or files.
//!
//! This scan only serves to give a helpful error early. It is not what protects the host: the
//! worker does not define these names at all.

#[rustfmt::skip]
const HOST_ACCESS_NAMES: &[&str] = &[
    "env", "$ENV", "import", "include", "input_filename", "modulemeta", "get_search_list",
    "get_jq_origin", "get_prog_origin",
];

/// Returns the first such name that is used as code, and not in a string, a comment or a field name.
pub fn find_host_access(program: &str) -> Option<&str> {
    let mut context = Context::default();
    let mut rest = program;
    while let Some(first) = rest.chars().next() {
        let after_first = rest.get(first.len_utf8()..)?;
        // A leading `$` or `.` is part of the word, so that `$env` and `.env` are not `env`.
        let starts_word = is_name_character(first) || first == '$' || first == '.';
        if context.is_in_string {
            rest = context.scan_in_string(first, after_first);
        } else if starts_word {
            let after_word = after_first.trim_start_matches(is_name_character);
            let word = rest.strip_suffix(after_word)?;
            if HOST_ACCESS_NAMES.contains(&word) && !context.is_object_key(word, after_word) {
                return Some(word);
            }
            rest = after_word;
        } else {
            rest = context.scan_punctuation(first, after_first);
        }
        if !first.is_whitespace() {
            context.previous_token = Some(first);
        }
    }
    None
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// What surrounds the place that the scan has reached.
#[derive(Default)]
struct Context {
    is_in_string: bool,
    open_parentheses: Vec<Parenthesis>,
    open_braces: usize,
    /// The first character of the previous token.
    previous_token: Option<char>,
}

#[derive(PartialEq)]
enum Parenthesis {
    Plain,
    /// The `\(` in a string. The string goes on after the closing parenthesis.
    Interpolation,
}

impl Context {
    /// Handles a character in a string. Returns what is left to scan of the text `after` it.
    fn scan_in_string<'a>(&mut self, character: char, after: &'a str) -> &'a str {
        match character {
            '"' => self.is_in_string = false,
            '\\' => {
                if after.starts_with('(') {
                    self.open_parentheses.push(Parenthesis::Interpolation);
                    self.is_in_string = false;
                }
                return after.get(1..).unwrap_or(after);
            }
            _ => {}
        }
        after
    }

    /// Handles a character of code outside a word. Returns what is left to scan of the text `after` it.
    fn scan_punctuation<'a>(&mut self, character: char, after: &'a str) -> &'a str {
        match character {
            '"' => self.is_in_string = true,
            '#' => return after.trim_start_matches(|next| next != '\n'),
            '(' => self.open_parentheses.push(Parenthesis::Plain),
            ')' => {
                let closed = self.open_parentheses.pop();
                self.is_in_string = closed == Some(Parenthesis::Interpolation);
            }
            '{' => self.open_braces += 1,
            '}' => self.open_braces = self.open_braces.saturating_sub(1),
            _ => {}
        }
        after
    }

    /// Whether `word` is a key, as in `{env: 1}` or `{a, env}`. `{$ENV}` does read the variable.
    fn is_object_key(&self, word: &str, after_word: &str) -> bool {
        let next = after_word.trim_start();
        if next.starts_with(':') {
            return true;
        }
        self.open_braces > 0
            && !word.starts_with('$')
            && matches!(self.previous_token, Some('{' | ','))
            && next.starts_with([',', '}'])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_access_is_found_in_code_only() {
        for code in [
            "env",
            ". | env.HOME",
            "$ENV",
            r#""a\(env)""#,
            "{a: env}",
            "{$ENV}",
            "[1, env, 2]",
        ] {
            assert!(find_host_access(code).is_some(), "{code}");
        }
        for harmless in [
            ".env",
            ".Config.Env",
            r#""env""#,
            r#""\(.a) env""#,
            "{env: 1}",
            "{a, env}",
            ". as $env | $env",
            ". # env",
        ] {
            assert_eq!(find_host_access(harmless), None, "{harmless}");
        }
    }
}
