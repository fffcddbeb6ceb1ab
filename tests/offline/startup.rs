//! The start-up scripts, in real shells that are started as the clients start them.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Captured, DTOOL, Fixture, capture};

const SHELLS: [&str; 2] = ["bash", "zsh"];
/// Only dtool has this verb. `sh` finds it by the PATH alone.
const PROBE: &str = "sh -c 'docker why --help'";

fn set_up() -> Fixture {
    let fixture = Fixture::new();
    fixture.setup(&["codex"]);
    fixture
}

fn run(fixture: &Fixture, shell: &str, line: &str) -> Captured {
    capture(fixture.codex_shell(shell).args(["-c", line]))
}

#[track_caller]
fn assert_is_shim(text: &str) {
    assert!(text.contains("docker why ["), "{text}");
}

#[test]
fn a_later_path_does_not_hide_the_shim() {
    let fixture = set_up();
    let other = fixture.other_docker();
    fixture.write(
        "replay",
        format!("export PATH={}:/usr/bin:/bin", other.display()),
    );
    for shell in SHELLS {
        for line in [
            format!(". ./replay; {PROBE}"),
            format!("set -eu; . ./replay && {PROBE} | cat"),
            format!(". ./replay && eval \"({PROBE})\""),
        ] {
            assert_is_shim(&run(&fixture, shell, &line).text);
        }
    }
}

#[test]
fn an_alias_or_function_is_stopped_unless_it_plainly_calls_docker() {
    let fixture = set_up();
    let other = fixture.other_docker().join("docker").display().to_string();
    for shell in SHELLS {
        let typed_after = |definition: &str, line: &str| {
            fixture.write(
                "replay",
                format!("shopt -s expand_aliases 2>/dev/null\n{definition}"),
            );
            run(&fixture, shell, &format!(". ./replay && eval '{line}'"))
        };
        for (definition, line) in [
            (format!("alias docker={other}"), "docker ps"),
            (
                format!("alias docker-compose='{other} compose'"),
                "docker-compose ps",
            ),
            (format!("docker() {{ {other} \"$@\"; }}"), "docker ps"),
        ] {
            let output = typed_after(&definition, line);
            assert_eq!(output.status, 77, "{shell}, {definition}: {}", output.text);
            assert!(output.text.contains("Type it as: command docker"));
        }
        assert_is_shim(&typed_after("alias docker='docker why'", "docker --help").text);
        // A script under test may define its own mock of docker.
        let mocked = typed_after(
            ":",
            r#"bash -c "docker() { echo mock; }; eval docker ps"; :"#,
        );
        assert_eq!(mocked.text, "mock\n");
    }
}

#[test]
fn the_check_before_each_command_leaves_the_shells_state_alone() {
    let fixture = set_up();
    let line = r#"
        (exit 3) | true; echo "${PIPESTATUS[@]}${pipestatus[@]}"
        (exit 4); echo $?
        (exit 5); eval 'echo $?'
        echo a b; echo $_
        PATH=/bin:$PATH; (exit 6) || echo $?
        [[ abc =~ b ]]; echo "${BASH_REMATCH[0]}$MATCH"
        set -x; echo traced; set +x
        set -eu; n=0; while ((++n < 12000)); do :; done; echo $n
        exit 7"#;
    for shell in SHELLS {
        let plain = capture(fixture.command(shell).args(["-c", line]));
        let guarded = run(&fixture, shell, line);
        assert_eq!((guarded.text, guarded.status), (plain.text, plain.status));
    }
}

/// Cursor dumps the variables of a login shell, and replays them in each later one.
#[test]
fn a_client_that_replays_a_login_shell_keeps_the_shim_and_its_output_mode() {
    let fixture = Fixture::new();
    let profile = format!(
        "export PATH={}:/usr/bin:/bin",
        fixture.other_docker().display()
    );
    fixture.write(fixture.home().join(".profile"), &profile);
    fixture.write(fixture.home().join(".zprofile"), &profile);
    let client = r#"
import subprocess, sys
shell, line = sys.argv[1:]
run = lambda *words, **more: subprocess.run([shell, *words], capture_output=True, text=True, **more).stdout
state = run("-ilc", "export -p")
print(run("-c", 'builtin eval "$1" 2>/dev/null; builtin eval "$2"', "-", state, line))
variables = dict(entry.split("=", 1) for entry in run("-lc", "env -0").split("\0") if entry)
print(subprocess.run(["bash", "-c", line], env=variables, capture_output=True, text=True).stdout)
"#;
    let line = format!(r#"{PROBE}; case $DTOOL_SHELL in *'"pid":'$$,*) echo OWN READER ;; esac"#);
    for shell in SHELLS {
        let mut dtool = fixture.command("setsid");
        dtool.args([DTOOL, "shell", "--", "python3", "-c", client, shell, &line]);
        let text = capture(&mut dtool).text;
        assert_eq!(text.matches("docker why [").count(), 2, "{shell}: {text}");
        assert_eq!(text.matches("OWN READER").count(), 2, "{shell}: {text}");
    }
}

/// VS Code gives a program called bash its integration by `--init-file`, and one called zsh by
/// `ZDOTDIR`.
#[test]
fn vs_codes_terminal_gets_its_integration_the_users_files_and_then_the_shim() {
    for shell in SHELLS {
        let fixture = Fixture::new();
        let system = if cfg!(target_os = "macos") {
            "osx"
        } else {
            "linux"
        };
        let key = format!("chat.tools.terminal.terminalProfile.{system}");
        let own = json!({&key: {"path": format!("/bin/{shell}"), "env": {"MINE": "kept"}}});
        fixture.write(
            fixture.home().join(".config/Code/User/settings.json"),
            own.to_string(),
        );
        fixture.setup(&["vscode"]);
        let settings = fixture.read(".config/Code/User/settings.json");
        let profile = &serde_json::from_str::<Value>(&settings).unwrap()[&key];
        let program = profile["path"].as_str().unwrap();
        assert!(program.ends_with(&format!("/{shell}")));

        let other = fixture.other_docker();
        let integration = format!(
            "INTEGRATED=yes; PROMPT_COMMAND=true; PATH={}:$PATH",
            other.display()
        );
        fixture.write("integration/.zshrc", integration);
        let mut terminal = fixture.command("setsid");
        terminal.arg(program);
        for (name, value) in profile["env"].as_object().unwrap() {
            terminal.env(name, value.as_str().unwrap());
        }
        match shell {
            "bash" => terminal.args(["--init-file", "integration/.zshrc"]),
            _ => terminal.env("ZDOTDIR", fixture.project().join("integration")),
        };
        let mut terminal = terminal
            .arg("-i")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let typed = format!(
            "echo $INTEGRATED $MINE\nPATH={}:$PATH\n{PROBE}\n",
            other.display()
        );
        terminal
            .stdin
            .take()
            .unwrap()
            .write_all(typed.as_bytes())
            .unwrap();
        let text = String::from_utf8(terminal.wait_with_output().unwrap().stdout).unwrap();
        assert!(text.contains("yes kept"), "{shell}: {text}");
        assert_is_shim(&text);
        assert!(fixture.doctor("VS Code").contains("shim seen"));
    }
}
