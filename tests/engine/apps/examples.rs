//! The apps in `tests/apps`, built from generated Dockerfiles on stand-ins for their base images.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use super::{dockerize, json_of, page};
use crate::support::tokens::Tokens;
use crate::support::{Case, Lab, Run, tools};

const KINDS: [&str; 5] = ["python", "python-tools", "node", "pnpm", "static"];

/// Returns a case with a copy of the example app, on the one engine that has the stand-in images.
fn case_with(example: &str) -> Case {
    static LAB: OnceLock<Result<Lab, &str>> = OnceLock::new();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lab/stand-ins");
    let lab = LAB.get_or_init(|| {
        let lab = Lab::private();
        let mut make = Command::new(tools::lab_file("stand-ins"));
        make.env("DOCKER_HOST", lab.host())
            .env_remove("DOCKER_CONTEXT");
        // There is no timeout, since the time of the downloads depends on the network.
        let status = make.arg(&cache).args(KINDS).status().unwrap();
        status
            .success()
            .then_some(lab)
            .ok_or("tests/lab/stand-ins failed; see its message")
    });
    let case = lab.as_ref().unwrap().case();
    case.command("cp")
        .arg("-r")
        .arg(cache.join("apps").join(example))
        .arg(".")
        .succeed();
    case
}

/// Dockerizes the directory and checks the result. Returns the container's ID and the served page.
#[track_caller]
fn serve(case: &Case, directory: &str, port: u16) -> (String, String) {
    case.write(format!("{directory}/.env"), "TOKEN=not-for-the-image");
    let reply = dockerize(case, &[directory]);
    reply
        .assert_status(0)
        .assert_has("answers 200")
        .assert_has("wrote Dockerfile");
    assert!(Tokens::of(&reply.text).o200k <= 100, "{}", reply.text);

    let mut words = reply.text.split_whitespace();
    let name = words.find(|word| word.starts_with("dtool-")).unwrap();
    assert!(
        case.docker(&format!("port {name} {port}"))
            .starts_with("127.0.0.1:")
    );
    assert_ne!(case.docker(&format!("exec {name} id -u")), "0");
    let files = case.try_docker(&format!("exec {name} ls -AR /app /srv/www"));
    assert!(
        !files.stdout.lines().any(|file| file == ".env"),
        "{}",
        files.text
    );
    (case.inspect(name, "{{.Id}}"), page(case, &reply.text))
}

#[track_caller]
fn assert_serves(example: &str, port: u16, greeting: &str) -> (Case, String) {
    let case = case_with(example);
    let (id, page) = serve(&case, example, port);
    assert!(page.contains(greeting), "{page}");
    (case, id)
}

/// Checks that a second run needs no approval, since a server's runtime files do not count as data.
#[track_caller]
fn assert_replaced_without_approval(case: &Case, directory: &str, id: &str) {
    let reply = dockerize(case, &[directory, "--json"]);
    let report = json_of(reply.assert_status(0));
    assert_eq!(report["status"], "running");
    assert_ne!(report["container_id"], id);
    assert!(!case.exists("container", id));
    assert!(Tokens::of(&reply.text).o200k <= 100, "{}", reply.text);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn flask_with_a_bare_run() {
    let (case, id) = assert_serves("flask", 5000, "hello from flask");
    assert_replaced_without_approval(&case, "flask", &id);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn flask_that_runs_on_import_on_its_own_port() {
    assert_serves("flask-bare", 5050, "hello from flask-bare");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn an_old_flask_listed_in_utf16() {
    assert_serves("flask-utf16", 5000, "hello from flask");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_flask_crash_shows_its_trace() {
    let case = case_with("flask");
    std::fs::rename(case.dir().join("flask"), case.dir().join("broken")).unwrap();
    case.write(
        "broken/app.py",
        "from flask import Flask\nimport missing_helper\napp = Flask(__name__)\n",
    );
    dockerize(&case, &["broken"])
        .assert_status(1)
        .assert_has("No module named 'missing_helper'")
        .assert_has("app.py")
        .assert_lacks("http://");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn django_with_a_settings_package_and_a_package_json_for_its_css() {
    let case = case_with("django");
    case.write(
        "django/package.json",
        r#"{"scripts": {"build": "node css.js"}}"#,
    );
    case.write(
        "django/css.js",
        "require('fs').writeFileSync('site.css', 'p{}')",
    );
    let (id, page) = serve(&case, "django", 8000);
    assert_eq!(page, "hello from django");
    assert_eq!(case.docker(&format!("exec {id} cat /app/site.css")), "p{}");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn fastapi_in_a_subpackage() {
    assert_serves("fastapi", 8000, "hello from fastapi");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn uv_with_only_a_pyproject() {
    assert_serves("uv", 5000, "hello from uv");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn poetry_with_only_a_pyproject() {
    assert_serves("poetry", 5050, "hello from poetry");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn express() {
    let (case, id) = assert_serves("express", 3000, "hello from express");
    assert_replaced_without_approval(&case, "express", &id);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_pnpm_workspace_member_whose_lockfile_is_at_the_root() {
    let case = case_with("pnpm");
    let (_, page) = serve(&case, "pnpm/apps/api", 5050);
    assert_eq!(page, "hello from pnpm");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn react_is_built_and_its_bundle_served() {
    let (case, id) = assert_serves("react", 8080, "/assets/index-");
    let bundle = case.docker(&format!("exec {id} sh -c 'cat /srv/www/assets/*.js'"));
    assert!(bundle.contains("rendered by react"));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_static_site() {
    let (case, id) = assert_serves("static", 8080, "hello from static");
    assert_replaced_without_approval(&case, "static", &id);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn flask_in_a_packages_dunder_main() {
    let case = case_with("flask");
    std::fs::rename(case.dir().join("flask"), case.dir().join("packaged")).unwrap();
    let module = case.dir().join("packaged/app.py");
    case.write(
        "packaged/my-shop/__main__.py",
        std::fs::read_to_string(&module).unwrap(),
    );
    std::fs::remove_file(module).unwrap();
    assert!(
        serve(&case, "packaged", 5000)
            .1
            .contains("hello from flask")
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_start_script_with_crlf_line_endings() {
    let case = case_with("express");
    std::fs::rename(case.dir().join("express"), case.dir().join("scripted")).unwrap();
    case.write("scripted/Procfile", "web: ./start.sh");
    case.write(
        "scripted/start.sh",
        "echo starting\r\nexec node server.js\r\n",
    );
    assert!(
        serve(&case, "scripted", 3000)
            .1
            .contains("hello from express")
    );
}
