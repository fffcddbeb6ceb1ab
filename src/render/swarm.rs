//! A swarm's services, tasks and nodes, read from the engine's JSON.
//!
//! A service runs each replica as a *task*. A task is never restarted: when it ends, the swarm puts
//! a new one in the same *slot*. So a service in a crash loop can have all of its replicas running,
//! and only its ended tasks show the problem.

use std::collections::HashSet;

use serde_json::Value;

use super::config::{command_line, env_line};
use super::diagnosis::engine_cause;
use crate::base::units::{format_age_of, format_memory};
use crate::base::{Json, join_lines, join_words, labelled, text_if, time, truncate};
use crate::model::short_id;
use crate::text::mask::Masker;

/// A task that ended longer ago than this no longer counts against its service.
const RECENT_SECONDS: i64 = 300;
const MAX_TASK_ERROR_BYTES: usize = 300;

/// Returns the name of a swarm object, such as a service.
pub fn name(object: &Value) -> String {
    object["Spec"]["Name"].text()
}

fn task_state(task: &Value) -> &str {
    task["Status"]["State"].as_str().unwrap_or_default()
}

fn has_failed(task: &Value) -> bool {
    matches!(task_state(task), "failed" | "rejected")
}

/// Whether a task is pending because the scheduler can find no node for it.
pub fn is_unschedulable(task: &Value) -> bool {
    task_state(task) == "pending"
        && task["DesiredState"] != "remove"
        && task["Status"]["Err"].is_string()
}

fn should_run_but_does_not(task: &Value) -> bool {
    task["DesiredState"] == "running" && task_state(task) != "running"
}

fn has_changed_recently(task: &Value, now: i64) -> bool {
    let changed_at = time::to_unix_seconds(&task["Status"]["Timestamp"].text());
    changed_at.is_some_and(|changed_at| now - changed_at < RECENT_SECONDS)
}

pub struct Service {
    /// The whole service as the engine lists it, with its status.
    pub spec: Value,
    /// The newest first.
    pub tasks: Vec<Value>,
}

impl Service {
    /// Returns the number of running tasks and the desired number, in that order.
    pub fn replicas(&self) -> (u64, u64) {
        let status = &self.spec["ServiceStatus"];
        (
            status["RunningTasks"].number(),
            status["DesiredTasks"].number(),
        )
    }

    /// Whether fewer tasks are running or have completed than are desired.
    pub fn lacks_replicas(&self) -> bool {
        let (running, desired) = self.replicas();
        running + self.completed_slots() < desired
    }

    /// Whether replicas are missing, a task has recently ended unexpectedly, or an update is paused.
    pub fn has_problem(&self, now: i64) -> bool {
        self.lacks_replicas()
            || self.recent_unexpected_ends(now).next().is_some()
            || self.update_state().ends_with("paused")
    }

    /// Whether a task has failed, or has exited although the service is meant to keep running.
    pub fn has_task_failed(&self, task: &Value) -> bool {
        has_failed(task) || (task_state(task) == "complete" && !self.may_complete())
    }

    /// Returns the task that best shows what is wrong, or `None` if no task shows anything.
    pub fn failing_task(&self) -> Option<&Value> {
        self.tasks
            .iter()
            .find(|task| is_unschedulable(task) || self.has_task_failed(task))
            .or_else(|| self.tasks.iter().find(|task| should_run_but_does_not(task)))
    }

    /// Returns the service's row. It counts the tasks that ended recently, so that a crash loop
    /// never looks fine.
    pub fn row(&self, now: i64) -> String {
        let (running, desired) = self.replicas();
        let image = self.task_template()["ContainerSpec"]["Image"].text();
        let image_without_digest = image.split('@').next().unwrap_or_default();
        let update_state = self.update_state();
        let (failed, exited): (Vec<_>, Vec<_>) = self
            .recent_unexpected_ends(now)
            .partition(|task| has_failed(task));
        let stuck = self.tasks.iter().filter(|task| is_unschedulable(task));
        let counted = |label: &str, count: usize| text_if(count > 0, format!("{label} x{count}"));
        join_words([
            &name(&self.spec),
            image_without_digest,
            &format!("{running}/{desired}"),
            &text_if(self.mode_contains("Global"), "global"),
            &text_if(self.mode_contains("Job"), "job"),
            &counted("completed", self.completed_slots() as usize),
            &counted("failed", failed.len()),
            &counted("exited", exited.len()),
            &counted("pending", stuck.count()),
            &labelled(
                "update",
                [text_if(update_state != "completed", &update_state)],
            ),
            &join_words(self.spec["Endpoint"]["Ports"].items().map(format_port)),
        ])
    }

    fn task_template(&self) -> &Value {
        &self.spec["Spec"]["TaskTemplate"]
    }

    fn update_state(&self) -> String {
        self.spec["UpdateStatus"]["State"].text()
    }

    /// The modes are `Replicated`, `Global`, `ReplicatedJob` and `GlobalJob`.
    fn mode_contains(&self, word: &str) -> bool {
        let mut modes = self.spec["Spec"]["Mode"].entries();
        modes.any(|(mode, _)| mode.contains(word))
    }

    /// Whether a task may exit with 0 without being replaced.
    fn may_complete(&self) -> bool {
        let condition = &self.task_template()["RestartPolicy"]["Condition"];
        self.mode_contains("Job") || matches!(condition.as_str(), Some("none" | "on-failure"))
    }

    /// Counts the slots whose newest task has finished its work.
    fn completed_slots(&self) -> u64 {
        if !self.may_complete() {
            return 0;
        }
        let mut seen_slots = HashSet::new();
        let mut completed = 0;
        for task in &self.tasks {
            let is_newest_in_slot = seen_slots.insert(task_name(task, &self.spec));
            if is_newest_in_slot && task_state(task) == "complete" {
                completed += 1;
            }
        }
        completed
    }

    fn recent_unexpected_ends(&self, now: i64) -> impl Iterator<Item = &Value> {
        self.tasks
            .iter()
            .filter(move |task| self.has_task_failed(task) && has_changed_recently(task, now))
    }
}

/// Formats a port like `-p`.
fn format_port(port: &Value) -> String {
    let protocol = port["Protocol"].text();
    let published = port["PublishedPort"].number();
    let prefix = text_if(published > 0, format!("{published}:"));
    let suffix = text_if(protocol != "tcp", format!("/{protocol}"));
    format!("{prefix}{}{suffix}", port["TargetPort"])
}

/// Formats a mount like `-v`.
fn format_mount(mount: &Value) -> String {
    let target = mount["Target"].text();
    let mode = text_if(mount["ReadOnly"] == true, ":ro");
    match mount.get("Source") {
        Some(source) => format!("{}:{target}{mode}", source.text()),
        None => format!("{target}{mode}"),
    }
}

fn string_list(array: &Value) -> Vec<String> {
    array.items().map(Json::text).collect()
}

pub fn service_detail(service: &Service, masker: &Masker, now: i64) -> String {
    let template = service.task_template();
    let container = &template["ContainerSpec"];
    let mut argv = string_list(&container["Command"]);
    argv.extend(string_list(&container["Args"]));
    let secrets = container["Secrets"]
        .items()
        .map(|secret| secret["SecretName"].text());
    let configs = container["Configs"]
        .items()
        .map(|config| config["ConfigName"].text());
    let memory_limit = template["Resources"]["Limits"]["MemoryBytes"].number();
    join_lines([
        service.row(now),
        command_line(&argv, masker),
        labelled("mounts", container["Mounts"].items().map(format_mount)),
        labelled("uses secrets", secrets),
        labelled("uses configs", configs),
        labelled(
            "constraints",
            string_list(&template["Placement"]["Constraints"]),
        ),
        join_words([
            labelled("restart", [template["RestartPolicy"]["Condition"].text()]),
            text_if(
                memory_limit > 0,
                format!("memory {}", format_memory(memory_limit)),
            ),
        ]),
        env_line(string_list(&container["Env"]).iter(), masker),
    ])
}

/// Returns `SERVICE.SLOT`. A task of a global service has its node's ID in place of a slot.
pub fn task_name(task: &Value, service: &Value) -> String {
    let slot = match task.get("Slot") {
        Some(slot) => slot.text(),
        None => short_id(&task["NodeID"].text()).to_owned(),
    };
    format!("{}.{slot}", name(service))
}

pub fn task_row(task: &Value, service: &Value, nodes: &[Value], now: i64) -> String {
    let hostname = nodes
        .iter()
        .find(|node| node["ID"] == task["NodeID"])
        .map(|node| node["Description"]["Hostname"].text());
    let status = &task["Status"];
    join_words([
        task_name(task, service),
        hostname.unwrap_or_default(),
        status["State"].text(),
        format_age_of(&status["Timestamp"].text(), now),
        truncate(engine_cause(&status["Err"].text()), MAX_TASK_ERROR_BYTES),
    ])
}

pub fn node_row(node: &Value) -> String {
    let manager = &node["ManagerStatus"];
    let role = if manager["Leader"] == true {
        "leader".into()
    } else {
        node["Spec"]["Role"].text()
    };
    let unless_usual = |value: &Value, usual: &str| text_if(value != usual, value.text());
    join_words([
        node["Description"]["Hostname"].text(),
        node["Status"]["State"].text(),
        unless_usual(&node["Spec"]["Availability"], "active"),
        role,
        unless_usual(&manager["Reachability"], "reachable"),
    ])
}
