//! Front ends that a bundler turns into static files.

use serde_json::Value;

use super::SOURCE_ENDINGS;
use super::package::Package;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::join;
use crate::dockerize::app::site::Routing;
use crate::dockerize::app::steps::Step;
use crate::dockerize::app::{Reason, port};

pub struct Bundler {
    package: &'static str,
    pub command: &'static str,
    output: &'static str,
}

/// Those that wrap another come before it.
const BUNDLERS: [(&str, &str, &str); 15] = [
    ("@docusaurus/core", "docusaurus build", "build"),
    ("@11ty/eleventy", "eleventy", "_site"),
    ("expo", "expo export --platform web", "dist"),
    ("@react-router/dev", "react-router build", "build/client"),
    ("@rsbuild/core", "rsbuild build", "dist"),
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

    /// Where the build leaves the site. It must make a page: a bundler alone makes only scripts.
    pub fn read(app: &Folder, package: &Package, steps: &[Step]) -> Result<Self, Reason> {
        let (tool, default) = bundler(package).map_or(("", ""), |it| (it.package, it.output));
        let lines = steps
            .iter()
            .filter(|step| step.program != "tsc")
            .map(Step::line);
        let script = Vec::from_iter(lines).join("\n");
        let option = pattern!(
            r"(?i)(?:--out-?dir|--dist-dir|--output-(?:path|dir)|--dest|BUILD_PATH)[=\s]+([\w./-]+)"
        );
        let own_script = package
            .script("build")
            .filter(|it| it.contains("BUILD_PATH"));
        let chosen = option.first(own_script.unwrap_or(&script));
        let build = Build {
            app,
            package,
            script: &script,
            chosen,
            default,
        };
        let mut bundle = match tool {
            "gatsby" => Self::pages(default),
            "@11ty/eleventy" => {
                let config = config(app, "eleventy") + &app.skim(".eleventy.js");
                Self::pages(&build.folder(&config, "output")?)
            }
            "@docusaurus/core" => Self {
                base: base_in(&config(app, "docusaurus")),
                ..Self::pages(chosen.unwrap_or(default))
            },
            "astro" => build.astro()?,
            "expo" => build.expo()?,
            "@react-router/dev" if !is_router_without_server(app) => {
                return Err(
                    "React Router renders on a server, and there is no start script".into(),
                );
            }
            "@angular/cli" => Self::single_page(
                &angular_output(app).ok_or(no_page("application in angular.json"))?,
            ),
            "react-scripts" | "react-dev-utils" => build.react_scripts()?,
            "@sveltejs/adapter-static" => {
                Self::single_page(&build.folder(&config(app, "svelte"), "pages")?)
            }
            "vite" => build.vite()?,
            "@vue/cli-service" => {
                Self::single_page(&build.folder(&config(app, "vue"), "outputDir")?)
            }
            "webpack" | "parcel" | "" => build.plain(tool)?,
            _ => Self::single_page(chosen.unwrap_or(default)),
        };
        bundle.folder = join("", &bundle.folder);
        bundle.base = (bundle.base.map(|base| join("", &base)))
            .filter(|it| !it.is_empty() && !it.starts_with(".."));
        Ok(bundle)
    }

    fn single_page(folder: &str) -> Self {
        Self {
            routing: Routing::SinglePage,
            ..Self::pages(folder)
        }
    }
}

struct Build<'a> {
    app: &'a Folder,
    package: &'a Package,
    /// The commands that the build script comes down to.
    script: &'a str,
    /// The output folder that those name.
    chosen: Option<&'a str>,
    default: &'a str,
}

impl Build<'_> {
    fn folder(&self, config: &str, key: &str) -> Result<String, Reason> {
        Ok(match self.chosen {
            Some(folder) => folder.to_owned(),
            None => path_setting(config, key)?.map_or(self.default.to_owned(), |it| it.path),
        })
    }

    fn astro(&self) -> Result<Bundle, Reason> {
        let config = config(self.app, "astro");
        if pattern!(r"\badapter\s*:").is_match(&config) {
            return Err(
                "Astro's adapter is for another host; a container takes @astrojs/node".into(),
            );
        }
        Ok(Bundle {
            base: base_in(&config),
            ..Bundle::pages(&self.folder(&config, "outDir")?)
        })
    }

    fn expo(&self) -> Result<Bundle, Reason> {
        let exports = pattern!(r"(?m)^expo export( |$)").is_match(self.script);
        if !exports || !self.package.uses("react-native-web") {
            return Err("found Expo, and no build script that exports it for the web".into());
        }
        let settings = self.app.skim("app.json") + &config(self.app, "app");
        let folder = self.chosen.unwrap_or(self.default);
        match output_mode(&settings) {
            Some("server") => {
                Err("found Expo with server output, which takes a server of your own".into())
            }
            Some("static") => Ok(Bundle::pages(folder)),
            _ => Ok(Bundle::single_page(folder)),
        }
    }

    fn react_scripts(&self) -> Result<Bundle, Reason> {
        self.app
            .find("public/index.html")
            .ok_or(no_page("public/index.html"))?;
        let path = pattern!(r"^(?:https?://[^/]+)?/([\w/-][\w./-]*)$");
        let base = self.package.homepage.as_str().and_then(|it| path.first(it));
        Ok(Bundle {
            base: base.map(str::to_owned),
            ..Bundle::single_page(self.chosen.unwrap_or(self.default))
        })
    }

    fn vite(&self) -> Result<Bundle, Reason> {
        let config = config(self.app, "vite");
        let has_page = |root: &String| self.app.find(&join(root, "index.html")).is_some();
        let in_config = path_setting(&config, "root")
            .ok()
            .flatten()
            .map(|it| it.path);
        let in_script = pattern!(r"(?m)^vite build ([\w.][\w./-]*)").first(self.script);
        let root = (in_script.map(str::to_owned).or(in_config))
            .filter(has_page)
            .unwrap_or_default();
        if !has_page(&root) && !pattern!(r#"\.html["']|plugin-html"#).is_match(&config) {
            return Err(no_page("index.html for Vite"));
        } else if pattern!(r"\blib\s*:\s*\{\s*(entry|name|formats)").is_match(&config) {
            return Err("Vite builds a library here, and no site".into());
        }
        let is_from_top = self.chosen.is_none()
            && path_setting(&config, "outDir")?.is_some_and(|it| it.is_from_top);
        let folder = join(
            if is_from_top { "" } else { &root },
            &self.folder(&config, "outDir")?,
        );
        Ok(Bundle {
            base: base_in(&config),
            ..Bundle::single_page(&folder)
        })
    }

    /// For a tool that makes no page unless it is told to, and for an unknown one.
    fn plain(&self, tool: &str) -> Result<Bundle, Reason> {
        let Self {
            app,
            package,
            script,
            ..
        } = *self;
        let path = pattern!(r#"\boutput\s*:\s*\{[^}]*?\bpath\s*:[^"'\n]*["']([^"']+)["']"#);
        let config = config(app, "webpack");
        let named = pattern!(r"\b(dist|build|public)/")
            .first(script)
            .filter(|_| tool.is_empty());
        let folder = self
            .chosen
            .or(path.first(&config))
            .or(named)
            .unwrap_or(self.default);
        if folder.is_empty() {
            return Err(
                "found no known bundler, so where the build writes the site is unknown".into(),
            );
        }
        let is_page = |file: &String| file.ends_with("index.html");
        let has_page = script.contains(".html")
            || app.has_file(&join(folder, "index.html"))
            || package
                .all_dependencies()
                .any(|it| pattern!(r"^(html|copy)-.*webpack-plugin$").is_match(it.0))
            || (tool == "parcel" || script.contains("cp "))
                && app.files().is_ok_and(|it| it.iter().any(is_page));
        match has_page {
            true => Ok(Bundle::single_page(folder)),
            false => Err(no_page(&format!("index.html that would land in {folder}"))),
        }
    }
}

fn no_page(what: &str) -> Reason {
    format!("found no {what}, so the build makes no site to serve")
}

fn base_in(config: &str) -> Option<String> {
    let base = pattern!(r#"\bbase(?:Url)?\s*:\s*["']/([\w-][\w./-]*)["']"#).first(config);
    base.map(str::to_owned)
}

/// The `output` of Next's or Expo's settings.
pub fn output_mode(settings: &str) -> Option<&str> {
    pattern!(r#"\boutput["']?\s*:\s*["'](\w+)"#).first(settings)
}

/// React Router's single-page mode, whose build has no server for the start script to run.
pub fn is_router_without_server(app: &Folder) -> bool {
    pattern!(r"\bssr\s*:\s*false").is_match(&config(app, "react-router"))
}

struct Setting {
    path: String,
    /// Whether it is resolved against the config's own folder.
    is_from_top: bool,
}

/// A folder that a config sets, as a text or as texts joined to its own folder.
fn path_setting(config: &str, key: &str) -> Result<Option<Setting>, Reason> {
    let setting = pattern!(r#"\b(\w+)\s*:\s*((?:[^,(){}\[\]\n]|\((?:[^()]|\([^()]*\))*\))+)"#);
    let Some([_, value]) = setting.groups(config).find(|[name, _]| *name == key) else {
        return Ok(None);
    };
    let parts: Vec<&str> = pattern!(r#"["'`]([^"'`$]+)["'`]"#).all(value).collect();
    if parts.is_empty() || value.contains('?') {
        return Err(format!(
            "the config computes {key}, so where the build writes the site is unknown"
        ));
    }
    Ok(Some(Setting {
        path: join("", &parts.join("/")),
        is_from_top: value.contains('('),
    }))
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
    let mut projects = workspace.get("projects")?.as_object()?.iter();
    let (name, project) = projects.find(|(_, it)| it["projectType"] != "library")?;
    let build = project
        .pointer("/architect/build")
        .or(project.pointer("/targets/build"))?;
    let output = &build["options"]["outputPath"];
    let folder = output
        .as_str()
        .or(output["base"].as_str())
        .map_or(format!("dist/{name}"), str::to_owned);
    let has_subfolder = build.get("builder")?.as_str()?.ends_with(":application");
    let subfolder = output["browser"].as_str().unwrap_or("browser");
    Some(join(&folder, if has_subfolder { subfolder } else { "" }))
}
