//! Which objects are a session's own, and what it may do with them after one approval.

use serde_json::json;

use super::{SLEEPER, allow_own_objects, answer, write_project};
use crate::support::{AgentSession, BUSYBOX, Lab, Mcp, Run, accept};

#[test]
fn after_always_a_script_with_a_new_name_each_time_finishes_in_any_session() {
    let case = Lab::shared().case();
    let name = case.name("job");
    let script = format!(
        "set -e\nid=$(docker create --name {name}$$ {BUSYBOX})\nrm -f copy\n\
         docker cp $id:/bin/busybox copy\ndocker rm $id\necho finished\n"
    );
    case.write("extract.sh", script);
    let first = AgentSession::new(&case, "first");
    first.is_asked("sh extract.sh");
    assert!(answer(&case, "always").contains("what it has created itself"));

    first.runs("sh extract.sh").assert_has("finished");
    AgentSession::new(&case, "second").runs("sh extract.sh");
    case.shell("sh extract.sh").assert_status(0);
    let left = case.docker(&format!("ps -aq -f name={name}"));
    assert_eq!(left.lines().count(), 1);
    case.dtool(&["audit", "-n", "1"])
        .run()
        .assert_has("for the session's own objects | dtool undo");

    case.dtool(&["approve", "--revoke", "own-objects"])
        .succeed();
    first.is_asked("sh extract.sh");
}

#[test]
fn each_kind_of_object_is_only_its_own_sessions_and_goes_to_the_trash() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    let [web, net, data, tag, built] =
        ["web", "net", "data", "tag", "built"].map(|role| case.name(role));
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nLABEL case={built}\n"),
    );
    let owner = AgentSession::new(&case, "owner");
    owner.runs(&format!(
        "set -e; docker network create {net}; docker tag {BUSYBOX} {tag}; docker build -t {built} . >log 2>&1; \
         docker run -d --init --name {web} --network {net} -v {data}:/data -v /scratch {built} sleep 600 >id; \
         docker exec {web} sh -c 'echo kept >/data/file'"
    ));

    let removals = [
        format!("docker stop -t 0 {web}"),
        format!("docker rm -v {web}"),
        format!("docker network rm {net}"),
        format!("docker rmi {tag} {built}"),
        format!("docker volume rm {data}"),
    ];
    let other = AgentSession::new(&case, "other");
    other.is_asked(&format!("docker exec {web} touch /data/new"));
    for line in &removals {
        other.is_asked(line);
        case.shell(line).assert_status(77);
        owner.runs(line);
    }
    assert!(!case.exists("image", &built) && !case.exists("volume", &data));

    owner.runs("docker undo");
    let read = format!("run --rm --network none -v {data}:/data {BUSYBOX} cat /data/file");
    assert_eq!(case.docker(&read), "kept");
}

#[test]
fn an_object_that_existed_before_is_not_own_although_the_session_creates_its_name() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    let [data, again, tag, unnamed] =
        ["data", "again", "tag", "unnamed"].map(|role| case.name(role));
    case.docker(&format!("volume create {data}"));
    case.docker(&format!("tag {BUSYBOX} {tag}"));
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nLABEL case={tag}\n"));
    let source = case.exited_container("source", "", "echo work >/work");
    let users_image = case.docker(&format!("commit {source}"));

    let agent = AgentSession::new(&case, "one");
    agent.runs(&format!(
        "docker volume create {data} && docker volume create {again} && docker build -t {tag} . \
         && docker tag {users_image} {unnamed}"
    ));
    case.sh(&format!(
        "docker volume rm {again} && docker volume create {again}"
    ))
    .assert_status(0);
    for line in [
        format!("docker volume rm {data}"),
        format!("docker volume rm {again}"),
        format!("docker rmi {tag}"),
        // Its tag is the agent's, but the image would go with it.
        format!("docker rmi {unnamed}"),
    ] {
        agent.is_asked(&line);
    }
    case.dtool(&["status"])
        .run()
        .assert_has("stays: it is the last name of an image that no session created")
        .assert_lacks(&format!("  volume {again}"));
}

#[test]
fn a_scratch_stack_is_own_but_not_the_default_stacks_volumes_nor_the_users_containers() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    write_project(&case);
    let agent = AgentSession::new(&case, "one");
    let scratch = format!("docker compose -p {}", case.name("test"));
    let mut mcp = Mcp::start(agent.dtool(&["mcp"]));
    let line = format!(
        "{scratch} up -d && {scratch} exec db sh -c 'touch /data/a; rm -rf /data/*' && {scratch} down -v"
    );
    assert!(mcp.bash(&line).assert_ok().questions.is_empty());

    let project = case.name("app");
    agent.runs(&format!("docker volume create {project}_data"));
    agent.is_asked(&format!("docker volume rm {project}_data"));
    case.docker(&format!("volume rm {project}_data"));
    agent.runs(&format!("docker compose -p {project} up -d"));
    agent.is_asked("docker compose down -v");
    agent.is_asked("docker compose exec db rm -rf /data/a");
    agent.runs(&format!("docker rm -fv {project}-db-1"));

    case.docker("compose up -d");
    agent.runs("docker compose up -d --force-recreate");
    agent.is_asked(&format!("docker rm -f {project}-db-1"));
    case.write(
        "compose.yaml",
        format!("services: {{db: {{image: '{BUSYBOX}', init: true, command: sleep 600}}}}"),
    );
    case.docker("compose up -d --renew-anon-volumes");
    agent.runs("docker compose down && docker compose up -d");
    agent.is_asked(&format!("docker rm -f {project}-db-1"));
}

#[test]
fn the_approval_stops_at_what_others_use_and_at_the_sandbox_and_at_what_has_no_backup() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    let [own, data, net, big, guarded] =
        ["own", "data", "net", "big", "guarded"].map(|role| case.name(role));
    case.write("src/main.c", "int main;");
    let agent = AgentSession::new(&case, "one");
    agent.runs(&format!(
        "set -e; docker network create {net}; docker volume create --label dtool.protect {guarded}; \
         docker run -d {SLEEPER} --name {own} -v {data}:/data -v $PWD/src:/src {BUSYBOX} sleep 600 >id; \
         docker run --rm --network none -v {big}:/big {BUSYBOX} dd if=/dev/urandom of=/big/file bs=1M count=3"
    ));
    let users = case.exited_container("users", &format!("-v {data}:/data --network {net}"), "true");

    for line in [
        format!("docker rm -f {own} {users}"),
        format!("docker network rm {net}"),
        format!("docker volume rm {data}"),
        format!("docker exec {own} rm -rf /src"),
        format!("docker exec --privileged {own} touch /file"),
        format!("docker exec {own} psql -h db.example.com -c 'delete from t where id = 1'"),
    ] {
        agent.is_asked(&line);
    }
    agent
        .shell(&format!("docker volume rm {guarded}"))
        .assert_status(77)
        .assert_has("protects");

    case.write_policy(
        "version = 1\n[approvals]\nown-objects = 'allow'\n[limits]\ntrash-megabytes = 1",
    );
    agent
        .is_asked(&format!("docker volume rm {big}"))
        .assert_has("cannot be undone");
    case.write(
        ".dtool.toml",
        "version = 1\n[approvals]\nown-objects = 'ask'",
    );
    agent.is_asked(&format!("docker kill {own}"));
    assert!(!answer(&case, "y").contains("Type always"));
}

#[test]
fn a_line_that_creates_and_removes_offers_always_and_a_running_docker_run_is_known() {
    let case = Lab::shared().case();
    let [first, second, attached] = ["first", "second", "attached"].map(|role| case.name(role));
    let agent = AgentSession::new(&case, "one");
    let mut mcp = Mcp::start(agent.dtool(&["mcp"]));
    let line = |name: &str| format!("docker create --name {name} {BUSYBOX} && docker rm {name}");
    let asked = mcp.bash_answering(&line(&first), |_| accept(json!({"confirm": "always"})));
    assert_eq!(asked.assert_ok().questions.len(), 1);
    assert!(mcp.bash(&line(&second)).assert_ok().questions.is_empty());

    agent.runs(&format!(
        "docker run --rm {SLEEPER} --name {attached} {BUSYBOX} sh -c 'echo up; exec sleep 600' >log & \
         until [ -s log ]; do sleep 0.05; done; docker stop {attached}"
    ));
}

#[test]
fn an_image_without_a_name_in_the_command_is_own_too() {
    let case = Lab::shared().case();
    allow_own_objects(&case);
    let saved = case.name("saved");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nLABEL case={saved}\n"),
    );
    let save = format!(
        "docker build -t {saved} . && docker save -o image.tar {saved} && docker rmi {saved}"
    );
    case.sh(&save).assert_status(0);

    let agent = AgentSession::new(&case, "one");
    agent.runs(&format!("docker load <image.tar && docker rmi {saved}"));
    agent.runs("id=$(docker build . -q -f Dockerfile) && docker rmi $id");
    agent.runs("name=$(docker volume create) && docker volume rm $name");
}

#[test]
fn setup_in_a_terminal_offers_the_policy_key_once() {
    let case = Lab::shared().case();
    let policy = case.write_policy("version = 1 # mine\n");
    case.dtool(&["setup", "claude"])
        .run()
        .assert_lacks("own objects");
    for (key, expected) in [("n\n", "\"ask-once\""), ("y\n", "\"allow\"")] {
        let mut terminal = case.terminal(&["setup", "claude"]);
        terminal.expect("Allow that? [y/N]");
        terminal.press(key);
        terminal.finish().assert_status(0);
        case.dtool(&["policy"])
            .run()
            .assert_has(&format!("own-objects = {expected}"));
    }
    let text = std::fs::read_to_string(policy).unwrap();
    assert!(text.starts_with("version = 1 # mine\n"), "{text}");
    case.terminal(&["setup", "claude"])
        .finish()
        .assert_lacks("[y/N]");
}
