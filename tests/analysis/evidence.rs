//! A generated Dockerfile is based on what the analysis found in the app's files.
//!
//! Each app here either gets a correct Dockerfile, or is declined with the reason.

use serde_json::{Value, json};

use super::*;

const LISTENS: &str = "require('http').createServer().listen(process.env.PORT)";
const RUST_MAIN: &str = "fn main() {}";

fn node(manifest: Value) -> App {
    App::new(&[("package.json", &manifest.to_string())])
}

/// Returns a Node server with this start script and these dependencies.
fn node_server(start: &str, dependencies: &[&str]) -> App {
    node_with_scripts(json!({"start": start}), dependencies).with("server.js", LISTENS)
}

fn node_build(build: &str, dependencies: &[&str]) -> App {
    node_with_scripts(json!({"build": build}), dependencies)
}

fn node_with_scripts(scripts: Value, dependencies: &[&str]) -> App {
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
fn assert_declined(app: App, reason: &str) {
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
fn assert_last_stage_has(app: App, part: &str) {
    assert_has(&last_stage(app), part);
}

#[test]
fn front_end_assets_of_another_stack_are_not_taken_for_the_app() {
    let front_end = || node_build("vite build", &["vite", "react"]).with("index.html", "");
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
        assert_declined(app, reason);
    }
    // A Gemfile that is only for tooling, or a helper script beside a server, changes nothing.
    assert_last_stage_has(
        front_end().with("Gemfile", "").with("config/deploy.rb", ""),
        "nginx",
    );
    assert_last_stage_has(
        App::express().with("Gemfile", "").with("tidy.rb", ""),
        "server.js",
    );
    assert_last_stage_has(App::flask().with("config.ru", ""), "app:app");
}

#[test]
fn files_are_served_only_if_they_are_the_site() {
    let site = |page: &str| App::new(&[("index.html", page)]);
    assert_declined(site("<script src='/src/main.tsx'>"), "source for a build");
    assert_declined(site("---\nlayout: a\n---"), "source for a build");
    assert_declined(site("").with("mail/send.php", ""), "hand out its source");
    assert_declined(site("").with(".htpasswd", ""), "to anyone");
    assert_last_stage_has(
        site("<template><%= name %></template><video src='a.ts'>"),
        "nginx",
    );
}

#[test]
fn a_python_start_command_needs_an_app_object_or_a_script() {
    let script = last_stage(python("flask", "print('hello')"));
    assert_has(&script, r#"CMD ["python", "main.py"]"#);
    assert_lacks(&script, "EXPOSE");
    assert_last_stage_has(
        python("fastapi", "app = Typer()\napp()"),
        r#"["python", "main.py"]"#,
    );
    assert_last_stage_has(python("streamlit", "print(1)"), r#"["python", "main.py"]"#);
    assert_last_stage_has(
        python("flask", "import connexion\napplication = connexion.App()"),
        "main:application",
    );
    assert_declined(python("flask", ""), "makes no app object");
    assert_declined(
        python("flask", "from flask import Blueprint\nb = Blueprint()"),
        "makes no app object",
    );
    assert_declined(
        App::flask().with("Procfile", "web: gunicorn shop.wsgi:app"),
        "loads shop.wsgi",
    );
    assert_declined(
        App::new(&[("bot.py", "import os\nimport requests")]),
        "imports requests",
    );
    assert_last_stage_has(
        App::new(&[("bot.py", "import os\nimport words"), ("words/a.py", "")]),
        "bot.py",
    );
}

#[test]
fn an_app_in_dunder_main_is_loaded_through_its_package() {
    let flask = || App::new(&[("requirements.txt", "flask")]);
    assert_last_stage_has(
        flask().with("shop/__main__.py", FLASK),
        "\"shop.__main__:app\"",
    );
    assert_last_stage_has(
        flask().with("src/shop/__main__.py", FLASK),
        "PYTHONPATH=/app/src ",
    );
    assert_declined(flask().with("__main__.py", FLASK), "no server can import");
    let runs_itself = format!("{FLASK}app.run(host='0.0.0.0')");
    assert_last_stage_has(
        flask().with("__main__.py", runs_itself),
        r#"["python", "__main__.py"]"#,
    );
}

#[test]
fn less_common_python_servers_get_their_port() {
    for code in ["app, rt = fast_app()\nserve()", "app = FastHTML()"] {
        assert_last_stage_has(
            python("python-fasthtml", code),
            r#""--port", "8000", "main:app"]"#,
        );
    }
    let gradio = last_stage(python("gradio\nfastapi", "import gradio\ndemo.launch()"));
    assert_has(&gradio, "GRADIO_SERVER_NAME=0.0.0.0");
    assert_has(&gradio, "EXPOSE 7860");
    assert_last_stage_has(
        python("aiohttp", "from aiohttp import web\nweb.run_app(a)"),
        "EXPOSE 8080",
    );
}

#[test]
fn the_last_python_stage_has_every_program_that_the_app_runs() {
    let with_web = |line: &str| App::flask().with("Procfile", format!("web: {line}"));
    assert_last_stage_has(
        python("pdf2image\npydub", "print(1)"),
        "ffmpeg poppler-utils",
    );
    assert_last_stage_has(python("", "subprocess.run(['ffprobe', a])"), "ffmpeg");
    assert_last_stage_has(
        with_web("waitress-serve app:app").with("requirements.txt", "flask\nwaitress"),
        "waitress-serve",
    );
    assert_declined(with_web("waitress-serve app:app"), "runs waitress-serve");
    assert_declined(with_web("npm run css && gunicorn app:app"), "runs npm");
    assert_declined(
        python("playwright", "p.chromium.launch()"),
        "starts a browser",
    );
    assert_declined(python("-e ../shared", "print(1)"), "outside the directory");
    assert_last_stage_has(python("pandas==1.4.3", "print(1)"), "python:3.10-slim");
    assert_last_stage_has(python("pandas==2.2.3", "print(1)"), "python:3.12-slim");
}

#[test]
fn the_last_node_stage_has_every_program_of_the_start_script() {
    for start in [
        "bun server.js",
        "bunx prisma migrate deploy && node server.js",
        "npm run a",
    ] {
        let app = node_with_scripts(
            json!({"start": start, "a": "echo; bun server.js"}),
            &["prisma"],
        );
        assert_last_stage_has(
            app.with("server.js", "").with("pnpm-lock.yaml", ""),
            "--global bun@1",
        );
    }
    assert_last_stage_has(node_server("curl -f a; node server.js", &[]), "curl");
    assert_last_stage_has(node_server("pm2 start server.js", &["pm2"]), "pm2-runtime");
    assert_last_stage_has(node_server("node server.js", &["fluent-ffmpeg"]), "ffmpeg");
    assert_lacks(
        &last_stage(node_server(
            "node server.js",
            &["fluent-ffmpeg", "ffmpeg-static"],
        )),
        "apt-get",
    );
    assert_last_stage_has(
        node_server("echo $(date) a && missing || true; node server.js", &[]),
        "EXPOSE 3000",
    );
    assert_declined(
        node_server("pm2-runtime server.js", &["express"]),
        "runs pm2-runtime",
    );
    assert_declined(
        node_server("cross-env A=1 python a.py", &["cross-env", "python-shell"]),
        "runs python",
    );
    assert_declined(
        node_server("node server.js", &[]).with("Procfile", "web: ruby a"),
        "runs ruby",
    );
    assert_declined(
        node_server("node server.js", &[]).with("server.js", "spawn('java', [])"),
        "runs java",
    );
    let browsing = node_server("node server.js", &["puppeteer"]);
    assert_declined(
        browsing.with("lib/pdf.js", "puppeteer.launch()"),
        "starts a browser",
    );
    assert_last_stage_has(
        node_server("node server.js", &["puppeteer-core"]).with("a.js", "p.connect()"),
        "server.js",
    );
}

#[test]
fn a_shell_start_script_is_analyzed_and_made_executable() {
    let with = |script: &str| node_server("./start.sh", &[]).with("start.sh", script);
    let stage = last_stage(with("case $1 in\n a) wget b;;\nesac\nexec node server.js"));
    for part in [
        "wget",
        "RUN chmod +x start.sh",
        "exec ./start.sh",
        "EXPOSE 3000",
    ] {
        assert_has(&stage, part);
    }
    assert_last_stage_has(
        with("#!/bin/sh\r\nnode server.js\r\n"),
        r"RUN sed -i 's/\r$//' start.sh",
    );
    assert_declined(with("#!/usr/bin/env ruby\n"), "runs ruby");
    // A script that calls itself must not make the analysis loop.
    assert_last_stage_has(with("./start.sh; ./start.sh; ./start.sh"), "start.sh");
}

#[test]
fn a_node_main_file_exists_or_is_built_and_can_run() {
    assert_declined(
        node_server("node dist/a.js", &[]),
        "dist/a.js does not exist",
    );
    assert_last_stage_has(
        node_server("tsc && node dist/a.js", &["typescript"]),
        "dist/a.js",
    );
    let typed = |dependencies| {
        node_with_scripts(json!({}), dependencies).with("index.ts", "import { a } from './a'")
    };
    assert_declined(typed(&[]), "node cannot run index.ts");
    assert_last_stage_has(typed(&["tsx"]), r#"["tsx", "index.ts"]"#);
    let nested = node_server("cd api && node a.js", &[]).with("api/a.js", "");
    assert_declined(
        nested.with("api/package.json", EXPRESS),
        "nothing installs it",
    );
    let handler = "const app = express()\nmodule.exports = app";
    assert_declined(App::express().with("server.js", handler), "nothing listens");
    let exported = node_with_scripts(json!({}), &["h3"]).with("index.js", "export default app");
    assert_declined(exported, "nothing listens");
    let drawing = node_build("preact build", &["preact"]).with("src/index.js", "import './a.css'");
    assert_declined(drawing, "looked for");
    let only_listed =
        node_server("node server.js", &["fastify"]).with("server.js", "console.log(1)");
    assert_eq!(only_listed.analysis().port, None);
    let imports_dev = node(json!({"devDependencies": {"dotenv": "9"}}))
        .with("index.js", "import 'dotenv/config'");
    assert_lacks(&imports_dev.dockerfile(), "--omit=dev");
}

#[test]
fn a_node_build_has_its_programs_and_needs_no_database() {
    let with = |build: &str, dependencies| {
        node_with_scripts(json!({"build": build, "start": "node a.js"}), dependencies)
    };
    assert_has(
        &with("bun build a.ts", &[]).dockerfile(),
        "AS build\nRUN npm install --global bun@1",
    );
    assert_has(&with("make", &[]).dockerfile(), "FROM node:24 AS build");
    assert_declined(with("tsc", &[]), "the build runs tsc");
    assert_declined(with("wasm-pack build", &[]), "the build runs wasm-pack");
    assert_declined(
        with("prisma migrate deploy", &["prisma"]),
        "no database is there",
    );
    for (range, reason) in [
        ("workspace:*", "from a workspace"),
        ("file:../lib", "outside the directory"),
    ] {
        assert_declined(
            node(json!({"dependencies": {"lib": range}})).with("index.js", ""),
            reason,
        );
    }
}

#[test]
fn a_frozen_install_is_used_only_if_the_lockfile_allows_it() {
    let lock = json!({"packages": {"": {"dependencies": {"a": "9"}}}}).to_string();
    let locked =
        |dependencies| node_server("node server.js", dependencies).with("package-lock.json", &lock);
    assert_has(&locked(&["a"]).dockerfile(), "npm ci");
    assert_has(&locked(&["a", "b"]).dockerfile(), "npm install --omit=dev");
    assert_has(
        &locked(&["a", "b"]).analysis().to_string(),
        "out of date for b",
    );
    let older_pnpm = node_with_scripts(json!({"build": "echo", "start": "node a.js"}), &[])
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
        let app = node_with_scripts(json!({"start": start}), &[package]).with("index.js", "");
        assert_declined(app, "which is for development");
    }
    let tool =
        |scripts: Value| node(json!({"scripts": scripts, "devDependencies": {"kiln-cli": "9"}}));
    assert_declined(
        tool(json!({"build": "kiln build", "start": "kiln serve"})),
        "runs kiln serve",
    );
    assert_last_stage_has(
        tool(json!({"build": "kiln build", "start": "kiln serve", "dev": "kiln"})),
        "kiln",
    );
    assert_declined(
        tool(json!({"build": "kiln build", "start": "kiln serve", "dev": "kiln serve -p 1"})),
        "runs kiln serve",
    );
    assert_declined(
        tool(json!({"build": "kiln build", "start": "kiln dev"})).with("index.html", ""),
        "runs kiln dev",
    );
    assert_last_stage_has(
        tool(json!({"start": "kiln dev"})).with("index.html", ""),
        "nginx",
    );
    let nuxt = node_with_scripts(
        json!({"start": "nuxt dev", "build": "nuxt build"}),
        &["nuxt"],
    );
    assert_last_stage_has(nuxt, ".output/server/index.mjs");
}

#[test]
fn a_workspace_root_is_not_started_as_its_app() {
    let app = node_with_scripts(json!({}), &["next", "react", "nx"])
        .with("nx.json", "{}")
        .with("apps/web/package.json", "{}");
    assert_has(&app.analysis().to_string(), "try the subdirectory apps/web");
    assert_declined(app, "an Nx workspace, by nx.json");
}

#[test]
fn a_build_is_served_as_files_only_if_it_makes_a_page() {
    let start = ["@tanstack/react-start", "react", "vite"];
    assert_declined(node_build("vite build", &start), "TanStack Start");
    let with_nitro = [&start[..], &["nitro"]].concat();
    assert_last_stage_has(
        node_build("vite build", &with_nitro),
        ".output/server/index.mjs",
    );
    let scripts = json!({"build": "vite build", "start": "node .output/server/index.mjs"});
    assert_declined(node_with_scripts(scripts, &start), "made by Nitro");
    assert_declined(
        node_build("vite build", &["vite", "vike"]),
        "no index.html for Vite",
    );
    assert_declined(node_build("webpack", &["webpack"]), "no index.html");
    assert_declined(node_build("node make.js", &["react"]), "no known bundler");
    let astro = node_build("astro build", &["astro"]);
    assert_declined(
        astro.with("astro.config.mjs", "{adapter: vercel()}"),
        "another host",
    );
    let vite = |config| {
        node_build("vite build", &["vite"])
            .with("web/index.html", "")
            .with("vite.config.js", config)
    };
    assert_declined(
        vite("{root: 'web', build: {outDir: target}}"),
        "computes outDir",
    );

    let expo = json!({"start": "expo start", "build": "expo export -p web"});
    let router =
        json!({"build": "react-router build", "start": "react-router-serve build/server/index.js"});
    for (app, directory) in [
        (vite("{root: 'web'}"), "web/dist"),
        (
            vite("{root: resolve(here, 'web'), build: {outDir: resolve(here, 'dist', 'www')}}"),
            "dist/www",
        ),
        (
            node_with_scripts(expo, &["expo", "react", "react-native-web"]),
            "dist",
        ),
        (
            node_with_scripts(router, &["@react-router/dev", "react"])
                .with("react-router.config.ts", "{ssr: false}"),
            "build/client",
        ),
        (node_build("nuxt generate", &["nuxt"]), ".output/public"),
        (
            node_build("webpack", &["webpack", "html-webpack-plugin"]),
            "dist",
        ),
        (
            node_build("esbuild a.jsx --outdir=www", &["react", "esbuild"])
                .with("www/index.html", ""),
            "www",
        ),
    ] {
        assert_last_stage_has(app, &format!("/app/{directory} /srv/www\n"));
    }
}

#[test]
fn rust_has_its_libraries_with_or_without_a_lockfile() {
    for dependency in ["openssl = '0.10'", "reqwest = '0.12'"] {
        let app = rust(&format!("[dependencies]\n{dependency}"));
        assert_has(&app.dockerfile(), "libssl-dev");
        assert_last_stage_has(app, "openssl");
    }
    assert_last_stage_has(
        rust("[dependencies]\ndiesel = {version = '2', features = ['postgres']}"),
        "libpq5",
    );
    let locked = rust("[dependencies]\nrocket = '0.5'").with("Cargo.lock", "name = \"rocket\"");
    assert_lacks(&locked.dockerfile(), "apt-get");
    // `--package rocket` would be ambiguous, since a dependency has the same name.
    assert_lacks(&locked.dockerfile(), "--package");
    assert_declined(
        rust("[dependencies]\nyew = '0.21'"),
        "a build tool of its own",
    );
    assert_declined(
        rust("[dependencies]\nlib = {path = '../lib'}"),
        "outside the directory",
    );
    assert_declined(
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
    assert_declined(go("//go:embed all:web/dist/*\n"), "embeds web/dist");
    assert_last_stage_has(
        go("//go:embed web/*.html\n").with("web/a.html", ""),
        "distroless",
    );
    assert_last_stage_has(
        go("exec.Command(\"git\", a)"),
        "--no-install-recommends git",
    );
    assert_has(&go("").dockerfile(), "-mod=mod");
    assert_declined(
        go("").with("go.mod", "module a\nreplace b => ../b"),
        "outside the directory",
    );
}

#[test]
fn a_manifest_that_its_installer_cannot_read_is_named() {
    let express = App::express().with("package.json", utf16(EXPRESS));
    assert_eq!(express.analysis().app_type, AppType::Express);
    assert_declined(express, "package.json is in UTF-16");
    assert_declined(
        App::express().with("package-lock.json", utf16("{}")),
        "package-lock.json is in UTF-16",
    );
    assert_declined(
        rust("").with("Cargo.toml", utf16("[package]\nname = 'a'")),
        "Cargo.toml is in UTF-16",
    );
    let project =
        App::new(&[("app.py", FLASK)]).with("pyproject.toml", utf16("[project]\nname = 'a'"));
    assert_declined(project, "pyproject.toml is in UTF-16");
    assert_declined(
        App::new(&[("go.mod", "\u{feff}module a"), ("main.go", GO_MAIN)]),
        "BOM",
    );
    let marked = App::express().with("package.json", format!("\u{feff}{EXPRESS}\r\n"));
    assert_eq!(marked.dockerfile(), App::express().dockerfile());
}
