//! Short output must still be accurate. These are cases where a summary could easily mislead.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use super::{IDLE, assert_asks, replica, run_approved, run_without_approval, write_services};
use crate::support::real::{NGINX, POSTGRES, PYTHON};
use crate::support::{BUSYBOX, Lab, Run, tools, wait_until};

#[test]
fn inspect_and_stats_give_every_limit_as_it_was_set() {
    let case = Lab::shared().case();
    let flags = "--network none --cpus 0.05 -m 1100m --pids-limit 20 --ulimit nofile=64:128 \
        --tmpfs /scratch:size=1m --shm-size 8m --add-host db:10.0.0.9";
    let web = case.container("web", flags, "exec sleep 600");
    let inspect = case.bash(&format!("docker inspect {web}"));
    let stats = case.bash(&format!("docker stats {web}"));
    for limit in [
        "1100MiB",
        "cpus 0.05 ",
        "ulimit nofile=64:128",
        "shm 8MiB",
        "tmpfs /scratch:size=1m",
    ] {
        inspect.assert_has(limit);
        stats.assert_has(limit);
    }
    inspect
        .assert_has("pids 20 ")
        .assert_has("add-host db:10.0.0.9");
    stats.assert_has("pids 1/20 ");
}

#[test]
fn a_warning_of_an_unknown_kind_is_passed_on() {
    let case = Lab::shared().case();
    let real = tools::require("docker", "docker.io");
    let script = format!(
        "#!/bin/sh\necho 'The disk is nearly full' >&2\nexec {} \"$@\"\n",
        real.display()
    );
    let docker = case.write("bin/docker", script);
    fs::set_permissions(&docker, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", case.dir().display(), env::var("PATH").unwrap());
    write_services(&case, &[("web", IDLE)], "");
    for line in [
        "docker compose up -d",
        &format!("docker volume create {}", case.name("data")),
        &format!("docker create --name {} {BUSYBOX}", case.name("job")),
    ] {
        let reply = case.dtool(&["bash", line]).env("PATH", &path).run();
        reply
            .assert_status(0)
            .assert_has("warning: The disk is nearly full");
        assert_eq!(reply.text.matches("warning").count(), 1, "{}", reply.text);
    }
}

#[test]
fn compose_says_what_keeps_its_old_settings() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let db = format!("{IDLE}, environment: ['MODE=${{MODE}}'], volumes: ['data:/data']");
    let services = [("db", db.as_str()), ("web", IDLE)];
    let volume = |size| {
        format!(
            "volumes: {{data: {{driver_opts: {{type: tmpfs, device: tmpfs, o: size={size}}}}}}}"
        )
    };
    case.write(".env", "MODE=one");
    write_services(&case, &services, &volume("1m"));
    run_without_approval(&mut mcp, "docker compose up -d").assert_lacks("old settings");
    run_without_approval(&mut mcp, "docker compose restart").assert_lacks("old settings");

    case.write(".env", "MODE=two");
    let stale = "still apply to db; docker compose up -d applies the new";
    run_without_approval(&mut mcp, "docker compose restart").assert_has(stale);
    run_without_approval(&mut mcp, "docker compose stop && docker compose start").assert_has(stale);

    write_services(&case, &services, &volume("2m"));
    let kept = format!(
        "volume {}_data keeps its old settings (driver_opts)",
        case.name("app")
    );
    run_without_approval(&mut mcp, "docker compose up -d").assert_has(&kept);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_server_that_exits_0_has_failed_and_a_job_has_not() {
    let case = Lab::real().case();
    let nginx = |more: &str| format!("image: '{NGINX}', {more}");
    let daemonizing = nginx("command: nginx");
    write_services(&case, &[("web", &daemonizing)], "");
    let answer = case.bash("docker compose up -d");
    answer
        .assert_status(1)
        .assert_has("without answering on its port 80");
    let run = format!(
        "docker run -d --name {} --network none {NGINX} sh -c 'service nginx start'",
        case.name("solo")
    );
    case.bash(&run).assert_status(1).assert_has("foreground");

    let waiting = nginx("depends_on: {check: {condition: service_completed_successfully}}");
    let check = nginx("command: nginx -t");
    let job = nginx("command: ls /");
    write_services(
        &case,
        &[("web", &waiting), ("check", &check), ("job", &job)],
        "",
    );
    case.bash("docker compose up -d").assert_status(0);

    // By now nginx has created its empty directories and its PID file.
    let web = replica(&case, "web");
    case.docker(&format!(
        "exec {web} sh -c 'mkfifo /tmp/pipe; echo 7 >/tmp/app.lock'"
    ));
    let mut mcp = case.mcp();
    write_services(&case, &[("web", &nginx("environment: [A=1]"))], "");
    run_without_approval(&mut mcp, "docker compose up -d").assert_has("recreated");
    case.docker(&format!("exec {web} cp /etc/passwd /yarn.lock"));
    write_services(&case, &[("web", &nginx("environment: [A=2]"))], "");
    assert_asks(&mut mcp, "docker compose up -d", "changed file");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn why_gives_a_wrong_passwords_error_whole() {
    let case = Lab::real().case();
    let db = case.name("db");
    let app = case.name("app");
    case.docker(&format!(
        "run -d --name {db} --network none -e POSTGRES_PASSWORD=Xk29vTq81m {POSTGRES}"
    ));
    let ready = format!("exec {db} pg_isready -h 127.0.0.1");
    wait_until("the database answers", || {
        case.try_docker(&ready).status == 0
    });
    case.write(
        "app.py",
        "import psycopg2\ndef connect():\n    return psycopg2.connect(host='127.0.0.1', user='postgres', password='Zp47wLr05c')\n\
         def main():\n    connect()\nmain()\n",
    );
    case.try_docker(&format!(
        "run --name {app} --network container:{db} -v {}:/app:ro {PYTHON} python /app/app.py",
        case.dir().display()
    ));
    let log = case.try_docker(&format!("logs {app}")).text;
    let cause = log.lines().find(|line| line.contains("OperationalError"));
    case.bash(&format!("docker why {app}"))
        .assert_has(cause.unwrap());
}

#[test]
fn image_removal_counts_a_shared_layer_once_and_only_if_it_is_freed() {
    let case = Lab::shared().case();
    let grow = |role: &str, from: &str, megabytes: u32| {
        let name = case.name(role);
        let fill = format!("dd if=/dev/urandom of=/{role} bs=1000000 count={megabytes}");
        case.docker(&format!("run --name {name} --network none {from} {fill}"));
        case.docker(&format!("commit {name} {name}"));
        case.docker(&format!("rm {name}"));
        name
    };
    let base = grow("base", BUSYBOX, 20);
    let [one, two, three] = ["one", "two", "three"].map(|role| grow(role, &base, 1));
    case.docker(&format!("rmi {base}"));
    let mut mcp = case.mcp();
    run_approved(&mut mcp, &format!("docker rmi {one}")).assert_has("(1MB)");
    let answer = run_approved(&mut mcp, &format!("docker rmi {two} {three}"));
    answer.assert_has("(22MB)");
    let preview = &answer.questions[0].message;
    assert!(
        preview.contains("(21MB") && preview.contains("(1MB"),
        "{preview}"
    );
}
