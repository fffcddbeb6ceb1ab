//! A client for an OpenAI-compatible chat completion endpoint.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Response, Uri};

use crate::base::{one_line, truncate};
use crate::engine::address::is_loopback_host;
use crate::frontend::tools::{self, Tool};
use crate::text::mask::Masker;

const COMPLETIONS_PATH: &str = "/chat/completions";
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(2);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: usize = 300;

/// Where and how to reach the user's model.
#[derive(Clone)]
pub struct Endpoint {
    /// Such as `http://localhost:11434/v1`.
    pub base_url: String,
    pub model: String,
    pub api_key: Option<String>,
    /// How long one request may take.
    pub timeout: Duration,
}

pub enum ChatError {
    /// A rate limit or a server error, which is worth one more try after `delay`.
    Temporary {
        delay: Duration,
        message: String,
    },
    /// The conversation is too long for the model, or its answer was cut off.
    ContextFull,
    Fatal(String),
}

impl Endpoint {
    /// Sends the conversation, and blocks until it can return the model's next message.
    pub(super) fn complete(&self, messages: &[Value]) -> Result<Value, ChatError> {
        let tools = tools::definitions().map(function_definition);
        let request = json!({"model": self.model, "messages": messages, "tools": tools});
        let mut response = self
            .post(&request)
            .map_err(|error| self.transport_error(error))?;
        let text = response
            .body_mut()
            .read_to_string()
            .map_err(|error| self.transport_error(error))?;

        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let choice = &body["choices"][0];
        if !response.status().is_success() || !choice["message"].is_object() {
            return Err(self.response_error(&response, &body, &text));
        }
        // Half an answer must not pass for a whole one, and half a command must not run.
        if choice["finish_reason"] == "length" {
            return Err(ChatError::ContextFull);
        }
        Ok(choice["message"].clone())
    }

    /// Returns the URL for completions. The base URL may already end in their path.
    fn url(&self) -> String {
        let base = self.base_url.trim().trim_end_matches('/');
        let base = base.trim_end_matches(COMPLETIONS_PATH);
        format!("{base}{COMPLETIONS_PATH}")
    }

    /// Returns the API key, unless it is missing or blank.
    fn trimmed_api_key(&self) -> Option<&str> {
        self.api_key
            .as_deref()
            .map(str::trim)
            .filter(|key| !key.is_empty())
    }

    fn post(&self, body: &Value) -> Result<Response<ureq::Body>, ureq::Error> {
        let url: Uri = self.url().parse().map_err(ureq::http::Error::from)?;
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        // A redirect would send the conversation to a place that the user did not name.
        let mut config = ureq::Agent::config_builder()
            .timeout_global(Some(self.timeout))
            .http_status_as_error(false)
            .max_redirects(0);
        if is_loopback_host(host) {
            config = config.proxy(None);
        }
        let mut request = config.build().new_agent().post(url);
        if let Some(key) = self.trimmed_api_key() {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        request
            .content_type("application/json")
            .send(body.to_string())
    }

    /// Makes text safe for an error message: one short line, without the API key or a URL's password.
    fn sanitize(&self, text: &str) -> String {
        let text = match self.trimmed_api_key() {
            Some(key) => text.replace(key, "***"),
            None => text.to_owned(),
        };
        let line = one_line(Masker::default().text(&text).trim());
        truncate(&line, MAX_ERROR_BYTES)
    }

    /// Explains why no response arrived.
    fn transport_error(&self, error: ureq::Error) -> ChatError {
        let url = self.sanitize(&self.url());
        ChatError::Fatal(match error {
            ureq::Error::Timeout(_) => format!(
                "the request timed out: the model gave no answer in {}s; raise --timeout",
                self.timeout.as_secs()
            ),
            _ if !url.starts_with("http://") && !url.starts_with("https://") => {
                "--base-url must start with http:// or https://".into()
            }
            error => format!(
                "cannot reach {url}: {}; start the server, or check --base-url",
                self.sanitize(&error.to_string())
            ),
        })
    }

    /// Explains a response that is not a completion. `text` is its body, and `body` the same as JSON.
    fn response_error<B>(&self, response: &Response<B>, body: &Value, text: &str) -> ChatError {
        let error = &body["error"];
        let detail = error["message"].as_str().or(error.as_str()).unwrap_or(text);
        let detail = self.sanitize(detail);
        let lowercase_text = text.to_lowercase();
        let status = response.status().as_u16();
        let delay = retry_delay(response);
        match status {
            429 => ChatError::Temporary {
                delay,
                message: format!("the endpoint's rate limit was reached: {detail}"),
            },
            401 | 403 => ChatError::Fatal(format!(
                "the endpoint refuses the request; check OPENAI_API_KEY: {detail}"
            )),
            _ if reports_full_context(&lowercase_text) => ChatError::ContextFull,
            400.. if reports_unknown_model(&lowercase_text) => ChatError::Fatal(format!(
                "the endpoint does not serve the model {}; name one with --model: {detail}",
                self.model
            )),
            500.. => ChatError::Temporary {
                delay,
                message: format!("the endpoint failed with status {status}: {detail}"),
            },
            400 | 402 | 413 | 422 => ChatError::Fatal(format!(
                "the endpoint refuses the request with status {status}: {detail}"
            )),
            _ => ChatError::Fatal(format!(
                "the endpoint's answer (status {status}) is not a chat completion; --base-url usually ends in /v1: {detail}"
            )),
        }
    }
}

fn function_definition(tool: Tool) -> Value {
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

fn retry_delay<B>(response: &Response<B>) -> Duration {
    let header = response.headers().get("retry-after");
    let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
    seconds
        .map_or(DEFAULT_RETRY_DELAY, Duration::from_secs)
        .min(MAX_RETRY_DELAY)
}

/// Servers agree on no code for this error, so it is recognized by its wording in lower case.
fn reports_full_context(text: &str) -> bool {
    (text.contains("context") && contains_any(text, &["length", "size", "window"]))
        || text.contains("prompt is too long")
}

fn reports_unknown_model(text: &str) -> bool {
    let phrases = [
        "not found",
        "not_found",
        "not exist",
        "unknown",
        "invalid model",
        "not a valid",
    ];
    text.contains("model") && contains_any(text, &phrases)
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
