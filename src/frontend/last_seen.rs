//! When each client's hook and shim last ran, for `dtool doctor`. Each time is that of an empty file.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use strum::VariantArray;

use crate::base::{UserDirs, create_private_dir, file_age, private_file_options};

/// Names the client in each shell that `dtool setup` has given the shim.
pub const CLIENT_VARIABLE: &str = "DTOOL_CLIENT";

#[derive(Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Sighting {
    Hook,
    Shim,
    /// The hook has stopped a docker command, since the client's shell lacked the shim.
    ShimMissing,
}

impl Sighting {
    fn file(self, client: &str) -> Option<PathBuf> {
        let is_plain_name = client.bytes().all(|byte| byte.is_ascii_lowercase());
        let folder = UserDirs::of_user().ok()?.state.join("seen");
        is_plain_name.then(|| folder.join(format!("{client}.{self}")))
    }

    /// A failure, as in a sandbox, is no reason to stop a command.
    pub fn record(self, client: &str) {
        let Some(file) = self.file(client) else {
            return;
        };
        let open = || private_file_options().write(true).open(&file);
        let opened = open().or_else(|_| {
            create_private_dir(file.parent().unwrap_or(&file))?;
            open()
        });
        let _ = opened.and_then(|opened| opened.set_modified(SystemTime::now()));
    }

    pub fn age(self, client: &str) -> Option<Duration> {
        file_age(&self.file(client)?)
    }
}

/// Notes that the shim runs, if a client has started it.
pub fn record_shim() {
    // Cursor has no setting that could carry the variable.
    let cursor = || std::env::var_os("CURSOR_AGENT").map(|_| "cursor".into());
    if let Some(client) = cursor().or_else(|| std::env::var(CLIENT_VARIABLE).ok()) {
        Sighting::Shim.record(&client);
    }
}

/// What was seen under earlier settings says nothing of new ones.
pub fn forget(client: &str) {
    let files = Sighting::VARIANTS
        .iter()
        .filter_map(|kind| kind.file(client));
    for file in files {
        let _ = std::fs::remove_file(file);
    }
}
