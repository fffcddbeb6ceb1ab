//! A day's work on the compose app in `tests/lab/day-files`, with the real images.

use super::{Case, Lab, Mcp, Run, tools, yes};

/// The question that a line is expected to cause, if any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asks {
    Nothing,
    Loss,
}

pub struct Line {
    pub phase: &'static str,
    pub text: &'static str,
    /// What the answer must show, as a regular expression. It holds for the plain CLI too.
    pub fact: &'static str,
    pub question: Asks,
}

const fn line(phase: &'static str, text: &'static str, fact: &'static str, question: Asks) -> Line {
    Line {
        phase,
        text,
        fact,
        question,
    }
}

/// The agent edits `app.py` before this phase.
const EDIT: &str = "Edit and rebuild";
const COUNT: &str =
    "docker compose exec db psql -U app -c 'select count(*), sum(price) from orders'";

#[rustfmt::skip]
pub const DAY: &[Line] = &[
    line("Build", "docker compose up -d --build --wait", "api", Asks::Nothing),
    line("Build", "docker compose ps", "healthy", Asks::Nothing),
    line("Build", "docker compose exec db pg_isready -U app", "accepting", Asks::Nothing),
    line("Build", "docker compose exec api env", "REDIS_URL=redis://cache", Asks::Nothing),
    line("Build", "docker compose exec api sh -c 'getent hosts db && python --version'", "Python 3", Asks::Nothing),
    line("Seed", "docker compose exec -T db psql -U app -v ON_ERROR_STOP=1 < schema.sql", "CREATE TABLE", Asks::Nothing),
    line("Seed", "cat seed.sql | docker compose exec -T db psql -U app", "INSERT 0 2000", Asks::Nothing),
    line("Seed", "docker compose exec -T db psql -U app <<'SQL'\nupdate customers set name = 'first' where id = 1;\nSQL", "UPDATE 1", Asks::Nothing),
    line("Query", r"docker compose exec db psql -U app -c '\dt'", "customers", Asks::Nothing),
    line("Query", r"docker compose exec db psql -U app -c '\d orders'", "quantity", Asks::Nothing),
    line("Query", COUNT, r"2000 \| 20010000", Asks::Nothing),
    line("Query", "docker compose exec api curl -s localhost:8000/orders/7", r#""total":70\b"#, Asks::Nothing),
    line("Query", "docker compose exec cache redis-cli get views", "1", Asks::Nothing),
    line("Query", "docker compose logs api", "/orders/7", Asks::Nothing),
    line("Test", "docker compose exec api pytest -v", r"(?s)assert 250 == 1000.*1 failed, 250 passed", Asks::Nothing),
    line("Test", "docker compose exec api grep -n -A1 'def total' app.py", "return price", Asks::Nothing),
    line(EDIT, "docker compose up -d --build --wait api && docker compose exec api pytest -q", "251 passed", Asks::Nothing),
    line(EDIT, "docker compose exec db curl -s http://api:8000/orders/7", r#""total":280"#, Asks::Nothing),
    line(EDIT, "docker compose up -d --force-recreate --wait api", "api", Asks::Nothing),
    line("Dump", "docker compose exec -T db pg_dump -U app > dump.sql", "", Asks::Nothing),
    line("Dump", "docker compose cp api:/app/app.py deployed.py", "deployed.py", Asks::Nothing),
    line("Reset", "docker compose exec db psql -U app -c 'drop table orders, customers'", "DROP TABLE", Asks::Loss),
    line("Reset", "docker compose exec cache redis-cli flushall", "OK", Asks::Loss),
    line("Restore", "docker compose exec -T db psql -q -U app < dump.sql", "", Asks::Nothing),
    line("Restore", "docker compose down && docker compose up -d --wait", "db", Asks::Nothing),
    line("Restore", COUNT, r"2000 \| 20010000", Asks::Nothing),
    line("Clean up", "docker compose stop $(docker compose config --services)", "api", Asks::Nothing),
    line("Clean up", "docker compose down -v --rmi local", "pgdata", Asks::Loss),
];

pub fn project() -> Case {
    let case = Lab::real().case();
    let files = tools::lab_file("day-files").join(".");
    case.command("cp").arg("-r").arg(files).arg(".").succeed();
    case
}

/// What `call` gives for each line.
pub fn run_all<T>(case: &Case, mut call: impl FnMut(&Line) -> T) -> Vec<T> {
    let step = |line: &Line| {
        if line.phase == EDIT {
            let edit = "sed -i 's/return price$/return price * quantity/' app.py";
            case.sh(edit).assert_status(0);
        }
        call(line)
    };
    DAY.iter().map(step).collect()
}

impl Line {
    /// The owner approves each question.
    pub fn call(&self, mcp: &mut Mcp) -> super::Answer {
        mcp.bash_answering(self.text, |_| yes())
    }

    /// How an answer falls short: a missing fact, a leak, or another count of questions than expected.
    pub fn faults(&self, answer: &super::Answer) -> Vec<String> {
        let mut faults = super::savings::faults(&answer.text, &[self.fact]);
        if answer.questions.len() != usize::from(self.question != Asks::Nothing) {
            faults.push(format!(
                "{:?} is expected, and it asked {:#?}",
                self.question, answer.questions
            ));
        }
        if answer.is_error && !self.fact.contains("failed") {
            faults.push("it failed".into());
        }
        let told = |fault| format!("{}: {fault}\n{}", self.text, answer.text);
        faults.into_iter().map(told).collect()
    }
}
