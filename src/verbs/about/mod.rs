//! What dtool and the docker CLI say of themselves, and kept output. None of it needs an engine.

mod output;

use super::CommandContext;
use crate::base::{Result, labelled};
use crate::effect::CliCall;
use crate::engine::ReadAccess;
use crate::gate::Verdict;
use crate::output::Output;
use crate::services::docker_cli::{RealDocker, read};
use crate::syntax::{AboutVerb, Flag, ForeignVerb, Invocation, Route, VERBS, Verb};

const WHY_HELP: &str = "docker why [CONTAINER|SERVICE...]: the root cause of what is wrong, its evidence and the next step; with no name, all that is wrong on the host";
const OUTPUT_HELP: &str = "docker output ID: the text and exit status of an earlier command that was cut or outlasted the wait, without running it again; it waits if that still runs, and takes pipes";

const TRASH_HELP: &str = "docker undo [ID [NAME|PATH...]]: undoes the last destructive command, or that one\n\
    docker snapshot [PROJECT|SERVICE|CONTAINER|VOLUME...]: backs up its data, for docker undo\n\
    docker trash [ID]: lists backups";

pub async fn read(verb: AboutVerb, ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    use AboutVerb::*;
    match verb {
        Help => help(ctx, out).await,
        Output => output::output(ctx, out).await,
        Version | Contexts | Context | InspectContext | Completion | Buildx | Compose => {
            client(ctx, ctx.command.clone(), out).await
        }
    }
}

async fn help(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let route = match ctx.command.verb.route {
        Route::About(AboutVerb::Help) => {
            Verb::named(&ctx.command.operands.join(" ")).map(|it| it.route)
        }
        route => Some(route),
    };
    match route {
        Some(Route::Why(_)) => out.print(WHY_HELP),
        Some(Route::Trash(_)) => out.print(TRASH_HELP),
        Some(Route::About(AboutVerb::Output)) => out.print(OUTPUT_HELP),
        Some(Route::About(AboutVerb::Help)) | None => {
            for (verdict, heading) in [
                (Verdict::Allow, "runs:"),
                (Verdict::Confirm, "asks a human:"),
            ] {
                let verbs = VERBS.iter().filter(|it| {
                    ctx.gate.policy.verdict_on(it.route) == verdict
                        && it.route != ForeignVerb::Unknown.into()
                });
                out.print(labelled(
                    heading,
                    [Vec::from_iter(verbs.map(Verb::name)).join(", ")],
                ));
            }
            out.print(WHY_HELP);
            out.print(OUTPUT_HELP);
            out.print(TRASH_HELP);
        }
        Some(route) => {
            let mut command = Invocation::new(route);
            command.flags.switch(Flag::Help);
            return client(ctx, command, out).await;
        }
    }
    Ok(0)
}

/// Help in the shim, which is docker's own. Where it lists all verbs for a reader, dtool's follow.
pub async fn dockers_help(docker: RealDocker<'_>, out: &mut Output) -> Result<i32> {
    // Docker may take `--help` for an argument of a verb that dtool does not know.
    let cause = "a call for help does not reach the engine".into();
    let status = docker.fail(cause, ReadAccess::Nothing, out).await?;
    if docker.lists_verbs_for_reader() {
        out.print("dtool adds:");
        out.print(WHY_HELP);
        out.print(TRASH_HELP);
    }
    Ok(status)
}

async fn client(ctx: &CommandContext<'_>, command: Invocation, out: &mut Output) -> Result<i32> {
    let mut take = |stream, line: &str| read::squeeze(ctx.cli(), stream, line, out);
    let cli = CliCall::new(command, ctx.sandbox.cwd);
    let ended = ctx.engine.read_without_engine(&cli, &mut take).await?;
    Ok(read::status(ended, out))
}
