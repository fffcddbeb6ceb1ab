//! Turns a start command, as a Procfile or a package script writes it, into the arguments of `CMD`.

use super::Error;
use super::app_dir::AppDir;

/// The command of the Procfile's `web` process, if there is one.
pub fn read_procfile_command(app: &AppDir) -> Result<Option<String>, Error> {
    let procfile = app.read("Procfile")?.unwrap_or_default();
    let command = pattern!(r"(?m)^[ \t]*web[ \t]*:[ \t]*(\S.*)").first_capture(&procfile);
    Ok(command.map(|command| command.trim().to_owned()))
}

/// Splits a command into its arguments. Returns `None` if it is empty or needs a shell to run.
pub fn split_simple_command(command: &str) -> Option<Vec<String>> {
    // An expansion, an operator, a redirection or a leading `NAME=value`.
    let shell_syntax = pattern!(r"[$`;&|<>*~\n]|^\s*\w+=");
    if shell_syntax.is_match(command) {
        return None;
    }
    let mut argv = shell_words::split(command).ok()?;
    // `exec` is a shell builtin, and without a shell the program replaces nothing.
    if argv.first().is_some_and(|program| program == "exec") {
        argv.remove(0);
    }
    (!argv.is_empty()).then_some(argv)
}

/// The `CMD` for a command line. It avoids a shell where it can, so that the app gets the stop signal.
pub fn cmd_argv(command: &str) -> Vec<String> {
    // A `.sh` file may have no `#!` line, and then only a shell can run it.
    if let Some(argv) = split_simple_command(command)
        && argv
            .first()
            .is_some_and(|program| !program.ends_with(".sh"))
    {
        return argv;
    }
    // Several commands, a subshell, a leading `NAME=value`, or an `exec` of its own.
    let cannot_take_exec = pattern!(r"[;&|\n(]|^\s*(\w+=|exec\s)");
    if cannot_take_exec.is_match(command) {
        to_argv(&["sh", "-c", command])
    } else {
        to_argv(&["sh", "-c", &format!("exec {command}")])
    }
}

pub fn to_argv(arguments: &[&str]) -> Vec<String> {
    arguments.iter().copied().map(str::to_owned).collect()
}

/// A file's path as an argument that cannot be mistaken for an option.
pub fn file_argument(file: &str) -> String {
    if file.starts_with('-') {
        format!("./{file}")
    } else {
        file.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exec_is_never_the_program() {
        assert_eq!(cmd_argv("exec gunicorn app:app"), ["gunicorn", "app:app"]);
        assert_eq!(cmd_argv("exec ./start.sh"), ["sh", "-c", "exec ./start.sh"]);
        assert_eq!(cmd_argv("exec node $MAIN"), ["sh", "-c", "exec node $MAIN"]);
    }
}
