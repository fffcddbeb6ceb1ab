//! The entry point of a Python app: the file that starts it, and the name that it is imported by.

use super::imports::{find_import_root, imports_sibling};
use crate::dockerize::app::Error;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::{depth, file_name, parent};

/// The likeliest comes first.
pub const USUAL_MAIN_FILES: [&str; 9] = [
    "wsgi.py",
    "asgi.py",
    "app.py",
    "main.py",
    "server.py",
    "run.py",
    "application.py",
    "streamlit_app.py",
    "__main__.py",
];

const TOOL_FILES: [&str; 3] = ["setup.py", "noxfile.py", "gunicorn.conf.py"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Wsgi,
    Asgi,
}

/// The object that a server loads, which is the `app` in `gunicorn main:app`.
#[derive(Debug, Clone)]
pub struct AppObject {
    pub name: String,
    /// Whether it is a function that returns the app.
    pub is_factory: bool,
    pub protocol: Option<Protocol>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub file: String,
    /// Django's `manage.py`, if `file` is the project's `wsgi.py` or `asgi.py`.
    pub manage_file: Option<String>,
    /// The directory that must be on the import path.
    pub import_root: String,
    /// The dotted name of `file`, from `import_root`.
    pub module: String,
    /// `None` for a plain script.
    pub app_object: Option<AppObject>,
}

impl Entry {
    /// Infers the import root from the file's imports.
    pub fn new(app: &AppDir, file: &str, app_object: Option<AppObject>) -> Self {
        let root = find_import_root(app, file);
        let entry = Self::with_import_root(root, file, app_object);
        // Under its bare name, `__main__` would be the server's own module.
        if entry.module == "__main__" && !root.is_empty() && !imports_sibling(app, file) {
            return Self::with_import_root(parent(root), file, entry.app_object);
        }
        entry
    }

    pub fn with_import_root(import_root: &str, file: &str, app_object: Option<AppObject>) -> Self {
        let path = file
            .strip_prefix(import_root)
            .unwrap_or(file)
            .trim_start_matches('/');
        let module_path = path
            .strip_suffix(".py")
            .unwrap_or(path)
            .trim_end_matches("/__init__");
        Self {
            file: file.to_owned(),
            manage_file: None,
            import_root: import_root.to_owned(),
            module: module_path.replace('/', "."),
            app_object,
        }
    }

    /// The entry point as users know it, which for Django is `manage.py`.
    pub fn entry_point(&self) -> &str {
        self.manage_file.as_deref().unwrap_or(&self.file)
    }
}

/// The file to run with `python`: one that the Procfile names, one with a usual name, one with a
/// main guard, or the only one in the top directory.
pub fn find_script(app: &AppDir, procfile: Option<&str>) -> Result<Option<Entry>, Error> {
    let mut files = ranked_sources(app, procfile)?;
    files.retain(|file| depth(file) <= 2);
    let top_level: Vec<&str> = files
        .iter()
        .copied()
        .filter(|file| depth(file) == 0)
        .collect();
    let only_file = match top_level.as_slice() {
        [file] => Some(file),
        _ => None,
    };

    let script = files
        .iter()
        .find(|file| is_named_in(procfile, file))
        .or_else(|| {
            files
                .iter()
                .find(|file| USUAL_MAIN_FILES.contains(&file_name(file)))
        })
        .or_else(|| {
            top_level
                .iter()
                .find(|file| has_main_guard(&app.read_or_empty(file)))
        })
        .or(only_file);
    Ok(script.map(|file| Entry::new(app, file, None)))
}

/// The source files, with the likeliest main file first.
pub fn ranked_sources<'a>(app: &'a AppDir, procfile: Option<&str>) -> Result<Vec<&'a str>, Error> {
    let mut files = app.source_files(&[".py"])?;
    files.retain(|file| !TOOL_FILES.contains(file));
    files.sort_by_cached_key(|file| {
        let name_rank = USUAL_MAIN_FILES
            .iter()
            .position(|name| *name == file_name(file));
        let has_usual_name = name_rank.is_some() || file.ends_with("/__init__.py");
        (
            !is_named_in(procfile, file),
            !has_usual_name,
            depth(file),
            name_rank.unwrap_or(usize::MAX),
        )
    });
    Ok(files)
}

/// Whether the command names the file, by its path or as the module in `MODULE:OBJECT`.
fn is_named_in(command: Option<&str>, file: &str) -> bool {
    let module = file.trim_end_matches(".py").replace('/', ".");
    command.unwrap_or_default().split_whitespace().any(|word| {
        let word = word.trim_matches(['"', '\'']).trim_start_matches("./");
        word == file
            || word
                .split_once(':')
                .is_some_and(|(named, _)| named == module)
    })
}

pub fn has_main_guard(code: &str) -> bool {
    pattern!(r"(?m)^if\s+__name__\s*==").is_match(code)
}
