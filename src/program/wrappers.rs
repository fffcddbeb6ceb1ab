//! Programs that only run another one, such as shells, `env` and `su`.
//!
//! A wrapper has the risk of the program that it runs. The edits that the methods here return
//! count the wrapper itself as word 0, so an argument's index in the argv is one higher.

use super::classifier::ArgvEdit;
use super::options::{Options, Order, list_contains};
use super::{Classifier, ExecRisk, Stdin};
use crate::syntax::bash::KEYWORDS;

const SHELLS: &str = "sh bash ash dash zsh";
const SHELL_OPTIONS: &str = "c e u x v l|login i f s o= norc noprofile";
/// Setting one of these cannot make a program run other code.
const HARMLESS_VARIABLES: &str = "PGPASSWORD PGUSER PGDATABASE PGHOST PGPORT PGSSLMODE PGTZ PGCONNECT_TIMEOUT \
    PGCLIENTENCODING MYSQL_PWD MYSQL_HOST MYSQL_TCP_PORT REDISCLI_AUTH LANG LC_ALL TZ TERM NO_COLOR COLUMNS";

/// Programs that run the command in their arguments.
struct Wrapper {
    names: &'static str,
    options: &'static str,
    /// The number of operands before the command, such as the duration of `timeout`.
    own_operands: usize,
}

#[rustfmt::skip]
static WRAPPERS: [Wrapper; 10] = [
    Wrapper { names: KEYWORDS, options: "", own_operands: 0 },
    Wrapper { names: "env", options: "i u|unset= 0|null", own_operands: 0 },
    Wrapper { names: "exec busybox command time", options: "", own_operands: 0 },
    Wrapper { names: "nice", options: "n|adjustment=", own_operands: 0 },
    Wrapper { names: "timeout", options: "s|signal= k|kill-after= t= foreground preserve-status", own_operands: 1 },
    Wrapper { names: "gosu su-exec", options: "", own_operands: 1 },
    Wrapper { names: "sudo", options: "u|user= n H E", own_operands: 0 },
    Wrapper { names: "tini docker-init", options: "s g", own_operands: 0 },
    Wrapper { names: "dumb-init", options: "c|single-child", own_operands: 0 },
    Wrapper { names: "stdbuf", options: "i= o= e=", own_operands: 0 },
];

fn find_wrapper(name: &str) -> Option<&'static Wrapper> {
    WRAPPERS
        .iter()
        .find(|wrapper| list_contains(wrapper.names, name))
}

pub fn is_wrapper(name: &str) -> bool {
    find_wrapper(name).is_some() || list_contains(SHELLS, name) || name == "su"
}

impl Classifier<'_> {
    /// Counts setting a variable as a write, unless it is known to be harmless.
    ///
    /// A variable such as `PATH` or `LD_PRELOAD` could swap the program or make it load code.
    pub(super) fn check_variable_change(&mut self, name: &str) {
        if !list_contains(HARMLESS_VARIABLES, name) {
            self.raise(ExecRisk::MayWrite);
        }
    }

    /// Checks the program that a wrapper runs, and returns the edits to the wrapper's argv.
    ///
    /// Returns `None` if `name` is not a wrapper, or if it is not given a command.
    pub(super) fn check_wrapper(
        &mut self,
        name: &str,
        arguments: &[String],
        stdin: &Stdin,
    ) -> Option<Vec<ArgvEdit>> {
        match name {
            _ if list_contains(SHELLS, name) => Some(self.check_shell(arguments, stdin)),
            "eval" => {
                // Its arguments cannot be edited to make a database call read-only.
                self.raise(ExecRisk::MayWrite);
                self.check_script(&arguments.join(" "), stdin);
                Some(Vec::new())
            }
            "su" => self.check_su(arguments, stdin),
            // This only prints where a program is.
            "command" if arguments.first().is_some_and(|first| first == "-v") => Some(Vec::new()),
            _ => self.check_wrapped_command(name, arguments, stdin),
        }
    }

    fn check_wrapped_command(
        &mut self,
        name: &str,
        arguments: &[String],
        stdin: &Stdin,
    ) -> Option<Vec<ArgvEdit>> {
        let wrapper = find_wrapper(name)?;
        let options = Options::parse(wrapper.options, arguments, Order::OptionsFirst);
        if options.has_unknown {
            self.raise(ExecRisk::MayWrite);
        }

        let mut skipped_operands = wrapper.own_operands;
        while let Some(operand) = options.operands.get(skipped_operands)
            && let Some((variable, value)) = operand.split_once('=')
        {
            self.check_variable_change(variable);
            self.variables.insert(variable.into(), value.into());
            skipped_operands += 1;
        }
        if name == "env" && skipped_operands == options.operands.len() {
            self.prints_environment = true;
            return Some(Vec::new());
        }
        if options.operands.is_empty() {
            return None;
        }

        let command_index = options.first_operand_index + skipped_operands;
        let command = arguments.get(command_index..)?;
        let edits = self.nested(|classifier| classifier.check_program(command, stdin));
        Some(
            edits
                .into_iter()
                .map(|edit| edit.shifted(1 + command_index))
                .collect(),
        )
    }

    fn check_shell(&mut self, arguments: &[String], stdin: &Stdin) -> Vec<ArgvEdit> {
        let options = Options::parse(SHELL_OPTIONS, arguments, Order::OptionsFirst);
        if options.has_unknown {
            self.raise(ExecRisk::MayWrite);
        }
        match options.operands.first() {
            Some(script) if options.has("c") => {
                return self.check_inline_script(script, 1 + options.first_operand_index, stdin);
            }
            Some(file) if !options.has("s") => {
                self.check_external_script(&Stdin::Inside((*file).into()), stdin)
            }
            _ => self.check_external_script(stdin, &Stdin::Nothing),
        }
        Vec::new()
    }

    /// Checks a script that is the word at `index` of an argv, and returns the edit to that word.
    fn check_inline_script(&mut self, script: &str, index: usize, stdin: &Stdin) -> Vec<ArgvEdit> {
        match self.check_script(script, stdin) {
            Some(word) => vec![ArgvEdit::Replace { index, word }],
            None => Vec::new(),
        }
    }

    /// Checks a script that a shell reads from a file or from stdin.
    fn check_external_script(&mut self, source: &Stdin, stdin: &Stdin) {
        if matches!(source, Stdin::Unknown) {
            self.record_unreadable(source);
        }
        let Some(script) = self
            .read_short_script(source)
            .filter(|script| !script.is_empty())
        else {
            self.raise(ExecRisk::MayWrite);
            return;
        };
        // Such a script cannot be edited to make its database calls read-only.
        let needs_edits = self.check_script(&script, stdin).is_some();
        // A file in the container can change between this check and the run.
        let can_change = matches!(source, Stdin::Inside(_));
        if needs_edits || can_change {
            self.raise(ExecRisk::MayWrite);
        }
    }

    /// Checks `su -c SCRIPT`. Returns `None` if there is no script.
    fn check_su(&mut self, arguments: &[String], stdin: &Stdin) -> Option<Vec<ArgvEdit>> {
        let script_index = 1 + arguments.iter().position(|word| word == "-c")?;
        let options = Options::parse("c= l|login m p", arguments, Order::Mixed);
        let users = options.operands.iter().filter(|operand| **operand != "-");
        if options.has_unknown || users.count() > 1 || options.values("c").count() > 1 {
            self.raise(ExecRisk::MayWrite);
        }
        let script = arguments.get(script_index)?;
        Some(self.check_inline_script(script, 1 + script_index, stdin))
    }
}
