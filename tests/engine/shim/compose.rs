//! Compose behaves the same under dtool: its project name, its stand-alone program and its dry run.

use std::os::unix::fs::symlink;

use super::{read, start_project, write_script};
use crate::support::{BUSYBOX, Case, Lab, Run};

#[test]
fn a_project_that_is_reached_through_a_link_has_the_links_name() {
    let case = Lab::shared().case();
    let service = format!("image: '{BUSYBOX}', init: true, network_mode: none, command: sleep 600");
    case.write("compose.yaml", format!("services: {{web: {{{service}}}}}"));
    let link = case.dir().with_file_name(case.name("link"));
    symlink(case.dir(), &link).unwrap();
    let link_text = link.to_str().unwrap();
    let running = format!("{}-web-1 up", case.name("link"));
    case.sh(&format!("cd {link_text} && docker compose up -d"))
        .assert_status(0);

    case.shell(&format!("cd {link_text} && docker compose ps"))
        .assert_has(&running);
    case.dtool(&["bash", "--cwd", link_text, "docker compose ps"])
        .run()
        .assert_has(&running);
    let real_name = case.name("app");
    let case = case.in_dir(&link);
    case.bash("docker compose ps").assert_has(&running);
    case.mcp().bash("docker compose ps").assert_has(&running);
    case.shell("docker compose up -d").assert_status(0);
    assert_eq!(case.docker(&format!("ps -aq -f name={real_name}")), "");
    // It is the current project and holds no data, so `down` needs no approval.
    case.shell("docker compose down").assert_status(0);
    assert_eq!(case.docker("compose ps -aq"), "");
}

/// Returns all the state that a dry run could change by mistake.
fn state(case: &Case) -> String {
    let name = case.name("");
    let script = format!(
        "docker inspect -f '{{{{.Id}}}} {{{{.State.Status}}}} {{{{.State.StartedAt}}}}' $(docker ps -aq -f name={name}); \
         docker volume ls -qf name={name}; docker images -q '{name}*'; docker diff {name}app-web-1 | sort; ls"
    );
    case.sh(&script).assert_status(0).text.clone()
}

#[test]
fn a_dry_run_asks_nobody_and_changes_nothing() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    case.write("Dockerfile", format!("FROM {BUSYBOX}\n"));
    case.write(
        "compose.override.yaml",
        "services: {job: {build: ., network_mode: none, privileged: true, profiles: [job]}}",
    );
    case.write("f", "");
    let before = state(&case);
    case.shell("docker compose down -v --dry-run")
        .assert_status(0)
        .assert_has(&web)
        .assert_has("Removed");
    case.shell("docker-compose --dry-run down -v >f 2>&1")
        .assert_status(0);
    assert!(read(&case, "f").contains("Removed"));
    case.bash("docker compose --dry-run up -d --force-recreate --remove-orphans")
        .assert_status(0)
        .assert_has("Recreate");
    let verbs = [
        "kill",
        "stop -t 0",
        "restart",
        "pause",
        "rm -sfv",
        "build job",
        "create job",
        "run -d --rm job",
        "exec -d web touch /new",
        "cp Dockerfile web:/new",
        "cp web:/etc/hosts new",
    ];
    let line = verbs
        .map(|verb| format!("docker compose --dry-run {verb}"))
        .join("; ");
    case.bash(&line)
        .assert_lacks("not confirmed")
        .assert_lacks("denied");
    case.bash("docker compose --dry-run config -o new")
        .assert_status(2);
    case.shell("docker compose --dry-run down -v --dry-run=false")
        .assert_status(77);
    assert_eq!(state(&case), before);
}

#[test]
fn a_stand_alone_compose_is_used_if_docker_has_no_plugin() {
    let case = Lab::shared().case();
    let web = start_project(&case);
    let plugin = case.home().join(".docker/cli-plugins/docker-compose");
    let program = plugin.read_link().unwrap();
    std::fs::remove_file(&plugin).unwrap();
    // Docker treats a dangling link as a broken plugin, and does not search for another.
    symlink("absent", &plugin).unwrap();
    write_script(
        &case,
        "bin/docker-compose",
        &format!("exec {} \"$@\"", program.display()),
    );
    assert_ne!(case.try_docker("compose version").status, 0);
    let shell = |line: &str| case.shell(&format!("PATH=$PATH:$PWD/bin; {line}"));

    shell("docker-compose ps")
        .assert_status(0)
        .assert_has(&format!("{web} up"));
    shell("docker-compose version >f 2>&1; cat f").assert_has("Compose version");
    shell("docker-compose up -d && docker-compose exec -T web ls /data").assert_status(0);
    shell("docker-compose up --bogus").assert_has("unknown flag: --bogus");
    shell("docker-compose down -v")
        .assert_status(77)
        .assert_has("Deletes data");
    shell("docker-compose down >f").assert_status(0);
    assert!(!case.exists("container", &web));
}
