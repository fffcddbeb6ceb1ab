//! A child process in an endless loop ends when dtool is killed.

use std::fs;

use crate::support::{Case, Lab, Run, wait_until};

/// Returns the ID of the process in the case's directory that has `word` as an argument.
fn child(case: &Case, word: &str) -> Option<u32> {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let found = processes.find(|entry| {
        let argv = fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default();
        fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == case.dir())
            && argv.split('\0').any(|argument| argument == word)
    });
    found?.file_name().to_str()?.parse().ok()
}

/// Returns the CPU time that a process has used, in hundredths of a second.
fn cpu_ticks(pid: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(11)?.parse().ok()
}

#[test]
fn a_looping_template_or_jq_program_ends_with_dtool() {
    let case = Lab::shared().case();
    let looping = "{{$a := split \"0123456789\" \"\"}}".to_owned()
        + &"{{range $a}}".repeat(14)
        + &"{{end}}".repeat(14);
    for (line, word) in [
        (format!("docker version --format '{looping}'"), "version"),
        (format!("docker context ls --format '{looping}'"), "context"),
        ("echo 1 | jq 'last(repeat(1))'".into(), "jq-worker"),
    ] {
        let dtool = case.dtool(&["bash", &line]).background();
        wait_until("the child computes", || {
            child(&case, word).and_then(cpu_ticks) > Some(20)
        });
        let pid = child(&case, word).unwrap();
        drop(dtool);
        let at_the_kill = cpu_ticks(pid).unwrap_or(u64::MAX);
        // The child's limit on CPU time would end it too, but only seconds later.
        wait_until("the child has ended", || {
            let used = cpu_ticks(pid).unwrap_or(0).saturating_sub(at_the_kill);
            assert!(used < 150, "{word} computes on");
            child(&case, word).is_none()
        });
    }
}
