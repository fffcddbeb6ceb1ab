//! Lists the programs that a shell command line runs, without running it.
//!
//! The trace follows wrappers such as `npx`, `sh -c`, and the app's own shell scripts. It only
//! approximates a shell: it expands no variables, and takes every branch.

use super::app_dir::AppDir;
use super::path::{file_name, join, normalize};
use crate::base::byte_prefix;

const MAX_INVOCATIONS: usize = 500;
const MAX_DEPTH: usize = 8;
const MAX_LINE_BYTES: usize = 32 << 10;

/// Words that may come before the program of a command.
const PREFIX_WORDS: [&str; 14] = [
    "!", "{", "}", "do", "done", "elif", "else", "env", "exec", "fi", "if", "nohup", "then", "time",
];

/// Programs that run the command that follows their options.
const WRAPPERS: [&str; 8] = [
    "bunx",
    "cross-env",
    "dotenv",
    "dotenvx",
    "dumb-init",
    "npx",
    "pnpx",
    "tini",
];

/// The wrappers that download a program if it is not installed.
const DOWNLOADING_WRAPPERS: [&str; 3] = ["bunx", "npx", "pnpx"];

/// One run of a program.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// The working directory, relative to the app's directory.
    pub dir: String,
    pub program: String,
    pub arguments: Vec<String>,
    /// Whether the program surely has to exist. False before `||`, which allows for a failure, and
    /// in a shell script, where a first word may be a function or anything else.
    pub is_required: bool,
    /// Whether it runs through a wrapper that would download a missing program.
    pub is_downloadable: bool,
}

impl Invocation {
    /// The program and its arguments, joined by spaces and without quotes.
    pub fn command_line(&self) -> String {
        let line = format!("{} {}", self.program, self.arguments.join(" "));
        line.trim_end().to_owned()
    }

    /// The program's path in the app's directory, if it is named by a relative path.
    pub fn program_path(&self) -> Option<String> {
        let is_relative_path = self.program.contains('/') && !self.program.starts_with('/');
        is_relative_path.then(|| join(&self.dir, &self.program))
    }

    /// The shell script of the app that this runs, if it runs one.
    pub fn shell_script(&self, app: &AppDir) -> Option<String> {
        if self.is_shell() {
            let operand = self
                .arguments
                .iter()
                .find(|argument| !argument.starts_with('-'))?;
            let script = join(&self.dir, operand);
            return app.has_file(&script).then_some(script);
        }
        let script = self.program_path().filter(|path| app.has_file(path))?;
        let code = app.read_or_empty(&script);
        let is_for_shell = shebang_program(&code).is_none_or(|program| program.ends_with("sh"));
        is_for_shell.then_some(script)
    }

    fn is_shell(&self) -> bool {
        self.program == "sh" || self.program == "bash"
    }
}

/// The name of the program in a script's `#!` line, looking past `env`.
fn shebang_program(script: &str) -> Option<&str> {
    pattern!(r"^#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)")
        .first_capture(script)
        .map(file_name)
}

/// A command line that a program runs in turn, as `npm run` does.
pub struct NestedCommand {
    pub dir: String,
    pub line: String,
}

/// Returns the command lines that an invocation runs, for programs that the caller knows about.
pub type FindNested<'a> = &'a dyn Fn(&Invocation) -> Vec<NestedCommand>;

/// The invocations of a command line that is run in the app's directory. Each comes before those
/// that it leads to.
pub fn trace(app: &AppDir, line: &str, find_nested: FindNested) -> Vec<Invocation> {
    let mut tracer = Tracer {
        app,
        find_nested,
        invocations: Vec::new(),
    };
    tracer.trace_line(line, "", true, 0);
    tracer.invocations
}

struct Tracer<'a> {
    app: &'a AppDir,
    find_nested: FindNested<'a>,
    invocations: Vec<Invocation>,
}

impl Tracer<'_> {
    fn trace_line(&mut self, line: &str, dir: &str, is_required: bool, depth: usize) {
        let mut dir = dir.to_owned();
        let commands = split_commands(byte_prefix(line, MAX_LINE_BYTES));
        for command in commands.into_iter().take(MAX_INVOCATIONS) {
            if let [program, target] = command.argv.as_slice()
                && program == "cd"
            {
                dir = change_dir(&dir, target);
                continue;
            }
            // A wrapper and the command that it wraps are one invocation each.
            let mut argv = command.argv.as_slice();
            let mut is_downloadable = false;
            while let [program, arguments @ ..] = skip_prefix_words(argv) {
                if self.invocations.len() >= MAX_INVOCATIONS || depth > MAX_DEPTH {
                    return;
                }
                let invocation = Invocation {
                    dir: dir.clone(),
                    program: pattern!(r"^(?:\./)?node_modules/\.bin/").replace(program, ""),
                    arguments: arguments.to_vec(),
                    is_required: is_required && !command.may_fail,
                    is_downloadable,
                };
                self.invocations.push(invocation.clone());
                self.trace_children(&invocation, depth + 1);
                is_downloadable = DOWNLOADING_WRAPPERS.contains(&program.as_str());
                argv = wrapped_command(program, arguments);
            }
        }
    }

    /// Traces the script, the interpreter or the command lines that an invocation runs.
    fn trace_children(&mut self, parent: &Invocation, depth: usize) {
        if let Some(script) = parent.shell_script(self.app) {
            self.trace_line(&self.app.read_or_empty(&script), &parent.dir, false, depth);
        } else if let Some(path) = parent.program_path()
            && let Some(interpreter) = shebang_program(&self.app.read_or_empty(&path))
        {
            let line = shell_words::join([interpreter, &parent.program]);
            self.trace_line(&line, &parent.dir, parent.is_required, depth);
        } else if parent.is_shell()
            && let [flag, line, ..] = parent.arguments.as_slice()
            && flag == "-c"
        {
            self.trace_line(line, &parent.dir, parent.is_required, depth);
        }
        for nested in (self.find_nested)(parent) {
            self.trace_line(&nested.line, &nested.dir, parent.is_required, depth);
        }
    }
}

/// The working directory after `cd target`.
fn change_dir(current: &str, target: &str) -> String {
    // A script that computes a directory seldom leaves the app's.
    if target.contains(['$', '`']) {
        return current.to_owned();
    }
    // The app is at /app in the image.
    match target.strip_prefix("/app") {
        Some(path_in_app) => normalize(path_in_app),
        None => join(current, target),
    }
}

/// Skips the keywords and variable assignments before a command's program.
fn skip_prefix_words(mut argv: &[String]) -> &[String] {
    while let [first, rest @ ..] = argv
        && (PREFIX_WORDS.contains(&first.as_str()) || pattern!(r"^\w+=").is_match(first))
    {
        argv = rest;
    }
    argv
}

/// The command that a wrapper runs. Empty if `program` is not a wrapper, or the command is unclear.
fn wrapped_command<'a>(program: &str, arguments: &'a [String]) -> &'a [String] {
    if !WRAPPERS.contains(&program) {
        return &[];
    }
    let start = if program.starts_with("dotenv") {
        // Without `--`, an option's value cannot be told from the command.
        let separator = arguments.iter().position(|argument| argument == "--");
        separator.map(|index| index + 1)
    } else {
        arguments
            .iter()
            .position(|argument| !argument.starts_with('-'))
    };
    start
        .and_then(|start| arguments.get(start..))
        .unwrap_or_default()
}

struct SimpleCommand {
    argv: Vec<String>,
    /// Whether `||` follows the command.
    may_fail: bool,
}

/// Splits shell code at its operators and newlines. A substitution such as `$(…)` stays in its word.
fn split_commands(code: &str) -> Vec<SimpleCommand> {
    // Skips comments and line continuations. Captures either a separator, or a word that is made of
    // quoted strings, substitutions, escapes, `>&` and plain characters.
    let token = pattern!(
        r#"(?xs) \#[^\n]* | \\\n | ( \|\| | [;&|()\n] )
        | ( (?: "(?:[^"\\]|\\.)*" | '[^']*' | `[^`]*` | \$\((?:[^()]|\([^()]*\))*\) | \$\{[^}]*\}
            | \\[^\n] | [<>]& | [^\s;&|()"'`\\] )+ )"#
    );
    let mut commands = Vec::new();
    let mut argv = Vec::new();
    for [separator, word] in token.groups(code) {
        if !word.is_empty() {
            let unquoted = shell_words::split(word).map(|parts| parts.join(" "));
            argv.push(unquoted.unwrap_or(word.to_owned()));
        } else if !separator.is_empty() && !argv.is_empty() {
            commands.push(SimpleCommand {
                argv: std::mem::take(&mut argv),
                may_fail: separator == "||",
            });
        }
    }
    if !argv.is_empty() {
        commands.push(SimpleCommand {
            argv,
            may_fail: false,
        });
    }
    commands
}
