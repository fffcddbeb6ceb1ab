//! Has a Redis or Valkey server write its keys to a dump file, and removes that file again.
//!
//! A server that is configured to save nothing would still load such a file at each later start. So
//! its dump is temporary: it is removed once it has been copied, and again once a restored server
//! has loaded it. If the user has a file at the dump's path, that file is set aside meanwhile.

use std::path::Path;
use std::time::{Duration, Instant};

use super::BackupContext;
use crate::base::{Error, Result, normalize_path, read_file, time};
use crate::effect::{BackupPlan, Restore};
use crate::gate::Cleared;
use crate::model::{Container, path_on_host};
use crate::trash::Dump;

/// Each server program with its client.
const PROGRAMS: [(&str, &str); 2] = [
    ("redis-server", "redis-cli"),
    ("valkey-server", "valkey-cli"),
];
/// `SAVE` fails while a background save is running, so it is retried.
const SAVE_ATTEMPTS: usize = 20;
const SAVE_RETRY_DELAY: Duration = Duration::from_millis(500);
const START_TIMEOUT: Duration = Duration::from_secs(20);
const START_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Replies to `PING` that show that a server has started.
const STARTED_REPLIES: [&str; 3] = ["PONG", "NOAUTH", "LOADING"];
const DEFAULT_DUMP_FILE: &str = "dump.rdb";
/// Appended to the name of the user's own file while a dump is in its place.
const DISPLACED_SUFFIX: &str = ".before-dtool";

// Both scripts take the dump's path and the displaced file's, and print nothing unless they fail.
const SET_ASIDE_SCRIPT: &str = r#"[ ! -e "$1" ] || [ -e "$2" ] || ln "$1" "$2""#;
const REMOVE_DUMP_SCRIPT: &str = r#"rm -f "$1" && { [ ! -e "$2" ] || mv "$2" "$1"; }"#;

/// A server, as its container's settings describe it.
pub struct RedisServer<'a> {
    ctx: BackupContext<'a>,
    container: &'a Container,
    client_program: &'static str,
    /// Its configuration file as options, if dtool can read that, followed by its command line.
    options: Vec<String>,
}

/// Whether the backup can rely on the save that a server with persistence does when it stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SaveOnShutdown {
    /// It will be stopped gracefully, and what it writes then will not be lost.
    Sufficient,
    /// It keeps running, or is killed, or what it writes then will be lost.
    Insufficient,
}

/// What a server reports about its keys.
#[derive(Default)]
pub struct Activity {
    pub unsaved_changes: u64,
    /// How many have no expiry.
    pub lasting_keys: u64,
}

/// How a server saves its keys.
struct Persistence {
    /// It has save points or an append-only file.
    is_enabled: bool,
    dump_path: String,
}

impl<'a> RedisServer<'a> {
    /// Returns `None` unless the container runs a known server program or exposes the Redis port.
    pub fn of(ctx: BackupContext<'a>, container: &'a Container) -> Option<Self> {
        let command = split_words(&container.config.argv());
        let runs = |program: &str| {
            command
                .iter()
                .any(|word| Path::new(word).ends_with(program))
        };
        let has_port = container.config.exposed_ports.contains_key("6379/tcp");
        let (_, client_program) = match PROGRAMS.iter().find(|(server, _)| runs(server)) {
            Some(programs) => programs,
            None if has_port => PROGRAMS.first()?,
            None => return None,
        };

        let config = read_config_file(ctx, container, &command).unwrap_or_default();
        let mut options = config_as_options(&config);
        options.extend(command);
        Some(Self {
            ctx,
            container,
            client_program,
            options,
        })
    }

    /// Whether its options turn persistence off, so that it has its keys only in memory.
    pub fn saves_nothing(&self) -> bool {
        saves_nothing(&self.options)
    }

    /// Has the server write its keys to disk, unless its own save on shutdown will do.
    ///
    /// Returns the dump if it is temporary. The caller must then [remove](Self::remove_dump) it.
    pub(super) async fn save(
        &self,
        plan: &Cleared<BackupPlan>,
        save_on_shutdown: SaveOnShutdown,
    ) -> Result<Option<Dump>> {
        let reported = self.query_persistence(plan).await?;
        let persistence = reported.unwrap_or_else(|| self.persistence_from_options());
        if !persistence.is_enabled {
            let dump = self
                .write_temporary_dump(plan, persistence.dump_path)
                .await?;
            return Ok(Some(dump));
        }
        if save_on_shutdown == SaveOnShutdown::Insufficient {
            self.send_save(plan).await?;
        }
        Ok(None)
    }

    /// Like [`Self::save`], for a server that keeps running. It does nothing if the files are current.
    ///
    /// Also returns the number of keys without an expiry.
    pub(super) async fn save_if_needed(
        &self,
        plan: &Cleared<BackupPlan>,
    ) -> Result<(u64, Option<Dump>)> {
        let (activity, reported) = tokio::try_join!(self.activity(), self.query_persistence(plan))?;
        let Some(activity) = activity else {
            return Ok((0, None));
        };
        let persistence = reported.unwrap_or_else(|| self.persistence_from_options());
        let mut dump = None;
        if !persistence.is_enabled {
            dump = Some(
                self.write_temporary_dump(plan, persistence.dump_path)
                    .await?,
            );
        } else if activity.unsaved_changes > 0 {
            self.send_save(plan).await?;
        }
        Ok((activity.lasting_keys, dump))
    }

    /// Returns `None` for a server that is still starting, and so has nothing that its files lack.
    pub async fn activity(&self) -> Result<Option<Activity>> {
        let client = self.client_argv(&[]);
        let mut output = String::new();
        for env in self.login_environments() {
            output = self
                .ctx
                .engine
                .redis_info(self.container, &client, &env)
                .await?;
            if output.lines().any(|line| line.trim() == "loading:1") {
                return Ok(None);
            }
            if let Some(activity) = parse_activity(&output) {
                return Ok(Some(activity));
            }
        }
        let started = time::to_unix_seconds(&self.container.state.started_at).unwrap_or_default();
        let is_new = time::now().abs_diff(started) < START_TIMEOUT.as_secs();
        if is_new && output.contains("Connection refused") {
            return Ok(None);
        }
        Err(self.save_error(&output))
    }

    /// Works out the configuration of a server that does not report it, as when `CONFIG` is disabled.
    fn persistence_from_options(&self) -> Persistence {
        let option = |name| option_values(&self.options, name).next_back();
        let dump_path = Path::new("/")
            .join(&self.container.config.working_dir)
            .join(option("--dir").unwrap_or_default())
            .join(option("--dbfilename").unwrap_or(DEFAULT_DUMP_FILE));
        Persistence {
            is_enabled: !self.saves_nothing(),
            dump_path: normalize_path(&dump_path).to_string_lossy().into(),
        }
    }

    async fn write_temporary_dump(&self, plan: &Cleared<BackupPlan>, path: String) -> Result<Dump> {
        let dump = Dump {
            container: self.container.name().into(),
            path,
        };
        self.run_script(plan, SET_ASIDE_SCRIPT, &dump).await?;
        if let Err(error) = self.send_save(plan).await {
            self.remove_dump(plan, &dump).await?;
            return Err(error);
        }
        Ok(dump)
    }

    /// Removes a temporary dump, and puts back the file that it displaced, if any.
    pub async fn remove_dump(&self, plan: &Cleared<BackupPlan>, dump: &Dump) -> Result<()> {
        self.run_script(plan, REMOVE_DUMP_SCRIPT, dump).await
    }

    /// Like [`Self::remove_dump`], for a restored server.
    ///
    /// Waits until the server answers, since by then it has opened the dump.
    pub async fn remove_loaded_dump(&self, restore: &Cleared<Restore>, dump: &Dump) -> Result<()> {
        let engine = self.ctx.engine;
        let start = Instant::now();
        loop {
            let ping = self.client_argv(&["PING"]);
            let output = engine
                .exec_in_restored(restore, self.container, &ping)
                .await?;
            if STARTED_REPLIES.iter().any(|reply| output.contains(reply)) {
                break;
            }
            if start.elapsed() > START_TIMEOUT {
                return Err(Error::failed("it does not answer"));
            }
            tokio::time::sleep(START_POLL_INTERVAL).await;
        }

        let displaced = displaced_file_path(dump);
        let argv = ["sh", "-c", REMOVE_DUMP_SCRIPT, "sh", &dump.path, &displaced];
        let output = engine
            .exec_in_restored(restore, self.container, &argv)
            .await?;
        self.check_script_output(&output)
    }

    /// Returns `None` if dtool cannot log in, or the server does not report its configuration.
    async fn query_persistence(&self, plan: &Cleared<BackupPlan>) -> Result<Option<Persistence>> {
        for env in self.login_environments() {
            let output = self.send(plan, &["CONFIG", "GET", "*"], &env).await?;
            if let Some(persistence) = parse_persistence(&output) {
                return Ok(Some(persistence));
            }
        }
        Ok(None)
    }

    /// Sends `SAVE` with each possible password, until the server confirms it.
    async fn send_save(&self, plan: &Cleared<BackupPlan>) -> Result<()> {
        let mut output = String::new();
        for env in self.login_environments() {
            for _ in 0..SAVE_ATTEMPTS {
                output = self.send(plan, &["SAVE"], &env).await?;
                if !output.contains("in progress") {
                    break;
                }
                tokio::time::sleep(SAVE_RETRY_DELAY).await;
            }
            if output.lines().any(|line| line.trim() == "OK") {
                return Ok(());
            }
        }
        Err(self.save_error(&output))
    }

    /// Runs the client in the server's container, and returns its output.
    async fn send(
        &self,
        plan: &Cleared<BackupPlan>,
        request: &[&str],
        env: &[String],
    ) -> Result<String> {
        let argv = self.client_argv(request);
        let engine = self.ctx.engine;
        engine
            .exec_for_backup(plan, self.container, &argv, env)
            .await
    }

    async fn run_script(
        &self,
        plan: &Cleared<BackupPlan>,
        script: &str,
        dump: &Dump,
    ) -> Result<()> {
        let displaced = displaced_file_path(dump);
        let argv = ["sh", "-c", script, "sh", &dump.path, &displaced];
        let engine = self.ctx.engine;
        let output = engine
            .exec_for_backup(plan, self.container, &argv, &[])
            .await?;
        self.check_script_output(&output)
    }

    /// Fails if a script has printed anything.
    fn check_script_output(&self, output: &str) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        Err(self.save_error(output))
    }

    fn save_error(&self, output: &str) -> Error {
        let name = self.container.name();
        Error::Failed(format!("{name} did not save its memory: {}", output.trim()))
    }

    fn client_argv<'b>(&'b self, request: &[&'b str]) -> Vec<&'b str> {
        let port = option_values(&self.options, "--port")
            .rfind(|port| port.parse::<u16>().is_ok())
            .unwrap_or("6379");
        let mut argv = vec![self.client_program, "--raw", "-p", port];
        argv.extend_from_slice(request);
        argv
    }

    /// Returns the client's environment for each password that may work, and last one without any.
    ///
    /// Passwords are taken from the server's options, its variables, and the step's own command.
    fn login_environments(&self) -> Vec<Vec<String>> {
        let step_words = split_words(&self.ctx.command.operands);
        let variables = self.container.config.env.iter();
        let from_variables = variables
            .filter_map(|variable| variable.split_once('='))
            .filter(|(name, _)| name.contains("PASS"))
            .map(|(_, value)| value);
        let passwords = option_values(&self.options, "--requirepass")
            .chain(from_variables)
            .chain(option_values(&step_words, "-a"))
            .chain(option_values(&step_words, "--pass"));

        let mut environments: Vec<Vec<String>> = passwords
            .map(|password| vec![format!("REDISCLI_AUTH={password}")])
            .collect();
        environments.push(Vec::new());
        environments
    }
}

/// Returns where the user's own file is while a temporary dump has its place.
pub(super) fn displaced_file_path(dump: &Dump) -> String {
    format!("{}{DISPLACED_SUFFIX}", dump.path)
}

/// Reads the `.conf` file that a server's command names, if it is mounted from this machine.
fn read_config_file(
    ctx: BackupContext<'_>,
    container: &Container,
    command: &[String],
) -> Option<String> {
    let path = command.iter().find(|word| word.ends_with(".conf"))?;
    let host_path = path_on_host(&container.mounts, path.as_ref())?;
    if !ctx.sandbox.is_this_machine {
        return None;
    }
    read_file(&host_path).ok()
}

/// Splits each argument as a shell would, which also finds the words of an `sh -c` script.
fn split_words(argv: &[String]) -> Vec<String> {
    let split = |word: &String| shell_words::split(word).unwrap_or(vec![word.clone()]);
    argv.iter().flat_map(split).collect()
}

/// Turns each line `name values…` of a configuration file into the equivalent `--name values…`.
fn config_as_options(config: &str) -> Vec<String> {
    let mut options = Vec::new();
    for line in config.lines().flat_map(shell_words::split) {
        if let Some((name, values)) = line.split_first() {
            options.push(format!("--{}", name.to_lowercase()));
            options.extend_from_slice(values);
        }
    }
    options
}

/// Returns the word after each occurrence of an option, or `""` if the option is the last word.
fn option_values<'a>(
    words: &'a [String],
    option: &'a str,
) -> impl DoubleEndedIterator<Item = &'a str> {
    words
        .iter()
        .enumerate()
        .filter(move |(_, word)| *word == option)
        .map(|(index, _)| words.get(index + 1).map_or("", String::as_str))
}

/// Of several values for an option, the last one counts.
fn saves_nothing(options: &[String]) -> bool {
    let save_point = option_values(options, "--save").next_back();
    let append_only = option_values(options, "--appendonly").next_back();
    let disables_snapshots = save_point.is_some_and(|seconds| seconds.parse::<u64>().is_err());
    let enables_append_only = append_only.is_some_and(|value| value.eq_ignore_ascii_case("yes"));
    disables_snapshots && !enables_append_only
}

/// Parses the output of `INFO`, in which a database has a line such as `db0:keys=3,expires=1,avg_ttl=0`.
fn parse_activity(output: &str) -> Option<Activity> {
    let mut lines = output.lines();
    let unsaved = lines.find_map(|line| line.strip_prefix("rdb_changes_since_last_save:"))?;
    let mut lasting_keys = 0;
    for line in lines.filter(|line| line.starts_with("db")) {
        let count = |name: &str| {
            let mut fields = line.trim().split([':', ',']);
            fields.find_map(|field| field.strip_prefix(name)?.parse::<u64>().ok())
        };
        lasting_keys += count("keys=")?.saturating_sub(count("expires=")?);
    }
    Some(Activity {
        unsaved_changes: unsaved.trim().parse().ok()?,
        lasting_keys,
    })
}

/// Parses the output of `CONFIG GET`, which has a line for each name and then one for its value.
fn parse_persistence(output: &str) -> Option<Persistence> {
    let value = |name: &str| output.lines().skip_while(|line| *line != name).nth(1);
    let dump_path = Path::new(value("dir")?).join(value("dbfilename")?);
    Some(Persistence {
        is_enabled: !value("save")?.is_empty() || value("appendonly")? == "yes",
        dump_path: dump_path.to_string_lossy().into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_persistence_setting_counts_in_a_command_a_script_or_a_file() {
        let cases: [(&str, &[&str], bool); 8] = [
            ("", &["redis-server"], false),
            ("", &["redis-server", "--save", ""], true),
            ("", &["redis-server", "--save", "", "--port", "1"], true),
            ("", &["sh", "-c", "exec redis-server --save ''"], true),
            (
                "",
                &["redis-server", "--save", "", "--appendonly", "yes"],
                false,
            ),
            ("# save 60 1\r\n\r\nSAVE \"\"\r\n", &["redis-server"], true),
            ("save ''", &["redis-server", "--save", "60 1"], false),
            ("save 60 1\nappendonly no", &["redis-server"], false),
        ];
        for (config, command, expected) in cases {
            let command: Vec<String> = command.iter().map(|word| word.to_string()).collect();
            let options = [config_as_options(config), split_words(&command)].concat();
            assert_eq!(saves_nothing(&options), expected, "{options:?}");
        }
    }
}
