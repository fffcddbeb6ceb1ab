//! A docker command line, parsed as docker parses it, and the argv that is rebuilt from it.

mod flags;
mod globals;
mod instead;
mod no_preview;
mod streams;
mod table;
mod verb;

pub use flags::{Flag, FlagSpec, Flags, go_bool};
pub use globals::Globals;
pub use table::*;
pub use verb::{Operands, Verb, VerbKind};

use super::{ParseError, quote};

const MAX_TEMPLATE_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub struct Invocation {
    pub verb: &'static Verb,
    /// The flags between `compose` and its verb.
    pub compose: Flags,
    pub flags: Flags,
    pub operands: Vec<String>,
}

/// What the installed docker knows beyond the table.
pub trait InstalledDocker {
    /// Whether these words start with one of its commands.
    fn has_verb(&self, words: &[String]) -> bool;
    /// `None` where it has no such flag either.
    fn takes_value(&self, verb: &str, flag: &str) -> Option<bool>;
}

impl Verb {
    pub fn flag_specs(&self) -> Vec<FlagSpec> {
        let inherited = self.is_compose().then_some(table::COMPOSE_INHERITED);
        FlagSpec::list(&[self.flags, inherited.as_slice()].concat())
    }
}

impl Invocation {
    /// The bare verb.
    pub fn new(route: impl Into<Route>) -> Self {
        Self {
            verb: route.into().verb(),
            compose: Flags::default(),
            flags: Flags::default(),
            operands: Vec::new(),
        }
    }

    /// Another verb on the same compose project.
    pub fn sibling(&self, route: impl Into<Route>) -> Self {
        Self {
            compose: self.compose.known(),
            ..Self::new(route)
        }
    }

    /// Parses an argv that starts with `docker` or `docker-compose`. What the table lacks is refused.
    pub fn parse(argv: &[String]) -> Result<Self, ParseError> {
        Self::parse_with(argv, None)
    }

    /// With a `manual`, a verb or flag that the table lacks is kept if docker has it.
    pub fn parse_with(
        argv: &[String],
        manual: Option<&dyn InstalledDocker>,
    ) -> Result<Self, ParseError> {
        let mut words = argv.to_vec();
        match words.first_mut() {
            Some(program) if program == "docker-compose" => *program = "compose".into(),
            _ => drop(words.drain(..argv.len().min(1))),
        }
        let (mut compose, typed) = (Flags::default(), words.clone());
        if let [first, rest @ ..] = words.as_slice()
            && first == "compose"
            && rest != ["--version"]
            && rest != ["-v"]
        {
            let specs = FlagSpec::list(&[table::COMPOSE_GLOBAL, table::COMPOSE_INHERITED]);
            let arity = &mut |flag: &str| manual?.takes_value("compose", flag);
            let (flags, rest) = Flags::parse(&specs, rest, false, arity)
                .map_err(|cause| ParseError::Usage(format!("docker compose: {cause}")))?;
            compose = flags;
            words = [vec!["compose".into()], rest].concat();
        }
        let (verb, rest) = match find_verb(&words) {
            Ok(found) => found,
            Err(_) if manual.is_some() && asks_for_help(&words) => {
                return Ok(Self::new(AboutVerb::Help));
            }
            Err(_) if manual.is_some_and(|it| it.has_verb(&words)) => {
                return Ok(Self {
                    operands: typed,
                    ..Self::new(ForeignVerb::Unknown)
                });
            }
            // Docker does not have it either.
            Err(cause) if manual.is_some() => return Err(ParseError::usage(cause.to_string())),
            Err(cause) => return Err(cause),
        };
        let interspersed = matches!(verb.operands, Operands::Between(..));
        let spelling = words
            .get(..words.len() - rest.len())
            .unwrap_or_default()
            .join(" ");
        let arity = &mut |flag: &str| manual?.takes_value(&spelling, flag);
        let (mut flags, operands) = Flags::parse(&verb.flag_specs(), rest, interspersed, arity)
            .map_err(|cause| ParseError::Usage(format!("docker {}: {cause}", verb.name())))?;
        inherit_flags(&mut compose, &mut flags, verb)?;
        // `docker compose -f FILE` alone is a call for help, which has no project.
        if !verb.is_compose() {
            compose = Flags::default();
        }
        let invocation = Self {
            verb,
            compose,
            flags,
            operands,
        };
        invocation.check_operands().map_err(ParseError::Usage)?;
        if invocation.flags.has(Flag::DryRun) && invocation.flags.has(Flag::Output) {
            return Err(ParseError::usage(
                "compose writes the file of --output even with --dry-run; leave one of them out",
            ));
        }
        let mut templates = invocation.flags.values(Flag::Format);
        if templates.any(|text| text.len() > MAX_TEMPLATE_BYTES) {
            return Err(ParseError::Refused(format!(
                "the template is longer than the limit of {MAX_TEMPLATE_BYTES} bytes"
            )));
        }
        drop(templates);
        Ok(invocation)
    }

    fn check_operands(&self) -> Result<(), String> {
        let (least, most) = match self.verb.operands {
            Operands::Between(least, most) => (least, most),
            Operands::ThenCommand(least) => (least, usize::MAX),
        };
        let (name, given) = (self.verb.name(), self.operands.len());
        if self.flags.has(Flag::Help) || (least..=most).contains(&given) {
            Ok(())
        } else if given < least {
            Err(format!(
                "docker {name} needs at least {least} argument(s); see docker {name} --help"
            ))
        } else {
            Err(format!(
                "docker {name} takes at most {most} argument(s); see docker {name} --help"
            ))
        }
    }

    /// With `--help` nothing but the verb's name is passed on, so any verb is a read.
    /// So is a change with `--dry-run`, for which the engine takes only reads.
    pub fn route(&self) -> Route {
        if self.flags.has(Flag::Help) {
            AboutVerb::Help.into()
        } else if self.is_dry_run() {
            ForeignVerb::DryRun.into()
        } else {
            self.verb.route
        }
    }

    fn is_dry_run(&self) -> bool {
        let mut unknown_flags = self.compose.strangers().chain(self.flags.strangers());
        self.flags.has(Flag::DryRun) && self.is_a_change() && unknown_flags.next().is_none()
    }

    /// Whether its verb changes something, or a flag does that a verb which reads has for that.
    fn is_a_change(&self) -> bool {
        !self.verb.route.is_read()
            || self
                .flags
                .has_any(&[Flag::Output, Flag::Bootstrap, Flag::DownProject])
    }

    pub fn is(&self, route: impl Into<Route>) -> bool {
        self.route() == route.into()
    }

    pub fn is_read(&self) -> bool {
        self.is(AboutVerb::Help)
            || self.is(ForeignVerb::DryRun)
            || !self.is_a_change() && self.unknown().is_none()
    }

    /// The `compose down` that follows a `compose wait --down-project`.
    pub fn implied_down(&self) -> Option<Self> {
        if !self.is(ForeignVerb::ComposeWait) || !self.flags.has(Flag::DownProject) {
            return None;
        }
        let mut down = self.sibling(RemoveVerb::ComposeDown);
        down.flags.switch(Flag::RemoveOrphans);
        Some(down)
    }

    /// The part of it whose effect the table does not tell.
    pub fn unknown(&self) -> Option<String> {
        if self.is(ForeignVerb::Unknown) {
            let is_flagged = self.operand(0).starts_with('-');
            let words = self
                .operands
                .iter()
                .take_while(|it| is_flagged || !it.starts_with('-'));
            return Some(format!("docker {}", quote(words.take(2))));
        }
        let flags = Vec::from_iter(self.compose.strangers().chain(self.flags.strangers()));
        (!flags.is_empty()).then(|| flags.join(" "))
    }

    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    /// The services that a compose command names. What follows that of `run` is its program.
    pub fn services(&self) -> &[String] {
        match self.verb.operands {
            Operands::ThenCommand(_) => self.operands.get(..1).unwrap_or_default(),
            Operands::Between(..) => &self.operands,
        }
    }

    /// The arguments for the docker CLI.
    pub fn argv(&self) -> Vec<String> {
        if self.is(ForeignVerb::Unknown) {
            return self.operands.clone();
        }
        let mut name = self.verb.name().split(' ').map(str::to_owned);
        let mut argv: Vec<String> = name
            .next()
            .into_iter()
            .chain(self.compose.words())
            .chain(name)
            .collect();
        argv.extend(self.flags.words());
        let exposed = match self.verb.operands {
            Operands::Between(..) => usize::MAX,
            Operands::ThenCommand(_) => 1,
        };
        let mut operands = self.operands.iter().take(exposed);
        if operands.any(|operand| operand.starts_with('-')) {
            argv.push("--".into());
        }
        argv.extend(self.operands.iter().cloned());
        argv
    }

    /// The command as a line that can be run again.
    pub fn line(&self) -> String {
        format!("docker {}", quote(self.argv()))
    }
}

/// Moves `--help` and `--dry-run` from before a compose verb to that verb, whose own `--help` overrules.
fn inherit_flags(compose: &mut Flags, flags: &mut Flags, verb: &Verb) -> Result<(), ParseError> {
    let dry_runs = compose
        .settings(Flag::DryRun)
        .chain(flags.settings(Flag::DryRun));
    let dry_runs = Vec::from_iter(dry_runs);
    if dry_runs.contains(&true) && dry_runs.contains(&false) {
        return Err("--dry-run is turned both on and off; give it once".into());
    }
    if compose.has(Flag::DryRun) && verb.is_compose() {
        flags.switch(Flag::DryRun);
    }
    if compose.has(Flag::Help) && flags.settings(Flag::Help).next().is_none() {
        flags.switch(Flag::Help);
    }
    compose.remove(&[Flag::Help, Flag::DryRun]);
    Ok(())
}

/// Later than this, `--help` could be the argument of a container's program.
fn asks_for_help(words: &[String]) -> bool {
    let nests = words
        .first()
        .is_some_and(|it| ["buildx", "compose", "trust"].contains(&it.as_str()));
    matches!(words, [verb @ .., last] if last == "--help"
        && verb.len() <= 2 + usize::from(nests)
        && !verb.iter().any(|word| word.starts_with('-')))
}

fn find_verb(words: &[String]) -> Result<(&'static Verb, &[String]), ParseError> {
    let by_words = |count: usize| {
        let (name, rest) = words.split_at_checked(count)?;
        // Before a verb, `-v` is one of docker's global flags.
        let has_verb_after = rest.iter().any(|word| !word.starts_with('-'));
        if has_verb_after && name.first()?.starts_with('-') {
            return None;
        }
        let is_split_so = name.iter().all(|word| !word.contains(' '));
        let is_typed = |verb: &&Verb| is_split_so && verb.can_be_typed();
        Some((Verb::named(&name.join(" ")).filter(is_typed)?, rest))
    };
    if let Some(found) = [3, 2, 1].into_iter().find_map(by_words) {
        return Ok(found);
    }
    let spellings = || VERBS.iter().flat_map(Verb::spellings);
    let first = words.first().map_or("", String::as_str);
    let is_group = spellings().any(|name| {
        name.split_once(' ')
            .is_some_and(|(group, _)| group == first)
    });
    let after_group = words.get(usize::from(is_group)..).unwrap_or_default();
    if after_group.len() <= 1 && after_group.iter().all(|it| it == "--help" || it == "-h") {
        return Ok((Route::from(AboutVerb::Help).verb(), &[]));
    }
    if first.starts_with('-') {
        return Err(ParseError::Refused(format!(
            "docker's global flags, such as {first}, are not accepted; to reach another engine, pass it as the host"
        )));
    }
    let typed = words
        .iter()
        .take(1 + usize::from(is_group))
        .cloned()
        .collect::<Vec<_>>()
        .join(" ");
    Err(instead::rejection(&typed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Invocation, String> {
        Invocation::parse(&shell_words::split(line).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn rebuilds_each_spelling_in_one_form() {
        for (typed, rebuilt) in [
            (
                "docker container ls -aqf name=web -n=3",
                "docker ps --all --quiet --filter=name=web --last=3",
            ),
            (
                "docker logs web -tn5 --since 1h",
                "docker logs --timestamps --tail=5 --since=1h web",
            ),
            (
                "docker-compose -f a.yml -fb.yml logs -f",
                "docker compose --file=a.yml --file=b.yml logs --follow",
            ),
            (
                "docker run -l --help --net x img rm -f --help",
                "docker run --label=--help --network=x img rm -f --help",
            ),
            ("docker compose -f a.yml", "docker help"),
            ("docker rm -f -- x --help", "docker rm --force -- x --help"),
        ] {
            assert_eq!(parse(typed).unwrap().line(), rebuilt);
        }
    }

    #[test]
    fn every_flag_of_every_verb_survives_a_round_trip() {
        for verb in VERBS.iter().filter(|verb| verb.can_be_typed()) {
            for spec in verb.flag_specs() {
                let value = if spec.takes_value { " --x" } else { "" };
                let (Operands::Between(least, _) | Operands::ThenCommand(least)) = verb.operands;
                let line = format!(
                    "docker {} --{}{value}{}",
                    verb.name(),
                    spec.name(),
                    " a".repeat(least)
                );
                let first = parse(&line).unwrap();
                let second = parse(&first.line()).unwrap();
                assert!(first.flags.has_named(spec.name()), "{line}");
                assert_eq!(
                    (first.flags, first.operands),
                    (second.flags, second.operands),
                    "{line}"
                );
            }
        }
    }

    #[test]
    fn every_flag_that_code_asks_for_is_in_the_table() {
        let specs = VERBS.iter().flat_map(Verb::flag_specs);
        let specs = Vec::from_iter(
            specs
                .chain(FlagSpec::list(&[table::COMPOSE_GLOBAL]))
                .chain(Globals::specs()),
        );
        for flag in <Flag as strum::VariantNames>::VARIANTS {
            assert!(specs.iter().any(|spec| spec.name() == *flag), "{flag}");
        }
    }

    #[test]
    fn no_spelling_belongs_to_two_verbs() {
        for verb in VERBS {
            assert!(
                verb.spellings()
                    .all(|name| Verb::named(name).unwrap().name() == verb.name()),
                "{}",
                verb.name()
            );
        }
    }

    #[test]
    fn the_last_switch_wins() {
        assert!(
            parse("docker run --privileged=false --privileged i")
                .unwrap()
                .flags
                .has(Flag::Privileged)
        );
        assert_eq!(
            parse("docker rm --help --help=false x").unwrap().route(),
            RemoveVerb::Containers.into()
        );
    }

    #[test]
    fn help_and_dry_run_count_before_and_after_a_compose_verb() {
        let down = Route::from(RemoveVerb::ComposeDown);
        for (line, route) in [
            ("docker compose --dry-run down", ForeignVerb::DryRun.into()),
            ("docker compose down --dry-run=false", down),
            ("docker compose --help down", AboutVerb::Help.into()),
            ("docker compose --help down --help=false", down),
            (
                "docker compose exec web rm --dry-run",
                RunVerb::ComposeExec.into(),
            ),
        ] {
            assert_eq!(parse(line).unwrap().route(), route, "{line}");
        }
    }

    #[test]
    fn mistakes_get_the_nearest_thing() {
        assert!(
            parse("docker lgos x")
                .unwrap_err()
                .contains("did you mean logs?")
        );
        for (line, hint) in [
            ("docker compose watch", "use docker compose up"),
            ("docker container attach db", "use docker logs"),
            ("docker login", "the user can run it"),
            ("docker node promote", "docker help"),
        ] {
            assert!(parse(line).unwrap_err().contains(hint), "{line}");
        }
        assert!(
            parse("docker logs --tial 5 x")
                .unwrap_err()
                .contains("did you mean --tail?")
        );
    }
}
