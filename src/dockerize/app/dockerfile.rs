//! Writes instructions. All text passes through here, so this is where it is kept from becoming syntax.

use std::collections::BTreeMap;

use super::path::{file_name, join, parent};
use super::{Error, Options};

/// Tools on Linux find these by their exact names.
const EXACT_NAMES: [&str; 5] = [
    "package.json",
    "pyproject.toml",
    "Pipfile",
    "go.mod",
    "Cargo.toml",
];

pub const WORKSPACE_COMMENT: &str = "# The build context is the root of the workspace.";

pub struct Dockerfile {
    text: String,
    base_image: Option<String>,
}

impl Dockerfile {
    pub fn new(options: &Options) -> Result<Self, Error> {
        if let Some(image) = &options.base_image
            && !pattern!(r"^[A-Za-z0-9][A-Za-z0-9._/:@-]{0,400}$").is_match(image)
        {
            return Err(Error::BaseImage(image.clone()));
        }
        Ok(Self {
            text: header(options.copyright.as_deref().unwrap_or_default()),
            base_image: options.base_image.clone(),
        })
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// The image for an app that is built and run on the same one.
    pub fn image(&self, default: String) -> String {
        self.base_image.clone().unwrap_or(default)
    }

    /// The images for an app that is built on one and run on another. The user's choice replaces
    /// the first if it is named after the same toolchain, else the second.
    pub fn images(&self, build: String, run: &str) -> (String, String) {
        let repository = |image: &str| file_name(image).split([':', '@']).next().map(str::to_owned);
        match self.base_image.clone() {
            Some(chosen) if repository(&chosen) == repository(&build) => (chosen, run.to_owned()),
            Some(chosen) => (build, chosen),
            None => (build, run.to_owned()),
        }
    }

    pub fn line(&mut self, instruction: &str) -> Result<(), Error> {
        self.lines(&[instruction])
    }

    /// One instruction, continued over several lines.
    pub fn lines(&mut self, parts: &[impl AsRef<str>]) -> Result<(), Error> {
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let breaks_out = |part: &&&str| part.contains(char::is_control) || part.ends_with('\\');
        if let Some(part) = parts.iter().find(breaks_out) {
            return Err(Error::Unwritable((*part).to_owned()));
        }
        self.text.push_str(&parts.join(" \\\n    "));
        self.text.push('\n');
        Ok(())
    }

    pub fn stage(&mut self, image: &str, name: Option<&str>) -> Result<(), Error> {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        match name {
            Some(name) => self.line(&format!("FROM {image} AS {name}")),
            None => self.line(&format!("FROM {image}")),
        }
    }

    pub fn workdir(&mut self, member: &str) -> Result<(), Error> {
        self.line(&format!("WORKDIR {}", literal(&in_app(member))?))
    }

    pub fn run(&mut self, command: &str) -> Result<(), Error> {
        self.line(&format!("RUN {command}"))
    }

    /// Values are expanded by the builder: pass users' text through `literal` first.
    pub fn env(&mut self, variables: &[(&str, String)]) -> Result<(), Error> {
        let parts = variables.iter().enumerate().map(|(index, (name, value))| {
            let lead = if index == 0 { "ENV " } else { "" };
            if value.contains([' ', '$']) {
                format!("{lead}{name}=\"{value}\"")
            } else {
                format!("{lead}{name}={value}")
            }
        });
        if variables.is_empty() {
            return Ok(());
        }
        self.lines(&parts.collect::<Vec<_>>())
    }

    /// `paths` holds the sources, then the destination.
    pub fn copy(&mut self, flags: &str, paths: &[&str]) -> Result<(), Error> {
        for path in paths {
            literal(path)?;
        }
        let needs_json = |path: &&str| path.contains(char::is_whitespace) || path.starts_with('-');
        let paths = if paths.iter().any(needs_json) {
            json_list(paths)
        } else {
            paths.join(" ")
        };
        let parts = ["COPY", flags, &paths].into_iter();
        self.line(
            &parts
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    /// Copies files to the same paths under the working folder.
    pub fn copy_manifests(&mut self, files: &[String]) -> Result<(), Error> {
        let mut by_destination: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for file in files {
            let destination = match (exact_name(file), parent(file)) {
                (Some(name), folder) => join(folder, name),
                (None, "") => "./".to_owned(),
                (None, folder) => format!("{folder}/"),
            };
            by_destination.entry(destination).or_default().push(file);
        }
        for (destination, mut paths) in by_destination {
            paths.push(&destination);
            self.copy("", &paths)?;
        }
        Ok(())
    }

    /// Copies the whole context, for an install that needs more than the manifests.
    pub fn copy_source(&mut self, manifests: &[String]) -> Result<(), Error> {
        self.line("COPY . .")?;
        let misspelled = manifests.iter().filter(|file| exact_name(file).is_some());
        self.copy_manifests(&misspelled.cloned().collect::<Vec<_>>())
    }

    pub fn install_packages(&mut self, image: &str, packages: &[&str]) -> Result<(), Error> {
        if packages.is_empty() {
            return Ok(());
        }
        let mut packages = packages.to_vec();
        packages.sort_unstable();
        packages.dedup();
        let names = packages.join(" ");
        if is_alpine(image) {
            return Err(Error::NoRecipe(format!(
                "the app needs Debian's {names}; choose a Debian base image instead of {image}"
            )));
        }
        self.lines(&[
            "RUN apt-get update",
            &format!("&& apt-get install -y --no-install-recommends {names}"),
            "&& rm -rf /var/lib/apt/lists/*",
        ])
    }

    pub fn start(&mut self, port: Option<u16>, argv: &[String]) -> Result<(), Error> {
        if let Some(port) = port {
            self.line(&format!("EXPOSE {port}"))?;
        }
        self.line(&format!("CMD {}", json_list(argv)))
    }
}

pub fn is_alpine(image: &str) -> bool {
    image.contains("alpine")
}

/// Where a path of the context is in the image.
pub fn in_app(path: &str) -> String {
    format!("/{}", join("app", path))
}

/// Refuses a path that the builder would expand, unquote or match as a wildcard.
pub fn literal(path: &str) -> Result<&str, Error> {
    let is_special = |it: char| it.is_control() || "$\"'\\*?[<".contains(it);
    if path.contains(is_special) {
        return Err(Error::Unwritable(path.to_owned()));
    }
    Ok(path)
}

fn exact_name(file: &str) -> Option<&'static str> {
    let name = file_name(file);
    (EXACT_NAMES.into_iter()).find(|exact| *exact != name && exact.eq_ignore_ascii_case(name))
}

fn json_list(words: &[impl AsRef<str>]) -> String {
    let quote = |word: &str| serde_json::Value::from(word).to_string();
    let words: Vec<String> = words.iter().map(|word| quote(word.as_ref())).collect();
    format!("[{}]", words.join(", "))
}

fn header(copyright: &str) -> String {
    let mut text = String::new();
    for line in copyright
        .trim()
        .replace("\r\n", "\n")
        .split_terminator(['\n', '\r'])
    {
        let line = line.replace(char::is_control, " ");
        // `# name=value` is a parser directive, unless a plain comment comes before it.
        if text.is_empty() && line.contains('=') {
            text.push_str("#\n");
        }
        let line = line.strip_prefix("# ").unwrap_or(&line);
        text.push_str(format!("# {line}").trim_end());
        text.push('\n');
    }
    text
}
