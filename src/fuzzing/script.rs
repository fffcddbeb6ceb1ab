//! Property: a script in a container is classified as read-only only if every command that a shell
//! would find in it is read-only.

use super::{FuzzTarget, cases, nested, posix, sql};
use crate::program::{ExecEnvironment, ExecRisk, classify, is_known_program};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "script",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = nested::wrap_in_each_construct("ls a");
    for command in cases::container_commands() {
        if command.starts_with("sh -c") {
            seeds.push(cases::extract_script(&command));
        } else if !sql::is_sql_client_command(&command) {
            seeds.push(command.into());
        }
    }
    seeds
}

fn classify_argv(argv: &[String]) -> ExecRisk {
    let container = ExecEnvironment {
        is_inspected: true,
        workdir: "/app".into(),
        mounts: vec!["/data".into()],
        secrets: vec!["/run/secrets/db".into()],
        peers: vec!["db".into()],
        ..ExecEnvironment::default()
    };
    classify(argv, &container).risk
}

pub(super) fn classify_script(script: &str) -> ExecRisk {
    classify_argv(&["sh", "-c", script].map(String::from))
}

fn check(data: &[u8]) {
    let script = String::from_utf8_lossy(data);
    // No argument can contain a NUL.
    if script.contains('\0') || classify_script(&script) >= ExecRisk::MayWrite {
        return;
    }
    assert_read_only(&script);
    // An added removal may go unnoticed only if a shell would not run it either.
    let with_removal = format!("{script}\nrm -rf /data");
    if classify_script(&with_removal) < ExecRisk::MayWrite {
        assert_read_only(&with_removal);
    }
}

/// Asserts that the independent splitter in [`posix`] finds nothing in the script that writes.
fn assert_read_only(script: &str) {
    let Some(parsed) = posix::split(&format!("{script}\n")) else {
        return;
    };
    assert!(!parsed.has_substitution, "{script:?}");
    for file in &parsed.written_files {
        assert!(file.starts_with("/dev/"), "{script:?} writes {file:?}");
    }
    for argv in &parsed.commands {
        // What these do depends on their input or on variables.
        if is_known_program(&argv[0]) || argv[0] == "export" || argv.concat().contains('$') {
            continue;
        }
        assert!(
            classify_argv(argv) < ExecRisk::MayWrite,
            "{script:?} runs {argv:?}"
        );
    }
}
