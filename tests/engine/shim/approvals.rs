//! Approvals under the shim, which never prompts.
//!
//! It prints what would be lost, and waits for an answer only if `dtool approve --watch` is
//! running.

use super::{approve, read, start_project, write_script};
use crate::support::real::POSTGRES;
use crate::support::{BUSYBOX, Case, Lab, Run, wait_until};

fn create_volume(case: &Case, role: &str, flags: &str) -> String {
    case.docker(&format!("volume create {flags} {}", case.name(role)))
}

#[test]
fn a_scripts_removal_waits_for_dtool_approve_even_at_a_terminal() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    write_script(
        &case,
        "clean.sh",
        &format!("set -e; docker volume rm {data} >removed; echo went on"),
    );
    let mut terminal = case.terminal(&["shell", "-c", "./clean.sh"]);
    terminal.press("y\n");
    let refused = terminal.finish();
    refused
        .assert_status(77)
        .assert_lacks("[y/N]")
        .assert_lacks("went on");
    refused
        .assert_has(&format!("volume {data}"))
        .assert_has("dtool approve")
        .assert_has("docker_bash");
    let own = format!("{} approve", crate::support::tools::dtool().display());
    case.terminal(&["shell", "-c", &own])
        .finish()
        .assert_status(77);
    assert!(case.exists("volume", &data));

    assert!(approve(&case).contains(&format!("$ docker volume rm {data}")));
    case.shell("./clean.sh")
        .assert_status(0)
        .assert_has("went on");
    assert_eq!(read(&case, "removed").trim(), data);
    assert!(!case.exists("volume", &data));
    case.dtool(&["audit"])
        .run()
        .assert_lacks("not confirmed")
        .assert_has("allowed by the user, with dtool approve");
}

#[test]
fn under_a_watcher_a_script_continues_if_approved_and_stops_if_declined() {
    let case = Lab::shared().case();
    let [first, second, third] = ["a", "b", "c"].map(|role| create_volume(&case, role, ""));
    let mut watcher = case.terminal(&["approve", "--watch"]);
    watcher.expect("Watching");
    std::thread::scope(|scope| {
        let line = format!("set -e; for name in {first} {second}; do docker volume rm $name; done");
        let case = &case;
        let run = scope.spawn(move || case.shell(&line));
        for (name, key) in [(&first, "y\n"), (&second, "n\n")] {
            watcher.expect(name);
            watcher.expect("Approve? [y/N]");
            watcher.press(key);
        }
        run.join().unwrap().assert_status(77).assert_has("declined");

        // If the watcher exits, the command stops waiting.
        let line = format!("docker volume rm {third}");
        let run = scope.spawn(move || case.shell(&line));
        watcher.expect(&third);
        watcher.expect("Approve? [y/N]");
        watcher.press("\x03");
        run.join().unwrap().assert_status(77);
    });
    assert_eq!(
        [first, second, third].map(|name| case.exists("volume", &name)),
        [false, true, true]
    );
}

#[test]
fn a_client_without_forms_waits_for_the_watcher_too() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let mut watcher = case.terminal(&["approve", "--watch"]);
    watcher.expect("Watching");
    std::thread::scope(|scope| {
        let call = scope.spawn(|| {
            case.mcp_without_elicitation()
                .bash(&format!("docker volume rm {data}"))
        });
        watcher.expect("Approve? [y/N]");
        watcher.press("y\n");
        call.join().unwrap().assert_ok();
    });
    assert!(!case.exists("volume", &data));
}

#[test]
fn an_approval_is_void_if_the_compose_file_changes_while_it_is_awaited() {
    let case = Lab::shared().case();
    let write = |more| {
        case.write("compose.yaml", format!("services: {{a: {{image: '{BUSYBOX}', network_mode: none, command: 'true', {more}}}}}"))
    };
    write("cap_add: [NET_ADMIN]");
    let mut watcher = case.terminal(&["approve", "--watch"]);
    watcher.expect("Watching");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| case.shell("docker compose up -d >log"));
        watcher.expect("Approve? [y/N]");
        write("privileged: true");
        watcher.press("y\n");
        run.join()
            .unwrap()
            .assert_status(77)
            .assert_has("have changed");
    });
    assert_eq!(case.docker("compose ps -aq"), "");
}

#[test]
fn the_real_docker_removes_nothing_that_is_protected_or_was_not_shown() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let kept = create_volume(&case, "kept", "--label dtool.protect");
    case.shell(&format!("docker volume rm {kept} >log"))
        .assert_status(77)
        .assert_has("protects");

    let late = case.name("late");
    let line = format!("docker rm -f {web} {late} >log");
    let mut watcher = case.terminal(&["approve", "--watch"]);
    watcher.expect("Watching");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| case.shell(&line));
        watcher.expect("Approve? [y/N]");
        case.container("late", "--network none", "sleep 600");
        watcher.press("y\n");
        run.join()
            .unwrap()
            .assert_status(1)
            .assert_has("has not approved this removal");
    });
    assert!(
        !case.exists("container", &web)
            && case.exists("container", &late)
            && case.exists("volume", &kept)
    );
}

#[test]
fn approval_to_leave_the_sandbox_is_stored_until_it_is_revoked() {
    let case = Lab::shared().case();
    let service = format!(
        "image: '{BUSYBOX}', network_mode: none, init: true, command: sleep 600, cap_add: [NET_ADMIN]"
    );
    case.write("compose.yaml", format!("services: {{tool: {{{service}}}}}"));
    case.shell("docker compose up -d")
        .assert_status(77)
        .assert_has("NET_ADMIN");
    approve(&case);
    for line in [
        "docker compose up -d >log 2>&1",
        "docker compose up -d",
        "docker compose exec tool ls /",
    ] {
        case.shell(line).assert_status(0);
    }
    case.dtool(&["approve", "--list"])
        .run()
        .assert_has("NET_ADMIN");
    case.dtool(&["approve", "--revoke"]).succeed();
    case.shell("docker compose up -d").assert_status(77);
}

#[test]
fn a_script_on_stdin_is_judged_by_its_content() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    case.shell(&format!(
        "echo 'ls /data; echo seen' | docker exec -i {web} sh"
    ))
    .assert_status(0)
    .assert_has("seen");
    case.shell(&format!("docker exec -i {web} sh <<<'rm -rf /data/*'"))
        .assert_status(77)
        .assert_has("destroys data");
    case.write_policy("version = 1\n[verbs]\nconfirm = ['exec']");
    case.shell(&format!("yes true | docker exec -i {web} sh"))
        .assert_status(77)
        .assert_has("cannot read first");
}

#[test]
fn shell_variables_and_temporary_files_are_allowed_but_cd_adds_no_root() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let line = format!(
        "export MODE=on; docker run --rm --network none -e MODE {BUSYBOX} env; d=$(mktemp -d); docker cp {web}:/etc/hosts $d/h && rm -r $d"
    );
    case.shell(&line).assert_status(0).assert_has("MODE=on");
    case.shell(&format!(
        "cd /etc && docker run --rm -v $PWD:/x {BUSYBOX} true"
    ))
    .assert_status(77)
    .assert_has("outside the roots");
    case.dtool(&[
        "--policy",
        "read-only",
        "shell",
        "-c",
        &format!("docker stop {web} >/dev/null"),
    ])
    .run()
    .assert_status(77)
    .assert_has("denied");

    let orphan =
        format!("services: {{other: {{image: '{BUSYBOX}', network_mode: none, command: 'true'}}}}");
    case.write("compose.yaml", orphan);
    case.shell("COMPOSE_REMOVE_ORPHANS=1 docker compose up -d >log")
        .assert_status(77)
        .assert_has(&web);
    case.write(".env", "COMPOSE_REMOVE_ORPHANS=1");
    case.shell("docker compose up -d >log").assert_status(0);
    assert!(case.exists("container", &web));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_database_is_dumped_whole_and_its_input_is_judged() {
    let case = Lab::real().case();
    let service = format!(
        "image: '{POSTGRES}', command: postgres -c fsync=off, environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x, PGUSER: postgres}}"
    );
    case.write("compose.yaml", format!("services: {{db: {{{service}}}}}"));
    case.docker("compose up -d");
    wait_until("the server answers", || {
        case.try_docker("compose exec db pg_isready -h localhost")
            .status
            == 0
    });
    case.docker("compose exec db psql -c \"create table t as select n, 'password=FAKEpw7Kq2x' p from generate_series(1, 9000) n\"");
    let count = "docker compose exec -T db psql -Atc 'select count(*) from t'";

    case.shell("docker compose exec -T db pg_dump --clean | gzip >dump.gz")
        .assert_status(0);
    assert_eq!(
        case.sh("gunzip <dump.gz | grep -c FAKEpw7Kq2x").text,
        "9000"
    );
    assert_eq!(
        case.shell(&format!("n=$({count}); echo \"<$n>\"")).text,
        "<9000>"
    );
    let drop = "docker compose exec -T db psql <<'END'\ndrop table t;\nEND";
    case.shell(drop)
        .assert_status(77)
        .assert_has("drop table t");
    assert!(approve(&case).contains("<<'INPUT'"));
    case.shell(&drop.replace("t;", "t, u;")).assert_status(77);
    case.shell(drop).assert_status(0).assert_has("DROP TABLE");

    std::fs::remove_dir_all(case.state_dir().join("waiting")).unwrap();
    let restore = "gunzip <dump.gz | docker compose exec -T db psql -q >log 2>errors";
    case.shell(restore).assert_status(77);
    let shown = approve(&case);
    assert!(shown.contains("DROP TABLE"), "{shown}");
    case.shell(restore).assert_status(0);
    assert_eq!(case.shell(count).text, "9000");
}
