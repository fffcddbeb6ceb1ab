//! Builds the URLs of Engine API requests: query strings, filters and path segments.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::base::{Error, Result};

/// The characters that are percent-encoded in a path segment.
const ENCODED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':')
    .remove(b'@');

/// A builder for a query string.
#[derive(Clone, Debug, Default)]
pub struct Query {
    parameters: Vec<(&'static str, String)>,
    /// The `filters` parameter, in the API's form: `{"label": {"a=b": true}}`.
    filters: BTreeMap<String, BTreeMap<String, bool>>,
}

impl Query {
    /// Returns a query with `all=1`, which makes a list include stopped containers.
    pub fn all() -> Self {
        Self::default().with("all", 1)
    }

    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.parameters.push((key, value.to_string()));
        self
    }

    /// Adds a parameter if it has a value.
    pub fn with_some(self, key: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Adds a filter, like `--filter key=value`.
    pub fn filter(mut self, key: &str, value: &str) -> Self {
        let values = self.filters.entry(key.into()).or_default();
        values.insert(value.into(), true);
        self
    }

    /// Adds a filter for objects that have this label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.filter("label", &format!("{key}={value}"))
    }

    /// Adds the values of `--filter` flags. Fails if one has no `=`.
    pub fn filters<'a>(mut self, flags: impl Iterator<Item = &'a str>) -> Result<Self> {
        for (key, value) in filter_pairs(flags)? {
            self = self.filter(&key, &value);
        }
        Ok(self)
    }

    /// Returns `path` followed by this query string.
    pub fn append_to(&self, path: &str) -> String {
        let mut serializer = form_urlencoded::Serializer::new(String::new());
        serializer.extend_pairs(&self.parameters);
        if !self.filters.is_empty() {
            serializer.append_pair("filters", &serde_json::json!(self.filters).to_string());
        }

        let url = format!("{path}?{}", serializer.finish());
        url.trim_end_matches('?').to_owned()
    }
}

/// Splits the values of `--filter` flags into keys and values, as the docker CLI does.
///
/// Empty flags are skipped. Fails if another has no `=`.
pub fn filter_pairs<'a>(flags: impl Iterator<Item = &'a str>) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for flag in flags.filter(|flag| !flag.is_empty()) {
        let (key, value) = flag.split_once('=').ok_or_else(|| {
            Error::Failed(format!("the filter {flag} is not of the form name=value"))
        })?;
        pairs.push((key.trim().to_lowercase(), value.trim().to_owned()));
    }
    Ok(pairs)
}

/// Encodes an object's name as one path segment, so that it cannot lead to another endpoint.
///
/// A leading `/` is dropped. Fails with [`Error::NotFound`] if a part between slashes is empty, `.`
/// or `..`.
pub fn path_segment(name: &str) -> Result<String> {
    let name = name.strip_prefix('/').unwrap_or(name);
    if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Error::NotFound(format!("\"{name}\" is not a valid name")));
    }
    Ok(utf8_percent_encode(name, ENCODED_IN_SEGMENT).to_string())
}
