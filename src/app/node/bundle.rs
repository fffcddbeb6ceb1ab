//! Front ends that a bundler turns into static files.

use serde_json::Value;

use super::SOURCE_ENDINGS;
use super::package::Package;
use crate::app::folder::Folder;
use crate::app::path::join;
use crate::app::port;
use crate::app::site::Routing;

pub struct Bundler {
    package: &'static str,
    pub command: &'static str,
    output: &'static str,
}

/// Those that wrap another come before it.
const BUNDLERS: [(&str, &str, &str); 10] = [
    ("react-scripts", "react-scripts build", "build"),
    ("react-dev-utils", "node scripts/build.js", "build"),
    ("@angular/cli", "ng build", "dist"),
    ("gatsby", "gatsby build", "public"),
    ("astro", "astro build", "dist"),
    ("@sveltejs/adapter-static", "vite build", "build"),
    ("vite", "vite build", "dist"),
    ("@vue/cli-service", "vue-cli-service build", "dist"),
    ("parcel", "parcel build", "dist"),
    ("webpack", "webpack --mode production", "dist"),
];

pub fn bundler(app_package: &Package) -> Option<Bundler> {
    let (package, command, output) = BUNDLERS.into_iter().find(|it| app_package.uses(it.0))?;
    Some(Bundler {
        package,
        command,
        output,
    })
}

#[derive(Debug, Clone)]
pub struct Bundle {
    pub folder: String,
    /// The path that the app was set up to be hosted under, as for GitHub Pages.
    pub base: Option<String>,
    pub routing: Routing,
}

impl Bundle {
    /// For a generator that writes a file for every page.
    pub fn pages(folder: &str) -> Self {
        Self {
            folder: folder.to_owned(),
            base: None,
            routing: Routing::NotFound,
        }
    }

    pub fn read(app: &Folder, package: &Package) -> Self {
        let (tool, default) = bundler(package).map_or(("", "dist"), |it| (it.package, it.output));
        let script = package.script("build").unwrap_or_default();
        let in_script =
            pattern!(r"(?:--outDir|--dist-dir|BUILD_PATH)[=\s]+([\w./-]+)").first(script);
        let (folder, base) = match tool {
            "gatsby" | "astro" => return Self::pages(default),
            "@angular/cli" => (angular_output(app), None),
            "react-scripts" | "react-dev-utils" => {
                let path = pattern!(r"^(?:https?://[^/]+)?/([\w/-][\w./-]*)$");
                (
                    None,
                    package
                        .homepage
                        .as_str()
                        .and_then(|it| path.first(it))
                        .map(str::to_owned),
                )
            }
            "vite" => {
                let config = config(app, "vite");
                let root = pattern!(r#"(?m)^\s*root\s*:\s*["']([^"']+)["']"#).first(&config);
                let output = pattern!(r#"\boutDir\s*:[^"'\n]*["']([^"']+)["']"#).first(&config);
                let base = pattern!(r#"\bbase\s*:\s*["']/([\w-][\w./-]*)["']"#).first(&config);
                (
                    Some(join(root.unwrap_or_default(), output.unwrap_or(default))),
                    base.map(str::to_owned),
                )
            }
            "webpack" => {
                let path = pattern!(r#"\boutput\s*:\s*\{[^}]*?\bpath\s*:[^"'\n]*["']([^"']+)["']"#);
                (path.first(&config(app, "webpack")).map(str::to_owned), None)
            }
            _ => (None, None),
        };
        Self {
            folder: join("", in_script.or(folder.as_deref()).unwrap_or(default)),
            base: base
                .map(|base| join("", &base))
                .filter(|it| !it.is_empty() && !it.starts_with("..")),
            routing: Routing::SinglePage,
        }
    }
}

/// The code of a tool's `NAME.config.js`, in whichever dialect.
pub fn config(app: &Folder, tool: &str) -> String {
    let files = SOURCE_ENDINGS
        .iter()
        .map(|ending| format!("{tool}.config{ending}"));
    files
        .map(|file| port::without_comments(&app.skim(&file)))
        .collect()
}

fn angular_output(app: &Folder) -> Option<String> {
    let workspace: Value = serde_json::from_str(&app.skim("angular.json")).ok()?;
    let (name, project) = workspace.get("projects")?.as_object()?.iter().next()?;
    let build = project.pointer("/architect/build")?;
    let folder = match build.pointer("/options/outputPath").and_then(Value::as_str) {
        Some(folder) => folder.to_owned(),
        None => format!("dist/{name}"),
    };
    let has_subfolder = build.get("builder")?.as_str()?.ends_with(":application");
    Some(join(&folder, if has_subfolder { "browser" } else { "" }))
}
