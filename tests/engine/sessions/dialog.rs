//! The dialog on the user's desktop, with the real dialog programs on a real X server.

use std::process::Command;

use serde_json::json;

use crate::support::{Case, Desktop, Lab, Mcp, Run, decline, signal, tools, wait_until};

/// Zenity's buttons are at the bottom right, and these are their centres.
const LAST_BUTTON: (u32, u32) = (750, 392);
const SECOND_LAST_BUTTON: (u32, u32) = (655, 392);
const XMESSAGE_YES: (u32, u32) = (48, 408);

/// Returns the case with a volume of the user's, and the line that removes it.
fn case_with_volume() -> (Case, String, String) {
    tools::require("zenity", "zenity");
    let case = Lab::shared().case();
    let volume = case.docker(&format!("volume create {}", case.name("data")));
    let line = format!("docker volume rm {volume}");
    (case, volume, line)
}

fn on(desktop: &Desktop, mut command: Command) -> Command {
    command.env("DISPLAY", &desktop.display);
    command
}

#[test]
#[ignore = "needs Xvfb"]
fn no_key_answers_and_one_click_lets_the_waiting_command_go_on() {
    let (case, volume, line) = case_with_volume();
    let desktop = Desktop::start();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| on(&desktop, case.dtool(&["shell", "-c", &line])).run());
        let window = desktop.wait_for_dialog();
        for keys in [
            "y e s Return space",
            "Tab Return Tab space Tab Return Tab Return",
            "shift+Tab Return ctrl+shift+Tab space ctrl+Return",
            "Right Right Return alt+y Escape",
        ] {
            desktop.type_into(&window, keys);
        }
        assert_eq!(desktop.wait_for_dialog(), window);
        assert!(case.exists("volume", &volume));

        desktop.click(&window, LAST_BUTTON);
        run.join()
            .unwrap()
            .assert_status(0)
            .assert_has("waiting for the user's answer in a dialog");
    });
    assert!(!case.exists("volume", &volume));
    let audit = case.dtool(&["audit"]).succeed();
    assert_eq!(audit.lines().count(), 1, "{audit}");
    assert!(
        audit.contains("allowed by the user, in a dialog"),
        "{audit}"
    );
}

#[test]
#[ignore = "needs Xvfb"]
fn a_late_yes_counts_for_the_retry_and_after_a_no_the_dialog_stays_closed() {
    let (case, volume, line) = case_with_volume();
    let desktop = Desktop::start();
    let mut ended = on(&desktop, case.dtool(&["bash", &line])).background();
    let window = desktop.wait_for_dialog();
    signal(ended.0.id(), "KILL");
    ended.0.wait().unwrap();
    desktop.click(&window, LAST_BUTTON);
    wait_until("the answer is recorded", || {
        case.dtool(&["audit"]).succeed().contains("approved")
    });
    case.bash(&line).assert_status(0);

    case.docker(&format!("volume create {volume}"));
    let ask = || on(&desktop, case.dtool(&["bash", &line])).run();
    std::thread::scope(|scope| {
        let run = scope.spawn(ask);
        desktop.click(&desktop.wait_for_dialog(), SECOND_LAST_BUTTON);
        run.join()
            .unwrap()
            .assert_status(77)
            .assert_has("the user declined");
    });
    ask()
        .assert_has("the user declined")
        .assert_lacks("waiting");
    assert!(case.exists("volume", &volume));
}

#[test]
#[ignore = "needs Xvfb"]
fn an_mcp_call_gets_the_dialog_if_its_form_is_declined_unseen_and_a_terminal_can_answer_first() {
    let (case, volume, line) = case_with_volume();
    let desktop = Desktop::start();
    let server = || on(&desktop, case.dtool(&["mcp"]));
    let mut without_forms = Mcp::start_with(server(), json!({}));
    let call = without_forms.send_bash(&line);
    let window = desktop.wait_for_dialog();
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve? [y/N]");
    terminal.press("y\n");
    without_forms.wait(call).assert_ok();
    desktop.wait_until_closed(&window);

    case.docker(&format!("volume create {volume}"));
    let mut with_forms = Mcp::start(server());
    let call = with_forms.send_bash(&line);
    let question = with_forms.next_question();
    with_forms.answer(&question, decline());
    desktop.click(&desktop.wait_for_dialog(), LAST_BUTTON);
    with_forms.wait(call).assert_ok();
    assert!(!case.exists("volume", &volume));
}

#[test]
#[ignore = "needs Xvfb and root"]
fn without_zenity_xmessage_asks() {
    let (case, volume, line) = case_with_volume();
    tools::require("xmessage", "x11-utils");
    let desktop = Desktop::start();
    let hide_zenity = "mount --bind /dev/null /usr/bin/zenity && exec \"$@\"";
    let mut command = on(&desktop, case.command("unshare"));
    command.args(["--mount", "sh", "-c", hide_zenity, "sh"]);
    command.arg(tools::dtool()).args(["bash", &line]);
    std::thread::scope(|scope| {
        let run = scope.spawn(|| command.run());
        let window = desktop.wait_for_dialog();
        desktop.type_into(&window, "y Return Tab space Tab Return");
        desktop.click(&window, XMESSAGE_YES);
        run.join().unwrap().assert_status(0);
    });
    assert!(!case.exists("volume", &volume));
}

#[test]
#[ignore = "needs Xvfb"]
fn a_dead_display_a_program_on_the_path_and_the_policy_key_leave_the_request_waiting() {
    let (case, volume, line) = case_with_volume();
    let desktop = Desktop::start();
    let fake = case.write("bin/zenity", "#!/bin/sh\nsleep 1; echo Yes\n");
    case.command("chmod").arg("+x").arg(fake).succeed();
    let mut dead = case.dtool(&["bash", &line]);
    dead.env("DISPLAY", "unix:54321");
    dead.run()
        .assert_status(77)
        .assert_has("has not answered yet");

    let mut doctor = on(&desktop, case.dtool(&["doctor"]));
    doctor.env("PATH", case.dir().join("bin"));
    doctor.run().assert_has("ok dialog: /usr/bin/zenity");

    case.write_policy("version = 1\n[approvals]\ndialog = false");
    on(&desktop, case.dtool(&["bash", &line]))
        .run()
        .assert_status(77)
        .assert_lacks("dialog");
    assert!(desktop.dialogs().is_empty() && case.exists("volume", &volume));
}

#[test]
#[ignore = "needs Xvfb"]
fn while_the_user_is_away_a_command_does_not_wait_for_the_dialog() {
    let (case, _volume, line) = case_with_volume();
    let desktop = Desktop::start();
    case.terminal(&["approve", "--unattended", "1"]).finish();
    on(&desktop, case.dtool(&["bash", &line]))
        .run()
        .assert_status(77)
        .assert_has("They can still answer the dialog")
        .assert_lacks("waiting");
    desktop.wait_for_dialog();
}
