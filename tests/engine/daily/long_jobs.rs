//! The output of long jobs is not lost: `docker output` returns the result of a program that
//! outlasts the wait, and a truncated test run still shows its failures.

use std::fs;

use super::{IDLE, allow_exec, replica, write_services};
use crate::support::real::PYTHON;
use crate::support::{BUSYBOX, Case, Lab, wait_until};

/// A program that ends when the test creates the file `open`, so that nothing depends on timing.
const JOB: &str = "sh -c 'echo begun; until [ -e /gate/open ]; do sleep 0.1; done; echo ended $API_TOKEN; exit 3'";

fn project() -> Case {
    let case = Lab::shared().case();
    let web =
        format!("{IDLE}, volumes: ['.:/gate:ro'], environment: {{API_TOKEN: FAKEtok3nZx81Lq}}");
    write_services(&case, &[("web", &web)], "");
    case.docker("compose up -d");
    allow_exec(&case, "[limits]\nwait-seconds = 2");
    case
}

/// Returns the `docker output ID` command that an answer suggests.
#[track_caller]
fn output_command(answer: &str) -> String {
    let (_, rest) = answer.split_once("docker output ").expect(answer);
    format!("docker output {}", &rest[..8])
}

#[test]
fn docker_output_waits_for_the_end_and_gives_the_true_status() {
    let case = project();
    let mut mcp = case.mcp();
    let lines = [
        format!("docker exec {} {JOB}", replica(&case, "web")),
        format!("docker compose run --rm web {JOB}"),
        format!(
            "docker run --rm --network none -v {}:/gate:ro {BUSYBOX} {JOB}",
            case.dir().display()
        ),
    ];
    let mut output_commands: Vec<_> = lines
        .iter()
        .map(|line| output_command(&mcp.bash(line).assert_error().text))
        .collect();
    // `dtool bash` exits long before its program does.
    let from_cli = case.bash(&format!("docker compose exec web {JOB}"));
    output_commands.push(output_command(&from_cli.assert_status(124).text));
    case.bash(&output_commands[0])
        .assert_status(124)
        .assert_has("still")
        .assert_lacks("ended");

    case.write("open", "");
    for line in &output_commands {
        wait_until("the program has ended", || case.bash(line).status != 124);
        case.bash(line)
            .assert_status(3)
            .assert_has("begun\nended")
            .assert_lacks("FAKE");
    }
    mcp.bash(&output_commands[0])
        .assert_error()
        .assert_has("exit 3");
}

#[test]
fn a_long_dump_is_written_when_it_ends_and_never_partially() {
    let case = project();
    let mut mcp = case.mcp();
    let file = case.dir().join("dump.sql");
    let dump = format!(
        "docker compose exec -T web {} > dump.sql",
        JOB.replace("exit 3", "true")
    );
    let line = output_command(&mcp.bash(&dump).assert_error().assert_has("dump.sql").text);
    assert!(!file.exists());
    case.write("open", "");
    wait_until("the dump has ended", || case.bash(&line).status != 124);
    case.bash(&line)
        .assert_status(0)
        .assert_has("wrote dump.sql");
    assert_eq!(
        fs::read_to_string(file).unwrap(),
        "begun\nended FAKEtok3nZx81Lq\n"
    );

    let before = case.sh("ls -A").text;
    let endless = "docker compose exec -T web sh -c 'echo half; sleep 600' > half.sql";
    let line = output_command(&mcp.bash(endless).text);
    mcp.disconnect();
    case.bash(&line)
        .assert_status(124)
        .assert_has("half.sql was not written");
    assert_eq!(case.sh("ls -A").text, before);
}

#[test]
fn no_exit_status_is_reported_if_dtool_did_not_see_the_program_end() {
    let case = project();
    let mut mcp = case.mcp();
    let line = output_command(&mcp.bash(&format!("docker compose exec web {JOB}")).text);
    // Dropping the client kills the server.
    drop(mcp);
    case.write("open", "");
    let reply = case.bash(&line);
    assert!(![0, 3].contains(&reply.assert_has("may still be running").status));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_truncated_test_run_shows_its_failures_and_its_summary() {
    let case = Lab::real().case();
    let tests = "import pytest\n\
        @pytest.mark.parametrize('n', range(600))\n\
        def test_sum(n):\n    print('noise\\n' * 150)\n    assert n % 200 != 77, f'odd one {n}'\n";
    case.write("test_all.py", tests);
    let pytest = "pytest -v -rN -p no:cacheprovider test_all.py; seq 300";
    let run =
        format!("docker run --rm --network none -v .:/app:ro -w /app {PYTHON} sh -c '{pytest}'");
    let answer = case.mcp().bash(&run);
    answer
        .assert_has("left out")
        .assert_has("3 failed, 597 passed");
    for n in [77, 277, 477] {
        answer
            .assert_has(&format!("test_sum[{n}]"))
            .assert_has(&format!("odd one {n}"));
    }
    assert!(answer.text.len() <= 8192);
}
