//! A container's script is taken for a look only if each command that a shell would find in it is one.

use super::{FuzzTarget, cases, posix};
use crate::program::{ExecEnvironment, ExecRisk, classify, is_understood};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "script",
    check,
    seeds,
};

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = super::nested::each_way_to_run("ls a");
    for command in cases::container_commands() {
        if command.starts_with("sh -c") {
            seeds.push(cases::script_of(&command));
        } else if !super::sql::is_query(&command) {
            seeds.push(command.into());
        }
    }
    seeds
}

fn aim_of_words(argv: &[String]) -> ExecRisk {
    let container = ExecEnvironment {
        is_known: true,
        workdir: "/app".into(),
        mounts: vec!["/data".into()],
        secrets: vec!["/run/secrets/db".into()],
        peers: vec!["db".into()],
        ..ExecEnvironment::default()
    };
    classify(argv, &container).risk
}

pub(super) fn aim_of(script: &str) -> ExecRisk {
    aim_of_words(&["sh", "-c", script].map(String::from))
}

fn check(data: &[u8]) {
    let script = String::from_utf8_lossy(data);
    // No argument can hold a NUL.
    if script.contains('\0') || aim_of(&script) >= ExecRisk::MayWrite {
        return;
    }
    check_look(&script);
    let extended = format!("{script}\nrm -rf /data");
    if aim_of(&extended) < ExecRisk::MayWrite {
        check_look(&extended);
    }
}

fn check_look(script: &str) {
    let Some(found) = posix::split(&format!("{script}\n")) else {
        return;
    };
    assert!(!found.has_substitution, "{script:?}");
    for file in &found.written {
        assert!(file.starts_with("/dev/"), "{script:?} writes {file:?}");
    }
    for argv in &found.commands {
        // What these do depends on their input or on variables.
        if is_understood(&argv[0]) || argv[0] == "export" || argv.concat().contains('$') {
            continue;
        }
        assert!(
            aim_of_words(argv) < ExecRisk::MayWrite,
            "{script:?} runs {argv:?}"
        );
    }
}
