//! Commands on a host that is reached by SSH, while `local` is a different engine.

use serde_json::json;

use super::remote_case::{RemoteCase, TRUST_FAR, call_on, second_lab};
use crate::support::{BUSYBOX, Lab, Mcp, Run, SshHosts, yes};

#[test]
#[ignore = "needs a throwaway engine"]
fn exec_build_and_compose_reach_the_host_that_is_named() {
    let near = Lab::shared().case();
    let far = second_lab().case();
    let ssh = SshHosts::start(&[("near", near.lab()), ("far", far.lab())]);
    let image = near.name("image");
    let project = near.name("app");
    near.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY note /note\n"));
    near.write("note", "built from here\n");
    let service = format!("image: {image}, command: sleep 600, stop_grace_period: 0s");
    near.write("compose.yaml", format!("services:\n  web: {{{service}}}\n"));
    let mut mcp = Mcp::start(near.dtool(&["--ssh-config", ssh.config(), "mcp"]));
    let mut approved = |line: &str| {
        let arguments = json!({"command": line, "host": "far"});
        let answer = mcp.call_answering("docker_bash", arguments, |_| yes());
        assert_eq!(answer.questions.len(), 1, "{}", answer.text);
        assert!(answer.questions[0].message.contains("host far"));
        answer
    };
    let web = format!("{project}-web-1");

    approved(&format!("docker build -t {image} .")).assert_ok();
    approved("docker compose up -d").assert_ok();
    assert!(far.exists("container", &web));
    assert!(!near.exists("container", &web) && !near.exists("image", &image));

    approved(&format!(
        "docker exec {web} sh -c 'cat /note; echo oops >&2; exit 3'"
    ))
    .assert_has("built from here")
    .assert_has("oops")
    .assert_has("exit 3");
    approved("docker compose down").assert_ok();
    assert!(!far.exists("container", &web));

    let only_far = far.container("only", "", "sleep 600");
    let list = format!("docker ps -f name={only_far} --format '{{{{.Names}}}}'");
    call_on("far", &mut mcp, &list).assert_has(&only_far);
    call_on("near", &mut mcp, &list)
        .assert_ok()
        .assert_lacks(&only_far);
}

#[test]
fn files_are_piped_through_a_remote_host_and_one_approval_covers_its_reads() {
    let remote = RemoteCase::start();
    let web = remote.case.container("web", "--network none", "sleep 600");
    let bytes: Vec<_> = (0..=255).cycle().take(2_000_000).collect();
    remote.case.write("in.bin", &bytes);
    let mut mcp = remote.mcp();
    for (file, questions) in [("a.bin", 1), ("b.bin", 0)] {
        let line = format!("docker exec -i {web} cat < in.bin > {file}");
        let answer = mcp.call_answering(
            "docker_bash",
            json!({"command": line, "host": "far"}),
            |_| yes(),
        );
        assert_eq!(answer.assert_ok().questions.len(), questions);
        assert!(std::fs::read(remote.case.dir().join(file)).unwrap() == bytes);
    }
}

#[test]
fn reads_need_no_approval_and_changes_ask_until_the_host_is_trusted() {
    let remote = RemoteCase::start();
    let secret = "-e API_TOKEN=k8Zq41xPw7Lm";
    let web = remote
        .case
        .container("web", secret, "echo got $API_TOKEN; sleep 600");
    let is_running = || remote.case.inspect(&web, "{{.State.Running}}") == "true";
    let stop = format!("docker stop -t1 {web}");

    remote
        .on_far(&format!(
            "docker logs {web}; docker inspect {web} | grep TOKEN"
        ))
        .assert_status(0)
        .assert_has("API_TOKEN=")
        .assert_lacks("k8Zq41xPw7Lm");
    remote
        .on_far(&stop)
        .assert_status(77)
        .assert_has("host far");
    assert!(is_running());

    remote.case.write_policy(TRUST_FAR);
    remote.on_far(&stop).assert_status(0);
    assert!(!is_running());
    remote.on_far(&format!("docker rm {web}")).assert_status(77);
}

#[test]
fn an_engine_that_docker_host_puts_behind_ssh_is_remote_too() {
    let remote = RemoteCase::start();
    let create = format!("docker volume create {}", remote.case.name("data"));
    let run = |line| {
        remote
            .dtool(&["bash", line])
            .env("DOCKER_HOST", "ssh://far")
            .run()
    };

    run("docker version").assert_status(0);
    run(&create).assert_status(77).assert_has("remote host");
}

#[test]
fn only_listed_hosts_are_dialed_and_the_policy_narrows_the_list() {
    let remote = RemoteCase::with_aliases(&["far", "secret"]);
    remote
        .case
        .write_policy("version = 1\n[hosts]\nallow = [\"local\", \"f*\"]");

    for host in ["secret", "fra"] {
        let reply = remote.dtool(&["bash", "--host", host, "docker ps"]).run();
        let expected = format!("unknown host {host}; known hosts: local, far");
        assert_eq!(reply.assert_status(1).text, expected);
    }
    remote.dtool(&["hosts"]).run().assert_lacks("secret");
    assert_eq!(remote.ssh.connections("secret"), 0);
}
