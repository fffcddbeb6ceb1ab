//! A piece of the log as it would be shown.

#[derive(Clone, Debug, Default)]
pub struct Example {
    pub source: usize,
    /// The number of its first line, in order of arrival.
    pub order: usize,
    pub time: String,
    pub text: String,
    /// The length of its first line before any cut.
    pub full_len: usize,
    pub is_multiline: bool,
}
