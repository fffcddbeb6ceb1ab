//! Django projects.

use super::entry::{Entry, Object, Protocol};
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::{depth, file_name, join, parent};
use crate::dockerize::app::{Error, port, start};

const MAX_GATEWAYS: usize = 20;

/// `is_listed` says that the manifest has Django, so that its files' names are proof enough.
pub fn entry(app: &Folder, is_listed: bool) -> Result<Option<Entry>, Error> {
    let is_django = |file: &str| is_listed || app.skim(file).contains("django");
    // The project's package may have any name, even `test`.
    let sources = match app.has_file("manage.py") {
        true => app.files()?.iter().map(String::as_str).collect(),
        false => app.sources(&[".py"])?,
    };
    let manage = (sources.iter().copied())
        .find(|file| file_name(file) == "manage.py" && depth(file) <= 2 && is_django(file));
    let package =
        manage.and_then(|manage| Some(join(parent(manage), &settings_path(app, manage)?)));
    let gateway = (sources.iter().copied())
        .filter(|file| ["wsgi.py", "asgi.py"].contains(&file_name(file)))
        .take(MAX_GATEWAYS)
        .filter(|file| is_django(file))
        .min_by_key(|file| {
            let is_beside_settings = package
                .as_ref()
                .is_some_and(|it| it.starts_with(parent(file)));
            // Every project has an asgi.py, but only one that routes more than Django needs it.
            let needs_asgi = app.skim(file).contains("ProtocolTypeRouter");
            (!is_beside_settings, !needs_asgi, file.ends_with("asgi.py"))
        });
    if gateway.is_none() {
        return Ok(manage.map(|manage| Entry::under(parent(manage), manage, None)));
    }
    Ok(gateway.map(|file| {
        let protocol = if file.ends_with("asgi.py") {
            Protocol::Asgi
        } else {
            Protocol::Wsgi
        };
        let object = Object {
            name: "application".to_owned(),
            is_factory: false,
            protocol: Some(protocol),
        };
        let root = manage.map(parent).filter(|root| file.starts_with(root));
        let mut entry = Entry::under(root.unwrap_or(parent(parent(file))), file, Some(object));
        entry.shown = manage.unwrap_or(file).to_owned();
        entry
    }))
}

/// The settings module that a file names, as a path without `.py`.
fn settings_path(app: &Folder, file: &str) -> Option<String> {
    let code = app.skim(file);
    let module =
        pattern!(r#"DJANGO_SETTINGS_MODULE["']\s*[,\]]\s*=?\s*["']([\w.]+)"#).first(&code)?;
    Some(module.replace('.', "/"))
}

#[derive(Debug, Clone)]
pub enum CollectStatic {
    AtBuild(String),
    /// For settings that do not load without the variables of a real run.
    AtStart(String),
}

#[derive(Default)]
pub struct Settings {
    code: String,
    module: String,
    manage: Option<String>,
}

impl Settings {
    pub fn read(app: &Folder, entry: &Entry) -> Self {
        let Some(path) = settings_path(app, &entry.file) else {
            return Self::default();
        };
        let location = join(&entry.import_root, &path);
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
                .map(|file| port::without_comments(&app.skim(file)))
                .collect(),
            module: path.replace('/', "."),
            manage: Some(entry.shown.clone()).filter(|shown| *shown != entry.file),
        }
    }

    /// Variables that the settings read with no default.
    fn required_variables(&self) -> Vec<&str> {
        let read = pattern!(
            r#"(?m)environ\[["'](\w+)["']\][^=\n]*$|\b(?:env(?:\.\w+)?|config)\(["'](\w+)["']\)"#
        );
        let mut names: Vec<&str> = read.groups::<2>(&self.code).flatten().collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn note(&self) -> Option<String> {
        let names: Vec<&str> = self.required_variables().into_iter().take(8).collect();
        (!names.is_empty())
            .then(|| format!("the settings read {}; pass them with -e", names.join(" ")))
    }

    pub fn collect_static(&self) -> Option<CollectStatic> {
        // With a remote storage, collecting would upload.
        if !pattern!(r"(?m)^STATIC_ROOT\s*=").is_match(&self.code)
            || self.code.contains("storages.backends")
        {
            return None;
        }
        let command = format!(
            "python {} collectstatic --noinput --settings {}",
            shell_words::quote(&start::file_argument(self.manage.as_deref()?)),
            self.module
        );
        let reads_unchecked =
            pattern!(r#"(?:environ\.get|getenv)\(["']\w+["']\)[.)]|\benv\.db\w*\(\)"#);
        let loads_anywhere =
            self.required_variables().is_empty() && !reads_unchecked.is_match(&self.code);
        Some(if loads_anywhere {
            CollectStatic::AtBuild(command)
        } else {
            CollectStatic::AtStart(command)
        })
    }

    fn hosts_variable(&self) -> Option<[&str; 2]> {
        pattern!(r#"(?m)^ALLOWED_HOSTS\s*=[^"'\n]*["']([A-Z_]*HOSTS)["'](.*)"#)
            .groups(&self.code)
            .next()
    }

    /// Lets the app answer on this machine, where it takes its host names from a variable.
    pub fn local_hosts(&self) -> Vec<(String, String)> {
        let hosts = self.hosts_variable().map(|[name, rest]| {
            let splits_on_space = pattern!(r#"split\((["'] ["'])?\)"#).is_match(rest);
            let separator = if splits_on_space { " " } else { "," };
            (name.to_owned(), format!("localhost{separator}127.0.0.1"))
        });
        hosts.into_iter().collect()
    }
}
