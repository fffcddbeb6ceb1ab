//! What containers see of an undo, and what dtool's own looking does to their mounts.

use std::fs;

use super::{IDLE, inside, on_root, replica, run, shown, text, way_back};
use crate::support::{Lab, yes};

#[test]
fn a_running_container_sees_what_comes_back() {
    let case = Lab::shared().case();
    case.write("data.json", "precious\n");
    case.write("uploads/a", "a");
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{IDLE}, network_mode: none, volumes: ['./data.json:/data.json', './uploads:/uploads']}}}}"),
    );
    case.docker("compose up -d");
    let web = replica(&case, "web");
    let started = || case.inspect(&web, "{{.State.StartedAt}}");
    let first_start = started();
    let mut mcp = case.mcp();

    run(&mut mcp, &on_root(&case, "echo oops > data.json"), 0);
    shown(&run(&mut mcp, "docker undo", 1), &["data.json"]);
    assert_eq!(inside(&case, &web, "cat /data.json"), "precious");
    assert_eq!(started(), first_start);

    for (script, questions) in [
        ("sed -i s/precious/oops/ data.json", 1),
        ("unlink data.json; unlink uploads/a; rmdir uploads", 0),
    ] {
        let before = text(&case, "data.json");
        let harm = run(&mut mcp, &on_root(&case, script), 0);
        run(&mut mcp, &way_back(&harm.text), questions).assert_has(&format!("restarts {web}"));
        inside(&case, &web, "cat /uploads/a >> /data.json");
        assert_eq!(text(&case, "data.json"), before + "a");
    }
}

#[test]
fn a_mount_that_is_gone_is_not_made_by_planning_and_does_not_stop_a_removal() {
    let case = Lab::shared().case();
    let configuration = case.write("site/default.conf", "listen 80");
    case.write("app/cache/x", "");
    let folder = case.dir().display();
    let flags = format!("--network none -v {folder}/site/default.conf:/etc/default.conf");
    let web = case.container("web", &flags, "sleep 600");
    let flags = format!("--network none -v {folder}/app:/app -v /app/cache");
    let worker = case.container("worker", &flags, "sleep 600");
    inside(&case, &web, "echo mine > /notes; echo true > /job.sh");
    inside(&case, &worker, "echo mine > /notes");
    fs::remove_dir_all(case.dir().join("site")).unwrap();
    fs::remove_dir_all(case.dir().join("app/cache")).unwrap();
    let listing = || case.sh("find . | sort").text;
    let before = listing();

    for line in [
        format!("docker rm -f {web} {worker}"),
        format!("docker cp {web}:/notes notes"),
        format!("docker cp app {web}:/notes"),
        format!("docker exec {web} sh /job.sh"),
    ] {
        case.bash(&line).assert_status(77);
        assert_eq!(listing(), before, "{line}");
    }
    let mut mcp = case.mcp();
    let removed = run(&mut mcp, &format!("docker rm -f {web}"), 1);
    let undo = way_back(&removed.text);
    mcp.bash_answering(&undo, |_| yes())
        .assert_error()
        .assert_has("default.conf, which is gone");
    assert_eq!(listing(), before);
    case.write(configuration, "listen 80");
    run(&mut mcp, &undo, 0);
    assert_eq!(inside(&case, &web, "cat /notes"), "mine");
}

#[test]
fn what_cp_overwrites_comes_back() {
    let case = Lab::shared().case();
    case.write("conf/app.ini", "live");
    case.write(
        "compose.yaml",
        format!("services: {{app: {{{IDLE}, network_mode: none, volumes: ['data:/data', './conf:/conf']}}}}\nvolumes: {{data: }}"),
    );
    case.docker("compose up -d");
    case.write("stale", "stale");
    let app = replica(&case, "app");
    let mut mcp = case.mcp();
    for path in ["/data/app.db", "/data/settings", "/notes", "/conf/app.ini"] {
        inside(&case, &app, &format!("echo live > {path}"));
        let copied = run(&mut mcp, &format!("docker compose cp stale app:{path}"), 1);
        shown(&copied, &["can be undone"]);
        assert_eq!(inside(&case, &app, &format!("cat {path}")), "stale");
        run(&mut mcp, &way_back(&copied.text), 1);
        assert_eq!(inside(&case, &app, &format!("cat {path}")), "live");
    }
    case.write("new/notes", "stale");
    let copied = run(&mut mcp, "docker compose cp new/. app:/", 1);
    run(&mut mcp, &way_back(&copied.text), 1);
    assert_eq!(inside(&case, &app, "cat /notes"), "live");
    let copied = run(&mut mcp, "docker compose cp app:/notes stale", 1);
    shown(&copied, &["can be undone"]);
    run(&mut mcp, &way_back(&copied.text), 1);
    assert_eq!(text(&case, "stale"), "stale");
    shown(
        &run(&mut mcp, "docker ps > stale", 1),
        &["cannot be undone"],
    );
}
