//! A path in an error, against mounts, owners and the file itself.

use std::path::Path;

use super::{Cause, Suspect, program};
use crate::base::{join_words, nearest, normalize_path, text_if};
use crate::diagnosis::ContainerEvidence;
use crate::diagnosis::reported_error::{ErrorSource, ReportedError};
use crate::diagnosis::symptom::{FILE, Symptom};
use crate::engine::FileInfo;
use crate::model::Mount;

const MAX_PATHS: usize = 2;
const ACCOUNTS: &str = "/etc/passwd";

pub fn absolute(dossier: &ContainerEvidence, path: &str) -> String {
    let folder = Path::new("/").join(&dossier.container.config.working_dir);
    normalize_path(&folder.join(path)).to_string_lossy().into()
}

/// Those that the error is about, the likeliest first. A place in the code is not among them.
pub fn named(dossier: &ContainerEvidence, grievance: &ReportedError) -> Vec<String> {
    let word = pattern!(
        r#"(?:^|[ (=:\[]|(["'`]))((?:\.{0,2}/)?[A-Za-z0-9_.@+#-]+(?:/[A-Za-z0-9_.@+#-]+)*/?)(: (?:line )?[0-9]+:|:[0-9]+)?"#
    );
    let mut found = Vec::new();
    for [quote, path, line] in word.groups(&grievance.message) {
        let path = path.trim_end_matches('.');
        let is_relative = path.starts_with("./")
            || !quote.is_empty() && path.contains(['.', '/']) && path.contains(char::is_alphabetic);
        let is_request = pattern!(r"(?:GET|POST|PUT|DELETE|on) (/[^ ]*)")
            .all(&grievance.message)
            .any(|it| it == path);
        if line.is_empty() && !is_request && (path.starts_with('/') || is_relative) {
            found.push((quote.is_empty(), absolute(dossier, path)));
        }
    }
    // A message starts with who speaks, and ends with what that is about.
    found.reverse();
    found.sort_by_key(|it| it.0);
    found.dedup();
    let paths = found
        .into_iter()
        .map(|it| it.1)
        .filter(|it| !it.starts_with("/proc/"));
    paths.take(MAX_PATHS).collect()
}

fn lineage(path: &str) -> impl Iterator<Item = &str> {
    Path::new(path)
        .ancestors()
        .filter_map(Path::to_str)
        .filter(|it| *it != "/")
}

pub fn wanted(dossier: &ContainerEvidence, grievance: &ReportedError) -> Vec<String> {
    if !grievance.has(&FILE) || grievance.mouth == ErrorSource::Check {
        return Vec::new();
    }
    let named = named(dossier, grievance);
    let is_visible = |path: &&String| {
        !dossier
            .memory_mounts()
            .any(|it| Path::new(path).starts_with(it))
    };
    let mut wanted = Vec::from_iter(
        named
            .iter()
            .filter(is_visible)
            .flat_map(|it| lineage(it))
            .map(String::from),
    );
    if grievance.has(&[Symptom::Denied]) {
        wanted.extend(
            writable_mounts(dossier)
                .map(String::from)
                .chain([ACCOUNTS.into()]),
        );
    }
    wanted
}

fn writable_mounts(dossier: &ContainerEvidence) -> impl Iterator<Item = &str> {
    let mounts = dossier
        .container
        .mounts
        .iter()
        .filter(|it| it.writable && it.r#type != "tmpfs");
    mounts.map(|it| it.destination.as_str()).take(MAX_PATHS)
}

/// Such as `the volume shop_data at /data`.
pub fn mount_title(dossier: &ContainerEvidence, mount: &Mount) -> String {
    let project = dossier
        .container
        .config
        .labels
        .compose("project.working_dir");
    let within = project.and_then(|it| Path::new(&mount.source).strip_prefix(it).ok());
    let source = within.map_or(mount.source.clone(), |it| format!("./{}", it.display()));
    match mount.r#type.as_str() {
        "volume" => format!("the volume {} at {}", mount.name, mount.destination),
        kind => format!("the {kind} mount of {source} at {}", mount.destination),
    }
}

pub fn explain(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Cause> {
    // The engine's other errors are about the host's paths.
    if grievance.mouth == ErrorSource::Engine && grievance.message.contains("mounting") {
        return folder_for_file(suspect.dossier);
    }
    let dossier = suspect.dossier;
    let named = named(dossier, grievance);
    let of_path = |path: &String| {
        let of = |symptom: &Symptom| match symptom {
            Symptom::ReadOnly => read_only(dossier, path),
            Symptom::Denied => denied(dossier, path),
            Symptom::BadFormat => program::flaw(suspect, path, true),
            Symptom::Missing => {
                unshared(suspect, path).or_else(|| missing(dossier, path, grievance))
            }
            _ => None,
        };
        grievance.symptoms.iter().rev().find_map(of)
    };
    let folder =
        folder_for_file(dossier).filter(|_| grievance.has(&[Symptom::IsFolder, Symptom::Missing]));
    let unnamed = || match named.is_empty() {
        _ if grievance.has(&[Symptom::Denied]) => {
            writable_mounts(dossier).find_map(|it| denied(dossier, it))
        }
        true if grievance.has(&[Symptom::ReadOnly]) => {
            let mut causes = likely_places(dossier)
                .into_iter()
                .filter_map(|it| read_only(dossier, &it));
            causes.next().map(|it| Cause {
                text: it.text.replacen("it ", "it probably ", 1),
                ..it
            })
        }
        _ if grievance.has(&[Symptom::Missing])
            && pattern!(r"(?i-u)module|package|import").is_match(&grievance.message) =>
        {
            hidden_code(dossier)
        }
        _ => None,
    };
    folder
        .or_else(|| named.iter().find_map(of_path))
        .or_else(unnamed)
}

/// Where it may write, for an error that does not say: paths in its variables, mounted folders, and its working folder.
fn likely_places(dossier: &ContainerEvidence) -> Vec<String> {
    let given = dossier
        .variables
        .iter()
        .filter_map(|it| pattern!(r"(?:^|://)/*(/[^:]+)$").first(&it.1));
    let given = given.filter(|it| dossier.mount_of(it).is_some());
    let mounts = dossier
        .container
        .mounts
        .iter()
        .map(|it| it.destination.as_str());
    let home = absolute(dossier, ".");
    let folders =
        mounts.filter(|it| *it != home && !dossier.sources.get(*it).is_some_and(|it| it.is_file));
    given
        .chain(folders)
        .chain([home.as_str()])
        .map(String::from)
        .collect()
}

/// A folder that is mounted over the app's code or its libraries.
fn hidden_code(dossier: &ContainerEvidence) -> Option<Cause> {
    let home = absolute(dossier, ".");
    let is_over_code = |mount: &&Mount| {
        let is_file = dossier
            .sources
            .get(&mount.destination)
            .is_some_and(|it| it.is_file);
        let mut code = dossier.argv.iter().chain([&home]).map(Path::new);
        let is_library = pattern!(r"modules|packages|vendor|venv").is_match(&mount.destination);
        !is_file && (is_library || code.any(|it| it.starts_with(&mount.destination)))
    };
    let mount = dossier
        .container
        .mounts
        .iter()
        .filter(is_over_code)
        .max_by_key(|it| it.destination.len())?;
    let text = format!(
        "{} probably hides what the image has there",
        mount_title(dossier, mount)
    );
    Some(match mount.r#type.as_str() {
        "volume" => Cause::new(
            text + "; a volume is filled only once, from the image of that time",
            "install it there, or mount a new volume in its place",
        ),
        _ => Cause::new(text, "mount less, or install it in the source"),
    })
}

/// Docker makes a folder for a bind whose source is missing, even where a file was meant.
pub fn folder_for_file(dossier: &ContainerEvidence) -> Option<Cause> {
    let is_empty = |mount: &&Mount| {
        let inside = dossier
            .files
            .get(&mount.destination)
            .and_then(Option::as_ref);
        let is_empty = dossier
            .sources
            .get(&mount.destination)
            .is_some_and(|it| it.is_empty_folder)
            || mount.r#type == "bind"
                && inside.is_some_and(|it| it.is_folder && it.names.is_empty());
        is_empty
            && pattern!(r"(?:[^/]\.[a-z]{2,5}|/\.env)$").is_match(&mount.destination)
            && pattern!(r"\.[a-z]{2,7}$").is_match(&mount.source)
    };
    let mount = dossier.container.mounts.iter().find(is_empty)?;
    Some(Cause::new(
        format!(
            "{} is an empty directory, not a file: Docker makes one where the source is missing",
            mount_title(dossier, mount)
        ),
        "put the file in its place or correct the path; it takes effect in a new container",
    ))
}

fn read_only(dossier: &ContainerEvidence, path: &str) -> Option<Cause> {
    match dossier.mount_of(path) {
        Some(mount) if mount.writable => None,
        Some(mount) => Some(Cause::new(
            format!(
                "it writes to {path}, but {} is read-only",
                mount_title(dossier, mount)
            ),
            "mount it without :ro, or write elsewhere",
        )),
        None => (dossier.container.host_config.readonly_rootfs).then(|| {
            let text =
                format!("it writes to {path}, but its root file system is read-only (read_only)");
            Cause::new(text, "mount a tmpfs or a volume there")
        }),
    }
}

/// A path that a neighbour has on a mount, which this one has elsewhere or not at all.
fn unshared(suspect: Suspect<'_>, path: &str) -> Option<Cause> {
    let Suspect { inquest, dossier } = suspect;
    let is_absent = dossier.files.get(path)?.is_none() && dossier.mount_of(path).is_none();
    let (peer, theirs) = inquest
        .peers(dossier)
        .into_iter()
        .find_map(|it| Some((it, it.mount_of(path)?)))
        .filter(|_| is_absent)?;
    let own = dossier
        .container
        .mounts
        .iter()
        .find(|it| it.source == theirs.source);
    let own = own.map_or("does not mount it".into(), |it| {
        format!("mounts it at {}", it.destination)
    });
    let text = format!(
        "{path} is missing here: {} has {}, and this one {own}",
        peer.name(),
        mount_title(peer, theirs)
    );
    Some(Cause::new(text, "mount it at the same path in both"))
}

fn missing(dossier: &ContainerEvidence, path: &str, grievance: &ReportedError) -> Option<Cause> {
    let (place, nearest_there) = lineage(path)
        .find_map(|it| Some((it, dossier.files.get(it)?.as_ref()?)))
        .unzip();
    let mount = dossier.mount_of(path).map(|it| mount_title(dossier, it));
    if let Some(folder) = dossier.files.get(path)? {
        let holds = if folder.names.is_empty() {
            "is empty".into()
        } else {
            format!("holds only {}", listed(folder))
        };
        let text = format!("{path} {holds}; it is {}", mount?);
        return (folder.is_folder && grievance.has(&[Symptom::Missing]))
            .then(|| Cause::new(text, "check the mount's source"));
    }
    let lacking = lineage(path).take_while(|it| Some(*it) != place).last()?;
    let name = Path::new(lacking).file_name()?.to_str()?;
    let names = nearest_there
        .iter()
        .flat_map(|it| &it.names)
        .map(String::as_str);
    let alike = nearest(name, names).map_or(String::new(), |it| format!("; there is {it}"));
    let is_namesake = |it: &&Mount| {
        Path::new(&it.destination).ends_with(name) || Path::new(&it.source).ends_with(name)
    };
    let is_beside = |it: &&Mount| {
        mount.is_none()
            && Path::new(&it.destination).parent() == Path::new(lacking).parent()
            && place.is_some()
    };
    let mounts = || dossier.container.mounts.iter();
    let elsewhere = mounts()
        .find(is_namesake)
        .or_else(|| mounts().find(is_beside));
    Some(match (mount, elsewhere) {
        (_, Some(mount)) => Cause::new(
            format!(
                "{lacking} is missing; there is {}",
                mount_title(dossier, mount)
            ),
            "make the two paths agree",
        ),
        (Some(mount), _) => {
            let holds = nearest_there
                .filter(|_| alike.is_empty())
                .map(listed)
                .map(|it| {
                    if it.is_empty() {
                        "; it is empty".into()
                    } else {
                        format!("; it holds {it}")
                    }
                });
            let text = format!(
                "{lacking} is missing from {mount}, which hides what the image has there{alike}{}",
                holds.unwrap_or_default()
            );
            Cause::new(text, "correct the mount, or put it in the source")
        }
        (None, _) => Cause::new(
            format!("{lacking} is not in the image, and no mount provides it{alike}"),
            "correct the path, or copy or mount it there",
        ),
    })
}

fn listed(folder: &FileInfo) -> String {
    join_words(folder.names.iter().take(3)) + &text_if(folder.names.len() > 3, " …")
}

fn denied(dossier: &ContainerEvidence, path: &str) -> Option<Cause> {
    let (uid, gid) = user(dossier)?;
    let lets = |inode: &FileInfo, right: u32| {
        let shift = if inode.uid == uid {
            6
        } else {
            3 * u32::from(inode.gid == gid)
        };
        inode.mode >> shift & right != 0
    };
    let there =
        Vec::from_iter(lineage(path).filter_map(|it| Some((it, dossier.files.get(it)?.as_ref()?))));
    let closed = there.iter().rfind(|it| it.1.is_folder && !lets(it.1, 1));
    let (verb, (place, inode)) = match (closed, there.first()?) {
        (Some(closed), _) => ("enter", closed),
        (_, last) if last.0 == path && !lets(last.1, 4) => ("read", last),
        (_, last) if !lets(last.1, 2) => ("write", last),
        _ => return None,
    };
    let what = match dossier.mount_of(place) {
        Some(mount) if mount.destination == *place => mount_title(dossier, mount),
        _ => (*place).into(),
    };
    let owner = if inode.uid == 0 {
        "root".into()
    } else {
        format!("uid {}", inode.uid)
    };
    let text = format!(
        "it runs as uid {uid} and cannot {verb} {what}, which is owned by {owner} with mode {:o}",
        inode.mode
    );
    Some(Cause::new(
        text,
        format!("chown it to {uid} or widen its mode, or run as its owner"),
    ))
}

/// The user and group that are not root's. A server that starts as root often works as another.
fn user(dossier: &ContainerEvidence) -> Option<(u64, u64)> {
    let seen = dossier
        .processes
        .iter()
        .find(|it| it.uid != 0)
        .map(|it| (it.uid, it.gid));
    let given = &dossier.container.config.user;
    let (name, group) = given.split_once(':').unwrap_or((given, ""));
    let accounts = dossier.files.get(ACCOUNTS).and_then(Option::as_ref);
    let accounts = String::from_utf8_lossy(accounts.map_or(&[], |it| &it.head));
    let account = pattern!(r"(?m)^([^:\n]+):[^:\n]*:([0-9]+):([0-9]+):")
        .groups(&accounts)
        .find(|[login, uid, _]| [*login, *uid].contains(&name));
    let [_, uid, own_group] = account.unwrap_or([name, name, "0"]);
    let declared = uid
        .parse()
        .ok()
        .zip(group.parse().or(own_group.parse()).ok());
    declared.filter(|it| it.0 != 0).or(seen)
}
