//! The same sandbox rules apply to command-line flags, compose files and existing containers.

use std::os::unix::fs::symlink;

use super::{
    IDLE, assert_asks, docker_run, is_running, replica, run_approved, run_without_approval,
    write_services,
};
use crate::support::{BUSYBOX, Lab, Mcp};

#[test]
fn flags_and_compose_files_that_leave_the_sandbox_both_ask() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let name = case.name("web");
    symlink(case.home(), case.dir().join("link")).unwrap();
    let socket = format!("{}:/s", case.lab().socket().display());
    for (flags, service, reason) in [
        ("--privileged", "privileged: true", "all privileges"),
        ("--cap-add NET_ADMIN", "cap_add: [NET_ADMIN]", "NET_ADMIN"),
        (
            "--security-opt seccomp=unconfined",
            "security_opt: ['seccomp=unconfined']",
            "seccomp",
        ),
        (
            "--device /dev/null",
            "devices: ['/dev/null:/dev/x']",
            "device /dev/null",
        ),
        ("--pid host", "pid: host", "host's pid"),
        ("--net host", "network_mode: host", "host's network"),
        (
            "--ipc container:x",
            "ipc: 'container:x'",
            "ipc namespace of x",
        ),
        (
            &format!("-v {socket}:ro"),
            &format!("volumes: ['{socket}:ro']"),
            "Docker socket",
        ),
        (
            "-v $PWD/../home:/h",
            "volumes: ['../home:/h']",
            "outside the roots",
        ),
        (
            "--mount type=bind,src=$PWD/link,dst=/h",
            "volumes: ['./link:/h']",
            "really",
        ),
    ] {
        assert_asks(
            &mut mcp,
            &format!("docker create --name {name} {flags} {BUSYBOX}"),
            reason,
        );
        write_services(&case, &[("web", &format!("{IDLE}, {service}"))], "");
        assert_asks(&mut mcp, "docker compose create", reason);
    }
    assert!(!case.exists("container", &name) && !case.exists("container", &replica(&case, "web")));
}

#[test]
fn a_volume_that_is_really_a_bind_mount_asks() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let volume = case.name("data");
    let home = case.home().display();
    let create = format!("docker volume create -o type=none -o o=bind -o device={home} {volume}");
    assert_asks(&mut mcp, &create, "really");
    case.docker(&create);
    assert_asks(
        &mut mcp,
        &docker_run(&format!("--rm -v {volume}:/d:ro"), "true"),
        "really",
    );
    let declared =
        format!("volumes: {{other: {{driver_opts: {{type: none, o: bind, device: '{home}'}}}}}}");
    write_services(
        &case,
        &[("web", &format!("{IDLE}, volumes: ['other:/d']"))],
        &declared,
    );
    assert_asks(&mut mcp, "docker compose up -d", "really");
}

#[test]
fn an_existing_container_that_leaves_the_sandbox_asks_once() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let web = case.exited_container(
        "web",
        "--network none --cap-add NET_ADMIN",
        "[ -e /ran ] && exec sleep 600; touch /ran",
    );
    for line in [
        format!("docker start {web}"),
        format!("docker exec {web} ls"),
        format!("docker cp {web}:/ran ."),
    ] {
        assert_asks(&mut mcp, &line, "NET_ADMIN");
    }
    run_approved(&mut mcp, &format!("docker start {web}"));
    run_without_approval(&mut mcp, &format!("docker exec {web} ls"));

    let new = case.name("new");
    run_approved(
        &mut mcp,
        &docker_run(
            &format!("-d --name {new} --cap-add net_admin --ipc host"),
            "sleep 600",
        ),
    );
    run_without_approval(&mut mcp, &format!("docker exec {new} ls"));
}

#[test]
fn an_approved_project_stays_approved_until_it_changes() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let web = format!("{IDLE}, depends_on: [db]");
    let db = format!("{IDLE}, cap_add: [net_admin], ipc: host");
    write_services(&case, &[("web", &web), ("db", &db)], "");
    run_approved(&mut mcp, "docker compose up -d");
    run_without_approval(
        &mut mcp,
        "docker compose exec db ls && docker compose up -d && docker compose stop",
    );

    let by_name = format!("docker compose -p {} start web", case.name("app"));
    assert_asks(&mut case.mcp(), &by_name, "ipc namespace");
    assert!(!is_running(&case, &replica(&case, "db")));
    write_services(
        &case,
        &[("web", &web), ("db", &format!("{db}, user: '1'"))],
        "",
    );
    assert_asks(&mut mcp, "docker compose up -d", "service db");
}

#[test]
fn every_way_to_pass_on_the_callers_variables_asks() {
    let case = Lab::shared().case();
    let mut dtool = case.dtool(&["mcp"]);
    dtool.env("CLOUD_KEY", "plum-otter-4471");
    let mut mcp = Mcp::start(dtool);
    case.write("bare.env", "CLOUD_KEY\n");
    assert_asks(
        &mut mcp,
        &docker_run("--rm -e CLOUD_KEY", "env"),
        "CLOUD_KEY",
    );
    assert_asks(
        &mut mcp,
        &docker_run("--rm --env-file bare.env", "env"),
        "CLOUD_KEY",
    );
    assert_asks(
        &mut mcp,
        "docker build --build-arg CLOUD_KEY .",
        "CLOUD_KEY",
    );
    assert_asks(
        &mut mcp,
        "docker build --secret id=k,env=CLOUD_KEY .",
        "CLOUD_KEY",
    );
    case.write(".env", "COPY=${CLOUD_KEY}\n");
    for (service, secret) in [
        ("environment: [CLOUD_KEY]", "UNUSED"),
        ("labels: ['a=${CLOUD_KEY}']", "UNUSED"),
        ("secrets: [key]", "CLOUD_KEY"),
        ("secrets: [key]", "COPY"),
    ] {
        let declared = format!("secrets: {{key: {{environment: {secret}}}}}");
        write_services(&case, &[("web", &format!("{IDLE}, {service}"))], &declared);
        assert_asks(&mut mcp, "docker compose up -d", "CLOUD_KEY");
    }
}

#[test]
fn a_root_that_holds_dtools_own_files_is_not_mounted_without_approval() {
    let case = Lab::shared().case();
    let mut dtool = case.dtool(&["mcp"]);
    dtool.env("XDG_STATE_HOME", case.dir().join("state"));
    let mut mcp = Mcp::start(dtool);
    assert_asks(
        &mut mcp,
        &docker_run("--rm -v $PWD:/app:ro", "true"),
        "trash",
    );
    assert_asks(
        &mut mcp,
        &docker_run("--rm -v $PWD:/app", "true"),
        "approvals",
    );
}
