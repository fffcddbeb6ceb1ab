//! How a compose project's files have changed since its containers were made. Compose is slow, so it
//! is asked only about a project that is in trouble, or that has a file that is newer than a container or its image.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::sources::{built, source_files, unbuilt_source};
use super::{EvidenceCollector, optional};
use crate::base::{Json, Result, join_words, run_blocking, truncate};
use crate::diagnosis::{ContainerEvidence, Drift, Evidence};
use crate::effect::literal;
use crate::engine::Project;
use crate::services::compose::{ProjectContext, outdated};
use crate::syntax::{ComposeVerb, Flag, Flags, Invocation};

/// With the time of their last change, the latest first.
type Stamps = Vec<(PathBuf, Timestamp)>;

impl EvidenceCollector<'_> {
    pub(super) async fn drifts(
        self,
        inquest: &Evidence,
        troubled: &BTreeSet<usize>,
    ) -> Result<Vec<(usize, Drift)>> {
        let Some((ctx, _)) = self.command.filter(|_| self.sandbox.is_this_machine) else {
            return Ok(Vec::new());
        };
        let mut projects = BTreeMap::<_, Vec<&ContainerEvidence>>::new();
        for dossier in inquest.containers.iter().filter(|it| it.is_examined) {
            let labels = &dossier.container.config.labels;
            let matters = dossier.container.state.running || troubled.contains(&dossier.index);
            let folder = labels
                .project_dir()
                .filter(|it| matters && !labels.is_one_off() && self.sandbox.roots.contains(it));
            if let Some(home) = folder.zip(labels.project()) {
                projects.entry(home).or_default().push(dossier);
            }
        }
        let each =
            self.engine
                .for_each_concurrently(projects, |((folder, _), members)| async move {
                    let drifts = Box::pin(of_project(ctx, &folder, &members, troubled)).await;
                    Ok(optional(drifts)?.unwrap_or_default())
                });
        Ok(each.await?.into_iter().flatten().collect())
    }
}

/// `None` if its files are gone. Else the flags with which the latest of a project's containers was made.
fn flags_of(members: &[&ContainerEvidence], folder: &Path) -> Option<Flags> {
    let labels = &members
        .iter()
        .max_by_key(|it| it.created())?
        .container
        .config
        .labels;
    // dtool hands compose its configuration on the input, and so leaves no file's name.
    let paths = |label| {
        labels
            .compose(label)
            .unwrap_or_default()
            .split(',')
            .filter(|it| !["", "-", "/dev/null"].contains(it))
    };
    let mut named = paths("project.config_files")
        .chain(paths("project.environment_file"))
        .map(Path::new);
    named
        .all(|it| it.is_absolute() && it.is_file())
        .then_some(())?;
    let mut flags = Flags::default();
    flags.set_all(Flag::File, paths("project.config_files"));
    flags.set_all(Flag::EnvFile, paths("project.environment_file"));
    flags.set(Flag::ProjectDirectory, folder.to_string_lossy());
    flags.set(Flag::ProjectName, labels.project()?);
    Some(flags)
}

/// Whether the folder has a compose file besides those that compose finds by itself, which may be the one that was used.
fn has_rival(folder: &Path, found: &Stamps) -> bool {
    let is_rival = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        pattern!(r"compose.*\.ya?ml$").is_match(&name) && found.iter().all(|it| it.0 != path)
    };
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
        .any(is_rival)
}

fn stamps(paths: impl Iterator<Item = PathBuf>) -> Stamps {
    let stamp = |path: PathBuf| {
        let modified: Timestamp = path.metadata().ok()?.modified().ok()?.try_into().ok()?;
        Some((path, modified))
    };
    let mut stamps = Vec::from_iter(paths.filter_map(stamp));
    stamps.sort_by_key(|it| std::cmp::Reverse(it.1));
    stamps
}

async fn of_project(
    ctx: ProjectContext<'_>,
    folder: &Path,
    members: &[&ContainerEvidence],
    troubled: &BTreeSet<usize>,
) -> Result<Vec<(usize, Drift)>> {
    let Some(compose) = flags_of(members, folder) else {
        return Ok(Vec::new());
    };
    let has_build = members.iter().any(|it| built(it).is_some());
    let (flags, top) = (compose.clone(), folder.to_owned());
    let (settings, sources) = run_blocking(move || {
        let sources = source_files(&top).take_while(|_| has_build);
        (
            stamps(Project::files_around(&flags, &top).into_iter()),
            stamps(sources),
        )
    })
    .await?;
    let edited = |dossier: &ContainerEvidence| {
        let newer = settings.iter().filter(|it| it.1 > dossier.created());
        Vec::from_iter(newer.map(|it| {
            it.0.strip_prefix(folder)
                .unwrap_or(&it.0)
                .display()
                .to_string()
        }))
    };
    let unbuilt = |dossier: &ContainerEvidence| {
        let built = built(dossier).unwrap_or(Timestamp::MAX);
        sources.iter().filter(move |it| it.1 > built)
    };
    let lacks_value = |it: &ContainerEvidence| {
        let mut values = it.container.config.env.iter();
        values.any(|it| pattern!(r"=$|:@|@:|@/|//:").is_match(it))
    };
    if !members.iter().any(|it| {
        !edited(it).is_empty() || unbuilt(it).next().is_some() || troubled.contains(&it.index)
    }) {
        return Ok(Vec::new());
    }
    let is_certain = compose.has(Flag::File) || !has_rival(folder, &settings);
    let (command, loaded) = (
        Invocation {
            compose,
            ..Invocation::new(ComposeVerb::Config)
        },
        Default::default(),
    );
    let ctx = ProjectContext {
        command: &command,
        project: &loaded,
        ..ctx
    };
    // To read files that reach out of the roots would need a yes.
    let Some(project) =
        optional(Box::pin(ctx.project()).await)?.filter(|it| it.escapes.is_empty() && is_certain)
    else {
        let unread = members.iter().filter(|it| !edited(it).is_empty());
        return Ok(unread
            .map(|it| {
                (
                    it.index,
                    Drift {
                        is_unread: true,
                        ..Drift::default()
                    },
                )
            })
            .collect());
    };
    let mut listed = ctx.engine.project_containers(&project.name).await?;
    let is_edited = |service: Option<&str>| {
        members
            .iter()
            .any(|it| it.container.config.labels.service() == service && !edited(it).is_empty())
    };
    listed.retain(|it| !project.is_orphan(it) && is_edited(it.labels.service()));
    let outdated = Box::pin(outdated::outdated(ctx, &listed)).await?;
    let unset = project
        .warnings
        .iter()
        .filter_map(|it| pattern!(r#""([A-Za-z0-9_]+)" variable is not set"#).first(it));
    let unset = Vec::from_iter(unset.map(String::from));
    let mut drifts = Vec::new();
    for dossier in members {
        let name = dossier
            .container
            .config
            .labels
            .service()
            .unwrap_or_default();
        let service = project.service(name);
        let differences = differences(ctx, dossier, project, name);
        // A newer image alone makes compose recreate it too.
        let is_outdated =
            outdated.contains(name) && (dossier.newer_image.is_none() || !differences.is_empty());
        let unbuilt =
            unbuilt_source(ctx.engine, dossier, service, unbuilt(dossier).collect()).await?;
        let profiles = |(name, service): (&String, &Value)| {
            (
                name.clone(),
                join_words(service["profiles"].items().map(Json::text)),
            )
        };
        let drift = Drift {
            is_unread: false,
            services: project.services().map(profiles).collect(),
            dotenv: project.dotenv_names().cloned().collect(),
            edited: if is_outdated {
                edited(dossier)
            } else {
                Vec::new()
            },
            differences,
            unbuilt: unbuilt.map(|it| it.strip_prefix(folder).unwrap_or(it).display().to_string()),
            unset: if lacks_value(dossier) {
                unset.clone()
            } else {
                Vec::new()
            },
        };
        drifts.push((dossier.index, drift));
    }
    Ok(drifts)
}

/// The settings that are most often edited, as far as they differ.
fn differences(
    ctx: ProjectContext<'_>,
    dossier: &ContainerEvidence,
    project: &Project,
    name: &str,
) -> Vec<String> {
    let (config, masker, service) = (
        &dossier.container.config,
        ctx.engine.masker(),
        project.service(name),
    );
    let variable = |(key, value): (&String, &Value)| {
        let new = literal(value);
        let old = config
            .env
            .iter()
            .find_map(|it| it.strip_prefix(key)?.strip_prefix('='));
        let [was, now] =
            [old.unwrap_or("unset"), &new].map(|it| truncate(&masker.pair(key, it), 40));
        let values = if was == now {
            String::new()
        } else {
            format!(" is {was}, not {now}")
        };
        (!value.is_null() && old != Some(&new)).then(|| format!("{key}{values}"))
    };
    let bindings = &dossier.container.host_config.port_bindings;
    let is_published = |port: &Value| {
        let bound = bindings.get(&format!("{}/{}", port["target"], port["protocol"].text()));
        bound.is_some_and(|it| it.iter().any(|it| it.host_port == port["published"].text()))
    };
    let is_mounted = |mount: &Value| {
        dossier
            .container
            .mounts
            .iter()
            .any(|it| it.destination == literal(&mount["target"]))
    };
    let others = [
        ("image", project.image(name) != config.image),
        (
            "command",
            project
                .program(name)
                .command
                .is_some_and(|it| it != config.cmd),
        ),
        ("ports", !service["ports"].items().all(is_published)),
        ("volumes", !service["volumes"].items().all(is_mounted)),
    ];
    let others = others
        .into_iter()
        .filter(|it| it.1)
        .map(|it| it.0.to_owned());
    service["environment"]
        .entries()
        .filter_map(variable)
        .chain(others)
        .collect()
}
