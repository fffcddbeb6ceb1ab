//! Waits for an answer that the user gives somewhere else: in `dtool approve --watch`, or in a dialog.

use std::time::Duration;

use super::dialog;
use crate::gate::OpenRequest;
use crate::job::Asking;

/// Where the user is being shown a request.
#[derive(Clone, Copy, PartialEq)]
pub enum ApprovalUi {
    Watcher,
    Dialog,
}

impl ApprovalUi {
    /// Opens a dialog for the request, unless `dtool approve --watch` shows it.
    ///
    /// Returns `None` if there is no answer to wait for, since nothing shows it or the user is away.
    pub fn offer(asking: &Asking) -> Option<Self> {
        let request = asking.open_request.as_ref()?;
        if request.is_watched() {
            return Some(Self::Watcher);
        }
        dialog::open(request);
        (request.has_dialog() && !request.is_user_away()).then_some(Self::Dialog)
    }

    /// Returns the message to show while the command waits.
    pub fn notice(self, asking: &Asking) -> String {
        let place = match self {
            Self::Watcher => "dtool approve",
            Self::Dialog => "a dialog",
        };
        let reason = &asking.question.reason;
        format!("waiting for the user's answer in {place}, as {reason}")
    }

    /// Waits until the user answers, nothing shows the request any more, or `timeout` has passed.
    pub async fn wait(self, asking: Asking, timeout: Duration) {
        let is_shown = match self {
            Self::Watcher => OpenRequest::is_watched,
            Self::Dialog => OpenRequest::has_dialog,
        };
        // After the timeout, the request stays open for a late answer.
        let _ = tokio::time::timeout(timeout, asking.wait_while(is_shown)).await;
    }
}
