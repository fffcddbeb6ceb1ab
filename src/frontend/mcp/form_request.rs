//! Waits for approval while a tool call stays open.
//!
//! Up to protocol 2025-11-25, the server sends the client a request to show the form. The user may
//! take longer than the client waits for its call. Then the call ends but the form stays open, and
//! a late approval counts when the agent retries the command.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CustomNotification, ElicitRequest, ServerNotification, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{McpResult, ProgressReporter, elicitation, from_json};
use crate::frontend::waiting::ApprovalUi;
use crate::gate::{
    APPROVAL_LIFETIME, Approver, Channel, Consent, MAX_WAITING, OpenRequest, PromptResult,
    REQUEST_LIFETIME,
};
use crate::job::Asking;

/// Counted from the start of the call. Common clients give up after a minute without any message.
const TIMEOUT_WITHOUT_PROGRESS: Duration = Duration::from_secs(55);
/// For a client that accepts progress. It ends before the job itself stops waiting.
const TIMEOUT_WITH_PROGRESS: Duration = APPROVAL_LIFETIME.saturating_sub(Duration::from_mins(1));
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// How often to check whether the user has answered in `dtool approve` instead.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// An answer this soon after a cancellation has raced with it, and the cancellation wins.
const CANCELLATION_RACE_WINDOW: Duration = Duration::from_secs(1);
/// No person reads and answers a form sooner than this.
const MIN_READING_TIME: Duration = Duration::from_secs(1);

/// Limits the number of forms that are still open after their calls have ended.
static BACKGROUND_FORMS: Semaphore = Semaphore::const_new(MAX_WAITING);

/// A form that has been sent to the client.
struct OpenForm {
    handle: RequestHandle<RoleServer>,
    /// The same prompt as a request for `dtool approve`. `None` if it could not be stored.
    open_request: Option<OpenRequest>,
    offers_always: bool,
}

/// Why a call has ended before its form was answered.
#[derive(Clone, Copy, PartialEq)]
enum CallEnd {
    Cancelled,
    TimedOut,
}

/// Has the client show the form, and passes the answer to the job if it comes in time.
pub async fn ask(asking: Asking, reporter: &mut ProgressReporter<'_>) -> McpResult<()> {
    let context = reporter.context;
    let request = ElicitRequest::new(from_json(elicitation::approval_form(&asking.question))?);
    let sending = context.peer.send_cancellable_request(
        ServerRequest::ElicitRequest(request),
        PeerRequestOptions::no_options(),
    );
    let Ok(handle) = sending.await else {
        return Ok(());
    };
    let mut form = OpenForm {
        handle,
        open_request: asking.open_request.clone(),
        offers_always: asking.question.always.is_some(),
    };

    let sent_at = Instant::now();
    let deadline = deadline(reporter);
    let reason = &asking.question.reason;
    let heartbeat_text = format!("waiting for the user's answer, as {reason}");
    let response = tokio::select! {
        biased;
        () = context.ct.cancelled() => {
            form.wait_in_background(CallEnd::Cancelled);
            return Ok(());
        }
        response = form.wait_for_answer() => response,
        () = sleep_until(deadline) => {
            form.wait_in_background(CallEnd::TimedOut);
            PromptResult::Pending
        }
        () = send_heartbeats(&heartbeat_text, reporter) => return Ok(()),
    };
    pass_on_response(asking, response, sent_at.elapsed(), reporter).await;
    Ok(())
}

/// Gives the job the client's response to a form that was sent `form_age` ago.
///
/// Some clients decline or dismiss each form unseen. A dialog then shows the request, if one can.
pub async fn pass_on_response(
    asking: Asking,
    response: PromptResult,
    form_age: Duration,
    reporter: &mut ProgressReporter<'_>,
) {
    let is_untouched = match &response {
        PromptResult::Answer { text, .. } => text.is_empty(),
        PromptResult::NoAnswer => true,
        PromptResult::Pending | PromptResult::AnsweredElsewhere => false,
    };
    let is_watched = asking.open_request.iter().any(OpenRequest::is_watched);
    if is_untouched
        && form_age < MIN_READING_TIME
        && !is_watched
        && let Some(ui) = ApprovalUi::offer(&asking)
    {
        return wait_in(ui, asking, reporter).await;
    }
    asking.resolve(response);
}

/// For a client that has no forms: waits for an answer from `dtool approve --watch` or a dialog.
///
/// When the call can wait no longer, the request stays open.
pub async fn wait_without_form(asking: Asking, reporter: &mut ProgressReporter<'_>) {
    if let Some(ui) = ApprovalUi::offer(&asking) {
        wait_in(ui, asking, reporter).await;
    }
}

async fn wait_in(ui: ApprovalUi, asking: Asking, reporter: &mut ProgressReporter<'_>) {
    let context = reporter.context;
    let notice = ui.notice(&asking);
    reporter.report(&notice).await;
    let timeout = deadline(reporter).saturating_duration_since(Instant::now());
    tokio::select! {
        () = context.ct.cancelled() => {}
        () = ui.wait(asking, timeout) => {}
        () = send_heartbeats(&notice, reporter) => {}
    }
}

/// Returns when the call must stop waiting for the user.
fn deadline(reporter: &ProgressReporter<'_>) -> Instant {
    if reporter.is_enabled() {
        Instant::now() + TIMEOUT_WITH_PROGRESS
    } else {
        reporter.started_at + TIMEOUT_WITHOUT_PROGRESS
    }
}

/// Never returns.
async fn send_heartbeats(text: &str, reporter: &mut ProgressReporter<'_>) {
    loop {
        sleep(HEARTBEAT_INTERVAL).await;
        reporter.report(text).await;
    }
}

impl OpenForm {
    /// Waits until the user answers, either in the form or in some other place.
    async fn wait_for_answer(&mut self) -> PromptResult {
        loop {
            if let Ok(response) = timeout(POLL_INTERVAL, &mut self.handle.rx).await {
                return match response {
                    Ok(Ok(result)) => elicitation::parse_response(&json!(result)),
                    _ => PromptResult::NoAnswer,
                };
            }
            if let Some(request) = &self.open_request
                && !request.is_open()
            {
                self.ask_client_to_close("answered elsewhere");
                return PromptResult::AnsweredElsewhere;
            }
        }
    }

    /// Sends a cancellation for the form, but goes on listening for its answer.
    ///
    /// rmcp's own `cancel` would stop listening, and many clients leave the form on the screen.
    fn ask_client_to_close(&self, reason: &str) {
        let params = json!({"requestId": self.handle.id, "reason": reason});
        let notification = CustomNotification::new("notifications/cancelled", Some(params));
        let peer = self.handle.peer.clone();
        tokio::spawn(async move {
            let notification = ServerNotification::CustomNotification(notification);
            peer.send_notification(notification).await
        });
    }

    /// Cancels the form, and ignores any answer to it.
    fn cancel(self) {
        tokio::spawn(self.handle.cancel(None));
    }

    /// Goes on waiting after the call has ended, and records the answer for the agent's retry.
    fn wait_in_background(mut self, call_end: CallEnd) {
        let Some(request) = self.open_request.clone() else {
            return self.cancel();
        };
        let Ok(permit) = BACKGROUND_FORMS.try_acquire() else {
            return self.cancel();
        };
        if call_end == CallEnd::Cancelled {
            self.ask_client_to_close("the call was cancelled");
        }
        tokio::spawn(async move {
            let _permit = permit;
            if call_end == CallEnd::Cancelled {
                let raced_answer = timeout(CANCELLATION_RACE_WINDOW, &mut self.handle.rx).await;
                if raced_answer.is_ok() {
                    return;
                }
            }
            match timeout(REQUEST_LIFETIME, self.wait_for_answer()).await {
                Ok(PromptResult::Answer { text, .. }) => self.record_late_answer(&text, &request),
                Ok(_) => {}
                Err(_) => self.ask_client_to_close("expired"),
            }
        });
    }

    fn record_late_answer(&self, answer: &str, request: &OpenRequest) {
        let consent = Consent::parse(answer, self.offers_always);
        if consent == Consent::No {
            request.note_declined(Approver::Form);
        } else if let Err(error) = request.approve(Channel::Form, consent == Consent::Always) {
            tracing::error!("an approval in the form cannot be recorded: {error}");
        }
    }
}
