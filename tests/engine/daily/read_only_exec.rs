//! Read-only programs need no approval in the containers of the current project, and one approval
//! in any other container.

use super::{
    IDLE, assert_asks, confirm_exec, replica, run_approved, run_without_approval, write_services,
};
use crate::support::{BUSYBOX, Case, Lab};

/// Under its policy a write asks, which shows what dtool takes for one.
fn project() -> Case {
    let case = Lab::shared().case();
    confirm_exec(&case);
    case.write("token.txt", "FAKEsecretQ83kd02\n");
    let web = format!(
        "image: '{BUSYBOX}', command: httpd -f -h /etc, init: true, networks: [default], secrets: [token], \
         environment: {{API_TOKEN: FAKEtok3nZx81Lq, MODE: dev}}"
    );
    let peer = format!("{IDLE}, networks: [default]");
    write_services(
        &case,
        &[("web", &web), ("peer", &peer)],
        "secrets: {token: {file: token.txt}}",
    );
    case.docker("compose up -d");
    case
}

#[test]
fn reads_in_the_current_project_need_no_approval_and_are_masked() {
    let case = project();
    let mut mcp = case.mcp();
    for start in [
        format!("docker exec {}", replica(&case, "web")),
        "docker compose exec web".into(),
        "docker compose run --rm --no-deps web".into(),
    ] {
        let mut read =
            |program: &str| run_without_approval(&mut mcp, &format!("{start} {program}"));
        read("env").assert_has("MODE=dev").assert_lacks("FAKE");
        read("sh -c 'cd /etc && grep -c . hosts | wc -l; echo $API_TOKEN'").assert_lacks("FAKE");
        for (program, reason) in [
            ("find /tmp -name x -delete", "change"),
            ("env touch /made", "change"),
            ("sh -c 'cat /etc/hosts > /made'", "change"),
            ("sh -c 'echo $(touch /made)'", "change"),
            ("wget -q --post-data x -O- http://localhost/", "change"),
            ("wget -q http://localhost/hosts", "change"),
            ("wget -qO- http://elsewhere.invalid/", "elsewhere.invalid"),
            ("cat /run/secrets/token", "secret"),
            ("grep -r . /run", "secret"),
            ("sh -c 'cd /run/secrets; head *'", "secret"),
            ("cat /root/.ssh/id_ed25519", "secret"),
            ("sh -c 'printenv API_TOKEN | cut -c3-'", "secret"),
        ] {
            assert_asks(&mut mcp, &format!("{start} {program}"), reason);
        }
    }
    run_without_approval(
        &mut mcp,
        "docker compose exec web wget -qO- 127.0.0.1/hosts",
    )
    .assert_has("localhost");
    run_without_approval(
        &mut mcp,
        "docker compose exec peer wget -qO- http://web/hosts",
    )
    .assert_has("localhost");
}

#[test]
fn one_approval_covers_only_reads_and_only_in_that_container() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| case.container(role, "--network none", "sleep 600"));
    let mut mcp = case.mcp();
    assert_asks(
        &mut mcp,
        &format!("docker exec {web} cat /etc/hosts"),
        "outside the current project",
    );
    run_approved(&mut mcp, &format!("docker exec {web} cat /etc/hosts"));
    case.bash(&format!("docker exec {web} env"))
        .assert_status(0)
        .assert_has("PATH=");
    assert_asks(
        &mut mcp,
        &format!("docker exec {web} touch /made"),
        "change",
    );
    assert_asks(
        &mut mcp,
        &format!("docker exec {web} cat /run/secrets/key"),
        "secret",
    );
    assert_asks(
        &mut mcp,
        &format!("docker exec {db} env"),
        "outside the current project",
    );

    case.docker(&format!("rm -f {web}"));
    case.container("web", "--network none", "sleep 600");
    assert_asks(
        &mut mcp,
        &format!("docker exec {web} env"),
        "outside the current project",
    );
}

#[test]
fn a_project_in_another_directory_is_not_the_current_project() {
    let case = Lab::shared().case();
    write_services(&case, &[("web", IDLE)], "");
    case.docker("compose up -d");
    let line = format!("docker exec {} env", replica(&case, "web"));
    case.bash(&line).assert_status(0);
    let elsewhere = case.write(case.home().join("other/README"), "");
    case.in_dir(elsewhere.parent().unwrap())
        .bash(&line)
        .assert_status(77);
}

#[test]
fn the_exec_settings_of_the_policy_override_the_defaults() {
    let case = Lab::shared().case();
    write_services(&case, &[("web", IDLE)], "");
    case.docker("compose up -d");
    let status = |policy: &str, program: &str| {
        case.write_policy(&format!("version = 1\n{policy}"));
        case.bash(&format!("docker compose exec web {program}"))
            .status
    };
    let only_these = "[exec]\nprograms = ['ls', 'touch']";
    assert_eq!(status(only_these, "ls"), 0);
    assert_eq!(status(only_these, "touch /made"), 0);
    assert_eq!(status(only_these, "env"), 77);
    assert_eq!(status("[exec]\nprograms = []", "ls"), 77);
    assert_eq!(status("[exec]\nprograms = []\nlook = true", "env"), 0);
    assert_eq!(status("[verbs]\ndeny = ['compose exec']", "env"), 77);
    assert_eq!(status("[exec]\ncontainers = ['*-web-1']", "rm -r /made"), 0);
}
