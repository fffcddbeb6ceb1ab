//! Translates Docker Desktop's bind mount sources back to the user's own paths.
//!
//! Docker Desktop stores the source of a bind mount as its virtual machine sees it. Only what dtool
//! reads is translated. A restore sends the daemon the paths as it had stored them.

use std::path::Path;

use serde_json::Value;

use crate::base::{Json, sha256, split_drive};

/// Under WSL, this is followed by the distribution's name and the SHA-256 of the path in it.
const WSL_HASHED_PREFIX: &str = "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/";
/// What Docker Desktop mounts in place of the Docker socket.
const PROXIED_SOCKET: &str = "/run/host-services/docker.proxy.sock";

/// Translates the bind mount sources in the JSON of a listed or inspected container.
pub fn translate_bind_sources(container: &mut Value) {
    let wsl_distro = std::env::var("WSL_DISTRO_NAME").ok();
    let label_values = desktop_label_values(container);
    let translate = |stored: &str| {
        let path = host_path(stored, wsl_distro.as_deref(), &label_values)?;
        // If the stored path exists here, this is a plain daemon and the path means just that.
        (!Path::new(stored).exists()).then_some(path)
    };

    for pointer in ["/Mounts", "/HostConfig/Mounts", "/HostConfig/Binds"] {
        let Some(Value::Array(mounts)) = container.pointer_mut(pointer) else {
            continue;
        };
        for mount in mounts {
            if let Value::String(bind) = mount {
                if let Some((source, rest)) = split_bind_source(bind)
                    && let Some(path) = translate(source)
                    && !path.contains(':')
                {
                    *bind = path + rest;
                }
            } else if mount["Type"] == "bind"
                && let Some(path) = translate(&mount["Source"].text())
            {
                mount["Source"] = path.into();
            }
        }
    }
}

/// Whether an inspected container has a hashed source.
///
/// Only Docker Desktop's labels hold the path behind a hash, and only a container list shows them.
pub fn needs_list_labels(container: &Value) -> bool {
    let mut mounts = container["Mounts"].items();
    mounts.any(|mount| mount["Source"].text().starts_with(WSL_HASHED_PREFIX))
}

fn desktop_label_values(container: &Value) -> Vec<String> {
    let listed_labels = container["Labels"].entries();
    let inspected_labels = container["Config"]["Labels"].entries();
    listed_labels
        .chain(inspected_labels)
        .filter(|(key, _)| key.starts_with("desktop.docker.io/"))
        .map(|(_, value)| value.text())
        .collect()
}

/// Splits `SOURCE:TARGET` before its colon. The colon after a drive letter does not count.
fn split_bind_source(bind: &str) -> Option<(&str, &str)> {
    let (colon, _) = bind.match_indices(':').find(|(index, _)| *index > 1)?;
    Some(bind.split_at(colon))
}

/// Returns the user's path for a stored source, or `None` if it has none of Docker Desktop's forms.
///
/// Anyone can set a label, so a path among the `label_values` counts only if its hash matches.
fn host_path(stored: &str, wsl_distro: Option<&str>, label_values: &[String]) -> Option<String> {
    let is_wsl = wsl_distro.is_some();

    if let Some(rest) = stored.strip_prefix(WSL_HASHED_PREFIX) {
        let (distro, hash) = rest.split_once('/')?;
        if Some(distro) != wsl_distro {
            return None;
        }
        return label_values
            .iter()
            .find(|path| sha256(path) == hash)
            .cloned();
    }
    if let Some(rest) = stored.strip_prefix("/run/desktop/mnt/host/") {
        return Some(format!("/mnt/{rest}"));
    }
    if let Some(rest) = stored.strip_prefix("/host_mnt/") {
        let is_windows_drive = is_wsl && rest.split('/').next()?.len() == 1;
        let prefix = if is_windows_drive { "/mnt" } else { "" };
        return Some(format!("{prefix}/{rest}"));
    }
    if is_wsl && let Some((drive, rest)) = split_drive(stored) {
        let rest = rest.replace('\\', "/");
        return Some(format!("/mnt/{}{rest}", drive.to_ascii_lowercase()));
    }
    (stored == PROXIED_SOCKET).then(|| "/var/run/docker.sock".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_form_gives_the_users_path_or_stays() {
        // What Desktop stores for /tmp/test/.
        let hashed = format!(
            "{WSL_HASHED_PREFIX}Ubuntu/abac646bc3d6076b3e0f0186c13b917b3ab78993ca80a2aaceacac3c911d9369"
        );
        let labels = ["/home/a".into(), "/tmp/test/".into()];
        let wsl = Some("Ubuntu");
        for (stored, distro, expected) in [
            ("/host_mnt/Users/a", None, Some("/Users/a")),
            ("/host_mnt/c/a", None, Some("/c/a")),
            ("/host_mnt/c/a", wsl, Some("/mnt/c/a")),
            ("/run/desktop/mnt/host/d/a", wsl, Some("/mnt/d/a")),
            (r"C:\Users\a", wsl, Some("/mnt/c/Users/a")),
            (&hashed, wsl, Some("/tmp/test/")),
            (&hashed, Some("Debian"), None),
            (&hashed, None, None),
            (PROXIED_SOCKET, None, Some("/var/run/docker.sock")),
            ("/host_mnt2/a", None, None),
            ("data", wsl, None),
        ] {
            assert_eq!(
                host_path(stored, distro, &labels).as_deref(),
                expected,
                "{stored}"
            );
        }
        assert_eq!(host_path(&hashed, wsl, &labels[..1]), None);
    }
}
