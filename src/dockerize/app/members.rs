//! Decides which directories are members of an npm, pnpm, uv or Cargo workspace.

use regex::RegexSet;

use super::path::normalize;

pub struct WorkspaceMembers {
    included: RegexSet,
    excluded: RegexSet,
}

impl WorkspaceMembers {
    /// Takes the workspace's member globs. A glob that starts with `!` excludes.
    pub fn new(globs: &[String]) -> Self {
        let included = globs.iter().filter(|glob| !glob.starts_with('!'));
        let excluded = globs.iter().filter(|glob| glob.starts_with('!'));
        Self {
            included: compile_globs(included),
            excluded: compile_globs(excluded),
        }
    }

    /// Whether `dir`, relative to the workspace root, is a member.
    pub fn contains(&self, dir: &str) -> bool {
        self.included.is_match(dir) && !self.excluded.is_match(dir)
    }
}

fn compile_globs<'a>(globs: impl Iterator<Item = &'a String>) -> RegexSet {
    let regexes = globs.map(|glob| glob_to_regex(glob.trim_start_matches('!')));
    RegexSet::new(regexes).unwrap_or_default()
}

fn glob_to_regex(glob: &str) -> String {
    let regex = regex::escape(&normalize(glob))
        .replace(r"\*\*/", "(.+/)?")
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*");
    format!("^{regex}$")
}
