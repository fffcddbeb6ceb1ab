//! The command that starts a Node server.

use super::install::Manager;
use super::listen_call;
use super::needs::{Project, steps_of};
use super::package::Package;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::join;
use crate::dockerize::app::steps::Step;
use crate::dockerize::app::system::is_among;
use crate::dockerize::app::{port, start};

const MAIN_FILES: [&str; 6] = ["server", "index", "app", "main", "src/server", "src/index"];

const RUNTIMES: &str = "node bun tsx ts-node ts-node-dev nodemon babel-node";

#[derive(Debug, Clone)]
pub struct Launch {
    pub argv: Vec<String>,
    pub file: Option<String>,
    /// The port that the command named.
    pub port: Option<u16>,
    /// Whether the app names this command, rather than only having a file with a likely name.
    pub is_declared: bool,
    pub steps: Vec<Step>,
}

impl Launch {
    /// `command` is the one that the app names, if that is fit for production.
    pub fn choose(
        app: &Folder,
        package: &Package,
        manager: Manager,
        command: Option<&str>,
    ) -> Option<Self> {
        if let Some(launch) = command.and_then(|it| Self::declared(app, package, it)) {
            return Some(launch);
        }
        let built = [
            ("@astrojs/node", "dist/server/entry.mjs"),
            ("nuxt", ".output/server/index.mjs"),
            ("@sveltejs/adapter-node", "build/index.js"),
            ("nitro", ".output/server/index.mjs"),
            ("nitropack", ".output/server/index.mjs"),
        ];
        if let Some((_, file)) = built.iter().find(|it| package.uses(it.0)) {
            return Some(Self::of_file(app, "node", file));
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
        // A script beside a page, or one that draws, is the browser's unless it shows that it is a server.
        let draws = pattern!(
            r#"["'](preact|react-dom/client|vue|solid-js/web|[^"']+\.(s?css|vue|svelte))["']"#
        );
        let is_for_browser = |file: &String| {
            let code = app.skim(file);
            (app.find("index.html").is_some() || draws.is_match(&code))
                && !listen_call().is_match(&code)
        };
        let file = match existing {
            Some(file) => Some(file).filter(|it| package.uses("express") || !is_for_browser(it)),
            // `npm init` writes a main whether or not there will be one.
            None => main.filter(|_| package.uses("express")),
        };
        let file = file?;
        let runtime = if manager == Manager::Bun || app.skim(&file).contains("Bun.") {
            "bun"
        } else if file.ends_with(".ts") {
            let runners = ["tsx", "ts-node"];
            runners
                .into_iter()
                .find(|it| package.uses(it))
                .unwrap_or("node")
        } else {
            "node"
        };
        Some(Self::of_file(app, runtime, &file))
    }

    fn of_file(app: &Folder, runtime: &str, file: &str) -> Self {
        Self {
            file: Some(file.to_owned()),
            is_declared: false,
            ..Self::of_words(app, &[runtime, &start::file_argument(file)])
        }
    }

    pub fn of_words(app: &Folder, words: &[&str]) -> Self {
        Self {
            argv: start::words(words),
            port: None,
            file: None,
            is_declared: true,
            steps: steps_of(app, &shell_words::join(words)),
        }
    }

    pub fn is_on_bun(&self) -> bool {
        self.steps.iter().any(|step| step.program == "bun")
    }

    /// Whether it ends in a framework's own command, which serves though no line of the app says so.
    pub fn is_frameworks_server(&self) -> bool {
        self.file.is_none()
            && self.steps.last().is_some_and(|step| {
                !is_among(
                    "echo exit true prisma drizzle-kit knex sequelize tsc",
                    &step.program,
                )
            })
    }

    /// `None` for a front end's preview, whose files nginx serves better.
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
        let watcher =
            pattern!(r"^nodemon(?: -L| --(?:watch|ext|ignore) \S+| --inspect\S*)* (\S+)$");
        let needs_ts_node = command.ends_with(".ts") && package.uses("ts-node");
        let command = watcher.replace(
            &command,
            if needs_ts_node {
                "ts-node $1"
            } else {
                "node $1"
            },
        );
        let command = pattern!(r" --env-file[= ]\S+|^(node) --watch\b").replace(&command, "$1");
        // A manager that goes into the background ends the container.
        let command = pattern!(r"\bpm2 (start )")
            .replace(&command, "pm2-runtime $1")
            .replace(" --no-daemon", "");
        let command = command.replace("forever start ", "forever ");
        let command = match has_hook {
            Some(hook) => format!("{hook} && {command}"),
            None => command,
        };
        let steps = steps_of(app, &command);
        Some(Self {
            argv: start::argv(&command),
            // The steps before the last prepare it, as a migration does.
            file: steps
                .iter()
                .rev()
                .find_map(|step| main_file(app, package, step)),
            port: port.or_else(|| {
                let last = steps.last()?;
                port::in_command(&format!(" {}", last.arguments.join(" ")))
            }),
            is_declared: true,
            steps,
        })
    }
}

/// The line that the app names for its start.
pub fn declared_command(package: &Package, procfile: Option<&str>) -> Option<String> {
    // Angular's `start` is for development, and its server has a script of its own.
    let rendering = package
        .script_names()
        .find(|it| it.starts_with("serve:ssr"));
    let mut scripts = rendering.into_iter().chain(["start:prod", "start"]);
    let script = scripts.find(|it| package.script(it).is_some());
    (procfile.map(str::to_owned))
        .or(script.map(|name| format!("npm run {}", shell_words::quote(name))))
}

/// The tool that the line ends in, if that is only for a developer's own machine.
pub fn development_server(project: &Project, line: &str, build: &[Step]) -> Option<String> {
    let step = steps_of(project.app, line).pop()?;
    if is_among(RUNTIMES, &step.program)
        || is_among(
            "npm pnpm yarn echo fastify nest pm2 pm2-runtime next",
            &step.program,
        )
    {
        return None;
    }
    let by_its_words = pattern!(
        r"(?x) ^(?: (?: expo | react-native | docusaurus | electron-forge | sanity | serverless | sls )\ (?: start | offline )
            | (?: nx | rspack )\ serve | nx\ run | electron | nuxt$ | rsbuild$
            | \S+\ (?: pages\ )? (?: dev | develop | watch ) | .*\ --(?: watch | serve ) ) (?: \s | $ )"
    );
    let line = step.line();
    let command = Vec::from_iter(line.split(' ').take(2)).join(" ");
    // A build tool's start is for development, unless another command is.
    let stem = |step: &Step| step.program.split('-').next().map(str::to_owned);
    let names = project
        .package
        .script_names()
        .filter(|name| name.contains("dev"));
    let mut for_development = names.filter_map(|name| project.package.script(name));
    let is_build_tool = project.provider(&step) == Some(true)
        && build.iter().any(|it| stem(it) == stem(&step))
        && for_development.all(|script| script.starts_with(&command));
    (by_its_words.is_match(&line) || is_build_tool).then_some(command)
}

/// The file that the step hands to a runtime.
fn main_file(app: &Folder, package: &Package, step: &Step) -> Option<String> {
    let mut arguments = step
        .arguments
        .iter()
        .filter(|_| is_among(RUNTIMES, &step.program));
    while let Some(word) = arguments.next() {
        if is_among(
            "-r --require --import --loader -e --eval -P --project --watch-path",
            word,
        ) {
            arguments.next();
        } else if !word.starts_with('-') && !word.contains(['$', '*']) {
            let path = match word.strip_prefix("/app/") {
                Some(inside) => join("", inside),
                None => join(&step.folder, word),
            };
            let found = match path.as_str() {
                "" => package.main.as_str().map(|main| join("", main)),
                path if pattern!(r"\.[cm]?[jt]sx?$|^(dist|build)(/|$)").is_match(path) => {
                    Some(path.to_owned())
                }
                _ => None,
            };
            if let Some(file) = existing(app, found.as_deref().unwrap_or(&path)).or(found) {
                return Some(file);
            }
        }
    }
    None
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
