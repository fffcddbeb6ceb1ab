//! A test case whose only working engine is reached by SSH, and helpers for tests of hosts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::json;

use crate::support::{Answer, Case, Lab, Mcp, Reply, Run, SshHosts};

pub const TRUST_FAR: &str = "version = 1\n[hosts]\ntrusted = [\"far\"]\n";

/// Returns an engine other than the shared one.
pub fn second_lab() -> &'static Lab {
    static SECOND: OnceLock<Lab> = OnceLock::new();
    SECOND.get_or_init(Lab::private)
}

/// Returns the address of a socket that does not exist.
pub fn missing_socket(case: &Case) -> String {
    format!("unix://{}/none.sock", case.home().display())
}

pub fn call_on(host: &str, mcp: &mut Mcp, line: &str) -> Answer {
    mcp.call("docker_bash", json!({"command": line, "host": host}))
}

pub struct RemoteCase {
    pub ssh: SshHosts,
    pub case: Case,
}

impl RemoteCase {
    /// Makes the shared engine reachable as the host `far`.
    pub fn start() -> RemoteCase {
        RemoteCase::with_aliases(&["far"])
    }

    pub fn with_aliases(aliases: &[&str]) -> RemoteCase {
        let hosts: Vec<_> = aliases
            .iter()
            .map(|alias| (*alias, Lab::shared()))
            .collect();
        RemoteCase {
            ssh: SshHosts::start(&hosts),
            case: Lab::shared().case(),
        }
    }

    pub fn dtool(&self, arguments: &[&str]) -> Command {
        let mut dtool = self.case.dtool(&["--ssh-config", self.ssh.config()]);
        dtool
            .args(arguments)
            .env("DOCKER_HOST", missing_socket(&self.case));
        dtool
    }

    pub fn on_far(&self, line: &str) -> Reply {
        self.dtool(&["bash", "--host", "far", line]).run()
    }

    pub fn mcp(&self) -> Mcp {
        Mcp::start(self.dtool(&["mcp"]))
    }

    /// Adds ssh client settings that override those of the harness.
    pub fn configure_client(&self, settings: &str) {
        prepend(Path::new(self.ssh.config()), settings);
    }

    /// Adds sshd settings that override those of the harness, from the next login on.
    pub fn configure_server(&self, alias: &str, settings: &str) {
        prepend(&self.server_settings(alias), settings);
    }

    pub fn port(&self, alias: &str) -> String {
        let config = fs::read_to_string(self.ssh.config()).unwrap();
        let (_, block) = config.rsplit_once(&format!("Host {alias}\n")).unwrap();
        let port = block.lines().find_map(|line| line.strip_prefix(" Port "));
        port.unwrap().to_owned()
    }

    fn server_settings(&self, alias: &str) -> PathBuf {
        Path::new(self.ssh.config()).with_file_name(format!("{}.conf", self.port(alias)))
    }

    /// Counts the ssh clients that run with this configuration.
    pub fn ssh_processes(&self) -> usize {
        let all = Command::new("ps").args(["-Aww", "-o", "args="]).succeed();
        let directory = Path::new(self.ssh.config()).parent().unwrap();
        let is_ours = |line: &&str| {
            (line.starts_with("ssh ") || line.starts_with("ssh: "))
                && line.contains(directory.to_str().unwrap())
        };
        all.lines().filter(is_ours).count()
    }
}

fn prepend(file: &Path, text: &str) {
    let before = fs::read_to_string(file).unwrap();
    fs::write(file, format!("{text}\n{before}")).unwrap();
}

#[track_caller]
pub fn assert_one_line_error(reply: &Reply, parts: &[&str]) {
    assert_eq!(
        reply.assert_status(1).text.lines().count(),
        1,
        "{}",
        reply.text
    );
    for part in parts {
        reply.assert_has(part);
    }
}
