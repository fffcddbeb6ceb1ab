//! The command line of dtool itself. The doc comments in this file are the text of `--help`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::base::{repository_of, resolve_links};
use crate::dockerize::Stage;
use crate::frontend::ask::DEFAULT_MODEL;
use crate::frontend::clients::AgentClient;
use crate::frontend::mcp::http::parse_address;
use crate::gate::MAX_UNATTENDED_HOURS;
use crate::model::SessionFilter;

const EXAMPLES: &str = "Examples:
  dtool setup                              Configure your coding agents to use dtool
  dtool shell                              Start a shell where docker runs through dtool
  dtool approve --watch                    Approve or decline agents' commands as they arrive
  dtool approve --unattended 4             For 4 hours, approve all that can be undone in this project
  dtool status                             See what waits, what is approved and what agents have left
  dtool clean                              Remove what agents have left
  dtool bash \"docker ps -a\"                List containers, with problems first
  dtool bash \"docker why\"                  Diagnose failing containers
  dtool bash \"docker logs web\" --host nas  Summarize a container's logs on an SSH host
  dtool check \"docker compose down -v\"     See whether a command needs approval
  dtool undo                               Undo the last destructive command
  dtool dockerize ./myapp                  Write a Dockerfile, then build and run the app
  dtool mcp                                Start the MCP server";

/// Docker for LLM agents: short output, redacted secrets, your approval before destructive commands, and backups to undo them
#[derive(Debug, Parser)]
#[command(name = "dtool", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Arguments {
    /// The policy file to use, or "read-only" to deny all changes [default: dtool/policy.toml in your config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// A directory that commands may read or mount without approval; can be repeated [default: the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Vec<PathBuf>,
    /// The SSH config file that lists remote hosts [default: ~/.ssh/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Configure coding agents to use dtool (MCP server, docker on their PATH, and a hook)
    Setup {
        /// The agent to configure [default: all that are installed]
        client: Option<AgentClient>,
        /// Uninstall: remove dtool from the agent's settings
        #[arg(long)]
        remove: bool,
        /// Show what would change, without changing anything
        #[arg(long)]
        dry_run: bool,
    },
    /// Start a shell or a program where docker and docker-compose run through dtool
    Shell {
        /// Run this command line in bash, then exit
        #[arg(
            short = 'c',
            value_name = "LINE",
            allow_hyphen_values = true,
            conflicts_with = "program"
        )]
        line: Option<OsString>,
        // Used by the shell's start-up script: prints the `ShellInfo` of the shell with this process ID.
        #[arg(long, hide = true)]
        mark: Option<i32>,
        /// A program to run instead of a shell, such as a coding agent, and its arguments
        #[arg(last = true)]
        program: Vec<OsString>,
    },
    /// Run as an agent's hook: tell the model about dtool, and block commands that bypass it (installed by setup)
    Hook {
        /// The agent that calls the hook
        client: AgentClient,
    },
    /// Checkpoint the current project, if the policy allows that without approval (started by the hook)
    #[command(hide = true)]
    HookCheckpoint,
    /// Run a docker command line. Exits with docker's status, or 77 if denied or not approved
    Bash {
        /// The whole command line, in quotes
        #[arg(allow_hyphen_values = true)]
        line: String,
        /// The host to run on (see `dtool hosts`), or '*' to run a read-only command on all hosts
        #[arg(long)]
        host: Option<String>,
        /// The working directory
        #[arg(long, value_name = "DIR")]
        cwd: Option<PathBuf>,
    },
    /// Check a command line against the policy without running it: allow, confirm or deny, and why. Needs no Docker daemon
    Check {
        /// The whole command line, in quotes
        #[arg(allow_hyphen_values = true)]
        line: String,
        /// Accept any bash command line, and check its docker commands as `dtool shell` would
        #[arg(long)]
        shell: bool,
    },
    /// Start the MCP server (on stdio by default)
    Mcp {
        /// Serve streamable HTTP on this port or address instead of stdio
        #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765", value_parser = parse_address)]
        http: Option<SocketAddr>,
        /// Another host name that HTTP clients may use to reach this server; can be repeated
        #[arg(long, value_name = "NAME", requires = "http")]
        allow_host: Vec<String>,
    },
    /// Approve or decline the commands that are waiting for you. Needs a terminal
    Approve(ApproveArguments),
    /// Show what waits for you, what you have approved in advance, what agents have left, and what can be undone
    Status {
        #[command(flatten)]
        sessions: SessionArguments,
        /// The host whose objects to list (see `dtool hosts`)
        #[arg(long)]
        host: Option<String>,
    },
    /// Remove the containers, networks, volumes and images that agents have left, after one preview
    Clean {
        #[command(flatten)]
        sessions: SessionArguments,
        /// The host to clean (see `dtool hosts`)
        #[arg(long)]
        host: Option<String>,
    },
    /// Undo the last destructive command, or restore the backup with this ID
    Undo {
        /// The backup's ID, from the command's output or from `dtool trash` [default: the latest]
        id: Option<String>,
        /// Restore only these volumes, containers or paths
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// List, export or delete the backups and checkpoints that undo can restore
    Trash {
        /// Show the details of the backup with this ID
        id: Option<String>,
        /// Permanently delete all backups, or only the one with this ID. Needs a terminal
        #[arg(long)]
        empty: bool,
        /// Write this volume or directory of the backup to stdout, as a tar archive
        #[arg(long, value_name = "NAME", requires = "id", conflicts_with = "empty")]
        export: Option<String>,
    },
    /// Show the audit log: what was changed or refused, who approved it, and how to undo it
    Audit {
        /// Show only the last N actions
        #[arg(short = 'n', long, value_name = "N")]
        last: Option<usize>,
        #[command(flatten)]
        sessions: SessionArguments,
    },
    /// Show the active policy
    Policy,
    /// Diagnose the installation, and suggest fixes
    Doctor,
    /// List the Docker hosts, and whether each daemon is reachable
    Hosts,
    /// Detect what kind of app is in a directory
    Analyze {
        /// The app's directory
        path: PathBuf,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Containerize an app: write a Dockerfile, build it, run it, and check that it responds
    Dockerize(DockerizeArguments),
    /// Have your own LLM do a Docker task that you describe in plain language
    Ask(AskArguments),
    /// Print a shell completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct ApproveArguments {
    /// Keep running, and prompt for requests as they arrive. Commands then wait for your answer
    #[arg(long, conflicts_with_all = ["list", "revoke"])]
    pub watch: bool,
    /// For this many hours, approve in advance whatever can be undone in the current project
    #[arg(long, value_name = "HOURS", value_parser = parse_hours, allow_negative_numbers = true, conflicts_with_all = ["watch", "list", "revoke"])]
    pub unattended: Option<Duration>,
    /// List the stored approvals, such as those you gave by answering "always"
    #[arg(long, conflicts_with = "revoke")]
    pub list: bool,
    /// Revoke all stored approvals, or only these: a service, a container, "own-objects" or "unattended"
    #[arg(long, value_name = "NAME", num_args = 0..)]
    pub revoke: Option<Vec<String>>,
}

#[derive(Debug, Args)]
pub struct SessionArguments {
    /// Only the project around this directory [default without DIR: the current one]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Only this session, as `dtool status` or `dtool audit` shows it, or by the start of its ID
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
}

impl SessionArguments {
    /// The project's directory need not exist any more.
    pub fn into_filter(self) -> SessionFilter {
        let project = self.project.map(|dir| {
            let absolute = std::path::absolute(&dir).unwrap_or(dir);
            let resolved = resolve_links(&absolute).unwrap_or(absolute);
            let repository = repository_of(&resolved).filter(|_| resolved.exists());
            repository.unwrap_or(&resolved).to_owned()
        });
        SessionFilter {
            project,
            session: self.session,
        }
    }
}

fn parse_hours(text: &str) -> Result<Duration, String> {
    let hours = text.trim().parse::<f64>().ok();
    let duration = hours.and_then(|hours| Duration::try_from_secs_f64(hours * 3600.0).ok());
    let allowed = Duration::from_secs(1)..=Duration::from_hours(MAX_UNATTENDED_HOURS);
    duration
        .filter(|duration| allowed.contains(duration))
        .ok_or(format!(
            "give a number of hours above 0 and up to {MAX_UNATTENDED_HOURS}, such as 4 or 0.5"
        ))
}

#[derive(Debug, Args)]
pub struct DockerizeArguments {
    /// The app's directory
    pub path: PathBuf,
    /// The port that the app listens on
    #[arg(long, allow_negative_numbers = true)]
    pub port: Option<i64>,
    /// Stop after this stage, without running the app
    #[arg(long, value_name = "STAGE")]
    pub stop_after: Option<Stage>,
    /// The image name [default: "dtool-" and the directory's name]
    #[arg(long)]
    pub tag: Option<String>,
    /// The container name [default: "dtool-" and the directory's name]
    #[arg(long)]
    pub name: Option<String>,
    /// The base image to use in the Dockerfile
    #[arg(long, value_name = "IMAGE")]
    pub base_image: Option<String>,
    /// A copyright notice for the top of the Dockerfile
    #[arg(long, value_name = "TEXT")]
    pub copyright: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct AskArguments {
    /// The task or question, in quotes
    pub text: String,
    /// The URL of an OpenAI-compatible API, such as http://localhost:11434/v1. The API key is read from OPENAI_API_KEY
    #[arg(
        long,
        value_name = "URL",
        env = "OPENAI_BASE_URL",
        hide_env_values = true
    )]
    pub base_url: Option<String>,
    /// The model to use
    #[arg(long, env = "OPENAI_MODEL", default_value = DEFAULT_MODEL)]
    pub model: String,
    /// Stop after this many responses from the model
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub max_steps: usize,
    /// How long to wait for each response from the model
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub timeout: u64,
    /// Print only the final answer
    #[arg(short, long)]
    pub quiet: bool,
}
