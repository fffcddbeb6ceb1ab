//! dtool is killed at each of its engine requests in turn, and no data may be lost.
//!
//! The request at which it is killed still reaches the engine.

use std::sync::{Arc, Mutex};

use super::{IDLE, in_container, replica};
use crate::support::proxy::{Handling, Proxy};
use crate::support::{Case, Lab, Mcp, Run, signal, wait_until, yes};

/// The dtool process to kill, and how many of its requests are still to pass first.
#[derive(Clone, Copy)]
struct PendingKill {
    requests_left: usize,
    pid: u32,
}

/// A running project, behind a proxy that kills dtool at a chosen request.
struct Scene {
    case: Case,
    proxy: Proxy,
    pending_kill: Arc<Mutex<Option<PendingKill>>>,
}

fn scene() -> Scene {
    let case = Lab::shared().case();
    let service = format!("{IDLE}, network_mode: none, volumes: ['data:/data']");
    case.write(
        "compose.yaml",
        format!("services: {{db: {{{service}}}}}\nvolumes: {{data: }}"),
    );
    case.docker("compose up -d");
    in_container(
        &case,
        &replica(&case, "db"),
        "echo rows > /data/db; echo notes > /notes",
    );
    let pending_kill = Arc::<Mutex<Option<PendingKill>>>::default();
    let shared = pending_kill.clone();
    let proxy = Proxy::start(&case, Handling::Refuse, move |_| {
        let mut pending = shared.lock().unwrap();
        match pending.take() {
            Some(kill) if kill.requests_left == 0 => signal(kill.pid, "KILL"),
            Some(mut kill) => {
                kill.requests_left -= 1;
                *pending = Some(kill);
            }
            None => {}
        }
        false
    });
    Scene {
        case,
        proxy,
        pending_kill,
    }
}

/// Runs and approves the line, and kills dtool at the request with that index.
///
/// Returns false if the line finishes with fewer requests.
fn kill_at_request(scene: &Scene, line: &str, request: usize) -> bool {
    let Scene {
        case,
        proxy,
        pending_kill,
    } = scene;
    let mut mcp = Mcp::start(proxy.dtool(case, &["mcp"]));
    *pending_kill.lock().unwrap() = Some(PendingKill {
        requests_left: request,
        pid: mcp.pid(),
    });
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
        pending_kill.lock().unwrap().is_none() || ended() > before
    });
    let is_killed = pending_kill.lock().unwrap().take().is_none();
    let chores = case.state_dir().join("chores");
    wait_until("all is put right", || {
        chores.read_dir().into_iter().flatten().count() == 0
    });
    is_killed
}

/// Undoes the last step, if there is one, and checks that the container has all of its data.
#[track_caller]
fn assert_whole(scene: &Scene, request: usize) {
    let Scene { case, proxy, .. } = scene;
    let db = replica(case, "db");
    let volume = format!("{}_data", case.name("app"));
    wait_until("the engine has done what it was last told", || {
        let users = case.docker(&format!(
            "ps -a -f volume={volume} --format '{{{{.Names}}}} {{{{.State}}}}'"
        ));
        !["dtool-helper", "removing", "paused"]
            .iter()
            .any(|word| users.contains(word))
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
        in_container(case, &db, "cat /data/db /notes"),
        "rows\nnotes",
        "{request}"
    );
}

#[test]
fn a_removal_leaves_each_object_whole_on_the_engine_or_in_the_trash() {
    let scene = scene();
    let stages = (0..).take_while(|request| {
        std::fs::remove_dir_all(super::trash_directory(&scene.case)).ok();
        let is_killed = kill_at_request(&scene, "docker compose down -v", *request);
        assert_whole(&scene, *request);
        is_killed
    });
    assert!(stages.count() >= 9);
}

#[test]
fn an_undo_leaves_each_object_whole_on_the_engine_or_in_the_trash() {
    let scene = scene();
    let stages = (0..).take_while(|request| {
        std::fs::remove_dir_all(super::trash_directory(&scene.case)).ok();
        scene
            .proxy
            .dtool(&scene.case, &["bash", "docker snapshot"])
            .succeed();
        in_container(
            &scene.case,
            &replica(&scene.case, "db"),
            "touch /data/db /data/later; rm /data/later",
        );
        let is_killed = kill_at_request(&scene, "docker undo", *request);
        assert_whole(&scene, *request);
        is_killed
    });
    assert!(stages.count() >= 6);
}

#[test]
fn a_container_that_was_paused_for_a_backup_is_unpaused() {
    let scene = scene();
    let case = &scene.case;
    let db = replica(case, "db");
    case.docker(&format!(
        "exec -d {db} sh -c 'while :; do echo >> /data/busy; usleep 1000; done'"
    ));
    // The requests are the pause and its end. On a busy machine the writer may leave a quiet moment.
    for request in [0, 1] {
        wait_until("a pause is needed", || {
            kill_at_request(&scene, "docker snapshot db", request)
        });
        case.wait_for(&db, "{{.State.Status}}", "running");
    }
    let events = case.docker(&format!(
        "events --since 10m --until 0s -f container={db} -f event=pause"
    ));
    assert!(events.contains("pause"));
}

#[test]
fn cleanup_left_by_a_killed_process_is_done_by_the_next_change() {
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
