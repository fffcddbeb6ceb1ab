//! Writes the instructions of a Dockerfile.
//!
//! All text passes through here, so this is where an app's file names and commands are kept from
//! becoming Dockerfile syntax. Text that cannot be written safely gives [`Error::Unwritable`].

use std::collections::BTreeMap;
use std::fmt::Display;

use super::path::{file_name, join, parent};
use super::{Error, Options};

/// Tools on Linux find these manifests only if the letter case is exact.
const CASE_SENSITIVE_MANIFESTS: [&str; 5] = [
    "package.json",
    "pyproject.toml",
    "Pipfile",
    "go.mod",
    "Cargo.toml",
];

/// Marks the Dockerfile of a workspace member, so that a later analysis chooses the same context.
pub const WORKSPACE_COMMENT: &str = "# The build context is the root of the workspace.";

/// The base images of an app that is built on one image and run on another.
pub struct StageImages {
    pub build: String,
    pub runtime: String,
}

/// One variable of an `ENV` instruction.
pub struct EnvVar {
    name: &'static str,
    value: String,
}

impl EnvVar {
    /// The builder expands `$` in the value, so pass an app's text through [`check_literal`] first.
    pub fn new(name: &'static str, value: impl Display) -> Self {
        Self {
            name,
            value: value.to_string(),
        }
    }

    fn assignment(&self) -> String {
        let Self { name, value } = self;
        if value.contains([' ', '$']) {
            format!("{name}=\"{value}\"")
        } else {
            format!("{name}={value}")
        }
    }
}

pub struct Dockerfile {
    text: String,
    /// The base image that the user chose.
    base_image: Option<String>,
}

impl Dockerfile {
    /// Starts a file with the copyright comment. Fails if the base image is not a valid name.
    pub fn new(options: &Options) -> Result<Self, Error> {
        if let Some(image) = &options.base_image
            && !pattern!(r"^[A-Za-z0-9][A-Za-z0-9._/:@-]{0,400}$").is_match(image)
        {
            return Err(Error::BaseImage(image.clone()));
        }
        Ok(Self {
            text: copyright_comment(options.copyright.as_deref().unwrap_or_default()),
            base_image: options.base_image.clone(),
        })
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// The base image that the user chose, or else `default`.
    pub fn base_image_or(&self, default: String) -> String {
        self.base_image.clone().unwrap_or(default)
    }

    /// Applies the user's base image to these defaults. It replaces the build image if it is named
    /// after the same toolchain, and otherwise the runtime image.
    pub fn stage_images(&self, default_build: String, default_runtime: &str) -> StageImages {
        let mut images = StageImages {
            build: default_build,
            runtime: default_runtime.to_owned(),
        };
        if let Some(chosen) = self.base_image.clone() {
            if short_image_name(&chosen) == short_image_name(&images.build) {
                images.build = chosen;
            } else {
                images.runtime = chosen;
            }
        }
        images
    }

    pub fn line(&mut self, instruction: &str) -> Result<(), Error> {
        self.continued_lines(&[instruction])
    }

    /// Writes one instruction over several lines.
    pub fn continued_lines(&mut self, lines: &[impl AsRef<str>]) -> Result<(), Error> {
        let lines: Vec<&str> = lines.iter().map(AsRef::as_ref).collect();
        for &line in &lines {
            // A newline would start another instruction, and a final backslash would swallow the next.
            if line.contains(char::is_control) || line.ends_with('\\') {
                return Err(Error::Unwritable(line.to_owned()));
            }
        }
        self.text.push_str(&lines.join(" \\\n    "));
        self.text.push('\n');
        Ok(())
    }

    /// Starts a build stage with `FROM`.
    pub fn stage(&mut self, image: &str, name: Option<&str>) -> Result<(), Error> {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        match name {
            Some(name) => self.line(&format!("FROM {image} AS {name}")),
            None => self.line(&format!("FROM {image}")),
        }
    }

    /// Changes to a directory of the build context. The empty string is its root, `/app`.
    pub fn workdir(&mut self, dir: &str) -> Result<(), Error> {
        self.line(&format!("WORKDIR {}", check_literal(&path_in_image(dir))?))
    }

    pub fn run(&mut self, command: &str) -> Result<(), Error> {
        self.line(&format!("RUN {command}"))
    }

    /// Writes one `ENV` instruction, or nothing if there are no variables.
    pub fn env(&mut self, variables: &[EnvVar]) -> Result<(), Error> {
        let mut lines: Vec<String> = variables.iter().map(EnvVar::assignment).collect();
        let Some(first) = lines.first_mut() else {
            return Ok(());
        };
        first.insert_str(0, "ENV ");
        self.continued_lines(&lines)
    }

    /// Writes a `COPY`. `paths` holds the sources, then the destination.
    pub fn copy(&mut self, flags: &str, paths: &[&str]) -> Result<(), Error> {
        for path in paths {
            check_literal(path)?;
        }
        let needs_json = paths
            .iter()
            .any(|path| path.contains(char::is_whitespace) || path.starts_with('-'));
        let operands = if needs_json {
            json_array(paths)
        } else {
            paths.join(" ")
        };
        let mut parts = vec!["COPY", flags, &operands];
        parts.retain(|part| !part.is_empty());
        self.line(&parts.join(" "))
    }

    /// Copies files to the same paths under the working directory, and corrects the letter case of
    /// the manifests among them.
    pub fn copy_manifests(&mut self, files: &[String]) -> Result<(), Error> {
        let mut by_destination: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for file in files {
            let dir = parent(file);
            let destination = match corrected_manifest_name(file) {
                Some(name) => join(dir, name),
                None if dir.is_empty() => "./".to_owned(),
                None => format!("{dir}/"),
            };
            by_destination.entry(destination).or_default().push(file);
        }
        for (destination, mut paths) in by_destination {
            paths.push(&destination);
            self.copy("", &paths)?;
        }
        Ok(())
    }

    /// Copies the whole build context. Manifests in the wrong letter case are copied once more,
    /// under their correct names.
    pub fn copy_context(&mut self, manifests: &[String]) -> Result<(), Error> {
        self.line("COPY . .")?;
        let misspelled: Vec<String> = manifests
            .iter()
            .filter(|file| corrected_manifest_name(file).is_some())
            .cloned()
            .collect();
        self.copy_manifests(&misspelled)
    }

    /// Installs Debian packages in a stage that is based on `image`. Fails if that is Alpine.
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
        self.continued_lines(&[
            "RUN apt-get update",
            &format!("&& apt-get install -y --no-install-recommends {names}"),
            "&& rm -rf /var/lib/apt/lists/*",
        ])
    }

    pub fn expose_and_cmd(&mut self, port: Option<u16>, argv: &[String]) -> Result<(), Error> {
        if let Some(port) = port {
            self.line(&format!("EXPOSE {port}"))?;
        }
        self.line(&format!("CMD {}", json_array(argv)))
    }
}

pub fn is_alpine(image: &str) -> bool {
    image.contains("alpine")
}

/// An image's name without its registry, namespace, tag and digest.
fn short_image_name(image: &str) -> Option<&str> {
    file_name(image).split([':', '@']).next()
}

/// Where a path of the build context is in the image.
pub fn path_in_image(path: &str) -> String {
    format!("/{}", join("app", path))
}

/// Returns the path unchanged. Fails if the builder would expand it, unquote it, or match it as a
/// wildcard.
pub fn check_literal(path: &str) -> Result<&str, Error> {
    let is_special = |character: char| character.is_control() || "$\"'\\*?[<".contains(character);
    if path.contains(is_special) {
        return Err(Error::Unwritable(path.to_owned()));
    }
    Ok(path)
}

/// The correct name of a manifest whose letter case is wrong. `None` for any other file.
fn corrected_manifest_name(file: &str) -> Option<&'static str> {
    let name = file_name(file);
    CASE_SENSITIVE_MANIFESTS
        .into_iter()
        .find(|correct| *correct != name && correct.eq_ignore_ascii_case(name))
}

fn json_array(items: &[impl AsRef<str>]) -> String {
    let quoted: Vec<String> = items
        .iter()
        .map(|item| serde_json::Value::from(item.as_ref()).to_string())
        .collect();
    format!("[{}]", quoted.join(", "))
}

fn copyright_comment(copyright: &str) -> String {
    let copyright = copyright.trim().replace("\r\n", "\n");
    let mut comment = String::new();
    for line in copyright.split_terminator(['\n', '\r']) {
        let line = line.replace(char::is_control, " ");
        // `# name=value` is a parser directive, unless a plain comment comes before it.
        if comment.is_empty() && line.contains('=') {
            comment.push_str("#\n");
        }
        let line = line.strip_prefix("# ").unwrap_or(&line);
        comment.push_str(format!("# {line}").trim_end());
        comment.push('\n');
    }
    comment
}
