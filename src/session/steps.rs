//! Runs a prepared line step by step, as a shell would.

use super::Outcome;
use super::turn::{Planned, Turn};
use crate::answer::{Output, Part, Recourse, StepEnd, bound};
use crate::base::{Result, Size};
use crate::engine::Stream;
use crate::gate::{Approved, Verdict};
use crate::syntax::{AboutVerb, Builtin, Invocation, Pipeline, Program, When, quote};
use crate::verbs::shared::{Call, learn};

/// The room for a removal's report in the audit log.
const AUDIT_DETAIL: Size = Size {
    bytes: 8192,
    lines: 200,
};

impl Turn<'_> {
    pub async fn execute(
        &self,
        calls: &[Option<Call<'_>>],
        approved: &Approved,
        mut plan: Option<Planned>,
    ) -> Outcome {
        let (mut outcome, mut cwd, mut is_explained) = (Outcome::default(), self.task.cwd, true);
        let note = |text: &str| Part::note(text, self.session.budget());
        let recourse = self.recourse();
        if let Recourse::Keep(store) = recourse {
            store.sweep();
        }
        for (step, call) in self.task.script.steps.iter().zip(calls) {
            match (step.when, outcome.status) {
                (When::AfterSuccess, 1..) | (When::AfterFailure, 0) => continue,
                _ if self.task.caller.cancel.is_cancelled() || step.cwd != cwd => {
                    let cause = if step.cwd == cwd {
                        "cancelled"
                    } else {
                        "a cd did not happen"
                    };
                    outcome.parts.push(note(&format!(
                        "{cause}, so the rest of the line did not run"
                    )));
                    return Outcome {
                        status: outcome.status.max(1),
                        ..outcome
                    };
                }
                _ => {}
            }
            let mut out = Output::new(
                step,
                self.engine.masker(),
                self.session.budget(),
                &self.session.dtool.binary,
                recourse,
            );
            let finished = match (&step.program, call) {
                (Program::Docker(_), Some(call)) => {
                    match self.docker(step, call, plan.take(), approved, out).await {
                        Ok(finished) => finished,
                        // No `||` or `;` carries on past a refusal.
                        Err(refusal) => {
                            let refused = self
                                .session
                                .failure(&self.subject(&step.cwd, &call.command.line()), &refusal);
                            outcome.parts.extend(refused.parts);
                            return Outcome {
                                status: refused.status,
                                ..outcome
                            };
                        }
                    }
                }
                (program, _) => {
                    let status = self.builtin(program, outcome.status, &mut out).await;
                    if let (Program::Builtin(Builtin::Cd(folder)), 0) = (program, status) {
                        cwd = folder;
                    }
                    out.finish(status).await
                }
            };
            outcome.parts.extend(finished.parts);
            (outcome.status, is_explained) = (finished.status, finished.is_explained);
        }
        if outcome.status != 0 && !is_explained && self.session.client.is_told_status() {
            outcome
                .parts
                .push(note(&format!("exit {}", outcome.status)));
        }
        outcome
    }

    /// Even a read is kept when another step changes something: what it saw may be gone by then.
    fn recourse(&self) -> Recourse<'_> {
        let dtool = &self.session.dtool;
        if self.task.script.invocations().all(Invocation::is_read) {
            Recourse::Repeat
        } else if dtool.gate.policy.on(AboutVerb::Output) == Verdict::Deny {
            Recourse::None
        } else {
            Recourse::Keep(&dtool.outputs)
        }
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
        let typed = step.stages.first().map(quote).unwrap_or_default();
        let (gate, mut recorded) = (&self.session.dtool.gate, None);
        let result = async {
            let (judged, work) = match plan {
                Some(planned) => planned?,
                None => self.plan(call).await?,
            };
            Box::pin(learn::for_step(call)).await?;
            let (subject, memory) = (self.subject(&step.cwd, &typed), call.setting.memory);
            let clearance = gate.clear(judged, approved, memory, &subject).await?;
            recorded = (!call.command.is_read()).then_some(subject);
            work.carry_out(call, clearance, &mut out).await
        };
        let status = match result.await {
            Ok(status) => status,
            Err(refusal) if refusal.is_refusal() && recorded.is_none() => return Err(refusal),
            Err(error) => {
                out.remask(self.engine.masker());
                out.complain(&error);
                error.status()
            }
        };
        let finished = out.finish(status).await;
        if let Some(subject) = recorded {
            // Other verbs may print a container's data, which does not belong in the log.
            let is_removal = call.command.route().is_removal();
            let detail = is_removal.then(|| bound(&finished.parts, AUDIT_DETAIL));
            gate.record_result(&subject, status, detail);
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
