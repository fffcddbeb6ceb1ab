//! The two tools that a model is given, whether through MCP or `dtool ask`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::dockerize::Dockerize;
use crate::job::{Job, Reply};
use crate::session::{Request, Session};

pub const BASH: &str = "docker_bash";
pub const DOCKERIZE: &str = "dockerize";

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Value,
}

pub fn tools() -> [Tool; 2] {
    let text = json!({"type": "string"});
    let described = |description: &str| json!({"type": "string", "description": description});
    [
        Tool {
            name: BASH,
            description: "Run docker or docker compose command lines. Answers are terse, logs digested, secrets masked; \
                --format or a pipe (| cat) gives docker's own text. Supports && || ; cd sleep, < > << files, $(docker …), and pipes to head tail grep sort jq xargs. \
                `docker why [NAME]` tells what is broken and why. Destructive commands ask the user; `docker undo` reverts a loss, `docker snapshot` backs up data.",
            schema: json!({
                "type": "object",
                "properties": {"command": text, "host": described("SSH alias or context; * reads all"), "cwd": text},
                "required": ["command"],
            }),
        },
        Tool {
            name: DOCKERIZE,
            description: "Analyze an app directory, write its Dockerfile, build, run, and check that it answers.",
            schema: json!({
                "type": "object",
                "properties": {
                    "appPath": described("absolute"),
                    "port": {"type": "integer"},
                    "stopAfter": {"type": "string", "enum": ["analyze", "dockerfile", "build"]},
                    "dockerfile": described("your own text"),
                    "tag": text,
                    "name": text,
                    "baseImage": text,
                    "copyright": text,
                },
                "required": ["appPath"],
            }),
        },
    ]
}

/// Other arguments are ignored: no argument can stand in for a human.
#[derive(Deserialize)]
struct BashArguments {
    command: String,
    host: Option<String>,
    cwd: Option<PathBuf>,
}

impl Session {
    /// `None` for a tool that does not exist. Bad arguments give a job that says so.
    pub(crate) fn call_tool(&self, name: &str, arguments: Value) -> Option<Job> {
        let started = match name {
            BASH => {
                serde_json::from_value(arguments).map(|BashArguments { command, host, cwd }| {
                    self.bash(Request { command, host, cwd })
                })
            }
            DOCKERIZE => serde_json::from_value::<Dockerize>(arguments)
                .map(|request| self.dockerize(request)),
            _ => return None,
        };
        Some(started.unwrap_or_else(|error| {
            let text = crate::base::truncate(&format!("bad arguments for {name}: {error}"), 300);
            self.spawn(|_, _| async { Reply { text, status: 2 } })
        }))
    }
}
