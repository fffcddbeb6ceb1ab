//! A Dockerfile rests on what was found. Each app here gets a right one, or none and the reason.

use serde_json::{Value, json};

use super::*;

const LISTENS: &str = "require('http').createServer().listen(process.env.PORT)";
const RUST_MAIN: &str = "fn main() {}";

fn node(manifest: Value) -> App {
    App::new(&[("package.json", &manifest.to_string())])
}

/// A server with this start script and these dependencies.
fn started(start: &str, dependencies: &[&str]) -> App {
    scripted(json!({"start": start}), dependencies).with("server.js", LISTENS)
}

fn built(build: &str, dependencies: &[&str]) -> App {
    scripted(json!({"build": build}), dependencies)
}

fn scripted(scripts: Value, dependencies: &[&str]) -> App {
    let dependencies: Value = dependencies.iter().map(|name| (*name, "9")).collect();
    node(json!({"scripts": scripts, "dependencies": dependencies}))
}

fn python(requirements: &str, code: &str) -> App {
    App::new(&[("requirements.txt", requirements), ("main.py", code)])
}

fn rust(rest: &str) -> App {
    App::new(&[("src/main.rs", RUST_MAIN)])
        .with("Cargo.toml", format!("[package]\nname = 'rocket'\n{rest}"))
}

#[track_caller]
fn declines(app: App, reason: &str) {
    let analysis = app.analysis();
    assert!(analysis.is_declined(), "{reason}:\n{}", app.dockerfile());
    assert_has(&analysis.to_string(), reason);
    assert_has(&analysis.to_string(), "pass your own");
    assert_has(&app.refusal(), reason);
}

#[track_caller]
fn last_stage(app: App) -> String {
    app.dockerfile().rsplit_once("FROM ").unwrap().1.to_owned()
}

#[track_caller]
fn runs_with(app: App, part: &str) {
    assert_has(&last_stage(app), part);
}

#[test]
fn the_assets_of_another_stack_are_not_the_app() {
    let front_end = || built("vite build", &["vite", "react"]).with("index.html", "");
    for (files, reason) in [
        (&["artisan"][..], "Laravel (PHP), by artisan"),
        (&["config/application.rb"], "Rails"),
        (&["Gemfile", "app.rb"], "Ruby, by Gemfile and app.rb"),
        (&["composer.json", "src/A.php"], "PHP"),
        (&["pom.xml", "src/main/java/A.java"], "Java"),
        (&["mix.exs", "lib/a.ex"], "Elixir"),
        (&["Shop.csproj", "Program.cs"], ".NET"),
    ] {
        let app = files
            .iter()
            .fold(front_end(), |app, file| app.with(file, ""));
        assert_eq!(app.analysis().app_type, AppType::Unknown);
        declines(app, reason);
    }
    // A tool's manifest, or a helper beside a server, takes nothing away.
    runs_with(
        front_end().with("Gemfile", "").with("config/deploy.rb", ""),
        "nginx",
    );
    runs_with(
        App::express().with("Gemfile", "").with("tidy.rb", ""),
        "server.js",
    );
    runs_with(App::flask().with("config.ru", ""), "app:app");
}

#[test]
fn files_are_served_only_if_they_are_the_site() {
    let site = |page: &str| App::new(&[("index.html", page)]);
    declines(site("<script src='/src/main.tsx'>"), "source for a build");
    declines(site("---\nlayout: a\n---"), "source for a build");
    declines(site("").with("mail/send.php", ""), "hand out its source");
    declines(site("").with(".htpasswd", ""), "to anyone");
    runs_with(
        site("<template><%= name %></template><video src='a.ts'>"),
        "nginx",
    );
}

#[test]
fn a_python_start_rests_on_an_app_object_or_a_script() {
    let script = last_stage(python("flask", "print('hello')"));
    assert_has(&script, r#"CMD ["python", "main.py"]"#);
    assert_lacks(&script, "EXPOSE");
    runs_with(
        python("fastapi", "app = Typer()\napp()"),
        r#"["python", "main.py"]"#,
    );
    runs_with(python("streamlit", "print(1)"), r#"["python", "main.py"]"#);
    runs_with(
        python("flask", "import connexion\napplication = connexion.App()"),
        "main:application",
    );
    declines(python("flask", ""), "makes no app object");
    declines(
        python("flask", "from flask import Blueprint\nb = Blueprint()"),
        "makes no app object",
    );
    declines(
        App::flask().with("Procfile", "web: gunicorn shop.wsgi:app"),
        "loads shop.wsgi",
    );
    declines(
        App::new(&[("bot.py", "import os\nimport requests")]),
        "imports requests",
    );
    runs_with(
        App::new(&[("bot.py", "import os\nimport words"), ("words/a.py", "")]),
        "bot.py",
    );
}

#[test]
fn an_app_in_dunder_main_is_loaded_through_its_package() {
    let flask = || App::new(&[("requirements.txt", "flask")]);
    runs_with(
        flask().with("shop/__main__.py", FLASK),
        "\"shop.__main__:app\"",
    );
    runs_with(
        flask().with("src/shop/__main__.py", FLASK),
        "PYTHONPATH=/app/src ",
    );
    declines(flask().with("__main__.py", FLASK), "no server can import");
    let runs_itself = format!("{FLASK}app.run(host='0.0.0.0')");
    runs_with(
        flask().with("__main__.py", runs_itself),
        r#"["python", "__main__.py"]"#,
    );
}

#[test]
fn less_common_python_servers_get_their_port() {
    for code in ["app, rt = fast_app()\nserve()", "app = FastHTML()"] {
        runs_with(
            python("python-fasthtml", code),
            r#""--port", "8000", "main:app"]"#,
        );
    }
    let gradio = last_stage(python("gradio\nfastapi", "import gradio\ndemo.launch()"));
    assert_has(&gradio, "GRADIO_SERVER_NAME=0.0.0.0");
    assert_has(&gradio, "EXPOSE 7860");
    runs_with(
        python("aiohttp", "from aiohttp import web\nweb.run_app(a)"),
        "EXPOSE 8080",
    );
}

#[test]
fn pythons_last_stage_has_what_the_app_runs() {
    let with_web = |line: &str| App::flask().with("Procfile", format!("web: {line}"));
    runs_with(
        python("pdf2image\npydub", "print(1)"),
        "ffmpeg poppler-utils",
    );
    runs_with(python("", "subprocess.run(['ffprobe', a])"), "ffmpeg");
    runs_with(
        with_web("waitress-serve app:app").with("requirements.txt", "flask\nwaitress"),
        "waitress-serve",
    );
    declines(with_web("waitress-serve app:app"), "runs waitress-serve");
    declines(with_web("npm run css && gunicorn app:app"), "runs npm");
    declines(
        python("playwright", "p.chromium.launch()"),
        "starts a browser",
    );
    declines(python("-e ../shared", "print(1)"), "outside the directory");
    runs_with(python("pandas==1.4.3", "print(1)"), "python:3.10-slim");
    runs_with(python("pandas==2.2.3", "print(1)"), "python:3.12-slim");
}

#[test]
fn nodes_last_stage_has_each_program_of_the_start() {
    for start in [
        "bun server.js",
        "bunx prisma migrate deploy && node server.js",
        "npm run a",
    ] {
        let app = scripted(
            json!({"start": start, "a": "echo; bun server.js"}),
            &["prisma"],
        );
        runs_with(
            app.with("server.js", "").with("pnpm-lock.yaml", ""),
            "--global bun@1",
        );
    }
    runs_with(started("curl -f a; node server.js", &[]), "curl");
    runs_with(started("pm2 start server.js", &["pm2"]), "pm2-runtime");
    runs_with(started("node server.js", &["fluent-ffmpeg"]), "ffmpeg");
    assert_lacks(
        &last_stage(started(
            "node server.js",
            &["fluent-ffmpeg", "ffmpeg-static"],
        )),
        "apt-get",
    );
    runs_with(
        started("echo $(date) a && missing || true; node server.js", &[]),
        "EXPOSE 3000",
    );
    declines(
        started("pm2-runtime server.js", &["express"]),
        "runs pm2-runtime",
    );
    declines(
        started("cross-env A=1 python a.py", &["cross-env", "python-shell"]),
        "runs python",
    );
    declines(
        started("node server.js", &[]).with("Procfile", "web: ruby a"),
        "runs ruby",
    );
    declines(
        started("node server.js", &[]).with("server.js", "spawn('java', [])"),
        "runs java",
    );
    let browsing = started("node server.js", &["puppeteer"]);
    declines(
        browsing.with("lib/pdf.js", "puppeteer.launch()"),
        "starts a browser",
    );
    runs_with(
        started("node server.js", &["puppeteer-core"]).with("a.js", "p.connect()"),
        "server.js",
    );
}

#[test]
fn a_start_script_of_the_apps_own_is_read_and_made_runnable() {
    let with = |script: &str| started("./start.sh", &[]).with("start.sh", script);
    let stage = last_stage(with("case $1 in\n a) wget b;;\nesac\nexec node server.js"));
    for part in [
        "wget",
        "RUN chmod +x start.sh",
        "exec ./start.sh",
        "EXPOSE 3000",
    ] {
        assert_has(&stage, part);
    }
    runs_with(
        with("#!/bin/sh\r\nnode server.js\r\n"),
        r"RUN sed -i 's/\r$//' start.sh",
    );
    declines(with("#!/usr/bin/env ruby\n"), "runs ruby");
    // A script that calls itself ends the reading, not the program.
    runs_with(with("./start.sh; ./start.sh; ./start.sh"), "start.sh");
}

#[test]
fn a_node_main_file_exists_or_is_built_and_can_run() {
    declines(started("node dist/a.js", &[]), "dist/a.js does not exist");
    runs_with(
        started("tsc && node dist/a.js", &["typescript"]),
        "dist/a.js",
    );
    let typed = |dependencies| {
        scripted(json!({}), dependencies).with("index.ts", "import { a } from './a'")
    };
    declines(typed(&[]), "node cannot run index.ts");
    runs_with(typed(&["tsx"]), r#"["tsx", "index.ts"]"#);
    let nested = started("cd api && node a.js", &[]).with("api/a.js", "");
    declines(
        nested.with("api/package.json", EXPRESS),
        "nothing installs it",
    );
    let handler = "const app = express()\nmodule.exports = app";
    declines(App::express().with("server.js", handler), "nothing listens");
    let exported = scripted(json!({}), &["h3"]).with("index.js", "export default app");
    declines(exported, "nothing listens");
    let drawing = built("preact build", &["preact"]).with("src/index.js", "import './a.css'");
    declines(drawing, "looked for");
    let only_listed = started("node server.js", &["fastify"]).with("server.js", "console.log(1)");
    assert_eq!(only_listed.analysis().port, None);
    let imports_dev = node(json!({"devDependencies": {"dotenv": "9"}}))
        .with("index.js", "import 'dotenv/config'");
    assert_lacks(&imports_dev.dockerfile(), "--omit=dev");
}

#[test]
fn a_node_build_has_its_programs_and_needs_no_database() {
    let with = |build: &str, dependencies| {
        scripted(json!({"build": build, "start": "node a.js"}), dependencies)
    };
    assert_has(
        &with("bun build a.ts", &[]).dockerfile(),
        "AS build\nRUN npm install --global bun@1",
    );
    assert_has(&with("make", &[]).dockerfile(), "FROM node:24 AS build");
    declines(with("tsc", &[]), "the build runs tsc");
    declines(with("wasm-pack build", &[]), "the build runs wasm-pack");
    declines(
        with("prisma migrate deploy", &["prisma"]),
        "no database is there",
    );
    for (range, reason) in [
        ("workspace:*", "from a workspace"),
        ("file:../lib", "outside the directory"),
    ] {
        declines(
            node(json!({"dependencies": {"lib": range}})).with("index.js", ""),
            reason,
        );
    }
}

#[test]
fn a_lockfile_is_held_to_only_by_an_install_that_can_be() {
    let lock = json!({"packages": {"": {"dependencies": {"a": "9"}}}}).to_string();
    let locked =
        |dependencies| started("node server.js", dependencies).with("package-lock.json", &lock);
    assert_has(&locked(&["a"]).dockerfile(), "npm ci");
    assert_has(&locked(&["a", "b"]).dockerfile(), "npm install --omit=dev");
    assert_has(
        &locked(&["a", "b"]).analysis().to_string(),
        "out of date for b",
    );
    let older_pnpm = scripted(json!({"build": "echo", "start": "node a.js"}), &[])
        .with("pnpm-lock.yaml", "lockfileVersion: 5.4");
    assert_has(
        &older_pnpm.dockerfile(),
        "prune --prod --config.ignore-scripts=true",
    );
    let older_yarn = App::express().with("yarn.lock", "__metadata:\n  version: 6\n");
    assert_has(&older_yarn.dockerfile(), "cli-dist@3");
}

#[test]
fn a_development_server_is_never_the_start() {
    for (start, package) in [
        ("expo start", "expo"),
        ("nx serve", "nx"),
        ("electron .", "electron"),
        ("wrangler dev", "wrangler"),
        ("stencil build --watch --serve", "@stencil/core"),
        ("npx remix dev", "@remix-run/dev"),
    ] {
        let app = scripted(json!({"start": start}), &[package]).with("index.js", "");
        declines(app, "which is for development");
    }
    let tool =
        |scripts: Value| node(json!({"scripts": scripts, "devDependencies": {"kiln-cli": "9"}}));
    declines(
        tool(json!({"build": "kiln build", "start": "kiln serve"})),
        "runs kiln serve",
    );
    runs_with(
        tool(json!({"build": "kiln build", "start": "kiln serve", "dev": "kiln"})),
        "kiln",
    );
    declines(
        tool(json!({"build": "kiln build", "start": "kiln serve", "dev": "kiln serve -p 1"})),
        "runs kiln serve",
    );
    declines(
        tool(json!({"build": "kiln build", "start": "kiln dev"})).with("index.html", ""),
        "runs kiln dev",
    );
    runs_with(
        tool(json!({"start": "kiln dev"})).with("index.html", ""),
        "nginx",
    );
    let nuxt = scripted(
        json!({"start": "nuxt dev", "build": "nuxt build"}),
        &["nuxt"],
    );
    runs_with(nuxt, ".output/server/index.mjs");
}

#[test]
fn a_workspace_root_is_not_started_as_its_app() {
    let app = scripted(json!({}), &["next", "react", "nx"])
        .with("nx.json", "{}")
        .with("apps/web/package.json", "{}");
    assert_has(&app.analysis().to_string(), "try the subdirectory apps/web");
    declines(app, "an Nx workspace, by nx.json");
}

#[test]
fn a_build_is_served_as_files_only_if_it_makes_a_page() {
    let start = ["@tanstack/react-start", "react", "vite"];
    declines(built("vite build", &start), "TanStack Start");
    let with_nitro = [&start[..], &["nitro"]].concat();
    runs_with(built("vite build", &with_nitro), ".output/server/index.mjs");
    let scripts = json!({"build": "vite build", "start": "node .output/server/index.mjs"});
    declines(scripted(scripts, &start), "made by Nitro");
    declines(
        built("vite build", &["vite", "vike"]),
        "no index.html for Vite",
    );
    declines(built("webpack", &["webpack"]), "no index.html");
    declines(built("node make.js", &["react"]), "no known bundler");
    let astro = built("astro build", &["astro"]);
    declines(
        astro.with("astro.config.mjs", "{adapter: vercel()}"),
        "another host",
    );
    let vite = |config| {
        built("vite build", &["vite"])
            .with("web/index.html", "")
            .with("vite.config.js", config)
    };
    declines(
        vite("{root: 'web', build: {outDir: target}}"),
        "computes outDir",
    );

    let expo = json!({"start": "expo start", "build": "expo export -p web"});
    let router =
        json!({"build": "react-router build", "start": "react-router-serve build/server/index.js"});
    for (app, folder) in [
        (vite("{root: 'web'}"), "web/dist"),
        (
            vite("{root: resolve(here, 'web'), build: {outDir: resolve(here, 'dist', 'www')}}"),
            "dist/www",
        ),
        (
            scripted(expo, &["expo", "react", "react-native-web"]),
            "dist",
        ),
        (
            scripted(router, &["@react-router/dev", "react"])
                .with("react-router.config.ts", "{ssr: false}"),
            "build/client",
        ),
        (built("nuxt generate", &["nuxt"]), ".output/public"),
        (
            built("webpack", &["webpack", "html-webpack-plugin"]),
            "dist",
        ),
        (
            built("esbuild a.jsx --outdir=www", &["react", "esbuild"]).with("www/index.html", ""),
            "www",
        ),
    ] {
        runs_with(app, &format!("/app/{folder} /srv/www\n"));
    }
}

#[test]
fn rust_has_its_libraries_with_or_without_a_lockfile() {
    for dependency in ["openssl = '0.10'", "reqwest = '0.12'"] {
        let app = rust(&format!("[dependencies]\n{dependency}"));
        assert_has(&app.dockerfile(), "libssl-dev");
        runs_with(app, "openssl");
    }
    runs_with(
        rust("[dependencies]\ndiesel = {version = '2', features = ['postgres']}"),
        "libpq5",
    );
    let locked = rust("[dependencies]\nrocket = '0.5'").with("Cargo.lock", "name = \"rocket\"");
    assert_lacks(&locked.dockerfile(), "apt-get");
    // Cargo could not tell the package from its dependency.
    assert_lacks(&locked.dockerfile(), "--package");
    declines(
        rust("[dependencies]\nyew = '0.21'"),
        "a build tool of its own",
    );
    declines(
        rust("[dependencies]\nlib = {path = '../lib'}"),
        "outside the directory",
    );
    declines(
        rust("").with("src/db.rs", "sqlx::query!(\"\")"),
        "need a database",
    );
}

#[test]
fn go_has_what_it_embeds_and_runs() {
    let go = |code: &str| {
        App::new(&[("go.mod", "module a\nrequire b v1.0.0")])
            .with("main.go", format!("{GO_MAIN}{code}"))
    };
    declines(go("//go:embed all:web/dist/*\n"), "embeds web/dist");
    runs_with(
        go("//go:embed web/*.html\n").with("web/a.html", ""),
        "distroless",
    );
    runs_with(
        go("exec.Command(\"git\", a)"),
        "--no-install-recommends git",
    );
    assert_has(&go("").dockerfile(), "-mod=mod");
    declines(
        go("").with("go.mod", "module a\nreplace b => ../b"),
        "outside the directory",
    );
}

#[test]
fn a_manifest_that_its_installer_cannot_read_is_named() {
    let express = App::express().with("package.json", utf16(EXPRESS));
    assert_eq!(express.analysis().app_type, AppType::Express);
    declines(express, "package.json is in UTF-16");
    declines(
        App::express().with("package-lock.json", utf16("{}")),
        "package-lock.json is in UTF-16",
    );
    declines(
        rust("").with("Cargo.toml", utf16("[package]\nname = 'a'")),
        "Cargo.toml is in UTF-16",
    );
    let project =
        App::new(&[("app.py", FLASK)]).with("pyproject.toml", utf16("[project]\nname = 'a'"));
    declines(project, "pyproject.toml is in UTF-16");
    declines(
        App::new(&[("go.mod", "\u{feff}module a"), ("main.go", GO_MAIN)]),
        "BOM",
    );
    let marked = App::express().with("package.json", format!("\u{feff}{EXPRESS}\r\n"));
    assert_eq!(marked.dockerfile(), App::express().dockerfile());
}
