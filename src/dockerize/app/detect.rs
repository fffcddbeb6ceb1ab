//! Asks each provider in turn, and weighs its answer against the other stacks in the folder.

use super::folder::Folder;
use super::stack::Weight;
use super::{
    AppType, Blueprint, Detection, Error, Reason, go, node, path, python, rust, site, stack,
};

/// The first provider to recognize the folder wins. A `package.json` often only builds the CSS
/// of an app in another language, so Node comes after whatever is surely a server.
const PROVIDERS: [Provider; 7] = [
    python::detect_framework,
    go::detect,
    rust::detect,
    node::detect_framework,
    python::detect_any,
    node::detect_any,
    site::detect,
];

const LOOKED_FOR: &str = "requirements.txt, pyproject.toml, Pipfile or a main .py file; \
    package.json with a start script or main file; go.mod; Cargo.toml; index.html";

const MANIFESTS: [&str; 7] = [
    "Dockerfile",
    "requirements.txt",
    "pyproject.toml",
    "Pipfile",
    "package.json",
    "go.mod",
    "Cargo.toml",
];

type Provider = fn(&Folder) -> Result<Option<Detection>, Error>;

pub fn detect(app: &Folder) -> Result<Detection, Error> {
    let stack = stack::find(app)?;
    let found = PROVIDERS.iter().find_map(|it| it(app).transpose());
    let found = found.transpose()?;
    let mut found = match (found, stack) {
        (Some(mut found), Some(stack)) if !found.yields_to(stack.weight) => {
            if let Blueprint::Impossible(reason) = &mut found.plan {
                *reason = format!("{stack}; {reason}");
            }
            found
        }
        (_, Some(stack)) => unknown(format!("{stack}, which dtool does not serve")),
        (Some(found), None) => found,
        (None, None) => unknown(format!("looked for {LOOKED_FOR}")),
    };
    if let Some(reason) =
        unreadable_input(found.workspace_root.as_ref().unwrap_or(app), &found.plan)
    {
        found.plan = Blueprint::Impossible(reason);
    } else if let Blueprint::Impossible(reason) = &mut found.plan {
        let mut nested: Vec<&str> = (app.files()?.iter())
            .filter(|file| MANIFESTS.contains(&path::file_name(file)))
            .map(|file| path::parent(file))
            .filter(|parent| !parent.is_empty())
            .collect();
        nested.dedup();
        nested.truncate(5);
        if !nested.is_empty() {
            reason.push_str(&format!("; try the subdirectory {}", nested.join(" or ")));
        }
    }
    Ok(found)
}

impl Detection {
    /// Whether what was found is only a part of an app on another stack.
    fn yields_to(&self, stack: Weight) -> bool {
        let is_server = match (&self.plan, self.app_type) {
            (_, AppType::Django | AppType::Fastapi | AppType::Flask) => return false,
            (Blueprint::Go(_) | Blueprint::Rust(_), _) => true,
            (Blueprint::Python(_), _) => self.port.is_some(),
            (Blueprint::Node(plan), app_type) => {
                self.port.is_some() && !plan.is_site() || app_type == AppType::Nextjs
            }
            (Blueprint::Site(_) | Blueprint::Impossible(_), _) => false,
        };
        stack
            > if is_server {
                Weight::Language
            } else {
                Weight::Hint
            }
    }
}

/// dtool reads a manifest in any encoding that has a mark, but the tools in the build do not.
fn unreadable_input(context: &Folder, plan: &Blueprint) -> Option<Reason> {
    plan.inputs().into_iter().find_map(|file| {
        let encoding = context.marked_encoding(file)?;
        let name = path::file_name(file).to_lowercase();
        if pattern!(r"\.(txt|in)$").is_match(&name) {
            None
        } else if encoding != encoding_rs::UTF_8 {
            Some(format!(
                "{file} is in UTF-16, which its installer cannot read; save it as UTF-8"
            ))
        } else {
            let rejects_mark = pattern!(r"^go\.(mod|sum)$").is_match(&name)
                || matches!(plan, Blueprint::Python(plan) if plan.rejects_mark(&name));
            rejects_mark.then(|| {
                format!(
                    "{file} starts with a BOM, which its installer cannot read; save it without"
                )
            })
        }
    })
}

pub fn unknown(reason: Reason) -> Detection {
    Detection {
        app_type: AppType::Unknown,
        entry_point: None,
        dependencies: None,
        port: None,
        workspace_root: None,
        notes: Vec::new(),
        plan: Blueprint::Impossible(reason),
    }
}
