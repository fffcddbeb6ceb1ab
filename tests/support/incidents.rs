//! The broken and healthy stacks in `tests/incidents`, on which `docker why` is scored.
//!
//! Each is a compose project with an optional script `after`, which provokes the symptom and fails if
//! that never shows. `truth.json` is model-labelled: the symptom, the cause, the seconds to `wait`, the
//! service that its user would `ask` about, and the patterns that a right diagnosis `must` match.

use std::time::Duration;

use regex::RegexBuilder;
use serde::Deserialize;

use super::{Case, Reply, Run, tools};

#[derive(Deserialize)]
pub struct Incident {
    #[serde(skip)]
    pub name: String,
    pub healthy: bool,
    pub ask: String,
    must: Vec<String>,
    wait: u64,
}

impl Incident {
    pub fn all() -> Vec<Incident> {
        let entries = tools::project_file("tests/incidents").read_dir().unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names.iter().map(|name| Incident::named(name)).collect()
    }

    pub fn named(name: &str) -> Incident {
        let truth = tools::project_file(&format!("tests/incidents/{name}/truth.json"));
        let truth = serde_json::from_slice(&std::fs::read(truth).unwrap()).unwrap();
        Incident {
            name: name.into(),
            ..truth
        }
    }

    /// Starts the stack as the compose project `project`, and waits for its symptom.
    /// That name must not give the cause away.
    pub fn stage(&self, case: &Case, project: &str) {
        let source = tools::project_file(&format!("tests/incidents/{}/.", self.name));
        case.command("cp").arg("-R").arg(source).arg(".").succeed();
        let script = "docker compose up -d; [ ! -e after ] || ./after";
        let mut stage = case.command("sh");
        stage
            .args(["-c", script])
            .env("COMPOSE_PROJECT_NAME", project);
        let staged = stage.run();
        assert!(
            staged.status == 0,
            "{} did not come about:\n{}",
            self.name,
            staged.text
        );
        std::thread::sleep(Duration::from_secs(self.wait));
    }

    pub fn is_named_in(&self, answer: &str) -> bool {
        let matches = |pattern: &String| {
            let pattern = RegexBuilder::new(pattern).case_insensitive(true).build();
            pattern.unwrap().is_match(answer)
        };
        self.must.iter().all(matches)
    }
}

/// Runs a line where no container's process is to be seen, as with an engine in a virtual machine.
pub fn run_in_pid_namespace(case: &Case, line: &str) -> Reply {
    let mut unshare = case.command("unshare");
    unshare.args(["--pid", "--fork", "--mount-proc"]);
    unshare.arg(tools::dtool()).args(["bash", line]).run()
}
