//! Checks on the source code: the direction of imports, and code that must not compile.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

/// The layers, from the lowest. Each may import only from those before it.
const LAYERS: [&str; 19] = [
    "base",
    "text",
    "syntax",
    "model",
    "program",
    "effect",
    "gate",
    "trash",
    "engine",
    "job",
    "output",
    "render",
    "diagnosis",
    "services",
    "verbs",
    "session",
    "dockerize",
    "frontend",
    "fuzzing",
];

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Returns the relative path and the text of each file under a directory of the project.
fn files(directory: &str) -> Vec<(PathBuf, String)> {
    let top = project().join(directory);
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

/// Returns the modules that a file refers to, as paths from the crate's root.
fn imports(file: &Path, text: &str) -> Vec<Vec<String>> {
    let mut own: Vec<String> = file
        .with_extension("")
        .iter()
        .map(|part| part.to_string_lossy().into())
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
            for leaf in parts.get(3).map_or("", |leaves| leaves.as_str()).split(',') {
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
    let mut faults = Vec::new();
    let mut crossings = 0;
    for (file, text) in files("src") {
        let module = file.with_extension("");
        let top = module.iter().next().unwrap().to_str().unwrap();
        let Some(own) = rank(top) else {
            assert!(["lib", "main"].contains(&top), "{top} is in no layer");
            continue;
        };
        for import in imports(&file, &text) {
            // A re-export at the crate's root is a fault too, since it could hide its layer.
            match rank(&import[0]) {
                Some(other) if other <= own => crossings += usize::from(other < own),
                _ => faults.push(format!("{} uses {}", file.display(), import.join("::"))),
            }
        }
    }
    assert!(crossings > 500, "only {crossings} imports were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Returns which of a layer's modules import which others. The layer's own `mod.rs` is left out.
fn imports_within(layer: &str) -> BTreeMap<String, BTreeSet<String>> {
    let sources = files(&format!("src/{layer}"));
    let module_of = |file: &Path| {
        let first = Path::new(file.iter().next().unwrap());
        first.with_extension("").display().to_string()
    };
    let mut graph: BTreeMap<String, BTreeSet<String>> = sources
        .iter()
        .map(|(file, _)| (module_of(file), BTreeSet::new()))
        .collect();
    graph.remove("mod");
    let modules: BTreeSet<String> = graph.keys().cloned().collect();
    for (file, text) in &sources {
        let module = module_of(file);
        let Some(used) = graph.get_mut(&module) else {
            continue;
        };
        for path in imports(&Path::new(layer).join(file), text) {
            if let [top, other, ..] = path.as_slice()
                && top == layer
                && *other != module
                && modules.contains(other)
            {
                used.insert(other.clone());
            }
        }
    }
    graph
}

#[test]
fn the_modules_of_a_layer_import_each_other_in_no_cycle() {
    for layer in ["engine", "services", "verbs"] {
        let mut graph = imports_within(layer);
        assert!(
            graph.values().any(|used| !used.is_empty()),
            "no imports were found in {layer}"
        );
        while let Some((leaf, _)) = graph.iter().find(|(_, used)| used.is_empty()) {
            let leaf = leaf.clone();
            graph.remove(&leaf);
            for used in graph.values_mut() {
                used.remove(&leaf);
            }
        }
        assert!(graph.is_empty(), "{layer}: {graph:#?}");
    }
}

#[test]
fn no_verb_and_no_other_service_asks_whether_it_serves_the_shim() {
    let mode_check =
        Regex::new(r"\.shim\(\)|\.passthrough\(\)|\bShimCall\b|\bOutputMode\b").unwrap();
    let mut users = Vec::new();
    for layer in ["services", "verbs"] {
        for (file, text) in files(&format!("src/{layer}")) {
            if mode_check.is_match(&text) {
                users.push(format!("{layer}/{}", file.display()));
            }
        }
    }
    users.sort();
    assert_eq!(
        users,
        [
            "services/docker_cli/context.rs",
            "services/docker_cli/passthrough/mod.rs",
            "services/docker_cli/passthrough/relay.rs",
            "services/mode.rs",
            "verbs/execute.rs",
            "verbs/plan.rs",
        ]
    );
}

/// A pattern is compiled on first use, so a mistake in a rarely used one could go unnoticed.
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

/// Compiles a copy of the crate after `change`, and returns each error's file, line and code.
fn errors_after(change: impl Fn(&Path, String) -> String) -> BTreeSet<(String, usize, String)> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let copy = scratch.join("offences");
    let _ = fs::remove_dir_all(&copy);
    for directory in ["src", "policy"] {
        for (file, text) in files(directory) {
            let path = copy.join(directory).join(&file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, change(&file, text)).unwrap();
        }
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        fs::copy(project().join(file), copy.join(file)).unwrap();
    }
    // `--tests` reuses the dependencies that clippy has checked in the same target directory.
    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--tests", "--message-format=short"])
        .env("CARGO_TARGET_DIR", scratch.parent().unwrap())
        .current_dir(&copy)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    println!("{stderr}");
    let error = Regex::new(r"(?m)^src/(\S+):(\d+):\d+: error\[(\w+)\]").unwrap();
    let errors = error.captures_iter(&stderr);
    errors
        .map(|found| (found[1].into(), found[2].parse().unwrap(), found[3].into()))
        .collect()
}

/// Code that tries to bypass the gate, each with the compiler error that it must get.
/// The first entry is valid code, as a control.
#[rustfmt::skip]
const VIOLATIONS: [(&str, &str); 15] = [
    ("", "engine.start_cli(cleared, None).await"),
    ("E0308", "engine.start_cli(cli, None).await"),
    ("E0308", "engine.start_cli(cleared.clone(), None).await"),
    ("E0308", "engine.remove(cleared).await"),
    ("E0308", "engine.remove(loss).await"),
    ("E0382", "(engine.start_cli(cleared, None).await, engine.start_cli(cleared, None).await)"),
    ("E0594", "cleared.command = cli.command"),
    ("E0616", "cleared.action = cli"),
    ("E0616", "judged.plan"),
    ("E0616", "&engine.transport"),
    ("E0624", "gate::Approval::new(Default::default(), gate::Approver::Policy)"),
    // A plan cannot get another action once its effects are derived.
    ("E0594", "plan.parts().actions.cli = Some(cli)"),
    // A removal cannot be taken out of a clearance before its backup.
    ("E0616", "clearance.actions"),
    ("E0507", "engine.remove(clearance.actions().losses[0]).await"),
    ("E0596", "clearance.actions().cli()"),
];

fn violating_code(bodies: &[&str]) -> String {
    let function = |(number, body)| {
        format!(
            "async fn offence{number}(engine: &crate::engine::Engine, mut cleared: crate::gate::Cleared<crate::effect::CliCall>, \
             cli: crate::effect::CliCall, loss: crate::effect::Loss, mut judged: crate::gate::JudgedPlan, \
             mut plan: crate::effect::Plan, mut clearance: crate::gate::Clearance) \
             {{ use crate::gate; let _ = {body}; }}\n"
        )
    };
    bodies.iter().enumerate().map(function).collect()
}

#[test]
fn the_compiler_refuses_a_change_that_goes_around_the_gate_and_a_verb_with_no_plan() {
    let place = "verbs/mod.rs";
    let row = "Remove(RemoveVerb) {\n";
    let lines = fs::read_to_string(project().join("src").join(place))
        .unwrap()
        .lines()
        .count();
    let errors = errors_after(|file, text| match file.to_str().unwrap() {
        file if file == place => text + &violating_code(&VIOLATIONS.map(|(_, body)| body)),
        "syntax/command/table.rs" => text.replace(
            row,
            &format!("{row}Secrets: \"secret rm\", Removes, SOME, [];"),
        ),
        _ => text,
    });
    let (violations, others): (Vec<_>, Vec<_>) =
        errors.into_iter().partition(|(file, _, _)| file == place);
    let numbered = (lines + 1..)
        .zip(VIOLATIONS)
        .filter(|(_, (code, _))| !code.is_empty());
    let expected = numbered.map(|(line, (code, _))| (place.to_owned(), line, code.to_owned()));
    assert_eq!(violations, expected.collect::<Vec<_>>());
    // The new row causes one non-exhaustive match, in the module of its verb family.
    let others: Vec<_> = others
        .iter()
        .map(|(file, _, code)| (&**file, &**code))
        .collect();
    assert_eq!(others, [("verbs/remove/mod.rs", "E0004")]);

    // The compiler reports a private field in a struct literal only if there is no other error.
    let errors = errors_after(|file, text| {
        if file == Path::new(place) {
            text + &violating_code(&["gate::Cleared { action: cli }"])
        } else {
            text
        }
    });
    assert_eq!(errors, [(place.into(), lines + 1, "E0451".into())].into());
}
