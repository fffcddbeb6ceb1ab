//! Finds out how a compose project's files have changed since its containers were created.
//!
//! Compose is slow, so it is run only for a project that has a container in trouble, or a file that
//! is newer than one of its containers or images.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::sources::{
    DatedFile, date_files, find_unbuilt_source, last_build_time, list_source_files,
};
use super::{EvidenceCollector, ignore_failure};
use crate::base::{Json, Result, join_words, run_blocking, truncate};
use crate::diagnosis::{ContainerEvidence, Drift, Evidence};
use crate::effect::unescape_dollars;
use crate::engine::Project;
use crate::services::compose::{ProjectContext, outdated};
use crate::syntax::{ComposeVerb, Flag, Flags, Invocation};

const MAX_VALUE_LENGTH: usize = 40;

/// By container index.
type DriftByContainer = BTreeMap<usize, Drift>;

impl EvidenceCollector<'_> {
    /// Compares the running and the `troubled` containers with their projects' files.
    /// Only projects on this machine and within the roots are read.
    pub(super) async fn find_drift(
        self,
        evidence: &Evidence,
        troubled: &BTreeSet<usize>,
    ) -> Result<DriftByContainer> {
        let ctx = self.command;
        if !self.sandbox.is_this_machine {
            return Ok(DriftByContainer::new());
        }
        let mut projects = BTreeMap::<(PathBuf, &str), Vec<&ContainerEvidence>>::new();
        for container in evidence.examined() {
            let labels = container.labels();
            let is_relevant = container.state().running || troubled.contains(&container.index);
            if is_relevant
                && !labels.is_one_off()
                && let Some(name) = labels.project()
                && let Some(dir) = labels.project_dir()
                && self.sandbox.roots.contains(&dir)
            {
                projects.entry((dir, name)).or_default().push(container);
            }
        }
        let by_project =
            self.engine
                .for_each_concurrently(projects, |((dir, _), containers)| async move {
                    let drift =
                        Box::pin(find_project_drift(ctx, &dir, &containers, troubled)).await;
                    Ok(ignore_failure(drift)?.unwrap_or_default())
                });
        Ok(by_project.await?.into_iter().flatten().collect())
    }
}

/// The files of a compose project, each list with the most recently modified first.
struct ProjectFiles {
    dir: PathBuf,
    /// The compose files and the env files.
    config_files: Vec<DatedFile>,
    /// It is empty unless compose has built an image for the project.
    source_files: Vec<DatedFile>,
}

impl ProjectFiles {
    fn scan(dir: PathBuf, flags: &Flags, has_built_image: bool) -> Self {
        let config_files = date_files(Project::find_files(flags, &dir));
        let source_files = if has_built_image {
            date_files(list_source_files(&dir))
        } else {
            Vec::new()
        };
        Self {
            dir,
            config_files,
            source_files,
        }
    }

    /// Returns the names of the configuration files that were edited after the container was created.
    fn edited_config_files(&self, container: &ContainerEvidence) -> Vec<String> {
        self.config_files
            .iter()
            .filter(|file| file.modified > container.created_at())
            .map(|file| self.display_path(&file.path))
            .collect()
    }

    fn has_edited_config(&self, container: &ContainerEvidence) -> bool {
        self.config_files
            .iter()
            .any(|file| file.modified > container.created_at())
    }

    fn sources_newer_than_image(&self, container: &ContainerEvidence) -> Vec<&DatedFile> {
        let Some(built_at) = last_build_time(container) else {
            return Vec::new();
        };
        self.source_files
            .iter()
            .filter(|file| file.modified > built_at)
            .collect()
    }

    /// Whether the directory has a compose file besides those that compose finds by itself.
    /// That may be the one that the containers were created from.
    fn has_other_compose_file(&self) -> bool {
        let Ok(entries) = self.dir.read_dir() else {
            return false;
        };
        entries.flatten().map(|entry| entry.path()).any(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            pattern!(r"compose.*\.ya?ml$").is_match(&name)
                && self.config_files.iter().all(|file| file.path != path)
        })
    }

    fn display_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.dir)
            .unwrap_or(path)
            .display()
            .to_string()
    }
}

async fn find_project_drift(
    ctx: ProjectContext<'_>,
    dir: &Path,
    containers: &[&ContainerEvidence],
    troubled: &BTreeSet<usize>,
) -> Result<DriftByContainer> {
    let Some(flags) = reconstruct_compose_flags(containers, dir) else {
        return Ok(DriftByContainer::new());
    };
    let has_built_image = containers
        .iter()
        .any(|container| last_build_time(container).is_some());
    let scanned_dir = dir.to_owned();
    let scanned_flags = flags.clone();
    let files =
        run_blocking(move || ProjectFiles::scan(scanned_dir, &scanned_flags, has_built_image))
            .await?;
    let is_worth_loading = containers.iter().any(|container| {
        files.has_edited_config(container)
            || !files.sources_newer_than_image(container).is_empty()
            || troubled.contains(&container.index)
    });
    if !is_worth_loading {
        return Ok(DriftByContainer::new());
    }

    let are_files_certain = flags.has(Flag::File) || !files.has_other_compose_file();
    let command = Invocation {
        compose: flags,
        ..Invocation::new(ComposeVerb::Config)
    };
    let project_cache = Default::default();
    let ctx = ProjectContext {
        command: &command,
        project: &project_cache,
        ..ctx
    };
    match ignore_failure(Box::pin(ctx.project()).await)? {
        // Reading files that lead out of the roots would need approval.
        Some(project) if are_files_certain && project.escapes.is_empty() => {
            compare_with_project(ctx, project, &files, containers).await
        }
        _ => Ok(mark_edits_unreadable(&files, containers)),
    }
}

/// Returns the compose flags with which the newest of the containers was created.
/// Returns `None` if any file that they name is gone.
fn reconstruct_compose_flags(containers: &[&ContainerEvidence], dir: &Path) -> Option<Flags> {
    let newest = containers
        .iter()
        .max_by_key(|container| container.created_at())?;
    let labels = newest.labels();
    let paths_in_label = |label| {
        let paths = labels.compose(label).unwrap_or_default().split(',');
        // dtool passes the configuration to compose on stdin, which leaves no real file name.
        paths.filter(|path| !["", "-", "/dev/null"].contains(path))
    };
    let compose_files = paths_in_label("project.config_files");
    let env_files = paths_in_label("project.environment_file");
    let mut all_files = compose_files
        .clone()
        .chain(env_files.clone())
        .map(Path::new);
    if !all_files.all(|path| path.is_absolute() && path.is_file()) {
        return None;
    }

    let mut flags = Flags::default();
    flags.set_all(Flag::File, compose_files);
    flags.set_all(Flag::EnvFile, env_files);
    flags.set(Flag::ProjectDirectory, dir.to_string_lossy());
    flags.set(Flag::ProjectName, labels.project()?);
    Some(flags)
}

fn mark_edits_unreadable(
    files: &ProjectFiles,
    containers: &[&ContainerEvidence],
) -> DriftByContainer {
    let unreadable = || Drift {
        is_unreadable: true,
        ..Drift::default()
    };
    containers
        .iter()
        .filter(|container| files.has_edited_config(container))
        .map(|container| (container.index, unreadable()))
        .collect()
}

async fn compare_with_project(
    ctx: ProjectContext<'_>,
    project: &Project,
    files: &ProjectFiles,
    containers: &[&ContainerEvidence],
) -> Result<DriftByContainer> {
    let mut listed = ctx.engine.project_containers(&project.name).await?;
    listed.retain(|summary| {
        let has_edited_config = containers.iter().any(|container| {
            container.labels().service() == summary.labels.service()
                && files.has_edited_config(container)
        });
        has_edited_config && !project.is_orphan(summary)
    });
    let outdated_services = Box::pin(outdated::outdated(ctx, &listed)).await?;

    let mut drifts = DriftByContainer::new();
    for container in containers {
        let service = container.labels().service().unwrap_or_default();
        let differences = describe_differences(ctx, container, project, service);
        let newer_sources = files.sources_newer_than_image(container);
        let unbuilt_source = find_unbuilt_source(
            ctx.engine,
            container,
            project.service(service),
            newer_sources,
        )
        .await?;
        let mut drift = Drift {
            differences,
            unbuilt_source: unbuilt_source.map(|path| files.display_path(path)),
            dotenv_names: project.dotenv_names().cloned().collect(),
            service_profiles: service_profiles(project),
            ..Drift::default()
        };
        // A newer image alone also makes compose recreate a container, and then the edits are not the reason.
        let is_only_image_newer = container.newer_image.is_some() && drift.differences.is_empty();
        if outdated_services.contains(service) && !is_only_image_newer {
            drift.edited_files = files.edited_config_files(container);
        }
        if has_incomplete_variable(container) {
            drift.unset_variables = unset_variables(project);
        }
        drifts.insert(container.index, drift);
    }
    Ok(drifts)
}

fn service_profiles(project: &Project) -> BTreeMap<String, String> {
    project
        .services()
        .map(|(name, service)| {
            let profiles = service["profiles"].items().map(Json::text);
            (name.clone(), join_words(profiles))
        })
        .collect()
}

/// Returns the variables that compose warns about because they have no value.
fn unset_variables(project: &Project) -> Vec<String> {
    let not_set = pattern!(r#""([A-Za-z0-9_]+)" variable is not set"#);
    let warnings = project.warnings.iter();
    warnings
        .filter_map(|warning| not_set.first_capture(warning))
        .map(String::from)
        .collect()
}

/// Whether any variable is empty, or is a URL with an empty user, password or host.
fn has_incomplete_variable(container: &ContainerEvidence) -> bool {
    let incomplete = pattern!(r"=$|:@|@:|@/|//:");
    container
        .config()
        .env
        .iter()
        .any(|entry| incomplete.is_match(entry))
}

/// Describes how the container differs from its service, in the settings that are edited most often.
fn describe_differences(
    ctx: ProjectContext<'_>,
    container: &ContainerEvidence,
    project: &Project,
    service_name: &str,
) -> Vec<String> {
    let config = container.config();
    let service = project.service(service_name);
    let mut differences = describe_changed_variables(ctx, container, service);
    if project.image(service_name) != config.image {
        differences.push("image".into());
    }
    let command = project.program(service_name).command;
    if command.is_some_and(|command| command != config.cmd) {
        differences.push("command".into());
    }
    if !service["ports"]
        .items()
        .all(|port| is_published(container, port))
    {
        differences.push("ports".into());
    }
    if !service["volumes"]
        .items()
        .all(|volume| is_mounted(container, volume))
    {
        differences.push("volumes".into());
    }
    differences
}

fn describe_changed_variables(
    ctx: ProjectContext<'_>,
    container: &ContainerEvidence,
    service: &Value,
) -> Vec<String> {
    let masker = ctx.engine.masker();
    let mut changes = Vec::new();
    for (name, value) in service["environment"].entries() {
        let wanted = unescape_dollars(value);
        let mut entries = container.config().env.iter();
        let actual = entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        if value.is_null() || actual == Some(&wanted) {
            continue;
        }
        let display = |value: &str| truncate(&masker.pair(name, value), MAX_VALUE_LENGTH);
        let shown_actual = display(actual.unwrap_or("unset"));
        let shown_wanted = display(&wanted);
        // Masking and truncation can make two different values look the same.
        if shown_actual == shown_wanted {
            changes.push(name.clone());
        } else {
            changes.push(format!("{name} is {shown_actual}, not {shown_wanted}"));
        }
    }
    changes
}

/// `port` is an entry of the service's `ports`.
fn is_published(container: &ContainerEvidence, port: &Value) -> bool {
    let key = format!("{}/{}", port["target"], port["protocol"].text());
    let host_port = port["published"].text();
    let bindings = container.host_config().port_bindings.get(&key);
    bindings.is_some_and(|bindings| {
        bindings
            .iter()
            .any(|binding| binding.host_port == host_port)
    })
}

/// `volume` is an entry of the service's `volumes`.
fn is_mounted(container: &ContainerEvidence, volume: &Value) -> bool {
    let target = unescape_dollars(&volume["target"]);
    container
        .mounts()
        .iter()
        .any(|mount| mount.destination == target)
}
