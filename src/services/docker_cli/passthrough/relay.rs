//! Relays the real docker's output to the shim's caller, and the caller's signals to docker.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::task::Poll;
use std::time::Duration;

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};
use tokio::time::Instant;

use super::redactor::Redactor;
use crate::base::Result;
use crate::effect::{OutputTarget, OutputTargets, Passthrough};
use crate::engine::{CliProcess, ExitReason, Stream};
use crate::gate::Limit;
use crate::output::Output;
use crate::services::docker_cli::attached::{LineClassifier, finish_output, report_start_failure};
use crate::services::docker_cli::{CliContext, TIMED_OUT_STATUS};
use crate::services::mode::ShimCall;
use crate::syntax::{Invocation, Route};

const FORWARDED_SIGNALS: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::WINCH,
];
/// A shell reports a process that a signal has killed with this plus the signal's number.
const SIGNAL_STATUS_BASE: i32 = 128;
/// On a terminal, a partial line that is followed by this much silence is a prompt or an echo.
const PARTIAL_LINE_DELAY: Duration = Duration::from_millis(15);
/// On a terminal, a program that is silent for this long is waiting for input.
const INTERACTIVE_PAGE_DELAY: Duration = Duration::from_millis(300);

/// Runs until docker ends, and returns its exit status.
pub async fn relay(
    ctx: CliContext<'_>,
    shim: &ShimCall,
    action: &Passthrough,
    mut docker: CliProcess,
    out: &mut Output,
) -> Result<i32> {
    // Listening starts only now, so that docker has inherited the signals that the caller ignores.
    let signals = SignalListener::new();

    let is_terse = hides_docker_output(ctx.command, shim.targets);
    let mut lines = LineRelay {
        redactor: None,
        pending: Vec::new(),
        classifier: LineClassifier::new(ctx.command, !is_terse),
    };
    // Docker starts up meanwhile. If only its stderr is masked, which is mostly empty, the secrets
    // are not learned until there is a line to mask.
    if shim.targets.stdout != OutputTarget::Program {
        lines.redactor = Some(Redactor::new(ctx, out).await);
        ctx.engine.release_proxy(&docker);
    }
    out.stream_to(shim.stream_writer(ctx.policy.answer_size()));
    out.expect_program_output();

    let reason = event_loop(ctx, shim, &mut docker, signals, &mut lines, out).await?;
    finish_output(&mut lines.classifier, reason, action.cli.is_read_only, out);
    if is_terse {
        report_start_failure(ctx, &lines.classifier, reason, out).await;
    }

    if let (ExitReason::Exited(status), None) = (reason, docker.killed_by) {
        return Ok(status);
    }
    // If the output was closed, docker would have died of SIGPIPE at its next write.
    let signal = docker.killed_by.unwrap_or(Signal::PIPE.as_raw());
    Ok(SIGNAL_STATUS_BASE + shim.killed_by.get_or_init(|| signal))
}

/// Whether docker's progress and binary data are held back. That is so only where an agent reads
/// both streams.
fn hides_docker_output(command: &Invocation, targets: OutputTargets) -> bool {
    let may_be_binary = matches!(command.route(), Route::Image(_) | Route::Modify(_));
    (command.runs_attached() || may_be_binary)
        && targets.stdout == OutputTarget::Reader
        && targets.stderr == OutputTarget::Reader
        && !targets.are_interactive
}

async fn event_loop(
    ctx: CliContext<'_>,
    shim: &ShimCall,
    docker: &mut CliProcess,
    mut signals: SignalListener,
    lines: &mut LineRelay,
    out: &mut Output,
) -> Result<ExitReason> {
    let budget = ctx.policy.answer_size();
    let is_interactive = shim.targets.are_interactive;
    // Output beyond the budget is buffered, and is printed as a page after this delay.
    let page_delay = if is_interactive {
        INTERACTIVE_PAGE_DELAY
    } else {
        ctx.policy.time(Limit::WaitSeconds)
    };
    let mut page_due = Instant::now() + page_delay;
    let mut may_have_partial_line = false;

    loop {
        let has_buffered_page = out.is_buffering();
        let mut on_line = |stream, line: &str| lines.write(stream, line, out);
        tokio::select! {
            biased;
            signal = signals.next() => docker.signal(signal),
            () = tokio::time::sleep_until(page_due), if has_buffered_page => {
                out.flush_page(shim.stream_writer(budget), budget.divided_by(2), TIMED_OUT_STATUS).await;
                page_due = Instant::now() + page_delay;
            }
            result = docker.advance(&mut on_line) => {
                if let Some(reason) = result? {
                    return Ok(reason);
                }
                if is_interactive {
                    page_due = Instant::now() + page_delay;
                    may_have_partial_line = true;
                }
            }
            () = tokio::time::sleep(PARTIAL_LINE_DELAY), if may_have_partial_line => {
                docker.flush(&mut on_line);
                may_have_partial_line = false;
            }
        }

        lines.write_pending(ctx, out).await;
        if out.flush().is_break() {
            return Ok(ExitReason::OutputClosed);
        }
    }
}

/// Passes docker's lines through the redactor and the classifier to the output.
struct LineRelay {
    redactor: Option<Redactor>,
    /// The lines that arrived before there was a redactor.
    pending: Vec<(Stream, String)>,
    classifier: LineClassifier,
}

impl LineRelay {
    fn write(&mut self, stream: Stream, line: &str, out: &mut Output) -> ControlFlow<()> {
        match &mut self.redactor {
            Some(redactor) => redactor.write(stream, line, &mut self.classifier, out),
            None => {
                self.pending.push((stream, line.to_owned()));
                ControlFlow::Continue(())
            }
        }
    }

    /// If lines are pending, creates the redactor and writes them.
    async fn write_pending(&mut self, ctx: CliContext<'_>, out: &mut Output) {
        if self.pending.is_empty() {
            return;
        }
        let redactor = self.redactor.insert(Redactor::new(ctx, out).await);
        for (stream, line) in self.pending.drain(..) {
            let _ = redactor.write(stream, &line, &mut self.classifier, out);
        }
    }
}

/// Receives the signals that are forwarded to docker.
struct SignalListener(Vec<(Signal, unix::Signal)>);

impl SignalListener {
    fn new() -> Self {
        let listen = |signal: Signal| {
            let receiver = unix::signal(SignalKind::from_raw(signal.as_raw())).ok()?;
            Some((signal, receiver))
        };
        Self(FORWARDED_SIGNALS.into_iter().filter_map(listen).collect())
    }

    async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            for (signal, receiver) in &mut self.0 {
                if receiver.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}
