//! A program that cannot be run, against the file itself.

use std::path::Path;

use super::{Cause, Suspect, paths};
use crate::diagnosis::ContainerEvidence;
use crate::engine::FileInfo;

/// By the number in an ELF header.
const MACHINES: [(u8, &str); 7] = [
    (3, "i686"),
    (21, "ppc64le"),
    (22, "s390x"),
    (40, "armv7l"),
    (62, "x86_64"),
    (183, "aarch64"),
    (243, "riscv64"),
];

/// The files that its command line names, each with whether it is executed.
fn programs(dossier: &ContainerEvidence) -> Vec<(String, bool)> {
    let container = &dossier.container;
    let said = dossier.log.errors.iter().map(|it| it.record.text.as_str());
    let said = Vec::from_iter(said.chain([container.state.error.as_str()])).join("\n");
    // The engine's runtime gives the whole path of a program that it found on the PATH.
    let found = pattern!(r"(?m)^exec (/[^ :]+): ")
        .first(&said)
        .unwrap_or(&container.path);
    let words = container.args.iter().flat_map(|it| it.split([' ', ';']));
    let scripts = words
        .filter(|it| it.contains('/') || it.ends_with(".sh"))
        .take(3);
    let is_executed = |word: &str| {
        let is_blamed = said.lines().any(|it| it.contains(&format!("{word}: ")));
        container.config.cmd.first().is_some_and(|it| it == word)
            || is_blamed && (126..=127).contains(&container.state.exit_code)
    };
    let first = found.contains('/').then_some((found, true));
    let all = first
        .into_iter()
        .chain(scripts.map(|it| (it, is_executed(it))));
    all.filter(|it| it.1 || it.0.ends_with(".sh"))
        .map(|(word, runs)| (paths::absolute(dossier, word), runs))
        .collect()
}

/// With the interpreters of those that were fetched before.
pub fn wanted(dossier: &ContainerEvidence) -> Vec<String> {
    let programs = programs(dossier).into_iter().map(|it| it.0);
    let programs = Vec::from_iter(
        programs.filter(|_| !dossier.is_up() || dossier.container.restart_count > 0),
    );
    let fetched = programs
        .iter()
        .filter_map(|it| dossier.files.get(it)?.as_ref());
    let interpreters = Vec::from_iter(fetched.filter_map(interpreter));
    programs.into_iter().chain(interpreters).collect()
}

pub fn unfit(suspect: Suspect<'_>) -> Option<Cause> {
    let container = &suspect.dossier.container;
    if container.path.contains(' ') && container.state.error.contains(&container.path) {
        let text = "its whole command line is taken for the name of one program";
        return Some(Cause::new(
            text,
            "give each word by itself, with no quotes around them all",
        ));
    }
    let mut programs = programs(suspect.dossier).into_iter();
    programs
        .find_map(|(path, is_executed)| flaw(suspect, &path, is_executed))
        .filter(|_| suspect.is_wrong())
}

/// Why a file that is there cannot be run.
pub fn flaw(suspect: Suspect<'_>, path: &str, is_executed: bool) -> Option<Cause> {
    let Suspect { inquest, dossier } = suspect;
    let file = dossier
        .files
        .get(path)?
        .as_ref()
        .filter(|it| !it.is_folder)?;
    let (head, name) = (
        file.head.as_slice(),
        Path::new(path).file_name()?.to_string_lossy(),
    );
    let rebuild = if dossier.mount_of(path).is_some() {
        ""
    } else {
        ", and rebuild"
    };
    let cause = |text: &str, next: &str| {
        Some(Cause::new(
            format!("{path} {text}"),
            format!("{next}{rebuild}"),
        ))
    };
    let is_binary = head.starts_with(b"\x7fELF");
    let machine = MACHINES
        .iter()
        .find(|it| is_binary && head.get(18) == Some(&it.0))
        .map(|it| it.1);
    let is_foreign = |it: &&str| *it != inquest.architecture && *it != "i686";
    let has_bad_format = dossier
        .log
        .errors
        .iter()
        .any(|it| it.record.text.to_lowercase().contains("format error"));
    if !is_binary
        && head
            .split_inclusive(|it| *it == b'\n')
            .next()?
            .ends_with(b"\r\n")
    {
        cause(
            "has CRLF line ends, so each line ends in a stray \\r",
            "save it with LF line ends",
        )
    } else if !is_executed {
        None
    } else if file.mode & 0o111 == 0 {
        cause(
            &format!("is not executable (mode {:o})", file.mode),
            &format!("chmod +x {name}"),
        )
    } else if let Some(machine) = machine.filter(is_foreign).filter(|_| has_bad_format) {
        let text = format!(
            "is built for another architecture, {machine}; this engine is {}",
            inquest.architecture
        );
        Some(Cause::new(
            format!("{path} {text}"),
            "build or pull it for this platform",
        ))
    } else if let Some(absent) =
        interpreter(file).filter(|it| dossier.files.get(it).is_some_and(Option::is_none))
    {
        match is_binary {
            true => cause(
                &format!(
                    "needs the loader {absent}, which the image lacks: it is linked to another C library"
                ),
                "link it statically, or use a matching base image",
            ),
            false => cause(
                &format!("starts with #!{absent}, an interpreter that the image lacks"),
                "name one that it has",
            ),
        }
    } else if head.starts_with("\u{feff}".as_bytes()) {
        cause(
            "starts with a byte order mark, which hides its #! line",
            "save it without",
        )
    } else if has_bad_format && !is_binary && !head.starts_with(b"#!") {
        cause(
            "has no #! (shebang) as its first line",
            "start it with #!/bin/sh",
        )
    } else {
        None
    }
}

/// A script's, or a binary's loader.
fn interpreter(file: &FileInfo) -> Option<String> {
    let head = String::from_utf8_lossy(&file.head);
    let named = pattern!(r"(?s)\A#! *(/[^ \r\n]+)|\A\x7fELF.*?(/lib[a-z0-9/_-]*/ld[a-z0-9_.-]+)");
    named
        .groups(&head)
        .next()
        .map(|[script, loader]| script.max(loader).into())
}
