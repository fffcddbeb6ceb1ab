//! MCP resources, their templates, and completion.

use serde_json::{Value, json};

use super::remote_case::RemoteCase;
use crate::support::{Lab, Mcp};

const LOGS_TEMPLATE: &str = "{host}://docker/{container}/logs";

fn column(list: &Value, key: &str) -> Vec<String> {
    let text = |item: &Value| item[key].as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

fn complete(mcp: &mut Mcp, name: &str, value: &str, known: Value) -> Value {
    let request = json!({
        "ref": {"type": "ref/resource", "uri": LOGS_TEMPLATE},
        "argument": {"name": name, "value": value},
        "context": {"arguments": known},
    });
    mcp.request("completion/complete", request)["completion"]["values"].clone()
}

#[test]
fn the_logs_resource_has_the_last_100_lines_timestamped_and_masked() {
    let remote = RemoteCase::with_aliases(&["far", "my_host", "Nas"]);
    let script = "seq 150 | sed s/^/row/; echo key $API_TOKEN";
    let plex = remote
        .case
        .exited_container("plex", "-e API_TOKEN=k8Zq41xPw7Lm", script);
    let mut mcp = remote.mcp();

    for (base, host) in [
        ("far://docker", "far"),
        ("docker://far", "far"),
        ("docker://my_host", "my_host"),
        ("nas://docker", "Nas"),
    ] {
        let logs = mcp.read_resource(&format!("{base}/{plex}/logs"));
        let lines: Vec<&str> = logs.assert_ok().text.lines().collect();
        assert_eq!(lines[0], format!("Container Logs: {plex}@{host}"));
        assert_eq!(lines.len(), 101);
        assert!(lines[1].ends_with("Z row52") && lines[100].ends_with("Z key ***"));
        assert_eq!(
            logs.response["result"]["contents"][0]["mimeType"],
            "text/plain"
        );
    }
}

#[test]
fn an_empty_log_a_huge_one_and_an_unreadable_one_are_told_apart() {
    let case = Lab::shared().case();
    let empty = case.exited_container("empty", "", "true");
    let huge = case.exited_container(
        "huge",
        "",
        "for i in $(seq 100); do echo $(seq 200) >&2; done",
    );
    let unkept = case.exited_container("unkept", "--log-driver none", "echo hello");
    let mut mcp = case.mcp();
    let mut logs = |name: &str| mcp.read_resource(&format!("local://docker/{name}/logs"));

    let expected = format!("Container Logs: {empty}@local\n(no logs available)");
    assert_eq!(logs(&empty).text, expected);
    assert!(logs(&huge).assert_ok().assert_has("left out").text.len() <= 8192);
    logs(&unkept).assert_error().assert_has("logging driver");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn the_list_resource_has_every_container_and_the_uri_of_its_logs() {
    // The shared engine's list may be too long to show whole.
    let case = super::remote_case::second_lab().case();
    let done = case.exited_container("done", "", "exit 3");
    let mut mcp = case.mcp();

    for uri in ["local://docker/list", "docker://local/list"] {
        mcp.read_resource(uri)
            .assert_has(&format!("{done} lab/busybox:1 exit 3"))
            .assert_has("local://docker/{container}/logs");
    }
}

#[test]
fn what_cannot_be_read_is_an_error_that_says_what_to_do() {
    let remote = RemoteCase::with_aliases(&["far", "dead"]);
    remote.ssh.take_down("dead");
    let mut mcp = remote.mcp();

    for (uri, expected) in [
        ("fra://docker/list", "known hosts: local, far, dead"),
        ("docker://*/list", "known hosts"),
        (
            "far://docker/no-such/logs",
            "not found on far; see far://docker/list",
        ),
        ("far://docker/..%2Finfo/logs", "not found"),
        ("far://docker/x%3B%20echo%20hi/logs", "not found"),
        ("dead://docker/list", "cannot reach ssh://dead"),
        ("dead://docker/web/logs", "cannot reach ssh://dead"),
        ("local://docker/list", "no Docker daemon answers"),
        ("far://docker", "hosts://list"),
    ] {
        mcp.read_resource(uri).assert_error().assert_has(expected);
    }
    mcp.read_resource("hosts://list")
        .assert_has("far answers, engine ")
        .assert_has("far://docker/list far://docker/{container}/logs")
        .assert_has("dead unreachable: cannot reach");
}

#[test]
fn hosts_add_resources_and_completions_but_no_tools() {
    let remote = RemoteCase::with_aliases(&["far", "10.0.0.5"]);
    let web = remote.case.exited_container("web", "", "true");
    let mut mcp = remote.mcp();

    let resources = mcp.request("resources/list", json!({}));
    assert_eq!(
        column(&resources["resources"], "uri"),
        [
            "hosts://list",
            "local://docker/list",
            "far://docker/list",
            "docker://10.0.0.5/list"
        ]
    );
    let templates = mcp.request("resources/templates/list", json!({}));
    assert_eq!(
        column(&templates["resourceTemplates"], "uriTemplate"),
        [
            LOGS_TEMPLATE,
            "{host}://docker/list",
            "docker://{host}/{container}/logs",
            "docker://{host}/list"
        ]
    );
    assert_eq!(complete(&mut mcp, "host", "f", json!({})), json!(["far"]));
    let typed = remote.case.name("w");
    assert_eq!(
        complete(&mut mcp, "container", &typed, json!({"host": "far"})),
        json!([web])
    );
    assert_eq!(
        complete(&mut mcp, "container", "", json!({"host": "fra"})),
        json!([])
    );
    assert_eq!(
        mcp.request("tools/list", json!({})),
        remote.case.mcp().request("tools/list", json!({}))
    );
}

#[test]
fn a_resource_shows_nothing_that_the_policy_denies() {
    let case = Lab::shared().case();
    let web = case.exited_container("web", "", "echo private");
    case.write_policy("version = 1\n[verbs]\ndeny = [\"logs\", \"ps\"]");
    let mut mcp = case.mcp();

    for uri in [
        "local://docker/list".into(),
        format!("local://docker/{web}/logs"),
    ] {
        mcp.read_resource(&uri).assert_error().assert_has("denied");
    }
    assert_eq!(complete(&mut mcp, "container", &web, json!({})), json!([]));
}
