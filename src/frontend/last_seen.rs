//! Records when each client's hook and shim last ran, so that `dtool doctor` can tell that they work.
//!
//! Each record is the modification time of an empty file, `seen/CLIENT.EVENT` in the state directory.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use strum::VariantArray;

use crate::base::{UserDirs, create_private_dir, file_age, private_file_options};

/// Holds the client's name in each shell for which `dtool setup` has installed the shim.
pub const CLIENT_VARIABLE: &str = "DTOOL_CLIENT";

#[derive(Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    /// The hook checked a command.
    Hook,
    /// The shim ran.
    Shim,
    /// The hook denied a docker command because the client's shell lacked the shim.
    ShimMissing,
}

/// Notes that the event has just happened. A failure, as in a sandbox, is ignored, since it is no
/// reason to stop a command.
pub fn record(event: Event, client: &str) {
    let Some(path) = timestamp_path(event, client) else {
        return;
    };
    let open = || private_file_options().write(true).open(&path);
    let opened = open().or_else(|_| {
        create_private_dir(path.parent().unwrap_or(&path))?;
        open()
    });
    if let Ok(file) = opened {
        let _ = file.set_modified(SystemTime::now());
    }
}

/// Notes that the shim is running, if the environment says under which client.
pub fn record_shim() {
    // Cursor has no setting with which `dtool setup` could set `CLIENT_VARIABLE`.
    if std::env::var_os("CURSOR_AGENT").is_some() {
        record(Event::Shim, "cursor");
    } else if let Ok(client) = std::env::var(CLIENT_VARIABLE) {
        record(Event::Shim, &client);
    }
}

/// How long ago the event last happened, or `None` if it never did.
pub fn time_since(event: Event, client: &str) -> Option<Duration> {
    file_age(&timestamp_path(event, client)?)
}

/// Deletes a client's records. They say nothing about its settings once those have changed.
pub fn clear(client: &str) {
    for event in Event::VARIANTS {
        if let Some(path) = timestamp_path(*event, client) {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// `None` if there is no state directory, or if `client`, which may come from the environment, is not
/// safe to use in a file name.
fn timestamp_path(event: Event, client: &str) -> Option<PathBuf> {
    if !client.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let dir = UserDirs::of_user().ok()?.state.join("seen");
    Some(dir.join(format!("{client}.{event}")))
}
