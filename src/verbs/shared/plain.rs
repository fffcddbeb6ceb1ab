//! A change that dtool has no report of its own for: the docker CLI makes it, and its text is the answer.

use super::{Call, Deed, Transcript, Work};
use crate::answer::Output;
use crate::base::Result;
use crate::effect::Plan;
use crate::gate::Clearance;
use crate::syntax::Invocation;

struct PlainChange;

pub async fn plan(command: &Invocation, call: &Call<'_>, plan: &mut Plan) -> Result<Work> {
    plan.actions.cli = call.long_cli(command).await?;
    Ok(PlainChange.into())
}

impl Deed for PlainChange {
    async fn act(self, call: &Call<'_>, mut clearance: Clearance, out: &mut Output) -> Result<i32> {
        let transcript = Transcript::of(call, &mut clearance, out).await?;
        if let Some(status) = transcript.report_failure(call, out).await {
            return Ok(status);
        }
        if !transcript.was_shown {
            transcript.lines().for_each(|line| out.say(line));
        }
        Ok(0)
    }
}
