//! Finds a source for each program that a Node app's build and start run, or declines the app.

use std::collections::BTreeSet;

use super::install::Install;
use super::launch::Launch;
use super::package::Package;
use crate::dockerize::app::folder::Folder;
use crate::dockerize::app::path::{join, parent};
use crate::dockerize::app::steps::Step;
use crate::dockerize::app::system::{Needs, Origin, is_among};
use crate::dockerize::app::{Reason, steps, system};

/// A program, and the package that it is not named after.
const TOOLS: [(&str, &str); 9] = [
    ("tsc", "typescript"),
    ("ng", "@angular/cli"),
    ("nest", "@nestjs/cli"),
    ("babel-node", "@babel/node"),
    ("nuxi", "nuxt"),
    ("run-s", "npm-run-all"),
    ("run-p", "npm-run-all"),
    ("tsnd", "ts-node-dev"),
    ("rw", "@redwoodjs/core"),
];

/// A build's other programs may come with a dependency's dependency, but these seldom do.
const BUILD_TOOLS: &str = "tsc ng nest vite webpack parcel react-scripts next gulp";

/// The full Node image has these, and the slim one does not.
const IN_FULL_IMAGE: &str = "curl g++ gcc git make openssl python3 unzip wget";

const BROWSERS: &str = "playwright playwright-chromium playwright-core playwright-extra puppeteer \
    puppeteer-core puppeteer-extra selenium-webdriver whatsapp-web.js";

/// A package that wraps a program, and Debian's package for that.
const WRAPPERS: [(&str, &str); 4] = [
    ("@prisma/client", "openssl"),
    ("fluent-ffmpeg", "ffmpeg"),
    ("gm", "graphicsmagick"),
    ("simple-git", "git"),
];

/// What one stage needs besides Node and the app's packages.
#[derive(Debug, Clone, Default)]
pub struct Tools {
    /// Among pnpm, yarn and bun.
    pub managers: BTreeSet<&'static str>,
    pub system: Needs,
    pub needs_dev_packages: bool,
    pub needs_full_image: bool,
}

impl Tools {
    /// Takes a program that comes with Node or with a package manager.
    fn add_manager(&mut self, program: &str) -> bool {
        self.managers.extend(match program {
            "node" | "npm" | "npx" | "corepack" => None,
            "bun" | "bunx" => Some("bun"),
            "pnpm" | "pnpx" => Some("pnpm"),
            "yarn" => Some("yarn"),
            _ => return false,
        });
        true
    }
}

/// The steps of a line, with those of the package scripts that it runs.
pub fn steps_of(app: &Folder, line: &str) -> Vec<Step> {
    steps::of(app, line, &|step| scripts_run_by(app, step))
}

fn scripts_run_by(app: &Folder, step: &Step) -> Vec<(String, String)> {
    let words: Vec<&str> = step.arguments.iter().map(String::as_str).collect();
    let mut folder = step.folder.clone();
    let line = words.join(" ");
    let place = pattern!(r"(?:^| )(?:--prefix|--cwd|--dir|-C)[= ](\S+)");
    if let Some(other) = place.first(&line) {
        folder = join(&folder, other);
    }
    let line = place.replace(&line, "");
    let mut names = line
        .split(' ')
        .filter(|it| !it.is_empty() && !it.starts_with('-'));
    let names: Vec<&str> = match step.program.as_str() {
        // These choose among a workspace's members.
        _ if pattern!(r"(^| )(--workspaces?|-ws?|--filter|-F|-r|--recursive)\b")
            .is_match(&line) =>
        {
            Vec::new()
        }
        "npm" | "pnpm" | "yarn" | "bun" => {
            Vec::from_iter(names.find(|it| !["run", "run-script"].contains(it)))
        }
        "run-s" | "run-p" | "npm-run-all" => names.collect(),
        "concurrently" => {
            let lines = words
                .iter()
                .filter(|it| it.contains(' ') || it.starts_with("npm:"));
            return lines
                .map(|it| (folder.clone(), it.replacen("npm:", "npm run ", 1)))
                .collect();
        }
        _ => Vec::new(),
    };
    if names.is_empty() {
        return Vec::new();
    }
    let package = Package::read(app, &folder)
        .ok()
        .flatten()
        .unwrap_or_default();
    (names
        .into_iter()
        .filter(|name| package.script(name).is_some()))
    .flat_map(|name| [format!("pre{name}"), name.to_owned(), format!("post{name}")])
    .filter_map(|name| Some((folder.clone(), package.script(&name)?.to_owned())))
    .collect()
}

pub struct Project<'a> {
    pub app: &'a Folder,
    pub package: &'a Package,
    pub install: &'a Install,
}

impl Project<'_> {
    /// The steps of the install's hooks and of the build's script.
    pub fn build_steps(&self, script: &str) -> Vec<Step> {
        let scripts = ["install", "postinstall", "prepare", script].into_iter();
        let lines = scripts.filter(|it| self.package.script(it).is_some());
        lines
            .flat_map(|name| steps_of(self.app, &format!("npm run {name}")))
            .collect()
    }

    pub fn build_tools(&self, steps: &[Step]) -> Result<Tools, Reason> {
        self.check_dependencies()?;
        let mut tools = Tools::default();
        for step in steps {
            let line = step.line();
            let migrates = pattern!(
                r"\b(prisma (?:migrate (?:deploy|dev)|db push)|drizzle-kit (?:migrate|push)|knex migrate:latest|db:migrate|migration:run)\b"
            );
            if let Some(command) = migrates
                .first(&line)
                .filter(|_| step.is_certain && !self.has_file_database())
            {
                return Err(format!(
                    "the build runs {command}, and no database is there; move it to the start script"
                ));
            }
            if is_among(IN_FULL_IMAGE, &step.program) {
                tools.needs_full_image = true;
            } else if !tools.add_manager(&step.program) && self.provider(step).is_none() {
                let step = Step {
                    is_certain: step.is_certain && is_among(BUILD_TOOLS, &step.program),
                    ..step.clone()
                };
                tools.system.add(self.app, &step, "the build")?;
            }
        }
        Ok(tools)
    }

    /// `sources` are the files of the server.
    pub fn start_tools(&self, launch: &Launch, sources: &[&str]) -> Result<Tools, Reason> {
        let (app, package) = (self.app, self.package);
        let mut tools = Tools::default();
        for step in &launch.steps {
            let is_manager = tools.add_manager(&step.program);
            // What a manager runs in other packages, or by a program's bare name, is not followed.
            tools.needs_dev_packages |=
                is_manager && step.program != "node" && step.program != "bun"
                    || step.program == "bun" && launch.file.is_none();
            let preloaded = step.arguments.iter().filter_map(|it| it.split('/').next());
            tools.needs_dev_packages |= preloaded.into_iter().any(|it| package.is_dev_only(it));
            match self.provider(step) {
                _ if is_manager => {}
                Some(is_dev_only) => tools.needs_dev_packages |= is_dev_only,
                None => tools.system.add(app, step, "the start command")?,
            }
        }
        let main = launch.file.as_deref();
        let code = main.map(|file| app.skim(file)).unwrap_or_default();
        let import = pattern!(
            r#"(?m)^(?:import (?:[^t'"][^'"]*|t[^y][^'"]*)?|(?:const|let|var) [^=]+= *require\(|require\()["']((?:@[^/"']+/)?[^/"']+)"#
        );
        tools.needs_dev_packages |= import.all(&code).any(|it| package.is_dev_only(it));

        let browser = BROWSERS
            .split(' ')
            .find(|it| package.dependencies.contains_key(*it));
        system::check_for_browser(app, browser, sources)?;
        let bundles = |program: &str| {
            package.all_dependencies().any(|(name, _)| {
                name.starts_with(&format!("{program}-static"))
                    || name.starts_with(&format!("@{program}-installer"))
            })
        };
        let wrapped = WRAPPERS.iter().filter(|(name, _)| {
            package.dependencies.contains_key(*name)
                || name.starts_with("@prisma") && package.uses(name)
        });
        tools
            .system
            .packages
            .extend(wrapped.map(|it| it.1).filter(|it| !bundles(it)));
        let mut system = std::mem::take(&mut tools.system);
        system.add_spawned(app, main, sources, |program| tools.add_manager(program))?;
        tools.system = system;
        Ok(tools)
    }

    /// Whether a package brings the step's program, and if so whether only development has it.
    pub fn provider(&self, step: &Step) -> Option<bool> {
        let program = step.program.as_str();
        if step
            .file()
            .is_some_and(|file| file.starts_with("node_modules/"))
        {
            return Some(true);
        }
        let nested = Package::read(self.app, &step.folder)
            .ok()
            .flatten()
            .unwrap_or_default();
        let packages = [self.package, &nested];
        let listed = || {
            packages
                .iter()
                .flat_map(|it| it.all_dependencies())
                .map(|it| it.0)
        };
        let tool = TOOLS
            .iter()
            .find(|it| it.0 == program)
            .map_or(program, |it| it.1);
        let is_systems = !matches!(system::origin(program), Origin::Unknown);
        let is_same = |name: &&str| {
            name.strip_prefix(tool)
                .is_some_and(|rest| ["", "2", "-cli", "-bin", "-extended"].contains(&rest))
        };
        let alike = || {
            listed()
                .filter(|name| !is_systems && system::may_bring(name, program) && tool == program)
        };
        if let Some(name) = listed().find(is_same) {
            Some(!self.package.dependencies.contains_key(name))
        } else if alike().next().is_some() {
            // With several that may be the one, all stay, unless one has every part of its name.
            let is_it = |name: &String| program.split('-').all(|part| name.contains(part));
            let is_for_development = |name| !self.package.dependencies.contains_key(name);
            Some(!self.package.dependencies.keys().any(is_it) && alike().any(is_for_development))
        } else {
            let is_known = !is_systems
                && (self.install.has_package(tool) || self.install.has_package(program));
            (is_known || step.is_fetched).then_some(is_known)
        }
    }

    fn has_file_database(&self) -> bool {
        self.app.skim("prisma/schema.prisma").contains("\"file:")
            || ["sqlite3", "better-sqlite3", "@libsql/client"]
                .iter()
                .any(|it| self.package.uses(it))
    }

    fn check_dependencies(&self) -> Result<(), Reason> {
        let is_in_workspace = self.install.is_workspace || self.app.has_file("pnpm-workspace.yaml");
        for (name, range) in self.package.all_dependencies() {
            if let Some(path) = pattern!(r"^(?:file:|link:|portal:)?(\.\.?/.*|/.*)").first(range) {
                system::check_path(&self.install.member, name, path)?;
            } else if pattern!(r"^(workspace|catalog):").is_match(range) && !is_in_workspace {
                return Err(format!(
                    "{name} comes from a workspace outside the allowed directory"
                ));
            }
        }
        Ok(())
    }

    /// Declines a main file that will not be there, or that Node cannot run.
    pub fn check_main_file(&self, launch: &Launch, build: &[Step]) -> Result<(), Reason> {
        let Some(file) = &launch.file else {
            return Ok(());
        };
        let all_steps = || build.iter().chain(&launch.steps);
        if !self.app.has_file(file) && !file.starts_with("node_modules/") {
            let makes_files = |step: &Step| {
                step.program != "node"
                    && !is_among(
                        "npm pnpm yarn bun cross-env dotenv echo husky nodemon patch-package prisma",
                        &step.program,
                    )
                    || step.arguments.iter().any(|it| it.contains("build"))
            };
            let starters = launch.steps.split_last().map_or(&[][..], |it| it.1);
            if self.package.script("build").is_none()
                && !build.iter().chain(starters).any(makes_files)
            {
                return Err(format!(
                    "{file} does not exist, and no build script makes it"
                ));
            }
            let has_nitro = ["nitro", "nitropack", "nuxt", "vinxi"]
                .iter()
                .any(|it| self.install.has_package(it));
            if file.starts_with(".output/") && !has_nitro {
                return Err(format!("{file} is made by Nitro, which is no dependency"));
            }
        }
        let mut folders = std::iter::successors(Some(parent(file)), |it| Some(parent(it)))
            .take_while(|it| !it.is_empty());
        if let Some(folder) = folders.find(|it| self.app.has_file(&join(it, "package.json")))
            && let Ok(Some(owner)) = Package::read(self.app, folder)
            && let Some(name) = owner
                .dependencies
                .keys()
                .find(|it| !self.install.has_package(it))
            && !all_steps().any(|step| {
                step.arguments.iter().any(|it| is_among("install ci i", it))
                    || step.program == "yarn"
            })
        {
            return Err(format!(
                "{folder}/package.json needs {name}, and nothing installs it"
            ));
        }
        let is_bare_node = launch
            .steps
            .last()
            .is_some_and(|it| it.program == "node" && it.arguments.len() == 1);
        if is_bare_node && file.ends_with("ts") && !self.node_runs_typescript(file) {
            return Err(format!(
                "node cannot run {file} as it is; add a start script that uses tsx or the build's output"
            ));
        }
        Ok(())
    }

    /// Node only strips the types, and finds no import that lacks its real ending.
    fn node_runs_typescript(&self, file: &str) -> bool {
        let code = self.app.skim(file);
        let imports = pattern!(r#"(?m)^import (type )?[^'"]*["'](\.[^"']*)"#).groups(&code);
        let mut values = imports.filter(|[only_types, _]| only_types.is_empty());
        self.install.strips_types()
            && values.all(|[_, path]| self.app.has_file(&join(parent(file), path)))
            && !pattern!(r"(?m)^(export )?(enum|namespace) |^\s*@\w+\(").is_match(&code)
    }
}
