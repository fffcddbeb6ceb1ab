//! Writes and checks `.dockerignore` files, to keep secrets and the host's build output out of images.
//!
//! The user's own rules always stay, and missing ones are appended. As in Docker, the last rule that
//! matches a path decides, and a rule that starts with `!` is an exception.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use super::app_dir::AppDir;
use super::{AppType, Error};

const SECRET_RULES: [&str; 17] = [
    "**/.git",
    "**/.env",
    "**/.env.*",
    "**/*.env",
    "**/.envrc",
    "**/*.pem",
    "**/*.key",
    "**/*.p12",
    "**/*.pfx",
    "**/id_rsa*",
    "**/id_ecdsa*",
    "**/id_ed25519*",
    "**/.ssh",
    "**/.aws",
    "**/.netrc",
    "**/.pypirc",
    "**/.git-credentials",
];

/// Dockerfiles often copy this template, which holds no secret.
const ENV_TEMPLATE_EXCEPTION: &str = "!**/.env.example";

/// These were built for the host, and would replace what the image builds for itself.
const HOST_OUTPUT_RULES: [&str; 4] = ["**/node_modules", "**/__pycache__", "**/.venv", "venv"];

/// A context with more entries is not searched to its end, and is assumed to expose a secret.
const MAX_ENTRIES: usize = 100_000;

/// The facts about one build context from which its ignore rules follow.
#[derive(Debug, Clone)]
pub struct IgnoreRules {
    /// The text of the context's `.dockerignore`.
    existing: Option<String>,
    /// Rules for the package managers' config files that hold a credential.
    credential_rules: Vec<String>,
    /// Whether `env` is a Python virtual environment, rather than a part of the app.
    is_env_dir_virtualenv: bool,
}

impl IgnoreRules {
    pub fn read(app: &AppDir, context: &AppDir) -> Result<Self, Error> {
        let credential_rules = [".npmrc", ".yarnrc.yml", "bunfig.toml"]
            .into_iter()
            .filter(|name| contains_credential(app, name) || contains_credential(context, name))
            .map(|name| format!("**/{name}"))
            .collect();
        Ok(Self {
            existing: context.read(".dockerignore")?,
            credential_rules,
            is_env_dir_virtualenv: context.has_file("env/pyvenv.cfg"),
        })
    }

    /// The ignore file for a Dockerfile that dtool did not write. An existing file gains only the
    /// rules for secrets.
    pub fn for_any_dockerfile(&self) -> String {
        match &self.existing {
            Some(existing) => self.append_missing(existing, &[]),
            None => self.append_missing("", &HOST_OUTPUT_RULES),
        }
    }

    pub fn for_generated_dockerfile(&self, app_type: AppType) -> String {
        let mut unwanted = HOST_OUTPUT_RULES.to_vec();
        match app_type {
            AppType::Rust => unwanted.push("target"),
            AppType::Nextjs => unwanted.push("**/.next"),
            _ => {}
        }
        if self.is_env_dir_virtualenv {
            unwanted.push("env");
        }
        unwanted.extend(["**/Dockerfile*", "**/*compose.y*ml", "**/.dockerignore"]);
        self.append_missing(self.existing.as_deref().unwrap_or_default(), &unwanted)
    }

    fn secret_rules(&self) -> impl Iterator<Item = &str> {
        let credential_rules = self.credential_rules.iter().map(String::as_str);
        SECRET_RULES.into_iter().chain(credential_rules)
    }

    /// The exceptions that name one secret file in full. The user means to have that file in the image.
    fn deliberate_exceptions<'a>(&self, ignore_file: &'a str) -> Vec<&'a str> {
        let secrets = Matcher::new(self.secret_rules());
        let mut exceptions = Vec::new();
        for line in ignore_file.lines().map(str::trim) {
            if let Some(path) = line.strip_prefix('!').map(normalize_rule)
                && !has_wildcard(path)
                && secrets.excludes(Path::new(path))
            {
                exceptions.push(line);
            }
        }
        exceptions
    }

    /// Whether `ignore_file` lets a build see a path in `context` that is a secret, or that matches
    /// one of the `unwanted` rules.
    pub fn exposes_any(&self, context: &Path, ignore_file: &str, unwanted: &[&str]) -> bool {
        let actual = Matcher::new(ignore_file.lines());
        let required_rules = self
            .secret_rules()
            .chain(unwanted.iter().copied())
            .chain([ENV_TEMPLATE_EXCEPTION])
            .chain(self.deliberate_exceptions(ignore_file));
        let required = Matcher::new(required_rules);

        let relative = |path: &Path| path.strip_prefix(context).unwrap_or(path).to_owned();
        let entries = WalkDir::new(context)
            .min_depth(1)
            .into_iter()
            .filter_entry(|entry| !actual.excludes_subtree(&relative(entry.path())));
        for (count, entry) in entries.flatten().enumerate() {
            let path = relative(entry.path());
            if count >= MAX_ENTRIES || (required.excludes(&path) && !actual.excludes(&path)) {
                return true;
            }
        }
        false
    }

    /// Returns `ignore_file`, followed by the rules for secrets and the `unwanted` rules that it lacks.
    pub fn append_missing(&self, ignore_file: &str, unwanted: &[&str]) -> String {
        let deliberate = self.deliberate_exceptions(ignore_file);
        let may_undo_rules = |line: &str| {
            line.starts_with('!') && line != ENV_TEMPLATE_EXCEPTION && !deliberate.contains(&line)
        };
        // The last matching rule wins, so a rule counts only if no such exception follows it.
        let effective: Vec<&str> = ignore_file
            .lines()
            .rev()
            .map(str::trim)
            .take_while(|line| !may_undo_rules(line))
            .collect();
        let mut additions: Vec<&str> = self
            .secret_rules()
            .chain(unwanted.iter().copied())
            .filter(|rule| !effective.contains(rule))
            .collect();

        let mut text = ignore_file.to_owned();
        if additions.is_empty() {
            return text;
        }
        // The exceptions must come after the new rules to stay in effect.
        if additions.contains(&"**/.env.*") {
            additions.push(ENV_TEMPLATE_EXCEPTION);
        }
        additions.extend(deliberate);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        for rule in additions {
            text.push_str(rule);
            text.push('\n');
        }
        text
    }
}

/// Evaluates ignore rules as Docker does: the last one to match a path or a directory above it decides.
struct Matcher {
    rules: Vec<Rule>,
}

impl Matcher {
    fn new<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let rules = lines
            .filter(|line| !line.starts_with('#'))
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .filter_map(Rule::parse)
            .collect();
        Self { rules }
    }

    fn excludes(&self, path: &Path) -> bool {
        let last_match = self.rules.iter().rfind(|rule| rule.matches(path));
        last_match.is_some_and(|rule| !rule.is_exception)
    }

    /// Whether the path is excluded, and no exception can bring back anything below it.
    fn excludes_subtree(&self, path: &Path) -> bool {
        self.excludes(path) && !self.rules.iter().any(|rule| rule.may_include_below(path))
    }
}

struct Rule {
    pattern: Pattern,
    is_exception: bool,
}

impl Rule {
    /// A malformed rule is assumed to protect nothing: an exclusion is dropped, and an exception
    /// matches everything.
    fn parse(line: &str) -> Option<Self> {
        let is_exception = line.starts_with('!');
        let glob = normalize_rule(line.strip_prefix('!').unwrap_or(line));
        let pattern = match Pattern::new(glob) {
            Ok(pattern) => pattern,
            Err(_) if is_exception => Pattern::new("**").ok()?,
            Err(_) => return None,
        };
        Some(Self {
            pattern,
            is_exception,
        })
    }

    /// Whether the rule matches the path or a directory above it.
    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        path.ancestors()
            .filter(|ancestor| !ancestor.as_os_str().is_empty())
            .any(|ancestor| self.pattern.matches_path_with(ancestor, options))
    }

    /// Whether this is an exception that could bring back something below `dir`, other than the
    /// harmless template for `.env`.
    fn may_include_below(&self, dir: &Path) -> bool {
        let glob = self.pattern.as_str();
        if !self.is_exception || ENV_TEMPLATE_EXCEPTION.strip_prefix('!') == Some(glob) {
            return false;
        }
        let spans_dirs = has_wildcard(glob) && (glob.contains('/') || glob == "**");
        spans_dirs || Path::new(glob).starts_with(dir)
    }
}

fn normalize_rule(rule: &str) -> &str {
    rule.trim().trim_start_matches("./").trim_matches('/')
}

fn has_wildcard(rule: &str) -> bool {
    rule.contains(['*', '?', '['])
}

/// Whether a package manager's config file holds a credential itself, rather than a `$VARIABLE`.
pub fn contains_credential(dir: &AppDir, config_file: &str) -> bool {
    let credential = pattern!(r#"(?i)(_auth|token|password|npmAuth\w+)\s*[=:]\s*["']?[^$\s"']"#);
    dir.file_matches(config_file, credential)
}
