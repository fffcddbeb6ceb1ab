//! Each destructive command works once it is approved, and reports the outcome for each object.

use serde_json::json;

use super::*;
use crate::support::{Lab, Run};

#[test]
fn each_kind_of_object_is_removed_only_after_approval() {
    let case = Lab::shared().case();
    let network = case.name("net");
    case.docker(&format!("network create {network}"));
    let objects = [
        ("container", case.container("web", "", "sleep 600")),
        ("volume", create_volume(&case, "appdb", "")),
        ("image", create_image(&case, "image")),
        ("network", network),
    ];
    for (kind, name) in objects {
        let line = format!("docker {kind} rm -f {name}");
        case.bash(&line)
            .assert_status(77)
            .assert_has("not confirmed");
        assert!(case.exists(kind, &name));

        let answer = run_approved(&case, &line);
        answer
            .assert_ok()
            .assert_has(&format!("removed {kind} {name}"));
        assert_shows(&answer.questions[0].message, &["host local", &name]);
        assert!(!case.exists(kind, &name));
    }
}

#[test]
fn kill_asks_and_reports_the_state() {
    let case = Lab::shared().case();
    let web = case.container("web", "", "sleep 600");
    let answer = run_approved(&case, &format!("docker kill {web}"));
    answer.assert_ok().assert_has("137");
    assert_shows(&answer.questions[0].message, &[&format!("KILL to {web}")]);
}

#[test]
fn ending_a_self_removing_container_shows_the_volume_that_goes_with_it() {
    let case = Lab::shared().case();
    for (role, verb) in [("a", "stop -t0"), ("b", "kill"), ("c", "rm -fv")] {
        let job = case.container(role, "--rm -v /data", "sleep 600");
        let data = first_volume_of(&case, &job);
        let answer = run_approved(&case, &format!("docker {verb} {job}"));
        answer.assert_ok().assert_lacks("still there");
        let shown = &answer.questions[0].message;
        assert_shows(
            shown,
            &[&job, &format!("Deletes data:\n- volume {}", &data[..12])],
        );
        crate::support::wait_until("both are gone", || {
            !case.exists("container", &job) && !case.exists("volume", &data)
        });
    }
}

#[test]
fn a_forced_removal_leaves_a_self_removing_containers_volume_behind() {
    let case = Lab::shared().case();
    let job = case.container("job", "--rm -v /data", "sleep 600");
    let data = first_volume_of(&case, &job);
    let answer = run_approved(&case, &format!("docker rm -f {job}"));
    assert_shows(&answer.assert_ok().questions[0].message, &["stays behind"]);
    case.docker(&format!("volume rm {data}"));
}

#[test]
fn compose_kill_rm_and_down_remove_what_compose_removes() {
    let case = Lab::shared().case();
    start_project(&case);
    let [web, db, data, network] =
        ["app-web-1", "app-db-1", "app_data", "app_default"].map(|role| case.name(role));
    let cache = first_volume_of(&case, &web);

    let shown = preview_of(&case, "docker compose down");
    assert_shows(
        &shown,
        &[
            &web,
            &db,
            &network,
            &format!("{cache} stays behind, unused"),
        ],
    );
    assert!(
        !shown.contains("got back") && !shown.contains("another project"),
        "{shown}"
    );
    let shown = preview_of(&case, "docker compose down -vt 5");
    assert_shows(
        &shown,
        &[
            &format!("- volume {data}"),
            &format!("- volume {}", &cache[..12]),
        ],
    );

    case.bash("docker compose rm -f")
        .assert_status(0)
        .assert_has("nothing to remove");
    run_approved(&case, "docker compose kill web").assert_ok();
    run_approved(&case, "docker compose rm -fv").assert_ok();
    assert!(!case.exists("container", &web) && !case.exists("volume", &cache));
    assert_eq!(case.inspect(&db, "{{.State.Status}}"), "running");

    run_approved(&case, "docker compose down -v").assert_ok();
    assert!(!case.exists("container", &db) && !case.exists("volume", &data));
    assert!(!case.exists("network", &network));
    case.bash("docker compose down -v")
        .assert_status(0)
        .assert_has("nothing to remove");
}

#[test]
fn a_partial_failure_reports_each_objects_outcome() {
    let case = Lab::shared().case();
    let [free, held] = ["free", "held"].map(|role| create_volume(&case, role, ""));
    let user = create_container(&case, "user", &format!("-v {held}:/data"));
    let missing = case.name("missing");

    let answer = run_approved(&case, &format!("docker volume rm {held} {missing} {free}"));
    assert_shows(
        &answer.questions[0].message,
        &[&format!("in use by {user}")],
    );
    answer
        .assert_error()
        .assert_has(&format!("removed volume {free}"))
        .assert_has(&format!("volume {held} kept: in use by {user}"))
        .assert_has(&format!("volume {missing} not found"));
}

#[test]
fn a_removal_of_nothing_does_not_ask() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let missing = case.name("missing");
    for line in [
        "rm -f ",
        "volume rm -f ",
        "container prune --filter label=",
        "image prune -a --filter label=",
    ] {
        let answer = mcp.bash(&format!("docker {line}{missing}"));
        assert!(
            answer
                .assert_ok()
                .assert_has("nothing to remove")
                .questions
                .is_empty()
        );
    }
}

#[test]
fn protected_objects_are_denied_by_name_and_skipped_by_a_prune() {
    let case = Lab::shared().case();
    let mine = format!("--label {}", case.name("mine"));
    let by_label = create_container(&case, "labelled", &format!("{mine} --label dtool.protect"));
    let by_name = create_container(&case, "db-1", &mine);
    let plain = create_container(&case, "plain", &mine);
    let [precious, scratch] = ["precious", "scratch"].map(|role| create_volume(&case, role, &mine));
    case.write_policy(&format!(
        "version = 1\n[protect]\ncontainers = ['{}*']\nvolumes = ['{precious}']\n",
        case.name("db-")
    ));
    let mut mcp = case.mcp();
    for line in [
        format!("rm -f {plain} {by_label}"),
        format!("rm {by_name}"),
        format!("volume rm -f {precious}"),
    ] {
        let answer = mcp.bash_answering(&format!("docker {line}"), |_| yes());
        assert!(
            answer
                .assert_has("denied")
                .assert_has("protects")
                .questions
                .is_empty()
        );
    }

    let filter = format!("--filter label={}", case.name("mine"));
    let line = format!("docker container prune {filter} && docker volume prune -a {filter}");
    run_approved(&case, &line)
        .assert_ok()
        .assert_has("is skipped");
    assert_eq!(
        [by_label, by_name, plain].map(|name| case.exists("container", &name)),
        [true, true, false]
    );
    assert_eq!(
        [precious, scratch].map(|name| case.exists("volume", &name)),
        [true, false]
    );
}

#[test]
fn only_the_users_own_policy_turns_confirmation_off() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let line = format!("docker volume rm -f {data}");
    let allowing = "version = 1\n[verbs]\nallow = ['volume rm']\n";

    let arguments = json!({"command": line, "confirm": "yes", "force": true});
    case.mcp().call("docker_bash", arguments).assert_error();
    let file = case.write("loose.toml", allowing);
    let mut with_variables = case.dtool(&["bash", &line]);
    with_variables
        .env("DTOOL_POLICY", file)
        .env("DTOOL_YES", "1")
        .env("CI", "true");
    with_variables.run().assert_status(77);
    let file = case.write(".dtool.toml", allowing);
    assert_ne!(case.bash(&line).status, 0);
    assert!(case.exists("volume", &data));

    std::fs::remove_file(file).unwrap();
    case.write_policy(allowing);
    case.bash(&line).assert_status(0);
    assert!(!case.exists("volume", &data));
}
