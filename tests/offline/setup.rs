//! `dtool setup` on settings as people keep them, in a home folder of the test's own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{DTOOL, Desk, said};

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

pub fn furnished() -> Desk {
    let desk = Desk::new();
    for (file, text) in SETTINGS.into_iter().chain([(".bashrc", "# mine\n")]) {
        desk.write(desk.home().join(file), text);
    }
    desk
}

/// Every file in the home folder but dtool's own.
fn files(desk: &Desk) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(desk.home())
        .into_iter()
        .map(Result::unwrap);
    let files = entries
        .map(|it| it.into_path())
        .filter(|it| it.is_file() && !it.starts_with(desk.home().join(".local")));
    files
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn it_keeps_what_is_there_is_safe_twice_and_is_undone_byte_for_byte() {
    let desk = furnished();
    let before = files(&desk);
    let planned = desk.setup(&["--dry-run"]);
    assert_eq!(files(&desk), before);
    assert!(desk.setup(&[]).starts_with(&planned));
    let after = files(&desk);
    for (file, text) in &before {
        assert_eq!(after[file] == *text, file.ends_with(".bashrc"), "{file:?}");
        assert!(
            after[file].contains("mine") == text.contains("mine"),
            "{}",
            after[file]
        );
        assert_eq!(after[file].contains('\r'), text.contains('\r'));
    }
    let codex: toml::Table = after[&desk.home().join(".codex/config.toml")]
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

    assert_eq!(desk.setup(&[]).matches("set up already").count(), 7);
    assert_eq!(files(&desk), after);
    desk.setup(&["--remove"]);
    assert_eq!(files(&desk), before);
    for folder in [".config/opencode/plugins", ".copilot"] {
        assert!(!desk.home().join(folder).exists());
    }
    assert_eq!(desk.setup(&["--remove"]).trim(), "No client is set up.");
}

#[test]
fn what_the_user_changed_since_survives_a_removal() {
    let desk = furnished();
    desk.setup(&[]);
    let edit = |file: &str, old: &str, new: &str| {
        let file = desk.home().join(file);
        fs::write(
            &file,
            fs::read_to_string(&file).unwrap().replacen(old, new, 1),
        )
        .unwrap();
    };
    edit(".claude.json", "3", "4");
    edit(".codex/config.toml", "'x'", "'y'");
    edit(".gemini/settings.json", "{", "{ // later\n\"theme\": 1,");
    desk.setup(&["claude", "--remove"]);
    assert!(desk.doctor("VS Code").contains("set up, not yet seen"));
    assert!(desk.doctor("Claude Code").contains("not guarded"));
    desk.setup(&["--remove"]);
    let left = files(&desk);
    let text = |file: &str| left[&desk.home().join(file)].as_str();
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
fn a_file_that_cannot_be_read_stops_it_before_any_change() {
    for broken in ["{\"hooks\": ", "{\"hooks\": []}", "[]"] {
        let desk = furnished();
        desk.write(desk.home().join(".gemini/settings.json"), broken);
        let before = files(&desk);
        let said = desk.dtool(&["setup"]);
        assert!(
            said.status == 1 && said.text.contains(".gemini/settings.json"),
            "{}",
            said.text
        );
        assert_eq!(files(&desk), before);
    }
}

#[test]
fn a_linked_file_stays_a_link_and_an_agent_cannot_remove_its_guard() {
    let desk = Desk::new();
    desk.write("dotfiles/hooks.json", "{}");
    let link = desk.home().join(".codex/hooks.json");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(desk.project().join("dotfiles/hooks.json"), &link).unwrap();
    desk.setup(&["codex"]);
    let refused = said(
        desk.command(DTOOL)
            .args(["setup", "--remove"])
            .env("CODEX_THREAD_ID", "1"),
    );
    assert_eq!(refused.status, 77);
    assert!(link.is_symlink() && fs::read_to_string(link).unwrap().contains("hook codex"));
}

#[test]
fn a_read_only_file_or_folder_stops_it_before_any_change() {
    let desk = furnished();
    let stored = desk.home().join("store/settings.json");
    desk.write(&stored, "{}");
    fs::set_permissions(&stored, PermissionsExt::from_mode(0o444)).unwrap();
    symlink(&stored, desk.home().join(".gemini/settings.json")).unwrap();
    let before = files(&desk);
    for arguments in [&["setup"][..], &["setup", "--dry-run"]] {
        let said = desk.dtool(arguments);
        assert_eq!(said.status, 1);
        let cause = ".gemini/settings.json: it is read-only; nothing was changed";
        assert!(said.text.contains(cause), "{}", said.text);
    }
    assert_eq!(files(&desk), before);
    assert_eq!(desk.setup(&["--remove"]).trim(), "No client is set up.");
}

#[test]
fn a_file_keeps_its_hard_links() {
    let desk = furnished();
    let settings = desk.home().join(".claude/settings.json");
    fs::hard_link(&settings, desk.home().join("dotfile")).unwrap();
    desk.setup(&["claude"]);
    assert!(desk.read("dotfile").contains("hook claude"));
    desk.setup(&["--remove"]);
    assert_eq!(desk.read("dotfile"), SETTINGS[1].1);
    assert_eq!(settings.metadata().unwrap().nlink(), 2);
}

#[test]
fn the_users_own_start_up_files_still_run() {
    let desk = Desk::new();
    desk.write(desk.home().join("mine.sh"), "RUNS=${RUNS-}bash");
    desk.write(desk.home().join("zsh/.zshenv"), "RUNS=${RUNS-}zsh");
    let config = format!(
        "[shell_environment_policy.set]\nBASH_ENV = '$HOME/mine.sh'\nZDOTDIR = '{}/zsh'\n",
        desk.home().display()
    );
    desk.write(desk.home().join(".codex/config.toml"), &config);
    desk.setup(&["codex"]);
    // With other flags, it starts again from the user's values.
    desk.setup(&["codex", "--policy", "read-only"]);
    for shell in ["bash", "zsh"] {
        let line = "echo $RUNS; docker why --help";
        let said = said(desk.codex_shell(shell).args(["-c", line]));
        let expected = format!("{shell}\ndocker why [");
        assert!(said.text.starts_with(&expected), "{}", said.text);
    }
    let mut filtered = desk.codex_shell("bash");
    filtered.env_remove("DTOOL_BASH_ENV");
    assert_eq!(said(filtered.args(["-c", "echo $RUNS"])).text, "bash\n");
    desk.setup(&["--remove"]);
    assert_eq!(desk.read(".codex/config.toml"), config);

    desk.setup(&["codex"]);
    fs::remove_dir_all(desk.home().join(".local/state")).unwrap();
    desk.setup(&["codex"]);
    let said = said(desk.codex_shell("bash").args(["-c", "echo $RUNS"]));
    assert_eq!(said.text, "bash\n");
}

#[test]
fn the_users_own_choices_stay() {
    let desk = Desk::new();
    let server =
        json!({"command": "dtool", "args": ["mcp", "--policy", "read-only"], "trust": false});
    let gemini = json!({"mcpServers": {"dtool": server}, "advanced": {"ignoreLocalEnv": false}});
    desk.write(
        desk.home().join(".gemini/settings.json"),
        gemini.to_string(),
    );
    desk.setup(&["gemini"]);
    let mut now: Value = serde_json::from_str(&desk.read(".gemini/settings.json")).unwrap();
    now.as_object_mut().unwrap().remove("hooks").unwrap();
    assert_eq!(now, gemini);

    let plugin = desk.home().join(".config/opencode/plugins/dtool.js");
    desk.write(&plugin, "// mine");
    let said = desk.dtool(&["setup", "opencode"]);
    assert!(
        said.text.contains("dtool did not write it"),
        "{}",
        said.text
    );
    assert_eq!(fs::read_to_string(plugin).unwrap(), "// mine");
}

#[test]
fn a_temporary_copy_is_refused() {
    let desk = furnished();
    let before = files(&desk);
    let mut copy = desk.install(".local/dtool");
    for place in [
        ".cache/uv/archive-v0/x/bin",
        "elsewhere/archive-v0/x/bin",
        ".cache/pipx/x/bin",
        ".local/pipx/.cache/x/bin",
    ] {
        let moved = desk.home().join(place).join("dtool");
        fs::create_dir_all(moved.parent().unwrap()).unwrap();
        fs::rename(&copy, &moved).unwrap();
        copy = moved;
        let said = said(desk.command(copy.to_str().unwrap()).arg("setup"));
        assert_eq!(said.status, 1);
        assert!(said.text.contains("is a temporary copy"), "{}", said.text);
    }
    assert_eq!(files(&desk), before);
}

#[test]
fn the_guard_follows_an_upgrade_and_stops_docker_once_dtool_is_gone() {
    let desk = Desk::new();
    let old = desk.install("packages/1.0/dtool");
    let link = desk.home().join("bin/dtool");
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(&old, &link).unwrap();
    let path = format!(
        "{}/bin:{}:/usr/bin:/bin",
        desk.home().display(),
        desk.other_docker().display()
    );
    let mut setup = desk.command(old.to_str().unwrap());
    assert_eq!(
        said(setup.args(["setup", "codex"]).env("PATH", &path)).status,
        0
    );
    let run = |shell: &str, line: &str| {
        said(
            desk.codex_shell(shell)
                .args(["-c", line])
                .env("PATH", &path),
        )
    };

    let new = desk.home().join("packages/1.1");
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
            let said = run(shell, line);
            assert_eq!(said.status, 77, "{line}: {}", said.text);
            assert!(said.text.contains("runs dtool setup"), "{}", said.text);
        }
        assert_eq!(run(shell, "echo fine").text, "fine\n");
    }
    assert!(desk.doctor("Codex").contains("bin/dtool is gone"));
}

/// The receipt and the settings are as the first release with `setup` wrote them.
#[test]
fn a_setup_of_an_earlier_release_is_renewed_and_undone() {
    let desk = Desk::new();
    let file = desk.home().join(".codex/config.toml");
    let before = "model = 'x'\n";
    let after = "model = 'x'\nallow_login_shell = false\n";
    let patch = json!({"Set": {"path": ["allow_login_shell"], "value": false}});
    let receipt = json!({"version": 1, "files": [
        {"file": file, "before": before, "after": after, "patches": [patch], "folders": []},
    ]});
    let restore = || {
        desk.write(&file, after);
        desk.write(
            desk.home().join(".local/state/dtool/setup/codex.json"),
            receipt.to_string(),
        );
    };
    restore();
    desk.setup(&["--remove"]);
    assert_eq!(desk.read(".codex/config.toml"), before);

    restore();
    assert!(
        desk.doctor("Codex")
            .contains("an earlier dtool; run dtool setup codex")
    );
    desk.setup(&["codex"]);
    assert!(
        !desk
            .read(".codex/config.toml")
            .contains("allow_login_shell")
    );
    desk.setup(&["--remove"]);
    assert_eq!(desk.read(".codex/config.toml"), before);
}
