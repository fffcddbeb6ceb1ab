//! Reads a `package.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::dockerize::app::Error;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::join;

type JsonObject = BTreeMap<String, Value>;

/// The fields for which npm accepts several types stay JSON values.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    pub name: Option<String>,
    pub main: Value,
    pub homepage: Value,
    pub package_manager: Option<String>,
    pub dependencies: JsonObject,
    pub dev_dependencies: JsonObject,
    pub peer_dependencies: JsonObject,
    pub optional_dependencies: JsonObject,
    pub engines: Value,
    pub volta: Value,
    workspaces: Value,
    scripts: JsonObject,
}

#[derive(Clone, Copy)]
pub struct Dependency<'a> {
    pub name: &'a str,
    /// A version range, a path or a URL.
    pub spec: &'a str,
}

impl Package {
    /// Reads the `package.json` in `dir`. Returns `None` if there is none.
    pub fn read(app: &AppDir, dir: &str) -> Result<Option<Self>, Error> {
        app.read_json(&join(dir, "package.json"))
    }

    /// Like [`Self::read`], but a missing or broken file gives an empty package.
    pub fn read_or_default(app: &AppDir, dir: &str) -> Self {
        Self::read(app, dir).ok().flatten().unwrap_or_default()
    }

    /// A script's command line. A blank script counts as missing.
    pub fn script(&self, name: &str) -> Option<&str> {
        let script = self.scripts.get(name)?.as_str()?.trim();
        (!script.is_empty()).then_some(script)
    }

    pub fn has_script(&self, name: &str) -> bool {
        self.script(name).is_some()
    }

    pub fn script_names(&self) -> impl Iterator<Item = &str> {
        self.scripts.keys().map(String::as_str)
    }

    /// The production dependencies, then those for development.
    pub fn all_dependencies(&self) -> impl Iterator<Item = Dependency<'_>> {
        let all = self.dependencies.iter().chain(&self.dev_dependencies);
        all.map(|(name, spec)| Dependency {
            name,
            spec: spec.as_str().unwrap_or_default(),
        })
    }

    /// Whether `name` is a dependency for production or for development.
    pub fn depends_on(&self, name: &str) -> bool {
        self.dependencies.contains_key(name) || self.dev_dependencies.contains_key(name)
    }

    pub fn is_production_dependency(&self, name: &str) -> bool {
        self.dependencies.contains_key(name)
    }

    pub fn is_dev_only(&self, name: &str) -> bool {
        self.dev_dependencies.contains_key(name) && !self.dependencies.contains_key(name)
    }

    /// The globs in `workspaces`, which is either a list or an object with a `packages` list.
    pub fn workspace_globs(&self) -> Vec<String> {
        let globs = self.workspaces.get("packages").unwrap_or(&self.workspaces);
        Vec::deserialize(globs).unwrap_or_default()
    }

    /// Whether installing runs the package's own code or links one of its directories.
    pub fn install_needs_source(&self) -> bool {
        let hooks = ["preinstall", "install", "postinstall", "prepare"];
        let local_path = pattern!(r"^(file:|link:|portal:|\.)");
        hooks.iter().any(|hook| self.has_script(hook))
            || self.depends_on("prisma")
            || self
                .all_dependencies()
                .any(|dependency| local_path.is_match(dependency.spec))
    }
}
