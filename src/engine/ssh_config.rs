//! Finds the user's SSH configuration and lists its host aliases.
//!
//! Only `Host` and `Include` lines are read. Everything else in the file is left to ssh.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::read_file;

/// The depth to which ssh follows `Include`.
const MAX_INCLUDE_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct SshConfig {
    /// A file to use in place of `~/.ssh/config`.
    pub custom_file: Option<PathBuf>,
}

impl SshConfig {
    /// Returns the names on `Host` lines that are not patterns, in the order of the file.
    pub fn aliases(&self) -> Vec<String> {
        let file = self.custom_file.clone().unwrap_or_else(default_file);
        read_aliases(&file, &home_dir(), &mut Vec::new(), 0)
    }

    /// Returns the file to pass with `-F`, or `None` if ssh finds the right one by itself.
    ///
    /// ssh looks in the account's home directory and not in `$HOME`. If the two differ, it would
    /// not know an alias, and would try to resolve it as a host name.
    pub fn file_to_pass(&self) -> Option<PathBuf> {
        if let Some(file) = &self.custom_file {
            return Some(file.clone());
        }
        let homes_differ = account_home_dir().is_some_and(|dir| dir != home_dir());
        let file = default_file();
        (homes_differ && file.is_file()).then_some(file)
    }
}

fn home_dir() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn default_file() -> PathBuf {
    home_dir().join(".ssh/config")
}

/// Returns the current user's home directory according to `/etc/passwd`.
fn account_home_dir() -> Option<PathBuf> {
    let own_uid = rustix::process::getuid().as_raw().to_string();
    let passwd = read_file(Path::new("/etc/passwd")).ok()?;
    passwd.lines().find_map(|line| {
        let fields: Vec<&str> = line.split(':').collect();
        match fields[..] {
            [_, _, uid, _, _, home, _] if uid == own_uid => Some(home.into()),
            _ => None,
        }
    })
}

/// Returns the aliases in `file` and in the files that it includes. No file is read twice.
fn read_aliases(file: &Path, home: &Path, visited: &mut Vec<PathBuf>, depth: usize) -> Vec<String> {
    if depth > MAX_INCLUDE_DEPTH || visited.iter().any(|path| path == file) {
        return Vec::new();
    }
    visited.push(file.to_owned());

    let mut aliases = Vec::new();
    for line in read_file(file).unwrap_or_default().lines() {
        let (keyword, rest) = line.trim().split_once([' ', '\t', '=']).unwrap_or_default();
        let rest = rest.trim_start().trim_start_matches('=');
        let arguments = shell_words::split(rest).unwrap_or_default();

        if keyword.eq_ignore_ascii_case("host") {
            aliases.extend(arguments.into_iter().filter(|name| is_alias(name)));
        } else if keyword.eq_ignore_ascii_case("include") {
            for pattern in &arguments {
                for included in expand_include(pattern, home) {
                    aliases.extend(read_aliases(&included, home, visited, depth + 1));
                }
            }
        }
    }
    aliases
}

/// Whether a name on a `Host` line is neither a pattern nor something that looks like an option.
fn is_alias(name: &str) -> bool {
    !name.contains(['*', '?', '!']) && !name.starts_with('-')
}

/// Returns the files that an `Include` pattern matches. A relative pattern starts at `~/.ssh`.
fn expand_include(pattern: &str, home: &Path) -> Vec<PathBuf> {
    let escaped_home = PathBuf::from(glob::Pattern::escape(&home.to_string_lossy()));
    let pattern = match pattern.strip_prefix("~/") {
        Some(rest) => escaped_home.join(rest),
        None => escaped_home.join(".ssh").join(pattern),
    };
    let Ok(matches) = glob::glob(&pattern.to_string_lossy()) else {
        return Vec::new();
    };

    // As in a shell, a wildcard does not match hidden files, such as an editor's swap files.
    matches
        .flatten()
        .filter(|file| is_hidden(&pattern) || !is_hidden(file))
        .collect()
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().map(OsStr::as_encoded_bytes);
    name.is_some_and(|name| name.starts_with(b"."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_concrete_aliases_through_includes() {
        let home = tempfile::tempdir().unwrap();
        let ssh = home.path().join(".ssh");
        std::fs::create_dir_all(ssh.join("conf.d")).unwrap();
        let config = "\u{feff}HOST a \"b\" # two\r\n  HostName x\r\n\r\nInclude conf.d/*\r\nHost *.lan !c -oX\r\nhost=d\r\n";
        std::fs::write(ssh.join("config"), config).unwrap();
        std::fs::write(
            ssh.join("conf.d/more"),
            "Host = my_host 10.0.0.5\nInclude ~/.ssh/config",
        )
        .unwrap();
        std::fs::write(ssh.join("conf.d/.more.swp"), "Host stale").unwrap();
        assert_eq!(
            read_aliases(&ssh.join("config"), home.path(), &mut Vec::new(), 0),
            ["a", "b", "my_host", "10.0.0.5", "d"]
        );
    }
}
