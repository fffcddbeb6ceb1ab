//! The command line of dtool itself.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::dockerize::Stage;
use crate::frontend::ask::DEFAULT_MODEL;
use crate::frontend::clients::AgentClient;

const EXAMPLES: &str = "Examples:
  dtool setup                             put dtool under your agent clients
  dtool shell                             a shell in which docker is dtool
  dtool approve --watch                   answer an agent's requests as they come
  dtool bash \"docker ps -a\"               a terse list, with whatever is wrong on top
  dtool bash \"docker why\"                 what is broken, and the evidence
  dtool bash \"docker logs web\" --host nas the digest of a log on an SSH host
  dtool check \"docker compose down -v\"    allow, confirm or deny, without running it
  dtool undo                              take back the latest loss
  dtool dockerize ./myapp                 from a directory to a container that answers
  dtool mcp                               serve an MCP client";

/// Docker for LLM agents: familiar command lines, few tokens, and nothing destroyed unless a human agrees
#[derive(Debug, Parser)]
#[command(name = "dtool", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Arguments {
    /// A policy file, or read-only [default: dtool/policy.toml in your config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// A folder that commands may read or mount unasked; repeatable [default: the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Vec<PathBuf>,
    /// The SSH configuration that names hosts [default: ~/.ssh/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Wire agent clients to dtool: the MCP server, docker on their PATH, and a hook
    Setup {
        /// [default: all that are found]
        client: Option<AgentClient>,
        /// Put their settings back
        #[arg(long)]
        remove: bool,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Start a shell, or a program, in which docker and docker-compose are dtool
    Shell {
        /// Run this line in bash
        #[arg(
            short = 'c',
            value_name = "LINE",
            allow_hyphen_values = true,
            conflicts_with = "program"
        )]
        line: Option<OsString>,
        #[arg(long, hide = true)]
        mark: Option<i32>,
        /// A program and its arguments, such as an agent client
        #[arg(last = true)]
        program: Vec<OsString>,
    },
    /// Answer a client's hook: tell the model about dtool, and deny a line that goes around it. Installed by setup
    Hook { client: AgentClient },
    /// Run a line. Exits with docker's status, or 77 when denied or not confirmed
    Bash {
        /// The whole line, in quotes
        #[arg(allow_hyphen_values = true)]
        line: String,
        /// A name from `dtool hosts`, or '*' to read from all
        #[arg(long)]
        host: Option<String>,
        /// The folder to run in
        #[arg(long, value_name = "DIR")]
        cwd: Option<PathBuf>,
    },
    /// Print allow, confirm or deny for a line, and why. Needs no engine
    Check {
        /// The whole line, in quotes
        #[arg(allow_hyphen_values = true)]
        line: String,
        /// Take any bash line, and judge its docker commands as the shim would
        #[arg(long)]
        shell: bool,
    },
    /// Serve MCP, on stdio by default
    Mcp {
        /// Serve streamable HTTP on a port or an address instead
        #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765", value_parser = crate::frontend::mcp::http::address)]
        http: Option<SocketAddr>,
        /// A further name under which HTTP clients may reach this server; repeatable
        #[arg(long, value_name = "NAME", requires = "http")]
        allow_host: Vec<String>,
    },
    /// Answer the requests that wait for a human. Needs a terminal
    Approve {
        /// Stay, and answer requests as they come. A command then waits for its answer
        #[arg(long, conflicts_with_all = ["list", "revoke"])]
        watch: bool,
        /// Show the approvals that stand, such as those given with "always"
        #[arg(long, conflicts_with = "revoke")]
        list: bool,
        /// End them all, or those for these services or containers
        #[arg(long, value_name = "NAME", num_args = 0..)]
        revoke: Option<Vec<String>>,
    },
    /// Take back the latest loss, or the one with this ID
    Undo {
        /// From the answer that lost it, or from `dtool trash`
        id: Option<String>,
        /// Take back only these volumes, containers or paths
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// List what is kept for undo
    Trash {
        /// Show this one in detail
        id: Option<String>,
        /// Drop it all for good, or only that one. Needs a terminal
        #[arg(long)]
        empty: bool,
    },
    /// List what was changed or refused, who allowed it, and how to undo it
    Audit {
        /// Show only the last N actions
        #[arg(short = 'n', long, value_name = "N")]
        last: Option<usize>,
    },
    /// Show the policy in force
    Policy,
    /// Check the set-up, and say how to mend it
    Doctor,
    /// List the hosts, and whether each answers
    Hosts,
    /// Say what kind of app a folder holds
    Analyze {
        path: PathBuf,
        #[arg(long)]
        json: bool,
    },
    /// Write an app's Dockerfile, build it, run it, and check that it answers
    Dockerize(DockerizeArguments),
    /// Do a job from plain language, on your own model
    Ask(AskArguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct DockerizeArguments {
    pub path: PathBuf,
    /// The port that the app listens on
    #[arg(long, allow_negative_numbers = true)]
    pub port: Option<i64>,
    #[arg(long, value_name = "STAGE")]
    pub stop_after: Option<Stage>,
    /// The image's name [default: dtool-FOLDER]
    #[arg(long)]
    pub tag: Option<String>,
    /// The container's name [default: dtool-FOLDER]
    #[arg(long)]
    pub name: Option<String>,
    #[arg(long, value_name = "IMAGE")]
    pub base_image: Option<String>,
    /// A header for the Dockerfile
    #[arg(long, value_name = "TEXT")]
    pub copyright: Option<String>,
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct AskArguments {
    pub text: String,
    /// An OpenAI-compatible endpoint, such as http://localhost:11434/v1. A key is read from OPENAI_API_KEY
    #[arg(
        long,
        value_name = "URL",
        env = "OPENAI_BASE_URL",
        hide_env_values = true
    )]
    pub base_url: Option<String>,
    #[arg(long, env = "OPENAI_MODEL", default_value = DEFAULT_MODEL)]
    pub model: String,
    /// Stop after this many turns of the model
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub max_steps: usize,
    /// How long one turn of the model may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub timeout: u64,
    /// Print only the final answer
    #[arg(short, long)]
    pub quiet: bool,
}
