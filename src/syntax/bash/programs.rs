//! Decides what each program in a line means for the search.
//!
//! docker itself and the clients of a Unix socket are recorded. A program that runs another one,
//! such as `sudo` or `sh -c`, is followed.

use super::finder::{Finder, MAX_DEPTH};
use super::words::UNKNOWN_PART;
use super::{Bypass, DockerCall, ProgramCall, Scope};
use crate::base::normalize_path;
use crate::syntax::Input;

pub const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "ash", "ksh", "fish"];
/// The keywords that a command follows. After `time` or `!`, the grammar takes them for programs.
pub const KEYWORDS: &str = "! { if then elif else while until do";
const USER_SWITCHERS: [&str; 6] = ["sudo", "doas", "pkexec", "run0", "su", "runuser"];
/// Any further programs of a line are not recorded.
const MAX_PROGRAM_CALLS: usize = 64;
/// An estimate of what copying one argument costs, for the byte budget.
const BYTES_PER_ARGUMENT: usize = 32;

/// Programs that run the command in their arguments. The lists are separated by spaces.
struct Wrapper {
    names: &'static str,
    options_with_value: &'static str,
    /// The number of operands before the command, such as the duration of `timeout`.
    own_operands: usize,
}

#[rustfmt::skip]
static WRAPPERS: [Wrapper; 10] = [
    Wrapper { names: KEYWORDS, options_with_value: "", own_operands: 0 },
    Wrapper { names: "sudo doas pkexec run0", options_with_value: "-u -g -h -p -C -D -R -T -U --user --group --chdir", own_operands: 0 },
    Wrapper { names: "env", options_with_value: "-u -C --unset --chdir", own_operands: 0 },
    Wrapper { names: "command builtin time nohup setsid caffeinate", options_with_value: "", own_operands: 0 },
    Wrapper { names: "exec", options_with_value: "-a", own_operands: 0 },
    Wrapper { names: "nice ionice", options_with_value: "-n -c", own_operands: 0 },
    Wrapper { names: "stdbuf", options_with_value: "-i -o -e", own_operands: 0 },
    Wrapper { names: "timeout gtimeout", options_with_value: "-s -k --signal --kill-after", own_operands: 1 },
    Wrapper { names: "xargs", options_with_value: "-n -I -P -d -L -a -E -s", own_operands: 0 },
    Wrapper { names: "watch", options_with_value: "-n --interval", own_operands: 0 },
];

/// The programs that can lead to the engine.
enum ProgramKind<'a> {
    /// Holds the path of the Unix socket.
    SocketClient(&'a str),
    Docker,
    /// A shell, or a program such as `su` that takes a script with `-c`.
    Shell,
    Wrapper(&'static Wrapper),
    Find,
    Dtool,
}

impl<'a> ProgramKind<'a> {
    fn detect(name: &str, arguments: &'a [String]) -> Option<Self> {
        if let Some(socket) = unix_socket(name, arguments) {
            return Some(Self::SocketClient(socket));
        }
        match name {
            "docker" | "docker-compose" | "docker-buildx" => Some(Self::Docker),
            "su" | "runuser" | "sg" => Some(Self::Shell),
            _ if SHELLS.contains(&name) => Some(Self::Shell),
            "find" => Some(Self::Find),
            "dtool" => Some(Self::Dtool),
            _ => WRAPPERS
                .iter()
                .find(|wrapper| wrapper.names.split(' ').any(|known| known == name))
                .map(Self::Wrapper),
        }
    }
}

impl Finder {
    /// Handles one expanded command. Returns what it prints, if that is known text.
    pub(super) fn visit_program(
        &mut self,
        argv: &[String],
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Option<String> {
        let (program, arguments) = argv.split_first()?;
        let name = program.rsplit('/').next().unwrap_or_default();
        match (name, arguments) {
            ("echo" | "printf", _) => return Some(arguments.join(" ")),
            ("cat", []) if let Some(Input::Text(text)) = input => return Some(text),
            ("cd" | "pushd", [.., dir]) => {
                if self.charge(scope.cwd.as_os_str().len()) {
                    scope.cwd = normalize_path(&scope.cwd.join(dir));
                }
            }
            ("eval", _) => self.search_script(&arguments.join(" "), scope),
            _ => {
                if !scope.is_wrapped && self.program_calls.len() < MAX_PROGRAM_CALLS {
                    self.program_calls.push(ProgramCall {
                        argv: argv.into(),
                        cwd: scope.cwd.clone(),
                    });
                }
                if self.depth >= MAX_DEPTH {
                    self.exceeded_limit = true;
                }
                if !self.exceeded_limit {
                    self.depth += 1;
                    self.visit_child_process(name, argv, input, scope);
                    self.depth -= 1;
                }
            }
        }
        None
    }

    /// Handles a program that cannot change the scope of the shell that starts it.
    fn visit_child_process(
        &mut self,
        name: &str,
        argv: &[String],
        input: Option<Input>,
        parent: &Scope,
    ) {
        let Some((program, arguments)) = argv.split_first() else {
            return;
        };
        let Some(kind) = ProgramKind::detect(name, arguments) else {
            return;
        };
        if !self.charge(parent.clone_cost() + argv.len() * BYTES_PER_ARGUMENT) {
            return;
        }
        let mut scope = parent.clone();
        if USER_SWITCHERS.contains(&name) {
            scope.bypass = Some(Bypass::OtherUser(name.into()));
        }

        match kind {
            ProgramKind::SocketClient(socket) => {
                scope.bypass = Some(Bypass::Socket(socket.into()));
                let argv = argv.to_vec();
                self.docker_calls.push(DockerCall { argv, input, scope });
            }
            ProgramKind::Docker => self.record_docker(program, name, arguments, input, scope),
            ProgramKind::Shell => self.visit_shell(arguments, input, scope),
            ProgramKind::Wrapper(wrapper) => {
                self.visit_wrapper(name, wrapper, arguments, input, scope)
            }
            ProgramKind::Find => {
                if let Some(command) = find_exec_command(arguments) {
                    self.visit_program(command, None, &mut scope);
                }
            }
            ProgramKind::Dtool => self.visit_dtool(arguments, input, scope),
        }
    }

    /// `program` is the first word as it was typed, and `name` is its last path component.
    fn record_docker(
        &mut self,
        program: &str,
        name: &str,
        arguments: &[String],
        input: Option<Input>,
        mut scope: Scope,
    ) {
        if program.contains('/') {
            // A relative path is one of the project's own scripts.
            let is_absolute = program.starts_with('/') && !program.starts_with(UNKNOWN_PART);
            if !is_absolute {
                return;
            }
            scope.bypass.get_or_insert(Bypass::FullPath(program.into()));
        }
        let mut argv = match name {
            "docker-buildx" => vec!["docker".to_owned(), "buildx".to_owned()],
            _ => vec![name.to_owned()],
        };
        argv.extend_from_slice(arguments);
        self.docker_calls.push(DockerCall { argv, input, scope });
    }

    /// Follows `dtool shell -c LINE` and `dtool shell -- PROGRAM…`.
    fn visit_dtool(&mut self, arguments: &[String], input: Option<Input>, mut scope: Scope) {
        // The shell that dtool starts has the shim first on its PATH again.
        scope.is_wrapped = true;
        scope.variables.remove("PATH");
        if !matches!(scope.bypass, Some(Bypass::OtherUser(_))) {
            scope.bypass = None;
        }
        match arguments.split(|argument| argument == "shell").nth(1) {
            Some([option, line]) if option == "-c" => self.search_script(line, &mut scope),
            Some([_, command @ ..]) => {
                self.visit_program(command, input, &mut scope);
            }
            Some([]) | None => {}
        }
    }

    /// Searches the script that a shell gets with `-c` or on stdin.
    fn visit_shell(&mut self, arguments: &[String], input: Option<Input>, mut scope: Scope) {
        let script_index = inline_script_index(arguments);
        let (options, rest) = arguments.split_at(script_index.unwrap_or(arguments.len()));
        if options
            .iter()
            .any(|option| has_short_option(option, 'l') || option == "--login")
        {
            scope.bypass.get_or_insert(Bypass::LoginShell);
        }
        if let Some(script) = rest.first() {
            self.search_script(script, &mut scope);
        } else if let Some(Input::Text(script)) = input
            && options.iter().all(|option| option.starts_with('-'))
        {
            self.search_script(&script, &mut scope);
        }
    }

    fn visit_wrapper(
        &mut self,
        name: &str,
        wrapper: &Wrapper,
        arguments: &[String],
        input: Option<Input>,
        mut scope: Scope,
    ) {
        let Some(command) = wrapped_command(name, wrapper, arguments, &mut scope) else {
            return;
        };
        match name {
            "watch" => self.search_script(&command.join(" "), &mut scope),
            "xargs" => {
                let mut command = command.to_vec();
                let replaces_text = arguments
                    .iter()
                    .any(|argument| argument.starts_with("-I") || argument == "-i");
                if !replaces_text {
                    command.push(format!("{UNKNOWN_PART}input"));
                }
                self.visit_program(&command, None, &mut scope);
            }
            _ => {
                self.visit_program(command, input, &mut scope);
            }
        }
    }
}

/// Returns the command that a wrapper runs, and applies the wrapper's own arguments to `scope`.
///
/// Returns `None` if it runs nothing, as with `command -v`, or if an argument is missing.
fn wrapped_command<'a>(
    name: &str,
    wrapper: &Wrapper,
    arguments: &'a [String],
    scope: &mut Scope,
) -> Option<&'a [String]> {
    let mut rest = arguments;
    while let Some((word, after)) = rest.split_first() {
        match (name, word.as_str()) {
            ("command", "-v" | "-V") => return None,
            ("command", "-p") | ("env", "-" | "-i" | "--ignore-environment") => {
                scope.bypass.get_or_insert(Bypass::NoPath);
            }
            _ if word.starts_with('-') => {}
            _ => match word.split_once('=') {
                Some((variable, value)) if !variable.contains([' ', '/']) => {
                    scope.variables.insert(variable.into(), value.into());
                }
                _ => break,
            },
        }
        let takes_value = wrapper
            .options_with_value
            .split(' ')
            .any(|option| option == word);
        rest = if takes_value { after.get(1..)? } else { after };
    }
    rest.get(wrapper.own_operands..)
}

/// Returns the index of the script in `sh -c SCRIPT`, which is the first operand after `-c`.
fn inline_script_index(arguments: &[String]) -> Option<usize> {
    let mut indexed = arguments.iter().enumerate();
    indexed.find(|(_, word)| has_short_option(word, 'c') || *word == "--command")?;
    let (index, _) = indexed.find(|(_, word)| !word.starts_with('-'))?;
    Some(index)
}

fn has_short_option(word: &str, letter: char) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
}

/// Returns the command of the first `-exec` among the arguments of `find`.
fn find_exec_command(arguments: &[String]) -> Option<&[String]> {
    let after_exec = arguments
        .split(|word| word == "-exec" || word == "-execdir")
        .nth(1)?;
    after_exec.split(|word| word == ";" || word == "+").next()
}

/// Returns the Unix socket that a network client is told to connect to, if any.
fn unix_socket<'a>(program: &str, arguments: &'a [String]) -> Option<&'a str> {
    let mut words = arguments.iter().map(String::as_str);
    let is_unix_option = |word: &String| word.starts_with('-') && word.contains('U');
    match program {
        "curl" | "xh" => {
            let option = words.find(|word| word.starts_with("--unix-socket"))?;
            match option.split_once('=') {
                Some((_, path)) => Some(path),
                None => words.next(),
            }
        }
        "nc" | "ncat" if arguments.iter().any(is_unix_option) => {
            words.rfind(|word| word.contains('/'))
        }
        "socat" => words.find_map(socat_socket),
        _ => None,
    }
}

/// Returns the path in an address such as `UNIX-CONNECT:/path,option`.
fn socat_socket(address: &str) -> Option<&str> {
    let (kind, parameters) = address.split_once(':')?;
    match kind.to_lowercase().as_str() {
        "unix" | "unix-connect" | "unix-client" => parameters.split(',').next(),
        _ => None,
    }
}
