//! Gets the keys of a Redis or Valkey server into a file, and out of it again.
//!
//! A server that is set to save nothing would load such a file at each later start. So its dump is
//! temporary: it is removed once it has been copied, and again once a restored server has loaded it.

use std::path::Path;
use std::time::{Duration, Instant};

use super::BackupContext;
use crate::base::{Error, Result, read_file};
use crate::effect::{BackupPlan, Restore};
use crate::gate::Cleared;
use crate::model::{Container, path_on_host};

use crate::trash::Dump;

/// Each server with its client.
const PROGRAMS: [(&str, &str); 2] = [
    ("redis-server", "redis-cli"),
    ("valkey-server", "valkey-cli"),
];
/// A save in the background keeps another from starting.
const SAVE_TRIES: usize = 20;
const SAVE_PAUSE: Duration = Duration::from_millis(500);
const START_PATIENCE: Duration = Duration::from_secs(20);
/// Ends the second name that a file of the user's own has while a dump is in its place.
const SET_ASIDE_SUFFIX: &str = ".before-dtool";
const POLL: Duration = Duration::from_millis(100);
/// Shell scripts that take a dump's path and that second name, and print nothing unless they fail.
const SET_ASIDE: &str = r#"[ ! -e "$1" ] || [ -e "$2" ] || ln "$1" "$2""#;
const PUT_BACK: &str = r#"rm -f "$1" && { [ ! -e "$2" ] || mv "$2" "$1"; }"#;

/// A server as its container's settings describe it.
pub struct RedisServer<'a> {
    call: BackupContext<'a>,
    container: &'a Container,
    client: &'static str,
    /// Its configuration file as options, where dtool can see that, then its command.
    options: Vec<String>,
}

/// What a running server says of itself.
struct Persistence {
    saves_itself: bool,
    dump_path: String,
}

impl<'a> RedisServer<'a> {
    pub fn of(ctx: BackupContext<'a>, container: &'a Container) -> Option<Self> {
        let command = words(&container.config.argv());
        let runs = |program: &str| {
            command
                .iter()
                .any(|word| Path::new(word).ends_with(program))
        };
        let has_port = container.config.exposed_ports.contains_key("6379/tcp");
        let by_program = PROGRAMS.iter().find(|(server, _)| runs(server));
        let (_, client) = by_program.or(PROGRAMS.first().filter(|_| has_port))?;
        let file = command.iter().find(|word| word.ends_with(".conf"));
        let file = file.and_then(|path| path_on_host(&container.mounts, path.as_ref()));
        let text = file.filter(|_| ctx.sandbox.is_this_machine);
        let text = text.and_then(|path| read_file(&path).ok());
        Some(Self {
            call: ctx,
            container,
            client,
            options: [as_options(&text.unwrap_or_default()), command].concat(),
        })
    }

    /// Whether it is started so that it keeps its keys in memory only.
    pub fn saves_nothing(&self) -> bool {
        saves_nothing(&self.options)
    }

    /// Brings its files up to date with its memory. One that is about to get time to stop may do that by itself.
    /// Returns the dump if it is temporary, for the caller to [remove](Self::remove_dump).
    pub async fn save(
        &self,
        keeping: &Cleared<BackupPlan>,
        gets_time: bool,
    ) -> Result<Option<Dump>> {
        let persistence = self.persistence(keeping).await?;
        let saves_itself = match &persistence {
            Some(persistence) => persistence.saves_itself,
            None => !self.saves_nothing(),
        };
        if saves_itself && gets_time {
            return Ok(None);
        }
        let dump = persistence.filter(|_| !saves_itself).map(|found| Dump {
            container: self.container.name().into(),
            path: found.dump_path,
        });
        let Some(dump) = dump else {
            return self.write_dump(keeping).await.map(|()| None);
        };
        self.run_script(keeping, SET_ASIDE, &dump).await?;
        if let Err(error) = self.write_dump(keeping).await {
            self.remove_dump(keeping, &dump).await?;
            return Err(error);
        }
        Ok(Some(dump))
    }

    /// Puts back the file that was in its place, if there was one.
    pub async fn remove_dump(&self, keeping: &Cleared<BackupPlan>, dump: &Dump) -> Result<()> {
        self.run_script(keeping, PUT_BACK, dump).await
    }

    /// The same for a restored server, once that answers. By then it has the file open.
    pub async fn remove_loaded_dump(&self, revival: &Cleared<Restore>, dump: &Dump) -> Result<()> {
        let engine = self.call.engine;
        let since = Instant::now();
        loop {
            let said = engine
                .exec_in_restored(revival, &self.command(&["PING"]))
                .await?;
            if ["PONG", "NOAUTH", "LOADING"]
                .iter()
                .any(|reply| said.contains(reply))
            {
                break;
            } else if since.elapsed() > START_PATIENCE {
                return Err(Error::failed("it does not answer"));
            }
            tokio::time::sleep(POLL).await;
        }
        let aside = set_aside(dump);
        let argv = ["sh", "-c", PUT_BACK, "sh", &dump.path, &aside];
        self.expect_silence(&engine.exec_in_restored(revival, &argv).await?)
    }

    /// `None` where dtool cannot log in, or the server does not tell.
    async fn persistence(&self, keeping: &Cleared<BackupPlan>) -> Result<Option<Persistence>> {
        for login in self.logins() {
            let said = self.ask(keeping, &["CONFIG", "GET", "*"], &login).await?;
            if let Some(persistence) = parse_persistence(&said) {
                return Ok(Some(persistence));
            }
        }
        Ok(None)
    }

    async fn write_dump(&self, keeping: &Cleared<BackupPlan>) -> Result<()> {
        let mut said = String::new();
        for login in self.logins() {
            for _ in 0..SAVE_TRIES {
                said = self.ask(keeping, &["SAVE"], &login).await?;
                if !said.contains("in progress") {
                    break;
                }
                tokio::time::sleep(SAVE_PAUSE).await;
            }
            if said.lines().any(|line| line.trim() == "OK") {
                return Ok(());
            }
        }
        Err(self.failure(&said))
    }

    async fn ask(
        &self,
        keeping: &Cleared<BackupPlan>,
        request: &[&str],
        login: &[String],
    ) -> Result<String> {
        let argv = self.command(request);
        let engine = self.call.engine;
        engine
            .exec_for_backup(keeping, self.container, &argv, login)
            .await
    }

    async fn run_script(
        &self,
        keeping: &Cleared<BackupPlan>,
        script: &str,
        dump: &Dump,
    ) -> Result<()> {
        let aside = set_aside(dump);
        let argv = ["sh", "-c", script, "sh", &dump.path, &aside];
        let engine = self.call.engine;
        self.expect_silence(
            &engine
                .exec_for_backup(keeping, self.container, &argv, &[])
                .await?,
        )
    }

    fn expect_silence(&self, said: &str) -> Result<()> {
        if said.is_empty() {
            return Ok(());
        }
        Err(self.failure(said))
    }

    fn failure(&self, said: &str) -> Error {
        let name = self.container.name();
        Error::Failed(format!("{name} did not save its memory: {}", said.trim()))
    }

    fn command<'b>(&'b self, request: &[&'b str]) -> Vec<&'b str> {
        let mut ports = values_of(&self.options, "--port");
        let port = ports.rfind(|port| port.parse::<u16>().is_ok());
        [
            &[self.client, "--raw", "-p", port.unwrap_or("6379")],
            request,
        ]
        .concat()
    }

    /// The variables for each way to log in that may work.
    fn logins(&self) -> Vec<Vec<String>> {
        let typed = words(&self.call.command.operands);
        let variables = self.container.config.env.iter();
        let variables = variables.filter_map(|variable| variable.split_once('='));
        let variables = variables.filter(|(name, _)| name.contains("PASS"));
        let passwords = values_of(&self.options, "--requirepass")
            .chain(variables.map(|(_, value)| value))
            .chain(values_of(&typed, "-a"))
            .chain(values_of(&typed, "--pass"));
        let logins = passwords.map(|password| vec![format!("REDISCLI_AUTH={password}")]);
        logins.chain([Vec::new()]).collect()
    }
}

pub fn set_aside(dump: &Dump) -> String {
    format!("{}{SET_ASIDE_SUFFIX}", dump.path)
}

/// Also those within a shell's script.
fn words(argv: &[String]) -> Vec<String> {
    let split = |word: &String| shell_words::split(word).unwrap_or(vec![word.clone()]);
    argv.iter().flat_map(split).collect()
}

/// Each line of a configuration file means what the option of its name does.
fn as_options(configuration: &str) -> Vec<String> {
    let mut options = Vec::new();
    for line in configuration.lines().flat_map(shell_words::split) {
        if let Some((name, values)) = line.split_first() {
            options.push(format!("--{}", name.to_lowercase()));
            options.extend_from_slice(values);
        }
    }
    options
}

/// The word after each mention of an option. It is empty at the end.
fn values_of<'a>(words: &'a [String], option: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    let mentions = words
        .iter()
        .enumerate()
        .filter(move |(_, word)| *word == option);
    mentions.map(|(at, _)| words.get(at + 1).map_or("", String::as_str))
}

fn saves_nothing(options: &[String]) -> bool {
    let save_point = values_of(options, "--save").next_back();
    let append_only = values_of(options, "--appendonly").next_back();
    save_point.is_some_and(|seconds| seconds.parse::<u64>().is_err())
        && !append_only.is_some_and(|value| value.eq_ignore_ascii_case("yes"))
}

/// `CONFIG GET` answers with a line for each name, and one for its value.
fn parse_persistence(said: &str) -> Option<Persistence> {
    let value = |name: &str| said.lines().skip_while(|line| *line != name).nth(1);
    let dump = Path::new(value("dir")?).join(value("dbfilename")?);
    Some(Persistence {
        saves_itself: !value("save")?.is_empty() || value("appendonly")? == "yes",
        dump_path: dump.to_string_lossy().into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_on_saving_holds_in_a_command_a_script_or_a_file() {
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
        for (file, command, expected) in cases {
            let command = Vec::from_iter(command.iter().map(|word| word.to_string()));
            let options = [as_options(file), words(&command)].concat();
            assert_eq!(saves_nothing(&options), expected, "{options:?}");
        }
    }
}
