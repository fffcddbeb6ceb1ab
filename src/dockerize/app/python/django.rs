//! Finds the entry point of a Django project, and reads what its settings need at build and run time.

use super::entry::{AppObject, Entry, Protocol};
use super::manifest::Manifest;
use crate::dockerize::app::Error;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::command::file_argument;
use crate::dockerize::app::path::{depth, file_name, join, parent};
use crate::dockerize::app::text::strip_comment_lines;

/// How many files named `wsgi.py` or `asgi.py` are considered.
const MAX_SERVER_MODULES: usize = 20;

const MAX_VARIABLES_IN_NOTE: usize = 8;

/// The project's `wsgi.py` or `asgi.py`, or else its `manage.py`. `None` if it has none of them.
pub fn find_entry(app: &AppDir, manifest: &Manifest) -> Result<Option<Entry>, Error> {
    // If the manifest lists Django, the names of these files are proof enough.
    let is_django_file =
        |file: &str| manifest.lists("django") || app.read_or_empty(file).contains("django");
    let files = if app.has_file("manage.py") {
        // The project's package may have any name, even `test`.
        app.files()?.iter().map(String::as_str).collect()
    } else {
        app.source_files(&[".py"])?
    };
    let manage_file = files
        .iter()
        .copied()
        .find(|file| file_name(file) == "manage.py" && depth(file) <= 2 && is_django_file(file));
    let settings_path =
        manage_file.and_then(|file| Some(join(parent(file), &settings_module_path(app, file)?)));

    let server_modules = files
        .iter()
        .copied()
        .filter(|file| ["wsgi.py", "asgi.py"].contains(&file_name(file)))
        .take(MAX_SERVER_MODULES)
        .filter(|file| is_django_file(file));
    let server_module = server_modules.min_by_key(|file| {
        let is_next_to_settings = settings_path
            .as_ref()
            .is_some_and(|path| path.starts_with(parent(file)));
        // Every project has an asgi.py, but only one that routes more than Django needs it.
        let needs_asgi = app.read_or_empty(file).contains("ProtocolTypeRouter");
        (!is_next_to_settings, !needs_asgi, file.ends_with("asgi.py"))
    });
    let Some(file) = server_module else {
        return Ok(manage_file.map(|file| Entry::with_import_root(parent(file), file, None)));
    };

    let protocol = if file.ends_with("asgi.py") {
        Protocol::Asgi
    } else {
        Protocol::Wsgi
    };
    let object = AppObject {
        name: "application".to_owned(),
        is_factory: false,
        protocol: Some(protocol),
    };
    let import_root = match manage_file.map(parent) {
        Some(manage_dir) if file.starts_with(manage_dir) => manage_dir,
        _ => parent(parent(file)),
    };
    Ok(Some(Entry {
        manage_file: manage_file.map(str::to_owned),
        ..Entry::with_import_root(import_root, file, Some(object))
    }))
}

/// The settings module that a file names, as a path without `.py`.
fn settings_module_path(app: &AppDir, file: &str) -> Option<String> {
    let code = app.read_or_empty(file);
    let setting = pattern!(r#"DJANGO_SETTINGS_MODULE["']\s*[,\]]\s*=?\s*["']([\w.]+)"#);
    Some(setting.first_capture(&code)?.replace('.', "/"))
}

/// The `collectstatic` command, and when it runs.
#[derive(Debug, Clone)]
pub enum CollectStatic {
    AtBuild(String),
    /// For settings that do not load without the environment variables of a real run.
    AtStart(String),
}

/// A project's settings. The default value is empty, and asks for nothing.
#[derive(Default)]
pub struct Settings {
    /// The code of the settings module, and of the modules that it usually builds on.
    code: String,
    module: String,
    manage_file: Option<String>,
}

impl Settings {
    pub fn read(app: &AppDir, entry: &Entry) -> Self {
        let Some(module_path) = settings_module_path(app, &entry.file) else {
            return Self::default();
        };
        let location = join(&entry.import_root, &module_path);
        let files = [
            join(parent(&location), "base.py"),
            join(parent(&location), "common.py"),
            format!("{location}/base.py"),
            format!("{location}/__init__.py"),
            format!("{location}.py"),
        ];
        Self {
            code: files
                .iter()
                .map(|file| strip_comment_lines(&app.read_or_empty(file)))
                .collect(),
            module: module_path.replace('/', "."),
            manage_file: entry.manage_file.clone(),
        }
    }

    /// The environment variables that the settings read without a default, in sorted order.
    fn required_variables(&self) -> Vec<&str> {
        // `os.environ["NAME"]`, `env("NAME")`, `env.int("NAME")` or `config("NAME")`.
        let variable_read = pattern!(
            r#"(?m)environ\[["'](\w+)["']\][^=\n]*$|\b(?:env(?:\.\w+)?|config)\(["'](\w+)["']\)"#
        );
        let mut names: Vec<&str> = variable_read.groups::<2>(&self.code).flatten().collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn required_variables_note(&self) -> Option<String> {
        let mut names = self.required_variables();
        if names.is_empty() {
            return None;
        }
        names.truncate(MAX_VARIABLES_IN_NOTE);
        Some(format!(
            "the settings read {}; pass them with -e",
            names.join(" ")
        ))
    }

    /// Returns `None` if the project has no static files to collect into a local directory.
    pub fn collect_static(&self) -> Option<CollectStatic> {
        let has_static_root = pattern!(r"(?m)^STATIC_ROOT\s*=").is_match(&self.code);
        // With a remote storage, collecting would upload the files.
        if !has_static_root || self.code.contains("storages.backends") {
            return None;
        }
        let manage_file = file_argument(self.manage_file.as_deref()?);
        let command = format!(
            "python {} collectstatic --noinput --settings {}",
            shell_words::quote(&manage_file),
            self.module
        );

        // Code such as `getenv("HOSTS").split(",")` fails if the variable is not set.
        let unchecked_read =
            pattern!(r#"(?:environ\.get|getenv)\(["']\w+["']\)[.)]|\benv\.db\w*\(\)"#);
        if self.required_variables().is_empty() && !unchecked_read.is_match(&self.code) {
            Some(CollectStatic::AtBuild(command))
        } else {
            Some(CollectStatic::AtStart(command))
        }
    }

    /// The variable that lets the app answer on this machine, if `ALLOWED_HOSTS` is read from one.
    pub fn local_hosts_env(&self) -> Vec<(String, String)> {
        let allowed_hosts = pattern!(r#"(?m)^ALLOWED_HOSTS\s*=[^"'\n]*["']([A-Z_]*HOSTS)["'](.*)"#);
        let Some([variable, rest_of_line]) = allowed_hosts.groups(&self.code).next() else {
            return Vec::new();
        };
        let splits_on_space = pattern!(r#"split\((["'] ["'])?\)"#).is_match(rest_of_line);
        let separator = if splits_on_space { " " } else { "," };
        vec![(
            variable.to_owned(),
            format!("localhost{separator}127.0.0.1"),
        )]
    }
}
