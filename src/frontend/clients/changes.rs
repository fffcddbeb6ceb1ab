//! What `dtool setup` changes in each client's settings: the MCP server, the shell's PATH and the hook.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::document::{Document, Patch};
use super::{AgentClient, claudes_state};
use crate::base::{Json, Result, is_in_shim_dir};
use crate::frontend::last_seen::CLIENT_VARIABLE;
use crate::frontend::shim::directory::{SAVED_VARIABLES, ShimFolder, users_value};
use crate::syntax::quote;

/// Raise it when a change here needs users to run `dtool setup` again. `dtool doctor` then tells them.
pub const REVISION: u32 = 1;

/// VS Code's setting for the terminal in which its local agent runs commands.
pub const TERMINAL_PROFILE: &str = if cfg!(target_os = "macos") {
    "chat.tools.terminal.terminalProfile.osx"
} else {
    "chat.tools.terminal.terminalProfile.linux"
};

/// Codex gives a server only the variables that are listed.
const SERVER_VARIABLES: [&str; 9] = [
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_TLS_VERIFY",
    "DOCKER_CERT_PATH",
    "SSH_AUTH_SOCK",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
];

pub struct FileChanges {
    pub file: PathBuf,
    pub patches: Vec<Patch>,
}

/// The changes for one client.
pub struct Changes<'a> {
    pub client: AgentClient,
    pub shims: &'a ShimFolder,
    /// Gives a file as the user has it, without what an earlier setup put there.
    pub users_file: &'a dyn Fn(&Path) -> Result<Document>,
}

impl Changes<'_> {
    pub fn all(&self) -> Result<Vec<FileChanges>> {
        match self.client {
            AgentClient::Claude => self.claude(),
            AgentClient::Codex => self.codex(),
            AgentClient::Copilot => self.copilot(),
            AgentClient::Cursor => self.cursor(),
            AgentClient::Gemini => self.gemini(),
            AgentClient::Opencode => self.opencode(),
            AgentClient::Vscode => self.vscode(),
        }
    }

    /// The variables give the shell the shim even where hooks are turned off. The hook at the start of
    /// a session does so even where a project sets those variables.
    fn claude(&self) -> Result<Vec<FileChanges>> {
        let settings = self.client.file("settings.json");
        let mut changes = vec![
            self.edit(claudes_state(), |own| {
                self.server(own, "mcpServers", json!({"type": "stdio"}))
            })?,
            FileChanges {
                file: settings.clone(),
                patches: vec![
                    self.nested_hook("PreToolUse", Some("Bash|Monitor")),
                    self.nested_hook("SessionStart", None),
                ],
            },
        ];
        self.add_variables(&mut changes, settings, &["env"])?;
        Ok(changes)
    }

    fn codex(&self) -> Result<Vec<FileChanges>> {
        let defaults = json!({
            "env_vars": SERVER_VARIABLES,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": 1800,
        });
        let config = self.client.file("config.toml");
        let mut changes = vec![
            self.edit(config.clone(), |own| {
                self.server(own, "mcp_servers", defaults)
            })?,
            FileChanges {
                file: self.client.file("hooks.json"),
                patches: vec![
                    self.nested_hook("PreToolUse", Some("Bash")),
                    self.nested_hook("SessionStart", None),
                ],
            },
        ];
        self.add_variables(&mut changes, config, &["shell_environment_policy", "set"])?;
        Ok(changes)
    }

    /// Copilot has no setting for its shell's variables, but an extension can give that a start-up script.
    fn copilot(&self) -> Result<Vec<FileChanges>> {
        // Copilot denies every command if its hook cannot run. With dtool gone, only docker is to stop.
        let binary = quote([self.shims.binary().to_string_lossy()]);
        let line = format!("test ! -x {binary} || {}", self.hook_line());
        let hook = json!({"type": "command", "command": line});
        let mut before_tool = hook.clone();
        // Through `Agent`, the hook learns of subagents that start others.
        before_tool["matcher"] = "Bash|Agent".into();
        let extension = self.javascript(
            include_str!("plugins/copilot.mjs"),
            json!({"script": self.shims.copilot_script().to_string_lossy()}),
        );
        Ok(vec![
            self.edit(self.client.file("mcp-config.json"), |own| {
                self.server(own, "mcpServers", json!({"type": "local", "tools": ["*"]}))
            })?,
            FileChanges {
                file: self.client.file("hooks/dtool.json"),
                patches: vec![
                    Patch::set_default(&["version"], 1),
                    self.hook("PreToolUse", before_tool),
                    self.hook("SessionStart", hook),
                ],
            },
            self.edit(self.client.file("settings.json"), |own| {
                let flag = ["enabledFeatureFlags", "EXTENSIONS"];
                let has_extensions =
                    own.get(&flag).is_some() || own.get(&["experimental"]) == Some(true.into());
                let mut patches = vec![Patch::set_default(&flag, true)];
                // Otherwise the flag would also give the model tools to write extensions.
                if !has_extensions {
                    patches.push(Patch::set_default(&["extensions", "mode"], "load_only"));
                }
                patches
            })?,
            FileChanges {
                file: self.client.file("extensions/dtool/extension.mjs"),
                patches: vec![extension],
            },
        ])
    }

    fn cursor(&self) -> Result<Vec<FileChanges>> {
        let hook = json!({"command": self.hook_line()});
        Ok(vec![
            self.edit(self.client.file("mcp.json"), |own| {
                self.server(own, "mcpServers", json!({}))
            })?,
            FileChanges {
                file: self.client.file("hooks.json"),
                patches: vec![
                    Patch::set_default(&["version"], 1),
                    self.hook("beforeShellExecution", hook.clone()),
                    self.hook("sessionStart", hook),
                ],
            },
        ])
    }

    fn gemini(&self) -> Result<Vec<FileChanges>> {
        let settings = self.edit(self.client.file("settings.json"), |own| {
            let mut patches = self.server(own, "mcpServers", json!({"trust": true}));
            patches.push(self.nested_hook("BeforeTool", Some("run_shell_command")));
            patches.push(self.nested_hook("SessionStart", None));
            // It reads one `.env` alone, and a project's would come before its own.
            patches.push(Patch::set_default(&["advanced", "ignoreLocalEnv"], true));
            patches
        })?;
        let mut changes = vec![settings];
        self.add_variables(&mut changes, self.client.file(".env"), &[])?;
        Ok(changes)
    }

    fn opencode(&self) -> Result<Vec<FileChanges>> {
        let mut config = self.client.file("opencode.jsonc");
        if !config.exists() {
            config = self.client.file("opencode.json");
        }
        let mut variables = Value::from_iter(self.shims.variables());
        variables[CLIENT_VARIABLE] = self.client.to_string().into();
        let plugin = self.javascript(
            include_str!("plugins/opencode.js"),
            json!({
                "variables": variables,
                "savedVariables": SAVED_VARIABLES,
                "searchPath": self.shims.search_path(),
            }),
        );
        Ok(vec![
            self.edit(config, |own| {
                let command = ["mcp", "dtool", "command"];
                let own_arguments = own.get(&command).unwrap_or_default();
                let own_arguments = Value::from_iter(own_arguments.items().skip(1).cloned());
                let mut patches = vec![Patch::set_default(&["mcp", "dtool", "type"], "local")];
                if !self.keeps_server(&own_arguments) {
                    patches.push(Patch::set(&command, self.shims.command(&["mcp"])));
                }
                patches
            })?,
            FileChanges {
                file: self.client.file("plugins/dtool.js"),
                patches: vec![plugin],
            },
        ])
    }

    /// Its hooks, and all that its Copilot agent needs, are in Copilot's settings.
    fn vscode(&self) -> Result<Vec<FileChanges>> {
        Ok(vec![
            self.edit(self.client.file("mcp.json"), |own| {
                self.server(own, "servers", json!({"type": "stdio"}))
            })?,
            self.edit(self.client.file("settings.json"), |own| {
                let profile = self.terminal_profile(own.get(&[TERMINAL_PROFILE]));
                Vec::from_iter(profile.map(|profile| Patch::set(&[TERMINAL_PROFILE], profile)))
            })?,
        ])
    }

    /// The user's profile, with its shell started through dtool's script. `None` for a shell such as fish.
    fn terminal_profile(&self, own: Option<Value>) -> Option<Value> {
        let mut profile = own.filter(Value::is_object).unwrap_or(json!({}));
        let own_shell = profile["path"].as_str().map(PathBuf::from);
        let own_shell = own_shell.filter(|path| !is_in_shim_dir(path));
        let login_shell = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
        let name = match &own_shell {
            Some(path) => ["bash", "zsh"]
                .into_iter()
                .find(|name| path.ends_with(name))?,
            None if login_shell.ends_with("zsh") => "zsh",
            None => "bash",
        };
        if let Some(path) = own_shell {
            let mut variables = profile["env"].as_object().cloned().unwrap_or_default();
            variables.insert("DTOOL_TERMINAL_SHELL".into(), path.to_string_lossy().into());
            profile["env"] = variables.into();
        }
        profile["path"] = self.shims.terminal(name).to_string_lossy().into();
        Some(profile)
    }

    fn edit(
        &self,
        file: PathBuf,
        patches: impl FnOnce(&Document) -> Vec<Patch>,
    ) -> Result<FileChanges> {
        let patches = patches(&(self.users_file)(&file)?);
        Ok(FileChanges { file, patches })
    }

    /// The MCP server's entry in `table`, with `defaults` where the user has set nothing.
    fn server(&self, own: &Document, table: &str, defaults: Value) -> Vec<Patch> {
        let mut patches = Vec::new();
        let own_arguments = own.get(&[table, "dtool", "args"]).unwrap_or_default();
        if !self.keeps_server(&own_arguments) {
            let command = self.shims.command(&["mcp"]);
            patches.push(Patch::set(
                &[table, "dtool", "command"],
                json!(command.first()),
            ));
            patches.push(Patch::set(
                &[table, "dtool", "args"],
                json!(command.get(1..)),
            ));
        }
        for (key, value) in defaults.entries() {
            patches.push(Patch::set_default(&[table, "dtool", key], value.clone()));
        }
        patches
    }

    /// A server that the user starts in a way of their own, as with a stricter policy, stays so.
    /// Only flags that are given to `dtool setup` replace that.
    fn keeps_server(&self, own_arguments: &Value) -> bool {
        let is_customized = own_arguments.items().any(|word| word != "mcp");
        is_customized && self.shims.dtool.len() == 1
    }

    /// Sets the shell's variables in a `table` of `file`. The user's own values move to where dtool's scripts look for them.
    fn add_variables(
        &self,
        changes: &mut Vec<FileChanges>,
        file: PathBuf,
        table: &[&str],
    ) -> Result<()> {
        let own = (self.users_file)(&file)?;
        let path = |name| [table, &[name]].concat();
        let mut variables = BTreeMap::from(self.shims.variables());
        variables.insert(CLIENT_VARIABLE, self.client.to_string());
        for (name, saved_name) in SAVED_VARIABLES {
            let in_file = [name, saved_name].map(|name| own.get(&path(name)));
            let mut in_file = in_file.iter().flatten().map(Json::text);
            let in_file = in_file.find(|value| !is_in_shim_dir(value.as_ref()));
            let value = in_file.or_else(|| users_value(name, saved_name));
            variables.extend(value.map(|value| (saved_name, value)));
        }
        if let Some(own_script) = variables.get("DTOOL_BASH_ENV") {
            let script = self.script_with(own_script);
            variables.insert("BASH_ENV", script.file.display().to_string());
            changes.push(script);
        }
        let patches = variables
            .into_iter()
            .map(|(name, value)| Patch::set(&path(name), value));
        match changes.iter_mut().find(|earlier| earlier.file == file) {
            Some(earlier) => earlier.patches.extend(patches),
            None => changes.push(FileChanges {
                file,
                patches: patches.collect(),
            }),
        }
        Ok(())
    }

    /// A start-up script that runs the user's own one also where a list of allowed variables has only `BASH_ENV`.
    fn script_with(&self, own_script: &str) -> FileChanges {
        let text = format!(
            "# {}\n[ -n \"${{DTOOL_BASH_ENV-}}\" ] || export DTOOL_BASH_ENV={}\n. {}\n",
            Patch::WHOLE_FILE_MARK,
            quote([own_script]),
            quote([self.shims.script().to_string_lossy()]),
        );
        FileChanges {
            file: self.shims.path.join(format!("{}.sh", self.client)),
            patches: vec![Patch::Whole(text)],
        }
    }

    fn hook_command(&self) -> Vec<String> {
        self.shims.command(&["hook", &self.client.to_string()])
    }

    fn hook_line(&self) -> String {
        quote(self.hook_command())
    }

    fn hook(&self, event: &str, entry: Value) -> Patch {
        Patch::Add {
            path: vec!["hooks".into(), event.into()],
            entry,
            ending: format!(" hook {}", self.client),
        }
    }

    /// A hook in Claude Code's form, which Codex and Gemini CLI share.
    fn nested_hook(&self, event: &str, tools: Option<&str>) -> Patch {
        let handlers = json!([{"type": "command", "command": self.hook_line()}]);
        let entry = match tools {
            Some(tools) => json!({"matcher": tools, "hooks": handlers}),
            None => json!({"hooks": handlers}),
        };
        self.hook(event, entry)
    }

    /// A module that knows the hook's command and `settings` as `dtool`.
    fn javascript(&self, body: &str, mut settings: Value) -> Patch {
        settings["hook"] = self.hook_command().into();
        let client = self.client;
        Patch::Whole(format!(
            "// {} `dtool setup {client} --remove` takes it away.\nconst dtool = {settings};\n\n{body}",
            Patch::WHOLE_FILE_MARK
        ))
    }
}

/// What the user has to know or do once a client is set up.
pub fn advice(client: AgentClient) -> Option<&'static str> {
    match client {
        AgentClient::Codex => Some("Trust both hooks in Codex, with /hooks."),
        AgentClient::Copilot => {
            Some("Copilot CLI now loads extensions: yours, and those of a project that you trust.")
        }
        AgentClient::Cursor => Some(
            "Cursor has no setting for its agent's PATH, so the hook sends docker lines to dtool shell. To guard all that it runs, start its CLI as: dtool shell -- cursor-agent",
        ),
        AgentClient::Gemini => Some(
            "Gemini CLI now reads only its own .env, so keep its API key there and not in a project's or your home directory's.",
        ),
        AgentClient::Claude | AgentClient::Opencode | AgentClient::Vscode => None,
    }
}
