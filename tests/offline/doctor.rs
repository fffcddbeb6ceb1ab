//! What `dtool doctor` reports about each agent client.

use super::hook::{claude_payload, hook};
use super::setup::fixture_with_settings;
use super::{Fixture, capture};

const CLIENTS: [&str; 7] = [
    "Claude Code",
    "Codex",
    "Copilot CLI",
    "Cursor",
    "Gemini CLI",
    "OpenCode",
    "VS Code",
];

impl Fixture {
    /// Returns the report's line about one client.
    pub fn doctor(&self, client: &str) -> String {
        let report = self.dtool(&["doctor"]).text;
        let start = format!(" {client}: ");
        let line = report.lines().find(|line| line.contains(&start));
        line.unwrap_or_else(|| panic!("{report}")).into()
    }
}

#[track_caller]
fn assert_starts(line: &str, start: &str) {
    assert!(line.starts_with(start), "{line}");
}

#[test]
fn a_client_is_ok_only_once_its_hook_and_its_shim_have_been_seen() {
    let fixture = fixture_with_settings();
    let not_set_up = "FAIL OpenCode: not guarded: dtool is not set up; run dtool setup opencode";
    assert_eq!(fixture.doctor("OpenCode"), not_set_up);
    fixture.setup(&[]);
    let report = fixture.dtool(&["doctor"]).text;
    for client in CLIENTS {
        let line = format!("warn {client}: set up, not yet seen");
        assert!(report.contains(&line), "{report}");
    }

    hook(&fixture, "codex", &claude_payload("ls"));
    // Neither the user's own shell, nor a shell that does not run docker, is evidence of the shim.
    fixture.dtool(&["shell", "-c", "docker why --help"]);
    capture(fixture.codex_shell("bash").args(["-c", "true"]));
    let line = fixture.doctor("Codex");
    assert_starts(&line, "warn Codex: hook seen ");
    assert!(line.contains("shim not yet seen; its hook runs only once you trust it"));

    capture(
        fixture
            .codex_shell("bash")
            .args(["-c", "docker why --help"]),
    );
    let trust = "[hooks.state.'hooks.json:pre_tool_use:0:0']\ntrusted_hash = 'x'\n";
    let config = fixture.read(".codex/config.toml") + trust;
    fixture.write(fixture.home().join(".codex/config.toml"), config);
    assert_starts(&fixture.doctor("Codex"), "ok Codex: hook seen ");

    fixture.setup(&["codex", "--policy", "read-only"]);
    assert_eq!(fixture.doctor("Codex"), "warn Codex: set up, not yet seen");
}

#[test]
fn a_setting_in_any_layer_that_turns_a_part_off_is_named() {
    let fixture = fixture_with_settings();
    fixture.write(".git/HEAD", "");
    fixture.setup(&[]);
    let hook = "turns off the hook, so";
    let shim = "takes the shim";
    let both = "not guarded";
    #[rustfmt::skip]
    let cases = [
        ("Claude Code", hook, ".claude/settings.local.json", r#"{"disableAllHooks": true}"#),
        ("Claude Code", hook, ".claude/settings.json", "\u{feff}{\r\n\"allowManagedHooksOnly\": true}"),
        ("Claude Code", both, "src/.claude/settings.json", r#"{"disableAllHooks": true, "env": {"ZDOTDIR": "/x"}}"#),
        ("Codex", hook, ".codex/config.toml", "features.hooks = false"),
        ("Codex", shim, ".codex/config.toml", "shell_environment_policy.include_only = ['PATH']"),
        ("Copilot CLI", hook, ".github/copilot/settings.json", r#"{"disableAllHooks": true}"#),
        ("Copilot CLI", shim, ".github/copilot/settings.local.json", r#"{"extensions": {"mode": "disabled"}}"#),
        ("Gemini CLI", hook, ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        ("Gemini CLI", shim, ".gemini/.env", "A=b"),
        ("OpenCode", both, "opencode.jsonc", r#"{"plugins": ["-*"]} // none"#),
        ("VS Code", hook, ".vscode/settings.json", r#"{"chat.useHooks": false}"#),
    ];
    let doctor_below = |client: &str| {
        let mut doctor = fixture.command(super::DTOOL);
        let report = capture(
            doctor
                .arg("doctor")
                .current_dir(fixture.project().join("src")),
        )
        .text;
        let line = report
            .lines()
            .find(|line| line.contains(&format!(" {client}: ")));
        line.unwrap().to_owned()
    };
    for (client, effect, file, text) in cases {
        fixture.write(file, text);
        let line = doctor_below(client);
        assert_starts(&line, "FAIL");
        assert!(line.contains(effect) && line.contains(file), "{line}");
        std::fs::remove_file(fixture.project().join(file)).unwrap();
    }

    fixture.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    fixture.write(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": false}"#,
    );
    assert_starts(&doctor_below("Claude Code"), "warn");
    let managed = match std::env::consts::OS {
        "macos" => "../Library/Application Support/ClaudeCode",
        _ => "../etc/claude-code",
    };
    let administrators = format!("{managed}/managed-settings.d/10-hooks.json");
    fixture.write(administrators, r#"{"disableAllHooks": true}"#);
    assert!(doctor_below("Claude Code").contains("10-hooks.json turns off the hook"));
}

#[test]
fn damage_is_named_and_another_setup_repairs_it() {
    let fixture = fixture_with_settings();
    fixture.setup(&[]);
    std::fs::remove_dir_all(fixture.home().join(".local/state/dtool/shims")).unwrap();
    assert!(
        fixture
            .doctor("OpenCode")
            .ends_with("is damaged; run dtool setup opencode")
    );
    fixture.setup(&[]);
    assert_starts(&fixture.doctor("OpenCode"), "warn");

    std::fs::remove_file(fixture.home().join(".copilot/hooks/dtool.json")).unwrap();
    assert!(
        fixture
            .doctor("VS Code")
            .contains("dtool.json lacks dtool's settings")
    );
    fixture.setup(&["vscode"]);
    assert_starts(&fixture.doctor("VS Code"), "warn");
}
