//! The access requests of `docker build` and `docker compose build`.

use crate::effect::{
    AccessRequest, cache_from_request, cache_to_request, context_request, csv_field, csv_fields,
};
use crate::syntax::{Flag, Invocation, go_bool};

/// Returns the requests of a build's context, flags and Dockerfile.
pub fn requests(command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    // The operands of `compose build` are services.
    let context = if command.verb.is_compose() {
        None
    } else {
        context_request(command.operand(0))
    };

    let mut requests = Vec::new();
    requests.extend(context.clone());
    if flags.has(Flag::Push) {
        requests.push(AccessRequest::Push);
    }
    if let Some(builder) = command.other_builder() {
        requests.push(AccessRequest::Builder(builder.into()));
    }
    for (flag, value) in flags.with_values() {
        match flag {
            Flag::Output => requests.extend(output_requests(value)),
            _ => requests.extend(flag_request(flag, value)),
        }
    }
    if let Some(AccessRequest::Read(context_dir)) = context
        && !flags.has(Flag::File)
    {
        requests.push(AccessRequest::Read(context_dir.join("Dockerfile")));
    }
    requests
}

fn flag_request(flag: Flag, value: &str) -> Option<AccessRequest> {
    match flag {
        Flag::File => context_request(value),
        Flag::BuildContext => {
            let (_name, context) = value.split_once('=').unwrap_or(("", value));
            context_request(context)
        }
        // A name without a value copies the caller's variable.
        Flag::BuildArg if !value.contains('=') => Some(AccessRequest::caller_variable(value)),
        Flag::Secret => Some(secret_request(value)),
        Flag::Ssh => Some(AccessRequest::SshAgent),
        Flag::Allow | Flag::CgroupParent | Flag::SecurityOpt => {
            Some(AccessRequest::privileged_setting(flag, value))
        }
        Flag::Network => Some(AccessRequest::Network(value.into())),
        Flag::CacheFrom => cache_from_request(value),
        Flag::CacheTo => cache_to_request(value),
        Flag::Iidfile | Flag::MetadataFile => Some(AccessRequest::Write(value.into())),
        _ => None,
    }
}

/// Parses a value of `--secret`, which names a file or an environment variable.
fn secret_request(value: &str) -> AccessRequest {
    let fields = csv_fields(value);
    let is_variable =
        csv_field(&fields, &["type"]) == Some("env") || csv_field(&fields, &["env"]).is_some();
    if !is_variable && let Some(file) = csv_field(&fields, &["src", "source"]) {
        return AccessRequest::Read(file.into());
    }

    let variable = csv_field(&fields, &["env", "src", "source"])
        .or(csv_field(&fields, &["id"]))
        .unwrap_or(value);
    AccessRequest::caller_variable(variable)
}

/// Parses a value of `--output`, which is a plain path or a list of fields with a `type`.
fn output_requests(value: &str) -> Vec<AccessRequest> {
    let fields = csv_fields(value);
    let Some(exporter) = csv_field(&fields, &["type"]) else {
        return vec![AccessRequest::Write(value.into())];
    };
    let has_push_option = fields
        .iter()
        .any(|(key, value)| key.starts_with("push") && go_bool(value) != Some(false));

    let mut requests = Vec::new();
    if exporter == "registry" || has_push_option {
        requests.push(AccessRequest::Push);
    }
    if let Some(destination) = csv_field(&fields, &["dest"]) {
        requests.push(AccessRequest::Write(destination.into()));
    }
    requests
}
