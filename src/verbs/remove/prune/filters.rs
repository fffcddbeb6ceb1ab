//! A prune's `--filter` flags, read as the docker CLI and the engine read them.

use jiff::Timestamp;

use crate::base::{Error, Json, Result, time};
use crate::engine::address::cli_config;
use crate::engine::{Query, filter_pairs};
use crate::model::{Labels, ObjectKind};
use crate::syntax::{Flag, Invocation, go_bool};

#[derive(Default)]
pub struct Filters {
    pub all: bool,
    /// A type of build cache record, such as `exec.cachemount`.
    pub cache_type: Option<String>,
    until: Option<Timestamp>,
    with: Vec<String>,
    without: Vec<String>,
}

impl Filters {
    pub fn of(command: &Invocation, kinds: &[ObjectKind]) -> Result<Self> {
        let mut filters = Self {
            all: command.flags.has(Flag::All),
            ..Self::default()
        };
        let mut pairs = filter_pairs(command.flags.values(Flag::Filter))?;
        let configured = unless_contradicted(configured(), &pairs);
        pairs.extend(configured);
        pairs.sort();
        pairs.dedup();
        for (key, value) in pairs {
            filters.add(&key, value, kinds)?;
        }
        Ok(filters)
    }

    fn add(&mut self, key: &str, value: String, kinds: &[ObjectKind]) -> Result<()> {
        use ObjectKind::{BuildCache, Image, Volume};
        match (key, kinds, go_bool(&value)) {
            ("until", ..) | ("unused-for", [BuildCache], _)
                if self.until.is_none() && !kinds.contains(&Volume) =>
            {
                self.until = Some(time::moment(&value, Timestamp::now())?);
            }
            ("label", ..) => self.with.push(value),
            ("label!", ..) => self.without.push(value),
            ("dangling", [Image], Some(dangling)) => self.all = !dangling,
            ("all", [Volume], Some(all)) => self.all = all,
            ("type", [BuildCache], _) if self.cache_type.is_none() => self.cache_type = Some(value),
            _ => {
                let usable = match kinds {
                    [BuildCache] => "one until and one type",
                    _ if kinds.contains(&Volume) => "label and label!",
                    _ => "label, label! and one until",
                };
                return Err(Error::Failed(format!(
                    "this prune cannot take the filter {key}={value}; it takes {usable}"
                )));
            }
        }
        Ok(())
    }

    /// As in the engine, several `label!` filters spare only what has all of them.
    pub fn take_labels(&self, labels: &Labels) -> bool {
        let has_all =
            |selectors: &[String]| selectors.iter().all(|selector| labels.satisfy(selector));
        has_all(&self.with) && (self.without.is_empty() || !has_all(&self.without))
    }

    /// Lists give whole seconds. `exact` is asked only for the second in which that is not enough.
    pub async fn take_age(
        &self,
        seconds: i64,
        exact: impl Future<Output = Result<Option<String>>>,
    ) -> Result<bool> {
        Ok(match self.until {
            Some(until) if until.as_second() == seconds => {
                self.take_time(&exact.await?.unwrap_or_default())
            }
            until => until.is_none_or(|until| seconds < until.as_second()),
        })
    }

    /// For a list that the engine filters just as it does a prune.
    pub fn query(&self) -> Query {
        let until = self.until.map(time::query);
        let given = [
            ("until", until.as_slice()),
            ("label", &self.with),
            ("label!", &self.without),
        ];
        let pairs = given
            .into_iter()
            .flat_map(|(key, values)| values.iter().map(move |it| (key, it)));
        pairs.fold(Query::all(), |query, (key, value)| query.filter(key, value))
    }

    pub fn take_time(&self, stamp: &str) -> bool {
        self.until
            .is_none_or(|until| stamp.parse().is_ok_and(|time: Timestamp| time <= until))
    }
}

/// `pruneFilters` in the docker CLI's `config.json`, with which people keep things from every prune.
fn configured() -> Vec<(String, String)> {
    let config = cli_config();
    let pairs = config["pruneFilters"]
        .items()
        .filter_map(|filter| filter.as_str()?.split_once('='));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// A label filter on the command line overrules its opposite in the configuration.
fn unless_contradicted(
    mut configured: Vec<(String, String)>,
    typed: &[(String, String)],
) -> Vec<(String, String)> {
    configured.retain(|(key, value)| {
        let opposite = match key.as_str() {
            "label" => "label!",
            "label!" => "label",
            _ => return true,
        };
        !typed.contains(&(opposite.into(), value.clone()))
    });
    configured
}
