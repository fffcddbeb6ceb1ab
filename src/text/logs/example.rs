//! The text of a log entry, stored so that it can be shown in the digest.

#[derive(Clone, Debug, Default)]
pub struct Example {
    /// The index of the source that wrote it.
    pub source: usize,
    /// The number of its first line, counted over all sources in order of arrival.
    pub line_number: usize,
    /// Docker's timestamp, or empty.
    pub time: String,
    /// The text, which may already be cut.
    pub text: String,
    /// The length of its first line before any cut.
    pub full_len: usize,
    pub is_multiline: bool,
}

impl Example {
    pub fn first_line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }
}
