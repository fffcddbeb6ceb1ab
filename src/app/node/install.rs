//! How a Node app's packages are installed: the manager, the lockfile and what the install reads.

use std::collections::BTreeSet;

use super::package::Package;
use super::workspace::{LOCKFILES, Workspace, members};
use crate::app::folder::Folder;
use crate::app::path::{file_name, join, parent};
use crate::app::version::{self, NODE};
use crate::app::{Error, ignore, start};

const SETTINGS: [&str; 5] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pnpm-workspace.yaml",
    ".pnpmfile.cjs",
];

/// These compile when no prebuilt binary fits, or need system libraries to install.
const NATIVE: [&str; 7] = [
    "@prisma/client",
    "argon2",
    "bcrypt",
    "better-sqlite3",
    "node-gyp",
    "node-sass",
    "sqlite3",
];

const MAX_MEMBERS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
}

impl Manager {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
            Self::Bun => "bun",
        }
    }

    /// Runs a script of the package in `folder`.
    pub fn run(self, folder: &str, script: &str) -> String {
        in_folder(folder, &format!("{} run {script}", self.program()))
    }
}

/// Runs an installed tool for a package that has no script for it.
pub fn run_tool(folder: &str, command: &str) -> String {
    in_folder(folder, &format!("npx --no-install {command}"))
}

fn in_folder(folder: &str, command: &str) -> String {
    match folder {
        "" => command.to_owned(),
        _ => format!(
            "cd {} && {command}",
            shell_words::quote(&start::file_argument(folder))
        ),
    }
}

#[derive(Debug, Clone)]
pub struct Install {
    pub node_version: String,
    pub manager: Manager,
    /// Digits and dots, or none for the npm that comes with Node.
    pub manager_version: Option<String>,
    pub is_locked: bool,
    pub is_workspace: bool,
    /// The app's folder within the build context.
    pub member: String,
    /// All that the install reads, within the build context.
    pub inputs: Vec<String>,
    pub needs_source: bool,
    pub needs_toolchain: bool,
    pub needs_openssl: bool,
    pub needs_legacy_openssl: bool,
    /// Builds the workspace packages that the app uses, each after its own.
    pub library_builds: Vec<String>,
}

impl Install {
    pub fn read(
        app: &Folder,
        package: &Package,
        workspace: Option<&Workspace>,
    ) -> Result<Self, Error> {
        let (root, root_package, member) = match workspace {
            Some(workspace) => (
                &workspace.root,
                &workspace.package,
                workspace.member.as_str(),
            ),
            None => (app, package, ""),
        };
        let declared = root_package
            .package_manager
            .as_ref()
            .or(package.package_manager.as_ref());
        let (manager, manager_version, lockfile) = manager(root, root_package, declared)?;
        let settings = SETTINGS
            .iter()
            .filter(|name| !ignore::holds_token(root, name));
        let mut inputs: Vec<String> = (root.find("package.json").into_iter())
            .chain(lockfile.clone())
            .chain(settings.filter_map(|name| root.find(name)))
            .collect();
        let members = members(root, root_package)?;
        let manifests = (root.files()?.iter())
            .filter(|file| file_name(file).eq_ignore_ascii_case("package.json"))
            .filter(|file| !parent(file).is_empty() && members.contains(parent(file)));
        let mut siblings = Vec::new();
        for manifest in manifests {
            if siblings.len() >= MAX_MEMBERS {
                return Err(root.error("", format!("has over {MAX_MEMBERS} workspace members")));
            }
            inputs.push(manifest.clone());
            siblings
                .extend(Package::read(root, parent(manifest))?.map(|it| (parent(manifest), it)));
        }
        let packages = || siblings.iter().map(|it| &it.1).chain([root_package]);
        let is_from_git = |range| pattern!(r"^git(\+\w+)?:").is_match(range);
        let mut libraries = Vec::new();
        collect_libraries(
            package,
            &siblings,
            &mut BTreeSet::from([member]),
            &mut libraries,
        );
        Ok(Self {
            node_version: node_version(&[(app, package), (root, root_package)])?,
            manager,
            manager_version,
            is_locked: lockfile.is_some(),
            is_workspace: !siblings.is_empty(),
            member: join("", member),
            inputs,
            needs_source: packages().any(Package::installs_from_source)
                || root.has_folder("patches")
                || manager == Manager::YarnBerry && root.has_folder(".yarn"),
            needs_openssl: package.uses("@prisma/client"),
            needs_toolchain: packages()
                .flat_map(Package::all_dependencies)
                .any(|it| NATIVE.contains(&it.0) || is_from_git(it.1)),
            needs_legacy_openssl: package.all_dependencies().any(|(name, range)| {
                ["react-scripts", "webpack", "@vue/cli-service"].contains(&name)
                    && pattern!(r"^[~^]?[1-4]\.").is_match(range)
            }),
            library_builds: libraries
                .iter()
                .map(|it| manager.run(it, "build"))
                .collect(),
        })
    }
}

fn collect_libraries<'a>(
    package: &Package,
    siblings: &[(&'a str, Package)],
    seen: &mut BTreeSet<&'a str>,
    to_build: &mut Vec<&'a str>,
) {
    for (folder, sibling) in siblings {
        if sibling.name.as_ref().is_some_and(|name| package.uses(name)) && seen.insert(folder) {
            collect_libraries(sibling, siblings, seen, to_build);
            to_build.extend(sibling.script("build").map(|_| *folder));
        }
    }
}

/// The manager, its version and its lockfile.
fn manager(
    root: &Folder,
    package: &Package,
    declared: Option<&String>,
) -> Result<(Manager, Option<String>, Option<String>), Error> {
    let form = pattern!(
        r"^(npm|pnpm|yarn|bun)(?:@[\^~]?(?:(\d+(?:\.\d+){0,2})(?:[-+.][\w.+-]*)?|latest))?$"
    );
    let declared = declared.map(|text| {
        let cause =
            format!("packageManager {text:?} is not a manager and version, such as pnpm@10");
        form.groups::<2>(text)
            .next()
            .ok_or_else(|| root.error("package.json", cause))
    });
    let declared = declared.transpose()?;
    let locked = (LOCKFILES.iter())
        .filter(|(_, owner)| declared.is_none_or(|[name, _]| name == *owner))
        .find_map(|(lockfile, owner)| Some((root.find(lockfile)?, *owner)));
    let name = (declared.map(|[name, _]| name))
        .or(locked.as_ref().map(|it| it.1))
        .or(root.find("pnpm-workspace.yaml").map(|_| "pnpm"))
        .or(pattern!(r"^(bun) ").first(package.script("start").unwrap_or_default()))
        .unwrap_or("npm");
    let lockfile = locked.map(|it| it.0);
    let lock = lockfile
        .as_deref()
        .map(|it| root.skim(it))
        .unwrap_or_default();
    let engine = package.engines.get(name).and_then(|range| range.as_str());
    let wanted = (declared
        .map(|[_, version]| version)
        .filter(|it| !it.is_empty()))
    .or_else(|| pattern!(r"^[~^]?(\d+)[\d.x]*$").first(engine?));
    let (manager, default) = match name {
        "pnpm" => match pattern!(r#"lockfileVersion:\s*["']?(\d+)"#).first(&lock) {
            Some("5") => (Manager::Pnpm, "7"),
            Some("6") => (Manager::Pnpm, "8"),
            _ => (Manager::Pnpm, "10"),
        },
        "yarn" if lock.contains("__metadata:") => (Manager::YarnBerry, "4"),
        "yarn" if wanted.is_some_and(|it| version::parse(it) >= vec![2]) => {
            (Manager::YarnBerry, "4")
        }
        "yarn" => (Manager::YarnClassic, "1"),
        "bun" => (Manager::Bun, "1"),
        _ => return Ok((Manager::Npm, None, lockfile)),
    };
    Ok((
        manager,
        Some(wanted.unwrap_or(default).to_owned()),
        lockfile,
    ))
}

/// The app's own wish comes before its workspace's.
fn node_version(levels: &[(&Folder, &Package)]) -> Result<String, Error> {
    for (folder, package) in levels {
        if let Some(pinned) = NODE.pinned(folder, &[".nvmrc", ".node-version"], "nodejs")? {
            return Ok(pinned);
        }
        let range = package.volta.get("node").or(package.engines.get("node"));
        if let Some(range) = range.and_then(|range| range.as_str()) {
            return NODE.required(folder, "package.json", range);
        }
    }
    Ok(NODE.choose("").unwrap_or_default())
}
