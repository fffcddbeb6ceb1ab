//! Commands whose answer is a program's own output. None of them can hang the caller.

mod exec;
mod screen;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::Work;
use super::compose::vouch_for_project;
use super::run::{Made, keeps_running, launch};
use super::transcript::{INTERRUPTED, explain, interruption, with_progress};
use crate::answer::Output;
use crate::answer::render::build;
use crate::base::{Result, prefix, random_handle, when};
use crate::call::Call;
use crate::engine::cli::{Cli, Ended};
use crate::gate::policy::Limit;
use crate::syntax::Invocation;
pub use exec::exec;
use screen::Screen;

/// There is no terminal to give, and no input.
const TERMINAL_FLAGS: [&str; 3] = ["tty", "interactive", "no-TTY"];
const SHELLS: [&str; 4] = ["sh", "bash", "ash", "zsh"];
const POLL: Duration = Duration::from_millis(250);

/// When the wait for a program starts. A pull or a build before that has the time of any long work.
#[derive(Clone, Copy)]
pub enum Begins<'a> {
    AtOnce,
    WithOutput,
    /// With output, or once this container exists.
    With(&'a Made),
}

/// Streams a command's output, less docker's own progress, for as long as the policy waits.
pub async fn attach(
    work: Work<'_>,
    command: &Invocation,
    begins: Begins<'_>,
    out: &mut Output,
) -> Result<Ended> {
    let (call, mut command) = (work.call, command.clone());
    learn_variables(call).await;
    out.remask(call.engine.masker());
    let wants_a_prompt = wants_a_prompt(&command);
    command.flags.remove(&TERMINAL_FLAGS);
    let patience = call.policy.time(Limit::WaitSeconds);
    let cli = Cli {
        deadline: patience.saturating_add(call.policy.time(Limit::WorkSeconds)),
        ..call.cli(&command).await?
    };
    let mut screen = Screen::new(&command, call.is_piped);
    let (lines, has_begun) = (
        AtomicUsize::new(0),
        AtomicBool::new(matches!(begins, Begins::AtOnce)),
    );
    let mut take = |stream, line: &str| {
        let flow = screen.take(stream, line, out);
        lines.store(screen.lines, Relaxed);
        has_begun.fetch_or(screen.lines > 0 || screen.is_attached, Relaxed);
        flow
    };
    let stop = call.caller.cancel.child_token();
    let clock = async {
        while !has_begun.load(Relaxed) {
            tokio::time::sleep(POLL).await;
            if let Begins::With(made) = begins {
                // An engine that does not answer is no reason to wait longer.
                has_begun.fetch_or(!matches!(made.find(call).await, Ok(None)), Relaxed);
            }
        }
        tokio::time::sleep(patience).await;
        stop.cancel();
        std::future::pending().await
    };
    let latest = || match has_begun.load(Relaxed) {
        true => format!("running, {} lines so far", lines.load(Relaxed)),
        false => "preparing the container".into(),
    };
    let running = call
        .engine
        .change_with_cli(work.cleared, &cli, &stop, &mut take);
    let ended = tokio::select! {
        ended = with_progress(call.caller, latest, running) => ended?,
        never = clock => never,
    };
    screen.flush(out);
    match ended {
        Ended::Cancelled if !call.caller.cancel.is_cancelled() => return Ok(Ended::TimedOut(patience)),
        Ended::Exited(0) if wants_a_prompt && screen.lines == 0 => out.note(
            "there is no terminal or input here, so it ended at once; give the command itself, as in sh -c 'ls /'",
        ),
        _ => {}
    }
    if !call.is_piped {
        report_refusal(call, &screen, ended, out).await;
    }
    Ok(ended)
}

/// The program is about to get its image's variables, and no container has shown them yet.
async fn learn_variables(call: &Call<'_>) {
    let engine = call.engine;
    // Docker itself says best what is wrong with an image's name.
    if call.command.verb.name() == "run"
        && let Ok(Some(image)) = engine.image_if_any(call.command.operand(0)).await
    {
        engine.learn_variables(&image.config.env);
    }
}

/// `-it` with a bare shell, or with the image's own command.
fn wants_a_prompt(command: &Invocation) -> bool {
    let is_shell =
        |program: &String| SHELLS.contains(&program.rsplit('/').next().unwrap_or_default());
    match command.operands.get(1..).unwrap_or_default() {
        _ if command.flags.has("detach") => false,
        [] => command.flags.has("interactive"),
        [program] => is_shell(program),
        _ => false,
    }
}

/// Says why docker never got to run the program, if so.
async fn report_refusal(call: &Call<'_>, screen: &Screen, ended: Ended, out: &mut Output) {
    let status = match ended {
        Ended::Exited(status) => status,
        _ => INTERRUPTED,
    };
    let built = screen.masked_build(out);
    let built: Vec<&str> = built.iter().map(String::as_str).collect();
    if let Some(failure) = build::failure(&built, |step| out.keep(step, status)) {
        out.complain(failure);
    }
    if !screen.complaint.is_empty() {
        out.complain(explain(call, &screen.complaint).await);
    }
}

/// The status, after saying what an interrupted command leaves behind.
pub fn conclude(ended: Ended, left: &str, out: &mut Output) -> i32 {
    match ended {
        Ended::Exited(status) => status,
        Ended::Unwanted => {
            out.note(left);
            0
        }
        _ => {
            out.note(format!("{}; {left}", interruption(ended)));
            INTERRUPTED
        }
    }
}

pub async fn start(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let mut command = work.plan.command.clone();
    let ids = work
        .plan
        .containers
        .iter()
        .map(|container| container.id.clone());
    command.operands = ids.collect();
    let ended = attach(work, &command, Begins::AtOnce, out).await?;
    let left = match work
        .call
        .engine
        .container_if_any(command.operand(0))
        .await?
    {
        Some(container) if container.state.running => keeps_running(&container),
        _ => when(ended != Ended::Unwanted, "the container has ended"),
    };
    Ok(conclude(ended, &left, out))
}

pub async fn compose_run(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    let project = &call.project().await?.name;
    // The name that compose would make up, chosen here so that the container can be found.
    let fresh = format!(
        "{project}-{}-run-{}",
        command.operand(0),
        prefix(&random_handle(), 12)
    );
    let name = command.flags.value("name").map_or(fresh, str::to_owned);
    command.flags.set("name", &name);
    let made = match call.engine.container_if_any(&name).await? {
        Some(_) => Made::Nothing,
        None => Made::Named(name),
    };
    let before = call.engine.project_containers(project).await?;
    let status = launch(work, &command, &made, out).await?;
    vouch_for_project(work, &before).await?;
    Ok(status)
}
