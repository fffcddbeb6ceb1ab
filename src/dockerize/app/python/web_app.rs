//! Finds the app object of a Flask, FastAPI or similar app.
//!
//! That is a top-level variable that holds an instance of the framework's class, or else a
//! *factory*: a function that creates such an instance.

use super::entry::{self, AppObject, Entry, Protocol, USUAL_MAIN_FILES, has_main_guard};
use super::imports::read_without_docstrings;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::depth;
use crate::dockerize::app::{AppType, Error};

const MAX_FACTORIES: usize = 20;

/// The names of the classes and functions that create an app, each with the app's protocol.
type Constructors = &'static [(&'static str, Protocol)];

fn constructors_of(app_type: AppType) -> Constructors {
    match app_type {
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
    }
}

/// Returns `None` if no file creates an app of this type. [`AppType::Python`] stands for the less
/// common frameworks. If the app cannot be imported, the entry is a plain script.
pub fn find_entry(
    app: &AppDir,
    app_type: AppType,
    procfile: Option<&str>,
) -> Result<Option<Entry>, Error> {
    let sources: Vec<Source> = entry::ranked_sources(app, procfile)?
        .into_iter()
        .map(|file| Source {
            file,
            code: read_without_docstrings(app, file),
        })
        .collect();
    let Some(usage) = FrameworkUsage::scan(&sources, constructors_of(app_type)) else {
        return Ok(None);
    };
    let protocol = Some(usage.protocol);

    for source in &sources {
        if let Some(name) = usage.app_variable(source) {
            let object = AppObject {
                name: name.to_owned(),
                is_factory: false,
                protocol,
            };
            return Ok(Some(Entry::new(app, source.file, Some(object))));
        }
    }
    if let Some(factory) = usage
        .factories
        .iter()
        .find(|factory| factory.is_callable_by_server())
    {
        let object = AppObject {
            name: factory.name.to_owned(),
            is_factory: true,
            protocol,
        };
        return Ok(Some(Entry::new(app, factory.source.file, Some(object))));
    }
    entry::find_script(app, procfile)
}

/// For an app that is created in no known way: the variable `app` or `application` that the file
/// assigns or imports, unless the file runs itself.
pub fn find_conventional_object(app: &AppDir, file: &str) -> Option<AppObject> {
    let code = read_without_docstrings(app, file);
    if has_main_guard(&code) {
        return None;
    }
    let binding = pattern!(
        r"(?m)^(?:from [\w.]+ import [\w, (]*\b(app|application)[ \t]*(?:[,)]|$)|(app|application)[ \t]*(?::[^=\n]+)?=)"
    );
    let name = binding
        .groups::<2>(&code)
        .flatten()
        .find(|name| !name.is_empty())?;
    Some(AppObject {
        name: name.to_owned(),
        is_factory: false,
        protocol: None,
    })
}

struct Source<'a> {
    file: &'a str,
    code: String,
}

struct Factory<'a> {
    source: &'a Source<'a>,
    name: &'a str,
}

impl Factory<'_> {
    /// Whether it takes no required argument, and is not the script's `main`.
    fn is_callable_by_server(&self) -> bool {
        if self.name == "main" {
            return false;
        }
        let signature = pattern!(r"(?m)^def (\w+)\(\s*([^,)]*)");
        signature
            .groups(&self.source.code)
            .any(|[name, first_parameter]| {
                name == self.name
                    && (first_parameter.is_empty() || first_parameter.contains(['=', '*']))
            })
    }
}

/// How the source files use a framework's constructors.
struct FrameworkUsage<'a> {
    constructors: Constructors,
    /// The protocol of the first constructor that is called.
    protocol: Protocol,
    factories: Vec<Factory<'a>>,
}

impl<'a> FrameworkUsage<'a> {
    /// Returns `None` if no constructor is called.
    fn scan(sources: &'a [Source<'a>], constructors: Constructors) -> Option<Self> {
        // Either a top-level `def`, or a call whose result is returned or assigned.
        let definition_or_call = pattern!(
            r"(?m)^def (\w+)\(|^([ \t]*)(?:return |[\w.]+(?:,[\w ,()*]+)?[ \t]*(?::[^=\n]+)?=[ \t]*)(?:\w+\.)?(\w+)\("
        );
        let mut first_protocol = None;
        let mut factories = Vec::new();
        for source in sources {
            let mut current_function = None;
            for [defined, indent, called] in definition_or_call.groups(&source.code) {
                if !defined.is_empty() {
                    current_function = Some(defined);
                } else if let Some((_, protocol)) =
                    constructors.iter().find(|(name, _)| *name == called)
                {
                    first_protocol.get_or_insert(*protocol);
                    if !indent.is_empty()
                        && let Some(name) = current_function
                    {
                        factories.push(Factory { source, name });
                    }
                }
            }
        }
        factories.truncate(MAX_FACTORIES);
        Some(Self {
            constructors,
            protocol: first_protocol?,
            factories,
        })
    }

    fn creates_app(&self, function: &str) -> bool {
        self.constructors.iter().any(|(name, _)| *name == function)
            || self
                .factories
                .iter()
                .any(|factory| factory.name == function)
    }

    /// The file's top-level variable that holds the app. Among several, `app` is preferred.
    fn app_variable(&self, source: &'a Source) -> Option<&'a str> {
        let assignment =
            pattern!(r"(?m)^(\w+)(?:,[\w ,()*]+)?[ \t]*(?::[^=\n]+)?=[ \t]*(?:\w+\.)*(\w+)\(");
        let assigned = assignment
            .groups(&source.code)
            .filter(|[_, called]| self.creates_app(called))
            .map(|[variable, _]| variable)
            .min_by_key(|variable| *variable != "app");

        // A main file that imports the app often registers its routes too.
        let is_main_file = depth(source.file) == 0 && USUAL_MAIN_FILES.contains(&source.file);
        if assigned.is_none() && is_main_file {
            let app_import =
                pattern!(r"(?m)^from [\w.]+ import (?:[\w, ]*, *)?(app|application)[ \t]*(?:,|$)");
            return app_import.first_capture(&source.code);
        }
        assigned
    }
}
