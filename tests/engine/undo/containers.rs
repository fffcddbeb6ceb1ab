//! Containers and networks come back with their settings.

use serde_json::Value;

use super::{IDLE, inside, on_volume, replica, run, shown, way_back};
use crate::support::{BUSYBOX, Case, Lab};

fn inspect(case: &Case, name: &str) -> Value {
    serde_json::from_str(&case.inspect(name, "{{json .}}")).unwrap()
}

#[test]
fn a_removed_container_comes_back_as_it_was() {
    let case = Lab::shared().case();
    let (front, back) = (case.name("front"), case.name("back"));
    case.docker(&format!("network create --label a=b --internal {front}"));
    case.docker(&format!("network create {back}"));
    let flags = format!(
        "--network {front} --network-alias api -e TOKEN=FAKEtok3n9Zq -l x=y -m 64m -v /data --tmpfs /scratch --restart on-failure:3 -w /srv"
    );
    let web = case.container("web", &flags, "echo started with $TOKEN; exec sleep 600");
    case.docker(&format!("network connect --alias inner {back} {web}"));
    inside(
        &case,
        &web,
        "mkdir -p /root/.cache; echo 1 > /root/.cache/a; echo 2 > /data/b; echo 3 > c; chown 7:8 c; rm /bin/vi",
    );
    let (before, mut mcp) = (inspect(&case, &web), case.mcp());

    let removed = run(
        &mut mcp,
        &format!("docker rm -fv {web} && docker network rm {back}"),
        1,
    );
    let (container, network) = removed
        .text
        .split_at(removed.text.find("removed network").unwrap());
    let kept = way_back(container).replace("undo", "trash");
    run(&mut mcp, &kept, 0)
        .assert_has("started with ***")
        .assert_lacks("FAKEtok3n9Zq");
    mcp.bash(&way_back(container))
        .assert_error()
        .assert_has(&back);
    run(&mut mcp, &way_back(network), 0);
    let undo = mcp.bash_answering("docker undo", |_| crate::support::yes());
    undo.assert_ok().assert_has("1 file of its image back");

    let mut after = inspect(&case, &web);
    // A random one cannot be told from one that was chosen, so it stays.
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
        inside(&case, &web, "cat /root/.cache/a /data/b c; stat -c %u:%g c"),
        "1\n2\n3\n7:8"
    );
}

#[test]
fn a_stopped_container_starts_on_its_network_that_came_back() {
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
    let (before, mut mcp) = (settings(), case.mcp());
    run(&mut mcp, &format!("docker network rm {network}"), 1);
    run(&mut mcp, "docker undo", 0).assert_has(&format!("restored network {network}"));
    assert_eq!(settings(), before);
    case.docker(&format!("start {job}"));
    mcp.bash("docker undo")
        .assert_error()
        .assert_has("nothing to undo");
}

#[test]
fn what_compose_takes_unasked_comes_back_and_is_still_its_own() {
    let case = Lab::shared().case();
    let saver = "image: 'lab/busybox:1', volumes: ['data:/data'], command: [sh, -c, 'trap \"echo saved > /data/last; exit\" TERM; sleep 600 & wait']";
    let write = |more: &str| {
        case.write("compose.yaml", format!(
        "services:\n  db: {{{saver}}}\n  web: {{{IDLE}{more}}}\n  side: {{{IDLE}, network_mode: 'service:db', read_only: true, working_dir: /new}}\nvolumes: {{data: }}\n"))
    };
    write("");
    let (mut mcp, web) = (case.mcp(), replica(&case, "web"));
    run(&mut mcp, "docker compose up -d", 1).assert_lacks("undo");
    inside(
        &case,
        &web,
        "mkdir -p /root/.cache; echo model > /root/.cache/weights",
    );
    write(", hostname: other");
    let replaced = run(&mut mcp, "docker compose up -d web", 0);
    run(&mut mcp, &way_back(&replaced.text), 1);
    write("");

    run(&mut mcp, "docker compose down", 0);
    run(&mut mcp, "docker undo", 0);
    on_volume(&case, &format!("{}_data", case.name("app")), "rm last");
    run(&mut mcp, "docker compose down -v", 1);
    shown(&run(&mut mcp, "docker undo", 1), &["shares the network"]);
    assert_eq!(inside(&case, &web, "cat /root/.cache/weights"), "model");
    assert_eq!(
        inside(&case, &replica(&case, "db"), "cat /data/last"),
        "saved"
    );

    // The container that shares the network has to be made again too.
    run(&mut mcp, "docker snapshot db", 0);
    shown(
        &run(&mut mcp, "docker undo", 1),
        &[&replica(&case, "side"), "to undo 5, `docker snapshot db`"],
    );
    let ids = case.docker("compose ps -q db web");
    assert_eq!(case.docker("compose ps -q").lines().count(), 3);
    case.docker("compose up -d");
    assert_eq!(case.docker("compose ps -q db web"), ids);
}

#[test]
fn a_stop_that_deletes_is_kept_and_a_way_out_of_the_sandbox_asks_again() {
    let case = Lab::shared().case();
    let web = case.container(
        "web",
        "--rm --network none --cap-add SYS_TIME -v /data",
        "sleep 600",
    );
    inside(&case, &web, "echo rows > /data/db");
    let stopped = run(&mut case.mcp(), &format!("docker stop {web}"), 1);
    crate::support::wait_until("it is gone", || !case.exists("container", &web));
    let undo = run(&mut case.mcp(), &way_back(&stopped.text), 1);
    shown(&undo, &["SYS_TIME"]);
    assert_eq!(inside(&case, &web, "cat /data/db"), "rows");
}

#[test]
fn a_container_whose_image_is_gone_waits_for_it() {
    let case = Lab::shared().case();
    let (image, source) = (
        case.name("image"),
        case.exited_container("source", "--network none", "true"),
    );
    case.docker(&format!("commit -c 'LABEL role={image}' {source} {image}"));
    let (job, mut mcp) = (case.name("job"), case.mcp());
    case.docker(&format!("create --name {job} {image}"));
    shown(
        &run(&mut mcp, &format!("docker rm {job}; docker rmi {image}"), 1),
        &["cannot be undone: images are not backed up"],
    );
    mcp.bash("docker undo")
        .assert_error()
        .assert_has(&format!("needs the image {image}"));
    case.docker(&format!("tag {BUSYBOX} {image}"));
    run(&mut mcp, "docker undo", 0).assert_has("its own image is gone");
    assert!(case.exists("container", &job));
}
