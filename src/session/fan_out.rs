//! All hosts at once: one read, or whether each answers.

use futures_util::future::join_all;

use super::{Dtool, ParsedRequest, ScriptOutput, Session};
use crate::base::{Error, Result, TextSize, one_line};
use crate::engine::Address;
use crate::gate::{Limit, Verdict};
use crate::output::OutputPart;
use crate::render::system::version;
use crate::text::mask::Masker;

pub const ALL_HOSTS: &str = "*";

impl Session {
    /// Each host's answer under its name. The whole fails only if every host did.
    pub(super) async fn on_all_hosts(&self, task: ParsedRequest<'_>) -> Result<ScriptOutput> {
        self.check_is_plain_read(task)?;
        let hosts = self.dtool.hosts.distinct(&self.dtool.gate.policy);
        if hosts.is_empty() {
            return Err(Error::failed("the policy allows no host"));
        }
        let share = self.budget().share(hosts.len());
        let answers = hosts
            .iter()
            .map(|names| self.on_one_of_many(&names[0], task, share));
        let answers = task.caller.cancel.run_until_cancelled(join_all(answers));
        let answers = answers.await.ok_or(Error::failed("cancelled"))?;

        let note = |text: String| OutputPart::note(&one_line(&text), self.budget());
        let mut all = ScriptOutput {
            parts: Vec::new(),
            status: 1,
        };
        for (names, answer) in hosts.iter().zip(answers) {
            let heading = format!("[{}]", names.join(" = "));
            match answer {
                Ok(outcome) => {
                    all.parts.push(note(heading));
                    all.parts.extend(outcome.parts);
                    all.status = all.status.min(outcome.status);
                }
                Err(error) => all
                    .parts
                    .push(note(format!("{heading} {}", masked(&error)))),
            }
        }
        Ok(all)
    }

    fn check_is_plain_read(&self, task: ParsedRequest<'_>) -> Result<()> {
        let decision = self.dtool.decide(task.script, &Address::ssh(ALL_HOSTS));
        match decision.verdict {
            Verdict::Deny => Err(Error::Denied(decision.reason)),
            Verdict::Allow if task.script.is_read() => Ok(()),
            _ => Err(Error::Denied(
                "only reads that need no confirmation go to all hosts; name one host".into(),
            )),
        }
    }

    async fn on_one_of_many(
        &self,
        host: &str,
        task: ParsedRequest<'_>,
        share: TextSize,
    ) -> Result<ScriptOutput> {
        let policy = &self.dtool.gate.policy;
        let answer = async {
            let engine = self.dtool.engine(host)?;
            // A dead host then costs one line and one wait, however many steps the line has.
            engine.ping().await?;
            Ok(self.on_engine(&engine, task, share).await)
        };
        let patience = policy.time(Limit::WaitSeconds) + policy.time(Limit::FollowSeconds);
        let late = || Error::Failed(format!("no answer in {}s", patience.as_secs()));
        tokio::time::timeout(patience, answer)
            .await
            .map_err(|_| late())?
    }
}

impl Dtool {
    /// Each host, and whether it answers.
    pub(crate) async fn host_states(&self) -> Vec<(String, String)> {
        let state = async |host: String| {
            let ask = async {
                let engine = self.engine(&host)?;
                engine.ping().await?;
                engine.json("/version").await
            };
            let state = match ask.await {
                Ok(answer) => format!("answers, {}", version(&answer)),
                Err(error) => format!("unreachable: {}", one_line(&masked(&error))),
            };
            (host, state)
        };
        join_all(self.host_names().into_iter().map(state)).await
    }
}

fn masked(error: &Error) -> String {
    Masker::default().text(&error.to_string()).into_owned()
}
