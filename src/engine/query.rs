//! The parts of a request's URL.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::base::{Error, Result};

/// A query string, with docker's JSON filters.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pairs: Vec<(&'static str, String)>,
    filters: BTreeMap<String, BTreeMap<String, bool>>,
}

impl Query {
    pub fn all() -> Self {
        Self::default().with("all", 1)
    }

    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.pairs.push((key, value.to_string()));
        self
    }

    pub fn with_some(self, key: &'static str, value: Option<impl ToString>) -> Self {
        value
            .into_iter()
            .fold(self, |query, value| query.with(key, value))
    }

    pub fn filter(mut self, key: &str, value: &str) -> Self {
        self.filters
            .entry(key.into())
            .or_default()
            .insert(value.into(), true);
        self
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.filter("label", &format!("{key}={value}"))
    }

    /// Adds the values of `--filter` flags.
    pub fn filters<'a>(self, flags: impl Iterator<Item = &'a str>) -> Result<Self> {
        let pairs = filter_pairs(flags)?.into_iter();
        Ok(pairs.fold(self, |query, (key, value)| query.filter(&key, &value)))
    }

    pub fn on(&self, path: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.pairs);
        if !self.filters.is_empty() {
            query.append_pair("filters", &serde_json::json!(self.filters).to_string());
        }
        format!("{path}?{}", query.finish())
            .trim_end_matches('?')
            .to_owned()
    }
}

/// The values of `--filter` flags, read as the docker CLI reads them.
pub fn filter_pairs<'a>(flags: impl Iterator<Item = &'a str>) -> Result<Vec<(String, String)>> {
    let pair = |flag: &str| {
        let (key, value) = flag.split_once('=').ok_or_else(|| {
            Error::Failed(format!("the filter {flag} is not of the form name=value"))
        })?;
        Ok((key.trim().to_lowercase(), value.trim().to_owned()))
    };
    flags.filter(|flag| !flag.is_empty()).map(pair).collect()
}

/// A name as one segment of a path, so that it cannot reach another endpoint.
pub fn segment(name: &str) -> Result<String> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b':')
        .remove(b'@');
    let name = name.strip_prefix('/').unwrap_or(name);
    if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Error::NotFound(format!("\"{name}\" is not a valid name")));
    }
    Ok(utf8_percent_encode(name, RESERVED).to_string())
}
