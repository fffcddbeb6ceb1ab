//! Limits how many replies can pile up for a stdio client that sends requests but does not read.
//!
//! The server cannot simply stop reading, since a cancellation or the answer to a form may be queued
//! behind the calls. So each request holds a slot until its reply is written. A request that finds
//! no free slot is rejected as busy, and only its ID is stored until that error can be written.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::*;
use rmcp::transport::Transport;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::call_limiter::{MAX_IN_FLIGHT, busy_error};
use crate::gate::MAX_WAITING;

/// The slots for requests of any kind.
const GENERAL_SLOTS: usize = 2 * MAX_IN_FLIGHT;
/// Further slots, only for the calls that carry a user's answer.
const ANSWER_SLOTS: usize = MAX_WAITING;
/// With this many rejections still to write, no more input is read.
const MAX_QUEUED_REJECTIONS: usize = 100_000;
/// How long rejections are still written once the input has ended.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub struct BoundedTransport<T> {
    inner: T,
    slots: Arc<Semaphore>,
    /// The slot of each request that has no reply yet.
    pending: HashMap<RequestId, OwnedSemaphorePermit>,
    queued_rejections: VecDeque<RequestId>,
    /// The task that writes a rejection. There is at most one at a time.
    rejection_task: Option<JoinHandle<()>>,
    /// Set once the input has ended.
    drain_deadline: Option<Instant>,
}

impl<T: Transport<RoleServer>> BoundedTransport<T> {
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            slots: Arc::new(Semaphore::new(GENERAL_SLOTS + ANSWER_SLOTS)),
            pending: HashMap::new(),
            queued_rejections: VecDeque::new(),
            rejection_task: None,
            drain_deadline: None,
        }
    }

    /// Accounts for an incoming message, and returns whether the server gets to see it.
    fn admit(&mut self, message: &ClientJsonRpcMessage) -> bool {
        match message {
            JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) => {
                self.admit_request(id, request)
            }
            JsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(cancelled),
                ..
            }) => {
                // A cancelled request gets no reply, so its slot is freed here.
                if let Some(id) = &cancelled.params.request_id {
                    self.pending.remove(id);
                }
                true
            }
            _ => true,
        }
    }

    /// Gives a request a slot. If none is free, it queues a rejection and returns false.
    fn admit_request(&mut self, id: &RequestId, request: &ClientRequest) -> bool {
        let carries_answer = match request {
            ClientRequest::CallToolRequest(call) => call.params.request_state.is_some(),
            _ => false,
        };
        let may_take_slot = carries_answer || self.slots.available_permits() > ANSWER_SLOTS;
        if may_take_slot && let Ok(slot) = self.slots.clone().try_acquire_owned() {
            self.pending.insert(id.clone(), slot);
            return true;
        }
        self.queued_rejections.push_back(id.clone());
        false
    }

    /// Starts to write the next queued rejection, unless one is being written.
    fn start_next_rejection(&mut self) {
        if self.rejection_task.is_none()
            && let Some(id) = self.queued_rejections.pop_front()
        {
            let write = self
                .inner
                .send(JsonRpcMessage::error(busy_error(), Some(id)));
            self.rejection_task = Some(tokio::spawn(async {
                let _ = write.await;
            }));
        }
    }

    /// Writes the remaining rejections, until none is left or the deadline has passed.
    async fn drain_rejections(&mut self, deadline: Instant) {
        loop {
            self.start_next_rejection();
            let Some(task) = &mut self.rejection_task else {
                return;
            };
            let result = timeout_at(deadline, task).await;
            self.rejection_task = None;
            if !matches!(result, Ok(Ok(()))) {
                return;
            }
        }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for BoundedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let request_id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let slot = request_id.and_then(|id| self.pending.remove(id));
        let write = self.inner.send(message);
        async move {
            let _slot = slot;
            write.await
        }
    }

    /// rmcp drops this future whenever it has other work, so all state must be in `self`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(deadline) = self.drain_deadline {
                self.drain_rejections(deadline).await;
                return None;
            }
            self.start_next_rejection();
            let rejection_written = async {
                match &mut self.rejection_task {
                    Some(task) => drop(task.await),
                    None => std::future::pending().await,
                }
            };
            let may_read = self.queued_rejections.len() < MAX_QUEUED_REJECTIONS;
            tokio::select! {
                () = rejection_written => self.rejection_task = None,
                message = self.inner.receive(), if may_read => match message {
                    Some(message) if self.admit(&message) => return Some(message),
                    Some(_) => {}
                    None => self.drain_deadline = Some(Instant::now() + DRAIN_TIMEOUT),
                },
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}
