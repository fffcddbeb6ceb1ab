//! What the flags of a container's command want from the host.

use std::collections::BTreeMap;

use crate::effect::{
    AccessRequest, Privilege, csv_field, csv_fields, driver_options, volume_request,
};
use crate::syntax::{Flag, Invocation, go_bool};

pub fn run_requests(command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    let privileged = flags
        .has(Flag::Privileged)
        .then_some(AccessRequest::Privilege(Privilege::All));
    let socket = flags
        .has(Flag::UseApiSocket)
        .then_some(AccessRequest::Socket);
    let others = flags.texts().flat_map(container_wants);
    privileged.into_iter().chain(socket).chain(others).collect()
}

fn container_wants((flag, value): (Flag, &str)) -> Vec<AccessRequest> {
    let want = match flag {
        Flag::CapAdd => AccessRequest::Capability(value.into()),
        Flag::Runtime | Flag::CgroupParent | Flag::Annotation => {
            AccessRequest::privileged_setting(flag, value)
        }
        Flag::SecurityOpt => AccessRequest::SecurityOption(value.into()),
        Flag::Device | Flag::DeviceCgroupRule => AccessRequest::Device(value.into()),
        Flag::Gpus => AccessRequest::Device(format!("GPU {value}")),
        Flag::Pid | Flag::Ipc | Flag::Uts | Flag::Userns | Flag::Cgroupns => {
            AccessRequest::Namespace {
                kind: flag.into(),
                mode: value.into(),
            }
        }
        Flag::Network if value.contains('=') => AccessRequest::Network(
            csv_field(&csv_fields(value), &["name"])
                .unwrap_or(value)
                .trim()
                .to_lowercase(),
        ),
        Flag::Network => AccessRequest::Network(value.into()),
        Flag::Volume => return Vec::from_iter(volume_request(value)),
        Flag::Mount => return mount_wants(value),
        Flag::VolumeDriver => AccessRequest::VolumeBacking {
            driver: value.into(),
            options: BTreeMap::new(),
        },
        Flag::VolumesFrom => AccessRequest::VolumesFrom(value.into()),
        Flag::Env if !value.contains('=') => AccessRequest::caller_variable(value),
        Flag::EnvFile | Flag::EnvFromFile => AccessRequest::ReadEnv(value.into()),
        Flag::LabelFile => AccessRequest::Read(value.into()),
        Flag::Cidfile => AccessRequest::Write(value.into()),
        _ => return Vec::new(),
    };
    vec![want]
}

pub fn mount_wants(value: &str) -> Vec<AccessRequest> {
    let fields = csv_fields(value);
    let source = csv_field(&fields, &["source", "src"]).unwrap_or_default();
    let writable = !csv_field(&fields, &["readonly", "ro"])
        .is_some_and(|value| value.is_empty() || go_bool(value) == Some(true));
    match csv_field(&fields, &["type"])
        .unwrap_or("volume")
        .to_lowercase()
        .as_str()
    {
        "tmpfs" | "image" => Vec::new(),
        "volume" => {
            let driver = csv_field(&fields, &["volume-driver"])
                .unwrap_or_default()
                .to_owned();
            let given = fields
                .iter()
                .filter(|(key, _)| key == "volume-opt")
                .map(|(_, option)| option.as_str());
            let named = (!source.is_empty()).then(|| AccessRequest::Volume {
                name: source.into(),
                writable,
            });
            [AccessRequest::VolumeBacking {
                driver,
                options: driver_options(given),
            }]
            .into_iter()
            .chain(named)
            .collect()
        }
        _ => vec![AccessRequest::Bind {
            source: source.into(),
            writable,
        }],
    }
}
