//! Shortens an error from the engine, and adds what the agent needs for its next step.

use crate::base::join_lines;
use crate::engine::Query;
use crate::render::diagnosis::{busy_port, engine_cause};
use crate::services::containers::name_conflict;
use crate::services::docker_cli::CliContext;

/// Returns the cause of an engine's error. For a name or a port that is taken, says who has it.
pub async fn explain_error(ctx: CliContext<'_>, message: &str) -> String {
    let causes = message
        .lines()
        .map(|line| engine_cause(line.trim_start_matches("docker: ")).to_owned());
    let cause = join_lines(causes);

    if let Some(name) = conflicting_name(&cause) {
        let existing = ctx.engine.container_if_any(name).await.ok().flatten();
        return name_conflict(ctx.command, name, existing.as_ref());
    }
    if let Some(port) = busy_port(&cause)
        && let Ok(running) = ctx.engine.containers(&Query::default()).await
    {
        let publisher = running.iter().find(|container| {
            let mut published = container.ports.iter();
            published.any(|published| published.public_port == port)
        });
        let user = match publisher {
            Some(container) => format!("container {}", container.name()),
            None => "a program outside Docker".into(),
        };
        return format!("port {port} is already in use by {user}; publish another port");
    }
    cause
}

/// Returns the name in the engine's `The container name "/web" is already in use`.
fn conflicting_name(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("The container name \"")?;
    let name = rest.split('"').next()?;
    Some(name.trim_start_matches('/'))
}
