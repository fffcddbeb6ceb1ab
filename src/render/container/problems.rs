//! Judges from a container's state whether something is wrong with it.
//!
//! A container in a crash loop is `running` for a moment after each restart, so its restart count
//! and its uptime matter as much as its status.

use crate::base::time;
use crate::model::{Container, ContainerSummary};

/// Fewer restarts than this are not a crash loop. A program may just have waited for its database.
const CRASH_LOOP_MIN_RESTARTS: u64 = 3;
/// A container with that many restarts is in a crash loop if it has been up for less than this.
const CRASH_LOOP_UPTIME_SECONDS: i64 = 10;
/// A restarted container that has been up for less than this may be about to crash again.
const STABLE_UPTIME_SECONDS: i64 = 4;
/// Once a container has been up for this long, its earlier restarts are no longer a problem.
const RECOVERED_UPTIME_SECONDS: i64 = 300;
/// The exit codes of success, and of a program that ended on the SIGTERM of `docker stop`.
const CLEAN_EXIT_CODES: [i64; 2] = [0, 143];

fn uptime_seconds(container: &Container, now: i64) -> i64 {
    time::to_unix_seconds(&container.state.started_at)
        .map_or(0, |started| now.saturating_sub(started))
}

/// Whether it has restarted, but not often enough for a crash loop.
fn has_few_restarts(container: &Container) -> bool {
    (1..CRASH_LOOP_MIN_RESTARTS).contains(&container.restart_count)
}

/// Whether a running container is only between two crashes.
pub(super) fn is_in_crash_loop(container: &Container, now: i64) -> bool {
    container.restart_count >= CRASH_LOOP_MIN_RESTARTS
        && uptime_seconds(container, now) < CRASH_LOOP_UPTIME_SECONDS
}

/// Whether it has just crashed, and only more time can tell a single restart from a crash loop.
pub fn may_be_crash_looping(container: &Container, now: i64) -> bool {
    if !has_few_restarts(container) {
        return false;
    }
    match container.state.status.as_str() {
        "running" => uptime_seconds(container, now) < STABLE_UPTIME_SECONDS,
        "restarting" => true,
        _ => false,
    }
}

/// Whether it is running again after a restart or two, and shows no other problem.
pub fn has_recovered(container: &Container) -> bool {
    let state = &container.state;
    has_few_restarts(container)
        && state.status == "running"
        && !state.oom_killed
        && state.health.status != "unhealthy"
}

/// Whether its state needs attention. A container that was stopped cleanly has no problem.
pub fn has_problem(container: &Container, now: i64) -> bool {
    let state = &container.state;
    match state.status.as_str() {
        "running" => {
            state.oom_killed
                || state.health.status == "unhealthy"
                || has_restarted_recently(container, now)
        }
        "exited" | "created" | "stopped" => {
            state.oom_killed
                || !CLEAN_EXIT_CODES.contains(&state.exit_code)
                || !state.error.is_empty()
        }
        "removing" => false,
        _ => true,
    }
}

fn has_restarted_recently(container: &Container, now: i64) -> bool {
    container.restart_count > 0 && uptime_seconds(container, now) < RECOVERED_UPTIME_SECONDS
}

/// Ranks a listed container by how likely it is to have a problem, from 0 for the most likely.
///
/// This is a guess from the status text, such as `Up 3 seconds`. Only inspecting it can tell.
pub fn problem_rank(summary: &ContainerSummary) -> u8 {
    let status = summary.status.as_str();
    match summary.state.as_str() {
        "running" if status.contains("unhealthy") => 0,
        // One that has been up for only seconds may be in a crash loop.
        "running" if status.contains("second") => 1,
        "running" => 2,
        "created" => 3,
        "exited" if shows_clean_exit(status) => 4,
        _ => 0,
    }
}

/// Whether a status such as `Exited (0) 2 hours ago` has a clean exit code.
fn shows_clean_exit(status: &str) -> bool {
    CLEAN_EXIT_CODES
        .iter()
        .any(|code| status.contains(&format!("({code})")))
}
