//! The clients of PostgreSQL, MySQL, MariaDB, SQLite and Redis. A call is a look only if all that
//! it sends is proved to read. For SQL, which can call any function, the database then holds it to that.

use super::options::{Options, Order, is_among};
use super::probes::host_in;
use super::sql::{Sighting, SqlDialect};
use super::{Edit, Examiner, ExecRisk, Secret, Stdin, UnreadableScript, destructive, sql};

const PSQL: &str = "h|host= p|port= U|username= d|dbname= w|no-password c|command= f|file= l|list t|tuples-only A|no-align \
    x|expanded q|quiet X|no-psqlrc H|html csv F|field-separator= R|record-separator= z 0 P|pset= v|set|variable= n|no-readline";
const PG_DUMP: &str = "h|host= p|port= U|username= d|dbname= l|database= w|no-password F|format= Z|compress= E|encoding= \
    t|table= T|exclude-table= n|schema= N|exclude-schema= exclude-table-data= a|data-only s|schema-only c|clean C|create \
    O|no-owner x|no-acl|no-privileges b|blobs v|verbose g|globals-only r|roles-only if-exists inserts column-inserts \
    rows-per-insert= on-conflict-do-nothing no-comments no-tablespaces no-role-passwords quote-all-identifiers \
    disable-triggers section= role= serializable-deferrable";
const MYSQL: &str = "h|host= P|port= u|user= p|password? S|socket= D|database= protocol= default-character-set= ssl \
    skip-ssl ssl-mode= e|execute= B|batch N|skip-column-names s|silent r|raw t|table E|vertical A|no-auto-rehash v|verbose \
    no-defaults connect-timeout=";
const MYSQL_DUMP: &str = "h|host= P|port= u|user= p|password? S|socket= protocol= default-character-set= ssl skip-ssl \
    ssl-mode= no-defaults A|all-databases B|databases d|no-data t|no-create-info R|routines E|events triggers skip-triggers \
    single-transaction q|quick lock-tables skip-lock-tables no-tablespaces compact c|complete-insert extended-insert \
    skip-extended-insert skip-comments skip-dump-date hex-blob add-drop-table skip-add-drop-table add-drop-database opt \
    ignore-table= w|where= set-gtid-purged= column-statistics=";
const SQLITE_SWITCHES: &str =
    "header noheader column csv json line list table box markdown batch bail readonly";
const REDIS: &str = "h= p= a|pass= user= n= u= s= c e 2 3 r= i= raw no-raw csv json tls no-auth-warning scan pattern= \
    count= bigkeys memkeys hotkeys rdb=";
const REDIS_READS: &str = "ping echo auth select info dbsize time lastsave role keys scan exists type ttl pttl expiretime \
    randomkey dump get mget getrange strlen getbit bitcount hget hmget hgetall hkeys hvals hlen hexists hstrlen hscan lrange \
    llen lindex lpos smembers sismember scard srandmember sscan sinter sunion sdiff zrange zrevrange zrangebyscore \
    zrevrangebyscore zscore zcard zcount zrank zrevrank zscan xrange xrevrange xlen xinfo xpending xread geopos geodist \
    object command pubsub monitor sort_ro eval_ro evalsha_ro fcall_ro json.get json.type config.get client.list client.info \
    memory.usage memory.stats memory.doctor slowlog.get slowlog.len latency.latest latency.doctor cluster.info cluster.nodes \
    acl.whoami module.list";

/// One read-only transaction that is never committed. Each statement has a savepoint, so that an error ends only that one.
const PSQL_HOLD: [&str; 7] = [
    "-X",
    "-v",
    "ON_ERROR_ROLLBACK=on",
    "-c",
    r"\set QUIET on",
    "-c",
    "BEGIN READ ONLY",
];
/// No function can end the transaction, and the session's mode outlasts it.
const MYSQL_HOLD: &str =
    "--init-command=SET SESSION TRANSACTION READ ONLY; START TRANSACTION READ ONLY";

pub fn is_client(name: &str) -> bool {
    let clients = "psql pg_dump pg_dumpall mysql mariadb mysqldump mariadb-dump mysqladmin mariadb-admin sqlite3 redis-cli valkey-cli";
    is_among(clients, name)
}

impl Examiner<'_> {
    /// `None` if it is no client that dtool understands.
    pub(super) fn client(
        &mut self,
        name: &str,
        words: &[String],
        feed: &Stdin,
    ) -> Option<Vec<Edit>> {
        let arguments = words.get(1..).filter(|_| is_client(name))?;
        self.calls_database |= name != "sqlite3" || !self.interior.mounts.is_empty();
        let (is_plain, hold) = match name {
            "psql" => self.psql(arguments, feed),
            "pg_dump" | "pg_dumpall" => {
                let options = self.postgres_options(PG_DUMP, arguments);
                (!options.has_unknown, None)
            }
            "mysql" | "mariadb" => self.mysql(arguments, feed),
            "mysqldump" | "mariadb-dump" => {
                let options = self.mysql_options(MYSQL_DUMP, arguments);
                // A condition could call a function, and this client takes no hold.
                (
                    !options.has_unknown && options.values("w").all(|it| !it.contains(['(', ';'])),
                    None,
                )
            }
            "mysqladmin" | "mariadb-admin" => {
                let options = self.mysql_options(MYSQL, arguments);
                let is_question = |it: &&str| {
                    is_among(
                        "ping status version processlist extended-status variables",
                        it,
                    )
                };
                (!options.has_unknown && options.operands.iter().all(is_question))
                    .then_some((true, None))?
            }
            "sqlite3" => self.sqlite(arguments, feed),
            _ => (self.redis(arguments, feed), None),
        };
        if !is_plain {
            self.raise(ExecRisk::MayWrite);
        }
        Some(Vec::from_iter(hold))
    }

    fn postgres_options<'a>(
        &mut self,
        known: &'static str,
        arguments: &'a [String],
    ) -> Options<'a> {
        let mut options = Options::parse(known, arguments, Order::Mixed);
        let mut hosts = Vec::from_iter(options.values("h").map(String::from));
        for database in Vec::from_iter(options.values("d").chain(options.operands.first().copied()))
        {
            hosts.extend(database.split_once("://").map(|(_, rest)| host_in(rest)));
            for (key, value) in database
                .split([' ', '?', '&'])
                .filter_map(|it| it.split_once('='))
            {
                hosts.extend(key.starts_with("host").then(|| value.into()));
                options.has_unknown |= !is_among(
                    "host hostaddr port user password dbname sslmode connect_timeout application_name",
                    key,
                );
            }
        }
        hosts.extend(
            self.variables
                .get("PGHOST")
                .filter(|_| hosts.is_empty())
                .cloned(),
        );
        hosts.iter().for_each(|host| self.dials(host));
        options
    }

    fn mysql_options<'a>(&mut self, known: &'static str, arguments: &'a [String]) -> Options<'a> {
        let options = Options::parse(known, arguments, Order::Mixed);
        let usual = self
            .variables
            .get("MYSQL_HOST")
            .cloned()
            .unwrap_or_default();
        self.dials(options.values("h").last().unwrap_or(&usual));
        options
    }

    fn psql(&mut self, arguments: &[String], feed: &Stdin) -> (bool, Option<Edit>) {
        let options = self.postgres_options(PSQL, arguments);
        let is_setting =
            |it: &str| it.starts_with("ON_ERROR_STOP=") || it.starts_with("VERBOSITY=");
        let mut is_plain = !options.has_unknown && options.values("v").all(is_setting);
        let mut hold = Vec::from(PSQL_HOLD);
        hold.extend(
            (!options.has("q"))
                .then_some(["-c", r"\set QUIET off"])
                .into_iter()
                .flatten(),
        );
        for (option, value) in &options.given {
            is_plain &= match (*option, *value) {
                ("c", text) => self.sends(&Stdin::Text(text.into()), SqlDialect::Postgres),
                ("f", "-" | "/dev/stdin") => self.sends(feed, SqlDialect::Postgres),
                ("f", file) => self.sends(&Stdin::Inside(file.into()), SqlDialect::Postgres),
                _ => true,
            };
        }
        if options.has("l") {
            return (is_plain && !options.has("c") && !options.has("f"), None);
        } else if !options.has("c") && !options.has("f") {
            is_plain &= self.sends(feed, SqlDialect::Postgres);
            hold.extend(["-f", "-"]);
        }
        (
            is_plain,
            Some(Edit::After(0, hold.into_iter().map(String::from).collect())),
        )
    }

    fn mysql(&mut self, arguments: &[String], feed: &Stdin) -> (bool, Option<Edit>) {
        let options = self.mysql_options(MYSQL, arguments);
        // The client joins its statements with a blank.
        let given = Stdin::Text(Vec::from_iter(options.values("e")).join(" "));
        let reads = self.sends(
            if options.has("e") { &given } else { feed },
            SqlDialect::Mysql,
        );
        // That option must stay the first.
        let first = usize::from(options.has("no-defaults"));
        (
            reads && !options.has_unknown,
            Some(Edit::After(first, vec![MYSQL_HOLD.into()])),
        )
    }

    fn sqlite(&mut self, arguments: &[String], feed: &Stdin) -> (bool, Option<Edit>) {
        let (options, operands): (Vec<_>, Vec<_>) = arguments
            .iter()
            .partition(|it| it.starts_with('-') && !it.contains('\n'));
        let mut is_plain = options
            .iter()
            .all(|it| is_among(SQLITE_SWITCHES, it.trim_start_matches('-')));
        // A URI can ask for another mode.
        is_plain &= operands
            .first()
            .is_some_and(|file| !file.starts_with("file:"));
        for text in operands.iter().skip(1) {
            is_plain &= self.sends(&Stdin::Text((*text).clone()), SqlDialect::Sqlite);
        }
        if operands.len() < 2 {
            is_plain &= self.sends(feed, SqlDialect::Sqlite);
        }
        (is_plain, Some(Edit::After(0, vec!["-readonly".into()])))
    }

    /// Whether a script is proved to only read. If not, it is searched for what destroys.
    fn sends(&mut self, script: &Stdin, flavour: SqlDialect) -> bool {
        if self
            .short_text(script)
            .is_some_and(|text| sql::only_reads(&text, flavour))
        {
            return true;
        }
        let Some(reader) = self.open(script) else {
            self.cannot_read(script);
            return false;
        };
        sql::search(reader, flavour, &mut |finding| match finding {
            Sighting::Destroys(statement) => self.destroys(statement),
            Sighting::Runs(line) => drop(self.script(line, &Stdin::Nothing)),
            Sighting::Includes(file) => {
                self.nested(|it| it.sends(&Stdin::Inside(file.into()), flavour));
            }
        });
        false
    }

    pub(super) fn cannot_read(&mut self, script: &Stdin) {
        self.lacks_feed |= matches!(script, Stdin::Unknown);
        self.raise(match script {
            _ if !self.interior.is_known => ExecRisk::MayWrite,
            Stdin::Inside(path) => {
                ExecRisk::UnreadableScript(UnreadableScript::File(path.to_string()))
            }
            _ => ExecRisk::UnreadableScript(UnreadableScript::Stdin),
        });
    }

    /// Redis has no hidden calls: each of these commands can only read.
    fn redis(&mut self, arguments: &[String], feed: &Stdin) -> bool {
        let options = Options::parse(REDIS, arguments, Order::OptionsFirst);
        options.values("h").for_each(|host| self.dials(host));
        for url in options.values("u") {
            self.dials(&host_in(url.split_once("://").map_or(url, |it| it.1)));
        }
        let is_mode = ["scan", "bigkeys", "memkeys", "hotkeys", "rdb"]
            .into_iter()
            .any(|it| options.has(it));
        let lines = match options.operands.is_empty() {
            true if is_mode => Some("ping".into()),
            true => self.short_text(feed),
            false => Some(options.operands.join(" ").replace('\n', " ")),
        };
        let Some(lines) = lines else {
            self.cannot_read(feed);
            return false;
        };
        let mut reads = !lines.trim().is_empty() && options.values("rdb").all(|file| file == "-");
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let lowered = line.to_lowercase();
            let words = Vec::from_iter(lowered.split_whitespace());
            let is_listed = |count| {
                words
                    .get(..count)
                    .is_some_and(|it| is_among(REDIS_READS, &it.join(".")))
            };
            if !is_listed(1) && !is_listed(2) {
                reads = false;
                destructive::phrase(line)
                    .iter()
                    .for_each(|_| self.destroys(line));
            } else if let ["config", _, names @ ..] = words.as_slice()
                && names.iter().any(|name| {
                    ["requirepass", "masterauth"]
                        .iter()
                        .any(|it| wildmatch::WildMatch::new(name).matches(it))
                })
            {
                self.raise(ExecRisk::ReadsSecret(Secret::ServerPassword));
            }
        }
        reads && !options.has_unknown
    }
}
