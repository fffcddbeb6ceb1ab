//! What scaling a service or removing a stack takes.

use serde_json::Value;

use super::target::REMOVE;
use super::{Plan, Target};
use crate::base::{Error, Json, Result, when};
use crate::call::Call;
use crate::engine::Query;
use crate::engine::model::Labels;
use crate::syntax::ObjectKind;

fn labels(spec: &Value) -> Labels {
    let labels = spec["Labels"].entries();
    Labels(
        labels
            .map(|(key, value)| (key.clone(), value.text()))
            .collect(),
    )
}

/// A service is protected by its own name and labels, and by those that it gives its containers.
pub fn check_is_unprotected(call: &Call<'_>, kind: ObjectKind, object: &Value) -> Result<()> {
    let spec = &object["Spec"];
    let name = spec["Name"].text();
    let is_protected = [spec, &spec["TaskTemplate"]["ContainerSpec"]]
        .into_iter()
        .any(|spec| call.policy.protects_container(&name, &labels(spec)));
    if is_protected {
        let noun = kind.noun();
        return Err(Error::Denied(format!(
            "the policy protects the {noun} {name}"
        )));
    }
    Ok(())
}

pub fn target(kind: ObjectKind, object: &Value) -> Target {
    let spec = &object["Spec"];
    let target = Target::new(
        kind,
        &object["ID"].text(),
        &spec["Name"].text(),
        &labels(spec),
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
            for object in call.engine.swarm_list(path, &query).await? {
                check_is_unprotected(call, kind, &object)?;
                plan.targets.push(target(kind, &object));
            }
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
            .and_then(|(name, count)| Some((name, count.parse::<u64>().ok()?)))
            .ok_or_else(|| Error::Failed(format!("{operand} is not of the form SERVICE=COUNT")))?;
        let service = call.engine.service(name).await?;
        let (name, mode) = (service["Spec"]["Name"].text(), &service["Spec"]["Mode"]);
        let now = mode["Replicated"]["Replicas"]
            .as_u64()
            .or(mode["ReplicatedJob"]["TotalCompletions"].as_u64())
            .ok_or_else(|| {
                Error::Failed(format!(
                    "{name} runs once on each node, so it cannot be scaled"
                ))
            })?;
        let lost = now.saturating_sub(count);
        if lost > 0 {
            check_is_unprotected(call, ObjectKind::Service, &service)?;
        }
        let loss = when(lost > 0, format!(", which deletes {lost} container(s)"));
        plan.remarks.push(format!(
            "{name} goes from {now} to {count} replica(s){loss}"
        ));
        *operand = format!("{}={count}", service["ID"].text());
    }
    Ok(())
}
