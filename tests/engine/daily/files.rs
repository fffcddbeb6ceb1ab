//! Redirections and pipes carry a command's bytes unchanged. Files outside the roots need approval.

use std::fs;
use std::os::unix::fs::symlink;

use super::{
    IDLE, assert_asks, docker_run, replica, run_approved, run_without_approval, write_services,
};
use crate::support::{BUSYBOX, Case, Lab};

const IN_WEB: &str = "docker compose exec -T web";

fn project() -> Case {
    let case = Lab::shared().case();
    let web = format!("{IDLE}, environment: {{API_TOKEN: FAKEtok3nZx81Lq}}");
    write_services(&case, &[("web", &web)], "");
    case.docker("compose up -d");
    case
}

/// Returns every byte value, CRLF, an escape code and a secret, with no final newline.
fn awkward_bytes() -> Vec<u8> {
    let all = (0..=255).cycle().take(300_000);
    all.chain(*b"\r\n\x1b[31mAPI_TOKEN=FAKEtok3nZx81Lq")
        .collect()
}

fn read(case: &Case, name: &str) -> Vec<u8> {
    fs::read(case.dir().join(name)).unwrap()
}

fn listing(case: &Case) -> String {
    case.sh("ls -A").text
}

#[test]
fn bytes_go_in_and_out_unchanged() {
    let case = project();
    let bytes = awkward_bytes();
    case.write("in.bin", &bytes);
    let mut mcp = case.mcp();
    let web = replica(&case, "web");
    let one_off = docker_run("--rm -i", "cat");
    for (number, line) in [
        format!("{IN_WEB} cat < in.bin"),
        format!("cat in.bin | docker exec -i {web} cat"),
        format!("{one_off} < in.bin"),
        "docker compose run --rm -T web cat < in.bin".into(),
        format!("{IN_WEB} cat < in.bin | {one_off} | docker exec -i {web} cat"),
    ]
    .iter()
    .enumerate()
    {
        let answer = run_without_approval(&mut mcp, &format!("{line} > out{number}"));
        // Compose 5 reports the container that it creates, and docker's stderr is passed on
        // unchanged when stdout goes to a file.
        let printed: Vec<_> = answer
            .text
            .lines()
            .filter(|row| !row.trim().starts_with("Container "))
            .collect();
        assert_eq!(printed, [format!("wrote out{number} 300kB")]);
        assert!(read(&case, &format!("out{number}")) == bytes, "{line}");
    }
    run_without_approval(&mut mcp, &format!("{IN_WEB} cat < in.bin >> out0"))
        .assert_has("appended 300kB");
    assert!(read(&case, "out0") == bytes.repeat(2));

    // The real shell is the reference.
    for line in [
        format!("{IN_WEB} cat > FILE <<'END'\n$HOME `a` \\n 'b'\n\tc\nEND"),
        format!("{IN_WEB} cat > FILE <<-END\n\tone \\$ two\n\tEND"),
        format!("echo 'a  b' c | {IN_WEB} cat > FILE"),
        format!("{IN_WEB} env | grep TOKEN > FILE"),
        format!("{IN_WEB} sh -c 'echo out; cat /none; true' > FILE 2>/dev/null"),
        format!("docker inspect -f '{{{{.Config.Env}}}}' {web} > FILE"),
    ] {
        case.sh(&format!("rm -f ours; {}", line.replace("FILE", "real")))
            .assert_status(0);
        run_without_approval(&mut mcp, &line.replace("FILE", "ours")).assert_lacks("FAKE");
        assert_eq!(read(&case, "ours"), read(&case, "real"), "{line}");
    }
}

#[test]
fn overwriting_asks_and_a_failure_leaves_the_old_file_whole() {
    let case = project();
    case.write("dump.sql", "old");
    let mut mcp = case.mcp();
    let before = listing(&case);
    assert_asks(
        &mut mcp,
        &format!("{IN_WEB} echo new > dump.sql"),
        "overwrites",
    );
    let failing = format!("{IN_WEB} sh -c 'echo half; cat /none'");
    for line in [
        format!("{failing} > dump.sql"),
        format!("{failing} >> dump.sql"),
        format!("{failing} > new.sql"),
    ] {
        let answer = mcp.bash_answering(&line, |_| crate::support::yes());
        answer
            .assert_error()
            .assert_has("/none")
            .assert_has("it failed");
    }
    assert_eq!(
        (read(&case, "dump.sql"), listing(&case)),
        (b"old".into(), before)
    );

    run_approved(&mut mcp, &format!("{IN_WEB} echo new > dump.sql"));
    assert_eq!(read(&case, "dump.sql"), b"new\n");

    let answer = mcp.bash(&format!("{failing} | {IN_WEB} tee /tmp/half"));
    answer.assert_error().assert_has("did not run");
    assert_ne!(
        case.try_docker("compose exec -T web ls /tmp/half").status,
        0
    );
}

#[test]
fn files_outside_the_roots_ask_and_the_read_only_policy_writes_no_file() {
    let case = project();
    let outside = case.write(case.home().join("notes"), "mine");
    symlink(&outside, case.dir().join("link")).unwrap();
    symlink(case.home(), case.dir().join("folder")).unwrap();
    let mut mcp = case.mcp();
    for ending in [
        "< ../home/notes",
        "< link",
        "> ../home/new",
        ">> link",
        "> folder/new",
    ] {
        assert_asks(&mut mcp, &format!("{IN_WEB} cat {ending}"), "outside");
    }
    mcp.bash(&format!("{IN_WEB} cat < absent"))
        .assert_error()
        .assert_has("absent");
    assert_eq!(fs::read(outside).unwrap(), b"mine");

    case.write_policy(include_str!("../../../policy/read-only.toml"));
    case.bash("docker ps > list").assert_status(77);
    assert!(!case.dir().join("list").exists());
}

#[test]
fn compose_cp_goes_both_ways() {
    let case = project();
    let bytes = awkward_bytes();
    case.write("in.bin", &bytes);
    let mut mcp = case.mcp();
    run_without_approval(
        &mut mcp,
        "docker compose cp in.bin web:/tmp/ && docker compose cp web:/tmp/in.bin out.bin",
    );
    assert!(read(&case, "out.bin") == bytes);
    assert_asks(
        &mut mcp,
        "docker compose cp web:/etc/hosts out.bin",
        "overwrites",
    );
    assert_asks(
        &mut mcp,
        "docker compose cp web:/etc/hosts ../home/hosts",
        "outside",
    );
}

#[test]
fn images_and_containers_are_saved_and_loaded_as_archives() {
    let case = Lab::shared().case();
    let done = case.exited_container("done", "--network none", "echo mark > /mark");
    let mut mcp = case.mcp();
    let image = case.name("image");
    run_without_approval(
        &mut mcp,
        &format!("docker commit -m first {done} {image}:a"),
    )
    .assert_has(&image);
    for (save, load) in [
        ("-o a.tar", "docker load -i a.tar"),
        ("> b.tar", "cat b.tar | docker load"),
    ] {
        let answer = run_without_approval(&mut mcp, &format!("docker save {image}:a {save}"));
        let bytes = read(&case, save.rsplit(' ').next().unwrap()).len();
        answer.assert_has(&format!(".tar {}", bytes / 1_000_000));
        assert_asks(
            &mut mcp,
            &format!("docker save {image}:a {save}"),
            "overwrites",
        );
        case.docker(&format!("rmi {image}:a"));
        run_without_approval(&mut mcp, load).assert_has(&format!("{image}:a"));
    }
    run_without_approval(
        &mut mcp,
        &format!("docker export {done} -o c.tar && docker import c.tar {image}:b"),
    );
    run_without_approval(
        &mut mcp,
        &format!("docker export {done} | docker import - {image}:c"),
    );
    for tag in ["a", "b", "c"] {
        assert_eq!(
            case.docker(&format!("run --rm --network none {image}:{tag} cat /mark")),
            "mark"
        );
    }
    mcp.bash(&format!("docker save {BUSYBOX}"))
        .assert_error()
        .assert_has("-o FILE");
    case.write("bad.tar", "no archive");
    mcp.bash("docker load -i bad.tar").assert_error();
    assert_asks(
        &mut mcp,
        &format!("docker save {BUSYBOX} -o ../home/a.tar"),
        "outside",
    );
}

#[test]
fn objects_from_a_substitution_or_xargs_are_shown_in_the_prompt() {
    let case = Lab::shared().case();
    let [one, two] =
        ["job-1", "job-2"].map(|role| case.exited_container(role, "--network none", "echo done"));
    let mut mcp = case.mcp();
    let jobs = format!("docker ps -aq -f name={}", case.name("job"));
    for line in [
        format!("docker rm $({jobs})"),
        format!("{jobs} | xargs -r docker rm"),
    ] {
        assert_asks(&mut mcp, &line, &one);
        assert_asks(&mut mcp, &line, &two);
    }
    let logs = run_without_approval(&mut mcp, &format!("{jobs} | xargs -I % docker logs %"));
    assert_eq!(logs.text.matches("done").count(), 2);
    case.bash(&format!("docker logs $(docker rm {one})"))
        .assert_status(77)
        .assert_has("denied");

    // The approval covers only the two containers that were shown.
    let late = std::cell::OnceCell::new();
    mcp.bash_answering(&format!("docker rm $({jobs})"), |_| {
        late.get_or_init(|| case.exited_container("job-3", "--network none", "true"));
        crate::support::yes()
    })
    .assert_ok();
    assert_eq!(
        [&one, &two, late.get().unwrap()].map(|name| case.exists("container", name)),
        [false, false, true]
    );
    run_without_approval(&mut mcp, &format!("docker rm $({jobs}-none)")).assert_has("gave nothing");
}
