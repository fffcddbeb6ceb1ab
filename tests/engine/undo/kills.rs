//! dtool is killed at each of its requests in turn. The request itself still reaches the engine.

use std::sync::{Arc, Mutex};

use super::{IDLE, inside, replica};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{Case, Lab, Mcp, Run, signal, wait_until, yes};

/// How many requests are still to pass, and whom to kill then.
type Fuse = Arc<Mutex<Option<(usize, u32)>>>;

fn scene() -> (Case, Proxy, Fuse) {
    let case = Lab::shared().case();
    let service = format!("{IDLE}, network_mode: none, volumes: ['data:/data']");
    case.write(
        "compose.yaml",
        format!("services: {{db: {{{service}}}}}\nvolumes: {{data: }}"),
    );
    case.docker("compose up -d");
    inside(
        &case,
        &replica(&case, "db"),
        "echo rows > /data/db; echo notes > /notes",
    );
    let fuse = Fuse::default();
    let burning = fuse.clone();
    let proxy = Proxy::start(&case, Handling::Refuse, move |_| {
        let mut fuse = burning.lock().unwrap();
        match fuse.take() {
            Some((0, pid)) => signal(pid, "KILL"),
            other => *fuse = other.map(|(left, pid)| (left - 1, pid)),
        }
        false
    });
    (case, proxy, fuse)
}

/// Runs the line, with a yes, until it is killed at that request. False if it makes no such request.
fn is_killed((case, proxy, fuse): &(Case, Proxy, Fuse), line: &str, request: usize) -> bool {
    let mut mcp = Mcp::start(proxy.dtool(case, &["mcp"]));
    *fuse.lock().unwrap() = Some((request, mcp.pid()));
    let audit =
        || std::fs::read_to_string(case.state_dir().join("audit.jsonl")).unwrap_or_default();
    let ended = || audit().matches(r#""event":"result""#).count();
    let before = ended();
    mcp.send_bash(line);
    if !line.contains("snapshot") {
        let question = mcp.next_question();
        mcp.answer(&question, yes());
    }
    wait_until("dtool is dead or done", || {
        fuse.lock().unwrap().is_none() || ended() > before
    });
    let is_killed = fuse.lock().unwrap().take().is_none();
    let chores = case.state_dir().join("chores");
    wait_until("all is put right", || {
        chores.read_dir().into_iter().flatten().count() == 0
    });
    is_killed
}

/// After an undo, if there is anything for one.
#[track_caller]
fn assert_whole((case, proxy, _): &(Case, Proxy, Fuse), request: usize) {
    let (db, volume) = (replica(case, "db"), format!("{}_data", case.name("app")));
    wait_until("the engine has done what it was last told", || {
        let users = case.docker(&format!(
            "ps -a -f volume={volume} --format '{{{{.Names}}}} {{{{.State}}}}'"
        ));
        !["dtool-helper", "removing", "paused"]
            .iter()
            .any(|it| users.contains(it))
    });
    let undo = Mcp::start(proxy.dtool(case, &["mcp"])).bash_answering("docker undo", |_| yes());
    assert!(
        !undo.is_error || undo.text.contains("nothing to undo"),
        "{request}: {}",
        undo.text
    );
    wait_until("the container runs", || {
        case.try_docker(&format!("start {db}")).status == 0
    });
    assert_eq!(
        inside(case, &db, "cat /data/db /notes"),
        "rows\nnotes",
        "{request}"
    );
}

#[test]
fn a_removal_leaves_each_object_whole_on_the_engine_or_in_the_trash() {
    let scene = scene();
    let stages = (0..).take_while(|request| {
        std::fs::remove_dir_all(super::trash_of(&scene.0)).ok();
        let is_killed = is_killed(&scene, "docker compose down -v", *request);
        assert_whole(&scene, *request);
        is_killed
    });
    assert!(stages.count() >= 9);
}

#[test]
fn so_does_an_undo() {
    let scene = scene();
    let stages = (0..).take_while(|request| {
        std::fs::remove_dir_all(super::trash_of(&scene.0)).ok();
        scene
            .1
            .dtool(&scene.0, &["bash", "docker snapshot"])
            .succeed();
        // Up to here it keeps what is in its way, as a removal does.
        let is_killed = is_killed(&scene, "docker undo", request + 7);
        assert_whole(&scene, *request);
        is_killed
    });
    assert!(stages.count() >= 10);
}

#[test]
fn a_writer_that_was_held_still_is_released() {
    let scene = scene();
    let (case, db) = (&scene.0, replica(&scene.0, "db"));
    let stages = (0..).take_while(|request| {
        let is_killed = is_killed(&scene, "docker snapshot db", *request);
        case.wait_for(&db, "{{.State.Status}}", "running");
        is_killed
    });
    assert!(stages.count() >= 6);
    let events = case.docker(&format!(
        "events --since 10m --until 0s -f container={db} -f event=pause"
    ));
    assert!(events.contains("pause"));
}

#[test]
fn what_even_the_second_process_left_is_put_right_by_the_next_change() {
    let case = Lab::shared().case();
    let db = case.container("db", "--network none", "sleep 600");
    case.docker(&format!("pause {db}"));
    let on = serde_json::json!({"On": {"Socket": case.lab().socket()}});
    let left = case.write(
        case.state_dir().join("chores/old"),
        format!("{on}\n{{\"Due\":{{\"Unpause\":\"{db}\"}}}}\n{{\"Do"),
    );
    case.bash(&format!("docker exec {db} true"))
        .assert_status(0);
    assert!(!left.exists());
}
