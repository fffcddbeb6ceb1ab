//! The engines that tests run on.

use std::env;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use tempfile::TempDir;

use super::process::spawn;
use super::{Case, Run, tools, wait_until};

/// The image that every lab has.
pub const BUSYBOX: &str = "lab/busybox:1";

/// The images of [`Lab::real`], made by `tests/lab/real-images`.
pub mod real {
    pub const DEBIAN: &str = "lab/debian:12";
    pub const POSTGRES: &str = "lab/postgres:15";
    pub const MARIADB: &str = "lab/mariadb:10";
    pub const REDIS: &str = "lab/redis:7";
    pub const NGINX: &str = "lab/nginx:1";
    pub const PYTHON: &str = "lab/python:3.11";
    pub const NODE: &str = "lab/node:18";
}

/// Starts every name that this process gives to a Docker object. It has no digits or hex letters,
/// so that nothing takes it for an ID.
static RUN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let letter = |n: u8| char::from(b'g' + (RandomState::new().hash_one(n) % 20) as u8);
    format!("lab{}", (0..6).map(letter).collect::<String>())
});

/// A Docker engine. Clones share it, and a throwaway one ends with the last of them.
#[derive(Clone)]
pub struct Lab {
    host: String,
    /// The directory of a throwaway engine.
    dir: Option<PathBuf>,
    /// Whether other tests use this engine, so that each must clear up after itself.
    pub(super) is_shared: bool,
    supervisor: Arc<Mutex<Supervisor>>,
}

impl Lab {
    /// The engine for most tests: a throwaway one where possible, else the one `docker ps` reaches.
    /// Other tests use it at the same time, so touch only objects named by [`Case::name`].
    pub fn shared() -> &'static Lab {
        static SHARED: OnceLock<Lab> = OnceLock::new();
        SHARED.get_or_init(|| {
            // Someone who chose an engine version must not get another engine instead.
            let is_chosen = tools::chosen_docker().is_some();
            let wants_own = env::var_os("DTOOL_LAB_AT_HAND").is_some();
            if is_chosen || !wants_own && Lab::can_start_throwaway().is_ok() {
                Lab::private().into_shared()
            } else {
                Lab::existing_engine()
            }
        })
    }

    /// A shared throwaway engine that also has the [`real`] databases and servers.
    pub fn real() -> &'static Lab {
        static REAL: OnceLock<Lab> = OnceLock::new();
        REAL.get_or_init(|| {
            let lab = Lab::private();
            let case = lab.case();
            let mut images = case.command(tools::lab_file("real-images"));
            // No deadline, since the first run takes as long as the network makes it.
            let status = images.arg(tools::downloads().join("real")).status();
            assert!(status.unwrap().success(), "cannot make the real images");
            lab.into_shared()
        })
    }

    /// A new throwaway engine that holds only [`BUSYBOX`]. Tests that call this, [`Lab::real`] or
    /// [`Lab::scene`], carry `#[ignore = "needs a throwaway engine"]`.
    pub fn private() -> Lab {
        Lab::can_start_throwaway().unwrap_or_else(|reason| panic!("{reason}"));
        let mut engine = Command::new(tools::lab_file("engine"));
        let mut supervisor = Supervisor::start(engine.env("DTOOL_LAB_BUSYBOX", tools::busybox()));
        let dir = supervisor.read_line();
        Lab {
            host: format!("unix://{dir}/docker.sock"),
            dir: Some(dir.into()),
            is_shared: false,
            supervisor: Arc::new(Mutex::new(supervisor)),
        }
    }

    /// The reference scene of `tests/lab/scene`, for tests that only read.
    pub fn scene() -> &'static Lab {
        static SCENE: OnceLock<Lab> = OnceLock::new();
        SCENE.get_or_init(|| Lab::private_scene().into_shared())
    }

    /// A reference scene of the caller's own, to change at will. Slow to make.
    pub fn private_scene() -> Lab {
        let lab = Lab::private();
        let case = lab.case();
        let mut scene = case.command(tools::lab_file("scene"));
        // Version managers such as pyenv find their Python through the real home directory.
        scene.envs(env::var_os("HOME").map(|home| ("HOME", home)));
        scene.env("DOCKER_CONFIG", case.home().join(".docker"));
        scene.arg(lab.dir().join("scene")).succeed();
        case.wait_for("search", "{{.State.Health.Status}}", "unhealthy");
        case.wait_for("shop-api-1", "{{.State.Health.Status}}", "healthy");
        // On a busy machine the engine can miss why the job was killed.
        wait_until("the job is known to have run out of memory", || {
            let state = case.inspect("report-job", "{{.State.Status}} {{.State.OOMKilled}}");
            if state == "exited false" {
                case.docker("start report-job");
            }
            state == "exited true"
        });
        wait_until("the worker has crashed a few times", || {
            let restarts = case.inspect("shop-worker-1", "{{.RestartCount}}");
            restarts.parse::<u32>().unwrap() >= 5
        });
        lab
    }

    /// Whether [`Lab::private`] can work here, or the reason why not.
    pub fn can_start_throwaway() -> Result<(), String> {
        let check = Command::new(tools::lab_file("engine")).arg("check").run();
        if check.status == 0 {
            Ok(())
        } else {
            Err(check.text)
        }
    }

    fn existing_engine() -> Lab {
        let host = Command::new("docker")
            .args(["context", "inspect", "--format"])
            .arg("{{.Endpoints.docker.Host}}")
            .succeed();
        let docker = |args: &[&str]| Command::new("docker").args(args).run();
        let version = docker(&["version"]);
        assert!(version.status == 0, "no engine:\n{}", version.text);

        let mut clean_up = format!("cat; \"$0\" {}", *RUN_PREFIX);
        if docker(&["image", "inspect", BUSYBOX]).status != 0 {
            let mut import = Command::new(tools::lab_file("import-busybox"));
            import.env("DTOOL_LAB_BUSYBOX", tools::busybox()).succeed();
            clean_up += &format!("; docker rmi {BUSYBOX} >/dev/null");
        }
        let mut cleaner = Command::new("sh");
        cleaner
            .args(["-c", &clean_up])
            .arg(tools::lab_file("sweep"));
        Lab {
            host,
            dir: None,
            is_shared: true,
            supervisor: Arc::new(Mutex::new(Supervisor::start(&mut cleaner))),
        }
    }

    fn into_shared(mut self) -> Lab {
        self.is_shared = true;
        self
    }

    /// Fresh directories and names for one test.
    pub fn case(&self) -> Case {
        static CASES: AtomicUsize = AtomicUsize::new(0);
        let number = CASES.fetch_add(1, Ordering::Relaxed);
        // In a throwaway engine's directory, the files go even if the tests are killed.
        let parent = self.dir.clone().unwrap_or_else(env::temp_dir);
        let files = TempDir::with_prefix_in("case.", parent).unwrap();
        Case::new(self.clone(), format!("{}{number}-", *RUN_PREFIX), files)
    }

    /// The engine's address, as `DOCKER_HOST` takes it.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The path of the engine's Unix socket.
    pub fn socket(&self) -> &Path {
        let path = self.host.strip_prefix("unix://");
        Path::new(path.expect("the engine is not on a Unix socket"))
    }

    /// The directory of the scene's compose project.
    pub fn shop(&self) -> PathBuf {
        self.dir().join("scene/shop")
    }

    /// The file that names a throwaway engine's network namespace.
    pub(super) fn network_namespace(&self) -> Option<PathBuf> {
        self.dir.as_ref().map(|dir| dir.join("net"))
    }

    /// Stops a private engine's daemon, and with it the containers.
    pub fn stop(&self) {
        self.control("stop");
    }

    /// Starts the daemon again after [`Lab::stop`], and waits until it answers.
    pub fn start(&self) {
        self.control("start");
    }

    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    /// Freezes a private engine's daemon: connections open, but nothing is answered.
    pub fn pause(&self) {
        self.control("pause");
    }

    pub fn resume(&self) {
        self.control("resume");
    }

    fn control(&self, command: &str) {
        assert!(!self.is_shared, "only a private engine can be controlled");
        let mut supervisor = self.supervisor.lock().unwrap();
        writeln!(supervisor.0.stdin.as_mut().unwrap(), "{command}").unwrap();
        supervisor.read_line();
    }

    fn dir(&self) -> &Path {
        self.dir.as_ref().expect("needs a throwaway engine")
    }
}

/// A process that cleans up once its stdin closes. That happens even when the lab is a static,
/// which is never dropped, or when the tests are killed.
struct Supervisor(Child);

impl Supervisor {
    fn start(command: &mut Command) -> Supervisor {
        // Its own process group keeps Ctrl-C from interrupting the clean-up.
        command.process_group(0);
        Supervisor(spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped())))
    }

    /// The supervisor prints one line per command, so a passing buffer loses nothing.
    fn read_line(&mut self) -> String {
        let stdout = BufReader::new(self.0.stdout.as_mut().unwrap());
        let line = stdout.lines().next();
        line.expect("the engine ended; see its message").unwrap()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}
