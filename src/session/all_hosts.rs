//! Work on all hosts at once: a read with the host `*`, and the check behind `dtool hosts`.

use futures_util::future::join_all;

use super::{Dtool, ParsedRequest, ScriptOutput, Session};
use crate::base::{Error, Result, TextSize, one_line};
use crate::engine::Address;
use crate::gate::{Limit, Verdict};
use crate::output::OutputPart;
use crate::render::system::version;
use crate::syntax::Script;
use crate::text::mask::Masker;

pub const ALL_HOSTS: &str = "*";

impl Session {
    /// Runs a read on each host, and returns each host's output under its name.
    ///
    /// The status is 0 if the line has succeeded on any host.
    pub(super) async fn run_on_all_hosts(
        &self,
        request: ParsedRequest<'_>,
    ) -> Result<ScriptOutput> {
        self.check_is_allowed_read(request.script)?;
        // Each entry holds all names of one engine.
        let hosts = self.dtool.hosts.grouped_by_address(&self.dtool.gate.policy);
        if hosts.is_empty() {
            return Err(Error::failed("the policy allows no host"));
        }

        let budget = self.budget().divided_by(hosts.len());
        let runs = hosts
            .iter()
            .map(|names| self.run_with_time_limit(&names[0], request, budget));
        let cancel = &request.caller.cancel;
        let Some(results) = cancel.run_until_cancelled(join_all(runs)).await else {
            return Err(Error::failed("cancelled"));
        };

        let note = |text: String| OutputPart::note(&one_line(&text), self.budget());
        let mut parts = Vec::new();
        let mut status = 1;
        for (names, result) in hosts.iter().zip(results) {
            let heading = format!("[{}]", names.join(" = "));
            match result {
                Ok(output) => {
                    parts.push(note(heading));
                    parts.extend(output.parts);
                    status = status.min(output.status);
                }
                Err(error) => parts.push(note(format!("{heading} {}", masked(&error)))),
            }
        }
        Ok(ScriptOutput {
            parts,
            status,
            ..ScriptOutput::default()
        })
    }

    /// Fails unless the line only reads, and would need no approval on a remote host.
    fn check_is_allowed_read(&self, script: &Script) -> Result<()> {
        let decision = self.dtool.decide(script, &Address::ssh(ALL_HOSTS));
        match decision.verdict {
            Verdict::Deny => Err(Error::Denied(decision.reason)),
            Verdict::Allow if script.is_read() => Ok(()),
            _ => Err(Error::Denied(
                "only reads that need no confirmation go to all hosts; name one host".into(),
            )),
        }
    }

    async fn run_with_time_limit(
        &self,
        host: &str,
        request: ParsedRequest<'_>,
        budget: TextSize,
    ) -> Result<ScriptOutput> {
        let run = async {
            let engine = self.dtool.engine(host)?;
            // An unreachable host then costs one error and one wait, however many steps the line has.
            engine.ping().await?;
            Ok(self.run_on_engine(&engine, request, budget).await)
        };

        let policy = &self.dtool.gate.policy;
        let limit = policy.time(Limit::WaitSeconds) + policy.time(Limit::FollowSeconds);
        match tokio::time::timeout(limit, run).await {
            Ok(result) => result,
            Err(_) => Err(Error::Failed(format!("no answer in {}s", limit.as_secs()))),
        }
    }
}

impl Dtool {
    /// Returns each host's name, with its engine's version or the reason why it is unreachable.
    pub(crate) async fn host_states(&self) -> Vec<(String, String)> {
        let check = async |host: String| {
            let state = match self.engine_version(&host).await {
                Ok(version) => format!("answers, {version}"),
                Err(error) => format!("unreachable: {}", one_line(&masked(&error))),
            };
            (host, state)
        };
        join_all(self.host_names().into_iter().map(check)).await
    }

    async fn engine_version(&self, host: &str) -> Result<String> {
        let engine = self.engine(host)?;
        engine.ping().await?;
        Ok(version(&engine.json("/version").await?))
    }
}

fn masked(error: &Error) -> String {
    Masker::default().text(&error.to_string()).into_owned()
}
