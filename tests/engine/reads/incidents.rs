//! `docker why` on real software: one incident for each kind of evidence, and the limits on how
//! evidence is collected. The benchmark scores all of the incidents.

use crate::support::incidents::{Incident, run_in_pid_namespace};
use crate::support::tokens::Tokens;
use crate::support::{BUSYBOX, Case, Lab, Reply, real, wait_until};

/// Returns a `docker why` for the project's containers only, since other tests share the engine.
fn why_project(case: &Case) -> String {
    let names = case.docker("compose ps -a --format {{.Name}}");
    format!("docker why {}", names.replace('\n', " "))
}

fn assert_diagnosed(name: &str) -> (Case, Reply) {
    let case = Lab::real().case();
    let incident = Incident::named(name);
    incident.stage(&case, &case.name("app"));
    let answer = case.bash(&why_project(&case));
    let text = &answer.assert_status(0).text;
    let reports_no_fault = !text.contains("\nnext: ") && text.contains("nothing wrong");
    assert!(
        reports_no_fault == incident.healthy && incident.is_named_in(text),
        "{text}"
    );
    (case, answer)
}

macro_rules! incidents {
    ($($name:ident)*) => {
        mod staged {$(
            #[test]
            #[ignore = "needs a throwaway engine"]
            fn $name() {
                super::assert_diagnosed(&stringify!($name).replace('_', "-"));
            }
        )*}
    };
}

incidents! {
    crlf_entry mount_hides_app volume_not_writable tmpfs_full
    pids_limit descriptors_run_out
    db_localhost dials_host_port probe_on_old_port shared_network_lost nginx_dead_upstream
    stale_image env_edit_only_restarted mounted_file_replaced variable_left_blank
    ok_retried_then_connected ok_harmless_error ok_stray_404s
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_chain_of_failures_is_one_short_incident_that_shows_no_password() {
    let (case, _) = assert_diagnosed("stale-db-password");
    let answer = case.bash(&format!("docker why {}", case.name("app-web-1")));
    let text = answer.text.replace(&case.name("app"), "shop");
    assert!(
        text.starts_with("shop-db-1 up") && text.contains("\naffected: shop-web-1"),
        "{text}"
    );
    assert!(Tokens::of(&text).o200k <= 150, "{text}");
    answer.assert_lacks("Otter").assert_lacks("Heron");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_failed_up_gives_the_diagnosis_of_why() {
    let case = Lab::real().case();
    case.write("start.sh", "#!/bin/sh\r\nexec sleep 600\r\n");
    case.sh("chmod +x start.sh");
    let service = format!(
        "image: {}, entrypoint: /start.sh, volumes: [./start.sh:/start.sh:ro]",
        real::DEBIAN
    );
    case.write("compose.yaml", format!("services:\n  web: {{{service}}}\n"));
    let cause = "/start.sh has CRLF line ends";
    case.bash("docker compose up -d")
        .assert_status(1)
        .assert_has(cause);
    case.bash(&why_project(&case)).assert_has(cause);

    let script = case.write("plain.sh", "#!/bin/sh\n");
    let run = format!(
        "docker run -d --name {} -v {}:/plain.sh:ro {BUSYBOX} /plain.sh",
        case.name("solo"),
        script.display()
    );
    case.bash(&run)
        .assert_status(126)
        .assert_has("/plain.sh is not executable");
}

/// Starts a server that listens on loopback behind a published port.
///
/// Returns the case and the `docker why` command for the server.
fn on_loopback(prelude: &str) -> (Case, String) {
    let case = Lab::shared().case();
    let command = format!("[sh, -c, '{prelude} exec httpd -f -p 127.0.0.1:80']");
    let service =
        format!("image: {BUSYBOX}, command: {command}, ports: ['80'], stop_grace_period: 0s");
    case.write("compose.yaml", format!("services:\n  web: {{{service}}}\n"));
    case.docker("compose up -d");
    let web = case.name("app-web-1");
    wait_until("it listens", || {
        case.docker(&format!("exec {web} netstat -ltn"))
            .contains(":80")
    });
    (case, format!("docker why {web}"))
}

#[test]
#[ignore = "needs a throwaway engine"]
fn without_the_hosts_proc_ports_are_checked_only_if_exec_needs_no_approval() {
    let (case, why) = on_loopback("");
    run_in_pid_namespace(&case, &why).assert_has("loopback only");
    for policy in ["[exec]\nlook = false", "[verbs]\ndeny = ['exec']"] {
        case.write_policy(&format!("version = 1\n{policy}\n"));
        run_in_pid_namespace(&case, &why)
            .assert_status(0)
            .assert_has("no fault found")
            .assert_has("not checked in")
            .assert_has("ports")
            .assert_lacks("nothing wrong");
        case.bash(&why).assert_has("loopback only");
    }
    assert!(!case.state_dir().join("audit.jsonl").exists());
}

#[test]
#[ignore = "needs a throwaway engine"]
fn without_programs_it_says_what_it_could_not_check() {
    let (case, why) = on_loopback("rm /bin/cat /bin/sh;");
    case.bash(&why).assert_has("loopback only");
    run_in_pid_namespace(&case, &why)
        .assert_has("no fault found")
        .assert_has("ports, since");
}

#[test]
fn a_log_that_the_policy_denies_is_not_shown() {
    let case = Lab::shared().case();
    let job = case.exited_container("job", "", "echo Error: private matters; exit 1");
    case.write_policy("version = 1\n[verbs]\ndeny = ['logs']\n");
    case.bash(&format!("docker why {job}"))
        .assert_has("exit 1")
        .assert_has("the log, which the policy does not allow")
        .assert_lacks("private matters");
}

#[test]
fn checking_a_bind_mount_does_not_recreate_its_deleted_source() {
    let case = Lab::shared().case();
    let source = case.write("data/x", "").parent().unwrap().to_owned();
    let job = case.exited_container(
        "job",
        &format!("-v {}:/data", source.display()),
        "cat /data/y",
    );
    case.bash(&format!("docker why {job}"))
        .assert_has("/data/y is missing from the bind mount");
    std::fs::remove_dir_all(&source).unwrap();
    case.bash(&format!("docker why {job}"))
        .assert_has("No such file")
        .assert_has("not checked in");
    assert!(!source.exists());
}

#[test]
fn a_running_project_is_compared_with_its_edited_files() {
    let case = Lab::shared().case();
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nWORKDIR /app\nCOPY src/ .\nCMD [\"sh\", \"run.sh\"]\n"),
    );
    case.write("src/run.sh", "exec sleep 600\n");
    let service =
        "build: ., stop_grace_period: 1s, environment: {MODE: '${MODE}', API_TOKEN: '${TOKEN}'}";
    let compose = format!("services:\n  web: {{{service}}}\n");
    case.write("compose.yaml", &compose);
    case.write(".env", "MODE=slow\nTOKEN=Zq81kkLm20xx\n");
    case.bash("docker compose up -d").assert_status(0);
    let why = format!("docker why {}", case.name("app-web-1"));

    case.write("compose.yaml", compose + "# Nothing that counts.\n");
    case.write("src/run.sh", "exec sleep 600\n");
    case.bash(&why).assert_has("nothing wrong");
    case.write(".env", "\u{feff}MODE=fast\r\n\r\nTOKEN=Yq81kkLm20xy\r\n");
    case.bash(&why)
        .assert_has("MODE is slow, not fast")
        .assert_has("API_TOKEN")
        .assert_lacks("81kk");
    case.write("src/run.sh", "exec sleep 900\n");
    case.bash(&why)
        .assert_has("src/run.sh was edited after the build")
        .assert_has("up -d --build web");
    case.write("compose.prod.yaml", "services: {}\n");
    case.bash(&why)
        .assert_has("no fault found")
        .assert_has("edited compose files");
}
