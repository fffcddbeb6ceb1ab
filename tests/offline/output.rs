//! `docker output`, which needs no engine.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::Desk;

const VERSION_1: &str =
    "{\"version\":1,\"status\":3,\"stdout_bytes\":8,\"bytes_not_kept\":7}\none\ntwo\nwarning\n";

fn folder(desk: &Desk) -> PathBuf {
    desk.home().join(".local/state/dtool/output")
}

/// The notice in the answer to a line that tries a change and prints too much.
fn notice(desk: &Desk, options: &[&str], steps: &str) -> String {
    let line = format!("{steps}; docker stop web 2>/dev/null");
    let said = desk.dtool(&[options, &["bash", &line]].concat());
    let notice = said.text.lines().rfind(|line| line.contains("left out"));
    notice.expect(&said.text).to_owned()
}

fn long_echo() -> String {
    format!("echo '{}'", "row\n".repeat(300))
}

#[test]
fn version_1_opens_on_any_host_and_under_any_earlier_policy() {
    let desk = Desk::new();
    desk.write(folder(&desk).join("0123abcd"), VERSION_1);
    desk.write("old.toml", include_str!("../cases/policy-v1.toml"));
    for options in [
        &[][..],
        &["--host", "*"],
        &["--policy", "read-only"],
        &["--policy", "old.toml"],
    ] {
        let said = desk.dtool(&[&["bash", "docker output 0123abcd"], options].concat());
        let whole = "one\ntwo\nwarning\n[it printed 7 more bytes, which were not saved]\n";
        assert_eq!((said.text.as_str(), said.status), (whole, 3), "{options:?}");
    }
    let said = desk.dtool(&["bash", "docker output 0123ABCD 2>&1 | grep -c w"]);
    assert!(said.text.starts_with("2\n"), "{}", said.text);
}

#[test]
fn what_is_no_kept_output_is_refused_with_the_cause() {
    let desk = Desk::new();
    let newer = VERSION_1.replace("\"version\":1", "\"version\":2");
    desk.write(folder(&desk).join("00000002"), newer);
    desk.write(folder(&desk).join("00000003"), &VERSION_1[..65]);
    desk.write(folder(&desk).join("00000004"), "");
    for (id, cause) in [
        ("00000001", "no output 00000001 is saved"),
        ("00000002", "has version 2"),
        ("00000003", "truncated"),
        ("00000004", "cannot read"),
        ("../audit", "not an output's ID"),
        ("web", "docker logs"),
    ] {
        let said = desk.dtool(&["bash", &format!("docker output {id}")]);
        assert!(
            said.status == 1 && said.text.contains(cause),
            "{id}: {}",
            said.text
        );
    }
}

#[test]
fn kept_output_is_private() {
    let desk = Desk::new();
    assert!(notice(&desk, &[], &long_echo()).contains("docker output "));
    let file = folder(&desk).read_dir().unwrap().next().unwrap().unwrap();
    for path in [folder(&desk), file.path()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn notices_that_are_cut_in_their_turn_are_kept_too() {
    let desk = Desk::new();
    desk.write("p.toml", "version = 1\n[limits]\nanswer-bytes = 2048");
    let steps = vec![long_echo(); 31].join("; ") + " | sed -n '1,300p'";
    let line = format!("{steps}; docker stop web");
    let said = desk.dtool(&["--policy", "p.toml", "bash", &line]);
    let mut notices = said.text.lines().filter(|line| line.contains("left out"));
    assert!(notices.clone().count() < 31, "{}", said.text);
    assert!(notices.all(|line| line.contains("docker output ")));
}

#[test]
fn output_that_cannot_be_kept_is_counted_with_no_command() {
    let desk = Desk::new();
    desk.write("p.toml", "version = 1\n[verbs]\ndeny = ['output']");
    let forbidden = notice(&desk, &["--policy", "p.toml"], &long_echo());
    assert!(forbidden.ends_with(" lines left out]") && !folder(&desk).exists());

    desk.write(folder(&desk), "a file is in the way");
    let failed = notice(&desk, &[], &long_echo());
    assert!(failed.contains("could not be saved") && !failed.contains('|'));
}
