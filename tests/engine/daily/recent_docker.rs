//! What differs in a recent Docker install: contexts, the containerd image store and Compose 5.
//!
//! `tests/run` runs the `compose_5` tests only in its second pass, on the newest Docker.

use super::{run_approved, run_without_approval};
use crate::support::{BUSYBOX, Case, Lab, Registry, Run, yes};

fn write_built_service(case: &Case) {
    case.write(
        "Dockerfile",
        format!(
            "FROM {BUSYBOX}\nRUN echo {} >/name\nCMD [\"sleep\", \"600\"]\n",
            case.name("own")
        ),
    );
    case.write("compose.yaml", "services:\n  web: {build: ., init: true}\n");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_context_keeps_its_chosen_builder() {
    let case = Lab::shared().case();
    write_built_service(&case);
    let in_context = |program: &mut std::process::Command| program.env_remove("DOCKER_HOST").run();
    let docker = |line: &str| in_context(&mut case.docker_command(line));
    docker(&format!(
        "context create desktop --docker host={}",
        case.lab().host()
    ))
    .assert_status(0);
    docker("context use desktop").assert_status(0);
    // The builder's image is missing, so a build that uses this builder fails immediately.
    let name = case.name("chosen");
    let image = case.name("buildkit");
    docker(&format!(
        "buildx create --use --name {name} --driver-opt image=127.0.0.1:1/{image}"
    ))
    .assert_status(0);
    let choice = || std::fs::read_to_string(case.home().join(".docker/buildx/current")).unwrap();
    let before = choice();

    let listed = in_context(&mut case.dtool(&["bash", "docker buildx inspect"]));
    listed.assert_has("chosen");
    let built = in_context(&mut case.dtool(&["bash", "docker compose build"]));
    built.assert_has("127.0.0.1:1/");
    assert!(!case.exists("image", &case.name("app-web")));
    assert_eq!(choice(), before);
}

#[test]
fn an_image_has_one_size_and_a_cached_build_changes_nothing() {
    let case = Lab::shared().case();
    write_built_service(&case);
    let mut mcp = case.mcp();
    let image = case.name("app-web");
    run_without_approval(&mut mcp, "docker compose up -d");
    let built = run_without_approval(&mut mcp, "docker compose build");
    built.assert_has("unchanged");
    let size = format!(" {} ", built.text.split(' ').nth(1).unwrap());
    mcp.bash(&format!("docker image inspect {image}"))
        .assert_has(&size);
    let listed = mcp.bash(&format!("docker images {image}")).text;
    assert!(
        format!("{} ", listed.trim()).contains(&size),
        "{size} in {listed}"
    );
    mcp.bash(&format!("docker why {image}-1"))
        .assert_has("nothing wrong");

    case.docker("compose down");
    let removal = run_approved(&mut mcp, &format!("docker rmi {image}"));
    assert!(removal.questions[0].message.contains("in no registry"));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_pull_that_fails_is_not_called_unchanged() {
    let case = Lab::shared().case();
    let registry = Registry::start(&case);
    let [there, absent] =
        ["there", "absent"].map(|role| format!("{}/{}:1", registry.address, case.name(role)));
    for name in [&there, &absent] {
        case.docker(&format!("tag {BUSYBOX} {name}"));
    }
    case.docker(&format!("push {there}"));
    case.write(
        "compose.yaml",
        format!("services:\n  one: {{image: '{there}'}}\n  two: {{image: '{absent}'}}\n"),
    );
    let answer = case.bash("docker compose pull --ignore-pull-failures");
    answer
        .assert_status(0)
        .assert_has(&format!("{absent} not pulled"))
        .assert_has("not found")
        .assert_has(&there)
        .assert_lacks(&format!("{there} not pulled"));
}

#[test]
#[ignore = "needs Compose 5"]
fn compose_5_a_failed_hook_is_not_listed_as_a_replica() {
    let case = Lab::shared().case();
    let hook = "pre_start: [{command: [sh, -c, 'echo Error: no schema; exit 3']}]";
    case.write(
        "compose.yaml",
        format!("services:\n  web: {{image: {BUSYBOX}, command: sleep 600, init: true, {hook}}}\n"),
    );
    let mut mcp = case.mcp();
    mcp.bash_answering("docker compose up -d", |_| yes())
        .assert_error()
        .assert_has("no schema");
    mcp.bash("docker compose ps")
        .assert_has("(pre_start hook of web)")
        .assert_has("not running: web");
    let web = case.name("app-web-1");
    mcp.bash(&format!("docker why {web}"))
        .assert_has("no schema")
        .assert_has(&format!("affected: {web}"));
    mcp.bash_answering("docker compose down", |_| yes())
        .assert_ok();
    let left = format!(
        "ps -aq -f label=com.docker.compose.project={}",
        case.name("app")
    );
    assert_eq!(case.docker(&left), "");
}

#[test]
#[ignore = "needs Compose 5"]
fn compose_5_a_project_with_models_works() {
    let case = Lab::shared().case();
    let service = format!("services:\n  web: {{image: {BUSYBOX}, command: sleep 600, init: true");
    case.write("compose.yaml", format!("{service}}}\n"));
    case.docker("compose up -d");
    let with_model = |more: &str| {
        format!("{service}, models: [chat]}}\nmodels:\n  chat: {{model: lab/chat{more}}}\n")
    };
    case.write("compose.yaml", with_model(""));
    let mut mcp = case.mcp();
    for verb in ["stop", "start", "restart"] {
        run_without_approval(&mut mcp, &format!("docker compose {verb}"));
    }
    // The command reaches Compose, which fails because the plugin is not installed.
    case.bash("docker compose up -d")
        .assert_status(1)
        .assert_has("Docker Model plugin");
    run_without_approval(&mut mcp, "docker compose down");
    case.write(
        "compose.yaml",
        with_model(", runtime_flags: [--log-file, /tmp/x]"),
    );
    case.bash("docker compose up -d")
        .assert_status(77)
        .assert_has("runtime flags");
}
