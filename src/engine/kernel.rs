//! Reads the state of containers that run on this machine from `/proc`.
//!
//! This needs no program in the image and leaves no trace in the container. Any user can read all of
//! it, except for the usage of a container's file systems.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Open files are counted for at most this many processes of a container.
const MAX_PROCESSES: usize = 64;
const CONTAINER_ID_LENGTH: usize = 64;

/// The processes of one container.
#[derive(Clone, Debug, Default)]
pub struct ContainerProcesses {
    /// The `/proc/PID` directory of each.
    proc_dirs: Vec<PathBuf>,
}

/// The size and free space of a file system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disk {
    /// The mount point in the container.
    pub mount: String,
    pub bytes: u64,
    pub free_bytes: u64,
    pub lacks_inodes: bool,
}

/// Returns the processes of each container on this machine, by container ID.
///
/// The containers of a daemon in a virtual machine or on another host are not found.
pub fn processes_by_container() -> HashMap<String, ContainerProcesses> {
    let mut containers = HashMap::<String, ContainerProcesses>::new();
    let Ok(entries) = fs::read_dir("/proc") else {
        return containers;
    };
    for entry in entries.flatten() {
        let proc_dir = entry.path();
        let cgroups = fs::read_to_string(proc_dir.join("cgroup")).unwrap_or_default();
        if let Some(id) = container_id(&cgroups) {
            containers
                .entry(id.into())
                .or_default()
                .proc_dirs
                .push(proc_dir);
        }
    }
    containers
}

/// Returns the container ID in the text of `/proc/PID/cgroup`.
fn container_id(cgroups: &str) -> Option<&str> {
    // The cgroup of Podman's monitor has the ID too, but the monitor runs outside the container.
    if cgroups.contains("conmon") {
        return None;
    }
    // A daemon that itself runs in a container gives two IDs, of which the last is the inner one.
    cgroups
        .rsplit(|c: char| !c.is_ascii_hexdigit())
        .find(|word| word.len() == CONTAINER_ID_LENGTH)
}

/// Returns the mount points in the text of `/proc/PID/mountinfo` whose source has been deleted.
pub fn deleted_mounts(mountinfo: &str) -> Vec<String> {
    let deleted_source = pattern!(r"(?m)^[0-9]+ [0-9]+ [0-9:]+ [^ ]*//deleted ([^ ]+)");
    deleted_source
        .all_captures(mountinfo)
        .map(|mount_point| mount_point.replace("\\040", " "))
        .collect()
}

impl ContainerProcesses {
    /// Returns the text of the container's `/proc/net/tcp`, followed by that of `tcp6`.
    pub fn socket_tables(&self) -> Option<String> {
        let net_dir = self.main_process()?.join("net");
        let ipv4 = fs::read_to_string(net_dir.join("tcp")).ok()?;
        let ipv6 = fs::read_to_string(net_dir.join("tcp6")).unwrap_or_default();
        Some(ipv4 + &ipv6)
    }

    /// Returns the number of open files and their limit, for the process that is nearest to its limit.
    pub fn open_files(&self) -> Option<(u64, u64)> {
        self.proc_dirs
            .iter()
            .take(MAX_PROCESSES)
            .filter_map(|proc_dir| {
                let limit = open_file_limit(proc_dir)?;
                Some((open_file_count(proc_dir)?, limit))
            })
            .min_by_key(|(count, limit)| limit.saturating_sub(*count))
    }

    /// Returns the text of the container's `/proc/self/mountinfo`.
    pub fn mount_table(&self) -> Option<String> {
        fs::read_to_string(self.main_process()?.join("mountinfo")).ok()
    }

    /// Returns the usage of the file system at an absolute path in the container.
    pub fn disk(&self, mount_point: &str) -> Option<Disk> {
        let root = self.main_process()?.join("root");
        let relative_path = Path::new(mount_point).strip_prefix("/").ok()?;
        let stats = rustix::fs::statvfs(root.join(relative_path)).ok()?;
        Some(Disk {
            mount: mount_point.into(),
            bytes: stats.f_blocks.saturating_mul(stats.f_frsize),
            free_bytes: stats.f_bavail.saturating_mul(stats.f_frsize),
            lacks_inodes: stats.f_files > 0 && stats.f_favail == 0,
        })
    }

    /// Returns the container's PID 1, or else its first process.
    ///
    /// Not just any process will do. An exec joins the container's cgroup before its namespaces,
    /// and so may still see those of the host.
    fn main_process(&self) -> Option<&PathBuf> {
        let init = self.proc_dirs.iter().find(|proc_dir| is_pid_1(proc_dir));
        init.or(self.proc_dirs.first())
    }
}

/// Whether a process has PID 1 in its own PID namespace.
fn is_pid_1(proc_dir: &Path) -> bool {
    let status = fs::read_to_string(proc_dir.join("status")).unwrap_or_default();
    status
        .lines()
        .any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"))
}

/// Returns the soft limit, or `None` if there is none.
fn open_file_limit(proc_dir: &Path) -> Option<u64> {
    let limits = fs::read_to_string(proc_dir.join("limits")).ok()?;
    let row = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files"))?;
    row.split_whitespace().next()?.parse().ok()
}

fn open_file_count(proc_dir: &Path) -> Option<u64> {
    let fd_dir = proc_dir.join("fd");
    // Since Linux 6.2 the directory's size is the count, and reading it needs no right to list it.
    match fd_dir.metadata().ok()?.len() {
        0 => Some(fs::read_dir(fd_dir).ok()?.count() as u64),
        count => Some(count),
    }
}

impl Disk {
    /// Parses the output of `df -Pk`, which says nothing about inodes.
    pub fn from_df(df_output: &str) -> Vec<Self> {
        df_output.lines().filter_map(Self::parse_df_row).collect()
    }

    fn parse_df_row(row: &str) -> Option<Self> {
        let columns: Vec<&str> = row.split_whitespace().collect();
        let [_, size, _, available, _, mount_point] = columns[..] else {
            return None;
        };
        let to_bytes = |kibibytes: &str| kibibytes.parse::<u64>().ok()?.checked_mul(1024);
        Some(Self {
            mount: mount_point.into(),
            bytes: to_bytes(size)?,
            free_bytes: to_bytes(available)?,
            lacks_inodes: false,
        })
    }
}
