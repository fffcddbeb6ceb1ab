//! The user's answer is respected, and the agent is told what it was and what to do next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::support::proxy::Proxy;
use crate::support::{Lab, Run, accept, decline};

const DECLINED: &str = "The user declined this. Do not retry";
const UNANSWERED: &str = "The user has not answered yet.";

fn last_line(text: &str) -> &str {
    text.lines().last().unwrap()
}

#[track_caller]
fn assert_declined(text: &str) {
    assert_shows(text, &["as the user declined."]);
    assert!(last_line(text).starts_with(DECLINED), "{text}");
    assert!(!text.contains("docker_bash"), "{text}");
}

#[test]
fn an_approval_holds_if_the_diff_is_slow_at_the_prompt() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let is_slow = Arc::new(AtomicBool::new(true));
    let switch = is_slow.clone();
    let proxy = Proxy::holding_diffs(&case, move || switch.load(Ordering::SeqCst));
    let remove = || {
        proxy
            .dtool(&case, &["bash", &format!("docker rm {web}")])
            .run()
    };
    remove().assert_status(77).assert_has("did not say in time");
    approve_in_terminal(&case);
    is_slow.store(false, Ordering::SeqCst);
    remove().assert_status(0);
    assert!(!case.exists("container", &web));
}

#[test]
fn an_approval_holds_if_the_diff_is_slow_at_the_retry() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let is_slow = Arc::new(AtomicBool::new(false));
    let switch = is_slow.clone();
    let proxy = Proxy::holding_diffs(&case, move || {
        if switch.load(Ordering::SeqCst) {
            // This is longer than the timeout of an ordinary read.
            std::thread::sleep(Duration::from_secs(21));
        }
        false
    });
    let remove = || {
        proxy
            .dtool(&case, &["bash", &format!("docker rm {web}")])
            .run()
    };
    remove().assert_status(77).assert_lacks("changed files");
    approve_in_terminal(&case);
    is_slow.store(true, Ordering::SeqCst);
    remove().assert_status(0).assert_has("undo");
    assert!(!case.exists("container", &web));
}

#[test]
fn an_approval_covers_a_smaller_loss_and_a_larger_one_is_explained() {
    let case = Lab::shared().case();
    let label = format!("--label {}", case.name("mine"));
    let [first, second] = ["first", "second"].map(|role| create_volume(&case, role, &label));
    let prune = format!(
        "docker volume prune -af --filter label={}",
        case.name("mine")
    );
    case.bash(&prune).assert_status(77);
    approve_in_terminal(&case);

    let third = create_volume(&case, "third", &label);
    let larger = case.bash(&prune);
    let change = format!("The user's approval does not cover this: volume {third} was not shown.");
    assert!(
        last_line(&larger.text).starts_with(&change),
        "{}",
        larger.text
    );

    case.docker(&format!("volume rm {second} {third}"));
    case.bash(&prune).assert_status(0);
    assert!(!case.exists("volume", &first));
}

#[test]
fn a_refusal_by_any_channel_is_reported_to_the_call_and_to_its_retries() {
    let case = Lab::shared().case();
    let remove = |role| format!("docker volume rm {}", create_volume(&case, role, ""));
    let assert_repeats_declined = |line: &str| {
        assert_declined(&case.shell(line).assert_status(77).text);
        assert_declined(&case.mcp_without_elicitation().bash(line).text);
    };

    let in_form = remove("form");
    assert_declined(&case.mcp().bash_answering(&in_form, |_| decline()).text);
    assert_repeats_declined(&in_form);

    let at_prompt = remove("prompt");
    let mut terminal = case.terminal(&["bash", &at_prompt]);
    terminal.expect("[y/N]");
    terminal.press("n\n");
    terminal.finish().assert_status(77).assert_has(DECLINED);
    assert_repeats_declined(&at_prompt);

    let in_approve = remove("approve");
    let waiting = case.shell(&in_approve);
    assert!(last_line(&waiting.text).starts_with(UNANSWERED));
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect(&in_approve);
    terminal.expect("Approve?");
    terminal.press("n\n");
    terminal.expect("Not approved");
    drop(terminal);
    assert_repeats_declined(&in_approve);

    let audit = case.dtool(&["audit"]).succeed();
    let outcomes = audit.lines().map(|line| line.rsplit(" | ").nth(1).unwrap());
    assert_eq!(
        outcomes.collect::<Vec<_>>(),
        [
            "declined by the user, in the MCP client",
            "declined by the user, at the terminal",
            "declined by the user, with dtool approve"
        ]
    );

    // The user can change their mind.
    assert_shows(&approve_in_terminal(&case), &[&in_approve, "was declined"]);
    case.shell(&in_approve).assert_status(0);
}

#[test]
fn a_wait_names_its_reason_and_a_declined_retry_does_not_prompt_the_watcher() {
    let case = Lab::shared().case();
    let [declined, next] = ["declined", "next"].map(|role| create_volume(&case, role, ""));
    let remove = |name: &str| case.shell(&format!("docker volume rm {name}"));
    let mut watcher = case.terminal(&["approve", "--watch"]);
    watcher.expect("Watching");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| remove(&declined));
        watcher.expect("Approve? [y/N]");
        watcher.press("n\n");
        run.join()
            .unwrap()
            .assert_has(&format!(
                "in dtool approve, as it removes volume {declined}]"
            ))
            .assert_has(DECLINED);
        watcher.expect("Not approved");
        remove(&declined)
            .assert_has(DECLINED)
            .assert_lacks("waiting");

        let run = scope.spawn(|| remove(&next));
        let shown = watcher.expect("Approve? [y/N]");
        let question = shown.rsplit("$ docker").next().unwrap();
        assert_shows(question, &[&next]);
        watcher.press("y\n");
        run.join().unwrap().assert_status(0);
    });
    assert!(case.exists("volume", &declined));
}

#[test]
fn the_form_accepts_the_same_answers_as_the_terminal_and_a_dismissal_is_no_answer() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    let mut mcp = case.mcp();
    let line = format!("docker exec {web} touch /file");
    let dismissed = mcp.bash_answering(&line, |_| json!({"action": "cancel"}));
    assert!(last_line(&dismissed.text).starts_with(UNANSWERED));
    for typed in ["Yes", "y", "yes ", " Y", "Always "] {
        let answer = mcp.bash_answering(&line, |_| accept(json!({"confirm": typed})));
        assert_eq!(answer.assert_ok().questions.len(), 1, "{typed}");
    }
    assert!(mcp.bash(&line).assert_ok().questions.is_empty());
}

#[test]
fn a_long_refusal_lists_what_cannot_be_undone_and_ends_with_the_next_step() {
    let case = Lab::shared().case();
    let of_project = |number: usize| {
        let project = case.name(&format!("project{}", number % 6));
        let label = format!("--label com.docker.compose.project={project}");
        create_volume(&case, &format!("data{number}"), &label)
    };
    let volumes: Vec<_> = (0..12).map(of_project).collect();
    let volumes = volumes.join(" ");
    let images = ["first", "second"].map(|role| create_image(&case, role));
    let line = format!(
        "docker volume rm {volumes}; docker rmi {}",
        images.join(" ")
    );
    let form = preview_of(&case, &line);
    let (_, irreversible) = form.split_once("Cannot be undone:").expect(&form);
    assert_shows(irreversible, &[&images[0], &images[1]]);

    let tail = case.shell(&format!("docker volume rm {volumes} 2>&1 | tail -1"));
    tail.assert_has(UNANSWERED).assert_has("dtool approve");
}

#[test]
fn a_refusal_in_the_middle_of_a_line_does_not_say_that_nothing_ran() {
    let case = Lab::shared().case();
    let data = case.name("data");
    let rest = format!("docker volume rm $(docker volume ls -qf name={data})");
    let refused = case.bash(&format!("docker volume create {data} && {rest}"));
    refused
        .assert_status(77)
        .assert_has("the steps before it have run")
        .assert_has("docker volume rm did not run")
        .assert_lacks("nothing ran");
    assert_shows(last_line(&refused.text), &["only from `docker volume rm"]);
    approve_in_terminal(&case);
    case.bash(&rest).assert_status(0);
}
