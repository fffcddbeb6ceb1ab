//! What a container or a build asks of the host, and the parsers that several sources of requests share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CallerVariables, Privilege};
use crate::base::split_drive;

/// Something that a container or a build asks for. `Sandbox::judge` says whether it leaves the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub enum AccessRequest {
    Privilege(Privilege),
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
    CallerVariable(CallerVariables),
    SshAgent,
    Push,
}

impl AccessRequest {
    /// A request for variables of dtool's own environment, by their names.
    pub fn caller_variable(names: impl Into<String>) -> Self {
        Self::CallerVariable(CallerVariables::Named(names.into()))
    }

    /// A request for the privilege that a flag or a compose key gives.
    pub fn privileged_setting(name: impl ToString, value: impl Into<String>) -> Self {
        Self::Privilege(Privilege::Setting {
            name: name.to_string(),
            value: value.into(),
        })
    }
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
