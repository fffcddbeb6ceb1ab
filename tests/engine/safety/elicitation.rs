//! Approval by MCP elicitation, in both protocol versions, with the official Python SDK.

use serde_json::json;

use super::*;
use crate::support::{Lab, accept, decline, wait_until};

fn call(line: &str, answer: Value) -> Value {
    json!({"tool": "docker_bash", "arguments": {"command": line}, "answers": [answer]})
}

fn with(mut step: Value, key: &str, value: impl Into<Value>) -> Value {
    step[key] = value.into();
    step
}

fn run(case: &Case, script: Value) -> Vec<Value> {
    case.python_client(script)["steps"]
        .as_array()
        .unwrap()
        .clone()
}

#[track_caller]
fn assert_not_confirmed(step: &Value) {
    let text = step["text"].as_str().unwrap();
    assert_shows(text, &["not confirmed", "dtool approve"]);
    assert!(
        step["is_error"] == true && !text.contains("refused"),
        "{step}"
    );
}

fn only_yes_approves(protocol: &str) {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let line = format!("docker rm -f {web}");
    let answers = [
        accept(json!({})),
        accept(json!({"confirm": "no"})),
        accept(json!({"confirm": "yes please"})),
        accept(json!({"confirm": true})),
        accept(json!({"confirm": "always"})),
        json!({"action": "decline", "content": {"confirm": "yes"}}),
        json!({"action": "cancel"}),
        decline(),
        yes(),
    ];
    let steps = answers.map(|answer| call(&line, answer));
    let mut steps = run(&case, json!({"era": protocol, "steps": steps}));

    let approved = steps.pop().unwrap();
    for step in &steps {
        assert_not_confirmed(step);
    }
    assert_eq!(
        approved["text"],
        format!("removed container {web}\n[undo: docker undo 1]")
    );
    assert!(!case.exists("container", &web));
    let schema = &approved["questions"][0]["schema"];
    assert_eq!(schema["required"], json!(["confirm"]));
    assert_eq!(schema["properties"]["confirm"]["type"], "string");
    assert!(schema["properties"]["confirm"].get("default").is_none());
}

#[test]
fn only_yes_approves_a_servers_request() {
    only_yes_approves("legacy");
}

#[test]
fn only_yes_approves_in_a_retry() {
    only_yes_approves("2026-07-28");
}

#[test]
fn forged_borrowed_and_replayed_state_approves_nothing() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| create_container(&case, role, ""));
    let [remove_web, remove_db] = [&web, &db].map(|name| call(&format!("docker rm {name}"), yes()));
    let steps = json!([
        with(remove_web.clone(), "retry", false),
        with(remove_web.clone(), "state", "0123456789abcdef0123456789abcdef"),
        with(remove_db, "state", 0),
        with(remove_web.clone(), "retry", false),
        with(remove_web.clone(), "state", 3),
        {"run": ["docker", "create", "--name", web, BUSYBOX]},
        with(remove_web, "state", 3),
    ]);
    let steps = run(&case, json!({"era": "2026-07-28", "steps": steps}));
    for refused in [1, 2, 6] {
        assert_not_confirmed(&steps[refused]);
    }
    assert_eq!(
        steps[4]["text"],
        format!("removed container {web}\n[undo: docker undo 1]")
    );
    assert!(case.exists("container", &web) && case.exists("container", &db));
}

#[test]
fn a_client_that_cannot_ask_is_sent_to_dtool_approve() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let steps = [call(&format!("docker rm {web}"), yes())];
    let script = |protocol| json!({"era": protocol, "elicitation": false, "steps": steps});
    assert_not_confirmed(&run(&case, script("legacy"))[0]);
    assert_not_confirmed(&run(&case, script("2026-07-28"))[0]);

    approve_in_terminal(&case);
    assert_eq!(run(&case, script("2026-07-28"))[0]["is_error"], false);
    assert!(!case.exists("container", &web));
}

fn is_approved(case: &Case, container: &str) -> bool {
    let waiting = std::fs::read_dir(case.state_dir().join("waiting")).unwrap();
    waiting.map(|entry| entry.unwrap().path()).any(|file| {
        file.extension().is_some_and(|ending| ending == "confirmed")
            && std::fs::read_to_string(file).unwrap().contains(container)
    })
}

#[test]
fn a_late_approval_applies_to_the_waiting_call_or_else_to_the_retry() {
    let case = Lab::shared().case();
    let [patient, hasty, gone] =
        ["patient", "hasty", "gone"].map(|role| create_container(&case, role, ""));
    let remove = |name| format!("docker rm {name}");
    let mut mcp = case.mcp();
    let waiting = mcp.send_bash(&remove(&patient));
    let for_waiting = mcp.next_question();
    let cancelled = mcp.send_bash(&remove(&gone));
    let for_cancelled = mcp.next_question();
    mcp.cancel(cancelled);
    mcp.wait_for_withdrawal(&for_cancelled);
    // A call without a progress token returns before its client would time out.
    let arguments = json!({"command": remove(&hasty)});
    let silent = mcp.send(
        "tools/call",
        json!({"name": "docker_bash", "arguments": arguments}),
    );
    let for_silent = mcp.next_question();
    mcp.wait(silent)
        .assert_error()
        .assert_has("can still answer the form");

    mcp.answer(&for_waiting, yes());
    assert!(!mcp.wait(waiting).assert_ok().progress.is_empty());
    assert!(!case.exists("container", &patient));
    for (question, name) in [(for_silent, &hasty), (for_cancelled, &gone)] {
        mcp.answer(&question, yes());
        wait_until("the yes is on file", || is_approved(&case, name));
        assert!(case.exists("container", name));
        assert!(mcp.bash(&remove(name)).assert_ok().questions.is_empty());
    }
    let intents = audit_log(&case)
        .into_iter()
        .filter(|entry| entry["event"] == "intent");
    let credits: Vec<Value> = intents.map(|entry| entry["by"].clone()).collect();
    assert_eq!(credits, ["the user, in the MCP client"; 3]);
}

#[test]
fn an_answer_in_dtool_approve_closes_the_form_and_ends_the_wait() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let mut mcp = case.mcp();
    for (keys, outcome) in [("n\n", "declined"), ("y\n", "removed container")] {
        let call = mcp.send_bash(&format!("docker rm {web}"));
        let question = mcp.next_question();
        let mut terminal = case.terminal(&["approve"]);
        terminal.expect("Approve?");
        terminal.press(keys);
        mcp.wait_for_withdrawal(&question);
        mcp.wait(call).assert_has(outcome);
        assert_eq!(case.exists("container", &web), keys == "n\n");
    }
}

#[test]
fn an_answer_gets_through_at_the_limit_of_calls() {
    let case = Lab::shared().case();
    let web = create_container(&case, "web", "");
    let mut mcp = case.mcp();
    let call = mcp.send_bash(&format!("docker rm {web}"));
    let question = mcp.next_question();
    let flood: Vec<u64> = (0..600).map(|_| mcp.send_bash("sleep 120")).collect();
    mcp.wait(flood[599]).assert_error().assert_has("busy");
    mcp.answer(&question, yes());
    mcp.wait(call).assert_ok().assert_has("removed container");
}
