//! The commands that need no engine: help, the CLI's version and contexts, and `docker output`.

mod output;

use super::CommandContext;
use crate::base::{Result, labelled};
use crate::effect::CliCall;
use crate::engine::ReadAccess;
use crate::gate::Verdict;
use crate::output::Output;
use crate::services::docker_cli::read::write_unpadded;
use crate::services::docker_cli::{RealDocker, exit_status};
use crate::syntax::{Flag, Invocation, MetaVerb, Route, VERBS, Verb};

const WHY_HELP: &str = "docker why [CONTAINER|SERVICE...]: the root cause of what is wrong, its evidence and the next step; with no name, all that is wrong on the host";
const OUTPUT_HELP: &str = "docker output ID: the text and exit status of an earlier command that was cut or outlasted the wait, without running it again; it waits if that still runs, and takes pipes";

const TRASH_HELP: &str = "docker undo [ID [NAME|PATH...]]: undoes the last removal or change of data, or that one\n\
    docker snapshot [PROJECT|SERVICE|CONTAINER|VOLUME...]: backs up its data, for docker undo\n\
    docker trash [ID]: lists backups and checkpoints";

pub async fn read(verb: MetaVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    use MetaVerb::*;
    match verb {
        Help => help(ctx, out).await,
        Output => output::print_saved(ctx, out).await,
        Version | Contexts | Context | InspectContext | Completion | Buildx | Compose => {
            run_without_engine(ctx, ctx.command.clone(), out).await
        }
    }
}

/// Answers `docker help [VERB]` and `docker VERB --help`.
async fn help(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let topic = match ctx.command.verb.route {
        Route::Meta(MetaVerb::Help) => {
            Verb::named(&ctx.command.operands.join(" ")).map(|verb| verb.route)
        }
        route => Some(route),
    };
    match topic {
        Some(Route::Why(_)) => out.print(WHY_HELP),
        Some(Route::Trash(_)) => out.print(TRASH_HELP),
        Some(Route::Meta(MetaVerb::Output)) => out.print(OUTPUT_HELP),
        Some(Route::Meta(MetaVerb::Help)) | None => {
            out.print(labelled("runs:", [verbs_with_verdict(ctx, Verdict::Allow)]));
            out.print(labelled(
                "asks a human:",
                [verbs_with_verdict(ctx, Verdict::Confirm)],
            ));
            out.print(WHY_HELP);
            out.print(OUTPUT_HELP);
            out.print(TRASH_HELP);
        }
        Some(route) => {
            let mut command = Invocation::new(route);
            command.flags.switch(Flag::Help);
            return run_without_engine(ctx, command, out).await;
        }
    }
    Ok(0)
}

fn verbs_with_verdict(ctx: &CommandContext<'_>, verdict: Verdict) -> String {
    let names: Vec<&str> = VERBS
        .iter()
        .filter(|verb| verb.is_in_docker_bash())
        .filter(|verb| ctx.gate.policy.verdict_on(verb.route) == verdict)
        .map(Verb::name)
        .collect();
    names.join(", ")
}

/// Prints the real docker's help, for the shim. If that lists all verbs for a reader, dtool's own follow.
pub async fn real_docker_help(docker: RealDocker<'_>, out: &mut Output) -> Result<i32> {
    // Docker may take `--help` for an argument of a verb that dtool does not know, and run that verb.
    let cause = "a call for help does not reach the engine".into();
    let status = docker.fail(cause, ReadAccess::Nothing, out).await?;
    if docker.lists_verbs_for_reader() {
        out.print("dtool adds:");
        out.print(WHY_HELP);
        out.print(TRASH_HELP);
    }
    Ok(status)
}

async fn run_without_engine(
    ctx: &CommandContext<'_>,
    command: Invocation,
    out: &mut Output,
) -> Result<i32> {
    let cli = CliCall::new(command, ctx.sandbox.cwd);
    let mut on_line = |stream, line: &str| write_unpadded(ctx.cli(), stream, line, out);
    let reason = ctx.engine.read_without_engine(&cli, &mut on_line).await?;
    Ok(exit_status(reason, out))
}
