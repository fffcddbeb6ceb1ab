//! The form in which an MCP client asks its user for approval. MCP calls this elicitation.
//!
//! The form is the same in every protocol version. `form_request` and `suspended` deliver it.

use serde_json::{Value, json};

use super::Context;
use crate::gate::{Approver, PromptResult, Question};

/// Whether the client can show a form. One that names no mode of elicitation means forms.
pub fn supports_forms(context: &Context) -> bool {
    let elicitation = context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Returns the parameters of an `elicitation/create` request.
///
/// The form's one field has no default, so that a client that fills in defaults approves nothing.
pub fn approval_form(question: &Question) -> Value {
    let hint = match &question.always {
        Some(always_hint) => format!("Type yes to go ahead, or {always_hint}"),
        None => "Type yes to go ahead".to_owned(),
    };
    json!({
        "mode": "form",
        "message": format!("{}\n\n{hint}.", question.preview),
        "requestedSchema": {
            "type": "object",
            "properties": {"confirm": {"type": "string", "description": hint}},
            "required": ["confirm"],
        },
    })
}

/// Interprets the client's response to the form.
///
/// A declined form counts as an empty answer, whatever it holds. A dismissed one is no answer at all.
pub fn parse_response(response: &Value) -> PromptResult {
    let typed = match response["action"].as_str() {
        Some("accept") => response["content"]["confirm"].as_str().unwrap_or_default(),
        Some("decline") => "",
        _ => return PromptResult::NoAnswer,
    };
    PromptResult::Answer {
        text: typed.into(),
        approver: Approver::Form,
    }
}
