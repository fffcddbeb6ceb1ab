//! Chooses a Node app's package manager and its version, and builds commands that use it.

use super::package::Package;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::command::file_argument;
use crate::dockerize::app::{Error, version};

/// Each lockfile with the program that writes it, in order of precedence.
pub const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PackageManager {
    Npm,
    Pnpm,
    /// Yarn 1.
    YarnClassic,
    /// Yarn 2 and later.
    YarnBerry,
    Bun,
}

impl PackageManager {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
            Self::Bun => "bun",
        }
    }

    /// The command that runs a script of the package in `dir`.
    pub fn script_command(self, dir: &str, script: &str) -> String {
        in_dir(dir, &format!("{} run {script}", self.program()))
    }

    /// The major version that suits the text of a lockfile. `None` for npm, which comes with Node.
    fn version_for_lockfile(self, lock: &str) -> Option<&'static str> {
        let version = match self {
            Self::Npm => return None,
            Self::Pnpm => match pattern!(r#"lockfileVersion:\s*["']?(\d+)"#).first_capture(lock) {
                Some("5") => "7",
                Some("6") => "8",
                _ => "10",
            },
            // A newer Yarn would rewrite the lockfile, which `--immutable` forbids.
            Self::YarnBerry => {
                match pattern!(r"__metadata:\s+version: (\d+)").first_capture(lock) {
                    Some("4") => "2",
                    Some("5" | "6") => "3",
                    _ => "4",
                }
            }
            Self::YarnClassic | Self::Bun => "1",
        };
        Some(version)
    }
}

/// The command that runs an installed tool in `dir`, for a package that has no script for it.
pub fn tool_command(dir: &str, command: &str) -> String {
    in_dir(dir, &format!("npx --no-install {command}"))
}

fn in_dir(dir: &str, command: &str) -> String {
    if dir.is_empty() {
        return command.to_owned();
    }
    format!(
        "cd {} && {command}",
        shell_words::quote(&file_argument(dir))
    )
}

pub struct ManagerChoice {
    pub manager: PackageManager,
    /// Digits and dots, or `None` for the npm that comes with Node.
    pub version: Option<String>,
    pub lockfile: Option<String>,
}

/// Chooses the manager for the package at `root`. `declared` is a `packageManager` field, which
/// takes precedence over the lockfiles.
///
/// Fails if that field is malformed.
pub fn choose(
    root: &AppDir,
    package: &Package,
    declared: Option<&str>,
) -> Result<ManagerChoice, Error> {
    let declared = declared
        .map(|field| DeclaredManager::parse(root, field))
        .transpose()?;
    let mut program = declared.map(|declared| declared.program);
    let mut lockfile = None;
    for (name, writer) in LOCKFILES {
        if program.is_none_or(|program| program == writer)
            && let Some(found) = root.find_file(name)
        {
            program = Some(writer);
            lockfile = Some(found);
            break;
        }
    }
    let program = program.unwrap_or_else(|| guess_program(root, package));
    let lock = read_lockfile(root, lockfile.as_deref());

    let engine_range = package
        .engines
        .get(program)
        .and_then(|range| range.as_str());
    let wanted_version = declared
        .and_then(|declared| declared.version)
        .or_else(|| pattern!(r"^[~^]?(\d+)[\d.x]*$").first_capture(engine_range?));
    let is_after_version_1 = wanted_version.is_some_and(|wanted| version::parse(wanted) >= vec![2]);
    let manager = match program {
        "pnpm" => PackageManager::Pnpm,
        "yarn" if lock.contains("__metadata:") || is_after_version_1 => PackageManager::YarnBerry,
        "yarn" => PackageManager::YarnClassic,
        "bun" => PackageManager::Bun,
        _ => PackageManager::Npm,
    };
    let version = manager
        .version_for_lockfile(&lock)
        .map(|default| wanted_version.unwrap_or(default).to_owned());
    Ok(ManagerChoice {
        manager,
        version,
        lockfile,
    })
}

/// The text of the lockfile, or an empty string if there is none.
pub fn read_lockfile(root: &AppDir, lockfile: Option<&str>) -> String {
    lockfile
        .map(|lockfile| root.read_or_empty(lockfile))
        .unwrap_or_default()
}

/// The manager of a package that declares none and has no lockfile.
fn guess_program(root: &AppDir, package: &Package) -> &'static str {
    let starts_with_bun = package
        .script("start")
        .is_some_and(|script| script.starts_with("bun "));
    if root.find_file("pnpm-workspace.yaml").is_some() {
        "pnpm"
    } else if starts_with_bun || root.find_file("bunfig.toml").is_some() {
        "bun"
    } else {
        "npm"
    }
}

/// A `packageManager` field, such as `pnpm@10.1.0+sha512.abc`.
#[derive(Clone, Copy)]
struct DeclaredManager<'a> {
    program: &'a str,
    version: Option<&'a str>,
}

impl<'a> DeclaredManager<'a> {
    fn parse(root: &AppDir, field: &'a str) -> Result<Self, Error> {
        let syntax = pattern!(
            r"^(npm|pnpm|yarn|bun)(?:@[\^~]?(?:(\d+(?:\.\d+){0,2})(?:[-+.][\w.+-]*)?|latest))?$"
        );
        let Some([program, version]) = syntax.groups(field).next() else {
            let cause =
                format!("packageManager {field:?} is not a manager and version, such as pnpm@10");
            return Err(root.file_error("package.json", cause));
        };
        Ok(Self {
            program,
            version: (!version.is_empty()).then_some(version),
        })
    }
}
