//! The MCP server over HTTP: authentication, and the separation of its clients.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{ChildStderr, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Case, Lab, Run, wait_until, yes};

const STATELESS: &str = "2026-07-28";

struct Server {
    address: String,
    token: String,
    _process: (Background, BufReader<ChildStderr>),
}

impl Server {
    fn start(case: &Case, arguments: &[&str]) -> Server {
        let mut dtool = case.dtool(&["mcp", "--http", "0"]);
        let mut process = dtool.args(arguments).stderr(Stdio::piped()).background();
        let mut stderr = BufReader::new(process.0.stderr.take().unwrap());
        let mut notice = String::new();
        stderr.read_line(&mut notice).unwrap();
        let token = fs::read_to_string(case.state_dir().join("http-token")).unwrap();
        assert!(!notice.contains(&token));
        Server {
            address: notice.split('/').nth(2).unwrap().to_owned(),
            token,
            _process: (process, stderr),
        }
    }

    /// Returns the whole response. `headers` override the defaults, and an empty value removes one.
    fn post(&self, headers: &[(&str, &str)], message: Value) -> String {
        std::io::read_to_string(self.send(headers, message)).unwrap()
    }

    fn send(&self, headers: &[(&str, &str)], mut message: Value) -> TcpStream {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        let bearer = format!("Bearer {}", self.token);
        let usual = [
            ("Host", self.address.as_str()),
            ("Authorization", &bearer),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
        ];
        let all: std::collections::HashMap<_, _> = usual.iter().chain(headers).copied().collect();
        // HTTP/1.0 gets a body that is not chunked and ends with the connection.
        let mut request = format!("POST /mcp HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        for (name, value) in all.iter().filter(|(_, value)| !value.is_empty()) {
            request += &format!("{name}: {value}\r\n");
        }
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(format!("{request}\r\n{body}").as_bytes())
            .unwrap();
        stream
    }

    fn initialize(&self, headers: &[(&str, &str)]) -> String {
        let client = json!({"name": "dtool-tests", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        self.post(
            headers,
            json!({"id": 0, "method": "initialize", "params": hello}),
        )
    }

    fn status(&self, headers: &[(&str, &str)]) -> String {
        self.initialize(headers)
            .split(' ')
            .nth(1)
            .unwrap()
            .to_owned()
    }

    fn open_session(&self) -> String {
        let response = self.initialize(&[]);
        let id = response
            .lines()
            .find_map(|line| line.strip_prefix("mcp-session-id: "));
        let id = id.unwrap();
        self.post(
            &[("Mcp-Session-Id", id)],
            json!({"method": "notifications/initialized"}),
        );
        id.to_owned()
    }

    fn call_in(&self, session: &str, id: u32, line: &str) -> String {
        let call = json!({"name": "docker_bash", "arguments": {"command": line}});
        let request = json!({"id": id, "method": "tools/call", "params": call});
        self.post(&[("Mcp-Session-Id", session)], request)
    }

    fn call_stateless(&self, line: &str, ticket: Option<&str>) -> String {
        let headers = [
            ("MCP-Protocol-Version", STATELESS),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", "docker_bash"),
        ];
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "dtool-tests", "version": "1"},
        });
        let arguments = json!({"command": line, "ticket": ticket});
        let call = json!({"name": "docker_bash", "arguments": arguments, "_meta": meta});
        self.post(
            &headers,
            json!({"id": 1, "method": "tools/call", "params": call}),
        )
    }

    fn for_python(&self) -> Value {
        json!({"url": format!("http://{}/mcp", self.address), "token": self.token})
    }
}

fn approve_the_one_request(case: &Case) {
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("[y/N]");
    terminal.press("y\n");
    terminal.finish().assert_status(0);
}

#[track_caller]
fn assert_not_confirmed(response: &str) {
    assert!(response.contains("not confirmed"), "{response}");
}

#[test]
fn the_token_the_host_and_the_origin_are_all_checked() {
    let case = Lab::shared().case();
    let server = Server::start(&case, &["--allow-host", "box.test"]);
    assert!(server.address.starts_with("127.0.0.1:"));
    let own = format!("http://{}", server.address);
    let longer = format!("Bearer {}0", server.token);

    for (header, value, status) in [
        ("Origin", "", "200"),
        ("Origin", &own, "200"),
        ("Host", "box.test:443", "200"),
        ("Authorization", "", "401"),
        ("Authorization", "Bearer ", "401"),
        ("Authorization", &longer, "401"),
        ("Authorization", &server.token, "401"),
        ("Host", "other.test", "403"),
        ("Origin", "http://other.test", "403"),
        ("Origin", "http://localhost:1", "403"),
        ("Origin", "null", "403"),
    ] {
        assert_eq!(
            server.status(&[(header, value)]),
            status,
            "{header}: {value}"
        );
    }
}

#[test]
fn the_token_is_private_persistent_and_never_weak() {
    let case = Lab::shared().case();
    assert_eq!(
        Server::start(&case, &[]).token,
        Server::start(&case, &[]).token
    );
    let file = case.state_dir().join("http-token").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o077, 0);

    for weak in ["", "secret"] {
        let reply = case
            .dtool(&["mcp", "--http", "0"])
            .env("DTOOL_HTTP_TOKEN", weak)
            .run();
        reply.assert_status(1).assert_has("at least 16 characters");
    }
}

#[test]
fn the_official_client_is_served_in_both_protocol_versions() {
    let case = Lab::shared().case();
    let server = Server::start(&case, &[]);
    for (protocol, has_ticket) in [("legacy", false), (STATELESS, true)] {
        let job = case.exited_container(protocol, "", "echo done");
        let remove = json!({"command": format!("docker rm {job}")});
        let steps = json!([
            {"list": "tools"},
            {"list": "resources"},
            {"list": "resource_templates"},
            {"read": format!("local://docker/{job}/logs")},
            {"complete": "docker://{host}/list", "argument": {"name": "host", "value": "lo"}},
            {"tool": "docker_bash", "arguments": remove},
            {"tool": "docker_bash", "arguments": remove, "answers": [yes()]},
        ]);

        let run = case
            .python_client(json!({"era": protocol, "server": server.for_python(), "steps": steps}));

        let steps = run["steps"].as_array().unwrap();
        let failed: Vec<_> = (0..steps.len())
            .filter(|index| steps[*index]["is_error"] == true)
            .collect();
        assert_eq!(failed, [5], "{run:#}");
        let arguments = &steps[0]["result"]["tools"][0]["inputSchema"]["properties"];
        assert_eq!(arguments.get("ticket").is_some(), has_ticket);
        assert!(steps[3]["text"].as_str().unwrap().ends_with("Z done"));
        assert_eq!(steps[4]["result"]["completion"]["values"], json!(["local"]));
        assert!(!case.exists("container", &job));
    }
}

#[test]
fn an_approval_serves_only_the_session_that_asked() {
    let case = Lab::shared().case();
    let job = case.exited_container("job", "", "true");
    let server = Server::start(&case, &[]);
    let remove = format!("docker rm {job}");
    let asker = server.open_session();
    let other = server.open_session();
    assert_not_confirmed(&server.call_in(&asker, 1, &remove));
    approve_the_one_request(&case);

    assert_not_confirmed(&server.call_in(&other, 1, &remove));
    assert_not_confirmed(&server.call_stateless(&remove, Some(&asker)));
    case.bash(&remove).assert_status(77);
    assert!(case.exists("container", &job));

    server.call_in(&asker, 2, &remove);
    assert!(!case.exists("container", &job));
}

#[test]
fn a_stateless_client_claims_its_approval_with_its_ticket() {
    let case = Lab::shared().case();
    let job = case.exited_container("job", "", "true");
    let server = Server::start(&case, &[]);
    let remove = format!("docker rm {job}");
    let refusal = server.call_stateless(&remove, Some("made-up"));
    let (_, rest) = refusal.split_once("ticket: \\\"").expect(&refusal);
    let ticket = rest.split('\\').next().unwrap();
    approve_the_one_request(&case);

    for other in [None, Some("made-up")] {
        assert_not_confirmed(&server.call_stateless(&remove, other));
    }
    assert!(case.exists("container", &job));

    server.call_stateless(&remove, Some(ticket));
    assert!(!case.exists("container", &job));
}

#[test]
fn a_shells_approval_serves_no_http_client() {
    let case = Lab::shared().case();
    let job = case.exited_container("job", "", "true");
    let server = Server::start(&case, &[]);
    let remove = format!("docker rm {job}");
    case.bash(&remove).assert_status(77);
    approve_the_one_request(&case);

    assert_not_confirmed(&server.call_stateless(&remove, Some("")));
    case.bash(&remove).assert_status(0);
}

#[test]
fn always_holds_only_for_the_client_that_said_it() {
    let case = Lab::shared().case();
    let web = case.container("web", "", "sleep 600");
    let server = Server::start(&case, &[]);
    let exec = json!({"command": format!("docker exec {web} touch /tmp/made")});
    let always = json!({"action": "accept", "content": {"confirm": "always"}});
    let step = json!({"tool": "docker_bash", "arguments": exec, "answers": [always]});

    let run = case.python_client(
        json!({"era": "legacy", "server": server.for_python(), "steps": [step, step]}),
    );

    assert_eq!(run["steps"][1]["is_error"], false, "{run:#}");
    assert_eq!(run["steps"][1]["questions"], json!([]));
    let line = exec["command"].as_str().unwrap();
    assert_not_confirmed(&server.call_in(&server.open_session(), 1, line));
}

#[test]
fn the_call_limit_is_shared_by_all_clients_and_a_cancellation_gets_through() {
    let case = Lab::shared().case();
    let server = Server::start(&case, &[]);
    let [flooder, other] = [(); 2].map(|()| server.open_session());
    let headers = [("Mcp-Session-Id", flooder.as_str())];
    let call = json!({"name": "docker_bash", "arguments": {"command": "sleep 120"}});
    // Hanging up does not cancel a call.
    for id in 1..=256 {
        let request = json!({"id": id, "method": "tools/call", "params": call});
        let mut lines = BufReader::new(server.send(&headers, request)).lines();
        assert!(lines.next().unwrap().unwrap().contains("200"));
    }
    let refused = server.call_in(&other, 1, "echo free");
    assert!(refused.contains("limit of 256 calls"), "{refused}");
    for id in 1..=256 {
        let params = json!({"requestId": id});
        server.post(
            &headers,
            json!({"method": "notifications/cancelled", "params": params}),
        );
    }
    wait_until("a call is served", || {
        server
            .call_in(&other, 2, "echo free")
            .contains("\"text\":\"free\"")
    });
}
