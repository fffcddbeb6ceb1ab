//! The answer `always` stores an approval for a service. It never covers a destructive command.

use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{
    IDLE, assert_asks, confirm_exec, id_of, replica, run_approved_always, run_without_approval,
    write_services,
};
use crate::support::{BUSYBOX, Case, Lab, Run};

const TOUCH: &str = "docker compose exec api touch /data/made";

fn project() -> Case {
    let case = Lab::shared().case();
    confirm_exec(&case);
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY main.sh /\n"));
    case.write("main.sh", "echo one");
    let api = "build: ., command: sleep 600, init: true, volumes: ['data:/data']";
    write_services(&case, &[("api", api), ("db", IDLE)], "volumes: {data: }");
    case.docker("compose up -d");
    case
}

fn stored_approval_file(case: &Case) -> PathBuf {
    let mut files = case.state_dir().join("approvals").read_dir().unwrap();
    let file = files.next().unwrap().unwrap().path();
    assert!(files.next().is_none());
    file
}

#[test]
fn a_stored_approval_survives_a_restart_and_a_rebuild_until_it_is_revoked() {
    let case = project();
    let offer = run_approved_always(&mut case.mcp(), TOUCH)
        .questions
        .remove(0)
        .message;
    assert!(offer.contains("in service api of"), "{offer}");

    let mut mcp = case.mcp();
    let before = id_of(&case, &replica(&case, "api"));
    case.write("main.sh", "echo two");
    let again = "docker compose up -d --build api && docker compose exec api sh -c '. /main.sh'";
    run_without_approval(&mut mcp, again).assert_has("two");
    assert_ne!(id_of(&case, &replica(&case, "api")), before);
    case.bash(&format!(
        "docker exec {} mkdir /data/a /tmp/b",
        replica(&case, "api")
    ))
    .assert_status(0);
    run_without_approval(&mut mcp, "docker compose run --rm api touch /data/c");
    run_without_approval(&mut mcp, "docker compose exec api rm -r /tmp/b");

    run_without_approval(&mut mcp, &format!("docker compose restart api && {TOUCH}"));
    case.docker("compose down");
    run_without_approval(
        &mut mcp,
        &format!("docker compose up -d && {TOUCH} && docker compose exec db env"),
    );

    assert_asks(&mut mcp, "docker compose exec db touch /made", "change");
    assert_asks(
        &mut mcp,
        "docker compose exec --privileged api touch /made",
        "privileges",
    );
    for command in [
        "rm -r /data/a",
        "python manage.py flush --noinput",
        "npx prisma migrate reset",
        "rails db:drop",
    ] {
        assert_asks(
            &mut mcp,
            &format!("docker compose exec api {command}"),
            command,
        );
        assert_asks(
            &mut mcp,
            &format!("docker compose run --rm api sh -c 'cd / && {command}'"),
            command,
        );
    }
    let question = mcp
        .bash("docker compose exec api rm -r /data/a")
        .questions
        .remove(0);
    assert!(!question.message.contains("always"), "{}", question.message);

    let approve = |arguments: &[&str]| case.dtool(&[&["approve"], arguments].concat()).run();
    approve(&["--list"])
        .assert_status(0)
        .assert_has("commands in service api")
        .assert_has("9h");
    approve(&["--revoke", "db"]).assert_lacks("Ended");
    run_without_approval(&mut mcp, TOUCH);
    approve(&["--revoke", "api"])
        .assert_status(0)
        .assert_has("Ended");
    assert_asks(&mut mcp, TOUCH, "change");
    approve(&["--list"]).assert_status(0).assert_lacks("api");
}

#[test]
fn always_can_be_typed_at_the_prompt_and_in_dtool_approve() {
    let case = project();
    let mut prompt = case.terminal(&["bash", TOUCH]);
    assert!(prompt.expect("[y/N]").contains("Type always"));
    prompt.press("always\n");
    prompt.finish().assert_status(0);
    case.bash(TOUCH).assert_status(0);

    case.bash("docker compose exec db touch /a")
        .assert_status(77);
    let mut approve = case.terminal(&["approve"]);
    approve.expect("[y/N]");
    approve.press("always\n");
    approve.finish().assert_status(0);
    case.bash("docker compose exec db touch /b")
        .assert_status(0);
    case.dtool(&["approve", "--revoke"]).succeed();
    case.bash("docker compose exec db touch /a")
        .assert_status(77);
}

#[test]
fn a_version_1_approval_is_read_and_expires_after_the_working_day() {
    let case = project();
    run_approved_always(&mut case.mcp(), TOUCH);
    let file = stored_approval_file(&case);
    let stored: Value = serde_json::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
    let status_at_age = |hours: i64| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let format_1 = json!({
            "version": 1, "granted": now.as_secs().cast_signed() - hours * 3600, "key": stored["key"],
            "covers": "commands", "name": "api", "title": "service api", "host": "local",
        });
        fs::write(&file, format_1.to_string()).unwrap();
        case.bash(TOUCH).status
    };
    assert_eq!([9, 11, -1].map(status_at_age), [0, 77, 77]);
    fs::write(&file, "{").unwrap();
    case.bash(TOUCH).assert_status(77);
}
