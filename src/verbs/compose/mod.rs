//! The compose verbs that use a project's whole configuration: `up`, `create`, `run` and `config`.
//!
//! The first three create containers. Their plan finds how the services leave the sandbox, which
//! containers compose would replace ([`recreate`]), and who would write to existing volumes
//! ([`volume_writers`]). Compose itself then makes the change.

mod changes;
mod config;
mod recreate;
mod replacement_volumes;
mod up;
mod volume_writers;

use std::collections::BTreeSet;

use super::run::NewContainer;
use super::{CommandContext, Execute, Executor};
use crate::base::{Result, byte_prefix, random_id};
use crate::effect::{
    BackupPurpose, ContainerRef, Effect, PlanBuilder, build_requests, service_requests,
};
use crate::engine::Project;
use crate::gate::ClearedActions;
use crate::model::ContainerSummary;
use crate::output::Output;
use crate::services::compose::escapes;
use crate::services::docker_cli::RealDocker;
use crate::services::volume_owners::VolumeWrite;
use crate::syntax::{ComposeVerb, Flag};
use up::UpMode;

/// The length of the random part in the name of a `compose run` container.
const RUN_SUFFIX_LENGTH: usize = 12;

/// A planned `compose up`, `compose create` or `compose run`.
struct ComposeStart {
    kind: StartKind,
    /// The services that it brings up. For `run`, those are the dependencies.
    services: Vec<String>,
    volume_writes: Vec<VolumeWrite>,
    /// It may recreate or remove a container.
    may_replace: bool,
}

enum StartKind {
    Up(UpMode),
    Run(NewContainer),
}

pub async fn plan(
    verb: ComposeVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let kind = match verb {
        ComposeVerb::Config => return config::plan(ctx, plan).await,
        ComposeVerb::Up | ComposeVerb::Create => StartKind::Up(up::plan(ctx, plan).await?),
        ComposeVerb::Run => StartKind::Run(plan_run(ctx, plan).await?),
    };

    let command = ctx.command;
    let with_dependencies = !command.flags.has(Flag::NoDeps);
    let started = ctx
        .project()
        .await?
        .select(command.services(), with_dependencies)?;
    add_service_escapes(ctx, &started, plan).await?;
    // The plan of a `compose run` has this already, with the rest of its program's reach.
    if verb != ComposeVerb::Run {
        plan.backup_purpose = BackupPurpose::Precaution;
        let data = ctx.project_data().around(&[]).await?;
        plan.at_risk.extend(data);
    }

    // `compose run` leaves the existing containers of its own service alone.
    let services: Vec<String> = started
        .iter()
        .filter(|name| verb != ComposeVerb::Run || *name != command.operand(0))
        .cloned()
        .collect();
    let existing = recreate::ExistingContainers::find(ctx, &services).await?;
    existing.add_removals(ctx, plan).await?;
    let current = ctx.engine.inspect_containers(&existing.wanted).await?;
    let volume_writes = volume_writers::plan(ctx, plan, &started, &current).await?;
    existing.add_replacements(ctx, current, plan).await?;
    if command.flags.has(Flag::Yes) {
        recreate::add_recreated_volumes(ctx, plan).await?;
    }
    ctx.volume_owners().add_owners(&mut plan.losses).await?;

    let project = ctx.project().await?;
    plan.creations.image_names = started.iter().map(|name| project.image(name)).collect();
    plan.creations.services = Some(services.clone());

    let recreates = plan
        .findings
        .iter()
        .any(|effect| matches!(effect, Effect::Recreates(_)));
    let start = ComposeStart {
        kind,
        services,
        volume_writes,
        may_replace: recreates || !plan.losses.is_empty(),
    };
    Ok(start.into())
}

async fn plan_run(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<NewContainer> {
    let project = ctx.project().await?;
    let name = match ctx.command.flags.value(Flag::Name) {
        Some(name) => name.to_owned(),
        // This is the form of name that compose would make up. dtool picks it to find the container later.
        None => {
            let id = random_id();
            let suffix = byte_prefix(&id, RUN_SUFFIX_LENGTH);
            format!("{}-{}-run-{suffix}", project.name, ctx.command.operand(0))
        }
    };
    let mut command = ctx.command.clone();
    command.flags.set(Flag::Name, &name);

    let is_name_free = ctx.engine.container_if_any(&name).await?.is_none();
    let container = is_name_free.then_some(ContainerRef::Name(name));
    NewContainer::plan(ctx, command, container, plan).await
}

async fn add_service_escapes(
    ctx: &CommandContext<'_>,
    started: &BTreeSet<String>,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let requests_of = |project: &Project, name: &str| {
        let service = project.service(name);
        let mut requests = Vec::new();
        if started.contains(name) {
            requests.extend(service_requests(&project.config, service));
        }
        // With --no-deps, older versions of compose still build what a service depends on.
        requests.extend(build_requests(&project.config, service));
        requests
    };
    escapes::services(ctx.compose(), ctx.exposure(), plan, requests_of).await
}

impl Execute for ComposeStart {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        match &self.kind {
            StartKind::Up(mode) => {
                let before = project_containers(ctx).await?;
                let status = up::run(ctx, *mode, &before, &mut actions, out).await;
                self.record_volume_writes(ctx, &actions).await;
                // A detached `up` has the changes in its summary.
                if ctx.command.runs_attached() {
                    self.note_changes(ctx, &before, out).await;
                }
                status
            }
            StartKind::Run(container) => {
                let before = self.containers_if_needed(ctx, &actions).await?;
                let status = container.start(ctx, &mut actions, out).await;
                self.finish(ctx, status, &actions, &before, out).await
            }
        }
    }

    async fn pass_through(
        self,
        ctx: &CommandContext<'_>,
        docker: RealDocker<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        let before = self.containers_if_needed(ctx, &actions).await?;
        let status = match &self.kind {
            StartKind::Up(_) => Box::pin(docker.run(&mut actions, out)).await,
            StartKind::Run(container) => container.start_with(ctx, docker, &mut actions, out).await,
        };
        let status = self.finish(ctx, status, &actions, &before, out).await?;
        if status != 0 && ctx.mode.accepts_notes && !ctx.command.runs_attached() {
            // Docker's own error stands, whether or not this can add to it.
            let _ = changes::note_name_conflicts(ctx, &self.services, out).await;
        }
        Ok(status)
    }
}

impl ComposeStart {
    /// Returns the services that `compose run` starts beside its own container.
    fn dependencies(&self) -> &[String] {
        match self.kind {
            StartKind::Run(_) => &self.services,
            StartKind::Up(_) => &[],
        }
    }

    fn should_note_changes(&self, ctx: &CommandContext<'_>) -> bool {
        ctx.mode.accepts_notes && (self.may_replace || !self.dependencies().is_empty())
    }

    /// Listing containers is slow, so it is done only for the notes, or to carry an approval over.
    async fn containers_if_needed(
        &self,
        ctx: &CommandContext<'_>,
        actions: &ClearedActions,
    ) -> Result<Vec<ContainerSummary>> {
        if self.should_note_changes(ctx) || !actions.granted.is_empty() {
            return project_containers(ctx).await;
        }
        Ok(Vec::new())
    }

    /// Finishes a command whose output was a program's or docker's own, and passes on its `status`.
    async fn finish(
        &self,
        ctx: &CommandContext<'_>,
        mut status: Result<i32>,
        actions: &ClearedActions,
        before: &[ContainerSummary],
        out: &mut Output,
    ) -> Result<i32> {
        if status.is_ok() && !actions.granted.is_empty() {
            status = remember_granted_access(ctx, actions, before)
                .await
                .and(status);
        }
        self.record_volume_writes(ctx, actions).await;
        self.note_changes(ctx, before, out).await;
        status
    }

    async fn record_volume_writes(&self, ctx: &CommandContext<'_>, actions: &ClearedActions) {
        ctx.volume_owners()
            .record_change(&self.volume_writes, &actions.copy_losses())
            .await;
    }

    async fn note_changes(
        &self,
        ctx: &CommandContext<'_>,
        before: &[ContainerSummary],
        out: &mut Output,
    ) {
        if !self.should_note_changes(ctx) {
            return;
        }
        let noted = Box::pin(changes::note_changes(ctx, before, self.dependencies(), out)).await;
        if let Err(error) = noted {
            out.note(format!(
                "[cannot tell which containers were replaced: {error}]"
            ));
        }
    }
}

async fn project_containers(ctx: &CommandContext<'_>) -> Result<Vec<ContainerSummary>> {
    let project = ctx.project().await?;
    ctx.engine.project_containers(&project.name).await
}

/// Extends the step's approved sandbox escapes to the project's containers, so that entering or
/// restarting one does not ask again. Returns those containers.
async fn remember_granted_access(
    ctx: &CommandContext<'_>,
    actions: &ClearedActions,
    before: &[ContainerSummary],
) -> Result<Vec<ContainerSummary>> {
    let after = project_containers(ctx).await?;
    if !actions.granted.is_empty() {
        for container in ctx.engine.inspect_containers(&after).await? {
            let is_new = before.iter().all(|old| old.id != container.id);
            ctx.remember_granted_access(actions, &container, is_new);
        }
    }
    Ok(after)
}
