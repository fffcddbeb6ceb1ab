//! The real binary, on everything that needs no engine.

mod audit;
mod doctor;
mod hook;
mod limits;
mod manual;
mod masking;
mod output;
mod parsing;
mod policy;
mod setup;
mod startup;
mod structure;
mod verdicts;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A project folder and a home folder, with no engine behind them.
struct Desk(tempfile::TempDir);

struct Said {
    text: String,
    status: i32,
}

impl Desk {
    fn new() -> Desk {
        let desk = Desk(tempfile::tempdir().unwrap());
        std::fs::create_dir_all(desk.project().join("src")).unwrap();
        std::fs::create_dir_all(desk.home()).unwrap();
        desk
    }

    fn project(&self) -> PathBuf {
        self.0.path().join("project")
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.home())
            .env("DTOOL_SYSTEM_ROOT", self.0.path())
            .env(
                "DOCKER_HOST",
                format!("unix://{}/none.sock", self.home().display()),
            )
            .current_dir(self.project())
            .stdin(Stdio::null());
        command
    }

    fn dtool(&self, arguments: &[&str]) -> Said {
        said(self.command(DTOOL).args(arguments))
    }

    /// Runs `dtool setup`, which must succeed.
    fn setup(&self, arguments: &[&str]) -> String {
        let Said { text, status } = self.dtool(&[&["setup"], arguments].concat());
        assert_eq!(status, 0, "{text}");
        text
    }

    /// A file in the home folder.
    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.home().join(file)).unwrap()
    }

    /// A shell with the variables that Codex's settings give it.
    fn codex_shell(&self, shell: &str) -> Command {
        let config: toml::Table = self.read(".codex/config.toml").parse().unwrap();
        let variables = config["shell_environment_policy"]["set"]
            .as_table()
            .unwrap();
        let mut shell = self.command(shell);
        for (name, value) in variables {
            shell.env(name, value.as_str().unwrap());
        }
        shell
    }

    /// Makes a `docker` that is not dtool, and returns its folder.
    fn other_docker(&self) -> PathBuf {
        let folder = self.0.path().join("other");
        self.write(folder.join("docker"), "#!/bin/sh\necho UNGUARDED\n");
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(folder.join("docker"), mode).unwrap();
        folder
    }

    /// Puts a copy of dtool at a path in the home folder.
    fn install(&self, path: &str) -> PathBuf {
        let copy = self.home().join(path);
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        // A process that another test starts could inherit a file that this one is writing, and keep it from running.
        assert_eq!(said(self.command("cp").arg(DTOOL).arg(&copy)).status, 0);
        copy
    }

    fn verdict(&self, options: &[&str], line: &str) -> String {
        let said = self.dtool(&[options, &["check", line]].concat());
        assert_eq!(said.status, 0, "{line}: {}", said.text);
        said.text.lines().next().unwrap().to_owned()
    }
}

const DTOOL: &str = env!("CARGO_BIN_EXE_dtool");

fn said(command: &mut Command) -> Said {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Said {
        text,
        status: output.status.code().expect("ended by a signal"),
    }
}
