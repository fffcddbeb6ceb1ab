//! The two tools that a model is given, whether through MCP or `dtool ask`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::truncate;
use crate::dockerize::Dockerize;
use crate::job::{Job, Reply};
use crate::session::{Request, Session};

pub const BASH: &str = "docker_bash";
pub const DOCKERIZE: &str = "dockerize";

const MAX_ERROR_BYTES: usize = 300;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

pub fn definitions() -> [Tool; 2] {
    let string = json!({"type": "string"});
    let described_string =
        |description: &str| json!({"type": "string", "description": description});
    [
        Tool {
            name: BASH,
            description: "Run docker or docker compose command lines. Answers are terse, logs digested, secrets masked; \
                --format or a pipe (| cat) gives docker's own text. Supports && || ; cd sleep, < > << files, $(docker …), and pipes to head tail grep sort jq xargs. \
                `docker why [NAME]` tells what is broken and why. Destructive commands ask the user; `docker undo` reverts a loss, `docker snapshot` backs up data.",
            schema: json!({
                "type": "object",
                "properties": {"command": string, "host": described_string("SSH alias or context; * reads all"), "cwd": string},
                "required": ["command"],
            }),
        },
        Tool {
            name: DOCKERIZE,
            description: "Analyze an app directory, write its Dockerfile, build, run, and check that it answers.",
            schema: json!({
                "type": "object",
                "properties": {
                    "appPath": described_string("absolute"),
                    "port": {"type": "integer"},
                    "stopAfter": {"type": "string", "enum": ["analyze", "dockerfile", "build"]},
                    "dockerfile": described_string("your own text"),
                    "tag": string,
                    "name": string,
                    "baseImage": string,
                    "copyright": string,
                },
                "required": ["appPath"],
            }),
        },
    ]
}

/// Any other argument is ignored, so that none can take the place of the user's approval.
#[derive(Deserialize)]
struct BashArguments {
    command: String,
    host: Option<String>,
    cwd: Option<PathBuf>,
}

impl BashArguments {
    fn into_request(self) -> Request {
        let Self { command, host, cwd } = self;
        Request { command, host, cwd }
    }
}

impl Session {
    /// Starts a call of a tool, or returns `None` if there is no such tool.
    ///
    /// If the arguments are invalid, the job replies with the error.
    pub(crate) fn call_tool(&self, name: &str, arguments: Value) -> Option<Job> {
        let started = match name {
            BASH => serde_json::from_value::<BashArguments>(arguments)
                .map(|arguments| self.bash(arguments.into_request())),
            DOCKERIZE => serde_json::from_value::<Dockerize>(arguments)
                .map(|request| self.dockerize(request)),
            _ => return None,
        };
        Some(started.unwrap_or_else(|error| {
            let text = truncate(
                &format!("bad arguments for {name}: {error}"),
                MAX_ERROR_BYTES,
            );
            self.spawn(|_, _| async { Reply { text, status: 2 } })
        }))
    }
}
