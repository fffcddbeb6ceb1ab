//! One turn of an OpenAI-compatible chat endpoint.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Response, Uri};

use crate::base::{one_line, truncate};
use crate::engine::address::is_loopback_host;
use crate::text::mask::Masker;

const PATH: &str = "/chat/completions";
const USUAL_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Endpoint {
    /// Such as `http://localhost:11434/v1`.
    pub base_url: String,
    pub model: String,
    pub api_key: Option<String>,
    /// How long one turn may take.
    pub timeout: Duration,
}

pub enum ChatFailure {
    /// Worth one more try after this pause.
    Busy(Duration, String),
    ContextFull,
    Fatal(String),
}

impl Endpoint {
    /// Blocks until the model's message has come.
    pub(super) fn turn(&self, messages: &[Value]) -> Result<Value, ChatFailure> {
        let tools = crate::frontend::tools::tools().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
            json!({"type": "function", "function": function})
        });
        let request = json!({"model": self.model, "messages": messages, "tools": tools});
        let mut response = self.post(&request).map_err(|error| self.lost(error))?;
        let text = (response.body_mut().read_to_string()).map_err(|error| self.lost(error))?;
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let choice = &body["choices"][0];
        let message = choice["message"].clone();
        if !response.status().is_success() || !message.is_object() {
            let pause = (response.headers().get("retry-after"))
                .and_then(|value| value.to_str().ok()?.parse().ok())
                .map_or(USUAL_PAUSE, Duration::from_secs);
            return Err(self.failure(response.status().as_u16(), pause, &body, &text));
        }
        // Half an answer must not pass for a whole one, nor half a command be run.
        match choice["finish_reason"].as_str() {
            Some("length") => Err(ChatFailure::ContextFull),
            _ => Ok(message),
        }
    }

    fn url(&self) -> String {
        let base = self.base_url.trim().trim_end_matches('/');
        format!("{}{PATH}", base.trim_end_matches(PATH))
    }

    fn key(&self) -> Option<&str> {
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
        if let Some(key) = self.key() {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        request
            .content_type("application/json")
            .send(body.to_string())
    }

    /// Someone else's words, short and without the key or a password in the URL.
    fn quoted(&self, text: &str) -> String {
        let text = self
            .key()
            .map_or(text.into(), |key| text.replace(key, "***"));
        truncate(&one_line(Masker::default().text(&text).trim()), 300)
    }

    fn lost(&self, error: ureq::Error) -> ChatFailure {
        let url = self.quoted(&self.url());
        ChatFailure::Fatal(match error {
            ureq::Error::Timeout(_) => format!(
                "the request timed out: the model gave no answer in {}s; raise --timeout",
                self.timeout.as_secs()
            ),
            _ if !url.starts_with("http://") && !url.starts_with("https://") => {
                "--base-url must start with http:// or https://".into()
            }
            error => format!(
                "cannot reach {url}: {}; start the server, or check --base-url",
                self.quoted(&error.to_string())
            ),
        })
    }

    fn failure(&self, status: u16, pause: Duration, body: &Value, text: &str) -> ChatFailure {
        let said = body["error"]["message"].as_str().or(body["error"].as_str());
        let (said, lower) = (self.quoted(said.unwrap_or(text)), text.to_lowercase());
        let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let is_full =
            has(&["context"]) && has(&["length", "size", "window"]) || has(&["prompt is too long"]);
        let is_unknown = has(&["model"])
            && has(&[
                "not found",
                "not_found",
                "not exist",
                "unknown",
                "invalid model",
                "not a valid",
            ]);
        let pause = pause.min(LONGEST_PAUSE);
        match status {
            429 => ChatFailure::Busy(
                pause,
                format!("the endpoint's rate limit was reached: {said}"),
            ),
            401 | 403 => ChatFailure::Fatal(format!(
                "the endpoint refuses the request; check OPENAI_API_KEY: {said}"
            )),
            _ if is_full => ChatFailure::ContextFull,
            400.. if is_unknown => ChatFailure::Fatal(format!(
                "the endpoint does not serve the model {}; name one with --model: {said}",
                self.model
            )),
            500.. => ChatFailure::Busy(
                pause,
                format!("the endpoint failed with status {status}: {said}"),
            ),
            400 | 402 | 413 | 422 => ChatFailure::Fatal(format!(
                "the endpoint refuses the request with status {status}: {said}"
            )),
            _ => ChatFailure::Fatal(format!(
                "the endpoint's answer (status {status}) is not a chat completion; --base-url usually ends in /v1: {said}"
            )),
        }
    }
}
