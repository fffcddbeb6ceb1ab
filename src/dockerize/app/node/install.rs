//! How a Node app's packages are installed: the manager, the lockfile and what the install reads.

use std::collections::BTreeSet;

use super::package::Package;
use super::workspace::{LOCKFILES, Workspace, members};
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::{file_name, join, parent};
use crate::dockerize::app::version::NODE;
use crate::dockerize::app::{Error, ignore, start, version};

const SETTINGS: [&str; 6] = [
    "bunfig.toml",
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
    /// Whether there is a lockfile that agrees with the manifest.
    pub is_locked: bool,
    /// Says that the lockfile lags behind.
    pub note: Option<String>,
    /// The words of the lockfile, and the names that the workspace's manifests list.
    known: BTreeSet<String>,
    pub is_workspace: bool,
    /// The app's folder within the build context.
    pub member: String,
    /// All that the install reads, within the build context.
    pub inputs: Vec<String>,
    pub needs_source: bool,
    pub needs_toolchain: bool,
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
        let lock = lockfile
            .as_deref()
            .map(|it| root.skim(it))
            .unwrap_or_default();
        let words = pattern!(r"((?:@[\w.-]+/)?[A-Za-z][\w.-]*)").all(&lock);
        let mut known: BTreeSet<String> = words.map(str::to_owned).collect();
        let unlocked = (lockfile.as_deref().filter(|it| root.is_skimmed_whole(it)))
            .and_then(|_| unlocked(package, &lock, &known, member));
        for it in packages() {
            let others = it
                .peer_dependencies
                .keys()
                .chain(it.optional_dependencies.keys());
            known.extend(
                it.all_dependencies()
                    .map(|it| it.0.to_owned())
                    .chain(others.cloned()),
            );
        }
        Ok(Self {
            known,
            note: (lockfile.as_ref().zip(unlocked)).map(|(file, name)| {
                format!("{file} is out of date for {name}, so the install is not held to it")
            }),
            node_version: node_version(&[(app, package), (root, root_package)])?,
            manager,
            manager_version,
            is_locked: lockfile.is_some() && unlocked.is_none(),
            is_workspace: !siblings.is_empty(),
            member: join("", member),
            inputs,
            needs_source: packages().any(Package::installs_from_source)
                || root.has_folder("patches")
                || manager == Manager::YarnBerry && root.has_folder(".yarn"),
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

    /// Whether the install brings a package or a program of this name, as far as can be told.
    pub fn has_package(&self, name: &str) -> bool {
        self.known.contains(name)
    }

    pub fn strips_types(&self) -> bool {
        match version::parse(&self.node_version).as_slice() {
            [22, minor, ..] => *minor >= 18,
            [23, minor, ..] => *minor >= 6,
            version => version >= [22].as_slice(),
        }
    }
}

/// A dependency that was added, or for npm changed, after the lockfile was made.
fn unlocked<'a>(
    package: &'a Package,
    lock: &str,
    words: &BTreeSet<String>,
    member: &str,
) -> Option<&'a str> {
    let parsed: serde_json::Value = serde_json::from_str(lock).unwrap_or_default();
    let own = &parsed["packages"][member];
    let is_locked = |(name, range): &(&str, &str)| match own.is_object() {
        true => ["dependencies", "devDependencies", "optionalDependencies"]
            .iter()
            .any(|it| own[it][name] == *range),
        false => words.contains(*name),
    };
    // A binary lockfile names none in plain words.
    let is_readable = own.is_object()
        || !lock.contains('\0') && package.all_dependencies().any(|it| is_locked(&it));
    let mut from_registry = package
        .all_dependencies()
        .filter(|it| pattern!(r"^[~^]?\d").is_match(it.1));
    from_registry
        .find(|it| is_readable && !is_locked(it))
        .map(|it| it.0)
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
        .or(root.find("bunfig.toml").map(|_| "bun"))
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
        // A newer Yarn would rewrite the lockfile, which `--immutable` forbids.
        "yarn" if lock.contains("__metadata:") => {
            match pattern!(r"__metadata:\s+version: (\d+)").first(&lock) {
                Some("4") => (Manager::YarnBerry, "2"),
                Some("5" | "6") => (Manager::YarnBerry, "3"),
                _ => (Manager::YarnBerry, "4"),
            }
        }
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
