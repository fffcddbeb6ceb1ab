//! An engine's complaint, put so that the next step is plain.

use crate::base::join_lines;
use crate::engine::Query;
use crate::render::diagnosis::{busy_port, engine_cause};
use crate::services::containers::name_conflict;
use crate::services::docker_cli::CliContext;

/// Short, and with the container that is in the way.
pub async fn explain(ctx: CliContext<'_>, complaint: &str) -> String {
    let complaint = join_lines(
        complaint
            .lines()
            .map(|line| engine_cause(line.trim_start_matches("docker: ")).to_owned()),
    );
    if let Some((_, rest)) = complaint.split_once("The container name \"") {
        let name = rest
            .split('"')
            .next()
            .unwrap_or_default()
            .trim_start_matches('/');
        let holder = ctx.engine.container_if_any(name).await.ok().flatten();
        return name_conflict(ctx.command, name, holder.as_ref());
    }
    let Some(port) = busy_port(&complaint) else {
        return complaint;
    };
    let Ok(running) = ctx.engine.containers(&Query::default()).await else {
        return complaint;
    };
    let holder = running.iter().find(|container| {
        container
            .ports
            .iter()
            .any(|published| published.public_port == port)
    });
    let holder = holder.map_or("a program outside Docker".into(), |container| {
        format!("container {}", container.name())
    });
    format!("port {port} is already in use by {holder}; publish another port")
}
