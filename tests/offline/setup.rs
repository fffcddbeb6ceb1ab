//! `dtool setup` on settings as people keep them, in a home folder of the test's own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::{DTOOL, Desk, Said, said};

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

fn furnished() -> Desk {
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

fn setup(desk: &Desk, arguments: &[&str]) -> String {
    let Said { text, status } = desk.dtool(&[&["setup"], arguments].concat());
    assert_eq!(status, 0, "{text}");
    text
}

fn doctor(desk: &Desk, client: &str) -> String {
    let text = desk.dtool(&["doctor"]).text;
    text.lines()
        .find(|it| it.contains(&format!(" {client}: ")))
        .unwrap()
        .into()
}

#[test]
fn it_keeps_what_is_there_is_safe_twice_and_is_undone_byte_for_byte() {
    let desk = furnished();
    let before = files(&desk);
    let planned = setup(&desk, &["--dry-run"]);
    assert_eq!(files(&desk), before);
    assert!(setup(&desk, &[]).starts_with(&planned));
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

    assert_eq!(setup(&desk, &[]).matches("set up already").count(), 6);
    assert_eq!(files(&desk), after);
    setup(&desk, &["--remove"]);
    assert_eq!(files(&desk), before);
    assert!(!desk.home().join(".config/opencode/plugins").exists());
    assert_eq!(setup(&desk, &["--remove"]).trim(), "No client is set up.");
}

#[test]
fn what_the_user_changed_since_survives_a_removal() {
    let desk = furnished();
    setup(&desk, &[]);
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
    // VS Code's hook lies in the same file.
    setup(&desk, &["claude", "--remove"]);
    assert!(
        doctor(&desk, "VS Code").starts_with("ok")
            && doctor(&desk, "Claude Code").contains("not guarded")
    );
    setup(&desk, &["--remove"]);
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
    std::os::unix::fs::symlink(desk.project().join("dotfiles/hooks.json"), &link).unwrap();
    setup(&desk, &["codex"]);
    let refused = said(
        desk.command(DTOOL)
            .args(["setup", "--remove"])
            .env("CODEX_THREAD_ID", "1"),
    );
    assert_eq!(refused.status, 77);
    assert!(link.is_symlink() && fs::read_to_string(link).unwrap().contains("hook codex"));
}

#[test]
fn doctor_says_whether_each_client_is_really_guarded() {
    let desk = furnished();
    assert!(doctor(&desk, "OpenCode").ends_with("not guarded; run dtool setup opencode"));
    setup(&desk, &[]);
    for client in ["Claude Code", "Gemini CLI", "OpenCode", "VS Code"] {
        assert!(
            doctor(&desk, client).starts_with("ok"),
            "{}",
            doctor(&desk, client)
        );
    }
    assert!(
        doctor(&desk, "Codex").contains("/hooks") && doctor(&desk, "Cursor").contains("partly")
    );
    desk.write(".gemini/.env", "A=b");
    assert!(doctor(&desk, "Gemini CLI").contains("hides"));
    fs::remove_dir_all(desk.home().join(".local/state/dtool/shims")).unwrap();
    assert!(doctor(&desk, "OpenCode").contains("docker in its shell is not dtool"));
    setup(&desk, &[]);
    assert!(doctor(&desk, "OpenCode").starts_with("ok"));
}
