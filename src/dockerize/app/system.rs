//! What a last stage must hold besides the app and its language's packages.

use std::collections::BTreeSet;

use super::dockerfile::{Dockerfile, literal};
use super::folder::Folder;
use super::path::join;
use super::steps::Step;
use super::{Error, Reason, port, start};

/// The shell's own words, and programs that every Debian image has.
const BASE: &str = ". : [ [[ awk base64 basename bash cat cd chmod chown command cp cut date \
    dirname echo eval exit export false find for grep gzip head hostname kill ln ls mkdir mktemp \
    mv printenv printf pwd rm rmdir sed set sh sleep sort source tail tar tee test timeout touch tr \
    trap true ulimit umask uname unset until wait wc while whoami xargs";

/// Toolchains and servers, which no package of Debian's would make whole.
const FOREIGN: &str = "bun bundle bunx caddy cargo chromium chromium-browser composer deno docker \
    docker-compose dotnet g++ gcc go google-chrome gradle hugo java jekyll libreoffice make mix mvn \
    nginx node npm npx php pip pip3 pnpm poetry powershell pwsh python python3 rails rake ruby rustc \
    soffice sudo uv wasm-pack wkhtmltopdf xcopy yarn";

/// A Debian package, and its programs.
const DEBIAN: [(&str, &str); 20] = [
    ("curl", "curl"),
    ("dumb-init", "dumb-init"),
    ("ffmpeg", "ffmpeg ffprobe"),
    ("gettext-base", "envsubst"),
    ("ghostscript", "gs"),
    ("git", "git"),
    ("imagemagick", "convert"),
    ("jq", "jq"),
    ("netcat-openbsd", "nc"),
    ("openssl", "openssl"),
    ("pandoc", "pandoc"),
    ("poppler-utils", "pdfinfo pdftoppm pdftotext"),
    ("postgresql-client", "pg_dump pg_isready psql"),
    ("redis-tools", "redis-cli"),
    ("rsync", "rsync"),
    ("tesseract-ocr", "tesseract"),
    ("tini", "tini"),
    ("unzip", "unzip"),
    ("wget", "wget"),
    ("zip", "zip"),
];

pub enum Origin {
    Base,
    Debian(&'static str),
    Foreign,
    Unknown,
}

pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

pub fn origin(program: &str) -> Origin {
    let program = pattern!(r"^(?:/usr)?(?:/local)?/bin/").replace(program, "");
    if is_among(BASE, &program) {
        Origin::Base
    } else if is_among(FOREIGN, &program) {
        Origin::Foreign
    } else {
        let package = DEBIAN.iter().find(|it| is_among(it.1, &program));
        package.map_or(Origin::Unknown, |it| Origin::Debian(it.0))
    }
}

/// A package's programs are mostly named after it, as `remix-serve` is after `@remix-run/serve`.
pub fn may_bring(package: &str, program: &str) -> bool {
    let stem = program.split(['-', '@']).find(|it| !it.is_empty());
    stem.is_some_and(|stem| {
        package
            .split(['@', '/', '-', '.'])
            .any(|it| it.starts_with(stem))
    })
}

#[derive(Debug, Clone, Default)]
pub struct Needs {
    /// Debian's packages.
    pub packages: Vec<&'static str>,
    /// The app's files that are run as programs.
    scripts: Vec<String>,
    /// Those whose lines end in CRLF, which a shell takes for a part of the last word.
    windows_scripts: Vec<String>,
}

impl Needs {
    /// Takes a step whose program is none of the language's own. `who` names the line.
    pub fn add(&mut self, app: &Folder, step: &Step, who: &str) -> Result<(), Reason> {
        let program = &step.program;
        let script = step.file().filter(|it| app.has_file(it));
        let any_script = script.clone().or(step.shell_script(app));
        self.windows_scripts
            .extend(any_script.filter(|it| app.has_windows_lines(it)));
        match origin(program) {
            _ if script.is_some() => self.scripts.extend(script),
            Origin::Base => {}
            Origin::Debian(package) => self.packages.push(package),
            Origin::Unknown if !step.is_certain || program.contains('$') => {}
            Origin::Unknown => {
                return Err(format!(
                    "{who} runs {program}, which no dependency or file provides"
                ));
            }
            Origin::Foreign => {
                return Err(format!("{who} runs {program}, which the image would lack"));
            }
        }
        Ok(())
    }

    /// Takes the programs that the code starts by name. `has` says that the image holds one.
    /// Only the main file's surely run; another may be a tool for developers.
    pub fn add_spawned(
        &mut self,
        app: &Folder,
        main: Option<&str>,
        sources: &[&str],
        mut has: impl FnMut(&str) -> bool,
    ) -> Result<(), Reason> {
        let call = pattern!(
            r#"(?x) (?: \b(?: exec | execFile | spawn )(?:Sync)? | \bexeca | exec\.Command | Command::new
                | subprocess\.\w+ | os\.system ) \( \s* \[? \s* f? ["'`] ([\w.+-]+) [\s"'`]"#
        );
        // Code that tries for a version is ready to do without.
        let probe = pattern!(r"\btry\s*[:{]\s*[^\n]*--version");
        let is_tool =
            |file: &&str| pattern!(r"(^|/)(scripts?|tools|tasks|hack)/|^build\.").is_match(file);
        for file in main
            .into_iter()
            .chain(sources.iter().copied().filter(|it| !is_tool(it)))
        {
            let code = probe.replace(&port::without_comments(&app.skim(file)), "");
            for program in call.all(&code) {
                match origin(program) {
                    _ if has(program) => {}
                    Origin::Debian(package) => self.packages.push(package),
                    Origin::Foreign if Some(file) == main => {
                        return Err(format!("{file} runs {program}, which the image would lack"));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A checkout on Windows loses the mode bits and changes the line ends.
    /// `folder` leads to the app from the working folder.
    pub fn make_scripts_runnable(&self, file: &mut Dockerfile, folder: &str) -> Result<(), Error> {
        for (command, scripts) in [
            (r"sed -i 's/\r$//'", &self.windows_scripts),
            ("chmod +x", &self.scripts),
        ] {
            let paths = scripts
                .iter()
                .map(|it| Ok(start::file_argument(literal(&join(folder, it))?)));
            let paths = paths.collect::<Result<BTreeSet<String>, Error>>()?;
            if !paths.is_empty() {
                file.run(&format!("{command} {}", shell_words::join(paths)))?;
            }
        }
        Ok(())
    }
}

/// Declines an app that lists one of these packages and starts a browser with it.
pub fn check_for_browser(
    app: &Folder,
    package: Option<&str>,
    sources: &[&str],
) -> Result<(), Reason> {
    let starts = pattern!(
        r"\blaunch(?:_persistent_context|PersistentContext)?\(|webdriver\.(?:Chrome|Firefox)\(|\.forBrowser\(|\bnew Client\("
    );
    let Some(package) = package else {
        return Ok(());
    };
    match sources.iter().find(|file| starts.is_match(&app.skim(file))) {
        Some(file) => Err(format!(
            "{file} starts a browser with {package}, which the image would lack"
        )),
        None => Ok(()),
    }
}

/// Declines a dependency at a path that the build cannot see. `member` is the app's folder in the context.
pub fn check_path(member: &str, name: &str, path: &str) -> Result<(), Reason> {
    if path.starts_with('/') || join(member, path).starts_with("..") {
        return Err(format!(
            "{name} is at {path}, outside the directory that is built"
        ));
    }
    Ok(())
}
