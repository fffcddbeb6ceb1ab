//! What changes while the human reads is not covered by their yes.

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
        ("container", &|| created(&case, "web", "")),
        ("volume", &|| volume(&case, "data", "")),
        ("image", &|| image(&case, "image")),
        ("network", &network),
    ];
    for (kind, make) in makers {
        let name = make();
        let answer = approving_after(&case, &format!("docker {kind} rm -f {name}"), || {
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
fn a_prune_takes_only_what_was_listed_and_is_still_unused() {
    let case = Lab::shared().case();
    let label = format!("--label {}", case.name("mine"));
    let [listed, taken_up] = ["listed", "taken-up"].map(|role| volume(&case, role, &label));
    let line = format!(
        "docker volume prune -af --filter label={}",
        case.name("mine")
    );
    let answer = approving_after(&case, &line, || {
        volume(&case, "new", &label);
        created(&case, "user", &format!("-v {taken_up}:/data"));
    });
    answer
        .assert_ok()
        .assert_has("was not shown")
        .assert_has(&case.name("new"));
    let left = [listed, taken_up, case.name("new")].map(|it| case.exists("volume", &it));
    assert_eq!(left, [false, true, true]);
}

#[test]
fn a_yes_to_one_name_does_not_take_the_whole_image() {
    let case = Lab::shared().case();
    let (first, second) = (image(&case, "first"), case.name("second"));
    case.docker(&format!("tag {first} {second}"));
    let untag = || drop(case.docker(&format!("rmi {second}")));
    approving_after(&case, &format!("docker rmi {first}"), untag).assert_error();
    assert!(case.exists("image", &first));
}

#[test]
fn a_name_given_to_an_image_meanwhile_survives() {
    let case = Lab::shared().case();
    let (first, release) = (image(&case, "first"), case.name("release"));
    let line = format!("docker rmi -f {}", case.inspect(&first, "{{.Id}}"));
    let tag = || drop(case.docker(&format!("tag {first} {release}")));
    approving_after(&case, &line, tag).assert_error();
    assert!(case.exists("image", &release));
}

#[test]
fn a_container_that_became_self_removing_is_not_stopped() {
    let case = Lab::shared().case();
    let job = case.container("job", "--rm", "sleep 600");
    let answer = approving_after(&case, &format!("docker stop -t0 {job}"), || {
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
    approving_after(&case, &format!("docker rm -fv {db}"), write).assert_ok();
    assert!(!case.exists("volume", &data));
}
