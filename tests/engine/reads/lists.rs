//! Lists, inspections and the other short reads.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::{BUSYBOX, Lab, Run, wait_until};

#[test]
fn many_labels_do_not_lengthen_a_list() {
    let case = Lab::shared().case();
    let labels: String = (0..30)
        .map(|number| format!(" -l some.long.label.{number}=value"))
        .collect();
    for number in 0..25 {
        case.docker(&format!(
            "create --name {}{labels} {BUSYBOX}",
            case.name(&format!("c{number}"))
        ));
    }
    let reply = case.bash(&format!("docker ps -a --filter name={}", case.name("")));
    let (rows, note) = reply.text.rsplit_once('\n').unwrap();
    let is_short = |row: &&str| row.len() < 60 && row.ends_with(" created");
    assert_eq!(rows.lines().filter(is_short).count(), 25, "{rows}");
    assert!(note.starts_with("[the 9 oldest created"), "{note}");
}

#[test]
fn a_crash_loop_never_looks_fine() {
    let case = Lab::shared().case();
    let name = case.container("loop", "--restart always", "sleep 1; exit 3");
    wait_until("it has restarted three times", || {
        case.inspect(&name, "{{ge .RestartCount 3}}") == "true"
    });
    let mut mcp = case.mcp();
    wait_until("it is caught while up", || {
        let answer = mcp.bash(&format!("docker ps -f name={name}"));
        answer.assert_has("restarting x");
        answer.text.contains("(up ")
    });
}

#[test]
fn a_running_server_sees_each_change_between_two_lists() {
    let case = Lab::shared().case();
    let name = case.container(
        "job",
        "",
        "until [ -e /tmp/end ]; do sleep 0.1; done; rm /tmp/end; exit $(cat /tmp/code)",
    );
    let mut mcp = case.mcp();
    let line = format!("docker ps -a -f name={name}");
    for code in [3, 4] {
        case.docker(&format!("start {name}"));
        mcp.bash(&line).assert_has(" up ");
        case.docker(&format!(
            "exec -d {name} sh -c 'echo {code} >/tmp/code; touch /tmp/end'"
        ));
        case.docker(&format!("wait {name}"));
        mcp.bash(&line).assert_has(&format!(" exit {code} "));
    }
}

#[test]
fn inspect_shows_every_mount_and_port_and_one_health_failure() {
    let case = Lab::shared().case();
    let many: String = (1..=9)
        .map(|n| {
            format!(
                " -v {}:/m{n} -p 127.0.0.1::70{n}",
                case.name(&format!("v{n}"))
            )
        })
        .collect();
    let check = "--health-cmd 'seq 7000 9000; exit 1' --health-interval 100ms --health-retries 5";
    let name = case.container("web", &format!("{many} {check}"), "sleep 600");
    case.wait_for(&name, "{{.State.Health.Status}}", "unhealthy");
    let reply = case.bash(&format!("docker inspect {name}"));
    for n in 1..=9 {
        reply
            .assert_has(&format!("v{n}:/m{n}"))
            .assert_has(&format!(":70{n}"));
    }
    reply.assert_has("unhealthy");
    assert_eq!(reply.text.matches("7001 7002").count(), 1);
    assert!(reply.text.len() < 1400, "{}", reply.text);
}

#[test]
fn a_mistyped_name_gets_a_suggestion_and_the_other_objects_still_show() {
    let case = Lab::shared().case();
    let name = case.container("gateway", "", "sleep 600");
    let volume = case.docker(&format!("volume create {}", case.name("pgdata")));
    let typo = case.name("gatewya");
    case.bash(&format!("docker inspect {name} {typo}"))
        .assert_status(1)
        .assert_has("sleep 600")
        .assert_has(&format!("did you mean {name}?"));
    case.bash(&format!("docker stop {typo}"))
        .assert_status(1)
        .assert_has(&format!("did you mean {name}?"));
    case.bash(&format!("docker volume inspect {volume}x"))
        .assert_status(1)
        .assert_has(&format!("did you mean {volume}?"));
}

#[test]
fn a_bad_filter_is_an_error_and_not_an_empty_list() {
    let case = Lab::shared().case();
    case.bash("docker ps --filter colour=red")
        .assert_status(1)
        .assert_has("colour");
    case.bash("docker logs ../../info")
        .assert_status(1)
        .assert_has("not found");
}

#[test]
fn the_name_of_an_anonymous_volume_can_be_pasted_into_any_docker() {
    let case = Lab::shared().case();
    let name = case.exited_container("owner", "-v /data", "echo kept >/data/file");
    let full = case.inspect(&name, "{{(index .Mounts 0).Name}}");
    let listed = case.bash(&format!("docker volume ls -f name={full}"));
    assert_eq!(listed.text, format!("{full} {name}"));
    for line in [
        format!("docker inspect {name}"),
        format!("docker volume inspect {full}"),
        format!("docker rm {name}"),
        format!("docker rm -v {name}"),
    ] {
        case.bash(&line).assert_has(&full);
    }

    // The audit log has only the start of the name.
    let short = &full[..12];
    case.bash(&format!("docker volume inspect {short}"))
        .assert_has(&format!("used by {name}"));
    case.bash(&format!("docker volume inspect -f '{{{{.Name}}}}' {short}"))
        .assert_has(&full);
    let read = format!("docker run --rm -v {short}:/d:ro {BUSYBOX} cat /d/file");
    case.bash(&read).assert_has("kept");
    case.shell(&read).assert_has("kept");
    let mount = format!("--mount=src={short},dst=/d,ro");
    case.shell(&format!("docker run --rm {mount} {BUSYBOX} cat /d/file"))
        .assert_has("kept");
}

#[test]
fn stats_tell_a_busy_container_from_an_idle_one() {
    let case = Lab::shared().case();
    let busy = case.container("busy", "--cpus 0.3", "while :; do :; done");
    let idle = case.container("idle", "-m 64m", "sleep 600");
    let line = format!("docker stats --no-stream {busy} {idle}");
    wait_until("one is at work and the other at rest", || {
        let text = case.bash(&line).assert_has("/64MiB").text.clone();
        let cpu = |row: &str| {
            row.split([' ', '%'])
                .nth(1)
                .unwrap()
                .parse::<f64>()
                .unwrap()
        };
        matches!(
            text.lines().map(cpu).collect::<Vec<_>>()[..],
            [2.0..60.0, 0.0]
        )
    });
}

#[test]
fn top_port_diff_history_stats_and_events_work() {
    let case = Lab::shared().case();
    let name = case.container(
        "busy",
        "-p 127.0.0.1::80",
        "echo x >/tmp/new; while :; do sleep 600; done",
    );
    wait_until("the file is written", || {
        case.docker(&format!("diff {name}")).contains("/tmp/new")
    });
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1");
    case.bash(&format!("docker top {name}"))
        .assert_has("sleep 600");
    case.bash(&format!("docker port {name} 80"))
        .assert_has(&case.docker(&format!("port {name} 80")));
    case.bash(&format!("docker port {name} 81"))
        .assert_status(1);
    assert_eq!(case.bash(&format!("docker diff {name}")).text, "A /tmp/new");
    case.bash(&format!("docker history {BUSYBOX}"))
        .assert_has("Imported from");
    case.bash(&format!("docker stats {name}"))
        .assert_has(&format!("{name} "))
        .assert_has("%");
    case.bash(&format!("docker events --since 5m -f container={name}"))
        .assert_has(&format!("{name} start"))
        .assert_has("watched 1s");
    case.bash(&format!(
        "docker events --since 5m -f container={name} --format '{{{{.Action}}}}'"
    ))
    .assert_has("create\n");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn the_scene_shows_what_is_wrong_first_and_what_is_unused() {
    let case = Lab::scene().case();
    let listed = case.bash("docker ps -a").text;
    let first: std::collections::BTreeSet<_> = listed
        .lines()
        .take(3)
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(
        first,
        ["report-job", "search", "shop-worker-1"].into(),
        "{listed}"
    );
    case.bash("docker ps")
        .assert_lacks("report-job")
        .assert_has("+1 failed");
    case.bash("docker system df")
        .assert_has("Local Volumes 5 2 ");
    for (list, unused, used) in [
        ("images", "shop-api:2.3.0", "redis"),
        ("volume ls", "old_pgdata", "shop_pgdata"),
        ("network ls", "legacy_net", "shop_default"),
    ] {
        let text = case.bash(&format!("docker {list}")).text;
        let is_unused = |name| {
            text.lines()
                .find(|line| line.contains(name))
                .unwrap()
                .ends_with("unused")
        };
        assert!(is_unused(unused) && !is_unused(used), "{text}");
    }
}

/// No available engine has such a state, so the test uses a mock engine.
#[test]
fn a_state_that_dtool_does_not_know_shows_as_given() {
    let case = Lab::shared().case();
    let socket = case.home().join("odd.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let is_list = head
                .first()
                .is_some_and(|line| line.contains("/containers/json"));
            let body = if is_list {
                json!([{"Id": "a1", "Names": ["/odd"], "Image": "app", "State": "hibernating", "Labels": null}])
            } else {
                json!({"Id": "a1", "Name": "/odd", "State": {"Status": "hibernating"}, "Config": {"Entrypoint": "sh"}})
            };
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\nApi-Version: 1.99\r\nConnection: close\r\n\r\n{body}"
            );
        }
    });
    let reply = case
        .dtool(&["bash", "docker ps -a"])
        .env("DOCKER_HOST", format!("unix://{}", socket.display()))
        .run();
    assert_eq!(reply.text, "odd app hibernating");
}
