//! What scaling a service or removing a stack takes.

use serde_json::Value;

use super::target::REMOVE;
use super::{Plan, Target};
use crate::call::Call;
use crate::command::ObjectKind;
use crate::engine::Query;
use crate::engine::model::Labels;
use crate::error::{Error, Result};
use crate::json::Json;

pub fn target(kind: ObjectKind, object: &Value) -> Target {
    let spec = &object["Spec"];
    let labels = Labels(
        spec["Labels"]
            .entries()
            .map(|(key, value)| (key.clone(), value.text()))
            .collect(),
    );
    let target = Target::new(
        kind,
        &object["ID"].text(),
        &spec["Name"].text(),
        &labels,
        REMOVE,
    );
    match (kind, spec.pointer("/Mode/Replicated/Replicas")) {
        (ObjectKind::Secret, _) => Target {
            holds_data: true,
            ..target
        },
        (ObjectKind::Service, Some(replicas)) => {
            target.with_fact(format!("with the containers of its {replicas} replica(s)"))
        }
        (ObjectKind::Service, None) => target.with_fact("with its container on each node"),
        _ => target,
    }
}

pub async fn stacks(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    for stack in &call.command.operands {
        let (query, before) = (
            Query::default().label(Labels::STACK, stack),
            plan.targets.len(),
        );
        for (kind, path) in [
            (ObjectKind::Service, "/services"),
            (ObjectKind::Secret, "/secrets"),
            (ObjectKind::Config, "/configs"),
        ] {
            plan.targets.extend(
                call.engine
                    .swarm_list(path, &query)
                    .await?
                    .iter()
                    .map(|object| target(kind, object)),
            );
        }
        plan.targets.extend(
            call.engine
                .networks(&query)
                .await?
                .iter()
                .map(Target::network),
        );
        if plan.targets.len() == before {
            plan.misses.push(Error::NotFound(format!(
                "stack {stack} not found; docker stack ls lists them"
            )));
        }
    }
    Ok(())
}

pub async fn scale(call: &Call<'_>, plan: &mut Plan) -> Result<()> {
    for operand in &mut plan.command.operands {
        let (name, count) = operand
            .split_once('=')
            .ok_or_else(|| Error::Failed(format!("{operand} is not of the form SERVICE=COUNT")))?;
        let service = call.engine.service(name).await?;
        plan.remarks.push(format!(
            "{name} goes from {} to {count} replica(s)",
            service["Spec"]["Mode"]["Replicated"]["Replicas"].number()
        ));
        *operand = format!("{}={count}", service["ID"].text());
    }
    Ok(())
}
