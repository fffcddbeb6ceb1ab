//! Which files and variables hold a secret that masking could miss.

use std::path::Path;

use wildmatch::WildMatch;

use super::options::matches_any;
use super::{Examiner, ExecRisk, Secret};

const FOLDERS: [&str; 2] = ["/run/secrets", "/var/run/secrets"];
/// Keys and stores of passwords, in which no name tells what is secret.
const KEYS: &str = ".pgpass .netrc .ssh .aws .gnupg shadow gshadow id_rsa id_ecdsa id_ed25519 ssh_host_*_key *.key *key*.pem *.p12 *.pfx *.jks";
/// Each value in these has its name beside it, so a reader gets them masked.
const SETTINGS: &str = ".env .env.* .npmrc";

/// For text that is `masked`, only what masking could miss counts.
pub fn is_secret_file(path: &Path, masked: bool) -> bool {
    let is_named = |part: &str| {
        // The file may be on a mount that ignores case.
        let part = &part.to_lowercase();
        let is_public = part.ends_with(".example") || part.ends_with(".pub");
        !is_public && (matches_any(KEYS, part) || !masked && matches_any(SETTINGS, part))
    };
    FOLDERS.iter().any(|folder| path.starts_with(folder))
        || path.iter().filter_map(|part| part.to_str()).any(is_named)
}

/// Whether one path is the other or lies in it. The parts of `pattern` may hold wildcards.
pub fn overlap(pattern: &Path, path: &str) -> bool {
    let mut pairs = pattern.iter().zip(Path::new(path));
    pairs.all(|(pattern, part)| {
        let pattern = pattern.to_string_lossy();
        pattern.contains('[') || WildMatch::new(&pattern).matches(&part.to_string_lossy())
    })
}

impl Examiner<'_> {
    /// With `is_deep`, a folder is read with all that it holds.
    pub(super) fn reads(&mut self, files: &[&str], is_deep: bool) {
        for path in Vec::from_iter(files.iter().map(|file| self.path(file))) {
            self.shows_environment |= path.ends_with("environ");
            let is_reached = |secret: &&String| {
                let is_above = path.iter().count() < Path::new(secret).iter().count();
                overlap(&path, secret) && (is_deep || !is_above)
            };
            let mounted = self.interior.secrets.iter().find(is_reached).cloned();
            let is_named = is_secret_file(&path, !self.interior.is_unmasked);
            if let Some(secret) = is_named.then(|| path.display().to_string()).or(mounted) {
                self.raise(ExecRisk::ReadsSecret(Secret::File(secret)));
            }
        }
    }

    /// A password that is a plain word is masked only beside its name.
    pub(super) fn shows_variable(&mut self, name: &str) {
        let (masker, value) = (&self.interior.masker, self.variable(name));
        let is_secret = self.interior.is_known && masker.pair(name, &value) != value;
        self.shows_environment |= is_secret;
        if is_secret && masker.text(&value) == value {
            self.raise(ExecRisk::ReadsSecret(Secret::Variable(name.into())));
        }
    }
}
