//! A line of real bash before it runs: whether it goes around the shim, and what the shim will make of it.

use std::path::Path;

use super::Dtool;
use crate::base::{one_line, resolve_links, truncate};
use crate::effect::{Effect, Plan};
use crate::engine::{Address, is_dtool};
use crate::gate::{Decision, Verdict};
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
            return is_dockers.then(|| "dtool: a request on Docker's socket goes around the user's guard. Use the docker command for it, such as docker ps or docker inspect NAME".into());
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
        "dtool: docker {way} goes around the user's guard. Type it plainly instead: {}",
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
    /// The strictest verdict on the docker commands within any bash line, from its text alone.
    pub(crate) fn check_in_shell(&self, line: &str) -> Decision {
        let address = Address::local_or_default();
        let plans = match mentions_in(line, &self.cwd) {
            Ok(mentions) => mentions
                .iter()
                .map(|it| self.foresee_in_shell(it, &address))
                .collect(),
            Err(cause) => vec![Plan::of(vec![Effect::Unknown(cause)])],
        };
        let decision = self.gate.policy.decide(&plans);
        Decision {
            reason: decision.reason.replace(OPAQUE, "$"),
            ..decision
        }
    }

    fn foresee_in_shell(&self, mention: &DockerCall, address: &Address) -> Plan {
        let DockerCall { argv, input, scope } = mention;
        let (objection, Some((program, arguments))) = (objection(mention), argv.split_first())
        else {
            return Plan::default();
        };
        if objection.is_some() || matches!(scope.bypass, Some(Bypass::Socket(_))) {
            return Plan::of(Vec::from_iter(
                objection.map(|it| Effect::Forbidden(it.replace("dtool: ", ""))),
            ));
        }
        let globals = Globals::of(arguments);
        let words = globals.command(program, arguments);
        let command = match Invocation::parse_with(&words, Some(&Trusting)) {
            Ok(command) => command,
            Err(cause) => return Plan::of(vec![Effect::Unknown(cause.to_string())]),
        };
        let step = Pipeline::alone(
            command.clone(),
            words,
            input.clone().filter(|_| command.forwards_input()),
            &scope.cwd,
        );
        let mut plan = verbs::plan_from_text(&step, &command, self.sandbox(&scope.cwd, address));
        let given = [Flag::Host, Flag::Context].map(|flag| globals.flags.value(flag));
        let set = ["DOCKER_HOST", "DOCKER_CONTEXT"]
            .map(|name| scope.variables.get(name).map(String::as_str));
        let own = [Some(address.to_string()), Address::context()];
        let host = given
            .into_iter()
            .chain(set)
            .flatten()
            .find(|it| !it.is_empty());
        if let Some(host) = host.filter(|host| !own.iter().flatten().any(|own| own == host)) {
            let (policy, name) = (
                &self.gate.policy,
                host.strip_prefix("ssh://")
                    .map_or(host, |it| it.rsplit('@').next().unwrap_or(it)),
            );
            if !policy.allows_host(name) {
                plan.effects.push(Effect::Forbidden(format!(
                    "the policy does not allow the host {name}"
                )));
            } else if !command.is_read()
                && !policy.trusts_host(name)
                && policy.decide(std::slice::from_ref(&plan)).verdict == Verdict::Allow
            {
                plan.effects.push(Effect::Unknown(format!(
                    "it makes a change on the host {name}"
                )));
            }
        }
        plan
    }
}
