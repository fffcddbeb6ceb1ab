//! What a Python app depends on, and which tool installs it.

use std::collections::BTreeMap;

use crate::dockerize::app::document::Toml;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::members::Members;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::version::{PYTHON, Version};
use crate::dockerize::app::{Error, version};

/// Those for production first.
const REQUIREMENTS: [&str; 7] = [
    "requirements/production.txt",
    "requirements/prod.txt",
    "requirements-prod.txt",
    "requirements.txt",
    "requirements/base.txt",
    "requirements/common.txt",
    "requirements.in",
];

/// Compiled packages, and their first releases with wheels for Python 3.10, 3.11 and 3.12.
const FIRST_WHEELS: [(&str, [&str; 3]); 7] = [
    ("numpy", ["1.21.2", "1.23.2", "1.26"]),
    ("pandas", ["1.3.3", "1.5", "2.1.1"]),
    ("scipy", ["1.7.2", "1.9.2", "1.11.2"]),
    ("scikit-learn", ["1.0.2", "1.1.3", "1.3.1"]),
    ("matplotlib", ["3.5", "3.6", "3.7.3"]),
    ("pillow", ["8.3.2", "9.2", "10"]),
    ("psycopg2-binary", ["2.9.1", "2.9.5", "2.9.9"]),
];

const MAX_INCLUDES: usize = 50;

/// This many pins suggest the output of `pip freeze`.
const FROZEN_PINS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Installer {
    #[default]
    Nothing,
    Requirements,
    /// A `pyproject.toml` with no lockfile.
    Project,
    Setuptools,
    Uv,
    Poetry,
    Pipenv,
}

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub file: Option<String>,
    pub installer: Installer,
    /// All that the installer reads, within the build context.
    pub inputs: Vec<String>,
    pub is_locked: bool,
    /// Whether some dependency is a folder of the app's.
    pub needs_source: bool,
    pub needs_git: bool,
    /// Packages that the code imports and no manifest lists.
    pub unlisted: Vec<&'static str>,
    pub project: Option<String>,
    /// The commands that the project installs.
    pub scripts: Vec<String>,
    /// The dependencies that are folders, and where they are.
    pub paths: Vec<(String, String)>,
    pub workspace_root: Option<Folder>,
    /// The app's folder within the build context.
    pub member: String,
    /// The rest of each requirement, by its normalized name.
    packages: BTreeMap<String, String>,
    python_range: Option<(&'static str, String)>,
}

impl Manifest {
    pub fn read(app: &Folder) -> Result<Self, Error> {
        let mut manifest = Self::default();
        let pyproject = app.toml("pyproject.toml")?;
        let mut project_installer = None;
        if let Some(pyproject) = &pyproject {
            manifest.read_metadata(pyproject);
            project_installer = manifest.project_installer(app, pyproject)?;
        }
        let requirements = app.find_any(&REQUIREMENTS);
        let prefers_pipenv = app.find("Pipfile.lock").is_some() || requirements.is_none();
        if let (Some(pyproject), Some(installer)) = (&pyproject, project_installer)
            && (manifest.is_locked || requirements.is_none() && app.find("Pipfile").is_none())
        {
            manifest.read_project(app, pyproject, installer)?;
        } else if prefers_pipenv && let Some(pipfile) = app.toml("Pipfile")? {
            manifest.read_pipfile(app, &pipfile);
        } else if let Some(file) = requirements {
            manifest.installer = Installer::Requirements;
            manifest.read_requirements(app, &file)?;
            manifest.file = Some(file);
        } else if let Some(setup) = app.read("setup.py")? {
            manifest.installer = Installer::Setuptools;
            manifest.file = app.find("setup.py");
            manifest.needs_source = true;
            let list = pattern!(r#"install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]])*)"#);
            for line in pattern!(r#"["']([^"']+)["']"#).all(list.first(&setup).unwrap_or("")) {
                manifest.add(line);
            }
        }
        Ok(manifest)
    }

    pub fn lists(&self, package: &str) -> bool {
        self.packages.contains_key(package)
    }

    pub fn requirements(&self) -> impl Iterator<Item = (&str, &str)> {
        let listed = self
            .packages
            .iter()
            .map(|(name, rest)| (name.as_str(), rest.as_str()));
        listed.chain(self.unlisted.iter().map(|name| (*name, "")))
    }

    /// Whether the lockfile holds the package, which may be only another's dependency.
    pub fn locks(&self, app: &Folder, package: &str) -> bool {
        let entries = [
            format!("\nname = \"{package}\"\n"),
            format!("\"{package}\": {{"),
        ];
        let locks = self.inputs.iter().filter(|file| file.ends_with(".lock"));
        locks
            .map(|file| app.skim(file))
            .any(|text| entries.iter().any(|it| text.contains(it)))
    }

    pub fn requirement(&self, package: &str) -> Option<&str> {
        self.packages.get(package).map(String::as_str)
    }

    /// The release that a requirement is held to, by `==` or `~=`.
    pub fn pinned(&self, package: &str) -> Option<Version> {
        let pin = pattern!(r"(?:==\s*|~=\s*)(\d+\.\d+)(?:\.[\d*]|\s*$)");
        pin.first(self.requirement(package)?).map(version::parse)
    }

    pub fn python_version(&self, app: &Folder) -> Result<String, Error> {
        if let Some(pinned) = PYTHON.pinned(app, &[".python-version", "runtime.txt"], "python")? {
            return Ok(pinned);
        }
        let (file, range) = self.python_range.clone().unwrap_or_default();
        let ceiling =
            (self.first_python_without_wheels()).or(self.predates_python_3_12().then_some("3.12"));
        match ceiling.and_then(|it| PYTHON.choose(&format!("{range} <{it}"))) {
            Some(older) => Ok(older),
            None => PYTHON.required(app, file, &range),
        }
    }

    fn first_python_without_wheels(&self) -> Option<&'static str> {
        let too_old = |index: usize| {
            FIRST_WHEELS.iter().any(|(package, firsts)| {
                let pin = self
                    .requirement(package)
                    .and_then(|it| pattern!(r"==\s*(\d+\.\d+(?:\.\d+)?)\s*(?:$|[;\s])").first(it));
                pin.zip(firsts.get(index))
                    .is_some_and(|(pin, first)| version::parse(pin) < version::parse(first))
            })
        };
        let lines = ["3.10", "3.11", "3.12"].into_iter().enumerate();
        lines
            .into_iter()
            .find(|(index, _)| too_old(*index))
            .map(|it| it.1)
    }

    fn predates_python_3_12(&self) -> bool {
        let is_before =
            |package, release: &[u32]| self.pinned(package).is_some_and(|it| *it < *release);
        // These import distutils and other modules that it dropped.
        let cannot_run = is_before("django", &[4]) || is_before("flask", &[2]);
        // A list that was frozen beside these tends to pin releases that have no wheel for it.
        let is_dated = is_before("django", &[5])
            || is_before("flask", &[3, 1])
            || is_before("fastapi", &[0, 110]);
        let pins = self.packages.values().filter(|rest| rest.contains("=="));
        cannot_run || is_dated && pins.count() >= FROZEN_PINS
    }

    fn read_metadata(&mut self, pyproject: &Toml) {
        let range = (pyproject.text(&["project", "requires-python"])).or(pyproject.text(&[
            "tool",
            "poetry",
            "dependencies",
            "python",
        ]));
        self.python_range = range.map(|range| ("pyproject.toml", range.to_owned()));
        self.project = pyproject.text(&["project", "name"]).map(str::to_owned);
        let scripts = (pyproject.entries(&["project", "scripts"]))
            .chain(pyproject.entries(&["tool", "poetry", "scripts"]));
        self.scripts = scripts.map(|(name, _)| name.clone()).collect();
    }

    /// `None` for a `pyproject.toml` that only configures tools.
    fn project_installer(
        &mut self,
        app: &Folder,
        pyproject: &Toml,
    ) -> Result<Option<Installer>, Error> {
        let has_project = pyproject.get(&["project"]).is_some();
        let has_poetry = pyproject.get(&["tool", "poetry"]).is_some();
        if !has_project && !has_poetry {
            return Ok(None);
        }
        for (lockfile, installer) in [
            ("uv.lock", Installer::Uv),
            ("poetry.lock", Installer::Poetry),
        ] {
            if let Some(lockfile) = app.find(lockfile) {
                self.inputs.push(lockfile);
                self.is_locked = true;
                return Ok(Some(installer));
            }
        }
        for (root, member) in app.possible_workspaces()? {
            if let Ok(Some(above)) = root.toml("pyproject.toml")
                && Members::new(&above.texts(&["tool", "uv", "workspace", "members"]))
                    .contains(&member)
                && root.find("uv.lock").is_some()
            {
                self.is_locked = true;
                self.needs_source = true;
                self.member = member;
                self.workspace_root = Some(root);
                return Ok(Some(Installer::Uv));
            }
        }
        let lists_for_poetry = pyproject.get(&["tool", "poetry", "dependencies"]).is_some();
        Ok(Some(if lists_for_poetry {
            Installer::Poetry
        } else {
            Installer::Project
        }))
    }

    fn read_project(
        &mut self,
        app: &Folder,
        pyproject: &Toml,
        installer: Installer,
    ) -> Result<(), Error> {
        self.installer = installer;
        self.file = app.find("pyproject.toml");
        self.inputs
            .splice(0..0, self.file.iter().map(|it| join(&self.member, it)));
        let listed = pyproject.get(&["project", "dependencies"]);
        if listed.is_some_and(|it| !it.is_array()) {
            return Err(app.error("pyproject.toml", "project.dependencies is not a list"));
        }
        for requirement in pyproject.texts(&["project", "dependencies"]) {
            self.add(&requirement);
        }
        for (name, detail) in pyproject.entries(&["tool", "poetry", "dependencies"]) {
            self.add_entry(name, detail);
        }
        for (name, source) in pyproject.entries(&["tool", "uv", "sources"]) {
            self.note_source(name, source);
        }
        self.needs_source |= pyproject.get(&["tool", "uv", "workspace"]).is_some()
            || pyproject.list(&["project", "dynamic"]).next().is_some();
        Ok(())
    }

    fn read_pipfile(&mut self, app: &Folder, pipfile: &Toml) {
        self.installer = Installer::Pipenv;
        self.file = app.find("Pipfile");
        let lockfile = app.find("Pipfile.lock");
        self.is_locked = lockfile.is_some();
        self.inputs = self.file.iter().cloned().chain(lockfile).collect();
        if let Some(version) = pipfile.text(&["requires", "python_version"]) {
            self.python_range = Some(("Pipfile", version.to_owned()));
        }
        for (name, detail) in pipfile.entries(&["packages"]) {
            self.add_entry(name, detail);
        }
    }

    fn read_requirements(&mut self, app: &Folder, file: &str) -> Result<(), Error> {
        self.inputs.push(file.to_owned());
        let text = app.read(file)?.unwrap_or_default().replace("\\\n", " ");
        let include = pattern!(r"^(?:-([rc])|--(r)equirement|--constraint)[=\s]*(.+)");
        for line in pattern!(r"(?m)(^|[ \t])#.*")
            .replace(&text, "")
            .lines()
            .map(str::trim)
        {
            let Some([short, long, target]) = include.groups(line).next() else {
                self.add(line);
                continue;
            };
            if target.contains("://") {
                continue;
            }
            let path = join(parent(file), target.trim_matches(['"', '\'']));
            if self
                .inputs
                .iter()
                .any(|seen| seen.eq_ignore_ascii_case(&path))
            {
                continue;
            }
            if self.inputs.len() >= MAX_INCLUDES {
                return Err(app.error(
                    file,
                    format!("is past the limit of {MAX_INCLUDES} included files"),
                ));
            }
            if path.starts_with("..") || target.starts_with('/') || !app.has_file(&path) {
                return Err(app.error(
                    file,
                    format!("includes {target:?}, which is not in the app's directory"),
                ));
            }
            if short == "r" || long == "r" {
                self.read_requirements(app, &path)?;
            } else {
                self.inputs.push(path);
            }
        }
        Ok(())
    }

    /// Takes a line of a requirements file, or a PEP 508 requirement.
    fn add(&mut self, line: &str) {
        self.needs_git |= line.contains("git+");
        self.needs_source |= pattern!(
            r"^(?:-e|--editable|-f|--find-links)?[=\s]*(?:\.|[\w-]+/)|\bfile:|^[\w.-]+\.(whl|tar\.gz)$"
        )
        .is_match(line);
        let outside = pattern!(r"^(?:-e|--editable)?[=\s]*(\.\./\S*)|@ file://(/\S+)")
            .groups::<2>(line)
            .flatten();
        self.paths.extend(
            outside
                .filter(|it| !it.is_empty())
                .map(|path| ("a requirement".to_owned(), path.to_owned())),
        );
        let requirement = pattern!(r"^\s*([A-Za-z0-9][\w.-]*)\s*((?:[\[(<>=!~;@]|--).*)?$");
        if let Some([name, rest]) = requirement.groups(line).next() {
            self.packages.insert(normalize(name), rest.to_owned());
        }
    }

    /// Takes a dependency as Poetry and Pipenv write it.
    fn add_entry(&mut self, name: &str, detail: &toml::Value) {
        self.note_source(name, detail);
        let version = detail
            .get("version")
            .unwrap_or(detail)
            .as_str()
            .unwrap_or_default();
        let is_exact = version.starts_with(|it: char| it.is_ascii_digit());
        let rest = format!("{}{version}", if is_exact { "==" } else { "" });
        self.packages.insert(normalize(name), rest);
    }

    fn note_source(&mut self, name: &str, source: &toml::Value) {
        let path = source.get("path").and_then(toml::Value::as_str);
        self.paths
            .extend(path.map(|path| (name.to_owned(), path.to_owned())));
        self.needs_git |= source.get("git").is_some();
        self.needs_source |= source.get("path").or(source.get("workspace")).is_some();
    }
}

fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}
