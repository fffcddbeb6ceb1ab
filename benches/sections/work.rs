//! A successful build, pull and `compose up`, against the CLI's plain output.

use crate::measure::{Misses, Table};
use crate::support::tokens::{Encoding, Tokens};
use crate::support::{Case, Lab, Registry};

/// Percent saved against the CLI.
const TARGET: f64 = 80.0;

/// Its steps print nothing. A real package manager's output would only add to the saving.
const DOCKERFILE: &str = "\
FROM lab/busybox:1
WORKDIR /app
COPY requirements.txt .
RUN mkdir vendor && cp requirements.txt vendor/
COPY main.sh .
RUN chmod +x main.sh
CMD [\"sh\", \"main.sh\"]
";

const COMPOSE_FILE: &str = r#"
name: shop
x-service: &service
  image: lab/busybox:1
  command: sleep 3600
  init: true
services:
  web: {<<: *service, ports: ["8080:80"], depends_on: [api]}
  api:
    <<: *service
    volumes: ["uploads:/uploads"]
    depends_on: {db: {condition: service_healthy}, cache: {condition: service_started}}
  db:
    <<: *service
    volumes: ["pgdata:/data"]
    healthcheck: {test: [CMD, "true"], interval: 1s}
  cache: *service
volumes: {pgdata: {}, uploads: {}}
"#;

struct Comparison {
    case: Case,
    table: Table,
    misses: Misses,
}

pub fn run() -> Misses {
    let case = Lab::private().case();
    case.write("Dockerfile", DOCKERFILE);
    case.write("requirements.txt", "flask==3.1.0\n");
    case.write("main.sh", "echo hello\n");
    case.write("compose.yaml", COMPOSE_FILE);
    let registry = Registry::start(&case);
    let remote = format!("{}/shop-api:1", registry.address);
    let mut comparison = Comparison {
        case,
        table: Table::new(&["Command", "Encoding", "dtool", "docker CLI", "Saved"]),
        misses: Misses::default(),
    };

    let publish_and_forget = format!(
        "docker tag shop-api:1 {remote} && docker push {remote} && \
         docker rmi {remote} shop-api:1 && docker builder prune --all --force"
    );
    comparison.compare(
        "docker build -t shop-api:1 .",
        &["shop-api:1", r"\d ?[kM]B?\b"],
        &publish_and_forget,
    );
    comparison.compare(
        &format!("docker pull {remote}"),
        &["shop-api:1"],
        &format!("docker rmi {remote}"),
    );
    comparison.compare(
        "docker compose up -d",
        &[r"\b4\b|web", r"\b(up|running)\b"],
        "test $(docker ps --quiet | wc -l) = 4 && docker compose down --volumes",
    );
    comparison.table.print();
    comparison.misses
}

impl Comparison {
    /// Runs `line` both ways. `undo` follows each, so that both start cold; it must fail unless
    /// the work was really done.
    fn compare(&mut self, line: &str, facts: &[&str], undo: &str) {
        let cli = Tokens::of(&self.case.sh(line).assert_status(0).text);
        self.case.sh(undo).assert_status(0);
        let answer = self.case.mcp().bash(line);
        let dtool = Tokens::of(&answer.assert_ok().text);
        self.case.sh(undo).assert_status(0);

        for encoding in Encoding::BOTH {
            self.table.row(&[
                &format!("`{line}`"),
                &encoding.name(),
                &dtool.get(encoding),
                &cli.get(encoding),
                &format!("{}%", dtool.saving(cli, encoding).floor()),
            ]);
        }
        self.misses.facts(line, &answer.text, facts);
        let shortfalls = dtool.shortfalls(cli, TARGET).join("; ");
        if !shortfalls.is_empty() {
            self.misses
                .add(format!("{line}: {shortfalls}\n{}", answer.text));
        }
    }
}
