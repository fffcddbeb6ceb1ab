//! The hook and `check --shell`, which share one parse of bash.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{DTOOL, Desk};

pub fn hook_with(
    desk: &Desk,
    client: &str,
    payload: &str,
    variables: &[(&str, &std::path::Path)],
) -> String {
    let mut hook = desk.command(DTOOL);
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

pub fn hook(desk: &Desk, client: &str, payload: &Value) -> Option<Value> {
    let said = hook_with(desk, client, &payload.to_string(), &[]);
    (!said.is_empty()).then(|| serde_json::from_str(&said).unwrap())
}

/// Starts the session `s` as Claude Code does, and returns the file that its shells run.
fn start_claude(desk: &Desk) -> std::path::PathBuf {
    let file = desk.home().join("session-env");
    std::fs::write(&file, "export OTHER=kept").unwrap();
    let start = json!({"session_id": "s", "hook_event_name": "SessionStart", "source": "startup"});
    let variables = [("CLAUDE_ENV_FILE", file.as_path())];
    assert_eq!(
        hook_with(desk, "claude", &start.to_string(), &variables),
        ""
    );
    file
}

pub fn claudes(line: &str) -> Value {
    json!({"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}})
}

fn verdict(desk: &Desk, line: &str) -> String {
    desk.dtool(&["check", "--shell", line])
        .text
        .lines()
        .next()
        .unwrap()
        .into()
}

#[test]
fn the_habitual_ways_around_are_denied_with_what_to_type() {
    let desk = Desk::new();
    desk.write("../other/docker", "");
    let hidden = format!(
        "export PATH={}/../other:$PATH && docker ps",
        desk.project().display()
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
        let said = hook(&desk, "claude", &claudes(line)).unwrap_or_else(|| panic!("{line} passed"));
        assert_eq!(said["hookSpecificOutput"]["permissionDecision"], "deny");
        assert!(
            said["hookSpecificOutput"]["permissionDecisionReason"]
                .as_str()
                .unwrap()
                .contains("docker ps"),
            "{line}: {said}"
        );
        assert_eq!(verdict(&desk, line), "deny", "{line}");
    }
}

#[test]
fn docker_as_a_mere_word_or_typed_plainly_gets_no_answer() {
    let desk = Desk::new();
    start_claude(&desk);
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
        assert_eq!(hook(&desk, "claude", &claudes(line)), None, "{line}");
    }
    for payload in [
        "",
        "{",
        "[]",
        r#"{"tool_input": {"command": 5}}"#,
        r#"{"tool_name": "apply_patch", "tool_input": {"command": "sudo docker ps"}}"#,
    ] {
        assert_eq!(hook_with(&desk, "codex", payload, &[]), "", "{payload}");
    }
}

#[test]
fn each_client_is_answered_in_its_own_form() {
    let (desk, line) = (Desk::new(), "sudo docker ps");
    let cursors = |line| json!({"hook_event_name": "beforeShellExecution", "cursor_version": "2.4", "command": line, "cwd": ""});
    let vs_codes = json!({"hook_event_name": "PreToolUse", "tool_name": "run_in_terminal", "tool_input": {"command": line}});
    let geminis = json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": line}});
    let mut through_claude = claudes(line);
    (
        through_claude["cursor_version"],
        through_claude["tool_name"],
    ) = ("2.4".into(), "Shell".into());
    for (client, payload, verdict, reason) in [
        ("cursor", cursors(line), "/permission", "/agent_message"),
        ("claude", through_claude, "/permission", "/agent_message"),
        (
            "copilot",
            vs_codes,
            "/hookSpecificOutput/permissionDecision",
            "/hookSpecificOutput/permissionDecisionReason",
        ),
        ("gemini", geminis, "/decision", "/reason"),
    ] {
        let said = hook(&desk, client, &payload).unwrap();
        assert_eq!(said.pointer(verdict).unwrap(), "deny");
        assert!(
            said.pointer(reason)
                .unwrap()
                .as_str()
                .unwrap()
                .ends_with("instead: docker ps")
        );
    }
    // Cursor's shell has no shim, unless dtool started Cursor.
    let bare = hook(&desk, "cursor", &cursors("docker ps")).unwrap();
    assert!(
        bare["agent_message"]
            .as_str()
            .unwrap()
            .contains("dtool shell -c")
    );
    assert_eq!(
        hook(
            &desk,
            "cursor",
            &cursors("dtool shell -c 'docker ps | head'")
        ),
        None
    );
    desk.write("payload", cursors("docker ps").to_string());
    assert_eq!(
        desk.dtool(&["shell", "-c", &format!("{DTOOL} hook cursor <payload")])
            .text,
        ""
    );
}

#[test]
fn claude_codes_session_gets_the_shim_first_on_its_path() {
    let desk = Desk::new();
    let file = start_claude(&desk);
    for shell in ["bash", "zsh"] {
        let line = format!(
            "set -eu; . {}; echo $OTHER; sh -c 'docker why --help'",
            file.display()
        );
        let said = super::said(desk.command(shell).args(["-c", "-l", &line]));
        assert!(said.text.starts_with("kept\ndocker why ["), "{}", said.text);
    }
}

#[test]
fn plain_docker_passes_only_in_a_session_that_has_the_shim() {
    let desk = Desk::new();
    desk.setup(&["vscode"]);
    desk.setup(&["codex"]);
    let is_denied = |client: &str, changes: Value| {
        let mut payload = claudes("docker volume rm data");
        for (key, value) in changes.as_object().unwrap() {
            payload[key] = value.clone();
        }
        let said = hook_with(&desk, client, &payload.to_string(), &[]);
        assert!(
            said.is_empty() || said.contains("the user runs dtool doctor"),
            "{said}"
        );
        !said.is_empty()
    };
    for client in ["claude", "copilot", "gemini", "opencode"] {
        assert!(is_denied(client, json!({})), "{client}");
    }

    start_claude(&desk);
    assert!(!is_denied("claude", json!({})));
    assert!(is_denied("claude", json!({"session_id": "another"})));

    let mut extension = desk.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    let ready = json!({"hook_event_name": "ShellReady", "session_id": "top", "extension_pid": extension.id()});
    assert_eq!(hook(&desk, "copilot", &ready), None);
    let child = json!({"session_id": "child", "parent_agent_id": "top", "tool_name": "Agent"});
    assert!(!is_denied("copilot", child));
    let grandchild = json!({"session_id": "grandchild", "parent_agent_id": "child"});
    assert!(!is_denied("copilot", grandchild.clone()));
    extension.wait().unwrap();
    assert!(is_denied("copilot", grandchild));

    let vs_codes = json!({"tool_name": "run_in_terminal"});
    assert!(!is_denied("copilot", vs_codes.clone()) && !is_denied("codex", json!({})));
    desk.write(
        ".codex/config.toml",
        "shell_environment_policy.set.BASH_ENV = '/dev/null'",
    );
    let profile = json!({"path": "/bin/bash"});
    let workspace = json!({
        "chat.tools.terminal.terminalProfile.linux": profile,
        "chat.tools.terminal.terminalProfile.osx": profile,
    });
    desk.write(".vscode/settings.json", workspace.to_string());
    assert!(is_denied("copilot", vs_codes) && is_denied("codex", json!({})));
}

#[test]
fn without_the_shim_a_script_that_calls_docker_is_stopped_too() {
    let desk = Desk::new();
    desk.write("clean.sh", "set -e\r\ndocker volume rm data\r\n");
    desk.write(
        "build.sh",
        "# docker is not needed\ncat Dockerfile docker-compose.yml\n",
    );
    desk.write(
        "src/Makefile",
        "DC ?= docker-compose\ndown:\n\t$(DC) down -v\n",
    );
    desk.write("reset.py", "subprocess.run(['docker', 'rm', 'db'])");
    let scripts = json!({"scripts": {"db:reset": "docker compose down -v", "lint": "eslint"}});
    desk.write("package.json", scripts.to_string());
    let stopped = [
        "./clean.sh",
        "timeout 60 bash -x clean.sh | tail",
        "cd src && make down",
        "python3 reset.py",
        "npm run db:reset",
    ];
    for line in stopped {
        assert!(hook(&desk, "claude", &claudes(line)).is_some(), "{line}");
    }
    for line in [
        "cat clean.sh; git add clean.sh",
        "./build.sh && make",
        "npm install && npm run lint",
        "dtool shell -c './clean.sh'",
    ] {
        assert_eq!(hook(&desk, "claude", &claudes(line)), None, "{line}");
    }
    start_claude(&desk);
    for line in stopped {
        assert_eq!(hook(&desk, "claude", &claudes(line)), None, "{line}");
    }
}

#[test]
fn the_hook_brings_back_a_deleted_shim() {
    let desk = Desk::new();
    desk.setup(&["codex"]);
    std::fs::remove_dir_all(desk.home().join(".local/state")).unwrap();
    assert_eq!(hook(&desk, "codex", &claudes("make clean")), None);
    let said = super::said(desk.codex_shell("bash").args(["-c", "docker why --help"]));
    assert!(said.text.starts_with("docker why ["), "{}", said.text);
}

#[test]
fn the_model_is_told_once_and_briefly_and_only_in_a_project_with_docker() {
    let start = |desk: &Desk, source: &str| json!({"session_id": "s", "hook_event_name": "SessionStart", "source": source, "cwd": desk.project().join("src")});
    for (file, is_told) in [
        ("src/Dockerfile", true),
        ("Compose.prod.YML", true),
        ("deploy/local/api/api.dockerfile", true),
        (".devcontainer/devcontainer.json", true),
        ("node_modules/library/Dockerfile", false),
        ("src/composer.yml", false),
    ] {
        let desk = Desk::new();
        desk.write(".git/HEAD", "");
        desk.write(file, "");
        let said = hook(&desk, "claude", &start(&desk, "startup"));
        assert_eq!(said.is_some(), is_told, "{file}");
    }

    let desk = Desk::new();
    desk.write("src/compose.yaml", "");
    desk.setup(&["codex"]);
    assert_eq!(hook(&desk, "codex", &start(&desk, "resume")), None);
    let cursors = json!({"hook_event_name": "sessionStart", "cursor_version": "2.4", "workspace_roots": [desk.project()]});
    assert_eq!(hook(&desk, "claude", &cursors), None);
    let usual = "/hookSpecificOutput/additionalContext";
    for (client, payload, field, way) in [
        (
            "codex",
            start(&desk, "compact"),
            usual,
            "docker here is dtool",
        ),
        ("copilot", start(&desk, "new"), usual, "docker_bash"),
        ("cursor", cursors, "/additional_context", "docker_bash"),
    ] {
        let said = hook(&desk, client, &payload).unwrap();
        let text = said.pointer(field).unwrap().as_str().unwrap();
        for part in [
            way,
            "no `| tail`",
            "docker why",
            "docker undo",
            "docker snapshot",
        ] {
            assert!(text.contains(part), "{part} in {text}");
        }
        let tokens = tiktoken_rs::o200k_base_singleton()
            .encode_ordinary(text)
            .len();
        assert!(tokens <= 80, "{tokens}");
    }
}

#[test]
fn check_gives_the_strictest_verdict_on_the_docker_commands_alone() {
    let desk = Desk::new();
    for (expected, line) in [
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
        ("confirm", "docker exec -i db psql < dump.sql"),
        (
            "confirm",
            "clean() { docker volume prune -f; }; (sh -c 'clean')",
        ),
        ("confirm", "cd /etc; docker run -v .:/x img"),
        ("confirm", "docker run -v \"$DIR:/x\" img"),
        ("confirm", "docker login; docker $VERB x"),
        ("confirm", "DOCKER_HOST=ssh://nas docker restart web"),
    ] {
        assert_eq!(verdict(&desk, line), expected, "{line}");
    }
    assert_eq!(
        verdict(&desk, &format!("{}docker rm x", "true && ".repeat(5000))),
        "confirm"
    );
    assert_eq!(
        verdict(
            &desk,
            &format!("{}docker ps{}", "( ".repeat(5000), " )".repeat(5000))
        ),
        "confirm"
    );
    assert_eq!(
        verdict(
            &desk,
            &format!("a=x; {}docker rm $a", "a=$a$a; ".repeat(200))
        ),
        "confirm"
    );
    assert_eq!(
        desk.dtool(&[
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
