//! How far a dockerize request has got. This is also the answer of `dtool dockerize --json`.

use serde::Serialize;

use crate::job::Reply;

/// The field names are documented for scripts.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub status: Status,
    pub image: Option<String>,
    pub container_id: Option<String>,
    /// It is set only if the app has answered there.
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_status: Option<u16>,
    /// The answer in words, unless the other fields say it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip)]
    pub written_files: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Analyzed,
    Written,
    Built,
    /// The app has answered.
    Running,
    /// It runs, and has no port to answer on.
    Started,
    /// It runs, but its port cannot be reached from here.
    Unverified,
    #[default]
    Failed,
}

impl Report {
    /// Records the final status, and returns the reply with the exit status that goes with it.
    pub fn finish(&mut self, status: Status, text: String) -> Reply {
        self.status = status;
        let has_failed = matches!(status, Status::Unverified | Status::Failed);
        Reply {
            text,
            status: has_failed.into(),
        }
    }

    /// `text` is the reply that a caller would get without `--json`.
    pub fn into_json(mut self, text: &str) -> String {
        if self.url.is_none() {
            self.message = Some(text.trim_end().into());
        }
        serde_json::json!(self).to_string()
    }
}
