//! One docker command that a real shell gave to the shim. It goes the way of a line with one step.

use std::ffi::OsString;
use std::sync::Arc;

use super::{Client, Dtool, ParsedRequest, Session};
use crate::base::is_descriptor;
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::Engine;
use crate::gate::{SessionApprovals, Verdict};
use crate::job::{Job, Reply};
use crate::output::fit_to_budget;
use crate::services::mode::{OutputMode, ShimCall};
use crate::syntax::{
    AboutVerb, ComposeVerb, Flag, ForeignVerb, ImageVerb, Input, Invocation, LifecycleVerb,
    Pipeline, Route, Script, Sink, VerbKind,
};

/// The longest input that a question shows.
const SHOWN_INPUT_BYTES: usize = 2048;

pub struct ShimRequest {
    script: Script,
    pub call: Arc<ShimCall>,
}

impl ShimRequest {
    /// `usage` is why the words make no sense, if so.
    pub fn new(
        mut step: Pipeline,
        usage: Option<String>,
        argv: Vec<OsString>,
        mut ears: OutputTargets,
        is_in_script: bool,
        is_for_agent: bool,
    ) -> Self {
        let command = step
            .invocation()
            .cloned()
            .unwrap_or(Invocation::new(AboutVerb::Help));
        // IDs and names hold no secret.
        if ears.stdout == OutputTarget::Filter
            && command.route().verb().kind == VerbKind::Lists
            && command.flags.has(Flag::Quiet)
            && !command.flags.has(Flag::Format)
        {
            ears.stdout = OutputTarget::Program;
        }
        ears.are_interactive &= command.forwards_input() || command.unknown().is_some();
        let output = usage.map_or_else(
            || output_mode(&command, ears, is_in_script),
            OutputMode::UsageError,
        );
        if output == OutputMode::Terse && ears.stderr == OutputTarget::Program {
            step.routing.stderr = Sink::Null;
        }
        let killed_by = Default::default();
        Self {
            script: Script { steps: vec![step] },
            call: ShimCall {
                argv,
                targets: ears,
                output,
                is_in_script,
                is_for_agent,
                killed_by,
            }
            .into(),
        }
    }

    /// The command as a human should see it.
    fn text(&self) -> String {
        let step = self.script.steps.first();
        let words = step
            .and_then(|it| it.stages.first())
            .map(crate::syntax::quote)
            .unwrap_or_default();
        match step.and_then(|it| it.input.as_ref()) {
            Some(Input::Text(text)) if (1..=SHOWN_INPUT_BYTES).contains(&text.len()) => {
                format!("{words} <<'INPUT'\n{}\nINPUT", text.trim_end())
            }
            _ => words,
        }
    }
}

fn output_mode(command: &Invocation, ears: OutputTargets, is_in_script: bool) -> OutputMode {
    let is_heard_alone = ears.stdout == OutputTarget::Reader
        && (ears.stderr == OutputTarget::Reader || ears.is_stderr_null);
    let named = crate::syntax::Verb::named(&command.operands.join(" "))
        .filter(|_| command.is(AboutVerb::Help));
    let needs_docker = command.runs_attached()
        || command.follows() && is_in_script
        || command.unknown().is_some()
        || command.names_a_stream()
        || command.is(ForeignVerb::ComposeWait)
        || matches!(
            command.route(),
            Route::Lifecycle(LifecycleVerb::Wait) | Route::Image(ImageVerb::Load) | Route::About(_)
        )
        || matches!(
            command.route(),
            Route::Image(ImageVerb::Save | ImageVerb::Export)
        ) && !command.flags.has(Flag::Output)
        || command.is(ImageVerb::Build) && command.flags.has(Flag::Output);
    // No line mask finds a secret in every layout of a configuration.
    let is_masked_config = command.is(ComposeVerb::Config)
        && command.is_read()
        && ears.stdout != OutputTarget::Program;
    let is_own =
        command.verb.route.is_dtool_verb() || named.is_some_and(|verb| verb.route.is_dtool_verb());
    // For these, dtool runs other commands than the one that was typed.
    let is_rewritten = command.is(ForeignVerb::DryRun) || command.implied_down().is_some();
    match is_own || is_rewritten || is_masked_config {
        true if is_heard_alone => OutputMode::Terse,
        true => OutputMode::Full,
        false if is_heard_alone && !needs_docker => OutputMode::Terse,
        false => OutputMode::Passthrough,
    }
}

impl Dtool {
    /// Whether the real docker can simply take this process over: nothing is to be judged, masked or recorded.
    pub(crate) fn steps_aside(&self, errand: &ShimRequest, engine: &Engine) -> bool {
        let ShimCall {
            targets: ears,
            output,
            ..
        } = &*errand.call;
        // Only these put a container's text or a project's files on stderr.
        let is_discreet =
            |it: &Invocation| !it.verb.has_project() && !matches!(it.route(), Route::Logs(_));
        *output == OutputMode::Passthrough
            && errand.script.is_read()
            && !errand
                .script
                .invocations()
                .any(|command| command.is(AboutVerb::Help))
            && ears.stdout == OutputTarget::Program
            && (ears.stderr == OutputTarget::Program
                || errand.script.invocations().all(is_discreet))
            && !matches!(engine.address(), crate::engine::Address::Ssh { .. })
            && self.decide(&errand.script, engine.address()).verdict == Verdict::Allow
    }

    /// The reply holds what has not gone to the shim's streams by then.
    pub(crate) fn serve_shim(self: &Arc<Self>, errand: ShimRequest, engine: Arc<Engine>) -> Job {
        let text = errand.text();
        let has_other_way = !engine.is_remote()
            && errand
                .script
                .steps
                .iter()
                .all(|it| !matches!(it.input, Some(Input::Given { .. })))
            && !text
                .split([' ', '=', ','])
                .any(|word| is_descriptor(word.as_ref()))
            && Script::parse(&text, &self.cwd).is_ok();
        let session = Session {
            dtool: self.clone(),
            memory: SessionApprovals::persistent(&self.gate, &engine.host).into(),
            client: Client::Shim { has_other_way },
        };
        session.spawn(|session, caller| async move {
            let task = ParsedRequest {
                text: &text,
                script: &errand.script,
                cwd: &session.dtool.cwd,
                caller: &caller,
                own_container: None,
                shim: Some(&errand.call),
            };
            let outcome = session.on_engine(&engine, task, session.budget()).await;
            let has_had_half =
                errand.call.output != OutputMode::Terse && outcome.status != crate::base::REFUSED;
            let room = session.budget().share(1 + usize::from(has_had_half));
            Reply {
                text: fit_to_budget(&outcome.parts, room),
                status: outcome.status,
            }
        })
    }
}
