//! A swarm's services, tasks and nodes.

use std::collections::HashSet;

use serde_json::Value;

use super::container::{command, variables};
use super::diagnosis::engine_cause;
use crate::base::units::{memory, since};
use crate::base::{Json, join_lines, join_words, labelled, text_if, time, truncate};
use crate::model::short_id;
use crate::text::mask::Masker;

/// A task that ended longer ago than this no longer counts against its service.
const RECENT_SECONDS: i64 = 300;

pub fn name(object: &Value) -> String {
    object["Spec"]["Name"].text()
}

pub fn has_failed(task: &Value) -> bool {
    matches!(state(task), "failed" | "rejected")
}

/// The scheduler has no place for it.
pub fn is_stuck(task: &Value) -> bool {
    state(task) == "pending"
        && task["DesiredState"] != "remove"
        && task["Status"]["Err"].is_string()
}

fn state(task: &Value) -> &str {
    task["Status"]["State"].as_str().unwrap_or_default()
}

/// A service, and its tasks with the newest first.
pub struct Service {
    pub spec: Value,
    pub tasks: Vec<Value>,
}

impl Service {
    /// Running tasks and wanted ones.
    pub fn replicas(&self) -> (u64, u64) {
        let status = &self.spec["ServiceStatus"];
        (
            status["RunningTasks"].number(),
            status["DesiredTasks"].number(),
        )
    }

    fn has_mode(&self, part: &str) -> bool {
        let mut modes = self.spec["Spec"]["Mode"].entries();
        modes.any(|(mode, _)| mode.contains(part))
    }

    /// Its tasks may exit with 0 and stay that way.
    fn may_finish(&self) -> bool {
        let condition = &self.spec["Spec"]["TaskTemplate"]["RestartPolicy"]["Condition"];
        self.has_mode("Job") || matches!(condition.as_str(), Some("none" | "on-failure"))
    }

    /// The places whose latest task has finished its work.
    fn completed(&self) -> u64 {
        let mut places = HashSet::new();
        let latest = self
            .tasks
            .iter()
            .filter(|task| places.insert(task_name(task, &self.spec)));
        latest
            .filter(|task| self.may_finish() && state(task) == "complete")
            .count() as u64
    }

    pub fn has_ended_badly(&self, task: &Value) -> bool {
        has_failed(task) || state(task) == "complete" && !self.may_finish()
    }

    fn recent_ends(&self, now: i64) -> impl Iterator<Item = &Value> {
        let is_recent = move |task: &&Value| {
            time::seconds(&task["Status"]["Timestamp"].text())
                .is_some_and(|then| now - then < RECENT_SECONDS)
        };
        let ended = self.tasks.iter().filter(|task| self.has_ended_badly(task));
        ended.filter(is_recent)
    }

    pub fn is_short(&self) -> bool {
        let (running, wanted) = self.replicas();
        running + self.completed() < wanted
    }

    pub fn is_wrong(&self, now: i64) -> bool {
        self.is_short()
            || self.recent_ends(now).next().is_some()
            || self.spec["UpdateStatus"]["State"]
                .text()
                .ends_with("paused")
    }

    /// The task that best shows what is wrong.
    pub fn witness(&self) -> Option<&Value> {
        let is_late = |task: &&Value| task["DesiredState"] == "running" && state(task) != "running";
        let mut tasks = self.tasks.iter();
        tasks
            .find(|task| is_stuck(task) || self.has_ended_badly(task))
            .or_else(|| self.tasks.iter().find(is_late))
    }

    /// It counts the tasks that ended lately, so that a loop never looks fine.
    pub fn row(&self, now: i64) -> String {
        let (running, wanted) = self.replicas();
        let image = self.spec["Spec"]["TaskTemplate"]["ContainerSpec"]["Image"].text();
        let update = self.spec["UpdateStatus"]["State"].text();
        let (failed, exited): (Vec<_>, Vec<_>) =
            self.recent_ends(now).partition(|task| has_failed(task));
        let stuck = self.tasks.iter().filter(|task| is_stuck(task));
        let times = |what: &str, count: usize| text_if(count > 0, format!("{what} x{count}"));
        join_words([
            &name(&self.spec),
            image.split('@').next().unwrap_or_default(),
            &format!("{running}/{wanted}"),
            &text_if(self.has_mode("Global"), "global"),
            &text_if(self.has_mode("Job"), "job"),
            &times("completed", self.completed() as usize),
            &times("failed", failed.len()),
            &times("exited", exited.len()),
            &times("pending", stuck.count()),
            &labelled("update", [text_if(update != "completed", &update)]),
            &join_words(self.spec["Endpoint"]["Ports"].items().map(port)),
        ])
    }
}

fn port(port: &Value) -> String {
    let protocol = port["Protocol"].text();
    let published = port["PublishedPort"].number();
    let published = text_if(published > 0, format!("{published}:"));
    let suffix = text_if(protocol != "tcp", format!("/{protocol}"));
    format!("{published}{}{suffix}", port["TargetPort"])
}

pub fn service_detail(service: &Service, masker: &Masker, now: i64) -> String {
    let task = &service.spec["Spec"]["TaskTemplate"];
    let spec = &task["ContainerSpec"];
    let list = |value: &Value| value.items().map(Json::text).collect::<Vec<_>>();
    let limit = task["Resources"]["Limits"]["MemoryBytes"].number();
    let names = |key: &str, name: &str| Vec::from_iter(spec[key].items().map(|it| it[name].text()));
    let argv = [list(&spec["Command"]), list(&spec["Args"])].concat();
    let mount = |mount: &Value| {
        let source = mount.get("Source").map(|source| source.text() + ":");
        source.unwrap_or_default()
            + &mount["Target"].text()
            + &text_if(mount["ReadOnly"] == true, ":ro")
    };
    join_lines([
        service.row(now),
        command(argv.iter(), masker),
        labelled("mounts", spec["Mounts"].items().map(mount)),
        labelled("uses secrets", names("Secrets", "SecretName")),
        labelled("uses configs", names("Configs", "ConfigName")),
        labelled("constraints", list(&task["Placement"]["Constraints"])),
        join_words([
            labelled("restart", [task["RestartPolicy"]["Condition"].text()]),
            text_if(limit > 0, format!("memory {}", memory(limit))),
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
    join_words([
        task_name(task, service),
        node.unwrap_or_default(),
        status["State"].text(),
        since(&status["Timestamp"].text(), now),
        truncate(engine_cause(&status["Err"].text()), 300),
    ])
}

pub fn node_row(node: &Value) -> String {
    let manager = &node["ManagerStatus"];
    let unless = |value: &Value, usual: &str| text_if(value != usual, value.text());
    join_words([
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
