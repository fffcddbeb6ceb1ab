//! The output of a change is saved, so that paging through it never runs the change again.

use regex::Regex;

use super::*;
use crate::support::{Lab, real, wait_until};

const ALLOW_EXEC: &str = "version = 1\n[verbs]\nallow = ['exec', 'compose run', 'volume rm']\n";

/// Replaces each "left out" notice with the output of its command, run in a new process.
fn expand_notices(case: &Case, text: &str) -> String {
    let notice = Regex::new(r"^\[\d+ lines left out: (.*)\]$").unwrap();
    let line = |line: &str| match notice.captures(line) {
        Some(found) => {
            assert!(found[1].starts_with("docker output "), "{line}");
            expand_notices(case, &case.bash(&found[1]).assert_status(0).text)
        }
        None => line.to_owned(),
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn output_command(text: &str) -> &str {
    let found = Regex::new(r"docker output \w+").unwrap().find(text);
    found.expect(text).as_str()
}

#[test]
#[ignore = "needs a throwaway engine"]
fn paging_through_an_insert_does_not_insert_again() {
    let case = Lab::real().case();
    let db = case.name("db");
    case.docker(&format!(
        "run -d --name {db} --network none -e POSTGRES_PASSWORD=Zq81hVx7Lk2p {}",
        real::POSTGRES
    ));
    let psql = |sql: &str| format!("docker exec {db} psql -U postgres -Atqc \"{sql}\"");
    wait_until("the database answers", || {
        case.try_docker(&psql("create table t (id serial)")).status == 0
    });
    let insert = psql("insert into t select from generate_series(1, 500) returning id");
    let answer = run_approved(&case, &insert);
    answer.assert_ok().assert_has("left out");
    let ids: Vec<String> = (1..=500).map(|id| id.to_string()).collect();
    assert_eq!(expand_notices(&case, &answer.text), ids.join("\n"));
    assert_eq!(case.docker(&psql("select count(*) from t")), "500");
}

#[test]
fn truncated_output_of_a_change_can_be_read_whole_from_any_process() {
    let case = Lab::shared().case();
    case.write_policy(ALLOW_EXEC);
    let web = case.container("web", "--network none", "seq 300; sleep 600");
    let job = case.name("job");
    case.docker(&format!(
        "create --name {job} --network none {BUSYBOX} seq 400"
    ));
    case.write(
        "compose.yaml",
        format!("services:\n  job: {{image: '{BUSYBOX}', network_mode: none}}\n"),
    );
    let padding = "x".repeat(300);
    for line in [
        format!("docker exec {web} sh -c 'seq 450; seq 1000 1300 >&2' {padding}"),
        format!("docker exec {web} seq 4000 | grep 7 | sort -r | sed -n '5,400p'"),
        format!("docker run --rm --network none {BUSYBOX} seq 300"),
        format!("docker start -a {job}"),
        format!("docker logs {web} | cat; docker exec {web} seq 250"),
    ] {
        let answer = case.bash(&line);
        answer.assert_status(0).assert_has("left out");
        let real = case.sh(&format!("({line}) 2>errors; cat errors"));
        assert_eq!(expand_notices(&case, &answer.text), real.text, "{line}");
    }
    let composed = case.bash("docker compose run --rm job seq 300");
    assert_eq!(
        expand_notices(&case, &composed.text),
        case.sh("seq 300").text
    );
}

#[test]
fn saved_output_is_masked_and_has_its_status() {
    let case = Lab::shared().case();
    case.write_policy(ALLOW_EXEC);
    let flags = "--network none -e API_TOKEN=Zq81hVx7Lk2pW";
    let web = case.container("web", flags, "sleep 600");
    let mut mcp = case.mcp();
    mcp.bash(&format!("docker exec {web} seq 5")).assert_ok();
    let directory = case.state_dir().join("output");
    assert!(!directory.exists(), "nothing was cut");

    let script = "seq 200; echo got $API_TOKEN; seq 200; exit 3";
    let answer = mcp.bash(&format!("docker exec {web} sh -c '{script}'"));
    let pager = output_command(&answer.text);
    case.bash(pager).assert_status(3);
    mcp.bash(pager).assert_error().assert_has("exit 3");
    assert_eq!(case.bash(&format!("{pager} | grep got")).text, "got ***");
    let stored = std::fs::read_to_string(directory.join(&pager[pager.len() - 8..])).unwrap();
    assert!(!stored.contains("Zq81"));
}

#[test]
fn a_failed_build_is_paged_without_building_again() {
    let case = Lab::shared().case();
    let step = format!("seq 300 | sed 's/^/unit /'; exit 2 # {}", case.name(""));
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nRUN {step}\n"));
    case.write(
        "compose.yaml",
        "services:\n  job: {build: ., network_mode: none}\n",
    );
    case.write_policy(ALLOW_EXEC);
    for line in [
        "docker build --force-rm .",
        "docker compose up -d --build",
        "docker compose run job",
    ] {
        let failed = case.bash(line);
        failed.assert_has("build failed").assert_lacks("unit 150");
        let (_, hint) = failed.text.split_once("Page or grep: ").unwrap();
        assert!(hint.starts_with("docker output "), "{hint}");
        let middle = format!("{} | grep -x 'unit 150'", output_command(hint));
        case.bash(&middle).assert_status(0);
    }
}

#[test]
fn the_long_report_of_a_removal_is_saved() {
    let case = Lab::shared().case();
    case.write_policy(&format!("{ALLOW_EXEC}[limits]\nanswer-bytes = 2048"));
    let role = |n| format!("{}{n}", "long-name-".repeat(20));
    let names: Vec<String> = (0..12)
        .map(|n| create_volume(&case, &role(n), ""))
        .collect();
    let answer = case.bash(&format!("docker volume rm {}", names.join(" ")));
    answer.assert_status(0).assert_lacks("docker volume rm");
    let count = format!(
        "{} | grep -o 'name-[0-9]' | wc -l",
        output_command(&answer.text)
    );
    assert_eq!(case.bash(&count).text, "12\n[undo: docker undo 1]");
}
