//! The flags of a parsed command: how to query them, change them, and turn them back into arguments.

/// The flags that dtool acts on. All others in the table are only passed on to docker.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Flag {
    AbortOnContainerExit, AbortOnContainerFailure, All, AllTags, Allow, AlwaysRecreateDeps, Annotation, Ansi, Attach,
    AttachDependencies, Build, BuildArg, BuildContext, CacheFrom, CacheTo, Call, CapAdd, CgroupParent, Cgroupns,
    Check, Cidfile, Detach, Details, Device, DeviceCgroupRule, Digests, Driver, Entrypoint, Env, EnvFile, EnvFromFile,
    Environment, ExitCodeFrom, File, Filter, Follow, Force, ForceRecreate, Format, Gpus, Hash, Help, Iidfile,
    IncludeDeps, Index, Input, Interactive, Ipc, LabelFile, Last, Latest, MetadataFile, Mount, Name, Network, NoAttach,
    NoBuild, NoDeps, NoEnvResolution, NoInterpolate, NoLogPrefix, NoNormalize, NoPathResolution, NoPrune, NoRecreate,
    NoStart, NoStream, Opt, Output, Pid, Pretty, Privileged, Profile, Progress, ProjectDirectory, ProjectName, Pull,
    Push, Quiet, Raw, RemoveOrphans, RenewAnonVolumes, Rmi, Runtime, Scale, Secret, SecurityOpt, Services, Signal,
    Since, Size, Ssh, Status, Stop, Tag, Tail, Timeout, Timestamps, Tree, Tty, Type, Until, UseApiSocket, Userns, Uts,
    Variables, Volume, VolumeDriver, Volumes, VolumesFrom, Wait, WithDependencies, Yes,
    Workdir, Config, Context, Debug, Host, LogLevel, Tls, Tlscacert, Tlscert, Tlskey, Tlsverify, Version,
    AllResources, Bootstrap, Builder, DownProject, DryRun, KeepStorage, Link, MaxUsedSpace, MinFreeSpace, Platform, Print,
    ReservedSpace, Watch, Auto, Project, Session,
    #[strum(serialize = "no-TTY")]
    NoTty,
}

/// A command's flags, in the order in which they were given. A flag may occur more than once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    /// The canonical long name. It is empty for a flag that is not in the table.
    name: &'static str,
    value: FlagValue,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum FlagValue {
    Switch(bool),
    Text(String),
    /// A flag that is not in the table, as it was typed, with its dashes and any value.
    Unknown(String),
}

impl Entry {
    fn is_on(&self) -> bool {
        self.value != FlagValue::Switch(false)
    }
}

impl Flags {
    /// Whether a flag with a value was given, or the last occurrence of a switch turns it on.
    pub fn has(&self, flag: Flag) -> bool {
        self.has_named(flag.into())
    }

    pub fn has_any(&self, flags: &[Flag]) -> bool {
        flags.iter().any(|flag| self.has(*flag))
    }

    /// Like [`Self::has`], for a name that was checked against the table, such as one in a policy.
    pub fn has_named(&self, name: &str) -> bool {
        let last = self.entries.iter().rfind(|entry| entry.name == name);
        last.is_some_and(Entry::is_on)
    }

    /// Returns, for each occurrence of a switch, whether it turns the switch on.
    pub(super) fn switch_values(&self, flag: Flag) -> impl Iterator<Item = bool> {
        let name: &str = flag.into();
        self.entries
            .iter()
            .filter(move |entry| entry.name == name)
            .map(Entry::is_on)
    }

    pub fn values(&self, flag: Flag) -> impl Iterator<Item = &str> {
        self.with_values()
            .filter(move |(given, _)| *given == flag)
            .map(|(_, text)| text)
    }

    /// Returns the flag's last value.
    pub fn value(&self, flag: Flag) -> Option<&str> {
        self.values(flag).last()
    }

    /// Returns each [`Flag`] that has a value, with that value.
    pub fn with_values(&self) -> impl Iterator<Item = (Flag, &str)> {
        self.entries.iter().filter_map(|entry| match &entry.value {
            FlagValue::Text(text) => Some((entry.name.parse().ok()?, text.as_str())),
            _ => None,
        })
    }

    pub fn with_values_mut(&mut self) -> impl Iterator<Item = (Flag, &mut String)> {
        self.entries
            .iter_mut()
            .filter_map(|entry| match &mut entry.value {
                FlagValue::Text(text) => Some((entry.name.parse().ok()?, text)),
                _ => None,
            })
    }

    /// Returns the flags that are not in the table, with their dashes and without `=value`.
    pub(super) fn unknown_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|entry| match &entry.value {
            FlagValue::Unknown(typed) => typed.split('=').next(),
            _ => None,
        })
    }

    /// Returns a copy with only the flags that are in the table.
    pub fn without_unknown(&self) -> Self {
        let known = self.entries.iter().filter(|entry| !entry.name.is_empty());
        Self {
            entries: known.cloned().collect(),
        }
    }

    /// Returns the flags as arguments. Each is one word, so that no value can be taken for a flag
    /// or an operand.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.entries
            .iter()
            .map(|Entry { name, value }| match value {
                FlagValue::Switch(true) => format!("--{name}"),
                FlagValue::Switch(false) => format!("--{name}=false"),
                FlagValue::Text(text) => format!("--{name}={text}"),
                FlagValue::Unknown(typed) => typed.clone(),
            })
    }

    pub(super) fn push(&mut self, name: &'static str, value: FlagValue) {
        self.entries.push(Entry { name, value });
    }

    pub(super) fn push_unknown(&mut self, typed: String) {
        self.push("", FlagValue::Unknown(typed));
    }

    pub fn remove(&mut self, flags: &[Flag]) {
        let names: Vec<&str> = flags.iter().map(<&str>::from).collect();
        self.entries.retain(|entry| !names.contains(&entry.name));
    }

    /// Turns a switch on, replacing any earlier occurrences.
    pub fn switch(&mut self, flag: Flag) {
        self.remove(&[flag]);
        self.push(flag.into(), FlagValue::Switch(true));
    }

    /// Replaces the flag's values with one value.
    pub fn set(&mut self, flag: Flag, value: impl Into<String>) {
        self.set_all(flag, [value]);
    }

    /// Replaces the flag's values.
    pub fn set_all(&mut self, flag: Flag, values: impl IntoIterator<Item = impl Into<String>>) {
        self.remove(&[flag]);
        for value in values {
            self.push(flag.into(), FlagValue::Text(value.into()));
        }
    }
}
