//! Bad input, size limits, and escaping: no input can inject a Dockerfile instruction.

use super::*;

fn with_options(
    app: &App,
    base_image: Option<&str>,
    copyright: Option<&str>,
) -> Result<String, app::Error> {
    let options = Options {
        base_image: base_image.map(Into::into),
        copyright: copyright.map(Into::into),
    };
    Ok(app::recipe(&app.analysis(), &options)?.dockerfile)
}

#[test]
fn an_unknown_app_says_what_was_looked_for() {
    let app = App::new(&[("notes.txt", "")]);
    assert_has(
        &app.analysis().to_string(),
        "unknown\nlooked for requirements.txt",
    );
    assert_has(&app.refusal(), "go.mod");
}

#[test]
fn a_bad_manifest_is_named_with_its_cause() {
    let huge = "#".repeat(2 << 20);
    for (file, text, cause) in [
        ("package.json", "{\n\"a\": }", "line 2"),
        ("package.json", "[]", "expected a map"),
        (
            "package.json",
            r#"{"packageManager": "pnpm@1\nRUN a"}"#,
            "packageManager",
        ),
        (
            "package.json",
            r#"{"engines": {"node": ">30 <4"}}"#,
            "no release",
        ),
        ("pyproject.toml", "[project]\nname = ", "line 2"),
        (
            "pyproject.toml",
            "[project]\ndependencies = 'flask'",
            "not a list",
        ),
        (
            "requirements.txt",
            "-r ../other.txt",
            "not in the app's directory",
        ),
        ("requirements.txt", "f\0l\0", "not text"),
        ("requirements.txt", &huge, "1 MiB"),
        ("go.mod", "go 1.22", "no module"),
        ("Cargo.toml", "", "no package"),
    ] {
        let refusal = App::new(&[(file, text)]).refusal();
        assert_has(&refusal, &format!("{file}: "));
        assert_has(&refusal, cause);
    }
}

#[test]
fn a_huge_directory_is_refused_quickly() {
    let app = App::flask();
    for number in 0..50_000 {
        fs::File::create(app.root.join(number.to_string())).unwrap();
    }
    let started = Instant::now();
    assert_has(&app.refusal(), "over 50000 files");
    assert!(started.elapsed() < Duration::from_secs(20));
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_boundary_is_not_followed() {
    use std::os::unix::fs::symlink;
    let outside = App::flask();
    let app = App::new(&[]);
    symlink(outside.root.join("app.py"), app.root.join("app.py")).unwrap();
    symlink(&outside.root, app.root.join("src")).unwrap();
    assert_ne!(app.analysis().app_type, AppType::Flask);
    symlink(
        outside.root.join("requirements.txt"),
        app.root.join("requirements.txt"),
    )
    .unwrap();
    assert_has(&app.refusal(), "leaves the allowed directory");
}

#[test]
fn a_copyright_stays_a_comment() {
    let text = with_options(&App::flask(), None, Some("syntax=a/b\nRUN a\rRUN b")).unwrap();
    assert!(
        text.starts_with("#\n# syntax=a/b\n# RUN a\n# RUN b\n\nFROM "),
        "{text}"
    );
}

#[test]
fn a_base_image_replaces_the_stage_that_it_fits() {
    let go = App::new(&[("go.mod", "module a"), ("main.go", GO_MAIN)]);
    assert_has(
        &with_options(&go, Some("golang:1.25"), None).unwrap(),
        "FROM golang:1.25 AS build",
    );
    assert_has(
        &with_options(&go, Some("alpine:3"), None).unwrap(),
        "\nFROM alpine:3\n",
    );
    assert_has(
        &with_options(&App::flask(), Some("python:3-alpine"), None).unwrap(),
        "RUN adduser -D",
    );
    for image in ["a\nRUN b", "a AS b", "--platform=a", "$A", ""] {
        assert!(with_options(&go, Some(image), None).is_err(), "{image}");
    }
}

#[test]
fn a_script_stays_one_argument() {
    let manifest = serde_json::json!({"scripts": {"start": "echo \\\"]\necho RUN b"}});
    let text = App::new(&[("package.json", &manifest.to_string())]).dockerfile();
    assert!(
        text.trim_end()
            .ends_with(r#"CMD ["sh", "-c", "echo \\\"]\necho RUN b"]"#),
        "{text}"
    );
}

#[cfg(unix)]
#[test]
fn a_directory_name_is_quoted_or_refused() {
    let in_directory = |name: &str| {
        App::new(&[(
            "package.json",
            r#"{"workspaces": ["*"], "scripts": {"start": "echo a"}}"#,
        )])
        .with(&format!("{name}/package.json"), "{}")
    };
    assert_has(
        &in_directory("my lib").dockerfile(),
        r#"COPY ["my lib/package.json", "my lib/"]"#,
    );
    for name in ["a\nRUN b", "$HOME", "a\"b", "a\\"] {
        assert_has(
            &in_directory(name).refusal(),
            "cannot be written in a Dockerfile",
        );
    }
}

#[test]
fn secrets_are_ignored_after_the_users_own_rules() {
    let own = "**/.env\n*\n!src";
    let text = app::dockerignore(&App::flask().with(".dockerignore", own).analysis());
    let added = text.strip_prefix(own).unwrap();
    for rule in ["\n**/.env\n", "\n**/.git\n", "\n**/*.pem\n"] {
        assert_has(added, rule);
    }
    let again = App::flask().with(".dockerignore", &text);
    assert_eq!(app::dockerignore(&again.analysis()), text);
}

#[test]
fn an_npmrc_is_copied_unless_it_holds_a_token() {
    let plain = App::express().with(".npmrc", "legacy-peer-deps=true\n_authToken=${TOKEN}");
    assert_has(&plain.dockerfile(), ".npmrc");
    let secret = App::express().with(".npmrc", "//registry.example/:_authToken=abc");
    assert_lacks(&secret.dockerfile(), ".npmrc");
    assert_has(&app::dockerignore(&secret.analysis()), "**/.npmrc");
}
