//! What a build's command line wants from the host.

use crate::effect::{
    AccessRequest, cache_from_request, cache_to_request, context_request, csv_field, csv_fields,
};
use crate::syntax::{Flag, Invocation, go_bool};

pub fn of_build(command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    let context = context_request(command.operand(0)).filter(|_| !command.verb.is_compose());
    let mut wants = Vec::from_iter(context.clone());
    wants.extend(flags.has(Flag::Push).then_some(AccessRequest::Push));
    wants.extend(
        command
            .other_builder()
            .map(|name| AccessRequest::Builder(name.into())),
    );
    wants.extend(flags.texts().flat_map(flag_wants));
    if let (Some(AccessRequest::Read(folder)), false) = (context, flags.has(Flag::File)) {
        wants.push(AccessRequest::Read(folder.join("Dockerfile")));
    }
    wants
}

fn flag_wants((flag, value): (Flag, &str)) -> Vec<AccessRequest> {
    let want = match flag {
        Flag::File => context_request(value),
        Flag::BuildContext => {
            context_request(value.split_once('=').map_or(value, |(_, context)| context))
        }
        Flag::BuildArg if !value.contains('=') => Some(AccessRequest::caller_variable(value)),
        Flag::Secret => Some(secret_want(value)),
        Flag::Ssh => Some(AccessRequest::SshAgent),
        Flag::Allow | Flag::CgroupParent | Flag::SecurityOpt => {
            Some(AccessRequest::privileged_setting(flag, value))
        }
        Flag::Network => Some(AccessRequest::Network(value.into())),
        Flag::CacheFrom => cache_from_request(value),
        Flag::CacheTo => cache_to_request(value),
        Flag::Iidfile | Flag::MetadataFile => Some(AccessRequest::Write(value.into())),
        Flag::Output => return output_wants(value),
        _ => None,
    };
    Vec::from_iter(want)
}

fn secret_want(value: &str) -> AccessRequest {
    let fields = csv_fields(value);
    let is_variable =
        csv_field(&fields, &["type"]) == Some("env") || csv_field(&fields, &["env"]).is_some();
    match csv_field(&fields, &["src", "source"]) {
        Some(file) if !is_variable => AccessRequest::Read(file.into()),
        _ => AccessRequest::caller_variable(
            csv_field(&fields, &["env", "src", "source"])
                .or(csv_field(&fields, &["id"]))
                .unwrap_or(value),
        ),
    }
}

fn output_wants(value: &str) -> Vec<AccessRequest> {
    let fields = csv_fields(value);
    let Some(kind) = csv_field(&fields, &["type"]) else {
        return vec![AccessRequest::Write(value.into())];
    };
    let pushes = kind == "registry"
        || fields
            .iter()
            .any(|(key, value)| key.starts_with("push") && go_bool(value) != Some(false));
    let file = csv_field(&fields, &["dest"]).map(|file| AccessRequest::Write(file.into()));
    pushes
        .then_some(AccessRequest::Push)
        .into_iter()
        .chain(file)
        .collect()
}
