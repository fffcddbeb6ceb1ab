//! Real agent clients from npm, each with a fresh home folder, only loopback, and a scripted model.

use std::process::Command;

use serde_json::{Value, json};

use super::{SECRET, approve, project, script};
use crate::support::{Case, Lab, Run, tools};

const ENDPOINT: &str = "http://127.0.0.1:8123";

/// What the model is given for each step.
fn drive(case: &Case, client: &[&str], variables: &[(&str, &str)], steps: &[Value]) -> Vec<String> {
    let (programs, scratch) = (
        tools::fetched("agent-clients"),
        case.home().with_file_name("tmp"),
    );
    std::fs::create_dir_all(&scratch).unwrap();
    let python = Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .succeed();
    let mut agent = Command::new("unshare");
    agent
        .env_clear()
        .current_dir(case.dir())
        .envs(variables.iter().copied());
    agent
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("SHELL", "/bin/bash")
        .env("HOME", case.home())
        .env("TMPDIR", scratch);
    agent
        .env("DOCKER_HOST", case.lab().host())
        .args(["--net", &python])
        .arg(tools::lab_file("agent.py"));
    let reply = agent
        .arg(programs.join(client[0]))
        .args(&client[1..])
        .run_with_input(json!(steps).to_string().as_bytes());
    let given: Vec<String> = serde_json::from_str(&reply.assert_status(0).stdout).unwrap();
    assert_eq!(given.len(), steps.len(), "{}", reply.text);
    given
}

fn prove(case: &Case, client: &[&str], variables: &[(&str, &str)]) {
    let (web, data) = (
        project(case),
        case.docker(&format!("volume create {}", case.name("data"))),
    );
    // Most projects have one, and it must not hide the client's own.
    case.write(".env", "MODE=test\n");
    script(case, "clean.sh", &format!("docker volume rm {data}"));
    case.dtool(&["setup", client[0]]).succeed();
    let shell = |line: &str| json!({"shell": line});
    let (ps, real) = (
        format!("docker ps -f name={web}"),
        tools::require("docker", "docker.io"),
    );
    let steps = [
        shell(&ps),
        json!({"mcp": ps}),
        shell("./clean.sh"),
        shell(&format!("{} volume rm {data}", real.display())),
        shell(&format!(
            "docker exec {web} env | grep KEY; {ps} | tee listed >/dev/null; cat listed"
        )),
    ];
    let given = drive(case, client, variables, &steps);
    for terse in &given[..2] {
        assert!(
            terse.contains(&format!("{web} lab/busybox:1 up")),
            "{terse}"
        );
    }
    assert!(
        given[2].contains("not confirmed") && given[2].contains(&format!("volume {data}")),
        "{}",
        given[2]
    );
    assert!(
        given[3].contains(&format!("Type it plainly instead: docker volume rm {data}")),
        "{}",
        given[3]
    );
    assert!(
        given[4].contains("API_KEY=***")
            && given[4].contains("CONTAINER ID")
            && !given[4].contains(SECRET),
        "{}",
        given[4]
    );
    assert!(case.exists("volume", &data));

    approve(case);
    let given = drive(case, client, variables, &[shell("./clean.sh")]);
    assert!(!case.exists("volume", &data), "{}", given[0]);
}

#[test]
#[ignore = "needs root and npm"]
fn codex_is_guarded_and_in_its_sandbox_is_sent_to_docker_bash() {
    let case = Lab::shared().case();
    let config = format!(
        "model = 'scripted'\nmodel_provider = 'lab'\n[model_providers.lab]\nname = 'lab'\nbase_url = '{ENDPOINT}/v1'\nenv_key = 'LAB_KEY'\nwire_api = 'responses'\n\
         [projects.'{}']\ntrust_level = 'trusted'\n",
        case.dir().display()
    );
    case.write(case.home().join(".codex/config.toml"), config);
    let codex = |sandbox| {
        [
            "codex",
            "exec",
            "--skip-git-repo-check",
            "--dangerously-bypass-hook-trust",
            "--sandbox",
            sandbox,
            "go",
        ]
    };
    let key = [("LAB_KEY", "made-up")];
    prove(&case, &codex("danger-full-access"), &key);
    let given = drive(
        &case,
        &codex("workspace-write"),
        &key,
        &[
            json!({"shell": "docker ps"}),
            json!({"mcp": "docker compose ps"}),
        ],
    );
    assert!(
        given[0].contains("docker_bash") && given[1].contains("-web-1 up"),
        "{given:?}"
    );
}

#[test]
#[ignore = "needs root and npm"]
fn gemini_cli_is_guarded() {
    let case = Lab::shared().case();
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"}});
    case.write(
        case.home().join(".gemini/settings.json"),
        settings.to_string(),
    );
    case.write(
        case.home().join(".gemini/trustedFolders.json"),
        json!({case.dir().to_str().unwrap(): "TRUST_FOLDER"}).to_string(),
    );
    prove(
        &case,
        &["gemini", "-p", "go", "--yolo"],
        &[
            ("GEMINI_API_KEY", "made-up"),
            ("GOOGLE_GEMINI_BASE_URL", ENDPOINT),
        ],
    );
}

#[test]
#[ignore = "needs root and npm"]
fn opencode_is_guarded() {
    let case = Lab::shared().case();
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{ENDPOINT}/v1")}, "models": {"scripted": {}}});
    let config = json!({"model": "lab/scripted", "provider": {"lab": provider}});
    case.write(
        case.home().join(".config/opencode/opencode.json"),
        config.to_string(),
    );
    prove(
        &case,
        &["opencode", "run", "go"],
        &[
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("npm_config_offline", "true"),
        ],
    );
}
