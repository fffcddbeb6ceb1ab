//! Asks for approval in protocol 2026-07-28 and later, where the server cannot send requests.
//!
//! The call returns the form and a random handle, and its job is suspended. The client shows the
//! form, and then repeats the call with the handle and the answer, which resumes the job.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult};
use serde_json::{Value, json};

use super::form_request::pass_on_response;
use super::{McpResult, ProgressReporter, elicitation, from_json};
use crate::base::{Error, REFUSED_STATUS, random_id};
use crate::gate::APPROVAL_LIFETIME;
use crate::job::{Asking, Job, Reply};

const MAX_SUSPENDED_JOBS: usize = 64;
/// The key of the form among a result's input requests, and of the answer among the responses.
const INPUT_KEY: &str = "confirm";

/// The jobs that wait for their clients to come back with an answer.
#[derive(Default)]
pub struct SuspendedJobs {
    by_handle: Mutex<HashMap<String, SuspendedJob>>,
}

struct SuspendedJob {
    job: Job,
    asking: Asking,
    /// The repeated call must have the same tool and arguments.
    call_identity: Value,
    suspended_at: Instant,
}

impl SuspendedJobs {
    /// Stores a job, and returns the result that asks the client for the answer.
    pub fn suspend(
        &self,
        job: Job,
        asking: Asking,
        call: &CallToolRequestParams,
    ) -> McpResult<CallToolResponse> {
        let form = elicitation::approval_form(&asking.question);
        let input_requests =
            from_json(json!({INPUT_KEY: {"method": "elicitation/create", "params": form}}))?;

        let mut jobs = self.by_handle.lock();
        jobs.retain(|_, job| job.suspended_at.elapsed() < APPROVAL_LIFETIME);
        // A client that never comes back must not block later prompts.
        if jobs.len() >= MAX_SUSPENDED_JOBS
            && let Some(oldest) = jobs.values().map(|job| job.suspended_at).min()
        {
            jobs.retain(|_, job| job.suspended_at > oldest);
        }

        let handle = random_id();
        let suspended = SuspendedJob {
            job,
            asking,
            call_identity: call_identity(call),
            suspended_at: Instant::now(),
        };
        jobs.insert(handle.clone(), suspended);
        Ok(InputRequiredResult::new(Some(input_requests), Some(handle)).into())
    }

    /// Passes the client's answer to the job that asked, and returns that job.
    ///
    /// Returns `None` if the handle is unknown or the call differs. A handle can be tried only once.
    pub async fn resume(
        &self,
        handle: &str,
        call: &CallToolRequestParams,
        reporter: &mut ProgressReporter<'_>,
    ) -> Option<Job> {
        let suspended = self.by_handle.lock().remove(handle)?;
        if suspended.call_identity != call_identity(call) {
            return None;
        }
        if let Some(responses) = &call.input_responses
            && let Some(response) = responses.get(INPUT_KEY)
        {
            let response = elicitation::parse_response(response);
            let form_age = suspended.suspended_at.elapsed();
            pass_on_response(suspended.asking, response, form_age, reporter).await;
        }
        Some(suspended.job)
    }
}

fn call_identity(call: &CallToolRequestParams) -> Value {
    json!([call.name, call.arguments])
}

/// Returns the reply to an answer that no job is waiting for.
pub fn stale_answer_reply() -> Reply {
    let cause = "this answer belongs to no open question, so nothing ran. Repeat the call to ask again, or the user can run `dtool approve`.";
    Reply {
        text: Error::NotConfirmed(cause.into()).to_string(),
        status: REFUSED_STATUS,
    }
}
