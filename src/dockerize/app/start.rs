//! Start commands as apps write them, in a Procfile or a script.

use super::Error;
use super::folder::Folder;

pub fn procfile_web(app: &Folder) -> Result<Option<String>, Error> {
    let text = app.read("Procfile")?.unwrap_or_default();
    let command = pattern!(r"(?m)^[ \t]*web[ \t]*:[ \t]*(\S.*)").first(&text);
    Ok(command.map(|command| command.trim().to_owned()))
}

/// The command's words, unless it takes a shell to run it.
pub fn plain_words(command: &str) -> Option<Vec<String>> {
    if pattern!(r"[$`;&|<>*~\n]|^\s*\w+=").is_match(command) {
        return None;
    }
    shell_words::split(command).ok().filter(|it| !it.is_empty())
}

/// The `CMD` for a command line. Without a shell in between, the app gets the stop signal.
pub fn argv(command: &str) -> Vec<String> {
    // Only a shell runs a script that has no `#!` line.
    let plain =
        plain_words(command).filter(|words| words.first().is_some_and(|it| !it.ends_with(".sh")));
    plain.unwrap_or_else(|| {
        let is_one_program = !pattern!(r"[;&|\n(]|^\s*(\w+=|exec\s)").is_match(command);
        let exec = if is_one_program { "exec " } else { "" };
        words(&["sh", "-c", &format!("{exec}{command}")])
    })
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// Keeps a file's name from being read as an option.
pub fn file_argument(file: &str) -> String {
    let lead = if file.starts_with('-') { "./" } else { "" };
    format!("{lead}{file}")
}
