//! The agent hook and `dtool check --shell`, which use the same bash parser.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{DTOOL, Fixture};

pub fn hook_with(
    fixture: &Fixture,
    client: &str,
    payload: &str,
    variables: &[(&str, &std::path::Path)],
) -> String {
    let mut hook = fixture.command(DTOOL);
    hook.args(["hook", client])
        .envs(variables.iter().copied())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut hook = hook.spawn().unwrap();
    hook.stdin
        .take()
        .unwrap()
        .write_all(payload.as_bytes())
        .unwrap();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success(), "{payload}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn hook(fixture: &Fixture, client: &str, payload: &Value) -> Option<Value> {
    let response = hook_with(fixture, client, &payload.to_string(), &[]);
    (!response.is_empty()).then(|| serde_json::from_str(&response).unwrap())
}

/// Starts the session `s` as Claude Code does, and returns the file that its shells source.
fn start_claude(fixture: &Fixture) -> std::path::PathBuf {
    let file = fixture.home().join("session-env");
    std::fs::write(&file, "export OTHER=kept").unwrap();
    let start = json!({"session_id": "s", "hook_event_name": "SessionStart", "source": "startup"});
    let variables = [("CLAUDE_ENV_FILE", file.as_path())];
    assert_eq!(
        hook_with(fixture, "claude", &start.to_string(), &variables),
        ""
    );
    file
}

pub fn claude_payload(line: &str) -> Value {
    json!({"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}})
}

fn verdict(fixture: &Fixture, line: &str) -> String {
    fixture
        .dtool(&["check", "--shell", line])
        .text
        .lines()
        .next()
        .unwrap()
        .into()
}

#[test]
fn common_ways_around_the_shim_are_denied_with_what_to_type() {
    let fixture = Fixture::new();
    fixture.write("../other/docker", "");
    let hidden = format!(
        "export PATH={}/../other:$PATH && docker ps",
        fixture.project().display()
    );
    for line in [
        "/usr/bin/docker ps",
        "cd app && sudo -u root -E docker ps",
        "sudo bash -c 'cd /srv; docker ps'",
        "bash -lc \"docker ps\"",
        "zsh --login -c 'docker ps'",
        "bash -l <<'END'\ndocker ps\nEND",
        "su - me -c 'docker ps'",
        "env -i docker ps",
        "command -p docker ps",
        "D=/usr/local/bin/docker; $D ps",
        "echo \"$(timeout 5 /usr/bin/docker ps)\"",
        "cat <<END\n$(sudo docker ps)\nEND",
        "for i in 1 2; do if true; then eval 'sudo docker ps'; fi; done",
        "curl -s --unix-socket /var/run/docker.sock http://x/containers/json",
        "echo 'GET /_ping' | socat - UNIX-CONNECT:/run/docker.sock",
        "nc -U /var/run/docker.sock",
        "time for i in 1 2; do sudo docker ps; done",
        "cd app\n\\sudo docker ps",
        "! { sudo docker ps; }",
        "cd app && cat <<'END' | bash -l\ndocker ps\nEND",
        "yes 2>&1 | bash -l <<'END'\ndocker ps\nEND",
        "echo {\u{10ffff}} {1..\u{10ffff}}; sudo docker ps",
        &hidden,
    ] {
        let response = hook(&fixture, "claude", &claude_payload(line))
            .unwrap_or_else(|| panic!("{line} passed"));
        assert_eq!(response["hookSpecificOutput"]["permissionDecision"], "deny");
        assert!(
            response["hookSpecificOutput"]["permissionDecisionReason"]
                .as_str()
                .unwrap()
                .contains("docker ps"),
            "{line}: {response}"
        );
        assert_eq!(verdict(&fixture, line), "deny", "{line}");
    }
}

#[test]
fn the_hook_ignores_plain_docker_and_mere_mentions_of_it() {
    let fixture = Fixture::new();
    start_claude(&fixture);
    for line in [
        "docker volume rm data",
        "git commit -m 'sudo docker ps; /usr/bin/docker rm'",
        "git commit -m \"$(cat <<'END'\nRun sudo docker ps\n\n$(/usr/bin/docker ps)\nEND\n)\"",
        "cat >deploy.sh <<END\nsudo docker ps\nEND",
        "sudo systemctl restart docker && sudo usermod -aG docker me",
        "ls -l /usr/bin/docker /var/run/docker.sock; which docker; command -v docker",
        "docker run -v /var/run/docker.sock:/var/run/docker.sock img curl --unix-socket /var/run/docker.sock http://x",
        "docker exec web bash -lc 'sudo docker ps'",
        "curl --unix-socket /run/app.sock http://x/docker",
        "PATH=$PWD/node_modules/.bin:$PATH docker compose up -d",
        "./bin/docker up; ssh nas sudo docker ps # sudo docker ps",
        "sudo apt-get install docker.io; docker ps",
    ] {
        assert_eq!(
            hook(&fixture, "claude", &claude_payload(line)),
            None,
            "{line}"
        );
    }
    for payload in [
        "",
        "{",
        "[]",
        r#"{"tool_input": {"command": 5}}"#,
        r#"{"tool_name": "apply_patch", "tool_input": {"command": "sudo docker ps"}}"#,
    ] {
        assert_eq!(hook_with(&fixture, "codex", payload, &[]), "", "{payload}");
    }
}

#[test]
fn each_client_is_answered_in_its_own_format() {
    let fixture = Fixture::new();
    let line = "sudo docker ps";
    let cursor_payload = |line| json!({"hook_event_name": "beforeShellExecution", "cursor_version": "2.4", "command": line, "cwd": ""});
    let vs_code_payload = json!({"hook_event_name": "PreToolUse", "tool_name": "run_in_terminal", "tool_input": {"command": line}});
    let gemini_payload = json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": line}});
    let mut through_claude = claude_payload(line);
    through_claude["cursor_version"] = "2.4".into();
    through_claude["tool_name"] = "Shell".into();
    for (client, payload, verdict, reason) in [
        (
            "cursor",
            cursor_payload(line),
            "/permission",
            "/agent_message",
        ),
        ("claude", through_claude, "/permission", "/agent_message"),
        (
            "copilot",
            vs_code_payload,
            "/hookSpecificOutput/permissionDecision",
            "/hookSpecificOutput/permissionDecisionReason",
        ),
        ("gemini", gemini_payload, "/decision", "/reason"),
    ] {
        let response = hook(&fixture, client, &payload).unwrap();
        assert_eq!(response.pointer(verdict).unwrap(), "deny");
        assert!(
            response
                .pointer(reason)
                .unwrap()
                .as_str()
                .unwrap()
                .ends_with("instead: docker ps")
        );
    }
    // Cursor's shell has no shim, unless dtool started Cursor.
    let bare = hook(&fixture, "cursor", &cursor_payload("docker ps")).unwrap();
    assert!(
        bare["agent_message"]
            .as_str()
            .unwrap()
            .contains("dtool shell -c")
    );
    assert_eq!(
        hook(
            &fixture,
            "cursor",
            &cursor_payload("dtool shell -c 'docker ps | head'")
        ),
        None
    );
    fixture.write("payload", cursor_payload("docker ps").to_string());
    assert_eq!(
        fixture
            .dtool(&["shell", "-c", &format!("{DTOOL} hook cursor <payload")])
            .text,
        ""
    );
}

#[test]
fn claude_codes_session_gets_the_shim_first_on_its_path() {
    let fixture = Fixture::new();
    let file = start_claude(&fixture);
    for shell in ["bash", "zsh"] {
        let line = format!(
            "set -eu; . {}; echo $OTHER; sh -c 'docker why --help'",
            file.display()
        );
        let response = super::capture(fixture.command(shell).args(["-c", "-l", &line]));
        assert!(
            response.text.starts_with("kept\ndocker why ["),
            "{}",
            response.text
        );
    }
}

#[test]
fn plain_docker_passes_only_in_a_session_that_has_the_shim() {
    let fixture = Fixture::new();
    fixture.setup(&["vscode"]);
    fixture.setup(&["codex"]);
    let is_denied = |client: &str, changes: Value| {
        let mut payload = claude_payload("docker volume rm data");
        for (key, value) in changes.as_object().unwrap() {
            payload[key] = value.clone();
        }
        let response = hook_with(&fixture, client, &payload.to_string(), &[]);
        assert!(
            response.is_empty() || response.contains("the user runs dtool doctor"),
            "{response}"
        );
        !response.is_empty()
    };
    for client in ["claude", "copilot", "gemini", "opencode"] {
        assert!(is_denied(client, json!({})), "{client}");
    }

    start_claude(&fixture);
    assert!(!is_denied("claude", json!({})));
    assert!(is_denied("claude", json!({"session_id": "another"})));

    let mut extension = fixture
        .command("cat")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let ready = json!({"hook_event_name": "ShellReady", "session_id": "top", "extension_pid": extension.id()});
    assert_eq!(hook(&fixture, "copilot", &ready), None);
    let child = json!({"session_id": "child", "parent_agent_id": "top", "tool_name": "Agent"});
    assert!(!is_denied("copilot", child));
    let grandchild = json!({"session_id": "grandchild", "parent_agent_id": "child"});
    assert!(!is_denied("copilot", grandchild.clone()));
    extension.wait().unwrap();
    assert!(is_denied("copilot", grandchild));

    let vs_code_payload = json!({"tool_name": "run_in_terminal"});
    assert!(!is_denied("copilot", vs_code_payload.clone()) && !is_denied("codex", json!({})));
    fixture.write(
        ".codex/config.toml",
        "shell_environment_policy.set.BASH_ENV = '/dev/null'",
    );
    let profile = json!({"path": "/bin/bash"});
    let workspace = json!({
        "chat.tools.terminal.terminalProfile.linux": profile,
        "chat.tools.terminal.terminalProfile.osx": profile,
    });
    fixture.write(".vscode/settings.json", workspace.to_string());
    assert!(is_denied("copilot", vs_code_payload) && is_denied("codex", json!({})));
}

#[test]
fn without_the_shim_a_script_that_calls_docker_is_stopped_too() {
    let fixture = Fixture::new();
    fixture.write("clean.sh", "set -e\r\ndocker volume rm data\r\n");
    fixture.write(
        "build.sh",
        "# docker is not needed\ncat Dockerfile docker-compose.yml\n",
    );
    fixture.write(
        "src/Makefile",
        "DC ?= docker-compose\ndown:\n\t$(DC) down -v\n",
    );
    fixture.write("reset.py", "subprocess.run(['docker', 'rm', 'db'])");
    let scripts = json!({"scripts": {"db:reset": "docker compose down -v", "lint": "eslint"}});
    fixture.write("package.json", scripts.to_string());
    let stopped = [
        "./clean.sh",
        "timeout 60 bash -x clean.sh | tail",
        "cd src && make down",
        "python3 reset.py",
        "npm run db:reset",
    ];
    for line in stopped {
        assert!(
            hook(&fixture, "claude", &claude_payload(line)).is_some(),
            "{line}"
        );
    }
    for line in [
        "cat clean.sh; git add clean.sh",
        "./build.sh && make",
        "npm install && npm run lint",
        "dtool shell -c './clean.sh'",
    ] {
        assert_eq!(
            hook(&fixture, "claude", &claude_payload(line)),
            None,
            "{line}"
        );
    }
    start_claude(&fixture);
    for line in stopped {
        assert_eq!(
            hook(&fixture, "claude", &claude_payload(line)),
            None,
            "{line}"
        );
    }
}

#[test]
fn the_hook_restores_a_deleted_shim() {
    let fixture = Fixture::new();
    fixture.setup(&["codex"]);
    std::fs::remove_dir_all(fixture.home().join(".local/state")).unwrap();
    assert_eq!(hook(&fixture, "codex", &claude_payload("make clean")), None);
    let response = super::capture(
        fixture
            .codex_shell("bash")
            .args(["-c", "docker why --help"]),
    );
    assert!(
        response.text.starts_with("docker why ["),
        "{}",
        response.text
    );
}

#[test]
fn the_model_is_told_once_and_briefly_and_only_in_a_project_with_docker() {
    let start = |fixture: &Fixture, source: &str| json!({"session_id": "s", "hook_event_name": "SessionStart", "source": source, "cwd": fixture.project().join("src")});
    for (file, is_told) in [
        ("src/Dockerfile", true),
        ("Compose.prod.YML", true),
        ("deploy/local/api/api.dockerfile", true),
        (".devcontainer/devcontainer.json", true),
        ("node_modules/library/Dockerfile", false),
        ("src/composer.yml", false),
    ] {
        let fixture = Fixture::new();
        fixture.write(".git/HEAD", "");
        fixture.write(file, "");
        let response = hook(&fixture, "claude", &start(&fixture, "startup"));
        assert_eq!(response.is_some(), is_told, "{file}");
    }

    let fixture = Fixture::new();
    fixture.write("src/compose.yaml", "");
    fixture.setup(&["codex"]);
    assert_eq!(hook(&fixture, "codex", &start(&fixture, "resume")), None);
    let cursor_payload = json!({"hook_event_name": "sessionStart", "cursor_version": "2.4", "workspace_roots": [fixture.project()]});
    assert_eq!(hook(&fixture, "claude", &cursor_payload), None);
    let usual = "/hookSpecificOutput/additionalContext";
    for (client, payload, field, way) in [
        (
            "codex",
            start(&fixture, "compact"),
            usual,
            "docker here is dtool",
        ),
        ("copilot", start(&fixture, "new"), usual, "docker_bash"),
        (
            "cursor",
            cursor_payload,
            "/additional_context",
            "docker_bash",
        ),
    ] {
        let response = hook(&fixture, client, &payload).unwrap();
        let text = response.pointer(field).unwrap().as_str().unwrap();
        for part in [
            way,
            "no `| tail`",
            "docker why",
            "docker undo",
            "checkpoint",
        ] {
            assert!(text.contains(part), "{part} in {text}");
        }
        let tokens = tiktoken_rs::o200k_base_singleton()
            .encode_ordinary(text)
            .len();
        assert!(tokens <= 80, "{tokens}");
    }
}

/// Shell lines, each with the strictest verdict among its docker commands.
const SHELL_VERDICTS: &[(&str, &str)] = &[
    (
        "allow",
        "rm -rf build && curl -s localhost | jq . ; git status",
    ),
    (
        "allow",
        "for c in $(docker ps -q); do docker logs --tail \"$N\" $c 2>&1 | python3 -c 'pass' > /tmp/$c; done",
    ),
    (
        "allow",
        "DC='docker compose'; $DC up -d && sleep 500 && $DC exec db psql -c \"select * from \\\"T\\\"\"",
    ),
    (
        "allow",
        "cd src && docker run --rm -v \"$(pwd)\":/x -e TOKEN img ls &",
    ),
    (
        "allow",
        "docker exec -i db psql <<'END' | head\nselect 1;\nEND",
    ),
    (
        "allow",
        "docker -H ssh://nas ps; docker search x; docker cp web:/etc/hosts /tmp/dtool-absent-file",
    ),
    (
        "allow",
        "docker cp web:/etc/hosts - 2>&1 | head; docker logs 2>&1 web; docker compose -f dev.yml down",
    ),
    ("confirm", "docker compose 2>/dev/null down -v"),
    ("confirm", "docker ps -aq | xargs -n1 docker rm"),
    (
        "confirm",
        "true && docker exec -i db psql <<END\ndrop table t;\nEND",
    ),
    (
        "confirm",
        "cat <<END | docker exec -i db psql\ndrop table t;\nEND",
    ),
    (
        "confirm",
        "echo 'delete from t' | docker compose exec -T db psql",
    ),
    ("allow", "docker exec -i db psql < dump.sql"),
    (
        "confirm",
        "docker exec -i db psql -h prod.example.com < dump.sql",
    ),
    (
        "confirm",
        "clean() { docker volume prune -f; }; (sh -c 'clean')",
    ),
    ("confirm", "cd /etc; docker run -v .:/x img"),
    ("confirm", "docker run -v \"$DIR:/x\" img"),
    ("confirm", "docker login; docker $VERB x"),
    ("confirm", "DOCKER_HOST=ssh://nas docker restart web"),
];

#[test]
fn check_gives_the_strictest_verdict_on_the_docker_commands_alone() {
    let fixture = Fixture::new();
    for &(expected, line) in SHELL_VERDICTS {
        assert_eq!(verdict(&fixture, line), expected, "{line}");
    }
    assert_eq!(
        verdict(&fixture, &format!("{}docker rm x", "true && ".repeat(5000))),
        "confirm"
    );
    assert_eq!(
        verdict(
            &fixture,
            &format!("{}docker ps{}", "( ".repeat(5000), " )".repeat(5000))
        ),
        "confirm"
    );
    assert_eq!(
        verdict(
            &fixture,
            &format!("a=x; {}docker rm $a", "a=$a$a; ".repeat(200))
        ),
        "confirm"
    );
    assert_eq!(
        fixture
            .dtool(&[
                "--policy",
                "read-only",
                "check",
                "--shell",
                "make && docker stop x"
            ])
            .text
            .lines()
            .next(),
        Some("deny")
    );
}
