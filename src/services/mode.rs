//! How a step is executed: whose output the caller gets, and who reads it.
//!
//! The session makes an [`ExecutionMode`] for each step, for the shim or for `docker_bash`. The
//! planner and the executor in `verbs` branch on that, as does the code that starts the real docker.
//! Each single verb and every other service reads only the mode's fields.

use std::ffi::OsString;
use std::sync::OnceLock;

use crate::base::TextSize;
use crate::effect::{OutputTarget, OutputTargets};
use crate::output::StreamWriter;
use crate::syntax::{Flag, Invocation, Pipeline};

/// One call of the shim: a docker command that a real shell has started.
#[derive(Debug)]
pub struct ShimCall {
    /// The arguments for the real docker.
    pub argv: Vec<OsString>,
    pub targets: OutputTargets,
    pub output: OutputMode,
    /// It is part of a script, which relies on docker's own timing and exit status.
    pub is_in_script: bool,
    /// The caller is known to be a model, also where it has a terminal.
    pub is_for_agent: bool,
    /// The signal that ended docker. The shim then ends by the same signal.
    pub killed_by: OnceLock<i32>,
}

/// Whose output the caller of the shim gets.
#[derive(Clone, Debug, PartialEq)]
pub enum OutputMode {
    /// dtool's short answer.
    Terse,
    /// dtool's answer in full, as for a pipe.
    Full,
    /// The real docker runs the command as it was typed.
    Passthrough,
    /// The real docker explains why the arguments are invalid. Holds dtool's own explanation.
    UsageError(String),
}

impl ShimCall {
    /// Returns the writer for the shim's own streams. Half of the budget is shown as it comes, and
    /// the other half at the end. A person at a terminal gets everything.
    pub fn stream_writer(&self, budget: TextSize) -> StreamWriter {
        let is_for_person = self.targets.are_interactive && !self.is_for_agent;
        let limit = (!is_for_person).then(|| budget.divided_by(2));
        StreamWriter::new(self.targets, limit)
    }
}

/// Who takes a step's output in place of the reader.
#[derive(Clone, Copy, PartialEq)]
pub enum Consumer {
    /// `$(…)` or `xargs`, which get masked text.
    Arguments,
    /// The stdin of another docker command, which gets the real data.
    Stdin,
}

#[derive(Clone, Copy)]
pub struct ExecutionMode<'a> {
    shim: Option<&'a ShimCall>,
    /// This step's share of the answer.
    pub budget: TextSize,
    /// A filter, a file or a program takes the output, so it must be in docker's format and complete.
    pub is_piped: bool,
    /// The output goes to a file or a program, and must not be masked.
    pub is_data: bool,
    /// The output may be an archive.
    pub accepts_binary: bool,
    /// A note would reach the reader, perhaps through a filter such as `tail`, and no program.
    pub accepts_notes: bool,
    /// The reader gets stdout or stderr directly.
    pub has_reader: bool,
    /// A script relies on docker's own timing and exit status.
    pub is_in_script: bool,
    /// The caller has no time limit of its own, so a wait needs none.
    pub may_wait_forever: bool,
    /// The process ends after this step, so it should learn only the secrets that this step can show.
    pub is_single_command: bool,
}

impl<'a> ExecutionMode<'a> {
    /// The mode of a step of a line that dtool has parsed itself, as for `docker_bash` and `dtool bash`.
    pub fn for_line(step: &Pipeline, consumer: Option<Consumer>, budget: TextSize) -> Self {
        let has_filters = !step.filters.is_empty();
        let is_data = step.file.is_some() || consumer == Some(Consumer::Stdin);
        Self {
            shim: None,
            budget,
            is_piped: has_filters || step.file.is_some() || consumer.is_some(),
            is_data,
            accepts_binary: is_data && !has_filters,
            accepts_notes: true,
            has_reader: true,
            is_in_script: false,
            may_wait_forever: false,
            is_single_command: false,
        }
    }

    pub fn for_shim(shim: &'a ShimCall, budget: TextSize) -> Self {
        let OutputTargets { stdout, stderr, .. } = shim.targets;
        let is_data = stdout == OutputTarget::Program;
        Self {
            shim: Some(shim),
            budget,
            is_piped: shim.output != OutputMode::Terse,
            is_data,
            accepts_binary: is_data || shim.output == OutputMode::Passthrough,
            accepts_notes: stdout == OutputTarget::Reader || stderr != OutputTarget::Program,
            has_reader: stdout == OutputTarget::Reader || stderr == OutputTarget::Reader,
            is_in_script: shim.is_in_script,
            may_wait_forever: true,
            is_single_command: true,
        }
    }

    /// The shim's call, if the step came from the shim.
    pub fn shim(&self) -> Option<&'a ShimCall> {
        self.shim
    }

    /// The shim's call, if the real docker is to run it as it was typed.
    pub fn passthrough(&self) -> Option<&'a ShimCall> {
        self.shim.filter(|shim| match shim.output {
            OutputMode::Passthrough | OutputMode::UsageError(_) => true,
            OutputMode::Terse | OutputMode::Full => false,
        })
    }

    /// The writer for output that goes out as it comes, or `None` where it is collected into one answer.
    pub fn stream_writer(&self, budget: TextSize) -> Option<StreamWriter> {
        let shim = self.shim.filter(|shim| shim.output != OutputMode::Terse)?;
        Some(shim.stream_writer(budget))
    }

    /// Whether a command asks for docker's own format, by a pipe or by a flag.
    pub fn wants_docker_text(&self, command: &Invocation) -> bool {
        use Flag::{Format, Pretty, Quiet, Services, Tree};
        self.is_piped
            || command
                .flags
                .has_any(&[Format, Quiet, Services, Pretty, Tree])
    }
}
