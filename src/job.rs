//! A request that runs in its own task, and the channel between it and the frontend that started it.
//!
//! The frontend holds the [`Job`] and reads [`Event`]s from it: progress, prompts for approval, and
//! finally the [`Reply`]. The running code holds the other end, a [`Caller`].

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::gate::{APPROVAL_LIFETIME, Answer, Approver, OpenRequest, PromptResult, Question};

/// How often to check for an answer that is given in another process.
const ANSWER_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The result of a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    /// Docker's own exit status, or 77 when the line was denied or not confirmed.
    pub status: i32,
}

/// What a job sends to its frontend.
pub enum Event {
    Progress(String),
    /// The job needs the user's approval, and waits for it.
    Question(Asking),
    /// The last event.
    Done(Reply),
}

/// A prompt that waits for the user's answer. Dropping it tells the job that there is no answer.
pub struct Asking {
    pub question: Question,
    /// The same prompt as a request for `dtool approve`. `None` if it could not be stored.
    pub(crate) open_request: Option<OpenRequest>,
    result_sender: oneshot::Sender<PromptResult>,
}

impl Asking {
    /// Passes what the user typed to the job.
    pub fn answer(self, answer: Answer) {
        self.resolve(PromptResult::Answer {
            text: answer.text,
            approver: Approver::Prompt(answer.via),
        });
    }

    /// Waits until the stored request is answered, it is no longer shown, or the job stops waiting.
    pub(crate) async fn wait_while(mut self, is_shown: impl Fn(&OpenRequest) -> bool) {
        let Some(request) = self.open_request.clone() else {
            return;
        };
        while request.is_open() && is_shown(&request) {
            let job_stops_waiting = self.result_sender.closed();
            let waited = tokio::time::timeout(ANSWER_POLL_INTERVAL, job_stops_waiting).await;
            if waited.is_ok() {
                return;
            }
        }
        if !request.is_open() {
            self.resolve(PromptResult::AnsweredElsewhere);
        }
    }

    /// Tells the job how the prompt ended.
    pub(crate) fn resolve(self, result: PromptResult) {
        // If the job has stopped waiting, the answer comes too late to count.
        let _ = self.result_sender.send(result);
    }
}

/// The running code's connection to the frontend that started it.
pub struct Caller {
    events: mpsc::Sender<Event>,
    /// Cancelled when this job must stop.
    pub cancel: CancellationToken,
    /// For background work that outlasts the job, and ends only with dtool.
    pub tasks: TaskTracker,
    /// Cancelled when dtool shuts down.
    pub shutdown: CancellationToken,
}

impl Caller {
    /// Reports progress, unless the frontend has yet to read the previous event.
    pub fn progress(&self, text: impl FnOnce() -> String) {
        if let Ok(slot) = self.events.try_reserve() {
            slot.send(Event::Progress(text()));
        }
    }

    /// Has the frontend prompt the user, and waits for the result.
    ///
    /// Returns [`PromptResult::NoAnswer`] if the prompt is dropped, times out or is cancelled.
    pub(crate) async fn ask(
        &self,
        question: Question,
        open_request: Option<OpenRequest>,
    ) -> PromptResult {
        let (result_sender, result_receiver) = oneshot::channel();
        let asking = Asking {
            question,
            open_request,
            result_sender,
        };
        // If the frontend is gone, this drops the prompt, which ends the wait below.
        let _ = self.events.send(Event::Question(asking)).await;
        let result_in_time = tokio::time::timeout(APPROVAL_LIFETIME, result_receiver);
        match self.cancel.run_until_cancelled(result_in_time).await {
            Some(Ok(Ok(result))) => result,
            _ => PromptResult::NoAnswer,
        }
    }
}

/// A running request. Dropping it cancels the work.
pub struct Job {
    events: mpsc::Receiver<Event>,
    cancel: CancellationToken,
    _cancel_on_drop: DropGuard,
}

impl Job {
    /// Starts `work` as one of `tasks`. Cancelling `shutdown` cancels the job too.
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
        tasks.spawn(async move {
            let reply = work.await;
            let _ = sender.send(Event::Done(reply)).await;
        });
        Self {
            events,
            _cancel_on_drop: cancel.clone().drop_guard(),
            cancel,
        }
    }

    /// Waits for the next event. [`Event::Done`] is the last one, even if the job's task panics.
    pub async fn next(&mut self) -> Event {
        match self.events.recv().await {
            Some(event) => event,
            None => Event::Done(Reply {
                text: "dtool had an internal error; check the current state before you retry"
                    .into(),
                status: 1,
            }),
        }
    }

    /// Stops the work. The job still replies, to report the state that it leaves behind.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Runs the job to its end with no user to ask, so whatever needs approval is refused.
    pub async fn unattended(mut self) -> Reply {
        loop {
            if let Event::Done(reply) = self.next().await {
                return reply;
            }
        }
    }
}
