//! Turns a Python app's manifest and entry point into a detection: its port, notes and build plan.

use super::entry::{Entry, USUAL_MAIN_FILES};
use super::manifest::Manifest;
use super::requirements::Requirements;
use super::server::Server;
use super::{FRAMEWORKS, PythonBuild, django, imports, python_version};
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::node::AssetBuild;
use crate::dockerize::app::text::strip_comment_lines;
use crate::dockerize::app::{AppType, BuildPlan, DeclineReason, Detection, Error, port};

/// The environment variables from which a script's server takes its address.
#[derive(Debug, Clone, Copy)]
pub struct AddressVariables {
    pub host: &'static str,
    pub port: &'static str,
}

/// A library that starts its own server when a script calls it.
struct ServerLibrary {
    module: &'static str,
    start_call: &'static str,
    default_port: u16,
    address_variables: Option<AddressVariables>,
}

const SERVER_LIBRARIES: [ServerLibrary; 4] = [
    ServerLibrary {
        module: "gradio",
        start_call: ".launch(",
        default_port: 7860,
        address_variables: Some(AddressVariables {
            host: "GRADIO_SERVER_NAME",
            port: "GRADIO_SERVER_PORT",
        }),
    },
    ServerLibrary {
        module: "dash",
        start_call: ".run",
        default_port: 8050,
        address_variables: Some(AddressVariables {
            host: "HOST",
            port: "PORT",
        }),
    },
    ServerLibrary {
        module: "nicegui",
        start_call: "ui.run(",
        default_port: 8080,
        address_variables: None,
    },
    ServerLibrary {
        module: "aiohttp",
        start_call: "run_app(",
        default_port: 8080,
        address_variables: None,
    },
];

/// `procfile` is the command of the Procfile's `web` process.
pub fn plan_app(
    app: &AppDir,
    mut manifest: Manifest,
    app_type: AppType,
    entry: Option<Entry>,
    procfile: Option<&str>,
) -> Result<Detection, Error> {
    let sources = app.source_files(&[".py"])?;
    let server = Server::choose(app, app_type, &manifest, entry.as_ref(), procfile, &sources);
    let workspace_root = manifest.workspace_root.take();
    if manifest.file.is_none()
        && let Some((package, _)) = FRAMEWORKS
            .iter()
            .find(|(_, framework)| *framework == app_type)
    {
        manifest.unlisted_packages.push(package);
    }
    let django_settings = match &entry {
        Some(entry) if app_type == AppType::Django => django::Settings::read(app, entry),
        _ => django::Settings::default(),
    };
    let main_code = entry
        .as_ref()
        .map(|entry| app.read_or_empty(&entry.file))
        .unwrap_or_default();
    let is_framework_unused = server.as_ref().is_some_and(Server::is_script)
        && !strip_comment_lines(&main_code).trim().is_empty()
        && !imports::imports_framework(app)?;

    let version = python_version::choose(app, &manifest)?;
    let assets = match workspace_root {
        Some(_) => None,
        None => AssetBuild::detect(app)?,
    };
    let python_app = PythonApp {
        app,
        app_type,
        manifest,
        entry,
        server,
        sources,
        main_code,
        is_framework_unused,
        django_settings,
    };
    Ok(Detection {
        app_type,
        entry_point: python_app.entry_point().map(str::to_owned),
        manifest: python_app.manifest.file.clone(),
        port: python_app.find_port(procfile),
        workspace_root,
        notes: python_app.notes(),
        plan: match python_app.into_build(version, assets) {
            Ok(build) => BuildPlan::Python(Box::new(build)),
            Err(reason) => BuildPlan::Declined(reason),
        },
    })
}

/// What is known about the app that is being analyzed.
struct PythonApp<'a> {
    app: &'a AppDir,
    app_type: AppType,
    manifest: Manifest,
    entry: Option<Entry>,
    server: Option<Server>,
    sources: Vec<&'a str>,
    /// The text of the entry's file.
    main_code: String,
    /// Whether the app is a script with work of its own, and no file imports a web framework.
    is_framework_unused: bool,
    django_settings: django::Settings,
}

impl PythonApp<'_> {
    fn entry_point(&self) -> Option<&str> {
        self.entry.as_ref().map(Entry::entry_point)
    }

    /// Whether a server imports the main file, rather than Python running it as a script.
    fn is_imported(&self) -> bool {
        matches!(self.server, Some(Server::Gunicorn(_) | Server::Uvicorn(_)))
    }

    /// The library with which the app's script starts a server, if it does.
    fn server_library(&self) -> Option<ServerLibrary> {
        if !self.server.as_ref().is_some_and(Server::is_script) {
            return None;
        }
        let import = pattern!(r"(?m)^(?:from|import) (\w+)");
        SERVER_LIBRARIES.into_iter().find(|library| {
            self.main_code.contains(library.start_call)
                && import
                    .all_captures(&self.main_code)
                    .any(|module| module == library.module)
        })
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.manifest.file.is_none() {
            notes.push("no requirements.txt, pyproject.toml or Pipfile lists its packages".into());
        }
        notes.extend(self.django_settings.required_variables_note());
        let database_setup_in_main = pattern!(r"(?ms)^if\s+__name__.*\b(create_all|init_db)\(");
        if self.is_imported() && database_setup_in_main.is_match(&self.main_code) {
            let note = "a server skips the __main__ block; move the database set-up out of it";
            notes.push(note.into());
        }
        if matches!(self.server, Some(Server::DjangoRunserver(_))) {
            notes.push("found no wsgi.py or asgi.py, so it runs on the development server".into());
        }
        notes
    }

    fn find_port(&self, procfile: Option<&str>) -> Option<u16> {
        let app = self.app;
        let gunicorn_config = || strip_comment_lines(&app.read_or_empty("gunicorn.conf.py"));
        procfile
            .and_then(port::in_command)
            .or_else(|| port::in_command(&gunicorn_config()))
            .or_else(|| port::in_sources(app, self.entry_point()))
            .or_else(|| port::in_sources(app, USUAL_MAIN_FILES))
            .or_else(|| port::in_env_template(app))
            .or_else(|| self.default_port())
    }

    fn default_port(&self) -> Option<u16> {
        if let Some(library) = self.server_library() {
            return Some(library.default_port);
        }
        if self.is_framework_unused {
            return None;
        }
        match self.app_type {
            AppType::Flask => Some(5000),
            AppType::Django | AppType::Fastapi => Some(8000),
            _ => self.server.as_ref()?.default_port(),
        }
    }

    fn into_build(
        self,
        version: String,
        assets: Option<Result<AssetBuild, DeclineReason>>,
    ) -> Result<PythonBuild, DeclineReason> {
        if self.server.is_some()
            && let Some(entry) = &self.entry
        {
            self.check_script_serves(entry)?;
            // Python 2 has another standard library.
            if self.manifest.file.is_none() && !version.starts_with('2') {
                imports::check_resolvable(self.app, &entry.file, self.app_type)?;
            }
        }
        let address_variables = self
            .server_library()
            .and_then(|library| library.address_variables);
        let runs_on_import = self.is_imported()
            && self.app_type == AppType::Flask
            && pattern!(r"(?m)^\w+\.run\(").is_match(&self.main_code);

        let Some(server) = self.server else {
            let missing = match self.app_type {
                AppType::Django => "manage.py or wsgi.py",
                _ => "app object or main .py file",
            };
            return Err(format!(
                "found no {missing} to start; name the command in a Procfile, as `web: COMMAND`"
            ));
        };
        let main_file = self.entry.as_ref().map(|entry| entry.file.as_str());
        let requirements =
            Requirements::find(self.app, &self.manifest, &server, main_file, &self.sources)?;
        Ok(PythonBuild {
            version,
            manifest: self.manifest,
            import_root: self
                .entry
                .map(|entry| entry.import_root)
                .unwrap_or_default(),
            server,
            requirements,
            address_variables,
            collect_static: self.django_settings.collect_static(),
            runs_on_import,
            assets: assets.transpose()?,
            run_env: self.django_settings.local_hosts_env(),
        })
    }

    /// Declines a web app that has to be run as a script, if that script would serve nothing.
    fn check_script_serves(&self, entry: &Entry) -> Result<(), DeclineReason> {
        let uses_framework = self.app_type != AppType::Python && !self.is_framework_unused;
        let is_web_app = uses_framework || entry.app_object.is_some();
        if !is_web_app || !matches!(self.server, Some(Server::Script(_))) {
            return Ok(());
        }
        let file = &entry.file;
        if entry.app_object.is_some() && !self.main_code.contains("0.0.0.0") {
            return Err(format!(
                "no server can import the app in {file}; move it to a module of another name"
            ));
        }
        if !self
            .app
            .any_file_matches(&self.sources, pattern!(r"\b(run|serve)\w*\("))
        {
            return Err(format!("{file} makes no app object and starts no server"));
        }
        Ok(())
    }
}
