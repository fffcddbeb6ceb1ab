//! Detects reads of files and variables that hold a secret which masking could miss.

use std::path::Path;

use wildmatch::WildMatch;

use super::options::list_matches;
use super::{Classifier, ExecRisk, Secret};

const SECRET_DIRS: [&str; 2] = ["/run/secrets", "/var/run/secrets"];
/// Keys and password stores. Masking cannot find their secrets, which have no name beside them.
const KEY_FILES: &str = ".pgpass .netrc .ssh .aws .gnupg shadow gshadow id_rsa id_ecdsa id_ed25519 ssh_host_*_key *.key *key*.pem *.p12 *.pfx *.jks";
/// In these files each value has its name beside it, so masking finds the secrets.
const SETTINGS_FILES: &str = ".env .env.* .npmrc";

/// Whether the path names a file with secrets, or lies in a directory of them.
///
/// If the content is going to be masked, only the files whose secrets masking could miss count.
pub fn is_secret_file(path: &Path, is_masked: bool) -> bool {
    let is_secret_name = |component: &str| {
        // The file may be on a mount that ignores case.
        let name = component.to_lowercase();
        if name.ends_with(".example") || name.ends_with(".pub") {
            return false;
        }
        list_matches(KEY_FILES, &name) || (!is_masked && list_matches(SETTINGS_FILES, &name))
    };
    SECRET_DIRS.iter().any(|dir| path.starts_with(dir))
        || path
            .iter()
            .filter_map(|component| component.to_str())
            .any(is_secret_name)
}

/// Whether the two paths are the same, or one contains the other.
///
/// `pattern` may have shell wildcards. A component with `[` is assumed to match anything.
pub fn paths_overlap(pattern: &Path, path: &str) -> bool {
    pattern
        .iter()
        .zip(Path::new(path))
        .all(|(pattern, component)| {
            let pattern = pattern.to_string_lossy();
            pattern.contains('[') || WildMatch::new(&pattern).matches(&component.to_string_lossy())
        })
}

/// How much of a directory a program reads.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadDepth {
    FileOnly,
    Recursive,
}

impl Classifier<'_> {
    /// Checks whether printing these files would reveal a secret.
    pub(super) fn check_file_reads(&mut self, files: &[&str], depth: ReadDepth) {
        for file in files {
            let path = self.resolve_path(file);
            // As in /proc/1/environ.
            if path.ends_with("environ") {
                self.prints_environment = true;
            }
            if let Some(secret) = self.find_secret_file(&path, depth) {
                self.raise(ExecRisk::ReadsSecret(Secret::File(secret)));
            }
        }
    }

    /// Returns the path of a secret that reading `path` would reach.
    fn find_secret_file(&self, path: &Path, depth: ReadDepth) -> Option<String> {
        if is_secret_file(path, !self.environment.is_unmasked) {
            return Some(path.display().to_string());
        }
        let is_reached = |secret: &&String| {
            let is_ancestor = path.iter().count() < Path::new(secret).iter().count();
            paths_overlap(path, secret) && (depth == ReadDepth::Recursive || !is_ancestor)
        };
        self.environment.secrets.iter().find(is_reached).cloned()
    }

    /// Checks whether printing a variable's value, without its name, would reveal a secret.
    pub(super) fn check_printed_variable(&mut self, name: &str) {
        let masker = &self.environment.masker;
        let value = self.variable_value(name);
        let is_secret = self.environment.is_inspected && masker.pair(name, &value) != value;
        if !is_secret {
            return;
        }
        self.prints_environment = true;
        // A password that is an ordinary word is masked only beside its name.
        if masker.text(&value) == value {
            self.raise(ExecRisk::ReadsSecret(Secret::Variable(name.into())));
        }
    }
}
