//! Checks programs that dtool does not understand.
//!
//! Each counts as a write. It counts as destructive if it matches a known way to drop a database
//! or to wipe a mounted directory.

use std::sync::LazyLock;

use regex::Regex;

use super::classifier::base_name;
use super::options::{has_option_prefix, has_short_option, list_contains};
use super::secrets::paths_overlap;
use super::{Classifier, ExecRisk, Stdin};

/// The commands of database tools and web frameworks that drop or empty a database, such as
/// `dropdb`, `rails db:reset` and `manage.py flush`. It is matched against the argv joined by
/// spaces. `\x22` is a double quote.
const RESET_COMMAND_PATTERN: &str = r"(?x) (?:^|[\s/'\x22])(?:
      (?:dropdb|dropuser|pg_resetwal)\s
    | (?:mysqladmin|mariadb-admin|dbmate|migrate)\s(?:.*\s)?drop\b
    | pg_restore\s(?:.*\s)?(?:--clean|-[a-zA-Z]*c[a-zA-Z]*)(?:\s|$)
    | mongorestore\s.*--drop
    | db[:-](?:drop|reset|purge|wipe|truncate_all|schema:load|seed:replant|migrate:reset|migrate:undo:all)\b
    | migrate:(?:fresh|reset|refresh)\b | migrate:rollback\s+--all | schema:drop\b | ecto\.(?:drop|reset)\b
    | (?:manage\.py|django-admin|django)\s+(?:flush|reset_db|reset_schema|migrate\s+\S+\s+zero)\b
    | (?:migrate|database|db)\s+(?:reset|drop)\b | goose\s(?:.*\s)?reset\b | --force-reset | --accept-data-loss
    | downgrade\s+base\b | (?:flyway|atlas\s+schema)\s(?:.*\s)?clean\b | drop-?[aA]ll\b
    | doctrine:(?:database:drop|schema:drop|fixtures:load)\b)";
/// Code that does the same: SQL that drops or that has no `WHERE`, Redis flushes, and calls such as
/// `drop_all`, `users.drop()` and `deleteMany({})`.
const DESTRUCTIVE_CODE_PATTERN: &str = r"(?xi) \b(?:
      drop\s+(?:table|database|schema|owned|keyspace)\b | truncate\s+(?:table\b|\w+\s*(?:[;'\x22]|cascade|restart))
    | delete\s+from\s+[\w.`]+\s*(?:[;'\x22)]|$) | update\s+[\w.`]+\s+set\s+\w+\s*=\s*\w+\s*[;'\x22]
    | flushall\b | flushdb\b | drop_?database\b | drop_all\b | (?:delete|destroy)_all\b
    | \w+\.drop\(\) | deleteMany\(\s*(?:\{\s*\})?\s*\) | all\(\)\.delete\(\))";
/// Directories that programs fill again by themselves.
const CACHE_DIRS: &str =
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .cache node_modules .next";
/// The stdin of these programs is data to store, not code to run.
const COPYING_PROGRAMS: &str = "tee dd cp tar";

static RESET_COMMAND: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(RESET_COMMAND_PATTERN).ok());
static DESTRUCTIVE_CODE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(DESTRUCTIVE_CODE_PATTERN).ok());

/// Returns the text from the first match to the end of its line.
///
/// If the pattern failed to compile, any text matches, which errs on the safe side.
fn find_match<'a>(pattern: Option<&Regex>, text: &'a str) -> Option<&'a str> {
    let start = match pattern {
        Some(pattern) => pattern.find(text)?.start(),
        None => 0,
    };
    text.get(start..)?.trim_start().lines().next()
}

/// Returns the first code in `text` that destroys data, with the rest of its line.
pub fn find_destructive_code(text: &str) -> Option<&str> {
    find_match(DESTRUCTIVE_CODE.as_ref(), text)
}

impl Classifier<'_> {
    /// Counts the program as a write, and searches its argv, stdin and script for destruction.
    pub(super) fn check_unknown_program(&mut self, argv: &[String], stdin: &Stdin) {
        self.raise(ExecRisk::MayWrite);
        let line = argv.join(" ");
        let program = argv.first().map_or("", String::as_str);
        let arguments = argv.get(1..).unwrap_or_default();
        if find_match(RESET_COMMAND.as_ref(), &line).is_some() {
            self.calls_database = true;
            self.record_destructive(&line);
        } else if self.wipes_mounted_data(base_name(program), arguments) {
            self.record_destructive(&line);
        }

        self.check_for_destructive_code(&line);
        // Only the outermost program's stdin is taken for code. A NUL means binary data, such as
        // an archive.
        if let Some(input) = self.read_short_script(stdin)
            && self.nesting == 0
            && !input.contains('\0')
            && !list_contains(COPYING_PROGRAMS, program)
        {
            self.check_for_destructive_code(&input);
        }

        if program.ends_with(".sh")
            && program.contains('/')
            && let Some(script) = self.read_short_script(&Stdin::Inside(program.into()))
        {
            self.check_script(&script, stdin);
        }
    }

    fn check_for_destructive_code(&mut self, text: &str) {
        if let Some(code) = find_destructive_code(text) {
            self.calls_database = true;
            self.record_destructive(code);
        }
    }

    /// Whether the command deletes files in bulk from a mount, whose data outlives the container.
    fn wipes_mounted_data(&self, name: &str, arguments: &[String]) -> bool {
        bulk_deletion_targets(name, arguments)
            .into_iter()
            .any(|target| {
                let path = self.resolve_path(target);
                let is_cache = path
                    .iter()
                    .any(|component| list_contains(CACHE_DIRS, &component.to_string_lossy()));
                !is_cache
                    && self
                        .environment
                        .mounts
                        .iter()
                        .any(|mount| paths_overlap(&path, mount))
            })
    }
}

/// Returns the paths under which `rm`, `find` or `rsync` would delete files in bulk.
fn bulk_deletion_targets<'a>(name: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let words = arguments.iter().map(String::as_str);
    let has = |wanted: &str| arguments.iter().any(|word| word == wanted);
    match name {
        "rm" => {
            let is_recursive = has_short_option(arguments, &['r', 'R']) || has("--recursive");
            words
                .filter(|word| !word.starts_with('-'))
                .filter(|path| is_recursive || path.ends_with('*'))
                .collect()
        }
        "find" if has("-delete") || has("rm") => {
            let names_cache = |word: &String| list_contains(CACHE_DIRS, word) || word == "*.pyc";
            if arguments.iter().any(names_cache) {
                return Vec::new();
            }
            let roots: Vec<&str> = words.take_while(|word| !word.starts_with('-')).collect();
            if roots.is_empty() { vec!["."] } else { roots }
        }
        "rsync" if has_option_prefix(arguments, "--del") => {
            let destination = arguments.last().map(String::as_str);
            destination.into_iter().collect()
        }
        _ => Vec::new(),
    }
}
