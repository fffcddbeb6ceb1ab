//! One session of an agent, as its client's variables identify it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Case, Reply, Run};

pub struct AgentSession<'a> {
    case: &'a Case,
    id: String,
    dir: PathBuf,
}

impl<'a> AgentSession<'a> {
    /// A session of Claude Code in the case's project. dtool shows it as `claude:ID`.
    pub fn new(case: &'a Case, id: &str) -> Self {
        Self {
            case,
            id: id.into(),
            dir: case.dir().into(),
        }
    }

    pub fn in_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = dir.into();
        self
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// dtool with these arguments, not yet started.
    pub fn dtool(&self, arguments: &[&str]) -> Command {
        let mut dtool = self.case.dtool(arguments);
        dtool
            .env("CLAUDE_CODE_SESSION_ID", &self.id)
            .env("PWD", &self.dir)
            .current_dir(&self.dir);
        dtool
    }

    pub fn shell(&self, line: &str) -> Reply {
        self.dtool(&["shell", "-c", line]).run()
    }

    /// Runs a line that must succeed without a prompt.
    #[track_caller]
    pub fn runs(&self, line: &str) -> Reply {
        let reply = self.shell(line);
        assert_eq!(reply.status, 0, "{line}:\n{}", reply.text);
        reply
    }

    /// Runs a line that must stop for approval.
    #[track_caller]
    pub fn is_asked(&self, line: &str) -> Reply {
        let reply = self.shell(line);
        assert_eq!(reply.status, 77, "{line}:\n{}", reply.text);
        reply.assert_has("needs the user's approval");
        reply
    }
}

/// Makes the case's project a git repository, and returns a linked worktree of it for each role.
pub fn worktrees<const N: usize>(case: &Case, roles: [&str; N]) -> [PathBuf; N] {
    let git = "git -c user.name=lab -c user.email=lab@example.com";
    let commit = format!("git init -q && git add -A && {git} commit -q --allow-empty -m start");
    case.sh(&commit).assert_status(0);
    roles.map(|role| {
        let dir = case.dir().with_file_name(case.name(role));
        let mut add = case.command("git");
        add.args(["worktree", "add", "-q"]).arg(&dir).succeed();
        dir
    })
}

/// Lists all of the engine's containers, networks, volumes, images and tags, sorted.
pub fn engine_state(case: &Case) -> Vec<String> {
    let listings = [
        "ps -a --format 'container {{.ID}} {{.Names}} {{.State}}'",
        "network ls --format 'network {{.ID}} {{.Name}}'",
        "volume ls --format 'volume {{.Name}}'",
        "images -a --format 'image {{.ID}} {{.Repository}}:{{.Tag}}'",
    ];
    let text = listings.map(|listing| case.docker(listing)).join("\n");
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    lines.retain(|line| !line.is_empty());
    lines.sort();
    lines
}
