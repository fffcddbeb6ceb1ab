//! The prompt and `dtool approve`, through a pseudo-terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::*;
use crate::support::{Lab, Run, Terminal};

#[test]
fn the_prompt_accepts_only_yes() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let typing = |keys| {
        let mut terminal = case.terminal(&["bash", &format!("docker rm -f {web}")]);
        assert_shows(&terminal.expect("[y/N]"), &[&format!("7 days): {web}")]);
        terminal.press(keys);
        terminal.finish()
    };
    for keys in ["\n", "n\n", "no way\n", "why?\n", "\x03"] {
        typing(keys).assert_status(77).assert_has("not confirmed");
    }
    typing("y\n")
        .assert_status(0)
        .assert_has("removed container");
    assert!(!case.exists("container", &web));
}

#[test]
fn a_piped_yes_approves_nothing() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let line = format!("docker rm {web}");
    for arguments in [&["bash", &line][..], &["approve"], &["bash", &line]] {
        case.dtool(arguments)
            .run_with_input(b"y\nyes\ny\n")
            .assert_status(77);
    }
    let mut in_a_terminal = case.command("sh");
    in_a_terminal.args(["-c", "yes | \"$0\" approve; yes | \"$0\" bash \"$1\""]);
    in_a_terminal.arg(crate::support::tools::dtool()).arg(&line);
    Terminal::start(in_a_terminal).finish().assert_status(77);
    assert!(case.exists("container", &web));
}

#[test]
fn what_was_typed_before_a_question_does_not_answer_it() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| create_container(&case, role, ""));
    for keys in ["y\ny\n", "y"] {
        // dtool starts only after the keys are queued behind the line that the shell reads.
        let mut shell = case.command("bash");
        shell.args(["-c", "read; exec \"$0\" bash \"docker rm $1\""]);
        shell.arg(crate::support::tools::dtool()).arg(&web);
        let mut terminal = Terminal::start(shell);
        terminal.press(&format!("\n{keys}"));
        terminal.expect("[y/N]");
        terminal.press("\n");
        terminal.finish().assert_status(77);
    }
    case.bash(&format!("docker rm {db}")).assert_status(77);
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve?");
    terminal.press("n\ny\n");
    terminal.expect(&format!("$ docker rm {web}"));
    terminal.expect("Approve?");
    terminal.press("\n");
    terminal.finish().assert_lacks("Approved.");
}

#[test]
fn under_an_agents_shell_nothing_prompts() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let line = format!("docker volume rm {data}");
    let under = |variables: &str, arguments: &[&str]| {
        let mut dtool = case.dtool(arguments);
        dtool.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        Terminal::start(dtool)
    };
    for variables in [
        "CODEX_THREAD_ID=01a2",
        "CLAUDECODE=1",
        "TERM_PROGRAM=vscode CLAUDECODE=1 CLAUDE_CODE_CHILD_SESSION=1",
        "GEMINI_CLI=1",
        "OPENCODE=1",
        "TERM_PROGRAM=vscode CURSOR_AGENT=1",
        "TERM_PROGRAM=vscode COPILOT_AGENT=1",
        "AI_AGENT=other",
    ] {
        for arguments in [&["bash", &line][..], &["approve"]] {
            under(variables, arguments)
                .finish()
                .assert_status(77)
                .assert_lacks("[y/N]")
                .assert_has("`dtool approve` in their own terminal");
        }
    }
    // This is the user's own terminal, in an editor that has such an agent.
    let own = "TERM_PROGRAM=vscode CURSOR_TRACE_ID=1 CLAUDECODE=1 CODEX_HOME=/c GEMINI_CLI_IDE_SERVER_PORT=1";
    let mut terminal = under(own, &["approve"]);
    terminal.expect("Approve?");
    terminal.press("y\n");
    terminal.finish().assert_has("Approved.");
    under("CODEX_THREAD_ID=01a2", &["bash", &line])
        .finish()
        .assert_status(0);
    assert!(!case.exists("volume", &data));
}

#[test]
fn approve_tells_a_requests_age_and_that_its_form_was_declined() {
    let case = Lab::shared().case();
    let line = format!(
        "docker kill -s CONT {}",
        case.container("web", "", "sleep 600")
    );
    preview_of(&case, &line);
    // Asking again without a terminal does not erase the earlier refusal.
    case.bash(&line).assert_status(77);
    pass_minutes(&case, 7);
    assert_shows(
        &approve_in_terminal(&case),
        &["Asked 7m ago", "form was declined 7m ago"],
    );

    case.bash(&line).assert_status(0);
    case.bash(&line).assert_status(77);
    assert!(!approve_in_terminal(&case).contains("declined"));
}

fn pass_minutes(case: &Case, minutes: u64) {
    for entry in fs::read_dir(case.state_dir().join("waiting")).unwrap() {
        let file = fs::File::open(entry.unwrap().path()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes))
            .unwrap();
    }
}

#[test]
fn approve_shows_the_same_preview_and_serves_that_plan_once() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| case.container(role, "", "sleep 600"));
    let line = format!("docker kill -s CONT {web}");
    let asked = preview_of(&case, &line);
    let (preview, _hint) = asked.rsplit_once("\n\n").unwrap();
    assert_shows(&approve_in_terminal(&case), &[preview]);

    for other in [
        format!("docker kill {web}"),
        format!("{line} {db}"),
        format!("{line}; {line}"),
    ] {
        case.bash(&other).assert_status(77);
    }
    let mut mcp = case.mcp_without_elicitation();
    let retries = [(); 4].map(|()| mcp.send_bash(&line));
    let passed = retries.into_iter().filter(|id| !mcp.wait(*id).is_error);
    assert_eq!(passed.count(), 1);
}

#[test]
fn an_approval_does_not_cover_a_replacement() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let line = format!("docker volume rm {data}");
    case.bash(&line).assert_status(77);
    approve_in_terminal(&case);
    case.docker(&line);
    create_volume(&case, "data", "");
    case.bash(&line).assert_status(77);
    assert!(case.exists("volume", &data));
}

#[test]
fn an_approval_for_a_clean_container_does_not_cover_later_work() {
    let case = Lab::shared().case();
    let work = case.container("work", "", "sleep 600");
    let line = format!("docker rm -f {work}");
    case.bash(&line).assert_status(77);
    case.docker(&format!("exec {work} touch /thesis"));
    approve_in_terminal(&case);
    case.bash(&line).assert_status(77).assert_has("/thesis");
}

#[test]
fn approvals_and_requests_expire() {
    let case = Lab::shared().case();
    let line = format!("docker rm {}", create_container(&case, "web", ""));
    case.bash(&line).assert_status(77);
    approve_in_terminal(&case);
    pass_minutes(&case, 11);
    case.bash(&line).assert_status(77);
    pass_minutes(&case, 31);
    case.terminal(&["approve"])
        .finish()
        .assert_has("No request is waiting");
}

#[test]
fn declining_withdraws_the_request_and_is_recorded() {
    let case = Lab::shared().case();
    let line = format!("docker rm {}", create_container(&case, "web", ""));
    case.bash(&line).assert_status(77);
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve?");
    terminal.press("\n");
    terminal.finish().assert_has("Not approved");
    case.terminal(&["approve"])
        .finish()
        .assert_has("No request is waiting");
    case.dtool(&["audit"])
        .run()
        .assert_has("declined by the user");
    case.bash(&line).assert_status(77);
}

#[test]
fn a_request_answered_in_the_client_cannot_be_approved_again() {
    let case = Lab::shared().case();
    let line = format!(
        "docker kill -s CONT {}",
        case.container("web", "", "sleep 600")
    );
    case.bash(&line).assert_status(77);
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve?");
    run_approved(&case, &line).assert_ok();
    terminal.press("y\n");
    terminal.finish().assert_has("answered elsewhere");
    case.bash(&line).assert_status(77);
}

#[test]
fn pending_requests_are_private_and_cannot_be_mounted_from_a_root() {
    let case = Lab::shared().case();
    let directory = case.state_dir().join("waiting");
    fs::create_dir_all(&directory).unwrap();
    case.bash(&format!("docker rm {}", create_container(&case, "web", "")))
        .assert_status(77);
    let request = fs::read_dir(&directory)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    for path in [&directory, &request, &case.state_dir().join("audit.jsonl")] {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    let root = case.home().to_str().unwrap();
    for mounted in [&directory, &case.home().join(".local")] {
        let line = format!("docker run --rm -v {}:/w {BUSYBOX} true", mounted.display());
        case.dtool(&["--root", root, "bash", &line])
            .run()
            .assert_status(77);
    }
}
