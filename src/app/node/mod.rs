//! Node apps: servers, and front ends that are built into static files.

mod bundle;
mod install;
mod launch;
mod package;
mod render;
mod workspace;

use super::folder::Folder;
use super::site;
use super::{AppType, Detection, Error, port, start};
use bundle::{Bundle, config};
use install::Install;
use launch::Launch;
use package::Package;

const DEFAULT_PORT: u16 = 3000;

const SERVERS: [&str; 11] = [
    "@astrojs/node",
    "@tanstack/react-start",
    "nitro",
    "fastify",
    "koa",
    "hono",
    "@hapi/hapi",
    "@nestjs/core",
    "restify",
    "nuxt",
    "@sveltejs/adapter-node",
];

const SOURCE_ENDINGS: [&str; 5] = [".js", ".mjs", ".cjs", ".ts", ".mts"];

#[derive(Debug, Clone)]
pub struct Plan {
    install: Install,
    /// Commands that run from the root of the context, after the install.
    build: Vec<String>,
    output: Output,
}

#[derive(Debug, Clone)]
enum Output {
    Server(Launch),
    NextStandalone { has_public: bool },
    Site(Bundle),
}

/// The stage that builds the CSS and scripts of an app in another language.
#[derive(Debug, Clone)]
pub struct Assets {
    install: Install,
    build: String,
}

impl Assets {
    pub fn read(app: &Folder) -> Result<Option<Self>, Error> {
        let Some(package) = Package::read(app, "")? else {
            return Ok(None);
        };
        let ends = |name: &&str| {
            package
                .script(name)
                .is_some_and(|it| !it.contains("--watch"))
        };
        let Some(script) = ["build", "build:css", "build-css"].into_iter().find(ends) else {
            return Ok(None);
        };
        let install = Install::read(app, &package, None)?;
        let build = install.manager.run("", script);
        Ok(Some(Self { install, build }))
    }
}

pub fn detect_framework(app: &Folder) -> Result<Option<Detection>, Error> {
    let found = detect_any(app)?;
    Ok(found.filter(|found| !matches!(found.app_type, AppType::Node | AppType::Static)))
}

pub fn detect_any(app: &Folder) -> Result<Option<Detection>, Error> {
    let Some(package) = Package::read(app, "")? else {
        return Ok(None);
    };
    let workspace = workspace::Workspace::around(app)?;
    let install = Install::read(app, &package, workspace.as_ref())?;
    let member = install.member.clone();
    let procfile = start::procfile_web(app)?;
    let launch = Launch::choose(app, &package, install.manager, procfile.as_deref());
    let mut build = install.library_builds.clone();
    let has_build_script = package.script("build").is_some();
    if has_build_script {
        build.push(install.manager.run(&member, "build"));
    }
    let mut build_with = |tool: &str| {
        if !has_build_script {
            build.push(install::run_tool(&member, tool));
        }
    };
    let bundler = bundle::bundler(&package);
    let is_express = package.dependencies.contains_key("express");
    let has_server = is_express || SERVERS.iter().any(|server| package.uses(server));
    let serves_itself = launch
        .as_ref()
        .is_some_and(|it| it.is_declared || has_server);
    let mut entry_point = launch.as_ref().and_then(|launch| launch.file.clone());

    let (app_type, output) = if package.uses("next") {
        build_with("next build");
        let custom_server = launch.filter(|it| it.is_declared && it.file.is_some());
        if custom_server.is_none() {
            entry_point = first_page(app)?;
        }
        (AppType::Nextjs, Some(next_output(app, custom_server)))
    } else if package.uses("@sveltejs/adapter-auto") && launch.is_none() {
        (AppType::Node, None)
    } else if !serves_itself && (package.uses("react") || bundler.is_some() && has_build_script) {
        entry_point = first_page(app)?;
        if let Some(bundler) = &bundler {
            build_with(bundler.command);
        }
        let output = (bundler.is_some() || has_build_script)
            .then(|| Output::Site(Bundle::read(app, &package)));
        let app_type = if package.uses("react") {
            AppType::React
        } else {
            AppType::Static
        };
        (app_type, output)
    } else if is_express || package.uses("express") && launch.is_some() {
        (AppType::Express, launch.map(Output::Server))
    } else if launch.is_some() || has_server {
        (AppType::Node, launch.map(Output::Server))
    } else {
        return Ok(None);
    };

    let port = match &output {
        Some(Output::Site(_)) => Some(site::DEFAULT_PORT),
        Some(Output::Server(launch)) if app_type != AppType::Nextjs || launch.file.is_some() => {
            let expects_traffic = has_server || procfile.is_some();
            server_port(app, launch, expects_traffic)?
        }
        _ => package
            .script("start")
            .and_then(port::in_command)
            .or(Some(DEFAULT_PORT)),
    };
    let mut notes = Vec::new();
    if !build.is_empty() && app.has_file(".env.production") {
        notes.push(
            ".env.production stays out of the build; set what the build needs with ENV".into(),
        );
    }
    let plan = match output {
        Some(output) => super::Plan::Node(Box::new(Plan {
            install,
            build,
            output,
        })),
        None if package.uses("@sveltejs/adapter-auto") => super::Plan::Impossible(
            "SvelteKit needs adapter-node or adapter-static in a container".into(),
        ),
        None if app_type == AppType::React => {
            super::Plan::Impossible("package.json has no build script".into())
        }
        None => super::Plan::Impossible("package.json has no start script or main file".into()),
    };
    Ok(Some(Detection {
        app_type,
        entry_point,
        dependencies: app.find("package.json"),
        port,
        workspace_root: workspace.map(|workspace| workspace.root),
        notes,
        plan,
    }))
}

fn server_port(app: &Folder, launch: &Launch, expects_traffic: bool) -> Result<Option<u16>, Error> {
    let mut sources = app.sources(&SOURCE_ENDINGS)?;
    sources.retain(|file| {
        !pattern!(r"^(public|static|dist|build|client|scripts)/|^[^/]*\.config\.").is_match(file)
    });
    sources.splice(0..0, launch.file.as_deref());
    let listens = |file: &&str| pattern!(r"\.listen\(|env\.PORT\b").is_match(&app.skim(file));
    let listening: Vec<&str> = sources.iter().copied().filter(listens).collect();
    // A framework's own command serves, though no line of the app says so.
    let serves = expects_traffic || !listening.is_empty() || launch.file.is_none();
    Ok(launch
        .port
        .or_else(|| port::in_sources(app, launch.file.as_deref().into_iter().chain(listening)))
        .or_else(|| port::in_env_template(app))
        .or(serves.then_some(DEFAULT_PORT)))
}

fn next_output(app: &Folder, custom_server: Option<Launch>) -> Output {
    match pattern!(r#"\boutput["']?\s*:\s*["'](\w+)"#).first(&config(app, "next")) {
        Some("export") => Output::Site(Bundle::pages("out")),
        Some("standalone") => Output::NextStandalone {
            has_public: app.has_folder("public"),
        },
        _ => Output::Server(custom_server.unwrap_or_else(|| Launch {
            argv: start::words(&["next", "start"]),
            file: None,
            port: None,
            is_declared: true,
            // Next loads TypeScript to read such a config when it starts.
            needs_dev_packages: app.has_file("next.config.ts"),
        })),
    }
}

fn first_page(app: &Folder) -> Result<Option<String>, Error> {
    let page = pattern!(r"^(src/)?(app/page|pages/index)\.[jt]sx?$|^src/(main|index)\.[jt]sx?$");
    let found = app.files()?.iter().find(|file| page.is_match(file));
    Ok(found.cloned().or_else(|| app.find("index.html")))
}
