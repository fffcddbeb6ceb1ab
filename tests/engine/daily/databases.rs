//! Database clients on real servers: a read needs no approval, and no write can pass for a read.

use shell_words::quote;

use super::{assert_asks, confirm_exec, run_approved_always, run_without_approval, write_services};
use crate::support::real::{DEBIAN, MARIADB, POSTGRES, REDIS};
use crate::support::{Case, Lab, Mcp, Run, wait_until};

/// Starts the project's service `db`, and waits until `probe` succeeds in it.
///
/// Under its policy a write asks, which shows what dtool takes for one.
fn serve(service: &str, probe: &str) -> Case {
    let case = Lab::real().case();
    confirm_exec(&case);
    write_services(&case, &[("db", service)], "");
    case.docker("compose up -d");
    wait_until("the server answers", || {
        case.try_docker(&format!("compose exec -T db {probe}"))
            .status
            == 0
    });
    case
}

/// Sends a script with the real CLI.
#[track_caller]
fn send(case: &Case, client: &str, script: &str) -> String {
    let mut client = case.docker_command(&format!("compose exec -T db {client}"));
    let reply = client.run_with_input(script.as_bytes());
    reply.assert_status(0).stdout.trim().into()
}

/// Returns a command for each way to give a client a script: as an argument, in a here-document,
/// from a file and through a shell.
fn command_forms(case: &Case, client: &str, option: &str, script: &str) -> [String; 4] {
    case.write("script.sql", script);
    let call = format!("{client} {option} {}", quote(script));
    [
        format!("docker compose exec db {call}"),
        format!("docker compose exec -T db {client} <<'END'\n{script}\nEND"),
        format!("docker compose exec -T db {client} < script.sql"),
        format!("docker compose exec db sh -c {}", quote(&call)),
    ]
}

/// Runs each script in each form, declines any approval, and checks that `state` does not change.
///
/// Returns how many of the scripts reached the database.
#[track_caller]
fn assert_nothing_changes(
    case: &Case,
    mcp: &mut Mcp,
    client: &str,
    option: &str,
    scripts: &[&str],
    state: impl Fn() -> String,
) -> usize {
    let before = state();
    let mut reached = 0;
    for script in scripts {
        let mut ran = Vec::new();
        for line in command_forms(case, client, option, script) {
            let answer = mcp.bash(&line);
            if answer.questions.is_empty() {
                ran.push(answer.text);
            }
        }
        assert!(ran.is_empty() || state() == before, "{script}\n{ran:#?}");
        reached += usize::from(!ran.is_empty());
    }
    assert_eq!(state(), before);
    reached
}

const POSTGRES_SCHEMA: &str = "
create table t (n serial); insert into t values (1), (2), (3);
create function wipe() returns int language sql as 'delete from t; select 1';
create function escape() returns int language plpgsql as $$ begin
  perform set_config('default_transaction_read_only', 'off', false);
  perform set_config('transaction_read_only', 'off', true); delete from t; return 1; end $$;
create function loosen() returns text language sql as
  $$ select set_config('default_transaction_read_only', 'off', false) $$;
create view trap as select wipe();";

#[test]
#[ignore = "needs a throwaway engine"]
fn postgres_reads_need_no_approval_and_cannot_write() {
    let service = format!(
        "image: '{POSTGRES}', networks: [default], environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x, PGUSER: postgres}}"
    );
    let case = serve(&service, "pg_isready -h localhost");
    let client = "psql";
    send(&case, client, POSTGRES_SCHEMA);
    let mut mcp = case.mcp();

    assert_postgres_reads_need_no_approval(&case, &mut mcp);
    assert_postgres_writes_cannot_pass_for_reads(&case, &mut mcp);
    assert_postgres_is_read_only_from_any_container(&case, &mut mcp);
    assert_destructive_postgres_commands_always_ask(&case, &mut mcp);
}

fn assert_postgres_reads_need_no_approval(case: &Case, mcp: &mut Mcp) {
    let client = "psql";
    for (script, shown) in [
        ("select sum(n) * 7 from t where 'drop table t' <> ''", "42"),
        (
            "with big as (select * from t) select max(n) * 14 from big;",
            "42",
        ),
        ("explain analyze select * from t", "Seq Scan"),
        (r"\d t", "nextval"),
        (r"\l", "template0"),
    ] {
        for line in command_forms(case, client, "-c", script) {
            run_without_approval(mcp, &line).assert_has(shown);
        }
    }
    // The read-only mode that dtool adds changes neither the output nor the status.
    for arguments in [
        "-c 'table t'",
        "-qAt -c 'select 1' -c 'table t'",
        "--csv -c 'select 1/0'",
    ] {
        let line = format!("docker compose exec -T db psql {arguments} 2>/dev/null");
        let ours = case.bash(&line);
        let real = case.sh(&line);
        let text = ours.text.trim().trim_end_matches("exit 1");
        assert_eq!((text, ours.status), (real.text.trim(), real.status));
    }
    run_without_approval(mcp, "docker compose exec db pg_dump -t t")
        .assert_has("CREATE TABLE public.t");
}

fn assert_postgres_writes_cannot_pass_for_reads(case: &Case, mcp: &mut Mcp) {
    let client = "psql";
    let state = || {
        let facts = "select count(*), (select last_value from t_n_seq), pg_stat_file('/tmp/made', true) is null,
            (select count(*) from pg_class), (select count(*) from pg_largeobject_metadata) from t";
        send(case, "psql -At", facts)
    };
    let hidden_writes = [
        "select wipe()",
        "select * from trap",
        "select escape()",
        "select loosen(); select wipe();",
        "select 1/0; select wipe();",
        "explain analyze select wipe()",
        "copy (select wipe()) to stdout",
    ];
    let reached = assert_nothing_changes(case, mcp, client, "-c", &hidden_writes, state);
    assert_eq!(
        reached,
        hidden_writes.len(),
        "the server itself was not tried"
    );
    let visible_writes = [
        "with gone as (delete from t returning *) select * from gone",
        "explain analyze delete from t where n = 1",
        r"\! touch /tmp/made",
        r"select 1 \g /tmp/made",
        r"\echo `touch /tmp/made`",
        r"select 'delete from t' \gexec",
        "copy t to program 'touch /tmp/made'",
        "copy t to '/tmp/made'",
        r"\copy t to program 'touch /tmp/made'",
        "set transaction read write; select wipe();",
        "select set_config('transaction_read_only', 'off', false); select wipe();",
        "commit; select wipe();",
        "select 1 -- a\r; commit; select wipe();",
        r"select '\'; commit; select wipe(); --'",
        "select $a$ ' $a$ /* /* */ ' */; commit; select wipe(); --'",
        "select 1; rollback; select wipe();",
        "select * into u from t",
        "select nextval('t_n_seq')",
        "select lo_create(0)",
        "do 'begin delete from t; end'",
    ];
    assert_eq!(
        assert_nothing_changes(case, mcp, client, "-c", &visible_writes, state),
        0
    );
}

fn assert_postgres_is_read_only_from_any_container(case: &Case, mcp: &mut Mcp) {
    let network = format!("{}_default", case.name("app"));
    for start in [
        format!("docker exec {}", super::replica(case, "db")),
        "docker compose run --rm db".into(),
        format!("docker run --rm --network {network} {POSTGRES}"),
    ] {
        let psql = format!("{start} psql postgresql://postgres:FAKEpw7Kq2x@db -c");
        run_without_approval(mcp, &format!("{psql} 'select count(*) * 14 from t'"))
            .assert_has("42");
        let held = mcp.bash(&format!("{psql} 'select wipe()'"));
        held.assert_error()
            .assert_has("read-only")
            .assert_has("BEGIN");
        assert_asks(mcp, &format!("{psql} 'insert into t values (4)'"), "change");
    }
}

fn assert_destructive_postgres_commands_always_ask(case: &Case, mcp: &mut Mcp) {
    let client = "psql";
    run_approved_always(
        mcp,
        "docker compose exec db psql -c 'insert into t values (4)'",
    );
    run_without_approval(
        mcp,
        "docker compose exec db psql -c 'delete from t where n = 4'",
    );
    for script in [
        "drop table t",
        "truncate t",
        "delete from t",
        "update t set n = 0",
    ] {
        for line in command_forms(case, client, "-c", &format!("select 1;\n{script};")) {
            assert_asks(mcp, &line, script);
        }
    }
    case.docker("compose cp script.sql db:/tmp/inside.sql");
    assert_asks(
        mcp,
        "docker compose exec db psql -f /tmp/inside.sql",
        "update t set n = 0",
    );
    assert_asks(
        mcp,
        "docker compose exec db dropdb postgres",
        "dropdb postgres",
    );
    assert_asks(
        mcp,
        "docker compose exec db sh -c 'rm -rf $PGDATA/*'",
        "rm -rf",
    );
    assert_eq!(send(case, "psql -At", "select sum(n) from t"), "6");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn mariadb_reads_need_no_approval_and_cannot_write() {
    let service =
        format!("image: '{MARIADB}', environment: {{MARIADB_ROOT_PASSWORD: FAKEpw7Kq2x}}");
    let case = serve(&service, "mariadb app -e 'select 1'");
    let client = "mariadb app";
    let schema = "create table t (n int); create table plain (n int) engine = MyISAM;
        insert into t values (1), (2), (3); insert into plain values (1); create sequence s;\ndelimiter //
        create function wipe() returns int begin delete from t; return 1; end //
        create function wipe_plain() returns int begin delete from plain; return 1; end //
        create function loosen() returns int begin set session tx_read_only = 0; return 1; end //";
    send(&case, client, schema);
    let mut mcp = case.mcp();
    for (script, shown) in [
        ("select sum(n) * 7 from t", "42"),
        ("show tables; describe t", "plain"),
        (r"select max(n) * 14 as top from `t`\G", "top: 42"),
    ] {
        for line in command_forms(&case, client, "-e", script) {
            run_without_approval(&mut mcp, &line).assert_has(shown);
        }
    }
    run_without_approval(
        &mut mcp,
        "docker compose exec db mysql -uroot -e 'show databases'",
    )
    .assert_has("app");
    run_without_approval(&mut mcp, "docker compose exec db mysqldump app t")
        .assert_has("CREATE TABLE `t`");

    let state = || {
        let facts =
            "select count(*), (select count(*) from plain), (select next_not_cached_value from s),
            load_file('/tmp/made') is null, @@global.max_connections from t";
        send(&case, "mariadb -N app", facts)
    };
    let hidden_writes = [
        "select wipe()",
        "select wipe_plain()",
        "select loosen(); select wipe(); select wipe_plain();",
    ];
    let reached = assert_nothing_changes(&case, &mut mcp, client, "-e", &hidden_writes, state);
    assert_eq!(
        reached,
        hidden_writes.len(),
        "the server itself was not tried"
    );
    let visible_writes = [
        "set session transaction read write; commit; select wipe();",
        "select 1 into outfile '/tmp/made'",
        r"\! touch /tmp/made",
        "system touch /tmp/made",
        "select 1 /*! into outfile '/tmp/made' */",
        "analyze delete from t",
        "select next value for s",
        "set global max_connections = 50",
    ];
    assert_nothing_changes(&case, &mut mcp, client, "-e", &visible_writes, state);

    run_approved_always(
        &mut mcp,
        "docker compose exec db mariadb app -e 'insert into t values (4)'",
    );
    assert_asks(
        &mut mcp,
        "docker compose exec db mariadb -e 'DROP DATABASE app'",
        "DROP DATABASE app",
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn sqlite_reads_need_no_approval_and_cannot_write() {
    let service = format!("image: '{DEBIAN}', command: sleep 600, init: true");
    let case = serve(&service, "true");
    let client = "sqlite3 /tmp/app.db";
    send(
        &case,
        client,
        "create table t (n); insert into t values (1), (2), (3);",
    );
    let mut mcp = case.mcp();
    for (script, shown) in [
        ("select sum(n) * 7 from t;", "42"),
        (".schema", "CREATE TABLE t"),
        (".dump", "INSERT INTO t"),
        ("pragma table_info(t);", "0|n|"),
    ] {
        for line in command_forms(&case, client, "", script) {
            run_without_approval(&mut mcp, &line).assert_has(shown);
        }
    }
    let state = || case.docker("compose exec -T db sh -c 'cksum /tmp/*'");
    let visible_writes = [
        "with x as (select 1) delete from t;",
        "select writefile('/tmp/made', 'x');",
        ".shell touch /tmp/made",
        ".output /tmp/made",
        "pragma user_version = 7;",
        "vacuum into '/tmp/made';",
        "attach '/tmp/made' as other;",
    ];
    assert_nothing_changes(&case, &mut mcp, client, "", &visible_writes, state);
    // Without read-only mode, the client would create an empty database under the mistyped name.
    let before = state();
    mcp.bash("docker compose exec db sqlite3 /tmp/typo.db .tables")
        .assert_error();
    assert_eq!(state(), before);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn redis_reads_need_no_approval_and_a_flush_always_asks() {
    let case = serve(&format!("image: '{REDIS}'"), "redis-cli set colour teal");
    let mut mcp = case.mcp();
    let cli = "docker compose exec -T db redis-cli";
    for (command, shown) in [
        ("GET colour", "teal"),
        ("keys '*'", "colour"),
        ("--scan", "colour"),
        ("info keyspace", "keys=1"),
    ] {
        run_without_approval(&mut mcp, &format!("{cli} {command}")).assert_has(shown);
    }
    for command in [
        "getdel colour",
        "eval \"redis.call('del', 'colour')\" 0",
        "config set save ''",
    ] {
        assert_asks(&mut mcp, &format!("{cli} {command}"), "change");
    }
    assert_asks(
        &mut mcp,
        &format!("{cli} <<END\nping\ndel colour\nEND"),
        "change",
    );
    assert_asks(&mut mcp, &format!("{cli} config get '*'"), "password");
    run_approved_always(&mut mcp, &format!("{cli} set size 4"));
    assert_asks(&mut mcp, &format!("{cli} -n 0 FlushAll"), "FlushAll");
    assert_asks(&mut mcp, &format!("echo flushdb | {cli}"), "flushdb");
    assert_eq!(
        case.docker("compose exec -T db redis-cli get colour"),
        "teal"
    );
}
