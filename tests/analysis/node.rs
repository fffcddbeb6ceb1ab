//! Dockerfiles for Node apps.

use super::*;

fn express_with(fields: &str) -> App {
    App::express().with(
        "package.json",
        EXPRESS.replacen('{', &format!("{{{fields},"), 1),
    )
}

fn workspace() -> App {
    App::new(&[
        (
            "package.json",
            r#"{"workspaces": ["apps/*", "lib"], "engines": {"node": "20.x"}}"#,
        ),
        ("package-lock.json", "{}"),
        (
            "lib/package.json",
            r#"{"name": "lib", "scripts": {"build": "tsc"}}"#,
        ),
        (
            "apps/api/package.json",
            r#"{"dependencies": {"express": "5", "lib": "*"}}"#,
        ),
        ("apps/api/index.js", ""),
    ])
}

#[test]
fn the_manager_comes_from_the_field_or_the_lockfile() {
    let declared = express_with(r#""packageManager": "pnpm@10""#).with("package-lock.json", "");
    assert_has(&declared.dockerfile(), "--global pnpm@10\n");
    assert_lacks(&declared.dockerfile(), "package-lock.json");
    for (lockfile, text, manager, step) in [
        ("package-lock.json", "", "npm", "npm ci --omit=dev"),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '6.0'",
            "pnpm@8",
            "pnpm install --frozen-lockfile",
        ),
        ("yarn.lock", "", "yarn@1", "yarn install --frozen-lockfile"),
        (
            "yarn.lock",
            "__metadata:",
            "cli-dist@4",
            "yarn install --immutable",
        ),
    ] {
        let text = App::express().with(lockfile, text).dockerfile();
        assert_has(&text, manager);
        assert_has(&text, step);
    }
}

#[test]
fn engines_are_honoured() {
    for (range, tag) in [
        (">=18", "24"),
        ("20.x", "20"),
        ("^18.17.0 || ^20.3", "20"),
        (">= 18 < 22", "20"),
        ("18 - 22", "22"),
        ("22.11.0", "22.11.0"),
        ("23", "23"),
        ("*", "24"),
    ] {
        let app = express_with(&format!(r#""engines": {{"node": "{range}"}}"#));
        assert_has(&app.dockerfile(), &format!("FROM node:{tag}-slim"));
    }
    assert_has(
        &App::express().with(".nvmrc", "v22\n").dockerfile(),
        "node:22-slim",
    );
}

#[test]
fn a_workspace_member_builds_from_the_root_with_its_libraries() {
    let app = workspace();
    let analysis = app.member("apps/api");
    assert_eq!(analysis.context, app.root);
    let text = dockerfile(&analysis);
    for part in [
        "node:20-slim",
        "RUN npm ci\n",
        "RUN cd lib && npm run build",
        "WORKDIR /app/apps/api",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn a_members_dockerfile_keeps_the_context_that_it_was_written_for() {
    let generated = dockerfile(&workspace().member("apps/api"));
    for (text, context) in [
        (generated.as_str(), ""),
        ("FROM a\nCOPY ./apps/api .", ""),
        ("FROM a\nCOPY . .", "apps/api"),
    ] {
        let app = workspace().with("apps/api/Dockerfile", text);
        assert_eq!(
            app.member("apps/api").context,
            app.root.join(context),
            "{text}"
        );
    }
}

#[test]
fn a_workspace_above_the_boundary_is_not_read() {
    let app = workspace();
    let member = app.root.join("apps/api");
    assert_eq!(
        app::analyze(&member, &member, None).unwrap().context,
        member
    );
}

#[test]
fn start_scripts_run_without_npm_or_a_watcher() {
    for (script, command) in [
        ("node ./bin/www", r#"["node", "./bin/www"]"#),
        ("nodemon server.js", r#"["node", "server.js"]"#),
        (
            "PORT=4000 node --env-file=.env server.js",
            r#"["node", "server.js"]"#,
        ),
        (
            "node a.js && node server.js",
            r#"["sh", "-c", "node a.js && node server.js"]"#,
        ),
    ] {
        let app = express_with(&format!(r#""scripts": {{"start": "{script}"}}"#));
        assert_has(&app.dockerfile(), &format!("CMD {command}"));
    }
}

#[test]
fn development_packages_stay_only_if_the_start_needs_them() {
    let built = express_with(
        r#""scripts": {"build": "tsc", "start": "node dist/a.js"}, "devDependencies": {"typescript": "5"}"#,
    );
    assert_has(&built.dockerfile(), "npm prune --omit=dev");
    let direct =
        express_with(r#""scripts": {"start": "tsx a.ts"}, "devDependencies": {"tsx": "4"}"#)
            .with("a.ts", "");
    assert_lacks(&direct.dockerfile(), "--omit=dev");
}

#[test]
fn a_front_end_is_served_from_where_its_bundler_writes() {
    let angular = r#"{"projects": {"a": {"architect": {"build": {"builder": "b:application"}}}}}"#;
    for (package, start, file, text, copied) in [
        (
            "react-scripts",
            "react-scripts start",
            "a",
            "",
            "/app/build /srv/www\n",
        ),
        (
            "vite",
            "vite",
            "vite.config.ts",
            "{build: {outDir: 'www'}}",
            "/app/www /srv/www\n",
        ),
        (
            "vite",
            "vite preview",
            "vite.config.js",
            "{base: '/shop/'}",
            "/app/dist /srv/www/shop\n",
        ),
        (
            "@angular/cli",
            "ng serve",
            "angular.json",
            angular,
            "/app/dist/a/browser /srv/www\n",
        ),
        (
            "next",
            "next start",
            "next.config.js",
            "{output: 'export'}",
            "/app/out /srv/www\n",
        ),
    ] {
        let manifest = serde_json::json!({"dependencies": {package: "9"}, "scripts": {"build": "b", "start": start}});
        let app = App::new(&[("package.json", &manifest.to_string()), (file, text)]);
        let pages = ["index.html", "public/index.html", "app/page.js"];
        let app = pages.iter().fold(app, |app, page| app.with(page, ""));
        assert_has(&app.dockerfile(), copied);
    }
}
