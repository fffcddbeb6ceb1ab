//! Checks calls of `psql`, `pg_dump` and `pg_dumpall`.

use super::ClientCall;
use crate::program::network::host_after_scheme;
use crate::program::options::{Options, Order, list_contains};
use crate::program::sql::SqlDialect;
use crate::program::{Classifier, Stdin};

const PSQL_OPTIONS: &str = "h|host= p|port= U|username= d|dbname= w|no-password c|command= f|file= l|list t|tuples-only A|no-align \
    x|expanded q|quiet X|no-psqlrc H|html csv F|field-separator= R|record-separator= z 0 P|pset= v|set|variable= n|no-readline";
const PG_DUMP_OPTIONS: &str = "h|host= p|port= U|username= d|dbname= l|database= w|no-password F|format= Z|compress= E|encoding= \
    t|table= T|exclude-table= n|schema= N|exclude-schema= exclude-table-data= a|data-only s|schema-only c|clean C|create \
    O|no-owner x|no-acl|no-privileges b|blobs v|verbose g|globals-only r|roles-only if-exists inserts column-inserts \
    rows-per-insert= on-conflict-do-nothing no-comments no-tablespaces no-role-passwords quote-all-identifiers \
    disable-triggers section= role= serializable-deferrable";
/// The keys that a connection string may have. Any other counts as an unknown option.
const CONNECTION_KEYS: &str =
    "host hostaddr port user password dbname sslmode connect_timeout application_name";

/// Makes psql run everything in one read-only transaction that is never committed.
///
/// `ON_ERROR_ROLLBACK` gives each statement a savepoint, so that an error ends only that statement.
/// `QUIET` hides the output of `BEGIN`.
const READ_ONLY_ARGUMENTS: [&str; 7] = [
    "-X",
    "-v",
    "ON_ERROR_ROLLBACK=on",
    "-c",
    r"\set QUIET on",
    "-c",
    "BEGIN READ ONLY",
];

impl Classifier<'_> {
    pub(super) fn check_psql(&mut self, arguments: &[String], stdin: &Stdin) -> ClientCall {
        let options = self.parse_postgres_options(PSQL_OPTIONS, arguments);
        let is_harmless_variable = |setting: &str| {
            setting.starts_with("ON_ERROR_STOP=") || setting.starts_with("VERBOSITY=")
        };
        let mut is_read_only =
            !options.has_unknown && options.values("v").all(is_harmless_variable);

        // Every script is checked, even after one that writes, since a later one may destroy data.
        for option in &options.parsed {
            let script = match (option.name, option.value) {
                ("c", sql) => &Stdin::Text(sql.into()),
                ("f", "-" | "/dev/stdin") => stdin,
                ("f", path) => &Stdin::Inside(path.into()),
                _ => continue,
            };
            if !self.check_sql(script, SqlDialect::Postgres) {
                is_read_only = false;
            }
        }
        let has_script_option = options.has("c") || options.has("f");
        // `--list` prints the databases and does not read stdin.
        if options.has("l") {
            return ClientCall::without_edit(is_read_only && !has_script_option);
        }

        let mut inserted = READ_ONLY_ARGUMENTS.to_vec();
        if !options.has("q") {
            inserted.extend(["-c", r"\set QUIET off"]);
        }
        if !has_script_option {
            if !self.check_sql(stdin, SqlDialect::Postgres) {
                is_read_only = false;
            }
            // With the inserted `-c`, psql reads stdin only if it is told to.
            inserted.extend(["-f", "-"]);
        }
        ClientCall::with_inserted_words(is_read_only, 0, &inserted)
    }

    pub(super) fn check_pg_dump(&mut self, arguments: &[String]) -> ClientCall {
        let options = self.parse_postgres_options(PG_DUMP_OPTIONS, arguments);
        ClientCall::without_edit(!options.has_unknown)
    }

    /// Parses a client's options, and records the hosts that it connects to.
    fn parse_postgres_options<'a>(
        &mut self,
        known: &'static str,
        arguments: &'a [String],
    ) -> Options<'a> {
        let mut options = Options::parse(known, arguments, Order::Mixed);
        let mut hosts: Vec<String> = options.values("h").map(String::from).collect();

        // A database name may also be a URL, or a connection string such as `host=db user=app`.
        let databases: Vec<&str> = options
            .values("d")
            .chain(options.operands.first().copied())
            .collect();
        for database in databases {
            if let Some((_, rest)) = database.split_once("://") {
                hosts.push(host_after_scheme(rest));
            }
            let parameters = database.split([' ', '?', '&']);
            for (key, value) in parameters.filter_map(|parameter| parameter.split_once('=')) {
                if key.starts_with("host") {
                    hosts.push(value.into());
                }
                if !list_contains(CONNECTION_KEYS, key) {
                    options.has_unknown = true;
                }
            }
        }

        if hosts.is_empty()
            && let Some(host) = self.variables.get("PGHOST")
        {
            hosts.push(host.clone());
        }
        for host in &hosts {
            self.record_connection(host);
        }
        options
    }
}
