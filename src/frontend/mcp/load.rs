//! The limit on calls in flight, so that a client cannot fill memory however much it sends.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::*;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;

use super::{Context, Handled};
use crate::gate::MAX_WAITING;

const MAX_AT_WORK: usize = 32;
/// Those at work, and those that wait for their turn.
pub const MAX_IN_FLIGHT: usize = 256;
/// Requests of any kind whose reply is not written yet.
const MAX_UNREPLIED: usize = 2 * MAX_IN_FLIGHT;
/// A refusal that waits to be written is only an ID. Past this many, no more input is read.
const MAX_REFUSALS: usize = 100_000;
/// How long refusals are still written once the input has ended.
const PARTING: Duration = Duration::from_secs(2);
/// The first of the codes that JSON-RPC leaves to servers.
const BUSY: ErrorCode = ErrorCode(-32000);

fn busy() -> ErrorData {
    let cause = format!(
        "busy: the limit of {MAX_IN_FLIGHT} calls in flight is reached, so this one did not run"
    );
    ErrorData::new(BUSY, cause, None)
}

/// Shared by all clients of one process.
pub struct Load {
    in_flight: Semaphore,
    at_work: Semaphore,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            at_work: Semaphore::new(MAX_AT_WORK),
        }
    }
}

impl Load {
    /// Waits for a call's turn, which lasts while the permits are held.
    pub async fn turn(&self, context: &Context) -> Handled<[SemaphorePermit<'_>; 2]> {
        let place = self.in_flight.try_acquire().map_err(|_| busy())?;
        let turn = context.ct.run_until_cancelled(self.at_work.acquire()).await;
        // A call that was cancelled as its turn came must not start.
        let turn = turn
            .and_then(Result::ok)
            .filter(|_| !context.ct.is_cancelled());
        let turn = turn.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        Ok([place, turn])
    }
}

/// A stream whose client may not be reading, so that replies would pile up. Input is read on
/// all the same, since a cancellation or the answer to a form may come behind the calls.
pub struct Bounded<T> {
    stream: T,
    places: Arc<Semaphore>,
    unreplied: HashMap<RequestId, OwnedSemaphorePermit>,
    refusals: VecDeque<RequestId>,
    /// The one refusal that is being written.
    writing: Option<JoinHandle<bool>>,
    /// Set once the input has ended.
    leaves_at: Option<tokio::time::Instant>,
}

impl<T: Transport<RoleServer>> Bounded<T> {
    pub fn new(stream: T) -> Self {
        Self {
            stream,
            places: Arc::new(Semaphore::new(MAX_UNREPLIED + MAX_WAITING)),
            unreplied: HashMap::new(),
            refusals: VecDeque::new(),
            writing: None,
            leaves_at: None,
        }
    }

    fn admits(&mut self, message: &ClientJsonRpcMessage) -> bool {
        match message {
            JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) => {
                // The last places are for the calls that carry a human's answer.
                let is_answer = matches!(request, ClientRequest::CallToolRequest(call) if call.params.request_state.is_some());
                let has_room = is_answer || self.places.available_permits() > MAX_WAITING;
                match self.places.clone().try_acquire_owned() {
                    Ok(place) if has_room => drop(self.unreplied.insert(id.clone(), place)),
                    _ => {
                        self.refusals.push_back(id.clone());
                        return false;
                    }
                }
            }
            // A cancelled request gets no reply.
            JsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(cancelled),
                ..
            }) => {
                if let Some(id) = &cancelled.params.request_id {
                    self.unreplied.remove(id);
                }
            }
            _ => {}
        }
        true
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Bounded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let place = id.and_then(|id| self.unreplied.remove(id));
        let written = self.stream.send(message);
        async move {
            let _place = place;
            written.await
        }
    }

    /// The library drops this future whenever it has other work, so all state is in `self`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if self.writing.is_none()
                && let Some(id) = self.refusals.pop_front()
            {
                let written = self.stream.send(JsonRpcMessage::error(busy(), Some(id)));
                self.writing = Some(tokio::spawn(async { written.await.is_ok() }));
            }
            if let Some(deadline) = self.leaves_at {
                let written = tokio::time::timeout_at(deadline, self.writing.as_mut()?).await;
                self.writing = None;
                written.ok()?.ok()?;
                continue;
            }
            let written = async {
                match &mut self.writing {
                    Some(writing) => drop(writing.await),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = written => self.writing = None,
                message = self.stream.receive(), if self.refusals.len() < MAX_REFUSALS => match message {
                    Some(message) if self.admits(&message) => return Some(message),
                    Some(_) => {}
                    None => self.leaves_at = Some(tokio::time::Instant::now() + PARTING),
                },
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.stream.close().await
    }
}
