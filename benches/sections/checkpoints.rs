//! What a checkpoint costs: on PostgreSQL at two sizes, and on a large repository.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::measure::{Misses, Table, megabytes, milliseconds, race, time_call, time_program};
use crate::support::real::POSTGRES;
use crate::support::{BUSYBOX, Case, Lab, Mcp, OrdinaryUser, wait_until};

/// With nothing changed, what a checkpoint adds to a step, as a multiple of a bare `docker run`.
const MAX_ADDED: f64 = 1.5;
/// After a small write, as a part of the first checkpoint.
const MAX_AFTER_WRITE: f64 = 0.2;
const WRITES: usize = 100;
const MAX_GROWTH: f64 = 0.25;
const MAX_PAUSE_SECONDS: f64 = 1.0;
const MAX_MEGABYTES: f64 = 100.0;

/// A name for each size, and the rows that give it.
const DATABASES: [(&str, usize); 2] = [("100 MB", 250_000), ("1 GB", 3_000_000)];
const PROJECT_FILES: usize = 100_000;
const CHECKPOINT: &str = "docker snapshot --auto";

struct Report {
    costs: Table,
    pauses: Table,
    misses: Misses,
}

/// A project whose service `app` runs, and the user who works on it.
struct Project<'a> {
    name: String,
    case: &'a Case,
    /// `None` for root.
    user: Option<OrdinaryUser<'a>>,
}

pub fn run() -> Misses {
    let mut report = Report {
        costs: Table::new(&[
            "Data",
            "First",
            "Unchanged, to `docker run`",
            "After a small write",
            "Store",
            "After 100 writes",
            "Peak memory",
        ]),
        pauses: Table::new(&["Data", "Idle", "Busy", "Busy, with `full_page_writes=off`"]),
        misses: Misses::default(),
    };
    for (size, rows) in DATABASES {
        database(size, rows, &mut report);
    }
    repository(&mut report);
    report.costs.print();
    report.pauses.print();
    report.misses
}

fn start_project(service: &str) -> Case {
    let case = Lab::real().case();
    let project = format!("services: {{app: {{{service}}}}}\nvolumes: {{data: }}");
    case.write("compose.yaml", project);
    case.docker("compose up -d");
    case
}

fn database(size: &str, rows: usize, report: &mut Report) {
    let case = start_project(&format!(
        "image: '{POSTGRES}', environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x, PGUSER: postgres}}, \
        command: postgres -c max_wal_size=64MB, volumes: ['data:/var/lib/postgresql/data']"
    ));
    let sql =
        |statement: &str| case.docker(&format!("compose exec app psql -Atqc \"{statement}\""));
    wait_until("the server answers", || {
        case.try_docker("compose exec app pg_isready -h localhost")
            .status
            == 0
    });
    sql(&format!(
        "create table t as select n, md5(n::text) a, md5((-n)::text) b, repeat('shipped by road ', 12) c from generate_series(1, {rows}) n"
    ));
    sql("create index on t (n); create table notes (text text)");
    sql("vacuum freeze analyze");

    for is_root in [true, false] {
        sql("alter system reset full_page_writes");
        sql("select pg_reload_conf()");
        sql("checkpoint");
        let project = Project {
            name: format!(
                "PostgreSQL, {size}, {}",
                if is_root { "root" } else { "not root" }
            ),
            case: &case,
            user: (!is_root).then(|| OrdinaryUser::new(&case)),
        };
        project.measure_costs(report, |_| drop(sql("insert into notes values ('a note')")));

        let idle = project.longest_pause();
        let insert = "echo \"insert into t (n) values (0);\"";
        case.docker_command("compose exec -d app sh -c")
            .arg(format!(
                "rm -f /stop; while [ ! -e /stop ]; do {insert}; sleep .005; done | psql -q"
            ))
            .status()
            .unwrap();
        let busy = project.longest_pause();
        sql("alter system set full_page_writes = off");
        sql("select pg_reload_conf()");
        sql("checkpoint");
        let unlogged = project.longest_pause();
        case.docker("compose exec app touch /stop");

        let cells = [idle, busy, unlogged].map(|pause| match pause {
            Duration::ZERO => "none".into(),
            _ => milliseconds(pause),
        });
        report
            .pauses
            .row(&[&project.name, &cells[0], &cells[1], &cells[2]]);
        let name = &project.name;
        report.misses.at_most(
            &format!("the pause of an idle {name}"),
            idle.as_secs_f64(),
            0.0,
        );
        report.misses.at_most(
            &format!("the pause of a busy {name}"),
            busy.as_secs_f64(),
            MAX_PAUSE_SECONDS,
        );
    }
}

fn repository(report: &mut Report) {
    let case = start_project(&format!(
        "image: '{BUSYBOX}', init: true, command: sleep 6000, volumes: ['.:/app']"
    ));
    let write_file = |number: usize, version: usize| {
        let path = format!("src/{}/{}/file{number}.py", number / 400, number / 20);
        let line = |line| {
            format!(
                "value_{line} = lookup({number}, {version}, {})\n",
                number * line % 9973
            )
        };
        case.write(path, (0..100).map(line).collect::<String>());
    };
    for number in 0..PROJECT_FILES {
        write_file(number, 0);
    }
    let project = Project {
        name: "100,000 files".into(),
        case: &case,
        user: None,
    };
    project.measure_costs(report, |number| write_file(number * 997, 1));
}

impl Project<'_> {
    fn dtool(&self, arguments: &[&str]) -> Command {
        match &self.user {
            Some(user) => user.dtool(arguments),
            None => self.case.dtool(arguments),
        }
    }

    fn container(&self) -> String {
        format!("{}-app-1", self.case.name("app"))
    }

    fn store_size(&self) -> f64 {
        let trash = self.case.state_dir().join("trash");
        let entries = walkdir::WalkDir::new(trash).into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files
            .map(|file| file.metadata().unwrap().len() as f64)
            .sum()
    }

    fn measure_costs(&self, report: &mut Report, small_write: impl Fn(usize)) {
        let case = self.case;
        let _ = fs::remove_dir_all(case.state_dir().join("trash"));
        case.sh("sync");
        let mut mcp = Mcp::start(self.dtool(&["mcp"]));
        let first = time_call(&mut mcp, CHECKPOINT);
        let first_size = self.store_size();

        // The whole step goes through the shim, with the checkpoint before it and the comparison after it.
        let step = format!("docker exec {} touch /elsewhere", self.container());
        let through_dtool = || time_program(&mut self.dtool(&["shell", "-c", &step]));
        let plain = || time_program(case.command("bash").args(["-c", &step]));
        let bare_run =
            || time_program(&mut case.docker_command(&format!("run --rm {BUSYBOX} true")));
        let steps = race(9, through_dtool, plain);
        let run = race(9, bare_run, || Duration::ZERO).dtool;
        let added = steps
            .dtool
            .saturating_sub(steps.docker)
            .div_duration_f64(run);

        let mut after_writes = Vec::new();
        for number in 0..WRITES {
            small_write(number);
            after_writes.push(time_call(&mut mcp, CHECKPOINT));
        }
        after_writes.sort();
        let after_write = after_writes[WRITES / 2];
        let share = after_write.div_duration_f64(first);
        let growth = self.store_size() / first_size - 1.0;
        let peak = megabytes(mcp.pid(), "VmHWM");

        report.costs.row(&[
            &self.name,
            &milliseconds(first),
            &format!("{added:.2} of {}", milliseconds(run)),
            &format!("{}, {share:.2}", milliseconds(after_write)),
            &format!("{:.0} MB", first_size / 1e6),
            &format!("+{:.0}%", growth * 100.0),
            &format!("{peak:.0} MB"),
        ]);
        for (what, measured, limit) in [
            ("what an unchanged checkpoint adds", added, MAX_ADDED),
            ("a checkpoint after a small write", share, MAX_AFTER_WRITE),
            ("the growth of the store", growth, MAX_GROWTH),
            ("the megabytes of memory", peak, MAX_MEGABYTES),
        ] {
            report
                .misses
                .at_most(&format!("{what}, for {}", self.name), measured, limit);
        }
    }

    /// Makes three checkpoints, and returns the longest time for which the container was paused.
    fn longest_pause(&self) -> Duration {
        let since = self.case.sh("date +%s.%N").text;
        for _ in 0..3 {
            time_program(&mut self.dtool(&["bash", CHECKPOINT]));
        }
        let until = self.case.sh("date +%s.%N").text;
        let events = self.case.docker(&format!(
            "events --since {since} --until {until} -f container={} -f event=pause -f event=unpause --format {{{{.TimeNano}}}}",
            self.container()
        ));
        let times: Vec<u64> = events.lines().map(|time| time.parse().unwrap()).collect();
        let pauses = times
            .as_chunks()
            .0
            .iter()
            .map(|[paused, resumed]| resumed - paused);
        Duration::from_nanos(pauses.max().unwrap_or(0))
    }
}
