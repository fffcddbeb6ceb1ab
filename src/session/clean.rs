//! The entry point for `dtool clean`. It runs as a line with one step, whose verb cannot be typed.

use std::sync::Arc;

use super::{ParsedRequest, Session};
use crate::engine::hosts::LOCAL;
use crate::gate::CommandSummary;
use crate::job::{Job, Reply};
use crate::model::SessionFilter;
use crate::output::fit_to_budget;
use crate::syntax::{Flag, Invocation, Pipeline, RemoveVerb, Script, quote};

impl Session {
    /// Starts the removal of what the selected sessions have left on a host.
    pub(crate) fn clean(&self, host: Option<String>, filter: SessionFilter) -> Job {
        let mut command = Invocation::new(RemoveVerb::Leftovers);
        if let Some(project) = &filter.project {
            command.flags.set(Flag::Project, project.to_string_lossy());
        }
        command
            .flags
            .set_all(Flag::Session, filter.session.as_deref());

        self.spawn(|session, caller| async move {
            let dtool = &session.dtool;
            let mut argv = vec!["dtool".to_owned()];
            argv.extend(command.argv());
            let text = quote(&argv);
            let script = Script {
                steps: vec![Pipeline::from_command(command, argv, None, &dtool.cwd)],
            };
            let parsed = ParsedRequest {
                text: &text,
                script: &script,
                cwd: &dtool.cwd,
                caller: &caller,
                shim: None,
            };

            let host = host.as_deref().unwrap_or(LOCAL);
            let output = match dtool.engine(host) {
                Ok(engine) => {
                    session
                        .run_on_engine(&engine, parsed, session.budget())
                        .await
                }
                Err(error) => {
                    let summary = CommandSummary::new(
                        &session.agent,
                        host,
                        &dtool.cwd,
                        &text,
                        Arc::default(),
                    );
                    session.report_error(&summary, &error)
                }
            };
            Reply {
                text: fit_to_budget(&output.parts, session.budget()),
                status: output.status,
            }
        })
    }
}
