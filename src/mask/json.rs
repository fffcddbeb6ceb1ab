//! Where secrets live in the JSON of the engine and of compose.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{Masker, Secrets, ascii};

/// Fields whose text the engine assigns or needs back unchanged.
#[rustfmt::skip]
const IDENTIFIERS: &[&str] = &[
    "Id", "Name", "Names", "Image", "ImageID", "Parent", "ParentId", "RepoTags", "RepoDigests",
    "Digest", "Layers", "Container", "Created", "CreatedAt", "UpdatedAt", "StartedAt",
    "FinishedAt", "State", "Status", "Type", "Driver", "Scope", "Mode", "Hostname", "Domainname",
    "User", "WorkingDir", "Source", "Destination", "Target", "Mountpoint", "Binds", "NetworkMode",
    "NetworkID", "EndpointID", "SandboxID", "SandboxKey", "Aliases", "DNSNames", "Links",
    "ResolvConfPath", "HostnamePath", "HostsPath", "LogPath", "SecretName", "container_name",
];

const NAMES: &[&str] = &["Name", "Names", "Image", "RepoTags", "container_name"];

const COMMANDS: &[&str] = &["Cmd", "Args", "Entrypoint", "Test", "Command", "Shell"];

/// Fields whose keys the user chooses, so that `name` in them is not an identifier.
#[rustfmt::skip]
const USER_MAPS: &[&str] = &[
    "Labels", "Annotations", "Options", "DriverOpts", "driver_opts", "Attributes", "Env",
    "environment", "args",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Identifier,
    Command,
    UserData,
    Other,
}

fn role(key: &str, value: &Value, parent: Role) -> Role {
    let is = |names| ascii::is_one_of(key.as_bytes(), names);
    if parent == Role::UserData {
        Role::UserData
    } else if is(COMMANDS) && value.is_array() {
        Role::Command
    } else if is(USER_MAPS) {
        Role::UserData
    } else if is(IDENTIFIERS) && !value.is_object() {
        Role::Identifier
    } else {
        Role::Other
    }
}

/// The words of a command. A container's `Args` lack the program, which is in `Path`.
fn command_words(program: Option<&str>, items: &[Value]) -> Vec<String> {
    let words = items.iter().filter_map(Value::as_str);
    program
        .into_iter()
        .chain(words)
        .map(str::to_owned)
        .collect()
}

fn program_of(object: &Map<String, Value>) -> Option<String> {
    Some(object.get("Path")?.as_str()?.to_owned())
}

/// Splits an item of `Env` or of a list of labels.
fn as_assignment(item: &str) -> Option<(&str, &str)> {
    item.split_once('=')
        .filter(|(key, _)| !key.contains([' ', ':', '?']))
}

pub fn mask(masker: &Masker, value: &mut Value) {
    mask_field(masker, "", value, Role::Other);
}

fn mask_field(masker: &Masker, key: &str, value: &mut Value, own_role: Role) {
    match value {
        Value::String(_) if own_role == Role::Identifier => {}
        Value::String(text) => {
            let shown = masker.pair(key, text);
            if shown != *text {
                *text = shown.into_owned();
            }
        }
        Value::Array(items) => {
            for item in items {
                match item.as_str().and_then(as_assignment) {
                    Some((name, text)) if own_role == Role::UserData => {
                        let shown: Cow<str> = masker.pair(name, text);
                        *item = format!("{name}={shown}").into();
                    }
                    _ => mask_field(masker, key, item, own_role),
                }
            }
        }
        Value::Object(object) => {
            let program = program_of(object);
            for (key, value) in object {
                match (role(key, value, own_role), value) {
                    (Role::Command, Value::Array(items)) if items.iter().all(Value::is_string) => {
                        let program = program.as_deref().filter(|_| key == "Args");
                        let shown = masker.argv(&command_words(program, items));
                        let arguments = shown.into_iter().skip(usize::from(program.is_some()));
                        *items = arguments.map(Value::from).collect();
                    }
                    (role, value) => mask_field(masker, key, value, role),
                }
            }
        }
        _ => {}
    }
}

/// The secrets in a document, and the names of the things that it describes.
pub fn learn(value: &Value) -> (Secrets, Vec<&str>) {
    let mut found = (Secrets::default(), Vec::new());
    learn_field(&mut found, "", value, Role::Other);
    found
}

fn learn_field<'a>(
    found: &mut (Secrets, Vec<&'a str>),
    key: &str,
    value: &'a Value,
    own_role: Role,
) {
    match value {
        Value::String(text)
            if ascii::is_one_of(key.as_bytes(), NAMES) && own_role == Role::Identifier =>
        {
            found.1.push(text)
        }
        Value::String(_) if own_role == Role::Identifier => {}
        Value::String(text) => found.0.learn_pair(key, text),
        Value::Array(items) => {
            for item in items {
                match item.as_str().and_then(as_assignment) {
                    Some((name, text)) if own_role == Role::UserData => {
                        found.0.learn_pair(name, text)
                    }
                    _ => learn_field(found, key, item, own_role),
                }
            }
        }
        Value::Object(object) => {
            let program = program_of(object);
            for (key, value) in object {
                match (role(key, value, own_role), value) {
                    (Role::Command, Value::Array(items)) if items.iter().all(Value::is_string) => {
                        let program = program.as_deref().filter(|_| key == "Args");
                        found.0.learn_argv(&command_words(program, items));
                    }
                    (role, value) => learn_field(found, key, value, role),
                }
            }
        }
        _ => {}
    }
}
