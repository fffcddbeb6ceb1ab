//! Asks the client's human, in both eras of the protocol: with a request of the server's own up to
//! 2025-11-25, and from 2026-07-28 with a result that the client answers by repeating its call.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult};
use serde_json::{Value, json};

use super::{Context, Handled, message};
use crate::confirm::{APPROVAL_LIFE, Answer, Question};
use crate::error::{Error, REFUSED};
use crate::job::{Asking, Job, Reply};
use crate::text::random_handle;

/// With the time that a preview may take, under the minute after which common clients give up on a call.
const PATIENCE: Duration = Duration::from_secs(40);
const MAX_PARKED: usize = 64;
const INPUT_KEY: &str = "confirm";

pub fn is_supported(context: &Context) -> bool {
    let elicitation = context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// No default, so that a client that fills in defaults approves nothing.
fn form(question: &Question) -> Value {
    let hint = match question.offers_always {
        true => {
            "Type yes to go ahead, or always to allow commands in this container while the server runs"
        }
        false => "Type yes to go ahead",
    };
    json!({
        "mode": "form",
        "message": format!("{}\n\n{hint}.", question.preview),
        "requestedSchema": {"type": "object", "properties": {"confirm": {"type": "string", "description": hint}}, "required": ["confirm"]},
    })
}

fn deliver(asking: Asking, response: &Value) {
    if let (Some("accept"), Some(text)) = (
        response["action"].as_str(),
        response["content"]["confirm"].as_str(),
    ) {
        asking.answer(Answer {
            text: text.into(),
            via: "the user, in the MCP client",
        });
    }
}

pub async fn ask(asking: Asking, context: &Context) -> Handled<()> {
    let asked = context
        .peer
        .create_elicitation_with_timeout(message(form(&asking.question))?, Some(PATIENCE));
    // A cancellation wins over an answer that arrives with it.
    if let Some(Ok(response)) = context.ct.run_until_cancelled(asked).await
        && !context.ct.is_cancelled()
    {
        deliver(asking, &json!(response));
    }
    Ok(())
}

/// Jobs that wait for the client to come back, each under a random handle that serves once.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<String, Waiter>>);

struct Waiter {
    job: Job,
    asking: Asking,
    call: Value,
    since: Instant,
}

fn identity(call: &CallToolRequestParams) -> Value {
    json!([call.name, call.arguments])
}

impl Parked {
    pub fn park(
        &self,
        job: Job,
        asking: Asking,
        call: &CallToolRequestParams,
    ) -> Handled<CallToolResponse> {
        let requests = message(
            json!({INPUT_KEY: {"method": "elicitation/create", "params": form(&asking.question)}}),
        )?;
        let mut waiters = self.0.lock();
        waiters.retain(|_, waiter| waiter.since.elapsed() < APPROVAL_LIFE);
        // A client that never comes back must not shut out the questions that follow.
        if waiters.len() >= MAX_PARKED
            && let Some(oldest) = waiters.values().map(|waiter| waiter.since).min()
        {
            waiters.retain(|_, waiter| waiter.since > oldest);
        }
        let handle = random_handle();
        waiters.insert(
            handle.clone(),
            Waiter {
                job,
                asking,
                call: identity(call),
                since: Instant::now(),
            },
        );
        Ok(InputRequiredResult::new(Some(requests), Some(handle)).into())
    }

    /// Hands the client's answer to the job that asked, if this is the same call.
    pub fn resume(&self, handle: &str, call: &CallToolRequestParams) -> Option<Job> {
        let waiter = self
            .0
            .lock()
            .remove(handle)
            .filter(|waiter| waiter.call == identity(call))?;
        deliver(
            waiter.asking,
            call.input_responses
                .as_ref()
                .and_then(|responses| responses.get(INPUT_KEY))
                .unwrap_or(&Value::Null),
        );
        Some(waiter.job)
    }
}

pub fn stale() -> Reply {
    let cause = "this answer belongs to no open question, so nothing ran. Repeat the call to ask again, or the user can run `dtool approve`.";
    Reply {
        text: Error::NotConfirmed(cause.into()).to_string(),
        status: REFUSED,
    }
}
