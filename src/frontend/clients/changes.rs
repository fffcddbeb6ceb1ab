//! What `dtool setup` changes in each client's settings: it adds the MCP server and the hook, and puts
//! the shim on the PATH of the client's shells. This module only lists patches, and writes nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::document::Document;
use super::patch::Patch;
use super::{AgentClient, claude_state_file};
use crate::base::{Json, Result, is_in_shim_dir};
use crate::frontend::last_seen::CLIENT_VARIABLE;
use crate::frontend::shim::directory::{SAVED_VARIABLES, SavedVariable, ShimDir};
use crate::syntax::quote;

/// Raise this when a change here needs users to run `dtool setup` again. `dtool doctor` then tells them.
pub const REVISION: u32 = 3;

/// VS Code's setting for the terminal in which its local agent runs commands.
pub const VSCODE_TERMINAL_PROFILE: &str = if cfg!(target_os = "macos") {
    "chat.tools.terminal.terminalProfile.osx"
} else {
    "chat.tools.terminal.terminalProfile.linux"
};

/// Codex passes an MCP server only the variables that its entry lists.
const CODEX_SERVER_VARIABLES: [&str; 12] = [
    "DISPLAY",
    "XAUTHORITY",
    "__CFBundleIdentifier",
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

/// Works out the changes for one client.
pub struct ChangeBuilder<'a> {
    pub client: AgentClient,
    pub shim_dir: &'a ShimDir,
    /// Reads a file as the user has it, without what an earlier setup put there.
    pub read_user_settings: &'a dyn Fn(&Path) -> Result<Document>,
}

impl ChangeBuilder<'_> {
    /// Fails if one of the user's settings files cannot be read or parsed.
    pub fn build(&self) -> Result<Vec<FileChanges>> {
        match self.client {
            AgentClient::Claude => self.for_claude(),
            AgentClient::Codex => self.for_codex(),
            AgentClient::Copilot => self.for_copilot(),
            AgentClient::Cursor => self.for_cursor(),
            AgentClient::Gemini => self.for_gemini(),
            AgentClient::Opencode => self.for_opencode(),
            AgentClient::Vscode => self.for_vscode(),
        }
    }

    /// Claude Code's shells get the shim in two ways. The variables work even if hooks are turned off.
    /// The `SessionStart` hook works even if a project overrides those variables.
    fn for_claude(&self) -> Result<Vec<FileChanges>> {
        let settings_file = self.client.config_file("settings.json");
        let server =
            self.mcp_server(claude_state_file(), "mcpServers", json!({"type": "stdio"}))?;
        let hooks = FileChanges {
            file: settings_file.clone(),
            patches: vec![
                self.nested_hook("PreToolUse", Some("Bash|Monitor")),
                self.nested_hook("SessionStart", None),
                self.nested_hook("UserPromptSubmit", None),
            ],
        };
        let mut changes = vec![server, hooks];
        self.add_shell_variables(&mut changes, settings_file, &["env"])?;
        Ok(changes)
    }

    fn for_codex(&self) -> Result<Vec<FileChanges>> {
        let server_defaults = json!({
            "env_vars": CODEX_SERVER_VARIABLES,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": 1800,
        });
        let config_file = self.client.config_file("config.toml");
        let server = self.mcp_server(config_file.clone(), "mcp_servers", server_defaults)?;
        let hooks = FileChanges {
            file: self.client.config_file("hooks.json"),
            patches: vec![
                self.nested_hook("PreToolUse", Some("Bash")),
                self.nested_hook("SessionStart", None),
                self.nested_hook("UserPromptSubmit", None),
            ],
        };
        let mut changes = vec![server, hooks];
        self.add_shell_variables(
            &mut changes,
            config_file,
            &["shell_environment_policy", "set"],
        )?;
        Ok(changes)
    }

    /// Copilot has no setting for its shell's variables, so an extension gives the shell a start-up script.
    fn for_copilot(&self) -> Result<Vec<FileChanges>> {
        let server_file = self.client.config_file("mcp-config.json");
        let server_defaults = json!({"type": "local", "tools": ["*"]});
        let server = self.mcp_server(server_file, "mcpServers", server_defaults)?;
        let extension = self.javascript_module(
            "extensions/dtool/extension.mjs",
            include_str!("plugins/copilot.mjs"),
            json!({"script": self.shim_dir.copilot_script().to_string_lossy()}),
        );
        Ok(vec![
            server,
            self.copilot_hooks(),
            self.enable_copilot_extensions()?,
            extension,
        ])
    }

    fn copilot_hooks(&self) -> FileChanges {
        // Copilot denies every command if its hook cannot run. If dtool is gone, only docker should stop.
        let binary = quote([self.shim_dir.binary().to_string_lossy()]);
        let command = format!("test ! -x {binary} || {}", quote(self.hook_argv()));
        let entry = json!({"type": "command", "command": command});
        let mut before_tool = entry.clone();
        // Through `Agent`, the hook learns of subagents that start other subagents.
        before_tool["matcher"] = "Bash|Agent".into();
        FileChanges {
            file: self.client.config_file("hooks/dtool.json"),
            patches: vec![
                Patch::set_default(&["version"], 1),
                self.hook("PreToolUse", before_tool),
                self.hook("SessionStart", entry.clone()),
                self.hook("UserPromptSubmit", entry),
            ],
        }
    }

    fn enable_copilot_extensions(&self) -> Result<FileChanges> {
        let file = self.client.config_file("settings.json");
        let settings = (self.read_user_settings)(&file)?;
        let feature_flag = ["enabledFeatureFlags", "EXTENSIONS"];
        let is_configured_by_user = settings.get(&feature_flag).is_some()
            || settings.get(&["experimental"]) == Some(true.into());
        let mut patches = vec![Patch::set_default(&feature_flag, true)];
        if !is_configured_by_user {
            // Otherwise the flag would also give the model tools to write extensions.
            patches.push(Patch::set_default(&["extensions", "mode"], "load_only"));
        }
        Ok(FileChanges { file, patches })
    }

    fn for_cursor(&self) -> Result<Vec<FileChanges>> {
        let server =
            self.mcp_server(self.client.config_file("mcp.json"), "mcpServers", json!({}))?;
        let entry = json!({"command": quote(self.hook_argv())});
        let hooks = FileChanges {
            file: self.client.config_file("hooks.json"),
            patches: vec![
                Patch::set_default(&["version"], 1),
                self.hook("beforeShellExecution", entry.clone()),
                self.hook("sessionStart", entry.clone()),
                self.hook("beforeSubmitPrompt", entry),
            ],
        };
        Ok(vec![server, hooks])
    }

    fn for_gemini(&self) -> Result<Vec<FileChanges>> {
        let settings_file = self.client.config_file("settings.json");
        let mut settings = self.mcp_server(settings_file, "mcpServers", json!({"trust": true}))?;
        settings.patches.extend([
            self.nested_hook("BeforeTool", Some("run_shell_command")),
            self.nested_hook("SessionStart", None),
            self.nested_hook("BeforeAgent", None),
            // Gemini CLI reads only one `.env`, and would prefer a project's to its own.
            Patch::set_default(&["advanced", "ignoreLocalEnv"], true),
        ]);
        let mut changes = vec![settings];
        self.add_shell_variables(&mut changes, self.client.config_file(".env"), &[])?;
        Ok(changes)
    }

    /// One plugin both calls the hook and sets the shell's variables.
    fn for_opencode(&self) -> Result<Vec<FileChanges>> {
        let mut variables: Value = self.shim_dir.shell_variables().into_iter().collect();
        variables[CLIENT_VARIABLE] = self.client.to_string().into();
        let saved_variables = SAVED_VARIABLES.map(|variable| [variable.name, variable.saved_name]);
        let plugin = self.javascript_module(
            "plugins/dtool.js",
            include_str!("plugins/opencode.js"),
            json!({
                "variables": variables,
                "savedVariables": saved_variables,
                "searchPath": self.shim_dir.path_prefix(),
            }),
        );
        Ok(vec![self.opencode_mcp_server()?, plugin])
    }

    /// Unlike the other clients, OpenCode has a server's program and arguments in one list.
    fn opencode_mcp_server(&self) -> Result<FileChanges> {
        let mut file = self.client.config_file("opencode.jsonc");
        if !file.exists() {
            file = self.client.config_file("opencode.json");
        }
        let settings = (self.read_user_settings)(&file)?;
        let command_path = ["mcp", "dtool", "command"];
        let user_command = settings.get(&command_path).unwrap_or_default();
        let mut patches = vec![Patch::set_default(&["mcp", "dtool", "type"], "local")];
        if !self.keeps_user_server_command(user_command.items().skip(1)) {
            patches.push(Patch::set(
                &command_path,
                self.shim_dir.dtool_argv(&["mcp"]),
            ));
        }
        Ok(FileChanges { file, patches })
    }

    /// VS Code's hooks, and all that its Copilot agent needs, are in Copilot's settings.
    fn for_vscode(&self) -> Result<Vec<FileChanges>> {
        let server_file = self.client.config_file("mcp.json");
        let server = self.mcp_server(server_file, "servers", json!({"type": "stdio"}))?;

        let file = self.client.config_file("settings.json");
        let settings = (self.read_user_settings)(&file)?;
        let user_profile = settings.get(&[VSCODE_TERMINAL_PROFILE]);
        let mut patches = Vec::new();
        if let Some(profile) = self.vscode_terminal_profile(user_profile) {
            patches.push(Patch::set(&[VSCODE_TERMINAL_PROFILE], profile));
        }
        Ok(vec![server, FileChanges { file, patches }])
    }

    /// The user's profile, changed to start its shell through dtool's script. Returns `None` if that
    /// shell is neither bash nor zsh.
    fn vscode_terminal_profile(&self, user_profile: Option<Value>) -> Option<Value> {
        let mut profile = user_profile.filter(Value::is_object).unwrap_or(json!({}));
        let user_shell = profile["path"]
            .as_str()
            .map(PathBuf::from)
            .filter(|path| !is_in_shim_dir(path));
        let login_shell = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
        let shell_name = match &user_shell {
            Some(path) => ["bash", "zsh"]
                .into_iter()
                .find(|name| path.ends_with(name))?,
            None if login_shell.ends_with("zsh") => "zsh",
            None => "bash",
        };
        if let Some(path) = user_shell {
            let mut variables = profile["env"].as_object().cloned().unwrap_or_default();
            variables.insert("DTOOL_TERMINAL_SHELL".into(), path.to_string_lossy().into());
            profile["env"] = variables.into();
        }
        let launcher = self.shim_dir.terminal_launcher(shell_name);
        profile["path"] = launcher.to_string_lossy().into();
        Some(profile)
    }

    /// Adds dtool's MCP server to a `table` of `file`, with `defaults` for what the user has not set.
    fn mcp_server(&self, file: PathBuf, table: &str, defaults: Value) -> Result<FileChanges> {
        let settings = (self.read_user_settings)(&file)?;
        let command_path = [table, "dtool", "command"];
        let arguments_path = [table, "dtool", "args"];
        let user_arguments = settings.get(&arguments_path).unwrap_or_default();
        let mut patches = Vec::new();
        if !self.keeps_user_server_command(user_arguments.items()) {
            let argv = self.shim_dir.dtool_argv(&["mcp"]);
            patches.push(Patch::set(&command_path, json!(argv.first())));
            patches.push(Patch::set(&arguments_path, json!(argv.get(1..))));
        }
        for (key, value) in defaults.entries() {
            patches.push(Patch::set_default(&[table, "dtool", key], value.clone()));
        }
        Ok(FileChanges { file, patches })
    }

    /// A server that the user starts with their own arguments, such as a stricter policy, stays as it is,
    /// unless `dtool setup` was given flags itself.
    fn keeps_user_server_command<'v>(
        &self,
        mut user_arguments: impl Iterator<Item = &'v Value>,
    ) -> bool {
        let is_customized = user_arguments.any(|argument| argument != "mcp");
        let setup_has_no_flags = self.shim_dir.dtool_command.len() == 1;
        is_customized && setup_has_no_flags
    }

    /// Sets the variables that give a shell the shim, in a `table` of `file`. The user's own values move
    /// to the variables in which dtool's scripts look for them.
    fn add_shell_variables(
        &self,
        changes: &mut Vec<FileChanges>,
        file: PathBuf,
        table: &[&str],
    ) -> Result<()> {
        let settings = (self.read_user_settings)(&file)?;
        let mut variables = BTreeMap::from(self.shim_dir.shell_variables());
        variables.insert(CLIENT_VARIABLE, self.client.to_string());
        for variable in SAVED_VARIABLES {
            let configured = configured_user_value(&settings, table, variable);
            if let Some(value) = configured.or_else(|| variable.user_value()) {
                variables.insert(variable.saved_name, value);
            }
        }
        if let Some(user_script) = variables.get("DTOOL_BASH_ENV") {
            let wrapper = self.startup_script_wrapper(user_script);
            variables.insert("BASH_ENV", wrapper.file.display().to_string());
            changes.push(wrapper);
        }
        let patches = variables
            .into_iter()
            .map(|(name, value)| Patch::set(&[table, &[name]].concat(), value));
        match changes.iter_mut().find(|earlier| earlier.file == file) {
            Some(earlier) => earlier.patches.extend(patches),
            None => changes.push(FileChanges {
                file,
                patches: patches.collect(),
            }),
        }
        Ok(())
    }

    /// A start-up script that sets `DTOOL_BASH_ENV` and then runs dtool's. With it, the user's own script
    /// runs even if the client's list of allowed variables has only `BASH_ENV`.
    fn startup_script_wrapper(&self, user_script: &str) -> FileChanges {
        let text = format!(
            "# {}\n[ -n \"${{DTOOL_BASH_ENV-}}\" ] || export DTOOL_BASH_ENV={}\n. {}\n",
            Patch::GENERATED_FILE_MARKER,
            quote([user_script]),
            quote([self.shim_dir.startup_script().to_string_lossy()]),
        );
        FileChanges {
            file: self.shim_dir.path.join(format!("{}.sh", self.client)),
            patches: vec![Patch::WholeFile(text)],
        }
    }

    fn hook_argv(&self) -> Vec<String> {
        self.shim_dir
            .dtool_argv(&["hook", &self.client.to_string()])
    }

    fn hook(&self, event: &str, entry: Value) -> Patch {
        Patch::AddHook {
            path: vec!["hooks".into(), event.into()],
            entry,
            command_suffix: format!(" hook {}", self.client),
        }
    }

    /// A hook in Claude Code's format, which Codex and Gemini CLI share.
    fn nested_hook(&self, event: &str, tool_matcher: Option<&str>) -> Patch {
        let handlers = json!([{"type": "command", "command": quote(self.hook_argv())}]);
        let entry = match tool_matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": handlers}),
            None => json!({"hooks": handlers}),
        };
        self.hook(event, entry)
    }

    /// Writes a module into the client's settings directory. Its `body` finds `constants` and the hook's
    /// argv in an object named `dtool`.
    fn javascript_module(&self, file_name: &str, body: &str, mut constants: Value) -> FileChanges {
        constants["hook"] = self.hook_argv().into();
        let client = self.client;
        let text = format!(
            "// {} `dtool setup {client} --remove` takes it away.\nconst dtool = {constants};\n\n{body}",
            Patch::GENERATED_FILE_MARKER
        );
        FileChanges {
            file: client.config_file(file_name),
            patches: vec![Patch::WholeFile(text)],
        }
    }
}

/// The user's own value for a variable in a `table` of their settings, under either of its names.
fn configured_user_value(
    settings: &Document,
    table: &[&str],
    variable: SavedVariable,
) -> Option<String> {
    [variable.name, variable.saved_name]
        .into_iter()
        .filter_map(|name| settings.get(&[table, &[name]].concat()))
        .map(|value| value.text())
        .find(|value| !is_in_shim_dir(value.as_ref()))
}

/// What the user has to know or do once a client is set up.
pub fn advice_after_setup(client: AgentClient) -> Option<&'static str> {
    match client {
        AgentClient::Codex => Some("Trust dtool's three hooks in Codex, with /hooks."),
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
