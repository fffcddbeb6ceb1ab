//! The access requests of `docker run` and of the other commands that take its flags.

use std::collections::BTreeMap;

use crate::effect::{
    AccessRequest, Privilege, csv_field, csv_fields, driver_options, volume_request,
};
use crate::syntax::{Flag, Invocation, go_bool};

/// Returns the requests in the flags of a command that creates a container or runs a program in one.
pub fn run_requests(command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    let mut requests = Vec::new();
    if flags.has(Flag::Privileged) {
        requests.push(AccessRequest::Privilege(Privilege::All));
    }
    if flags.has(Flag::UseApiSocket) {
        requests.push(AccessRequest::Socket);
    }
    for (flag, value) in flags.with_values() {
        match flag {
            Flag::Mount => requests.extend(mount_requests(value)),
            _ => requests.extend(flag_request(flag, value)),
        }
    }
    requests
}

fn flag_request(flag: Flag, value: &str) -> Option<AccessRequest> {
    let request = match flag {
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
        Flag::Network => AccessRequest::Network(network_name(value)),
        Flag::Volume => volume_request(value)?,
        Flag::VolumeDriver => AccessRequest::VolumeBacking {
            driver: value.into(),
            options: BTreeMap::new(),
        },
        Flag::VolumesFrom => AccessRequest::VolumesFrom(value.into()),
        // A name without a value copies the caller's variable.
        Flag::Env if !value.contains('=') => AccessRequest::caller_variable(value),
        Flag::EnvFile | Flag::EnvFromFile => AccessRequest::ReadEnv(value.into()),
        Flag::LabelFile => AccessRequest::Read(value.into()),
        Flag::Cidfile => AccessRequest::Write(value.into()),
        _ => return None,
    };
    Some(request)
}

/// Parses a value of `--network`, which is a plain name or a list such as `name=back,alias=db`.
fn network_name(value: &str) -> String {
    if !value.contains('=') {
        return value.into();
    }
    let fields = csv_fields(value);
    let name = csv_field(&fields, &["name"]).unwrap_or(value);
    name.trim().to_lowercase()
}

/// Returns the requests in one value of `--mount`.
pub fn mount_requests(value: &str) -> Vec<AccessRequest> {
    let fields = csv_fields(value);
    let mount_type = csv_field(&fields, &["type"]).unwrap_or("volume");
    let source = csv_field(&fields, &["source", "src"]).unwrap_or_default();
    let is_read_only = csv_field(&fields, &["readonly", "ro"])
        .is_some_and(|value| value.is_empty() || go_bool(value) == Some(true));

    match mount_type.to_lowercase().as_str() {
        "tmpfs" | "image" => Vec::new(),
        "volume" => {
            let mut requests = vec![volume_driver_request(&fields)];
            if !source.is_empty() {
                requests.push(AccessRequest::Volume {
                    name: source.into(),
                    writable: !is_read_only,
                });
            }
            requests
        }
        _ => vec![AccessRequest::Bind {
            source: source.into(),
            writable: !is_read_only,
        }],
    }
}

fn volume_driver_request(mount_fields: &[(String, String)]) -> AccessRequest {
    let driver = csv_field(mount_fields, &["volume-driver"]).unwrap_or_default();
    let options = mount_fields
        .iter()
        .filter(|(key, _)| key == "volume-opt")
        .map(|(_, option)| option.as_str());
    AccessRequest::VolumeBacking {
        driver: driver.into(),
        options: driver_options(options),
    }
}
