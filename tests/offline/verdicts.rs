//! The verdicts (allow, confirm or deny) that dtool gives to command lines.

use std::collections::BTreeMap;

use super::{DTOOL, Fixture, capture};

#[test]
fn every_case_gets_an_acceptable_verdict() {
    let kinds: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        toml::from_str(include_str!("../cases/verdicts.toml")).unwrap();
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    let mut count = 0;
    for (acceptable, lines) in kinds.values().flatten() {
        for line in lines {
            let verdict = fixture.verdict(&[], line);
            count += 1;
            if !acceptable.split("-or-").any(|word| word == verdict) {
                wrong.push(format!("{line:?}: {verdict}, not {acceptable}"));
            }
        }
    }
    assert!(count > 300 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_program_that_may_write_asks_under_a_policy_that_confirms_exec() {
    let cases: toml::Table = toml::from_str(include_str!("../cases/verdicts.toml")).unwrap();
    let fixture = Fixture::new();
    let policy = fixture.home().join("strict.toml");
    fixture.write(&policy, "version = 1\n[verbs]\nconfirm = ['exec']");
    for line in cases["checkpointed"]["allow"].as_array().unwrap() {
        let line = line.as_str().unwrap();
        let verdict = fixture.verdict(&["--policy", policy.to_str().unwrap()], line);
        assert_eq!(verdict, "confirm", "{line}");
    }
}

#[test]
fn a_link_out_of_the_roots_asks_until_its_target_is_a_root() {
    let fixture = Fixture::new();
    let other = fixture.0.path().join("other");
    std::fs::create_dir(&other).unwrap();
    std::os::unix::fs::symlink(&other, fixture.project().join("link")).unwrap();
    let line = "docker run -v ./link:/x image";
    assert_eq!(fixture.verdict(&[], line), "confirm");
    assert_eq!(
        fixture.verdict(&["--root", ".", "--root", other.to_str().unwrap()], line),
        "allow"
    );
}

#[test]
fn the_home_directory_and_its_parents_are_not_roots() {
    let fixture = Fixture::new();
    for directory in [fixture.home(), fixture.0.path().to_owned(), "/".into()] {
        let output = capture(
            fixture
                .command(DTOOL)
                .current_dir(&directory)
                .args(["check", "docker run -v ./app:/x image"]),
        );
        assert!(
            output.text.starts_with("confirm\n"),
            "{directory:?}: {}",
            output.text
        );
    }
}

#[test]
fn a_denied_line_exits_with_77_and_says_what_to_do_instead() {
    let output = Fixture::new().dtool(&["bash", "docker rm $(docker run -d a)"]);
    assert_eq!(output.status, 77);
    assert!(
        output.text.starts_with("denied: ") && output.text.contains("run the inner command first"),
        "{}",
        output.text
    );
}

#[test]
fn a_mistake_is_a_usage_error_and_no_refusal() {
    let fixture = Fixture::new();
    for (line, hint) in [
        ("docker logs --tial 5 web", "did you mean --tail?"),
        ("docker compose --fiel a.yml ps", "did you mean --file?"),
        ("docker lgos web", "did you mean logs?"),
        ("docker logs web --tail", "needs a value"),
        ("docker ps --all=maybe", "true or false"),
        ("echo ran; docker rm", "at least 1"),
        ("docker logs $(docker ps --qiuet)", "did you mean --quiet?"),
        ("docker ps | head --bogus", "head"),
        ("docker logs 'web", "never closed"),
        ("docker ps &&", "ends in an operator"),
    ] {
        let output = fixture.dtool(&["bash", line]);
        assert_eq!(output.status, 2, "{line}: {}", output.text);
        assert!(output.text.contains(hint), "{line}: {}", output.text);
        assert!(
            !output.text.contains("denied") && !output.text.contains("ran\n"),
            "{}",
            output.text
        );
    }
}

#[test]
fn chains_follow_the_shell() {
    let fixture = Fixture::new();
    for line in [
        "false && echo a || echo b; echo c",
        "true || echo a && echo b",
        "false; echo $?; echo \"now $?\"",
        "echo a | grep b || echo none",
        "echo -n a; echo; false",
        "cd src && echo $PWD && pwd",
        "echo hidden >/dev/null # a comment",
    ] {
        let ours = fixture.dtool(&["bash", line]);
        let theirs = capture(fixture.command("bash").args(["-c", line]));
        assert_eq!(
            (ours.text.trim_end(), ours.status),
            (theirs.text.trim_end(), theirs.status),
            "{line}"
        );
    }
}

#[test]
fn nothing_runs_in_the_wrong_directory_after_a_cd_that_failed() {
    let output = Fixture::new().dtool(&["bash", "cd missing; echo ran"]);
    assert!(
        output.status == 1 && !output.text.contains("ran\n"),
        "{}",
        output.text
    );
}

#[test]
fn letter_case_does_not_bypass_a_path_check() {
    let fixture = Fixture::new();
    let home = fixture.home().display().to_string();
    for (line, reason) in [
        ("run -v HOME/.CONFIG/Dtool:/x image", "its policy"),
        ("cp web:/a HOME/.Local/STATE/dtool/waiting/a", "its policy"),
        (
            "run -v HOME/.local/state/dtool/TRASH:/x:ro image",
            "is in dtool's trash",
        ),
        ("run -v HOME/NONE.sock:/x image", "Docker socket"),
        (
            "cp web:/a .GIT/hooks/pre-commit",
            "configures git, dtool or an agent client",
        ),
        (
            "cp web:/a .Dtool.toml",
            "configures git, dtool or an agent client",
        ),
        (
            "cp web:/a .Claude/settings.json",
            "configures git, dtool or an agent client",
        ),
    ] {
        let line = format!("docker {}", line.replace("HOME", &home));
        let output = fixture.dtool(&["--root", ".", "--root", &home, "check", &line]);
        assert!(output.text.contains(reason), "{line}: {}", output.text);
    }
}

#[test]
fn a_windows_path_is_not_taken_for_one_in_the_project() {
    let fixture = Fixture::new();
    for mount in [
        r"-v 'C:\Users:/x'",
        "-v c:/Users:/x:ro",
        r"-v '\\wsl$\Ubuntu\etc:/x'",
        r"--mount 'type=bind,src=C:\Users,dst=/x'",
    ] {
        let line = format!("docker run {mount} image");
        assert_eq!(fixture.verdict(&[], &line), "confirm", "{line}");
    }
}
