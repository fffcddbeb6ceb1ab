//! Checks a line of real bash before the shell runs it, for a client's hook and for `dtool check`.
//!
//! It answers two questions from the text alone: whether a docker call would bypass the shim, and
//! what the policy will say to the calls that reach the shim.

use std::path::Path;

use super::Dtool;
use crate::base::{can_be_project, one_line, resolve_links, truncate};
use crate::effect::{Effect, Plan, PlanBuilder};
use crate::engine::{Address, is_dtool};
use crate::gate::{Decision, Verdict};
use crate::syntax::bash::{Bypass, DockerCall, Scope, UNKNOWN_PART, docker_calls};
use crate::syntax::{Flag, GlobalFlags, InstalledDocker, Invocation, Pipeline, quote};
use crate::text::mask::Masker;
use crate::verbs;

/// A suggested command of this length or more is abbreviated.
const MAX_SUGGESTION_BYTES: usize = 200;
const MAX_ABBREVIATION_BYTES: usize = 40;

/// Stands in for a docker that has every verb and flag. One that dtool does not know then needs
/// approval, and is not a parse error.
struct AcceptAnyCommand;

impl InstalledDocker for AcceptAnyCommand {
    fn has_verb(&self, _: &[String]) -> bool {
        true
    }

    fn takes_value(&self, _: &str, _: &str) -> Option<bool> {
        Some(false)
    }
}

/// Returns the docker calls in a bash line. Fails if the line is too long or too complex to search.
pub fn find_docker_calls(line: &str, cwd: &Path) -> Result<Vec<DockerCall>, String> {
    docker_calls(line, cwd, &std::env::home_dir().unwrap_or_default())
}

/// If a call would bypass the shim, returns a message that says how, and what to type instead.
pub fn bypass_error(call: &DockerCall) -> Option<String> {
    let scope = &call.scope;
    let how = match &scope.bypass {
        Some(Bypass::Socket(socket)) if is_docker_socket(socket) => {
            return Some("a request on Docker's socket bypasses the user's guard. Use the docker command for it, such as docker ps or docker inspect NAME".into());
        }
        Some(Bypass::Socket(_)) => return None,
        Some(Bypass::FullPath(path)) => {
            if is_dtool(path) || is_in_project(path, &scope.cwd) {
                return None;
            }
            "by its full path".into()
        }
        Some(Bypass::OtherUser(program)) => format!("under {program}"),
        Some(Bypass::LoginShell) => "in a login shell".into(),
        Some(Bypass::NoPath) => "without the shell's PATH".into(),
        None => match scope.variables.get("PATH") {
            Some(path) if shadows_shim(path) => "with that PATH".into(),
            _ => return None,
        },
    };
    Some(format!(
        "docker {how} bypasses the user's guard. Run plain docker instead: {}",
        one_line(&suggested_command(&call.argv))
    ))
}

fn is_docker_socket(socket: &str) -> bool {
    if socket.to_lowercase().contains("docker") {
        return true;
    }
    let local = Address::local().ok();
    let engine_socket = local.and_then(|address| resolve_links(address.socket()?));
    engine_socket.is_some() && engine_socket == resolve_links(socket.as_ref())
}

fn is_in_project(program: &Path, cwd: &Path) -> bool {
    program.starts_with(cwd) && can_be_project(cwd)
}

/// Whether a new value of PATH has another docker ahead of the old `$PATH`, where the shim is.
fn shadows_shim(path: &str) -> bool {
    let old_path = format!("{UNKNOWN_PART}PATH");
    let dirs_ahead = path.split(':').take_while(|dir| *dir != old_path);
    let first_docker = dirs_ahead
        .map(|dir| Path::new(dir).join("docker"))
        .find(|program| program.is_file());
    first_docker.is_some_and(|program| !is_dtool(&program))
}

/// Returns the masked command. If it is long or has parts that only the shell can expand, returns
/// just its first two words.
fn suggested_command(argv: &[String]) -> String {
    let whole = quote(Masker::default().argv(argv));
    if !whole.contains(UNKNOWN_PART) && whole.len() < MAX_SUGGESTION_BYTES {
        return whole;
    }
    let first_words = argv.get(..2).unwrap_or(argv).join(" ");
    truncate(&first_words, MAX_ABBREVIATION_BYTES) + " …"
}

impl Dtool {
    /// Returns the strictest verdict on the docker commands in any bash line, from its text alone.
    pub(crate) fn check_in_shell(&self, line: &str) -> Decision {
        let address = Address::local_or_default();
        let plans = match find_docker_calls(line, &self.cwd) {
            Ok(calls) => calls
                .iter()
                .filter_map(|call| self.plan_in_shell(call, &address))
                .collect(),
            Err(cause) => vec![self.plan_with_effect(Effect::Unknown(cause), &address)],
        };
        let decision = self.gate.policy.decide(&plans);
        Decision {
            reason: decision.reason.replace(UNKNOWN_PART, "$"),
            ..decision
        }
    }

    /// Returns a plan with just this effect, and no docker command.
    fn plan_with_effect(&self, effect: Effect, address: &Address) -> Plan {
        PlanBuilder::with_finding(effect).build(None, self.sandbox(&self.cwd, address))
    }

    /// Returns `None` for a call that has nothing to do with Docker.
    fn plan_in_shell(&self, call: &DockerCall, address: &Address) -> Option<Plan> {
        let DockerCall { argv, input, scope } = call;
        let (program, arguments) = argv.split_first()?;
        if let Some(cause) = bypass_error(call) {
            return Some(self.plan_with_effect(Effect::Forbidden(cause), address));
        }
        if matches!(scope.bypass, Some(Bypass::Socket(_))) {
            return None;
        }
        let globals = GlobalFlags::of(arguments);
        let words = globals.command(program, arguments);
        let command = match Invocation::parse_with(&words, Some(&AcceptAnyCommand)) {
            Ok(command) => command,
            Err(cause) => {
                return Some(self.plan_with_effect(Effect::Unknown(cause.to_string()), address));
            }
        };
        let input = input.clone().filter(|_| command.forwards_input());
        let step = Pipeline::from_command(command.clone(), words, input, &scope.cwd);
        let sandbox = self.sandbox(&scope.cwd, address);
        let plan_with = |finding: Option<Effect>| {
            let mut draft = verbs::draft_from_text(&step, &command, sandbox);
            draft.findings.extend(finding);
            draft.build(Some(&command), sandbox)
        };

        let plan = plan_with(None);
        let Some(host) = other_host(&globals, scope, address) else {
            return Some(plan);
        };
        let policy = &self.gate.policy;
        if !policy.allows_host(host) {
            let cause = format!("the policy does not allow the host {host}");
            return Some(plan_with(Some(Effect::Forbidden(cause))));
        }
        let is_allowed = policy.decide(std::slice::from_ref(&plan)).verdict == Verdict::Allow;
        if is_allowed && !command.is_read() && !policy.trusts_host(host) {
            let cause = format!("it makes a change on the host {host}");
            return Some(plan_with(Some(Effect::Unknown(cause))));
        }
        Some(plan)
    }
}

/// Returns the host that a flag or a variable selects, unless that is the local engine.
fn other_host<'a>(globals: &'a GlobalFlags, scope: &'a Scope, local: &Address) -> Option<&'a str> {
    let from_flags = [Flag::Host, Flag::Context].map(|flag| globals.flags.value(flag));
    let from_variables =
        ["DOCKER_HOST", "DOCKER_CONTEXT"].map(|name| scope.variables.get(name).map(String::as_str));
    let mut selected = from_flags.into_iter().chain(from_variables).flatten();
    let host = selected.find(|host| !host.is_empty())?;
    if host == local.to_string() || Address::context().as_deref() == Some(host) {
        return None;
    }
    match host.strip_prefix("ssh://") {
        Some(destination) => destination.rsplit('@').next(),
        None => Some(host),
    }
}
