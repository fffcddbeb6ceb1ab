//! What a command does with its input and output, as far as its words tell.

use super::*;

impl Invocation {
    /// Whether docker passes its stdin on to a program.
    pub fn forwards_input(&self) -> bool {
        let is_on = match self.verb.is_compose() {
            true => !self.flags.words().any(|word| word == "--interactive=false"),
            false => self.flags.has(Flag::Interactive),
        };
        self.runs_attached() && !self.is(ComposeVerb::Up) && is_on
    }

    /// Whether its output is a program's own, up to that program's end.
    pub fn runs_attached(&self) -> bool {
        use {Flag::*, RunVerb::*};
        match self.route() {
            Route::Run(Run | Exec | ComposeExec) | Route::Compose(ComposeVerb::Run) => {
                !self.flags.has(Detach)
            }
            Route::Compose(ComposeVerb::Up) => self.flags.has_any(&[
                AbortOnContainerExit,
                AbortOnContainerFailure,
                ExitCodeFrom,
                Watch,
            ]),
            Route::Lifecycle(LifecycleVerb::Start) => self.flags.has_any(&[Attach, Interactive]),
            _ => false,
        }
    }

    /// Whether it goes on until it is interrupted, or until a container ends.
    pub fn follows(&self) -> bool {
        use {Flag::*, LookVerb::*};
        match self.route() {
            Route::Logs(_) => self.flags.has(Follow),
            Route::Look(Stats | ComposeStats) => !self.flags.has(NoStream),
            Route::Look(Events) | Route::Foreign(ForeignVerb::ComposeEvents) => true,
            Route::Compose(ComposeVerb::Up) => !self.flags.has_any(&[Detach, Wait, NoStart]),
            Route::Swarm(SwarmVerb::Scale) => !self.flags.has(Detach),
            _ => false,
        }
    }

    /// Whether it names `-`, a standard stream, in place of a file.
    pub fn names_a_stream(&self) -> bool {
        let takes_stream = matches!(
            self.route(),
            Route::Adjust(AdjustVerb::Copy | AdjustVerb::ComposeCopy)
                | Route::Image(ImageVerb::Build | ImageVerb::Import)
        );
        let operands = self.operands.iter().filter(|_| takes_stream);
        (self.compose.values(Flag::File))
            .chain(self.flags.values(Flag::File))
            .chain(operands.map(String::as_str))
            .any(|input| input == "-")
    }

    /// Any other would take its input for the answer to a prompt of its own.
    pub fn takes_input(&self) -> bool {
        use {ImageVerb::*, RunVerb::*};
        matches!(
            self.route(),
            Route::Run(Run | Exec | ComposeExec)
                | Route::Compose(ComposeVerb::Run)
                | Route::Lifecycle(LifecycleVerb::Start)
                | Route::Image(Build | Import | Load)
        )
    }
}
