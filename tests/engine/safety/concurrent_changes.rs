//! An approval does not cover what changes while the user reads the prompt.

use super::*;
use crate::support::Lab;

#[test]
fn a_replaced_object_survives() {
    let case = Lab::shared().case();
    let network = || {
        case.docker(&format!("network create {}", case.name("net")));
        case.name("net")
    };
    let makers: [(&str, &dyn Fn() -> String); 4] = [
        ("container", &|| create_container(&case, "web", "")),
        ("volume", &|| create_volume(&case, "data", "")),
        ("image", &|| create_image(&case, "image")),
        ("network", &network),
    ];
    for (kind, make) in makers {
        let name = make();
        let answer = run_approved_after(&case, &format!("docker {kind} rm -f {name}"), || {
            case.docker(&format!("{kind} rm {name}"));
            make();
        });
        answer
            .assert_error()
            .assert_has("not confirmed")
            .assert_has(&name);
        assert!(case.exists(kind, &name), "{kind}");
    }
}

#[test]
fn a_prune_removes_only_what_was_listed_and_is_still_unused() {
    let case = Lab::shared().case();
    let label = format!("--label {}", case.name("mine"));
    let [listed, taken_up] = ["listed", "taken-up"].map(|role| create_volume(&case, role, &label));
    let line = format!(
        "docker volume prune -af --filter label={}",
        case.name("mine")
    );
    let answer = run_approved_after(&case, &line, || {
        create_volume(&case, "new", &label);
        create_container(&case, "user", &format!("-v {taken_up}:/data"));
    });
    answer
        .assert_ok()
        .assert_has("was not shown")
        .assert_has(&case.name("new"));
    let left = [listed, taken_up, case.name("new")].map(|name| case.exists("volume", &name));
    assert_eq!(left, [false, true, true]);
}

#[test]
fn approval_to_untag_an_image_does_not_cover_removing_it() {
    let case = Lab::shared().case();
    let first = create_image(&case, "first");
    let second = case.name("second");
    case.docker(&format!("tag {first} {second}"));
    let untag = || drop(case.docker(&format!("rmi {second}")));
    run_approved_after(&case, &format!("docker rmi {first}"), untag).assert_error();
    assert!(case.exists("image", &first));
}

#[test]
fn a_name_given_to_an_image_meanwhile_survives() {
    let case = Lab::shared().case();
    let first = create_image(&case, "first");
    let release = case.name("release");
    let line = format!("docker rmi -f {}", case.inspect(&first, "{{.Id}}"));
    let tag = || drop(case.docker(&format!("tag {first} {release}")));
    run_approved_after(&case, &line, tag).assert_error();
    assert!(case.exists("image", &release));
}

#[test]
fn a_container_that_became_self_removing_is_not_stopped() {
    let case = Lab::shared().case();
    let job = case.container("job", "--rm", "sleep 600");
    let answer = run_approved_after(&case, &format!("docker stop -t0 {job}"), || {
        case.docker(&format!("rename {job} {job}-old"));
        case.container("job", "--rm", "sleep 600");
    });
    answer.assert_error().assert_has("not confirmed");
    assert_eq!(case.inspect(&job, "{{.State.Status}}"), "running");
}

#[test]
fn writing_to_a_volume_is_not_replacing_it() {
    let case = Lab::shared().case();
    let db = case.container(
        "db",
        "-v /data",
        "while :; do mktemp -p /data; sleep 0.2; done",
    );
    let data = first_volume_of(&case, &db);
    let write = || drop(case.docker(&format!("exec {db} sleep 1.3")));
    run_approved_after(&case, &format!("docker rm -fv {db}"), write).assert_ok();
    assert!(!case.exists("volume", &data));
}
