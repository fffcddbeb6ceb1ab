//! Sends the progress notifications of one tool call.

use rmcp::model::ProgressNotificationParam;
use tokio::time::Instant;

use super::Context;

pub struct ProgressReporter<'a> {
    pub context: &'a Context,
    /// When the call arrived.
    pub started_at: Instant,
    /// The number of notifications so far. The protocol requires a value that grows with each one.
    count: f64,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            started_at: Instant::now(),
            count: 0.0,
        }
    }

    /// Whether the client has asked for progress.
    pub fn is_enabled(&self) -> bool {
        self.context.meta.get_progress_token().is_some()
    }

    /// Sends a notification, if the client has asked for progress.
    pub async fn report(&mut self, text: &str) {
        let Some(token) = self.context.meta.get_progress_token() else {
            return;
        };
        self.count += 1.0;
        let progress = ProgressNotificationParam::new(token, self.count).with_message(text);
        // Progress that cannot be sent is no reason to stop the work.
        let _ = self.context.peer.notify_progress(progress).await;
    }
}
