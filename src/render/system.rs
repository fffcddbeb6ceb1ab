//! The terse forms of `docker version`, `info`, `stats`, `events` and `top`.

use serde_json::Value;

use super::limits::exact_memory;
use crate::base::units::{format_age, format_memory, format_number};
use crate::base::{Json, join_lines, join_words, labelled, one_line, text_if, truncate};
use crate::engine::Usage;
use crate::model::short_name;

/// The action of an `exec` event includes its whole command.
const MAX_ACTION_BYTES: usize = 200;
const MAX_PROCESS_ROW_BYTES: usize = 400;

/// Formats the engine's response to `/version`.
pub fn version(version: &Value) -> String {
    let field = |key: &str| version[key].text();
    one_line(&format!(
        "engine {} API {} {}/{}",
        field("Version"),
        field("ApiVersion"),
        field("Os"),
        field("Arch")
    ))
}

/// Formats the engine's response to `/info`. Its warnings are only counted.
pub fn info(info: &Value) -> String {
    let field = |key: &str| info[key].text();
    let count_if_any =
        |key: &str, label: &str| text_if(info[key].number() > 0, format!("{} {label}", info[key]));
    let is_rootless = info["SecurityOptions"]
        .items()
        .any(|option| option.text().contains("rootless"));
    let warnings = info["Warnings"].items().count();
    join_lines([
        join_words([
            "Docker",
            &field("ServerVersion"),
            "on",
            &field("OperatingSystem"),
            &field("Architecture"),
            &text_if(is_rootless, "rootless"),
        ]),
        join_words([
            format!("{} CPUs", field("NCPU")),
            format_memory(info["MemTotal"].number()),
            field("Driver"),
            swarm_role(&info["Swarm"]).to_owned(),
        ]),
        join_words([
            format!("{} running", info["ContainersRunning"].number()),
            count_if_any("ContainersPaused", "paused"),
            count_if_any("ContainersStopped", "stopped"),
            format!("{} images, counting intermediate ones", field("Images")),
        ]),
        text_if(
            warnings > 0,
            format!("{warnings} warnings: docker info | cat"),
        ),
    ])
}

/// Returns an empty string if the engine is not in a swarm.
fn swarm_role(swarm: &Value) -> &'static str {
    if swarm["LocalNodeState"] != "active" {
        ""
    } else if swarm["ControlAvailable"] == true {
        "swarm manager"
    } else {
        "swarm worker"
    }
}

/// Returns a container's use of CPU and memory. The page cache that the kernel can reclaim is not
/// counted.
pub fn usage_row(usage: &Usage, host_memory: u64) -> String {
    let cpu = format_number(usage.cpu_percent);
    let memory_stats = &usage.sample["memory_stats"];
    let Some(used_with_cache) = memory_stats["usage"].as_u64() else {
        return format!("{cpu}% memory unknown");
    };
    // The first name is that of cgroup v1, and the second that of v2.
    let counters = &memory_stats["stats"];
    let cache = counters
        .get("total_inactive_file")
        .unwrap_or(&counters["inactive_file"]);
    let used = used_with_cache
        .checked_sub(cache.number())
        .unwrap_or(used_with_cache);
    // For a container without a limit, the engine reports the host's memory.
    let limit = memory_stats["limit"].number();
    let has_own_limit = limit > 0 && limit < host_memory;
    let limit_suffix = text_if(has_own_limit, format!("/{}", exact_memory(limit)));
    format!("{cpu}% {}{limit_suffix}", format_memory(used))
}

pub fn event_row(event: &Value, now: i64) -> String {
    let attributes = &event["Actor"]["Attributes"];
    let id = event["Actor"]["ID"].text();
    let event_time = event["time"].as_i64().unwrap_or(now);
    let full_name = attributes["name"].as_str().unwrap_or(&id);
    // Docker accepts no prefix of a volume's name, so even a generated one is shown whole.
    let name = if event["Type"] == "volume" {
        full_name
    } else {
        short_name(full_name)
    };
    join_words([
        &format!("{} ago", format_age(now.saturating_sub(event_time))),
        &text_if(event["Type"] != "container", event["Type"].text()),
        name,
        &truncate(&event["Action"].text(), MAX_ACTION_BYTES),
        &labelled("exit", [attributes["exitCode"].text()]),
        &labelled("signal", [attributes["signal"].text()]),
        short_name(&attributes["container"].text()),
    ])
}

/// Formats the engine's response to a container's `/top`: a heading, and a row for each process.
pub fn processes(top: &Value) -> String {
    let rows = std::iter::once(&top["Titles"]).chain(top["Processes"].items());
    join_lines(rows.map(|row| {
        let cells = row.items().map(Json::text);
        truncate(&join_words(cells), MAX_PROCESS_ROW_BYTES)
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn memory_leaves_out_the_cache_and_a_limit_that_is_only_the_hosts() {
        let sample = json!({"memory_stats": {"usage": 3 << 20, "limit": 8 << 20, "stats": {"inactive_file": 1 << 20}}});
        let usage = Usage {
            cpu_percent: 50.0,
            sample,
        };
        assert_eq!(usage_row(&usage, 1 << 30), "50% 2MiB/8MiB");
        assert_eq!(usage_row(&usage, 8 << 20), "50% 2MiB");
    }
}
