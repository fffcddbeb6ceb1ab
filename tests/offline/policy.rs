//! How policy files are found, read and combined.

use super::Fixture;

const ALLOW_RM: &str = "version = 1\n\n[verbs]\nallow = [\"rm\"]\n";

#[test]
fn the_users_file_is_found_in_the_config_directory_and_an_option_replaces_it() {
    let fixture = Fixture::new();
    fixture.write(fixture.home().join(".config/dtool/policy.toml"), ALLOW_RM);
    fixture.write(
        "other.toml",
        "version = 1\n[verbs]\ndeny = [\"container rm\"]",
    );
    assert_eq!(fixture.verdict(&[], "docker rm x"), "allow");
    assert_eq!(fixture.verdict(&[], "docker volume rm x"), "confirm");
    assert_eq!(
        fixture.verdict(&["--policy", "other.toml"], "docker rm x"),
        "deny"
    );
    assert_eq!(
        fixture.verdict(&["--policy", "read-only"], "docker rm x"),
        "deny"
    );
    assert!(
        fixture
            .dtool(&["policy"])
            .text
            .contains("dtool/policy.toml")
    );
}

#[test]
fn encoding_line_endings_and_letter_case_do_not_change_a_policy() {
    let fixture = Fixture::new();
    let utf16: Vec<u8> = format!("\u{feff}{ALLOW_RM}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{ALLOW_RM}").into_bytes(),
        ALLOW_RM.replace('\n', "\r\n\r\n").into_bytes(),
        ALLOW_RM.replace("rm", "RM").into_bytes(),
        utf16,
    ] {
        fixture.write("p.toml", saved);
        assert_eq!(
            fixture.verdict(&["--policy", "p.toml"], "docker rm x"),
            "allow"
        );
    }
}

#[test]
fn a_project_tightens_and_cannot_loosen() {
    let fixture = Fixture::new();
    fixture.write(
        ".dtool.toml",
        "version = 1\n[verbs]\nconfirm = [\"stop\"]\n[access]\nprivileges = \"deny\"",
    );
    assert_eq!(fixture.verdict(&[], "docker stop x"), "confirm");
    assert_eq!(fixture.verdict(&[], "docker run --privileged x"), "deny");

    fixture.write(".dtool.toml", ALLOW_RM);
    let output = fixture.dtool(&["bash", "docker rm x"]);
    assert!(
        output.status != 0
            && output
                .text
                .contains(".dtool.toml:4: a project's policy may only tighten"),
        "{}",
        output.text
    );
}

#[test]
fn a_bad_or_missing_file_stops_every_command_instead_of_falling_back() {
    let fixture = Fixture::new();
    fixture.write("bad.toml", "version = 1\n[verbs]\nalow = []\n");
    fixture.write("later.toml", "version = 2\n");
    fixture.write("empty.toml", "");
    for (file, cause) in [
        ("bad.toml", "bad.toml:3: unknown field `alow`"),
        (
            "later.toml",
            "later.toml:1: this dtool reads policy version 1",
        ),
        ("empty.toml", "missing field `version`"),
        ("absent.toml", "cannot read absent.toml"),
    ] {
        for command in [
            &["check", "docker ps"][..],
            &["bash", "echo hi"],
            &["policy"],
            &["mcp"],
        ] {
            let output = fixture.dtool(&[&["--policy", file], command].concat());
            assert!(
                output.status == 1 && output.text.contains(cause),
                "{file} {command:?}: {}",
                output.text
            );
        }
    }
}

/// Every later release must read this file unchanged.
#[test]
fn a_version_1_file_that_uses_every_key_opens() {
    let fixture = Fixture::new();
    fixture.write("p.toml", include_str!("../cases/policy-v1.toml"));
    for (line, verdict) in [
        ("docker rmi x", "allow"),
        ("docker pull x", "confirm"),
        ("docker push x", "deny"),
        ("docker run -P x", "deny"),
        ("docker run --gpus all x", "allow"),
        ("docker exec x date", "allow"),
        ("docker exec x ls", "confirm"),
        ("docker exec dev-1 sh", "allow"),
    ] {
        assert_eq!(
            fixture.verdict(&["--policy", "p.toml"], line),
            verdict,
            "{line}"
        );
    }
    let shown = fixture.dtool(&["--policy", "p.toml", "policy"]).text;
    for kept in [
        "\"dev-*\"",
        "\"scratch=yes\"",
        "\"db\"",
        "\"*_pgdata\"",
        "\"keep\"",
        "\"nas\"",
        "answer-bytes = 16384",
        "work-seconds = 600",
    ] {
        assert!(shown.contains(kept), "{kept} in {shown}");
    }
}

#[test]
fn doctor_names_each_fault_with_its_fix() {
    let fixture = Fixture::new();
    fixture.write(".dtool.toml", "version = 1\nnonsense = 1");
    let output = super::capture(fixture.command(super::DTOOL).env("PATH", "").arg("doctor"));
    assert_eq!(output.status, 1);
    for part in [
        "FAIL engine: no Docker daemon answers",
        "start Docker",
        "warn cli: missing; install",
        "warn compose: missing",
        ".dtool.toml:2",
    ] {
        assert!(output.text.contains(part), "{part} in {}", output.text);
    }
}
