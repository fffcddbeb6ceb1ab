//! Fetches a swarm's nodes, and its services together with their tasks.

use std::cmp::Reverse;

use serde_json::Value;

use crate::base::{Error, Json, Result};
use crate::engine::{Engine, Query};
use crate::model::{Labels, short_id};
use crate::render::swarm::{Service, name, task_name};

pub async fn nodes(engine: &Engine) -> Result<Vec<Value>> {
    engine.swarm_list("/nodes", &Query::default()).await
}

/// Returns the services that match `service_query`, sorted by name. Each has its tasks that match
/// `task_query`, newest first, with their errors masked.
pub async fn services(
    engine: &Engine,
    service_query: Query,
    task_query: &Query,
) -> Result<Vec<Service>> {
    let mut specs = engine
        .swarm_list("/services", &service_query.with("status", true))
        .await?;
    specs.sort_by_key(name);
    // A task's error may quote a secret that no container holds, since none could be created.
    engine.learn(|secrets| {
        for spec in &specs {
            secrets.learn_json(spec);
        }
    });

    let mut tasks = engine.swarm_list("/tasks", task_query).await?;
    tasks.sort_by_key(|task| Reverse(task["CreatedAt"].text()));
    let masker = engine.masker();
    for task in &mut tasks {
        if let Some(error) = task.pointer_mut("/Status/Err") {
            *error = masker.text(&error.text()).into();
        }
    }

    let mut services = Vec::new();
    for spec in specs {
        let own_tasks = tasks.extract_if(.., |task| task["ServiceID"] == spec["ID"]);
        let tasks = own_tasks.collect();
        services.push(Service { spec, tasks });
    }
    Ok(services)
}

/// Like [`services`], by name or ID. Fails with [`Error::NotFound`] if one does not exist.
pub async fn named_services(
    engine: &Engine,
    names: &[&str],
    task_query: &Query,
) -> Result<Vec<Service>> {
    let mut service_query = Query::default();
    let mut task_query = task_query.clone();
    for service in engine
        .for_each_concurrently(names, |name| engine.service(name))
        .await?
    {
        let id = service["ID"].text();
        service_query = service_query.filter("id", &id);
        task_query = task_query.filter("service", &id);
    }
    services(engine, service_query, &task_query).await
}

/// Like [`services`], within one stack. Fails with [`Error::NotFound`] if none match.
pub async fn stack_services(
    engine: &Engine,
    stack: &str,
    service_query: Query,
    task_query: &Query,
) -> Result<Vec<Service>> {
    let found = services(
        engine,
        service_query.label(Labels::STACK, stack),
        task_query,
    )
    .await?;
    if found.is_empty() {
        return Err(Error::NotFound(format!(
            "nothing found in the stack {stack}; docker stack ls lists them"
        )));
    }
    Ok(found)
}

/// Returns the services that have a task with this name or ID, each with only those tasks.
pub async fn services_with_task(engine: &Engine, name: &str) -> Result<Vec<Service>> {
    let mut found = services(engine, Query::default(), &Query::default()).await?;
    for Service { spec, tasks } in &mut found {
        tasks.retain(|task| {
            let id = task["ID"].text();
            name == task_name(task, spec) || name == id || name == short_id(&id)
        });
    }
    found.retain(|service| !service.tasks.is_empty());
    Ok(found)
}
