//! Reads what a Python app depends on, and decides which tool installs it.
//!
//! An app may have several manifests. The first of these is used:
//!
//! 1. A `pyproject.toml` with a lockfile, or with neither a requirements file nor a `Pipfile`.
//! 2. A `Pipfile` with a lockfile, or without a requirements file.
//! 3. A requirements file.
//! 4. A `setup.py`.

use std::collections::BTreeMap;

use crate::dockerize::app::app_dir::{AppDir, WorkspaceLocation};
use crate::dockerize::app::members::WorkspaceMembers;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::toml_document::TomlDocument;
use crate::dockerize::app::version::Version;
use crate::dockerize::app::{Error, version};

/// Those for production come first.
const REQUIREMENTS_FILES: [&str; 7] = [
    "requirements/production.txt",
    "requirements/prod.txt",
    "requirements-prod.txt",
    "requirements.txt",
    "requirements/base.txt",
    "requirements/common.txt",
    "requirements.in",
];

const MAX_INCLUDES: usize = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Installer {
    /// The app has no manifest.
    #[default]
    None,
    /// pip, from a requirements file.
    Pip,
    /// `uv pip`, from a `pyproject.toml` that has no lockfile.
    UvPip,
    /// pip, from a `setup.py`.
    Setuptools,
    /// `uv sync`, from a `uv.lock`.
    UvSync,
    Poetry,
    Pipenv,
}

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// `None` if the app has no manifest.
    pub file: Option<String>,
    pub installer: Installer,
    /// The files of the build context that the installer reads.
    pub inputs: Vec<String>,
    pub is_locked: bool,
    /// Whether the install needs the whole context, as it does for a dependency on a directory.
    pub needs_source: bool,
    pub needs_git: bool,
    /// Packages that the code imports and no manifest lists.
    pub unlisted_packages: Vec<&'static str>,
    pub project_name: Option<String>,
    /// The commands that installing the project itself provides.
    pub console_scripts: Vec<String>,
    pub path_dependencies: Vec<PathDependency>,
    pub python_range: PythonRange,
    pub workspace_root: Option<AppDir>,
    /// The app's directory within the build context.
    pub member: String,
    /// The specifier of each listed package, by its normalized name.
    specifiers: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct PathDependency {
    /// How a message refers to the dependency.
    pub name: String,
    pub path: String,
}

/// The Python versions that `file` asks for. Both fields are empty if no file does.
#[derive(Debug, Clone, Default)]
pub struct PythonRange {
    pub file: &'static str,
    pub range: String,
}

pub struct Requirement<'a> {
    pub name: &'a str,
    /// All that follows the name, such as `[standard]>=0.110`.
    pub specifier: &'a str,
}

impl Manifest {
    /// Fails if a manifest is malformed, or includes a file from outside the app's directory.
    pub fn read(app: &AppDir) -> Result<Self, Error> {
        let mut manifest = Self::default();
        let pyproject = app.read_toml("pyproject.toml")?;
        let requirements_file = app.find_first_file(&REQUIREMENTS_FILES);

        if let Some(pyproject) = &pyproject {
            manifest.read_project_metadata(pyproject);
            let installer = manifest.choose_project_installer(app, pyproject)?;
            let has_other_manifest =
                requirements_file.is_some() || app.find_file("Pipfile").is_some();
            if let Some(installer) = installer
                && (manifest.is_locked || !has_other_manifest)
            {
                manifest.installer = installer;
                manifest.read_project_dependencies(app, pyproject)?;
                return Ok(manifest);
            }
        }

        let prefers_pipenv = app.find_file("Pipfile.lock").is_some() || requirements_file.is_none();
        if prefers_pipenv && let Some(pipfile) = app.read_toml("Pipfile")? {
            manifest.read_pipfile(app, &pipfile);
        } else if let Some(file) = requirements_file {
            manifest.installer = Installer::Pip;
            manifest.read_requirements_file(app, &file)?;
            manifest.file = Some(file);
        } else if let Some(code) = app.read("setup.py")? {
            manifest.read_setup_py(app, &code);
        }
        Ok(manifest)
    }

    /// Whether the package is a direct dependency.
    pub fn lists(&self, package: &str) -> bool {
        self.specifiers.contains_key(package)
    }

    /// Whether the lockfile holds the package, which may be an indirect dependency.
    pub fn locks(&self, app: &AppDir, package: &str) -> bool {
        let toml_entry = format!("\nname = \"{package}\"\n");
        let json_entry = format!("\"{package}\": {{");
        let mut lockfiles = self.inputs.iter().filter(|file| file.ends_with(".lock"));
        lockfiles.any(|file| {
            let lock = app.read_or_empty(file);
            lock.contains(&toml_entry) || lock.contains(&json_entry)
        })
    }

    /// The listed packages, then the unlisted ones.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        let listed = self
            .specifiers
            .iter()
            .map(|(name, specifier)| Requirement { name, specifier });
        let unlisted = self.unlisted_packages.iter().map(|name| Requirement {
            name,
            specifier: "",
        });
        listed.chain(unlisted)
    }

    /// What follows the name of a listed package, such as `[standard]>=0.110`.
    pub fn specifier(&self, package: &str) -> Option<&str> {
        self.specifiers.get(package).map(String::as_str)
    }

    /// The `major.minor` release to which `==` or `~=` pins the package.
    pub fn pinned_release(&self, package: &str) -> Option<Version> {
        let pin = pattern!(r"(?:==\s*|~=\s*)(\d+\.\d+)(?:\.[\d*]|\s*$)");
        pin.first_capture(self.specifier(package)?)
            .map(version::parse)
    }

    /// Reads the parts of a `pyproject.toml` that apply whichever manifest lists the dependencies.
    fn read_project_metadata(&mut self, pyproject: &TomlDocument) {
        let standard_range = pyproject.string(&["project", "requires-python"]);
        let poetry_range = pyproject.string(&["tool", "poetry", "dependencies", "python"]);
        if let Some(range) = standard_range.or(poetry_range) {
            self.python_range = PythonRange {
                file: "pyproject.toml",
                range: range.to_owned(),
            };
        }
        self.project_name = pyproject.string(&["project", "name"]).map(str::to_owned);

        let standard_scripts = pyproject.entries(&["project", "scripts"]);
        let poetry_scripts = pyproject.entries(&["tool", "poetry", "scripts"]);
        self.console_scripts = standard_scripts
            .chain(poetry_scripts)
            .map(|(name, _)| name.clone())
            .collect();
    }

    /// Chooses the installer for a `pyproject.toml`, and records its lockfile and workspace.
    /// Returns `None` for a file that only configures tools.
    fn choose_project_installer(
        &mut self,
        app: &AppDir,
        pyproject: &TomlDocument,
    ) -> Result<Option<Installer>, Error> {
        if !pyproject.has(&["project"]) && !pyproject.has(&["tool", "poetry"]) {
            return Ok(None);
        }
        for (name, installer) in [
            ("uv.lock", Installer::UvSync),
            ("poetry.lock", Installer::Poetry),
        ] {
            if let Some(lockfile) = app.find_file(name) {
                self.inputs.push(lockfile);
                self.is_locked = true;
                return Ok(Some(installer));
            }
        }
        if let Some(workspace) = app
            .workspace_candidates()?
            .into_iter()
            .find(is_locked_uv_workspace)
        {
            self.is_locked = true;
            self.needs_source = true;
            self.member = workspace.member;
            self.workspace_root = Some(workspace.root);
            return Ok(Some(Installer::UvSync));
        }
        if pyproject.has(&["tool", "poetry", "dependencies"]) {
            return Ok(Some(Installer::Poetry));
        }
        Ok(Some(Installer::UvPip))
    }

    fn read_project_dependencies(
        &mut self,
        app: &AppDir,
        pyproject: &TomlDocument,
    ) -> Result<(), Error> {
        self.file = app.find_file("pyproject.toml");
        if let Some(file) = &self.file {
            self.inputs.insert(0, join(&self.member, file));
        }
        let dependencies = pyproject.get(&["project", "dependencies"]);
        if dependencies.is_some_and(|value| !value.is_array()) {
            return Err(app.file_error("pyproject.toml", "project.dependencies is not a list"));
        }

        for requirement in pyproject.strings(&["project", "dependencies"]) {
            self.add_requirement(&requirement);
        }
        for (name, spec) in pyproject.entries(&["tool", "poetry", "dependencies"]) {
            self.add_table_dependency(name, spec);
        }
        for (name, source) in pyproject.entries(&["tool", "uv", "sources"]) {
            self.add_dependency_source(name, source);
        }
        let has_dynamic_fields = pyproject.array(&["project", "dynamic"]).next().is_some();
        if has_dynamic_fields || pyproject.has(&["tool", "uv", "workspace"]) {
            self.needs_source = true;
        }
        Ok(())
    }

    fn read_pipfile(&mut self, app: &AppDir, pipfile: &TomlDocument) {
        self.installer = Installer::Pipenv;
        self.file = app.find_file("Pipfile");
        let lockfile = app.find_file("Pipfile.lock");
        self.is_locked = lockfile.is_some();
        self.inputs = self.file.iter().cloned().chain(lockfile).collect();
        if let Some(version) = pipfile.string(&["requires", "python_version"]) {
            self.python_range = PythonRange {
                file: "Pipfile",
                range: version.to_owned(),
            };
        }
        for (name, spec) in pipfile.entries(&["packages"]) {
            self.add_table_dependency(name, spec);
        }
    }

    fn read_setup_py(&mut self, app: &AppDir, code: &str) {
        self.installer = Installer::Setuptools;
        self.file = app.find_file("setup.py");
        self.needs_source = true;
        let install_requires = pattern!(r#"install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]])*)"#);
        let list = install_requires.first_capture(code).unwrap_or_default();
        for requirement in pattern!(r#"["']([^"']+)["']"#).all_captures(list) {
            self.add_requirement(requirement);
        }
    }

    /// Reads a requirements file and those that it includes. A constraints file is only recorded as
    /// an input.
    fn read_requirements_file(&mut self, app: &AppDir, file: &str) -> Result<(), Error> {
        self.inputs.push(file.to_owned());
        let text = app.read(file)?.unwrap_or_default().replace("\\\n", " ");
        let text = pattern!(r"(?m)(^|[ \t])#.*").replace(&text, "");
        let include = pattern!(r"^(?:-([rc])|--(r)equirement|--constraint)[=\s]*(.+)");

        for line in text.lines().map(str::trim) {
            let Some([short_option, long_option, target]) = include.groups(line).next() else {
                self.add_requirement(line);
                continue;
            };
            let Some(path) = self.resolve_include(app, file, target)? else {
                continue;
            };
            if short_option == "r" || long_option == "r" {
                self.read_requirements_file(app, &path)?;
            } else {
                self.inputs.push(path);
            }
        }
        Ok(())
    }

    /// The path of the `target` that `file` includes. `None` for a URL, or a file that is already
    /// among the inputs.
    fn resolve_include(
        &self,
        app: &AppDir,
        file: &str,
        target: &str,
    ) -> Result<Option<String>, Error> {
        let path = join(parent(file), target.trim_matches(['"', '\'']));
        let is_known = self
            .inputs
            .iter()
            .any(|input| input.eq_ignore_ascii_case(&path));
        if target.contains("://") || is_known {
            return Ok(None);
        }
        if self.inputs.len() >= MAX_INCLUDES {
            let cause = format!("is past the limit of {MAX_INCLUDES} included files");
            return Err(app.file_error(file, cause));
        }
        if path.starts_with("..") || target.starts_with('/') || !app.has_file(&path) {
            let cause = format!("includes {target:?}, which is not in the app's directory");
            return Err(app.file_error(file, cause));
        }
        Ok(Some(path))
    }

    /// Adds a line of a requirements file, or a PEP 508 requirement.
    fn add_requirement(&mut self, line: &str) {
        // A directory, a `file:` URL or an archive.
        let local_source = pattern!(
            r"^(?:-e|--editable|-f|--find-links)?[=\s]*(?:\.|[\w-]+/)|\bfile:|^[\w.-]+\.(whl|tar\.gz)$"
        );
        self.needs_source |= local_source.is_match(line);
        self.needs_git |= line.contains("git+");

        let outside_path = pattern!(r"^(?:-e|--editable)?[=\s]*(\.\./\S*)|@ file://(/\S+)");
        for path in outside_path.groups::<2>(line).flatten() {
            if !path.is_empty() {
                self.path_dependencies.push(PathDependency {
                    name: "a requirement".to_owned(),
                    path: path.to_owned(),
                });
            }
        }

        let requirement = pattern!(r"^\s*([A-Za-z0-9][\w.-]*)\s*((?:[\[(<>=!~;@]|--).*)?$");
        if let Some([name, specifier]) = requirement.groups(line).next() {
            self.specifiers
                .insert(normalize_name(name), specifier.to_owned());
        }
    }

    /// Adds a dependency as Poetry and Pipenv write it: a version, or a table with a `version`.
    fn add_table_dependency(&mut self, name: &str, spec: &toml::Value) {
        self.add_dependency_source(name, spec);
        let version = spec
            .get("version")
            .unwrap_or(spec)
            .as_str()
            .unwrap_or_default();
        let is_exact = version.starts_with(|first: char| first.is_ascii_digit());
        let specifier = if is_exact {
            format!("=={version}")
        } else {
            version.to_owned()
        };
        self.specifiers.insert(normalize_name(name), specifier);
    }

    /// Records that a dependency comes from a path, a git repository or the workspace.
    fn add_dependency_source(&mut self, name: &str, source: &toml::Value) {
        if let Some(path) = source.get("path").and_then(toml::Value::as_str) {
            self.path_dependencies.push(PathDependency {
                name: name.to_owned(),
                path: path.to_owned(),
            });
        }
        self.needs_git |= source.get("git").is_some();
        self.needs_source |= source.get("path").is_some() || source.get("workspace").is_some();
    }
}

/// Whether the candidate is a uv workspace that has a lockfile and lists the app as a member.
fn is_locked_uv_workspace(candidate: &WorkspaceLocation) -> bool {
    let Ok(Some(pyproject)) = candidate.root.read_toml("pyproject.toml") else {
        return false;
    };
    let members =
        WorkspaceMembers::new(&pyproject.strings(&["tool", "uv", "workspace", "members"]));
    members.contains(&candidate.member) && candidate.root.find_file("uv.lock").is_some()
}

fn normalize_name(package: &str) -> String {
    package.to_lowercase().replace(['_', '.'], "-")
}
