//! Logging in as ssh would, and what becomes of the connections.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::rig::{Rig, TRUST_FAR, assert_one_line_error, call_on, nowhere};
use crate::support::{Run, Terminal, tools, wait_until};

const PASSWORDS_ONLY: &str =
    "AuthenticationMethods password\nPasswordAuthentication yes\nPermitRootLogin yes";

#[test]
fn a_changed_host_key_is_refused_and_not_saved() {
    let rig = Rig::start();
    rig.configure_client("StrictHostKeyChecking accept-new");
    rig.on_far("docker version").assert_status(0);
    let known = fs::read(rig.ssh.known_hosts()).unwrap();

    rig.ssh.change_host_key("far");

    assert_one_line_error(
        &rig.on_far("docker version"),
        &["far", "host key has changed"],
    );
    assert_eq!(fs::read(rig.ssh.known_hosts()).unwrap(), known);
}

#[test]
fn an_unknown_host_key_is_accepted_only_where_ssh_would() {
    let rig = Rig::start();
    fs::write(rig.ssh.known_hosts(), "").unwrap();
    for setting in ["yes", "ask"] {
        rig.configure_client(&format!("StrictHostKeyChecking {setting}"));
        assert_one_line_error(
            &rig.on_far("docker version"),
            &["does not know its host key"],
        );
        assert_eq!(fs::read(rig.ssh.known_hosts()).unwrap(), b"");
    }
    rig.configure_client("StrictHostKeyChecking accept-new");
    rig.on_far("docker version").assert_status(0);
}

#[test]
fn nobody_is_asked_for_a_password_even_in_a_terminal() {
    let rig = Rig::start();
    rig.configure_server("far", PASSWORDS_ONLY);

    let reply = Terminal::start(rig.dtool(&["bash", "--host", "far", "docker ps"])).finish();

    assert_one_line_error(&reply, &["cannot type a password"]);
}

#[test]
fn a_jump_host_is_used_and_cannot_prompt_either() {
    let rig = Rig::with_aliases(&["far", "jump"]);
    rig.configure_client("Host far\n ProxyJump jump");
    rig.configure_server("jump", "DisableForwarding no");
    rig.on_far("docker version").assert_status(0);
    assert!(rig.ssh.connections("jump") > 0);

    // Debian's sshd delays each failed password, and the default is three tries.
    rig.configure_client("NumberOfPasswordPrompts 1");
    rig.configure_server("jump", PASSWORDS_ONLY);
    let reply = Terminal::start(rig.dtool(&["bash", "--host", "far", "docker ps"])).finish();

    assert_one_line_error(&reply, &["cannot type a password"]);
}

#[test]
fn a_server_that_refuses_forwarding_works_whatever_is_set_for_logins() {
    let rig = Rig::start();
    let socket = rig.case.home().join("forwarded.sock");
    rig.configure_server("far", "DisableForwarding yes");
    rig.configure_client(&format!(
        "RemoteForward {0} {0}\nExitOnForwardFailure yes\nRequestTTY force\nRemoteCommand true\n\
         PermitLocalCommand yes\nLocalCommand echo welcome\nLogLevel DEBUG3",
        socket.display()
    ));

    rig.on_far("docker version")
        .assert_status(0)
        .assert_has("API");
}

#[test]
fn an_alias_that_is_meant_for_tunnels_works() {
    let rig = Rig::start();
    rig.configure_client(
        "IgnoreUnknown UseKeychain\nUseKeychain yes\n\
         SessionType none\nStdinNull yes\nForkAfterAuthentication yes",
    );
    rig.on_far("docker version")
        .assert_status(0)
        .assert_has("API");
}

#[test]
fn an_older_ssh_gets_no_option_that_it_lacks() {
    let rig = Rig::start();
    // The real ssh, to which those options are made unknown.
    let older = format!(
        "#!/bin/bash\nset -- \"${{@/SessionType/Unheard}}\"\nset -- \"${{@/StdinNull/Unheard}}\"\n\
         exec {} \"${{@/ForkAfterAuthentication/Unheard}}\"\n",
        tools::require("ssh", "openssh-client").display()
    );
    rig.case.write("bin/ssh", older);
    rig.case
        .sh("chmod +x bin/ssh && bin/ssh -oStdinNull=no -V")
        .assert_status(255);
    let path = format!("{}/bin:/usr/bin:/bin", rig.case.dir().display());
    let mut dtool = rig.dtool(&["bash", "--host", "far", "docker ps"]);
    dtool.env("PATH", path).run().assert_status(0);
}

#[test]
fn what_is_wrong_on_the_far_side_is_named() {
    let rig = Rig::start();
    let stopped = format!(
        "DOCKER_HOST={} docker system dial-stdio",
        nowhere(&rig.case)
    );
    for (login, cause) in [
        ("PATH=/none docker", "Docker is not installed there"),
        (stopped.as_str(), "no Docker daemon answers there"),
        (
            "echo welcome; docker system dial-stdio",
            "prints text of its own",
        ),
    ] {
        rig.configure_server("far", &format!("ForceCommand {login}"));
        assert_one_line_error(&rig.on_far("docker ps"), &["far", cause]);
    }
    rig.ssh.take_down("far");
    assert_one_line_error(&rig.on_far("docker ps"), &["cannot reach ssh://far"]);
}

#[test]
fn aliases_come_from_the_home_folder_and_its_includes() {
    let rig = Rig::start();
    let include = format!("Include {}\nHost *.lan\n", rig.ssh.config());
    rig.case.write(rig.case.home().join(".ssh/config"), include);

    let hosts = rig.case.dtool(&["hosts"]).run();

    hosts.assert_has("local answers").assert_has("far answers");
    assert_eq!(hosts.text.lines().count(), 2, "{}", hosts.text);
}

#[test]
fn a_connection_is_opened_on_first_use_kept_and_reopened() {
    let rig = Rig::start();
    let mut mcp = rig.mcp();
    mcp.request("resources/list", json!({}));
    assert_eq!(rig.ssh.connections("far"), 0);

    for _ in 0..20 {
        call_on("far", &mut mcp, "docker version").assert_ok();
    }
    // On a busy machine a request can come before the last one's connection is free again.
    let logins = rig.ssh.connections("far");
    assert!(logins <= 3, "{logins} logins");

    rig.ssh.cut("far");
    call_on("far", &mut mcp, "docker version").assert_ok();
    assert!(rig.ssh.connections("far") > logins);
}

#[test]
fn many_calls_at_once_share_a_few_logins() {
    let rig = Rig::start();
    let mut mcp = rig.mcp();
    let version = json!({"command": "docker version", "host": "far"});

    let calls = [(); 50].map(|()| mcp.send_call("docker_bash", version.clone()));

    for call in calls {
        mcp.wait(call).assert_ok();
    }
    let logins = rig.ssh.connections("far");
    assert!(logins < 25, "{logins} logins");
}

#[test]
fn a_change_that_is_cut_off_is_reported_as_unknown_and_not_sent_again() {
    let rig = Rig::start();
    rig.case.write_policy(TRUST_FAR);
    let script = "trap 'echo signalled' TERM; echo ready; while :; do sleep 0.2; done";
    let slow = rig.case.container("slow", "", script);
    let log = || rig.case.docker(&format!("logs {slow}"));
    wait_until("the trap is set", || log().contains("ready"));
    let mut mcp = rig.mcp();
    let stop = json!({"command": format!("docker stop -t 600 {slow}"), "host": "far"});
    let call = mcp.send_call("docker_bash", stop);
    wait_until("the stop has arrived", || log().contains("signalled"));

    rig.ssh.cut("far");

    mcp.wait(call).assert_error().assert_has("outcome unknown");
    call_on("far", &mut mcp, "docker version").assert_ok();
    assert_eq!(log().matches("signalled").count(), 1);
}

#[test]
fn an_exec_that_is_cut_off_is_not_taken_for_a_success() {
    let rig = Rig::start();
    let app = rig.case.container("app", "", "sleep 600");
    rig.case
        .write_policy(&format!("{TRUST_FAR}[exec]\ncontainers = [\"{app}\"]"));
    let runs = || rig.case.try_docker(&format!("exec {app} cat /runs")).stdout;
    let mut mcp = rig.mcp();
    let line = format!("docker exec {app} sh -c 'echo run >>/runs; sleep 600'");
    let call = mcp.send_call("docker_bash", json!({"command": line, "host": "far"}));
    wait_until("the exec has begun", || runs() == "run\n");

    rig.ssh.cut("far");

    mcp.wait(call).assert_error().assert_has("outcome unknown");
    assert_eq!(runs(), "run\n");
}

#[test]
fn no_ssh_outlives_dtool() {
    let rig = Rig::start();
    let master = Path::new(rig.ssh.config()).with_file_name("master");
    rig.configure_client(&format!(
        "ControlMaster auto\nControlPersist 200\nControlPath {}",
        master.display()
    ));
    rig.case
        .write_policy("version = 1\n[limits]\nfollow-seconds = 600");
    let quiet = rig.case.container("quiet", "", "sleep 600");
    let all_end = || wait_until("every ssh has ended", || rig.ssh_processes() == 0);

    rig.on_far("docker version").assert_status(0);
    assert!(!master.exists());
    all_end();

    for signal in [None, Some("-TERM"), Some("-KILL")] {
        let mut mcp = rig.mcp();
        let follow = json!({"command": format!("docker logs -f {quiet}"), "host": "far"});
        mcp.send_call("docker_bash", follow);
        call_on("far", &mut mcp, "docker version").assert_ok();
        assert!(rig.ssh_processes() > 0);
        if let Some(signal) = signal {
            Command::new("kill")
                .args([signal, &mcp.pid().to_string()])
                .succeed();
            all_end();
        }
        mcp.disconnect();
        all_end();
    }
}
