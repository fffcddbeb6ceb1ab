//! Dockerfiles for Go and Rust apps.

use super::*;

#[test]
fn go_builds_the_command_that_listens() {
    let app = App::new(&[
        ("go.mod", "module a\ngo 1.40.1\n"),
        ("cmd/admin/main.go", GO_MAIN),
    ])
    .with(
        "cmd/shop/main.go",
        format!("{GO_MAIN}http.ListenAndServe(address, nil)"),
    );
    assert_has(&app.dockerfile(), "FROM golang:1.40 ");
    assert_has(&app.dockerfile(), " ./cmd/shop\n");
}

#[test]
fn cgo_gets_a_c_library_to_run_on() {
    let app = App::new(&[
        (
            "go.mod",
            "module a\nrequire github.com/mattn/go-sqlite3 v1.0.0",
        ),
        ("main.go", GO_MAIN),
    ]);
    assert_has(&app.dockerfile(), "CGO_ENABLED=1");
    assert_has(&app.dockerfile(), "FROM debian:");
}

#[test]
fn a_cargo_workspace_member_builds_from_the_root() {
    let app = App::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("Cargo.lock", ""),
        (
            "crates/api/Cargo.toml",
            "[package]\nname = 'api'\n[dependencies]\nrocket = '0.5'",
        ),
        ("crates/api/src/bin/serve.rs", ""),
    ]);
    let text = dockerfile(&app.member("crates/api"));
    assert_has(
        &text,
        "--locked --manifest-path crates/api/Cargo.toml --bin serve",
    );
    assert_has(&text, "ROCKET_ADDRESS=0.0.0.0");
    assert_has(
        &app.analysis().to_string(),
        "try the subdirectory crates/api",
    );
}
