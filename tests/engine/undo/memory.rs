//! Data that is only in memory is either restored, or reported as impossible to undo.

use super::{assert_prompt_shows, in_container, query, replica, run_approved, undo_command};
use crate::support::real::{POSTGRES, REDIS};
use crate::support::{Lab, wait_until};

#[test]
#[ignore = "needs a throwaway engine"]
fn a_redis_that_saves_nothing_has_its_keys_after_an_undo_and_only_then() {
    let case = Lab::real().case();
    case.write("redis.conf", "save \"\"\nrequirepass FAKEredis9x\n");
    case.write(
        "compose.yaml",
        format!("services: {{queue: {{image: '{REDIS}', network_mode: none, command: redis-server /r.conf, volumes: ['data:/data', './redis.conf:/r.conf:ro']}}}}\nvolumes: {{data: }}"),
    );
    let redis = |request: &str| {
        query(
            &case,
            "queue",
            &format!("redis-cli -e --no-auth-warning -a FAKEredis9x {request}"),
        )
    };
    let name = replica(&case, "queue");
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    for (line, questions, undo_questions) in [
        ("docker compose down".into(), 0, 0),
        ("docker compose down -v".into(), 1, 0),
        ("docker compose restart".into(), 0, 1),
        (format!("docker rm -f {name}"), 1, 0),
        ("docker snapshot".into(), 0, 1),
    ] {
        let line: String = line;
        redis("flushall");
        redis("rpush jobs a b c");
        let lost = run_approved(&mut mcp, &line, questions);
        assert_eq!(
            lost.text.contains("lost its keys"),
            line.ends_with("restart")
        );
        if case.exists("container", &name) {
            assert_eq!(in_container(&case, &name, "ls /data"), "", "{line}");
            redis("del jobs");
        }
        run_approved(&mut mcp, &undo_command(&lost.text), undo_questions);
        assert_eq!(redis("llen jobs"), "3", "{line}");
        assert_eq!(in_container(&case, &name, "ls /data"), "", "{line}");
    }

    // A dump that the user saved is left unchanged.
    redis("save");
    redis("rpush jobs d");
    run_approved(&mut mcp, "docker compose down", 0);
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(redis("llen jobs"), "4");
    case.docker("compose restart");
    assert_eq!(redis("llen jobs"), "3");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_backup_leaves_no_dump_in_a_redis_that_saves_nothing_and_hides_its_configuration() {
    let case = Lab::real().case();
    case.write(
        "redis.conf",
        "save \"\"\nrename-command CONFIG \"\"\ndbfilename keys.rdb\n",
    );
    case.write(
        "compose.yaml",
        format!("services: {{queue: {{image: '{REDIS}', network_mode: none, command: redis-server /r.conf, volumes: ['data:/data', './redis.conf:/r.conf:ro']}}}}\nvolumes: {{data: }}"),
    );
    let redis = |request: &str| query(&case, "queue", &format!("redis-cli -e {request}"));
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    redis("rpush jobs a");
    redis("save");
    redis("rpush jobs b");

    run_approved(&mut mcp, "docker compose down", 0);
    run_approved(&mut mcp, "docker undo", 0);
    assert_eq!(redis("llen jobs"), "2");
    // The server loads the user's own dump again, and not the one that the backup needed.
    case.docker("compose restart");
    assert_eq!(redis("llen jobs"), "1");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_redis_that_saves_periodically_has_its_latest_keys_however_it_was_removed() {
    let case = Lab::real().case();
    let name = case.name("redis");
    let mut mcp = case.mcp();
    // This writable mount outlasts the container, but does not hold its dump.
    let notes = case.write("notes", "");
    let flags = format!("--rm --network none -v {}:/notes", notes.display());
    case.docker(&format!("run -d {flags} --name {name} {REDIS}"));
    let answers = |request: &str, reply: &str| {
        let line = format!("exec {name} redis-cli {request}");
        wait_until(&line, || case.try_docker(&line).stdout.trim() == reply);
    };
    for verb in ["stop", "rm -f"] {
        answers(&format!("set last '{verb}'"), "OK");
        let lost = run_approved(&mut mcp, &format!("docker {verb} {name}"), 1);
        wait_until("it is gone", || !case.exists("container", &name));
        mcp.bash_answering(&undo_command(&lost.text), |_| crate::support::yes())
            .assert_ok();
        answers("get last", verb);
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_database_on_a_tmpfs_cannot_be_restored_and_its_loss_is_reported() {
    let case = Lab::real().case();
    let data = "/var/lib/postgresql/data";
    case.write(
        "compose.yaml",
        format!("services: {{db: {{image: '{POSTGRES}', network_mode: none, environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x}}, tmpfs: [{data}, /run]}}}}"),
    );
    let name = replica(&case, "db");
    let files = format!("the files in tmpfs {data}");
    let discarded = format!("permanently lost: {files} of {name}");
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    query(
        &case,
        "db",
        "psql -U postgres -c 'create table t as select 1'",
    );

    let dropped = run_approved(
        &mut mcp,
        "docker compose exec db psql -U postgres -c 'drop table t'",
        1,
    );
    assert_prompt_shows(&dropped, &["cannot be undone: its data is in a tmpfs"]);
    dropped.assert_lacks("undo").assert_lacks("discarded");
    mcp.bash("docker snapshot")
        .assert_error()
        .assert_has("tmpfs");
    for line in ["docker compose down -v", "docker compose kill"] {
        let refused = mcp.bash(line);
        assert_prompt_shows(&refused, &[&format!("cannot be undone: {files}")]);
        assert!(!refused.questions[0].message.contains("can be undone"));
        refused.assert_lacks("discarded");
    }
    case.shell("docker compose restart")
        .assert_has(&discarded)
        .assert_lacks("undo");
    wait_until("it runs", || {
        case.inspect(&name, "{{.State.Running}}") == "true"
    });
    run_approved(&mut mcp, "docker compose down -t 1", 0).assert_has(&discarded);
    run_approved(&mut mcp, "docker undo", 0)
        .assert_has(&format!("not restored: {files} of {name}"));
}
