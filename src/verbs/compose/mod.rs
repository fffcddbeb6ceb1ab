//! The compose verbs that read a project's whole configuration: `up`, `create`, `run` and `config`.

mod changes;
mod config;
mod recreate;
mod stranded;
mod up;
mod writers;

use super::run::Launch;
use super::{CommandContext, Execute, Executor, run};
use crate::base::{Result, byte_prefix, random_id};
use crate::effect::{AccessRequest, ContainerRef, Effect, Plan, build_requests, service_requests};
use crate::engine::Project;
use crate::gate::Clearance;
use crate::output::Output;
use crate::services::compose::escapes;
use crate::services::docker_cli::passthrough;
use crate::services::volume_owners;
use crate::services::volume_owners::Claim;
use crate::syntax::{ComposeVerb, Flag, Invocation};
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

pub fn wants(verb: ComposeVerb, command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    match verb {
        ComposeVerb::Run => run::wants(command),
        ComposeVerb::Config => {
            let file = flags
                .value(Flag::Output)
                .map(|file| AccessRequest::Write(file.into()));
            let all = AccessRequest::CallerVariable("every variable".into());
            Vec::from_iter(
                file.into_iter()
                    .chain(flags.has(Flag::Environment).then_some(all)),
            )
        }
        ComposeVerb::Up | ComposeVerb::Create => Vec::new(),
    }
}

pub async fn plan(
    verb: ComposeVerb,
    ctx: &CommandContext<'_>,
    plan: &mut Plan,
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
    escapes::services(ctx, plan, wants).await?;
    let claims = recreate::plan(ctx, &started, plan).await?;
    volume_owners::add_owners(ctx, &mut plan.losses).await?;
    let mut services = Vec::from_iter(started);
    services.retain(|name| verb != ComposeVerb::Run || name != command.operand(0));
    let recreates = |effect: &Effect| matches!(effect, Effect::Recreates(_));
    let replaces = !plan.losses.is_empty() || plan.effects.iter().any(recreates);
    Ok(Starting {
        start,
        claims,
        services,
        replaces,
    }
    .into())
}

async fn one_off(ctx: &CommandContext<'_>, plan: &mut Plan) -> Result<Launch> {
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
    const ACTS_NATIVELY: bool = true;

    async fn execute(
        self,
        ctx: &CommandContext<'_>,
        mut clearance: Clearance,
        out: &mut Output,
    ) -> Result<i32> {
        let Self {
            start,
            claims,
            services,
            replaces,
        } = self;
        let project = ctx.project().await?;
        let is_up = matches!(start, Start::Services(_)) && !ctx.is_native();
        let is_attached = ctx.command.runs_attached();
        let dependencies = match start {
            Start::OneOff(_) => services.as_slice(),
            Start::Services(_) => &[],
        };
        // A detached `up` has these changes in its summary.
        let reports_changes = ctx.can_add_notes()
            && (is_attached || !is_up)
            && (replaces || !dependencies.is_empty());
        // A list takes the engine long, so it is made only for a report or to carry a yes over.
        let needs_list = is_up || reports_changes || !clearance.granted.is_empty();
        let before = match needs_list {
            true => ctx.engine.project_containers(&project.name).await?,
            false => Vec::new(),
        };
        let mut status = match start {
            Start::Services(manner) if is_up => {
                up::up(ctx, manner, &before, &mut clearance, out).await
            }
            Start::Services(_) => Box::pin(passthrough::run(ctx, &mut clearance, out)).await,
            Start::OneOff(launch) => launch.start(ctx, &mut clearance, out).await,
        };
        if !clearance.granted.is_empty() && !is_up && status.is_ok() {
            status = up::vouch(ctx, &clearance, &before).await.and(status);
        }
        volume_owners::settle(ctx, &claims, &clearance.lost()).await;
        if reports_changes
            && let Err(error) = Box::pin(changes::report(ctx, &before, dependencies, out)).await
        {
            out.note(format!(
                "[cannot tell which containers were replaced: {error}]"
            ));
        }
        let has_failed = status.as_ref().is_ok_and(|status| *status != 0);
        if has_failed && ctx.is_native() && ctx.can_add_notes() && !is_attached {
            // Docker's own error stands, whether or not this can add to it.
            let _ = changes::report_taken_names(ctx, &services, out).await;
        }
        status
    }
}
