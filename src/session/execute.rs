//! The execute stage: runs one step of an approved batch, and adds its output to the line's.

use std::ops::ControlFlow;

use super::batch::Batch;
use super::plan::{PlannedStep, plan_and_judge};
use super::runner::RunState;
use crate::base::{Result, TextSize};
use crate::engine::{AtomicFile, Stream};
use crate::gate::{Approval, CommandSummary};
use crate::output::{Output, OutputRedirect, StepResult, fit_to_budget};
use crate::services::backup;
use crate::services::mode::Consumer;
use crate::services::secrets::learn;
use crate::syntax::{Builtin, Pipeline, Program};
use crate::verbs::CommandContext;

/// The size limit of a removal's report in the audit log.
const AUDIT_DETAIL_SIZE: TextSize = TextSize {
    bytes: 8192,
    lines: 200,
};
/// The status that a shell gives a command after Ctrl-C.
const CANCELLED_STATUS: i32 = 130;

impl Batch<'_> {
    /// Runs one step. Ends the line if the gate refuses it.
    ///
    /// `ctx` is `None` for a shell builtin. Without a `plan`, the step is planned again.
    pub async fn execute(
        &self,
        step: &Pipeline,
        ctx: Option<&CommandContext<'_>>,
        plan: Option<Result<PlannedStep>>,
        approval: &Approval,
        state: &mut RunState,
    ) -> ControlFlow<()> {
        let mut out = self.new_output(step);
        let result = match ctx {
            Some(ctx) => match self.execute_docker(ctx, plan, approval, out, state).await {
                Ok(result) => result,
                Err(refusal) => {
                    self.note_where_line_stops(step, state);
                    let summary = self.runner.summary(&step.cwd, &ctx.command.line());
                    return self.runner.abort(&summary, &refusal, state);
                }
            },
            None => {
                let status = self.execute_builtin(&step.program, state, &mut out).await;
                out.finish(status).await
            }
        };

        state.output.parts.extend(result.parts);
        state.output.status = result.status;
        state.is_explained = result.is_explained;
        let has_run = !ctx.is_some_and(|ctx| self.must_ask_without_checkpoint(ctx));
        state.has_changed |= has_run && !step.is_read();
        ControlFlow::Continue(())
    }

    /// Runs a docker command, completes its backup, and records its result in the audit log.
    ///
    /// Fails only if the gate refuses the step. Any other error becomes the step's output and status.
    async fn execute_docker(
        &self,
        ctx: &CommandContext<'_>,
        plan: Option<Result<PlannedStep>>,
        approval: &Approval,
        mut out: Output,
        state: &mut RunState,
    ) -> Result<StepResult> {
        let mut audited = None;
        let result = self
            .clear_and_run(ctx, plan, approval, &mut audited, &mut out)
            .await;
        let damage = Box::pin(backup::finish(ctx.backup(), result.as_ref().ok().copied())).await;

        let status = match result {
            Ok(status) => status,
            Err(error) if error.is_refusal() && audited.is_none() => return Err(error),
            // The question that follows gives the cause.
            Err(error) if self.must_ask_without_checkpoint(ctx) => error.status(),
            Err(error) => {
                out.set_masker(ctx.engine.masker());
                let error = self.name_step_in_error(error, ctx.step);
                out.print_error(&error);
                error.status()
            }
        };

        let mut notices = damage.description;
        if let Some(id) = damage.id {
            let program = self.runner.session.client.program();
            notices.push(format!("undo: {program} undo {id}"));
        }
        // A script must get no text but docker's.
        if ctx.mode.has_reader && !notices.is_empty() {
            let note = format!("[{}]", notices.join("; "));
            out.note(&note);
            if damage.id.is_some() {
                let masked_note = ctx.engine.masker().text(&note).into_owned();
                state.output.undo_notes.push(masked_note);
            }
        }
        let finished = out.finish(status).await;

        if let Some(summary) = audited {
            // Other verbs may print a container's data, which does not belong in the log.
            let has_report = ctx.command.route().is_removal() && ctx.mode.passthrough().is_none();
            let detail = has_report.then(|| fit_to_budget(&finished.parts, AUDIT_DETAIL_SIZE));
            ctx.gate.record_result(&summary, status, detail, damage.id);
        }
        Ok(finished)
    }

    /// Has the gate compare a fresh plan with the approval, and then runs the verb's executor.
    ///
    /// Sets `audited` once the audit log has an entry for the change, which then needs a result.
    async fn clear_and_run(
        &self,
        ctx: &CommandContext<'_>,
        plan: Option<Result<PlannedStep>>,
        approval: &Approval,
        audited: &mut Option<CommandSummary>,
        out: &mut Output,
    ) -> Result<i32> {
        let step = ctx.step;
        let PlannedStep { judged, executor } = match plan {
            Some(planned) => planned?,
            None => plan_and_judge(ctx).await?,
        };

        // In passthrough mode, docker is started first, and the secrets are learned while it loads.
        if ctx.mode.passthrough().is_none() {
            Box::pin(learn::check_env_files(ctx.compose())).await?;
            Box::pin(learn::for_step(ctx.compose(), ctx.mode)).await?;
        }

        let summary = self.runner.step_summary(step);
        let mut clearance = ctx.gate.clear(judged, approval, &summary).await?;
        if !step.is_read() {
            *audited = Some(summary);
        }

        // A step's only file write is that of its `> file`.
        if let Some(redirection) = &step.file
            && let Some(write) = clearance.writes.pop()
        {
            let name = redirection.path.display().to_string();
            out.redirect(OutputRedirect::to_file(AtomicFile::begin(write)?, name));
        }
        executor.run(ctx, clearance, out).await
    }

    /// Returns the exit status.
    async fn execute_builtin(
        &self,
        program: &Program,
        state: &mut RunState,
        out: &mut Output,
    ) -> i32 {
        match program {
            Program::Builtin(Builtin::Echo(parts)) => {
                // The text is split at each `$?`.
                let text = parts.join(&state.output.status.to_string());
                for line in text.split_inclusive('\n') {
                    let _ = out.write(Stream::Out, line);
                }
                0
            }
            Program::Builtin(Builtin::Sleep(duration)) => {
                let cancel = &self.runner.request.caller.cancel;
                let sleep = tokio::time::sleep(*duration);
                match cancel.run_until_cancelled(sleep).await {
                    Some(()) => 0,
                    None => CANCELLED_STATUS,
                }
            }
            Program::Builtin(Builtin::Cd(dir)) => {
                if !dir.is_dir() {
                    out.print_error(format!("cd: there is no directory {}", dir.display()));
                    return 1;
                }
                state.cwd.clone_from(dir);
                0
            }
            Program::Builtin(Builtin::Exit(status)) => *status,
            _ => 0,
        }
    }

    /// Returns the step's output, which leads to the reply, to a capture or to the shim's streams.
    fn new_output(&self, step: &Pipeline) -> Output {
        let runner = self.runner;
        let budget = runner.session.budget();
        let mut out = Output::new(
            step,
            runner.engine.masker(),
            budget,
            &runner.session.dtool.binary,
            runner.overflow(),
        );

        if let Some(capture) = self.capture {
            let is_masked = capture.consumer == Consumer::Arguments;
            out.redirect(OutputRedirect::to_spool(capture.file.clone(), is_masked));
        }
        if let Some(writer) = self.execution_mode(step, budget).stream_writer(budget) {
            out.stream_to(writer);
        }
        out
    }
}
