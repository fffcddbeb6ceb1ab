//! Decides which steps of a line cannot be planned until the earlier ones have run.
//!
//! A line is normally planned as a whole, so that the user gets one question for all of it. But a
//! step that reads what an earlier one produces can be judged only afterwards.

use super::run;
use crate::program::ExecRisk;
use crate::syntax::{Flag, Input, Invocation, ModifyVerb, Pipeline, TrashVerb};

/// `is_target_missing` says that a first attempt to plan the step did not find its container.
pub fn must_wait(step: &Pipeline, earlier: &[Pipeline], is_target_missing: bool) -> bool {
    if earlier.is_empty() {
        return false;
    }
    let reads_files = matches!(step.input, Some(Input::Files(_)));
    (reads_files && earlier.iter().any(writes_files))
        || program_depends_on(step, earlier, is_target_missing)
        || undo_depends_on(step, earlier)
}

fn writes_files(step: &Pipeline) -> bool {
    let has_output_file = |command: &Invocation| {
        command.is(ModifyVerb::Copy)
            || command.is(ModifyVerb::ComposeCopy)
            || command.flags.has(Flag::Output)
    };
    step.file.is_some() || step.invocation().is_some_and(has_output_file)
}

/// Whether the step's program can be classified only once its container or its scripts exist.
fn program_depends_on(step: &Pipeline, earlier: &[Pipeline], is_target_missing: bool) -> bool {
    let Some(command) = step.invocation() else {
        return false;
    };
    let Some(program) = run::classify_from_text(step, command) else {
        return false;
    };
    let earlier_commands = || earlier.iter().filter_map(Pipeline::invocation);

    // Once compose has created the container, a read in it may need no approval at all.
    let is_read_in_new_container = is_target_missing
        && program.risk == ExecRisk::ReadOnly
        && earlier_commands().any(|command| command.verb.is_compose());
    let may_get_scripts = earlier.iter().any(writes_files)
        || earlier_commands().any(|command| command.route().creates());
    is_read_in_new_container || (may_get_scripts && !program.scripts_to_read.is_empty())
}

/// What an undo restores depends on the changes before it, and the changes after it depend on that.
fn undo_depends_on(step: &Pipeline, earlier: &[Pipeline]) -> bool {
    let is_undo = |step: &Pipeline| {
        step.invocation()
            .is_some_and(|command| command.is(TrashVerb::Undo))
    };
    let is_change = |step: &Pipeline| !step.is_read();
    (is_undo(step) && earlier.iter().any(is_change))
        || (is_change(step) && earlier.iter().any(is_undo))
}
