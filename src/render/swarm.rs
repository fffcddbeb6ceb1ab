//! A swarm's services, tasks and nodes.

use serde_json::Value;

use super::container::{command, variables};
use super::diagnosis::engine_cause;
use super::units::{memory, since};
use super::{labelled, lines, when, words};
use crate::engine::model::short_id;
use crate::json::Json;
use crate::mask::Masker;
use crate::text::cut;

pub fn name(object: &Value) -> String {
    object["Spec"]["Name"].text()
}

/// Running tasks and wanted ones.
pub fn replicas(service: &Value) -> (u64, u64) {
    (
        service["ServiceStatus"]["RunningTasks"].number(),
        service["ServiceStatus"]["DesiredTasks"].number(),
    )
}

pub fn has_failed(task: &Value) -> bool {
    matches!(
        task["Status"]["State"].as_str(),
        Some("failed" | "rejected")
    ) || task["Status"].get("Err").is_some() && task["DesiredState"] == "running"
}

/// `failures` counts its tasks that failed lately, so that a loop never looks fine.
pub fn service_row(service: &Value, failures: usize) -> String {
    let (running, wanted) = replicas(service);
    let image = service["Spec"]["TaskTemplate"]["ContainerSpec"]["Image"].text();
    let ports = service["Endpoint"]["Ports"]
        .items()
        .map(|port| format!("{}:{}", port["PublishedPort"], port["TargetPort"]));
    let update = service["UpdateStatus"]["State"].text();
    words([
        &name(service),
        image.split('@').next().unwrap_or_default(),
        &format!("{running}/{wanted}"),
        &when(service["Spec"]["Mode"].get("Global").is_some(), "global"),
        &when(failures > 0, format!("failed x{failures}")),
        &labelled("update", [when(update != "completed", &update)]),
        &words(ports),
    ])
}

pub fn service_detail(service: &Value, failures: usize, masker: &Masker) -> String {
    let task = &service["Spec"]["TaskTemplate"];
    let spec = &task["ContainerSpec"];
    let list = |value: &Value| value.items().map(Json::text).collect::<Vec<_>>();
    let limit = task["Resources"]["Limits"]["MemoryBytes"].number();
    lines([
        service_row(service, failures),
        command(
            list(&spec["Command"]).iter().chain(&list(&spec["Args"])),
            masker,
        ),
        labelled(
            "mounts",
            spec["Mounts"]
                .items()
                .map(|mount| format!("{}:{}", mount["Source"].text(), mount["Target"].text())),
        ),
        labelled(
            "uses secrets",
            spec["Secrets"]
                .items()
                .map(|secret| secret["SecretName"].text()),
        ),
        labelled("constraints", list(&task["Placement"]["Constraints"])),
        words([
            labelled("restart", [task["RestartPolicy"]["Condition"].text()]),
            when(limit > 0, format!("memory {}", memory(limit))),
        ]),
        variables(list(&spec["Env"]).iter(), masker),
    ])
}

pub fn task_name(task: &Value, service: &Value) -> String {
    let place = task
        .get("Slot")
        .map_or_else(|| short_id(&task["NodeID"].text()).to_owned(), Json::text);
    format!("{}.{place}", name(service))
}

pub fn task_row(task: &Value, service: &Value, nodes: &[Value], now: i64) -> String {
    let node = nodes
        .iter()
        .find(|node| node["ID"] == task["NodeID"])
        .map(|node| node["Description"]["Hostname"].text());
    let status = &task["Status"];
    words([
        task_name(task, service),
        node.unwrap_or_default(),
        status["State"].text(),
        since(&status["Timestamp"].text(), now),
        cut(engine_cause(&status["Err"].text()), 300),
    ])
}

pub fn node_row(node: &Value) -> String {
    let manager = &node["ManagerStatus"];
    let unless = |value: &Value, usual: &str| when(value != usual, value.text());
    words([
        node["Description"]["Hostname"].text(),
        node["Status"]["State"].text(),
        unless(&node["Spec"]["Availability"], "active"),
        if manager["Leader"] == true {
            "leader".into()
        } else {
            node["Spec"]["Role"].text()
        },
        unless(&manager["Reachability"], "reachable"),
    ])
}
