//! Finds the programs that the lab needs, and fetches the missing ones into `target/lab`.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use super::Run;

const PLUGINS: [&str; 2] = ["docker-compose", "docker-buildx"];

/// The dtool binary under test.
pub fn dtool() -> PathBuf {
    path_from("DTOOL_LAB_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_dtool").into())
}

/// The directory of the Docker version to test on, if not the system's.
pub fn chosen_docker() -> Option<PathBuf> {
    path_from("DTOOL_LAB_DOCKER")
}

/// A path in the checkout.
pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file in `tests/lab`.
pub fn lab_file(name: &str) -> PathBuf {
    project_file("tests/lab").join(name)
}

/// A program on `PATH` or in the directories of system programs.
pub fn find(program: &str) -> Option<PathBuf> {
    let chosen = chosen_docker().map(|dir| dir.join("bin"));
    chosen
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()))
        .chain(["/usr/sbin".into(), "/sbin".into()])
        .map(|dir| dir.join(program))
        .find(|path| path.is_file())
}

/// Like [`find`], but panics with the name of the Debian package to install.
pub fn require(program: &str, package: &str) -> PathBuf {
    find(program).unwrap_or_else(|| panic!("{program} is missing: install {package}"))
}

/// A statically linked busybox.
pub fn busybox() -> PathBuf {
    let is_static = |path: &PathBuf| Command::new("ldd").arg(path).run().status != 0;
    path_from("DTOOL_LAB_BUSYBOX")
        .or_else(|| find("busybox").filter(is_static))
        .unwrap_or_else(|| {
            let advice = "no test image: run `docker tag busybox lab/busybox:1`";
            fetched_docker(advice).join("busybox")
        })
}

/// The compose and buildx plugins. `host` is any engine that answers, which `docker info` needs.
pub fn docker_plugins(host: &str) -> &'static [PathBuf] {
    static FOUND: OnceLock<Vec<PathBuf>> = OnceLock::new();
    FOUND.get_or_init(|| {
        let within = |dir: PathBuf, name| dir.join("config/cli-plugins").join(name);
        let locate = |name| match chosen_docker() {
            Some(dir) => within(dir, name),
            None => installed_plugin(host, name)
                .unwrap_or_else(|| within(fetched_docker(&format!("install {name}")), name)),
        };
        PLUGINS.map(locate).into()
    })
}

/// A Python that has the official MCP SDK and pytest-docker.
pub fn python_with_packages() -> PathBuf {
    let venv = downloads().join("venv");
    let python = venv.join("bin/python");
    let installed = venv.join("requirements.txt");
    let wanted = lab_file("requirements.txt");
    let lock = File::create(downloads().join("venv.lock")).unwrap();
    lock.lock().unwrap();
    if fs::read(&installed).ok() != Some(fs::read(&wanted).unwrap()) {
        let create = ["-m", "venv", "--clear"];
        Command::new("python3").args(create).arg(&venv).succeed();
        let install = ["-m", "pip", "install", "--quiet", "--requirement"];
        Command::new(&python).args(install).arg(&wanted).succeed();
        fs::copy(wanted, installed).unwrap();
    }
    python
}

/// The directory of programs that a script of `tests/lab` installs into `target/lab`, once.
pub fn fetched(script: &str) -> PathBuf {
    let dir = downloads().join(script);
    // No deadline, since the download takes as long as the network makes it.
    let status = Command::new(lab_file(script)).arg(&dir).status();
    assert!(status.unwrap().success(), "tests/lab/{script} failed");
    dir.join("bin")
}

fn installed_plugin(host: &str, name: &str) -> Option<PathBuf> {
    let listing = Command::new("docker")
        .args(["--host", host, "info", "--format"])
        .arg("{{json .ClientInfo.Plugins}}")
        .succeed();
    let plugins: Value = serde_json::from_str(&listing).unwrap();
    let working = plugins
        .as_array()?
        .iter()
        .filter(|plugin| plugin["Err"].is_null());
    working
        .filter_map(|plugin| plugin["Path"].as_str().map(PathBuf::from))
        .find(|path| path.ends_with(name))
}

/// Debian's Docker 26, with plugins and busybox. `advice` is for systems that cannot fetch it.
fn fetched_docker(advice: &str) -> PathBuf {
    assert!(find("apt-get").is_some(), "{advice}");
    let dir = downloads().join("docker-trixie");
    let mut fetch = Command::new(lab_file("newer-docker"));
    // No deadline, since the download takes as long as the network makes it.
    let status = fetch.arg("trixie").arg(&dir).status().unwrap();
    assert!(status.success(), "cannot fetch from Debian; {advice}");
    dir
}

pub fn downloads() -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("lab");
    fs::create_dir_all(&dir).unwrap();
    dir
}

fn path_from(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(std::path::absolute(value).unwrap())
}
