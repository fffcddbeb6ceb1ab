//! Chooses the command that serves a Python app in production.

use super::entry::{AppObject, Entry, Protocol};
use super::manifest::Manifest;
use crate::dockerize::app::AppType;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::command::{cmd_argv, file_argument, split_simple_command, to_argv};
use crate::dockerize::app::path::depth;

const GUNICORN_REQUIREMENT: &str = "gunicorn>=23,<28";
const UVICORN_REQUIREMENT: &str = "uvicorn[standard]>=0.30,<1";

/// The first three variants hold the server's arguments, without the address.
#[derive(Debug, Clone)]
pub enum Server {
    Gunicorn(Vec<String>),
    Uvicorn(Vec<String>),
    Streamlit(Vec<String>),
    /// Django's development server. Holds the path of `manage.py`.
    DjangoRunserver(String),
    /// The whole command that runs a file or a module with `python`.
    Script(Vec<String>),
    /// A command that exists once the project itself is installed.
    ConsoleScript(String),
    /// The Procfile's command line, which gets the port in `$PORT`.
    Procfile(String),
}

impl Server {
    /// Prefers the Procfile's command, unless that is for development and the app has an object
    /// that a production server can load. Returns `None` if there is nothing to start.
    pub fn choose(
        app: &AppDir,
        app_type: AppType,
        manifest: &Manifest,
        entry: Option<&Entry>,
        procfile: Option<&str>,
        sources: &[&str],
    ) -> Option<Self> {
        let dev_server = pattern!(
            r"^(?:(?:poetry|pipenv|uv) run )?(?:python[\d.]* (?:\S+\.py\s*$|\S*manage\.py runserver|-m flask)|flask (?:--app \S+ )?run|fastapi dev)"
        );
        let has_app_object = entry.is_some_and(|entry| entry.app_object.is_some());
        if let Some(command) = procfile
            && !(has_app_object && dev_server.is_match(command))
        {
            return Some(Self::from_procfile(command));
        }
        if !has_app_object && let Some(script) = manifest.console_scripts.first() {
            return Some(Self::ConsoleScript(script.clone()));
        }

        let entry = entry?;
        // No server can import a module named `__main__`.
        if let Some(object) = &entry.app_object
            && entry.module != "__main__"
        {
            return Some(Self::for_app_object(app_type, &entry.module, object));
        }

        let file = file_argument(&entry.file);
        let server = if app_type == AppType::Django {
            Self::DjangoRunserver(file)
        } else if manifest.lists("streamlit")
            && app.any_file_matches(sources, pattern!(r"\bstreamlit\b"))
        {
            Self::Streamlit(to_argv(&["run", &file]))
        } else if depth(&entry.file) > 0 && entry.module.contains('.') {
            let module = entry.module.trim_end_matches(".__main__");
            Self::Script(to_argv(&["python", "-m", module]))
        } else {
            Self::Script(to_argv(&["python", &file]))
        };
        Some(server)
    }

    fn for_app_object(app_type: AppType, module: &str, object: &AppObject) -> Self {
        let mut target = format!("{module}:{}", object.name);
        if object.protocol == Some(Protocol::Asgi) || app_type == AppType::Fastapi {
            if object.is_factory {
                return Self::Uvicorn(to_argv(&["--factory", &target]));
            }
            return Self::Uvicorn(vec![target]);
        }

        if object.is_factory {
            target.push_str("()");
        }
        // Threads rather than workers, which would each hold their own copy of any state.
        Self::Gunicorn(to_argv(&[
            "--threads",
            "8",
            "--access-logfile",
            "-",
            &target,
        ]))
    }

    /// A known server loses its address options, so that [`Self::argv`] can set them.
    fn from_procfile(command: &str) -> Self {
        // The virtual environment is on the path, and the tool that made it is not in the image.
        let command = pattern!(r"\b(?:poetry|pipenv|uv) run ").replace(command, "");
        let address_or_reload = pattern!(
            r"\s(?:-b|--bind|--host|--port|--server\.port|--server\.address)[=\s]+\S+|\s--reload(?:\s|$)"
        );
        let argv =
            split_simple_command(&address_or_reload.replace(&command, " ")).unwrap_or_default();
        match argv.as_slice() {
            [program, arguments @ ..] if program == "gunicorn" => {
                Self::Gunicorn(arguments.to_vec())
            }
            [program, arguments @ ..] if program == "uvicorn" => Self::Uvicorn(arguments.to_vec()),
            [program, arguments @ ..] if program == "streamlit" => {
                Self::Streamlit(arguments.to_vec())
            }
            _ => Self::Procfile(command),
        }
    }

    /// Whether the app's own code runs directly, and so has to start any server itself.
    pub fn is_script(&self) -> bool {
        matches!(self, Self::Script(_) | Self::ConsoleScript(_))
    }

    pub fn default_port(&self) -> Option<u16> {
        match self {
            Self::Gunicorn(_) | Self::Uvicorn(_) | Self::DjangoRunserver(_) | Self::Procfile(_) => {
                Some(8000)
            }
            Self::Streamlit(_) => Some(8501),
            Self::Script(_) | Self::ConsoleScript(_) => None,
        }
    }

    /// The command that serves on all interfaces, at `port` or else at the default port.
    pub fn argv(&self, port: Option<u16>) -> Vec<String> {
        let port = port.or(self.default_port()).unwrap_or_default().to_string();
        let address = format!("0.0.0.0:{port}");
        match self {
            Self::Gunicorn(arguments) => {
                let mut argv = to_argv(&["gunicorn", "--bind", &address]);
                argv.extend_from_slice(arguments);
                argv
            }
            Self::Uvicorn(arguments) => {
                let mut argv = to_argv(&["uvicorn", "--host", "0.0.0.0", "--port", &port]);
                argv.extend_from_slice(arguments);
                argv
            }
            Self::Streamlit(arguments) => {
                let mut argv = to_argv(&["streamlit"]);
                argv.extend_from_slice(arguments);
                argv.extend(to_argv(&[
                    "--server.address",
                    "0.0.0.0",
                    "--server.port",
                    &port,
                ]));
                argv
            }
            Self::DjangoRunserver(manage_file) => {
                to_argv(&["python", manage_file, "runserver", "--noreload", &address])
            }
            Self::Script(argv) => argv.clone(),
            Self::ConsoleScript(command) => vec![command.clone()],
            Self::Procfile(command) => cmd_argv(command),
        }
    }

    /// The requirements for the servers that the command runs and the manifest does not provide.
    pub fn missing_packages(&self, manifest: &Manifest) -> Vec<&'static str> {
        let command = self.argv(None).join(" ");
        let has_uvicorn = manifest.lists("uvicorn")
            || manifest
                .specifier("fastapi")
                .is_some_and(|specifier| specifier.contains("[standard"));
        let mut missing = Vec::new();
        if command.contains("gunicorn") && !manifest.lists("gunicorn") {
            missing.push(GUNICORN_REQUIREMENT);
        }
        if command.contains("uvicorn") && !has_uvicorn {
            missing.push(UVICORN_REQUIREMENT);
        }
        missing
    }
}
