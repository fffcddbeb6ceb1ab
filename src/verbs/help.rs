//! `docker help`, and a verb's `--help`.

use super::passthrough::client;
use crate::answer::Output;
use crate::base::{Result, labelled};
use crate::call::Call;
use crate::gate::policy::Verdict;
use crate::syntax::{Route, VERBS, Verb};

const WHY_HELP: &str = "docker why [CONTAINER|SERVICE...]: what is wrong and the evidence; with no name, all that is wrong on the host";
const OUTPUT_HELP: &str = "docker output ID: the text and exit status of an earlier command whose answer was cut, without running it again; it takes pipes";

pub async fn help(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let command = call.command;
    let asked = match command.verb.route {
        Route::Help => Verb::named(&command.operands.join(" ")),
        _ => Some(command.verb),
    };
    match asked.filter(|verb| verb.route != Route::Help) {
        Some(verb) if verb.route == Route::Why => out.say(WHY_HELP),
        Some(verb) if verb.route == Route::Output => out.say(OUTPUT_HELP),
        Some(verb) => {
            return client(
                call,
                verb.name()
                    .split(' ')
                    .chain(["--help"])
                    .map(String::from)
                    .collect(),
                out,
            )
            .await;
        }
        None => {
            for (verdict, heading) in [
                (Verdict::Allow, "runs:"),
                (Verdict::Confirm, "asks a human:"),
            ] {
                let names: Vec<_> = VERBS
                    .iter()
                    .map(|verb| verb.name())
                    .filter(|name| call.policy.verb(name) == verdict)
                    .collect();
                out.say(labelled(heading, [names.join(", ")]));
            }
            out.say(WHY_HELP);
            out.say(OUTPUT_HELP);
        }
    }
    Ok(0)
}
