//! What dockerize reads and writes: paths, Dockerfiles, ignore files, and stopping early.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{default_name, dockerfile, dockerize, mcp, page, serve, web_app};
use crate::support::{Case, Lab, Run, yes};

fn read(case: &Case, file: &str) -> String {
    fs::read_to_string(case.dir().join(file)).unwrap()
}

/// Builds the app, and returns the files that its `COPY .` put in the image.
#[track_caller]
fn copied_files(case: &Case) -> Vec<String> {
    dockerize(case, &[".", "--stop-after", "build"]).assert_status(0);
    let files = case.docker(&format!(
        "run --rm {} find /www -type f",
        default_name(case)
    ));
    files
        .lines()
        .map(|file| file.replace("/www/", ""))
        .collect()
}

fn contains(files: &[String], name: &str) -> bool {
    files.iter().any(|file| file == name)
}

#[test]
fn a_bad_path_port_or_name_is_refused_and_nothing_is_written() {
    let case = Lab::shared().case();
    let app = case.dir().join("site");
    let outside = case.home().join("site");
    case.write(app.join("index.html"), "in");
    case.write(outside.join("index.html"), "out");
    symlink(&outside, case.dir().join("link")).unwrap();
    let mut mcp = case.mcp();
    for (arguments, error) in [
        (json!({"appPath": "site"}), "must be an absolute path"),
        (json!({"appPath": outside}), "Access denied"),
        (json!({"appPath": case.dir().join("link")}), "Access denied"),
        (
            json!({"appPath": case.dir().join("../home/site")}),
            "Access denied",
        ),
        (
            json!({"appPath": case.dir().join("nowhere")}),
            "does not exist",
        ),
        (
            json!({"appPath": app.join("index.html")}),
            "not a directory",
        ),
        (json!({"appPath": app, "port": 0}), "out of range"),
        (json!({"appPath": app, "port": -1}), "out of range"),
        (json!({"appPath": app, "port": 65536}), "out of range"),
        (
            json!({"appPath": app, "name": "--privileged"}),
            "not a valid container name",
        ),
        (
            json!({"appPath": app, "tag": "a b"}),
            "not a valid image name",
        ),
    ] {
        mcp.call("dockerize", arguments)
            .assert_error()
            .assert_has(error);
    }
    for directory in [app, outside] {
        assert_eq!(fs::read_dir(directory).unwrap().count(), 1);
    }
}

#[test]
fn an_unknown_app_or_a_read_only_policy_writes_nothing() {
    let case = Lab::shared().case();
    dockerize(&case, &["."])
        .assert_status(1)
        .assert_has("looked for");
    case.write("index.html", "hello");
    dockerize(&case, &[".", "--policy", "read-only"]).assert_status(77);
    case.write("artisan", "");
    dockerize(&case, &["."])
        .assert_status(1)
        .assert_has("Laravel (PHP), by artisan")
        .assert_has("pass your own");
    assert_eq!(fs::read_dir(case.dir()).unwrap().count(), 2);
}

#[test]
fn the_first_two_stages_need_no_engine() {
    let case = Lab::shared().case();
    case.write("index.html", "hello");
    let until = |stage| {
        let mut dtool = case.dtool(&["dockerize", ".", "--stop-after", stage]);
        dtool.args(["--copyright", "(c) Acme", "--base-image", "nginx:9"]);
        dtool
            .env(
                "DOCKER_HOST",
                format!("unix://{}/none.sock", case.home().display()),
            )
            .run()
    };
    until("analyze")
        .assert_status(0)
        .assert_has("static")
        .assert_has("next:");
    assert!(!case.dir().join("Dockerfile").exists());
    until("dockerfile")
        .assert_status(0)
        .assert_has("next: docker build");
    let text = read(&case, "Dockerfile");
    assert!(
        text.starts_with("# (c) Acme\n") && text.contains("FROM nginx:9"),
        "{text}"
    );
}

#[test]
fn the_next_commands_can_be_pasted() {
    let case = Lab::shared().case();
    let directory = "it's $HOME; ok";
    let name = case.name("web");
    case.write(
        format!("{directory}/Dockerfile"),
        dockerfile(18731, &serve(18731)),
    );
    let reply = dockerize(
        &case,
        &[
            directory,
            "--stop-after",
            "dockerfile",
            "--tag",
            &name,
            "--name",
            &name,
        ],
    );
    assert!(!case.exists("image", &name));
    case.bash(reply.text.split_once("next: ").unwrap().1)
        .assert_status(0);
    assert_eq!(case.inspect(&name, "{{.State.Status}}"), "running");
}

#[test]
fn a_supplied_dockerfile_is_built_and_overwrites_user_edits_only_with_approval() {
    let case = Lab::shared().case();
    case.write("index.html", "hello");
    let [first, second] = [18732, 18733].map(|port| dockerfile(port, &serve(port)));
    let with = |text: &str| json!({"appPath": case.dir(), "dockerfile": text, "tag": ""});
    let mut mcp = mcp(&case);
    let answer = mcp.call("dockerize", with(&first));
    assert_eq!(
        page(&case, &answer.assert_ok().assert_has(":18732").text),
        "hello"
    );

    // A new dtool process still knows which file dtool wrote.
    let mut mcp = super::mcp(&case);
    let again = format!("{first}# again\n");
    mcp.call("dockerize", with(&again)).assert_ok();
    assert_eq!(read(&case, "Dockerfile"), again);

    let edited = format!("{again}# mine\n");
    case.write("Dockerfile", &edited);
    mcp.call("dockerize", with(&second))
        .assert_error()
        .assert_has("not confirmed");
    assert_eq!(read(&case, "Dockerfile"), edited);

    let answer = mcp.call_answering("dockerize", with(&second), |_| yes());
    answer.assert_ok().assert_has(":18733");
    assert!(answer.questions[0].message.contains("Dockerfile"));
    assert_eq!(read(&case, "Dockerfile"), second);
}

#[test]
fn a_dockerfile_that_links_out_of_the_roots_is_not_written_through() {
    let case = Lab::shared().case();
    let target = case.write(case.home().join("notes"), "mine");
    symlink(&target, case.dir().join("Dockerfile")).unwrap();
    let arguments = json!({"appPath": case.dir(), "dockerfile": dockerfile(18734, "true")});
    case.mcp()
        .call_answering("dockerize", arguments, |_| yes())
        .assert_error();
    assert_eq!(fs::read_to_string(target).unwrap(), "mine");
}

#[test]
fn an_existing_dockerfile_is_unchanged_and_copies_no_secrets() {
    let case = Lab::shared().case();
    web_app(&case, 18735);
    for file in [".env", "certs/site.key", ".git/config", ".env.example"] {
        case.write(file, "x");
    }
    let mut files = copied_files(&case);
    files.sort();
    assert_eq!(
        files,
        [".dockerignore", ".env.example", "Dockerfile", "index.html"]
    );
    assert_eq!(read(&case, "Dockerfile"), dockerfile(18735, &serve(18735)));
}

#[test]
fn the_users_ignore_file_is_added_to_only_when_a_secret_would_get_in() {
    let case = Lab::shared().case();
    web_app(&case, 18736);
    let own = ".env\n*.pem\n!public.pem\n";
    case.write(".dockerignore", own);
    case.write(".env", "x");
    case.write("public.pem", "x");
    assert!(contains(&copied_files(&case), "public.pem"));
    assert!(!case.dir().join("Dockerfile.dockerignore").exists());

    case.write("api/.env", "x");
    let mut classic = case.dtool(&["dockerize", ".", "--stop-after", "build"]);
    classic
        .env("DOCKER_BUILDKIT", "0")
        .run()
        .assert_status(77)
        .assert_has(".dockerignore");
    for _ in 0..2 {
        let files = copied_files(&case);
        assert!(
            contains(&files, "public.pem") && !contains(&files, "api/.env"),
            "{files:?}"
        );
    }
    assert_eq!(read(&case, ".dockerignore"), own);

    // The added file must not hide what the user ignores later.
    case.write(".dockerignore", format!("{own}payroll.csv\n"));
    case.write("payroll.csv", "x");
    assert!(!contains(&copied_files(&case), "payroll.csv"));
}

#[test]
fn an_ignore_file_beside_the_dockerfile_cannot_let_secrets_in_without_approval() {
    let case = Lab::shared().case();
    web_app(&case, 18737);
    case.write("Dockerfile.dockerignore", "*.log\n");
    case.write(".env", "x");
    let arguments = json!({"appPath": case.dir(), "stopAfter": "build"});
    let answer = case.mcp().call_answering("dockerize", arguments, |_| yes());
    assert_eq!(answer.assert_ok().questions.len(), 1);
    assert!(!contains(&copied_files(&case), ".env"));
}

#[test]
fn a_copy_of_an_ignored_secret_is_explained() {
    let case = Lab::shared().case();
    case.write(
        "Dockerfile",
        dockerfile(18738, "true") + "COPY site.key /\n",
    );
    case.write("site.key", "x");
    dockerize(&case, &["."])
        .assert_status(1)
        .assert_has("!FILE");
    case.write(
        ".dockerignore",
        read(&case, ".dockerignore") + "!site.key\n",
    );
    assert!(contains(&copied_files(&case), "site.key"));
}
