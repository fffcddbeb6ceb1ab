//! Remote hosts: a real sshd on loopback, with keys and settings of its own, in front of each lab.

use std::fs::{self, File};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use tempfile::TempDir;

use super::{Background, Lab, Run, tools};

/// An SSH configuration whose aliases lead to labs. Give [`SshHosts::config`] to `--ssh-config`.
/// The servers refuse all forwarding, as locked-down hosts do.
pub struct SshHosts {
    hosts: Vec<Host>,
    config: PathBuf,
    dir: TempDir,
}

struct Host {
    alias: String,
    port: u16,
    connections: Arc<Connections>,
    _lab: Lab,
}

#[derive(Default)]
struct Connections {
    accepted: Mutex<Vec<(TcpStream, Background)>>,
    is_closed: AtomicBool,
}

impl SshHosts {
    pub fn start(hosts: &[(&str, &Lab)]) -> SshHosts {
        let dir = TempDir::with_prefix("dtool-ssh.").unwrap();
        let config = dir.path().join("config");
        make_key(&dir.path().join("client-key"));
        // Run by root, sshd insists on this directory, which only its system service would create.
        let _ = fs::create_dir("/run/sshd");
        let mut ssh = SshHosts {
            hosts: Vec::new(),
            config,
            dir,
        };
        for (alias, lab) in hosts {
            ssh.add(alias, lab);
        }
        ssh
    }

    /// The path of the SSH client's configuration.
    pub fn config(&self) -> &str {
        self.config.to_str().unwrap()
    }

    /// The file of host keys that the configuration trusts.
    pub fn known_hosts(&self) -> PathBuf {
        self.dir.path().join("known_hosts")
    }

    /// A `PATH` whose `ssh` reads this configuration, for `docker -H ssh://ALIAS`.
    pub fn path_for_docker(&self) -> String {
        let bin = self.dir.path().join("bin");
        let ssh = tools::require("ssh", "openssh-client");
        let wrapper = format!(
            "#!/bin/sh\nexec '{}' -F '{}' \"$@\"\n",
            ssh.display(),
            self.config()
        );
        fs::create_dir_all(&bin).unwrap();
        fs::write(bin.join("ssh"), wrapper).unwrap();
        fs::set_permissions(bin.join("ssh"), fs::Permissions::from_mode(0o755)).unwrap();
        format!("{}:{}", bin.display(), env::var("PATH").unwrap())
    }

    /// How many connections the host has accepted so far.
    pub fn connections(&self, alias: &str) -> usize {
        self.host(alias).connections.accepted.lock().unwrap().len()
    }

    /// Breaks the host's open connections. New ones still work.
    pub fn cut(&self, alias: &str) {
        for (socket, _) in self.host(alias).connections.accepted.lock().unwrap().iter() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Breaks the host's connections and refuses new ones.
    pub fn take_down(&self, alias: &str) {
        let host = self.host(alias);
        if !host.connections.is_closed.swap(true, Ordering::SeqCst) {
            // One more connection wakes the listener, which then sees the flag.
            let _ = TcpStream::connect(("127.0.0.1", host.port));
        }
        self.cut(alias);
    }

    /// Gives the host a key that the client does not know, from the next connection on.
    pub fn change_host_key(&self, alias: &str) {
        let key = self.host_file(self.host(alias).port, "key");
        fs::remove_file(&key).unwrap();
        make_key(&key);
    }

    fn add(&mut self, alias: &str, lab: &Lab) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let public_key = make_key(&self.host_file(port, "key"));
        let dir = self.dir.path().display();
        let user = Command::new("id").arg("-un").succeed();
        append(
            &self.known_hosts(),
            &format!("[127.0.0.1]:{port} {public_key}"),
        );
        append(
            &self.config,
            &format!(
                "Host {alias}\n HostName 127.0.0.1\n Port {port}\n User {user}\n \
                 IdentityFile {dir}/client-key\n IdentitiesOnly yes\n IdentityAgent none\n \
                 UserKnownHostsFile {dir}/known_hosts\n GlobalKnownHostsFile /dev/null\n \
                 StrictHostKeyChecking yes\n UpdateHostKeys no\n"
            ),
        );
        let settings = self.host_file(port, "conf");
        // The empty HOME keeps the contributor's shell start-up files and Docker contexts out.
        append(
            &settings,
            &format!(
                "HostKey {dir}/{port}.key\nAuthorizedKeysFile {dir}/client-key.pub\n\
                 StrictModes no\nAuthenticationMethods publickey\nDisableForwarding yes\n\
                 PermitUserRC no\n\
                 SetEnv DOCKER_HOST={} HOME={dir} \"PATH={}\"\n",
                lab.host(),
                env::var("PATH").unwrap()
            ),
        );
        let mut sshd = Command::new(tools::require("sshd", "openssh-server"));
        sshd.args(["-i", "-e", "-f"]).arg(settings);
        sshd.stderr(File::create(self.host_file(port, "log")).unwrap());
        self.hosts.push(Host {
            alias: alias.to_owned(),
            port,
            connections: serve(listener, sshd),
            _lab: lab.clone(),
        });
    }

    fn host(&self, alias: &str) -> &Host {
        let found = self.hosts.iter().find(|host| host.alias == alias);
        found.unwrap_or_else(|| panic!("no host {alias}"))
    }

    fn host_file(&self, port: u16, extension: &str) -> PathBuf {
        self.dir.path().join(format!("{port}.{extension}"))
    }
}

impl Drop for SshHosts {
    fn drop(&mut self) {
        for host in &self.hosts {
            self.take_down(&host.alias);
        }
    }
}

/// Hands each connection to its own `sshd -i`, so that no listening daemon can outlive the tests.
fn serve(listener: TcpListener, mut sshd: Command) -> Arc<Connections> {
    let connections = Arc::new(Connections::default());
    let shared = Arc::clone(&connections);
    thread::spawn(move || {
        for socket in listener.incoming().map_while(Result::ok) {
            if shared.is_closed.load(Ordering::SeqCst) {
                break;
            }
            let end = || OwnedFd::from(socket.try_clone().unwrap());
            let server = sshd.stdin(end()).stdout(end()).background();
            shared.accepted.lock().unwrap().push((socket, server));
        }
    });
    connections
}

/// Makes a key pair and returns its public half.
fn make_key(path: &Path) -> String {
    let mut keygen = Command::new(tools::require("ssh-keygen", "openssh-client"));
    keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]);
    keygen.arg(path).succeed();
    fs::read_to_string(format!("{}.pub", path.display())).unwrap()
}

fn append(path: &Path, text: &str) {
    let before = fs::read_to_string(path).unwrap_or_default();
    fs::write(path, before + text).unwrap();
}
