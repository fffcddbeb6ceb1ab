//! The entry point for a docker command that a real shell gave to the shim.
//!
//! The command runs as a line with one step. This module decides whose output the caller gets,
//! dtool's or the real docker's, and whether dtool needs to take part at all.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use super::{Client, Dtool, ParsedRequest, Session};
use crate::base::{REFUSED_STATUS, is_descriptor};
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::{Address, Engine};
use crate::gate::{SessionApprovals, Verdict};
use crate::job::{Job, Reply};
use crate::output::fit_to_budget;
use crate::services::mode::{OutputMode, ShimCall};
use crate::syntax::{
    ComposeVerb, Flag, ImageVerb, Input, Invocation, LifecycleVerb, MetaVerb, OtherVerb, Pipeline,
    Route, Script, Sink, Verb, VerbKind, quote,
};

/// The longest stdin that an approval prompt shows.
const MAX_SHOWN_INPUT_BYTES: usize = 2048;

pub struct ShimRequest {
    /// Has exactly one step.
    script: Script,
    pub call: Arc<ShimCall>,
}

impl ShimRequest {
    /// `usage_error` says why the arguments are invalid, if they are. See [`ShimCall`] for the rest.
    pub fn new(
        mut step: Pipeline,
        usage_error: Option<String>,
        argv: Vec<OsString>,
        mut targets: OutputTargets,
        is_in_script: bool,
        is_for_agent: bool,
    ) -> Self {
        let help = Invocation::new(MetaVerb::Help);
        let command = step.invocation().unwrap_or(&help);

        // IDs and names hold no secret, so a filter can have them unmasked, like any program.
        if targets.stdout == OutputTarget::Filter && lists_only_ids(command) {
            targets.stdout = OutputTarget::Program;
        }
        targets.are_interactive &= command.forwards_input() || command.unknown_parts().is_some();

        let output = match usage_error {
            Some(cause) => OutputMode::UsageError(cause),
            None => output_mode(command, targets, is_in_script),
        };
        if output == OutputMode::Terse && targets.stderr == OutputTarget::Program {
            step.routing.stderr = Sink::Null;
        }

        Self {
            script: Script { steps: vec![step] },
            call: Arc::new(ShimCall {
                argv,
                targets,
                output,
                is_in_script,
                is_for_agent,
                killed_by: OnceLock::new(),
            }),
        }
    }

    /// Returns the command as the user should see it, with a short stdin as a here-document.
    fn text(&self) -> String {
        let Some(step) = self.script.steps.first() else {
            return String::new();
        };
        let words = step.stages.first().map(quote).unwrap_or_default();
        match &step.input {
            Some(Input::Text(text)) if (1..=MAX_SHOWN_INPUT_BYTES).contains(&text.len()) => {
                format!("{words} <<'INPUT'\n{}\nINPUT", text.trim_end())
            }
            _ => words,
        }
    }

    /// Whether the command, written as `text`, reads from a file descriptor of the caller's shell.
    fn uses_descriptors(&self, text: &str) -> bool {
        let mut steps = self.script.steps.iter();
        let mut words = text.split([' ', '=', ',']);
        steps.any(|step| matches!(step.input, Some(Input::CapturedStdin { .. })))
            || words.any(|word| is_descriptor(word.as_ref()))
    }
}

impl Dtool {
    /// Runs the command. The reply holds the text that has not yet gone to the shim's streams.
    pub(crate) fn serve_shim(
        self: &Arc<Self>,
        request: ShimRequest,
        engine: Arc<Engine>,
        session_id: Option<String>,
    ) -> Job {
        let text = request.text();
        let can_use_mcp_tool = !engine.is_remote()
            && !request.uses_descriptors(&text)
            && Script::parse(&text, &self.cwd).is_ok();
        let session = Session {
            approvals: SessionApprovals::persistent(&self.gate, &engine.host).into(),
            client: Client::Shim { can_use_mcp_tool },
            ..self.session().with_id(session_id)
        };

        session.spawn(|session, caller| async move {
            let parsed = ParsedRequest {
                text: &text,
                script: &request.script,
                cwd: &session.dtool.cwd,
                caller: &caller,
                shim: Some(&request.call),
            };
            let mut budget = session.budget();
            let output = session.run_on_engine(&engine, parsed, budget).await;

            // Output that was streamed has used half of the budget.
            let was_streamed =
                request.call.output != OutputMode::Terse && output.status != REFUSED_STATUS;
            if was_streamed {
                budget = budget.divided_by(2);
            }
            Reply {
                text: fit_to_budget(&output.parts, budget),
                status: output.status,
            }
        })
    }

    /// Whether the real docker can replace this process, since there is nothing to approve, mask or
    /// record.
    pub(crate) fn can_exec_docker(&self, request: &ShimRequest, engine: &Engine) -> bool {
        let script = &request.script;
        let targets = request.call.targets;
        let is_help = |command: &Invocation| command.is(MetaVerb::Help);
        let is_stderr_masked =
            targets.stderr != OutputTarget::Program && script.invocations().any(may_leak_on_stderr);

        request.call.output == OutputMode::Passthrough
            && script.is_read()
            && !script.invocations().any(is_help)
            && targets.stdout == OutputTarget::Program
            && !is_stderr_masked
            && !matches!(engine.address(), Address::Ssh { .. })
            && self.decide(script, engine.address()).verdict == Verdict::Allow
    }
}

/// Whether a read can put a container's text or a project's files on stderr.
fn may_leak_on_stderr(command: &Invocation) -> bool {
    command.verb.has_project() || matches!(command.route(), Route::Logs(_))
}

fn lists_only_ids(command: &Invocation) -> bool {
    command.route().verb().kind == VerbKind::Lists
        && command.flags.has(Flag::Quiet)
        && !command.flags.has(Flag::Format)
}

/// dtool's short answer is only for a reader who gets all of the output directly.
fn output_mode(command: &Invocation, targets: OutputTargets, is_in_script: bool) -> OutputMode {
    let goes_only_to_reader = targets.stdout == OutputTarget::Reader
        && (targets.stderr == OutputTarget::Reader || targets.is_stderr_null);

    if needs_dtool_output(command, targets) {
        if goes_only_to_reader {
            OutputMode::Terse
        } else {
            OutputMode::Full
        }
    } else if goes_only_to_reader && !needs_real_docker(command, is_in_script) {
        OutputMode::Terse
    } else {
        OutputMode::Passthrough
    }
}

/// Whether the real docker cannot, or must not, run the command as it was typed.
fn needs_dtool_output(command: &Invocation, targets: OutputTargets) -> bool {
    let is_help_on_dtool_verb = command.is(MetaVerb::Help)
        && Verb::named(&command.operands.join(" ")).is_some_and(|verb| verb.route.is_dtool_verb());
    // For these, dtool runs other commands than the one that was typed.
    let is_rewritten = command.is(OtherVerb::DryRun) || command.implied_down().is_some();
    // Masking line by line would not find a secret in every layout of a configuration.
    let is_masked_config = command.is(ComposeVerb::Config)
        && command.is_read()
        && targets.stdout != OutputTarget::Program;

    command.verb.route.is_dtool_verb() || is_help_on_dtool_verb || is_rewritten || is_masked_config
}

/// Whether the command uses the caller's streams, waits without a limit, or is unknown to dtool.
fn needs_real_docker(command: &Invocation, is_in_script: bool) -> bool {
    let has_output_flag = command.flags.has(Flag::Output);
    let verb_needs_docker = match command.route() {
        Route::Lifecycle(LifecycleVerb::Wait) | Route::Image(ImageVerb::Load) | Route::Meta(_) => {
            true
        }
        Route::Image(ImageVerb::Save | ImageVerb::Export) => !has_output_flag,
        _ => false,
    };

    verb_needs_docker
        || (command.is(ImageVerb::Build) && has_output_flag)
        || command.is(OtherVerb::ComposeWait)
        || command.runs_attached()
        || (command.follows() && is_in_script)
        || command.unknown_parts().is_some()
        || command.has_dash_operand()
}
