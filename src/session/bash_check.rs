//! A line of real bash before it runs: whether it goes around the shim, and what the shim will make of it.

use std::path::Path;

use super::Dtool;
use crate::base::{one_line, resolve_links, truncate};
use crate::effect::{Effect, Plan, PlanBuilder};
use crate::engine::{Address, is_dtool};
use crate::gate::{Decision, Verdict};
use crate::syntax::bash::Scope;
use crate::syntax::bash::{Bypass, DockerCall, OPAQUE, docker_calls};
use crate::syntax::{Flag, Globals, InstalledDocker, Invocation, Pipeline, quote};
use crate::text::mask::Masker;
use crate::verbs;

/// Takes any verb and flag for docker's, so that it asks.
struct Trusting;

impl InstalledDocker for Trusting {
    fn has_verb(&self, _: &[String]) -> bool {
        true
    }

    fn takes_value(&self, _: &str, _: &str) -> Option<bool> {
        Some(false)
    }
}

pub fn mentions_in(line: &str, cwd: &Path) -> Result<Vec<DockerCall>, String> {
    docker_calls(line, cwd, &std::env::home_dir().unwrap_or_default())
}

/// Why a command would go around the shim, and what to type instead.
pub fn objection(mention: &DockerCall) -> Option<String> {
    let way = match (&mention.scope.bypass, mention.scope.variables.get("PATH")) {
        (Some(Bypass::Socket(socket)), _) => {
            let own = Address::local()
                .ok()
                .and_then(|it| resolve_links(it.socket()?));
            let is_dockers = socket.to_lowercase().contains("docker")
                || own.is_some() && own == resolve_links(socket.as_ref());
            return is_dockers.then(|| "a request on Docker's socket bypasses the user's guard. Use the docker command for it, such as docker ps or docker inspect NAME".into());
        }
        (Some(Bypass::FullPath(path)), _)
            if is_dtool(path)
                || path.starts_with(&mention.scope.cwd)
                    && super::is_project(&mention.scope.cwd) =>
        {
            return None;
        }
        (Some(Bypass::FullPath(_)), _) => "by its full path".into(),
        (Some(Bypass::OtherUser(program)), _) => format!("under {program}"),
        (Some(Bypass::LoginShell), _) => "in a login shell".into(),
        (Some(Bypass::NoPath), _) => "without the shell's PATH".into(),
        (None, Some(path)) if hides_the_shim(path) => "with that PATH".into(),
        (None, _) => return None,
    };
    let plain = Some(quote(Masker::default().argv(&mention.argv)))
        .filter(|it| !it.contains(OPAQUE) && it.len() < 200);
    let plain = plain.unwrap_or_else(|| {
        truncate(
            &mention
                .argv
                .iter()
                .take(2)
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
            40,
        ) + " …"
    });
    Some(format!(
        "docker {way} bypasses the user's guard. Run plain docker instead: {}",
        one_line(&plain)
    ))
}

/// Whether a new PATH has another docker before the old one's.
fn hides_the_shim(path: &str) -> bool {
    let old = format!("{OPAQUE}PATH");
    let ahead = path.split(':').take_while(|folder| *folder != old);
    let first = ahead
        .map(|it| Path::new(it).join("docker"))
        .find(|it| it.is_file());
    first.is_some_and(|it| !is_dtool(&it))
}

impl Dtool {
    /// Returns the strictest verdict on the docker commands in any bash line, from its text alone.
    pub(crate) fn check_in_shell(&self, line: &str) -> Decision {
        let address = Address::local_or_default();
        let plans = match mentions_in(line, &self.cwd) {
            Ok(calls) => calls
                .iter()
                .filter_map(|call| self.plan_in_shell(call, &address))
                .collect(),
            Err(cause) => vec![self.plan_of(Effect::Unknown(cause), &address)],
        };
        let decision = self.gate.policy.decide(&plans);
        Decision {
            reason: decision.reason.replace(OPAQUE, "$"),
            ..decision
        }
    }

    /// A plan with just this effect, and no docker command.
    fn plan_of(&self, effect: Effect, address: &Address) -> Plan {
        PlanBuilder::with_finding(effect).build(None, self.sandbox(&self.cwd, address))
    }

    /// Returns `None` for a call that has nothing to do with Docker.
    fn plan_in_shell(&self, call: &DockerCall, address: &Address) -> Option<Plan> {
        let DockerCall { argv, input, scope } = call;
        let (program, arguments) = argv.split_first()?;
        if let Some(objection) = objection(call) {
            return Some(self.plan_of(Effect::Forbidden(objection), address));
        }
        if matches!(scope.bypass, Some(Bypass::Socket(_))) {
            return None;
        }
        let globals = Globals::of(arguments);
        let words = globals.command(program, arguments);
        let command = match Invocation::parse_with(&words, Some(&Trusting)) {
            Ok(command) => command,
            Err(cause) => return Some(self.plan_of(Effect::Unknown(cause.to_string()), address)),
        };
        let input = input.clone().filter(|_| command.forwards_input());
        let step = Pipeline::alone(command.clone(), words, input, &scope.cwd);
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
fn other_host<'a>(globals: &'a Globals, scope: &'a Scope, local: &Address) -> Option<&'a str> {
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
