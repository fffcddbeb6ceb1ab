//! Rules for a program or a script that cannot be run. They check the file's mode and first bytes.

use std::path::Path;

use super::{Cause, Subject, matched_group, paths};
use crate::diagnosis::ContainerEvidence;
use crate::engine::FileInfo;

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// Where an ELF header has the low byte of its `e_machine` field.
const ELF_MACHINE_OFFSET: usize = 18;
/// The values of `e_machine`, each with the name that `uname -m` gives the architecture.
const ELF_MACHINES: [(u8, &str); 7] = [
    (3, "i686"),
    (21, "ppc64le"),
    (22, "s390x"),
    (40, "armv7l"),
    (62, "x86_64"),
    (183, "aarch64"),
    (243, "riscv64"),
];
const MAX_SCRIPTS: usize = 3;

/// A program or a script that a container's command names.
struct ProgramFile {
    path: String,
    /// False for a script that is only passed to a shell, and so needs no execute bit or `#!` line.
    is_executed: bool,
}

fn find_program_files(container: &ContainerEvidence) -> Vec<ProgramFile> {
    let inspect = &container.inspect;
    let logged = container
        .log
        .errors
        .iter()
        .map(|error| error.record.text.as_str());
    let error_texts: Vec<&str> = logged.chain([inspect.state.error.as_str()]).collect();
    let error_text = error_texts.join("\n");

    let mut files = Vec::new();
    // The runtime's error gives the full path of a program that it found on the PATH.
    let main_program = pattern!(r"(?m)^exec (/[^ :]+): ")
        .first_capture(&error_text)
        .unwrap_or(&inspect.path);
    if main_program.contains('/') {
        files.push(ProgramFile {
            path: paths::absolute_path(container, main_program),
            is_executed: true,
        });
    }

    // A shell exits with 126 if it cannot execute a command, and with 127 if it cannot find it.
    let has_shell_failed = matches!(inspect.state.exit_code, 126 | 127);
    let scripts = inspect
        .args
        .iter()
        .flat_map(|argument| argument.split([' ', ';']))
        .filter(|word| word.contains('/') || word.ends_with(".sh"))
        .take(MAX_SCRIPTS);
    for script in scripts {
        let is_command = inspect
            .config
            .cmd
            .first()
            .is_some_and(|command| command == script);
        let is_in_error = error_text
            .lines()
            .any(|line| line.contains(&format!("{script}: ")));
        let is_executed = is_command || (is_in_error && has_shell_failed);
        if is_executed || script.ends_with(".sh") {
            files.push(ProgramFile {
                path: paths::absolute_path(container, script),
                is_executed,
            });
        }
    }
    files
}

/// Returns the programs to look up in a container that is down or was restarted, followed by the
/// interpreters of those that were looked up before.
pub fn paths_to_probe(container: &ContainerEvidence) -> Vec<String> {
    if container.is_up() && container.inspect.restart_count == 0 {
        return Vec::new();
    }
    let mut paths: Vec<String> = find_program_files(container)
        .into_iter()
        .map(|program| program.path)
        .collect();
    let interpreters: Vec<String> = paths
        .iter()
        .filter_map(|path| find_interpreter(container.file(path)?))
        .collect();
    paths.extend(interpreters);
    paths
}

/// Finds the reason why the container's command cannot be run, if there is one.
pub fn check_command(subject: Subject<'_>) -> Option<Cause> {
    let inspect = &subject.container.inspect;
    if inspect.path.contains(' ') && inspect.state.error.contains(&inspect.path) {
        return Some(Cause::new(
            "its whole command line is taken for the name of one program",
            "give each word by itself, with no quotes around them all",
        ));
    }
    if !subject.has_bad_state() {
        return None;
    }
    find_program_files(subject.container)
        .iter()
        .find_map(|program| check_program_file(subject, &program.path, program.is_executed))
}

/// Finds the reason why an existing file cannot be run.
///
/// If the file is only passed to a shell, `is_executed` is false and only its line ends matter.
pub fn check_program_file(subject: Subject<'_>, path: &str, is_executed: bool) -> Option<Cause> {
    let container = subject.container;
    let file = container.file(path).filter(|file| !file.is_dir)?;
    let file_name = Path::new(path).file_name()?.to_string_lossy();
    if !is_elf(file) {
        let first_line = file.head.split_inclusive(|byte| *byte == b'\n').next()?;
        if first_line.ends_with(b"\r\n") {
            let problem = "has CRLF line ends, so each line ends in a stray \\r";
            return Some(file_cause(
                container,
                path,
                problem,
                "save it with LF line ends",
            ));
        }
    }
    if !is_executed {
        return None;
    }
    if file.mode & 0o111 == 0 {
        let problem = format!("is not executable (mode {:o})", file.mode);
        return Some(file_cause(
            container,
            path,
            &problem,
            &format!("chmod +x {file_name}"),
        ));
    }
    check_architecture(subject, path, file)
        .or_else(|| check_interpreter(container, path, file))
        .or_else(|| check_shebang(container, path, file))
}

fn check_architecture(subject: Subject<'_>, path: &str, file: &FileInfo) -> Option<Cause> {
    // Without the error, an emulator may be running the program.
    if !is_elf(file) || !has_exec_format_error(subject.container) {
        return None;
    }
    let machine = file.head.get(ELF_MACHINE_OFFSET)?;
    let (_, architecture) = ELF_MACHINES.iter().find(|(number, _)| number == machine)?;
    let engine_architecture = &subject.evidence.architecture;
    // An x86_64 engine also runs i686 programs.
    if architecture == engine_architecture || *architecture == "i686" {
        return None;
    }
    Some(Cause::new(
        format!(
            "{path} is built for another architecture, {architecture}; this engine is {engine_architecture}"
        ),
        "build or pull it for this platform",
    ))
}

fn check_interpreter(container: &ContainerEvidence, path: &str, file: &FileInfo) -> Option<Cause> {
    let interpreter = find_interpreter(file)?;
    if !container.lacks_file(&interpreter) {
        return None;
    }
    if is_elf(file) {
        let problem = format!(
            "needs the loader {interpreter}, which the image lacks: it is linked to another C library"
        );
        let fix = "link it statically, or use a matching base image";
        return Some(file_cause(container, path, &problem, fix));
    }
    let problem = format!("starts with #!{interpreter}, an interpreter that the image lacks");
    Some(file_cause(
        container,
        path,
        &problem,
        "name one that it has",
    ))
}

fn check_shebang(container: &ContainerEvidence, path: &str, file: &FileInfo) -> Option<Cause> {
    if file.head.starts_with("\u{feff}".as_bytes()) {
        let problem = "starts with a byte order mark, which hides its #! line";
        return Some(file_cause(container, path, problem, "save it without"));
    }
    if has_exec_format_error(container) && !is_elf(file) && !file.head.starts_with(b"#!") {
        let problem = "has no #! (shebang) as its first line";
        return Some(file_cause(
            container,
            path,
            problem,
            "start it with #!/bin/sh",
        ));
    }
    None
}

/// Returns a cause that editing the file fixes. A file that is not mounted also needs a rebuild.
fn file_cause(container: &ContainerEvidence, path: &str, problem: &str, fix: &str) -> Cause {
    let next_step = match container.mount_containing(path) {
        Some(_) => fix.to_owned(),
        None => format!("{fix}, and rebuild"),
    };
    Cause::new(format!("{path} {problem}"), next_step)
}

fn is_elf(file: &FileInfo) -> bool {
    file.head.starts_with(ELF_MAGIC)
}

fn has_exec_format_error(container: &ContainerEvidence) -> bool {
    let mut errors = container.log.errors.iter();
    errors.any(|error| error.record.text.to_lowercase().contains("format error"))
}

/// Returns the path in a script's `#!` line, or that of a binary's dynamic loader.
fn find_interpreter(file: &FileInfo) -> Option<String> {
    let head = String::from_utf8_lossy(&file.head);
    let interpreter =
        pattern!(r"(?s)\A#! *(/[^ \r\n]+)|\A\x7fELF.*?(/lib[a-z0-9/_-]*/ld[a-z0-9_.-]+)");
    let groups = interpreter.groups(&head).next()?;
    Some(matched_group(groups).into())
}
