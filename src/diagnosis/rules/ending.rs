//! How a container ended, and whether anyone meant it to.

use super::{Cause, Depth, Suspect};
use crate::base::units::age;
use crate::base::{labelled, text_if};
use crate::diagnosis::{ContainerEvidence, ContainerExit, Listening};
use crate::model::{Container, ContainerConfig};
use crate::render::diagnosis::busy_port;
use crate::render::limits::exact_memory;

const SIGKILL: i64 = 137;
const SIGTERM: i64 = 143;
/// A server that ends sooner than this has not served.
const AT_ONCE_SECONDS: i64 = 10;
/// A process that was killed for memory longer ago is history.
const OOM_SECONDS: i64 = 3600;
const SHELLS: [&str; 7] = ["sh", "bash", "ash", "zsh", "node", "python", "python3"];

/// By `stop` or `kill`. The engine forgets its events, and then only the exit code tells.
pub fn was_stopped(dossier: &ContainerEvidence) -> bool {
    let (state, host) = (&dossier.container.state, &dossier.container.host_config);
    let is_told = || state.exit_code == SIGTERM || state.exit_code == SIGKILL && host.memory == 0;
    let was_ordered = dossier
        .past
        .ending
        .map_or_else(is_told, |it| it.was_ordered);
    state.status == "exited" && !state.oom_killed && state.error.is_empty() && was_ordered
}

/// A cause that the engine itself knows, and that makes the log beside the point.
pub fn evident(suspect: Suspect<'_>) -> Option<Cause> {
    let Suspect { inquest, dossier } = suspect;
    let (container, name) = (&dossier.container, dossier.name());
    let (state, past) = (&container.state, &dossier.past);
    let oom = |whom: String| {
        let next = match container.host_config.memory {
            0 => "free memory on the host, or make it use less",
            _ => "raise the limit, or make it use less",
        };
        let evidence = vec![text_if(!dossier.is_up(), last_line(dossier))];
        Some(Cause {
            evidence,
            ..Cause::new(whom + &oom_kill(container), next)
        })
    };
    let ended_by_oom = past
        .ending
        .filter(|it| it.is_oom && it.exit_code != 0 && suspect.is_wrong());
    let kill_age = past.oom_kill.map(|it| inquest.age(it));
    if state.status == "paused" {
        Some(Cause::new(
            "it is frozen, and answers nothing",
            format!("docker unpause {name}"),
        ))
    } else if !dossier.is_up() && (state.oom_killed || ended_by_oom.is_some()) {
        oom(String::new())
    } else if let Some(seconds) = kill_age.filter(|it| *it < OOM_SECONDS && dossier.is_up()) {
        oom(format!("{} ago a process was ", age(seconds)))
    } else if state.oom_killed && kill_age.is_none() && ended_by_oom.is_none() {
        oom("a process was ".into())
    } else if let Some(ContainerExit { exit_code, .. }) = ended_by_oom {
        oom(format!("its last run ended with exit {exit_code}: "))
    } else if let Some(script) = unquoted_script(container).filter(|_| !dossier.is_up()) {
        let text = format!(
            "its shell runs only `{script}`, without the arguments: the script after -c is not quoted"
        );
        Some(Cause::new(text, "put quotes around the whole script"))
    } else {
        let port = busy_port(&state.error).filter(|_| !dossier.is_up())?;
        let mut others = inquest.containers.iter();
        let holder = others.find(|it| it.published().iter().any(|it| it.1 == port));
        let holder = holder.map_or("probably a program outside Docker", ContainerEvidence::name);
        Some(Cause::new(
            format!("host port {port} is taken by {holder}"),
            "publish another port",
        ))
    }
}

/// `sh -c a b` runs `a`, and only names the shell `b`.
fn unquoted_script(container: &Container) -> Option<&str> {
    let argv = Vec::from_iter(
        container
            .config
            .entrypoint
            .iter()
            .chain(&container.config.cmd),
    );
    argv.windows(4).find_map(|words| match words {
        [shell, flag, script, _]
            if shell.ends_with("sh") && *flag == "-c" && !script.contains([' ', '$']) =>
        {
            Some(script.as_str())
        }
        _ => None,
    })
}

/// It was restarted because it failed as it started, and has now got going.
pub fn has_recovered(suspect: Suspect<'_>, is_mended: bool) -> bool {
    let (dossier, log) = (suspect.dossier, &suspect.dossier.log);
    let listens = dossier
        .listening(0)
        .is_some_and(|it| it != Listening::Nowhere);
    let is_sound = dossier.is_up() && dossier.container.state.health.status != "unhealthy";
    is_sound && (is_mended || !log.had_served && (log.has_served || listens))
}

/// Of a container that is down and names no error.
pub fn plain(suspect: Suspect<'_>) -> Cause {
    let (dossier, container) = (suspect.dossier, &suspect.dossier.container);
    let text = match (container.state.status.as_str(), container.state.exit_code) {
        ("running", _) if dossier.past.ending.is_none() => "it ended and was started again".into(),
        ("running", _) => last_run(dossier),
        ("restarting", 0) => {
            "its command ends at once, and the restart policy starts it again".into()
        }
        (_, SIGKILL) if container.host_config.memory > 0 => {
            format!("probably {}", oom_kill(container))
        }
        ("dead", _) => "the engine could not remove it".into(),
        (_, code) => exit_meaning(code).into(),
    };
    Cause {
        evidence: vec![last_line(dossier)],
        ..Cause::new(text, "").at(Depth::Surface)
    }
}

/// For a container that is up again.
pub fn last_run(dossier: &ContainerEvidence) -> String {
    let is_restarted = dossier.is_up() && dossier.container.restart_count > 0;
    let Some(ContainerExit { exit_code, .. }) = dossier.past.ending.filter(|_| is_restarted) else {
        return String::new();
    };
    format!(
        "its last run ended with exit {exit_code}: {}",
        exit_meaning(exit_code)
    )
}

pub fn last_line(dossier: &ContainerEvidence) -> String {
    match (&dossier.log.unread, &dossier.log.last) {
        (Some(_), _) => String::new(),
        (_, Some(last)) => labelled("last log line:", [&last.message]),
        (_, None) => "its log is empty".into(),
    }
}

/// What should have stayed up, but ended at once as if all were well.
pub fn desertion(suspect: Suspect<'_>) -> Option<Cause> {
    let Suspect { inquest, dossier } = suspect;
    let (container, service) = (&dossier.container, dossier.host_name());
    let lasted = dossier
        .finished()
        .duration_since(dossier.started())
        .as_secs();
    let has_ended = container.state.status == "exited" && container.state.exit_code == 0;
    if !has_ended || lasted >= AT_ONCE_SECONDS || was_stopped(dossier) {
        return None;
    }
    let waits_for_end = |peer: &&ContainerEvidence| {
        let mut wanted = peer.container.config.labels.dependencies();
        wanted
            .any(|(name, condition)| name == service && condition.starts_with("service_completed"))
    };
    if inquest.peers(dossier).iter().any(waits_for_end) {
        return None;
    }
    if unquoted_script(container).is_some() {
        return evident(suspect);
    }
    let program = container
        .config
        .cmd
        .first()
        .map(|it| it.rsplit('/').next().unwrap_or(it));
    let is_prompt =
        container.config.cmd.len() == 1 && program.is_some_and(|it| SHELLS.contains(&it));
    let cause = match deserted_port(container, &dossier.image.as_ref()?.config) {
        // One that had a terminal was left by its user.
        _ if is_prompt && container.config.tty => return None,
        _ if is_prompt => Cause::new(
            format!(
                "its command is a bare {}, which ends at once with no terminal",
                program?
            ),
            "give it a command that stays in the foreground, or a terminal (-it; tty: true)",
        ),
        Some(port) => Cause::new(
            format!("it ended without answering on its port {port}"),
            "a server must stay in the foreground, and not run as a daemon",
        ),
        None => return None,
    };
    Some(Cause {
        evidence: vec![last_line(dossier)],
        ..cause
    })
}

/// The port that shows a container to be a server. A job that borrows a server's image inherits its port, but runs another program.
pub fn deserted_port(container: &Container, image: &ContainerConfig) -> Option<String> {
    let config = &container.config;
    let mut own = (container.host_config.port_bindings.keys())
        .chain((config.exposed_ports.keys()).filter(|it| !image.exposed_ports.contains_key(*it)));
    let argv = config.argv().join(" ");
    let is_run = |word: &String| {
        let name = word.rsplit('/').next();
        argv.split([' ', '/', ';']).any(|it| Some(it) == name)
    };
    let mut server = image.cmd.iter().take_while(|word| !word.starts_with('-'));
    let runs_the_server =
        config.argv() == image.argv() || !image.cmd.is_empty() && server.all(is_run);
    let inherited = config
        .exposed_ports
        .keys()
        .next()
        .filter(|_| runs_the_server);
    Some(own.next().or(inherited)?.trim_end_matches("/tcp").into())
}

pub fn oom_kill(container: &Container) -> String {
    match container.host_config.memory {
        0 => "killed when the host ran out of memory".into(),
        limit => format!("killed at its memory limit of {}", exact_memory(limit)),
    }
}

fn exit_meaning(code: i64) -> &'static str {
    match code {
        0 => "its command finished",
        126 => "its command cannot be executed",
        127 => "its command was not found",
        130 => "interrupted by SIGINT",
        132 => "illegal instruction",
        134 => "aborted by SIGABRT",
        135 => "bus error",
        SIGKILL => "killed by SIGKILL",
        139 => "segmentation fault",
        SIGTERM => "stopped by SIGTERM",
        255 => "its program failed, or the engine stopped under it",
        _ => "its program failed",
    }
}
