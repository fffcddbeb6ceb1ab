//! The README and the pages under docs/, for tests of their examples.

use std::path::{Path, PathBuf};

pub fn all() -> Vec<(PathBuf, String)> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = project
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs
        .chain([project.join("README.md")])
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages
        .map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
        .collect()
}

/// The fenced blocks of one language.
pub fn blocks(language: &str) -> Vec<String> {
    let start = format!("{language}\n");
    let of_page = |(_, text): (PathBuf, String)| {
        text.split("```")
            .filter_map(|block| Some(block.strip_prefix(&start)?.to_owned()))
            .collect::<Vec<_>>()
    };
    all().into_iter().flat_map(of_page).collect()
}

/// Each `$ dtool COMMAND …` in a console block: its arguments, and the output shown.
pub fn examples(command: &str) -> Vec<(Vec<String>, String)> {
    let mut examples = Vec::new();
    for block in blocks("console") {
        for entry in format!("\n{block}").split("\n$ dtool ").skip(1) {
            let (line, shown) = entry.split_once('\n').unwrap_or((entry, ""));
            let arguments = shell_words::split(line).unwrap();
            if arguments[0] == command {
                examples.push((arguments, shown.trim_end().to_owned()));
            }
        }
    }
    examples
}
