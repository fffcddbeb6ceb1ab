//! One turn of an OpenAI-compatible chat endpoint.

use std::time::Duration;

use serde_json::{Value, json};

use crate::json::Json;
use crate::text::{cut, one_line};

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

pub enum Failure {
    /// Worth one more try after this pause.
    Busy(Duration, String),
    ContextFull,
    Fatal(String),
}

impl Endpoint {
    /// Blocks until the model's message has come.
    pub(super) fn turn(&self, messages: &[Value]) -> Result<Value, Failure> {
        let tools = crate::tools::tools().map(|tool| json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}}));
        let url = format!("{}/chat/completions", self.base_url.trim_end_matches('/'));
        let is_loopback = ["//localhost", "//127.", "//[::1]"]
            .iter()
            .any(|host| url.contains(host));
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(self.timeout))
            .http_status_as_error(false)
            .max_redirects(0);
        let config = if is_loopback {
            config.proxy(None)
        } else {
            config
        };
        let mut request = config
            .build()
            .new_agent()
            .post(&url)
            .content_type("application/json");
        if let Some(key) = self.api_key.as_deref().filter(|key| !key.is_empty()) {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let unreachable = |error| match error {
            ureq::Error::Timeout(_) => Failure::Fatal(format!(
                "the request timed out: the model gave no answer in {}s; raise --timeout",
                self.timeout.as_secs()
            )),
            error => Failure::Fatal(format!(
                "cannot reach {url}: {error}; start the server, or check --base-url"
            )),
        };
        let mut response = request
            .send(json!({"model": self.model, "messages": messages, "tools": tools}).to_string())
            .map_err(unreachable)?;
        let pause = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map_or(Duration::from_secs(2), Duration::from_secs);
        let text = response.body_mut().read_to_string().map_err(unreachable)?;
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        match body
            .pointer("/choices/0/message")
            .filter(|message| response.status().is_success() && message.is_object())
        {
            Some(message)
                if body["choices"][0]["finish_reason"] == "length"
                    && message["tool_calls"].is_null()
                    && message["content"].text().is_empty() =>
            {
                Err(Failure::ContextFull)
            }
            Some(message) => Ok(message.clone()),
            None => Err(self.failure(response.status().as_u16(), pause, &body, &text)),
        }
    }

    fn failure(&self, status: u16, pause: Duration, body: &Value, text: &str) -> Failure {
        let said = body["error"]["message"]
            .as_str()
            .or(body["error"].as_str())
            .unwrap_or(text);
        let said = self
            .api_key
            .iter()
            .filter(|key| !key.is_empty())
            .fold(said.to_owned(), |said, key| said.replace(key, "***"));
        let (said, lower) = (cut(&one_line(said.trim()), 300), text.to_lowercase());
        match status {
            429 => Failure::Busy(
                pause.min(LONGEST_PAUSE),
                format!("the endpoint's rate limit was reached: {said}"),
            ),
            401 | 403 => Failure::Fatal(format!(
                "the endpoint refuses the request; set OPENAI_API_KEY: {said}"
            )),
            400..
                if lower.contains("context")
                    && ["length", "size", "window"]
                        .iter()
                        .any(|word| lower.contains(word)) =>
            {
                Failure::ContextFull
            }
            400 | 404 if lower.contains("model") => Failure::Fatal(format!(
                "the endpoint does not serve the model {}; name one with --model: {said}",
                self.model
            )),
            500.. => Failure::Busy(
                pause.min(LONGEST_PAUSE),
                format!("the endpoint failed with status {status}: {said}"),
            ),
            _ => Failure::Fatal(format!(
                "the endpoint's answer (status {status}) is not a chat completion; --base-url usually ends in /v1: {said}"
            )),
        }
    }
}
