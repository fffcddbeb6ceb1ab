//! Under the shim, where dtool has no terse answer to give: the real docker runs what was typed,
//! for as long as it takes, and gets the caller's signals.

use std::ffi::OsString;
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::task::Poll;
use std::time::Duration;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

use super::CliContext;
use super::attached::{LineClassifier, hear_out};
use super::captured::INTERRUPTED;
use super::redactor::Redactor;
use crate::base::{Error, Result};
use crate::effect::{CliCall, OutputTarget, OutputTargets, Passthrough};
use crate::engine::{CliProcess, ExitReason, ReadAccess};
use crate::gate::{ClearedActions, Limit};
use crate::output::Output;
use crate::services::mode::ShimCall;
use crate::syntax::{Flag, Invocation, Route, RunVerb};

const PASSED_ON: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::WINCH,
];
/// After so long a silence, half a line on a screen is a prompt or an echo.
const PROMPT: Duration = Duration::from_millis(15);
/// After so long a silence, a program on a screen waits for whoever types.
const TURN: Duration = Duration::from_millis(300);

const TERMINAL_WARNING: &str = "warning: -t put the output through a terminal, which turns each \\n into \\r\\n and mixes stderr in. \
    A dump or an archive is corrupt: run it again without -t";

/// The real docker CLI, running the shim's command on the shim's own streams.
#[derive(Clone, Copy)]
pub struct RealDocker<'a> {
    ctx: CliContext<'a>,
    shim: &'a ShimCall,
}

impl<'a> RealDocker<'a> {
    pub fn new(ctx: CliContext<'a>, shim: &'a ShimCall) -> Self {
        Self { ctx, shim }
    }

    /// What was typed, with what the `planned` call adds to find its container or to hold it to reading.
    pub async fn action(self, planned: Option<&CliCall>) -> Result<Passthrough> {
        let Self { ctx, shim } = self;
        let (command, mut argv) = (ctx.command, shim.argv.clone());
        if let Some(planned) = planned {
            let operands = argv.len().saturating_sub(command.operands.len());
            for option in argv.iter_mut().take(operands) {
                complete_volume_name(option, command, &planned.command);
            }
            if planned.is_read_only {
                argv.truncate(operands + 1);
                argv.extend(planned.command.operands.iter().skip(1).map(OsString::from));
            }
            let is_parted = operands
                .checked_sub(1)
                .and_then(|at| argv.get(at))
                .is_some_and(|it| it == "--");
            for flag in [Flag::Cidfile, Flag::Name] {
                if let Some(value) = planned
                    .command
                    .flags
                    .value(flag)
                    .filter(|_| !command.flags.has(flag))
                {
                    argv.insert(
                        operands - usize::from(is_parted),
                        format!("--{flag}={value}").into(),
                    );
                }
            }
        }
        let mut cli = CliCall::new(command.clone(), ctx.sandbox.cwd);
        (cli.input, cli.is_read_only) = (
            ctx.input().await?,
            planned.is_some_and(|it| it.is_read_only),
        );
        // A project's `.env` could turn it on unseen.
        let orphans = u8::from(command.flags.has(Flag::RemoveOrphans)).to_string();
        cli.env.extend(
            command
                .verb
                .is_compose()
                .then(|| ("COMPOSE_REMOVE_ORPHANS".into(), Some(orphans))),
        );
        Ok(Passthrough {
            cli,
            argv,
            targets: shim.targets,
        })
    }

    /// Returns docker's exit status.
    pub async fn run(self, actions: &mut ClearedActions, out: &mut Output) -> Result<i32> {
        let ctx = self.ctx;
        let typed = (actions.passthrough.take()).ok_or(Error::failed("no command was cleared"))?;

        let docker = ctx
            .engine
            .start_passthrough(&typed, &actions.losses, &actions.containers)?;

        let status = attend(self, &typed, docker, out).await?;
        if writes_data_through_terminal(ctx.command, typed.targets) {
            out.note(TERMINAL_WARNING);
        }
        Ok(status)
    }

    /// Lets docker fail at what dtool could not plan, for `cause`.
    pub async fn fail(self, cause: String, sight: ReadAccess, out: &mut Output) -> Result<i32> {
        let typed = self.action(None).await?;
        let docker = self.ctx.engine.start_to_fail(&typed, cause, sight)?;
        attend(self, &typed, docker, out).await
    }

    /// Whether the command asks for docker's list of all verbs, and the reader gets it.
    pub fn lists_verbs_for_reader(self) -> bool {
        let is_help_word = |word: &OsString| word == "help" || word == "--help" || word == "-h";
        self.shim.targets.stdout != OutputTarget::Program && self.shim.argv.iter().all(is_help_word)
    }
}

/// Where the plan has put a volume's whole name for the start of it, does the same to a typed option.
fn complete_volume_name(option: &mut OsString, typed: &Invocation, planned: &Invocation) {
    for flag in [Flag::Volume, Flag::Mount] {
        for (short, whole) in typed.flags.values(flag).zip(planned.flags.values(flag)) {
            // The value may be joined to its flag, as in `--volume=VALUE`.
            if let Some(start) = option.to_str().and_then(|text| text.strip_suffix(short))
                && (start.is_empty() || start.starts_with('-'))
            {
                *option = format!("{start}{whole}").into();
                return;
            }
        }
    }
}

/// Whether to warn that `-t` has altered what a file or a program got. A script gets no text but docker's.
fn writes_data_through_terminal(command: &Invocation, targets: OutputTargets) -> bool {
    // `compose exec` ignores the flag.
    let has_terminal = command.runs_attached()
        && command.flags.has(Flag::Tty)
        && !command.is(RunVerb::ComposeExec);
    has_terminal
        && targets.stdout == OutputTarget::Program
        && !targets.is_stdout_null
        && targets.stderr != OutputTarget::Program
}

async fn attend(
    RealDocker { ctx, shim }: RealDocker<'_>,
    typed: &Passthrough,
    mut docker: CliProcess,
    out: &mut Output,
) -> Result<i32> {
    let (targets, budget) = (shim.targets, ctx.policy.answer_size());
    // Only now, so that docker has inherited what the caller ignores.
    let listen = |it: Signal| Some((it, signal(SignalKind::from_raw(it.as_raw())).ok()?));
    let mut listeners = Vec::from_iter(PASSED_ON.into_iter().filter_map(listen));
    // Docker gets ready meanwhile. Where only its stderr is masked, that is mostly empty.
    let (mut discretion, mut first_lines) = (None, Vec::new());
    if targets.stdout != OutputTarget::Program {
        discretion = Some(Redactor::learn(ctx, out).await);
        ctx.engine.release_proxy(&docker);
    }
    out.stream_to(shim.stream_writer(budget));
    out.expect_program_output();
    let may_be_binary = matches!(ctx.command.route(), Route::Image(_) | Route::Adjust(_));
    let is_terse = (ctx.command.runs_attached() || may_be_binary)
        && (targets.stdout, targets.stderr) == (OutputTarget::Reader, OutputTarget::Reader)
        && !targets.are_interactive;
    let mut screen = LineClassifier::new(ctx.command, !is_terse);
    let patience = if targets.are_interactive {
        TURN
    } else {
        ctx.policy.time(Limit::WaitSeconds)
    };
    let (mut turned, mut has_half_line) = (Instant::now(), false);
    let ended = loop {
        let is_holding = out.is_holding();
        let mut take = |stream, line: &str| match &mut discretion {
            Some(discretion) => discretion.pass(stream, line, &mut screen, out),
            None => {
                first_lines.push((stream, line.to_owned()));
                ControlFlow::Continue(())
            }
        };
        let signalled = poll_fn(|context| {
            let mut ready = listeners
                .iter_mut()
                .filter_map(|(it, heard)| heard.poll_recv(context).is_ready().then_some(*it));
            ready.next().map_or(Poll::Pending, Poll::Ready)
        });
        tokio::select! {
            biased;
            signal = signalled => docker.signal(signal),
            () = tokio::time::sleep_until(turned + patience), if is_holding => {
                out.flush_page(shim.stream_writer(budget), budget.share(2), INTERRUPTED).await;
                turned = Instant::now();
            }
            ended = docker.advance(&mut take) => match ended? {
                Some(ended) => break ended,
                None if targets.are_interactive => (turned, has_half_line) = (Instant::now(), true),
                None => {}
            },
            () = tokio::time::sleep(PROMPT), if has_half_line => {
                docker.flush(&mut take);
                has_half_line = false;
            }
        }
        if !first_lines.is_empty() {
            let discretion = discretion.insert(Redactor::learn(ctx, out).await);
            for (stream, line) in first_lines.drain(..) {
                let _ = discretion.pass(stream, &line, &mut screen, out);
            }
        }
        if out.flush().is_break() {
            break ExitReason::OutputClosed;
        }
    };
    hear_out(
        ctx,
        &mut screen,
        ended,
        typed.cli.is_read_only,
        is_terse,
        out,
    )
    .await;
    Ok(match (ended, docker.killed_by) {
        (ExitReason::Exited(status), None) => status,
        // Docker would have died at its next write.
        (_, signal) => {
            128 + shim
                .killed_by
                .get_or_init(|| signal.unwrap_or(Signal::PIPE.as_raw()))
        }
    })
}
