//! Builds the calls that run compose on a project's resolved configuration, and not on its files.

use serde_json::Value;

use super::Project;
use crate::base::Json;
use crate::effect::CliCall;
use crate::syntax::{ComposeVerb, Flag, Invocation};

/// The settings that are passed on from `.env` or the environment. They change how compose works,
/// but cannot delete or expose anything.
const SAFE_SETTINGS: [&str; 5] = [
    "COMPOSE_BAKE",
    "COMPOSE_COMPATIBILITY",
    "COMPOSE_IGNORE_ORPHANS",
    "COMPOSE_PARALLEL_LIMIT",
    "DOCKER_DEFAULT_PLATFORM",
];

/// Changes to the environment. A value of `None` unsets the variable.
type EnvChanges = Vec<(String, Option<String>)>;

impl Project {
    /// Returns the call that runs a compose command on the resolved configuration.
    pub fn cli(&self, command: &Invocation) -> CliCall {
        self.cli_with_config(self.config.clone(), command)
    }

    /// Like [`Self::cli`], for an edited copy of the configuration.
    pub fn cli_with_config(&self, mut config: Value, command: &Invocation) -> CliCall {
        let mut env = self.compose_environment();
        if !command.is(ComposeVerb::Config) {
            env.extend(self.pass_secret_variables(&mut config));
        }
        unescape_keys(&mut config);

        let mut command = command.clone();
        let flags = &mut command.compose;
        flags.remove(&[
            Flag::File,
            Flag::Profile,
            Flag::Progress,
            Flag::ProjectDirectory,
        ]);
        flags.set(Flag::ProjectName, &self.name);
        flags.set(Flag::EnvFile, "/dev/null");
        flags.set(Flag::Ansi, "never");
        if !config.is_null() {
            flags.set(Flag::File, "-");
            flags.set(Flag::ProjectDirectory, self.dir.to_string_lossy());
        }
        CliCall {
            stdin: config.to_string(),
            env,
            ..CliCall::new(command, &self.dir)
        }
    }

    /// Unsets compose's own variables, apart from the safe ones. The files are resolved already, so
    /// anything else that such a variable could do has not been judged.
    fn compose_environment(&self) -> EnvChanges {
        let mut env: EnvChanges = std::env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| name.starts_with("COMPOSE_"))
            .map(|name| (name, None))
            .collect();
        env.push(("COMPOSE_PROFILES".into(), Some(self.profiles.join(","))));
        for name in SAFE_SETTINGS {
            env.push((name.into(), self.sources.setting(name)));
        }
        env
    }

    /// Passes on the variables that secrets and configs take their values from, since compose reads
    /// those only when it runs. Each is renamed in `config`, so that no program acts on its name.
    fn pass_secret_variables(&self, config: &mut Value) -> EnvChanges {
        let mut env = Vec::new();
        for section in ["secrets", "configs"] {
            let Some(secrets) = config.get_mut(section).and_then(Value::as_object_mut) else {
                continue;
            };
            for secret in secrets.values_mut() {
                if let Some(variable) = secret.get_mut("environment")
                    && let Some(value) = self.sources.setting(&variable.text())
                {
                    let name = format!("DTOOL_SECRET_{}", env.len());
                    *variable = name.as_str().into();
                    env.push((name, Some(value)));
                }
            }
        }
        env
    }
}

/// Turns `$$` in keys back into `$`. Compose doubles every `$` that it prints, but when it reads a
/// configuration it undoes that only in values.
fn unescape_keys(value: &mut Value) {
    match value {
        Value::Object(map) => {
            for (key, mut field) in std::mem::take(map) {
                unescape_keys(&mut field);
                map.insert(key.replace("$$", "$"), field);
            }
        }
        Value::Array(items) => {
            for item in items {
                unescape_keys(item);
            }
        }
        _ => {}
    }
}
