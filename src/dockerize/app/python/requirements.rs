//! Finds a source for each program and system library that a Python app needs, or declines the app.

use super::manifest::{Manifest, Requirement};
use super::server::Server;
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::join;
use crate::dockerize::app::shell::{self, Invocation};
use crate::dockerize::app::system::{
    NativeDependency, SystemRequirements, check_no_browser_launch, check_path_dependency,
    is_system_program, may_provide,
};

const NATIVE_DEPENDENCIES: [NativeDependency; 17] = [
    NativeDependency {
        needed_by: &["psycopg2", "psycopg-c"],
        build_packages: &["build-essential", "libpq-dev"],
        runtime_packages: &["libpq5"],
    },
    NativeDependency {
        needed_by: &["mysqlclient", "flask-mysqldb"],
        build_packages: &[
            "build-essential",
            "default-libmysqlclient-dev",
            "pkg-config",
        ],
        runtime_packages: &["libmariadb3"],
    },
    NativeDependency {
        needed_by: &["uwsgi"],
        build_packages: &["build-essential"],
        runtime_packages: &[],
    },
    NativeDependency {
        needed_by: &["pycairo"],
        build_packages: &["build-essential", "libcairo2-dev", "pkg-config"],
        runtime_packages: &["libcairo2"],
    },
    NativeDependency {
        needed_by: &["python-ldap", "django-auth-ldap"],
        build_packages: &["build-essential", "libldap-dev", "libsasl2-dev"],
        runtime_packages: &["libldap-dev"],
    },
    NativeDependency {
        needed_by: &["pyaudio"],
        build_packages: &["build-essential", "portaudio19-dev"],
        runtime_packages: &["libportaudio2"],
    },
    at_runtime(
        &["opencv-python", "opencv-contrib-python", "ultralytics"],
        &["libgl1", "libglib2.0-0"],
    ),
    at_runtime(&["python-magic"], &["libmagic1"]),
    at_runtime(&["weasyprint"], &["libpango-1.0-0", "libpangoft2-1.0-0"]),
    at_runtime(&["cairosvg", "cairocffi"], &["libcairo2"]),
    at_runtime(&["pydub", "ffmpeg-python", "openai-whisper"], &["ffmpeg"]),
    at_runtime(&["pdf2image"], &["poppler-utils"]),
    at_runtime(&["pytesseract"], &["tesseract-ocr"]),
    at_runtime(&["pyzbar"], &["libzbar0"]),
    at_runtime(&["pyodbc"], &["unixodbc"]),
    at_runtime(&["lightgbm"], &["libgomp1"]),
    at_runtime(&["graphviz"], &["graphviz"]),
];

/// Python packages that install without a compiler, but need Debian packages to run.
const fn at_runtime(
    needed_by: &'static [&'static str],
    runtime_packages: &'static [&'static str],
) -> NativeDependency {
    NativeDependency {
        needed_by,
        build_packages: &[],
        runtime_packages,
    }
}

const BROWSER_PACKAGES: [&str; 3] = ["playwright", "pyppeteer", "selenium"];

/// Programs, each with a package of another name that provides it.
const PROGRAM_PACKAGES: [(&str, &str); 4] = [
    ("pserve", "pyramid"),
    ("twistd", "twisted"),
    ("alembic", "flask-migrate"),
    ("daphne", "channels"),
];

/// What an app needs besides the packages in its manifest.
#[derive(Debug, Clone, Default)]
pub struct Requirements {
    /// The Debian packages for the stage that installs.
    pub build_packages: Vec<&'static str>,
    pub runtime: SystemRequirements,
    /// Whether the start command runs a console script, for which the project must be installed.
    pub installs_project: bool,
}

impl Requirements {
    pub fn find(
        app: &AppDir,
        manifest: &Manifest,
        server: &Server,
        main_file: Option<&str>,
        sources: &[&str],
    ) -> Result<Self, DeclineReason> {
        for dependency in &manifest.path_dependencies {
            check_path_dependency(&manifest.member, &dependency.name, &dependency.path)?;
        }
        let mut requirements = Self::for_packages(app, manifest);
        requirements.installs_project = matches!(server, Server::ConsoleScript(_));

        let start_command = shell_words::join(server.argv(None));
        for invocation in shell::trace(app, &start_command, &|_| Vec::new()) {
            check_target_exists(app, manifest, &invocation)?;
            let program = &invocation.program;
            if manifest.console_scripts.contains(program) {
                requirements.installs_project = true;
            } else if !comes_with_python(program) && !is_in_virtualenv(app, manifest, program) {
                requirements
                    .runtime
                    .add_invocation(app, &invocation, "the start command")?;
            }
        }

        if let Some(browser) = BROWSER_PACKAGES
            .into_iter()
            .find(|package| manifest.lists(package))
        {
            check_no_browser_launch(app, browser, sources)?;
        }
        let is_provided = |program: &str| comes_with_python(program) || manifest.lists(program);
        requirements
            .runtime
            .add_subprocesses(app, main_file, sources, is_provided)?;
        Ok(requirements)
    }

    /// The Debian packages that the app's Python packages need.
    fn for_packages(app: &AppDir, manifest: &Manifest) -> Self {
        let mut requirements = Self::default();
        for native in &NATIVE_DEPENDENCIES {
            // A package that is only an indirect dependency has to be compiled too.
            let is_compiled = !native.build_packages.is_empty();
            let is_installed = |package: &&str| {
                manifest.lists(package) || (is_compiled && manifest.locks(app, package))
            };
            if native.needed_by.iter().any(is_installed) {
                requirements.build_packages.extend(native.build_packages);
                requirements
                    .runtime
                    .packages
                    .extend(native.runtime_packages);
            }
        }

        // Psycopg 3 bundles libpq with the extra `binary`, and is compiled with the extra `c`.
        if let Some(specifier) = manifest.specifier("psycopg")
            && !specifier.contains("binary")
            && !manifest.lists("psycopg-binary")
        {
            requirements.runtime.packages.push("libpq5");
            if pattern!(r"[\[,]\s*c\s*[,\]]").is_match(specifier) {
                requirements
                    .build_packages
                    .extend(["build-essential", "libpq-dev"]);
            }
        }
        if manifest.needs_git {
            requirements.build_packages.push("git");
        }
        requirements
    }
}

fn comes_with_python(program: &str) -> bool {
    pattern!(r"^(python|pip)[\d.]*$").is_match(program)
}

/// Whether the virtual environment will hold the program, as far as can be told.
fn is_in_virtualenv(app: &AppDir, manifest: &Manifest, program: &str) -> bool {
    // These two are installed even if the manifest lacks them.
    if ["gunicorn", "uvicorn"].contains(&program) || manifest.lists(program) {
        return true;
    }
    if is_system_program(program) {
        return false;
    }
    let may_install_program = |Requirement { name, specifier }| {
        may_provide(name, program)
            || specifier.contains(program)
            || PROGRAM_PACKAGES.contains(&(program, name))
    };
    manifest.requirements().any(may_install_program) || manifest.locks(app, program)
}

/// Declines an invocation whose script or module is nowhere in the app.
fn check_target_exists(
    app: &AppDir,
    manifest: &Manifest,
    invocation: &Invocation,
) -> Result<(), DeclineReason> {
    if !invocation.is_required {
        return Ok(());
    }
    let missing = match invocation.program.as_str() {
        "gunicorn" | "uvicorn" => {
            app_module(invocation).filter(|module| !is_module_available(app, manifest, module))
        }
        _ => script_argument(invocation)
            .filter(|script| !app.has_file(&join(&invocation.dir, script))),
    };
    match missing {
        Some(target) => Err(format!(
            "the start command loads {target}, which is not in the directory"
        )),
        None => Ok(()),
    }
}

/// The module in a server's `MODULE:OBJECT` argument.
fn app_module(invocation: &Invocation) -> Option<&str> {
    let target = pattern!(r"^([A-Za-z_][\w.]*):[A-Za-z_]");
    let module = invocation
        .arguments
        .iter()
        .find_map(|argument| target.first_capture(argument))?;
    // These prefixes start an address or the location of a config.
    let is_other_prefix = matches!(module, "unix" | "python" | "file");
    (!is_other_prefix).then_some(module)
}

/// The first argument, if that is the relative path of a Python file.
fn script_argument(invocation: &Invocation) -> Option<&str> {
    let first = invocation.arguments.first()?;
    (first.ends_with(".py") && !first.starts_with('/')).then_some(first)
}

/// Whether a dependency may provide the module, or some directory of the app holds it.
fn is_module_available(app: &AppDir, manifest: &Manifest, module: &str) -> bool {
    let top_level = module.split('.').next().unwrap_or_default();
    if manifest
        .requirements()
        .any(|requirement| may_provide(requirement.name, top_level))
    {
        return true;
    }
    let path = module.replace('.', "/");
    let suffixes = [format!("/{path}.py"), format!("/{path}/__init__.py")];
    let is_module_file = |file: &String| {
        let file = format!("/{file}");
        suffixes.iter().any(|suffix| file.ends_with(suffix))
    };
    app.files()
        .is_ok_and(|files| files.iter().any(is_module_file))
}
