//! Commands whose answer is a program's own output. None of them can hang the caller.

mod background;
mod classifier;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::CliContext;
use super::captured::{INTERRUPTED, explain, interruption, with_progress};
use crate::base::Result;
use crate::effect::{CliCall, ContainerRef};
use crate::engine::ExitReason;
use crate::gate::{Cleared, Limit};
use crate::model::Container;
use crate::output::Output;
use crate::render::build;
use crate::syntax::{Flag, Invocation};
pub use classifier::LineClassifier;

/// There is no terminal to give, and no input but the line's own.
const TERMINAL_FLAGS: [Flag; 3] = [Flag::Tty, Flag::Interactive, Flag::NoTty];
const SHELLS: [&str; 4] = ["sh", "bash", "ash", "zsh"];
const HELD: &str = "[dtool ran this query read-only. To let it write, which asks the user, put it between BEGIN; and COMMIT;]";
const POLL: Duration = Duration::from_millis(250);

/// When the wait for a program starts. A pull or a build before that has the time of any long work.
#[derive(Clone, Copy)]
pub enum WaitStart<'a> {
    AtOnce,
    WithOutput,
    /// With output, or once this container exists.
    With(Option<&'a ContainerRef>),
}

/// The CLI call for [`attach`].
pub async fn cli(ctx: CliContext<'_>, mut command: Invocation) -> Result<Option<CliCall>> {
    command.flags.remove(&TERMINAL_FLAGS);
    let mut cli = ctx.call(&command).await?;
    // Without it docker would drop the input, and the program would succeed at nothing.
    if cli.input.is_some() && !command.verb.is_compose() {
        cli.command.flags.switch(Flag::Interactive);
    }
    cli.timeout = ctx.policy.time(Limit::WaitSeconds) + ctx.policy.time(Limit::WorkSeconds);
    Ok(Some(cli))
}

/// Streams a command's output, less docker's own progress, for as long as the policy waits.
pub async fn attach(
    ctx: CliContext<'_>,
    cli: Cleared<CliCall>,
    begins: WaitStart<'_>,
    out: &mut Output,
) -> Result<ExitReason> {
    let patience = ctx.policy.time(Limit::WaitSeconds);
    out.expect_program_output();
    let (mut screen, direct) = (
        LineClassifier::new(&cli.command, ctx.mode.is_piped),
        out.direct_output(),
    );
    let (has_input, is_direct, is_held) = (cli.input.is_some(), direct.is_some(), cli.is_read_only);
    // The next command needs all of this one's output, and so waits as for any long work.
    let feeds = ctx.mode.is_data && ctx.step.file.is_none();
    let (lines, has_begun) = (
        AtomicUsize::new(0),
        AtomicBool::new(matches!(begins, WaitStart::AtOnce)),
    );
    let mut take = |stream, line: &str| {
        let flow = screen.take(stream, line, out);
        lines.store(screen.lines, Relaxed);
        has_begun.fetch_or(screen.lines > 0 || screen.is_attached, Relaxed);
        flow
    };
    let clock = async {
        while !has_begun.load(Relaxed) {
            tokio::time::sleep(POLL).await;
            if let WaitStart::With(made) = begins {
                // An engine that does not answer is no reason to wait longer.
                has_begun.fetch_or(!matches!(find(ctx, made).await, Ok(None)), Relaxed);
            }
        }
        if feeds {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(patience).await;
    };
    let latest = || match has_begun.load(Relaxed) {
        true => format!("running, {} lines so far", lines.load(Relaxed)),
        false => "preparing the container".into(),
    };
    let mut docker = ctx.engine.start_cli(cli, direct).await?;
    let running = docker.follow(&ctx.caller.cancel, &mut take);
    let ended = tokio::select! {
        ended = with_progress(ctx.caller, latest, running) => ended?,
        () = clock => {
            background::keep(ctx, docker, screen, out);
            return Ok(ExitReason::TimedOut(patience));
        }
    };
    hear_out(ctx, &mut screen, ended, is_held, !ctx.mode.is_piped, out).await;
    let is_mute = ended == ExitReason::Exited(0) && screen.lines == 0 && !has_input && !is_direct;
    if is_mute && wants_a_prompt(ctx.command) {
        out.note("there is no terminal or input here, so it ended at once; give the command itself, as in sh -c 'ls /'");
    }
    Ok(ended)
}

/// Adds what the screen has held back or noticed.
pub async fn hear_out(
    ctx: CliContext<'_>,
    screen: &mut LineClassifier,
    ended: ExitReason,
    is_held: bool,
    is_terse: bool,
    out: &mut Output,
) {
    screen.flush(out);
    if matches!(ended, ExitReason::Exited(_)) && screen.met_hold && is_held {
        out.note(HELD);
    }
    if is_terse {
        report_refusal(ctx, screen, ended, out).await;
    }
}

/// `-it` with a bare shell, or with the image's own command.
fn wants_a_prompt(command: &Invocation) -> bool {
    let is_shell =
        |program: &String| SHELLS.contains(&program.rsplit('/').next().unwrap_or_default());
    match command.operands.get(1..).unwrap_or_default() {
        _ if command.flags.has(Flag::Detach) => false,
        [] => command.flags.has(Flag::Interactive),
        [program] => is_shell(program),
        _ => false,
    }
}

/// Says why docker never got to run the program, if so.
async fn report_refusal(
    ctx: CliContext<'_>,
    screen: &LineClassifier,
    ended: ExitReason,
    out: &mut Output,
) {
    let status = match ended {
        ExitReason::Exited(status) => status,
        _ => INTERRUPTED,
    };
    let built = screen.masked_build(out);
    let built: Vec<&str> = built.iter().map(String::as_str).collect();
    if let Some(failure) = build::failure(&built, |step| out.save_lines(step, status)) {
        out.print_error(failure);
    }
    if !screen.complaint.is_empty() {
        out.print_error(explain(ctx, &screen.complaint).await);
    }
}

/// The status, after saying what an interrupted command leaves behind.
pub fn conclude(ended: ExitReason, left: &str, out: &mut Output) -> i32 {
    match ended {
        ExitReason::Exited(status) => status,
        ExitReason::OutputClosed => {
            out.note(left);
            0
        }
        _ => {
            out.note(format!("{}; {left}", interruption(ended)));
            INTERRUPTED
        }
    }
}

/// The container that a command has made, if it has one to find.
pub async fn find(ctx: CliContext<'_>, made: Option<&ContainerRef>) -> Result<Option<Container>> {
    match made.map(ContainerRef::name).filter(|name| !name.is_empty()) {
        Some(name) => ctx.engine.container_if_any(&name).await,
        None => Ok(None),
    }
}

pub fn keeps_running(container: &Container) -> String {
    format!(
        "{0} keeps running: docker logs {0}, docker stop {0}",
        container.name()
    )
}
