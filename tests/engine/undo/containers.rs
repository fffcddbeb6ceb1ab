//! Containers and networks are restored with their settings.

use serde_json::Value;

use super::{
    IDLE, assert_prompt_shows, in_container, on_volume, replica, run_approved, undo_command,
};
use crate::support::{BUSYBOX, Case, Lab};

fn inspect(case: &Case, name: &str) -> Value {
    serde_json::from_str(&case.inspect(name, "{{json .}}")).unwrap()
}

#[test]
fn a_removed_container_is_restored_as_it_was() {
    let case = Lab::shared().case();
    let front = case.name("front");
    let back = case.name("back");
    case.docker(&format!("network create --label a=b --internal {front}"));
    case.docker(&format!("network create {back}"));
    let flags = format!(
        "--network {front} --network-alias api -e TOKEN=FAKEtok3n9Zq -l x=y -m 64m -v /data --tmpfs /scratch --restart on-failure:3 -w /srv"
    );
    let web = case.container("web", &flags, "echo started with $TOKEN; exec sleep 600");
    case.docker(&format!("network connect --alias inner {back} {web}"));
    in_container(
        &case,
        &web,
        "mkdir -p /root/.cache; echo 1 > /root/.cache/a; echo 2 > /data/b; echo 3 > c; chown 7:8 c; rm /bin/vi",
    );
    let before = inspect(&case, &web);
    let mut mcp = case.mcp();

    let removed = run_approved(
        &mut mcp,
        &format!("docker rm -fv {web} && docker network rm {back}"),
        1,
    );
    let (container, network) = removed
        .text
        .split_at(removed.text.find("removed network").unwrap());
    let show_backup = undo_command(container).replace("undo", "trash");
    run_approved(&mut mcp, &show_backup, 0)
        .assert_has("started with ***")
        .assert_lacks("FAKEtok3n9Zq");
    mcp.bash(&undo_command(container))
        .assert_error()
        .assert_has(&back);
    run_approved(&mut mcp, &undo_command(network), 0);
    let undo = mcp.bash_answering("docker undo", |_| crate::support::yes());
    undo.assert_ok().assert_has("1 file of its image back");

    let mut after = inspect(&case, &web);
    // A random MAC address cannot be told from a configured one, so it is restored too.
    after["Config"]
        .as_object_mut()
        .unwrap()
        .remove("MacAddress");
    assert_eq!(after["Config"], before["Config"]);
    for key in ["Memory", "Tmpfs", "RestartPolicy", "NetworkMode"] {
        assert_eq!(after["HostConfig"][key], before["HostConfig"][key], "{key}");
    }
    for (network, alias) in [(&front, "api"), (&back, "inner")] {
        let aliases = after["NetworkSettings"]["Networks"][network]["Aliases"]
            .as_array()
            .unwrap();
        assert!(aliases.contains(&alias.into()), "{aliases:?}");
    }
    assert_eq!(
        in_container(&case, &web, "cat /root/.cache/a /data/b c; stat -c %u:%g c"),
        "1\n2\n3\n7:8"
    );
}

#[test]
fn a_stopped_container_starts_on_its_restored_network() {
    let case = Lab::shared().case();
    let network = case.name("net");
    case.docker(&format!(
        "network create --label a=b -o com.docker.network.driver.mtu=1400 {network}"
    ));
    let job = case.exited_container(
        "job",
        &format!("--network {network} --network-alias worker"),
        "true",
    );
    let settings = || {
        case.docker(&format!("network inspect -f '{{{{.Labels}}}} {{{{index .Options \"com.docker.network.driver.mtu\"}}}}' {network}"))
    };
    let before = settings();
    let mut mcp = case.mcp();
    run_approved(&mut mcp, &format!("docker network rm {network}"), 1);
    run_approved(&mut mcp, "docker undo", 0).assert_has(&format!("restored network {network}"));
    assert_eq!(settings(), before);
    case.docker(&format!("start {job}"));
    mcp.bash("docker undo")
        .assert_error()
        .assert_has("nothing to undo");
}

#[test]
fn what_compose_removes_is_restored_and_still_belongs_to_the_project() {
    let case = Lab::shared().case();
    let saver = "image: 'lab/busybox:1', volumes: ['data:/data'], command: [sh, -c, 'trap \"echo saved > /data/last; exit\" TERM; sleep 600 & wait']";
    let write = |more: &str| {
        case.write("compose.yaml", format!(
        "services:\n  db: {{{saver}}}\n  web: {{{IDLE}{more}}}\n  side: {{{IDLE}, network_mode: 'service:db', read_only: true, working_dir: /new}}\nvolumes: {{data: }}\n"))
    };
    write("");
    let mut mcp = case.mcp();
    let web = replica(&case, "web");
    run_approved(&mut mcp, "docker compose up -d", 1).assert_lacks("undo");
    in_container(
        &case,
        &web,
        "mkdir -p /root/.cache; echo model > /root/.cache/weights",
    );
    write(", hostname: other");
    let replaced = run_approved(&mut mcp, "docker compose up -d web", 0);
    run_approved(&mut mcp, &undo_command(&replaced.text), 1);
    write("");

    run_approved(&mut mcp, "docker compose down", 0);
    run_approved(&mut mcp, "docker undo", 0);
    on_volume(&case, &format!("{}_data", case.name("app")), "rm last");
    run_approved(&mut mcp, "docker compose down -v", 1);
    assert_prompt_shows(
        &run_approved(&mut mcp, "docker undo", 1),
        &["shares the network"],
    );
    assert_eq!(
        in_container(&case, &web, "cat /root/.cache/weights"),
        "model"
    );
    assert_eq!(
        in_container(&case, &replica(&case, "db"), "cat /data/last"),
        "saved"
    );

    // The container that shares the network must be restarted too.
    run_approved(&mut mcp, "docker snapshot db", 0);
    assert_prompt_shows(
        &run_approved(&mut mcp, "docker undo", 1),
        &[
            &format!("restarts {}", replica(&case, "side")),
            "`docker snapshot db`",
        ],
    );
    let ids = case.docker("compose ps -q db web");
    assert_eq!(case.docker("compose ps -q").lines().count(), 3);
    case.docker("compose up -d");
    assert_eq!(case.docker("compose ps -q db web"), ids);
}

#[test]
fn a_stop_that_removes_is_backed_up_and_restoring_a_privilege_asks_again() {
    let case = Lab::shared().case();
    let web = case.container(
        "web",
        "--rm --network none --cap-add SYS_TIME -v /data",
        "sleep 600",
    );
    in_container(&case, &web, "echo rows > /data/db");
    let stopped = run_approved(&mut case.mcp(), &format!("docker stop {web}"), 1);
    crate::support::wait_until("it is gone", || !case.exists("container", &web));
    let undo = run_approved(&mut case.mcp(), &undo_command(&stopped.text), 1);
    assert_prompt_shows(&undo, &["SYS_TIME"]);
    assert_eq!(in_container(&case, &web, "cat /data/db"), "rows");
}

#[test]
fn a_container_is_restored_only_once_its_image_exists() {
    let case = Lab::shared().case();
    let image = case.name("image");
    let source = case.exited_container("source", "--network none", "true");
    case.docker(&format!("commit -c 'LABEL role={image}' {source} {image}"));
    let job = case.name("job");
    let mut mcp = case.mcp();
    case.docker(&format!("create --name {job} {image}"));
    assert_prompt_shows(
        &run_approved(&mut mcp, &format!("docker rm {job}; docker rmi {image}"), 1),
        &["cannot be undone: images are not backed up"],
    );
    mcp.bash("docker undo")
        .assert_error()
        .assert_has(&format!("needs the image {image}"));
    case.docker(&format!("tag {BUSYBOX} {image}"));
    run_approved(&mut mcp, "docker undo", 0).assert_has("its own image is gone");
    assert!(case.exists("container", &job));
}
