//! Django projects.

use super::entry::{Entry, Object, Protocol};
use crate::app::folder::{Folder, depth, file_name, join, parent};
use crate::app::{Error, port, start};

pub fn entry(app: &Folder) -> Result<Option<Entry>, Error> {
    let sources = app.sources(&[".py"])?;
    let manage = sources.iter().copied().find(|file| {
        file_name(file) == "manage.py" && depth(file) <= 2 && app.skim(file).contains("django")
    });
    let package =
        manage.and_then(|manage| Some(join(parent(manage), &settings_path(app, manage)?)));
    let gateway = (sources.iter().copied())
        .filter(|file| ["wsgi.py", "asgi.py"].contains(&file_name(file)))
        .filter(|file| app.skim(file).contains("django"))
        .min_by_key(|file| {
            let is_beside_settings = package
                .as_ref()
                .is_some_and(|it| it.starts_with(parent(file)));
            // Every project has an asgi.py, but only one that routes more than Django needs it.
            let needs_asgi = app.skim(file).contains("ProtocolTypeRouter");
            (!is_beside_settings, !needs_asgi, file.ends_with("asgi.py"))
        });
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

    /// Variables that the settings always read, with no default.
    fn required_variables(&self) -> Vec<&str> {
        let read = pattern!(
            r#"(?m)^\S.*?(?:environ\[["'](\w+)["']\][^=\n]*$|\b(?:env(?:\.\w+)?|config)\(["'](\w+)["']\))"#
        );
        let mut names: Vec<&str> = read.groups::<2>(&self.code).flatten().collect();
        names.retain(|name| !name.is_empty() && !name.contains("ALLOWED_HOSTS"));
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn note(&self) -> Option<String> {
        let names: Vec<&str> = self.required_variables().into_iter().take(8).collect();
        (!names.is_empty()).then(|| format!("the settings need {} at run time", names.join(" ")))
    }

    /// The build step, unless the settings need variables that no placeholder can stand for.
    pub fn collect_static(&self) -> Option<String> {
        let manage = start::file_argument(self.manage.as_deref()?);
        let mut variables = self.required_variables();
        if !pattern!(r"(?m)^STATIC_ROOT\s*=").is_match(&self.code)
            || self.code.contains("storages.backends")
            || variables.iter().any(|name| !name.contains("SECRET"))
        {
            return None;
        }
        variables.extend(self.hosts_variable().map(|[name, _]| name));
        let placeholders: String = variables
            .iter()
            .map(|name| format!("{name}=unused "))
            .collect();
        Some(format!(
            "{placeholders}python {} collectstatic --noinput --settings {}",
            shell_words::quote(&manage),
            self.module
        ))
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
