//! The shim, which is dtool running as `docker`, in real shells and under real agent clients.

mod approvals;
mod clients;
mod compose;
mod fails_closed;
mod flags;
mod hosts;
mod output_modes;
mod scripts;
mod unknown_commands;

use std::os::unix::fs::PermissionsExt;

use crate::support::{BUSYBOX, Case};

const SECRET: &str = "Zk29vLq8Hd73jsYq";

/// Starts a project of one service, `web`, that has a secret and logs it. Returns its container.
fn start_project(case: &Case) -> String {
    let service = format!(
        "image: '{BUSYBOX}', init: true, network_mode: none, volumes: ['data:/data'], \
         environment: {{API_KEY: {SECRET}}}, command: [sh, -c, 'echo using $$API_KEY; echo with $$API_KEY >&2; exec sleep 600']"
    );
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{service}}}}}\nvolumes: {{data: {{}}}}\n"),
    );
    case.docker("compose up -d");
    format!("{}-web-1", case.name("app"))
}

fn write_script(case: &Case, name: &str, text: &str) {
    let file = case.write(name, format!("#!/usr/bin/env bash\n{text}\n"));
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
}

fn read(case: &Case, name: &str) -> String {
    String::from_utf8_lossy(&std::fs::read(case.dir().join(name)).unwrap()).into()
}

fn allow_everything(case: &Case) {
    case.write_policy("version = 1\n[verbs]\nallow = ['*']\n[access]\nexisting-volumes = 'allow'\noverwrite = 'allow'");
}

/// Approves the one pending request, and returns what was shown.
fn approve(case: &Case) -> String {
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve? [y/N]");
    terminal.press("y\n");
    terminal.finish().assert_has("Approved.").text.clone()
}
