//! Tests of the real binary that need no engine.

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

/// A temporary project directory and home directory. `DOCKER_HOST` names no engine.
struct Fixture(tempfile::TempDir);

/// The stdout of a finished command followed by its stderr, and its exit status.
struct Captured {
    text: String,
    status: i32,
}

impl Fixture {
    fn new() -> Fixture {
        let fixture = Fixture(tempfile::tempdir().unwrap());
        std::fs::create_dir_all(fixture.project().join("src")).unwrap();
        std::fs::create_dir_all(fixture.home()).unwrap();
        fixture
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

    fn dtool(&self, arguments: &[&str]) -> Captured {
        capture(self.command(DTOOL).args(arguments))
    }

    /// Runs `dtool setup`, which must succeed.
    fn setup(&self, arguments: &[&str]) -> String {
        let Captured { text, status } = self.dtool(&[&["setup"], arguments].concat());
        assert_eq!(status, 0, "{text}");
        text
    }

    /// Reads a file in the home directory.
    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.home().join(file)).unwrap()
    }

    /// Returns a shell with the variables that Codex's settings give it.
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

    /// Creates a `docker` that is not dtool, and returns its directory.
    fn other_docker(&self) -> PathBuf {
        let directory = self.0.path().join("other");
        self.write(directory.join("docker"), "#!/bin/sh\necho UNGUARDED\n");
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(directory.join("docker"), mode).unwrap();
        directory
    }

    /// Puts a copy of dtool at a path in the home directory.
    fn install(&self, path: &str) -> PathBuf {
        let copy = self.home().join(path);
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        // `cp` writes the copy. If this process did, a child of another test could inherit the open
        // file, which would prevent the copy from running.
        assert_eq!(capture(self.command("cp").arg(DTOOL).arg(&copy)).status, 0);
        copy
    }

    fn verdict(&self, options: &[&str], line: &str) -> String {
        let output = self.dtool(&[options, &["check", line]].concat());
        assert_eq!(output.status, 0, "{line}: {}", output.text);
        output.text.lines().next().unwrap().to_owned()
    }
}

const DTOOL: &str = env!("CARGO_BIN_EXE_dtool");

fn capture(command: &mut Command) -> Captured {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Captured {
        text,
        status: output.status.code().expect("ended by a signal"),
    }
}
