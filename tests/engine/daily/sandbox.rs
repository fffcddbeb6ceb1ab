//! One set of rules for flags, compose files and stored containers.

use std::os::unix::fs::symlink;

use super::{IDLE, approved, asks, is_running, replica, run, unasked, write_services};
use crate::support::{BUSYBOX, Lab, Mcp};

#[test]
fn flags_and_compose_files_leave_the_sandbox_alike() {
    let case = Lab::shared().case();
    let (mut mcp, name) = (case.mcp(), case.name("web"));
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
        asks(
            &mut mcp,
            &format!("docker create --name {name} {flags} {BUSYBOX}"),
            reason,
        );
        write_services(&case, &[("web", &format!("{IDLE}, {service}"))], "");
        asks(&mut mcp, "docker compose create", reason);
    }
    assert!(!case.exists("container", &name) && !case.exists("container", &replica(&case, "web")));
}

#[test]
fn a_volume_that_is_a_bind_in_disguise_asks() {
    let case = Lab::shared().case();
    let (mut mcp, volume, home) = (case.mcp(), case.name("data"), case.home().display());
    let create = format!("docker volume create -o type=none -o o=bind -o device={home} {volume}");
    asks(&mut mcp, &create, "really");
    case.docker(&create);
    asks(
        &mut mcp,
        &run(&format!("--rm -v {volume}:/d:ro"), "true"),
        "really",
    );
    let declared =
        format!("volumes: {{other: {{driver_opts: {{type: none, o: bind, device: '{home}'}}}}}}");
    write_services(
        &case,
        &[("web", &format!("{IDLE}, volumes: ['other:/d']"))],
        &declared,
    );
    asks(&mut mcp, "docker compose up -d", "really");
}

#[test]
fn a_stored_container_asks_once_for_what_it_was_given() {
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
        asks(&mut mcp, &line, "NET_ADMIN");
    }
    approved(&mut mcp, &format!("docker start {web}"));
    unasked(&mut mcp, &format!("docker exec {web} ls"));

    let new = case.name("new");
    approved(
        &mut mcp,
        &run(
            &format!("-d --name {new} --cap-add net_admin --ipc host"),
            "sleep 600",
        ),
    );
    unasked(&mut mcp, &format!("docker exec {new} ls"));
}

#[test]
fn an_approved_project_stays_approved_until_it_changes() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let web = format!("{IDLE}, depends_on: [db]");
    let db = format!("{IDLE}, cap_add: [net_admin], ipc: host");
    write_services(&case, &[("web", &web), ("db", &db)], "");
    approved(&mut mcp, "docker compose up -d");
    unasked(
        &mut mcp,
        "docker compose exec db ls && docker compose up -d && docker compose stop",
    );

    let by_name = format!("docker compose -p {} start web", case.name("app"));
    asks(&mut case.mcp(), &by_name, "ipc namespace");
    assert!(!is_running(&case, &replica(&case, "db")));
    write_services(
        &case,
        &[("web", &web), ("db", &format!("{db}, user: '1'"))],
        "",
    );
    asks(&mut mcp, "docker compose up -d", "service db");
}

#[test]
fn the_callers_variables_ask_by_every_way_in() {
    let case = Lab::shared().case();
    let mut dtool = case.dtool(&["mcp"]);
    dtool.env("CLOUD_KEY", "plum-otter-4471");
    let mut mcp = Mcp::start(dtool);
    case.write("bare.env", "CLOUD_KEY\n");
    asks(&mut mcp, &run("--rm -e CLOUD_KEY", "env"), "CLOUD_KEY");
    asks(
        &mut mcp,
        &run("--rm --env-file bare.env", "env"),
        "CLOUD_KEY",
    );
    asks(
        &mut mcp,
        "docker build --build-arg CLOUD_KEY .",
        "CLOUD_KEY",
    );
    asks(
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
        asks(&mut mcp, "docker compose up -d", "CLOUD_KEY");
    }
}

#[test]
fn a_root_that_holds_dtools_own_files_is_not_mounted_unasked() {
    let case = Lab::shared().case();
    let mut dtool = case.dtool(&["mcp"]);
    dtool.env("XDG_STATE_HOME", case.dir().join("state"));
    let mut mcp = Mcp::start(dtool);
    asks(&mut mcp, &run("--rm -v $PWD:/app:ro", "true"), "trash");
    asks(&mut mcp, &run("--rm -v $PWD:/app", "true"), "approvals");
}
