//! Finds what a command's program is about to do, by one set of rules for `exec`, `run` and their compose forms.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::hazard;
use super::target::{ExecTarget, given_mounts};
use crate::base::{Json, Result, anonymous_file, normalize_path, open_file, run_blocking};
use crate::effect::{Effect, PlanBuilder, ProgramRun};
use crate::model::{ContainerConfig, Mount};
use crate::program::{
    Classification, ExecEnvironment, ExecRisk, Stdin, classify, database_change, is_secret_file,
    is_understood,
};
use crate::syntax::{ComposeVerb, Flag, Input, Invocation, Pipeline, Route, RunVerb};
use crate::text::mask::Masker;
use crate::verbs::CommandContext;

/// A script may name another, and that one a third.
const MAX_ROUNDS: usize = 6;
const MAX_SCRIPTS: usize = 64;
const MAX_SCRIPT_BYTES: u64 = 4 << 30;

fn is_exec(command: &Invocation) -> bool {
    command.is(RunVerb::Exec) || command.is(RunVerb::ComposeExec)
}

/// From the text alone. `None` for a command that runs no program.
pub fn classify_from_text(step: &Pipeline, command: &Invocation) -> Option<Classification> {
    let feed = match &step.input {
        Some(Input::Text(text)) => Stdin::Text(text.clone()),
        Some(_) => Stdin::Unknown,
        None => Stdin::Nothing,
    };
    let runs = matches!(
        command.route(),
        Route::Run(_) | Route::Compose(ComposeVerb::Run)
    );
    runs.then(|| {
        let (config, mounts) = (ContainerConfig::default(), given_mounts(command, &step.cwd));
        let interior = ExecEnvironment {
            stdin: feed,
            ..interior(command, &config, &mounts)
        };
        classify(&words(command, &config).0, &interior)
    })
}

pub fn foresee(step: &Pipeline, command: &Invocation) -> Option<ProgramRun> {
    visit(
        command,
        &ContainerConfig::default(),
        &classify_from_text(step, command)?,
    )
}

/// Adds the program's effect to a plan that has its command, and has a database hold a read to reading.
pub async fn examine(
    ctx: &CommandContext<'_>,
    venue: ExecTarget,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (command, input) = (
        ctx.command,
        plan.actions.cli.as_ref().and_then(|it| it.input.clone()),
    );
    let (argv, own_words) = words(command, &venue.config);
    // What lies outside the roots must not get into a question before its yes.
    let is_outside = matches!(&ctx.step.input, Some(Input::Files(files)) if !files.iter().all(|it| ctx.sandbox.roots.contains(it)));
    ctx.engine.learn_variables(&venue.config.env);
    let mut known = ExecEnvironment {
        is_known: true,
        stdin: match input {
            _ if is_outside || matches!(ctx.step.input, Some(Input::Live)) => Stdin::Unknown,
            Some(file) => Stdin::File(file),
            None => Stdin::Nothing,
        },
        is_unmasked: ctx.mode.is_data,
        masker: ctx.engine.masker(),
        ..interior(command, &venue.config, &venue.mounts)
    };
    known.secrets.extend(declared_secrets(ctx));
    let (mut rounds, mut has_peers) = (0, false);
    let examined = loop {
        let (words, interior) = (argv.clone(), known.clone());
        let examined = run_blocking(move || classify(&words, &interior)).await?;
        let lacks_peers = matches!(examined.risk, ExecRisk::Connects(_))
            && !std::mem::replace(&mut has_peers, true);
        rounds += 1;
        if !lacks_peers && examined.scripts_to_read.is_empty() || rounds > MAX_ROUNDS {
            break examined;
        } else if lacks_peers {
            known.peers = venue.find_peers(ctx.engine).await?;
        }
        for path in examined.scripts_to_read {
            if known.files.len() < MAX_SCRIPTS && !known.files.contains_key(&path) {
                let script = script(ctx, &venue, &path).await;
                known.files.insert(path, script);
            }
        }
    };
    match examined.risk {
        ExecRisk::UnreadableScript(_) | ExecRisk::Destructive(_) => {
            Box::pin(hazard::plan(ctx, &venue, &examined, plan)).await?
        }
        ExecRisk::ReadOnly | ExecRisk::Connects(_) | ExecRisk::ReadsSecret(_)
            if is_exec(command) =>
        {
            plan.at_risk.clear()
        }
        _ => {}
    }
    let Some(mut visit) = visit(command, &venue.config, &examined) else {
        return Ok(());
    };
    plan.scope = Some(venue.scope);
    // The gate reads the verb from the plan.
    let mut so_far = PlanBuilder::default();
    (so_far.scope, so_far.containers) = (plan.scope.clone(), plan.containers.clone());
    let so_far = so_far.build(Some(command), ctx.sandbox);
    if let (Some(held), Some(cli)) = (examined.read_only_argv, &mut plan.actions.cli) {
        // Only the words that the line itself gives can be changed.
        let (fixed, own) = held
            .split_at_checked(argv.len() - own_words)
            .unwrap_or_default();
        if ctx.gate.allows_writes(&visit, &so_far, &ctx.gate_context)
            || own_words == 0
            || !argv.starts_with(fixed)
        {
            visit.risk = ExecRisk::MayWrite;
        } else {
            cli.command.operands.splice(1.., own.to_vec());
            cli.is_read_only = true;
        }
    }
    plan.findings.push(Effect::RunsProgram(visit));
    Ok(())
}

/// `None` for a new container's program that the sandbox is enough for.
fn visit(
    command: &Invocation,
    config: &ContainerConfig,
    examined: &Classification,
) -> Option<ProgramRun> {
    let (argv, flags) = (words(command, config).0, &command.flags);
    let is_offline = flags.value(Flag::Network) == Some("none");
    let is_sandboxed = match examined.risk {
        ExecRisk::Destructive(_) => is_offline && given_mounts(command, "".as_ref()).is_empty(),
        ExecRisk::ReadsSecret(_) if !given_mounts(command, "".as_ref()).is_empty() => false,
        _ => !examined.calls_database || is_offline,
    };
    (is_exec(command) || command.verb.is_compose() || !is_sandboxed).then(|| ProgramRun {
        program: argv.first().cloned().unwrap_or("its command".into()),
        risk: examined.risk.clone(),
        is_plain: !flags.has_any(&[Flag::Env, Flag::EnvFile])
            && !argv.iter().any(|word| word.starts_with("--")),
        container: is_exec(command).then(|| command.operand(0).into()),
    })
}

/// What the container will run, and how many of the last words are the line's own.
fn words(command: &Invocation, config: &ContainerConfig) -> (Vec<String>, usize) {
    let given = command.operands.get(1..).unwrap_or_default();
    let (entrypoint, usual) = match command.flags.value(Flag::Entrypoint) {
        Some(own) if command.verb.is_compose() => {
            (shell_words::split(own).unwrap_or(vec![own.into()]), &[][..])
        }
        Some(own) => (
            Vec::from_iter((!own.is_empty()).then(|| own.to_owned())),
            &[][..],
        ),
        None => (config.entrypoint.clone(), config.cmd.as_slice()),
    };
    let rest = if given.is_empty() { usual } else { given };
    // An image's start-up script runs what it is given, as it does at every `up`.
    let is_start_up = |script: &str| {
        !command.flags.has(Flag::Entrypoint)
            && !is_understood(script)
            && database_change(&[script.into()]).is_none()
            && ["entry", "start", "init", "boot", "wrap"]
                .iter()
                .any(|it| script.contains(it))
    };
    match entrypoint.as_slice() {
        [script] if is_start_up(script) && !rest.is_empty() => (rest.to_vec(), given.len()),
        _ => ([&entrypoint, rest].concat(), given.len()),
    }
}

fn interior(command: &Invocation, config: &ContainerConfig, mounts: &[Mount]) -> ExecEnvironment {
    let flags = &command.flags;
    let all = (config.env.iter().map(String::as_str)).chain(flags.values(Flag::Env));
    let pairs = all.filter_map(|it| it.split_once('='));
    let variables: BTreeMap<String, String> =
        pairs.map(|(name, it)| (name.into(), it.into())).collect();
    let names = flags
        .values(Flag::Env)
        .filter_map(|it| it.split('=').next());
    let files = flags
        .values(Flag::EnvFile)
        .chain(flags.values(Flag::EnvFromFile));
    let places = mounts.iter().filter(|it| {
        is_secret_file(it.destination.as_ref(), true) || is_secret_file(it.source.as_ref(), true)
    });
    let mut secrets = Vec::from_iter(places.map(|it| it.destination.clone()));
    let is_secret = |name: &str| Masker::default().pair(name, "Xk29vLq8") != "Xk29vLq8";
    let named = variables
        .iter()
        .filter(|(name, _)| name.strip_suffix("_FILE").is_some_and(is_secret));
    secrets.extend(
        named
            .map(|(_, path)| path.clone())
            .filter(|it| it.starts_with('/')),
    );
    let lasting = mounts
        .iter()
        .filter(|it| it.writable && it.r#type != "tmpfs");
    ExecEnvironment {
        variables,
        given: names.chain(files).map(String::from).collect(),
        workdir: flags
            .value(Flag::Workdir)
            .unwrap_or(&config.working_dir)
            .into(),
        mounts: lasting.map(|it| it.destination.clone()).collect(),
        secrets,
        ..ExecEnvironment::default()
    }
}

/// Where the service that a compose command names has its secrets.
fn declared_secrets(ctx: &CommandContext<'_>) -> Vec<String> {
    let service = ctx
        .state
        .project
        .get()
        .map(|it| it.service(ctx.command.operand(0)));
    let path = |it: &Value| {
        Path::new("/run/secrets").join(it.get("target").unwrap_or(&it["source"]).text())
    };
    let used = service.into_iter().flat_map(|it| it["secrets"].items());
    used.map(|it| path(it).to_string_lossy().into()).collect()
}

/// From the container, or from the folder that a new one will mount there.
async fn script(ctx: &CommandContext<'_>, venue: &ExecTarget, path: &str) -> Option<Arc<File>> {
    if let Some(id) = &venue.id {
        let copy = Arc::new(anonymous_file(&ctx.state.dir).ok()?);
        let fetched = ctx
            .engine
            .fetch_file(id, path, copy.clone(), MAX_SCRIPT_BYTES);
        return fetched.await.ok().map(|()| copy);
    }
    let holding = venue
        .mounts
        .iter()
        .filter(|it| Path::new(path).starts_with(&it.destination));
    let mount = holding
        .max_by_key(|it| it.destination.len())
        .filter(|it| it.r#type == "bind")?;
    let rest = Path::new(path).strip_prefix(&mount.destination).ok()?;
    let file = normalize_path(&Path::new(&mount.source).join(rest));
    let is_here = ctx.sandbox.is_this_machine && ctx.sandbox.roots.contains(&file);
    is_here.then(|| open_file(&file).ok().map(Arc::new))?
}
