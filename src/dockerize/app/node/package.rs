//! A `package.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::dockerize::app::Error;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::join;

type Names = BTreeMap<String, Value>;

/// Fields that npm lets have several shapes are kept as JSON.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    pub name: Option<String>,
    pub main: Value,
    pub homepage: Value,
    pub package_manager: Option<String>,
    pub dependencies: Names,
    pub dev_dependencies: Names,
    pub peer_dependencies: Names,
    pub optional_dependencies: Names,
    pub engines: Value,
    pub volta: Value,
    workspaces: Value,
    scripts: Names,
}

impl Package {
    pub fn read(app: &Folder, folder: &str) -> Result<Option<Self>, Error> {
        app.json(&join(folder, "package.json"))
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        let script = self.scripts.get(name)?.as_str()?.trim();
        (!script.is_empty()).then_some(script)
    }

    pub fn all_dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.dependencies.iter().chain(&self.dev_dependencies);
        all.map(|(name, range)| (name.as_str(), range.as_str().unwrap_or_default()))
    }

    pub fn uses(&self, name: &str) -> bool {
        self.dependencies.contains_key(name) || self.dev_dependencies.contains_key(name)
    }

    pub fn is_dev_only(&self, name: &str) -> bool {
        self.dev_dependencies.contains_key(name) && !self.dependencies.contains_key(name)
    }

    pub fn script_names(&self) -> impl Iterator<Item = &str> {
        self.scripts.keys().map(String::as_str)
    }

    pub fn workspace_globs(&self) -> Vec<String> {
        let globs = self.workspaces.get("packages").unwrap_or(&self.workspaces);
        Vec::deserialize(globs).unwrap_or_default()
    }

    /// Whether installing runs the package's own code or links one of its folders.
    pub fn installs_from_source(&self) -> bool {
        let hooks = ["preinstall", "install", "postinstall", "prepare"];
        let is_local = |range| pattern!(r"^(file:|link:|portal:|\.)").is_match(range);
        hooks.iter().any(|hook| self.script(hook).is_some())
            || self.uses("prisma")
            || self.all_dependencies().any(|(_, range)| is_local(range))
    }
}
