//! Analysis and Dockerfiles, from folders alone. No engine is needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dtool::app::{self, Analysis, AppType, Options};
use tempfile::TempDir;

const FLASK: &str = "from flask import Flask\napp = Flask(__name__)\n";
const EXPRESS: &str = r#"{"main": "server.js", "dependencies": {"express": "5"}}"#;
const MANAGE: &str =
    "import django\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'test.settings')\n";
const GO_MAIN: &str = "package main\nfunc main() {}\n";

struct App {
    root: PathBuf,
    _guard: TempDir,
}

impl App {
    fn new(files: &[(&str, &str)]) -> Self {
        let guard = TempDir::new().unwrap();
        let root = guard.path().canonicalize().unwrap();
        let empty = Self {
            root,
            _guard: guard,
        };
        files
            .iter()
            .fold(empty, |app, (name, text)| app.with(name, text))
    }

    fn flask() -> Self {
        Self::new(&[("requirements.txt", "flask\n"), ("app.py", FLASK)])
    }

    fn express() -> Self {
        Self::new(&[("package.json", EXPRESS), ("server.js", "")])
    }

    fn django() -> Self {
        Self::new(&[
            ("requirements.txt", "Django\n"),
            ("manage.py", MANAGE),
            ("test/wsgi.py", MANAGE),
        ])
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn member(&self, folder: &str) -> Analysis {
        app::analyze(&self.root.join(folder), &self.root, None).unwrap()
    }

    fn analysis(&self) -> Analysis {
        app::analyze(&self.root, &self.root, None).unwrap()
    }

    fn dockerfile(&self) -> String {
        dockerfile(&self.analysis())
    }

    fn refusal(&self) -> String {
        let outcome = app::analyze(&self.root, &self.root, None)
            .and_then(|analysis| app::recipe(&analysis, &Options::default()));
        outcome.unwrap_err().to_string()
    }
}

fn dockerfile(analysis: &Analysis) -> String {
    app::recipe(analysis, &Options::default())
        .unwrap()
        .dockerfile
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

fn utf16(text: &str) -> Vec<u8> {
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_example_matches_its_snapshot() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/apps");
    for entry in fs::read_dir(examples).unwrap() {
        let root = entry.unwrap().path().canonicalize().unwrap();
        let name = root.file_name().unwrap().to_str().unwrap();
        let folder = if name == "pnpm" {
            root.join("apps/api")
        } else {
            root.clone()
        };
        let analysis = app::analyze(&folder, &root, None).unwrap();
        let json = serde_json::to_string(&analysis).unwrap();
        insta::assert_snapshot!(name, format!("{json}\n\n{}", dockerfile(&analysis)));
    }
}

mod python {
    use super::*;

    #[test]
    fn an_old_flask_gets_a_werkzeug_that_it_can_import() {
        let app = App::new(&[("requirements.txt", "flask==2.0.0"), ("app.py", "")]);
        assert_eq!(
            app.analysis().to_string(),
            "flask\nentry app.py\ndependencies requirements.txt\nport 5000"
        );
        assert_has(&app.dockerfile(), "'werkzeug<3'");
        let pinned = app.with("requirements.txt", "flask==2.0.0\nWerkzeug==2.0.3");
        assert_lacks(&pinned.dockerfile(), "werkzeug");
    }

    #[test]
    fn requirements_read_the_same_however_they_were_saved() {
        let text = "# web\r\nFlask[async] >= 3 ; python_version > '3'\r\nGunicorn==23.0.0 \\\r\n --hash=sha256:00\r\n";
        let plain = App::flask()
            .with("requirements.txt", "flask\ngunicorn")
            .dockerfile();
        for bytes in [text.into(), format!("\u{feff}{text}").into(), utf16(text)] {
            let app = App::new(&[("app.py", "")]).with("requirements.txt", bytes);
            assert_eq!(app.dockerfile(), plain);
        }
    }

    #[test]
    fn a_manifest_in_another_letter_case_is_copied_by_its_real_name() {
        let pip = App::new(&[("Requirements.TXT", "flask"), ("app.py", FLASK)]);
        assert_has(&pip.dockerfile(), "-r Requirements.TXT");
        let npm = App::new(&[("Package.json", EXPRESS), ("server.js", "")]);
        assert_has(&npm.dockerfile(), "COPY Package.json package.json");
    }

    #[test]
    fn a_comment_or_a_longer_name_is_not_the_framework() {
        let app = App::new(&[
            ("requirements.txt", "# flask\npytest-django\nfastapi-utils"),
            ("main.py", ""),
        ]);
        assert_eq!(app.analysis().app_type, AppType::Python);
        assert_eq!(app.analysis().port, None);
    }

    #[test]
    fn included_requirements_are_read_and_copied() {
        let app = App::new(&[
            ("requirements.txt", "-r requirements/web.txt\n-c pins.txt"),
            ("requirements/web.txt", "flask\n-r ../requirements.txt"),
            ("pins.txt", "gunicorn==23.0.0"),
            ("app.py", ""),
        ]);
        let text = app.dockerfile();
        assert_has(
            &text,
            "COPY requirements.txt pins.txt ./\nCOPY requirements/web.txt requirements/\n",
        );
        assert_has(&text, "'gunicorn>=");
    }

    #[test]
    fn a_local_requirement_brings_the_source_first() {
        let app = App::flask().with("requirements.txt", "flask\n-e ./libs/shared");
        assert_has(&app.dockerfile(), "COPY . .\nRUN pip install");
    }

    #[test]
    fn each_lockfile_is_installed_from() {
        let project = "[project]\nname = 'a'\ndependencies = ['flask']";
        for (manifest, text, lockfile, step) in [
            (
                "pyproject.toml",
                project,
                "uv.lock",
                "uv sync --active --frozen",
            ),
            ("pyproject.toml", project, "poetry.lock", "poetry export"),
            (
                "Pipfile",
                "[packages]\nflask = '*'",
                "Pipfile.lock",
                "RUN pipenv requirements",
            ),
        ] {
            let text = App::flask()
                .with(manifest, text)
                .with(lockfile, "")
                .dockerfile();
            assert_has(&text, &format!("COPY {manifest} {lockfile} ./"));
            assert_has(&text, step);
        }
    }

    #[test]
    fn a_uv_workspace_member_builds_from_the_root() {
        let app = App::new(&[
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['api']"),
            ("uv.lock", ""),
            (
                "api/pyproject.toml",
                "[project]\nname = 'api'\ndependencies = ['flask']",
            ),
            ("api/app.py", FLASK),
        ]);
        assert_eq!(app.member("api").context, app.root);
        assert_has(&dockerfile(&app.member("api")), "--package api");
    }

    #[test]
    fn the_runtime_version_is_honoured() {
        for (range, tag) in [
            (">=3.9", "3.12"),
            (">=3.13", "3.13"),
            (">=3.8,<3.11", "3.10"),
            ("~=3.10", "3.12"),
            ("~=3.10.2", "3.10"),
            ("==3.11.*", "3.11"),
            ("^3.13", "3.13"),
            (">=3.11,!=3.12.*", "3.13"),
        ] {
            let app = App::flask().with(
                "pyproject.toml",
                format!("[project]\nrequires-python = '{range}'"),
            );
            assert_has(&app.dockerfile(), &format!("FROM python:{tag}-slim"));
        }
        for (file, text) in [
            ("runtime.txt", "python-3.11.9"),
            (".python-version", "3.11.9\r\n"),
            (".tool-versions", "python 3.11.9"),
        ] {
            assert_has(
                &App::flask().with(file, text).dockerfile(),
                "python:3.11.9-slim",
            );
        }
    }

    #[test]
    fn an_old_frozen_list_gets_a_python_that_its_pins_have_wheels_for() {
        let pins: String = (0..9).map(|number| format!("p{number}==1.0\n")).collect();
        let app = App::flask().with("requirements.txt", format!("{pins}Flask==2.3.2"));
        assert_has(&app.dockerfile(), "FROM python:3.11-slim");
    }

    #[test]
    fn a_package_json_for_css_does_not_make_a_node_app() {
        let package = r#"{"scripts": {"build": "tailwindcss -o static/a.css", "start": "tailwindcss --watch"}}"#;
        let app = App::django().with("package.json", package);
        assert_eq!(app.analysis().app_type, AppType::Django);
        assert_has(
            &app.dockerfile(),
            "RUN npm run build && rm -rf node_modules",
        );
        assert_has(&app.dockerfile(), r#""test.wsgi:application"]"#);
    }

    #[test]
    fn django_settings_that_need_variables_are_not_loaded_in_the_build() {
        let settings = "SECRET_KEY = os.environ['KEY']\nSTATIC_ROOT = 's'\nALLOWED_HOSTS = os.getenv('HOSTS').split(' ')";
        let analysis = App::django().with("test/settings.py", settings).analysis();
        let recipe = app::recipe(&analysis, &Options::default()).unwrap();
        assert_has(
            &recipe.dockerfile,
            r#"CMD ["sh", "-c", "python manage.py collectstatic"#,
        );
        assert_eq!(recipe.env, [("HOSTS".into(), "localhost 127.0.0.1".into())]);
        assert_has(&analysis.to_string(), "the settings read KEY");
    }

    #[test]
    fn an_app_in_a_subfolder_is_imported_as_its_own_imports_expect() {
        for (import, target, has_own_root) in [
            ("import models", "\"views:app\"", true),
            ("from web import models", "\"web.views:app\"", false),
            ("from . import models", "\"web.views:app\"", false),
        ] {
            let text = App::new(&[("requirements.txt", "flask"), ("web/models.py", "")])
                .with("web/views.py", format!("{import}\n{FLASK}"))
                .dockerfile();
            assert_has(&text, target);
            assert_eq!(
                text.contains("PYTHONPATH=/app/web"),
                has_own_root,
                "{import}"
            );
        }
    }

    #[test]
    fn a_launcher_comes_before_the_factory_that_it_calls() {
        let factory = "def make():\n    api = FastAPI()\n    return api\n";
        let app = App::new(&[
            ("requirements.txt", "fastapi"),
            ("shop/__init__.py", factory),
            ("tests/app.py", FLASK),
        ]);
        assert_has(&app.dockerfile(), r#""--factory", "shop:make"]"#);
        let app = app.with("serve.py", "from shop import make\nsite = make()");
        assert_has(&app.dockerfile(), r#""serve:site"]"#);
    }

    #[test]
    fn a_procfile_keeps_its_options_but_not_a_development_server() {
        for (line, command) in [
            (
                "gunicorn -b localhost:9 -w 3 app:app",
                r#"["gunicorn", "--bind", "0.0.0.0:5000", "-w", "3", "app:app"]"#,
            ),
            (
                "flask db upgrade && gunicorn app:app",
                r#"["sh", "-c", "flask db upgrade && gunicorn app:app"]"#,
            ),
            ("python app.py", r#"["gunicorn", "#),
            ("flask run", r#"["gunicorn", "#),
        ] {
            let app = App::flask().with("Procfile", format!("worker: x\r\nweb: {line}\r\n"));
            assert_has(&app.dockerfile(), &format!("CMD {command}"));
        }
    }

    #[test]
    fn a_compiler_stays_in_the_build_stage() {
        let text = App::flask()
            .with("requirements.txt", "flask\npsycopg2")
            .dockerfile();
        let (build, run) = text.rsplit_once("FROM ").unwrap();
        assert_has(build, "build-essential libpq-dev");
        assert_has(run, "libpq5");
        assert_lacks(run, "build-essential");
    }
}

mod node {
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
        let built = express_with(r#""scripts": {"build": "tsc", "start": "node dist/a.js"}"#);
        assert_has(&built.dockerfile(), "npm prune --omit=dev");
        let direct =
            express_with(r#""scripts": {"start": "tsx a.ts"}, "devDependencies": {"tsx": "4"}"#);
        assert_lacks(&direct.dockerfile(), "--omit=dev");
    }

    #[test]
    fn a_front_end_is_served_from_where_its_bundler_writes() {
        let angular =
            r#"{"projects": {"a": {"architect": {"build": {"builder": "b:application"}}}}}"#;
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
            assert_has(&app.dockerfile(), copied);
        }
    }
}

mod compiled {
    use super::*;

    #[test]
    fn go_builds_the_command_that_listens() {
        let app = App::new(&[
            ("go.mod", "module a\ngo 1.40.1\n"),
            ("cmd/admin/main.go", GO_MAIN),
        ])
        .with(
            "cmd/shop/main.go",
            format!("{GO_MAIN}http.ListenAndServe(address, nil)"),
        );
        assert_has(&app.dockerfile(), "FROM golang:1.40 ");
        assert_has(&app.dockerfile(), " ./cmd/shop\n");
    }

    #[test]
    fn cgo_gets_a_c_library_to_run_on() {
        let app = App::new(&[
            (
                "go.mod",
                "module a\nrequire github.com/mattn/go-sqlite3 v1.0.0",
            ),
            ("main.go", GO_MAIN),
        ]);
        assert_has(&app.dockerfile(), "CGO_ENABLED=1");
        assert_has(&app.dockerfile(), "FROM debian:");
    }

    #[test]
    fn a_cargo_workspace_member_builds_from_the_root() {
        let app = App::new(&[
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
            ("Cargo.lock", ""),
            (
                "crates/api/Cargo.toml",
                "[package]\nname = 'api'\n[dependencies]\nrocket = '0.5'",
            ),
            ("crates/api/src/bin/serve.rs", ""),
        ]);
        let text = dockerfile(&app.member("crates/api"));
        assert_has(&text, "--locked --package api --bin serve");
        assert_has(&text, "ROCKET_ADDRESS=0.0.0.0");
        assert_has(&app.analysis().to_string(), "try the subfolder crates/api");
    }
}

mod ports {
    use super::*;

    #[test]
    fn the_apps_own_port_is_found() {
        for code in [
            "app.run(debug=True,\n  port=5050)",
            "app.run(port=int(os.environ.get('WEB', '5050')))",
            "port = int(os.getenv('PORT', 5050))",
            "db = connect(port=5432)\n# app.run(port=1234)\napp.run('0.0.0.0', 5050)",
        ] {
            let app = App::flask().with("app.py", format!("{FLASK}{code}"));
            assert_eq!(app.analysis().port, Some(5050), "{code}");
        }
        for code in [
            "app.listen(5050, () => console.log('up'))",
            "const port = Number(process.env.PORT ?? '5050');",
            "const db = {\n  port: 5432,\n};\nconst PORT = 5050;\napp.listen(PORT, () => { open({port: 99}) })",
            "server.listen({ host, port: 5050 })",
        ] {
            let app = App::express().with("server.js", code);
            assert_eq!(app.analysis().port, Some(5050), "{code}");
        }
        let code = "port := os.Getenv(\"PORT\")\nif port == \"\" {\n\tport = \"5050\"\n}";
        let go = App::new(&[("go.mod", "module a")]).with("main.go", format!("{GO_MAIN}{code}"));
        assert_eq!(go.analysis().port, Some(5050));
    }

    #[test]
    fn the_argument_moves_the_server_or_says_why_it_cannot() {
        let flask = App::flask().with("app.py", format!("{FLASK}app.run(port=5050)"));
        let analysis = app::analyze(&flask.root, &flask.root, Some(9000)).unwrap();
        assert_has(&dockerfile(&analysis), "0.0.0.0:9000");
        assert!(analysis.notes.is_empty());
        let fixed = App::express().with("server.js", "app.listen(5050)");
        let analysis = app::analyze(&fixed.root, &fixed.root, Some(9000)).unwrap();
        assert_has(&analysis.to_string(), "server.js always listens on 5050");
    }

    #[test]
    fn only_the_final_stages_tcp_port_is_exposed() {
        for (text, port) in [
            ("FROM a\r\nexpose 53/udp \\\r\n 81/tcp 82\r\n", Some(81)),
            ("FROM a AS b\nEXPOSE 1\nFROM c\n# EXPOSE 2", None),
            (
                "FROM a AS Base\nEXPOSE 81\nFROM --platform=x base",
                Some(81),
            ),
            (
                "ARG P=81\nFROM a\nARG P\nENV PORT=$P\nEXPOSE ${PORT}",
                Some(81),
            ),
            ("FROM a\nEXPOSE ${PORT:-81}", Some(81)),
            ("FROM a\nEXPOSE 0 70000 $UNSET", None),
        ] {
            assert_eq!(app::exposed_port(text), port, "{text}");
        }
    }

    #[test]
    fn an_existing_dockerfile_gives_the_port_and_outlives_a_broken_manifest() {
        let app = App::new(&[
            ("package.json", "{"),
            ("Dockerfile", "FROM a\nCMD [\"a\", \"--port\", \"81\"]"),
        ]);
        let analysis = app.analysis();
        assert_eq!(
            analysis.existing_dockerfile,
            Some(app.root.join("Dockerfile"))
        );
        assert_eq!(
            (analysis.app_type, analysis.port),
            (AppType::Unknown, Some(81))
        );
    }
}

mod guards {
    use super::*;

    fn with_options(
        app: &App,
        base_image: Option<&str>,
        copyright: Option<&str>,
    ) -> Result<String, app::Error> {
        let options = Options {
            base_image: base_image.map(Into::into),
            copyright: copyright.map(Into::into),
        };
        Ok(app::recipe(&app.analysis(), &options)?.dockerfile)
    }

    #[test]
    fn an_unknown_app_says_what_was_looked_for() {
        let app = App::new(&[("notes.txt", "")]);
        assert_has(
            &app.analysis().to_string(),
            "unknown\nlooked for requirements.txt",
        );
        assert_has(&app.refusal(), "go.mod");
    }

    #[test]
    fn a_bad_manifest_is_named_with_its_cause() {
        let huge = "#".repeat(2 << 20);
        for (file, text, cause) in [
            ("package.json", "{\n\"a\": }", "line 2"),
            ("package.json", "[]", "expected a map"),
            (
                "package.json",
                r#"{"packageManager": "pnpm@1\nRUN a"}"#,
                "packageManager",
            ),
            (
                "package.json",
                r#"{"engines": {"node": ">30 <4"}}"#,
                "no release",
            ),
            ("pyproject.toml", "[project]\nname = ", "line 2"),
            (
                "pyproject.toml",
                "[project]\ndependencies = 'flask'",
                "not a list",
            ),
            (
                "requirements.txt",
                "-r ../other.txt",
                "not in the app's folder",
            ),
            ("requirements.txt", "f\0l\0", "not text"),
            ("requirements.txt", &huge, "1 MiB"),
            ("go.mod", "go 1.22", "no module"),
            ("Cargo.toml", "", "no package"),
        ] {
            let refusal = App::new(&[(file, text)]).refusal();
            assert_has(&refusal, &format!("{file}: "));
            assert_has(&refusal, cause);
        }
    }

    #[test]
    fn a_huge_folder_is_refused_quickly() {
        let app = App::flask();
        for number in 0..50_000 {
            fs::File::create(app.root.join(number.to_string())).unwrap();
        }
        let started = Instant::now();
        assert_has(&app.refusal(), "over 50000 files");
        assert!(started.elapsed() < Duration::from_secs(20));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_out_of_the_boundary_is_not_followed() {
        use std::os::unix::fs::symlink;
        let (outside, app) = (App::flask(), App::new(&[]));
        symlink(outside.root.join("app.py"), app.root.join("app.py")).unwrap();
        symlink(&outside.root, app.root.join("src")).unwrap();
        assert_ne!(app.analysis().app_type, AppType::Flask);
        symlink(
            outside.root.join("requirements.txt"),
            app.root.join("requirements.txt"),
        )
        .unwrap();
        assert_has(&app.refusal(), "leaves the allowed folder");
    }

    #[test]
    fn a_copyright_stays_a_comment() {
        let text = with_options(&App::flask(), None, Some("syntax=a/b\nRUN a\rRUN b")).unwrap();
        assert!(
            text.starts_with("#\n# syntax=a/b\n# RUN a\n# RUN b\n\nFROM "),
            "{text}"
        );
    }

    #[test]
    fn a_base_image_replaces_the_stage_that_it_fits() {
        let go = App::new(&[("go.mod", "module a"), ("main.go", GO_MAIN)]);
        assert_has(
            &with_options(&go, Some("golang:1.25"), None).unwrap(),
            "FROM golang:1.25 AS build",
        );
        assert_has(
            &with_options(&go, Some("alpine:3"), None).unwrap(),
            "\nFROM alpine:3\n",
        );
        assert_has(
            &with_options(&App::flask(), Some("python:3-alpine"), None).unwrap(),
            "RUN adduser -D",
        );
        for image in ["a\nRUN b", "a AS b", "--platform=a", "$A", ""] {
            assert!(with_options(&go, Some(image), None).is_err(), "{image}");
        }
    }

    #[test]
    fn a_script_stays_one_argument() {
        let manifest = serde_json::json!({"scripts": {"start": "node a.js \"]\nRUN b"}});
        let text = App::new(&[("package.json", &manifest.to_string())]).dockerfile();
        assert!(
            text.ends_with("CMD [\"sh\", \"-c\", \"node a.js \\\"]\\nRUN b\"]\n"),
            "{text}"
        );
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_name_is_quoted_or_refused() {
        let in_folder = |name: &str| {
            App::new(&[(
                "package.json",
                r#"{"workspaces": ["*"], "scripts": {"start": "a"}}"#,
            )])
            .with(&format!("{name}/package.json"), "{}")
        };
        assert_has(
            &in_folder("my lib").dockerfile(),
            r#"COPY ["my lib/package.json", "my lib/"]"#,
        );
        for name in ["a\nRUN b", "$HOME", "a\"b", "a\\"] {
            assert_has(
                &in_folder(name).refusal(),
                "cannot be written in a Dockerfile",
            );
        }
    }

    #[test]
    fn secrets_are_ignored_after_the_users_own_rules() {
        let own = "**/.env\n*\n!src";
        let text = app::dockerignore(&App::flask().with(".dockerignore", own).analysis());
        let added = text.strip_prefix(own).unwrap();
        for rule in ["\n**/.env\n", "\n**/.git\n", "\n**/*.pem\n"] {
            assert_has(added, rule);
        }
        let again = App::flask().with(".dockerignore", &text);
        assert_eq!(app::dockerignore(&again.analysis()), text);
    }

    #[test]
    fn an_npmrc_is_copied_unless_it_holds_a_token() {
        let plain = App::express().with(".npmrc", "legacy-peer-deps=true\n_authToken=${TOKEN}");
        assert_has(&plain.dockerfile(), ".npmrc");
        let secret = App::express().with(".npmrc", "//registry.example/:_authToken=abc");
        assert_lacks(&secret.dockerfile(), ".npmrc");
        assert_has(&app::dockerignore(&secret.analysis()), "**/.npmrc");
    }
}
