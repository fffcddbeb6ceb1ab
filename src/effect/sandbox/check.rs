//! The rules that say whether an access request leaves the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::roots::Overlap;
use super::{
    AccessRequest, CallerVariables, DisplayPath, PathLocation, PathUsage, Roots, SandboxEscape,
    is_host_setting,
};
use crate::base::{fold_case, normalize_path, read_file, resolve_links, split_drive, truncate};

/// Every container has these unless it drops them.
const DEFAULT_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const TIME_ZONE_PATHS: [&str; 3] = ["/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo"];
/// Networks of these drivers are separate from the host's own.
const ISOLATED_NETWORK_DRIVERS: [&str; 5] = ["", "bridge", "overlay", "null", "nat"];

/// Where a command runs, and which of the host's directories it may use.
#[derive(Clone, Copy)]
pub struct Sandbox<'a> {
    pub cwd: &'a Path,
    pub roots: &'a Roots,
    /// The engine's socket, if it is on this machine.
    pub socket: Option<&'a Path>,
    /// On another machine, no bind mount is inside a root.
    pub is_this_machine: bool,
    /// The caller has a real shell, so the environment and the temporary directory are its own.
    pub is_in_shell: bool,
}

impl Sandbox<'_> {
    /// Returns how a request leaves the sandbox, or `None` if it stays inside.
    ///
    /// This looks at the host's files but never asks the engine. So a named volume always passes
    /// here, and `services::exposure` checks what it really is.
    pub fn check(&self, request: &AccessRequest) -> Option<SandboxEscape> {
        let escape = match request {
            AccessRequest::Privilege(privilege) => SandboxEscape::Privilege(privilege.clone()),
            AccessRequest::Capability(name) if is_default_capability(name) => return None,
            AccessRequest::Capability(name) => SandboxEscape::Capability(name.clone()),
            AccessRequest::SecurityOption(option) if option.starts_with("no-new-privileges") => {
                return None;
            }
            AccessRequest::SecurityOption(option) => {
                SandboxEscape::SecurityOption(truncate(option, 60))
            }
            AccessRequest::Device(device) => SandboxEscape::Device(device.clone()),
            AccessRequest::Namespace { kind, mode } => check_namespace(kind, mode)?,
            AccessRequest::Network(mode) => check_namespace("network", mode)?,
            AccessRequest::NetworkDriver(driver)
                if ISOLATED_NETWORK_DRIVERS.contains(&driver.as_str()) =>
            {
                return None;
            }
            AccessRequest::NetworkDriver(driver) => SandboxEscape::NetworkDriver(driver.clone()),
            AccessRequest::Socket => SandboxEscape::DockerSocket,
            AccessRequest::Bind { source, writable } => self.check_bind(source, *writable)?,
            AccessRequest::Volume { .. } => return None,
            AccessRequest::VolumeBacking { driver, options } => {
                self.check_volume_backing(driver, options)?
            }
            AccessRequest::VolumesFrom(container) => SandboxEscape::VolumesFrom(container.clone()),
            AccessRequest::Read(path) => self.check_cli_path(path, PathUsage::Read)?,
            AccessRequest::ReadEnv(path) => self
                .check_cli_path(path, PathUsage::Read)
                .or_else(|| self.check_env_file(path))?,
            AccessRequest::Write(path) => self
                .check_write(path)
                .or_else(|| self.check_overwrite(path))?,
            AccessRequest::Append(path) => self.check_write(path)?,
            AccessRequest::Remote(address) => SandboxEscape::RemoteContext(address.clone()),
            AccessRequest::Builder(name) => SandboxEscape::OtherBuilder(name.clone()),
            AccessRequest::CallerVariable(_) if self.is_in_shell => return None,
            AccessRequest::CallerVariable(names) => SandboxEscape::CallerVariables(names.clone()),
            AccessRequest::SshAgent => SandboxEscape::SshAgent,
            AccessRequest::Push => SandboxEscape::Push,
        };
        Some(escape)
    }

    fn check_bind(&self, source: &Path, writable: bool) -> Option<SandboxEscape> {
        if !writable && is_time_zone_path(source) {
            return None;
        }
        if self.contains_docker_socket(source) {
            return Some(SandboxEscape::DockerSocketMount(self.display(source)));
        }
        let usage = if writable {
            PathUsage::MountWritable
        } else {
            PathUsage::MountReadOnly
        };
        let as_typed = |location| SandboxEscape::HostPath {
            usage,
            path: DisplayPath::verbatim(source.display()),
            location,
        };
        if !self.is_this_machine {
            return Some(as_typed(PathLocation::RemoteHost));
        }
        // Docker Desktop takes these from WSL too, where they look like relative paths.
        let text = source.to_string_lossy();
        if split_drive(&text).is_some() || text.starts_with('\\') {
            return Some(as_typed(PathLocation::Windows));
        }

        let absolute = self.cwd.join(source);
        let is_new_temp_dir = self.is_in_shell && self.roots.is_fresh_temp_path(&absolute);
        let location = if !self.roots.contains(&absolute) && !is_new_temp_dir {
            Some(PathLocation::OutsideRoots)
        } else if writable && self.roots.overlaps_dtool_files(&absolute) {
            Some(PathLocation::DtoolFiles)
        } else {
            None
        };
        let escape = location.map(|location| self.path_escape(source, usage, location));
        self.with_trash_check(source, usage, escape)
    }

    fn contains_docker_socket(&self, source: &Path) -> bool {
        let real_source = resolve_links(&self.cwd.join(source)).unwrap_or_default();
        let real_source = fold_case(&real_source);
        let socket = self.socket.and_then(resolve_links);
        socket.is_some_and(|socket| fold_case(&socket).starts_with(&real_source))
            || real_source.ends_with(fold_case("docker.sock".as_ref()))
    }

    fn check_volume_backing(
        &self,
        driver: &str,
        options: &BTreeMap<String, String>,
    ) -> Option<SandboxEscape> {
        if let Some(device) = options.get("device")
            && !is_tmpfs(options)
        {
            let escape = SandboxEscape::VolumeDevice(device.clone());
            return self.with_trash_check(device.as_ref(), PathUsage::Mount, Some(escape));
        }
        match driver {
            "" | "local" => None,
            _ => Some(SandboxEscape::VolumeDriver(driver.into())),
        }
    }

    /// Checks a file that the docker CLI itself reads or writes. In a real shell, that may also be
    /// any temporary file, which a container may not mount.
    fn check_cli_path(&self, path: &Path, usage: PathUsage) -> Option<SandboxEscape> {
        let absolute = self.cwd.join(path);
        let is_temp_file = self.is_in_shell && self.roots.is_scratch(&absolute);
        let is_outside = !self.roots.contains(&absolute) && !is_temp_file;
        let escape = is_outside.then(|| self.path_escape(path, usage, PathLocation::OutsideRoots));
        self.with_trash_check(path, usage, escape)
    }

    fn check_write(&self, path: &Path) -> Option<SandboxEscape> {
        if let Some(escape) = self.check_cli_path(path, PathUsage::Write) {
            return Some(escape);
        }
        let absolute = self.cwd.join(path);
        let from_roots = self.roots.relative_paths(&absolute);
        let location = if self.roots.overlaps_dtool_files(&absolute) {
            PathLocation::DtoolFiles
        } else if from_roots.iter().any(|relative| is_host_setting(relative)) {
            PathLocation::HostSettings
        } else {
            return None;
        };
        Some(self.path_escape(path, PathUsage::Write, location))
    }

    fn check_overwrite(&self, path: &Path) -> Option<SandboxEscape> {
        let absolute = self.cwd.join(path);
        let exists = absolute.symlink_metadata().is_ok();
        let is_empty_dir = absolute
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
        // What is copied into a root itself could be any of its settings files.
        let is_root = self
            .roots
            .relative_paths(&absolute)
            .contains(&PathBuf::new());
        let overwrites = exists && (is_root || !is_empty_dir);
        overwrites.then(|| SandboxEscape::Overwrite(self.display(path)))
    }

    /// In an env file, a name without a value copies the caller's variable.
    fn check_env_file(&self, path: &Path) -> Option<SandboxEscape> {
        let text = match read_file(&self.cwd.join(path)) {
            Ok(text) => text,
            // Docker will fail on it too.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return None,
            Err(error) => {
                let unknown = CallerVariables::InUnreadableFile {
                    file: path.display().to_string(),
                    error: error.to_string(),
                };
                return self.check(&AccessRequest::CallerVariable(unknown));
            }
        };
        let names: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.contains('='))
            .filter(|name| !name.contains('\0') && std::env::var_os(name).is_some())
            .collect();
        if names.is_empty() {
            return None;
        }
        self.check(&AccessRequest::caller_variable(names.join(", ")))
    }

    /// The trash holds secrets and the only copies of data. A path inside it outweighs any `other`
    /// escape, and a path that contains it counts if there is no other.
    fn with_trash_check(
        &self,
        path: &Path,
        usage: PathUsage,
        other: Option<SandboxEscape>,
    ) -> Option<SandboxEscape> {
        match self.roots.overlap_with_trash(&self.cwd.join(path)) {
            Some(Overlap::Inside) => Some(self.path_escape(path, usage, PathLocation::InTrash)),
            Some(Overlap::Contains) if other.is_none() => {
                Some(self.path_escape(path, usage, PathLocation::ContainsTrash))
            }
            _ => other,
        }
    }

    fn path_escape(&self, path: &Path, usage: PathUsage, location: PathLocation) -> SandboxEscape {
        SandboxEscape::HostPath {
            usage,
            path: self.display(path),
            location,
        }
    }

    fn display(&self, path: &Path) -> DisplayPath {
        let absolute = self.cwd.join(path);
        let normalized = normalize_path(&absolute);
        match resolve_links(&absolute) {
            Some(real_path) if real_path != normalized => DisplayPath {
                path: absolute.display().to_string(),
                real_path: Some(real_path.display().to_string()),
            },
            _ => DisplayPath::verbatim(normalized.display()),
        }
    }
}

fn check_namespace(kind: &'static str, mode: &str) -> Option<SandboxEscape> {
    if let Some((_, container)) = mode.split_once(':') {
        let container = container.into();
        return Some(SandboxEscape::ContainerNamespace { kind, container });
    }
    let is_host = mode.eq_ignore_ascii_case("host");
    is_host.then_some(SandboxEscape::HostNamespace(kind))
}

fn is_default_capability(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let name = name.strip_prefix("CAP_").unwrap_or(&name);
    DEFAULT_CAPABILITIES
        .split_whitespace()
        .any(|default| default == name)
}

fn is_time_zone_path(source: &Path) -> bool {
    normalize_path(source) == source && TIME_ZONE_PATHS.iter().any(|zone| source.starts_with(zone))
}

fn is_tmpfs(options: &BTreeMap<String, String>) -> bool {
    let says_tmpfs = |key: &str| options.get(key).is_some_and(|value| value == "tmpfs");
    let is_bind = options.get("o").is_some_and(|flags| flags.contains("bind"));
    says_tmpfs("type") && says_tmpfs("device") && !is_bind
}
