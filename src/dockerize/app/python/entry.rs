//! Finds the file that starts a Python app, and the name that it is imported by.

use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::{depth, file_name, join, parent};
use crate::dockerize::app::{AppType, Error};

/// The usual names of a main file, likeliest first.
pub const SCRIPTS: [&str; 9] = [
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

const MAX_FACTORIES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Wsgi,
    Asgi,
}

#[derive(Debug, Clone)]
pub struct Object {
    pub name: String,
    pub is_factory: bool,
    pub protocol: Option<Protocol>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub file: String,
    /// The entry point as users know it, which for Django is `manage.py`.
    pub shown: String,
    pub import_root: String,
    pub module: String,
    /// What a server loads. A plain script has none.
    pub object: Option<Object>,
}

impl Entry {
    pub fn new(app: &Folder, file: &str, object: Option<Object>) -> Self {
        let root = import_root(app, file);
        // Under its bare name, `__main__` would be the server's own module.
        match Self::under(root, file, object) {
            entry
                if entry.module == "__main__"
                    && !root.is_empty()
                    && !imports_sibling(app, file) =>
            {
                Self::under(parent(root), file, entry.object)
            }
            entry => entry,
        }
    }

    pub fn under(import_root: &str, file: &str, object: Option<Object>) -> Self {
        let path = file
            .strip_prefix(import_root)
            .unwrap_or(file)
            .trim_start_matches('/');
        let module = path
            .strip_suffix(".py")
            .unwrap_or(path)
            .trim_end_matches("/__init__");
        Self {
            file: file.to_owned(),
            shown: file.to_owned(),
            import_root: import_root.to_owned(),
            module: module.replace('/', "."),
            object,
        }
    }

    /// For a framework's app that is made in no known way: a file that does not run itself is
    /// served if it binds the conventional name.
    pub fn with_conventional_app(mut self, app: &Folder) -> Self {
        let code = code(app, &self.file);
        let bound = pattern!(
            r"(?m)^(?:from [\w.]+ import [\w, (]*\b(app|application)[ \t]*(?:[,)]|$)|(app|application)[ \t]*(?::[^=\n]+)?=)"
        );
        let name = bound.groups::<2>(&code).flatten().find(|it| !it.is_empty());
        self.object = name.filter(|_| !has_main_guard(&code)).map(|name| Object {
            name: name.to_owned(),
            is_factory: false,
            protocol: None,
        });
        self
    }
}

fn imports_sibling(app: &Folder, file: &str) -> bool {
    let code = code(app, file);
    let imports = pattern!(r"(?m)^\s*(?:from|import)\s+(\w+)")
        .all(&code)
        .take(100);
    let mut paths = imports.map(|name| join(parent(file), name));
    paths.any(|path| app.has_file(&format!("{path}.py")) || app.has_folder(&path))
}

/// The app object of a framework. `AppType::Python` stands for the less common ones.
pub fn web_app(
    app: &Folder,
    app_type: AppType,
    procfile: Option<&str>,
) -> Result<Option<Entry>, Error> {
    let classes: &[(&str, Protocol)] = match app_type {
        AppType::Flask => &[("Flask", Protocol::Wsgi), ("APIFlask", Protocol::Wsgi)],
        AppType::Fastapi => &[("FastAPI", Protocol::Asgi)],
        _ => &[
            ("Starlette", Protocol::Asgi),
            ("Litestar", Protocol::Asgi),
            ("Quart", Protocol::Asgi),
            ("FastHTML", Protocol::Asgi),
            ("FastHTMLWithLiveReload", Protocol::Asgi),
            ("fast_app", Protocol::Asgi),
            ("Bottle", Protocol::Wsgi),
        ],
    };
    let files = ranked(app, procfile)?;
    let sources: Vec<(&str, String)> = files.iter().map(|&it| (it, code(app, it))).collect();
    let mut protocol = None;
    let mut factories = Vec::new();
    for (file, code) in &sources {
        let mut function = None;
        for [defined, indent, called] in pattern!(
            r"(?m)^def (\w+)\(|^([ \t]*)(?:return |[\w.]+(?:,[\w ,()*]+)?[ \t]*(?::[^=\n]+)?=[ \t]*)(?:\w+\.)?(\w+)\("
        )
        .groups(code)
        {
            if !defined.is_empty() {
                function = Some(defined);
            } else if let Some(class) = classes.iter().find(|class| class.0 == called) {
                protocol = protocol.or(Some(class.1));
                factories.extend(function.filter(|_| !indent.is_empty()).map(|it| (*file, code, it)));
            }
        }
    }
    factories.truncate(MAX_FACTORIES);
    if protocol.is_none() {
        return Ok(None);
    }
    let entry = |file, name: &str, is_factory| {
        let name = name.to_owned();
        Entry::new(
            app,
            file,
            Some(Object {
                name,
                is_factory,
                protocol,
            }),
        )
    };
    let makes_app = |called: &str| {
        classes.iter().any(|it| it.0 == called) || factories.iter().any(|it| it.2 == called)
    };
    let assignment =
        pattern!(r"(?m)^(\w+)(?:,[\w ,()*]+)?[ \t]*(?::[^=\n]+)?=[ \t]*(?:\w+\.)*(\w+)\(");
    let reexport =
        pattern!(r"(?m)^from [\w.]+ import (?:[\w, ]*, *)?(app|application)[ \t]*(?:,|$)");
    for (file, code) in &sources {
        let made = assignment
            .groups(code)
            .filter(|[_, called]| makes_app(called));
        let name = made.map(|[name, _]| name).min_by_key(|name| *name != "app");
        // A launcher that imports the app often registers its routes too.
        let is_launcher = depth(file) == 0 && SCRIPTS.contains(file);
        if let Some(name) = name.or(reexport.first(code).filter(|_| is_launcher)) {
            return Ok(Some(entry(file, name, false)));
        }
    }
    let needs_no_argument = |code: &str, factory: &str| {
        let signatures = pattern!(r"(?m)^def (\w+)\(\s*([^,)]*)").groups(code);
        signatures.into_iter().any(|[name, first]| {
            name == factory && (first.is_empty() || first.contains(['=', '*']))
        })
    };
    let factory =
        (factories.iter()).find(|(_, code, name)| *name != "main" && needs_no_argument(code, name));
    Ok(match factory {
        Some((file, _, name)) => Some(entry(file, name, true)),
        None => script(app, procfile)?,
    })
}

/// The file to run with `python`.
pub fn script(app: &Folder, procfile: Option<&str>) -> Result<Option<Entry>, Error> {
    let files = ranked(app, procfile)?;
    let shallow = || files.iter().copied().filter(|file| depth(file) <= 2);
    let top: Vec<&str> = shallow().filter(|file| depth(file) == 0).collect();
    let file = (shallow().find(|file| is_named_in(procfile, file)))
        .or_else(|| shallow().find(|file| SCRIPTS.contains(&file_name(file))))
        .or_else(|| {
            top.iter()
                .copied()
                .find(|file| has_main_guard(&app.skim(file)))
        })
        .or(top.first().copied().filter(|_| top.len() == 1));
    Ok(file.map(|file| Entry::new(app, file, None)))
}

fn ranked<'a>(app: &'a Folder, procfile: Option<&str>) -> Result<Vec<&'a str>, Error> {
    let mut files = app.sources(&[".py"])?;
    files.retain(|file| !["setup.py", "noxfile.py", "gunicorn.conf.py"].contains(file));
    files.sort_by_cached_key(|file| {
        let usual = SCRIPTS.iter().position(|name| *name == file_name(file));
        let is_usual = usual.is_some() || file.ends_with("/__init__.py");
        (
            !is_named_in(procfile, file),
            !is_usual,
            depth(file),
            usual.unwrap_or(usize::MAX),
        )
    });
    Ok(files)
}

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

fn has_main_guard(code: &str) -> bool {
    pattern!(r"(?m)^if\s+__name__\s*==").is_match(code)
}

/// The source without docstrings, which often show how to make an app.
pub fn code(app: &Folder, file: &str) -> String {
    pattern!(r#"(?s)""".*?"""|'''.*?'''"#).replace(&app.skim(file), "''")
}

/// The folder that must be on the import path for the file's own imports to work.
fn import_root<'a>(app: &Folder, file: &'a str) -> &'a str {
    let code = code(app, file);
    let imports: Vec<&str> = pattern!(r"(?m)^\s*(?:from|import)\s+(\w+|\.)")
        .all(&code)
        .take(100)
        .collect();
    let is_package = |folder: &str| app.has_file(&join(folder, "__init__.py"));
    let is_relative = imports.contains(&".") || file.ends_with("__init__.py");
    let nearest = if is_relative {
        parent(parent(file))
    } else {
        parent(file)
    };
    let above = std::iter::successors(Some(nearest), |it| (!it.is_empty()).then(|| parent(it)));
    let resolves = |root: &str| {
        let paths = imports
            .iter()
            .filter(|it| **it != ".")
            .map(|it| join(root, it));
        let is_module = |path: &String| app.has_file(&format!("{path}.py")) || app.has_folder(path);
        paths.filter(is_module).count()
    };
    above
        .min_by_key(|root| (std::cmp::Reverse(resolves(root)), is_package(root)))
        .unwrap_or_default()
}
