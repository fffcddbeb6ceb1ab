//! What each program means for the search: docker itself, one that runs another, or a client of a socket.

use super::words::OPAQUE;
use super::{Bypass, DockerCall, Finder, MAX_CALLS, MAX_DEPTH, ProgramCall, Scope};
use crate::base::normalize_path;
use crate::syntax::Input;

pub const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "ash", "ksh", "fish"];
/// A command follows each. The grammar takes them for programs after `time` or `!`.
pub const KEYWORDS: &str = "! { if then elif else while until do";
const OTHER_USERS: [&str; 6] = ["sudo", "doas", "pkexec", "run0", "su", "runuser"];
/// Each with its options that take a value, and the number of operands that come before the program.
#[rustfmt::skip]
const PREFIXES: [(&str, &str, usize); 10] = [
    (KEYWORDS, "", 0),
    ("sudo doas pkexec run0", "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    ("env", "-u -C --unset --chdir", 0),
    ("command builtin time nohup setsid caffeinate", "", 0),
    ("exec", "-a", 0),
    ("nice ionice", "-n -c", 0),
    ("stdbuf", "-i -o -e", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("xargs", "-n -I -P -d -L -a -E -s", 0),
    ("watch", "-n --interval", 0),
];

impl Finder {
    /// Returns what it prints, where that is plain text.
    pub(super) fn program(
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
            ("cd" | "pushd", [.., folder]) => {
                if self.spend(scope.cwd.as_os_str().len()) {
                    scope.cwd = normalize_path(&scope.cwd.join(folder));
                }
            }
            ("eval", _) => self.script(&arguments.join(" "), scope),
            _ => {
                if !scope.is_wrapped && self.calls.len() < MAX_CALLS {
                    self.calls.push(ProgramCall {
                        argv: argv.into(),
                        cwd: scope.cwd.clone(),
                    });
                }
                self.is_too_much |= self.depth >= MAX_DEPTH;
                self.depth += 1;
                if !self.is_too_much {
                    self.other(name, argv, input, scope);
                }
                self.depth -= 1;
            }
        }
        None
    }

    fn other(
        &mut self,
        name: &str,
        argv: &[String],
        input: Option<Input>,
        outer: &Scope,
    ) -> Option<()> {
        let (program, arguments) = argv.split_first()?;
        let prefix = PREFIXES
            .iter()
            .find(|it| it.0.split(' ').any(|known| known == name));
        let is_shell = SHELLS.contains(&name) || ["su", "runuser", "sg"].contains(&name);
        let is_docker = ["docker", "docker-compose", "docker-buildx"].contains(&name);
        let socket = socket(name, arguments);
        if !(is_docker
            || is_shell
            || prefix.is_some()
            || socket.is_some()
            || ["dtool", "find"].contains(&name))
        {
            return None;
        }
        let mut scope = self
            .spend(outer.size() + argv.len() * 32)
            .then(|| outer.clone())?;
        if OTHER_USERS.contains(&name) {
            scope.bypass = Some(Bypass::OtherUser(name.into()));
        }
        if let Some(socket) = socket {
            scope.bypass = Some(Bypass::Socket(socket.into()));
            self.found.push(DockerCall {
                argv: argv.into(),
                input,
                scope,
            });
        } else if is_docker {
            // A relative path is a script of the project's.
            if program.contains('/') && (!program.starts_with('/') || program.starts_with(OPAQUE)) {
                return None;
            } else if program.contains('/') {
                scope.bypass.get_or_insert(Bypass::FullPath(program.into()));
            }
            let start = name
                .splitn(if name == "docker-buildx" { 2 } else { 1 }, '-')
                .map(String::from);
            self.found.push(DockerCall {
                argv: start.chain(arguments.to_vec()).collect(),
                input,
                scope,
            });
        } else if is_shell {
            self.shell(arguments, input, scope);
        } else if let Some((_, valued, skipped)) = prefix {
            self.prefixed(name, (valued, *skipped), arguments, input, scope);
        } else if name == "find" {
            let command = arguments
                .split(|it| it == "-exec" || it == "-execdir")
                .nth(1)?;
            self.program(
                command.split(|it| it == ";" || it == "+").next()?,
                None,
                &mut scope,
            );
        } else {
            // The shell that dtool starts has the shim first on its PATH again.
            (scope.is_wrapped, _) = (true, scope.variables.remove("PATH"));
            scope
                .bypass
                .take_if(|it| !matches!(it, Bypass::OtherUser(_)));
            match arguments.split(|it| it == "shell").nth(1)? {
                [option, line] if option == "-c" => self.script(line, &mut scope),
                [_, program @ ..] => drop(self.program(program, input, &mut scope)),
                [] => {}
            }
        }
        Some(())
    }

    fn shell(&mut self, arguments: &[String], input: Option<Input>, mut scope: Scope) {
        let has = |word: &str, letter| {
            word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
        };
        let at = arguments
            .iter()
            .position(|it| has(it, 'c') || it == "--command");
        let line = at.and_then(|at| {
            arguments
                .iter()
                .skip(at + 1)
                .position(|it| !it.starts_with('-'))
                .map(|more| at + 1 + more)
        });
        let options = arguments
            .get(..line.unwrap_or(arguments.len()))
            .unwrap_or_default();
        if options.iter().any(|it| has(it, 'l') || it == "--login") {
            scope.bypass.get_or_insert(Bypass::LoginShell);
        }
        match (line.and_then(|at| arguments.get(at)), input) {
            (Some(line), _) => self.script(line, &mut scope),
            (None, Some(Input::Text(text))) if options.iter().all(|it| it.starts_with('-')) => {
                self.script(&text, &mut scope)
            }
            (None, _) => {}
        }
    }

    fn prefixed(
        &mut self,
        name: &str,
        (valued, skipped): (&str, usize),
        arguments: &[String],
        input: Option<Input>,
        mut scope: Scope,
    ) -> Option<()> {
        let mut rest = arguments;
        while let Some((word, after)) = rest.split_first() {
            match (name, word.as_str()) {
                ("command", "-v" | "-V") => return None,
                ("command", "-p") | ("env", "-" | "-i" | "--ignore-environment") => {
                    scope.bypass.get_or_insert(Bypass::NoPath);
                }
                (_, option) if option.starts_with('-') => {}
                (_, word)
                    if let Some((variable, value)) =
                        word.split_once('=').filter(|it| !it.0.contains([' ', '/'])) =>
                {
                    scope.variables.insert(variable.into(), value.into());
                }
                _ => break,
            }
            rest = after.get(usize::from(valued.split(' ').any(|it| it == word))..)?;
        }
        let mut command = rest.get(skipped..)?.to_vec();
        match name {
            "watch" => self.script(&command.join(" "), &mut scope),
            "xargs" => {
                let has_blank = arguments
                    .iter()
                    .any(|it| it.starts_with("-I") || it == "-i");
                command.extend((!has_blank).then(|| format!("{OPAQUE}input")));
                self.program(&command, None, &mut scope);
            }
            _ => drop(self.program(&command, input, &mut scope)),
        }
        Some(())
    }
}

/// The Unix socket that a client is pointed at.
fn socket<'a>(program: &str, arguments: &'a [String]) -> Option<&'a str> {
    let mut words = arguments.iter().map(String::as_str);
    match program {
        "curl" | "xh" => {
            let option = words.find(|it| it.starts_with("--unix-socket"))?;
            option
                .split_once('=')
                .map(|it| it.1)
                .or_else(|| words.next())
        }
        "nc" | "ncat"
            if arguments
                .iter()
                .any(|it| it.starts_with('-') && it.contains('U')) =>
        {
            words.rfind(|it| it.contains('/'))
        }
        "socat" => words.find_map(|it| {
            let (kind, address) = it.split_once(':')?;
            let is_client =
                ["unix", "unix-connect", "unix-client"].contains(&kind.to_lowercase().as_str());
            is_client.then(|| address.split(',').next())?
        }),
        _ => None,
    }
}
