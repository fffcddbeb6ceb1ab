//! Flags, read the way Go's pflag reads them.

use crate::base::suggestion;

/// The flags that dtool acts on. All others in the table are only passed on.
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
    ReservedSpace, Watch,
    #[strum(serialize = "no-TTY")]
    NoTty,
}

/// One entry of a verb's flag list.
#[derive(Clone, Copy, Debug)]
pub struct FlagSpec {
    longs: &'static str,
    pub letter: Option<char>,
    pub takes_value: bool,
}

impl FlagSpec {
    pub(super) fn list(groups: &[&'static str]) -> Vec<Self> {
        let parse = |entry: &'static str| {
            let names = entry.trim_end_matches('=');
            let (longs, letter) = names.split_once(',').unwrap_or((names, ""));
            Self {
                longs,
                letter: letter.chars().next(),
                takes_value: entry.ends_with('='),
            }
        };
        // Last, so that a verb's own -h wins.
        groups
            .iter()
            .chain(&["help,h"])
            .flat_map(|group| group.split_whitespace())
            .map(parse)
            .collect()
    }

    pub fn name(&self) -> &'static str {
        self.longs.split('|').next().unwrap_or_default()
    }

    pub fn is_called(&self, long: &str) -> bool {
        self.longs.split('|').any(|name| name == long)
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Switch(bool),
    Text(String),
    /// A flag that the table lacks, as it was typed.
    Stranger(String),
}

/// Says of a flag that the table lacks whether it takes a value, or `None` to have it refused.
pub(super) type Arity<'a> = dyn FnMut(&str) -> Option<bool> + 'a;

/// Flags under their first long name, in the order given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags(Vec<(&'static str, Value)>);

impl Flags {
    /// Splits `words` into flags and operands. Unless `interspersed`, the first operand ends the flags.
    pub(super) fn parse(
        specs: &[FlagSpec],
        words: &[String],
        interspersed: bool,
        arity: &mut Arity<'_>,
    ) -> Result<(Self, Vec<String>), String> {
        let mut flags = Self::default();
        let mut operands = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) = long
                    .split_once('=')
                    .map_or((long, None), |(name, value)| (name, Some(value)));
                match specs.iter().find(|spec| spec.is_called(name)) {
                    Some(spec) => flags.take(spec, value, &mut words)?,
                    None => {
                        let takes_value = arity(&format!("--{name}")).ok_or_else(|| {
                            let hint = suggestion(name, specs.iter().map(FlagSpec::name))
                                .replace("mean ", "mean --");
                            format!("--{name} is not a flag that dtool knows here{hint}")
                        })?;
                        flags.take_stranger(word, takes_value && value.is_none(), &mut words);
                    }
                }
            } else if let Some(letters) =
                word.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                flags.take_letters(specs, letters, &mut words, arity)?;
            } else {
                operands.push(word.clone());
                if !interspersed {
                    break;
                }
            }
        }
        operands.extend(words.cloned());
        Ok((flags, operands))
    }

    fn take_letters(
        &mut self,
        specs: &[FlagSpec],
        letters: &str,
        words: &mut std::slice::Iter<String>,
        arity: &mut Arity<'_>,
    ) -> Result<(), String> {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next() {
            let rest = letters.as_str();
            let Some(spec) = specs.iter().find(|spec| spec.letter == Some(letter)) else {
                let takes_value = arity(&format!("-{letter}"))
                    .ok_or_else(|| format!("-{letter} is not a flag that dtool knows here"))?;
                if takes_value || rest.starts_with('=') {
                    self.take_stranger(&format!("-{letter}{rest}"), rest.is_empty(), words);
                    break;
                }
                self.take_stranger(&format!("-{letter}"), false, words);
                continue;
            };
            let attached = match rest.strip_prefix('=') {
                Some(value) if !value.is_empty() => Some(value),
                _ => Some(rest).filter(|rest| spec.takes_value && !rest.is_empty()),
            };
            self.take(spec, attached, words)?;
            if attached.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        spec: &FlagSpec,
        attached: Option<&str>,
        words: &mut std::slice::Iter<String>,
    ) -> Result<(), String> {
        let name = spec.name();
        let value = match attached {
            _ if spec.takes_value => {
                let text = attached.or_else(|| words.next().map(String::as_str));
                Value::Text(
                    text.ok_or_else(|| format!("--{name} needs a value"))?
                        .to_owned(),
                )
            }
            None => Value::Switch(true),
            Some(text) => Value::Switch(
                go_bool(text).ok_or_else(|| format!("--{name} takes true or false, not {text}"))?,
            ),
        };
        self.0.push((name, value));
        Ok(())
    }

    fn take_stranger(
        &mut self,
        word: &str,
        takes_next: bool,
        words: &mut std::slice::Iter<String>,
    ) {
        let typed = match takes_next.then(|| words.next()).flatten() {
            Some(value) => format!("{word}={value}"),
            None => word.into(),
        };
        self.0.push(("", Value::Stranger(typed)));
    }

    /// The names of the flags that the table lacks.
    pub fn strangers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(_, value)| match value {
            Value::Stranger(typed) => typed.split('=').next(),
            _ => None,
        })
    }

    /// Without the strangers.
    pub fn known(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(name, _)| !name.is_empty())
                .cloned()
                .collect(),
        )
    }

    /// Whether a switch ends up on, or a flag with a value was given.
    pub fn has(&self, flag: Flag) -> bool {
        self.has_named(flag.into())
    }

    /// Each time that a switch was given, whether it was turned on.
    pub fn settings(&self, flag: Flag) -> impl Iterator<Item = bool> {
        let wanted: &str = flag.into();
        let given = self.0.iter().filter(move |(name, _)| *name == wanted);
        given.map(|(_, value)| *value != Value::Switch(false))
    }

    pub fn has_any(&self, flags: &[Flag]) -> bool {
        flags.iter().any(|flag| self.has(*flag))
    }

    /// For a name that was checked against the table, as those in a policy are.
    pub fn has_named(&self, name: &str) -> bool {
        let last = self.0.iter().rfind(|(given, _)| *given == name);
        last.is_some_and(|(_, value)| *value != Value::Switch(false))
    }

    pub fn values(&self, flag: Flag) -> impl Iterator<Item = &str> {
        let texts = self.texts().filter(move |(given, _)| *given == flag);
        texts.map(|(_, text)| text)
    }

    pub fn value(&self, flag: Flag) -> Option<&str> {
        self.values(flag).last()
    }

    /// Each flag that has a value, with it.
    pub fn texts(&self) -> impl Iterator<Item = (Flag, &str)> {
        self.0.iter().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((name.parse().ok()?, text.as_str())),
            _ => None,
        })
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = (Flag, &mut String)> {
        self.0.iter_mut().filter_map(|(name, value)| match value {
            Value::Text(text) => Some((name.parse().ok()?, text)),
            _ => None,
        })
    }

    pub fn remove(&mut self, flags: &[Flag]) {
        let names = Vec::from_iter(flags.iter().map(<&str>::from));
        self.0.retain(|(name, _)| !names.contains(name));
    }

    pub fn switch(&mut self, flag: Flag) {
        self.remove(&[flag]);
        self.0.push((flag.into(), Value::Switch(true)));
    }

    pub fn set(&mut self, flag: Flag, text: impl Into<String>) {
        self.set_all(flag, [text]);
    }

    pub fn set_all(&mut self, flag: Flag, texts: impl IntoIterator<Item = impl Into<String>>) {
        self.remove(&[flag]);
        let given = |text: String| (flag.into(), Value::Text(text));
        self.0.extend(texts.into_iter().map(Into::into).map(given));
    }

    /// One word per flag, so that no value can be taken for anything else.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, value)| match value {
            Value::Switch(true) => format!("--{name}"),
            Value::Switch(false) => format!("--{name}=false"),
            Value::Text(text) => format!("--{name}={text}"),
            Value::Stranger(typed) => typed.clone(),
        })
    }
}

pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
