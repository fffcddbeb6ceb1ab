//! Gathers what the program classifier needs: the argv, the variables, the mounts and the scripts.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::target::{ExecTarget, mounts_from_flags};
use crate::base::{Json, anonymous_file, normalize_path, open_file};
use crate::engine::project::sources::env_file::EnvFile;
use crate::model::{ContainerConfig, Mount, mount_containing};
use crate::program::{ExecEnvironment, Stdin, database_change, is_known_program, is_secret_file};
use crate::syntax::{Flag, Input, Invocation, Pipeline};
use crate::text::mask::Masker;
use crate::verbs::CommandContext;

const MAX_SCRIPT_BYTES: u64 = 4 << 30;
/// An image's entrypoint with one of these in its name is taken to set things up and then run its arguments.
const WRAPPER_NAME_PARTS: [&str; 5] = ["entry", "start", "init", "boot", "wrap"];

/// The program and the arguments that a container will run.
pub struct ProgramArgv {
    pub words: Vec<String>,
    /// How many of the last words were typed after the image or the container.
    typed_count: usize,
}

impl ProgramArgv {
    pub fn new(command: &Invocation, config: &ContainerConfig) -> Self {
        let typed = command.operands.get(1..).unwrap_or_default();
        let (mut words, default_arguments) = match command.flags.value(Flag::Entrypoint) {
            // The flag also drops the image's command.
            Some(value) => (parse_entrypoint(value, command.verb.is_compose()), &[][..]),
            None => (config.entrypoint.clone(), config.cmd.as_slice()),
        };
        let arguments = if typed.is_empty() {
            default_arguments
        } else {
            typed
        };

        // An image's wrapper script also runs at every `up`, so only what it is given is judged.
        if !command.flags.has(Flag::Entrypoint)
            && is_wrapper_script(&words)
            && !arguments.is_empty()
        {
            words.clear();
        }
        words.extend_from_slice(arguments);
        Self {
            words,
            typed_count: typed.len(),
        }
    }

    /// Returns the words of an `edited` argv that replace the typed ones.
    ///
    /// Returns `None` if the edit cannot be made on the command line, since it changes what the image provides.
    pub fn typed_part_of<'a>(&self, edited: &'a [String]) -> Option<&'a [String]> {
        let fixed_count = self.words.len() - self.typed_count;
        let (fixed, typed) = edited.split_at_checked(fixed_count)?;
        (self.typed_count > 0 && self.words.starts_with(fixed)).then_some(typed)
    }
}

/// Compose splits the value into words, and docker takes it as one.
fn parse_entrypoint(value: &str, is_compose: bool) -> Vec<String> {
    if is_compose {
        shell_words::split(value).unwrap_or(vec![value.into()])
    } else if value.is_empty() {
        Vec::new()
    } else {
        vec![value.into()]
    }
}

fn is_wrapper_script(entrypoint: &[String]) -> bool {
    let [script] = entrypoint else {
        return false;
    };
    !is_known_program(script)
        && database_change(entrypoint).is_none()
        && WRAPPER_NAME_PARTS.iter().any(|part| script.contains(part))
}

/// Returns what the command's text alone tells about the program's surroundings.
pub fn environment_from_text(step: &Pipeline, command: &Invocation) -> ExecEnvironment {
    let mounts = mounts_from_flags(command, &step.cwd);
    let mut environment = base_environment(command, &ContainerConfig::default(), &mounts);
    environment.stdin = match &step.input {
        Some(Input::Text(text)) => Stdin::Text(text.clone()),
        Some(_) => Stdin::Unknown,
        None => Stdin::Nothing,
    };
    environment
}

/// Returns the program's surroundings in `target`. `input` is the file that becomes its stdin.
pub fn environment_from_engine(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    input: Option<Arc<File>>,
) -> ExecEnvironment {
    let may_read_input = match &ctx.step.input {
        // Text from outside the roots must not appear in the question about whether to read it.
        Some(Input::Files(files)) => files.iter().all(|file| ctx.sandbox.roots.contains(file)),
        Some(Input::OpenStdin) => false,
        _ => true,
    };
    ctx.engine.learn_variables(&target.config.env);

    let mut environment = base_environment(ctx.command, &target.config, &target.mounts);
    environment.is_inspected = true;
    environment.stdin = match input {
        _ if !may_read_input => Stdin::Unknown,
        Some(file) => Stdin::File(file),
        None => Stdin::Nothing,
    };
    environment.is_unmasked = ctx.mode.is_data;
    environment.masker = ctx.engine.masker();
    environment.secrets.extend(compose_secret_paths(ctx));
    environment
}

fn base_environment(
    command: &Invocation,
    config: &ContainerConfig,
    mounts: &[Mount],
) -> ExecEnvironment {
    let flags = &command.flags;
    let variables: BTreeMap<String, String> = config
        .env
        .iter()
        .map(String::as_str)
        .chain(flags.values(Flag::Env))
        .filter_map(|assignment| assignment.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let set_by_flags = flags
        .values(Flag::Env)
        .filter_map(|assignment| assignment.split('=').next())
        .chain(flags.values(Flag::EnvFile))
        .chain(flags.values(Flag::EnvFromFile));
    let persistent_mounts = mounts
        .iter()
        .filter(|mount| mount.writable && mount.r#type != "tmpfs");

    ExecEnvironment {
        passed_variables: set_by_flags.map(String::from).collect(),
        workdir: flags
            .value(Flag::Workdir)
            .unwrap_or(&config.working_dir)
            .into(),
        mounts: persistent_mounts
            .map(|mount| mount.destination.clone())
            .collect(),
        secrets: secret_paths(mounts, &variables),
        variables,
        ..ExecEnvironment::default()
    }
}

/// Returns the mounts that look like secret files, and the paths in variables such as `DB_PASSWORD_FILE`.
fn secret_paths(mounts: &[Mount], variables: &BTreeMap<String, String>) -> Vec<String> {
    let mut paths = Vec::new();
    for mount in mounts {
        if is_secret_file(mount.destination.as_ref(), true)
            || is_secret_file(mount.source.as_ref(), true)
        {
            paths.push(mount.destination.clone());
        }
    }
    for (name, value) in variables {
        if value.starts_with('/') && name.strip_suffix("_FILE").is_some_and(is_secret_name) {
            paths.push(value.clone());
        }
    }
    paths
}

/// Whether the masker hides the value of a variable with this name.
fn is_secret_name(name: &str) -> bool {
    const SAMPLE_VALUE: &str = "Xk29vLq8";
    Masker::default().pair(name, SAMPLE_VALUE) != SAMPLE_VALUE
}

/// Returns where the service that a compose command names has its secrets mounted.
fn compose_secret_paths(ctx: &CommandContext<'_>) -> Vec<String> {
    let Some(project) = ctx.state.project.get() else {
        return Vec::new();
    };
    let mut paths = Vec::new();
    for secret in project.service(ctx.command.operand(0))["secrets"].items() {
        let target = secret.get("target").unwrap_or(&secret["source"]);
        let path = Path::new("/run/secrets").join(target.text());
        paths.push(path.to_string_lossy().into());
    }
    paths
}

/// Adds the variables from a `.env` at the top of a bind mount, which many programs read by themselves.
pub fn add_mounted_env_files(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    environment: &mut ExecEnvironment,
) {
    for mount in target.mounts.iter().filter(|mount| mount.is_bind()) {
        let mut file = PathBuf::from(&mount.source);
        if !mount.destination.ends_with("/.env") {
            file.push(".env");
        }
        if !ctx.sandbox.is_this_machine || !ctx.sandbox.roots.contains(&file) || !file.is_file() {
            continue;
        }
        for variable in EnvFile::read(&file, &|_| None).variables {
            environment
                .variables
                .entry(variable.name)
                .or_insert(variable.value);
        }
    }
}

/// Opens the script at `path` in the container. Returns `None` if it cannot be read.
///
/// For a container that does not exist yet, that works only in a bind mount from within the roots.
pub async fn read_script(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    path: &str,
) -> Option<Arc<File>> {
    if let Some(id) = &target.container_id {
        let copy = Arc::new(anonymous_file(&ctx.state.dir).ok()?);
        ctx.engine
            .fetch_file(id, path, copy.clone(), MAX_SCRIPT_BYTES)
            .await
            .ok()?;
        return Some(copy);
    }

    let path = Path::new(path);
    let mount = mount_containing(&target.mounts, path).filter(|mount| mount.is_bind())?;
    let relative = path.strip_prefix(&mount.destination).ok()?;
    let host_path = normalize_path(&Path::new(&mount.source).join(relative));
    if !ctx.sandbox.is_this_machine || !ctx.sandbox.roots.contains(&host_path) {
        return None;
    }
    open_file(&host_path).ok().map(Arc::new)
}
