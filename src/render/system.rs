//! The engine itself: its facts, its events, and what containers use of it.

use serde_json::Value;

use super::limits::exact_memory;
use crate::base::units::{figure, memory};
use crate::base::{Json, join_lines, join_words, labelled, text_if, truncate};
use crate::engine::Usage;
use crate::model::short_name;

pub fn version(version: &Value) -> String {
    let text = |key: &str| version[key].text();
    join_words([format!(
        "engine {} API {} {}/{}",
        text("Version"),
        text("ApiVersion"),
        text("Os"),
        text("Arch")
    )])
}

pub fn info(info: &Value) -> String {
    let text = |key: &str| info[key].text();
    let count =
        |key: &str, what: &str| text_if(info[key].number() > 0, format!("{} {what}", info[key]));
    let swarm = &info["Swarm"];
    let role = if swarm["ControlAvailable"] == true {
        "swarm manager"
    } else {
        "swarm worker"
    };
    let is_rootless = info["SecurityOptions"]
        .items()
        .any(|option| option.text().contains("rootless"));
    join_lines([
        join_words([
            "Docker",
            &text("ServerVersion"),
            "on",
            &text("OperatingSystem"),
            &text("Architecture"),
            &text_if(is_rootless, "rootless"),
        ]),
        join_words([
            format!("{} CPUs", text("NCPU")),
            memory(info["MemTotal"].number()),
            text("Driver"),
            text_if(swarm["LocalNodeState"] == "active", role),
        ]),
        join_words([
            format!("{} running", info["ContainersRunning"].number()),
            count("ContainersPaused", "paused"),
            count("ContainersStopped", "stopped"),
            format!("{} images, counting intermediate ones", text("Images")),
        ]),
        text_if(
            info["Warnings"].items().next().is_some(),
            format!(
                "{} warnings: docker info | cat",
                info["Warnings"].items().count()
            ),
        ),
    ])
}

/// CPU, and memory less the page cache that the kernel can take back.
pub fn usage_row(usage: &Usage, host_memory: u64) -> String {
    let (cpu, stats) = (figure(usage.cpu_percent), &usage.sample["memory_stats"]);
    let Some(used) = stats["usage"].as_u64() else {
        return format!("{cpu}% memory unknown");
    };
    let detail = &stats["stats"];
    let cache = detail
        .get("total_inactive_file")
        .unwrap_or(&detail["inactive_file"])
        .number();
    let limit = stats["limit"].number();
    let limit = text_if(
        limit > 0 && limit < host_memory,
        format!("/{}", exact_memory(limit)),
    );
    format!(
        "{cpu}% {}{limit}",
        memory(used.checked_sub(cache).unwrap_or(used))
    )
}

pub fn event_row(event: &Value, now: i64) -> String {
    let (actor, id) = (&event["Actor"]["Attributes"], event["Actor"]["ID"].text());
    let ago = crate::base::units::age(now.saturating_sub(event["time"].as_i64().unwrap_or(now)));
    let name = actor["name"].as_str().unwrap_or(&id);
    let name = if event["Type"] == "volume" {
        name
    } else {
        short_name(name)
    };
    join_words([
        &format!("{ago} ago"),
        &text_if(event["Type"] != "container", event["Type"].text()),
        name,
        &truncate(&event["Action"].text(), 200),
        &labelled("exit", [actor["exitCode"].text()]),
        &labelled("signal", [actor["signal"].text()]),
        short_name(&actor["container"].text()),
    ])
}

pub fn processes(top: &Value) -> String {
    let rows = [&top["Titles"]].into_iter().chain(top["Processes"].items());
    join_lines(rows.map(|row| truncate(&join_words(row.items().map(Json::text)), 400)))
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
