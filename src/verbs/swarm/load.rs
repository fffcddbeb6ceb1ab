//! Services with their tasks, as a command names them.

use serde_json::Value;

use crate::base::{Error, Json, Result};
use crate::engine::Query;
use crate::model::{Labels, short_id};
use crate::render::swarm::{Service, name, task_name};
use crate::verbs::CommandContext;

pub async fn all_nodes(ctx: &CommandContext<'_>) -> Result<Vec<Value>> {
    ctx.engine.swarm_list("/nodes", &Query::default()).await
}

pub async fn load(
    ctx: &CommandContext<'_>,
    services: Query,
    tasks: &Query,
) -> Result<Vec<Service>> {
    let mut specs = ctx
        .engine
        .swarm_list("/services", &services.with("status", true))
        .await?;
    specs.sort_by_key(name);
    ctx.engine
        .learn(|secrets| specs.iter().for_each(|spec| secrets.learn_json(spec)));
    let mut tasks = ctx.engine.swarm_list("/tasks", tasks).await?;
    tasks.sort_by_key(|task| std::cmp::Reverse(task["CreatedAt"].text()));
    // An error may quote a secret that no container holds, since none could be made.
    let masker = ctx.engine.masker();
    for error in tasks
        .iter_mut()
        .filter_map(|task| task.pointer_mut("/Status/Err"))
    {
        *error = masker.text(&error.text()).into();
    }
    let own = |spec: Value| Service {
        tasks: tasks
            .extract_if(.., |task| task["ServiceID"] == spec["ID"])
            .collect(),
        spec,
    };
    Ok(specs.into_iter().map(own).collect())
}

pub async fn load_named(
    ctx: &CommandContext<'_>,
    names: &[&str],
    tasks: &Query,
) -> Result<Vec<Service>> {
    let named = ctx
        .engine
        .for_each_concurrently(names, |name| ctx.engine.service(name))
        .await?;
    let (mut services, mut tasks) = (Query::default(), tasks.clone());
    for id in named.iter().map(|service| service["ID"].text()) {
        services = services.filter("id", &id);
        tasks = tasks.filter("service", &id);
    }
    load(ctx, services, &tasks).await
}

/// The services of the stack that the command names, or else those that pass `query`.
pub async fn load_stack(
    ctx: &CommandContext<'_>,
    query: Query,
    tasks: &Query,
) -> Result<Vec<Service>> {
    let Some(stack) = ctx.command.operands.first() else {
        return load(ctx, query, tasks).await;
    };
    let services = load(ctx, query.label(Labels::STACK, stack), tasks).await?;
    if services.is_empty() {
        Err(Error::NotFound(format!(
            "nothing found in the stack {stack}; docker stack ls lists them"
        )))
    } else {
        Ok(services)
    }
}

pub async fn load_task(ctx: &CommandContext<'_>, name: &str) -> Result<Vec<Service>> {
    let mut services = load(ctx, Query::default(), &Query::default()).await?;
    for Service { spec, tasks } in &mut services {
        tasks.retain(|task| {
            let id = task["ID"].text();
            [&task_name(task, spec), &id, short_id(&id)].contains(&name)
        });
    }
    services.retain(|service| !service.tasks.is_empty());
    if services.is_empty() {
        return Err(Error::NotFound(format!("task {name} not found")));
    }
    Ok(services)
}
