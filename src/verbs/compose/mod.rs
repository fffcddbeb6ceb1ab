//! The compose verbs that read a project's whole configuration: `up`, `create`, `run` and `config`.

mod changes;
mod config;
mod recreate;
mod stranded;
mod up;
mod writers;

use super::run::Launch;
use super::{CommandContext, Execute, Executor};
use crate::base::{Result, byte_prefix, random_id};
use crate::effect::{ContainerRef, Effect, PlanBuilder, build_requests, service_requests};
use crate::engine::Project;
use crate::gate::ClearedActions;
use crate::model::ContainerSummary;
use crate::output::Output;
use crate::services::compose::escapes;
use crate::services::docker_cli::RealDocker;
use crate::services::volume_owners;
use crate::services::volume_owners::Claim;
use crate::syntax::{ComposeVerb, Flag};
use up::Manner;

/// A command that makes a project's containers.
struct Starting {
    start: Start,
    /// The writers that it gives to volumes.
    claims: Vec<Claim>,
    /// The services that it brings up. For `run`, those are the dependencies.
    services: Vec<String>,
    /// It may recreate or remove a container.
    replaces: bool,
}

enum Start {
    Services(Manner),
    OneOff(Launch),
}

pub async fn plan(
    verb: ComposeVerb,
    ctx: &CommandContext<'_>,
    plan: &mut PlanBuilder,
) -> Result<Executor> {
    let start = match verb {
        ComposeVerb::Config => return config::plan(ctx, plan).await,
        ComposeVerb::Up | ComposeVerb::Create => Start::Services(up::plan(ctx, plan).await?),
        ComposeVerb::Run => Start::OneOff(one_off(ctx, plan).await?),
    };
    let (project, command) = (ctx.project().await?, ctx.command);
    let started = project.select(command.services(), !command.flags.has(Flag::NoDeps))?;
    let wants = |project: &Project, name: &str| {
        let (config, service) = (&project.config, project.service(name));
        let own = started
            .contains(name)
            .then(|| service_requests(config, service));
        // With --no-deps, older versions of compose still build what a service depends on.
        [own.unwrap_or_default(), build_requests(config, service)].concat()
    };
    escapes::services(ctx.compose(), ctx.exposure(), plan, wants).await?;
    let claims = recreate::plan(ctx, &started, plan).await?;
    volume_owners::add_owners(ctx.volume_owners(), &mut plan.losses).await?;
    let mut services = Vec::from_iter(started);
    services.retain(|name| verb != ComposeVerb::Run || name != command.operand(0));
    let recreates = |effect: &Effect| matches!(effect, Effect::Recreates(_));
    let replaces = !plan.losses.is_empty() || plan.findings.iter().any(recreates);
    Ok(Starting {
        start,
        claims,
        services,
        replaces,
    }
    .into())
}

async fn one_off(ctx: &CommandContext<'_>, plan: &mut PlanBuilder) -> Result<Launch> {
    let (project, mut command) = (&ctx.project().await?.name, ctx.command.clone());
    // The name that compose would make up, chosen here so that the container can be found.
    let (service, handle) = (command.operand(0), random_id());
    let fresh = format!("{project}-{service}-run-{}", byte_prefix(&handle, 12));
    let name = command.flags.value(Flag::Name).map_or(fresh, str::to_owned);
    command.flags.set(Flag::Name, &name);
    let is_free = ctx.engine.container_if_any(&name).await?.is_none();
    Launch::plan(
        ctx,
        command,
        is_free.then_some(ContainerRef::Name(name)),
        plan,
    )
    .await
}

impl Execute for Starting {
    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut actions: ClearedActions,
        out: &mut Output,
    ) -> Result<i32> {
        match &self.start {
            Start::Services(manner) => {
                let before = project_containers(ctx).await?;
                let status = up::up(ctx, *manner, &before, &mut actions, out).await;
                // A detached `up` has the changes in its summary.
                let reports_changes = ctx.command.runs_attached() && self.reports_changes(ctx);
                self.finish(ctx, &actions, reports_changes.then_some(&before), out)
                    .await;
                status
            }
            Start::OneOff(launch) => {
                let before = self.containers_if_needed(ctx, &actions).await?;
                let status = launch.start(ctx, &mut actions, out).await;
                self.finish_without_summary(ctx, status, &actions, &before, out)
                    .await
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
        let status = match &self.start {
            Start::Services(_) => Box::pin(docker.run(&mut actions, out)).await,
            Start::OneOff(launch) => launch.start_with(ctx, docker, &mut actions, out).await,
        };
        let status = self
            .finish_without_summary(ctx, status, &actions, &before, out)
            .await?;
        if status != 0 && ctx.mode.accepts_notes && !ctx.command.runs_attached() {
            // Docker's own error stands, whether or not this can add to it.
            let _ = changes::report_taken_names(ctx, &self.services, out).await;
        }
        Ok(status)
    }
}

impl Starting {
    /// The services that `compose run` starts beside its own container.
    fn dependencies(&self) -> &[String] {
        match self.start {
            Start::OneOff(_) => &self.services,
            Start::Services(_) => &[],
        }
    }

    fn reports_changes(&self, ctx: &CommandContext<'_>) -> bool {
        ctx.mode.accepts_notes && (self.replaces || !self.dependencies().is_empty())
    }

    /// Listing containers is slow, so it is done only for a report, or to carry an approval over.
    async fn containers_if_needed(
        &self,
        ctx: &CommandContext<'_>,
        actions: &ClearedActions,
    ) -> Result<Vec<ContainerSummary>> {
        if self.reports_changes(ctx) || !actions.granted.is_empty() {
            return project_containers(ctx).await;
        }
        Ok(Vec::new())
    }

    /// Finishes a command whose output was a program's or docker's own. Passes on its `status`.
    async fn finish_without_summary(
        &self,
        ctx: &CommandContext<'_>,
        mut status: Result<i32>,
        actions: &ClearedActions,
        before: &[ContainerSummary],
        out: &mut Output,
    ) -> Result<i32> {
        if status.is_ok() && !actions.granted.is_empty() {
            status = up::vouch(ctx, actions, before).await.and(status);
        }
        self.finish(
            ctx,
            actions,
            self.reports_changes(ctx).then_some(before),
            out,
        )
        .await;
        status
    }

    /// Records the volumes' new writers, and reports what has changed since `before`, if that is given.
    async fn finish(
        &self,
        ctx: &CommandContext<'_>,
        actions: &ClearedActions,
        before: Option<&[ContainerSummary]>,
        out: &mut Output,
    ) {
        volume_owners::settle(ctx.volume_owners(), &self.claims, &actions.lost()).await;
        if let Some(before) = before
            && let Err(error) =
                Box::pin(changes::report(ctx, before, self.dependencies(), out)).await
        {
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
