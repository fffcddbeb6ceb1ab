//! Reads a prune's `--filter` flags as the docker CLI and the engine do, and matches objects against them.

use jiff::Timestamp;

use crate::base::{Error, Json, Result, time};
use crate::engine::address::cli_config;
use crate::engine::{Query, filter_pairs};
use crate::model::{Labels, ObjectKind};
use crate::syntax::{Flag, Invocation, go_bool};

/// A filter's key and value.
type Filter = (String, String);

#[derive(Default)]
pub struct Filters {
    /// From `--all`, or from a filter that means the same.
    pub all: bool,
    /// A type of build cache record, such as `exec.cachemount`.
    pub cache_type: Option<String>,
    until: Option<Timestamp>,
    /// The values of `label`.
    required_labels: Vec<String>,
    /// The values of `label!`.
    excluded_labels: Vec<String>,
}

impl Filters {
    /// Fails for a filter that a prune of these `kinds` does not take.
    pub fn parse(command: &Invocation, kinds: &[ObjectKind]) -> Result<Self> {
        let mut pairs = filter_pairs(command.flags.values(Flag::Filter))?;
        let mut configured = configured_filters();
        configured.retain(|filter| !is_overridden(filter, &pairs));
        pairs.extend(configured);
        pairs.sort();
        pairs.dedup();

        let mut filters = Self {
            all: command.flags.has(Flag::All),
            ..Self::default()
        };
        for (key, value) in pairs {
            filters.add(&key, value, kinds)?;
        }
        Ok(filters)
    }

    fn add(&mut self, key: &str, value: String, kinds: &[ObjectKind]) -> Result<()> {
        use ObjectKind::{BuildCache, Image, Volume};
        let takes_until = self.until.is_none() && !kinds.contains(&Volume);
        match (key, kinds) {
            ("until", _) | ("unused-for", [BuildCache]) if takes_until => {
                self.until = Some(time::parse_time_flag(&value, Timestamp::now())?);
            }
            ("label", _) => self.required_labels.push(value),
            ("label!", _) => self.excluded_labels.push(value),
            ("dangling", [Image]) if let Some(dangling) = go_bool(&value) => self.all = !dangling,
            ("all", [Volume]) if let Some(all) = go_bool(&value) => self.all = all,
            ("type", [BuildCache]) if self.cache_type.is_none() => self.cache_type = Some(value),
            _ => {
                let accepted = match kinds {
                    [BuildCache] => "one until and one type",
                    _ if kinds.contains(&Volume) => "label and label!",
                    _ => "label, label! and one until",
                };
                return Err(Error::Failed(format!(
                    "this prune cannot take the filter {key}={value}; it takes {accepted}"
                )));
            }
        }
        Ok(())
    }

    /// As in the engine, several `label!` filters exclude only an object that has all of those labels.
    pub fn matches_labels(&self, labels: &Labels) -> bool {
        let has_all =
            |selectors: &[String]| selectors.iter().all(|selector| labels.matches(selector));
        let is_excluded = !self.excluded_labels.is_empty() && has_all(&self.excluded_labels);
        has_all(&self.required_labels) && !is_excluded
    }

    /// Whether an RFC 3339 time passes `until`.
    pub fn matches_time(&self, timestamp: &str) -> bool {
        match self.until {
            Some(until) => timestamp.parse().is_ok_and(|time: Timestamp| time <= until),
            None => true,
        }
    }

    /// Whether a creation time from a list, in Unix seconds, passes `until`.
    ///
    /// Within the very second of `until` that is not precise enough. Only then is `exact_time`
    /// awaited, which inspects the object.
    pub async fn matches_created(
        &self,
        seconds: i64,
        exact_time: impl Future<Output = Result<Option<String>>>,
    ) -> Result<bool> {
        let Some(until) = self.until else {
            return Ok(true);
        };
        if seconds == until.as_second() {
            return Ok(self.matches_time(&exact_time.await?.unwrap_or_default()));
        }
        Ok(seconds < until.as_second())
    }

    /// Returns the same filters as a query, for a list that the engine filters just as it does a prune.
    pub fn to_query(&self) -> Query {
        let mut query = Query::all();
        if let Some(until) = self.until {
            query = query.filter("until", &time::to_query_value(until));
        }
        for label in &self.required_labels {
            query = query.filter("label", label);
        }
        for label in &self.excluded_labels {
            query = query.filter("label!", label);
        }
        query
    }
}

/// Returns `pruneFilters` from the docker CLI's `config.json`, which apply to every prune.
fn configured_filters() -> Vec<Filter> {
    let config = cli_config();
    config["pruneFilters"]
        .items()
        .filter_map(|filter| filter.as_str()?.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// A label filter on the command line overrides its opposite in the configuration.
fn is_overridden((key, value): &Filter, from_flags: &[Filter]) -> bool {
    let opposite = match key.as_str() {
        "label" => "label!",
        "label!" => "label",
        _ => return false,
    };
    from_flags.contains(&(opposite.into(), value.clone()))
}
