//! The sandbox: one set of rules for what flags, compose files and stored containers want.

mod compose;
mod roots;
mod settings;
mod stored;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Effect;
use crate::base::{fold_case, normalize_path, resolve_links, split_drive};
use roots::Overlap;

pub use compose::*;
pub use roots::Roots;
pub use settings::*;
pub use stored::container_requests;

/// Every container has these unless it drops them.
const DEFAULT_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const TIME_ZONE: [&str; 3] = ["/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo"];

/// The kinds of access that a policy gives verdicts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Privileges,
    Devices,
    Namespaces,
    DockerSocket,
    HostPaths,
    ExistingVolumes,
    Environment,
    Overwrite,
    Push,
    /// No policy has a verdict on it, so it is always denied.
    #[serde(skip)]
    Trash,
}

/// A way out of the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct SandboxEscape {
    pub access: Access,
    pub what: String,
}

impl Access {
    pub fn reach(self, what: String) -> SandboxEscape {
        SandboxEscape { access: self, what }
    }
}

/// Something that a container or a build asks for. `Sandbox::judge` says whether it leaves the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub enum AccessRequest {
    Privilege(String),
    Capability(String),
    SecurityOption(String),
    Device(String),
    Namespace {
        kind: &'static str,
        mode: String,
    },
    /// By name or ID. Only the engine knows whether it is the host's.
    Network(String),
    NetworkDriver(String),
    Socket,
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// By name. Only the engine knows whether it exists and what backs it.
    Volume {
        name: String,
        writable: bool,
    },
    VolumeBacking {
        driver: String,
        options: BTreeMap<String, String>,
    },
    VolumesFrom(String),
    Read(PathBuf),
    /// A file of `NAME=value` lines, in which a bare name copies the caller's variable.
    ReadEnv(PathBuf),
    Write(PathBuf),
    Append(PathBuf),
    /// A build context or cache that is fetched with the caller's credentials.
    Remote(String),
    /// By name. It gets the build's context and secrets, and need not be on the engine.
    Builder(String),
    CallerVariable(String),
    SshAgent,
    Push,
}

/// Where a command runs.
#[derive(Clone, Copy)]
pub struct Sandbox<'a> {
    pub cwd: &'a Path,
    pub roots: &'a Roots,
    pub socket: Option<&'a Path>,
    /// On another machine, no bind is inside a root.
    pub is_this_machine: bool,
    /// The caller has a real shell, in which the variables and the temporary folder are its own.
    pub is_in_shell: bool,
}

impl Sandbox<'_> {
    /// The wants that leave the sandbox, as effects of the command itself.
    pub fn effects(&self, wants: impl IntoIterator<Item = AccessRequest>) -> Vec<Effect> {
        let reaches = wants.into_iter().filter_map(|want| self.check(&want));
        reaches.map(SandboxEscape::effect).collect()
    }

    pub fn check(&self, want: &AccessRequest) -> Option<SandboxEscape> {
        use Access::*;
        let (access, what) = match want {
            AccessRequest::Privilege(what) => (Privileges, format!("gets {what}")),
            AccessRequest::Capability(name) if is_default_capability(name) => return None,
            AccessRequest::Capability(name) => (Privileges, format!("gets capability {name}")),
            AccessRequest::SecurityOption(option) if option.starts_with("no-new-privileges") => {
                return None;
            }
            AccessRequest::SecurityOption(option) => (
                Privileges,
                format!("gets security option {}", crate::base::truncate(option, 60)),
            ),
            AccessRequest::Device(device) => (Devices, format!("gets device {device}")),
            AccessRequest::Namespace { kind, mode } => match mode.split_once(':') {
                Some((_, other)) => (
                    Namespaces,
                    format!("shares the {kind} namespace of {other}"),
                ),
                None if mode.eq_ignore_ascii_case("host") => {
                    (Namespaces, format!("shares the host's {kind} namespace"))
                }
                None => return None,
            },
            AccessRequest::Network(mode) => {
                return self.check(&AccessRequest::Namespace {
                    kind: "network",
                    mode: mode.clone(),
                });
            }
            AccessRequest::NetworkDriver(driver)
                if matches!(driver.as_str(), "" | "bridge" | "overlay" | "null" | "nat") =>
            {
                return None;
            }
            AccessRequest::NetworkDriver(driver) => (
                Namespaces,
                format!("joins the host's network through the {driver} driver"),
            ),
            AccessRequest::Socket => (
                DockerSocket,
                "gets the Docker socket, which is root on the host".into(),
            ),
            AccessRequest::Bind { source, writable } if !writable && is_time_zone(source) => {
                return None;
            }
            AccessRequest::Bind { source, writable } => return self.judge_bind(source, *writable),
            AccessRequest::Volume { .. } => return None,
            AccessRequest::VolumeBacking { driver, options } => {
                let device = options.get("device").filter(|_| !is_tmpfs(options));
                match (driver.as_str(), device) {
                    (_, Some(device)) => {
                        let reach =
                            HostPaths.reach(format!("uses a volume that is really {device}"));
                        return self.beside_trash(device.as_ref(), "mounts", Some(reach));
                    }
                    ("" | "local", None) => return None,
                    (driver, None) => (HostPaths, format!("uses a volume of the {driver} driver")),
                }
            }
            AccessRequest::VolumesFrom(other) => {
                (ExistingVolumes, format!("mounts the volumes of {other}"))
            }
            AccessRequest::Read(path) => return self.out_of_hand(path, "reads"),
            AccessRequest::ReadEnv(path) => {
                return self
                    .out_of_hand(path, "reads")
                    .or_else(|| self.judge_env_file(path));
            }
            AccessRequest::Write(path) | AccessRequest::Append(path) => {
                let overwrites = matches!(want, AccessRequest::Write(_));
                return self
                    .out_of_hand(path, "writes")
                    .or_else(|| self.judge_private(path, "writes"))
                    .or_else(|| self.judge_host_setting(path))
                    .or_else(|| self.judge_overwrite(path).filter(|_| overwrites));
            }
            AccessRequest::Remote(address) => (HostPaths, format!("fetches {address}")),
            AccessRequest::Builder(name) => (
                HostPaths,
                format!("sends the build to the builder {name}, which may be on another machine"),
            ),
            AccessRequest::CallerVariable(_) if self.is_in_shell => return None,
            AccessRequest::CallerVariable(name) => (
                Environment,
                format!("copies {name} from dtool's environment"),
            ),
            AccessRequest::SshAgent => (Environment, "uses your SSH agent or keys".into()),
            AccessRequest::Push => (Push, "pushes to a registry".into()),
        };
        Some(SandboxEscape { access, what })
    }

    /// The path as a human should see it: with where it really leads.
    fn shown(&self, path: &Path) -> String {
        let path = self.cwd.join(path);
        match resolve_links(&path) {
            Some(real) if real != normalize_path(&path) => {
                format!("{} (really {})", path.display(), real.display())
            }
            _ => normalize_path(&path).display().to_string(),
        }
    }

    /// The trash holds secrets, and the only copies of data.
    fn judge_trash(&self, path: &Path, verb: &str) -> Option<SandboxEscape> {
        let (access, relation) = match self.roots.meets_trash(&self.cwd.join(path))? {
            Overlap::Inside => (Access::Trash, "is in"),
            Overlap::Around => (Access::HostPaths, "holds"),
        };
        let path = self.shown(path);
        Some(access.reach(format!("{verb} {path}, which {relation} dtool's trash")))
    }

    fn outside(&self, path: &Path, verb: &str) -> Option<SandboxEscape> {
        (!self.roots.contains(&self.cwd.join(path))).then(|| {
            Access::HostPaths.reach(format!("{verb} {}, outside the roots", self.shown(path)))
        })
    }

    /// For a file that the CLI itself reads or writes. A container's mount gets less leave.
    fn out_of_hand(&self, path: &Path, verb: &str) -> Option<SandboxEscape> {
        let is_scratch = self.is_in_shell && self.roots.is_scratch(&self.cwd.join(path));
        let outside = self.outside(path, verb).filter(|_| !is_scratch);
        self.beside_trash(path, verb, outside)
    }

    /// The `other` finding on a path, unless the trash makes a graver one.
    fn beside_trash(
        &self,
        path: &Path,
        verb: &str,
        other: Option<SandboxEscape>,
    ) -> Option<SandboxEscape> {
        match self.judge_trash(path, verb) {
            Some(inside) if inside.access == Access::Trash => Some(inside),
            around => other.or(around),
        }
    }

    fn judge_private(&self, path: &Path, verb: &str) -> Option<SandboxEscape> {
        self.roots.is_private(&self.cwd.join(path)).then(|| {
            Access::HostPaths.reach(format!(
                "{verb} {}, where dtool keeps its policy or approvals",
                self.shown(path)
            ))
        })
    }

    fn judge_host_setting(&self, path: &Path) -> Option<SandboxEscape> {
        let mut below = self.roots.below(&self.cwd.join(path)).into_iter();
        below.any(|it| settings::is_host_setting(&it)).then(|| {
            Access::HostPaths.reach(format!(
                "writes {}, from which git, dtool or an agent client takes its orders",
                self.shown(path)
            ))
        })
    }

    fn judge_bind(&self, source: &Path, writable: bool) -> Option<SandboxEscape> {
        let real = fold_case(&resolve_links(&self.cwd.join(source)).unwrap_or_default());
        let holds_socket = self
            .socket
            .and_then(resolve_links)
            .is_some_and(|socket| fold_case(&socket).starts_with(&real));
        if holds_socket || real.ends_with(fold_case("docker.sock".as_ref())) {
            let what = format!(
                "mounts {} and so the Docker socket, which is root on the host",
                self.shown(source)
            );
            return Some(Access::DockerSocket.reach(what));
        }
        let verb = if writable {
            "mounts writable"
        } else {
            "mounts read-only"
        };
        let text = source.to_string_lossy();
        match self.is_this_machine {
            // Docker Desktop takes these from WSL too, where they would pass for relative.
            true if split_drive(&text).is_some() || text.starts_with('\\') => {
                Some(Access::HostPaths.reach(format!("{verb} {text}, a path of Windows")))
            }
            true => {
                let private = || self.judge_private(source, verb).filter(|_| writable);
                let is_new_scratch =
                    self.is_in_shell && self.roots.is_new_scratch(&self.cwd.join(source));
                let outside = self.outside(source, verb).filter(|_| !is_new_scratch);
                self.beside_trash(source, verb, outside.or_else(private))
            }
            false => Some(
                Access::HostPaths.reach(format!("{verb} {} of the remote host", source.display())),
            ),
        }
    }

    fn judge_env_file(&self, path: &Path) -> Option<SandboxEscape> {
        // A file that can't be read here can't be read by docker either.
        let text = match crate::base::read_file(&self.cwd.join(path)) {
            Ok(text) => text,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return None,
            Err(error) => {
                return self.check(&AccessRequest::CallerVariable(format!(
                    "whatever {} names ({error})",
                    path.display()
                )));
            }
        };
        let bare = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.contains('='));
        let names: Vec<_> = bare
            .filter(|name| !name.contains('\0') && std::env::var_os(name).is_some())
            .collect();
        (!names.is_empty()).then(|| self.check(&AccessRequest::CallerVariable(names.join(", "))))?
    }

    fn judge_overwrite(&self, path: &Path) -> Option<SandboxEscape> {
        let full = self.cwd.join(path);
        // What lands in a root itself could be any of its settings.
        let is_root = self.roots.below(&full).contains(&PathBuf::new());
        let is_empty_folder = !is_root
            && full
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none());
        (full.symlink_metadata().is_ok() && !is_empty_folder)
            .then(|| Access::Overwrite.reach(format!("overwrites {}", self.shown(path))))
    }
}

fn is_default_capability(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut defaults = DEFAULT_CAPABILITIES.split_whitespace();
    defaults.any(|default| default == name.strip_prefix("CAP_").unwrap_or(&name))
}

fn is_time_zone(source: &Path) -> bool {
    normalize_path(source) == source && TIME_ZONE.iter().any(|zone| source.starts_with(zone))
}

fn is_tmpfs(options: &BTreeMap<String, String>) -> bool {
    let is = |key: &str| options.get(key).is_some_and(|value| value == "tmpfs");
    is("type") && is("device") && !options.get("o").is_some_and(|flags| flags.contains("bind"))
}

/// `SOURCE:TARGET[:OPTIONS]`, as in `-v` and a stored container's binds. A lone target is an anonymous volume.
pub fn volume_request(spec: &str) -> Option<AccessRequest> {
    let has_drive = split_drive(spec).is_some_and(|(_, rest)| rest.contains(":/"));
    let (end, _) = spec.match_indices(':').nth(has_drive.into())?;
    let (source, rest) = (spec.get(..end)?, spec.get(end + 1..)?);
    let options = rest.split_once(':').map_or("", |(_, options)| options);
    let writable = !options.split(',').any(|option| option == "ro");
    let is_name = source.len() > 1 && !source.starts_with('.') && !source.contains(['/', '\\']);
    Some(if is_name {
        AccessRequest::Volume {
            name: source.into(),
            writable,
        }
    } else {
        AccessRequest::Bind {
            source: source.into(),
            writable,
        }
    })
}

/// A build context: a folder, or an address.
pub fn context_request(context: &str) -> Option<AccessRequest> {
    if let Some(folder) = context.strip_prefix("oci-layout://") {
        Some(AccessRequest::Read(folder.into()))
    } else if ["docker-image://", "service:", "target:"]
        .iter()
        .any(|scheme| context.starts_with(scheme))
    {
        None
    } else if context.contains("://")
        || context.starts_with("git@")
        || context.starts_with("github.com/")
    {
        Some(AccessRequest::Remote(context.into()))
    } else {
        Some(AccessRequest::Read(context.into()))
    }
}

/// The fields of a value such as `type=bind,"src=/a,b"`, with keys in lower case, as docker reads them.
pub fn csv_fields(value: &str) -> Vec<(String, String)> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(value.trim().as_bytes());
    let record = reader
        .records()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    let split = |field: &str| {
        let (key, value) = field.split_once('=').unwrap_or((field, ""));
        (key.trim().to_lowercase(), value.to_owned())
    };
    record.iter().map(split).collect()
}

pub fn csv_field<'a>(fields: &'a [(String, String)], keys: &[&str]) -> Option<&'a str> {
    fields
        .iter()
        .rfind(|(key, _)| keys.contains(&key.as_str()))
        .map(|(_, value)| value.as_str())
}

pub fn cache_from_request(value: &str) -> Option<AccessRequest> {
    let fields = csv_fields(value);
    match csv_field(&fields, &["type"]) {
        None | Some("registry") => None,
        Some("local") => Some(AccessRequest::Read(csv_field(&fields, &["src"])?.into())),
        Some(_) => Some(AccessRequest::Remote(value.into())),
    }
}

pub fn cache_to_request(value: &str) -> Option<AccessRequest> {
    let fields = csv_fields(value);
    match csv_field(&fields, &["type"]) {
        Some("inline") => None,
        Some("local") => Some(AccessRequest::Write(csv_field(&fields, &["dest"])?.into())),
        _ => Some(AccessRequest::Push),
    }
}

/// The `key=value` options of a volume.
pub fn driver_options<'a>(given: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    given
        .filter_map(|option| option.split_once('='))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}
