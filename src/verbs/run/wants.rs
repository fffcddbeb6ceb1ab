//! What the flags of a container's command want from the host.

use std::collections::BTreeMap;

use crate::effect::{Want, field, fields, options, volume_want};
use crate::syntax::{Flag, Invocation, go_bool};

pub fn wants(command: &Invocation) -> Vec<Want> {
    let flags = &command.flags;
    let privileged = flags
        .has(Flag::Privileged)
        .then(|| Want::Privilege("all privileges".into()));
    let socket = flags.has(Flag::UseApiSocket).then_some(Want::Socket);
    let others = flags.texts().flat_map(container_wants);
    privileged.into_iter().chain(socket).chain(others).collect()
}

fn container_wants((flag, value): (Flag, &str)) -> Vec<Want> {
    let want = match flag {
        Flag::CapAdd => Want::Capability(value.into()),
        Flag::Runtime | Flag::CgroupParent | Flag::Annotation => {
            Want::Privilege(format!("{flag} {value}"))
        }
        Flag::SecurityOpt => Want::SecurityOption(value.into()),
        Flag::Device | Flag::DeviceCgroupRule => Want::Device(value.into()),
        Flag::Gpus => Want::Device(format!("GPU {value}")),
        Flag::Pid | Flag::Ipc | Flag::Uts | Flag::Userns | Flag::Cgroupns => Want::Namespace {
            kind: flag.into(),
            mode: value.into(),
        },
        Flag::Network if value.contains('=') => Want::Network(
            field(&fields(value), &["name"])
                .unwrap_or(value)
                .trim()
                .to_lowercase(),
        ),
        Flag::Network => Want::Network(value.into()),
        Flag::Volume => return Vec::from_iter(volume_want(value)),
        Flag::Mount => return mount_wants(value),
        Flag::VolumeDriver => Want::VolumeBacking {
            driver: value.into(),
            options: BTreeMap::new(),
        },
        Flag::VolumesFrom => Want::VolumesFrom(value.into()),
        Flag::Env if !value.contains('=') => Want::CallerVariable(value.into()),
        Flag::EnvFile | Flag::EnvFromFile => Want::ReadEnv(value.into()),
        Flag::LabelFile => Want::Read(value.into()),
        Flag::Cidfile => Want::Write(value.into()),
        _ => return Vec::new(),
    };
    vec![want]
}

pub fn mount_wants(value: &str) -> Vec<Want> {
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
