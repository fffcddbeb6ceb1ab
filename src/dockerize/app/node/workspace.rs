//! Finds the npm, pnpm or Yarn workspace that an app belongs to, and the members of a workspace.

use serde::Deserialize;

use super::manager::LOCKFILES;
use super::package::Package;
use crate::dockerize::app::Error;
use crate::dockerize::app::app_dir::{AppDir, WorkspaceLocation};
use crate::dockerize::app::members::WorkspaceMembers;
use crate::dockerize::app::path::{file_name, parent};

const PNPM_WORKSPACE_FILE: &str = "pnpm-workspace.yaml";

/// The YAML parser takes quadratic time over nested brackets.
const MAX_BRACKETS: usize = 1000;

const MAX_MEMBERS: usize = 500;

pub struct Workspace {
    pub root: AppDir,
    pub root_package: Package,
    /// The app's path, relative to `root`.
    pub member: String,
}

impl Workspace {
    /// The workspace that the app is a member of. An app with its own lockfile belongs to none.
    pub fn find(app: &AppDir) -> Result<Option<Self>, Error> {
        if LOCKFILES
            .iter()
            .any(|(lockfile, _)| app.find_file(lockfile).is_some())
        {
            return Ok(None);
        }
        for WorkspaceLocation { root, member } in app.workspace_candidates()? {
            // A broken manifest above the app is an error only if the app is in its workspace.
            let root_package = Package::read_or_default(&root, "");
            if read_member_globs(&root, &root_package)?.contains(&member) {
                Package::read(&root, "")?;
                return Ok(Some(Self {
                    root,
                    root_package,
                    member,
                }));
            }
        }
        Ok(None)
    }
}

/// A package below the root of a workspace.
pub struct Member<'a> {
    /// The path of its `package.json`, relative to the root.
    pub manifest: &'a str,
    pub package: Package,
}

/// Reads the members of the workspace at `root`. There are none if it is not a workspace.
pub fn read_members<'a>(
    root: &'a AppDir,
    root_package: &Package,
) -> Result<Vec<Member<'a>>, Error> {
    let globs = read_member_globs(root, root_package)?;
    let mut members = Vec::new();
    for file in root.files()? {
        let dir = parent(file);
        let is_manifest = file_name(file).eq_ignore_ascii_case("package.json");
        if !is_manifest || dir.is_empty() || !globs.contains(dir) {
            continue;
        }
        if members.len() >= MAX_MEMBERS {
            return Err(root.file_error("", format!("has over {MAX_MEMBERS} workspace members")));
        }
        if let Some(package) = Package::read(root, dir)? {
            members.push(Member {
                manifest: file,
                package,
            });
        }
    }
    Ok(members)
}

#[derive(Deserialize)]
struct PnpmWorkspace {
    packages: Option<Vec<String>>,
}

fn read_member_globs(root: &AppDir, root_package: &Package) -> Result<WorkspaceMembers, Error> {
    let mut globs = root_package.workspace_globs();
    if let Some(yaml) = root.read(PNPM_WORKSPACE_FILE)? {
        if yaml.matches(['[', '{']).count() > MAX_BRACKETS {
            let cause = format!("has over {MAX_BRACKETS} brackets");
            return Err(root.file_error(PNPM_WORKSPACE_FILE, cause));
        }
        let workspace: Option<PnpmWorkspace> = serde_norway::from_str(&yaml)
            .map_err(|cause| root.file_error(PNPM_WORKSPACE_FILE, cause))?;
        globs.extend(
            workspace
                .and_then(|workspace| workspace.packages)
                .unwrap_or_default(),
        );
    }
    Ok(WorkspaceMembers::new(&globs))
}
