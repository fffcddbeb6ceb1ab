//! `compose config`.

use futures_util::FutureExt;

use crate::answer::Output;
use crate::base::{Result, labelled};
use crate::effect::{Cli, Plan};
use crate::engine::Stream;
use crate::gate::Clearance;
use crate::syntax::Flag;
use crate::verbs::shared::{Call, Deed, Transcript, Work, passthrough};

/// With these, it needs the project's own files.
const UNRESOLVED_FLAGS: [Flag; 7] = [
    Flag::Environment,
    Flag::Hash,
    Flag::Variables,
    Flag::NoInterpolate,
    Flag::NoNormalize,
    Flag::NoPathResolution,
    Flag::NoEnvResolution,
];

/// With `--output`.
struct Writing;

pub async fn plan(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    if call.command.is_read() {
        return Ok(Work::read(|call, out| show(call, out).boxed()));
    }
    plan.actions.cli = call.long_cli(call.command).await?;
    Ok(Writing.into())
}

impl Deed for Writing {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let transcript = Transcript::of(call, &mut clearance, out).await?;
        let failure = transcript.report_failure(call, out).await;
        if failure.is_none() && !transcript.was_shown {
            out.say(labelled(
                "written to",
                call.command.flags.value(Flag::Output),
            ));
            transcript.report_warnings(call, out);
        }
        Ok(failure.unwrap_or(0))
    }
}

/// Compose prints a configuration whose secrets are masked already, so no layout of them can slip through.
async fn show(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let (project, mut command) = (call.project().await?, call.command.clone());
    let cli = if command.flags.has_any(&UNRESOLVED_FLAGS) {
        command.compose = project.on_own_files(&command.compose);
        Cli::new(command, call.site.cwd)
    } else {
        for warning in &project.warnings {
            let _ = out.write(Stream::Err, &format!("{warning}\n"));
        }
        let mut masked = project.config.clone();
        if !call.is_data {
            out.masker().json(&mut masked);
        }
        project.cli_on(masked, &command)
    };
    let mut take = |stream, line: &str| out.write(stream, line);
    let ended = call.engine.read_alone(&cli, &mut take).await?;
    Ok(passthrough::status(ended, out))
}
