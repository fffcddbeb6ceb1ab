//! `dtool setup` on realistic user settings, in a temporary home directory.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{DTOOL, Fixture, capture};

const SETTINGS: [(&str, &str); 7] = [
    (
        ".claude.json",
        "{\"numStartups\": 3, \"mcpServers\": {\"other\": {\"command\": \"mine\"}}}",
    ),
    (
        ".claude/settings.json",
        "{\n  \"hooks\": {\"PreToolUse\": [{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}]}\n}\n",
    ),
    (
        ".codex/config.toml",
        "# mine\nmodel = 'x'\nallow_login_shell = true # why\n\n[mcp_servers.dtool]\ncommand = 'dtool'\nstartup_timeout_sec = 9\n",
    ),
    (".cursor/mcp.json", ""),
    (".gemini/.env", "# mine\nGEMINI_API_KEY=made-up"),
    (
        ".config/opencode/opencode.jsonc",
        "{\n\t// mine\n\t\"theme\": \"dark\",\n}\n",
    ),
    (
        ".config/Code/User/settings.json",
        "\u{feff}{\r\n    /* mine */\r\n    \"editor.fontSize\": 14\r\n}\r\n",
    ),
];

pub fn fixture_with_settings() -> Fixture {
    let fixture = Fixture::new();
    for (file, text) in SETTINGS {
        fixture.write(fixture.home().join(file), text);
    }
    fixture.write(fixture.home().join(".bashrc"), "# mine\n");
    fixture
}

/// Returns every file in the home directory, except dtool's own.
fn files(fixture: &Fixture) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(fixture.home())
        .into_iter()
        .map(Result::unwrap);
    let files = entries
        .map(|entry| entry.into_path())
        .filter(|path| path.is_file() && !path.starts_with(fixture.home().join(".local")));
    files
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn setup_preserves_settings_is_idempotent_and_is_undone_byte_for_byte() {
    let fixture = fixture_with_settings();
    let before = files(&fixture);
    let planned = fixture.setup(&["--dry-run"]);
    assert_eq!(files(&fixture), before);
    assert!(fixture.setup(&[]).starts_with(&planned));
    let after = files(&fixture);
    for (file, text) in &before {
        assert_eq!(after[file] == *text, file.ends_with(".bashrc"), "{file:?}");
        assert!(
            after[file].contains("mine") == text.contains("mine"),
            "{}",
            after[file]
        );
        assert_eq!(after[file].contains('\r'), text.contains('\r'));
    }
    let codex: toml::Table = after[&fixture.home().join(".codex/config.toml")]
        .parse()
        .unwrap();
    let server = &codex["mcp_servers"]["dtool"];
    assert_eq!(
        (
            server["command"].as_str(),
            server["startup_timeout_sec"].as_integer()
        ),
        (Some(DTOOL), Some(9))
    );
    assert!(server["env_vars"].to_string().contains("DOCKER_HOST"));

    assert_eq!(fixture.setup(&[]).matches("set up already").count(), 7);
    assert_eq!(files(&fixture), after);
    fixture.setup(&["--remove"]);
    assert_eq!(files(&fixture), before);
    for directory in [".config/opencode/plugins", ".copilot"] {
        assert!(!fixture.home().join(directory).exists());
    }
    assert_eq!(fixture.setup(&["--remove"]).trim(), "No client is set up.");
}

#[test]
fn what_the_user_changed_since_survives_a_removal() {
    let fixture = fixture_with_settings();
    fixture.setup(&[]);
    let edit = |file: &str, old: &str, new: &str| {
        let file = fixture.home().join(file);
        fs::write(
            &file,
            fs::read_to_string(&file).unwrap().replacen(old, new, 1),
        )
        .unwrap();
    };
    edit(".claude.json", "3", "4");
    edit(".codex/config.toml", "'x'", "'y'");
    edit(".gemini/settings.json", "{", "{ // later\n\"theme\": 1,");
    fixture.setup(&["claude", "--remove"]);
    assert!(fixture.doctor("VS Code").contains("set up, not yet seen"));
    assert!(fixture.doctor("Claude Code").contains("not guarded"));
    fixture.setup(&["--remove"]);
    let left = files(&fixture);
    let text = |file: &str| left[&fixture.home().join(file)].as_str();
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(
        json(text(".claude.json")),
        json(&SETTINGS[0].1.replace('3', "4"))
    );
    assert_eq!(json(text(".claude/settings.json")), json(SETTINGS[1].1));
    assert_eq!(
        text(".codex/config.toml"),
        SETTINGS[2]
            .1
            .replace("'x'", "'y'")
            .replace("'dtool'", "\"dtool\"")
    );
    let gemini = text(".gemini/settings.json");
    assert!(
        gemini.contains("// later") && gemini.matches('"').count() == 2,
        "{gemini}"
    );
}

#[test]
fn an_unreadable_file_stops_setup_before_any_change() {
    for broken in ["{\"hooks\": ", "{\"hooks\": []}", "[]"] {
        let fixture = fixture_with_settings();
        fixture.write(fixture.home().join(".gemini/settings.json"), broken);
        let before = files(&fixture);
        let output = fixture.dtool(&["setup"]);
        assert!(
            output.status == 1 && output.text.contains(".gemini/settings.json"),
            "{}",
            output.text
        );
        assert_eq!(files(&fixture), before);
    }
}

#[test]
fn a_linked_file_stays_a_link_and_an_agent_cannot_remove_its_guard() {
    let fixture = Fixture::new();
    fixture.write("dotfiles/hooks.json", "{}");
    let link = fixture.home().join(".codex/hooks.json");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(fixture.project().join("dotfiles/hooks.json"), &link).unwrap();
    fixture.setup(&["codex"]);
    let refused = capture(
        fixture
            .command(DTOOL)
            .args(["setup", "--remove"])
            .env("CODEX_THREAD_ID", "1"),
    );
    assert_eq!(refused.status, 77);
    assert!(link.is_symlink() && fs::read_to_string(link).unwrap().contains("hook codex"));
}

#[test]
fn a_read_only_file_or_directory_stops_setup_before_any_change() {
    let fixture = fixture_with_settings();
    let stored = fixture.home().join("store/settings.json");
    fixture.write(&stored, "{}");
    fs::set_permissions(&stored, PermissionsExt::from_mode(0o444)).unwrap();
    symlink(&stored, fixture.home().join(".gemini/settings.json")).unwrap();
    let before = files(&fixture);
    for arguments in [&["setup"][..], &["setup", "--dry-run"]] {
        let output = fixture.dtool(arguments);
        assert_eq!(output.status, 1);
        let cause = ".gemini/settings.json: it is read-only; nothing was changed";
        assert!(output.text.contains(cause), "{}", output.text);
    }
    assert_eq!(files(&fixture), before);
    assert_eq!(fixture.setup(&["--remove"]).trim(), "No client is set up.");
}

#[test]
fn a_file_keeps_its_hard_links() {
    let fixture = fixture_with_settings();
    let settings = fixture.home().join(".claude/settings.json");
    fs::hard_link(&settings, fixture.home().join("dotfile")).unwrap();
    fixture.setup(&["claude"]);
    assert!(fixture.read("dotfile").contains("hook claude"));
    fixture.setup(&["--remove"]);
    assert_eq!(fixture.read("dotfile"), SETTINGS[1].1);
    assert_eq!(settings.metadata().unwrap().nlink(), 2);
}

#[test]
fn the_users_own_start_up_files_still_run() {
    let fixture = Fixture::new();
    fixture.write(fixture.home().join("mine.sh"), "RUNS=${RUNS-}bash");
    fixture.write(fixture.home().join("zsh/.zshenv"), "RUNS=${RUNS-}zsh");
    let config = format!(
        "[shell_environment_policy.set]\nBASH_ENV = '$HOME/mine.sh'\nZDOTDIR = '{}/zsh'\n",
        fixture.home().display()
    );
    fixture.write(fixture.home().join(".codex/config.toml"), &config);
    fixture.setup(&["codex"]);
    // A setup with other flags starts again from the user's values.
    fixture.setup(&["codex", "--policy", "read-only"]);
    for shell in ["bash", "zsh"] {
        let line = "echo $RUNS; docker why --help";
        let output = capture(fixture.codex_shell(shell).args(["-c", line]));
        let expected = format!("{shell}\ndocker why [");
        assert!(output.text.starts_with(&expected), "{}", output.text);
    }
    let mut filtered = fixture.codex_shell("bash");
    filtered.env_remove("DTOOL_BASH_ENV");
    assert_eq!(capture(filtered.args(["-c", "echo $RUNS"])).text, "bash\n");
    fixture.setup(&["--remove"]);
    assert_eq!(fixture.read(".codex/config.toml"), config);

    fixture.setup(&["codex"]);
    fs::remove_dir_all(fixture.home().join(".local/state")).unwrap();
    fixture.setup(&["codex"]);
    let output = capture(fixture.codex_shell("bash").args(["-c", "echo $RUNS"]));
    assert_eq!(output.text, "bash\n");
}

#[test]
fn the_users_own_choices_stay() {
    let fixture = Fixture::new();
    let server =
        json!({"command": "dtool", "args": ["mcp", "--policy", "read-only"], "trust": false});
    let gemini = json!({"mcpServers": {"dtool": server}, "advanced": {"ignoreLocalEnv": false}});
    fixture.write(
        fixture.home().join(".gemini/settings.json"),
        gemini.to_string(),
    );
    fixture.setup(&["gemini"]);
    let mut now: Value = serde_json::from_str(&fixture.read(".gemini/settings.json")).unwrap();
    now.as_object_mut().unwrap().remove("hooks").unwrap();
    assert_eq!(now, gemini);

    let plugin = fixture.home().join(".config/opencode/plugins/dtool.js");
    fixture.write(&plugin, "// mine");
    let output = fixture.dtool(&["setup", "opencode"]);
    assert!(
        output.text.contains("dtool did not write it"),
        "{}",
        output.text
    );
    assert_eq!(fs::read_to_string(plugin).unwrap(), "// mine");
}

#[test]
fn a_temporary_copy_is_refused() {
    let fixture = fixture_with_settings();
    let before = files(&fixture);
    let mut copy = fixture.install(".local/dtool");
    for place in [
        ".cache/uv/archive-v0/x/bin",
        "elsewhere/archive-v0/x/bin",
        ".cache/pipx/x/bin",
        ".local/pipx/.cache/x/bin",
    ] {
        let moved = fixture.home().join(place).join("dtool");
        fs::create_dir_all(moved.parent().unwrap()).unwrap();
        fs::rename(&copy, &moved).unwrap();
        copy = moved;
        let output = capture(fixture.command(copy.to_str().unwrap()).arg("setup"));
        assert_eq!(output.status, 1);
        assert!(
            output.text.contains("is a temporary copy"),
            "{}",
            output.text
        );
    }
    assert_eq!(files(&fixture), before);
}

#[test]
fn the_guard_follows_an_upgrade_and_stops_docker_once_dtool_is_gone() {
    let fixture = Fixture::new();
    let old = fixture.install("packages/1.0/dtool");
    let link = fixture.home().join("bin/dtool");
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(&old, &link).unwrap();
    let path = format!(
        "{}/bin:{}:/usr/bin:/bin",
        fixture.home().display(),
        fixture.other_docker().display()
    );
    let mut setup = fixture.command(old.to_str().unwrap());
    assert_eq!(
        capture(setup.args(["setup", "codex"]).env("PATH", &path)).status,
        0
    );
    let run = |shell: &str, line: &str| {
        capture(
            fixture
                .codex_shell(shell)
                .args(["-c", line])
                .env("PATH", &path),
        )
    };

    let new = fixture.home().join("packages/1.1");
    fs::rename(old.parent().unwrap(), &new).unwrap();
    fs::remove_file(&link).unwrap();
    symlink(new.join("dtool"), &link).unwrap();
    assert!(
        run("bash", "docker why --help")
            .text
            .starts_with("docker why [")
    );

    fs::remove_dir_all(new).unwrap();
    for shell in ["bash", "zsh"] {
        for line in [
            "docker volume rm data",
            "docker-compose down",
            "PATH=${PATH##*fallback:}; sh -c 'docker volume rm data'",
        ] {
            let output = run(shell, line);
            assert_eq!(output.status, 77, "{line}: {}", output.text);
            assert!(output.text.contains("runs dtool setup"), "{}", output.text);
        }
        assert_eq!(run(shell, "echo fine").text, "fine\n");
    }
    assert!(fixture.doctor("Codex").contains("bin/dtool is gone"));
}

/// The receipt and the settings are as the first release with `setup` wrote them.
#[test]
fn a_setup_of_an_earlier_release_is_renewed_and_undone() {
    let fixture = Fixture::new();
    let file = fixture.home().join(".codex/config.toml");
    let before = "model = 'x'\n";
    let after = "model = 'x'\nallow_login_shell = false\n";
    let patch = json!({"Set": {"path": ["allow_login_shell"], "value": false}});
    let receipt = json!({"version": 1, "files": [
        {"file": file, "before": before, "after": after, "patches": [patch], "folders": []},
    ]});
    let restore = || {
        fixture.write(&file, after);
        fixture.write(
            fixture.home().join(".local/state/dtool/setup/codex.json"),
            receipt.to_string(),
        );
    };
    restore();
    fixture.setup(&["--remove"]);
    assert_eq!(fixture.read(".codex/config.toml"), before);

    restore();
    assert!(
        fixture
            .doctor("Codex")
            .contains("an earlier dtool; run dtool setup codex")
    );
    fixture.setup(&["codex"]);
    assert!(
        !fixture
            .read(".codex/config.toml")
            .contains("allow_login_shell")
    );
    fixture.setup(&["--remove"]);
    assert_eq!(fixture.read(".codex/config.toml"), before);
}
