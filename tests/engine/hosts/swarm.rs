//! Swarm commands, on a real swarm of one node.

use std::sync::OnceLock;

use crate::support::{BUSYBOX, Case, Lab, wait_until, yes};

fn swarm() -> Case {
    static SWARM: OnceLock<Lab> = OnceLock::new();
    let start = || {
        let lab = Lab::private();
        lab.case().docker("swarm init --advertise-addr 127.0.0.1");
        lab
    };
    SWARM.get_or_init(start).case()
}

/// Creates a service and waits until one of its tasks is in `state`.
fn service(case: &Case, role: &str, flags: &str, script: &str, state: &str) -> String {
    let name = case.name(role);
    case.docker(&format!(
        "service create -d --no-resolve-image --stop-grace-period 0s --name {name} {flags} {BUSYBOX} sh -c '{script}'"
    ));
    wait_for_task(case, &name, state);
    name
}

fn wait_for_task(case: &Case, service: &str, state: &str) {
    let states = format!("service ps {service} --format {{{{.CurrentState}}}}{{{{.Error}}}}");
    wait_until(&format!("a task of {service} is {state}"), || {
        case.docker(&states).contains(state)
    });
}

#[test]
#[ignore = "needs a throwaway engine"]
fn the_views_are_terse_and_masked() {
    let case = swarm();
    let script = "echo key $API_TOKEN; sleep 600";
    let web = service(&case, "web", "-e API_TOKEN=k8Zq41xPw7Lm", script, "Running");
    wait_until("it has logged", || {
        case.docker(&format!("service logs {web}")).contains("key")
    });
    let text = |line: &str| {
        case.bash(&format!("docker {line}"))
            .assert_status(0)
            .text
            .clone()
    };

    assert_eq!(
        text(&format!("service ls -f name={web}")),
        format!("{web} {BUSYBOX} 1/1")
    );
    assert!(text("node ls").ends_with(" ready leader"));
    let task = text(&format!("service ps {web}"));
    assert!(
        task.starts_with(&format!("{web}.1 ")) && task.contains(" running "),
        "{task}"
    );
    for name in [
        web.clone(),
        format!("{web}.1"),
        text(&format!("service ps -q {web}")),
    ] {
        assert!(
            text(&format!("service logs {name}")).ends_with("key ***"),
            "{name}"
        );
    }
    for flags in ["", "--pretty", "-f '{{json .Spec}}'"] {
        let detail = text(&format!("service inspect {flags} {web}"));
        assert!(detail.contains("API_TOKEN=***"), "{detail}");
    }
    let typo = case.bash(&format!("docker service logs {web}b"));
    typo.assert_status(1)
        .assert_has(&format!("did you mean {web}?"));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn why_explains_each_failing_service_and_skips_finished_jobs() {
    let case = swarm();
    let once = "--restart-max-attempts 1 --restart-delay 1h";
    let crash = service(&case, "crash", once, "echo FATAL no db; exit 3", "Failed");
    let quits = service(&case, "quits", once, "echo nothing to do", "Complete");
    let stuck = service(
        &case,
        "stuck",
        "--constraint node.labels.gpu==1",
        "true",
        "no suitable",
    );
    let job = service(&case, "job", "--mode replicated-job", "true", "Complete");

    let why = |name: &str| case.bash(&format!("docker why {name}"));
    why(&crash)
        .assert_has("0/1 failed x1")
        .assert_has("exit (3)")
        .assert_has("FATAL no db");
    why(&quits)
        .assert_has("exited x1")
        .assert_has("nothing to do");
    why(&stuck)
        .assert_has("pending x1")
        .assert_has("no suitable node");
    why(&job).assert_has("job completed x1: nothing wrong");
    why("")
        .assert_has(&crash)
        .assert_has(&stuck)
        .assert_lacks(&job);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn scaling_and_removal_ask_and_report_the_result() {
    let case = swarm();
    let web = service(
        &case,
        "web",
        "--replicas-max-per-node 1",
        "sleep 600",
        "Running",
    );
    let replicas = || case.inspect(&web, "{{.Spec.Mode.Replicated.Replicas}}");
    let mut mcp = case.mcp();
    let mut approved = |line: &str| mcp.bash_answering(line, |_| yes());

    case.bash(&format!("docker service scale {web}=0"))
        .assert_status(77);
    case.bash(&format!("docker service rm {web}"))
        .assert_status(77);
    case.bash(&format!("docker service scale {web}=many"))
        .assert_status(1);
    assert_eq!(replicas(), "1");

    approved(&format!("docker service scale {web}=2"))
        .assert_error()
        .assert_has("no suitable node");
    let down = approved(&format!("docker service scale {web}=0"));
    assert!(
        down.assert_ok().questions[0]
            .message
            .contains("from 2 to 0")
    );
    assert_eq!(replicas(), "0");

    approved(&format!("docker service rm {web}")).assert_ok();
    assert!(!case.exists("service", &web));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_protected_service_cannot_be_scaled_down_or_removed() {
    let case = swarm();
    let stack = case.name("bank");
    let labels = format!("--container-label dtool.protect -l com.docker.stack.namespace={stack}");
    let db = service(&case, "db", &labels, "sleep 600", "Running");

    for line in [
        format!("service scale {db}=0"),
        format!("service rm {db}"),
        format!("stack rm {stack}"),
    ] {
        let reply = case.bash(&format!("docker {line}"));
        reply
            .assert_status(77)
            .assert_has("denied")
            .assert_has("protects");
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_stack_is_listed_and_removed_whole() {
    let case = swarm();
    // The name looks as random as a token, but must not be masked.
    let stack = case.name("x7kq2w9zj4");
    case.write("key", "k8Zq41xPw7Lm");
    let web =
        format!("image: '{BUSYBOX}', command: sleep 600, stop_grace_period: 0s, secrets: [key]");
    let file =
        format!("version: '3.8'\nservices: {{web: {{{web}}}}}\nsecrets: {{key: {{file: key}}}}");
    case.write("stack.yaml", file);
    case.docker(&format!(
        "stack deploy --resolve-image never -c stack.yaml {stack}"
    ));
    wait_for_task(&case, &format!("{stack}_web"), "Running");
    let run = |line: &str| case.bash(&format!("docker stack {line}"));

    run("ls").assert_has(&format!("{stack} 1 service"));
    run(&format!("services {stack}")).assert_has(&format!("{stack}_web {BUSYBOX} 1/1"));
    run(&format!("ps {stack}")).assert_has(&format!("{stack}_web.1 "));
    run("ps no-such")
        .assert_status(1)
        .assert_has("docker stack ls");

    let removal = case
        .mcp()
        .bash_answering(&format!("docker stack rm {stack}"), |_| yes());
    let shown = &removal.assert_ok().questions[0].message;
    for part in ["web", "key", "default"] {
        assert!(shown.contains(&format!("{stack}_{part}")), "{shown}");
    }
    assert!(!case.exists("service", &format!("{stack}_web")));
    assert!(!case.exists("secret", &format!("{stack}_key")));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn an_engine_outside_a_swarm_says_so() {
    let reply = super::remote_case::second_lab()
        .case()
        .bash("docker service ls");
    reply.assert_status(1).assert_has("not a swarm manager");
}
