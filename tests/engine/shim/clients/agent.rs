//! Runs a real agent client from npm, with a new home directory, only a loopback network, and a
//! scripted model.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Case, Run, tools};

const ENDPOINT: &str = "http://127.0.0.1:8123";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Claude,
    Codex,
    Copilot,
    Gemini,
    Opencode1,
    Opencode2,
}

pub struct Agent<'a> {
    pub case: &'a Case,
    pub client: Client,
    /// The user's login shell.
    pub shell: &'static str,
    /// Codex's sandbox mode.
    pub sandbox: &'static str,
}

/// What the client sent to the model.
#[derive(Debug, Deserialize)]
pub struct Transcript {
    /// The result of each tool call of the main agent.
    pub main: Vec<String>,
    pub subagent: Vec<String>,
    /// The whole of the last request.
    pub request: String,
}

fn call(name: &str, input: Value) -> Value {
    json!({"name": name, "input": input})
}

impl<'a> Agent<'a> {
    /// Points the client at the scripted model. dtool is not set up yet.
    pub fn new(case: &'a Case, client: Client, shell: &'static str) -> Self {
        let write = |file: &str, text: String| case.write(case.home().join(file), text);
        let project = case.dir().to_str().unwrap();
        match client {
            Client::Claude | Client::Copilot => {}
            Client::Codex => {
                let config = format!(
                    "model = 'scripted'\nmodel_provider = 'lab'\n\
                     [model_providers.lab]\nname = 'lab'\nbase_url = '{ENDPOINT}/v1'\nenv_key = 'LAB_KEY'\nwire_api = 'responses'\n\
                     [projects.'{project}']\ntrust_level = 'trusted'\n"
                );
                write(".codex/config.toml", config);
            }
            Client::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "model": {"name": "gemini-2.5-flash"},
                });
                write(".gemini/settings.json", settings.to_string());
                let trusted = json!({project: "TRUST_FOLDER"});
                write(".gemini/trustedFolders.json", trusted.to_string());
            }
            Client::Opencode1 | Client::Opencode2 => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": format!("{ENDPOINT}/v1")},
                    "models": {"scripted": {}},
                });
                let config = json!({"model": "lab/scripted", "provider": {"lab": provider}});
                write(".config/opencode/opencode.json", config.to_string());
            }
        }
        Self {
            case,
            client,
            shell,
            sandbox: "danger-full-access",
        }
    }

    /// Returns the client's name for `dtool setup`, and its name in the report of `dtool doctor`.
    pub fn names(&self) -> (&'static str, &'static str) {
        match self.client {
            Client::Claude => ("claude", "Claude Code"),
            Client::Codex => ("codex", "Codex"),
            Client::Copilot => ("copilot", "Copilot CLI"),
            Client::Gemini => ("gemini", "Gemini CLI"),
            Client::Opencode1 | Client::Opencode2 => ("opencode", "OpenCode"),
        }
    }

    pub fn set_up(&self) {
        self.case.dtool(&["setup", self.names().0]).succeed();
    }

    pub fn shell(&self, line: &str) -> Value {
        let input = json!({"command": line});
        match self.client {
            Client::Claude => call("Bash", input),
            Client::Codex => {
                let input = json!({"cmd": line, "yield_time_ms": 30000});
                call("exec_command", input)
            }
            Client::Copilot => call("bash", json!({"command": line, "description": "a step"})),
            Client::Gemini => call("run_shell_command", input),
            Client::Opencode1 => call("bash", input),
            Client::Opencode2 => call("shell", input),
        }
    }

    /// Returns a call that runs the line in the background, or `None` if the client cannot do that.
    pub fn background(&self, line: &str) -> Option<Value> {
        let (key, value) = match self.client {
            Client::Claude => ("run_in_background", json!(true)),
            Client::Copilot => ("mode", json!("async")),
            Client::Gemini => ("is_background", json!(true)),
            Client::Opencode2 => ("background", json!(true)),
            Client::Codex | Client::Opencode1 => return None,
        };
        let mut call = self.shell(line);
        call["input"][key] = value;
        Some(call)
    }

    /// Returns a call that starts a subagent and waits for it, or `None` if the tests have none.
    pub fn subagent(&self) -> Option<Value> {
        let (name, mut input) = match self.client {
            Client::Claude => (
                "Agent",
                json!({"subagent_type": "general-purpose", "run_in_background": false}),
            ),
            Client::Copilot => ("task", json!({"agent_type": "task", "name": "helper"})),
            Client::Opencode1 => ("task", json!({"subagent_type": "general"})),
            Client::Opencode2 => ("subagent", json!({"agent": "general"})),
            Client::Codex | Client::Gemini => return None,
        };
        input["description"] = "a job".into();
        input["prompt"] = "SUBAGENT-JOB".into();
        Some(call(name, input))
    }

    pub fn docker_bash(&self, line: &str) -> Value {
        let input = json!({"command": line});
        match self.client {
            Client::Claude => call("mcp__dtool__docker_bash", input),
            Client::Codex => {
                json!({"name": "docker_bash", "namespace": "mcp__dtool", "input": input})
            }
            Client::Copilot => call("dtool-docker_bash", input),
            Client::Gemini => call("mcp_dtool_docker_bash", input),
            Client::Opencode1 => call("dtool_docker_bash", input),
            Client::Opencode2 => {
                let code = format!("return await tools.dtool.docker_bash({input})");
                call("execute", json!({"code": code}))
            }
        }
    }

    fn command_line(&self) -> String {
        match self.client {
            Client::Claude => "claude -p go --allowedTools Bash Monitor Agent mcp__dtool".into(),
            Client::Codex => format!(
                "codex exec --skip-git-repo-check --dangerously-bypass-hook-trust --sandbox {} go",
                self.sandbox
            ),
            Client::Copilot => "copilot -p go --allow-all".into(),
            Client::Gemini => "gemini -p go --yolo".into(),
            Client::Opencode1 => "opencode1 run go".into(),
            Client::Opencode2 => "opencode2 run --standalone --auto go".into(),
        }
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        let key = || "made-up".to_owned();
        match self.client {
            Client::Claude => vec![
                ("ANTHROPIC_API_KEY", key()),
                ("ANTHROPIC_BASE_URL", ENDPOINT.into()),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ],
            Client::Codex => vec![("LAB_KEY", key())],
            Client::Copilot => vec![
                ("COPILOT_PROVIDER_API_KEY", key()),
                ("COPILOT_PROVIDER_BASE_URL", format!("{ENDPOINT}/v1")),
                ("COPILOT_MODEL", "scripted".into()),
                ("COPILOT_OFFLINE", "true".into()),
            ],
            Client::Gemini => vec![
                ("GEMINI_API_KEY", key()),
                ("GOOGLE_GEMINI_BASE_URL", ENDPOINT.into()),
            ],
            Client::Opencode1 | Client::Opencode2 => vec![
                ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
                ("npm_config_offline", "true".into()),
            ],
        }
    }

    /// Runs one session, in which the model makes these calls.
    pub fn run(&self, calls: &[Value]) -> Transcript {
        self.run_with_subagent(calls, &[])
    }

    pub fn run_with_subagent(&self, calls: &[Value], subagents_calls: &[Value]) -> Transcript {
        let case = self.case;
        let scratch = case.home().with_file_name("tmp");
        std::fs::create_dir_all(&scratch).unwrap();
        let python = Command::new("python3")
            .args(["-c", "import sys; print(sys.executable)"])
            .succeed();
        let command_line = self.command_line();
        let (program, arguments) = command_line.split_once(' ').unwrap();
        let script = json!({"main": calls, "subagent": subagents_calls});
        let reply = Command::new("unshare")
            .env_clear()
            .current_dir(case.dir())
            .envs(self.variables())
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("SHELL", self.shell)
            .env("HOME", case.home())
            .env("TMPDIR", scratch)
            .env("DOCKER_HOST", case.lab().host())
            .args(["--net", "--mount", &python])
            .arg(tools::lab_file("agent.py"))
            .arg(tools::fetched("agent-clients").join(program))
            .args(arguments.split(' '))
            .run_with_input(script.to_string().as_bytes());
        let transcript: Transcript = serde_json::from_str(&reply.assert_status(0).stdout).unwrap();
        let answered = (transcript.main.len(), transcript.subagent.len());
        let expected = (calls.len(), subagents_calls.len());
        assert_eq!(answered, expected, "{:#?}", transcript.main);
        transcript
    }
}
