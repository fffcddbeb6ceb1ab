//! What a build's command line wants from the host.

use crate::effect::{Want, cache_from_want, cache_to_want, context_want, field, fields};
use crate::syntax::{Flag, Invocation, go_bool};

pub fn of_build(command: &Invocation) -> Vec<Want> {
    let flags = &command.flags;
    let context = context_want(command.operand(0)).filter(|_| !command.verb.is_compose());
    let mut wants = Vec::from_iter(context.clone());
    wants.extend(flags.has(Flag::Push).then_some(Want::Push));
    wants.extend(
        command
            .other_builder()
            .map(|name| Want::Builder(name.into())),
    );
    wants.extend(flags.texts().flat_map(flag_wants));
    if let (Some(Want::Read(folder)), false) = (context, flags.has(Flag::File)) {
        wants.push(Want::Read(folder.join("Dockerfile")));
    }
    wants
}

fn flag_wants((flag, value): (Flag, &str)) -> Vec<Want> {
    let want = match flag {
        Flag::File => context_want(value),
        Flag::BuildContext => {
            context_want(value.split_once('=').map_or(value, |(_, context)| context))
        }
        Flag::BuildArg if !value.contains('=') => Some(Want::CallerVariable(value.into())),
        Flag::Secret => Some(secret_want(value)),
        Flag::Ssh => Some(Want::SshAgent),
        Flag::Allow | Flag::CgroupParent | Flag::SecurityOpt => {
            Some(Want::Privilege(format!("{flag} {value}")))
        }
        Flag::Network => Some(Want::Network(value.into())),
        Flag::CacheFrom => cache_from_want(value),
        Flag::CacheTo => cache_to_want(value),
        Flag::Iidfile | Flag::MetadataFile => Some(Want::Write(value.into())),
        Flag::Output => return output_wants(value),
        _ => None,
    };
    Vec::from_iter(want)
}

fn secret_want(value: &str) -> Want {
    let fields = fields(value);
    let is_variable =
        field(&fields, &["type"]) == Some("env") || field(&fields, &["env"]).is_some();
    match field(&fields, &["src", "source"]) {
        Some(file) if !is_variable => Want::Read(file.into()),
        _ => Want::CallerVariable(
            field(&fields, &["env", "src", "source"])
                .or(field(&fields, &["id"]))
                .unwrap_or(value)
                .into(),
        ),
    }
}

fn output_wants(value: &str) -> Vec<Want> {
    let fields = fields(value);
    let Some(kind) = field(&fields, &["type"]) else {
        return vec![Want::Write(value.into())];
    };
    let pushes = kind == "registry"
        || fields
            .iter()
            .any(|(key, value)| key.starts_with("push") && go_bool(value) != Some(false));
    let file = field(&fields, &["dest"]).map(|file| Want::Write(file.into()));
    pushes
        .then_some(Want::Push)
        .into_iter()
        .chain(file)
        .collect()
}
