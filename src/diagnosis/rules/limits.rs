//! Limits against use.

use std::path::Path;

use super::{Cause, Lead, Suspect, ending, paths};
use crate::base::text_if;
use crate::base::units::memory;
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::ReportedError;
use crate::diagnosis::symptom::Symptom;
use crate::engine::kernel::Disk;
use crate::render::limits::{cpus, exact_memory};

/// Two seconds' worth, which is more than a start takes.
const LEAST_THROTTLED: u64 = 20;
const MEMORY_PERCENT: u64 = 95;

/// A limit that holds it back now, whether or not it says so.
pub fn reached(suspect: Suspect<'_>) -> Option<Cause> {
    let dossier = suspect.dossier;
    let (host, strain) = (&dossier.container.host_config, &dossier.strain);
    let share = (strain.throttled_periods * 100)
        .checked_div(strain.periods)
        .unwrap_or(0);
    let used = strain.cpu_percent / 100.0 / cpus(host);
    let is_held_back = share >= 50 && used >= 0.3 || share >= 10 && used >= 0.9;
    if u64::try_from(host.pids_limit).is_ok_and(|limit| limit > 0 && strain.processes >= limit) {
        processes(dossier)
    } else if strain
        .open_files
        .is_some_and(|(count, limit)| count >= limit)
    {
        open_files(dossier)
    } else if is_held_back && strain.throttled_periods >= LEAST_THROTTLED {
        let text = format!(
            "it is throttled at its CPU limit of {}, in {share}% of periods",
            cpus(host)
        );
        Some(Cause::new(text, "raise cpus"))
    } else {
        let percent = (strain.memory * 100)
            .checked_div(host.memory)
            .filter(|it| *it >= MEMORY_PERCENT)?;
        let text = format!(
            "it uses {percent}% of its memory limit of {}, and may be killed",
            exact_memory(host.memory)
        );
        Some(Cause::new(text, "raise the limit, or make it use less"))
    }
}

pub fn explain(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Cause> {
    let (dossier, container) = (suspect.dossier, &suspect.dossier.container);
    let of = |symptom: &Symptom| match symptom {
        Symptom::NoFiles => open_files(dossier),
        Symptom::NoProcess => processes(dossier),
        Symptom::NoSpace => full_disk(dossier, grievance),
        Symptom::NoMemory if container.host_config.memory > 0 => {
            let text = format!("a process was probably {}", ending::oom_kill(container));
            let is_kill = pattern!(r"(?i-u)kill|signal 9").is_match(&grievance.message);
            is_kill.then(|| Cause::new(text, "raise the limit, or make it use less"))
        }
        _ => None,
    };
    grievance.symptoms.iter().find_map(of)
}

/// A server that takes no more connections, and who holds them.
pub fn connections(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let is_full = pattern!(
        r"(?i-u)too many (?:clients|connections)|connection slots|max\w* number of (?:clients|connections)|max_\w*connections"
    );
    let (inquest, peers) = (suspect.inquest, suspect.inquest.peers(suspect.dossier));
    let servers = peers
        .into_iter()
        .chain([suspect.dossier])
        .filter(|_| is_full.is_match(&grievance.message));
    let (server, sockets) = servers
        .filter_map(|it| Some((it, it.sockets.as_ref()?)))
        .max_by_key(|it| it.1.callers.len())?;
    let mut callers = sockets.callers.clone();
    callers.sort();
    let most = callers.chunk_by(|a, b| a == b).max_by_key(|it| it.len())?;
    let address = most.first()?.to_string();
    let holder = inquest
        .called(&address)
        .next()
        .map_or(address.as_str(), ContainerEvidence::name);
    let argv = server.argv.join(" ");
    let limit = pattern!(r"(max[a-z_-]*(?:connections|clients)[ =][0-9]+)")
        .first(&argv)
        .map_or(String::new(), |it| format!(" ({it})"));
    let text = format!(
        "it is at its limit of connections{limit}; {holder} holds {} of the {} that are open",
        most.len(),
        callers.len()
    );
    Cause::new(
        text,
        format!("have {holder} close or pool them, or raise the limit"),
    )
    .of(server)
}

fn processes(dossier: &ContainerEvidence) -> Option<Cause> {
    let limit = u64::try_from(dossier.container.host_config.pids_limit)
        .ok()
        .filter(|it| *it > 0)?;
    let text = match dossier.strain.processes {
        now if now + 1 >= limit => {
            format!("it is at its pids limit of {limit} processes and threads")
        }
        _ => format!("it probably reached its pids limit of {limit} processes and threads"),
    };
    Some(Cause::new(text, "raise pids_limit, or start fewer"))
}

fn open_files(dossier: &ContainerEvidence) -> Option<Cause> {
    let mut ulimits = dossier.container.host_config.ulimits.iter();
    let set = ulimits
        .find(|it| it.name == "nofile")
        .and_then(|it| it.soft.try_into().ok());
    let seen = dossier.strain.open_files;
    let limit = seen.map(|it| it.1).or(set)?;
    let now = seen.map_or(String::new(), |it| format!("; {} are open now", it.0));
    Some(Cause::new(
        format!("it reached its limit of {limit} open files (ulimit nofile){now}"),
        "close what it leaks, or raise the ulimit",
    ))
}

fn full_disk(dossier: &ContainerEvidence, grievance: &ReportedError) -> Option<Cause> {
    let is_full =
        |disk: &&Disk| disk.lacks_inodes || disk.free_bytes < (disk.bytes / 20).min(64 << 20);
    let is_shared_memory =
        pattern!(r"(?i-u)shared memory|\bshm|bus error").is_match(&grievance.text);
    let named = paths::named(dossier, grievance).into_iter().next();
    let named = if is_shared_memory {
        Some("/dev/shm".into())
    } else {
        named
    };
    let mounts = dossier
        .container
        .mounts
        .iter()
        .map(|it| it.destination.as_str());
    let holders = mounts
        .chain(dossier.memory_mounts())
        .filter(|it| named.iter().any(|path| Path::new(path).starts_with(it)));
    let holder = holders.max_by_key(|it| it.len());
    let disk_at = |mount: &str| dossier.disks.iter().find(|it| it.mount == mount);
    // A program often removes what it could not finish, so the place need not be full any more.
    let full = (holder.and_then(disk_at).filter(is_full)).or(dossier
        .disks
        .iter()
        .find(is_full)
        .filter(|_| holder.is_none()));
    let smallest = || {
        dossier
            .memory_mounts()
            .next()
            .filter(|it| *it != "/dev/shm")
    };
    let mount = full
        .map(|it| it.mount.as_str())
        .or(holder)
        .or_else(smallest)?;
    let host = &dossier.container.host_config;
    let given = match host.tmpfs.get(mount) {
        Some(options) => pattern!(r"size=([0-9a-zA-Z]+)")
            .first(options)
            .map(String::from),
        None => (mount == "/dev/shm").then(|| exact_memory(host.shm_size)),
    };
    let size = disk_at(mount).map(|it| memory(it.bytes)).or(given);
    let (place, next) = match (mount, dossier.mount_of(mount)) {
        ("/dev/shm", _) => ("the shared memory at /dev/shm".into(), "raise shm_size"),
        _ if dossier.memory_mounts().any(|it| it == mount) => (
            format!("the tmpfs at {mount}"),
            "raise its size, or write elsewhere",
        ),
        (_, Some(mount)) => (
            paths::mount_title(dossier, mount),
            "enlarge it, or move files elsewhere",
        ),
        (_, None) => (
            "the engine's disk".into(),
            "docker system df shows what takes the space",
        ),
    };
    let state = match full {
        Some(disk) if disk.lacks_inodes => "is out of inodes",
        Some(_) => "is full",
        None if holder.is_some() => "was full",
        None => "was probably full",
    };
    let size = size.unwrap_or_default();
    Some(Cause::new(
        format!(
            "{place} {state}{}",
            text_if(!size.is_empty(), format!("; its size is {size}"))
        ),
        next,
    ))
}
