//! Works out how a Node app's packages are installed: on which Node, with which manager, and from
//! which files. A member of a workspace is installed from the workspace's root.

use std::collections::BTreeSet;

use serde_json::Value;

use super::manager::{self, ManagerChoice, PackageManager};
use super::package::{Dependency, Package};
use super::workspace::{Member, Workspace, read_members};
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::ignore::contains_credential;
use crate::dockerize::app::path::{normalize, parent};
use crate::dockerize::app::version::NODE;
use crate::dockerize::app::{Error, version};

const MANAGER_CONFIG_FILES: [&str; 6] = [
    "bunfig.toml",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pnpm-workspace.yaml",
    ".pnpmfile.cjs",
];

/// These compile when no prebuilt binary fits, or need system libraries to install.
const NATIVE_PACKAGES: [&str; 7] = [
    "@prisma/client",
    "argon2",
    "bcrypt",
    "better-sqlite3",
    "node-gyp",
    "node-sass",
    "sqlite3",
];

#[derive(Debug, Clone)]
pub struct Install {
    pub node_version: String,
    pub manager: PackageManager,
    /// Digits and dots, or `None` for the npm that comes with Node.
    pub manager_version: Option<String>,
    /// Whether there is a lockfile that agrees with the manifest.
    pub is_locked: bool,
    pub outdated_lockfile_note: Option<String>,
    /// The words of the lockfile, and the names that the workspace's manifests list.
    known_names: BTreeSet<String>,
    pub is_workspace: bool,
    /// The app's directory within the build context.
    pub member: String,
    /// The files of the build context that the install reads.
    pub inputs: Vec<String>,
    /// Whether the install needs the whole context, rather than only the `inputs`.
    pub needs_source: bool,
    /// Whether the install needs git or a compiler.
    pub needs_toolchain: bool,
    /// Whether the app is built with Webpack 4 or older, directly or through a wrapper.
    pub uses_old_webpack: bool,
    /// The commands that build the workspace packages that the app uses, dependencies first.
    pub library_builds: Vec<String>,
}

impl Install {
    /// Fails if a manifest is broken, or asks for a Node that does not exist.
    pub fn read(
        app: &AppDir,
        package: &Package,
        workspace: Option<&Workspace>,
    ) -> Result<Self, Error> {
        let root = workspace.map_or(app, |workspace| &workspace.root);
        let root_package = workspace.map_or(package, |workspace| &workspace.root_package);
        let member = workspace.map_or("", |workspace| &workspace.member);

        let declared_manager = root_package
            .package_manager
            .as_deref()
            .or(package.package_manager.as_deref());
        let ManagerChoice {
            manager,
            version: manager_version,
            lockfile,
        } = manager::choose(root, root_package, declared_manager)?;
        let members = read_members(root, root_package)?;
        let mut all_packages: Vec<&Package> =
            members.iter().map(|member| &member.package).collect();
        all_packages.push(root_package);

        let lock = manager::read_lockfile(root, lockfile.as_deref());
        let package_name = pattern!(r"((?:@[\w.-]+/)?[A-Za-z][\w.-]*)");
        let mut known_names: BTreeSet<String> = package_name
            .all_captures(&lock)
            .map(str::to_owned)
            .collect();
        let mut outdated_lockfile_note = None;
        if let Some(file) = &lockfile
            && root.is_within_read_limit(file)
            && let Some(name) = find_unlocked_dependency(package, &lock, &known_names, member)
        {
            let note =
                format!("{file} is out of date for {name}, so the install is not held to it");
            outdated_lockfile_note = Some(note);
        }
        for package in &all_packages {
            known_names.extend(
                package
                    .all_dependencies()
                    .map(|dependency| dependency.name.to_owned()),
            );
            known_names.extend(package.peer_dependencies.keys().cloned());
            known_names.extend(package.optional_dependencies.keys().cloned());
        }

        let needs_source = all_packages
            .iter()
            .any(|package| package.install_needs_source())
            || root.has_dir("patches")
            || (manager == PackageManager::YarnBerry && root.has_dir(".yarn"));
        let libraries = libraries_to_build(package, &members, &mut BTreeSet::from([member]));
        Ok(Self {
            node_version: choose_node_version(&[(app, package), (root, root_package)])?,
            manager,
            manager_version,
            is_locked: lockfile.is_some() && outdated_lockfile_note.is_none(),
            outdated_lockfile_note,
            known_names,
            is_workspace: !members.is_empty(),
            member: normalize(member),
            inputs: list_inputs(root, lockfile, &members),
            needs_source,
            needs_toolchain: all_packages.iter().any(|package| needs_toolchain(package)),
            uses_old_webpack: package.all_dependencies().any(is_old_webpack),
            library_builds: libraries
                .iter()
                .map(|dir| manager.script_command(dir, "build"))
                .collect(),
        })
    }

    /// Whether the install provides a package or a program of this name, as far as can be told.
    pub fn provides(&self, name: &str) -> bool {
        self.known_names.contains(name)
    }

    /// Whether this Node runs a TypeScript file by stripping its types, without any flag.
    pub fn node_strips_types(&self) -> bool {
        match version::parse(&self.node_version).as_slice() {
            [22, minor, ..] => *minor >= 18,
            [23, minor, ..] => *minor >= 6,
            version => version >= [22].as_slice(),
        }
    }

    pub fn is_node_older_than(&self, major: u32) -> bool {
        version::parse(&self.node_version) < vec![major]
    }
}

/// The manifests, the lockfile, and the manager's config files that hold no credential.
fn list_inputs(root: &AppDir, lockfile: Option<String>, members: &[Member]) -> Vec<String> {
    let mut inputs = Vec::new();
    inputs.extend(root.find_file("package.json"));
    inputs.extend(lockfile);
    for name in MANAGER_CONFIG_FILES {
        if !contains_credential(root, name) {
            inputs.extend(root.find_file(name));
        }
    }
    inputs.extend(members.iter().map(|member| member.manifest.to_owned()));
    inputs
}

fn needs_toolchain(package: &Package) -> bool {
    let git_url = pattern!(r"^git(\+\w+)?:");
    package.all_dependencies().any(|dependency| {
        NATIVE_PACKAGES.contains(&dependency.name) || git_url.is_match(dependency.spec)
    })
}

fn is_old_webpack(dependency: Dependency) -> bool {
    ["react-scripts", "webpack", "@vue/cli-service"].contains(&dependency.name)
        && pattern!(r"^[~^]?[1-4]\.").is_match(dependency.spec)
}

/// A dependency that was added after the lockfile was written. With npm's lockfile, which records
/// each range, a changed dependency is found too.
fn find_unlocked_dependency<'a>(
    package: &'a Package,
    lock: &str,
    lock_words: &BTreeSet<String>,
    member: &str,
) -> Option<&'a str> {
    let npm_lock: Value = serde_json::from_str(lock).unwrap_or_default();
    let npm_entry = &npm_lock["packages"][member];
    let is_locked = |dependency: Dependency| {
        if !npm_entry.is_object() {
            return lock_words.contains(dependency.name);
        }
        let sections = ["dependencies", "devDependencies", "optionalDependencies"];
        sections
            .iter()
            .any(|section| npm_entry[section][dependency.name] == dependency.spec)
    };

    // A binary lockfile names no package in plain text.
    let is_readable = npm_entry.is_object()
        || (!lock.contains('\0') && package.all_dependencies().any(is_locked));
    if !is_readable {
        return None;
    }
    let registry_version = pattern!(r"^[~^]?\d");
    package
        .all_dependencies()
        .find(|dependency| registry_version.is_match(dependency.spec) && !is_locked(*dependency))
        .map(|dependency| dependency.name)
}

/// The directories of the members that `package` depends on, directly or not, and that have a
/// build script. Each comes after its own dependencies.
fn libraries_to_build<'a>(
    package: &Package,
    members: &[Member<'a>],
    visited: &mut BTreeSet<&'a str>,
) -> Vec<&'a str> {
    let mut libraries = Vec::new();
    for member in members {
        let dir = parent(member.manifest);
        let is_dependency = member
            .package
            .name
            .as_ref()
            .is_some_and(|name| package.depends_on(name));
        if is_dependency && visited.insert(dir) {
            libraries.extend(libraries_to_build(&member.package, members, visited));
            if member.package.has_script("build") {
                libraries.push(dir);
            }
        }
    }
    libraries
}

/// The image tag for the first of these packages that asks for a Node version, or the default.
fn choose_node_version(packages: &[(&AppDir, &Package)]) -> Result<String, Error> {
    for (dir, package) in packages {
        if let Some(pinned) = NODE.pinned_tag(dir)? {
            return Ok(pinned);
        }
        let range = package.volta.get("node").or(package.engines.get("node"));
        if let Some(range) = range.and_then(Value::as_str) {
            return NODE.require_tag(dir, "package.json", range);
        }
    }
    Ok(NODE.choose_tag("").unwrap_or_default())
}
