//! Learns and masks the secrets in the JSON of the engine and of compose.
//!
//! Both use the same traversal, so they cannot disagree about where secrets can be.

use serde_json::{Map, Value};

use super::ascii::is_listed;
use super::{Masker, Secrets};

/// Fields whose text the engine assigns, or needs back unchanged.
const IDENTIFIER_FIELDS: &str = "Id Name Names Image ImageID Parent ParentId RepoTags RepoDigests Digest \
    Layers Container Created CreatedAt UpdatedAt StartedAt FinishedAt State Status Type Driver \
    Scope Mode Hostname Domainname User WorkingDir Source Destination Target Mountpoint Binds \
    NetworkMode NetworkID EndpointID SandboxID SandboxKey Aliases DNSNames Links ResolvConfPath \
    HostnamePath HostsPath LogPath SecretName container_name";

/// Fields and labels that hold an object's name.
const NAME_FIELDS: &str = "Id Name Names Image RepoTags container_name com.docker.compose.project \
    com.docker.compose.service com.docker.stack.namespace com.docker.swarm.service.name";

/// Fields whose keys are the names of objects.
const OBJECT_MAP_FIELDS: &str = "services networks volumes";

const COMMAND_FIELDS: &str = "Cmd Args Entrypoint Test Command Shell";

/// Fields whose keys the user chooses, so that a `name` in them is not an identifier.
const USER_MAP_FIELDS: &str =
    "Labels Annotations Options DriverOpts driver_opts Attributes Env environment args";

pub fn mask(mut masker: &Masker, value: &mut Value) {
    walk(&mut masker, "", value, FieldKind::Other);
}

pub fn learn(secrets: &mut Secrets, value: &Value) {
    walk(secrets, "", &mut value.clone(), FieldKind::Other);
}

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    /// It is never masked.
    Identifier,
    /// A list of arguments.
    Command,
    /// One of `USER_MAP_FIELDS`, or anything inside one.
    UserData,
    Other,
}

fn field_kind(key: &str, value: &Value, parent: FieldKind) -> FieldKind {
    let is_one_of = |fields| is_listed(key.as_bytes(), fields);
    if parent == FieldKind::UserData {
        FieldKind::UserData
    } else if is_one_of(COMMAND_FIELDS) && value.is_array() {
        FieldKind::Command
    } else if is_one_of(USER_MAP_FIELDS) {
        FieldKind::UserData
    } else if is_one_of(IDENTIFIER_FIELDS) && !value.is_object() {
        FieldKind::Identifier
    } else {
        FieldKind::Other
    }
}

/// Receives the parts of a document. A method that returns `Some` replaces what it was given.
trait Visitor {
    fn visit_name(&mut self, _name: &str) {}
    fn visit_pair(&mut self, key: &str, value: &str) -> Option<String>;
    fn visit_argv(&mut self, argv: &[String]) -> Option<Vec<String>>;
}

/// Visits everything in `value`, which is the field `key` or an item of it.
fn walk(visitor: &mut impl Visitor, key: &str, value: &mut Value, kind: FieldKind) {
    match value {
        Value::String(text) => walk_string(visitor, key, text, kind),
        Value::Array(items) => walk_array(visitor, key, items, kind),
        Value::Object(object) => walk_object(visitor, key, object, kind),
        _ => {}
    }
}

fn walk_string(visitor: &mut impl Visitor, key: &str, text: &mut String, kind: FieldKind) {
    let is_label = key.contains('.');
    if is_listed(key.as_bytes(), NAME_FIELDS) && (kind == FieldKind::Identifier || is_label) {
        visitor.visit_name(text);
    } else if kind != FieldKind::Identifier
        && let Some(replacement) = visitor.visit_pair(key, text)
    {
        *text = replacement;
    }
}

fn walk_array(visitor: &mut impl Visitor, key: &str, items: &mut [Value], kind: FieldKind) {
    for item in items {
        match item.as_str().and_then(split_assignment) {
            Some((name, value)) if kind == FieldKind::UserData => {
                if let Some(replacement) = visitor.visit_pair(name, value) {
                    *item = format!("{name}={replacement}").into();
                }
            }
            _ => walk(visitor, key, item, kind),
        }
    }
}

/// Splits an item of `Env` or of a list of labels into its name and value.
fn split_assignment(item: &str) -> Option<(&str, &str)> {
    item.split_once('=')
        .filter(|(name, _)| !name.contains([' ', ':', '?']))
}

fn walk_object(
    visitor: &mut impl Visitor,
    key: &str,
    object: &mut Map<String, Value>,
    kind: FieldKind,
) {
    if is_listed(key.as_bytes(), OBJECT_MAP_FIELDS) {
        for name in object.keys() {
            visitor.visit_name(name);
        }
    }
    // A container's `Args` lack the program, which is in `Path`.
    let path = object
        .get("Path")
        .and_then(Value::as_str)
        .map(str::to_owned);
    for (field, value) in object {
        match (field_kind(field, value, kind), value) {
            (FieldKind::Command, Value::Array(items)) if items.iter().all(Value::is_string) => {
                let program = if field == "Args" {
                    path.as_deref()
                } else {
                    None
                };
                walk_command(visitor, program, items);
            }
            (child_kind, value) => walk(visitor, field, value, child_kind),
        }
    }
}

/// Visits a list of arguments. `program` is given if the list does not begin with it.
fn walk_command(visitor: &mut impl Visitor, program: Option<&str>, items: &mut Vec<Value>) {
    let arguments = items.iter().filter_map(Value::as_str);
    let argv: Vec<String> = program
        .into_iter()
        .chain(arguments)
        .map(str::to_owned)
        .collect();
    if let Some(replacement) = visitor.visit_argv(&argv) {
        let first_item = if program.is_some() { 1 } else { 0 };
        *items = replacement
            .into_iter()
            .skip(first_item)
            .map(Value::from)
            .collect();
    }
}

impl Visitor for &Masker {
    fn visit_pair(&mut self, key: &str, value: &str) -> Option<String> {
        let masked = self.pair(key, value);
        (masked != value).then(|| masked.into_owned())
    }

    fn visit_argv(&mut self, argv: &[String]) -> Option<Vec<String>> {
        Some(self.argv(argv))
    }
}

impl Visitor for Secrets {
    fn visit_name(&mut self, name: &str) {
        self.learn_name(name);
    }

    fn visit_pair(&mut self, key: &str, value: &str) -> Option<String> {
        self.learn_pair(key, value);
        None
    }

    fn visit_argv(&mut self, argv: &[String]) -> Option<Vec<String>> {
        self.learn_argv(argv);
        None
    }
}
