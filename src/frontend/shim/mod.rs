//! dtool under the name `docker` or `docker-compose`: one argv goes through the gate, and nobody is prompted.

pub mod background;
mod descriptors;
pub mod directory;
mod fed;
mod filters;
mod globals;
mod manual;
pub mod mark;
mod output_targets;
mod processes;
pub mod shell;
mod stdin;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::io::Errno;

use super::{agents, last_seen, terminal};
use crate::base::{Error, REFUSED, Result, private_file_options};
use crate::effect::{OutputTarget, OutputTargets};
use crate::engine::{Engine, docker_with};
use crate::gate::CommandSummary;
use crate::job::Reply;
use crate::services::mode::OutputMode;
use crate::session::{Dtool, ShimRequest};
use crate::syntax::{
    AboutVerb, ComposeVerb, Flag, Globals, Invocation, Operands, ParseError, Pipeline, Route, Verb,
    go_bool, quote,
};
use mark::Mark;

pub const NAMES: [&str; 2] = ["docker", "docker-compose"];
const SANDBOX_MARKS: [&str; 3] = [
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "SANDBOX_RUNTIME",
];

/// Returns the exit status.
pub fn main(program: &str, arguments: Vec<OsString>) -> i32 {
    last_seen::record_shim();
    let mark = Mark::current();
    let ears = output_targets::of_this_process(&mark);
    let reply = serve(program, arguments, &mark, ears).unwrap_or_else(|error| {
        let text = format!("dtool: {error}");
        (
            Reply {
                text,
                status: error.status(),
            },
            None,
        )
    });
    let (Reply { text, status }, killed_by) = reply;
    // A refusal is an error, unless nobody would hear it as one.
    let is_for_stdout = ears.stdout == OutputTarget::Reader
        && (status != REFUSED || ears.stderr != OutputTarget::Reader);
    let _ = match is_for_stdout {
        _ if text.is_empty() => Ok(()),
        true => writeln!(std::io::stdout(), "{text}"),
        false => writeln!(std::io::stderr(), "{text}"),
    };
    if let Some(signal) = killed_by {
        // Only a new program is free of this one's handlers.
        let _ = Command::new("/bin/sh")
            .args(["-c", &format!("kill -{signal} $$")])
            .exec();
    }
    status
}

/// With the signal that ended docker, if one did.
fn serve(
    program: &str,
    mut arguments: Vec<OsString>,
    mark: &Mark,
    ears: OutputTargets,
) -> Result<(Reply, Option<i32>)> {
    if processes::has_timed_out() {
        return Err(Error::failed(
            "lsof or ps did not answer, so it is unknown whether this pipe must be masked. \
             Run the command without the pipe, or give it to the docker_bash tool",
        ));
    }
    let words = Vec::from_iter(arguments.iter().map(|it| it.to_string_lossy().into_owned()));
    let globals = Globals::of(&words);
    globals::take_effect(&globals, program, &arguments, mark)?;
    let words = globals.command(program, &words);
    match words.as_slice() {
        _ if program == "docker" => {}
        // The plugin has no such flag.
        [_, only] if only == "--version" => arguments = vec!["compose".into(), "version".into()],
        _ => arguments.insert(globals.length, "compose".into()),
    }
    let dtool = Dtool::open_in_shell(&mark.settings())?;
    let record_refusal = |host: &str, error: &Error| {
        let subject = CommandSummary::new(host, &dtool.cwd, &quote(&words), Arc::default());
        dtool.gate.refuse(&subject, error);
    };
    let engine = dtool
        .hosts
        .selected(&mark.engine, &dtool.gate.policy)
        .inspect_err(|error| record_refusal("another host", error))?;
    let (mut command, usage) =
        parse(&words, &arguments).inspect_err(|error| record_refusal(&engine.host, error))?;
    let copies = descriptors::copy_to_files(&mut command)?;
    if !copies.is_empty() {
        arguments.truncate(globals.length);
        arguments.extend(command.argv().into_iter().map(OsString::from));
    }
    check_sandbox(&dtool, &engine, &command)?;
    let removes_orphans =
        std::env::var("COMPOSE_REMOVE_ORPHANS").is_ok_and(|it| go_bool(&it) == Some(true));
    if removes_orphans
        && command
            .verb
            .flag_specs()
            .iter()
            .any(|it| it.is_called(Flag::RemoveOrphans.into()))
    {
        command.flags.switch(Flag::RemoveOrphans);
    }
    let (input, config) = stdin::gather(&mut command, &dtool)
        .map_err(|error| Error::Failed(format!("cannot read the input: {error}")))?;
    let is_in_script = ears.stdout != OutputTarget::Reader
        || !mark.was_typed()
        || command.follows() && background::is_noted(&words);
    let step = Pipeline::alone(command, words, input, &dtool.cwd);
    let errand = ShimRequest::new(
        step,
        usage,
        arguments,
        ears,
        is_in_script,
        agents::agent_client().is_some(),
    );
    let call = errand.call.clone();
    if dtool.steps_aside(&errand, &engine) && config.is_none() && copies.is_empty() {
        return Err(Error::failed(docker_with(&call.argv)?.exec()));
    }
    let reply = terminal::on_runtime(false, async {
        let job = terminal::overhear(
            dtool.serve_shim(errand, engine),
            ears.stderr != OutputTarget::Program,
        );
        match call.output {
            // A shell goes on with its script unless the command dies of the signal.
            OutputMode::Terse => {
                let note = async {
                    let _ = call.killed_by.set(terminal::signalled().await);
                    std::future::pending().await
                };
                tokio::select! {
                    biased;
                    never = note => never,
                    reply = terminal::until_interrupted(&dtool, async { Ok(job.await) }) => reply,
                }
            }
            // Until docker has started, a signal simply ends the shim. Then it is docker's.
            _ => Ok(job.await),
        }
    })?;
    Ok((reply, call.killed_by.get().copied()))
}

/// The command that `words` mean, which are the typed `arguments` as text. Where docker is to word a
/// mistake in them, it is `help`, with dtool's own account of the mistake.
fn parse(words: &[String], arguments: &[OsString]) -> Result<(Invocation, Option<String>)> {
    let is_own_verb = words
        .get(1)
        .and_then(|word| Verb::named(word))
        .is_some_and(|verb| verb.route.is_dtool_verb());
    let command = match Invocation::parse_with(words, Some(&manual::Installed)) {
        Ok(command) => command,
        Err(ParseError::Usage(cause)) if !is_own_verb => {
            return Ok((Invocation::new(AboutVerb::Help), Some(cause)));
        }
        Err(error) => return Err(error.into()),
    };
    // A path that is no text would be judged under another name. Docker makes text of a program's arguments itself.
    let program_words = match command.verb.operands {
        Operands::ThenCommand(_) => command.operands.len(),
        Operands::Between(..) => 0,
    };
    let mut own_words = arguments.iter().rev().skip(program_words);
    if !command.is_read() && own_words.any(|word| word.to_str().is_none()) {
        return Err(Error::Denied(
            "an argument is not UTF-8, so dtool cannot tell which file it names".into(),
        ));
    }
    Ok((command, None))
}

/// A client's sandbox may keep the shim from the engine, or from the audit log. The MCP server runs outside it.
fn check_sandbox(dtool: &Dtool, engine: &Engine, command: &Invocation) -> Result<()> {
    let is_marked = SANDBOX_MARKS
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let is_its_doing = |error: std::io::Error| {
        matches!(
            Errno::from_io_error(&error),
            Some(Errno::PERM | Errno::ROFS)
        ) || is_marked && error.kind() != ErrorKind::ConnectionRefused
    };
    let needs_engine = !matches!(
        command.route(),
        Route::About(_) | Route::Compose(ComposeVerb::Config)
    );
    let is_cut_off = needs_engine
        && match engine.address().socket() {
            Some(socket) if is_marked => UnixStream::connect(socket).is_err_and(is_its_doing),
            // A filter on system calls refuses any path, and the engine need not be woken.
            Some(_) => UnixStream::connect("/dev/null").is_err_and(is_its_doing),
            None => std::env::var_os("CODEX_SANDBOX_NETWORK_DISABLED").is_some(),
        };
    let cannot_record = || {
        !command.is_read()
            && private_file_options()
                .append(true)
                .open(&dtool.gate.audit.file)
                .is_err_and(|it| it.kind() != ErrorKind::NotFound && is_its_doing(it))
    };
    match is_cut_off || cannot_record() {
        true => Err(Error::Denied("this shell's sandbox keeps it from Docker. Give the same command to the docker_bash tool.".into())),
        false => Ok(()),
    }
}
