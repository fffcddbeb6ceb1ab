//! Asks the client's human, in both eras of the protocol: with a request of the server's own up to
//! 2025-11-25, and from 2026-07-28 with a result that the client answers by repeating its call.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult};
use serde_json::{Value, json};

use super::{Context, Handled, message};
use crate::base::{Error, REFUSED, random_id};
use crate::gate::{APPROVAL_LIFE, Approver, PromptResult, Question};
use crate::job::{Asking, Job, Reply};

const MAX_PARKED: usize = 64;
const INPUT_KEY: &str = "confirm";

pub fn is_supported(context: &Context) -> bool {
    let elicitation = context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// No default, so that a client that fills in defaults approves nothing.
pub fn form(question: &Question) -> Value {
    let always = question.always.as_ref().map(|hint| format!(", or {hint}"));
    let hint = format!("Type yes to go ahead{}", always.unwrap_or_default());
    json!({
        "mode": "form",
        "message": format!("{}\n\n{hint}.", question.preview),
        "requestedSchema": {"type": "object", "properties": {"confirm": {"type": "string", "description": hint}}, "required": ["confirm"]},
    })
}

/// A declined form is a no, whatever it holds. One that was dismissed is no answer at all.
pub fn heard(response: &Value) -> PromptResult {
    let typed = match response["action"].as_str() {
        Some("accept") => response["content"]["confirm"].as_str().unwrap_or_default(),
        Some("decline") => "",
        _ => return PromptResult::Nothing,
    };
    PromptResult::Answer {
        text: typed.into(),
        approver: Approver::Form,
    }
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
        let handle = random_id();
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
        let responses = call.input_responses.as_ref();
        if let Some(response) = responses.and_then(|responses| responses.get(INPUT_KEY)) {
            waiter.asking.tell(heard(response));
        }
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
