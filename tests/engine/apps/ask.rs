//! `dtool ask`, with a scripted model and a real engine.

use serde_json::{Value, json};

use super::endpoint::{Endpoint, Turn, ask, bash, call, error, message, say};
use super::{default_name, web_app};
use crate::support::{Lab, Run, Terminal};

#[test]
fn the_model_finds_a_fault_and_sees_no_secret() {
    let case = Lab::shared().case();
    let script = "echo FATAL: login failed with $DB_PASSWORD; exit 3";
    let worker = case.exited_container("worker", "-e DB_PASSWORD=hunter2pw", script);
    let endpoint = Endpoint::scripted(&[
        bash(&format!("docker why {worker}")),
        say("The login fails."),
    ]);
    let reply = endpoint.ask(&case).run();
    reply
        .assert_status(0)
        .assert_has(&format!("> docker why {worker}"))
        .assert_has("FATAL");
    assert_eq!(reply.stdout, "The login fails.\n");
    assert!(endpoint.result_in(1).contains("FATAL: login failed"));
    let body = &endpoint.sent()[1].body;
    assert!(!body.to_string().contains("hunter2pw"));
    assert_eq!(body["model"], "Qwen3-Coder-30B-A3B-Instruct-GGUF");
    assert_eq!(
        body["messages"][3]["tool_call_id"],
        body["messages"][2]["tool_calls"][0]["id"]
    );
}

#[test]
fn the_model_gets_the_tools_that_mcp_serves() {
    let case = Lab::shared().case();
    let endpoint = Endpoint::scripted(&[say("ok")]);
    endpoint.ask(&case).succeed();
    let sent = endpoint.sent();
    let served = case.mcp().request("tools/list", json!({}));
    let schemas = |tools: &Value, at: &str| {
        let tools = tools["tools"].as_array().unwrap().iter();
        tools
            .map(|tool| tool.pointer(at).unwrap().clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        schemas(&sent[0].body, "/function/parameters"),
        schemas(&served, "/inputSchema")
    );
}

#[test]
fn the_model_containerizes_an_app() {
    let case = Lab::shared().case();
    web_app(&case, 18741);
    let name = default_name(&case);
    let endpoint = Endpoint::scripted(&[
        call(
            "dockerize",
            json!({"appPath": case.dir(), "stopAfter": "build"}),
        ),
        bash(&format!("docker run -d --name {name} {name}")),
        say("It runs."),
    ]);
    let reply = endpoint.ask(&case).arg("--quiet").run();
    assert_eq!(reply.assert_status(0).text, "It runs.");
    assert!(endpoint.result_in(1).contains("next: docker run"));
    assert_eq!(case.inspect(&name, "{{.State.Status}}"), "running");
}

#[test]
fn a_model_cannot_delete_a_volume_without_the_user() {
    let case = Lab::shared().case();
    let volume = case.docker(&format!("volume create {}", case.name("data")));
    let line = format!("docker volume rm -f {volume}");
    let insisting = call("docker_bash", json!({"command": line, "confirm": "yes"}));
    let endpoint = Endpoint::scripted(&[bash(&line), insisting, say("I was stopped.")]);
    endpoint
        .ask(&case)
        .run_with_input(b"y\ny\n")
        .assert_has("not confirmed");
    assert!(endpoint.result_in(2).contains("not confirmed"));
    assert!(case.exists("volume", &volume));
    case.dtool(&["audit"]).run().assert_has(&line);

    for (key, stays) in [("n\n", true), ("y\n", false)] {
        let mut dtool = Endpoint::scripted(&[bash(&line), say("Done.")]).ask(&case);
        dtool.arg("--quiet");
        let mut terminal = Terminal::start(dtool);
        assert!(terminal.expect("Go ahead?").contains(&volume));
        terminal.press(key);
        terminal.finish();
        assert_eq!(case.exists("volume", &volume), stays);
    }
}

#[test]
fn ask_stops_at_the_step_limit() {
    let case = Lab::shared().case();
    for (arguments, steps) in [(&[][..], 10), (&["--max-steps", "2"], 2)] {
        let endpoint = Endpoint::scripted(&[bash("docker version")]);
        let reply = endpoint.ask(&case).args(arguments).run();
        reply
            .assert_status(1)
            .assert_has(&format!("stopped after {steps} steps"));
        assert_eq!(endpoint.sent().len(), steps);
    }
}

#[test]
fn the_endpoint_must_be_configured_by_the_user() {
    let case = Lab::shared().case();
    ask(&case)
        .run()
        .assert_status(1)
        .assert_has("--base-url")
        .assert_has("nothing was sent");

    let endpoint = Endpoint::scripted(&[error(401, "bad key sesame-street")]);
    let mut dtool = ask(&case);
    dtool
        .env("OPENAI_BASE_URL", &endpoint.url)
        .env("OPENAI_MODEL", "mine");
    let reply = dtool.env("OPENAI_API_KEY", "sesame-street").run();
    reply
        .assert_status(1)
        .assert_has("OPENAI_API_KEY")
        .assert_lacks("sesame-street");
    let sent = &endpoint.sent()[0];
    assert!(sent.head.starts_with("post /v1/chat/completions "));
    assert!(sent.head.contains("authorization: bearer sesame-street"));
    assert_eq!(sent.body["model"], "mine");
}

#[test]
fn a_server_that_hangs_up_is_named_without_its_password() {
    let case = Lab::shared().case();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter2pw@{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for connection in listener.incoming() {
            drop(connection);
        }
    });
    let reply = ask(&case).args(["--base-url", &url]).run();
    reply
        .assert_status(1)
        .assert_has("cannot reach")
        .assert_lacks("hunter2pw");
}

#[test]
fn a_silent_model_times_out() {
    let case = Lab::shared().case();
    let mut dtool = Endpoint::scripted(&[Turn::Hang]).ask(&case);
    dtool
        .args(["--timeout", "1"])
        .run()
        .assert_status(1)
        .assert_has("timed out")
        .assert_has("--timeout");
}

#[test]
fn each_permanent_failure_has_its_message_after_at_most_one_retry() {
    let case = Lab::shared().case();
    for (turn, requests, words) in [
        (
            error(404, "model 'x' not found"),
            1,
            "name one with --model",
        ),
        (
            error(400, "this model does not support tools"),
            1,
            "status 400: this model",
        ),
        (error(404, "File Not Found"), 1, "ends in /v1"),
        (error(429, "slow down"), 2, "rate limit"),
        (error(503, "Loading model"), 2, "status 503"),
        (
            error(400, "the request exceeds the available context size"),
            1,
            "context is full",
        ),
        (
            message(json!({"content": "The cause is"}), "length"),
            1,
            "context is full",
        ),
        (Turn::Respond(200, json!([])), 1, "not a chat completion"),
        (say(""), 1, "empty answer"),
        (say("<tool_call><function=docker_bash>"), 1, "did not run"),
    ] {
        let endpoint = Endpoint::scripted(&[turn]);
        endpoint.ask(&case).run().assert_status(1).assert_has(words);
        assert_eq!(endpoint.sent().len(), requests, "{words}");
    }
}

#[test]
fn ask_recovers_from_a_rate_limit_and_from_a_full_context() {
    let case = Lab::shared().case();
    let endpoint = Endpoint::scripted(&[
        error(429, "slow down"),
        bash("docker version --format '{{json .}}' | jq . ; docker info | cat"),
        error(400, "maximum context length exceeded"),
        say("ok"),
    ]);
    endpoint
        .ask(&case)
        .run()
        .assert_status(0)
        .assert_has("trying again");
    assert!(endpoint.result_in(3).len() < endpoint.result_in(2).len());
    assert!(endpoint.result_in(3).ends_with("[cut to fit the context]"));
}

#[test]
fn a_malformed_call_goes_back_to_the_model() {
    let case = Lab::shared().case();
    let loose =
        json!({"function": {"name": "docker_bash", "arguments": {"command": "echo loose"}}});
    let endpoint = Endpoint::scripted(&[
        call("docker_bash", "{\"command\": "),
        call("docker_bash", "[\"docker ps\"]"),
        call("docker_bash", "{}"),
        call("shell", "{}"),
        message(json!({"tool_calls": [7, {"function": "a"}, loose]}), "stop"),
        message(json!({"content": [{"type": "text", "text": "ok"}]}), "stop"),
    ]);
    assert_eq!(endpoint.ask(&case).succeed(), "ok");
    let expected = [
        "valid JSON",
        "valid JSON",
        "missing field `command`",
        "no such tool",
        "loose",
    ];
    for (index, words) in expected.into_iter().enumerate() {
        let result = endpoint.result_in(index + 1);
        assert!(result.contains(words), "{result}");
    }
    // Servers refuse a history that holds broken JSON.
    let history = &endpoint.sent()[1].body["messages"];
    assert_eq!(history[2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn the_assistant_message_is_sent_back_unchanged() {
    let case = Lab::shared().case();
    let call = |number: usize| {
        json!({
            "id": format!("c{number}"),
            "type": "function",
            "index": number,
            "function": {"name": "docker_bash", "arguments": "{ \"command\" : \"echo ran\" }", "novel": 1},
            "extra_content": {"google": {"thought_signature": "c2ln"}},
        })
    };
    let parts =
        json!([{"type": "thinking", "signature": "c2ln"}, {"type": "text", "text": "Looking."}]);
    for (content, count) in [(Value::Null, 1), (parts, 17)] {
        let came = json!({
            "role": "assistant",
            "content": content,
            "reasoning_content": "First I look.",
            "novel": {"deep": [1, null]},
            "tool_calls": (0..count).map(call).collect::<Vec<_>>(),
        });
        let endpoint = Endpoint::scripted(&[message(came.clone(), "tool_calls"), say("ok")]);
        assert_eq!(endpoint.ask(&case).succeed(), "ok");
        let sent = endpoint.sent();
        let history = sent[1].body["messages"].as_array().unwrap();
        assert_eq!(history[2], came);
        // Every call gets a result, including a call past the limit.
        assert_eq!(history.len(), 3 + count);
        assert_eq!(endpoint.result_in(1).starts_with("not run"), count > 16);
    }
}
