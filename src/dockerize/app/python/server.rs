//! The command that serves a Python app in production.

use super::entry::{Entry, Protocol};
use super::manifest::Manifest;
use crate::dockerize::app::path::depth;
use crate::dockerize::app::{AppType, start};

const GUNICORN: &str = "gunicorn>=23,<28";
const UVICORN: &str = "uvicorn[standard]>=0.30,<1";

#[derive(Debug, Clone)]
pub enum Server {
    /// These three hold their arguments, less the address.
    Gunicorn(Vec<String>),
    Uvicorn(Vec<String>),
    Streamlit(Vec<String>),
    /// Holds the path of `manage.py`.
    Runserver(String),
    Script(Vec<String>),
    /// A command that exists once the project itself is installed.
    Installed(String),
    /// The Procfile's line, which gets the port in `$PORT`.
    Procfile(String),
}

impl Server {
    pub fn choose(
        app_type: AppType,
        manifest: &Manifest,
        entry: Option<&Entry>,
        procfile: Option<&str>,
        uses_streamlit: bool,
    ) -> Option<Self> {
        let is_for_development = pattern!(
            r"^(?:(?:poetry|pipenv|uv) run )?(?:python[\d.]* (?:\S+\.py\s*$|\S*manage\.py runserver|-m flask)|flask (?:--app \S+ )?run|fastapi dev)"
        );
        let has_object = entry.is_some_and(|entry| entry.object.is_some());
        if let Some(command) =
            procfile.filter(|it| !(has_object && is_for_development.is_match(it)))
        {
            return Some(Self::from_procfile(command));
        }
        if let (false, Some(script)) = (has_object, manifest.scripts.first()) {
            return Some(Self::Installed(script.clone()));
        }
        let entry = entry?;
        let file = start::file_argument(&entry.file);
        // No server can import a module by that name.
        let Some(object) = entry.object.as_ref().filter(|_| entry.module != "__main__") else {
            return Some(if app_type == AppType::Django {
                Self::Runserver(file)
            } else if uses_streamlit {
                Self::Streamlit(start::words(&["run", &file]))
            } else if depth(&entry.file) > 0 && entry.module.contains('.') {
                let module = entry.module.trim_end_matches(".__main__");
                Self::Script(start::words(&["python", "-m", module]))
            } else {
                Self::Script(start::words(&["python", &file]))
            });
        };
        let target = format!("{}:{}", entry.module, object.name);
        let is_asgi = object.protocol == Some(Protocol::Asgi) || app_type == AppType::Fastapi;
        Some(match (is_asgi, object.is_factory) {
            (true, true) => Self::Uvicorn(start::words(&["--factory", &target])),
            (true, false) => Self::Uvicorn(vec![target]),
            (false, is_factory) => {
                let target = format!("{target}{}", if is_factory { "()" } else { "" });
                // Threads rather than workers, which would each hold their own copy of any state.
                Self::Gunicorn(start::words(&[
                    "--threads",
                    "8",
                    "--access-logfile",
                    "-",
                    &target,
                ]))
            }
        })
    }

    fn from_procfile(command: &str) -> Self {
        // The environment is on the path, and the tool that made it is not in the image.
        let command = pattern!(r"\b(?:poetry|pipenv|uv) run ").replace(command, "");
        let address = pattern!(
            r"\s(?:-b|--bind|--host|--port|--server\.port|--server\.address)[=\s]+\S+|\s--reload(?:\s|$)"
        );
        let words = start::plain_words(&address.replace(&command, " ")).unwrap_or_default();
        match words.split_first() {
            Some((program, rest)) if program == "gunicorn" => Self::Gunicorn(rest.to_vec()),
            Some((program, rest)) if program == "uvicorn" => Self::Uvicorn(rest.to_vec()),
            Some((program, rest)) if program == "streamlit" => Self::Streamlit(rest.to_vec()),
            _ => Self::Procfile(command),
        }
    }

    pub fn default_port(&self) -> Option<u16> {
        match self {
            Self::Gunicorn(_) | Self::Uvicorn(_) | Self::Runserver(_) | Self::Procfile(_) => {
                Some(8000)
            }
            Self::Streamlit(_) => Some(8501),
            Self::Script(_) | Self::Installed(_) => None,
        }
    }

    pub fn argv(&self, port: Option<u16>) -> Vec<String> {
        let port = port.or(self.default_port()).unwrap_or_default().to_string();
        let bind = format!("0.0.0.0:{port}");
        let (program, arguments): (&[&str], _) = match self {
            Self::Gunicorn(arguments) => (&["gunicorn", "--bind", &bind], arguments),
            Self::Uvicorn(arguments) => (
                &["uvicorn", "--host", "0.0.0.0", "--port", &port],
                arguments,
            ),
            Self::Streamlit(arguments) => {
                let address = ["--server.address", "0.0.0.0", "--server.port", &port];
                return [
                    start::words(&["streamlit"]),
                    arguments.clone(),
                    start::words(&address),
                ]
                .concat();
            }
            Self::Runserver(manage) => {
                return start::words(&["python", manage, "runserver", "--noreload", &bind]);
            }
            Self::Script(argv) => return argv.clone(),
            Self::Installed(command) => return vec![command.clone()],
            Self::Procfile(command) => return start::argv(command),
        };
        [start::words(program), arguments.clone()].concat()
    }

    /// The servers that the command runs and the manifest does not bring.
    pub fn missing_packages(&self, manifest: &Manifest) -> Vec<&'static str> {
        let command = self.argv(None).join(" ");
        let has_uvicorn = manifest.lists("uvicorn")
            || (manifest.requirement("fastapi")).is_some_and(|it| it.contains("[standard"));
        let mut missing = Vec::new();
        if command.contains("gunicorn") && !manifest.lists("gunicorn") {
            missing.push(GUNICORN);
        }
        if command.contains("uvicorn") && !has_uvicorn {
            missing.push(UVICORN);
        }
        missing
    }
}
