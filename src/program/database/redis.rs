//! Checks calls of `redis-cli` and `valkey-cli`.
//!
//! Unlike SQL, a Redis command that reads cannot call anything that writes. So a list of commands
//! is proof enough, and the client needs no read-only mode.

use wildmatch::WildMatch;

use crate::program::destructive::find_destructive_code;
use crate::program::network::host_after_scheme;
use crate::program::options::{Options, Order, list_contains};
use crate::program::{Classifier, ExecRisk, Secret, Stdin};

const REDIS_OPTIONS: &str = "h= p= a|pass= user= n= u= s= c e 2 3 r= i= raw no-raw csv json tls no-auth-warning scan pattern= \
    count= bigkeys memkeys hotkeys rdb=";
/// With one of these options, the client sends its own read commands and ignores stdin.
const MODE_OPTIONS: [&str; 5] = ["scan", "bigkeys", "memkeys", "hotkeys", "rdb"];
/// The commands that only read. A subcommand is joined to its command with a dot.
const READ_COMMANDS: &str = "ping echo auth select info dbsize time lastsave role keys scan exists type ttl pttl expiretime \
    randomkey dump get mget getrange strlen getbit bitcount hget hmget hgetall hkeys hvals hlen hexists hstrlen hscan lrange \
    llen lindex lpos smembers sismember scard srandmember sscan sinter sunion sdiff zrange zrevrange zrangebyscore \
    zrevrangebyscore zscore zcard zcount zrank zrevrank zscan xrange xrevrange xlen xinfo xpending xread geopos geodist \
    object command pubsub monitor sort_ro eval_ro evalsha_ro fcall_ro json.get json.type config.get client.list client.info \
    memory.usage memory.stats memory.doctor slowlog.get slowlog.len latency.latest latency.doctor cluster.info cluster.nodes \
    acl.whoami module.list";
const PASSWORD_SETTINGS: [&str; 2] = ["requirepass", "masterauth"];

impl Classifier<'_> {
    /// Returns whether the call only reads.
    pub(super) fn check_redis(&mut self, arguments: &[String], stdin: &Stdin) -> bool {
        let options = Options::parse(REDIS_OPTIONS, arguments, Order::OptionsFirst);
        for host in options.values("h") {
            self.record_connection(host);
        }
        for url in options.values("u") {
            let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
            self.record_connection(&host_after_scheme(after_scheme));
        }

        // `--rdb FILE` writes a dump to that file.
        let writes_file = options.values("rdb").any(|file| file != "-");
        let has_harmless_options = !options.has_unknown && !writes_file;
        let commands = if !options.operands.is_empty() {
            options.operands.join(" ").replace('\n', " ")
        } else if MODE_OPTIONS.into_iter().any(|mode| options.has(mode)) {
            return has_harmless_options;
        } else if let Some(commands) = self.read_short_script(stdin) {
            commands
        } else {
            self.record_unreadable(stdin);
            return false;
        };

        let mut is_read_only = has_harmless_options && !commands.trim().is_empty();
        for command in commands.lines().filter(|line| !line.trim().is_empty()) {
            if !self.check_redis_command(command) {
                is_read_only = false;
            }
        }
        is_read_only
    }

    /// Returns whether one command only reads.
    fn check_redis_command(&mut self, command: &str) -> bool {
        let lowercase = command.to_lowercase();
        let words: Vec<&str> = lowercase.split_whitespace().collect();
        let is_listed = |word_count: usize| {
            words
                .get(..word_count)
                .is_some_and(|name| list_contains(READ_COMMANDS, &name.join(".")))
        };
        if !is_listed(1) && !is_listed(2) {
            if find_destructive_code(command).is_some() {
                self.record_destructive(command);
            }
            return false;
        }
        if let ["config", _, patterns @ ..] = words.as_slice()
            && patterns
                .iter()
                .any(|pattern| matches_password_setting(pattern))
        {
            self.raise(ExecRisk::ReadsSecret(Secret::ServerPassword));
        }
        true
    }
}

/// Whether `CONFIG GET` with this pattern would print a password.
fn matches_password_setting(pattern: &str) -> bool {
    let pattern = WildMatch::new(pattern);
    PASSWORD_SETTINGS
        .iter()
        .any(|setting| pattern.matches(setting))
}
