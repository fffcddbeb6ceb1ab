//! Programs that dtool cannot judge. They count as a change, and some as plainly destructive.

use std::sync::LazyLock;

use regex::Regex;

use super::options::{has_letter, is_among};
use super::secrets::overlap;
use super::{Examiner, ExecRisk, Stdin};

/// The commands with which tools drop or empty a database. They are sought in the joined words.
const RESETS: &str = r"(?x) (?:^|[\s/'\x22])(?:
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
/// What code in any language says when it does the same.
const PHRASES: &str = r"(?xi) \b(?:
      drop\s+(?:table|database|schema|owned|keyspace)\b | truncate\s+(?:table\b|\w+\s*(?:[;'\x22]|cascade|restart))
    | delete\s+from\s+[\w.`]+\s*(?:[;'\x22)]|$) | update\s+[\w.`]+\s+set\s+\w+\s*=\s*\w+\s*[;'\x22]
    | flushall\b | flushdb\b | drop_?database\b | drop_all\b | (?:delete|destroy)_all\b
    | \w+\.drop\(\) | deleteMany\(\s*(?:\{\s*\})?\s*\) | all\(\)\.delete\(\))";
/// Folders that a program fills again by itself.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .cache node_modules .next";

static PATTERNS: LazyLock<[Option<Regex>; 2]> =
    LazyLock::new(|| [RESETS, PHRASES].map(|it| Regex::new(it).ok()));

/// Without its pattern, anything counts.
fn find<'a>(pattern: &Option<Regex>, text: &'a str) -> Option<&'a str> {
    let start = match pattern {
        Some(pattern) => pattern.find(text)?.start(),
        None => 0,
    };
    text.get(start..)?.trim_start().lines().next()
}

/// The first phrase in a text that destroys, with the rest of its line.
pub fn phrase(text: &str) -> Option<&str> {
    find(&PATTERNS[1], text)
}

impl Examiner<'_> {
    pub(super) fn unknown(&mut self, words: &[String], feed: &Stdin) {
        self.raise(ExecRisk::MayWrite);
        let (line, name) = (words.join(" "), words.first().map_or("", String::as_str));
        let arguments = words.get(1..).unwrap_or_default();
        if find(&PATTERNS[0], &line).is_some() {
            self.calls_database = true;
            self.destroys(&line);
        } else if self.erases_data(name.rsplit('/').next().unwrap_or_default(), arguments) {
            self.destroys(&line);
        }
        // Only a program's own input is taken for code, and not a script's. An archive is none.
        let input = self.short_text(feed).filter(|it| {
            self.nesting == 0 && !it.contains('\0') && !is_among("tee dd cp tar", name)
        });
        for found in [Some(line), input]
            .iter()
            .flatten()
            .filter_map(|it| phrase(it))
        {
            self.calls_database = true;
            self.destroys(found);
        }
        if name.ends_with(".sh")
            && name.contains('/')
            && let Some(text) = self.short_text(&Stdin::Inside(name.into()))
        {
            self.script(&text, feed);
        }
    }

    /// Whether it deletes a folder's whole content where that outlives the container.
    fn erases_data(&self, name: &str, arguments: &[String]) -> bool {
        let has = |word: &str| arguments.iter().any(|it| it == word);
        let mut paths: Vec<&String> = match name {
            "rm" => {
                let is_deep = has_letter(arguments, &['r', 'R']) || has("--recursive");
                let operands = arguments.iter().filter(|word| !word.starts_with('-'));
                operands
                    .filter(|word| is_deep || word.ends_with('*'))
                    .collect()
            }
            "find" if has("-delete") || has("rm") => arguments
                .iter()
                .take_while(|it| !it.starts_with('-'))
                .collect(),
            "rsync" if arguments.iter().any(|it| it.starts_with("--del")) => {
                Vec::from_iter(arguments.last())
            }
            _ => return false,
        };
        let here = ".".to_owned();
        paths.extend((name == "find" && paths.is_empty()).then_some(&here));
        let names_a_cache = name == "find"
            && arguments
                .iter()
                .any(|it| is_among(CACHES, it) || it == "*.pyc");
        paths.into_iter().map(|word| self.path(word)).any(|path| {
            let is_cache = names_a_cache
                || path
                    .iter()
                    .any(|it| is_among(CACHES, &it.to_string_lossy()));
            !is_cache
                && self
                    .interior
                    .mounts
                    .iter()
                    .any(|mount| overlap(&path, mount))
        })
    }
}
