//! The operands of `docker cp`, and which file on the host the copy reads or writes.

use std::path::{Path, PathBuf};

use crate::effect::AccessRequest;
use crate::syntax::Invocation;

/// The source and the destination of a `docker cp`.
#[derive(Clone, Copy, Debug)]
pub struct CopyPaths<'a> {
    pub container: &'a str,
    /// The path in the container.
    pub container_path: &'a str,
    /// The path on this machine, as it was typed.
    pub host_path: &'a str,
    pub into_container: bool,
}

impl<'a> CopyPaths<'a> {
    /// Returns `None` unless exactly one operand is in a container, which docker requires.
    pub fn parse(command: &'a Invocation) -> Option<Self> {
        let source = command.operand(0);
        let destination = command.operand(1);
        match (
            split_container_path(source),
            split_container_path(destination),
        ) {
            (Some((container, path)), None) => Some(Self {
                container,
                container_path: path,
                host_path: destination,
                into_container: false,
            }),
            (None, Some((container, path))) => Some(Self {
                container,
                container_path: path,
                host_path: source,
                into_container: true,
            }),
            _ => None,
        }
    }

    /// Returns the path that a copy writes.
    ///
    /// If the destination is a directory, the source is copied into it under its own name. A source
    /// that ends in `/.` stands for its contents, which go into the destination itself.
    pub fn written_path(source: &str, destination: &Path, is_destination_dir: bool) -> PathBuf {
        let copies_contents = source.trim_end_matches('/').ends_with("/.");
        match Path::new(source).file_name() {
            Some(name) if is_destination_dir && !copies_contents => destination.join(name),
            _ => destination.to_owned(),
        }
    }

    /// Returns the path on the host that a copy out of the container writes.
    pub fn written_host_path(&self, cwd: &Path) -> PathBuf {
        let destination = cwd.join(self.host_path);
        Self::written_path(self.container_path, &destination, destination.is_dir())
    }

    /// Returns the read or the write that the copy makes on the host.
    pub(super) fn host_request(&self, cwd: &Path) -> AccessRequest {
        if self.into_container {
            AccessRequest::Read(cwd.join(self.host_path))
        } else {
            AccessRequest::Write(self.written_host_path(cwd))
        }
    }
}

/// Splits `CONTAINER:PATH`. An operand that is absolute or starts with `.` is a local path, even if
/// it has a colon.
fn split_container_path(operand: &str) -> Option<(&str, &str)> {
    if operand.starts_with('.') || Path::new(operand).is_absolute() {
        return None;
    }
    operand
        .split_once(':')
        .filter(|(container, _)| !container.is_empty())
}
