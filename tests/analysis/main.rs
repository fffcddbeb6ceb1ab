//! Tests of app analysis and Dockerfile generation. They read directories and need no engine.

mod compiled;
mod evidence;
mod guards;
mod node;
mod ports;
mod python;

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

    fn member(&self, directory: &str) -> Analysis {
        app::analyze(&self.root.join(directory), &self.root, None).unwrap()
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
    let mut units = vec![0xfeff];
    units.extend(text.encode_utf16());
    units.into_iter().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_example_matches_its_snapshot() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/apps");
    for entry in fs::read_dir(examples).unwrap() {
        let root = entry.unwrap().path().canonicalize().unwrap();
        let name = root.file_name().unwrap().to_str().unwrap();
        let directory = if name == "pnpm" {
            root.join("apps/api")
        } else {
            root.clone()
        };
        let analysis = app::analyze(&directory, &root, None).unwrap();
        let json = serde_json::to_string(&analysis).unwrap();
        insta::with_settings!({snapshot_path => "../snapshots"}, {
            insta::assert_snapshot!(name, format!("{json}\n\n{}", dockerfile(&analysis)));
        });
    }
}
