//! Asks the installed docker, through `--help`, about verbs and flags that dtool does not know.
//!
//! That tells a typo from a feature that dtool lacks. A typo then gets docker's own error message, and
//! does not cost the user a prompt.

use std::process::Stdio;

use crate::engine::docker_command;
use crate::syntax::InstalledDocker;

const UNKNOWN_COMMAND_MESSAGES: [&str; 3] = [
    "unknown command",
    "is not a docker command",
    "unknown docker command",
];
const UNKNOWN_FLAG_MESSAGES: [&str; 3] =
    ["unknown flag", "unknown shorthand flag", "bad flag syntax"];

pub struct DockerHelp;

impl InstalledDocker for DockerHelp {
    fn has_verb(&self, arguments: &[String]) -> bool {
        match arguments.first() {
            Some(flag) if flag.starts_with('-') => self.may_accept_global_flags(flag, arguments),
            _ => starts_with_known_command(arguments),
        }
    }

    fn takes_value(&self, verb: &str, flag: &str) -> Option<bool> {
        let output = docker_output(verb.split_whitespace().chain(["--help", flag]))?;
        if UNKNOWN_FLAG_MESSAGES
            .iter()
            .any(|message| output.contains(message))
        {
            return None;
        }
        Some(output.contains("needs an argument"))
    }
}

impl DockerHelp {
    /// Whether docker may run `arguments`, which start with a flag. Only a single flag can be shown to be
    /// a typo. Among several, one may select an engine that has no request filter in front of it.
    fn may_accept_global_flags(&self, first_flag: &str, arguments: &[String]) -> bool {
        if first_flag == "-" {
            return false;
        }
        let flag_count = arguments
            .iter()
            .take_while(|argument| *argument != "--")
            .filter(|argument| argument.starts_with('-'))
            .count();
        flag_count > 1 || self.takes_value("", first_flag).is_some()
    }
}

/// Whether docker knows the command that `arguments` start with, and for a group such as `volume`, its
/// subcommand.
fn starts_with_known_command(arguments: &[String]) -> bool {
    let names: Vec<&str> = arguments
        .iter()
        .take(2)
        .map(String::as_str)
        .take_while(|argument| !argument.starts_with('-'))
        .collect();
    let help_at_depth = |depth| {
        let command = names.iter().copied().take(depth);
        docker_output(command.chain(["--help"])).unwrap_or_default()
    };
    let top_help = help_at_depth(0);
    let command_help = help_at_depth(1);
    if !is_help_of_known_command(&command_help, &top_help) {
        return false;
    }
    let is_group = command_help.contains("Commands:");
    // After a flag, dtool cannot tell which argument is the subcommand.
    let is_followed_by_flag = names.len() < 2 && arguments.len() > 1;
    !is_group || is_followed_by_flag || is_help_of_known_command(&help_at_depth(2), &command_help)
}

/// For a command that it does not know, docker either says so, or prints the help of its parent.
fn is_help_of_known_command(help: &str, parent_help: &str) -> bool {
    help != parent_help
        && !UNKNOWN_COMMAND_MESSAGES
            .iter()
            .any(|message| help.contains(message))
}

/// Runs docker, and returns its stdout followed by its stderr, or `None` if it cannot be run. In
/// `arguments`, `--help` must come before anything that could make docker act.
fn docker_output<'a>(arguments: impl Iterator<Item = &'a str>) -> Option<String> {
    let arguments: Vec<&str> = arguments.collect();
    let mut docker = docker_command(&arguments).ok()?;
    let output = docker.stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
