//! Dockerfiles for Python apps.

use super::*;

#[test]
fn an_old_flask_gets_a_werkzeug_that_it_can_import() {
    let app = App::new(&[("requirements.txt", "flask==2.0.0"), ("app.py", FLASK)]);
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
        let app = App::new(&[("app.py", FLASK)]).with("requirements.txt", bytes);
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
        ("app.py", FLASK),
    ]);
    let text = app.dockerfile();
    assert_has(
        &text,
        "COPY requirements.txt pins.txt ./\nCOPY requirements/web.txt requirements/\n",
    );
    assert_has(&text, "'gunicorn>=");
}

#[test]
fn a_local_requirement_copies_the_source_before_the_install() {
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
    let package =
        r#"{"scripts": {"build": "tailwindcss -o static/a.css", "start": "tailwindcss --watch"}}"#;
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
fn an_app_in_a_subdirectory_is_imported_as_its_own_imports_expect() {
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
