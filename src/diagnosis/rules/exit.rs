//! Rules about how a container exited, and whether anyone meant it to.

use super::{Cause, Subject};
use crate::base::units::format_age;
use crate::base::{labelled, text_if};
use crate::diagnosis::{ContainerEvidence, ContainerExit, Listening};
use crate::model::{Container, ContainerConfig};
use crate::render::diagnosis::busy_port;
use crate::render::limits::exact_memory;

// A process that a signal ends has the exit code 128 plus the signal's number.
pub const EXIT_SIGKILL: i64 = 137;
pub const EXIT_SIGTERM: i64 = 143;
/// A server that exits sooner than this has not served anything.
const EARLY_EXIT_SECONDS: i64 = 10;
/// An OOM kill in a running container is not reported once it is this old.
const OOM_KILL_TTL_SECONDS: i64 = 3600;
/// Without arguments, these show a prompt, and exit at once if there is no terminal.
const INTERACTIVE_PROGRAMS: [&str; 7] = ["sh", "bash", "ash", "zsh", "node", "python", "python3"];

/// Whether `docker stop` or `docker kill` ended the container.
pub fn was_stopped(container: &ContainerEvidence) -> bool {
    let state = container.state();
    let was_requested = match container.events.last_exit {
        Some(exit) => exit.was_requested,
        // The engine has forgotten the events, so only the exit code is left. With a memory limit,
        // SIGKILL may have come from the OOM killer.
        None => {
            state.exit_code == EXIT_SIGTERM
                || (state.exit_code == EXIT_SIGKILL && container.host_config().memory == 0)
        }
    };
    state.status == "exited" && !state.oom_killed && state.error.is_empty() && was_requested
}

/// Finds a cause that the engine itself knows, and that makes the log irrelevant.
pub fn check_engine_state(subject: Subject<'_>) -> Option<Cause> {
    let container = subject.container;
    if container.state().status == "paused" {
        return Some(Cause::new(
            "it is frozen, and answers nothing",
            format!("docker unpause {}", container.name()),
        ));
    }
    if let Some(cause) = check_oom_kill(subject) {
        return Some(cause);
    }
    if container.is_up() {
        return None;
    }
    if let Some(script) = find_unquoted_script(container.config()) {
        let text = format!(
            "its shell runs only `{script}`, without the arguments: the script after -c is not quoted"
        );
        return Some(Cause::new(text, "put quotes around the whole script"));
    }
    check_port_conflict(subject)
}

fn check_oom_kill(subject: Subject<'_>) -> Option<Cause> {
    let Subject {
        evidence,
        container,
    } = subject;
    let has_oom_flag = container.state().oom_killed;
    let oom_exit = container
        .events
        .last_exit
        .filter(|exit| exit.is_oom && exit.exit_code != 0 && subject.has_bad_state());
    let seconds_since_kill = container
        .events
        .oom_kill
        .map(|time| evidence.seconds_since(time));

    let prefix = if !container.is_up() && (has_oom_flag || oom_exit.is_some()) {
        String::new()
    } else if let Some(seconds) = seconds_since_kill
        && seconds < OOM_KILL_TTL_SECONDS
        && container.is_up()
    {
        format!("{} ago a process was ", format_age(seconds))
    } else if let Some(ContainerExit { exit_code, .. }) = oom_exit {
        format!("its last run ended with exit {exit_code}: ")
    } else if has_oom_flag && seconds_since_kill.is_none() {
        "a process was ".into()
    } else {
        return None;
    };
    let next_step = match container.host_config().memory {
        0 => "free memory on the host, or make it use less",
        _ => "raise the limit, or make it use less",
    };
    let last_line = text_if(!container.is_up(), describe_last_log_line(container));
    Some(Cause::new(prefix + &describe_oom_kill(container), next_step).with_detail(last_line))
}

fn check_port_conflict(subject: Subject<'_>) -> Option<Cause> {
    let port = busy_port(&subject.container.state().error)?;
    let mut containers = subject.evidence.containers.iter();
    let holder = containers
        .find(|other| other.port_published_as(port).is_some())
        .map_or("probably a program outside Docker", ContainerEvidence::name);
    Some(Cause::new(
        format!("host port {port} is taken by {holder}"),
        "publish another port",
    ))
}

/// Returns `a` for a command such as `sh -c a b`, which runs only `a` and passes `b` as `$0`.
fn find_unquoted_script(config: &ContainerConfig) -> Option<&str> {
    let argv: Vec<&String> = config.entrypoint.iter().chain(&config.cmd).collect();
    argv.windows(4).find_map(|arguments| match arguments {
        [shell, flag, script, _]
            if shell.ends_with("sh") && *flag == "-c" && !script.contains([' ', '$']) =>
        {
            Some(script.as_str())
        }
        _ => None,
    })
}

/// Whether the container was restarted only because it failed at startup, and works by now.
///
/// `is_previous_error_resolved` says that the cause of its previous run's error is known to be gone.
pub fn has_recovered(container: &ContainerEvidence, is_previous_error_resolved: bool) -> bool {
    if !container.is_up() || container.is_unhealthy() {
        return false;
    }
    let log = &container.log;
    let listens = container
        .listening(0)
        .is_some_and(|listening| listening != Listening::Nowhere);
    let has_got_further = !log.previous_run_had_success && (log.has_success || listens);
    is_previous_error_resolved || has_got_further
}

/// Describes the state of a container that has failed without reporting any error.
pub fn describe_exit(container: &ContainerEvidence) -> Cause {
    let state = container.state();
    let text = match (state.status.as_str(), state.exit_code) {
        ("running", _) if container.events.last_exit.is_none() => {
            "it ended and was started again".into()
        }
        ("running", _) => describe_previous_exit(container),
        ("restarting", 0) => {
            "its command ends at once, and the restart policy starts it again".into()
        }
        (_, EXIT_SIGKILL) if container.host_config().memory > 0 => {
            format!("probably {}", describe_oom_kill(container))
        }
        ("dead", _) => "the engine could not remove it".into(),
        (_, code) => describe_exit_code(code).into(),
    };
    Cause::surface(text).with_detail(describe_last_log_line(container))
}

/// Says how the previous run ended. The text is empty unless the container was restarted and is up.
pub fn describe_previous_exit(container: &ContainerEvidence) -> String {
    let was_restarted = container.is_up() && container.inspect.restart_count > 0;
    match container.events.last_exit {
        Some(ContainerExit { exit_code, .. }) if was_restarted => {
            format!(
                "its last run ended with exit {exit_code}: {}",
                describe_exit_code(exit_code)
            )
        }
        _ => String::new(),
    }
}

/// The text is empty if the log could not be read.
pub fn describe_last_log_line(container: &ContainerEvidence) -> String {
    if container.log.unreadable.is_some() {
        return String::new();
    }
    match &container.log.last_record {
        Some(record) => labelled("last log line:", [&record.message]),
        None => "its log is empty".into(),
    }
}

/// Applies to a container that should have stayed up, but exited at once with code 0.
pub fn check_early_exit(subject: Subject<'_>) -> Option<Cause> {
    let container = subject.container;
    let state = container.state();
    let run_time = container
        .finished_at()
        .duration_since(container.started_at());
    let has_exited_early =
        state.status == "exited" && state.exit_code == 0 && run_time.as_secs() < EARLY_EXIT_SECONDS;
    if !has_exited_early || was_stopped(container) || is_awaited_job(subject) {
        return None;
    }
    let config = container.config();
    if find_unquoted_script(config).is_some() {
        return check_engine_state(subject);
    }

    let image = container.image.as_ref()?;
    let cause = match bare_interactive_program(config) {
        // It had a terminal, so its user has left it.
        Some(_) if config.tty => return None,
        Some(program) => Cause::new(
            format!("its command is a bare {program}, which ends at once with no terminal"),
            "give it a command that stays in the foreground, or a terminal (-it; tty: true)",
        ),
        None => {
            let port = server_port(&container.inspect, &image.config)?;
            Cause::new(
                format!("it ended without answering on its port {port}"),
                "a server must stay in the foreground, and not run as a daemon",
            )
        }
    };
    Some(cause.with_detail(describe_last_log_line(container)))
}

/// Whether another service waits for this one to complete.
fn is_awaited_job(subject: Subject<'_>) -> bool {
    let service = subject.container.host_name();
    subject.peers().iter().any(|peer| {
        let mut dependencies = peer.labels().dependencies();
        dependencies
            .any(|(name, condition)| name == service && condition.starts_with("service_completed"))
    })
}

/// Returns the program's name if the command is just a shell or an interpreter with no arguments.
fn bare_interactive_program(config: &ContainerConfig) -> Option<&str> {
    let [command] = config.cmd.as_slice() else {
        return None;
    };
    command
        .rsplit('/')
        .next()
        .filter(|program| INTERACTIVE_PROGRAMS.contains(program))
}

/// Returns the port that shows a container to be a server, or `None` if it seems to be a job.
///
/// A port of the image counts only if the container runs the image's server. A job that uses a
/// server's image inherits its ports too, but runs another program.
pub fn server_port(container: &Container, image: &ContainerConfig) -> Option<String> {
    let config = &container.config;
    let published = container.host_config.port_bindings.keys();
    let added = config
        .exposed_ports
        .keys()
        .filter(|port| !image.exposed_ports.contains_key(*port));
    let port = match published.chain(added).next() {
        Some(port) => port,
        None if runs_image_command(config, image) => config.exposed_ports.keys().next()?,
        None => return None,
    };
    Some(port.trim_end_matches("/tcp").into())
}

/// Whether the container's command is the image's, or contains all of its words up to the first option.
fn runs_image_command(config: &ContainerConfig, image: &ContainerConfig) -> bool {
    if config.argv() == image.argv() {
        return true;
    }
    let command_line = config.argv().join(" ");
    let is_in_command_line = |word: &String| {
        let file_name = word.rsplit('/').next();
        command_line
            .split([' ', '/', ';'])
            .any(|part| Some(part) == file_name)
    };
    let mut image_words = image.cmd.iter().take_while(|word| !word.starts_with('-'));
    !image.cmd.is_empty() && image_words.all(is_in_command_line)
}

/// Returns a phrase such as `killed at its memory limit of 64m`.
pub fn describe_oom_kill(container: &ContainerEvidence) -> String {
    match container.host_config().memory {
        0 => "killed when the host ran out of memory".into(),
        limit => format!("killed at its memory limit of {}", exact_memory(limit)),
    }
}

fn describe_exit_code(code: i64) -> &'static str {
    match code {
        0 => "its command finished",
        126 => "its command cannot be executed",
        127 => "its command was not found",
        130 => "interrupted by SIGINT",
        132 => "illegal instruction",
        134 => "aborted by SIGABRT",
        135 => "bus error",
        EXIT_SIGKILL => "killed by SIGKILL",
        139 => "segmentation fault",
        EXIT_SIGTERM => "stopped by SIGTERM",
        255 => "its program failed, or the engine stopped under it",
        _ => "its program failed",
    }
}
