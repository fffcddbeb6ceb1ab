//! How a command uses stdin and stdout, as far as its arguments tell.

use super::{
    ComposeVerb, Flag, ImageVerb, Invocation, LifecycleVerb, ModifyVerb, OtherVerb, Route, RunVerb,
    SwarmVerb, ViewVerb,
};

impl Invocation {
    /// Whether docker passes its stdin on to a program in a container.
    pub fn forwards_input(&self) -> bool {
        // compose is interactive by default, and the last occurrence of a switch counts.
        let is_interactive = if self.verb.is_compose() {
            let values = self.flags.switch_values(Flag::Interactive);
            values.last().unwrap_or(true)
        } else {
            self.flags.has(Flag::Interactive)
        };
        self.runs_attached() && !self.is(ComposeVerb::Up) && is_interactive
    }

    /// Whether the command prints a container's own output until that container's program ends.
    pub fn runs_attached(&self) -> bool {
        match self.route() {
            Route::Run(RunVerb::Run | RunVerb::Exec | RunVerb::ComposeExec)
            | Route::Compose(ComposeVerb::Run) => !self.flags.has(Flag::Detach),
            Route::Compose(ComposeVerb::Up) => self.flags.has_any(&[
                Flag::AbortOnContainerExit,
                Flag::AbortOnContainerFailure,
                Flag::ExitCodeFrom,
                Flag::Watch,
            ]),
            Route::Lifecycle(LifecycleVerb::Start) => {
                self.flags.has_any(&[Flag::Attach, Flag::Interactive])
            }
            _ => false,
        }
    }

    /// Whether the command keeps printing until it is interrupted, or until a container ends.
    pub fn follows(&self) -> bool {
        match self.route() {
            Route::Logs(_) => self.flags.has(Flag::Follow),
            Route::View(ViewVerb::Stats | ViewVerb::ComposeStats) => {
                !self.flags.has(Flag::NoStream)
            }
            Route::View(ViewVerb::Events) | Route::Other(OtherVerb::ComposeEvents) => true,
            Route::Compose(ComposeVerb::Up) => {
                !self
                    .flags
                    .has_any(&[Flag::Detach, Flag::Wait, Flag::NoStart])
            }
            Route::Swarm(SwarmVerb::Scale) => !self.flags.has(Flag::Detach),
            _ => false,
        }
    }

    /// Whether the command has `-`, meaning stdin or stdout, in place of a file.
    pub fn has_dash_operand(&self) -> bool {
        let mut files = self
            .compose
            .values(Flag::File)
            .chain(self.flags.values(Flag::File));
        if files.any(|file| file == "-") {
            return true;
        }
        let has_file_operands = matches!(
            self.route(),
            Route::Modify(ModifyVerb::Copy | ModifyVerb::ComposeCopy)
                | Route::Image(ImageVerb::Build | ImageVerb::Import)
        );
        has_file_operands && self.operands.iter().any(|operand| operand == "-")
    }

    /// Whether the verb reads data from stdin.
    ///
    /// Any other verb would take its input for the answer to one of docker's own prompts.
    pub fn takes_input(&self) -> bool {
        matches!(
            self.route(),
            Route::Run(RunVerb::Run | RunVerb::Exec | RunVerb::ComposeExec)
                | Route::Compose(ComposeVerb::Run)
                | Route::Lifecycle(LifecycleVerb::Start)
                | Route::Image(ImageVerb::Build | ImageVerb::Import | ImageVerb::Load)
        )
    }
}
