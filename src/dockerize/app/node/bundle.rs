//! Finds the static site that a front end's bundler writes.
//!
//! The output directory comes from an option in the build script, or else from the bundler's config
//! file, or else it is the bundler's default.

use serde_json::Value;

use super::config;
use super::package::Package;
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::{join, normalize};
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::site::Routing;

#[derive(Clone, Copy)]
pub struct Bundler {
    package: &'static str,
    pub build_command: &'static str,
    default_output_dir: &'static str,
}

/// A bundler that wraps another comes before it.
const BUNDLERS: [Bundler; 15] = [
    Bundler::new("@docusaurus/core", "docusaurus build", "build"),
    Bundler::new("@11ty/eleventy", "eleventy", "_site"),
    Bundler::new("expo", "expo export --platform web", "dist"),
    Bundler::new("@react-router/dev", "react-router build", "build/client"),
    Bundler::new("@rsbuild/core", "rsbuild build", "dist"),
    Bundler::new("react-scripts", "react-scripts build", "build"),
    Bundler::new("react-dev-utils", "node scripts/build.js", "build"),
    Bundler::new("@angular/cli", "ng build", "dist"),
    Bundler::new("gatsby", "gatsby build", "public"),
    Bundler::new("astro", "astro build", "dist"),
    Bundler::new("@sveltejs/adapter-static", "vite build", "build"),
    Bundler::new("vite", "vite build", "dist"),
    Bundler::new("@vue/cli-service", "vue-cli-service build", "dist"),
    Bundler::new("parcel", "parcel build", "dist"),
    Bundler::new("webpack", "webpack --mode production", "dist"),
];

impl Bundler {
    const fn new(
        package: &'static str,
        build_command: &'static str,
        default_output_dir: &'static str,
    ) -> Self {
        Self {
            package,
            build_command,
            default_output_dir,
        }
    }

    pub fn find(package: &Package) -> Option<Self> {
        BUNDLERS
            .into_iter()
            .find(|bundler| package.depends_on(bundler.package))
    }
}

/// A built site.
#[derive(Debug, Clone)]
pub struct Bundle {
    /// The directory that holds the site, relative to the app's.
    pub dir: String,
    /// The URL path that the app was set up to be hosted under, as for GitHub Pages.
    pub base_path: Option<String>,
    pub routing: Routing,
}

impl Bundle {
    /// A site with a file for every page.
    pub fn multi_page(dir: &str) -> Self {
        Self {
            dir: dir.to_owned(),
            base_path: None,
            routing: Routing::MultiPage,
        }
    }

    fn single_page(dir: &str) -> Self {
        Self {
            routing: Routing::SinglePage,
            ..Self::multi_page(dir)
        }
    }

    fn with_base_path(self, base_path: Option<String>) -> Self {
        Self { base_path, ..self }
    }

    /// Declines a build whose output directory is unknown, or that writes only scripts and no page.
    pub fn find(
        app: &AppDir,
        package: &Package,
        build_trace: &[Invocation],
    ) -> Result<Self, DeclineReason> {
        // The `--outDir` of `tsc` is not the site's.
        let lines: Vec<String> = build_trace
            .iter()
            .filter(|invocation| invocation.program != "tsc")
            .map(Invocation::command_line)
            .collect();
        let commands = lines.join("\n");
        let output_option = pattern!(
            r"(?i)(?:--out-?dir|--dist-dir|--output-(?:path|dir)|--dest|BUILD_PATH)[=\s]+([\w./-]+)"
        );
        // A trace leaves out variable assignments, so `BUILD_PATH` is read from the script itself.
        let script_with_variable = package
            .script("build")
            .filter(|script| script.contains("BUILD_PATH"));
        let bundler = Bundler::find(package);
        let build = BundlerRun {
            app,
            package,
            bundler: bundler.map(|bundler| bundler.package),
            commands: &commands,
            dir_in_script: output_option.first_capture(script_with_variable.unwrap_or(&commands)),
            default_dir: bundler.map_or("", |bundler| bundler.default_output_dir),
        };

        let bundle = build.bundle()?;
        let base_path = bundle.base_path.as_deref().map(normalize);
        Ok(Self {
            dir: normalize(&bundle.dir),
            base_path: base_path.filter(|path| !path.is_empty() && !path.starts_with("..")),
            routing: bundle.routing,
        })
    }
}

/// Whether React Router is in single-page mode, where the build has no server for the start script.
pub fn is_react_router_spa(app: &AppDir) -> bool {
    pattern!(r"\bssr\s*:\s*false").is_match(&config::read(app, "react-router"))
}

/// The facts from which the bundle of each bundler follows.
struct BundlerRun<'a> {
    app: &'a AppDir,
    package: &'a Package,
    /// The bundler's package, if it is a known one.
    bundler: Option<&'static str>,
    /// The commands that the build runs, one per line.
    commands: &'a str,
    /// The output directory that those commands name.
    dir_in_script: Option<&'a str>,
    /// Empty if the bundler is unknown.
    default_dir: &'a str,
}

impl BundlerRun<'_> {
    fn bundle(&self) -> Result<Bundle, DeclineReason> {
        let app = self.app;
        let Some(bundler) = self.bundler else {
            return self.generic();
        };
        match bundler {
            "gatsby" => Ok(Bundle::multi_page(self.default_dir)),
            "@11ty/eleventy" => {
                let config = config::read(app, "eleventy") + &app.read_or_empty(".eleventy.js");
                Ok(Bundle::multi_page(&self.configured_dir(&config, "output")?))
            }
            "@docusaurus/core" => {
                let base_path = config::base_path(&config::read(app, "docusaurus"));
                Ok(Bundle::multi_page(self.output_dir()).with_base_path(base_path))
            }
            "astro" => self.astro(),
            "expo" => self.expo(),
            "@react-router/dev" if !is_react_router_spa(app) => {
                Err("React Router renders on a server, and there is no start script".into())
            }
            "@angular/cli" => match angular_output_dir(app) {
                Some(dir) => Ok(Bundle::single_page(&dir)),
                None => Err(no_site_reason("application in angular.json")),
            },
            "react-scripts" | "react-dev-utils" => self.create_react_app(),
            "@sveltejs/adapter-static" => {
                let dir = self.configured_dir(&config::read(app, "svelte"), "pages")?;
                Ok(Bundle::single_page(&dir))
            }
            "vite" => self.vite(),
            "@vue/cli-service" => {
                let dir = self.configured_dir(&config::read(app, "vue"), "outputDir")?;
                Ok(Bundle::single_page(&dir))
            }
            "webpack" | "parcel" => self.generic(),
            _ => Ok(Bundle::single_page(self.output_dir())),
        }
    }

    /// The output directory of a bundler whose config is not searched for one.
    fn output_dir(&self) -> &str {
        self.dir_in_script.unwrap_or(self.default_dir)
    }

    /// The output directory of a bundler whose config may set it under `key`.
    fn configured_dir(&self, config: &str, key: &str) -> Result<String, DeclineReason> {
        if self.dir_in_script.is_none()
            && let Some(setting) = config::path_setting(config, key)?
        {
            return Ok(setting.path);
        }
        Ok(self.output_dir().to_owned())
    }

    fn astro(&self) -> Result<Bundle, DeclineReason> {
        let config = config::read(self.app, "astro");
        if pattern!(r"\badapter\s*:").is_match(&config) {
            return Err(
                "Astro's adapter is for another host; a container takes @astrojs/node".into(),
            );
        }
        let dir = self.configured_dir(&config, "outDir")?;
        Ok(Bundle::multi_page(&dir).with_base_path(config::base_path(&config)))
    }

    fn expo(&self) -> Result<Bundle, DeclineReason> {
        let runs_export = pattern!(r"(?m)^expo export( |$)").is_match(self.commands);
        if !runs_export || !self.package.depends_on("react-native-web") {
            return Err("found Expo, and no build script that exports it for the web".into());
        }
        let config = self.app.read_or_empty("app.json") + &config::read(self.app, "app");
        match config::output_mode(&config) {
            Some("server") => {
                Err("found Expo with server output, which takes a server of your own".into())
            }
            Some("static") => Ok(Bundle::multi_page(self.output_dir())),
            _ => Ok(Bundle::single_page(self.output_dir())),
        }
    }

    fn create_react_app(&self) -> Result<Bundle, DeclineReason> {
        if self.app.find_file("public/index.html").is_none() {
            return Err(no_site_reason("public/index.html"));
        }
        let url_path = pattern!(r"^(?:https?://[^/]+)?/([\w/-][\w./-]*)$");
        let base_path = self
            .package
            .homepage
            .as_str()
            .and_then(|homepage| url_path.first_capture(homepage));
        Ok(Bundle::single_page(self.output_dir()).with_base_path(base_path.map(str::to_owned)))
    }

    fn vite(&self) -> Result<Bundle, DeclineReason> {
        let config = config::read(self.app, "vite");
        let has_page = |dir: &str| self.app.find_file(&join(dir, "index.html")).is_some();
        let root_in_script =
            pattern!(r"(?m)^vite build ([\w.][\w./-]*)").first_capture(self.commands);
        let root_setting = config::path_setting(&config, "root").ok().flatten();
        let root_in_config = root_setting.as_ref().map(|setting| setting.path.as_str());
        let root = root_in_script
            .or(root_in_config)
            .filter(|root| has_page(root))
            .unwrap_or_default();

        let config_names_page = pattern!(r#"\.html["']|plugin-html"#).is_match(&config);
        if !has_page(root) && !config_names_page {
            return Err(no_site_reason("index.html for Vite"));
        }
        if pattern!(r"\blib\s*:\s*\{\s*(entry|name|formats)").is_match(&config) {
            return Err("Vite builds a library here, and no site".into());
        }

        // Vite resolves the output directory against its root.
        let is_relative_to_config = self.dir_in_script.is_none()
            && config::path_setting(&config, "outDir")?
                .is_some_and(|setting| setting.is_relative_to_config);
        let parent_dir = if is_relative_to_config { "" } else { root };
        let dir = join(parent_dir, &self.configured_dir(&config, "outDir")?);
        Ok(Bundle::single_page(&dir).with_base_path(config::base_path(&config)))
    }

    /// For Webpack and Parcel, which write no page unless they are told to, and for an unknown tool.
    fn generic(&self) -> Result<Bundle, DeclineReason> {
        let output_path = pattern!(r#"\boutput\s*:\s*\{[^}]*?\bpath\s*:[^"'\n]*["']([^"']+)["']"#);
        let webpack_config = config::read(self.app, "webpack");
        let fallback = match self.bundler {
            Some(_) => Some(self.default_dir),
            None => pattern!(r"\b(dist|build|public)/").first_capture(self.commands),
        };
        let Some(dir) = self
            .dir_in_script
            .or(output_path.first_capture(&webpack_config))
            .or(fallback)
        else {
            return Err(
                "found no known bundler, so where the build writes the site is unknown".into(),
            );
        };
        if !self.may_have_page_in(dir) {
            return Err(no_site_reason(&format!(
                "index.html that would land in {dir}"
            )));
        }
        Ok(Bundle::single_page(dir))
    }

    /// Whether `dir` already has an index page, or the build may put one there.
    fn may_have_page_in(&self, dir: &str) -> bool {
        let page_plugin = pattern!(r"^(html|copy)-.*webpack-plugin$");
        let has_page_plugin = self
            .package
            .all_dependencies()
            .any(|dependency| page_plugin.is_match(dependency.name));
        if self.commands.contains(".html")
            || self.app.has_file(&join(dir, "index.html"))
            || has_page_plugin
        {
            return true;
        }
        let may_copy_page = self.bundler == Some("parcel") || self.commands.contains("cp ");
        let is_page = |file: &String| file.ends_with("index.html");
        may_copy_page
            && self
                .app
                .files()
                .is_ok_and(|files| files.iter().any(is_page))
    }
}

fn no_site_reason(missing: &str) -> DeclineReason {
    format!("found no {missing}, so the build makes no site to serve")
}

/// The output directory of the first project in `angular.json` that is not a library.
fn angular_output_dir(app: &AppDir) -> Option<String> {
    let workspace: Value = serde_json::from_str(&app.read_or_empty("angular.json")).ok()?;
    let projects = workspace.get("projects")?.as_object()?;
    let (name, project) = projects
        .iter()
        .find(|(_, project)| project["projectType"] != "library")?;
    let build = project
        .pointer("/architect/build")
        .or(project.pointer("/targets/build"))?;

    let output_path = &build["options"]["outputPath"];
    let dir = match output_path.as_str().or(output_path["base"].as_str()) {
        Some(dir) => dir.to_owned(),
        None => format!("dist/{name}"),
    };
    // The `application` builder puts the browser's files in a subdirectory.
    if build.get("builder")?.as_str()?.ends_with(":application") {
        return Some(join(
            &dir,
            output_path["browser"].as_str().unwrap_or("browser"),
        ));
    }
    Some(normalize(&dir))
}
