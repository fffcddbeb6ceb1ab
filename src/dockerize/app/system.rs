//! Works out what a stage needs besides the app and its language's packages: Debian packages for
//! the programs that it runs, and fixes to the app's scripts. An app that needs more is declined.

use std::collections::BTreeSet;

use super::app_dir::AppDir;
use super::command::file_argument;
use super::dockerfile::{Dockerfile, check_literal};
use super::path::join;
use super::shell::Invocation;
use super::text::{WordList, strip_comment_lines};
use super::{DeclineReason, Error};

/// Shell builtins, and programs that every Debian image has.
const BASE_PROGRAMS: WordList = WordList(
    ". : [ [[ awk base64 basename bash cat cd chmod chown command cp cut date \
    dirname echo eval exit export false find for grep gzip head hostname kill ln ls mkdir mktemp \
    mv printenv printf pwd rm rmdir sed set sh sleep sort source tail tar tee test timeout touch tr \
    trap true ulimit umask uname unset until wait wc while whoami xargs",
);

/// Toolchains and servers, for which installing a Debian package would not be enough.
const UNAVAILABLE_PROGRAMS: WordList = WordList(
    "bun bundle bunx caddy cargo chromium chromium-browser composer deno docker \
    docker-compose dotnet g++ gcc go google-chrome gradle hugo java jekyll libreoffice make mix mvn \
    nginx node npm npx php pip pip3 pnpm poetry powershell pwsh python python3 rails rake ruby rustc \
    soffice sudo uv wasm-pack wkhtmltopdf xcopy yarn",
);

/// Where an image gets a program from, if the app's own dependencies do not provide it.
enum ProgramSource {
    BaseImage,
    DebianPackage(&'static str),
    /// A known program that dtool does not install.
    Unavailable,
    Unknown,
}

fn program_source(program: &str) -> ProgramSource {
    let program = pattern!(r"^(?:/usr)?(?:/local)?/bin/").replace(program, "");
    if BASE_PROGRAMS.contains(&program) {
        ProgramSource::BaseImage
    } else if UNAVAILABLE_PROGRAMS.contains(&program) {
        ProgramSource::Unavailable
    } else {
        debian_package_for(&program).map_or(ProgramSource::Unknown, ProgramSource::DebianPackage)
    }
}

fn debian_package_for(program: &str) -> Option<&'static str> {
    let package = match program {
        "curl" => "curl",
        "dumb-init" => "dumb-init",
        "ffmpeg" | "ffprobe" => "ffmpeg",
        "envsubst" => "gettext-base",
        "gs" => "ghostscript",
        "git" => "git",
        "convert" => "imagemagick",
        "jq" => "jq",
        "nc" => "netcat-openbsd",
        "openssl" => "openssl",
        "pandoc" => "pandoc",
        "pdfinfo" | "pdftoppm" | "pdftotext" => "poppler-utils",
        "pg_dump" | "pg_isready" | "psql" => "postgresql-client",
        "redis-cli" => "redis-tools",
        "rsync" => "rsync",
        "tesseract" => "tesseract-ocr",
        "tini" => "tini",
        "unzip" => "unzip",
        "wget" => "wget",
        "zip" => "zip",
        _ => return None,
    };
    Some(package)
}

/// Whether the program is known to come from the operating system or from a toolchain.
pub fn is_system_program(program: &str) -> bool {
    !matches!(program_source(program), ProgramSource::Unknown)
}

/// Guesses from the names whether a package provides a program. Programs are mostly named after
/// their package, as `remix-serve` is after `@remix-run/serve`.
pub fn may_provide(package: &str, program: &str) -> bool {
    let Some(stem) = program.split(['-', '@']).find(|part| !part.is_empty()) else {
        return false;
    };
    package
        .split(['@', '/', '-', '.'])
        .any(|part| part.starts_with(stem))
}

/// The Debian packages that some of a language's packages need on top of a slim image.
pub struct NativeDependency {
    /// The language's packages. Any one of them is enough.
    pub needed_by: &'static [&'static str],
    pub build_packages: &'static [&'static str],
    pub runtime_packages: &'static [&'static str],
}

/// What one stage needs from the operating system.
#[derive(Debug, Clone, Default)]
pub struct SystemRequirements {
    /// The Debian packages to install.
    pub packages: Vec<&'static str>,
    /// The app's files that are run as programs.
    executables: Vec<String>,
    /// The scripts whose lines end in CRLF. A shell takes the CR for a part of the last word.
    crlf_scripts: Vec<String>,
}

impl SystemRequirements {
    /// Provides for a program that does not come from the language's runtime or packages, or declines
    /// the app. `caller` names what runs the program in that message, such as "the build".
    pub fn add_invocation(
        &mut self,
        app: &AppDir,
        invocation: &Invocation,
        caller: &str,
    ) -> Result<(), DeclineReason> {
        let executable = invocation.program_path().filter(|path| app.has_file(path));
        if let Some(script) = executable.clone().or_else(|| invocation.shell_script(app))
            && app.has_crlf_line_endings(&script)
        {
            self.crlf_scripts.push(script);
        }
        if let Some(executable) = executable {
            self.executables.push(executable);
            return Ok(());
        }

        let program = &invocation.program;
        match program_source(program) {
            ProgramSource::BaseImage => {}
            ProgramSource::DebianPackage(package) => self.packages.push(package),
            ProgramSource::Unknown if !invocation.is_required || program.contains('$') => {}
            ProgramSource::Unknown => {
                return Err(format!(
                    "{caller} runs {program}, which no dependency or file provides"
                ));
            }
            ProgramSource::Unavailable => {
                return Err(format!(
                    "{caller} runs {program}, which the image would lack"
                ));
            }
        }
        Ok(())
    }

    /// Provides for the programs that the source code starts by name, except those for which
    /// `is_provided` returns true.
    ///
    /// Declines the app only for a program of the main file. Another file may be a tool for developers.
    pub fn add_subprocesses(
        &mut self,
        app: &AppDir,
        main_file: Option<&str>,
        sources: &[&str],
        mut is_provided: impl FnMut(&str) -> bool,
    ) -> Result<(), DeclineReason> {
        // A call that starts a process in JavaScript, Go, Rust or Python. Captures the program.
        let spawn_call = pattern!(
            r#"(?x) (?: \b(?: exec | execFile | spawn )(?:Sync)? | \bexeca | exec\.Command | Command::new
                | subprocess\.\w+ | os\.system ) \( \s* \[? \s* f? ["'`] ([\w.+-]+) [\s"'`]"#
        );
        // Code that asks for `--version` inside a `try` can do without the program.
        let version_probe = pattern!(r"\btry\s*[:{]\s*[^\n]*--version");
        let developer_tool = pattern!(r"(^|/)(scripts?|tools|tasks|hack)/|^build\.");

        let app_sources = sources
            .iter()
            .copied()
            .filter(|file| !developer_tool.is_match(file));
        for file in main_file.into_iter().chain(app_sources) {
            let code = strip_comment_lines(&app.read_or_empty(file));
            let code = version_probe.replace(&code, "");
            for program in spawn_call.all_captures(&code) {
                if is_provided(program) {
                    continue;
                }
                match program_source(program) {
                    ProgramSource::DebianPackage(package) => self.packages.push(package),
                    ProgramSource::Unavailable if Some(file) == main_file => {
                        return Err(format!("{file} runs {program}, which the image would lack"));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Repairs the line endings and mode bits of the scripts, which a checkout on Windows breaks.
    /// `app_dir` is the app's path from the stage's working directory.
    pub fn make_scripts_runnable(
        &self,
        dockerfile: &mut Dockerfile,
        app_dir: &str,
    ) -> Result<(), Error> {
        run_on_files(dockerfile, r"sed -i 's/\r$//'", app_dir, &self.crlf_scripts)?;
        run_on_files(dockerfile, "chmod +x", app_dir, &self.executables)
    }
}

/// Writes a `RUN` that passes these files of `dir` to `command`, unless there are none.
fn run_on_files(
    dockerfile: &mut Dockerfile,
    command: &str,
    dir: &str,
    files: &[String],
) -> Result<(), Error> {
    if files.is_empty() {
        return Ok(());
    }
    let mut arguments = BTreeSet::new();
    for file in files {
        let path = join(dir, file);
        arguments.insert(file_argument(check_literal(&path)?));
    }
    dockerfile.run(&format!("{command} {}", shell_words::join(arguments)))
}

/// Declines an app that starts a browser with `package`, a browser automation library that it lists.
pub fn check_no_browser_launch(
    app: &AppDir,
    package: &str,
    sources: &[&str],
) -> Result<(), DeclineReason> {
    // The calls of Playwright, Puppeteer, Selenium and whatsapp-web.js.
    let launch_call = pattern!(
        r"\blaunch(?:_persistent_context|PersistentContext)?\(|webdriver\.(?:Chrome|Firefox)\(|\.forBrowser\(|\bnew Client\("
    );
    match sources
        .iter()
        .find(|file| app.file_matches(file, launch_call))
    {
        Some(file) => Err(format!(
            "{file} starts a browser with {package}, which the image would lack"
        )),
        None => Ok(()),
    }
}

/// Declines a dependency whose `path` is outside the build context. `member` is the app's directory
/// within the context.
pub fn check_path_dependency(member: &str, name: &str, path: &str) -> Result<(), DeclineReason> {
    if path.starts_with('/') || join(member, path).starts_with("..") {
        return Err(format!(
            "{name} is at {path}, outside the directory that is built"
        ));
    }
    Ok(())
}
