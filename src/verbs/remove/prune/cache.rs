//! Finds the build cache records that a prune removes.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::filters::Filters;
use crate::base::{Json, Result};
use crate::effect::{Loss, REMOVE};
use crate::engine::Engine;
use crate::model::{Labels, ObjectKind};
use crate::services::sizing::retry_disk_usage;

/// Label filters play no part: records have no labels, and the engine ignores such filters for them.
pub async fn losses(engine: &Engine, filters: &Filters) -> Result<Vec<Loss>> {
    let records =
        retry_disk_usage(|| engine.disk_usage("build-cache", "BuildCache", "BuildCacheUsage"))
            .await?;
    let retained = retained_ids(&records, filters);

    let mut losses = Vec::new();
    for record in &records {
        let id = record["ID"].text();
        if !retained.contains(&id) {
            let mut loss = Loss::new(ObjectKind::BuildCache, &id, "", &Labels::default(), REMOVE);
            loss.size = record["Size"].as_i64();
            losses.push(loss);
        }
    }
    Ok(losses)
}

fn is_prunable(record: &Value, filters: &Filters) -> bool {
    let needs_all_flag = record["Shared"] == true
        || matches!(record["Type"].as_str(), Some("internal" | "frontend"));
    let wanted_type = filters.cache_type.as_deref();
    let last_used = record["LastUsedAt"].as_str();
    record["InUse"] != true
        && (filters.all || !needs_all_flag)
        && wanted_type.is_none_or(|wanted| record["Type"] == wanted)
        && last_used.is_none_or(|time| filters.matches_time(time))
}

/// Returns the IDs of the records that are not prunable, and of all that those are built on.
fn retained_ids(records: &[Value], filters: &Filters) -> HashSet<String> {
    let by_id: HashMap<String, &Value> = records
        .iter()
        .map(|record| (record["ID"].text(), record))
        .collect();
    let mut pending: Vec<&Value> = records
        .iter()
        .filter(|record| !is_prunable(record, filters))
        .collect();

    let mut retained = HashSet::new();
    while let Some(record) = pending.pop() {
        if retained.insert(record["ID"].text()) {
            pending.extend(parent_ids(record).filter_map(|id| by_id.get(id)));
        }
    }
    retained
}

fn parent_ids(record: &Value) -> impl Iterator<Item = &str> {
    // Some engines write the key with a space in front.
    record["Parents"]
        .items()
        .chain(record[" Parents"].items())
        .chain([&record["Parent"]])
        .filter_map(Value::as_str)
}
