//! The ways in which a command can leave the sandbox, and how each is described to the user.
//!
//! An escape is data. Approval keys are built from that data, so the wording here can change freely.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of access on which a policy's `[access]` table gives verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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
    /// A policy cannot name this one, so it is always denied.
    #[serde(skip)]
    Trash,
}

/// One way out of the sandbox. It is displayed as a predicate, such as `gets all privileges`.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum SandboxEscape {
    #[strum(to_string = "gets {0}")]
    Privilege(Privilege),
    #[strum(to_string = "gets capability {0}")]
    Capability(String),
    #[strum(to_string = "gets security option {0}")]
    SecurityOption(String),
    #[strum(to_string = "gets device {0}")]
    Device(String),
    #[strum(to_string = "shares the {kind} namespace of {container}")]
    ContainerNamespace {
        kind: &'static str,
        container: String,
    },
    #[strum(to_string = "shares the host's {0} namespace")]
    HostNamespace(&'static str),
    #[strum(to_string = "joins the host's network through the {0} driver")]
    NetworkDriver(String),
    #[strum(to_string = "gets the Docker socket, which is root on the host")]
    DockerSocket,
    #[strum(to_string = "mounts {0} and so the Docker socket, which is root on the host")]
    DockerSocketMount(DisplayPath),
    #[strum(to_string = "{usage} {path}{location}")]
    HostPath {
        usage: PathUsage,
        path: DisplayPath,
        location: PathLocation,
    },
    #[strum(to_string = "overwrites {0}")]
    Overwrite(DisplayPath),
    /// A compose file names a path that dtool cannot resolve.
    #[strum(to_string = "reads {0}, which may be outside the roots")]
    UnresolvedPath(String),
    #[strum(to_string = "fetches {0}")]
    RemoteContext(String),
    #[strum(to_string = "sends the build to the builder {0}, which may be on another machine")]
    OtherBuilder(String),
    #[strum(to_string = "uses a volume that is really {0}")]
    VolumeDevice(String),
    #[strum(to_string = "uses a volume of the {0} driver")]
    VolumeDriver(String),
    #[strum(to_string = "mounts the volumes of {0}")]
    VolumesFrom(String),
    #[strum(to_string = "can change or erase the existing volume {0}")]
    ExistingVolume(String),
    #[strum(to_string = "can change or erase the protected volume {0}")]
    ProtectedVolume(String),
    /// A service mounts a volume that it has not written to before.
    #[strum(
        to_string = "will be able to change or erase the volume {volume}, which {owner}; it runs {program}"
    )]
    NewVolumeWriter {
        volume: String,
        owner: VolumeOwner,
        /// For display. The approval is tied to the writer through its lifetime.
        #[serde(skip)]
        program: String,
    },
    /// A recreated container does not get the volume that it had.
    #[strum(
        to_string = "starts empty at {path}, and its data is left behind in the volume {volume}"
    )]
    StrandedVolume { path: String, volume: String },
    /// Compose acts on containers of a project with the same name in another directory.
    #[strum(to_string = "acts on {0}")]
    ActsOnOtherProject(OtherProject),
    #[strum(to_string = "takes over {0}")]
    TakesOverOtherProject(OtherProject),
    #[strum(to_string = "copies {0} from dtool's environment")]
    CallerVariables(CallerVariables),
    #[strum(to_string = "uses your SSH agent or keys")]
    SshAgent,
    #[strum(to_string = "pushes to a registry")]
    Push,
}

impl SandboxEscape {
    /// Returns the kind of access whose verdict applies to this escape.
    pub fn access(&self) -> Access {
        match self {
            Self::Privilege(_) | Self::Capability(_) | Self::SecurityOption(_) => {
                Access::Privileges
            }
            Self::Device(_) => Access::Devices,
            Self::ContainerNamespace { .. } | Self::HostNamespace(_) | Self::NetworkDriver(_) => {
                Access::Namespaces
            }
            Self::DockerSocket | Self::DockerSocketMount(_) => Access::DockerSocket,
            Self::HostPath {
                location: PathLocation::InTrash,
                ..
            } => Access::Trash,
            Self::HostPath { .. }
            | Self::UnresolvedPath(_)
            | Self::RemoteContext(_)
            | Self::OtherBuilder(_)
            | Self::VolumeDevice(_)
            | Self::VolumeDriver(_) => Access::HostPaths,
            Self::Overwrite(_) => Access::Overwrite,
            Self::VolumesFrom(_)
            | Self::ExistingVolume(_)
            | Self::ProtectedVolume(_)
            | Self::NewVolumeWriter { .. }
            | Self::StrandedVolume { .. }
            | Self::ActsOnOtherProject(_)
            | Self::TakesOverOtherProject(_) => Access::ExistingVolumes,
            Self::CallerVariables(_) | Self::SshAgent => Access::Environment,
            Self::Push => Access::Push,
        }
    }
}

/// A privilege beyond those that every container has.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum Privilege {
    #[strum(to_string = "all privileges")]
    All,
    #[strum(to_string = "all privileges while it builds")]
    AllDuringBuild,
    /// An entitlement of a build, such as `network.host`.
    #[strum(to_string = "{0}")]
    Entitlement(String),
    /// A flag or a compose key, such as `runtime` or `cgroup_parent`.
    #[strum(to_string = "{name} {value}")]
    Setting { name: String, value: String },
    #[strum(to_string = "runtime flags for the model {model}: {flags}")]
    ModelFlags { model: String, flags: String },
    /// A privileged lifecycle hook of a compose service.
    #[strum(to_string = "a {event} hook: {hook}")]
    Hook { event: String, hook: String },
}

/// Variables that a command would copy from dtool's own environment.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum CallerVariables {
    /// One name, or several with commas between them.
    #[strum(to_string = "{0}")]
    Named(String),
    #[strum(to_string = "every variable")]
    All,
    #[strum(to_string = "whatever {file} names ({error})")]
    InUnreadableFile {
        file: String,
        #[serde(skip)]
        error: String,
    },
}

/// A path on the host, with its real location if a symlink leads elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DisplayPath {
    pub path: String,
    pub real_path: Option<String>,
}

impl DisplayPath {
    /// A path that is shown as it was given.
    pub fn verbatim(path: impl fmt::Display) -> Self {
        Self {
            path: path.to_string(),
            real_path: None,
        }
    }
}

impl fmt::Display for DisplayPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.real_path {
            Some(real_path) => write!(f, "{} (really {real_path})", self.path),
            None => write!(f, "{}", self.path),
        }
    }
}

/// What a command does with a path on the host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub enum PathUsage {
    #[strum(to_string = "reads")]
    Read,
    #[strum(to_string = "writes")]
    Write,
    /// As the device of a volume.
    #[strum(to_string = "mounts")]
    Mount,
    #[strum(to_string = "mounts writable")]
    MountWritable,
    #[strum(to_string = "mounts read-only")]
    MountReadOnly,
}

/// Why a path is outside the sandbox. It is displayed right after the path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub enum PathLocation {
    #[strum(to_string = ", outside the roots")]
    OutsideRoots,
    #[strum(to_string = ", which is in dtool's trash")]
    InTrash,
    #[strum(to_string = ", which holds dtool's trash")]
    ContainsTrash,
    #[strum(to_string = ", where dtool keeps its policy or approvals")]
    DtoolFiles,
    #[strum(to_string = ", which configures git, dtool or an agent client")]
    HostSettings,
    #[strum(to_string = ", a Windows path")]
    Windows,
    #[strum(to_string = " of the remote host")]
    RemoteHost,
}

/// Whose data a volume holds, from the view of a service that is about to write to it.
#[derive(Clone, Debug, PartialEq, Serialize, strum::Display)]
pub enum VolumeOwner {
    #[strum(to_string = "holds data")]
    SameProject,
    /// Holds the project's directory.
    #[strum(to_string = "belongs to the project in {0}")]
    OtherProject(String),
    #[strum(to_string = "{0} writes to")]
    Container(String),
    #[strum(to_string = "holds data of no known owner")]
    Unknown,
}

/// A compose project that has the current one's name and lives in another directory.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OtherProject {
    pub name: String,
    pub dir: String,
    pub containers: String,
}

impl fmt::Display for OtherProject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the project {} in {}: {}",
            self.name, self.dir, self.containers
        )
    }
}
