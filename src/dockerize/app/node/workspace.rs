//! The npm, pnpm or yarn workspace that an app belongs to.

use serde::Deserialize;

use super::package::Package;
use crate::dockerize::app::Error;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::members::Members;

pub const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

/// The YAML parser takes quadratic time over nested brackets.
const MAX_BRACKETS: usize = 1000;

pub struct Workspace {
    pub root: Folder,
    pub member: String,
    pub package: Package,
}

impl Workspace {
    /// The workspace that the app is a member of. An app with its own lockfile stands alone.
    pub fn around(app: &Folder) -> Result<Option<Self>, Error> {
        if LOCKFILES.iter().any(|(name, _)| app.find(name).is_some()) {
            return Ok(None);
        }
        for (root, member) in app.possible_workspaces()? {
            // A broken manifest above need not be this app's concern.
            let package = Package::read(&root, "").ok().flatten().unwrap_or_default();
            if members(&root, &package)?.contains(&member) {
                Package::read(&root, "")?;
                return Ok(Some(Self {
                    root,
                    member,
                    package,
                }));
            }
        }
        Ok(None)
    }
}

pub fn members(root: &Folder, package: &Package) -> Result<Members, Error> {
    #[derive(Deserialize)]
    struct PnpmWorkspace {
        packages: Option<Vec<String>>,
    }
    let mut globs = package.workspace_globs();
    if let Some(text) = root.read("pnpm-workspace.yaml")? {
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(root.error(
                "pnpm-workspace.yaml",
                format!("has over {MAX_BRACKETS} brackets"),
            ));
        }
        let listed: Option<PnpmWorkspace> = serde_norway::from_str(&text)
            .map_err(|cause| root.error("pnpm-workspace.yaml", cause))?;
        globs.extend(listed.and_then(|it| it.packages).unwrap_or_default());
    }
    Ok(Members::new(&globs))
}
