//! `dtool approve --unattended`.

use super::{SLEEPER, write_project};
use crate::support::{AgentSession, BUSYBOX, Case, Lab, Run, wait_until, worktrees};

fn approve_unattended(case: &Case, hours: &str) {
    case.terminal(&["approve", "--unattended", hours])
        .finish()
        .assert_status(0);
}

#[test]
fn it_covers_what_can_be_undone_in_the_project_until_it_is_revoked() {
    let case = Lab::shared().case();
    write_project(&case);
    case.docker("compose up -d");
    case.docker("compose exec db sh -c 'echo kept >/data/file'");
    let agent = AgentSession::new(&case, "one");
    let erase = "docker compose exec db rm -rf /data/file";
    agent.is_asked(erase);

    approve_unattended(&case, "2");
    case.dtool(&["approve", "--list"])
        .run()
        .assert_has(&format!("can be undone in {}", case.dir().display()));
    agent.runs(erase);
    agent.runs("docker undo");
    agent.runs("docker compose down -v && docker compose up -d && docker undo $(docker trash | grep 'down -v' | cut -d' ' -f1)");
    assert_eq!(case.docker("compose exec db cat /data/file"), "kept");
    case.dtool(&["audit"])
        .run()
        .assert_has("allowed by the user, with dtool approve --unattended | dtool undo");

    case.dtool(&["approve", "--revoke", "unattended"]).succeed();
    agent.is_asked("docker compose down -v");
}

#[test]
fn it_never_covers_the_irreversible_the_protected_another_project_or_the_host() {
    let case = Lab::shared().case();
    write_project(&case);
    let [here, there] = worktrees(&case, ["here", "there"]);
    let agent = AgentSession::new(&case, "one").in_dir(&here);
    let neighbour = AgentSession::new(&case, "two").in_dir(&there);
    approve_unattended(&case, "1");

    let [built, memory] = ["built", "memory"].map(|role| case.name(role));
    case.write(
        here.join("Dockerfile"),
        format!("FROM {BUSYBOX}\nLABEL case={built}\n"),
    );
    agent.runs(&format!(
        "docker compose up -d && docker build -t {built} . && \
         docker run -d {SLEEPER} --name {memory} --tmpfs /data {BUSYBOX} sleep 600 >id"
    ));
    neighbour.runs("docker compose up -d");
    let unknown = case.container("unknown", "--network none", "sleep 600");
    let other_project = case.name("there");
    for line in [
        format!("docker rmi {built}"),
        format!("docker rm -f {memory}"),
        "docker compose kill".into(),
        "docker compose stop -t 0".into(),
        format!("docker rm -f {unknown}"),
        format!("docker compose -p {other_project} down -v"),
        format!("docker exec {other_project}-db-1 rm -rf /data/file"),
        "docker compose run --rm -v /etc:/host db true".into(),
        "docker compose exec db psql -h db.example.com -c 'drop table t'".into(),
        "docker compose cp db:/bin/busybox Dockerfile".into(),
    ] {
        agent.is_asked(&line);
    }

    case.write_policy(&format!(
        "version = 1\n[protect]\nvolumes = ['{}_data']",
        case.name("here")
    ));
    agent.is_asked("docker compose exec db rm -rf /data/file");
    neighbour.runs("docker compose down -v");

    let elsewhere = case.dir().with_file_name(case.name("elsewhere"));
    case.write(
        elsewhere.join("compose.yaml"),
        std::fs::read(here.join("compose.yaml")).unwrap(),
    );
    let stranger = AgentSession::new(&case, "three").in_dir(elsewhere);
    stranger.runs("docker compose create");
    stranger.is_asked("docker compose down -v");
}

#[test]
fn only_the_user_can_give_it_and_it_expires() {
    let case = Lab::shared().case();
    let arguments = ["approve", "--unattended", "1"];
    case.dtool(&arguments).run().assert_status(77);
    let in_shell = format!(
        "{} approve --unattended 1",
        crate::support::tools::dtool().display()
    );
    case.terminal(&["shell", "-c", &in_shell])
        .finish()
        .assert_status(77);
    for hours in ["0", "-1", "73", "nan", "4h"] {
        case.terminal(&["approve", "--unattended", hours])
            .finish()
            .assert_status(2)
            .assert_has("up to 72");
    }
    let list = || case.dtool(&["approve", "--list"]).succeed();
    assert_eq!(list(), "No approval stands.");

    approve_unattended(&case, "0.0003");
    wait_until("the approval expires", || list() == "No approval stands.");
    let volume = case.name("data");
    let agent = AgentSession::new(&case, "one");
    agent.runs(&format!("docker volume create {volume}"));
    agent.is_asked(&format!("docker volume rm {volume}"));
}
