//! A second run of dockerize replaces the app's own container, and nothing else.

use serde_json::json;

use super::{default_name, dockerfile, dockerize, json_of, mcp, page, serve, web_app};
use crate::support::{Case, Lab, Mcp, Run, wait_until, yes};

#[track_caller]
fn first_run(case: &Case) -> String {
    let report = json_of(dockerize(case, &[".", "--json"]).assert_status(0));
    assert_eq!(report["image"], default_name(case));
    report["container_id"].as_str().unwrap().into()
}

#[test]
fn a_container_without_data_is_replaced_without_approval_on_the_same_port() {
    let case = Lab::shared().case();
    web_app(&case, 18721);
    let old = first_run(&case);
    case.docker(&format!(
        "exec {old} sh -c 'mkdir /www/.next; touch /www/.next/page'"
    ));
    case.write("index.html", "changed");
    let reply = dockerize(&case, &["."]);
    reply
        .assert_status(0)
        .assert_has("http://127.0.0.1:18721 ")
        .assert_lacks("wrote");
    assert_eq!(page(&case, &reply.text), "changed");
    assert!(!case.exists("container", &old));
    let audit = case.dtool(&["audit"]).run();
    audit
        .assert_has("docker build")
        .assert_has("docker rm")
        .assert_has("docker run");
}

#[test]
fn a_container_with_data_is_replaced_only_with_approval() {
    let case = Lab::shared().case();
    web_app(&case, 18722);
    let old = first_run(&case);
    case.docker(&format!("exec {old} sh -c 'echo row > /www/orders.db'"));
    dockerize(&case, &["."])
        .assert_status(77)
        .assert_has("orders.db");
    assert_eq!(case.inspect(&old, "{{.State.Status}}"), "running");

    let answer = mcp(&case).call_answering("dockerize", json!({"appPath": case.dir()}), |_| yes());
    answer.assert_has("[undo: docker undo");
    answer.assert_ok().assert_has("answers 200");
    assert_eq!(answer.questions.len(), 1);
    assert!(answer.questions[0].message.contains("orders.db"));
    assert!(!case.exists("container", &old));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_retry_on_another_port_still_says_how_to_restore_the_old_container() {
    let case = Lab::shared().case();
    web_app(&case, 18727);
    let old = first_run(&case);
    case.docker(&format!("exec {old} sh -c 'echo row > /www/orders.db'"));
    case.docker(&format!("kill {old}"));
    case.docker(&format!("wait {old}"));
    let listener = case.container("listener", "--network host", "exec httpd -f -p 18727");
    wait_until("the port is taken", || {
        case.docker(&format!("exec {listener} netstat -ltn"))
            .contains(":18727")
    });

    // Outside the engine's network namespace, dtool finds the port busy only by trying it.
    let mut outside = Mcp::start(case.dtool(&["mcp"]));
    let answer = outside.call_answering("dockerize", json!({"appPath": case.dir()}), |_| yes());
    answer.assert_ok().assert_has("[undo: docker undo 1]");
    let audit = case.dtool(&["audit"]).run();
    audit.assert_has("-p 127.0.0.1::18727");
}

#[test]
fn an_anonymous_volume_counts_as_data() {
    let case = Lab::shared().case();
    web_app(&case, 18723);
    case.write(
        "Dockerfile",
        dockerfile(18723, &serve(18723)) + "VOLUME /data\n",
    );
    let old = first_run(&case);
    dockerize(&case, &["."])
        .assert_status(77)
        .assert_has("volume");
    assert!(case.exists("container", &old));
}

#[test]
fn a_failed_build_or_a_forbidden_run_leaves_the_old_one_running() {
    let case = Lab::shared().case();
    web_app(&case, 18724);
    let old = first_run(&case);
    case.write("Dockerfile", dockerfile(18724, "true") + "RUN false\n");
    dockerize(&case, &["."]).assert_status(1);
    web_app(&case, 18724);
    case.write_policy("version = 1\n[verbs]\ndeny = [\"run\"]\n");
    dockerize(&case, &["."]).assert_status(77);
    assert_eq!(case.inspect(&old, "{{.State.Status}}"), "running");
}

#[test]
fn someone_elses_container_keeps_its_name() {
    let case = Lab::shared().case();
    let other = case.container("other", "", "sleep 600");
    web_app(&case, 18725);
    dockerize(&case, &[".", "--name", &other])
        .assert_status(1)
        .assert_has("pick another name");
    assert_eq!(case.inspect(&other, "{{.State.Status}}"), "running");
}

#[test]
fn two_apps_in_directories_of_one_name_run_side_by_side() {
    let case = Lab::shared().case();
    let answers = ["a", "b", "b"].map(|parent| {
        let directory = format!("{parent}/{}", case.name("api"));
        case.write(format!("{directory}/index.html"), parent);
        case.write(
            format!("{directory}/Dockerfile"),
            dockerfile(18726, &serve(18726)),
        );
        dockerize(&case, &[&directory])
            .assert_status(0)
            .text
            .clone()
    });
    assert_eq!(page(&case, &answers[0]), "a");
    assert_eq!(page(&case, &answers[2]), "b");
    let containers = case.docker(&format!("ps -aq -f name={}", case.name("api")));
    assert_eq!(containers.lines().count(), 2);
}
