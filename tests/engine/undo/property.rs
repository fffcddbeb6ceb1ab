//! Container steps, edits on the host and undos in any order: no version of a file goes without a yes or a copy.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{trash_of, way_back};
use crate::support::{BUSYBOX, Case, Lab, decline, yes};

const MOVES: usize = 70;
const LONE_FILES: [&str; 3] = ["notes.txt", "src/a.py", "src/b.py"];
/// Each with the name that a question gives it.
const SETS: [(&str, &[&str]); 3] = [
    ("dev.db", &["dev.db", "dev.db-wal"]),
    ("pg", &["pg/base/1", "pg/base/2"]),
    (".git", &[".git/refs/heads/main", ".git/packed-refs"]),
];

/// By path. No two versions have the same text.
type Tree = BTreeMap<&'static str, String>;

#[derive(Clone, Debug)]
struct Edit {
    path: &'static str,
    deletes: bool,
}

#[derive(Clone, Debug)]
enum Move {
    InContainer(Vec<Edit>),
    OnHost(Vec<Edit>),
    Undo {
        /// Among the undo commands that were offered, or else the bare one.
        step: Option<Index>,
        path: Option<&'static str>,
        agrees: bool,
    },
}

fn paths() -> Vec<&'static str> {
    let in_sets = SETS.iter().flat_map(|(_, files)| files.iter().copied());
    in_sets.chain(LONE_FILES).collect()
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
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
        3 => edits(5).prop_map(Move::InContainer),
        2 => edits(3).prop_map(Move::OnHost),
        4 => undo.prop_map(|(step, path, agrees)| Move::Undo { step, path, agrees }),
    ];
    prop::collection::vec(one, MOVES)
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
    let trash = trash_of(case);
    let packs = format!("{}/[0-9]*/*/*.tar.gz", trash.display());
    case.sh(&format!("cat {packs} | tar -xziO")).stdout
}

#[test]
fn no_version_of_a_file_goes_without_a_yes_or_a_copy() {
    let case = Lab::shared().case();
    for path in paths().into_iter().chain(["pg/PG_VERSION", ".git/HEAD"]) {
        case.write(path, format!("first-version-of-{path}\n"));
    }
    // The container only runs while a step does, so that it is no server to be restarted.
    let run_in_container = |script: &str| {
        format!(
            "docker run --rm -i --network none -v .:/app -w /app {BUSYBOX} sh <<'END'\n{script}END"
        )
    };
    case.write_policy("version = 1\n[verbs]\nallow = ['exec']");
    let mut mcp = case.mcp();
    let mut states = vec![tree(&case)];
    let mut offers = Vec::new();
    let mut outcomes = BTreeSet::new();
    let moves = moves().new_tree(&mut TestRunner::deterministic()).unwrap();
    for (number, next) in moves.current().into_iter().enumerate() {
        let before = tree(&case);
        let answer = match &next {
            Move::OnHost(edits) => {
                case.sh(&script(number, edits)).assert_status(0);
                states.push(tree(&case));
                continue;
            }
            Move::InContainer(edits) => {
                mcp.bash_answering(&run_in_container(&script(number, edits)), |_| yes())
            }
            Move::Undo { step, path, agrees } => {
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
        let gone = Vec::from_iter(
            before
                .iter()
                .filter(|(path, text)| after.get(*path) != Some(text)),
        );
        if !gone.is_empty() {
            let kept = versions_in_trash(&case);
            for (_, text) in &gone {
                assert!(kept.contains(*text), "no copy of {text} after {context}");
            }
            offers.push(way_back(&answer.text));
        }
        if let Move::Undo { agrees, .. } = next {
            let shown = String::from_iter(answer.questions.iter().map(|asked| &*asked.message));
            for (path, _) in &gone {
                let set = SETS.iter().find(|(_, files)| files.contains(path));
                let name = set.map_or(**path, |(name, _)| name);
                assert!(
                    agrees && shown.contains(name),
                    "{path} went unasked in {context}"
                );
            }
            for (name, files) in SETS {
                let is_alike =
                    |state: &Tree| files.iter().all(|file| state.get(file) == after.get(file));
                assert!(
                    states.iter().any(is_alike),
                    "{name} is a mixture after {context}"
                );
            }
            assert!(!answer.text.contains("is not restored"), "{context}");
            outcomes.insert((after != before, !gone.is_empty(), !shown.is_empty()));
        }
        states.push(after);
    }
    // Each is whether the folder changed, whether content was replaced, and whether the undo asked.
    for outcome in [
        (true, false, false),
        (true, true, true),
        (false, false, true),
    ] {
        assert!(outcomes.contains(&outcome), "no undo ended in {outcome:?}");
    }
}
