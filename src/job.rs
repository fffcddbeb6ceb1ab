//! A running request, and the two things that it may need from whoever started it:
//! an ear for progress, and a human's answer.

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::gate::{APPROVAL_LIFE, Answer, Approver, OpenRequest, PromptResult, Question};

const WATCH_POLL: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    /// Docker's own exit status, or 77 when the line was denied or not confirmed.
    pub status: i32,
}

pub enum Event {
    Progress(String),
    Question(Asking),
    Done(Reply),
}

/// A question that waits for its answer. Dropping it means that there is none.
pub struct Asking {
    pub question: Question,
    /// The same question on file, unless it could not be put there.
    pub(crate) filed: Option<OpenRequest>,
    heard: oneshot::Sender<PromptResult>,
}

impl Asking {
    pub fn answer(self, answer: Answer) {
        self.tell(PromptResult::Answer {
            text: answer.text,
            approver: Approver::Prompt(answer.via),
        });
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.filed.as_ref().is_some_and(OpenRequest::is_watched)
    }

    /// What the caller is told before [`Self::leave_to_watcher`].
    pub(crate) fn watcher_notice(&self) -> String {
        let reason = &self.question.reason;
        format!("waiting for the user's answer in dtool approve, as {reason}")
    }

    /// Waits for the answer for as long as `dtool approve --watch` runs.
    pub(crate) async fn leave_to_watcher(mut self) {
        let Some(filed) = self.filed.clone() else {
            return;
        };
        while filed.is_open() && filed.is_watched() {
            if tokio::time::timeout(WATCH_POLL, self.heard.closed())
                .await
                .is_ok()
            {
                return;
            }
        }
        if !filed.is_open() {
            self.tell(PromptResult::Elsewhere);
        }
    }

    pub(crate) fn tell(self, heard: PromptResult) {
        // The job may have stopped waiting; then the answer comes too late to count.
        let _ = self.heard.send(heard);
    }
}

/// The job's end of the channel.
pub struct Caller {
    events: mpsc::Sender<Event>,
    pub cancel: CancellationToken,
    /// For work that outlasts the job, and ends only with dtool.
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

impl Caller {
    /// Progress that the reader has no time for is dropped.
    pub fn progress(&self, text: impl FnOnce() -> String) {
        if let Ok(slot) = self.events.try_reserve() {
            slot.send(Event::Progress(text()));
        }
    }

    pub(crate) async fn ask(&self, question: Question, filed: Option<OpenRequest>) -> PromptResult {
        let (heard, hearing) = oneshot::channel();
        let asking = Asking {
            question,
            filed,
            heard,
        };
        // If nobody listens, the question is dropped, which is heard as nothing.
        let _ = self.events.send(Event::Question(asking)).await;
        let hearing = tokio::time::timeout(APPROVAL_LIFE, hearing);
        match self.cancel.run_until_cancelled(hearing).await {
            Some(Ok(Ok(heard))) => heard,
            _ => PromptResult::Nothing,
        }
    }
}

/// Dropping a job cancels it.
pub struct Job {
    events: mpsc::Receiver<Event>,
    cancel: CancellationToken,
    _guard: DropGuard,
}

impl Job {
    pub(crate) fn spawn<F>(
        tasks: &TaskTracker,
        shutdown: &CancellationToken,
        work: impl FnOnce(Caller) -> F,
    ) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let (sender, events) = mpsc::channel(1);
        let cancel = shutdown.child_token();
        let work = work(Caller {
            events: sender.clone(),
            cancel: cancel.clone(),
            tasks: tasks.clone(),
            shutdown: shutdown.clone(),
        });
        tasks.spawn(async move { sender.send(Event::Done(work.await)).await.is_ok() });
        Self {
            events,
            _guard: cancel.clone().drop_guard(),
            cancel,
        }
    }

    /// The next event. `Done` is the last.
    pub async fn next(&mut self) -> Event {
        let lost = || {
            Event::Done(Reply {
                text: "dtool had an internal error; check the current state before you retry"
                    .into(),
                status: 1,
            })
        };
        self.events.recv().await.unwrap_or_else(lost)
    }

    /// Ends the work. The job still reports the state that it leaves.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Runs the job with no human to ask.
    pub async fn unattended(mut self) -> Reply {
        loop {
            if let Event::Done(reply) = self.next().await {
                return reply;
            }
        }
    }
}
