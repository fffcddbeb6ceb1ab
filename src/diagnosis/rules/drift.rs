//! What runs, against what was meant to.

use std::path::Path;

use super::{Cause, Depth, Suspect, paths};
use crate::base::units::age;
use crate::base::{join_words, text_if};
use crate::diagnosis::ContainerEvidence;
use crate::model::Mount;

pub fn outdated(suspect: Suspect<'_>) -> Option<Cause> {
    let Suspect { inquest, dossier } = suspect;
    let (config, drift) = (&dossier.container.config, &dossier.drift);
    let up = |flag: &str| match config.labels.service() {
        Some(service) => join_words(["docker compose up -d", flag, service]),
        None => "run a new container with the same volumes".into(),
    };
    let cause = if let Some(file) = &drift.unbuilt {
        Cause::new(
            format!("it runs an old image: {file} was edited after the build"),
            up("--build"),
        )
    } else if !drift.edited.is_empty() {
        let differences = drift.differences.iter().take(3).map(String::as_str);
        let differences = Vec::from_iter(differences).join(", ");
        let differences = text_if(!differences.is_empty(), format!(" ({differences})"));
        let text = format!(
            "it runs with old settings: {} changed after it was created{differences}",
            join_words(&drift.edited)
        );
        Cause::new(text, up("") + "; a restart does not apply them")
    } else if dossier.newer_image.is_some() {
        let text = format!(
            "it runs an older image than the one now tagged {}",
            config.image
        );
        Cause::new(text, up("") + "; a restart keeps the old image")
    } else if let Some((meant, used)) = stray_data(dossier) {
        let text = format!(
            "its data is in an anonymous volume at {}, and probably not, as was meant, in {}",
            used.destination,
            paths::mount_title(dossier, meant)
        );
        Cause::new(
            text,
            format!("save the data, then mount that at {}", used.destination),
        )
    } else {
        let mount = edited_mount(dossier)?;
        let edited = inquest.age(dossier.sources.get(&mount.destination)?.modified);
        // A server that reloads starts new processes, or says so.
        let says_so = dossier
            .log
            .last
            .as_ref()
            .is_some_and(|it| it.message.to_lowercase().contains("reload"));
        if says_so || dossier.processes.iter().any(|it| it.age_seconds < edited) {
            return None;
        }
        let text = format!(
            "it probably runs with the old {}: it was edited {} ago, after the start",
            mount.destination,
            age(edited)
        );
        Cause::new(text, format!("docker restart {}", dossier.name()))
    };
    Some(cause.at(Depth::Outdated))
}

/// A bind holds on to the file or folder that was there at the start, whatever has its name now.
pub fn replaced_source(dossier: &ContainerEvidence) -> Option<Cause> {
    let mut mounts = dossier.container.mounts.iter();
    let mount = mounts.find(|it| dossier.severed_mounts.contains(&it.destination))?;
    let text = format!(
        "it still sees the old copy in {}: the source was replaced or deleted after the start",
        paths::mount_title(dossier, mount)
    );
    Some(Cause::new(
        text,
        format!(
            "docker restart {}; a mount of the directory around it would follow",
            dossier.name()
        ),
    ))
}

/// A mounted file that is read once, as a program or its settings are, and has changed since the start.
pub fn edited_mount(dossier: &ContainerEvidence) -> Option<&Mount> {
    dossier.container.mounts.iter().find(|mount| {
        let path = &mount.destination;
        let is_read_once = path.starts_with("/etc/") && !mount.writable && !path.ends_with("time")
            || path.ends_with(".conf")
            || dossier.argv.contains(path);
        let source = dossier.sources.get(path);
        dossier.is_up()
            && is_read_once
            && source.is_some_and(|it| it.is_file && it.modified > dossier.started())
    })
}

/// A database's mount that narrowly misses its data folder, and the volume that Docker made there instead.
fn stray_data(dossier: &ContainerEvidence) -> Option<(&Mount, &Mount)> {
    let (container, mounts) = (&dossier.container, &dossier.container.mounts);
    let anonymous = container
        .anonymous_volumes()
        .next()
        .filter(|_| dossier.is_database())?;
    let used = mounts.iter().find(|it| it.name == anonymous)?;
    let is_near = |it: &&Mount| {
        let is_beside =
            Path::new(&it.destination).parent() == Path::new(&used.destination).parent();
        let likeness = strsim::normalized_levenshtein(&it.destination, &used.destination);
        it.writable && it.name != anonymous && likeness > if is_beside { 0.85 } else { 0.7 }
    };
    Some((mounts.iter().find(is_near)?, used))
}
