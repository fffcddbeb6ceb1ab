//! What a container or a build asks of the host, and the parsers that several sources of requests share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CallerVariables, Privilege};
use crate::base::split_drive;

/// Something that a container or a build asks for.
/// [`Sandbox::check`](super::Sandbox::check) says whether it leaves the sandbox.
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
    /// Joins the network with this name or ID. Only the engine knows whether it is the host's.
    Network(String),
    NetworkDriver(String),
    /// Gets the engine's API socket, as with `--use-api-socket`.
    Socket,
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// Mounts a named volume. Only the engine knows whether it exists and where its data is.
    Volume {
        name: String,
        writable: bool,
    },
    /// Creates a volume with this driver and these options, which may point at a host path.
    VolumeBacking {
        driver: String,
        options: BTreeMap<String, String>,
    },
    VolumesFrom(String),
    Read(PathBuf),
    /// Reads a file of `NAME=value` lines, in which a bare name copies the caller's variable.
    ReadEnv(PathBuf),
    Write(PathBuf),
    Append(PathBuf),
    /// A build context or cache that is fetched with the caller's credentials.
    Remote(String),
    /// Uses the builder with this name. It gets the build's context and secrets, and may be on another machine.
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

/// Parses `SOURCE:TARGET[:OPTIONS]`, as in `-v` and in a container's `HostConfig.Binds`.
///
/// Returns `None` for a target alone, which is an anonymous volume.
pub fn volume_request(spec: &str) -> Option<AccessRequest> {
    // The colon of a Windows drive, as in `C:\data:/data`, is part of the source.
    let has_drive = split_drive(spec).is_some_and(|(_, rest)| rest.contains(":/"));
    let colons_in_source = usize::from(has_drive);
    let (separator, _) = spec.match_indices(':').nth(colons_in_source)?;
    let source = spec.get(..separator)?;
    let target_and_options = spec.get(separator + 1..)?;

    let (_target, options) = target_and_options.split_once(':').unwrap_or_default();
    let writable = !options.split(',').any(|option| option == "ro");

    let is_name = source.len() > 1 && !source.starts_with('.') && !source.contains(['/', '\\']);
    let request = if is_name {
        AccessRequest::Volume {
            name: source.into(),
            writable,
        }
    } else {
        AccessRequest::Bind {
            source: source.into(),
            writable,
        }
    };
    Some(request)
}

/// Parses a build context, which is a directory or a URL.
///
/// Returns `None` for an image, a service or a build target, which need nothing from the host.
pub fn context_request(context: &str) -> Option<AccessRequest> {
    if let Some(dir) = context.strip_prefix("oci-layout://") {
        return Some(AccessRequest::Read(dir.into()));
    }

    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| context.starts_with(prefix));
    if starts_with_any(&["docker-image://", "service:", "target:"]) {
        None
    } else if context.contains("://") || starts_with_any(&["git@", "github.com/"]) {
        Some(AccessRequest::Remote(context.into()))
    } else {
        Some(AccessRequest::Read(context.into()))
    }
}

/// Splits a flag value such as `type=bind,"src=/a,b"` into keys and values, as docker does. The keys
/// are returned in lower case.
pub fn csv_fields(value: &str) -> Vec<(String, String)> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(value.trim().as_bytes());
    let Some(Ok(record)) = reader.records().next() else {
        return Vec::new();
    };

    let split_field = |field: &str| {
        let (key, value) = field.split_once('=').unwrap_or((field, ""));
        (key.trim().to_lowercase(), value.to_owned())
    };
    record.iter().map(split_field).collect()
}

/// Returns the value of the last field that has one of these keys.
pub fn csv_field<'a>(fields: &'a [(String, String)], keys: &[&str]) -> Option<&'a str> {
    fields
        .iter()
        .rfind(|(key, _)| keys.contains(&key.as_str()))
        .map(|(_, value)| value.as_str())
}

/// Parses a value of `--cache-from`. Returns `None` for a cache in a registry.
pub fn cache_from_request(value: &str) -> Option<AccessRequest> {
    let fields = csv_fields(value);
    match csv_field(&fields, &["type"]) {
        None | Some("registry") => None,
        Some("local") => Some(AccessRequest::Read(csv_field(&fields, &["src"])?.into())),
        Some(_) => Some(AccessRequest::Remote(value.into())),
    }
}

/// Parses a value of `--cache-to`. Returns `None` for a cache that is stored in the image itself.
pub fn cache_to_request(value: &str) -> Option<AccessRequest> {
    let fields = csv_fields(value);
    match csv_field(&fields, &["type"]) {
        Some("inline") => None,
        Some("local") => Some(AccessRequest::Write(csv_field(&fields, &["dest"])?.into())),
        _ => Some(AccessRequest::Push),
    }
}

/// Parses the `key=value` options of a volume driver. An option without `=` is ignored.
pub fn driver_options<'a>(options: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    options
        .filter_map(|option| option.split_once('='))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}
