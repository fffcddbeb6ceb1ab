//! Classifies an error message by the kind of failure that it describes.
//!
//! Most of the phrases come from the C library, so they are the same whichever program prints them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    /// A host name could not be resolved.
    Unresolved,
    /// A connection was refused.
    Refused,
    /// A connection got no answer.
    Timeout,
    /// An open connection ended.
    Dropped,
    /// The program is waiting for something, or retrying.
    Waiting,
    LoginFailed,
    /// A file, a module or a database does not exist.
    Missing,
    /// A permission was denied.
    Denied,
    /// A file system is read-only.
    ReadOnly,
    /// A directory was found in place of a file, or the reverse.
    IsDirectory,
    /// A file cannot be executed.
    BadFormat,
    NoSpace,
    TooManyOpenFiles,
    /// A process or a thread could not be started.
    CannotFork,
    OutOfMemory,
}

use Symptom::*;

pub const NETWORK_SYMPTOMS: [Symptom; 5] = [Unresolved, Refused, Timeout, Dropped, Waiting];
pub const FILE_SYMPTOMS: [Symptom; 5] = [Missing, Denied, ReadOnly, IsDirectory, BadFormat];

/// The phrases that indicate each symptom, in lower case and separated by `|`.
const PHRASES: [(Symptom, &str); 15] = [
    (
        Unresolved,
        "name or service not known|name resolution|enotfound|eai_again|no such host|not resolve|\
         not be resolved|not translate host|host not found|bad address|unknown host|unknownhost|\
         server host|getaddrinfo|no address associated",
    ),
    (
        Refused,
        "connection refused|econnrefused|couldn't connect|not connect|can't connect|cannot connect|\
         failed to connect|unable to connect|cannot assign requested address|eaddrnotavail|is starting up|\
         not yet accepting|cannot reach|can't reach|not reach|no response",
    ),
    (
        Timeout,
        "timed out|timeout|etimedout|no route to host|ehostunreach|enetunreach|unreachable",
    ),
    (
        Dropped,
        "connection reset|econnreset|connection closed|closed connection|closed the connection|\
         connection lost|lost connection|connection terminated|terminating connection|gone away|\
         connection already closed|socket hang up|broken pipe|bad gateway",
    ),
    (
        Waiting,
        "waiting for|retrying|not ready|unavailable|not available",
    ),
    (
        LoginFailed,
        "authentication fail|access denied for|authentication required|noauth|wrongpass|login failed|\
         invalid password|no password|invalid username|password must be",
    ),
    (
        Missing,
        "no such file|enoent|not found|not find|cannot find|can't find|can't open|cannot open|not open|\
         unable to open|no module named|not exist|doesn't exist|unknown database|is forbidden|bad interpreter",
    ),
    (
        Denied,
        "permission denied|eacces|operation not permitted|eperm|not writable|can't create|unable to open",
    ),
    (ReadOnly, "read-only file system|erofs|readonly database"),
    (IsDirectory, "is a directory|eisdir|not a directory|enotdir"),
    (BadFormat, "exec format error|cannot execute"),
    (
        NoSpace,
        "no space left|enospc|disk full|disk is full|quota exceeded|bus error",
    ),
    (
        TooManyOpenFiles,
        "too many open files|emfile|no file descriptors",
    ),
    (
        CannotFork,
        "start new thread|cannot fork|can't fork|not fork|fork failed|fork: |pthread_create|native thread|\
         create thread|resource temporarily unavailable|eagain",
    ),
    (
        OutOfMemory,
        "cannot allocate memory|out of memory|memoryerror|outofmemory|enomem|killed|signal 9|sigkill",
    ),
];

/// Returns the symptoms whose phrases occur in `text`, in the order of [`PHRASES`].
pub fn find_symptoms(text: &str) -> Vec<Symptom> {
    let text = text.to_lowercase();
    PHRASES
        .iter()
        .filter(|(_, phrases)| phrases.split('|').any(|phrase| has_phrase(&text, phrase)))
        .map(|(symptom, _)| *symptom)
        .collect()
}

/// A phrase counts only at the start of a word, since `filenotfounderror` contains `enotfound`.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_inside_word = |offset: usize| {
        text.get(..offset)
            .is_some_and(|before| before.ends_with(char::is_alphanumeric))
    };
    // `contains` is the faster search, and most phrases do not occur at all.
    text.contains(phrase)
        && text
            .match_indices(phrase)
            .any(|(offset, _)| !is_inside_word(offset))
}
