//! The `.dockerignore`.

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

#[derive(Debug, Clone)]
pub struct Rules {
    existing: Option<String>,
    secret_settings: Vec<String>,
    /// Whether `env` is a virtual environment, rather than a part of the app.
    has_env_folder: bool,
}

impl Rules {
    pub fn read(app: &Folder, context: &Folder) -> Result<Self, Error> {
        let existing = match context.read(".dockerignore")? {
            Some(text) => Some(text),
            None => app.read("Dockerfile.dockerignore")?,
        };
        let secret_settings = [".npmrc", ".yarnrc.yml"]
            .into_iter()
            .filter(|name| holds_token(app, name) || holds_token(context, name))
            .map(|name| format!("**/{name}"))
            .collect();
        Ok(Self {
            existing,
            secret_settings,
            has_env_folder: context.has_file("env/pyvenv.cfg"),
        })
    }

    pub fn for_any_dockerfile(&self) -> String {
        match self.existing {
            Some(_) => self.render(&[]),
            None => self.render(&HOST_OUTPUT),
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
        self.render(&unwanted)
    }

    fn render(&self, unwanted: &[&str]) -> String {
        let mut text = self.existing.clone().unwrap_or_default();
        // The last matching rule wins, so a rule counts only if no exception follows it.
        let in_force: Vec<&str> = (text.lines().rev().map(str::trim))
            .take_while(|line| !line.starts_with('!') || *line == ENV_TEMPLATE)
            .collect();
        let mut missing: Vec<&str> = (SECRETS.into_iter())
            .chain(self.secret_settings.iter().map(String::as_str))
            .chain(unwanted.iter().copied())
            .filter(|rule| !in_force.contains(rule))
            .collect();
        if missing.contains(&"**/.env.*") {
            missing.push(ENV_TEMPLATE);
        }
        if !missing.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.extend(missing.iter().flat_map(|rule| [rule, "\n"]));
        text
    }
}

/// Whether a package manager's settings hold a credential itself, rather than a variable's name.
pub fn holds_token(folder: &Folder, name: &str) -> bool {
    pattern!(r#"(?i)(_auth|_authToken|_password|npmAuth\w+)\s*[=:]\s*["']?[^$\s"']"#)
        .is_match(&folder.skim(name))
}
