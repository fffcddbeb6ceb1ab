//! Images and containers as tar files: `save`, `export` and `load`.

use crate::answer::Output;
use crate::base::units::size;
use crate::base::{Error, Json, Result};
use crate::effect::{ImageLoad, Plan};
use crate::gate::{Clearance, Limit};
use crate::syntax::{Flag, ImageVerb};
use crate::verbs::shared::plain;
use crate::verbs::shared::transcript::with_progress;
use crate::verbs::shared::{Call, Deed, Transcript, Work, open};

struct Saving;
struct Loading;

pub async fn saving(verb: ImageVerb, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    let mut command = call.command.clone();
    if !command.flags.has(Flag::Output)
        && (!call.is_data || !call.step.filters.is_empty())
        && !call.is_native()
    {
        return Err(Error::failed(
            "an archive is no text; write it to a file with -o FILE",
        ));
    }
    if verb == ImageVerb::Export {
        command.operands = vec![call.engine.container(command.operand(0)).await?.id];
    }
    plan.actions.cli = call.long_cli(&command).await?;
    Ok(Saving.into())
}

impl Deed for Saving {
    /// Docker puts its `--output` in place only once that is whole.
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let transcript = Transcript::of(call, &mut clearance, out).await?;
        let failure = transcript.report_failure(call, out).await;
        if let (None, Some(file)) = (failure, call.command.flags.value(Flag::Output)) {
            let bytes = call
                .site
                .cwd
                .join(file)
                .metadata()
                .map_err(Error::failed)?
                .len();
            out.note(format!("wrote {file} {}", size(bytes.cast_signed())));
        }
        Ok(failure.unwrap_or(0))
    }
}

pub async fn loading(call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    if call.is_native() {
        return Ok(Loading.into());
    }
    if call.command.flags.has(Flag::Platform) {
        return plain::plan(call.command, call, plan).await;
    }
    let archive = match call.command.flags.value(Flag::Input) {
        Some(file) => Some(open(&call.site.cwd.join(file))?.into()),
        None => call.input().await?,
    };
    let archive = archive.ok_or(Error::failed("docker load needs an archive: -i FILE"))?;
    plan.actions.load = Some(ImageLoad { archive });
    Ok(Loading.into())
}

impl Deed for Loading {
    async fn act(self, call: &Call<'_>, clearance: Clearance, out: &mut Output) -> Result<i32> {
        let load = clearance
            .load
            .ok_or(Error::failed("no archive was cleared"))?;
        let sent = with_progress(call.caller, || "loading".into(), call.engine.load(load));
        let sent = tokio::time::timeout(call.policy.time(Limit::WorkSeconds), sent);
        let Some(Ok(messages)) = call.caller.cancel.run_until_cancelled(sent).await else {
            return Err(Error::outcome_unknown("the load was cut short"));
        };
        for message in messages? {
            if let Some(cause) = message.pointer("/errorDetail/message") {
                return Err(Error::Failed(cause.text()));
            }
            out.say(message["stream"].text());
        }
        Ok(0)
    }
}
