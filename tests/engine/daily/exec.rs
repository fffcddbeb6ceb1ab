//! `exec`: what runs at once, what asks, and what comes back.

use super::{allow_exec, always, approved, asks, unasked};
use crate::support::Lab;

#[test]
fn programs_that_only_look_run_at_once_and_others_ask_until_always() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| case.container(role, "--network none", "sleep 600"));
    let mut mcp = case.mcp();
    unasked(&mut mcp, &format!("docker exec -it {web} ls -la /")).assert_has("bin");
    unasked(
        &mut mcp,
        &format!("docker exec {web} ps && docker exec {web} id"),
    )
    .assert_has("uid=0");
    asks(
        &mut mcp,
        &format!("docker exec -e PATH=/tmp {web} ls"),
        "can read or change",
    );

    let read = format!("docker exec {web} rev /etc/hosts");
    approved(&mut mcp, &read).assert_has("tsohlacol");
    // A plain yes holds once.
    always(&mut mcp, &read);
    unasked(&mut mcp, &format!("docker exec {web} touch /made"));
    asks(&mut mcp, &format!("docker exec {db} touch /made"), "touch");
    unasked(&mut case.mcp(), &read);

    case.docker(&format!("rm -f {web}"));
    case.container("web", "--network none", "sleep 600");
    asks(&mut mcp, &read, "rev");
}

#[test]
fn the_policy_allows_exec_by_name_or_label() {
    let case = Lab::shared().case();
    let named = case.container("dev-1", "--network none", "sleep 600");
    let labelled = case.container("tool", "--network none -l scratch=yes", "sleep 600");
    let other = case.container("db", "--network none -l scratch=no", "sleep 600");
    case.write_policy("version = 1\n[exec]\ncontainers = ['*-dev-?']\nlabels = ['scratch=yes']");
    let mut mcp = case.mcp();
    unasked(
        &mut mcp,
        &format!("docker exec {named} touch /a; docker exec {labelled} touch /a"),
    );
    asks(&mut mcp, &format!("docker exec {other} touch /a"), "touch");
    asks(
        &mut mcp,
        &format!("docker exec --privileged {named} ls"),
        "privileges",
    );
}

#[test]
fn both_streams_and_the_status_come_back_within_bounds() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    allow_exec(&case, "");
    let mut mcp = case.mcp();
    let answer = mcp.bash(&format!(
        "docker exec {web} sh -c 'echo a; echo b >&2; exit 3'"
    ));
    assert_eq!(answer.assert_error().text.trim(), "a\nb\nexit 3");

    let long = unasked(&mut mcp, &format!("docker exec {web} seq 50000"));
    assert!(long.text.len() <= 8192 && long.text.lines().count() <= 200);
    long.assert_has("1\n2\n")
        .assert_has("\n50000")
        .assert_has("sed -n");

    unasked(&mut mcp, &format!("docker exec -it {web} sh")).assert_has("no terminal");
    unasked(&mut mcp, &format!("docker exec -d {web} sleep 5")).assert_has("background");
    case.docker(&format!("kill {web}"));
    mcp.bash(&format!("docker exec {web} ls"))
        .assert_error()
        .assert_has("not running");
}

#[test]
fn binary_data_is_counted_and_not_shown() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    allow_exec(&case, "");
    let mut mcp = case.mcp();
    let script = "sh -c 'echo start; head -c 3000000 /dev/zero; echo; echo all is done'";
    for line in [
        format!("docker exec {web} {script}"),
        super::run("--rm", script),
    ] {
        let answer = unasked(&mut mcp, &line);
        assert_eq!(
            answer.text.trim(),
            "start\n[3000001 bytes of binary data]\nall is done"
        );
    }
    let packed = format!("docker exec {web} gzip -c /bin/busybox");
    let answer = unasked(&mut mcp, &packed);
    assert!(answer.assert_has("binary data").text.len() <= 8192);
    assert!(
        !answer
            .text
            .contains(|c: char| c.is_control() && c != '\n' && c != '\t')
    );

    let count = format!("docker exec {web} head -c 50000 /bin/busybox | wc -c");
    assert_eq!(unasked(&mut mcp, &count).text.trim(), "50000");
}
