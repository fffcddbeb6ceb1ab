//! The tool calls in a model's message, and the messages that carry their results.

use serde_json::{Map, Value, json};

use crate::base::Json;

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// An error if the model did not write a JSON object.
    pub arguments: serde_json::Result<Map<String, Value>>,
}

impl ToolCall {
    /// Parses the calls in a message, and repairs them there so that it can be sent back.
    ///
    /// `turn` is the message's number, from which any missing IDs are made.
    pub fn parse_and_repair_all(message: &mut Value, turn: usize) -> Vec<Self> {
        let Some(calls) = message.get_mut("tool_calls").and_then(Value::as_array_mut) else {
            return Vec::new();
        };
        calls
            .iter_mut()
            .enumerate()
            .map(|(index, call)| Self::parse_and_repair(call, format!("call_{turn}_{index}")))
            .collect()
    }

    /// Repairs only what a server would reject in the conversation's history: a missing ID or type,
    /// and arguments that are not the text of a JSON object.
    fn parse_and_repair(call: &mut Value, fallback_id: String) -> Self {
        let id = call["id"]
            .as_str()
            .filter(|id| !id.is_empty())
            .map_or(fallback_id, str::to_owned);
        let name = call["function"]["name"].text();
        let arguments_text = call["function"]["arguments"].text();
        let arguments = serde_json::from_str(&arguments_text);

        if !call["function"].is_object() {
            *call = json!({"function": {"name": name}});
        }
        call["id"] = id.as_str().into();
        call["type"] = "function".into();
        call["function"]["arguments"] = match &arguments {
            Ok(_) => arguments_text.into(),
            Err(_) => "{}".into(),
        };
        Self {
            id,
            name,
            arguments,
        }
    }

    /// Describes the call for the user. One that has only a command line is shown as that line.
    pub fn summary(&self) -> String {
        let Ok(arguments) = &self.arguments else {
            return self.name.clone();
        };
        match arguments.get("command") {
            Some(command) if arguments.len() == 1 => command.text(),
            _ => format!("{} {}", self.name, json!(arguments)),
        }
    }
}

/// Returns the message that gives the model the result of a call.
pub fn result_message(call_id: &str, result: &str) -> Value {
    let content = if result.is_empty() {
        "(no output)"
    } else {
        result
    };
    json!({"role": "tool", "tool_call_id": call_id, "content": content})
}
