//! The short and long forms of IDs and image names.

use crate::base::byte_prefix;

const ID_LENGTH: usize = 64;
const SHORT_ID_LENGTH: usize = 12;

/// Returns an ID as docker shows it: its first 12 digits, without `sha256:`.
pub fn short_id(id: &str) -> &str {
    byte_prefix(id.trim_start_matches("sha256:"), SHORT_ID_LENGTH)
}

/// Whether a name is 64 hex digits, like an ID or the name of an anonymous volume.
pub fn is_generated_name(name: &str) -> bool {
    name.len() == ID_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Shortens `name` if it is really an ID, and otherwise returns it unchanged.
///
/// Do not use this for a volume. Docker accepts no prefix of a volume's name, and `-v` would create
/// a new volume with the short name.
pub fn short_name(name: &str) -> &str {
    if is_generated_name(name.trim_start_matches("sha256:")) {
        short_id(name)
    } else {
        name
    }
}

/// Returns an image's tags or digests, without the `<none>:<none>` that older engines list.
pub fn tagged_names(names: &[String]) -> impl Iterator<Item = &str> {
    names
        .iter()
        .map(String::as_str)
        .filter(|name| !name.starts_with("<none>"))
}

/// Adds the default registry and namespace to an image name: `nginx` is `docker.io/library/nginx`.
pub fn qualified_name(name: &str) -> String {
    match name.split_once('/') {
        Some(("docker.io", rest)) if !rest.contains('/') => qualified_name(rest),
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => name.into(),
        Some(_) => format!("docker.io/{name}"),
        None => format!("docker.io/library/{name}"),
    }
}

/// Returns the one form that all spellings of a tag share: `nginx` is `docker.io/library/nginx:latest`.
pub fn full_tag(name: &str) -> String {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    if last_part.contains(':') {
        qualified_name(name)
    } else {
        format!("{}:latest", qualified_name(name))
    }
}
