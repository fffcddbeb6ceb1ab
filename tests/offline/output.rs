//! `docker output`, which prints the saved output of an earlier command.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::Fixture;

const VERSION_1: &str =
    "{\"version\":1,\"status\":3,\"stdout_bytes\":8,\"bytes_not_kept\":7}\none\ntwo\nwarning\n";

fn directory(fixture: &Fixture) -> PathBuf {
    fixture.home().join(".local/state/dtool/output")
}

/// Runs `steps` followed by a change, and returns the last notice about truncated output.
fn notice(fixture: &Fixture, options: &[&str], steps: &str) -> String {
    let line = format!("{steps}; docker stop web 2>/dev/null");
    let output = fixture.dtool(&[options, &["bash", &line]].concat());
    let notice = output.text.lines().rfind(|line| line.contains("left out"));
    notice.expect(&output.text).to_owned()
}

fn long_echo() -> String {
    format!("echo '{}'", "row\n".repeat(300))
}

#[test]
fn version_1_opens_on_any_host_and_under_any_earlier_policy() {
    let fixture = Fixture::new();
    fixture.write(directory(&fixture).join("0123abcd"), VERSION_1);
    fixture.write("old.toml", include_str!("../cases/policy-v1.toml"));
    for options in [
        &[][..],
        &["--host", "*"],
        &["--policy", "read-only"],
        &["--policy", "old.toml"],
    ] {
        let output = fixture.dtool(&[&["bash", "docker output 0123abcd"], options].concat());
        let whole = "one\ntwo\nwarning\n[it printed 7 more bytes, which were not saved]\n";
        assert_eq!(
            (output.text.as_str(), output.status),
            (whole, 3),
            "{options:?}"
        );
    }
    let output = fixture.dtool(&["bash", "docker output 0123ABCD 2>&1 | grep -c w"]);
    assert!(output.text.starts_with("2\n"), "{}", output.text);
}

#[test]
fn an_id_without_readable_saved_output_is_refused_with_the_cause() {
    let fixture = Fixture::new();
    let newer = VERSION_1.replace("\"version\":1", "\"version\":2");
    fixture.write(directory(&fixture).join("00000002"), newer);
    fixture.write(directory(&fixture).join("00000003"), &VERSION_1[..65]);
    fixture.write(directory(&fixture).join("00000004"), "");
    for (id, cause) in [
        ("00000001", "no output 00000001 is saved"),
        ("00000002", "has version 2"),
        ("00000003", "truncated"),
        ("00000004", "cannot read"),
        ("../audit", "not an output's ID"),
        ("web", "docker logs"),
    ] {
        let output = fixture.dtool(&["bash", &format!("docker output {id}")]);
        assert!(
            output.status == 1 && output.text.contains(cause),
            "{id}: {}",
            output.text
        );
    }
}

#[test]
fn saved_output_is_private() {
    let fixture = Fixture::new();
    assert!(notice(&fixture, &[], &long_echo()).contains("docker output "));
    let file = directory(&fixture)
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    for path in [directory(&fixture), file.path()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn notices_that_are_themselves_truncated_are_saved_too() {
    let fixture = Fixture::new();
    fixture.write("p.toml", "version = 1\n[limits]\nanswer-bytes = 2048");
    let steps = vec![long_echo(); 31].join("; ") + " | sed -n '1,300p'";
    let line = format!("{steps}; docker stop web");
    let output = fixture.dtool(&["--policy", "p.toml", "bash", &line]);
    let mut notices = output.text.lines().filter(|line| line.contains("left out"));
    assert!(notices.clone().count() < 31, "{}", output.text);
    assert!(notices.all(|line| line.contains("docker output ")));
}

#[test]
fn output_that_cannot_be_saved_is_counted_with_no_command() {
    let fixture = Fixture::new();
    fixture.write("p.toml", "version = 1\n[verbs]\ndeny = ['output']");
    let forbidden = notice(&fixture, &["--policy", "p.toml"], &long_echo());
    assert!(forbidden.ends_with(" lines left out]") && !directory(&fixture).exists());

    fixture.write(directory(&fixture), "a file is in the way");
    let failed = notice(&fixture, &[], &long_echo());
    assert!(failed.contains("could not be saved") && !failed.contains('|'));
}
