//! The MCP server, which offers a `Session` as two tools and a few resources, over stdio or HTTP.
//!
//! How the user is asked for approval depends on the client:
//!
//! | The client | The prompt | Module |
//! |---|---|---|
//! | has forms, protocol up to 2025-11-25 | is a request from the server | `form_request` |
//! | has forms, protocol from 2026-07-28 (*stateless*) | is the call's result, and the client repeats the call with the answer | `suspended` |
//! | has no forms | is left to a dialog, or to `dtool approve` | `form_request` |

mod annotations;
mod bounded_transport;
mod call_limiter;
mod elicitation;
mod form_request;
pub mod http;
mod progress;
mod resources;
mod suspended;
mod tickets;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::terminal::INTERRUPTED_STATUS;
use super::{session_id, tools};
use crate::base::{Error, Result};
use crate::job::{Event, Job, Reply};
use crate::session::{Client, Dtool, Session};
use bounded_transport::BoundedTransport;
use call_limiter::CallLimiter;
use progress::ProgressReporter;
use suspended::SuspendedJobs;
use tickets::TicketIssuer;

const STDIN_BUFFER_BYTES: usize = 64 << 10;
/// How long calls may go on after the client has closed stdin.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(2);

type Context = RequestContext<RoleServer>;
type McpResult<T> = std::result::Result<T, ErrorData>;

/// Handles the requests of one client.
#[derive(Clone)]
struct Server {
    session: Session,
    suspended_jobs: Arc<SuspendedJobs>,
    limiter: Arc<CallLimiter>,
    /// `None` over stdio, where there is only one client.
    tickets: Option<TicketIssuer>,
}

/// Serves one client on stdin and stdout, until it closes stdin.
pub async fn serve_stdio(dtool: &Arc<Dtool>) -> Result<()> {
    let server = Server {
        session: dtool.session(),
        suspended_jobs: Arc::default(),
        limiter: Arc::default(),
        tickets: None,
    };
    // rmcp would let calls run on for a while after the client has gone. So stdin is copied through
    // a pipe, to notice its end here and cancel them.
    let shutdown = dtool.shutdown.clone();
    let (mut pipe, input) = tokio::io::duplex(STDIN_BUFFER_BYTES);
    tokio::spawn(async move {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut pipe).await;
        drop(pipe);
        tokio::time::sleep(SHUTDOWN_DELAY).await;
        shutdown.cancel();
    });

    let transport = BoundedTransport::new(AsyncRwTransport::new(input, tokio::io::stdout()));
    match server.serve(transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::failed(error)),
    }
}

impl Server {
    /// Returns the issuer if only a ticket can tell this request's client from another.
    fn ticket_issuer(&self, context: &Context) -> Option<&TicketIssuer> {
        let issuer = self.tickets.as_ref()?;
        is_stateless(context).then_some(issuer)
    }

    fn describe_tool(&self, mut tool: tools::Tool, context: &Context) -> McpResult<Tool> {
        if self.ticket_issuer(context).is_some() {
            tool.schema["properties"][tickets::ARGUMENT] = json!({"type": "string"});
        }
        from_json(json!({
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.schema,
            "annotations": annotations::for_tool(tool.name, &self.session.dtool.gate.policy),
        }))
    }

    fn start_job(&self, call: &CallToolRequestParams, context: &Context) -> McpResult<Job> {
        let mut arguments = call.arguments.clone().unwrap_or_default();
        let mut session = self.session.clone();
        if let Some(issuer) = self.ticket_issuer(context) {
            let presented = arguments.remove(tickets::ARGUMENT).unwrap_or_default();
            let ticket = issuer.accept_or_issue(presented.as_str());
            session = session.for_client(Client::Ticketed(ticket));
        } else if self.tickets.is_none() {
            let id = session_id::from_call(&json!(context.meta)).or_else(session_id::current);
            session = session.with_id(id);
        }
        session
            .call_tool(&call.name, arguments.into())
            .ok_or_else(|| {
                ErrorData::invalid_params("the tools are docker_bash and dockerize", None)
            })
    }

    /// Passes on a job's progress and prompts, until it is done or has to be suspended for an answer.
    async fn run_job(
        &self,
        mut job: Job,
        call: &CallToolRequestParams,
        mut reporter: ProgressReporter<'_>,
    ) -> McpResult<CallToolResponse> {
        let context = reporter.context;
        loop {
            let Some(event) = context.ct.run_until_cancelled(job.next()).await else {
                return Ok(tool_result(Reply {
                    text: "cancelled".into(),
                    status: INTERRUPTED_STATUS,
                }));
            };
            match event {
                Event::Done(reply) => return Ok(tool_result(reply)),
                Event::Progress(text) => reporter.report(&text).await,
                Event::Question(asking) if !elicitation::supports_forms(context) => {
                    form_request::wait_without_form(asking, &mut reporter).await;
                }
                Event::Question(mut asking) if is_stateless(context) => {
                    // Over HTTP, such a client has no session in which to remember an `always`.
                    if self.tickets.is_some() {
                        asking.question.always = None;
                    }
                    return self.suspended_jobs.suspend(job, asking, call);
                }
                Event::Question(asking) => {
                    Box::pin(form_request::ask(asking, &mut reporter)).await?;
                }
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
    ) -> McpResult<ListToolsResult> {
        let tools = tools::definitions()
            .into_iter()
            .map(|tool| self.describe_tool(tool, &context))
            .collect::<McpResult<_>>()?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> McpResult<CallToolResponse> {
        let mut reporter = ProgressReporter::new(&context);
        // A call that carries an answer resumes a job that the limiter has already admitted.
        if let Some(handle) = &call.request_state {
            return match self
                .suspended_jobs
                .resume(handle, &call, &mut reporter)
                .await
            {
                Some(job) => self.run_job(job, &call, reporter).await,
                None => Ok(tool_result(suspended::stale_answer_reply())),
            };
        }
        let _permit = self.limiter.acquire(&context).await?;
        let job = self.start_job(&call, &context)?;
        self.run_job(job, &call, reporter).await
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> McpResult<ListResourcesResult> {
        let resources = from_json(resources::list(&self.session.dtool))?;
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> McpResult<ListResourceTemplatesResult> {
        let templates = from_json(resources::templates())?;
        Ok(ListResourceTemplatesResult::with_all_items(templates))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> McpResult<ReadResourceResponse> {
        let _permit = self.limiter.acquire(&context).await?;
        let read = Box::pin(resources::read(&self.session, &request.uri));
        let result = context.ct.run_until_cancelled(read).await;
        let text = match result.unwrap_or(Err(Error::failed("cancelled"))) {
            Ok(text) => text,
            Err(Error::NotFound(cause)) => return Err(ErrorData::resource_not_found(cause, None)),
            Err(error) => return Err(ErrorData::internal_error(error.to_string(), None)),
        };
        let contents = json!([{"uri": request.uri, "mimeType": "text/plain", "text": text}]);
        Ok(ReadResourceResult::new(from_json(contents)?).into())
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> McpResult<CompleteResult> {
        let _permit = self.limiter.acquire(&context).await?;
        let host = request
            .context
            .as_ref()
            .and_then(|context| context.arguments.as_ref()?.get("host"))
            .map(String::as_str);
        let argument = &request.argument;
        let mut values =
            resources::argument_values(&self.session.dtool, &argument.name, host).await;
        values.retain(|value| value.starts_with(&argument.value));

        let total = values.len();
        let has_more = total > CompletionInfo::MAX_VALUES;
        values.truncate(CompletionInfo::MAX_VALUES);
        let completion = json!({"values": values, "total": total, "hasMore": has_more});
        Ok(CompleteResult::new(from_json(completion)?))
    }
}

/// Builds one of the protocol's types from JSON, which is easier to read than their constructors.
fn from_json<T: DeserializeOwned>(value: Value) -> McpResult<T> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

/// Whether the client's protocol version has no `initialize` request, and so no session.
fn is_stateless(context: &Context) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| !version.has_initialize())
}

fn tool_result(reply: Reply) -> CallToolResponse {
    let text = if reply.text.is_empty() {
        "(no output)".into()
    } else {
        reply.text
    };
    let content = vec![ContentBlock::text(text)];
    if reply.status == 0 {
        CallToolResult::success(content).into()
    } else {
        CallToolResult::error(content).into()
    }
}
