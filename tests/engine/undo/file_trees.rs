//! Property test: random file trees are restored exactly, in a volume and in a container's own
//! layer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{in_container, run_approved, trash_directory};
use crate::support::{Lab, Run};

const TREES: usize = 12;
/// File names, as `printf` format strings.
const NAMES: [&str; 7] = [
    "a",
    ".hidden",
    "two words",
    r"new\nline",
    r"\303\251\350\252\236",
    r"\055rf",
    "%0120d",
];

/// Generates a script that creates a tree in the current directory. A step that conflicts with an
/// earlier one fails, which is harmless.
fn tree(names: Vec<&'static str>) -> impl Strategy<Value = String> {
    let path = || {
        prop::collection::vec(select(names.clone()), 1..4)
            .prop_map(|parts| format!("\"$(printf './{}')\"", parts.join("/")))
    };
    let make = prop_oneof![
        3 => select(vec![0, 1, 511, 512, 70_000]).prop_map(|size| format!("head -c {size} /dev/urandom >")),
        1 => Just("mkdir".to_owned()),
        1 => Just("mkfifo".to_owned()),
        1 => path().prop_map(|target| format!("ln -s {target}")),
        1 => Just("echo shared > first; ln first".to_owned()),
    ];
    let owner = select(vec!["0:0", "999:999", "1000:50", "3000000:70000"]);
    let mode = select(vec!["644", "600", "0", "4755", "2770", "1777"]);
    let step = (path(), make, owner, mode).prop_map(|(path, make, owner, mode)| {
        format!("mkdir -p \"$(dirname {path})\"; [ -p {path} ] || {{ {make} {path}; }}; chown -h {owner} {path}; chmod {mode} {path}\n")
    });
    prop::collection::vec(step, 0..10).prop_map(|steps| steps.concat())
}

#[test]
fn any_tree_is_restored_with_its_owners_modes_and_links() {
    let case = Lab::shared().case();
    let volume = case.name("data");
    case.docker(&format!("volume create --label a=b {volume}"));
    let host = case.container(
        "host",
        &format!("--network none -v {volume}:/v"),
        "sleep 600",
    );
    let mut runner = TestRunner::deterministic();
    let mut script = "chown 70:71 /v; chmod 710 /v\n".to_owned();
    for top in ["/v", "/etc"] {
        for number in 0..TREES {
            let names = NAMES.into_iter().chain([r"\377\376"]).collect();
            let steps = tree(names).new_tree(&mut runner).unwrap().current();
            script += &format!("mkdir {top}/t{number}; cd {top}/t{number}\n{steps}");
        }
    }
    let mut fill = case.docker_command(&format!("exec -i {host} sh"));
    fill.run_with_input(script.as_bytes());
    let list = "find /v /etc/t* -exec stat -c '%N %F %a %u:%g %h' {} + | sort; find /v /etc/t* -type f -exec stat -c '%n %Y' {} + -exec md5sum {} + | sort";
    let state = || {
        (
            in_container(&case, &host, list),
            case.docker(&format!("volume inspect -f '{{{{.Labels}}}}' {volume}")),
        )
    };
    let before = state();
    let mut mcp = case.mcp();
    for kind in ["fifo", "symbolic link", "4755", "3000000:70000", " 2\n"] {
        assert!(before.0.contains(kind), "the trees have no {kind}");
    }

    run_approved(
        &mut mcp,
        &format!("docker rm -f {host} && docker volume rm {volume}"),
        1,
    );
    let archive = trash_directory(&case).join(format!("2/1-volume-{volume}.tar.gz"));
    case.command("tar")
        .arg("-tzf")
        .arg(archive)
        .run()
        .assert_status(0)
        .assert_has("volume/t0/");
    run_approved(&mut mcp, "docker undo && docker undo", 0);
    assert_eq!(state(), before);
}
