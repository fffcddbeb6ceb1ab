//! Chooses the Python version of an app. Without a pin, old dependencies can hold it below the default.

use super::manifest::{Manifest, PythonRange};
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::version::PYTHON;
use crate::dockerize::app::{Error, version};

/// The Python versions that the columns of [`FIRST_WHEELS`] stand for.
const WHEEL_PYTHONS: [&str; 3] = ["3.10", "3.11", "3.12"];

/// Compiled packages, each with its first release that has wheels for each of those versions.
const FIRST_WHEELS: [(&str, [&str; 3]); 7] = [
    ("numpy", ["1.21.2", "1.23.2", "1.26"]),
    ("pandas", ["1.3.3", "1.5", "2.1.1"]),
    ("scipy", ["1.7.2", "1.9.2", "1.11.2"]),
    ("scikit-learn", ["1.0.2", "1.1.3", "1.3.1"]),
    ("matplotlib", ["3.5", "3.6", "3.7.3"]),
    ("pillow", ["8.3.2", "9.2", "10"]),
    ("psycopg2-binary", ["2.9.1", "2.9.5", "2.9.9"]),
];

/// This many exact pins suggest the output of `pip freeze`.
const MIN_FROZEN_PINS: usize = 8;

/// Returns the image tag. Fails if no release matches the range that the manifest asks for.
pub fn choose(app: &AppDir, manifest: &Manifest) -> Result<String, Error> {
    if let Some(pinned) = PYTHON.pinned_tag(app)? {
        return Ok(pinned);
    }
    let PythonRange { file, range } = &manifest.python_range;
    if let Some(too_new) = first_unsupported_python(manifest)
        && let Some(older) = PYTHON.choose_tag(&format!("{range} <{too_new}"))
    {
        return Ok(older);
    }
    PYTHON.require_tag(app, file, range)
}

/// The oldest Python that is too new for the app's pinned dependencies.
fn first_unsupported_python(manifest: &Manifest) -> Option<&'static str> {
    for (column, python) in WHEEL_PYTHONS.into_iter().enumerate() {
        let lacks_wheel = FIRST_WHEELS.iter().any(|(package, first_releases)| {
            is_pinned_before(manifest, package, first_releases[column])
        });
        if lacks_wheel {
            return Some(python);
        }
    }
    predates_python_3_12(manifest).then_some("3.12")
}

/// Whether the package is pinned with `==` to a release that is older than `release`.
fn is_pinned_before(manifest: &Manifest, package: &str, release: &str) -> bool {
    let exact_pin = pattern!(r"==\s*(\d+\.\d+(?:\.\d+)?)\s*(?:$|[;\s])");
    let pin = manifest
        .specifier(package)
        .and_then(|specifier| exact_pin.first_capture(specifier));
    pin.is_some_and(|pin| version::parse(pin) < version::parse(release))
}

fn predates_python_3_12(manifest: &Manifest) -> bool {
    let is_before = |package, release: &[u32]| {
        manifest
            .pinned_release(package)
            .is_some_and(|pinned| *pinned < *release)
    };
    // These import distutils and other modules that Python 3.12 dropped.
    let cannot_run = is_before("django", &[4]) || is_before("flask", &[2]);
    // A list that was frozen with these tends to pin releases that have no wheel for 3.12.
    let has_dated_framework =
        is_before("django", &[5]) || is_before("flask", &[3, 1]) || is_before("fastapi", &[0, 110]);
    let exact_pins = manifest
        .requirements()
        .filter(|requirement| requirement.specifier.contains("=="));
    cannot_run || (has_dated_framework && exact_pins.count() >= MIN_FROZEN_PINS)
}
