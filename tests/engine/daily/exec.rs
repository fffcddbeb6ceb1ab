//! `docker exec`: which programs need approval, and what output they return.

use super::{allow_exec, assert_asks, run_approved, run_approved_always, run_without_approval};
use crate::support::Lab;

#[test]
fn read_only_programs_need_no_approval_and_others_ask_until_the_user_answers_always() {
    let case = Lab::shared().case();
    let [web, db] = ["web", "db"].map(|role| case.container(role, "--network none", "sleep 600"));
    let mut mcp = case.mcp();
    run_without_approval(&mut mcp, &format!("docker exec -it {web} ls -la /")).assert_has("bin");
    run_without_approval(
        &mut mcp,
        &format!("docker exec {web} ps && docker exec {web} id"),
    )
    .assert_has("uid=0");
    assert_asks(
        &mut mcp,
        &format!("docker exec -e PATH=/tmp {web} ls"),
        "can read or change",
    );

    let read = format!("docker exec {web} rev /etc/hosts");
    run_approved(&mut mcp, &read).assert_has("tsohlacol");
    // The answer `yes` covers only one command.
    run_approved_always(&mut mcp, &read);
    run_without_approval(&mut mcp, &format!("docker exec {web} touch /made"));
    assert_asks(&mut mcp, &format!("docker exec {db} touch /made"), "touch");
    run_without_approval(&mut case.mcp(), &read);

    case.docker(&format!("rm -f {web}"));
    case.container("web", "--network none", "sleep 600");
    assert_asks(&mut mcp, &read, "rev");
}

#[test]
fn the_policy_allows_exec_by_name_or_label() {
    let case = Lab::shared().case();
    let named = case.container("dev-1", "--network none", "sleep 600");
    let labelled = case.container("tool", "--network none -l scratch=yes", "sleep 600");
    let other = case.container("db", "--network none -l scratch=no", "sleep 600");
    case.write_policy("version = 1\n[exec]\ncontainers = ['*-dev-?']\nlabels = ['scratch=yes']");
    let mut mcp = case.mcp();
    run_without_approval(
        &mut mcp,
        &format!("docker exec {named} touch /a; docker exec {labelled} touch /a"),
    );
    assert_asks(&mut mcp, &format!("docker exec {other} touch /a"), "touch");
    assert_asks(
        &mut mcp,
        &format!("docker exec --privileged {named} ls"),
        "privileges",
    );
}

#[test]
fn both_streams_and_the_status_are_returned_within_the_size_limits() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    allow_exec(&case, "");
    let mut mcp = case.mcp();
    let answer = mcp.bash(&format!(
        "docker exec {web} sh -c 'echo a; echo b >&2; exit 3'"
    ));
    assert_eq!(answer.assert_error().text.trim(), "a\nb\nexit 3");

    let long = run_without_approval(&mut mcp, &format!("docker exec {web} seq 50000"));
    assert!(long.text.len() <= 8192 && long.text.lines().count() <= 200);
    long.assert_has("1\n2\n")
        .assert_has("\n50000")
        .assert_has("sed -n");

    run_without_approval(&mut mcp, &format!("docker exec -it {web} sh")).assert_has("no terminal");
    run_without_approval(&mut mcp, &format!("docker exec -d {web} sleep 5"))
        .assert_has("background");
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
        super::docker_run("--rm", script),
    ] {
        let answer = run_without_approval(&mut mcp, &line);
        assert_eq!(
            answer.text.trim(),
            "start\n[3000001 bytes of binary data]\nall is done"
        );
    }
    let packed = format!("docker exec {web} gzip -c /bin/busybox");
    let answer = run_without_approval(&mut mcp, &packed);
    assert!(answer.assert_has("binary data").text.len() <= 8192);
    assert!(
        !answer
            .text
            .contains(|c: char| c.is_control() && c != '\n' && c != '\t')
    );

    let count = format!("docker exec {web} head -c 50000 /bin/busybox | wc -c");
    assert_eq!(run_without_approval(&mut mcp, &count).text.trim(), "50000");
}
