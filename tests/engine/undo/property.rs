//! Property test: container commands, edits on the host and undos run in random order.
//!
//! Every version of a file that a command replaces must be in the trash, and an undo must ask
//! first.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::trash_directory;
use crate::support::{BUSYBOX, Case, Lab, decline, tools, yes};

const ACTIONS: usize = 70;
const SINGLE_FILES: [&str; 3] = ["notes.txt", "src/a.py", "src/b.py"];
/// Files that are restored together, each group with the name that a prompt gives it.
const GROUPS: [(&str, &[&str]); 3] = [
    ("dev.db", &["dev.db", "dev.db-wal"]),
    ("pg", &["pg/base/1", "pg/base/2"]),
    (".git", &[".git/refs/heads/main", ".git/packed-refs"]),
];

/// The content of each file, by path. No two versions have the same content.
type Tree = BTreeMap<&'static str, String>;

#[derive(Clone, Debug)]
struct Edit {
    path: &'static str,
    deletes: bool,
}

#[derive(Clone, Debug)]
enum Action {
    InContainer(Vec<Edit>),
    OnHost(Vec<Edit>),
    Undo {
        /// Picks one of the undo commands that were offered. `None` is a plain `docker undo`.
        step: Option<Index>,
        path: Option<&'static str>,
        agrees: bool,
    },
}

fn paths() -> Vec<&'static str> {
    let in_groups = GROUPS.iter().flat_map(|(_, files)| files.iter().copied());
    in_groups.chain(SINGLE_FILES).collect()
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let edits = |most| {
        let edit = (select(paths()), prop::bool::weighted(0.4));
        prop::collection::vec(
            edit.prop_map(|(path, deletes)| Edit { path, deletes }),
            1..most,
        )
    };
    let undo = (
        prop::option::weighted(0.4, any::<Index>()),
        prop::option::weighted(0.5, select(paths())),
        any::<bool>(),
    );
    let one = prop_oneof![
        3 => edits(5).prop_map(Action::InContainer),
        2 => edits(3).prop_map(Action::OnHost),
        4 => undo.prop_map(|(step, path, agrees)| Action::Undo { step, path, agrees }),
    ];
    prop::collection::vec(one, ACTIONS)
}

fn script(number: usize, edits: &[Edit]) -> String {
    let line = |Edit { path, deletes }: &Edit| {
        if *deletes {
            format!("rm -f {path}\n")
        } else {
            format!("echo version-{number}-of-{path} > {path}\n")
        }
    };
    edits.iter().map(line).collect()
}

fn tree(case: &Case) -> Tree {
    let read = |path| Some((path, fs::read_to_string(case.dir().join(path)).ok()?));
    paths().into_iter().filter_map(read).collect()
}

fn versions_in_trash(case: &Case) -> String {
    let trash = trash_directory(case).display().to_string();
    let export = format!("{} trash $id --export .", tools::dtool().display());
    case.sh(&format!(
        "for id in $(ls {trash} | grep '^[0-9]'); do {export}; done | tar -xiO"
    ))
    .stdout
}

fn undo_of_last_backup(case: &Case) -> String {
    let id = fs::read_to_string(trash_directory(case).join("last"));
    format!("docker undo {}", id.unwrap())
}

/// Returns a command that runs the script in a container. The container exits with the script, so
/// an undo has no server to restart.
fn run_in_container(script: &str) -> String {
    format!("docker run --rm -i --network none -v .:/app -w /app {BUSYBOX} sh <<'END'\n{script}END")
}

/// Returns the name that a prompt uses for a file: that of its group, or else its path.
fn name_in_prompt(path: &'static str) -> &'static str {
    let group = GROUPS.iter().find(|(_, files)| files.contains(&path));
    group.map_or(path, |(name, _)| name)
}

/// Checks that the trash holds the content of each file, given as its path and content.
fn assert_backed_up(case: &Case, files: &[(&&str, &String)], context: &str) {
    let backups = versions_in_trash(case);
    for (_, text) in files {
        assert!(backups.contains(*text), "no copy of {text} after {context}");
    }
}

/// Checks that the files of each group are together as they were in one of the earlier `states`.
fn assert_groups_are_consistent(states: &[Tree], after: &Tree, context: &str) {
    for (name, files) in GROUPS {
        let is_alike = |state: &Tree| files.iter().all(|file| state.get(file) == after.get(file));
        assert!(
            states.iter().any(is_alike),
            "{name} is a mixture after {context}"
        );
    }
}

#[test]
fn no_version_of_a_file_is_lost_without_approval_or_a_backup() {
    let case = Lab::shared().case();
    for path in paths().into_iter().chain(["pg/PG_VERSION", ".git/HEAD"]) {
        case.write(path, format!("first-version-of-{path}\n"));
    }
    case.write_policy("version = 1\n[verbs]\nallow = ['exec']");
    let mut mcp = case.mcp();
    let mut states = vec![tree(&case)];
    let mut offers = Vec::new();
    let mut outcomes = BTreeSet::new();
    let actions = actions()
        .new_tree(&mut TestRunner::deterministic())
        .unwrap();
    for (number, next) in actions.current().into_iter().enumerate() {
        let before = tree(&case);
        let answer = match &next {
            Action::OnHost(edits) => {
                case.sh(&script(number, edits)).assert_status(0);
                states.push(tree(&case));
                continue;
            }
            Action::InContainer(edits) => {
                mcp.bash_answering(&run_in_container(&script(number, edits)), |_| yes())
            }
            Action::Undo { step, path, agrees } => {
                let line = match step.filter(|_| !offers.is_empty()) {
                    Some(step) => format!("{} {}", step.get(&offers), path.unwrap_or_default()),
                    None => "docker undo".into(),
                };
                mcp.bash_answering(&line, |_| if *agrees { yes() } else { decline() })
            }
        };
        let after = tree(&case);
        let context = format!(
            "move {number}: {next:?}\n{}\n{before:#?}\n{after:#?}",
            answer.text
        );
        let gone: Vec<_> = before
            .iter()
            .filter(|(path, text)| after.get(*path) != Some(text))
            .collect();
        if !gone.is_empty() {
            assert_backed_up(&case, &gone, &context);
            offers.push(undo_of_last_backup(&case));
        }
        if let Action::Undo { agrees, .. } = next {
            let shown: String = answer
                .questions
                .iter()
                .map(|asked| &*asked.message)
                .collect();
            for (path, _) in &gone {
                // A database goes back to its checkpoint without a question.
                let is_database = path.starts_with("dev.db") || path.starts_with("pg/");
                assert!(
                    is_database || (agrees && shown.contains(name_in_prompt(path))),
                    "{path} went unasked in {context}"
                );
            }
            assert_groups_are_consistent(&states, &after, &context);
            assert!(!answer.text.contains("is not restored"), "{context}");
            outcomes.insert((after != before, !gone.is_empty(), !shown.is_empty()));
        }
        states.push(after);
    }
    // Each is whether the directory changed, whether content was replaced, and whether the undo
    // asked.
    for outcome in [
        (true, false, false),
        (true, true, true),
        (false, false, true),
    ] {
        assert!(outcomes.contains(&outcome), "no undo ended in {outcome:?}");
    }
}
