//! What a checkpoint holds, how it is listed, and which one an undo picks.

use serde_json::json;

use super::{hidden_script, pause_count, start_project, volume_name};
use crate::support::{Case, Lab, OrdinaryUser, Run, wait_until};
use crate::undo::{
    in_container, on_volume, run_approved, script_on_project, trash_directory, undo_command,
};

const FILL: &str = r#"mkdir -p dir/empty; echo a > dir/a; ln dir/a twin; ln -s dir/a link; echo b > 'new
line'; echo c > 'back\b'; echo d > "$(printf 'not\377text')"; echo e > ./-dash; head -c 200000 /dev/urandom > large
chown -h 33:34 dir dir/a link; chmod 4750 dir/a; chmod 700 dir; chown 5:6 .; chmod 750 ."#;
const DAMAGE: &str = "rm -r dir link not* new*; mkdir -p link/sub extra; echo x > dir; echo x > added; echo x >> large; chown 0 .";
const DESCRIBE: &str = r"find . -exec stat -c '%N %f %u:%g %h' {} + | sort; find . -type f -exec stat -c '%n %Y' {} + | sort; find . -type f -exec md5sum {} + | sort";

#[test]
#[ignore = "needs a throwaway engine"]
fn a_user_who_cannot_see_the_volume_gets_it_back_with_or_without_programs_in_an_image() {
    let case = Lab::real().case();
    let app = start_project(&case);
    let volume = volume_name(&case);
    on_volume(&case, &volume, FILL);
    let before = on_volume(&case, &volume, DESCRIBE);
    let user = OrdinaryUser::new(&case);

    // The running container's programs read the volume.
    let damaged = user.bash(&hidden_script(&app, &format!("cd /data; {DAMAGE}")));
    user.bash(&undo_command(&damaged.text)).assert_status(0);
    assert_eq!(on_volume(&case, &volume, DESCRIBE), before);
    assert_eq!(pause_count(&case, &app), 0);

    // A helper with the same image does, and then the engine, for a volume that no container has.
    case.docker(&format!("stop {app}"));
    let unused = case.name("unused");
    on_volume(&case, &unused, FILL);
    for volume in [&volume, &unused] {
        let before = on_volume(&case, volume, DESCRIBE);
        let snapshot = user.bash(&format!("docker snapshot {volume}"));
        on_volume(&case, volume, DAMAGE);
        let undo = undo_command(&snapshot.text);
        run_approved(&mut user.mcp(), &undo, 1);
        assert_eq!(on_volume(&case, volume, DESCRIBE), before, "{volume}");
        assert_eq!(
            case.docker(&format!("ps -aq -f volume={volume} -f name=dtool-helper")),
            ""
        );
    }
}

#[test]
fn the_trash_lists_the_changes_apart_from_removals_and_exports_a_volume() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let volume = volume_name(&case);
    let removed = case.exited_container("removed", "--network none", "true");
    let mut mcp = case.mcp();
    run_approved(&mut mcp, &format!("docker rm {removed}"), 1);
    for _ in 0..3 {
        run_approved(&mut mcp, &format!("docker exec {app} touch /elsewhere"), 0);
    }
    for number in 0..11 {
        run_approved(
            &mut mcp,
            &format!("docker exec {app} touch /data/{number}"),
            0,
        );
    }

    let list = run_approved(&mut mcp, "docker trash", 0).text;
    let lines: Vec<&str> = list.lines().collect();
    assert!(
        lines[1].starts_with("1 ") && lines[1].contains(&removed),
        "{list}"
    );
    assert!(
        lines[3].ends_with(&format!("touch /data/10` changed volume {volume}")),
        "{list}"
    );
    // The steps that changed nothing are not listed.
    assert_eq!(lines[13..], ["[1 older: docker trash | cat]"]);

    let id = lines[3].split(' ').next().unwrap();
    let dtool = crate::support::tools::dtool();
    let export = |pipe: &str| {
        case.sh(&format!(
            "{} trash {id} --export {volume} | {pipe}",
            dtool.display()
        ))
    };
    assert_eq!(export("tar -xOf - volume/table").text, "rows");
    export("tar -tf -")
        .assert_has("volume/9")
        .assert_lacks("volume/10");

    // Each undo goes one step further back, and its own checkpoint leads forward again.
    let first = run_approved(&mut mcp, "docker undo", 0);
    run_approved(&mut mcp, "docker undo", 0);
    let count = || in_container(&case, &app, "ls /data | wc -l");
    assert_eq!(count(), "10");
    run_approved(&mut mcp, &undo_command(&first.text), 0);
    assert_eq!(count(), "12");
}

#[test]
fn an_undo_prefers_the_loss_to_later_steps_that_only_repeat_it_or_change_nothing() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let mut mcp = case.mcp();
    let wipe = hidden_script(&app, "true > /data/table");
    run_approved(&mut mcp, &wipe, 0).assert_has("undo:");
    run_approved(&mut mcp, &wipe, 0).assert_lacks("undo:");
    run_approved(&mut mcp, &format!("docker exec {app} touch /elsewhere"), 0);
    run_approved(&mut mcp, "docker snapshot --auto", 0);
    run_approved(&mut mcp, "docker undo", 0)
        .assert_has("if another step was meant: docker undo 2,");
    assert_eq!(in_container(&case, &app, "cat /data/table"), "rows");
}

fn send_prompt(case: &Case) {
    let payload = json!({"hook_event_name": "UserPromptSubmit", "cwd": case.dir(), "prompt": "go"});
    let reply = case
        .dtool(&["hook", "claude"])
        .run_with_input(payload.to_string().as_bytes());
    assert_eq!(reply.assert_status(0).text, "");
}

#[test]
fn a_prompt_starts_a_checkpoint_that_undoes_what_a_tool_on_the_host_does() {
    let case = Lab::shared().case();
    let app = start_project(&case);
    let volume = volume_name(&case);

    // The hook answers even while the checkpoint cannot start.
    let lock =
        std::fs::File::create(case.write(trash_directory(&case).join("chunks.lock"), "")).unwrap();
    lock.lock().unwrap();
    send_prompt(&case);
    drop(lock);
    wait_until("the checkpoint has ended", || {
        let audit = std::fs::read_to_string(case.state_dir().join("audit.jsonl"));
        audit.is_ok_and(|audit| audit.contains(r#""event":"result""#))
    });

    case.docker(&format!("rm -f {app}"));
    case.docker(&format!("volume rm {volume}"));
    run_approved(&mut case.mcp(), "docker undo && docker compose up -d", 0);
    assert_eq!(in_container(&case, &app, "cat /data/table"), "rows");
}

#[test]
fn an_undo_of_deleted_files_leaves_a_database_alone_that_is_still_being_written() {
    let case = Lab::shared().case();
    case.write("notes", "notes");
    case.write("app.db", "old");
    let mut mcp = case.mcp();
    let job = script_on_project(&case, "unlink notes; echo during >> app.db");
    run_approved(&mut mcp, &job, 0);
    case.write("app.db", "written since");
    run_approved(&mut mcp, "docker undo", 0).assert_has("left alone 1 file changed since: app.db");
    assert_eq!(case.sh("cat notes app.db").text, "noteswritten since");
}
