//! Detects a Python app and writes its Dockerfile.
//!
//! `manifest` reads what the app depends on. `entry`, `web_app` and `django` find the file that
//! starts it and the app object in that file. From these, `plan` chooses a `server` and a port, and
//! collects the `requirements`. The result is a [`PythonBuild`], which `render` turns into a
//! Dockerfile.

mod django;
mod entry;
mod imports;
mod manifest;
mod plan;
mod python_version;
mod render;
mod requirements;
mod server;
mod web_app;

use super::app_dir::AppDir;
use super::command::read_procfile_command;
use super::node::AssetBuild;
use super::{AppType, Detection, Error};
use manifest::{Installer, Manifest};
use plan::{AddressVariables, plan_app};
use requirements::Requirements;
use server::Server;

/// Each framework's package and app type, in order of precedence: a FastAPI app may mount a Flask
/// app, but not the reverse.
const FRAMEWORKS: [(&str, AppType); 3] = [
    ("django", AppType::Django),
    ("fastapi", AppType::Fastapi),
    ("flask", AppType::Flask),
];

#[derive(Debug, Clone)]
pub struct PythonBuild {
    version: String,
    manifest: Manifest,
    /// The directory that imports start from. Empty if that is the app's own.
    import_root: String,
    server: Server,
    requirements: Requirements,
    address_variables: Option<AddressVariables>,
    collect_static: Option<django::CollectStatic>,
    /// Whether a Flask app calls `run` outside a main guard.
    runs_on_import: bool,
    assets: Option<AssetBuild>,
    /// The variables that `docker run` should set for a run on this machine.
    pub run_env: Vec<(String, String)>,
}

impl PythonBuild {
    pub fn install_inputs(&self) -> impl Iterator<Item = &String> {
        let asset_inputs = self.assets.iter().flat_map(AssetBuild::install_inputs);
        self.manifest.inputs.iter().chain(asset_inputs)
    }

    /// Whether a byte order mark in the file of this name breaks the install. Python's own TOML
    /// parser rejects one, and uv's does not.
    pub fn rejects_bom(&self, name: &str) -> bool {
        let is_parsed_by_python =
            self.manifest.installer == Installer::Poetry || self.requirements.installs_project;
        name == "pyproject.toml" && is_parsed_by_python
    }

    /// Whether the start command tells the server its port.
    pub fn sets_port(&self) -> bool {
        !matches!(
            self.server,
            Server::Script(_) | Server::ConsoleScript(_) | Server::Procfile(_)
        )
    }
}

/// Recognizes an app that uses or lists Django, FastAPI or Flask.
pub fn detect_framework(app: &AppDir) -> Result<Option<Detection>, Error> {
    let manifest = Manifest::read(app)?;
    if manifest.file.is_none() && !is_python_without_manifest(app)? {
        return Ok(None);
    }
    let procfile = read_procfile_command(app)?;
    let procfile = procfile.as_deref();

    // The code counts even if the framework is not listed, since it may be an indirect dependency.
    for (_, app_type) in FRAMEWORKS {
        let entry = match app_type {
            AppType::Django => django::find_entry(app, &manifest)?,
            _ => web_app::find_entry(app, app_type, procfile)?,
        };
        if entry.is_some() {
            return plan_app(app, manifest, app_type, entry, procfile).map(Some);
        }
    }

    let Some((_, app_type)) = FRAMEWORKS
        .into_iter()
        .find(|(package, _)| manifest.lists(package))
    else {
        return Ok(None);
    };
    if app_type == AppType::Django {
        return plan_app(app, manifest, app_type, None, procfile).map(Some);
    }
    // The listed framework may only be a dependency of the one that the app uses.
    if let Some(entry) = web_app::find_entry(app, AppType::Python, procfile)? {
        return plan_app(app, manifest, AppType::Python, Some(entry), procfile).map(Some);
    }
    let mut entry = entry::find_script(app, procfile)?;
    if imports::imports_framework(app)?
        && let Some(entry) = &mut entry
    {
        entry.app_object = web_app::find_conventional_object(app, &entry.file);
    }
    plan_app(app, manifest, app_type, entry, procfile).map(Some)
}

/// Recognizes any other Python app: one on a less common framework, or a script.
pub fn detect_any(app: &AppDir) -> Result<Option<Detection>, Error> {
    let manifest = Manifest::read(app)?;
    let procfile = read_procfile_command(app)?;
    let procfile = procfile.as_deref();
    let has_other_app = app
        .find_first_file(&["package.json", "index.html"])
        .is_some();
    if manifest.file.is_none() && (has_other_app || !is_python_without_manifest(app)?) {
        return Ok(None);
    }

    let entry = match web_app::find_entry(app, AppType::Python, procfile)? {
        Some(entry) => Some(entry),
        None => entry::find_script(app, procfile)?,
    };
    if entry.is_none() && manifest.console_scripts.is_empty() && has_other_app {
        return Ok(None);
    }
    plan_app(app, manifest, AppType::Python, entry, procfile).map(Some)
}

/// Whether a directory that has no Python manifest holds a Python app anyway.
fn is_python_without_manifest(app: &AppDir) -> Result<bool, Error> {
    if app.has_file("manage.py") {
        return Ok(true);
    }
    if app
        .find_first_file(&["package.json", "go.mod", "Cargo.toml"])
        .is_some()
    {
        return Ok(false);
    }
    let is_top_level_script = |file: &String| file.ends_with(".py") && !file.contains('/');
    Ok(app.files()?.iter().any(is_top_level_script))
}
