use std::collections::BTreeMap;

use super::{DTOOL, Desk, said};

#[test]
fn every_case_gets_an_acceptable_verdict() {
    let kinds: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        toml::from_str(include_str!("../cases/verdicts.toml")).unwrap();
    let desk = Desk::new();
    let (mut wrong, mut count) = (Vec::new(), 0);
    for (acceptable, lines) in kinds.values().flatten() {
        for line in lines {
            let verdict = desk.verdict(&[], line);
            count += 1;
            if !acceptable.split("-or-").any(|word| word == verdict) {
                wrong.push(format!("{line:?}: {verdict}, not {acceptable}"));
            }
        }
    }
    assert!(count > 300 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_link_out_of_the_roots_asks_until_its_target_is_a_root() {
    let desk = Desk::new();
    let other = desk.0.path().join("other");
    std::fs::create_dir(&other).unwrap();
    std::os::unix::fs::symlink(&other, desk.project().join("link")).unwrap();
    let line = "docker run -v ./link:/x image";
    assert_eq!(desk.verdict(&[], line), "confirm");
    assert_eq!(
        desk.verdict(&["--root", ".", "--root", other.to_str().unwrap()], line),
        "allow"
    );
}

#[test]
fn started_at_home_or_at_the_top_there_is_no_root() {
    let desk = Desk::new();
    for folder in [desk.home(), desk.0.path().to_owned(), "/".into()] {
        let said = said(
            desk.command(DTOOL)
                .current_dir(&folder)
                .args(["check", "docker run -v ./app:/x image"]),
        );
        assert!(
            said.text.starts_with("confirm\n"),
            "{folder:?}: {}",
            said.text
        );
    }
}

#[test]
fn a_denied_line_exits_with_77_and_says_what_to_do_instead() {
    let said = Desk::new().dtool(&["bash", "docker rm $(docker run -d a)"]);
    assert_eq!(said.status, 77);
    assert!(
        said.text.starts_with("denied: ") && said.text.contains("run the inner command first"),
        "{}",
        said.text
    );
}

#[test]
fn a_mistake_is_a_usage_error_and_no_refusal() {
    let desk = Desk::new();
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
        let said = desk.dtool(&["bash", line]);
        assert_eq!(said.status, 2, "{line}: {}", said.text);
        assert!(said.text.contains(hint), "{line}: {}", said.text);
        assert!(
            !said.text.contains("denied") && !said.text.contains("ran\n"),
            "{}",
            said.text
        );
    }
}

#[test]
fn chains_follow_the_shell() {
    let desk = Desk::new();
    for line in [
        "false && echo a || echo b; echo c",
        "true || echo a && echo b",
        "false; echo $?; echo \"now $?\"",
        "echo a | grep b || echo none",
        "echo -n a; echo; false",
        "cd src && echo $PWD && pwd",
        "echo hidden >/dev/null # a comment",
    ] {
        let (ours, theirs) = (
            desk.dtool(&["bash", line]),
            said(desk.command("bash").args(["-c", line])),
        );
        assert_eq!(
            (ours.text.trim_end(), ours.status),
            (theirs.text.trim_end(), theirs.status),
            "{line}"
        );
    }
}

#[test]
fn nothing_runs_in_the_wrong_folder_after_a_cd_that_failed() {
    let said = Desk::new().dtool(&["bash", "cd missing; echo ran"]);
    assert!(
        said.status == 1 && !said.text.contains("ran\n"),
        "{}",
        said.text
    );
}

#[test]
fn no_guard_is_passed_by_another_case_of_letters() {
    let desk = Desk::new();
    let home = desk.home().display().to_string();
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
        let said = desk.dtool(&["--root", ".", "--root", &home, "check", &line]);
        assert!(said.text.contains(reason), "{line}: {}", said.text);
    }
}

#[test]
fn a_path_of_windows_is_not_taken_for_one_in_the_project() {
    let desk = Desk::new();
    for mount in [
        r"-v 'C:\Users:/x'",
        "-v c:/Users:/x:ro",
        r"-v '\\wsl$\Ubuntu\etc:/x'",
        r"--mount 'type=bind,src=C:\Users,dst=/x'",
    ] {
        let line = format!("docker run {mount} image");
        assert_eq!(desk.verdict(&[], &line), "confirm", "{line}");
    }
}
