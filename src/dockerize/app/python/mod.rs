//! Python apps.

mod django;
mod entry;
mod manifest;
mod needs;
mod render;
mod server;

use super::folder::Folder;
use super::{AppType, Detection, Error, Reason, node, port, start};
use entry::Entry;
use manifest::{Installer, Manifest};
use needs::System;
use server::Server;

/// In order of precedence: a FastAPI app may mount a Flask app, but not the reverse.
const FRAMEWORKS: [(&str, AppType); 3] = [
    ("django", AppType::Django),
    ("fastapi", AppType::Fastapi),
    ("flask", AppType::Flask),
];

/// Libraries whose scripts serve by themselves: the module, the call that starts it, the default
/// port, and the variables that set its address.
const SELF_SERVING: [(&str, &str, u16, Option<[&str; 2]>); 4] = [
    (
        "gradio",
        ".launch(",
        7860,
        Some(["GRADIO_SERVER_NAME", "GRADIO_SERVER_PORT"]),
    ),
    ("dash", ".run", 8050, Some(["HOST", "PORT"])),
    ("nicegui", "ui.run(", 8080, None),
    ("aiohttp", "run_app(", 8080, None),
];

#[derive(Debug, Clone)]
pub struct PythonBuild {
    version: String,
    manifest: Manifest,
    /// The folder that imports start from, when it is not the app's own.
    import_root: String,
    server: Server,
    system: System,
    /// The variables from which a script's server takes its host and its port.
    address_variables: Option<[&'static str; 2]>,
    collect_static: Option<django::CollectStatic>,
    /// Whether a Flask app calls `run` outside a main guard.
    runs_on_import: bool,
    assets: Option<node::Assets>,
    pub run_env: Vec<(String, String)>,
}

impl PythonBuild {
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        let assets = self.assets.iter().flat_map(node::Assets::inputs);
        self.manifest.inputs.iter().chain(assets)
    }

    /// Python's own TOML parser refuses a byte order mark, which uv's does not.
    pub fn rejects_mark(&self, name: &str) -> bool {
        name == "pyproject.toml"
            && (self.manifest.installer == Installer::Poetry || self.system.installs_project)
    }

    pub fn sets_port(&self) -> bool {
        !matches!(
            self.server,
            Server::Script(_) | Server::Installed(_) | Server::Procfile(_)
        )
    }
}

pub fn detect_framework(app: &Folder) -> Result<Option<Detection>, Error> {
    let manifest = Manifest::read(app)?;
    if manifest.file.is_none() && !is_loose_python(app)? {
        return Ok(None);
    }
    let procfile = start::procfile_web(app)?;
    let mut listed = None;
    for (package, app_type) in FRAMEWORKS {
        // The code is believed too: a framework may come in as another package's dependency.
        let entry = match app_type {
            AppType::Django => django::entry(app, manifest.lists(package))?,
            _ => entry::web_app(app, app_type, procfile.as_deref())?,
        };
        if entry.is_some() {
            return describe(app, manifest, app_type, entry).map(Some);
        }
        listed = listed.or(manifest.lists(package).then_some(app_type));
    }
    let Some(app_type) = listed else {
        return Ok(None);
    };
    // Another server may only have brought the listed one along.
    if app_type != AppType::Django
        && let Some(entry) = entry::web_app(app, AppType::Python, procfile.as_deref())?
    {
        return describe(app, manifest, AppType::Python, Some(entry)).map(Some);
    }
    let entry = match app_type {
        AppType::Django => None,
        _ if !imports_framework(app)? => entry::script(app, procfile.as_deref())?,
        _ => entry::script(app, procfile.as_deref())?.map(|it| it.with_conventional_app(app)),
    };
    describe(app, manifest, app_type, entry).map(Some)
}

pub fn detect_any(app: &Folder) -> Result<Option<Detection>, Error> {
    let manifest = Manifest::read(app)?;
    let procfile = start::procfile_web(app)?;
    let has_other_app = app.find_any(&["package.json", "index.html"]).is_some();
    if manifest.file.is_none() && (has_other_app || !is_loose_python(app)?) {
        return Ok(None);
    }
    let entry = match entry::web_app(app, AppType::Python, procfile.as_deref())? {
        Some(entry) => Some(entry),
        None => entry::script(app, procfile.as_deref())?,
    };
    if entry.is_none() && manifest.scripts.is_empty() && has_other_app {
        return Ok(None);
    }
    describe(app, manifest, AppType::Python, entry).map(Some)
}

/// Whether a folder with no Python manifest is a Python app all the same.
fn is_loose_python(app: &Folder) -> Result<bool, Error> {
    let is_script = |file: &String| file.ends_with(".py") && !file.contains('/');
    Ok(app.has_file("manage.py")
        || app
            .find_any(&["package.json", "go.mod", "Cargo.toml"])
            .is_none()
            && app.files()?.iter().any(is_script))
}

fn imports_framework(app: &Folder) -> Result<bool, Error> {
    let import = pattern!(r"(?m)^\s*(?:from|import)\s+(?:\w*flask|fastapi|connexion|eve\b)");
    Ok(app.any_has(&app.sources(&[".py"])?, import))
}

/// Why a framework's file that is run as a script would serve nothing.
fn idle_script(app: &Folder, entry: &Entry, sources: &[&str]) -> Option<Reason> {
    let (file, serves) = (&entry.file, pattern!(r"\b(run|serve)\w*\("));
    if entry.object.is_some() && !app.skim(file).contains("0.0.0.0") {
        Some(format!(
            "no server can import the app in {file}; move it to a module of another name"
        ))
    } else {
        (!app.any_has(sources, serves))
            .then(|| format!("{file} makes no app object and starts no server"))
    }
}

fn describe(
    app: &Folder,
    mut manifest: Manifest,
    app_type: AppType,
    entry: Option<Entry>,
) -> Result<Detection, Error> {
    let procfile = start::procfile_web(app)?;
    let sources = app.sources(&[".py"])?;
    let uses_streamlit =
        manifest.lists("streamlit") && app.any_has(&sources, pattern!(r"\bstreamlit\b"));
    let server = Server::choose(
        app_type,
        &manifest,
        entry.as_ref(),
        procfile.as_deref(),
        uses_streamlit,
    );
    let workspace_root = manifest.workspace_root.take();
    let mut notes = Vec::new();
    if manifest.file.is_none() {
        notes.push("no requirements.txt, pyproject.toml or Pipfile lists its packages".to_owned());
        let framework = FRAMEWORKS.iter().find(|it| it.1 == app_type);
        manifest.unlisted.extend(framework.map(|it| it.0));
    }
    let settings = match (&entry, app_type) {
        (Some(entry), AppType::Django) => django::Settings::read(app, entry),
        _ => django::Settings::default(),
    };
    notes.extend(settings.note());
    let code = entry
        .as_ref()
        .map(|it| app.skim(&it.file))
        .unwrap_or_default();
    let is_imported = matches!(server, Some(Server::Gunicorn(_) | Server::Uvicorn(_)));
    if is_imported && pattern!(r"(?ms)^if\s+__name__.*\b(create_all|init_db)\(").is_match(&code) {
        notes.push("a server skips the __main__ block; move the database set-up out of it".into());
    }
    if matches!(server, Some(Server::Runserver(_))) {
        notes.push("found no wsgi.py or asgi.py, so it runs on the development server".into());
    }
    let is_script = matches!(server, Some(Server::Script(_) | Server::Installed(_)));
    // A script with work of its own, beside which the framework is only listed.
    let is_only_listed =
        is_script && !port::without_comments(&code).trim().is_empty() && !imports_framework(app)?;
    let self_serving = SELF_SERVING.iter().find(|(module, call, ..)| {
        is_script
            && code.contains(call)
            && pattern!(r"(?m)^(?:from|import) (\w+)")
                .all(&code)
                .any(|it| it == *module)
    });
    let entry_point = entry.as_ref().map(|it| it.shown.clone());
    let port = (procfile.as_deref().and_then(port::in_command))
        .or_else(|| port::in_command(&port::without_comments(&app.skim("gunicorn.conf.py"))))
        .or_else(|| {
            let launchers = entry::SCRIPTS.into_iter();
            port::in_sources(app, entry_point.as_deref().into_iter().chain(launchers))
        })
        .or_else(|| port::in_env_template(app))
        .or(self_serving.map(|it| it.2))
        .or(match app_type {
            _ if is_only_listed => None,
            AppType::Flask => Some(5000),
            AppType::Django | AppType::Fastapi => Some(8000),
            _ => server.as_ref().and_then(Server::default_port),
        });
    let dependencies = manifest.file.clone();
    let version = manifest.python_version(app)?;
    let assets = match workspace_root {
        Some(_) => None,
        None => node::Assets::read(app)?,
    };
    let plan = || {
        let server = server.ok_or(format!(
            "found no {} to start; name the command in a Procfile, as `web: COMMAND`",
            match app_type {
                AppType::Django => "manage.py or wsgi.py",
                _ => "app object or main .py file",
            }
        ))?;
        if let Some(entry) = &entry {
            let must_serve =
                app_type != AppType::Python && !is_only_listed || entry.object.is_some();
            if must_serve && matches!(server, Server::Script(_)) {
                idle_script(app, entry, &sources).map_or(Ok(()), Err)?;
            }
            if manifest.file.is_none() && !version.starts_with('2') {
                let code = entry::code(app, &entry.file);
                needs::check_imports(app, &entry.file, &code, app_type != AppType::Python)?;
            }
        }
        let main = entry.as_ref().map(|it| it.file.as_str());
        Ok(PythonBuild {
            system: System::read(app, &manifest, &server, main, &sources)?,
            version,
            import_root: entry.map(|it| it.import_root).unwrap_or_default(),
            server,
            address_variables: self_serving.and_then(|it| it.3),
            runs_on_import: is_imported
                && app_type == AppType::Flask
                && pattern!(r"(?m)^\w+\.run\(").is_match(&code),
            collect_static: settings.collect_static(),
            assets: assets.transpose()?,
            run_env: settings.local_hosts(),
            manifest,
        })
    };
    let plan = plan().map_or_else(super::Blueprint::Impossible, |it| {
        super::Blueprint::Python(Box::new(it))
    });
    Ok(Detection {
        app_type,
        entry_point,
        dependencies,
        port,
        workspace_root,
        notes,
        plan,
    })
}
