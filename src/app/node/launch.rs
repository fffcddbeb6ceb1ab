//! The command that starts a Node server.

use super::install::Manager;
use super::package::Package;
use crate::app::folder::Folder;
use crate::app::path::join;
use crate::app::{port, start};

const MAIN_FILES: [&str; 6] = ["server", "index", "app", "main", "src/server", "src/index"];

/// A command, and the package that brings it.
const TOOLS: [(&str, &str); 3] = [
    ("nest", "@nestjs/cli"),
    ("babel-node", "@babel/node"),
    ("tsc", "typescript"),
];

#[derive(Debug, Clone)]
pub struct Launch {
    pub argv: Vec<String>,
    pub file: Option<String>,
    /// The port that the command named.
    pub port: Option<u16>,
    /// Whether the app names this command, rather than only having a file with a likely name.
    pub is_declared: bool,
    pub needs_dev_packages: bool,
}

impl Launch {
    pub fn choose(
        app: &Folder,
        package: &Package,
        manager: Manager,
        procfile: Option<&str>,
    ) -> Option<Self> {
        let script = ["start:prod", "start"]
            .into_iter()
            .find(|it| package.script(it).is_some());
        let declared =
            (procfile.map(str::to_owned)).or(script.map(|name| format!("npm run {name}")));
        if let Some(launch) = declared.and_then(|it| Self::declared(app, package, &it)) {
            return Some(launch);
        }
        let built = [
            ("@astrojs/node", "dist/server/entry.mjs"),
            ("nuxt", ".output/server/index.mjs"),
            ("@sveltejs/adapter-node", "build/index.js"),
        ];
        if let Some((_, file)) = built.iter().find(|it| package.uses(it.0)) {
            return Some(Self::of_file("node", file));
        }
        let main = package
            .main
            .as_str()
            .map(|main| join("", main))
            .filter(|it| !it.is_empty());
        let usual = (MAIN_FILES.iter())
            .flat_map(|name| ["js", "mjs", "cjs", "ts"].map(|ending| format!("{name}.{ending}")));
        let is_built =
            main.as_ref().is_some_and(|it| it.contains('/')) && package.script("build").is_some();
        let existing = main.clone().filter(|_| is_built).or_else(|| {
            main.iter()
                .cloned()
                .chain(usual)
                .find_map(|file| existing(app, &file))
        });
        // Beside a page, a script is the browser's unless it shows that it is a server.
        let is_for_browser = |file: &String| {
            app.find("index.html").is_some() && !app.skim(file).contains(".listen(")
        };
        let file = match existing {
            Some(file) => Some(file).filter(|it| package.uses("express") || !is_for_browser(it)),
            // `npm init` writes a main whether or not there will be one.
            None => main.filter(|_| package.uses("express")),
        };
        let runtime = if manager == Manager::Bun {
            "bun"
        } else {
            "node"
        };
        let mut launch = Self::of_file(runtime, &file?);
        launch.needs_dev_packages = package.dev_dependencies.contains_key("express");
        Some(launch)
    }

    fn of_file(runtime: &str, file: &str) -> Self {
        Self {
            argv: start::words(&[runtime, &start::file_argument(file)]),
            port: None,
            file: Some(file.to_owned()),
            is_declared: false,
            needs_dev_packages: false,
        }
    }

    /// `None` for a front end's development server.
    fn declared(app: &Folder, package: &Package, command: &str) -> Option<Self> {
        let alias = pattern!(r"^(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)$");
        let mut command = command;
        let mut has_hook = None;
        for _ in 0..4 {
            let Some((name, script)) = alias
                .first(command)
                .and_then(|it| Some((it, package.script(it)?)))
            else {
                break;
            };
            has_hook = has_hook.or(package.script(&format!("pre{name}")));
            command = script;
        }
        let is_preview = pattern!(
            r"^(?:\S+=\S+ |cross-env |npx )*(?:react-scripts|react-app-rewired|craco|vite|parcel|webpack|webpack-dev-server|vue-cli-service|astro|gatsby|ng|node scripts/start\.js|serve|http-server|live-server)(?:\s|$)"
        );
        if is_preview.is_match(command) && !command.contains("&& node ") {
            return None;
        }
        let port = port::in_command(command);
        // The image sets these two, and the port may be another.
        let command = pattern!(r"^(?:cross-env )?(?:(?:PORT=\d+|NODE_ENV=production) )+")
            .replace(command, "");
        // Watchers are for development, and .env is not in the image.
        let command =
            pattern!(r"^nodemon(?: -L| --(?:watch|ext|ignore) \S+| --inspect\S*)* (\S+)$")
                .replace(&command, "node $1");
        let command = pattern!(r" --env-file[= ]\S+|^(node) --watch\b").replace(&command, "$1");
        let command = match has_hook {
            Some(hook) => format!("{hook} && {command}"),
            None => command,
        };
        let words: Vec<&str> = command
            .split([' ', '"', '\'', ';', '&'])
            .filter(|it| !it.is_empty())
            .collect();
        let is_dev_package = |word: &&str| {
            let word = word
                .trim_end_matches("/register")
                .trim_end_matches("/config");
            let name = TOOLS
                .iter()
                .find(|tool| tool.0 == word)
                .map_or(word, |tool| tool.1);
            package.dev_dependencies.contains_key(name) && !package.dependencies.contains_key(name)
        };
        let runs_other_script = pattern!(r"\b(npm|pnpm|yarn|bun) ").is_match(&command);
        let argv = start::argv(&command);
        let is_runner =
            |word: &str| ["node", "bun", "tsx", "ts-node", "nodemon", "babel-node"].contains(&word);
        let plain = start::plain_words(&command);
        let arguments = plain.unwrap_or_else(|| start::words(&words));
        let file = (arguments.iter().skip_while(|word| !is_runner(word)).skip(1))
            .filter(|word| !word.starts_with('-'))
            .find_map(|word| match join("", word).as_str() {
                "" => package.main.as_str().map(|main| join("", main)),
                path if pattern!(r"\.[cm]?[jt]s$|^(dist|build)/").is_match(path) => {
                    Some(path.to_owned())
                }
                path => existing(app, path),
            });
        Some(Self {
            argv,
            file,
            port,
            is_declared: true,
            needs_dev_packages: runs_other_script || words.iter().any(is_dev_package),
        })
    }
}

/// The file that Node would load for this path.
fn existing(app: &Folder, path: &str) -> Option<String> {
    let candidates = [
        path.to_owned(),
        format!("{path}.js"),
        format!("{path}/index.js"),
    ];
    candidates.into_iter().find(|file| app.has_file(file))
}
