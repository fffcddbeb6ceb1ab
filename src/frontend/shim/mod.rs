//! The shim: dtool started under the name `docker` or `docker-compose`, through a symlink on the PATH.
//!
//! It takes one argv through the gate, and never shows a prompt itself. Unlike the MCP server, it does
//! not see the whole line. So it works out from its streams and from the process table where its output
//! goes, and whether the agent typed the command or a script ran it.
//!
//! The *reader* is whoever reads the shell's output: the agent, or a person at a terminal. Only a
//! reader gets dtool's terse answer. A pipe, a file or `$(…)` gets the real docker's output.

pub mod background;
mod client_sandbox;
mod descriptors;
pub mod directory;
mod docker_help;
mod filters;
mod global_flags;
mod output_targets;
mod pipe_reader;
pub mod processes;
pub mod shell;
pub mod shell_info;
mod stdin;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use super::{agents, last_seen, session_id, terminal};
use crate::base::{Error, REFUSED_STATUS, Result};
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::{Engine, docker_command};
use crate::gate::CommandSummary;
use crate::job::Reply;
use crate::services::mode::OutputMode;
use crate::session::{Dtool, ShimRequest};
use crate::syntax::{
    Flag, GlobalFlags, Invocation, MetaVerb, Operands, ParseError, Pipeline, Verb, go_bool, quote,
};
use docker_help::DockerHelp;
use shell_info::ShellInfo;

/// The names under which the dtool binary acts as the shim.
pub const NAMES: [&str; 2] = ["docker", "docker-compose"];

/// How a command ended.
struct Outcome {
    reply: Reply,
    /// The signal that ended the command, if one did.
    killed_by: Option<i32>,
}

struct ParsedCommand {
    command: Invocation,
    /// What is wrong with the arguments, if dtool leaves it to docker to report that. `command` is then `help`.
    usage_error: Option<String>,
}

/// Runs one command, prints its reply, and returns the exit status. `program` is one of [`NAMES`].
pub fn main(program: &str, arguments: Vec<OsString>) -> i32 {
    last_seen::record_shim();
    let shell_info = ShellInfo::inherited_or_default();
    let targets = output_targets::detect(&shell_info);
    let outcome = run(program, arguments, &shell_info, targets).unwrap_or_else(|error| Outcome {
        reply: Reply {
            text: format!("dtool: {error}"),
            status: error.status(),
        },
        killed_by: None,
    });
    print_reply(&outcome.reply, targets);
    if let Some(signal) = outcome.killed_by {
        die_from_signal(signal);
    }
    outcome.reply.status
}

/// Prints to stdout only if that leads to the reader. A refusal is an error, and so goes to stderr
/// unless the reader would miss it there.
fn print_reply(reply: &Reply, targets: OutputTargets) {
    if reply.text.is_empty() {
        return;
    }
    let prefers_stderr = reply.status == REFUSED_STATUS && targets.stderr == OutputTarget::Reader;
    let _ = if targets.stdout == OutputTarget::Reader && !prefers_stderr {
        writeln!(std::io::stdout(), "{}", reply.text)
    } else {
        writeln!(std::io::stderr(), "{}", reply.text)
    };
}

/// Ends this process with a signal, for which it may have a handler. Only `exec` resets that handler.
fn die_from_signal(signal: i32) {
    let _ = Command::new("/bin/sh")
        .args(["-c", &format!("kill -{signal} $$")])
        .exec();
}

/// Does not return if the real docker takes this process over, or if the shim restarts to apply a
/// global flag.
fn run(
    program: &str,
    arguments: Vec<OsString>,
    shell_info: &ShellInfo,
    targets: OutputTargets,
) -> Result<Outcome> {
    check_process_lookup()?;
    let text_arguments: Vec<String> = arguments
        .iter()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let globals = GlobalFlags::of(&text_arguments);
    global_flags::restart_with_variables(&globals, program, &arguments, shell_info)?;
    // dtool judges `argv`, which is text and has no global flags. The real docker gets `docker_arguments`.
    let argv = globals.command(program, &text_arguments);
    let mut docker_arguments = arguments_for_docker(program, arguments, &argv, &globals);

    let dtool = Dtool::open_in_shell(&shell_info.settings())?;
    let engine = dtool
        .hosts
        .selected(&shell_info.local_engine_hash, &dtool.gate.policy)
        .inspect_err(|error| audit_refusal(&dtool, "another host", &argv, error))?;
    let ParsedCommand {
        mut command,
        usage_error,
    } = parse(&argv, &docker_arguments)
        .inspect_err(|error| audit_refusal(&dtool, &engine.host, &argv, error))?;

    // Temporary files are deleted when their paths are dropped, at the end of this function.
    let descriptor_copies = descriptors::copy_to_files(&mut command)?;
    if !descriptor_copies.is_empty() {
        docker_arguments.truncate(globals.length);
        docker_arguments.extend(command.argv().into_iter().map(OsString::from));
    }
    client_sandbox::check_access(&dtool, &engine, &command)?;
    apply_remove_orphans_variable(&mut command);
    let stdin = stdin::prepare(&mut command, &dtool)
        .map_err(|error| Error::Failed(format!("cannot read the input: {error}")))?;
    let has_temporary_files = stdin.compose_file.is_some() || !descriptor_copies.is_empty();

    let is_in_script = targets.stdout != OutputTarget::Reader
        || !shell_info.is_command_typed()
        || (command.follows() && background::is_recorded(&argv));
    let is_for_agent = agents::agent_client().is_some();
    let step = Pipeline::from_command(command, argv, stdin.input, &dtool.cwd);
    let request = ShimRequest::new(
        step,
        usage_error,
        docker_arguments,
        targets,
        is_in_script,
        is_for_agent,
    );
    if dtool.can_exec_docker(&request, &engine) && !has_temporary_files {
        let exec_error = docker_command(&request.call.argv)?.exec();
        return Err(Error::failed(exec_error));
    }
    run_job(&dtool, request, engine, targets)
}

/// Fails if the output targets are unknown, because a program that lists processes has timed out.
fn check_process_lookup() -> Result<()> {
    if processes::has_timed_out() {
        return Err(Error::failed(
            "lsof or ps did not answer, so it is unknown whether this pipe must be masked. \
             Run the command without the pipe, or give it to the docker_bash tool",
        ));
    }
    Ok(())
}

/// Turns the arguments of `docker-compose` into those of `docker compose`. Those of `docker` stay as they are.
fn arguments_for_docker(
    program: &str,
    mut arguments: Vec<OsString>,
    argv: &[String],
    globals: &GlobalFlags,
) -> Vec<OsString> {
    if program == "docker" {
        return arguments;
    }
    // The Compose plugin has no such flag.
    if matches!(argv, [_, flag] if flag == "--version") {
        return vec!["compose".into(), "version".into()];
    }
    arguments.insert(globals.length, "compose".into());
    arguments
}

/// Writes a command that was refused before it reached the gate to the audit log.
fn audit_refusal(dtool: &Arc<Dtool>, host: &str, argv: &[String], error: &Error) {
    let session = dtool.session().with_id(session_id::current());
    let summary = CommandSummary::new(
        &session.agent,
        host,
        &dtool.cwd,
        &quote(argv),
        Arc::default(),
    );
    dtool.gate.refuse(&summary, error);
}

/// Parses `argv`, which is the `raw_arguments` converted to text.
///
/// Fails if that conversion may have changed a path, which the gate would then judge under another name.
fn parse(argv: &[String], raw_arguments: &[OsString]) -> Result<ParsedCommand> {
    let is_dtool_verb = argv
        .get(1)
        .and_then(|name| Verb::named(name))
        .is_some_and(|verb| verb.route.is_dtool_verb());
    let command = match Invocation::parse_with(argv, Some(&DockerHelp)) {
        Ok(command) => command,
        Err(ParseError::Usage(cause)) if !is_dtool_verb => {
            return Ok(ParsedCommand {
                command: Invocation::new(MetaVerb::Help),
                usage_error: Some(cause),
            });
        }
        Err(error) => return Err(error.into()),
    };
    // The arguments for a program in a container need no check, since docker converts them to text too.
    let unchecked_count = match command.verb.operands {
        Operands::ThenCommand(_) => command.operands.len(),
        Operands::Between(..) => 0,
    };
    let mut checked_arguments = raw_arguments.iter().rev().skip(unchecked_count);
    if !command.is_read() && checked_arguments.any(|argument| argument.to_str().is_none()) {
        return Err(Error::Denied(
            "an argument is not UTF-8, so dtool cannot tell which file it names".into(),
        ));
    }
    Ok(ParsedCommand {
        command,
        usage_error: None,
    })
}

/// Compose takes `COMPOSE_REMOVE_ORPHANS` as `--remove-orphans`, so the gate must see that flag.
fn apply_remove_orphans_variable(command: &mut Invocation) {
    let is_set =
        std::env::var("COMPOSE_REMOVE_ORPHANS").is_ok_and(|value| go_bool(&value) == Some(true));
    if !is_set {
        return;
    }
    let flag_specs = command.verb.flag_specs();
    if flag_specs
        .iter()
        .any(|spec| spec.has_name(Flag::RemoveOrphans.into()))
    {
        command.flags.switch(Flag::RemoveOrphans);
    }
}

/// Takes the request through the gate, and runs it to its end.
fn run_job(
    dtool: &Arc<Dtool>,
    request: ShimRequest,
    engine: Arc<Engine>,
    targets: OutputTargets,
) -> Result<Outcome> {
    let call = request.call.clone();
    let is_stderr_read = targets.stderr != OutputTarget::Program;
    let reply = terminal::block_on(false, async {
        let job = dtool.serve_shim(request, engine, session_id::current());
        let job = terminal::run_without_prompt(job, is_stderr_read);
        if call.output != OutputMode::Terse {
            // Until docker has started, a signal simply ends the shim. After that, docker handles it.
            return Ok(job.await);
        }
        // The shim handles the signal here. But a shell goes on with its script unless the command
        // dies from the signal, so `main` raises it again.
        let record_signal = async {
            let _ = call.killed_by.set(terminal::wait_for_signal().await);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = record_signal => never,
            reply = terminal::until_interrupted(dtool, async { Ok(job.await) }) => reply,
        }
    })?;
    Ok(Outcome {
        reply,
        killed_by: call.killed_by.get().copied(),
    })
}
