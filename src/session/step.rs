//! Runs one step that was prepared.
use std::ops::ControlFlow;

use super::batch::{ApprovalBatch, Planned};
use super::runner::RunState;
use crate::base::{Result, TextSize};
use crate::engine::{AtomicFile, Stream};
use crate::gate::Approval;
use crate::output::{Output, OutputRedirect, StepResult, fit_to_budget};
use crate::services::backup;
use crate::services::secrets::learn;
use crate::syntax::{Builtin, Pipeline, Program};
use crate::verbs::CommandContext;

/// The room for a removal's report in the audit log.
const AUDIT_DETAIL: TextSize = TextSize {
    bytes: 8192,
    lines: 200,
};

impl ApprovalBatch<'_> {
    pub async fn step(
        &self,
        step: &Pipeline,
        ctx: Option<&CommandContext<'_>>,
        plan: Option<Planned>,
        approved: &Approval,
        state: &mut RunState,
    ) -> ControlFlow<()> {
        let (runner, session) = (self.runner, self.runner.session);
        let mut out = Output::new(
            step,
            runner.engine.masker(),
            session.budget(),
            &session.dtool.binary,
            runner.recourse(),
        );
        if let Some(capture) = self.capture {
            out.redirect(OutputRedirect::to_spool(
                capture.file.clone(),
                capture.is_masked,
            ));
        }
        if let Some(writer) = self
            .mode(step, session.budget())
            .stream_writer(session.budget())
        {
            out.stream_to(writer);
        }
        let end = match ctx {
            Some(ctx) => match self.docker(step, ctx, plan, approved, out).await {
                Ok(end) => end,
                Err(refusal) => {
                    self.note_stop(step, state);
                    return runner.refuse(
                        &runner.subject(&step.cwd, &ctx.command.line()),
                        &refusal,
                        state,
                    );
                }
            },
            None => {
                let status = self
                    .builtin(&step.program, state.outcome.status, &mut out)
                    .await;
                if let (Program::Builtin(Builtin::Cd(folder)), 0) = (&step.program, status) {
                    state.cwd.clone_from(folder);
                }
                out.finish(status).await
            }
        };
        state.outcome.parts.extend(end.parts);
        (state.outcome.status, state.is_explained) = (end.status, end.is_explained);
        state.has_changed |= !step.is_read();
        ControlFlow::Continue(())
    }

    /// Fails only with a refusal. Any other error is the step's own outcome.
    async fn docker(
        &self,
        step: &Pipeline,
        ctx: &CommandContext<'_>,
        plan: Option<Planned>,
        approved: &Approval,
        mut out: Output,
    ) -> Result<StepResult> {
        let (gate, mut recorded) = (&self.runner.session.dtool.gate, None);
        let result = async {
            let (judged, work) = match plan {
                Some(planned) => planned?,
                None => self.plan(ctx).await?,
            };
            // Docker itself is started first, and dtool learns while that gets ready.
            if ctx.mode.passthrough().is_none() {
                Box::pin(learn::check_env_files(ctx.compose())).await?;
                Box::pin(learn::for_step(ctx.compose(), ctx.mode)).await?;
            }
            let subject = self.runner.subject(&step.cwd, &step.text());
            let mut clearance = gate.clear(judged, approved, &subject).await?;
            recorded = (!step.is_read()).then_some(subject);
            if let Some((write, file)) = clearance.writes.pop().zip(step.file.as_ref()) {
                let name = file.path.display().to_string();
                out.redirect(OutputRedirect::to_file(AtomicFile::begin(write)?, name));
            }
            work.run(ctx, clearance, &mut out).await
        };
        let result = result.await;
        let toll = Box::pin(backup::finish(ctx.backup(), result.as_ref().ok().copied())).await;
        let status = match result {
            Ok(status) => status,
            Err(refusal) if refusal.is_refusal() && recorded.is_none() => return Err(refusal),
            Err(error) => {
                out.set_masker(self.runner.engine.masker());
                let error = self.reworded(error, step);
                out.print_error(&error);
                error.status()
            }
        };
        // A script must get no text but docker's.
        let is_heard = ctx.mode.has_reader;
        let program = self.runner.session.client.program();
        let undo = toll.id.map(|id| format!("undo: {program} undo {id}"));
        let notice = Vec::from_iter(toll.harm.into_iter().chain(undo));
        if is_heard && !notice.is_empty() {
            out.note(format!("[{}]", notice.join("; ")));
        }
        let finished = out.finish(status).await;
        if let Some(subject) = recorded {
            // Other verbs may print a container's data, which does not belong in the log.
            let is_removal = ctx.command.route().is_removal() && ctx.mode.passthrough().is_none();
            let detail = is_removal.then(|| fit_to_budget(&finished.parts, AUDIT_DETAIL));
            gate.record_result(&subject, status, detail, toll.id);
        }
        Ok(finished)
    }

    async fn builtin(&self, program: &Program, last_status: i32, out: &mut Output) -> i32 {
        match program {
            Program::Builtin(Builtin::Echo(parts)) => {
                for line in parts.join(&last_status.to_string()).split_inclusive('\n') {
                    let _ = out.write(Stream::Out, line);
                }
                0
            }
            Program::Builtin(Builtin::Sleep(time)) => self
                .runner
                .request
                .caller
                .cancel
                .run_until_cancelled(tokio::time::sleep(*time))
                .await
                .map_or(130, |()| 0),
            Program::Builtin(Builtin::Cd(folder)) if !folder.is_dir() => {
                out.print_error(format!("cd: there is no directory {}", folder.display()));
                1
            }
            Program::Builtin(Builtin::Exit(status)) => *status,
            _ => 0,
        }
    }
}
