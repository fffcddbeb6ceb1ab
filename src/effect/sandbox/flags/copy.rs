//! The operands of `docker cp`.

use std::path::{Path, PathBuf};

use crate::effect::AccessRequest;
use crate::syntax::Invocation;

/// The two ends of a `docker cp`.
#[derive(Clone, Copy, Debug)]
pub struct Ends<'a> {
    pub container: &'a str,
    pub inside: &'a str,
    pub local: &'a str,
    pub into_container: bool,
}

impl<'a> Ends<'a> {
    /// `None` unless exactly one end is a container, which docker insists on.
    pub fn of(command: &'a Invocation) -> Option<Self> {
        let in_container = |end: &'a str| {
            let parts = end.split_once(':').filter(|(name, _)| !name.is_empty());
            parts.filter(|_| !end.starts_with('.') && !Path::new(end).is_absolute())
        };
        let (from, to) = (command.operand(0), command.operand(1));
        match (in_container(from), in_container(to)) {
            (Some((container, inside)), None) => Some(Self {
                container,
                inside,
                local: to,
                into_container: false,
            }),
            (None, Some((container, inside))) => Some(Self {
                container,
                inside,
                local: from,
                into_container: true,
            }),
            _ => None,
        }
    }

    /// What is written: a folder receives the source under its own name, unless that ends in `/.`.
    pub fn landing(source: &str, destination: &Path, is_folder: bool) -> PathBuf {
        match Path::new(source).file_name() {
            Some(name) if is_folder && !source.trim_end_matches('/').ends_with("/.") => {
                destination.join(name)
            }
            _ => destination.to_owned(),
        }
    }

    pub fn landing_on_host(&self, cwd: &Path) -> PathBuf {
        let local = cwd.join(self.local);
        Self::landing(self.inside, &local, local.is_dir())
    }

    pub fn want(&self, cwd: &Path) -> AccessRequest {
        if self.into_container {
            AccessRequest::Read(cwd.join(self.local))
        } else {
            AccessRequest::Write(self.landing_on_host(cwd))
        }
    }
}
