//! Keeps secrets out of the real docker's own text: those that are known, and those in a file that it quotes.

use std::ops::ControlFlow;

use super::CliContext;
use super::attached::LineClassifier;
use crate::base::Error;
use crate::engine::{Project, Stream};
use crate::output::Output;
use crate::services::secrets::learn;
use crate::syntax::Script;

pub struct Redactor {
    /// What is wrong with an env file, in words that quote no value.
    fault: Option<Error>,
    is_compose: bool,
    /// The rest of this stream is the quotation.
    cut: Option<Stream>,
}

impl Redactor {
    /// What cannot be read here, docker will report itself.
    pub async fn learn(ctx: CliContext<'_>, out: &mut Output) -> Self {
        let command = ctx.command;
        if command.is_read() {
            let steps = vec![ctx.step.clone()];
            learn::from_line(ctx.engine, &Script { steps }).await;
        }
        let _ = Box::pin(learn::for_step(ctx.compose(), ctx.mode)).await;
        out.set_masker(ctx.engine.masker());
        let is_compose = command.verb.has_project();
        let of_project = is_compose.then(|| Project::env_fault(&command.compose, ctx.sandbox.cwd));
        let fault = of_project
            .flatten()
            .or(Box::pin(learn::check_env_files(ctx.compose())).await.err());
        Self {
            fault,
            is_compose,
            cut: None,
        }
    }

    pub fn pass(
        &mut self,
        stream: Stream,
        line: &str,
        screen: &mut LineClassifier,
        out: &mut Output,
    ) -> ControlFlow<()> {
        let may_quote = self.is_compose || self.fault.is_some();
        match may_quote
            .then(|| Project::in_place_of(line, self.fault.as_ref()))
            .flatten()
        {
            _ if self.cut == Some(stream) => ControlFlow::Continue(()),
            Some(cause) => {
                self.cut = Some(stream);
                out.write(stream, &(cause + "\n"))
            }
            _ => screen.take(stream, line, out),
        }
    }
}
