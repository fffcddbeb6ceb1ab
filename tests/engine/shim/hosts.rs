//! `-H`, `--context` and `DOCKER_HOST` select a host, to which the rules for hosts apply.

use super::approve;
use crate::support::{Lab, Reply, Run, SshHosts};

#[test]
fn another_engine_is_read_without_approval_and_changed_only_with_it() {
    let case = Lab::shared().case();
    let far = case.lab().host();
    let name = case.name("data");
    case.docker(&format!("context create far --docker host={far}"));
    let elsewhere = |line: &str| -> Reply {
        let nowhere = format!("unix://{}/none.sock", case.home().display());
        case.dtool(&["shell", "-c", line])
            .env("DOCKER_HOST", nowhere)
            .run()
    };
    let ways = [
        format!("docker -H {far}"),
        format!("DOCKER_HOST={far} docker"),
        "docker --context far".into(),
        "docker -l error -c far".into(),
    ];
    for docker in &ways {
        elsewhere(&format!(
            "{docker} version; {docker} info -f '{{{{.OSType}}}}' >f; cat f"
        ))
        .assert_status(0)
        .assert_has("linux");
        elsewhere(&format!("{docker} volume create {name}"))
            .assert_status(77)
            .assert_has("remote host")
            .assert_lacks("docker_bash");
    }
    case.shell(&format!(
        "docker -H {far} volume create {}",
        case.name("same")
    ))
    .assert_status(0);
    case.write_policy("version = 1\n[hosts]\nallow = ['local', 'far']\ntrusted = ['far']");
    elsewhere(&format!("{} ps -q >f", ways[0]))
        .assert_status(77)
        .assert_has("does not allow the host");
    assert!(!case.exists("volume", &name));
    elsewhere(&format!("docker --context far volume create {name}")).assert_status(0);
    assert!(case.exists("volume", &name));
}

#[test]
fn an_ssh_address_is_named_by_its_alias() {
    let ssh = SshHosts::start(&[("far", Lab::shared())]);
    let case = Lab::shared().case();
    let name = case.docker(&format!("volume create {}", case.name("data")));
    let shell = |line: &str| {
        case.dtool(&["--ssh-config", ssh.config(), "shell", "-c", line])
            .run()
    };
    shell("echo $(docker -H ssh://far volume ls -q)").assert_has(&name);
    let remove = format!("docker -H ssh://far volume rm {name} >f");
    shell(&remove)
        .assert_status(77)
        .assert_has("remote host far");
    approve(&case);
    shell(&remove).assert_status(0);
    assert!(!case.exists("volume", &name));
}
