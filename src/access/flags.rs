//! What a command line wants from the host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Want, cache_from_want, cache_to_want, context_want, field, fields, volume_want};
use crate::syntax::{Invocation, Route, go_bool};

pub fn command_wants(command: &Invocation, cwd: &Path) -> Vec<Want> {
    let flags = &command.flags;
    let mut wants: Vec<Want> = command
        .compose
        .texts()
        .filter_map(compose_source_want)
        .collect();
    match command.route() {
        Route::Run | Route::ComposeRun | Route::Exec => {
            wants.extend(
                flags
                    .has("privileged")
                    .then(|| Want::Privilege("all privileges".into())),
            );
            wants.extend(flags.has("use-api-socket").then_some(Want::Socket));
            wants.extend(flags.texts().flat_map(container_wants));
        }
        Route::Build => {
            wants.extend(flags.has("push").then_some(Want::Push));
            wants.extend(flags.texts().flat_map(build_wants));
            if !command.verb.is_compose() {
                let context = context_want(command.operand(0));
                if let (Some(Want::Read(folder)), false) = (&context, flags.has("file")) {
                    wants.push(Want::Read(folder.join("Dockerfile")));
                }
                wants.splice(0..0, context);
            }
        }
        Route::Push => wants.push(Want::Push),
        Route::Make => {
            let driver = flags.value("driver").unwrap_or_default().to_owned();
            wants.push(match command.verb.name() {
                "volume create" => Want::VolumeBacking {
                    driver,
                    options: options(flags.values("opt")),
                },
                _ => Want::NetworkDriver(driver),
            });
        }
        Route::Adjust if command.verb.name() == "network connect" => {
            wants.push(Want::Network(command.operand(0).into()))
        }
        Route::Copy => wants.extend(Copy::of(command).map(|copy| copy.want(cwd))),
        Route::ComposeConfig => {
            wants.extend(flags.value("output").map(|file| Want::Write(file.into())));
            wants.extend(
                flags
                    .has("environment")
                    .then(|| Want::CallerVariable("every variable".into())),
            );
        }
        _ => {}
    }
    wants
}

fn compose_source_want((flag, value): (&str, &str)) -> Option<Want> {
    match flag {
        "file" => context_want(value),
        "env-file" | "project-directory" => Some(Want::Read(value.into())),
        _ => None,
    }
}

fn container_wants((flag, value): (&'static str, &str)) -> Vec<Want> {
    let want = match flag {
        "cap-add" => Want::Capability(value.into()),
        "runtime" | "cgroup-parent" | "annotation" => Want::Privilege(format!("{flag} {value}")),
        "security-opt" => Want::SecurityOption(value.into()),
        "device" | "device-cgroup-rule" => Want::Device(value.into()),
        "gpus" => Want::Device(format!("GPU {value}")),
        "pid" | "ipc" | "uts" | "userns" | "cgroupns" => Want::Namespace {
            kind: flag,
            mode: value.into(),
        },
        "network" if value.contains('=') => Want::Network(
            field(&fields(value), &["name"])
                .unwrap_or(value)
                .trim()
                .to_lowercase(),
        ),
        "network" => Want::Network(value.into()),
        "volume" => return Vec::from_iter(volume_want(value)),
        "mount" => return mount_wants(value),
        "volume-driver" => Want::VolumeBacking {
            driver: value.into(),
            options: BTreeMap::new(),
        },
        "volumes-from" => Want::VolumesFrom(value.into()),
        "env" if !value.contains('=') => Want::CallerVariable(value.into()),
        "env-file" | "env-from-file" => Want::ReadEnv(value.into()),
        "label-file" => Want::Read(value.into()),
        "cidfile" => Want::Write(value.into()),
        _ => return Vec::new(),
    };
    vec![want]
}

fn mount_wants(value: &str) -> Vec<Want> {
    let fields = fields(value);
    let source = field(&fields, &["source", "src"]).unwrap_or_default();
    let writable = !field(&fields, &["readonly", "ro"])
        .is_some_and(|value| value.is_empty() || go_bool(value) == Some(true));
    match field(&fields, &["type"])
        .unwrap_or("volume")
        .to_lowercase()
        .as_str()
    {
        "tmpfs" | "image" => Vec::new(),
        "volume" => {
            let driver = field(&fields, &["volume-driver"])
                .unwrap_or_default()
                .to_owned();
            let given = fields
                .iter()
                .filter(|(key, _)| key == "volume-opt")
                .map(|(_, option)| option.as_str());
            let named = (!source.is_empty()).then(|| Want::Volume {
                name: source.into(),
                writable,
            });
            [Want::VolumeBacking {
                driver,
                options: options(given),
            }]
            .into_iter()
            .chain(named)
            .collect()
        }
        _ => vec![Want::Bind {
            source: source.into(),
            writable,
        }],
    }
}

fn options<'a>(given: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    given
        .filter_map(|option| option.split_once('='))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

fn build_wants((flag, value): (&str, &str)) -> Vec<Want> {
    let want = match flag {
        "file" => context_want(value),
        "build-context" => {
            context_want(value.split_once('=').map_or(value, |(_, context)| context))
        }
        "build-arg" if !value.contains('=') => Some(Want::CallerVariable(value.into())),
        "secret" => Some(secret_want(value)),
        "ssh" => Some(Want::SshAgent),
        "allow" | "cgroup-parent" => Some(Want::Privilege(format!("{flag} {value}"))),
        "network" => Some(Want::Network(value.into())),
        "cache-from" => cache_from_want(value),
        "cache-to" => cache_to_want(value),
        "iidfile" | "metadata-file" => Some(Want::Write(value.into())),
        "output" => return output_wants(value),
        _ => None,
    };
    Vec::from_iter(want)
}

fn secret_want(value: &str) -> Want {
    let fields = fields(value);
    let is_variable =
        field(&fields, &["type"]) == Some("env") || field(&fields, &["env"]).is_some();
    match field(&fields, &["src", "source"]) {
        Some(file) if !is_variable => Want::Read(file.into()),
        _ => Want::CallerVariable(
            field(&fields, &["env", "src", "source"])
                .or(field(&fields, &["id"]))
                .unwrap_or(value)
                .into(),
        ),
    }
}

fn output_wants(value: &str) -> Vec<Want> {
    let fields = fields(value);
    let Some(kind) = field(&fields, &["type"]) else {
        return vec![Want::Write(value.into())];
    };
    let pushes = kind == "registry"
        || fields
            .iter()
            .any(|(key, value)| key.starts_with("push") && go_bool(value) != Some(false));
    let file = field(&fields, &["dest"]).map(|file| Want::Write(file.into()));
    pushes
        .then_some(Want::Push)
        .into_iter()
        .chain(file)
        .collect()
}

/// The two ends of a `docker cp`.
#[derive(Clone, Copy, Debug)]
pub struct Copy<'a> {
    pub container: &'a str,
    pub inside: &'a str,
    pub local: &'a str,
    pub into_container: bool,
}

impl<'a> Copy<'a> {
    /// `None` unless exactly one end is a container, which docker insists on.
    pub fn of(command: &'a Invocation) -> Option<Self> {
        let in_container = |end: &'a str| {
            let parts = end.split_once(':').filter(|(name, _)| !name.is_empty());
            parts.filter(|_| !end.starts_with('.') && !Path::new(end).is_absolute())
        };
        let (from, to) = (command.operand(0), command.operand(1));
        match (in_container(from), in_container(to)) {
            (Some((container, inside)), None) => Some(Self {
                container,
                inside,
                local: to,
                into_container: false,
            }),
            (None, Some((container, inside))) => Some(Self {
                container,
                inside,
                local: from,
                into_container: true,
            }),
            _ => None,
        }
    }

    /// What is written: a folder receives the source under its own name, unless that ends in `/.`.
    pub fn landing(source: &str, destination: &Path, is_folder: bool) -> PathBuf {
        match Path::new(source).file_name() {
            Some(name) if is_folder && !source.trim_end_matches('/').ends_with("/.") => {
                destination.join(name)
            }
            _ => destination.to_owned(),
        }
    }

    pub fn landing_on_host(&self, cwd: &Path) -> PathBuf {
        let local = cwd.join(self.local);
        Self::landing(self.inside, &local, local.is_dir())
    }

    fn want(&self, cwd: &Path) -> Want {
        if self.into_container {
            Want::Read(cwd.join(self.local))
        } else {
            Want::Write(self.landing_on_host(cwd))
        }
    }
}
