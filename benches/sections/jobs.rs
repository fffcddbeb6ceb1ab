//! Whole jobs, as the calls and tokens that an agent spends with dtool and with a plain shell.

use crate::measure::{Misses, Table};
use crate::support::tokens::Tokens;
use crate::support::{Case, Lab, yes};

struct Job {
    name: &'static str,
    /// Shell commands that run beforehand, uncounted.
    set_up: &'static str,
    /// What a careful agent types in a shell: it bounds logs, and checks what it changed.
    with_cli: &'static [&'static str],
    with_dtool: &'static [&'static str],
    /// What the agent must have learnt, either way.
    facts: &'static [&'static str],
    /// A shell command that succeeds once the job is done, for jobs that change something.
    proof: Option<&'static str>,
}

const GREP: &str = r#"docker logs gateway 2>&1 | grep -iE 'error|fail|" 5[0-9]{2} '"#;
const RARE_ERROR: &[&str] = &["Connection refused", "/api/checkout.* 502"];

const FREE_SPACE: &[&str] = &[
    "docker system df",
    "docker volume ls",
    "docker image prune -af",
    "docker volume rm old_pgdata_backup",
];

const START_THEN_EDIT: &str = r#"
printf 'FROM lab/busybox:1\nWORKDIR /app\nCOPY main.sh .\nCMD ["sh", "main.sh"]\n' >Dockerfile
echo '{name: notes, services: {app: {build: ., init: true}}}' >compose.yaml
echo 'echo serving version 1; sleep 3600' >main.sh
docker compose up -d --build && sed -i 's/version 1/version 2/' main.sh
"#;

/// Freeing space comes last, because it removes the image that the rebuild starts from.
const JOBS: [Job; 5] = [
    Job {
        name: "Find why a service crashes",
        set_up: "",
        with_cli: &["docker ps -a", "docker logs --tail 20 shop-worker-1"],
        with_dtool: &["docker why"],
        facts: &["shop-worker-1", "KeyError: 'BROKER_URL'"],
        proof: None,
    },
    Job {
        name: "Find a rare error, looking first",
        set_up: "",
        with_cli: &["docker logs --tail 50 gateway", GREP],
        with_dtool: &["docker logs gateway"],
        facts: RARE_ERROR,
        proof: None,
    },
    Job {
        name: "Find a rare error, guessing its words",
        set_up: "",
        with_cli: &[GREP],
        with_dtool: &[GREP],
        facts: RARE_ERROR,
        proof: None,
    },
    Job {
        name: "Change code, rebuild and check",
        set_up: START_THEN_EDIT,
        with_cli: &[
            "docker compose up -d --build",
            "docker compose ps",
            "docker compose logs --tail 20",
        ],
        with_dtool: &[
            "docker compose up -d --build",
            "docker compose logs --tail 20",
        ],
        facts: &[r"\b(up|running)\b", "serving version 2"],
        proof: Some("docker exec notes-app-1 grep 'version 2' main.sh"),
    },
    Job {
        name: "Free disk space",
        set_up: "",
        with_cli: FREE_SPACE,
        with_dtool: FREE_SPACE,
        facts: &["old_pgdata_backup", r"\d ?MB?\b"],
        proof: Some(
            "! docker inspect old_pgdata_backup && ! docker inspect ghcr.io/acme/shop-api:2.3.0",
        ),
    },
];

pub fn run() -> Misses {
    println!("Building the reference scene twice...\n");
    let for_cli = Lab::private_scene().case();
    let for_dtool = Lab::private_scene().case();
    let mut mcp = for_dtool.mcp();
    let mut misses = Misses::default();
    let mut table = Table::new(&[
        "Job (o200k_base)",
        "dtool calls",
        "dtool tokens",
        "CLI calls",
        "CLI tokens",
    ]);
    for job in &JOBS {
        let (cli, transcript) = job.perform(&for_cli, job.with_cli, |line| {
            for_cli.sh(line).assert_status(0).text.clone()
        });
        // The plain CLI does show secrets, so only its facts are checked.
        let transcript = transcript.replace("FAKE", "");
        misses.facts(
            &format!("{}, with the CLI", job.name),
            &transcript,
            job.facts,
        );

        let (dtool, transcript) = job.perform(&for_dtool, job.with_dtool, |line| {
            mcp.bash_answering(line, |_| yes()).assert_ok().text.clone()
        });
        misses.facts(job.name, &transcript, job.facts);
        table.row(&[
            &job.name,
            &job.with_dtool.len(),
            &dtool.o200k,
            &job.with_cli.len(),
            &cli.o200k,
        ]);
    }
    table.print();
    misses
}

impl Job {
    /// Returns the tokens typed and read, and the answers.
    fn perform(
        &self,
        case: &Case,
        lines: &[&str],
        mut call: impl FnMut(&str) -> String,
    ) -> (Tokens, String) {
        case.sh(self.set_up).assert_status(0);
        let answers: Vec<_> = lines.iter().map(|line| call(line)).collect();
        if let Some(proof) = self.proof {
            case.sh(proof).assert_status(0);
        }
        let typed: Tokens = lines.iter().map(|line| Tokens::of(line)).sum();
        let read: Tokens = answers.iter().map(|answer| Tokens::of(answer)).sum();
        (typed + read, answers.join("\n"))
    }
}
