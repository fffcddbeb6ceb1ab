//! Programs that only run another: shells, `env`, `su` and their kin. They are judged by that one.

use super::options::{Options, Order, is_among};
use super::{Edit, Examiner, ExecRisk, Stdin};
use crate::syntax::bash::KEYWORDS;

const SHELLS: &str = "sh bash ash dash zsh";
const SHELL_OPTIONS: &str = "c e u x v l|login i f s o= norc noprofile";
/// Each with its options, and the number of operands that come before the program.
const PREFIXES: [(&str, &str, usize); 9] = [
    (KEYWORDS, "", 0),
    ("exec busybox command time", "", 0),
    ("nice", "n|adjustment=", 0),
    (
        "timeout",
        "s|signal= k|kill-after= t= foreground preserve-status",
        1,
    ),
    ("gosu su-exec", "", 1),
    ("sudo", "u|user= n H E", 0),
    ("tini docker-init", "s g", 0),
    ("dumb-init", "c|single-child", 0),
    ("stdbuf", "i= o= e=", 0),
];
/// No program runs other code because of these.
const HARMLESS_VARIABLES: &str = "PGPASSWORD PGUSER PGDATABASE PGHOST PGPORT PGSSLMODE PGTZ PGCONNECT_TIMEOUT \
    PGCLIENTENCODING MYSQL_PWD MYSQL_HOST MYSQL_TCP_PORT REDISCLI_AUTH LANG LC_ALL TZ TERM NO_COLOR COLUMNS";

pub fn is_wrapper(name: &str) -> bool {
    let is_prefix = PREFIXES.iter().any(|(names, ..)| is_among(names, name));
    is_prefix || is_among(SHELLS, name) || matches!(name, "env" | "su")
}

impl Examiner<'_> {
    /// A variable could swap the program, or make it load code.
    pub(super) fn set_for_one(&mut self, name: &str) {
        if !is_among(HARMLESS_VARIABLES, name) {
            self.raise(ExecRisk::MayWrite);
        }
    }

    /// `None` if it is no wrapper.
    pub(super) fn wrapper(
        &mut self,
        name: &str,
        words: &[String],
        feed: &Stdin,
    ) -> Option<Vec<Edit>> {
        let arguments = words.get(1..)?;
        let (options, mut skipped) = match name {
            _ if is_among(SHELLS, name) => return Some(self.shell(arguments, feed)),
            "eval" => {
                // Its words cannot be changed to hold a call to reading.
                self.raise(ExecRisk::MayWrite);
                self.script(&arguments.join(" "), feed);
                return Some(Vec::new());
            }
            "su" => return self.su(arguments, feed),
            "command" if arguments.first().is_some_and(|it| it == "-v") => return Some(Vec::new()),
            "env" => (
                Options::parse("i u|unset= 0|null", arguments, Order::OptionsFirst),
                0,
            ),
            _ => {
                let (_, known, skipped) = PREFIXES.iter().find(|it| is_among(it.0, name))?;
                (
                    Options::parse(known, arguments, Order::OptionsFirst),
                    *skipped,
                )
            }
        };
        if options.has_unknown {
            self.raise(ExecRisk::MayWrite);
        }
        while let Some((variable, value)) = options
            .operands
            .get(skipped)
            .and_then(|it| it.split_once('='))
        {
            self.set_for_one(variable);
            self.variables.insert(variable.into(), value.into());
            skipped += 1;
        }
        if name == "env" && skipped == options.operands.len() {
            self.shows_environment = true;
            return Some(Vec::new());
        }
        let start = 1 + options.first_operand + skipped;
        let inner = words
            .get(start..)
            .filter(|_| !options.operands.is_empty())?;
        let edits = self.nested(|it| it.program(inner, feed)).into_iter();
        Some(Vec::from_iter(edits.map(|edit| match edit {
            Edit::After(at, more) => Edit::After(start + at, more),
            Edit::Replace(at, new) => Edit::Replace(start + at, new),
        })))
    }

    fn shell(&mut self, arguments: &[String], feed: &Stdin) -> Vec<Edit> {
        let options = Options::parse(SHELL_OPTIONS, arguments, Order::OptionsFirst);
        if options.has_unknown {
            self.raise(ExecRisk::MayWrite);
        }
        let (source, rest) = match options.operands.first() {
            Some(text) if options.has("c") => {
                let held = self.script(text, feed);
                return Vec::from_iter(held.map(|it| Edit::Replace(1 + options.first_operand, it)));
            }
            Some(file) if !options.has("s") => (Stdin::Inside((*file).into()), feed),
            _ => (feed.clone(), &Stdin::Nothing),
        };
        if matches!(source, Stdin::Unknown) {
            self.cannot_read(&source);
        }
        let text = self.short_text(&source).filter(|text| !text.is_empty());
        // A script that is not among the words cannot be changed to hold its calls, and one in a file can change.
        let needs_holding = text.map(|text| self.script(&text, rest).is_some());
        if needs_holding != Some(false) || matches!(source, Stdin::Inside(_)) {
            self.raise(ExecRisk::MayWrite);
        }
        Vec::new()
    }

    fn su(&mut self, arguments: &[String], feed: &Stdin) -> Option<Vec<Edit>> {
        let at = 1 + arguments.iter().position(|word| word == "-c")?;
        let options = Options::parse("c= l|login m p", arguments, Order::Mixed);
        let users = options.operands.iter().filter(|it| **it != "-");
        if options.has_unknown || users.count() > 1 || options.values("c").count() > 1 {
            self.raise(ExecRisk::MayWrite);
        }
        let held = self.script(arguments.get(at)?, feed);
        Some(Vec::from_iter(held.map(|it| Edit::Replace(1 + at, it))))
    }
}
