//! The host `*` runs a read on every known host.

use std::net::TcpListener;

use super::remote_case::{RemoteCase, missing_socket, second_lab};
use crate::support::{Lab, Run, SshHosts};

#[test]
#[ignore = "needs a throwaway engine"]
fn each_hosts_answer_comes_under_its_name() {
    let one = Lab::shared().case();
    let two = second_lab().case();
    let ssh = SshHosts::start(&[("one", one.lab()), ("two", two.lab())]);
    let broken = two.exited_container("job", "", "echo FATAL no disk; exit 3");
    let mut why = one.dtool(&["--ssh-config", ssh.config(), "bash", "--host", "*"]);

    let reply = why.arg(format!("docker why {broken}")).run();

    let (others, last) = reply.assert_status(0).text.split_once("[two]\n").unwrap();
    assert!(others.starts_with("[local]\n") && others.contains("[one]\n"));
    assert!(!others.contains("FATAL") && last.contains("FATAL no disk"));
}

#[test]
fn a_dead_or_silent_host_costs_one_line() {
    let remote = RemoteCase::with_aliases(&["far", "dead"]);
    remote.ssh.take_down("dead");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    remote.configure_client(&format!("Host silent\n HostName 127.0.0.1\n Port {port}"));

    let reply = remote
        .dtool(&["bash", "--host", "*", "docker version; docker version"])
        .run();

    reply.assert_status(0).assert_has("[far]\nengine ");
    reply.assert_has("[local] no Docker daemon answers");
    reply
        .assert_has("[dead] cannot reach")
        .assert_has("[silent] ");
    assert_eq!(reply.text.lines().count(), 6, "{}", reply.text);
}

#[test]
fn the_command_fails_if_every_host_fails() {
    let case = Lab::shared().case();
    let mut all = case.dtool(&["bash", "--host", "*", "docker ps"]);
    all.env("DOCKER_HOST", missing_socket(&case))
        .run()
        .assert_status(1);
}

#[test]
fn no_change_goes_to_all_hosts_even_if_they_are_trusted() {
    let remote = RemoteCase::start();
    remote
        .case
        .write_policy("version = 1\n[hosts]\ntrusted = [\"*\"]");
    let line = format!(
        "docker ps && docker volume create {}",
        remote.case.name("data")
    );

    let reply = remote.dtool(&["bash", "--host", "*", &line]).run();

    reply.assert_status(77).assert_has("name one host");
    assert_eq!(remote.ssh.connections("far"), 0);
}

#[test]
fn an_engine_with_two_names_answers_once() {
    let case = Lab::shared().case();
    case.docker(&format!(
        "context create desktop --docker host={}",
        case.lab().host()
    ));

    let reply = case.dtool(&["bash", "--host", "*", "docker version"]).run();

    reply.assert_has("[local = desktop]\nengine ");
    assert_eq!(reply.text.lines().count(), 2, "{}", reply.text);
}
