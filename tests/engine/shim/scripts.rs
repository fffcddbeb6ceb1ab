//! A script cannot tell the shim from docker. Each script here runs under both, and the statuses
//! and output are compared.

use regex::Regex;

use super::{allow_everything, read, start_project, write_script};
use crate::support::{BUSYBOX, Case, Lab, Run, tools, wait_until};

/// The commands to compare. `$N` is a name to use, and `$I` is the image.
const LINES: &str = r#"
docker version --format '{{.Server.APIVersion}}'
docker volume create --label a=b $N
docker volume ls -qf name=$N
docker network create --internal $N
docker run -d --name $N --init --network $N -v $N:/v -e A=b $I sh -c 'echo out; echo err >&2; exec sleep 600'
docker run --name $N $I true
docker ps -f name=$N --format '{{.Names}} {{.State}}'
docker inspect -f '{{.Config.Env}} {{.HostConfig.Binds}}' $N
printf 'a\0\377\r\nb' | docker exec -i $N sh -c 'cat >/v/f; od -c /v/f; echo warn >&2; exit 7'
docker exec $N cat /v/f | od -c
head -c 3000000 /dev/zero | docker exec -i $N wc -c
printf 'one\ntwo\n' | { docker exec $N true; cat; }
docker exec -i $N sh <<<'echo fed; exit 4'
docker exec -t $N true
docker exec -it $N true
docker exec $N nothing-here
docker exec $N-not ls
docker logs $N
docker cp $N:/v/f - | tar -xO | od -c
echo planted >p && tar -c p | docker cp - $N:/v && docker exec $N cat /v/p
docker run --rm --network none $I sh -c 'exit 42'
docker run --rm --network none $I seq 300000 | head -1 | cat >/dev/null
docker run --detatch $I
docker run
docker lgos $N
docker rm $N
docker volume rm $N
docker pause $N && docker unpause $N
docker commit $N $N:1 | wc -c
docker save $N:1 | docker load
docker kill $N && docker wait $N
docker kill $N
docker rm -v $N $N-not
docker rm -f $N-not
docker rmi $N:1 $N:2
docker network rm $N
docker volume rm $N $N-not
docker create --label $N $I true && docker container prune -f --filter label=$N
docker compose up -d 2>/dev/null
docker compose ps --format '{{.Service}} {{.State}}'
docker compose ls --all --filter name=$(basename $PWD) --format json
echo piped | docker-compose exec -T web cat
docker compose run --rm --no-deps web sh -c 'echo job; exit 9' 2>/dev/null
docker compose exec nothing ls
docker compose -f absent.yml ps
docker compose -f - config --services <compose.yaml
docker compose -f - up -d --no-recreate <compose.yaml 2>/dev/null
docker compose down -v 2>&1 | sort
"#;

fn normalize(text: &str) -> String {
    // Under dtool a prune reclaims less space, because of its backups in the trash.
    let varying =
        Regex::new(r"\b[0-9a-f]{64}\b|\b[0-9a-f]{12}\b|reclaimed space: [0-9.]+k?B").unwrap();
    varying.replace_all(text, "ID").into()
}

/// Runs a line with the real docker. It adds a `docker-compose`, since the shim provides one too.
fn run_with_real_docker(case: &Case, line: &str) {
    write_script(case, "bin/docker-compose", "exec docker compose \"$@\"");
    case.sh(&format!("PATH=$PWD/bin:$PATH; {line}"))
        .assert_status(0);
}

#[test]
fn every_stream_and_status_is_dockers_own() {
    let case = Lab::shared().case();
    start_project(&case);
    case.docker("compose down -v");
    allow_everything(&case);
    case.write("lines", LINES.trim_start());
    let each = r#"while read -r line <&3; do (set -o pipefail; eval "$line") </dev/null >out 2>err; printf '%s\n' "$? $line" "$(cat out)" "$(cat err)" ----; done 3<lines"#;
    write_script(
        &case,
        "all.sh",
        &format!("N={} I={BUSYBOX}\n{each}", case.name("x")),
    );
    run_with_real_docker(&case, "./all.sh >theirs");
    case.shell("./all.sh >ours").assert_status(0);
    let [ours, theirs] = ["ours", "theirs"].map(|name| normalize(&read(&case, name)));
    assert_eq!(theirs.matches("----").count(), LINES.trim().lines().count());
    let pairs = ours.split("----").zip(theirs.split("----"));
    let differing: Vec<_> = pairs
        .filter(|(ours, theirs)| ours != theirs)
        .map(|(ours, theirs)| format!("dtool:{ours}docker:{theirs}"))
        .collect();
    assert!(
        differing.is_empty() && ours == theirs,
        "{}",
        differing.join("\n")
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn the_projects_own_scripts_do_the_same_under_the_shim() {
    let lab = Lab::private();
    let case = lab.case();
    allow_everything(&case);
    let import = tools::lab_file("import-busybox");
    let sweep = tools::lab_file("sweep");
    let junk = case.name("junk");
    let line = format!(
        "export DTOOL_LAB_BUSYBOX={}; set -e; exec >log 2>&1; docker rmi {BUSYBOX} >/dev/null; {}; docker run -d --init --name {junk} -v {junk}:/v {BUSYBOX} sleep 600 >/dev/null; \
         docker tag {BUSYBOX} {junk}:1; {} {junk}; docker ps -aq; docker volume ls -q; docker images --format '{{{{.Repository}}}}'",
        tools::busybox().display(),
        import.display(),
        sweep.display()
    );
    run_with_real_docker(&case, &line);
    let theirs = read(&case, "log");
    case.shell(&line).assert_status(0);
    assert_eq!(
        (read(&case, "log").as_str(), theirs.as_str()),
        ("lab/busybox\n", "lab/busybox\n")
    );
    case.dtool(&["audit"])
        .run()
        .assert_has("docker import")
        .assert_has(&format!("volume rm {junk}"));
}

#[test]
fn a_signal_reaches_the_program_once_and_its_exit_code_is_returned() {
    let case = Lab::shared().case();
    let name = case.name("job");
    let program = "trap \"echo got; exit 9\" TERM; echo ready; while sleep 0.1; do :; done";
    let wait = "until grep -q ready out 2>/dev/null; do sleep 0.1; done";
    let line = format!(
        "docker run --name {name} --network none {BUSYBOX} sh -c '{program}' >out & {wait}; kill $!; wait $!"
    );
    case.shell(&line).assert_status(9);
    assert_eq!(read(&case, "out"), "ready\ngot\n");

    // Killing the shim also ends its docker, which would otherwise follow the log forever.
    let idle = case.container("idle", "--network none", "echo ready; sleep 600");
    let line = format!("rm out; docker logs -f {idle} >out & {wait}; kill -9 $!; wait $!");
    case.shell(&line).assert_status(137);
    wait_until("docker has ended", || {
        case.command("pgrep")
            .args(["-f", &format!("logs -f {idle}")])
            .run()
            .status
            == 1
    });
}

#[test]
fn ctrl_c_during_a_terse_command_ends_its_script() {
    let case = Lab::shared().case();
    let slow = case.container(
        "slow",
        "--network none",
        "trap 'echo asked' TERM; while sleep 0.1; do :; done",
    );
    write_script(
        &case,
        "stop.sh",
        &format!("docker stop -t 5 {slow}\necho went on"),
    );
    let mut terminal = case.terminal(&["shell", "-c", "./stop.sh"]);
    wait_until("it is told to stop", || {
        case.docker(&format!("logs {slow}")).contains("asked")
    });
    terminal.press("\x03");
    terminal.finish().assert_lacks("went on");
}

#[test]
fn a_script_gets_dockers_timing_where_a_typed_line_gets_dtools() {
    let case = Lab::shared().case();
    case.write_policy("version = 1\n[limits]\nfollow-seconds = 1\nwait-seconds = 1");
    let crash = format!(
        "docker run -d --network none --name {}$RANDOM {BUSYBOX} false",
        case.name("crash")
    );
    write_script(&case, "crash.sh", &crash);
    case.shell(&crash).assert_status(1);
    case.shell("./crash.sh").assert_status(0);
    case.dtool(&["shell", "--", "bash", "crash.sh"]).succeed();

    let late = case.container(
        "late",
        "--network none",
        "until [ -e /go ]; do sleep 0.1; done; sleep 2; echo done",
    );
    case.shell(&format!("docker logs -f {late}; true"))
        .assert_lacks("done");
    case.docker(&format!("exec {late} touch /go"));
    write_script(&case, "follow.sh", &format!("docker logs -f {late}"));
    case.shell("./follow.sh")
        .assert_status(0)
        .assert_has("done");
}

#[test]
fn a_dialogue_over_stdin_is_not_held_up() {
    let case = Lab::shared().case();
    let line = format!(
        "coproc docker run --rm -i --network none {BUSYBOX} cat; for word in a b; do echo $word >&${{COPROC[1]}}; read -r back <&${{COPROC[0]}}; echo $back; done"
    );
    assert_eq!(case.shell(&line).stdout, "a\nb\n");
}
