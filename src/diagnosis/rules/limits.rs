//! Rules that compare a container's use of CPU, memory, processes, open files, connections and
//! disk space with its limits.

use std::path::Path;

use super::{Cause, Finding, Subject, exit, paths};
use crate::base::text_if;
use crate::base::units::format_memory;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::engine::kernel::Disk;
use crate::render::limits::{cpus, exact_memory};

/// Two seconds' worth of CPU periods, which is more than a program's startup takes.
const MIN_THROTTLED_PERIODS: u64 = 20;
/// From this share of its memory limit on, a container is at risk of an OOM kill.
const CRITICAL_MEMORY_PERCENT: u64 = 95;
/// A disk with this much free space is never full, however large it is.
const AMPLE_FREE_BYTES: u64 = 64 << 20;
const SHARED_MEMORY: &str = "/dev/shm";

/// Finds a limit that holds the container back at present, whether or not it has logged an error.
pub fn check_usage(container: &ContainerEvidence) -> Option<Cause> {
    let usage = &container.usage;
    if container
        .pids_limit()
        .is_some_and(|limit| usage.processes >= limit)
    {
        return pids_limit_cause(container);
    }
    if usage
        .open_files
        .is_some_and(|files| files.count >= files.limit)
    {
        return open_files_cause(container);
    }
    check_cpu_throttling(container).or_else(|| check_memory_use(container))
}

fn check_cpu_throttling(container: &ContainerEvidence) -> Option<Cause> {
    let usage = &container.usage;
    let cpu_limit = cpus(container.host_config());
    let throttled_percent = (usage.throttled_periods * 100).checked_div(usage.periods)?;
    let share_of_limit = usage.cpu_percent / 100.0 / cpu_limit;
    // The periods are counted over the whole run, so the current use must confirm the throttling.
    let is_held_back = (throttled_percent >= 50 && share_of_limit >= 0.3)
        || (throttled_percent >= 10 && share_of_limit >= 0.9);
    if !is_held_back || usage.throttled_periods < MIN_THROTTLED_PERIODS {
        return None;
    }
    let text = format!(
        "it is throttled at its CPU limit of {cpu_limit}, in {throttled_percent}% of periods"
    );
    Some(Cause::new(text, "raise cpus"))
}

fn check_memory_use(container: &ContainerEvidence) -> Option<Cause> {
    let limit = container.host_config().memory;
    let percent = (container.usage.memory * 100).checked_div(limit)?;
    if percent < CRITICAL_MEMORY_PERCENT {
        return None;
    }
    let text = format!(
        "it uses {percent}% of its memory limit of {}, and may be killed",
        exact_memory(limit)
    );
    Some(Cause::new(text, "raise the limit, or make it use less"))
}

pub fn explain_error(container: &ContainerEvidence, error: &ReportedError) -> Option<Cause> {
    error.symptoms.iter().find_map(|symptom| match symptom {
        Symptom::TooManyOpenFiles => open_files_cause(container),
        Symptom::CannotFork => pids_limit_cause(container),
        Symptom::NoSpace => explain_no_space(container, error),
        Symptom::OutOfMemory => explain_killed_process(container, error),
        _ => None,
    })
}

fn explain_killed_process(container: &ContainerEvidence, error: &ReportedError) -> Option<Cause> {
    let has_limit = container.host_config().memory > 0;
    if !has_limit || !pattern!(r"(?i-u)kill|signal 9").is_match(&error.message) {
        return None;
    }
    let text = format!(
        "a process was probably {}",
        exit::describe_oom_kill(container)
    );
    Some(Cause::new(text, "raise the limit, or make it use less"))
}

/// Explains "too many connections". It blames the server that has the most connections, which may
/// be the subject, and names the client that holds the most of them.
pub fn explain_connection_limit(subject: Subject<'_>, error: &ReportedError) -> Option<Finding> {
    let too_many_connections = pattern!(
        r"(?i-u)too many (?:clients|connections)|connection slots|max\w* number of (?:clients|connections)|max_\w*connections"
    );
    if !too_many_connections.is_match(&error.message) {
        return None;
    }
    let (server, sockets) = subject
        .peers()
        .into_iter()
        .chain([subject.container])
        .filter_map(|server| Some((server, server.sockets.as_ref()?)))
        .max_by_key(|(_, sockets)| sockets.clients.len())?;

    let mut connections = sockets.clients.clone();
    connections.sort();
    let of_top_client = connections
        .chunk_by(|left, right| left == right)
        .max_by_key(|group| group.len())?;
    let address = of_top_client.first()?.to_string();
    let client = subject.evidence.containers_named(&address).next();
    let client = client.map_or(address.as_str(), ContainerEvidence::name);

    let command_line = server.argv.join(" ");
    let limit = match pattern!(r"(max[a-z_-]*(?:connections|clients)[ =][0-9]+)")
        .first_capture(&command_line)
    {
        Some(option) => format!(" ({option})"),
        None => String::new(),
    };
    let text = format!(
        "it is at its limit of connections{limit}; {client} holds {} of the {} that are open",
        of_top_client.len(),
        connections.len()
    );
    let next_step = format!("have {client} close or pool them, or raise the limit");
    Some(Cause::new(text, next_step).blame_on(server))
}

/// Returns `None` if the container has no such limit.
fn pids_limit_cause(container: &ContainerEvidence) -> Option<Cause> {
    let limit = container.pids_limit()?;
    let text = if container.usage.processes + 1 >= limit {
        format!("it is at its pids limit of {limit} processes and threads")
    } else {
        format!("it probably reached its pids limit of {limit} processes and threads")
    };
    Some(Cause::new(text, "raise pids_limit, or start fewer"))
}

/// Returns `None` if the limit was neither measured nor configured.
fn open_files_cause(container: &ContainerEvidence) -> Option<Cause> {
    let (limit, current_use) = match container.usage.open_files {
        Some(files) => (files.limit, format!("; {} are open now", files.count)),
        None => {
            let mut ulimits = container.host_config().ulimits.iter();
            let ulimit = ulimits.find(|ulimit| ulimit.name == "nofile")?;
            (ulimit.soft.try_into().ok()?, String::new())
        }
    };
    Some(Cause::new(
        format!("it reached its limit of {limit} open files (ulimit nofile){current_use}"),
        "close what it leaks, or raise the ulimit",
    ))
}

fn explain_no_space(container: &ContainerEvidence, error: &ReportedError) -> Option<Cause> {
    let named_mount = find_mount_point_in_error(container, error);
    let full_disk = match named_mount {
        Some(mount_point) => find_disk(container, mount_point).filter(|disk| is_full(disk)),
        None => container.disks.iter().find(|disk| is_full(disk)),
    };
    // A program often removes what it could not finish, so the disk need not be full any more.
    let (mount_point, state) = match (full_disk, named_mount) {
        (Some(disk), _) if disk.lacks_inodes => (disk.mount.as_str(), "is out of inodes"),
        (Some(disk), _) => (disk.mount.as_str(), "is full"),
        (None, Some(mount_point)) => (mount_point, "was full"),
        (None, None) => {
            // A tmpfs is likely to be the smallest file system.
            let tmpfs = container
                .memory_mounts()
                .next()
                .filter(|first| *first != SHARED_MEMORY)?;
            (tmpfs, "was probably full")
        }
    };

    let (file_system, next_step) = if mount_point == SHARED_MEMORY {
        ("the shared memory at /dev/shm".into(), "raise shm_size")
    } else if container.memory_mounts().any(|tmpfs| tmpfs == mount_point) {
        (
            format!("the tmpfs at {mount_point}"),
            "raise its size, or write elsewhere",
        )
    } else if let Some(mount) = container.mount_containing(mount_point) {
        (
            paths::describe_mount(container, mount),
            "enlarge it, or move files elsewhere",
        )
    } else {
        (
            "the engine's disk".into(),
            "docker system df shows what takes the space",
        )
    };
    let size = describe_size(container, mount_point).unwrap_or_default();
    let size = text_if(!size.is_empty(), format!("; its size is {size}"));
    Some(Cause::new(
        format!("{file_system} {state}{size}"),
        next_step,
    ))
}

/// Returns the innermost mount point, in-memory ones included, of the path that the error is about.
fn find_mount_point_in_error<'a>(
    container: &'a ContainerEvidence,
    error: &ReportedError,
) -> Option<&'a str> {
    let path = if pattern!(r"(?i-u)shared memory|\bshm|bus error").is_match(&error.text) {
        SHARED_MEMORY.into()
    } else {
        paths::find_paths_in_error(container, error)
            .into_iter()
            .next()?
    };
    container
        .mounts()
        .iter()
        .map(|mount| mount.destination.as_str())
        .chain(container.memory_mounts())
        .filter(|mount_point| Path::new(&path).starts_with(mount_point))
        .max_by_key(|mount_point| mount_point.len())
}

fn find_disk<'a>(container: &'a ContainerEvidence, mount_point: &str) -> Option<&'a Disk> {
    container
        .disks
        .iter()
        .find(|disk| disk.mount == mount_point)
}

/// A disk is full if it has no inodes left, or less than 5% of its space.
fn is_full(disk: &Disk) -> bool {
    disk.lacks_inodes || disk.free_bytes < (disk.bytes / 20).min(AMPLE_FREE_BYTES)
}

/// Returns the measured size of a file system, or else the configured one.
fn describe_size(container: &ContainerEvidence, mount_point: &str) -> Option<String> {
    if let Some(disk) = find_disk(container, mount_point) {
        return Some(format_memory(disk.bytes));
    }
    let host_config = container.host_config();
    match host_config.tmpfs.get(mount_point) {
        Some(options) => pattern!(r"size=([0-9a-zA-Z]+)")
            .first_capture(options)
            .map(String::from),
        None if mount_point == SHARED_MEMORY => Some(exact_memory(host_config.shm_size)),
        None => None,
    }
}
