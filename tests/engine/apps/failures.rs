//! How dockerize reports an app that does not respond, or whose ports it cannot reach.

use serde_json::json;

use super::{default_name, dockerize, json_of, mcp, page, script_app, serve, web_app};
use crate::support::{BUSYBOX, Case, Lab, Reply, Run, SshHosts, tools, wait_until};

fn shorten_wait(case: &Case) {
    case.write_policy("version = 1\n[limits]\nwait-seconds = 2\n");
}

#[track_caller]
fn dockerize_failing(case: &Case) -> Reply {
    let reply = dockerize(case, &[".", "--json"]);
    let report = json_of(reply.assert_status(1));
    assert_eq!(
        (&report["status"], &report["url"]),
        (&json!("failed"), &json!(null))
    );
    reply
}

#[test]
fn a_failed_build_names_its_step_and_cause() {
    let case = Lab::shared().case();
    let step = "RUN echo \"error: no lib$((1+1))\" && seq 60 && exit 3";
    case.write("Dockerfile", format!("FROM {BUSYBOX}\n{step}\n"));
    dockerize_failing(&case)
        .assert_has("RUN echo")
        .assert_has("error: no lib2");
    assert!(!case.exists("container", &default_name(&case)));
}

#[test]
fn a_late_crash_shows_its_last_log_lines_masked() {
    let case = Lab::shared().case();
    script_app(
        &case,
        18701,
        "sleep 3; echo FATAL: cannot open postgres://u:hunter2pw@db/a; exit 4",
    );
    dockerize_failing(&case)
        .assert_has("FATAL: cannot open")
        .assert_has("exit 4")
        .assert_lacks("hunter2pw");
}

#[test]
fn a_server_that_exits_0_without_responding_has_failed() {
    let case = Lab::shared().case();
    script_app(&case, 18702, "true");
    dockerize_failing(&case)
        .assert_has("ended without answering")
        .assert_lacks("nothing wrong");
}

#[test]
fn a_loopback_listener_is_diagnosed_even_in_an_image_without_cat() {
    let case = Lab::shared().case();
    script_app(
        &case,
        18703,
        &format!("rm /bin/cat; {}", serve("127.0.0.1:18703")),
    );
    dockerize_failing(&case)
        .assert_has("loopback")
        .assert_has("0.0.0.0");
}

#[test]
fn a_wrong_port_is_diagnosed_and_the_right_one_works() {
    let case = Lab::shared().case();
    script_app(&case, 18704, &serve(18705));
    shorten_wait(&case);
    dockerize_failing(&case).assert_has("listens on port 18705, not 18704");
    case.write_policy("version = 1\n");
    let reply = dockerize(&case, &[".", "--port", "18705"]);
    assert_eq!(page(&case, &reply.assert_status(0).text), "hello");
}

#[test]
fn an_app_that_never_listens_times_out() {
    let case = Lab::shared().case();
    script_app(&case, 18706, "exec sleep 600");
    shorten_wait(&case);
    dockerize_failing(&case).assert_has("nothing listens on port 18706");
}

#[test]
fn a_server_error_is_not_a_success() {
    let case = Lab::shared().case();
    case.write(
        "answer",
        "read line; printf 'HTTP/1.1 500 Oops\\r\\n\\r\\n'; sleep 1",
    );
    script_app(&case, 18707, "exec nc -ll -p 18707 -e sh /www/answer");
    dockerize_failing(&case).assert_has("status 500");
}

#[test]
fn a_slow_start_is_waited_for() {
    let case = Lab::shared().case();
    script_app(&case, 18708, &format!("sleep 7; {}", serve(18708)));
    dockerize(&case, &["."])
        .assert_status(0)
        .assert_has("http://127.0.0.1:18708 answers 200");
}

#[test]
fn another_host_port_is_used_if_a_container_has_the_default_one() {
    let case = Lab::shared().case();
    let holder = case.container("holder", "-p 18709:80", "sleep 600");
    web_app(&case, 18709);
    let reply = dockerize(&case, &["."]);
    reply.assert_status(0).assert_has("port 18709 was taken");
    assert_eq!(page(&case, &reply.text), "hello");
    let answer = reply.text.lines().find(|line| line.starts_with("http://"));
    dockerize(&case, &["."]).assert_has(answer.unwrap());
    assert_eq!(case.inspect(&holder, "{{.State.Status}}"), "running");
}

#[test]
fn another_programs_page_is_not_taken_for_the_apps() {
    let case = Lab::shared().case();
    case.write(case.home().join("index.html"), "someone else");
    let mut other = case.inside(tools::busybox());
    let _other = other
        .args(["httpd", "-f", "-p", "127.0.0.1:18710", "-h"])
        .arg(case.home())
        .background();
    wait_until("the other program answers", || {
        let mut curl = case.inside("curl");
        curl.args(["--noproxy", "*", "127.0.0.1:18710"])
            .run()
            .status
            == 0
    });
    web_app(&case, 18710);
    let reply = dockerize(&case, &["."]);
    assert_eq!(page(&case, &reply.assert_status(0).text), "hello");
}

#[test]
fn a_port_inherited_from_the_base_image_beats_a_guess() {
    let case = Lab::shared().case();
    web_app(&case, 18711);
    let base = case.name("base");
    case.docker(&format!("build -t {base} ."));
    case.write("Dockerfile", format!("FROM {base}\nLABEL own=1\n"));
    dockerize(&case, &["."])
        .assert_status(0)
        .assert_has(":18711 answers 200");
}

#[test]
fn a_worker_without_a_port_is_reported_as_started_with_no_url() {
    let case = Lab::shared().case();
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nCMD [\"sleep\", \"600\"]\n"),
    );
    let report = json_of(dockerize(&case, &[".", "--json"]).assert_status(0));
    assert_eq!(
        (&report["status"], &report["url"]),
        (&json!("started"), &json!(null))
    );
}

#[test]
fn a_failure_is_an_error_over_mcp() {
    let case = Lab::shared().case();
    script_app(&case, 18712, "echo Error: no config; exit 1");
    let answer = mcp(&case).call("dockerize", json!({"appPath": case.dir()}));
    answer.assert_error().assert_has("Error: no config");
}

/// Runs dtool in an empty network namespace, as if in a container that has the engine's socket.
fn from_another_network(case: &Case) -> Reply {
    // If dtool waited for this limit, the test would time out.
    case.write_policy("version = 1\n[limits]\nwait-seconds = 600\n");
    let mut unshare = case.command("unshare");
    unshare
        .arg("--net")
        .arg(tools::dtool())
        .args(["dockerize", ".", "--json"])
        .run()
}

#[test]
#[ignore = "needs a throwaway engine"]
fn an_unreachable_port_is_checked_inside_the_container_and_gets_no_url() {
    let case = Lab::shared().case();
    web_app(&case, 18713);
    let reply = from_another_network(&case);
    reply
        .assert_status(0)
        .assert_has("answers 200 inside")
        .assert_has("cannot be reached from here");
    assert_eq!(json_of(&reply)["url"], json!(null));
    reply.assert_lacks("http://");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn an_unreachable_port_in_an_image_without_a_shell_is_unverified() {
    let case = Lab::shared().case();
    script_app(&case, 18714, &format!("rm /bin/sh; {}", serve(18714)));
    let reply = from_another_network(&case);
    reply
        .assert_status(1)
        .assert_has("no page was fetched")
        .assert_lacks("http://");
    assert_eq!(json_of(&reply)["status"], "unverified");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_loopback_listener_is_diagnosed_even_if_the_port_is_unreachable() {
    let case = Lab::shared().case();
    script_app(&case, 18715, &serve("127.0.0.1:18715"));
    from_another_network(&case)
        .assert_status(1)
        .assert_has("loopback");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn on_a_remote_engine_no_url_is_given() {
    let case = Lab::shared().case();
    let ssh = SshHosts::start(&[("far", case.lab())]);
    web_app(&case, 18716);
    case.write_policy(
        "version = 1\n[hosts]\ntrusted = [\"local\"]\n[limits]\nwait-seconds = 600\n",
    );
    let mut dtool = case.dtool(&["dockerize", ".", "--ssh-config", ssh.config()]);
    let reply = dtool.env("DOCKER_HOST", "ssh://far").run();
    reply
        .assert_status(0)
        .assert_has("answers 200 inside")
        .assert_has("127.0.0.1:18716")
        .assert_lacks("http://");
}
