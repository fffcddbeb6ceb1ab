//! Which folders belong to a workspace.

use super::path::join;

/// The member globs of an npm, pnpm, uv or Cargo workspace. One that starts with `!` excludes.
pub struct Members {
    included: regex::RegexSet,
    excluded: regex::RegexSet,
}

impl Members {
    pub fn new(globs: &[String]) -> Self {
        let set = |excluding: bool| {
            let globs = globs.iter().filter(|it| it.starts_with('!') == excluding);
            let sources = globs.map(|glob| {
                let source = regex::escape(&join("", glob.trim_start_matches('!')))
                    .replace(r"\*\*/", "(.+/)?")
                    .replace(r"\*\*", ".*")
                    .replace(r"\*", "[^/]*");
                format!("^{source}$")
            });
            regex::RegexSet::new(sources).unwrap_or_default()
        };
        Self {
            included: set(false),
            excluded: set(true),
        }
    }

    pub fn contains(&self, folder: &str) -> bool {
        self.included.is_match(folder) && !self.excluded.is_match(folder)
    }
}
