//! Which docker commands the agent has started in the background.
//!
//! A typed `logs -f` ends after a few seconds, so that the agent's call returns. In the background it
//! must go on. Clients tell that only to the hook, which leaves a note here for the shim.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::{UserDirs, hash_key, remove_older_than, write_private_json};
use crate::syntax::bash::OPAQUE;

/// Long enough for the user to answer the client's own question about the line.
const LIFETIME: Duration = Duration::from_hours(24);

fn folder() -> Option<PathBuf> {
    Some(UserDirs::of_user().ok()?.state.join("background"))
}

/// `words` are a command without its global flags. If the note cannot be written, the command ends early and says so.
pub fn note(words: &[String]) {
    if let Some(folder) = folder() {
        remove_older_than(&folder, LIFETIME);
        let _ = write_private_json(&folder.join(hash_key(&words)), &hashed(words));
    }
}

/// For a command that is about to run in the foreground.
pub fn forget(words: &[String]) {
    for file in notes_on(words) {
        let _ = std::fs::remove_file(file);
    }
}

pub fn is_noted(words: &[String]) -> bool {
    !notes_on(words).is_empty()
}

/// A word may be a secret. One that only the shell can work out is `None`, and matches any other.
fn hashed(words: &[String]) -> Vec<Option<String>> {
    let hash = |word: &String| (!word.contains(OPAQUE)).then(|| hash_key(word));
    words.iter().map(hash).collect()
}

fn notes_on(words: &[String]) -> Vec<PathBuf> {
    let Some(entries) = folder().and_then(|folder| folder.read_dir().ok()) else {
        return Vec::new();
    };
    let wanted = hashed(words);
    let is_about_it = |file: &PathBuf| {
        let text = std::fs::read(file).unwrap_or_default();
        let noted: Vec<Option<String>> = serde_json::from_slice(&text).unwrap_or_default();
        let mut pairs = noted.iter().zip(&wanted);
        noted.len() == wanted.len()
            && pairs.all(|(one, other)| one.is_none() || other.is_none() || one == other)
    };
    let files = entries.flatten().map(|entry| entry.path());
    files.filter(is_about_it).collect()
}
