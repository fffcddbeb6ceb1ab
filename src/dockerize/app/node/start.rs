//! Chooses the command that starts a Node server.
//!
//! A command that the app *declares*, in its Procfile or a start script, is preferred, and is
//! adapted for production. Otherwise the command is inferred from a main file.

use super::manager::PackageManager;
use super::package::Package;
use super::project::{ProgramOrigin, Project};
use super::scripts;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::command::{cmd_argv, file_argument, to_argv};
use crate::dockerize::app::path::{join, normalize};
use crate::dockerize::app::port;
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::text::WordList;

const USUAL_MAIN_FILES: [&str; 6] = ["server", "index", "app", "main", "src/server", "src/index"];

/// Frameworks whose build writes a server, each with the path of that server.
const GENERATED_MAIN_FILES: [(&str, &str); 5] = [
    ("@astrojs/node", "dist/server/entry.mjs"),
    ("nuxt", ".output/server/index.mjs"),
    ("@sveltejs/adapter-node", "build/index.js"),
    ("nitro", ".output/server/index.mjs"),
    ("nitropack", ".output/server/index.mjs"),
];

/// Programs that take a main file as an argument.
const RUNTIMES: WordList = WordList("node bun tsx ts-node ts-node-dev nodemon babel-node");

/// The options of those runtimes that take a value.
const OPTIONS_WITH_VALUE: WordList =
    WordList("-r --require --import --loader -e --eval -P --project --watch-path");

/// Programs that finish without serving anything.
const NON_SERVER_PROGRAMS: WordList =
    WordList("echo exit true prisma drizzle-kit knex sequelize tsc");

/// Programs besides the runtimes that are never taken for a development server.
const PRODUCTION_PROGRAMS: WordList =
    WordList("npm pnpm yarn echo fastify nest pm2 pm2-runtime next");

/// How many scripts that only run another script are followed.
const MAX_SCRIPT_ALIASES: usize = 4;

#[derive(Debug, Clone)]
pub struct StartCommand {
    pub argv: Vec<String>,
    /// The file that the command runs. It may exist only after the build.
    pub main_file: Option<String>,
    /// The port that the declared command named.
    pub port: Option<u16>,
    /// False if the command was inferred from a main file.
    pub is_declared: bool,
    /// The programs that the command runs.
    pub trace: Vec<Invocation>,
}

impl StartCommand {
    /// `declared` is the app's own command, unless that starts a development server. Returns `None`
    /// if the app has nothing to start.
    pub fn choose(project: Project, declared: Option<&str>) -> Option<Self> {
        let Project { app, package, .. } = project;
        if let Some(start) = declared.and_then(|command| Self::from_declared(app, package, command))
        {
            return Some(start);
        }
        for (framework, file) in GENERATED_MAIN_FILES {
            if package.depends_on(framework) {
                return Some(Self::from_main_file(app, "node", file));
            }
        }
        let file = infer_main_file(app, package)?;
        Some(Self::from_main_file(
            app,
            choose_runtime(project, &file),
            &file,
        ))
    }

    pub fn from_argv(app: &AppDir, argv: &[&str]) -> Self {
        Self {
            argv: to_argv(argv),
            main_file: None,
            port: None,
            is_declared: true,
            trace: scripts::trace(app, &shell_words::join(argv)),
        }
    }

    fn from_main_file(app: &AppDir, runtime: &str, file: &str) -> Self {
        Self {
            main_file: Some(file.to_owned()),
            is_declared: false,
            ..Self::from_argv(app, &[runtime, &file_argument(file)])
        }
    }

    /// Returns `None` for the preview server of a front end, whose files nginx serves better.
    fn from_declared(app: &AppDir, package: &Package, command: &str) -> Option<Self> {
        let script = resolve_script_aliases(package, command);
        let preview_server = pattern!(
            r"^(?:\S+=\S+ |cross-env |npx )*(?:react-scripts|react-app-rewired|craco|vite|parcel|webpack|webpack-dev-server|vue-cli-service|astro|gatsby|ng|node scripts/start\.js|serve|http-server|live-server)(?:\s|$)"
        );
        if preview_server.is_match(script.command) && !script.command.contains("&& node ") {
            return None;
        }

        let mut command = adapt_for_production(package, script.command);
        if let Some(hook) = script.pre_hook {
            command = format!("{hook} && {command}");
        }
        let trace = scripts::trace(app, &command);
        // The server comes last. What runs before it only prepares, as a migration does.
        let main_file = trace
            .iter()
            .rev()
            .find_map(|invocation| main_file_argument(app, package, invocation));
        let port = port::in_command(script.command).or_else(|| {
            let arguments = trace.last()?.arguments.join(" ");
            port::in_command(&format!(" {arguments}"))
        });
        Some(Self {
            argv: cmd_argv(&command),
            main_file,
            port,
            is_declared: true,
            trace,
        })
    }

    pub fn runs_on_bun(&self) -> bool {
        self.trace
            .iter()
            .any(|invocation| invocation.program == "bun")
    }

    /// Whether the last program is a framework's own, which serves although the app's code does not
    /// show it.
    pub fn ends_in_framework_command(&self) -> bool {
        self.main_file.is_none()
            && self
                .trace
                .last()
                .is_some_and(|last| !NON_SERVER_PROGRAMS.contains(&last.program))
    }
}

/// Whether the code starts a server, or reads the port for one.
pub fn has_listen_call(code: &str) -> bool {
    pattern!(r"\.listen\(|\bserve\(|env\.PORT\b").is_match(code)
}

/// The Procfile's command, or else the command that runs the app's start script.
pub fn declared_command(package: &Package, procfile: Option<&str>) -> Option<String> {
    if let Some(command) = procfile {
        return Some(command.to_owned());
    }
    // Angular's `start` is for development, and its server has a script of its own.
    let angular_server = package
        .script_names()
        .find(|name| name.starts_with("serve:ssr"));
    let candidates = [angular_server, Some("start:prod"), Some("start")];
    let script = candidates
        .into_iter()
        .flatten()
        .find(|name| package.has_script(name))?;
    Some(format!("npm run {}", shell_words::quote(script)))
}

/// If `command` ends in a tool that is only for development, returns that tool and its first
/// argument, such as `nuxt dev`.
pub fn find_dev_server(
    project: Project,
    command: &str,
    build_trace: &[Invocation],
) -> Option<String> {
    let last = scripts::trace(project.app, command).pop()?;
    if RUNTIMES.contains(&last.program) || PRODUCTION_PROGRAMS.contains(&last.program) {
        return None;
    }
    let line = last.command_line();
    let first_words: Vec<&str> = line.split(' ').take(2).collect();
    let tool = first_words.join(" ");

    let known_dev_server = pattern!(
        r"(?x) ^(?: (?: expo | react-native | docusaurus | electron-forge | sanity | serverless | sls )\ (?: start | offline )
            | (?: nx | rspack )\ serve | nx\ run | electron | nuxt$ | rsbuild$
            | \S+\ (?: pages\ )? (?: dev | develop | watch ) | .*\ --(?: watch | serve ) ) (?: \s | $ )"
    );
    if known_dev_server.is_match(&line) {
        return Some(tool);
    }

    // A build tool's start command is for development, unless a `dev` script runs another command.
    let stem = last.program.split('-').next();
    let is_build_tool = project.program_origin(&last) == Some(ProgramOrigin::DevDependency)
        && build_trace
            .iter()
            .any(|invocation| invocation.program.split('-').next() == stem);
    let has_other_dev_command = project
        .package
        .script_names()
        .filter(|name| name.contains("dev"))
        .filter_map(|name| project.package.script(name))
        .any(|script| !script.starts_with(&tool));
    (is_build_tool && !has_other_dev_command).then_some(tool)
}

struct ResolvedScript<'a> {
    command: &'a str,
    /// The first `pre` hook of the scripts that led to the command.
    pre_hook: Option<&'a str>,
}

/// Replaces a command such as `npm run serve` with the script that it runs.
fn resolve_script_aliases<'a>(package: &'a Package, command: &'a str) -> ResolvedScript<'a> {
    let alias = pattern!(r"^(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)$");
    let mut resolved = ResolvedScript {
        command,
        pre_hook: None,
    };
    for _ in 0..MAX_SCRIPT_ALIASES {
        let Some(name) = alias.first_capture(resolved.command) else {
            break;
        };
        let Some(script) = package.script(name) else {
            break;
        };
        resolved.command = script;
        resolved.pre_hook = resolved.pre_hook.or(package.script(&format!("pre{name}")));
    }
    resolved
}

/// Removes from a start command what only suits a developer's machine.
fn adapt_for_production(package: &Package, command: &str) -> String {
    // The image sets these two variables, and its port may be another.
    let variables = pattern!(r"^(?:cross-env )?(?:(?:PORT=\d+|NODE_ENV=production) )+");
    let command = variables.replace(command, "");

    // Watchers are for development, and .env is not in the image.
    let nodemon = pattern!(r"^nodemon(?: -L| --(?:watch|ext|ignore) \S+| --inspect\S*)* (\S+)$");
    let needs_ts_node = command.ends_with(".ts") && package.depends_on("ts-node");
    let replacement = if needs_ts_node {
        "ts-node $1"
    } else {
        "node $1"
    };
    let command = nodemon.replace(&command, replacement);
    let command = pattern!(r" --env-file[= ]\S+|^(node) --watch\b").replace(&command, "$1");

    // A process manager that goes into the background ends the container.
    let command = pattern!(r"\bpm2 (start )").replace(&command, "pm2-runtime $1");
    command
        .replace(" --no-daemon", "")
        .replace("forever start ", "forever ")
}

/// The main file of a package without a start command: its `main`, or a file with a usual name.
fn infer_main_file(app: &AppDir, package: &Package) -> Option<String> {
    let main_field = package
        .main
        .as_str()
        .map(normalize)
        .filter(|main| !main.is_empty());
    let found = match &main_field {
        // A main file in a subdirectory may be the build's output.
        Some(main) if main.contains('/') && package.has_script("build") => Some(main.clone()),
        Some(main) => resolve_module(app, main).or_else(|| find_usual_main_file(app)),
        None => find_usual_main_file(app),
    };
    if package.depends_on("express") {
        return found.or(main_field);
    }
    // A missing `main` proves nothing: `npm init` writes one whether or not the file will exist.
    found.filter(|file| !is_browser_script(app, file))
}

fn find_usual_main_file(app: &AppDir) -> Option<String> {
    for name in USUAL_MAIN_FILES {
        for extension in ["js", "mjs", "cjs", "ts"] {
            if let Some(file) = resolve_module(app, &format!("{name}.{extension}")) {
                return Some(file);
            }
        }
    }
    None
}

/// A script next to a page, or one that imports a UI library, is for the browser unless it listens.
fn is_browser_script(app: &AppDir, file: &str) -> bool {
    let ui_import = pattern!(
        r#"["'](preact|react-dom/client|vue|solid-js/web|[^"']+\.(s?css|vue|svelte))["']"#
    );
    let code = app.read_or_empty(file);
    let belongs_to_page = app.find_file("index.html").is_some() || ui_import.is_match(&code);
    belongs_to_page && !has_listen_call(&code)
}

fn choose_runtime(project: Project, main_file: &str) -> &'static str {
    if project.install.manager == PackageManager::Bun
        || project.app.read_or_empty(main_file).contains("Bun.")
    {
        return "bun";
    }
    if main_file.ends_with(".ts") {
        for runner in ["tsx", "ts-node"] {
            if project.package.depends_on(runner) {
                return runner;
            }
        }
    }
    "node"
}

/// The file that an invocation of a runtime runs. `None` for any other program.
fn main_file_argument(app: &AppDir, package: &Package, invocation: &Invocation) -> Option<String> {
    if !RUNTIMES.contains(&invocation.program) {
        return None;
    }
    let mut arguments = invocation.arguments.iter();
    while let Some(argument) = arguments.next() {
        if OPTIONS_WITH_VALUE.contains(argument) {
            arguments.next();
            continue;
        }
        if argument.starts_with('-') || argument.contains(['$', '*']) {
            continue;
        }
        // The app is at /app in the image.
        let path = match argument.strip_prefix("/app/") {
            Some(path_in_app) => normalize(path_in_app),
            None => join(&invocation.dir, argument),
        };
        if let Some(file) = resolve_main_file(app, package, path) {
            return Some(file);
        }
    }
    None
}

/// The file that `node PATH` runs. A path that looks like a script or like build output counts even
/// if it does not exist yet.
fn resolve_main_file(app: &AppDir, package: &Package, path: String) -> Option<String> {
    // `node .` runs the package's `main`.
    if path.is_empty()
        && let Some(main) = package.main.as_str().map(normalize)
    {
        return resolve_module(app, &main).or(Some(main));
    }
    let may_be_built = pattern!(r"\.[cm]?[jt]sx?$|^(dist|build)(/|$)").is_match(&path);
    resolve_module(app, &path).or(may_be_built.then_some(path))
}

/// The existing file that Node would load for this path.
fn resolve_module(app: &AppDir, path: &str) -> Option<String> {
    let candidates = [
        path.to_owned(),
        format!("{path}.js"),
        format!("{path}/index.js"),
    ];
    candidates.into_iter().find(|file| app.has_file(file))
}
