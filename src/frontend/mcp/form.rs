//! A form that the server itself asks the client to show, up to protocol 2025-11-25.
//! It can outlast its call: a yes then counts for the retry.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CustomNotification, ElicitRequest, ServerNotification, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Handled, Reporter, elicit, message};
use crate::gate::{
    APPROVAL_LIFE, Approver, Channel, Consent, MAX_WAITING, OpenRequest, PromptResult, REQUEST_LIFE,
};
use crate::job::Asking;

/// From the start of a call. Common clients give up after a minute in which they hear nothing.
const SILENT_PATIENCE: Duration = Duration::from_secs(55);
/// For a client that takes progress. It ends before the job itself stops waiting.
const PATIENCE: Duration = APPROVAL_LIFE.saturating_sub(Duration::from_mins(1));
const HEARTBEAT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(500);
/// An answer this soon after a cancellation has crossed it, and the cancellation wins.
const CROSSING: Duration = Duration::from_secs(1);

/// One permit for each form that is open after its call.
static LINGERING: Semaphore = Semaphore::const_new(MAX_WAITING);

struct Form {
    request: RequestHandle<RoleServer>,
    filed: Option<OpenRequest>,
    offers_always: bool,
}

pub async fn ask(asking: Asking, reporter: &mut Reporter<'_>) -> Handled<()> {
    let context = reporter.context;
    let request = ElicitRequest::new(message(elicit::form(&asking.question))?);
    let sent = context.peer.send_cancellable_request(
        ServerRequest::ElicitRequest(request),
        PeerRequestOptions::no_options(),
    );
    let Ok(request) = sent.await else {
        return Ok(());
    };
    let mut form = Form {
        request,
        filed: asking.filed.clone(),
        offers_always: asking.question.always.is_some(),
    };
    let deadline = match reporter.is_heard() {
        true => Instant::now() + PATIENCE,
        false => reporter.started + SILENT_PATIENCE,
    };
    let waiting = format!(
        "waiting for the user's answer, as {}",
        asking.question.reason
    );
    let heartbeats = async {
        loop {
            sleep(HEARTBEAT).await;
            reporter.report(&waiting).await;
        }
    };
    tokio::select! {
        biased;
        () = context.ct.cancelled() => form.linger(true),
        heard = form.hear() => asking.tell(heard),
        () = sleep_until(deadline) => {
            asking.tell(PromptResult::NotYet);
            form.linger(false);
        }
        () = heartbeats => {}
    }
    Ok(())
}

/// For a client that has no forms. The request stays on file when the call can wait no longer.
pub async fn leave_to_watcher(asking: Asking, reporter: &mut Reporter<'_>) {
    if asking.is_watched() {
        reporter.report(&asking.watcher_notice()).await;
    }
    let answered = tokio::time::timeout_at(
        reporter.started + SILENT_PATIENCE,
        asking.leave_to_watcher(),
    );
    reporter.context.ct.run_until_cancelled(answered).await;
}

impl Form {
    async fn hear(&mut self) -> PromptResult {
        loop {
            if let Ok(response) = timeout(POLL, &mut self.request.rx).await {
                return match response {
                    Ok(Ok(result)) => elicit::heard(&json!(result)),
                    _ => PromptResult::Nothing,
                };
            }
            if self.filed.as_ref().is_some_and(|filed| !filed.is_open()) {
                self.withdraw("answered elsewhere");
                return PromptResult::Elsewhere;
            }
        }
    }

    /// Not in the library's own form, with which it would stop listening: many clients leave the form on the screen.
    fn withdraw(&self, reason: &str) {
        let about = json!({"requestId": self.request.id, "reason": reason});
        let notice = CustomNotification::new("notifications/cancelled", Some(about));
        let peer = self.request.peer.clone();
        tokio::spawn(async move {
            let notice = ServerNotification::CustomNotification(notice);
            peer.send_notification(notice).await
        });
    }

    /// Goes on listening after the call has ended.
    fn linger(mut self, is_cancelled: bool) {
        let (Some(filed), Ok(permit)) = (self.filed.clone(), LINGERING.try_acquire()) else {
            tokio::spawn(self.request.cancel(None));
            return;
        };
        if is_cancelled {
            self.withdraw("the call was cancelled");
        }
        tokio::spawn(async move {
            let _permit = permit;
            if is_cancelled && timeout(CROSSING, &mut self.request.rx).await.is_ok() {
                return;
            }
            match timeout(REQUEST_LIFE, self.hear()).await {
                Ok(PromptResult::Answer { text, .. }) => self.count_for_the_retry(&text, &filed),
                Ok(_) => {}
                Err(_) => self.withdraw("expired"),
            }
        });
    }

    fn count_for_the_retry(&self, answer: &str, filed: &OpenRequest) {
        let consent = Consent::parse(answer, self.offers_always);
        if consent == Consent::No {
            filed.note_declined(Approver::Form);
        } else if let Err(error) = filed.approve(Channel::Form, consent == Consent::Always) {
            tracing::error!("an approval in the form cannot be recorded: {error}");
        }
    }
}
