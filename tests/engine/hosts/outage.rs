//! The engine restarts or hangs while the MCP server is running.

use serde_json::json;

use crate::support::{Lab, wait_until};

#[test]
#[ignore = "needs a throwaway engine"]
fn the_server_outlives_a_restart_of_the_engine() {
    let case = Lab::private().case();
    let web = case.container("web", "", "sleep 600");
    case.write_policy(&format!("version = 1\n[exec]\ncontainers = [\"{web}\"]"));
    let mut mcp = case.mcp();
    let exec = mcp.send_bash(&format!(
        "docker exec {web} sh -c 'touch /begun; sleep 600'"
    ));
    wait_until("the exec has begun", || {
        case.try_docker(&format!("exec {web} ls /begun")).status == 0
    });

    case.lab().stop();
    mcp.wait(exec).assert_error();
    mcp.bash("docker ps")
        .assert_error()
        .assert_has("no Docker daemon answers");

    case.lab().start();
    mcp.bash(&format!("docker start {web}")).assert_ok();
    mcp.bash("docker ps").assert_ok().assert_has(&web);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_hung_engine_fails_its_calls_and_blocks_no_others() {
    let case = Lab::private().case();
    let web = case.container("web", "", "sleep 600");
    let mut mcp = case.mcp();
    mcp.bash("docker ps").assert_ok();

    case.lab().pause();
    let calls = ["docker ps".into(), format!("docker stop {web}")].map(|line| mcp.send_bash(&line));
    mcp.request("tools/list", json!({}));
    mcp.bash("echo alive").assert_has("alive");
    for call in calls {
        mcp.wait(call).assert_error().assert_has("gave no answer");
    }

    case.lab().resume();
    mcp.bash("docker ps").assert_ok().assert_has(&web);
    assert_eq!(case.inspect(&web, "{{.State.Running}}"), "true");
}
