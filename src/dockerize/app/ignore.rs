//! The `.dockerignore`.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use super::folder::Folder;
use super::{AppType, Error};

const SECRETS: [&str; 17] = [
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
const ENV_TEMPLATE: &str = "!**/.env.example";

/// Built for the host, and would replace what the image builds for itself.
const HOST_OUTPUT: [&str; 4] = ["**/node_modules", "**/__pycache__", "**/.venv", "venv"];

/// A context with more entries is not searched to its end.
const MAX_ENTRIES: usize = 100_000;

#[derive(Debug, Clone)]
pub struct Rules {
    existing: Option<String>,
    secret_settings: Vec<String>,
    /// Whether `env` is a virtual environment, rather than a part of the app.
    has_env_folder: bool,
}

impl Rules {
    pub fn read(app: &Folder, context: &Folder) -> Result<Self, Error> {
        let secret_settings = [".npmrc", ".yarnrc.yml", "bunfig.toml"]
            .into_iter()
            .filter(|name| holds_token(app, name) || holds_token(context, name))
            .map(|name| format!("**/{name}"))
            .collect();
        Ok(Self {
            existing: context.read(".dockerignore")?,
            secret_settings,
            has_env_folder: context.has_file("env/pyvenv.cfg"),
        })
    }

    pub fn for_any_dockerfile(&self) -> String {
        match &self.existing {
            Some(existing) => self.complete(existing, &[]),
            None => self.complete("", &HOST_OUTPUT),
        }
    }

    pub fn for_generated(&self, app_type: AppType) -> String {
        let mut unwanted = HOST_OUTPUT.to_vec();
        match app_type {
            AppType::Rust => unwanted.push("target"),
            AppType::Nextjs => unwanted.push("**/.next"),
            _ => {}
        }
        unwanted.extend(self.has_env_folder.then_some("env"));
        unwanted.extend(["**/Dockerfile*", "**/*compose.y*ml", "**/.dockerignore"]);
        self.complete(self.existing.as_deref().unwrap_or_default(), &unwanted)
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        (SECRETS.into_iter()).chain(self.secret_settings.iter().map(String::as_str))
    }

    /// The exceptions that name one secret file in full, which the user means to have in the image.
    fn deliberate<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let secrets = Matcher::new(self.secrets());
        let names_secret = |path: &str| !has_wildcard(path) && secrets.excludes(Path::new(path));
        let lines = text.lines().map(str::trim);
        lines
            .filter(|line| {
                line.strip_prefix('!')
                    .map(relative)
                    .is_some_and(names_secret)
            })
            .collect()
    }

    /// Whether `text` lets a build see a secret that is in the context, or one of the `unwanted`.
    pub fn lets_in(&self, context: &Path, text: &str, unwanted: &[&str]) -> bool {
        let own = Matcher::new(text.lines());
        let harmful = (self.secrets().chain(unwanted.iter().copied()))
            .chain([ENV_TEMPLATE])
            .chain(self.deliberate(text));
        let harmful = Matcher::new(harmful);
        let inside = |path: &Path| path.strip_prefix(context).unwrap_or(path).to_owned();
        let walk = WalkDir::new(context).min_depth(1).into_iter();
        walk.filter_entry(|entry| !own.excludes_all_of(&inside(entry.path())))
            .flatten()
            .enumerate()
            .any(|(count, entry)| {
                let path = inside(entry.path());
                count >= MAX_ENTRIES || harmful.excludes(&path) && !own.excludes(&path)
            })
    }

    /// These rules, then whichever of the secrets and the `unwanted` they lack.
    pub fn complete(&self, existing: &str, unwanted: &[&str]) -> String {
        let (mut text, deliberate) = (existing.to_owned(), self.deliberate(existing));
        // The last matching rule wins, so a rule counts only if no exception follows it.
        let in_force: Vec<&str> = (existing.lines().rev().map(str::trim))
            .take_while(|line| {
                !line.starts_with('!') || *line == ENV_TEMPLATE || deliberate.contains(line)
            })
            .collect();
        let mut missing: Vec<&str> = (self.secrets().chain(unwanted.iter().copied()))
            .filter(|rule| !in_force.contains(rule))
            .collect();
        if missing.contains(&"**/.env.*") {
            missing.push(ENV_TEMPLATE);
        }
        if missing.is_empty() {
            return text;
        }
        missing.extend(deliberate);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.extend(missing.iter().flat_map(|rule| [rule, "\n"]));
        text
    }
}

/// Docker's reading of ignore rules: the last one to match a path or a folder above it decides.
struct Matcher(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    is_exception: bool,
}

impl Matcher {
    fn new<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let rule = |line: &str| {
            let is_exception = line.starts_with('!');
            let pattern = Pattern::new(relative(line.strip_prefix('!').unwrap_or(line)));
            // A rule that cannot be read is taken to protect nothing.
            let widest = || Pattern::new("**").ok().filter(|_| is_exception);
            Some(Rule {
                pattern: pattern.ok().or_else(widest)?,
                is_exception,
            })
        };
        let lines = lines.filter(|line| !line.starts_with('#')).map(str::trim);
        Self(
            lines
                .filter(|line| !line.is_empty())
                .filter_map(rule)
                .collect(),
        )
    }

    fn excludes(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let matches = |rule: &&Rule| {
            (path.ancestors().filter(|it| !it.as_os_str().is_empty()))
                .any(|it| rule.pattern.matches_path_with(it, options))
        };
        (self.0.iter().rfind(matches)).is_some_and(|rule| !rule.is_exception)
    }

    /// Whether no exception can bring back anything below the path either.
    fn excludes_all_of(&self, path: &Path) -> bool {
        let reaches_below = |rule: &Rule| {
            let text = rule.pattern.as_str();
            let is_open = has_wildcard(text) && (text.contains('/') || text == "**");
            rule.is_exception
                && text != &ENV_TEMPLATE[1..]
                && (is_open || Path::new(text).starts_with(path))
        };
        self.excludes(path) && !self.0.iter().any(reaches_below)
    }
}

fn relative(rule: &str) -> &str {
    rule.trim().trim_start_matches("./").trim_matches('/')
}

fn has_wildcard(rule: &str) -> bool {
    rule.contains(['*', '?', '['])
}

/// Whether a package manager's settings hold a credential itself, rather than a variable's name.
pub fn holds_token(folder: &Folder, name: &str) -> bool {
    pattern!(r#"(?i)(_auth|token|password|npmAuth\w+)\s*[=:]\s*["']?[^$\s"']"#)
        .is_match(&folder.skim(name))
}
