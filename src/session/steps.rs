//! Runs one step that was prepared.
use std::ops::ControlFlow;

use super::round::{Planned, Round};
use super::turn::Course;
use crate::answer::{Diversion, Output, StepEnd, bound};
use crate::base::{Result, Size};
use crate::effect::Ear;
use crate::engine::{Stream, Unfinished};
use crate::gate::Approved;
use crate::syntax::{Builtin, Pipeline, Program};
use crate::verbs::shared::native::Voice;
use crate::verbs::shared::{Call, keep, learn};

/// The room for a removal's report in the audit log.
const AUDIT_DETAIL: Size = Size {
    bytes: 8192,
    lines: 200,
};

impl Round<'_> {
    pub async fn step(
        &self,
        step: &Pipeline,
        call: Option<&Call<'_>>,
        plan: Option<Planned>,
        approved: &Approved,
        course: &mut Course,
    ) -> ControlFlow<()> {
        let (turn, session) = (self.turn, self.turn.session);
        let mut out = Output::new(
            step,
            turn.engine.masker(),
            session.budget(),
            &session.dtool.binary,
            turn.recourse(),
        );
        if let Some(capture) = self.capture {
            out.divert(Diversion::to_spool(capture.file.clone(), capture.is_masked));
        }
        if let Some(shim) = turn.task.shim.filter(|it| it.voice != Voice::Terse) {
            out.tap(shim.tap(session.budget()));
        }
        let end = match call {
            Some(call) => match self.docker(step, call, plan, approved, out).await {
                Ok(end) => end,
                Err(refusal) => {
                    self.note_stop(step, course);
                    return turn.refuse(
                        &turn.subject(&step.cwd, &call.command.line()),
                        &refusal,
                        course,
                    );
                }
            },
            None => {
                let status = self
                    .builtin(&step.program, course.outcome.status, &mut out)
                    .await;
                if let (Program::Builtin(Builtin::Cd(folder)), 0) = (&step.program, status) {
                    course.cwd.clone_from(folder);
                }
                out.finish(status).await
            }
        };
        course.outcome.parts.extend(end.parts);
        (course.outcome.status, course.is_explained) = (end.status, end.is_explained);
        course.has_changed |= !step.is_read();
        ControlFlow::Continue(())
    }

    /// Fails only with a refusal. Any other error is the step's own outcome.
    async fn docker(
        &self,
        step: &Pipeline,
        call: &Call<'_>,
        plan: Option<Planned>,
        approved: &Approved,
        mut out: Output,
    ) -> Result<StepEnd> {
        let (gate, mut recorded) = (&self.turn.session.dtool.gate, None);
        let result = async {
            let (judged, work) = match plan {
                Some(planned) => planned?,
                None => self.plan(call).await?,
            };
            // Docker itself is started first, and dtool learns while that gets ready.
            if call
                .shim
                .is_none_or(|it| matches!(it.voice, Voice::Terse | Voice::Whole))
            {
                Box::pin(learn::check_env_files(call)).await?;
                Box::pin(learn::for_step(call)).await?;
            }
            let subject = self.turn.subject(&step.cwd, &step.text());
            let mut clearance = gate.clear(judged, approved, &subject).await?;
            recorded = (!step.is_read()).then_some(subject);
            if let Some((write, file)) = clearance.writes.pop().zip(step.file.as_ref()) {
                let name = file.path.display().to_string();
                out.divert(Diversion::to_file(Unfinished::begin(write)?, name));
            }
            work.carry_out(call, clearance, &mut out).await
        };
        let result = result.await;
        let toll = Box::pin(keep::after(call, result.as_ref().ok().copied())).await;
        let status = match result {
            Ok(status) => status,
            Err(refusal) if refusal.is_refusal() && recorded.is_none() => return Err(refusal),
            Err(error) => {
                out.remask(self.turn.engine.masker());
                let error = self.reworded(error, step);
                out.complain(&error);
                error.status()
            }
        };
        // A script must get no text but docker's.
        let is_heard = call
            .shim
            .is_none_or(|it| it.ears.out == Ear::Reader || it.ears.err == Ear::Reader);
        let program = self.turn.session.client.program();
        let undo = toll.id.map(|id| format!("undo: {program} undo {id}"));
        let notice = Vec::from_iter(toll.harm.into_iter().chain(undo));
        if is_heard && !notice.is_empty() {
            out.note(format!("[{}]", notice.join("; ")));
        }
        let finished = out.finish(status).await;
        if let Some(subject) = recorded {
            // Other verbs may print a container's data, which does not belong in the log.
            let is_removal = call.command.route().is_removal() && !call.is_native();
            let detail = is_removal.then(|| bound(&finished.parts, AUDIT_DETAIL));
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
                .turn
                .task
                .caller
                .cancel
                .run_until_cancelled(tokio::time::sleep(*time))
                .await
                .map_or(130, |()| 0),
            Program::Builtin(Builtin::Cd(folder)) if !folder.is_dir() => {
                out.complain(format!("cd: there is no folder {}", folder.display()));
                1
            }
            Program::Builtin(Builtin::Exit(status)) => *status,
            _ => 0,
        }
    }
}
