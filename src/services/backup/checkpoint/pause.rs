//! Pauses containers for the last round of a checkpoint.

use crate::base::{Error, Result, labelled, run_blocking};
use crate::engine::cleanup::CleanupTask;
use crate::model::Container;
use crate::services::backup::writer::BackupWriter;

/// Runs `work` while those of the containers that still run are paused.
pub(super) async fn while_paused<T>(
    writer: &BackupWriter<'_>,
    containers: &[Container],
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let ctx = writer.ctx;
    let trash = ctx.state.trash.clone();
    // Without this lock, a container that another dtool has paused could resume during the work.
    let lock = run_blocking(move || trash.lock("pause")).await?;
    let _lock = lock.map_err(Error::failed)?;

    let mut tasks = Vec::new();
    let pause_and_work = async {
        for container in containers {
            if is_running(writer, container).await? {
                tasks.push(CleanupTask::Unpause(container.id.clone()));
                pause(writer, container).await?;
            }
        }
        work.await
    };
    let result = pause_and_work.await;

    let is_ours = |task: &CleanupTask| tasks.contains(task);
    if !ctx.engine.run_cleanup(&ctx.state.cleanup, is_ours).await {
        return Err(Error::Unreachable(labelled(
            "the engine does not answer, and these may still be paused:",
            containers.iter().map(Container::name),
        )));
    }
    result
}

/// Succeeds without pausing if the container has stopped in the meantime.
async fn pause(writer: &BackupWriter<'_>, container: &Container) -> Result<()> {
    let ctx = writer.ctx;
    let cleanup = &ctx.state.cleanup;
    match ctx
        .engine
        .pause_for_backup(writer.plan, container, cleanup)
        .await
    {
        Ok(()) => ctx.state.record_pause(container),
        Err(error) if is_running(writer, container).await? => return Err(error),
        Err(_) => {}
    }
    Ok(())
}

async fn is_running(writer: &BackupWriter<'_>, container: &Container) -> Result<bool> {
    let current = writer.ctx.engine.container_if_any(&container.id).await?;
    Ok(current.is_some_and(|current| current.state.status == "running"))
}
