//! SSH connections: dtool follows the user's ssh configuration, reuses logins, and closes them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::remote_case::{RemoteCase, TRUST_FAR, assert_one_line_error, call_on, missing_socket};
use crate::support::{Run, Terminal, tools, wait_until};

const PASSWORDS_ONLY: &str =
    "AuthenticationMethods password\nPasswordAuthentication yes\nPermitRootLogin yes";

#[test]
fn a_changed_host_key_is_refused_and_not_saved() {
    let remote = RemoteCase::start();
    remote.configure_client("StrictHostKeyChecking accept-new");
    remote.on_far("docker version").assert_status(0);
    let known = fs::read(remote.ssh.known_hosts()).unwrap();

    remote.ssh.change_host_key("far");

    assert_one_line_error(
        &remote.on_far("docker version"),
        &["far", "host key has changed"],
    );
    assert_eq!(fs::read(remote.ssh.known_hosts()).unwrap(), known);
}

#[test]
fn an_unknown_host_key_is_accepted_only_where_ssh_would() {
    let remote = RemoteCase::start();
    fs::write(remote.ssh.known_hosts(), "").unwrap();
    for setting in ["yes", "ask"] {
        remote.configure_client(&format!("StrictHostKeyChecking {setting}"));
        assert_one_line_error(
            &remote.on_far("docker version"),
            &["does not know its host key"],
        );
        assert_eq!(fs::read(remote.ssh.known_hosts()).unwrap(), b"");
    }
    remote.configure_client("StrictHostKeyChecking accept-new");
    remote.on_far("docker version").assert_status(0);
}

#[test]
fn nobody_is_asked_for_a_password_even_in_a_terminal() {
    let remote = RemoteCase::start();
    remote.configure_server("far", PASSWORDS_ONLY);

    let reply = Terminal::start(remote.dtool(&["bash", "--host", "far", "docker ps"])).finish();

    assert_one_line_error(&reply, &["cannot type a password"]);
}

#[test]
fn a_jump_host_is_used_and_cannot_prompt_either() {
    let remote = RemoteCase::with_aliases(&["far", "jump"]);
    remote.configure_client("Host far\n ProxyJump jump");
    remote.configure_server("jump", "DisableForwarding no");
    remote.on_far("docker version").assert_status(0);
    assert!(remote.ssh.connections("jump") > 0);

    // Debian's sshd delays each failed password, and the default is three tries.
    remote.configure_client("NumberOfPasswordPrompts 1");
    remote.configure_server("jump", PASSWORDS_ONLY);
    let reply = Terminal::start(remote.dtool(&["bash", "--host", "far", "docker ps"])).finish();

    assert_one_line_error(&reply, &["cannot type a password"]);
}

#[test]
fn a_server_that_refuses_forwarding_works_whatever_is_set_for_logins() {
    let remote = RemoteCase::start();
    let socket = remote.case.home().join("forwarded.sock");
    remote.configure_server("far", "DisableForwarding yes");
    remote.configure_client(&format!(
        "RemoteForward {0} {0}\nExitOnForwardFailure yes\nRequestTTY force\nRemoteCommand true\n\
         PermitLocalCommand yes\nLocalCommand echo welcome\nLogLevel DEBUG3",
        socket.display()
    ));

    remote
        .on_far("docker version")
        .assert_status(0)
        .assert_has("API");
}

#[test]
fn an_alias_that_is_meant_for_tunnels_works() {
    let remote = RemoteCase::start();
    remote.configure_client(
        "IgnoreUnknown UseKeychain\nUseKeychain yes\n\
         SessionType none\nStdinNull yes\nForkAfterAuthentication yes",
    );
    remote
        .on_far("docker version")
        .assert_status(0)
        .assert_has("API");
}

#[test]
fn an_older_ssh_gets_no_option_that_it_lacks() {
    let remote = RemoteCase::start();
    // A wrapper around the real ssh turns the newer options into unknown ones.
    let older = format!(
        "#!/bin/bash\nset -- \"${{@/SessionType/Unheard}}\"\nset -- \"${{@/StdinNull/Unheard}}\"\n\
         exec {} \"${{@/ForkAfterAuthentication/Unheard}}\"\n",
        tools::require("ssh", "openssh-client").display()
    );
    remote.case.write("bin/ssh", older);
    remote
        .case
        .sh("chmod +x bin/ssh && bin/ssh -oStdinNull=no -V")
        .assert_status(255);
    let path = format!("{}/bin:/usr/bin:/bin", remote.case.dir().display());
    let mut dtool = remote.dtool(&["bash", "--host", "far", "docker ps"]);
    dtool.env("PATH", path).run().assert_status(0);
}

#[test]
fn a_fault_on_the_remote_host_is_named() {
    let remote = RemoteCase::start();
    let stopped = format!(
        "DOCKER_HOST={} docker system dial-stdio",
        missing_socket(&remote.case)
    );
    for (login, cause) in [
        ("PATH=/none docker", "Docker is not installed there"),
        (stopped.as_str(), "no Docker daemon answers there"),
        (
            "echo welcome; docker system dial-stdio",
            "prints text of its own",
        ),
    ] {
        remote.configure_server("far", &format!("ForceCommand {login}"));
        assert_one_line_error(&remote.on_far("docker ps"), &["far", cause]);
    }
    remote.ssh.take_down("far");
    assert_one_line_error(&remote.on_far("docker ps"), &["cannot reach ssh://far"]);
}

#[test]
fn aliases_come_from_the_home_directory_and_its_includes() {
    let remote = RemoteCase::start();
    let include = format!("Include {}\nHost *.lan\n", remote.ssh.config());
    remote
        .case
        .write(remote.case.home().join(".ssh/config"), include);

    let hosts = remote.case.dtool(&["hosts"]).run();

    hosts.assert_has("local answers").assert_has("far answers");
    assert_eq!(hosts.text.lines().count(), 2, "{}", hosts.text);
}

#[test]
fn a_connection_is_opened_on_first_use_reused_and_reopened() {
    let remote = RemoteCase::start();
    let mut mcp = remote.mcp();
    mcp.request("resources/list", json!({}));
    assert_eq!(remote.ssh.connections("far"), 0);

    for _ in 0..20 {
        call_on("far", &mut mcp, "docker version").assert_ok();
    }
    // On a busy machine, a request can start before the previous one has freed its connection.
    let logins = remote.ssh.connections("far");
    assert!(logins <= 3, "{logins} logins");

    remote.ssh.cut("far");
    call_on("far", &mut mcp, "docker version").assert_ok();
    assert!(remote.ssh.connections("far") > logins);
}

#[test]
fn many_calls_at_once_share_a_few_logins() {
    let remote = RemoteCase::start();
    let mut mcp = remote.mcp();
    let version = json!({"command": "docker version", "host": "far"});

    let calls = [(); 50].map(|()| mcp.send_call("docker_bash", version.clone()));

    for call in calls {
        mcp.wait(call).assert_ok();
    }
    let logins = remote.ssh.connections("far");
    assert!(logins < 25, "{logins} logins");
}

#[test]
fn a_change_that_is_cut_off_is_reported_as_unknown_and_not_sent_again() {
    let remote = RemoteCase::start();
    remote.case.write_policy(TRUST_FAR);
    let script = "trap 'echo signalled' TERM; echo ready; while :; do sleep 0.2; done";
    let slow = remote.case.container("slow", "", script);
    let log = || remote.case.docker(&format!("logs {slow}"));
    wait_until("the trap is set", || log().contains("ready"));
    let mut mcp = remote.mcp();
    let stop = json!({"command": format!("docker stop -t 600 {slow}"), "host": "far"});
    let call = mcp.send_call("docker_bash", stop);
    wait_until("the stop has arrived", || log().contains("signalled"));

    remote.ssh.cut("far");

    mcp.wait(call).assert_error().assert_has("outcome unknown");
    call_on("far", &mut mcp, "docker version").assert_ok();
    assert_eq!(log().matches("signalled").count(), 1);
}

#[test]
fn an_exec_that_is_cut_off_is_not_taken_for_a_success() {
    let remote = RemoteCase::start();
    let app = remote.case.container("app", "", "sleep 600");
    remote
        .case
        .write_policy(&format!("{TRUST_FAR}[exec]\ncontainers = [\"{app}\"]"));
    let runs = || {
        remote
            .case
            .try_docker(&format!("exec {app} cat /runs"))
            .stdout
    };
    let mut mcp = remote.mcp();
    let line = format!("docker exec {app} sh -c 'echo run >>/runs; sleep 600'");
    let call = mcp.send_call("docker_bash", json!({"command": line, "host": "far"}));
    wait_until("the exec has begun", || runs() == "run\n");

    remote.ssh.cut("far");

    mcp.wait(call).assert_error().assert_has("outcome unknown");
    assert_eq!(runs(), "run\n");
}

#[test]
fn no_ssh_outlives_dtool() {
    let remote = RemoteCase::start();
    let master = Path::new(remote.ssh.config()).with_file_name("master");
    remote.configure_client(&format!(
        "ControlMaster auto\nControlPersist 200\nControlPath {}",
        master.display()
    ));
    remote
        .case
        .write_policy("version = 1\n[limits]\nfollow-seconds = 600");
    let quiet = remote.case.container("quiet", "", "sleep 600");
    let all_end = || wait_until("every ssh has ended", || remote.ssh_processes() == 0);

    remote.on_far("docker version").assert_status(0);
    assert!(!master.exists());
    all_end();

    for signal in [None, Some("-TERM"), Some("-KILL")] {
        let mut mcp = remote.mcp();
        let follow = json!({"command": format!("docker logs -f {quiet}"), "host": "far"});
        mcp.send_call("docker_bash", follow);
        call_on("far", &mut mcp, "docker version").assert_ok();
        assert!(remote.ssh_processes() > 0);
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
