//! Adds to a plan what a command's program is about to do.
//!
//! The rules are in the `program` layer, and are the same for `exec`, `run` and their compose forms.
//! This module gives them the facts about the container, and acts on their result.

use super::data_at_risk;
use super::environment::{
    ProgramArgv, add_mounted_env_files, environment_from_engine, environment_from_text, read_script,
};
use super::target::{ExecTarget, mounts_from_flags};
use crate::base::{Result, run_blocking};
use crate::effect::{BackupPurpose, Effect, PlanBuilder, ProgramRun};
use crate::gate::describe_risk;
use crate::model::ContainerConfig;
use crate::program::{Classification, ExecEnvironment, ExecRisk, classify, outside_database};
use crate::syntax::{ComposeVerb, Flag, Invocation, Pipeline, Route, RunVerb};
use crate::verbs::CommandContext;

/// How often a program is classified again with more facts. A script may run another, and that a third.
const MAX_LOOKUP_ROUNDS: usize = 6;
const MAX_SCRIPTS: usize = 64;

/// Classifies the program without asking the engine. Returns `None` for a command that runs none.
pub fn classify_from_text(step: &Pipeline, command: &Invocation) -> Option<Classification> {
    if !matches!(
        command.route(),
        Route::Run(_) | Route::Compose(ComposeVerb::Run)
    ) {
        return None;
    }
    let argv = ProgramArgv::new(command, &ContainerConfig::default());
    Some(classify(&argv.words, &environment_from_text(step, command)))
}

/// Returns the program's effects as far as the command's text tells.
pub fn program_effects_from_text(step: &Pipeline, command: &Invocation) -> Vec<Effect> {
    let Some(classification) = classify_from_text(step, command) else {
        return Vec::new();
    };
    let argv = ProgramArgv::new(command, &ContainerConfig::default()).words;
    let Some(run) = program_run(command, &argv, &classification) else {
        return Vec::new();
    };
    let environment = environment_from_text(step, command);
    let mut effects = vec![Effect::RunsProgram(run)];
    effects.extend(beyond_checkpoint(&argv, &classification, &environment));
    effects
}

/// Adds the program's effect, and the data that it puts at risk, to a plan that has its CLI call.
///
/// A database query that seems to only read is changed to run read-only, so that the database
/// itself refuses a write that dtool has missed.
pub async fn plan(
    ctx: &CommandContext<'_>,
    target: ExecTarget,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let command = ctx.command;
    let argv = ProgramArgv::new(command, &target.config);
    let input = plan.actions.cli.as_ref().and_then(|cli| cli.input.clone());
    let mut environment = environment_from_engine(ctx, &target, input);
    let mut classification =
        classify_with_lookups(ctx, &target, &argv.words, &mut environment).await?;

    let mut run = program_run(command, &argv.words, &classification);
    if let Some(run) = &mut run {
        plan.scope = Some(target.scope.clone());
        if let Some(read_only_argv) = &classification.read_only_argv
            && !make_read_only(ctx, run, argv.typed_part_of(read_only_argv), plan)
        {
            run.risk = ExecRisk::MayWrite;
            classification.risk = ExecRisk::MayWrite;
        }
    }

    if !matches!(classification.risk, ExecRisk::Destructive(_)) {
        plan.backup_purpose = BackupPurpose::Precaution;
    }
    // A new container also runs its image's entrypoint, which dtool has not read.
    let only_reads = classification.risk < ExecRisk::MayWrite;
    if only_reads && is_exec(command) {
        plan.at_risk.clear();
    } else if !command.is(RunVerb::Create) {
        Box::pin(data_at_risk::add(ctx, &target, &classification, plan)).await?;
    }

    if !only_reads && run.is_some() {
        add_mounted_env_files(ctx, &target, &mut environment);
        if outside_database(&argv.words, &environment).is_some() {
            environment.peers = target.find_peers(ctx.engine).await?;
        }
        let effect = beyond_checkpoint(&argv.words, &classification, &environment);
        plan.findings.extend(effect);
    }
    plan.findings.extend(run.map(Effect::RunsProgram));
    Ok(())
}

/// Gives the plan's CLI call these operands after the container. Returns whether it did.
fn make_read_only(
    ctx: &CommandContext<'_>,
    run: &ProgramRun,
    operands: Option<&[String]>,
    plan: &mut PlanBuilder,
) -> bool {
    let needs_read_only = !is_write_allowed(ctx, run, plan);
    match (&mut plan.actions.cli, operands) {
        (Some(cli), Some(operands)) if needs_read_only => {
            cli.command.operands.splice(1.., operands.to_vec());
            cli.is_read_only = true;
            true
        }
        _ => false,
    }
}

/// Returns an effect if a program that may write also does something that no checkpoint takes back.
fn beyond_checkpoint(
    argv: &[String],
    classification: &Classification,
    environment: &ExecEnvironment,
) -> Option<Effect> {
    if classification.risk < ExecRisk::MayWrite {
        return None;
    }
    let explanation = match (
        &classification.exposure,
        outside_database(argv, environment),
    ) {
        (Some(ExecRisk::Connects(host)), None) if !classification.calls_database => {
            return Some(Effect::WritesAndConnects(host.clone()));
        }
        (Some(risk), _) => format!("it {}", describe_risk(risk)),
        (None, database) => format!("cannot be undone: {}", database?),
    };
    Some(Effect::ExceedsCheckpoint(explanation))
}

/// Classifies the program. Where the result depends on a script's content or on the container's
/// peers, fetches those and classifies it again.
async fn classify_with_lookups(
    ctx: &CommandContext<'_>,
    target: &ExecTarget,
    argv: &[String],
    environment: &mut ExecEnvironment,
) -> Result<Classification> {
    let mut has_peers = false;
    for _ in 0..MAX_LOOKUP_ROUNDS {
        let classification = classify_on_thread(argv, environment).await?;
        let needs_peers = !has_peers && !classification.remote_hosts.is_empty();
        if !needs_peers && classification.scripts_to_read.is_empty() {
            return Ok(classification);
        }

        if needs_peers {
            environment.peers = target.find_peers(ctx.engine).await?;
            has_peers = true;
        }
        for path in classification.scripts_to_read {
            if environment.files.len() < MAX_SCRIPTS && !environment.files.contains_key(&path) {
                let script = read_script(ctx, target, &path).await;
                environment.files.insert(path, script);
            }
        }
    }
    classify_on_thread(argv, environment).await
}

/// A script can be gigabytes of SQL, so this must not block the runtime.
async fn classify_on_thread(
    argv: &[String],
    environment: &ExecEnvironment,
) -> Result<Classification> {
    let argv = argv.to_vec();
    let environment = environment.clone();
    run_blocking(move || classify(&argv, &environment)).await
}

/// Whether the policy, or an earlier approval, lets this program write without a question.
fn is_write_allowed(ctx: &CommandContext<'_>, run: &ProgramRun, plan: &PlanBuilder) -> bool {
    let draft = PlanBuilder {
        scope: plan.scope.clone(),
        containers: plan.containers.clone(),
        ..PlanBuilder::default()
    };
    let draft = draft.build(Some(ctx.command), ctx.sandbox);
    ctx.gate.allows_writes(run, &draft, &ctx.gate_context)
}

/// Returns the effect for the gate, or `None` for a program that a new container's isolation is enough for.
fn program_run(
    command: &Invocation,
    argv: &[String],
    classification: &Classification,
) -> Option<ProgramRun> {
    let is_plain_run = !is_exec(command) && !command.verb.is_compose();
    if is_plain_run && is_isolated(command, classification) {
        return None;
    }
    let sets_variables = command.flags.has_any(&[Flag::Env, Flag::EnvFile]);
    let has_long_option = argv.iter().any(|word| word.starts_with("--"));
    Some(ProgramRun {
        program: argv.first().cloned().unwrap_or("its command".into()),
        risk: classification.risk.clone(),
        is_plain: !sets_variables && !has_long_option,
        container: is_exec(command).then(|| command.operand(0).into()),
    })
}

/// Whether the container of a `docker run` has no way to reach what its program could harm.
fn is_isolated(command: &Invocation, classification: &Classification) -> bool {
    let is_offline = command.flags.value(Flag::Network) == Some("none");
    let has_mounts = !mounts_from_flags(command, "".as_ref()).is_empty();
    match classification.risk {
        ExecRisk::Destructive(_) => is_offline && !has_mounts,
        ExecRisk::ReadsSecret(_) if has_mounts => false,
        _ => is_offline || !classification.calls_database,
    }
}

fn is_exec(command: &Invocation) -> bool {
    command.is(RunVerb::Exec) || command.is(RunVerb::ComposeExec)
}
