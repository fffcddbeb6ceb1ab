//! Undo and mounts: running containers see restored files, and planning does not alter a mount.

use std::fs;

use super::{
    IDLE, assert_prompt_shows, in_container, read_file, replica, run_approved, script_on_project,
    undo_command,
};
use crate::support::{Lab, yes};

#[test]
fn a_running_container_sees_restored_files() {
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

    run_approved(
        &mut mcp,
        &script_on_project(&case, "echo oops > data.json"),
        0,
    );
    assert_prompt_shows(&run_approved(&mut mcp, "docker undo", 1), &["data.json"]);
    assert_eq!(in_container(&case, &web, "cat /data.json"), "precious");
    assert_eq!(started(), first_start);

    for (script, questions) in [
        ("sed -i s/precious/oops/ data.json", 1),
        ("unlink data.json; unlink uploads/a; rmdir uploads", 0),
    ] {
        let before = read_file(&case, "data.json");
        let change = run_approved(&mut mcp, &script_on_project(&case, script), 0);
        run_approved(&mut mcp, &undo_command(&change.text), questions)
            .assert_has(&format!("restarts {web}"));
        in_container(&case, &web, "cat /uploads/a >> /data.json");
        assert_eq!(read_file(&case, "data.json"), before + "a");
    }
}

#[test]
fn a_missing_mount_source_is_not_created_by_planning_and_does_not_stop_a_removal() {
    let case = Lab::shared().case();
    let configuration = case.write("site/default.conf", "listen 80");
    case.write("app/cache/x", "");
    let directory = case.dir().display();
    let flags = format!("--network none -v {directory}/site/default.conf:/etc/default.conf");
    let web = case.container("web", &flags, "sleep 600");
    let flags = format!("--network none -v {directory}/app:/app -v /app/cache");
    let worker = case.container("worker", &flags, "sleep 600");
    in_container(&case, &web, "echo mine > /notes; echo true > /job.sh");
    in_container(&case, &worker, "echo mine > /notes");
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
    let removed = run_approved(&mut mcp, &format!("docker rm -f {web}"), 1);
    let undo = undo_command(&removed.text);
    mcp.bash_answering(&undo, |_| yes())
        .assert_error()
        .assert_has("default.conf, which is gone");
    assert_eq!(listing(), before);
    case.write(configuration, "listen 80");
    run_approved(&mut mcp, &undo, 0);
    assert_eq!(in_container(&case, &web, "cat /notes"), "mine");
}

#[test]
fn what_cp_overwrites_is_restored() {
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
    // Only the copy over a database asks.
    for (path, questions) in [
        ("/data/app.db", 1),
        ("/data/settings", 0),
        ("/notes", 0),
        ("/conf/app.ini", 0),
    ] {
        in_container(&case, &app, &format!("echo live > {path}"));
        let copied = run_approved(
            &mut mcp,
            &format!("docker compose cp stale app:{path}"),
            questions,
        );
        assert_eq!(in_container(&case, &app, &format!("cat {path}")), "stale");
        run_approved(&mut mcp, &undo_command(&copied.text), 1);
        assert_eq!(in_container(&case, &app, &format!("cat {path}")), "live");
    }
    case.write("new/notes", "stale");
    let copied = run_approved(&mut mcp, "docker compose cp new/. app:/", 0);
    run_approved(&mut mcp, &undo_command(&copied.text), 1);
    assert_eq!(in_container(&case, &app, "cat /notes"), "live");
    let copied = run_approved(&mut mcp, "docker compose cp app:/notes stale", 1);
    assert_prompt_shows(&copied, &["can be undone"]);
    run_approved(&mut mcp, &undo_command(&copied.text), 1);
    assert_eq!(read_file(&case, "stale"), "stale");
    assert_prompt_shows(
        &run_approved(&mut mcp, "docker ps > stale", 1),
        &["cannot be undone"],
    );
}
