//! `dtool status` and `dtool clean`, and how the audit log and an undo tell sessions apart.

use super::{SLEEPER, allow_own_objects, write_project};
use crate::support::{AgentSession, BUSYBOX, Case, Lab, Reply, Run, engine_state, worktrees};

/// Runs `dtool clean` in a terminal, and gives one answer.
fn clean(case: &Case, flags: &[&str], key: &str) -> Reply {
    let mut terminal = case.terminal(&[&["clean"], flags].concat());
    terminal.expect("Go ahead? [y/N]");
    terminal.press(key);
    terminal.finish()
}

#[test]
#[ignore = "needs a throwaway engine"]
fn clean_removes_what_two_sessions_have_left_at_the_same_time_and_nothing_else() {
    let lab = Lab::private();
    let case = lab.case();
    write_project(&case);
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY version /\n"));
    let dirs = worktrees(&case, ["left", "right"]);
    case.docker("compose up -d");
    case.exited_container("users", "-v /data", "true");
    let found = engine_state(&case);

    let work = format!(
        "set -e; echo shared >version; docker build -t $n .; docker tag $n $n:copy; \
         echo $n >version; docker build -t $n:next .; echo again $n >version; docker build -t $n:next .; \
         docker compose -p $n up -d; docker network create $n; docker volume create $n; \
         docker run -d --rm {SLEEPER} -v /anonymous $n sleep 600; \
         docker run --name $n -v $n:/data $n:next dd if=/dev/zero of=/data/file bs=1000 count=2000"
    );
    std::thread::scope(|scope| {
        for (dir, id) in dirs.iter().zip(["left", "right"]) {
            let agent = AgentSession::new(&case, id).in_dir(dir);
            let line = format!("n={id}; {work}");
            scope.spawn(move || agent.runs(&line));
        }
    });
    let status = case.dtool(&["status", "--session", "left"]).run();
    status
        .assert_has(&format!("claude:left in {}", dirs[0].display()))
        .assert_has("volume left (2MB)")
        .assert_has("container left-db-1 (")
        .assert_lacks("right")
        .assert_lacks(&case.name("app"));

    // Neither approval in advance lets it skip the preview.
    allow_own_objects(&case);
    case.terminal(&["approve", "--unattended", "1"]).finish();
    let left = engine_state(&case);
    let agent = AgentSession::new(&case, "left").in_dir(&dirs[0]);
    agent
        .dtool(&["clean", "--session", "left"])
        .run()
        .assert_status(77);
    clean(&case, &[], "n\n").assert_status(77);
    assert_eq!(engine_state(&case), left);

    clean(&case, &["--project", dirs[1].to_str().unwrap()], "y\n")
        .assert_status(0)
        .assert_lacks("claude:left");
    assert!(case.exists("container", "left") && !case.exists("container", "right"));
    clean(&case, &[], "y\n").assert_status(0);
    assert_eq!(engine_state(&case), found);
    case.dtool(&["status"])
        .run()
        .assert_has("Left by sessions: nothing")
        .assert_has("`dtool clean`");
    case.dtool(&["clean"]).run().assert_has("nothing to remove");

    agent.runs("docker volume create late");
    lab.stop();
    case.dtool(&["status"])
        .run()
        .assert_has("unknown: ")
        .assert_has("Approved in advance (");
}

#[test]
fn clean_leaves_the_default_stacks_data_and_what_others_use_and_can_be_undone() {
    let case = Lab::shared().case();
    write_project(&case);
    let [shared, guarded] = ["shared", "guarded"].map(|role| case.name(role));
    AgentSession::new(&case, "one").runs(&format!(
        "docker compose up -d && docker volume create {shared} && \
         docker create --name {guarded} --label dtool.protect {BUSYBOX}"
    ));
    let users = case.exited_container("users", &format!("-v {shared}:/data"), "true");
    let project = case.name("app");

    clean(&case, &[], "y\n")
        .assert_status(0)
        .assert_has(&format!(
            "{project}_data stays: it belongs to the project's default stack"
        ))
        .assert_has(&format!("{shared} stays: in use by {users}"))
        .assert_has(&format!("{guarded} stays: the policy protects it"));
    assert_eq!(case.docker("compose ps -aq"), "");
    assert!(case.exists("volume", &format!("{project}_data")));
    case.dtool(&["undo"]).succeed();
    assert_eq!(
        case.inspect(&format!("{project}-db-1"), "{{.State.Status}}"),
        "running"
    );
}

#[test]
fn status_and_audit_name_the_session_and_a_bare_undo_prefers_its_own_step() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    let sessions = ["first", "second"].map(|id| (AgentSession::new(&case, id), case.name(id)));
    for (agent, volume) in &sessions {
        agent.runs(&format!(
            "docker volume create {volume} && docker volume rm {volume}"
        ));
    }
    let [(first, first_volume), (second, second_volume)] = &sessions;
    first
        .runs("docker undo")
        .assert_has(&format!("restored volume {first_volume}"))
        .assert_has("if another step was meant");
    assert!(!case.exists("volume", second_volume));
    second.is_asked(&format!("docker volume rm {first_volume}"));

    let project = case.dir().display();
    case.dtool(&["status"])
        .run()
        .assert_has(&format!(
            "`docker volume rm {first_volume}`, by claude:second in {project}"
        ))
        .assert_has("own objects, by the policy")
        .assert_has(&format!("`docker volume rm {second_volume}`: volume"));
    let audit = |flags: &[&str]| case.dtool(&[&["audit"], flags].concat()).succeed();
    assert_eq!(audit(&["--project"]), audit(&[]));
    assert_eq!(audit(&["--session", "claude:first"]).lines().count(), 3);
    let last = audit(&["--session", "first", "-n", "1"]);
    assert!(
        last.ends_with(&format!(
            "docker undo | allowed by policy | claude:first in {project}"
        )),
        "{last}"
    );
    assert!(audit(&["--project", "/srv/none"]).starts_with("The log has nothing"));

    first.runs(&format!("docker volume create {second_volume}"));
    let mut elsewhere = case.dtool(&["status"]);
    elsewhere.env("DOCKER_HOST", "unix:///nonexistent.sock");
    elsewhere
        .run()
        .assert_has("[up to 1 object on another engine: DOCKER_HOST=unix://");
}
