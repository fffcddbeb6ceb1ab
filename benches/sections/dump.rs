//! A PostgreSQL dump to a file and back, at two sizes: its memory, its time beside a plain shell, and that it is whole.

use crate::measure::{Misses, Table, megabytes, time};
use crate::support::real::POSTGRES;
use crate::support::{Case, Lab, wait_until};

/// Each row takes 1 kB in the dump.
const SIZES: [usize; 2] = [10_000, 1_000_000];
const MAX_GROWTH: f64 = 1.25;

pub fn run() -> Misses {
    let case = Lab::real().case();
    let service = format!(
        "image: '{POSTGRES}', command: postgres -c fsync=off, environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x, PGUSER: postgres}}"
    );
    case.write("compose.yaml", format!("services: {{db: {{{service}}}}}"));
    case.write_policy("version = 1\n[limits]\nwait-seconds = 600");
    case.docker("compose up -d");
    wait_until("the server answers", || {
        case.try_docker("compose exec db pg_isready -h localhost")
            .status
            == 0
    });
    let mut misses = Misses::default();
    let mut table = Table::new(&[
        "Dump",
        "Time out, to the CLI's",
        "Time in, to the CLI's",
        "Peak memory",
    ]);
    let [small, large] = SIZES.map(|rows| round_trip(&case, rows, &mut table, &mut misses));
    table.print();
    misses.at_most("the growth of peak memory", large / small, MAX_GROWTH);
    misses
}

/// Returns the server's peak memory.
fn round_trip(case: &Case, rows: usize, table: &mut Table, misses: &mut Misses) -> f64 {
    let query = |database: &str, sql: &str| {
        case.docker(&format!("compose exec db psql -At {database} -c \"{sql}\""))
    };
    let [source, ours, theirs] = ["source", "ours", "theirs"].map(|role| format!("{role}{rows}"));
    for database in [&source, &ours, &theirs] {
        query("postgres", &format!("create database {database}"));
    }
    query(
        &source,
        &format!(
            "create table t as select n, repeat(md5(n::text), 31) as text from generate_series(1, {rows}) n"
        ),
    );
    // The first reading of new rows also marks them, which would slow whoever comes first.
    let digest =
        |database: &str| query(database, "select count(*), sum(hashtext(n || text)) from t");
    let expected = digest(&source);

    let mut mcp = case.mcp();
    let mut ratio = |line: &dyn Fn(&str) -> String| {
        let plain = time(|| case.sh(&line(&theirs)).assert_status(0).status).0;
        let dtool = time(|| mcp.bash(&line(&ours)).assert_ok().is_error).0;
        format!("{:.2}", dtool.div_duration_f64(plain))
    };
    let out = ratio(&|name| format!("docker compose exec -T db pg_dump {source} > {name}.sql"));
    let back = ratio(&|name| format!("docker compose exec -T db psql -q {name} < {name}.sql"));
    if digest(&ours) != expected {
        misses.add(format!("a dump of {rows} rows was not restored whole"));
    }
    let bytes = case
        .dir()
        .join(format!("{ours}.sql"))
        .metadata()
        .unwrap()
        .len();
    let peak = megabytes(mcp.pid(), "VmHWM");
    table.row(&[
        &format!("{} MB", bytes / 1_000_000),
        &out,
        &back,
        &format!("{peak:.1} MB"),
    ]);
    peak
}
