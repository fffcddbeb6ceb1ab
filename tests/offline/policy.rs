use super::Desk;

const ALLOW_RM: &str = "version = 1\n\n[verbs]\nallow = [\"rm\"]\n";

#[test]
fn the_users_file_is_found_in_the_config_folder_and_an_option_replaces_it() {
    let desk = Desk::new();
    desk.write(desk.home().join(".config/dtool/policy.toml"), ALLOW_RM);
    desk.write(
        "other.toml",
        "version = 1\n[verbs]\ndeny = [\"container rm\"]",
    );
    assert_eq!(desk.verdict(&[], "docker rm x"), "allow");
    assert_eq!(desk.verdict(&[], "docker volume rm x"), "confirm");
    assert_eq!(
        desk.verdict(&["--policy", "other.toml"], "docker rm x"),
        "deny"
    );
    assert_eq!(
        desk.verdict(&["--policy", "read-only"], "docker rm x"),
        "deny"
    );
    assert!(desk.dtool(&["policy"]).text.contains("dtool/policy.toml"));
}

#[test]
fn a_file_as_people_save_it_gives_the_same_policy() {
    let desk = Desk::new();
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
        desk.write("p.toml", saved);
        assert_eq!(
            desk.verdict(&["--policy", "p.toml"], "docker rm x"),
            "allow"
        );
    }
}

#[test]
fn a_project_tightens_and_cannot_loosen() {
    let desk = Desk::new();
    desk.write(
        ".dtool.toml",
        "version = 1\n[verbs]\nconfirm = [\"stop\"]\n[access]\nprivileges = \"deny\"",
    );
    assert_eq!(desk.verdict(&[], "docker stop x"), "confirm");
    assert_eq!(desk.verdict(&[], "docker run --privileged x"), "deny");

    desk.write(".dtool.toml", ALLOW_RM);
    let said = desk.dtool(&["bash", "docker rm x"]);
    assert!(
        said.status != 0
            && said
                .text
                .contains(".dtool.toml:4: a project's policy may only tighten"),
        "{}",
        said.text
    );
}

#[test]
fn a_bad_or_missing_file_stops_every_command_instead_of_falling_back() {
    let desk = Desk::new();
    desk.write("bad.toml", "version = 1\n[verbs]\nalow = []\n");
    desk.write("later.toml", "version = 2\n");
    desk.write("empty.toml", "");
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
            let said = desk.dtool(&[&["--policy", file], command].concat());
            assert!(
                said.status == 1 && said.text.contains(cause),
                "{file} {command:?}: {}",
                said.text
            );
        }
    }
}

/// Every later release must open this file as it is.
#[test]
fn a_version_1_file_that_uses_every_key_opens() {
    let desk = Desk::new();
    desk.write("p.toml", include_str!("../cases/policy-v1.toml"));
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
            desk.verdict(&["--policy", "p.toml"], line),
            verdict,
            "{line}"
        );
    }
    let shown = desk.dtool(&["--policy", "p.toml", "policy"]).text;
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
fn doctor_names_each_fault_with_its_cure() {
    let desk = Desk::new();
    desk.write(".dtool.toml", "version = 1\nnonsense = 1");
    let said = super::said(desk.command(super::DTOOL).env("PATH", "").arg("doctor"));
    assert_eq!(said.status, 1);
    for part in [
        "FAIL engine: no Docker daemon answers",
        "start Docker",
        "warn cli: missing; install",
        "warn compose: missing",
        ".dtool.toml:2",
    ] {
        assert!(said.text.contains(part), "{part} in {}", said.text);
    }
}
