//! Keeps secrets out of the real docker's output.
//!
//! The output masks the secrets that dtool has learned. But docker and compose also quote the part
//! of an env file that they cannot parse, which may be any piece of a secret. Such an error is
//! replaced by one that names only the file and the line.

use std::ops::ControlFlow;

use crate::base::Error;
use crate::engine::project::errors::replace_quoting_error;
use crate::engine::{Project, Stream};
use crate::output::Output;
use crate::services::docker_cli::CliContext;
use crate::services::docker_cli::attached::LineClassifier;
use crate::services::secrets::learn;
use crate::syntax::Script;

pub struct Redactor {
    /// What is wrong with one of the command's env files, in words that quote no value.
    env_file_error: Option<Error>,
    is_compose: bool,
    /// The stream whose remaining lines are dropped, since they continue a quotation.
    suppressed: Option<Stream>,
}

impl Redactor {
    /// Learns the secrets that the command could show, and gives them to the output's masker.
    pub async fn new(ctx: CliContext<'_>, out: &mut Output) -> Self {
        let command = ctx.command;
        if command.is_read() {
            let steps = vec![ctx.step.clone()];
            learn::from_line(ctx.engine, &Script { steps }).await;
        }
        // If the engine cannot be asked, docker reports that itself.
        let _ = Box::pin(learn::for_step(ctx.compose(), ctx.mode)).await;
        out.set_masker(ctx.engine.masker());

        let is_compose = command.verb.has_project();
        let in_project = if is_compose {
            Project::env_file_error(&command.compose, ctx.sandbox.cwd)
        } else {
            None
        };
        let in_flags = Box::pin(learn::check_env_files(ctx.compose())).await.err();
        Self {
            env_file_error: in_project.or(in_flags),
            is_compose,
            suppressed: None,
        }
    }

    /// Passes a line on to the classifier, unless it quotes an env file.
    pub fn write(
        &mut self,
        stream: Stream,
        line: &str,
        classifier: &mut LineClassifier,
        out: &mut Output,
    ) -> ControlFlow<()> {
        if self.suppressed == Some(stream) {
            return ControlFlow::Continue(());
        }
        let may_quote = self.is_compose || self.env_file_error.is_some();
        if may_quote
            && let Some(replacement) = replace_quoting_error(line, self.env_file_error.as_ref())
        {
            self.suppressed = Some(stream);
            return out.write(stream, &(replacement + "\n"));
        }
        classifier.write(stream, line, out)
    }
}
