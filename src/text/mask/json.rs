//! Where secrets live in the JSON of the engine and of compose.

use serde_json::{Map, Value};

use super::{Masker, Secrets, ascii};

/// Fields whose text the engine assigns or needs back unchanged.
const IDENTIFIERS: &str = "Id Name Names Image ImageID Parent ParentId RepoTags RepoDigests Digest \
    Layers Container Created CreatedAt UpdatedAt StartedAt FinishedAt State Status Type Driver \
    Scope Mode Hostname Domainname User WorkingDir Source Destination Target Mountpoint Binds \
    NetworkMode NetworkID EndpointID SandboxID SandboxKey Aliases DNSNames Links ResolvConfPath \
    HostnamePath HostsPath LogPath SecretName container_name";

/// Fields and labels that hold an object's name.
const NAMES: &str = "Id Name Names Image RepoTags container_name com.docker.compose.project \
    com.docker.compose.service com.docker.stack.namespace com.docker.swarm.service.name";

/// Fields whose keys are the names of objects.
const NAMED_MAPS: &str = "services networks volumes";

const COMMANDS: &str = "Cmd Args Entrypoint Test Command Shell";

/// Fields whose keys the user chooses, so that `name` in them is not an identifier.
const USER_MAPS: &str =
    "Labels Annotations Options DriverOpts driver_opts Attributes Env environment args";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Identifier,
    Command,
    UserData,
    Other,
}

fn role(key: &str, value: &Value, parent: Role) -> Role {
    let is = |names| ascii::is_listed(key.as_bytes(), names);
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

/// One walk serves learning and masking, so that the two cannot disagree on where secrets live.
/// What a method returns takes the place of what it was given.
trait Visitor {
    fn name(&mut self, _name: &str) {}
    fn pair(&mut self, key: &str, value: &str) -> Option<String>;
    fn command(&mut self, words: &[String]) -> Option<Vec<String>>;
}

fn walk(visitor: &mut impl Visitor, key: &str, value: &mut Value, own_role: Role) {
    match value {
        Value::String(text) => {
            if ascii::is_listed(key.as_bytes(), NAMES)
                && (own_role == Role::Identifier || key.contains('.'))
            {
                visitor.name(text);
            } else if own_role != Role::Identifier
                && let Some(shown) = visitor.pair(key, text)
            {
                *text = shown;
            }
        }
        Value::Array(items) => {
            for item in items {
                match item.as_str().and_then(as_assignment) {
                    Some((name, text)) if own_role == Role::UserData => {
                        if let Some(shown) = visitor.pair(name, text) {
                            *item = format!("{name}={shown}").into();
                        }
                    }
                    _ => walk(visitor, key, item, own_role),
                }
            }
        }
        Value::Object(object) => {
            let program = program_of(object);
            if ascii::is_listed(key.as_bytes(), NAMED_MAPS) {
                object.keys().for_each(|name| visitor.name(name));
            }
            for (key, value) in object {
                match (role(key, value, own_role), value) {
                    (Role::Command, Value::Array(items)) if items.iter().all(Value::is_string) => {
                        let program = program.as_deref().filter(|_| key == "Args");
                        if let Some(shown) = visitor.command(&command_words(program, items)) {
                            let arguments = shown.into_iter().skip(usize::from(program.is_some()));
                            *items = arguments.map(Value::from).collect();
                        }
                    }
                    (role, value) => walk(visitor, key, value, role),
                }
            }
        }
        _ => {}
    }
}

impl Visitor for &Masker {
    fn pair(&mut self, key: &str, value: &str) -> Option<String> {
        let shown = Masker::pair(self, key, value);
        (shown != value).then(|| shown.into_owned())
    }

    fn command(&mut self, words: &[String]) -> Option<Vec<String>> {
        Some(self.argv(words))
    }
}

pub fn mask(mut masker: &Masker, value: &mut Value) {
    walk(&mut masker, "", value, Role::Other);
}

impl Visitor for Secrets {
    fn name(&mut self, name: &str) {
        self.learn_name(name);
    }

    fn pair(&mut self, key: &str, value: &str) -> Option<String> {
        self.learn_pair(key, value);
        None
    }

    fn command(&mut self, words: &[String]) -> Option<Vec<String>> {
        self.learn_argv(words);
        None
    }
}

pub fn learn(secrets: &mut Secrets, value: &Value) {
    walk(secrets, "", &mut value.clone(), Role::Other);
}
