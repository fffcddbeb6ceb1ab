//! Verdicts on a line from its text. The strictest part decides.

use super::{Policy, Verdict};
use crate::access::{Reach, Site, command_wants, database_change};
use crate::engine::model::Config;
use crate::syntax::{Builtin, Invocation, Program, Route, Script, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    pub ground: Ground,
}

/// Whether a decision is about the verb itself, or about something that the line adds to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {
    Verb,
    Detail,
}

impl Decision {
    pub fn detail(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            ground: Ground::Detail,
        }
    }
}

impl Policy {
    /// The strictest decision on any step; the first one among equals.
    pub fn judge(&self, script: &Script, site: Site<'_>) -> Decision {
        let decisions = script.steps.iter().flat_map(|step| {
            self.judge_step(
                step,
                Site {
                    cwd: &step.cwd,
                    ..site
                },
            )
        });
        let strictest = decisions.reduce(|first, next| {
            if next.verdict > first.verdict {
                next
            } else {
                first
            }
        });
        strictest.unwrap_or(Decision::detail(
            Verdict::Allow,
            "it runs no docker command",
        ))
    }

    fn judge_step(&self, step: &Step, site: Site<'_>) -> Vec<Decision> {
        match &step.program {
            Program::Docker(command) => {
                let mut decisions = self.judge_command(command, site);
                // A plan makes sure of this on the container that the name really stands for.
                let name = command.operand(0);
                if command.verb.name() == "exec" && self.allows_exec_in(name, &Default::default()) {
                    decisions.retain(|it| it.ground != Ground::Verb || it.verdict == Verdict::Deny);
                    let reason = format!("the policy allows exec in {name}");
                    decisions.push(Decision::detail(Verdict::Allow, reason));
                }
                decisions
            }
            Program::Builtin(Builtin::Cd(folder)) if !site.roots.holds(folder) => {
                vec![Decision::detail(
                    Verdict::Deny,
                    format!(
                        "cd leaves the roots; pass {} as the cwd instead",
                        folder.display()
                    ),
                )]
            }
            Program::Builtin(_) => Vec::new(),
        }
    }

    /// Every decision on one command, that on its verb first.
    pub fn judge_command(&self, command: &Invocation, site: Site<'_>) -> Vec<Decision> {
        let mut decisions = vec![self.judge_verb(command)];
        if command.route() == Route::Help {
            return decisions;
        }
        let name = command.verb.name();
        let flags = self
            .flags
            .iter()
            .filter(|((verb, flag), _)| *verb == name && command.flags.has(flag));
        decisions.extend(flags.map(|((_, flag), verdict)| {
            Decision::detail(*verdict, ruling(&format!("{name} --{flag}"), *verdict))
        }));
        let scales_to_nothing = |scale: &str| {
            scale
                .rsplit_once('=')
                .is_some_and(|(_, count)| is_zero(count))
        };
        if command.flags.values("scale").any(scales_to_nothing) {
            decisions.push(Decision::detail(
                self.verb("rm"),
                "scaling to 0 deletes containers",
            ));
        }
        if command.flags.value("timeout").is_some_and(is_zero) {
            decisions.push(Decision::detail(
                self.verb("kill"),
                "a timeout of 0 kills at once, so the program cannot save its work",
            ));
        }
        decisions.extend(self.judge_run(command, &Config::default()));
        let mut files = command
            .compose
            .values("file")
            .chain(command.flags.values("file"));
        let is_stream = |operand: &String| {
            operand == "-" && matches!(command.route(), Route::Copy | Route::Build)
        };
        if files.any(|file| file == "-") || command.operands.iter().any(is_stream) {
            decisions.push(Decision::detail(
                Verdict::Deny,
                "a command has no input stream here; name a file instead of -",
            ));
        }
        let reaches = command_wants(command, site.cwd)
            .into_iter()
            .filter_map(|want| site.judge(&want));
        decisions.extend(reaches.map(|reach| self.judge_reach("it", &reach)));
        decisions
    }

    /// A new container reaches a database as well as exec does, so its client gets the same verdict.
    pub fn judge_run(&self, command: &Invocation, image: &Config) -> Option<Decision> {
        let flags = &command.flags;
        let is_offline = flags.value("network") == Some("none");
        if command.route() != Route::Run || is_offline {
            return None;
        }
        let given = command.operands.get(1..).unwrap_or_default();
        let words = match (flags.value("entrypoint"), given) {
            (Some(entrypoint), _) => [&[entrypoint.to_owned()], given].concat(),
            (None, []) => image.argv(),
            (None, _) => [&image.entrypoint, given].concat(),
        };
        let reason = format!("{} can change a database's data", database_change(&words)?);
        Some(Decision::detail(self.verb("exec"), reason))
    }

    pub fn judge_reach(&self, subject: &str, reach: &Reach) -> Decision {
        Decision::detail(
            self.access(reach.access),
            format!("{subject} {}", reach.what),
        )
    }

    fn judge_verb(&self, command: &Invocation) -> Decision {
        let name = if command.route() == Route::Help {
            "help"
        } else {
            command.verb.name()
        };
        let (verdict, reason) = match (self.verb(name), command.route()) {
            (Verdict::Confirm, Route::Exec) if self.only_looks(command) => {
                (Verdict::Allow, format!("{} only looks", command.operand(1)))
            }
            (Verdict::Confirm, Route::Exec) => (
                Verdict::Confirm,
                format!(
                    "{} can read or change the container's data",
                    command.operand(1)
                ),
            ),
            (verdict, _) => (verdict, ruling(name, verdict)),
        };
        Decision {
            verdict,
            reason,
            ground: Ground::Verb,
        }
    }

    /// A variable could swap the program or preload code, and some long options print a file.
    fn only_looks(&self, exec: &Invocation) -> bool {
        let typed = exec.operand(1);
        let program = ["/bin/", "/usr/bin/"]
            .iter()
            .find_map(|folder| typed.strip_prefix(folder))
            .unwrap_or(typed);
        self.exec_programs.iter().any(|listed| listed == program)
            && !exec.flags.has("env")
            && !exec.flags.has("env-file")
            && !exec
                .operands
                .iter()
                .skip(2)
                .any(|word| word.starts_with("--"))
    }
}

/// In any spelling that Go takes, such as `00`, `-0` or `0x0`.
fn is_zero(number: &str) -> bool {
    number.contains('0') && number.chars().all(|c| "0+-_ xXoObB".contains(c))
}

fn ruling(subject: &str, verdict: Verdict) -> String {
    match verdict {
        Verdict::Allow => format!("the policy allows docker {subject}"),
        Verdict::Confirm => format!("docker {subject} needs a human's yes"),
        Verdict::Deny => format!("the policy forbids docker {subject}"),
    }
}
