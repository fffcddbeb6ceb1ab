//! Reads the `import` statements of Python files, to find the directory that they start from and the
//! modules that nothing provides.

use std::cmp::Reverse;

use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::text::WordList;
use crate::dockerize::app::{AppType, DeclineReason, Error};

/// How many imports of one file are looked at.
const MAX_IMPORTS: usize = 100;

/// The modules that come with Flask, FastAPI and Django.
const FRAMEWORK_MODULES: WordList = WordList(
    "asgiref click django fastapi flask itsdangerous jinja2 markupsafe pydantic starlette uvicorn werkzeug",
);

const STANDARD_LIBRARY: WordList = WordList(
    "__future__ \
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
    webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib zoneinfo",
);

/// A file's code without its docstrings, which often show how to create an app.
pub fn read_without_docstrings(app: &AppDir, file: &str) -> String {
    pattern!(r#"(?s)""".*?"""|'''.*?'''"#).replace(&app.read_or_empty(file), "''")
}

/// Whether any source file imports Flask, FastAPI, or a framework that is built on Flask.
pub fn imports_framework(app: &AppDir) -> Result<bool, Error> {
    let import = pattern!(r"(?m)^\s*(?:from|import)\s+(?:\w*flask|fastapi|connexion|eve\b)");
    Ok(app.any_file_matches(&app.source_files(&[".py"])?, import))
}

/// Whether the file imports a module of its own directory by that module's bare name.
pub fn imports_sibling(app: &AppDir, file: &str) -> bool {
    let code = read_without_docstrings(app, file);
    let mut modules = pattern!(r"(?m)^\s*(?:from|import)\s+(\w+)")
        .all_captures(&code)
        .take(MAX_IMPORTS);
    modules.any(|module| has_module(app, parent(file), module))
}

/// The directory that must be on the import path for the file's own imports to work.
pub fn find_import_root<'a>(app: &AppDir, file: &'a str) -> &'a str {
    let code = read_without_docstrings(app, file);
    // Captures the top-level module, or the dot of a relative import.
    let import = pattern!(r"(?m)^\s*(?:from|import)\s+(\w+|\.)");
    let mut modules: Vec<&str> = import.all_captures(&code).take(MAX_IMPORTS).collect();
    let is_in_package = modules.contains(&".") || file.ends_with("__init__.py");
    modules.retain(|module| *module != ".");

    let mut dir = parent(file);
    if is_in_package {
        dir = parent(dir);
    }
    let mut candidates = vec![dir];
    while !dir.is_empty() {
        dir = parent(dir);
        candidates.push(dir);
    }

    // Prefers the directory that resolves the most imports, then one that is not itself a package,
    // then the nearest.
    let best = candidates.into_iter().min_by_key(|root| {
        let resolved = modules
            .iter()
            .filter(|module| has_module(app, root, module));
        let is_package = app.has_file(&join(root, "__init__.py"));
        (Reverse(resolved.count()), is_package)
    });
    best.unwrap_or_default()
}

/// For an app without a manifest: declines a main file that imports a module that nothing installs.
pub fn check_resolvable(app: &AppDir, file: &str, app_type: AppType) -> Result<(), DeclineReason> {
    let code = read_without_docstrings(app, file);
    let installs_framework = app_type != AppType::Python;
    let search_path = [parent(file), parent(parent(file)), ""];
    for module in pattern!(r"(?m)^(?:from|import) +(\w+)")
        .all_captures(&code)
        .take(MAX_IMPORTS)
    {
        let is_available = STANDARD_LIBRARY.contains(module)
            || (installs_framework && FRAMEWORK_MODULES.contains(module))
            || search_path.iter().any(|dir| has_module(app, dir, module));
        if !is_available {
            return Err(format!(
                "{file} imports {module}, and no requirements.txt or pyproject.toml lists it"
            ));
        }
    }
    Ok(())
}

/// Whether `dir` holds a module or a package of this name.
fn has_module(app: &AppDir, dir: &str, module: &str) -> bool {
    let path = join(dir, module);
    app.has_file(&format!("{path}.py")) || app.has_dir(&path)
}
