//! The engine itself: its facts, its events, and what containers use of it.

use serde_json::Value;

use super::units::{figure, memory};
use super::{labelled, lines, when, words};
use crate::engine::model::short_name;
use crate::json::Json;
use crate::text::cut;

pub fn version(version: &Value) -> String {
    let text = |key: &str| version[key].text();
    words([format!(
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
        |key: &str, what: &str| when(info[key].number() > 0, format!("{} {what}", info[key]));
    let swarm = &info["Swarm"];
    let role = if swarm["ControlAvailable"] == true {
        "swarm manager"
    } else {
        "swarm worker"
    };
    let is_rootless = info["SecurityOptions"]
        .items()
        .any(|option| option.text().contains("rootless"));
    lines([
        words([
            "Docker",
            &text("ServerVersion"),
            "on",
            &text("OperatingSystem"),
            &text("Architecture"),
            &when(is_rootless, "rootless"),
        ]),
        words([
            format!("{} CPUs", text("NCPU")),
            memory(info["MemTotal"].number()),
            text("Driver"),
            when(swarm["LocalNodeState"] == "active", role),
        ]),
        words([
            format!("{} running", info["ContainersRunning"].number()),
            count("ContainersPaused", "paused"),
            count("ContainersStopped", "stopped"),
            format!("{} images, counting intermediate ones", text("Images")),
        ]),
        when(
            info["Warnings"].items().next().is_some(),
            format!(
                "{} warnings: docker info | cat",
                info["Warnings"].items().count()
            ),
        ),
    ])
}

/// CPU between two samples, and memory less the page cache that the kernel can take back.
pub fn stats_row(name: &str, before: &Value, after: &Value, host_memory: u64) -> String {
    let grown = |pointer: &str| {
        let at = |sample: &Value| sample.pointer(pointer).map_or(0, Json::number);
        at(after).saturating_sub(at(before)) as f64
    };
    let cpus = after["cpu_stats"]["online_cpus"].number().max(1) as f64;
    let cpu = grown("/cpu_stats/cpu_usage/total_usage")
        / grown("/cpu_stats/system_cpu_usage").max(1.0)
        * cpus
        * 100.0;
    let stats = &after["memory_stats"];
    let Some(usage) = stats["usage"].as_u64() else {
        return words([name, &format!("{}%", figure(cpu)), "memory unknown"]);
    };
    let cache = stats["stats"]
        .get("total_inactive_file")
        .unwrap_or(&stats["stats"]["inactive_file"])
        .number();
    let limit = stats["limit"].number();
    let limit = when(
        limit > 0 && limit < host_memory,
        format!("/{}", memory(limit)),
    );
    words([
        name,
        &format!("{}%", figure(cpu)),
        &(memory(usage.checked_sub(cache).unwrap_or(usage)) + &limit),
    ])
}

pub fn event_row(event: &Value, now: i64) -> String {
    let (actor, id) = (&event["Actor"]["Attributes"], event["Actor"]["ID"].text());
    let ago = super::units::age(now.saturating_sub(event["time"].as_i64().unwrap_or(now)));
    words([
        &format!("{ago} ago"),
        &when(event["Type"] != "container", event["Type"].text()),
        short_name(actor["name"].as_str().unwrap_or(&id)),
        &cut(&event["Action"].text(), 200),
        &labelled("exit", [actor["exitCode"].text()]),
        &labelled("signal", [actor["signal"].text()]),
        short_name(&actor["container"].text()),
    ])
}

pub fn processes(top: &Value) -> String {
    let rows = [&top["Titles"]].into_iter().chain(top["Processes"].items());
    lines(rows.map(|row| cut(&words(row.items().map(Json::text)), 400)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cpu_is_the_share_between_samples_and_a_counter_reset_is_zero() {
        let sample = |used: u64, system: u64| {
            json!({
                "cpu_stats": {"cpu_usage": {"total_usage": used}, "system_cpu_usage": system, "online_cpus": 2},
                "memory_stats": {"usage": 3 << 20, "limit": 8 << 20, "stats": {"inactive_file": 1 << 20}},
            })
        };
        assert_eq!(
            stats_row("a", &sample(100, 1000), &sample(350, 2000), 1 << 30),
            "a 50% 2MiB/8MiB"
        );
        assert_eq!(
            stats_row("a", &sample(900, 1000), &sample(5, 2000), 8 << 20),
            "a 0% 2MiB"
        );
    }
}
