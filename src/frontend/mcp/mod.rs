//! The MCP server: a thin adapter over `Session`.

mod elicit;
mod form;
mod hints;
pub mod http;
mod load;
mod resources;
mod tickets;

use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::base::{Error, Result};
use crate::job::{Event, Job, Reply};
use crate::session::{Client, Dtool, Session};
use elicit::Parked;
use load::{Bounded, Load};
use tickets::Tickets;

type Context = RequestContext<RoleServer>;
type Handled<T> = std::result::Result<T, ErrorData>;

#[derive(Clone)]
pub struct Server {
    session: Session,
    parked: Arc<Parked>,
    load: Arc<Load>,
    /// `None` where the server has only one client.
    tickets: Option<Tickets>,
}

pub async fn serve_stdio(dtool: &Arc<Dtool>) -> Result<()> {
    let server = Server {
        session: dtool.session(),
        parked: Arc::default(),
        load: Arc::default(),
        tickets: None,
    };
    // The library would let calls run on for a while after the client has gone.
    let shutdown = dtool.shutdown.clone();
    let (mut pipe, input) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut pipe).await;
        drop(pipe);
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        shutdown.cancel();
    });
    let stream = Bounded::new(AsyncRwTransport::new(input, tokio::io::stdout()));
    match server.serve(stream).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::failed),
        Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::failed(error)),
    }
}

/// The protocol's types are easier to read as the JSON that they stand for.
fn message<T: DeserializeOwned>(value: Value) -> Handled<T> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn is_stateless(context: &Context) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| !version.has_initialize())
}

fn tool_result(reply: Reply) -> CallToolResponse {
    let content = vec![ContentBlock::text(if reply.text.is_empty() {
        "(no output)".into()
    } else {
        reply.text
    })];
    if reply.status == 0 {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    }
    .into()
}

/// One call's progress notifications.
struct Reporter<'a> {
    context: &'a Context,
    started: tokio::time::Instant,
    steps: f64,
}

impl<'a> Reporter<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            started: tokio::time::Instant::now(),
            steps: 0.0,
        }
    }

    fn is_heard(&self) -> bool {
        self.context.meta.get_progress_token().is_some()
    }

    async fn report(&mut self, text: &str) {
        if let Some(token) = self.context.meta.get_progress_token() {
            self.steps += 1.0;
            let progress = ProgressNotificationParam::new(token, self.steps).with_message(text);
            // Progress that cannot be sent is no reason to stop the work.
            let _ = self.context.peer.notify_progress(progress).await;
        }
    }
}

impl Server {
    /// Present when nothing else tells this request's client from another.
    fn tickets(&self, context: &Context) -> Option<&Tickets> {
        self.tickets.as_ref().filter(|_| is_stateless(context))
    }

    /// Relays a job's progress and questions until it is done, or until the client must come back with an answer.
    async fn drive(
        &self,
        mut job: Job,
        call: &CallToolRequestParams,
        mut reporter: Reporter<'_>,
    ) -> Handled<CallToolResponse> {
        let context = reporter.context;
        loop {
            let Some(event) = context.ct.run_until_cancelled(job.next()).await else {
                return Ok(tool_result(Reply {
                    text: "cancelled".into(),
                    status: 130,
                }));
            };
            match event {
                Event::Done(reply) => return Ok(tool_result(reply)),
                Event::Progress(text) => reporter.report(&text).await,
                Event::Question(asking) if !elicit::is_supported(context) => {
                    form::leave_to_watcher(asking, &mut reporter).await
                }
                Event::Question(mut asking) if is_stateless(context) => {
                    // With no session there is nowhere to remember an `always`.
                    asking.question.always.take_if(|_| self.tickets.is_some());
                    return self.parked.park(job, asking, call);
                }
                Event::Question(asking) => Box::pin(form::ask(asking, &mut reporter)).await?,
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_resources()
            .enable_tools()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("dtool", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Handled<ListToolsResult> {
        let tool = |mut tool: crate::frontend::tools::Tool| {
            if self.tickets(&context).is_some() {
                tool.schema["properties"][tickets::ARGUMENT] = json!({"type": "string"});
            }
            message(json!({
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.schema,
                "annotations": hints::annotations(tool.name, &self.session.dtool.gate.policy),
            }))
        };
        Ok(ListToolsResult::with_all_items(
            crate::frontend::tools::tools()
                .into_iter()
                .map(tool)
                .collect::<Handled<_>>()?,
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Handled<CallToolResponse> {
        let reporter = Reporter::new(&context);
        // An answer resumes a job that has had its turn.
        let _turn = match call.request_state {
            Some(_) => None,
            None => Some(self.load.turn(&context).await?),
        };
        let mut arguments = call.arguments.clone().unwrap_or_default();
        let mut session = self.session.clone();
        if let Some(tickets) = self.tickets(&context) {
            let shown = arguments.remove(tickets::ARGUMENT).unwrap_or_default();
            session = session.serving(Client::Ticketed(tickets.honour(shown.as_str())));
        }
        let job = match &call.request_state {
            Some(state) => match self.parked.resume(state, &call) {
                Some(job) => job,
                None => return Ok(tool_result(elicit::stale())),
            },
            None => session
                .call_tool(&call.name, arguments.into())
                .ok_or_else(|| {
                    ErrorData::invalid_params("the tools are docker_bash and dockerize", None)
                })?,
        };
        self.drive(job, &call, reporter).await
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Handled<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(message(
            resources::list(&self.session.dtool),
        )?))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Handled<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(message(
            resources::templates(),
        )?))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Handled<ReadResourceResponse> {
        let _turn = self.load.turn(&context).await?;
        let read = Box::pin(resources::read(&self.session, &request.uri));
        let text = context.ct.run_until_cancelled(read).await;
        let text =
            text.unwrap_or(Err(Error::failed("cancelled")))
                .map_err(|error| match error {
                    Error::NotFound(cause) => ErrorData::resource_not_found(cause, None),
                    other => ErrorData::internal_error(other.to_string(), None),
                })?;
        Ok(ReadResourceResult::new(message(
            json!([{"uri": request.uri, "mimeType": "text/plain", "text": text}]),
        )?)
        .into())
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Handled<CompleteResult> {
        let _turn = self.load.turn(&context).await?;
        let host = request
            .context
            .as_ref()
            .and_then(|context| context.arguments.as_ref()?.get("host"));
        let mut values = resources::names(
            &self.session.dtool,
            &request.argument.name,
            host.map(String::as_str),
        )
        .await;
        values.retain(|name| name.starts_with(&request.argument.value));
        let total = values.len();
        values.truncate(CompletionInfo::MAX_VALUES);
        Ok(CompleteResult::new(message(
            json!({"values": values, "total": total, "hasMore": total > CompletionInfo::MAX_VALUES}),
        )?))
    }
}
