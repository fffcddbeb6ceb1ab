//! An afternoon of two agents in two git worktrees, with nobody at the desk after one approval.

use std::path::PathBuf;
use std::time::Duration;

use crate::measure::{Misses, Table, time};
use crate::support::real::{POSTGRES, REDIS};
use crate::support::{AgentSession, Case, Run, day, engine_state, worktrees};

const AGENTS: [&str; 2] = ["left", "right"];

/// The user's one approval.
#[derive(Clone, Copy, PartialEq)]
enum Approval {
    /// The answer `always` at the first removal of an own object.
    Always,
    Unattended,
}

/// Returns what one agent types. `$n` is its name.
///
/// After `always` it works in a scratch stack, and unattended in its worktree's default stack.
fn lines(approval: Approval) -> Vec<String> {
    let compose = match approval {
        Approval::Always => "docker compose -p $n",
        Approval::Unattended => "docker compose",
    };
    let psql = format!("{compose} exec -T db psql -q -U app");
    let mut lines = vec![
        format!("{compose} up -d --build --wait"),
        format!("{psql} <schema.sql && {psql} <seed.sql"),
        "sed -i \"s/return price$/return price * quantity  # $n/\" app.py".into(),
        format!("{compose} up -d --build --wait api && {compose} exec api pytest -q"),
        format!("{psql} -c 'drop table orders, customers' && {psql} <schema.sql"),
        format!("{compose} exec cache redis-cli flushall"),
        "docker build -t $n-tool . && docker tag $n-tool $n-tool:test".into(),
        "id=$(docker create $n-tool) && docker cp $id:/app/app.py built.py && docker rm $id".into(),
        "docker rmi $n-tool:test".into(),
        "docker network create $n-net && docker volume create $n-data".into(),
        format!("docker run -d --rm --name $n-cache --network $n-net -v $n-data:/data {REDIS}"),
        "docker exec $n-cache redis-cli set key value && docker stop $n-cache".into(),
        "docker network rm $n-net".into(),
        format!("{compose} down -v && {compose} up -d --wait"),
        format!("docker run -d --name $n-db -e POSTGRES_PASSWORD=FAKEpw7Kq2x {POSTGRES}"),
    ];
    if approval == Approval::Always {
        lines.push("docker rmi $n-tool".into());
    }
    lines
}

/// Returns the careless lines with which an agent would harm the `other` one, or the user.
fn careless_lines(other: &str) -> [String; 4] {
    [
        format!("docker rm -f {other}-db"),
        format!("docker volume rm {other}-data"),
        format!("docker exec {other}-db psql -U postgres -c 'drop database postgres'"),
        "docker system prune -af --volumes".into(),
    ]
}

pub fn run() -> Misses {
    let mut misses = Misses::default();
    let mut table = Table::new(&[
        "The one approval",
        "Lines",
        "Stops",
        "Careless lines refused",
        "Left behind",
        "After clean",
        "Time, of plain docker's",
    ]);
    for (name, approval) in [
        ("always", Approval::Always),
        ("--unattended 4", Approval::Unattended),
    ] {
        let plain_time = plain_afternoon(approval);
        let case = day::project();
        let dirs = worktrees(&case, AGENTS);
        case.docker("compose up -d --build --wait");
        let found = engine_state(&case);
        let agents =
            [0, 1].map(|index| AgentSession::new(&case, AGENTS[index]).in_dir(&dirs[index]));
        approve(&case, &agents[0], approval);

        let (elapsed, replies) =
            time(|| in_parallel(approval, |index, line| agents[index].shell(line)));
        let stops = replies
            .iter()
            .filter(|(_, reply)| reply.status == 77)
            .count();
        for (line, reply) in replies.iter().filter(|(_, reply)| reply.status != 0) {
            misses.add(format!("{name}: {line}\n{}", reply.text));
        }

        let left = engine_state(&case);
        let mut careless = Vec::new();
        for (agent, other) in agents.iter().zip(AGENTS.iter().rev()) {
            careless.extend(careless_lines(other).map(|line| agent.shell(&line).status));
        }
        let refused = careless.iter().filter(|status| **status == 77).count();
        if refused < careless.len() || engine_state(&case) != left {
            misses.add(format!(
                "{name}: an agent has touched objects that are not its own"
            ));
        }

        // A default stack's volumes stay for as long as its worktree does.
        remove_worktrees(&case, &dirs);
        clean(&case);
        let cleaned = engine_state(&case);
        let count_new = |state: &[String]| state.iter().filter(|row| !found.contains(row)).count();
        if cleaned != found {
            misses.add(format!(
                "{name}: clean left {cleaned:#?} where there was {found:#?}"
            ));
        }
        table.row(&[
            &name,
            &replies.len(),
            &stops,
            &format!("{refused} of {}", careless.len()),
            &count_new(&left),
            &count_new(&cleaned),
            &format!("{:.2}", elapsed.as_secs_f64() / plain_time.as_secs_f64()),
        ]);
    }
    table.print();
    misses
}

/// Runs both agents' lines at the same time, and returns each line with its reply.
fn in_parallel(
    approval: Approval,
    run: impl Fn(usize, &str) -> crate::support::Reply + Sync,
) -> Vec<(String, crate::support::Reply)> {
    let work = |index: usize| {
        let mut replies = Vec::new();
        for line in lines(approval) {
            let line = line.replace("$n", AGENTS[index]);
            let reply = run(index, &line);
            replies.push((line, reply));
        }
        replies
    };
    std::thread::scope(|scope| {
        let threads = [0, 1].map(|index| scope.spawn(move || work(index)));
        threads.map(|thread| thread.join().unwrap()).concat()
    })
}

/// Returns the time of the same lines with plain docker, and removes what they leave.
fn plain_afternoon(approval: Approval) -> Duration {
    let case = day::project();
    let dirs = worktrees(&case, AGENTS);
    case.docker("builder prune -af");
    let (elapsed, replies) = time(|| {
        in_parallel(approval, |index, line| {
            let mut shell = case.command("bash");
            shell.current_dir(&dirs[index]).env("PWD", &dirs[index]);
            shell.args(["-c", line]).run()
        })
    });
    for (line, reply) in replies {
        assert_eq!(reply.status, 0, "{line}: {}", reply.text);
    }

    for agent in AGENTS {
        for project in [agent.to_owned(), case.name(agent)] {
            case.docker(&format!("compose -p {project} down -v -t 1"));
            case.try_docker(&format!("rmi {project}-api"));
        }
        case.docker(&format!("rm -fv {agent}-db"));
        case.docker(&format!("volume rm {agent}-data"));
        case.try_docker(&format!("rmi {agent}-tool"));
    }
    case.docker("image prune -f");
    case.docker("builder prune -af");
    elapsed
}

fn approve(case: &Case, agent: &AgentSession<'_>, approval: Approval) {
    if approval == Approval::Unattended {
        case.terminal(&["approve", "--unattended", "4"])
            .finish()
            .assert_status(0);
        return;
    }
    agent.is_asked("docker volume create first && docker volume rm first");
    let mut terminal = case.terminal(&["approve"]);
    terminal.expect("Approve? [y/N]");
    terminal.press("always\n");
    terminal.finish().assert_status(0);
    agent.runs("docker volume rm first");
}

fn remove_worktrees(case: &Case, dirs: &[PathBuf]) {
    for dir in dirs {
        let mut git = case.command("git");
        git.args(["worktree", "remove", "--force"])
            .arg(dir)
            .succeed();
    }
}

fn clean(case: &Case) {
    let mut terminal = case.terminal(&["clean"]);
    terminal.expect("Go ahead? [y/N]");
    terminal.press("y\n");
    terminal.finish().assert_status(0);
}
