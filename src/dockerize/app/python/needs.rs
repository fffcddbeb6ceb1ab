//! Finds a source for each program and library that a Python app needs, or declines the app.

use super::manifest::Manifest;
use super::server::Server;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::steps::Step;
use crate::dockerize::app::system::{Needs, Origin, is_among};
use crate::dockerize::app::{Reason, steps, system};

/// A package that needs more than a slim image has, and Debian's packages to build and to run it.
const NATIVE: [(&str, &[&str], &[&str]); 17] = [
    (
        "psycopg2 psycopg-c",
        &["build-essential", "libpq-dev"],
        &["libpq5"],
    ),
    (
        "mysqlclient flask-mysqldb",
        &[
            "build-essential",
            "default-libmysqlclient-dev",
            "pkg-config",
        ],
        &["libmariadb3"],
    ),
    ("uwsgi", &["build-essential"], &[]),
    (
        "pycairo",
        &["build-essential", "libcairo2-dev", "pkg-config"],
        &["libcairo2"],
    ),
    (
        "python-ldap django-auth-ldap",
        &["build-essential", "libldap-dev", "libsasl2-dev"],
        &["libldap-dev"],
    ),
    (
        "pyaudio",
        &["build-essential", "portaudio19-dev"],
        &["libportaudio2"],
    ),
    (
        "opencv-python opencv-contrib-python ultralytics",
        &[],
        &["libgl1", "libglib2.0-0"],
    ),
    ("python-magic", &[], &["libmagic1"]),
    ("weasyprint", &[], &["libpango-1.0-0", "libpangoft2-1.0-0"]),
    ("cairosvg cairocffi", &[], &["libcairo2"]),
    ("pydub ffmpeg-python openai-whisper", &[], &["ffmpeg"]),
    ("pdf2image", &[], &["poppler-utils"]),
    ("pytesseract", &[], &["tesseract-ocr"]),
    ("pyzbar", &[], &["libzbar0"]),
    ("pyodbc", &[], &["unixodbc"]),
    ("lightgbm", &[], &["libgomp1"]),
    ("graphviz", &[], &["graphviz"]),
];

const BROWSERS: [&str; 3] = ["playwright", "pyppeteer", "selenium"];

/// A program, and a package that brings it under another name.
const BROUGHT_BY: [(&str, &str); 4] = [
    ("pserve", "pyramid"),
    ("twistd", "twisted"),
    ("alembic", "flask-migrate"),
    ("daphne", "channels"),
];

/// What Flask, FastAPI and Django bring, by the names that are imported.
const WITH_FRAMEWORKS: &str = "asgiref click django fastapi flask itsdangerous jinja2 markupsafe pydantic starlette uvicorn werkzeug";

const STANDARD_LIBRARY: &str = "__future__ \
    abc aifc annotationlib antigravity argparse array ast asynchat asyncio asyncore atexit \
    audioop base64 bdb binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd \
    code codecs codeop collections colorsys compileall compression concurrent configparser \
    contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm \
    decimal difflib dis distutils doctest email encodings ensurepip enum errno faulthandler \
    fcntl filecmp fileinput fnmatch fractions ftplib functools gc genericpath getopt getpass \
    gettext glob graphlib grp gzip hashlib heapq hmac html http idlelib imaplib imghdr imp \
    importlib inspect io ipaddress itertools json keyword lib2to3 linecache locale logging lzma \
    mailbox mailcap marshal math mimetypes mmap modulefinder msilib msvcrt multiprocessing \
    netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse os ossaudiodev \
    pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath \
    pprint profile pstats pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri \
    random re readline reprlib resource rlcompleter runpy sched secrets select selectors shelve \
    shlex shutil signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile \
    sre_constants sre_parse ssl stat statistics string stringprep struct subprocess sunau \
    symtable sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios textwrap this \
    threading time timeit tkinter token tokenize tomllib trace traceback tracemalloc tty turtle \
    turtledemo types typing unicodedata unittest urllib uu uuid venv warnings wave weakref \
    webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib zoneinfo";

#[derive(Debug, Clone, Default)]
pub struct System {
    /// Debian's packages for the stage that installs.
    pub build: Vec<&'static str>,
    pub run: Needs,
    /// Whether the start runs a command that exists once the project itself is installed.
    pub installs_project: bool,
}

impl System {
    pub fn read(
        app: &Folder,
        manifest: &Manifest,
        server: &Server,
        main: Option<&str>,
        sources: &[&str],
    ) -> Result<Self, Reason> {
        for (name, path) in &manifest.paths {
            system::check_path(&manifest.member, name, path)?;
        }
        let mut found = Self::for_packages(app, manifest);
        found.installs_project = matches!(server, Server::Installed(_));
        let has = |program: &str| pattern!(r"^(python|pip)[\d.]*$").is_match(program);
        for step in steps::of(app, &shell_words::join(server.argv(None)), &|_| Vec::new()) {
            check_target(app, manifest, &step)?;
            if manifest.scripts.contains(&step.program) {
                found.installs_project = true;
            } else if !has(&step.program) && !brings(app, manifest, &step.program) {
                found.run.add(app, &step, "the start command")?;
            }
        }
        system::check_for_browser(
            app,
            BROWSERS.into_iter().find(|it| manifest.lists(it)),
            sources,
        )?;
        found
            .run
            .add_spawned(app, main, sources, |it| has(it) || manifest.lists(it))?;
        Ok(found)
    }

    fn for_packages(app: &Folder, manifest: &Manifest) -> Self {
        let mut found = Self::default();
        let (build, run) = (&mut found.build, &mut found.run.packages);
        for (names, to_build, to_run) in NATIVE {
            // One that only another package needs has to be compiled all the same.
            let is_installed =
                |name| manifest.lists(name) || !to_build.is_empty() && manifest.locks(app, name);
            if names.split(' ').any(is_installed) {
                build.extend(to_build);
                run.extend(to_run);
            }
        }
        match manifest.requirement("psycopg") {
            Some(rest) if rest.contains("binary") || manifest.lists("psycopg-binary") => {}
            Some(rest) => {
                run.push("libpq5");
                if pattern!(r"[\[,]\s*c\s*[,\]]").is_match(rest) {
                    build.extend(["build-essential", "libpq-dev"]);
                }
            }
            None => {}
        }
        build.extend(manifest.needs_git.then_some("git"));
        found
    }
}

/// Whether the environment will hold the program. A missing gunicorn or uvicorn is added.
fn brings(app: &Folder, manifest: &Manifest, program: &str) -> bool {
    let is_alike = |(name, rest): (&str, &str)| {
        system::may_bring(name, program)
            || rest.contains(program)
            || BROUGHT_BY.contains(&(program, name))
    };
    ["gunicorn", "uvicorn"].contains(&program)
        || manifest.lists(program)
        || matches!(system::origin(program), Origin::Unknown)
            && (manifest.requirements().any(is_alike) || manifest.locks(app, program))
}

/// Declines a step whose file or module is nowhere in the app.
fn check_target(app: &Folder, manifest: &Manifest, step: &Step) -> Result<(), Reason> {
    let target = match step.program.as_str() {
        _ if !step.is_certain => None,
        "gunicorn" | "uvicorn" => (step.arguments.iter())
            .find_map(|it| pattern!(r"^([A-Za-z_][\w.]*):[A-Za-z_]").first(it))
            // These start an address or the place of a config.
            .filter(|module| !is_among("unix python file", module))
            .filter(|module| {
                let top = module.split('.').next().unwrap_or_default();
                let path = format!("/{}", module.replace('.', "/"));
                let is_it = |file: &String| {
                    let file = format!("/{file}");
                    [".py", "/__init__.py"]
                        .iter()
                        .any(|it| file.ends_with(&format!("{path}{it}")))
                };
                !manifest
                    .requirements()
                    .any(|(name, _)| system::may_bring(name, top))
                    && !app.files().is_ok_and(|files| files.iter().any(is_it))
            }),
        _ => (step.arguments.first().map(String::as_str)).filter(|it| {
            it.ends_with(".py") && !it.starts_with('/') && !app.has_file(&join(&step.folder, it))
        }),
    };
    target.map_or(Ok(()), |it| {
        Err(format!(
            "the start command loads {it}, which is not in the directory"
        ))
    })
}

/// For an app with no manifest: declines a main file that imports what nothing installs.
pub fn check_imports(
    app: &Folder,
    file: &str,
    code: &str,
    has_framework: bool,
) -> Result<(), Reason> {
    let is_own = |name: &str| {
        let mut paths = [parent(file), parent(parent(file)), ""]
            .into_iter()
            .map(|it| join(it, name));
        paths.any(|path| app.has_folder(&path) || app.has_file(&format!("{path}.py")))
    };
    let is_there = |name: &&str| {
        is_among(STANDARD_LIBRARY, name)
            || has_framework && is_among(WITH_FRAMEWORKS, name)
            || is_own(name)
    };
    let mut imports = pattern!(r"(?m)^(?:from|import) +(\w+)").all(code).take(100);
    match imports.find(|name| !is_there(name)) {
        Some(name) => Err(format!(
            "{file} imports {name}, and no requirements.txt or pyproject.toml lists it"
        )),
        None => Ok(()),
    }
}
