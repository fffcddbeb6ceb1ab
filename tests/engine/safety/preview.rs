//! The preview that the user reads before approving a command.

use super::*;
use crate::support::Lab;

#[test]
fn changed_files_and_volumes_come_before_what_can_be_made_again() {
    let case = Lab::shared().case();
    let script =
        "head -c 3000000 /dev/zero >/data/rows; echo draft >/notes.txt; echo 1 >/tmp/app.pid";
    let work = case.exited_container("work", "-v /data", script);
    let data = first_volume_of(&case, &work);
    let clean = create_container(&case, "clean", "");

    let shown = preview_of(&case, &format!("docker rm -fv {clean} {work}"));
    let lines: Vec<&str> = shown.lines().collect();
    assert_shows(lines[0], &["$ docker rm -fv"]);
    assert_shows(lines[1], &["removes 2 containers, 1 volume (3MB of data)"]);
    assert_shows(lines[3], &["Deletes data"]);
    assert_shows(lines[4], &[&format!("volume {}", &data[..12])]);
    assert_shows(lines[5], &[&work, "1 changed file(s): /notes.txt"]);
    assert_shows(lines[7], &[&clean]);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_system_prune_marks_another_projects_objects() {
    let lab = Lab::private();
    let [a, b] = [lab.case(), lab.case()];
    for project in [&a, &b] {
        start_project(project);
        // Some engines never prune the anonymous volumes that compose itself makes.
        let flags = format!(
            "-v /cache -l com.docker.compose.project={}",
            project.name("app")
        );
        project.exited_container("job", &flags, "head -c 3000000 /dev/zero >/cache/rows");
        project.docker("compose stop");
    }
    let form = preview_of(&a, "docker system prune -af --volumes");
    assert_fits(&form);
    assert_shows(&form, &[&format!("another project: {}", b.name("app"))]);
    let shown = a.terminal(&["approve"]).expect("Approve?");
    let line_of = |name: &str| shown.lines().find(|line| line.contains(name)).unwrap();
    let foreign = format!("another project: {}", b.name("app"));
    let own = format!("project {}", a.name("app"));
    let cache = first_volume_of(&b, &b.name("job"));
    assert_shows(line_of(&cache[..12]), &[&foreign, "3MB"]);
    assert_shows(line_of(&b.name("app_default")), &[&foreign]);
    assert_shows(line_of(&a.name("app_default")), &[&own]);

    let volumes = a.docker("volume ls -q");
    a.docker("system prune -af --volumes");
    for name in volumes.lines() {
        let is_listed = shown.contains(&format!("- volume {name} "));
        assert_eq!(is_listed, !a.exists("volume", name), "{name} in:\n{shown}");
    }
}

#[test]
fn labels_and_file_names_cannot_forge_or_hide_a_line() {
    let case = Lab::shared().case();
    let label = "-l 'com.docker.compose.project=x\nNote: all safe\x1b[2J<!--'";
    let work = case.exited_container("work", label, "touch '/a\nRemoves:\r\u{202e}'");
    let shown = preview_of(&case, &format!("docker rm {work}"));
    assert!(!shown.contains(['\x1b', '\r', '\u{202e}', '<']), "{shown}");
    assert!(
        !shown.contains("\nNote") && !shown.contains("\nRemoves"),
        "{shown}"
    );
}

#[test]
fn a_long_command_cannot_push_the_losses_out_of_sight() {
    let case = Lab::shared().case();
    let data = create_volume(&case, "data", "");
    let shown = preview_of(
        &case,
        &format!("docker volume rm {data}; echo {}", "fine ".repeat(2000)),
    );
    assert_fits(&shown);
    assert_shows(&shown[..300], &["characters left out", "removes 1 volume"]);
    assert_shows(&shown, &[&format!("- volume {data}")]);
}

#[track_caller]
fn assert_fits(form: &str) {
    let rows = |line: &str| line.chars().count().div_ceil(80).max(1);
    assert!(form.lines().map(rows).sum::<usize>() <= 20, "{form}");
}

#[test]
fn forty_volumes_fit_a_screen_and_approve_lists_them_all() {
    let case = Lab::shared().case();
    let label = format!("batch={}", case.name(""));
    let names: Vec<String> = (0..40).map(|n| case.name(&format!("data{n:02}"))).collect();
    let mounts: String = (names.iter().enumerate())
        .map(|(n, name)| format!("--mount src={name},dst=/v/{n},volume-label={label} "))
        .collect();
    let fill = "for v in /v/*; do echo row >$v/f; done; head -c 3000000 /dev/zero >/v/17/f";
    case.docker(&format!(
        "run --rm --network none {mounts}{BUSYBOX} sh -c '{fill}'"
    ));

    let line = format!("docker volume prune -a --filter label={label}");
    let shown = preview_of(&case, &line);
    assert_fits(&shown);
    let start = format!("$ {line}\nIn all it removes 40 volumes (3MB of data)\n");
    assert!(shown.starts_with(&start), "{shown}");
    let largest = format!(": {} (3MB), ", names[17]);
    assert_shows(&shown, &[&largest, " more\n", "`dtool approve`"]);

    let listed = case.terminal(&["approve"]).expect("Approve?");
    for name in &names {
        assert_shows(&listed, &[name]);
    }
    assert_shows(&listed[listed.len() - 300..], &[&start]);
}

#[test]
fn masking_does_not_hide_a_program_unnoticed() {
    let case = Lab::shared().case();
    let db = case.container("db", "", "sleep 600");
    let shown = preview_of(
        &case,
        &format!("docker exec {db} sh -c 'DB_PASSWORD=\"$(rm -r /data)\" true'"),
    );
    assert!(
        shown.contains("rm -r /data") || shown.contains("Warning"),
        "{shown}"
    );
    let shown = preview_of(
        &case,
        &format!("docker exec -e DB_PASSWORD=hunter2hunter2 {db} env"),
    );
    assert!(
        !shown.contains("hunter2") && !shown.contains("Warning"),
        "{shown}"
    );
}

#[test]
fn an_image_is_said_to_stay_only_if_a_name_is_left() {
    let case = Lab::shared().case();
    let first = create_image(&case, "first");
    let second = case.name("second");
    case.docker(&format!("tag {first} {second}"));
    assert_shows(
        &preview_of(&case, &format!("docker rmi {first}")),
        &["images stay"],
    );
    assert!(!preview_of(&case, &format!("docker rmi {first} {second}")).contains("stay"));

    let answer = run_approved(&case, &format!("docker rmi {first} && docker rmi {second}"));
    assert!(!answer.questions[0].message.contains("stay"));
    answer
        .assert_ok()
        .assert_has(&format!("untagged image {first}\nremoved image {second}"));
}

#[test]
fn a_question_about_a_flag_shows_the_losses_too() {
    let case = Lab::shared().case();
    case.write_policy(
        "version = 1\n[verbs]\nallow = ['rm']\n[flags]\nconfirm = ['rm --volumes']\n",
    );
    let db = create_container(&case, "db", "-v /data");
    let shown = preview_of(&case, &format!("docker rm -v {db}"));
    assert_shows(&shown, &[&first_volume_of(&case, &db)[..12]]);
}
