//! Which steps of a line can be planned before the earlier ones have run.

use super::run;
use crate::program::ExecRisk;
use crate::syntax::{AdjustVerb, Flag, Input, Pipeline, TrashVerb};

/// Whether a step can be judged only once these earlier ones have run, since they make what it reads.
pub fn must_wait(step: &Pipeline, earlier: &[Pipeline], is_absent: bool) -> bool {
    if earlier.is_empty() {
        return false;
    }
    let commands = || earlier.iter().filter_map(Pipeline::invocation);
    let copies = commands().any(|it| it.is(AdjustVerb::Copy) || it.is(AdjustVerb::ComposeCopy));
    let writes = earlier.iter().any(|it| it.file.is_some())
        || commands().any(|it| it.flags.has(Flag::Output));
    let reads_files = matches!(step.input, Some(Input::Files(_)));
    let examined = step
        .invocation()
        .and_then(|it| run::classify_from_text(step, it));
    let is_open = examined.is_some_and(|it| {
        is_absent && it.risk == ExecRisk::ReadOnly && commands().any(|it| it.verb.is_compose())
            || !it.scripts_to_read.is_empty()
                && (copies || writes || commands().any(|it| it.route().creates()))
    });
    let undoes = |step: &Pipeline| step.invocation().is_some_and(|it| it.is(TrashVerb::Undo));
    let changes = |step: &Pipeline| !step.is_read();
    is_open
        || reads_files && (copies || writes)
        || undoes(step) && earlier.iter().any(changes)
        || changes(step) && earlier.iter().any(undoes)
}
