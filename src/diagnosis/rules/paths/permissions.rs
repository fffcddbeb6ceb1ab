//! Explains "permission denied" by comparing the container's user with a file's owner and mode.

use super::{describe_mount, path_and_parents};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::rules::Cause;
use crate::engine::FileInfo;

pub const PASSWD_FILE: &str = "/etc/passwd";

const READ: u32 = 0o4;
const WRITE: u32 = 0o2;
const EXECUTE: u32 = 0o1;

#[derive(Clone, Copy)]
struct User {
    uid: u64,
    gid: u64,
}

impl User {
    /// Whether the file's mode gives this user a permission, such as [`READ`].
    fn may(self, permission: u32, file: &FileInfo) -> bool {
        let mode_bits = if file.uid == self.uid {
            file.mode >> 6
        } else if file.gid == self.gid {
            file.mode >> 3
        } else {
            file.mode
        };
        mode_bits & permission != 0
    }
}

/// An access that a file's mode forbids.
struct Denial<'a> {
    verb: &'static str,
    path: &'a str,
    file: &'a FileInfo,
}

/// Returns `None` if the container runs as root, or if no mode along `path` forbids anything.
pub fn explain_denied(container: &ContainerEvidence, path: &str) -> Option<Cause> {
    let user = find_non_root_user(container)?;
    let Denial { verb, path, file } = find_denial(container, user, path)?;
    let target = match container.mount_containing(path) {
        Some(mount) if mount.destination == path => describe_mount(container, mount),
        _ => path.into(),
    };
    let owner = match file.uid {
        0 => "root".into(),
        uid => format!("uid {uid}"),
    };
    let uid = user.uid;
    Some(Cause::new(
        format!(
            "it runs as uid {uid} and cannot {verb} {target}, which is owned by {owner} with mode {:o}",
            file.mode
        ),
        format!("chown it to {uid} or widen its mode, or run as its owner"),
    ))
}

/// Returns the outermost directory on the way to `wanted_path` that the user cannot enter.
/// If there is none, checks the innermost part of the path that exists.
fn find_denial<'a>(
    container: &'a ContainerEvidence,
    user: User,
    wanted_path: &'a str,
) -> Option<Denial<'a>> {
    let existing: Vec<(&str, &FileInfo)> = path_and_parents(wanted_path)
        .filter_map(|path| Some((path, container.file(path)?)))
        .collect();
    let closed_dir = existing
        .iter()
        .rfind(|(_, file)| file.is_dir && !user.may(EXECUTE, file));
    if let Some(&(path, file)) = closed_dir {
        return Some(Denial {
            verb: "enter",
            path,
            file,
        });
    }

    let &(path, file) = existing.first()?;
    let verb = if path == wanted_path && !user.may(READ, file) {
        "read"
    } else if !user.may(WRITE, file) {
        "write"
    } else {
        return None;
    };
    Some(Denial { verb, path, file })
}

/// Returns the configured user, or else that of a process. A server that starts as root often
/// does its work as another user.
fn find_non_root_user(container: &ContainerEvidence) -> Option<User> {
    if let Some(user) = configured_user(container)
        && user.uid != 0
    {
        return Some(user);
    }
    let process = container
        .processes
        .iter()
        .find(|process| process.uid != 0)?;
    Some(User {
        uid: process.uid,
        gid: process.gid,
    })
}

/// Resolves the container's `USER[:GROUP]` setting with its `/etc/passwd`.
fn configured_user(container: &ContainerEvidence) -> Option<User> {
    let setting = &container.config().user;
    let (user, group) = setting.split_once(':').unwrap_or((setting, ""));
    let passwd = container
        .file(PASSWD_FILE)
        .map(|file| String::from_utf8_lossy(&file.head))
        .unwrap_or_default();
    let account = pattern!(r"(?m)^([^:\n]+):[^:\n]*:([0-9]+):([0-9]+):")
        .groups(&passwd)
        .find(|[name, uid, _]| *name == user || *uid == user);
    // Docker runs a numeric user that has no account in group 0.
    let [_, uid, primary_gid] = account.unwrap_or([user, user, "0"]);
    Some(User {
        uid: uid.parse().ok()?,
        gid: group.parse().or(primary_gid.parse()).ok()?,
    })
}
