//! Classifies one log record as an error, a success or neither.

use jiff::Timestamp;

use crate::diagnosis::symptom::{Symptom, find_symptoms};
use crate::text::logs::{Record, Severity};

/// A log record with its classification.
pub struct LogEntry {
    pub record: Record,
    pub at: Timestamp,
    pub symptoms: Vec<Symptom>,
    pub is_error: bool,
    /// It is a line of an HTTP access log.
    pub is_access: bool,
    /// It shows that the program works.
    pub is_success: bool,
}

impl LogEntry {
    /// `health_check` is the container's health check command, or empty if it has none.
    pub fn new(record: Record, health_check: &str) -> Self {
        let at = record.time.parse().unwrap_or_default();
        if let Some(status) = record.status
            && is_access_line(&record)
        {
            return Self {
                at,
                symptoms: Vec::new(),
                is_error: is_server_fault(status),
                is_access: true,
                // A passing health check says nothing about the rest of the app.
                is_success: status < 400 && !is_health_check_request(&record, health_check),
                record,
            };
        }

        let is_error = is_error(&record);
        let is_success =
            !is_error && record.severity == Severity::Plain && reports_success(&record.message);
        let symptoms = if is_success {
            Vec::new()
        } else if is_error {
            find_symptoms(&record.text)
        } else {
            // The full text includes the keys of a JSON line, and a key such as `timeout` is no symptom.
            find_symptoms(&record.message)
        };
        Self {
            record,
            at,
            symptoms,
            is_error,
            is_access: false,
            is_success,
        }
    }

    pub fn may_be_error(&self) -> bool {
        self.is_error || !self.symptoms.is_empty()
    }

    /// Whether it is neither a possible error nor a warning.
    pub fn is_ordinary(&self) -> bool {
        !self.may_be_error() && self.record.severity == Severity::Plain
    }

    pub fn is_successful_request(&self) -> bool {
        self.is_access && self.is_success
    }

    pub fn announces_readiness(&self) -> bool {
        self.is_success
            && pattern!(r"(?i-u)ready|listening|accept|running on").is_match(&self.record.message)
    }
}

/// Whether an HTTP status points to a fault of the server. 413 is a size limit in its configuration.
pub fn is_server_fault(status: u16) -> bool {
    status >= 500 || status == 413
}

/// Returns the path of a logged request up to its first digit, so that `/pay/12` equals `/pay/13`.
pub fn request_path(record: &Record) -> Option<&str> {
    pattern!(r#"(?:(?:GET|POST|PUT|PATCH|DELETE|HEAD) +|(?:path|url|uri)["=: ]{1,4})(/[^ ?"0-9]*)"#)
        .first_capture(&record.text)
}

/// Whether a record that has an HTTP status only logs the request, and gives no error of its own.
fn is_access_line(record: &Record) -> bool {
    let message = &record.message;
    // A web server's error log quotes the request too, but starts with a level such as `[error]`.
    let has_access_format = record.text.contains(" HTTP/") && !message.starts_with('[');
    // "Internal Server Error" is only the name of the status.
    has_access_format
        || !pattern!(r"(?i-u)err|fail|exception").is_match(&message.replace("Server Error", ""))
}

fn is_health_check_request(record: &Record, health_check: &str) -> bool {
    !health_check.is_empty()
        && request_path(record).is_some_and(|path| path.len() > 1 && health_check.contains(path))
}

fn is_error(record: &Record) -> bool {
    record.is_trace
        || (record.severity >= Severity::Error
            && states_error_plainly(&record.text)
            && !reports_zero_errors(&record.message))
}

/// The severity alone is not enough, since a word such as `failure` or `corrupt` also occurs in advice.
fn states_error_plainly(text: &str) -> bool {
    // The last two alternatives match a level of one letter, as in `E0102 …`.
    let error_word = pattern!(
        r"(?i-u)err|exception|fatal|panic|crit|emerg|severe|failed|cannot|unable|denied|refused|killed|crashed|aborted|segmentation|level|^[EF][0-9 ]| [EF] "
    );
    error_word.is_match(text) || !find_symptoms(text).is_empty()
}

/// Matches `failed: 0`, `"error":null` and the like.
fn reports_zero_errors(message: &str) -> bool {
    pattern!(r#"(?i-u)\b(?:fail\w*|errors?)["=: ]{1,3}(?:0|none|null|false)\b"#).is_match(message)
}

fn reports_success(message: &str) -> bool {
    let success_word = pattern!(
        r"(?i-u)\b(?:(?:re)?connected|ready|listening|running on|serving|started|succe\w+|ok|done|recovered|established|processed|handled|completed?|finished|accepting|resumed|is up|is back|saved|stored|sent)\b"
    );
    let negation = pattern!(r"(?i-u)\b(?:not|waiting)\b|n't");
    success_word.is_match(message) && !negation.is_match(message)
}
