//! The build cache records that a prune takes.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::filters::Filters;
use crate::base::{Json, Result};
use crate::effect::{Loss, REMOVE};
use crate::engine::Engine;
use crate::model::{Labels, ObjectKind};
use crate::services::sizing::in_turn;

/// Records have no labels, and the engine ignores label filters for them.
pub async fn losses(engine: &Engine, filters: &Filters) -> Result<Vec<Loss>> {
    let records =
        in_turn(|| engine.disk_usage("build-cache", "BuildCache", "BuildCacheUsage")).await?;
    let staying = with_ancestors(&records, |record| !is_taken(record, filters));
    let loss = |record: &Value| {
        let (id, labels) = (record["ID"].text(), Labels::default());
        Loss {
            size: record["Size"].as_i64(),
            ..Loss::new(ObjectKind::BuildCache, &id, "", &labels, REMOVE)
        }
    };
    let losses = records.iter().map(loss);
    Ok(losses.filter(|it| !staying.contains(&it.id)).collect())
}

fn is_taken(record: &Value, filters: &Filters) -> bool {
    let is_kept_back = record["Shared"] == true
        || matches!(record["Type"].as_str(), Some("internal" | "frontend"));
    record["InUse"] != true
        && (filters.all || !is_kept_back)
        && (filters.cache_type.as_deref()).is_none_or(|wanted| record["Type"] == wanted)
        && (record["LastUsedAt"].as_str()).is_none_or(|time| filters.take_time(time))
}

/// The IDs of the records picked, and of those that they are built on.
fn with_ancestors(records: &[Value], is_picked: impl Fn(&Value) -> bool) -> HashSet<String> {
    let by_id: HashMap<String, &Value> = records.iter().map(|it| (it["ID"].text(), it)).collect();
    let mut ahead: Vec<&Value> = records.iter().filter(|it| is_picked(it)).collect();
    let mut found = HashSet::new();
    while let Some(record) = ahead.pop() {
        if found.insert(record["ID"].text()) {
            // Some engines write the key with a space in front.
            let parents = record["Parents"].items().chain(record[" Parents"].items());
            let parents = parents.chain([&record["Parent"]]);
            ahead.extend(parents.filter_map(|id| by_id.get(id.as_str()?)));
        }
    }
    found
}
