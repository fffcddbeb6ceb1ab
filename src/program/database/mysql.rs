//! Checks calls of `mysql`, `mysqldump` and `mysqladmin`, and of their MariaDB equivalents.

use super::ClientCall;
use crate::program::options::{Options, Order, list_contains};
use crate::program::sql::SqlDialect;
use crate::program::{Classifier, Stdin};

const MYSQL_OPTIONS: &str = "h|host= P|port= u|user= p|password? S|socket= D|database= protocol= default-character-set= ssl \
    skip-ssl ssl-mode= e|execute= B|batch N|skip-column-names s|silent r|raw t|table E|vertical A|no-auto-rehash v|verbose \
    no-defaults connect-timeout=";
const MYSQLDUMP_OPTIONS: &str = "h|host= P|port= u|user= p|password? S|socket= protocol= default-character-set= ssl skip-ssl \
    ssl-mode= no-defaults A|all-databases B|databases d|no-data t|no-create-info R|routines E|events triggers skip-triggers \
    single-transaction q|quick lock-tables skip-lock-tables no-tablespaces compact c|complete-insert extended-insert \
    skip-extended-insert skip-comments skip-dump-date hex-blob add-drop-table skip-add-drop-table add-drop-database opt \
    ignore-table= w|where= set-gtid-purged= column-statistics=";
const MYSQLADMIN_READS: &str = "ping status version processlist extended-status variables";

/// Starts a read-only transaction. No function can end it, and the session stays read-only after it.
const READ_ONLY_ARGUMENT: &str =
    "--init-command=SET SESSION TRANSACTION READ ONLY; START TRANSACTION READ ONLY";

impl Classifier<'_> {
    pub(super) fn check_mysql(&mut self, arguments: &[String], stdin: &Stdin) -> ClientCall {
        let options = self.parse_mysql_options(MYSQL_OPTIONS, arguments);
        let statements: Vec<&str> = options.values("e").collect();
        let script = if statements.is_empty() {
            stdin
        } else {
            // The client joins the values of `-e` with a space.
            &Stdin::Text(statements.join(" "))
        };
        let is_read_only = self.check_sql(script, SqlDialect::Mysql) && !options.has_unknown;
        // `--no-defaults` must stay the first argument.
        let index = if options.has("no-defaults") { 1 } else { 0 };
        ClientCall::with_inserted_words(is_read_only, index, &[READ_ONLY_ARGUMENT])
    }

    pub(super) fn check_mysqldump(&mut self, arguments: &[String]) -> ClientCall {
        let options = self.parse_mysql_options(MYSQLDUMP_OPTIONS, arguments);
        // A `--where` condition could call a function, and this client has no read-only mode.
        let may_run_code = options
            .values("w")
            .any(|condition| condition.contains(['(', ';']));
        ClientCall::without_edit(!options.has_unknown && !may_run_code)
    }

    /// Returns `None` for anything but a status query, so that the call is checked as an unknown
    /// program. That check recognizes `mysqladmin drop`.
    pub(super) fn check_mysqladmin(&mut self, arguments: &[String]) -> Option<ClientCall> {
        let options = self.parse_mysql_options(MYSQL_OPTIONS, arguments);
        let only_queries = options
            .operands
            .iter()
            .all(|command| list_contains(MYSQLADMIN_READS, command));
        if options.has_unknown || !only_queries {
            return None;
        }
        Some(ClientCall::without_edit(true))
    }

    /// Parses a client's options, and records the host that it connects to.
    fn parse_mysql_options<'a>(
        &mut self,
        known: &'static str,
        arguments: &'a [String],
    ) -> Options<'a> {
        let options = Options::parse(known, arguments, Order::Mixed);
        let default_host = self
            .variables
            .get("MYSQL_HOST")
            .cloned()
            .unwrap_or_default();
        self.record_connection(options.values("h").last().unwrap_or(&default_host));
        options
    }
}
