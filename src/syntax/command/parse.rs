//! Parses an argv into an [`Invocation`]: finds the verb, reads its flags, and checks the result.

use super::flag_parser::parse_flags;
use super::table::{COMPOSE_GLOBAL, COMPOSE_INHERITED};
use super::unsupported::unsupported_command;
use super::{Flag, FlagSpec, Flags, Invocation, MetaVerb, Operands, OtherVerb, Route, VERBS, Verb};
use crate::syntax::ParseError;

/// The limit for the value of `--format`.
const MAX_TEMPLATE_BYTES: usize = 4096;
/// The longest verbs have this many words, such as `buildx imagetools inspect`.
const MAX_VERB_WORDS: usize = 3;

/// Answers questions about verbs and flags that the installed docker has and the table lacks.
pub trait InstalledDocker {
    /// Whether these words start with one of its commands.
    fn has_verb(&self, words: &[String]) -> bool;
    /// Whether the flag takes a value. `None` means that the verb has no such flag.
    fn takes_value(&self, verb: &str, flag: &str) -> Option<bool>;
}

/// A verb as it was found at the start of a command's words.
struct FoundVerb<'a> {
    verb: &'static Verb,
    /// The words that name the verb, which may be an alias.
    spelling: &'a [String],
    arguments: &'a [String],
}

impl Invocation {
    /// Parses an argv that starts with `docker` or `docker-compose`.
    ///
    /// Fails on any verb or flag that is not in the table.
    pub fn parse(argv: &[String]) -> Result<Self, ParseError> {
        Self::parse_with(argv, None)
    }

    /// Like [`Self::parse`], but also accepts the verbs and flags that `installed` has.
    pub fn parse_with(
        argv: &[String],
        installed: Option<&dyn InstalledDocker>,
    ) -> Result<Self, ParseError> {
        let typed = words_after_docker(argv);
        let (mut compose, words) = split_off_compose_flags(&typed, installed)?;
        let found = match (find_verb(&words), installed) {
            (Ok(found), _) => found,
            (Err(error), None) => return Err(error),
            (Err(_), Some(_)) if asks_for_help(&words) => return Ok(Self::new(MetaVerb::Help)),
            (Err(_), Some(installed)) if installed.has_verb(&words) => {
                return Ok(Self {
                    operands: typed,
                    ..Self::new(OtherVerb::Unknown)
                });
            }
            // docker does not have the verb either, so it is a mistake.
            (Err(error), Some(_)) => return Err(ParseError::usage(error.to_string())),
        };

        let verb = found.verb;
        let spelling = found.spelling.join(" ");
        let is_interspersed = matches!(verb.operands, Operands::Between(..));
        let lookup = |flag: &str| installed?.takes_value(&spelling, flag);
        let mut parsed = parse_flags(
            &verb.flag_specs(),
            found.arguments,
            is_interspersed,
            &lookup,
        )
        .map_err(|message| ParseError::Usage(format!("docker {}: {message}", verb.name())))?;
        inherit_compose_flags(&mut compose, &mut parsed.flags, verb)?;
        // `docker compose -f FILE` with no verb asks for help, which has no project.
        if !verb.is_compose() {
            compose = Flags::default();
        }

        let invocation = Self {
            verb,
            compose,
            flags: parsed.flags,
            operands: parsed.operands,
        };
        invocation.check_operand_count()?;
        invocation.check_flags()?;
        Ok(invocation)
    }

    fn check_operand_count(&self) -> Result<(), ParseError> {
        if self.flags.has(Flag::Help) {
            return Ok(());
        }
        let (min, max) = match self.verb.operands {
            Operands::Between(min, max) => (min, max),
            Operands::ThenCommand(min) => (min, usize::MAX),
        };
        let name = self.verb.name();
        if self.operands.len() < min {
            return Err(ParseError::Usage(format!(
                "docker {name} needs at least {min} argument(s); see docker {name} --help"
            )));
        }
        if self.operands.len() > max {
            return Err(ParseError::Usage(format!(
                "docker {name} takes at most {max} argument(s); see docker {name} --help"
            )));
        }
        Ok(())
    }

    fn check_flags(&self) -> Result<(), ParseError> {
        if self.flags.has(Flag::DryRun) && self.flags.has(Flag::Output) {
            return Err(ParseError::usage(
                "compose writes the file of --output even with --dry-run; leave one of them out",
            ));
        }
        let mut templates = self.flags.values(Flag::Format);
        if templates.any(|template| template.len() > MAX_TEMPLATE_BYTES) {
            return Err(ParseError::Refused(format!(
                "the template is longer than the limit of {MAX_TEMPLATE_BYTES} bytes"
            )));
        }
        Ok(())
    }
}

/// Drops the program's name, and treats `docker-compose` as `docker compose`.
fn words_after_docker(argv: &[String]) -> Vec<String> {
    match argv {
        [program, rest @ ..] if program == "docker-compose" => {
            [&["compose".to_owned()], rest].concat()
        }
        [_, rest @ ..] => rest.to_vec(),
        [] => Vec::new(),
    }
}

/// Returns the flags between `compose` and its verb, and the words without those flags.
fn split_off_compose_flags(
    words: &[String],
    installed: Option<&dyn InstalledDocker>,
) -> Result<(Flags, Vec<String>), ParseError> {
    let arguments = match words {
        // The table has `compose --version` and `compose -v` as verbs.
        [first, rest @ ..] if first == "compose" && rest != ["--version"] && rest != ["-v"] => rest,
        _ => return Ok((Flags::default(), words.to_vec())),
    };
    let specs = FlagSpec::parse_lists(&[COMPOSE_GLOBAL, COMPOSE_INHERITED]);
    let lookup = |flag: &str| installed?.takes_value("compose", flag);
    let parsed = parse_flags(&specs, arguments, false, &lookup)
        .map_err(|message| ParseError::Usage(format!("docker compose: {message}")))?;
    let words = [vec!["compose".into()], parsed.operands].concat();
    Ok((parsed.flags, words))
}

/// Moves `--help` and `--dry-run` from before a compose verb to that verb's flags.
///
/// The verb's own `--help` takes precedence. Fails if `--dry-run` is given as both true and false.
fn inherit_compose_flags(
    compose: &mut Flags,
    flags: &mut Flags,
    verb: &Verb,
) -> Result<(), ParseError> {
    let dry_run_values: Vec<bool> = compose
        .switch_values(Flag::DryRun)
        .chain(flags.switch_values(Flag::DryRun))
        .collect();
    if dry_run_values.contains(&true) && dry_run_values.contains(&false) {
        return Err(ParseError::refused(
            "--dry-run is turned both on and off; give it once",
        ));
    }
    if compose.has(Flag::DryRun) && verb.is_compose() {
        flags.switch(Flag::DryRun);
    }
    if compose.has(Flag::Help) && flags.switch_values(Flag::Help).next().is_none() {
        flags.switch(Flag::Help);
    }
    compose.remove(&[Flag::Help, Flag::DryRun]);
    Ok(())
}

/// Whether the words are an unknown verb directly followed by `--help`.
///
/// After more words than a verb can have, `--help` could belong to a container's program.
fn asks_for_help(words: &[String]) -> bool {
    let Some((last, verb_words)) = words.split_last() else {
        return false;
    };
    let max_verb_words = match verb_words.first().map(String::as_str) {
        Some("buildx" | "compose" | "trust") => MAX_VERB_WORDS,
        _ => 2,
    };
    last == "--help"
        && verb_words.len() <= max_verb_words
        && !verb_words.iter().any(|word| word.starts_with('-'))
}

/// Finds the longest verb that the words start with. `docker` or a group alone asks for help.
fn find_verb(words: &[String]) -> Result<FoundVerb<'_>, ParseError> {
    for word_count in (1..=MAX_VERB_WORDS).rev() {
        if let Some(found) = match_verb(words, word_count) {
            return Ok(found);
        }
    }

    let first = words.first().map_or("", String::as_str);
    let group_words = if is_group(first) { 1 } else { 0 };
    let is_help = match words.get(group_words..).unwrap_or_default() {
        [] => true,
        [word] => word == "--help" || word == "-h",
        _ => false,
    };
    if is_help {
        return Ok(FoundVerb {
            verb: Route::from(MetaVerb::Help).verb(),
            spelling: words,
            arguments: &[],
        });
    }
    if first.starts_with('-') {
        return Err(ParseError::Refused(format!(
            "docker's global flags, such as {first}, are not accepted; to reach another engine, pass it as the host"
        )));
    }
    let typed_verb = words.get(..=group_words).unwrap_or(words).join(" ");
    Err(unsupported_command(&typed_verb))
}

/// Returns the verb that is spelled by exactly the first `word_count` words, if there is one.
fn match_verb(words: &[String], word_count: usize) -> Option<FoundVerb<'_>> {
    let (spelling, arguments) = words.split_at_checked(word_count)?;
    // `-v` alone is a verb in the table, but before another verb it is a global flag.
    let has_verb_after = arguments.iter().any(|word| !word.starts_with('-'));
    if has_verb_after && spelling.first()?.starts_with('-') {
        return None;
    }
    // docker does not take `'volume ls'` for two words.
    if spelling.iter().any(|word| word.contains(' ')) {
        return None;
    }
    let verb = Verb::named(&spelling.join(" ")).filter(|verb| verb.can_be_typed())?;
    Some(FoundVerb {
        verb,
        spelling,
        arguments,
    })
}

/// Whether the word names a group of verbs, such as `volume` or `compose`.
fn is_group(word: &str) -> bool {
    VERBS
        .iter()
        .flat_map(Verb::spellings)
        .filter_map(|spelling| spelling.split_once(' '))
        .any(|(group, _)| group == word)
}
