//! A parsed docker command: whether it only reads, and the argv that runs it.

use super::{Flag, Flags, MetaVerb, Operands, OtherVerb, RemoveVerb, Route, Verb};
use crate::syntax::quote;

/// Each of these makes a verb that otherwise only reads write a file or change something.
const WRITING_FLAGS: [Flag; 3] = [Flag::Output, Flag::Bootstrap, Flag::DownProject];

#[derive(Clone, Debug)]
pub struct Invocation {
    pub verb: &'static Verb,
    /// The flags between `compose` and its verb.
    pub compose: Flags,
    pub flags: Flags,
    /// For a verb that is not in the table, this is everything after `docker`.
    pub operands: Vec<String>,
}

impl Invocation {
    /// Returns the verb with no flags and no operands.
    pub fn new(route: impl Into<Route>) -> Self {
        Self {
            verb: route.into().verb(),
            compose: Flags::default(),
            flags: Flags::default(),
            operands: Vec::new(),
        }
    }

    /// Returns a command with another verb for the same compose project.
    pub fn with_verb(&self, route: impl Into<Route>) -> Self {
        Self {
            compose: self.compose.without_unknown(),
            ..Self::new(route)
        }
    }

    /// Returns the verb that handles this command, which `--help` and `--dry-run` override.
    ///
    /// Both turn any command into a read. With `--help`, only the verb's name is passed to docker.
    /// With `--dry-run`, dtool lets only read requests reach the engine.
    pub fn route(&self) -> Route {
        if self.flags.has(Flag::Help) {
            MetaVerb::Help.into()
        } else if self.is_dry_run() {
            OtherVerb::DryRun.into()
        } else {
            self.verb.route
        }
    }

    pub fn is(&self, route: impl Into<Route>) -> bool {
        self.route() == route.into()
    }

    /// Whether the command is certain to change nothing.
    pub fn is_read(&self) -> bool {
        if self.is(MetaVerb::Help) || self.is(OtherVerb::DryRun) {
            return true;
        }
        !self.is_change() && self.unknown_parts().is_none()
    }

    fn is_dry_run(&self) -> bool {
        self.flags.has(Flag::DryRun) && self.is_change() && self.unknown_flags().next().is_none()
    }

    /// Whether the verb or one of its flags changes something, ignoring `--help` and `--dry-run`.
    fn is_change(&self) -> bool {
        !self.verb.route.is_read() || self.flags.has_any(&WRITING_FLAGS)
    }

    fn unknown_flags(&self) -> impl Iterator<Item = &str> {
        self.compose
            .unknown_names()
            .chain(self.flags.unknown_names())
    }

    /// Returns the `compose down` that a `compose wait --down-project` ends with.
    pub fn implied_down(&self) -> Option<Self> {
        if !self.is(OtherVerb::ComposeWait) || !self.flags.has(Flag::DownProject) {
            return None;
        }
        let mut down = self.with_verb(RemoveVerb::ComposeDown);
        down.flags.switch(Flag::RemoveOrphans);
        Some(down)
    }

    /// Returns the verb or the flags that are not in the table, as text for a message.
    ///
    /// dtool cannot tell their effect. `None` means that the whole command is known.
    pub fn unknown_parts(&self) -> Option<String> {
        if self.is(OtherVerb::Unknown) {
            let starts_with_flag = self.operand(0).starts_with('-');
            let verb_words = self
                .operands
                .iter()
                .take_while(|word| starts_with_flag || !word.starts_with('-'));
            return Some(format!("docker {}", quote(verb_words.take(2))));
        }
        let flags: Vec<&str> = self.unknown_flags().collect();
        (!flags.is_empty()).then(|| flags.join(" "))
    }

    /// Returns the operand at `index`, or an empty string if there is none.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    /// Returns the services that a compose command names, without the program of `run` or `exec`.
    pub fn services(&self) -> &[String] {
        self.own_operands()
    }

    /// Returns the operands that docker itself interprets, without a container's command.
    fn own_operands(&self) -> &[String] {
        match self.verb.operands {
            Operands::ThenCommand(_) => self.operands.get(..1).unwrap_or_default(),
            Operands::Between(..) => &self.operands,
        }
    }

    /// Returns the arguments for the docker CLI, without the program's name.
    pub fn argv(&self) -> Vec<String> {
        if self.is(OtherVerb::Unknown) {
            return self.operands.clone();
        }
        let mut verb_words = self.verb.name().split(' ').map(str::to_owned);
        let mut argv = Vec::new();
        argv.extend(verb_words.next());
        argv.extend(self.compose.words());
        argv.extend(verb_words);
        argv.extend(self.flags.words());
        if self
            .own_operands()
            .iter()
            .any(|operand| operand.starts_with('-'))
        {
            argv.push("--".into());
        }
        argv.extend(self.operands.iter().cloned());
        argv
    }

    /// Returns the command as a line that can be run again.
    pub fn line(&self) -> String {
        format!("docker {}", quote(self.argv()))
    }
}
