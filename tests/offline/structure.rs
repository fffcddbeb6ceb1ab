//! The shape of the source: which way imports run, and what the compiler refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

/// Each imports only from those before it.
const LAYERS: [&str; 14] = [
    "base",
    "text",
    "syntax",
    "effect",
    "gate",
    "trash",
    "engine",
    "answer",
    "diagnosis",
    "verbs",
    "session",
    "dockerize",
    "front",
    "fuzzing",
];

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each file under a folder of the project, by its path from there.
fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let top = project().join(folder);
    let entries = walkdir::WalkDir::new(&top).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    let read = |path: &Path| {
        (
            path.strip_prefix(&top).unwrap().into(),
            fs::read_to_string(path).unwrap(),
        )
    };
    files.map(|entry| read(entry.path())).collect()
}

/// The modules that a file names, as paths from the crate's root.
fn imports(file: &Path, text: &str) -> Vec<Vec<String>> {
    let mut own: Vec<String> = file
        .with_extension("")
        .iter()
        .map(|it| it.to_string_lossy().into())
        .collect();
    own.retain(|part| part != "mod");
    let path = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    // In a test module, `super` is the file itself.
    let (code, tests) = text.split_once("mod tests {").unwrap_or((text, ""));
    let mut found = Vec::new();
    for (text, depth) in [(code, 0), (tests, 1)] {
        for parts in path.captures_iter(text) {
            let rest = parts[2].split("::").skip(1);
            let ups = 1 + rest.clone().filter(|part| *part == "super").count() - depth;
            let start = if &parts[1] == "crate" {
                &[]
            } else {
                &own[..own.len() - ups]
            };
            let stem = start
                .iter()
                .map(String::as_str)
                .chain(rest.filter(|part| *part != "super"));
            for leaf in parts.get(3).map_or("", |it| it.as_str()).split(',') {
                let leaf = leaf.trim().split("::").filter(|part| !part.is_empty());
                found.push(stem.clone().chain(leaf).map(String::from).collect());
            }
        }
    }
    found.retain(|path: &Vec<String>| !path.is_empty());
    found
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let (mut faults, mut crossings) = (Vec::new(), 0);
    for (file, text) in files("src") {
        let top = file.iter().next().unwrap().to_str().unwrap();
        let Some(own) = rank(top) else {
            assert!(["lib.rs", "main.rs"].contains(&top), "{top} is in no layer");
            continue;
        };
        for import in imports(&file, &text) {
            // A name at the crate's root could hide where it comes from.
            match rank(&import[0]) {
                Some(other) if other <= own => crossings += usize::from(other < own),
                _ => faults.push(format!("{} uses {}", file.display(), import.join("::"))),
            }
        }
    }
    assert!(crossings > 500, "only {crossings} imports were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_families_of_verbs_form_no_ring() {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (file, text) in files("src/verbs") {
        let family = file.iter().next().unwrap().to_string_lossy().into_owned();
        let imports = imports(&Path::new("verbs").join(&file), &text).into_iter();
        let others =
            imports.filter(|path| path.len() > 1 && path[0] == "verbs" && path[1] != family);
        let others = Vec::from_iter(others.map(|path| path[1].clone()));
        uses.entry(family).or_default().extend(others);
    }
    assert!(uses["remove"].contains("shared"));
    while let Some((free, _)) = uses.iter().find(|(_, others)| others.is_empty()) {
        let free = free.clone();
        uses.remove(&free);
        for others in uses.values_mut() {
            others.remove(&free);
        }
    }
    assert!(uses.is_empty(), "{uses:#?}");
}

/// A pattern is compiled when it is first used, which for some is seldom.
#[test]
fn each_pattern_compiles() {
    let literal = Regex::new(r##"(?s)pattern!\(\s*(?:r#"(.*?)"#|r"([^"]*)")"##).unwrap();
    let mut count = 0;
    for (file, text) in files("src") {
        for found in literal.captures_iter(&text) {
            let source = found.get(1).or(found.get(2)).unwrap().as_str();
            Regex::new(source).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            count += 1;
        }
    }
    assert!(count > 100, "only {count} patterns were found");
}

/// The errors in a copy of the crate after `change`, as file, line and code.
fn errors_after(change: impl Fn(&Path, String) -> String) -> BTreeSet<(String, usize, String)> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let copy = scratch.join("offences");
    let _ = fs::remove_dir_all(&copy);
    for folder in ["src", "policy"] {
        for (file, text) in files(folder) {
            let path = copy.join(folder).join(&file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, change(&file, text)).unwrap();
        }
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        fs::copy(project().join(file), copy.join(file)).unwrap();
    }
    // With the dependencies of the tests, which clippy has left checked in the same folder.
    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--tests", "--message-format=short"])
        .env("CARGO_TARGET_DIR", scratch.parent().unwrap())
        .current_dir(&copy)
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    println!("{said}");
    let error = Regex::new(r"(?m)^src/(\S+):(\d+):\d+: error\[(\w+)\]").unwrap();
    let errors = error.captures_iter(&said);
    errors
        .map(|it| (it[1].into(), it[2].parse().unwrap(), it[3].into()))
        .collect()
}

/// Each is code that a verb could hold, with the error that it must get.
#[rustfmt::skip]
const OFFENCES: [(&str, &str); 11] = [
    ("", "engine.start(cleared, None).await"),
    ("E0308", "engine.start(cli, None).await"),
    ("E0308", "engine.start(cleared.clone(), None).await"),
    ("E0308", "engine.destroy(cleared).await"),
    ("E0308", "engine.destroy(loss).await"),
    ("E0382", "(engine.start(cleared, None).await, engine.start(cleared, None).await)"),
    ("E0594", "cleared.command = cli.command"),
    ("E0616", "cleared.action = cli"),
    ("E0616", "judged.plan.losses.push(loss)"),
    ("E0616", "&engine.transport"),
    ("E0624", "gate::Approved::new(Default::default(), \"nobody\")"),
];

fn offending(bodies: &[&str]) -> String {
    let function = |(number, body)| {
        format!(
            "async fn offence{number}(engine: &crate::engine::Engine, mut cleared: crate::gate::Cleared<crate::effect::Cli>, \
             cli: crate::effect::Cli, loss: crate::effect::Loss, mut judged: crate::gate::Judged) \
             {{ use crate::gate; let _ = {body}; }}\n"
        )
    };
    bodies.iter().enumerate().map(function).collect()
}

#[test]
fn the_compiler_refuses_a_change_that_goes_around_the_gate_and_a_verb_with_no_plan() {
    let (place, row) = ("verbs/mod.rs", "Remove(RemoveVerb) {\n");
    let lines = fs::read_to_string(project().join("src").join(place))
        .unwrap()
        .lines()
        .count();
    let errors = errors_after(|file, text| match file.to_str().unwrap() {
        file if file == place => text + &offending(&OFFENCES.map(|(_, body)| body)),
        "syntax/command/table.rs" => text.replace(
            row,
            &format!("{row}Secrets: \"secret rm\", Removes, SOME, [];"),
        ),
        _ => text,
    });
    let (offences, others): (Vec<_>, Vec<_>) = errors.into_iter().partition(|it| it.0 == place);
    let numbered = (lines + 1..)
        .zip(OFFENCES)
        .filter(|(_, (code, _))| !code.is_empty());
    let expected = numbered.map(|(line, (code, _))| (place.to_owned(), line, code.to_owned()));
    assert_eq!(offences, Vec::from_iter(expected));
    // The new row is missed in its family's folder, and nowhere else.
    let others = Vec::from_iter(others.iter().map(|(file, _, code)| (&**file, &**code)));
    assert_eq!(others, [("verbs/remove/mod.rs", "E0004")]);

    // The compiler looks for a private field in a literal only once all else is right.
    let errors = errors_after(|file, text| match file == Path::new(place) {
        true => text + &offending(&["gate::Cleared { action: cli }"]),
        false => text,
    });
    assert_eq!(errors, [(place.into(), lines + 1, "E0451".into())].into());
}
