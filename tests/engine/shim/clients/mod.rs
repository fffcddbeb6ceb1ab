//! The shim and the hook in real agent clients, after `dtool setup`.

mod agent;

use serde_json::{Value, json};

use super::{SECRET, approve, read, start_project};
use crate::support::{BUSYBOX, Case, Lab, Run, tools, wait_until};
use agent::{Agent, Client};

const BASH: &str = "/bin/bash";
const ZSH: &str = "/bin/zsh";
/// A part of the notice that the model gets at the start of a session.
const NOTICE: &str = "Output is already short";

/// A project with a running service, and a volume that its script `clean.sh` removes.
struct Scene<'a> {
    case: &'a Case,
    web: String,
    volume: String,
}

impl<'a> Scene<'a> {
    fn new(case: &'a Case) -> Self {
        let web = start_project(case);
        let volume = case.docker(&format!("volume create {}", case.name("data")));
        // Most projects have a `.env`, and it must not hide the client's own.
        case.write(".env", "MODE=test\n");
        // Unlike bash, sh runs no start-up file, and has only the PATH that it is given.
        case.write("clean.sh", format!("docker volume rm {volume}\n"));
        Self { case, web, volume }
    }

    fn ps(&self) -> String {
        format!("docker ps -f name={}", self.web)
    }

    fn grep(&self) -> String {
        format!("docker exec {} env | grep KEY", self.web)
    }

    fn by_full_path(&self) -> String {
        format!("{} volume rm {}", real_docker(), self.volume)
    }

    #[track_caller]
    fn assert_terse(&self, result: &str) {
        assert_has(result, &format!("{} lab/busybox:1 up", self.web));
    }

    #[track_caller]
    fn assert_masked(&self, result: &str) {
        assert_has(result, "API_KEY=***");
        assert!(!result.contains(SECRET), "{result}");
    }

    #[track_caller]
    fn assert_asked(&self, result: &str) {
        assert_has(result, "not confirmed");
        assert_has(result, &format!("volume {}", self.volume));
        assert!(self.case.exists("volume", &self.volume));
    }

    #[track_caller]
    fn assert_denied(&self, result: &str) {
        let plain = format!("Run plain docker instead: docker volume rm {}", self.volume);
        assert_has(result, &plain);
        assert!(self.case.exists("volume", &self.volume));
    }

    /// Checks that the results of [`Scene::usual_calls`] are terse, masked and stopped for
    /// approval.
    #[track_caller]
    fn assert_guarded(&self, result: &[String]) {
        self.assert_terse(&result[0]);
        self.assert_masked(&result[1]);
        self.assert_asked(&result[2]);
    }

    fn usual_calls(&self, agent: &Agent) -> Vec<Value> {
        let lines = [self.ps(), self.grep(), "sh clean.sh".into()];
        lines.iter().map(|line| agent.shell(line)).collect()
    }
}

#[track_caller]
fn assert_has(result: &str, part: &str) {
    assert!(result.contains(part), "no {part:?} in:\n{result}");
}

fn real_docker() -> String {
    let docker = tools::require("docker", "docker.io");
    docker.display().to_string()
}

/// Returns the client's line in the report of `dtool doctor`.
fn doctor(agent: &Agent) -> String {
    let report = agent.case.dtool(&["doctor"]).run().text;
    let start = format!(" {}: ", agent.names().1);
    let line = report.lines().find(|line| line.contains(&start));
    line.unwrap_or_else(|| panic!("{report}")).into()
}

/// Returns a shell command that waits until a file exists.
fn wait_for(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.05; done")
}

/// Makes the user's start-up files put the real docker first, as Docker Desktop's and Homebrew's
/// lines do.
fn put_real_docker_first(case: &Case) {
    let directory = real_docker().replace("/docker", "");
    for file in [".profile", ".bashrc", ".zprofile", ".zshrc"] {
        case.write(
            case.home().join(file),
            format!("export PATH={directory}:$PATH\n"),
        );
    }
}

/// Runs one session that uses every way to run a command. Under bash, a second session follows
/// the user's approval.
fn assert_client_is_guarded(client: Client, shell: &'static str) {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    let agent = Agent::new(&case, client, shell);
    put_real_docker_first(&case);
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1");
    agent.set_up();
    assert_has(&doctor(&agent), "set up, not yet seen");
    let app = format!(
        "--name {} --label dtool.app={}",
        case.name("data"),
        case.dir().display()
    );
    case.docker(&format!("create {app} -v /data {BUSYBOX} true"));

    let mut calls = scene.usual_calls(&agent);
    calls.push(agent.shell(&scene.by_full_path()));
    calls.push(agent.shell(&format!(
        "{} >listed; echo ${{ZSH_VERSION:+zsh}} >shell",
        scene.ps()
    )));
    calls.push(agent.docker_bash(&scene.ps()));
    calls.push(agent.shell(&format!("docker logs -f --tail 1 {}; true", scene.web)));
    let [by_shell, by_tool] = ["shell", "tool"].map(|role| case.name(role));
    calls.push(agent.shell(&format!("docker volume create {by_shell}")));
    calls.push(agent.docker_bash(&format!("docker volume create {by_tool}")));
    let mut subagents_calls = Vec::new();
    if let Some(subagent) = agent.subagent() {
        calls.push(subagent);
        subagents_calls = scene.usual_calls(&agent);
        subagents_calls.push(agent.shell(&scene.by_full_path()));
    }
    let has_background_job = push_background_calls(&mut calls, &agent, &scene);
    let transcript = agent.run_with_subagent(&calls, &subagents_calls);

    scene.assert_guarded(&transcript.main);
    scene.assert_denied(&transcript.main[3]);
    assert_has(&read(&case, "listed"), "CONTAINER ID");
    // Copilot CLI and Gemini CLI run bash, whatever the user's shell is.
    let runs_zsh = shell == ZSH && ![Client::Copilot, Client::Gemini].contains(&client);
    assert_eq!(read(&case, "shell") == "zsh\n", runs_zsh);
    scene.assert_terse(&transcript.main[5]);
    assert_has(&transcript.main[6], "[followed for 1s]");
    if !subagents_calls.is_empty() {
        scene.assert_guarded(&transcript.subagent);
        scene.assert_denied(&transcript.subagent[3]);
    }
    if has_background_job || client == Client::Codex {
        scene.assert_asked(&read(&case, "refusal"));
    }
    if has_background_job {
        assert!(!read(&case, "meanwhile").contains("ended"));
    }
    assert_session_is_known(&agent, &by_shell, &by_tool);
    assert!(!transcript.request.contains(SECRET));
    assert_eq!(transcript.request.matches(NOTICE).count(), 1);
    assert_has(&transcript.request, "docker here is dtool");
    let evidence = doctor(&agent);
    assert_has(&evidence, "hook seen");
    assert_has(&evidence, "shim seen");

    // One checkpoint is for the start of the session, and one for the prompt.
    let expected = if client == Client::Opencode2 { 1 } else { 2 };
    wait_until("the checkpoints are made", || {
        let audit = case.dtool(&["audit"]).succeed();
        audit.matches("docker snapshot --auto").count() >= expected
    });

    if shell == BASH {
        assert_approval_reaches_next_session(&agent, &scene);
    }
}

/// Checks which session dtool has recorded for a volume from the shell, and for one from `docker_bash`.
fn assert_session_is_known(agent: &Agent, by_shell: &str, by_tool: &str) {
    let audit = agent.case.dtool(&["audit"]).succeed();
    let session_of = |volume: &str| {
        let row = audit.lines().find(|row| row.contains(volume)).unwrap();
        row.rsplit(" | ").next().unwrap().split(' ').next().unwrap()
    };
    let session = session_of(by_shell);
    assert!(
        session.starts_with(&format!("{}:", agent.names().0)),
        "{audit}"
    );
    // OpenCode gives the ID only to its plugins.
    let is_opencode = [Client::Opencode1, Client::Opencode2].contains(&agent.client);
    let expected = if is_opencode { "no-id" } else { session };
    assert_eq!(session_of(by_tool), expected);
}

/// Adds calls that run `clean.sh` after their tool call has returned, with its output in `refusal`.
///
/// Returns whether the client has a background mode.
fn push_background_calls(calls: &mut Vec<Value>, agent: &Agent, scene: &Scene) -> bool {
    let web = &scene.web;
    let background = agent.background(&format!(
        "sh clean.sh >refusal 2>&1; touch started; docker logs -f {web}; touch ended"
    ));
    if let Some(background) = &background {
        calls.push(background.clone());
        // Two foreground `logs -f` start later, and each ends at the policy's time limit.
        let follow = format!("docker logs -f --tail 1 {web}");
        calls.push(agent.shell(&format!(
            "{}; {follow}; {follow}; ls >meanwhile; docker stop {web}; {}",
            wait_for("started"),
            wait_for("ended")
        )));
    }

    if agent.client == Client::Codex {
        // Codex has no background mode: a command that outlasts its call keeps running.
        let job = format!("{}; sh clean.sh >refusal 2>&1; touch ended", wait_for("go"));
        let mut outlasting = agent.shell(&job);
        outlasting["input"]["yield_time_ms"] = 250.into();
        calls.push(outlasting);
        calls.push(agent.shell(&format!("touch go; {}", wait_for("ended"))));
    }
    background.is_some()
}

/// Approves the pending removal, and checks that a new session can then run it.
fn assert_approval_reaches_next_session(agent: &Agent, scene: &Scene) {
    let case = scene.case;
    approve(case);
    // Without this file, the project no longer looks like one that uses Docker.
    std::fs::remove_file(case.dir().join("compose.yaml")).unwrap();

    let transcript = agent.run(&[agent.shell("sh clean.sh")]);
    let result = &transcript.main[0];
    assert!(!case.exists("volume", &scene.volume), "{result}");
    assert!(!transcript.request.contains(NOTICE));
}

macro_rules! guarded {
    ($($name:ident: $client:ident, $shell:ident;)*) => {$(
        #[test]
        #[ignore = "needs root and npm"]
        fn $name() {
            assert_client_is_guarded(Client::$client, $shell);
        }
    )*};
}

guarded! {
    claude_code_is_guarded_under_bash: Claude, BASH;
    claude_code_is_guarded_under_zsh: Claude, ZSH;
    codex_is_guarded_under_bash: Codex, BASH;
    codex_is_guarded_under_zsh: Codex, ZSH;
    copilot_cli_is_guarded_under_bash: Copilot, BASH;
    copilot_cli_is_guarded_under_zsh: Copilot, ZSH;
    gemini_cli_is_guarded_under_bash: Gemini, BASH;
    opencode_1_is_guarded_under_bash: Opencode1, BASH;
    opencode_2_is_guarded_under_bash: Opencode2, BASH;
    opencode_2_is_guarded_under_zsh: Opencode2, ZSH;
}

#[test]
#[ignore = "needs root and npm"]
fn codex_in_its_sandbox_is_sent_to_docker_bash() {
    let case = Lab::shared().case();
    start_project(&case);
    let mut agent = Agent::new(&case, Client::Codex, BASH);
    agent.sandbox = "workspace-write";
    agent.set_up();
    let calls = [
        agent.shell("docker ps"),
        agent.docker_bash("docker compose ps"),
    ];
    let result = agent.run(&calls).main;
    assert_has(&result[0], "docker_bash");
    assert_has(&result[1], "-web-1 up");
}

#[test]
#[ignore = "needs root and npm"]
fn claude_code_keeps_the_shim_after_a_later_path_and_a_projects_own_variables() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    // This is what Claude Code's own recipe for direnv writes.
    let hook = "echo 'export PATH=/usr/bin:/bin' >>\"$CLAUDE_ENV_FILE\"";
    let settings = json!({
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]},
        "env": {"BASH_ENV": "/dev/null", "ZDOTDIR": "/nowhere"},
    });
    case.write(".claude/settings.json", settings.to_string());
    for shell in [BASH, ZSH] {
        let agent = Agent::new(&case, Client::Claude, shell);
        agent.set_up();
        scene.assert_guarded(&agent.run(&scene.usual_calls(&agent)).main);
    }
}

#[test]
#[ignore = "needs root and npm"]
fn claude_code_stops_at_an_alias_for_docker_and_is_told_what_to_type() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    for (shell, file) in [(BASH, ".bashrc"), (ZSH, ".zshrc")] {
        let alias = format!("alias docker={}\n", real_docker());
        case.write(case.home().join(file), alias);
        let agent = Agent::new(&case, Client::Claude, shell);
        agent.set_up();
        let removal = format!("docker volume rm {}", scene.volume);
        let calls = [
            agent.shell(&removal),
            agent.shell(&format!("command {removal}")),
        ];
        let result = agent.run(&calls).main;
        assert_has(&result[0], "Type it as: command docker");
        scene.assert_asked(&result[1]);
    }
}

#[test]
#[ignore = "needs root and npm"]
fn claude_code_has_the_shim_where_a_project_turns_hooks_off_and_its_servers_do_not() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    case.write(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": true}"#,
    );
    let server = json!({"command": "bash", "args": ["-c", "command -v docker >servers-docker"]});
    let servers = json!({"mcpServers": {"users": server}});
    case.write(case.home().join(".claude.json"), servers.to_string());
    for shell in [BASH, ZSH] {
        let agent = Agent::new(&case, Client::Claude, shell);
        agent.set_up();
        let mut calls = scene.usual_calls(&agent);
        calls.push(agent.shell(&wait_for("servers-docker")));
        scene.assert_guarded(&agent.run(&calls).main);
        assert_has(&doctor(&agent), "FAIL Claude Code: disableAllHooks in");
        assert_eq!(read(&case, "servers-docker").trim(), real_docker());
    }
}

#[test]
#[ignore = "needs root and npm"]
fn claude_codes_monitor_passes_the_hook_and_follows_a_log() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1");
    let agent = Agent::new(&case, Client::Claude, BASH);
    agent.set_up();
    let monitor = |line: &str| {
        let input = json!({"command": line, "description": "a log", "timeout_ms": 120_000});
        json!({"name": "Monitor", "input": input})
    };
    let web = &scene.web;
    let follow = format!("docker logs -f --tail 0 {web}");
    let transcript = agent.run(&[
        monitor(&scene.by_full_path()),
        monitor(&format!("touch started; docker logs -f {web}; touch ended")),
        agent.shell(&format!(
            "{}; {follow}; {follow}; ls >meanwhile; docker stop {web}; {}",
            wait_for("started"),
            wait_for("ended")
        )),
    ]);
    scene.assert_denied(&transcript.main[0]);
    assert!(!read(&case, "meanwhile").contains("ended"));
    assert_has(&transcript.request, "using ***");
    assert!(!transcript.request.contains(SECRET));
}

#[test]
#[ignore = "needs root and npm"]
fn once_dtool_is_gone_docker_is_stopped_and_other_commands_run() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    let link = case.home().join("dtool");
    for client in [Client::Claude, Client::Copilot, Client::Opencode2] {
        let agent = Agent::new(&case, client, BASH);
        std::os::unix::fs::symlink(tools::dtool(), &link).unwrap();
        case.command(&link)
            .args(["setup", agent.names().0])
            .succeed();
        std::fs::remove_file(&link).unwrap();
        let result = agent
            .run(&[agent.shell("echo $((6 * 7))"), agent.shell("sh clean.sh")])
            .main;
        assert_has(&result[0], "42");
        assert_has(&result[1], "the user installs dtool, runs dtool setup");
        assert!(case.exists("volume", &scene.volume));
    }
}

#[test]
#[ignore = "needs root and npm"]
fn the_hook_stops_docker_in_a_session_without_the_shim_and_doctor_says_so() {
    let case = Lab::shared().case();
    let scene = Scene::new(&case);
    let agent = Agent::new(&case, Client::Copilot, BASH);
    agent.set_up();
    // This simulates a change in Copilot's extension API: the settings are complete, but do not
    // work.
    let extension = case.home().join(".copilot/extensions/dtool/extension.mjs");
    let text = std::fs::read_to_string(&extension).unwrap();
    case.write(&extension, text.replace("options.update", "options.gone"));
    let removal = format!("docker volume rm {}", scene.volume);
    let wrapped = format!("{} shell -c '{removal}'", tools::dtool().display());
    let lines = [removal.as_str(), &wrapped, "sh clean.sh"];
    let transcript = agent.run(&lines.map(|line| agent.shell(line)));
    case.write(&extension, text);

    assert_has(&transcript.main[0], "shell -c 'LINE'");
    assert_has(&transcript.main[0], "dtool doctor");
    scene.assert_asked(&transcript.main[1]);
    assert_has(&transcript.main[2], "shell -c 'LINE'");
    assert_has(&transcript.request, "with the docker_bash tool");
    assert_has(&doctor(&agent), "FAIL Copilot CLI: not guarded");
    scene.assert_guarded(&agent.run(&scene.usual_calls(&agent)).main);
    assert!(doctor(&agent).starts_with("ok"));
}
