//! Text helpers that the detectors of all languages share.

/// A compact way to write a long list of names: one string, with single spaces between them.
#[derive(Clone, Copy)]
pub struct WordList(pub &'static str);

impl WordList {
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        let Self(text) = self;
        text.split(' ')
    }

    pub fn contains(self, word: &str) -> bool {
        self.words().any(|listed| listed == word)
    }
}

/// Removes the lines that start with `#` or `//`. A comment after code stays.
pub fn strip_comment_lines(source: &str) -> String {
    let mut code = String::new();
    for line in source.lines() {
        let trimmed = line.trim_start();
        if !trimmed.starts_with('#') && !trimmed.starts_with("//") {
            code.push_str(line);
            code.push('\n');
        }
    }
    code
}
