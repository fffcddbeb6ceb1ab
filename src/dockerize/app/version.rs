//! Chooses the image tag of a language runtime from a pinned version or a version range.
//!
//! A *release line* is a version such as Python 3.12 or Node 22, whose tag follows its newest release.

use std::cmp::Ordering;

use super::Error;
use super::app_dir::AppDir;

/// How many of the versions that a range mentions are tried as release lines.
const MAX_MENTIONED_VERSIONS: usize = 8;

/// The numbers of a version, most significant first.
pub type Version = Vec<u32>;

pub struct Runtime {
    /// In order of preference. The first is the default.
    release_lines: &'static [&'static str],
    /// How many numbers name a release line.
    precision: usize,
    /// The runtime's name in asdf's `.tool-versions`.
    asdf_name: &'static str,
    /// The runtime's name in `mise.toml`.
    mise_name: &'static str,
    /// Files that hold nothing but this runtime's version.
    version_files: [&'static str; 2],
}

pub const PYTHON: Runtime = Runtime {
    release_lines: &[
        "3.12", "3.13", "3.14", "3.15", "3.11", "3.10", "3.9", "3.8", "3.7",
    ],
    precision: 2,
    asdf_name: "python",
    mise_name: "python",
    version_files: [".python-version", "runtime.txt"],
};

pub const NODE: Runtime = Runtime {
    release_lines: &["24", "22", "26", "20", "18", "16", "14", "12", "10"],
    precision: 1,
    asdf_name: "nodejs",
    mise_name: "node",
    version_files: [".nvmrc", ".node-version"],
};

impl Runtime {
    /// The tag for an npm, PEP 440 or Poetry range, or `None` if no release matches.
    /// An empty range gives the default.
    pub fn choose_tag(&self, range: &str) -> Option<String> {
        let exact_release = pattern!(r"^\s*=*\s*v?(\d{1,3}\.\d{1,3}\.\d{1,3})\s*$");
        if let Some(release) = exact_release.first_capture(range) {
            return Some(release.to_owned());
        }
        let hyphen_range = pattern!(r"([\d.]+) - ([\d.]+)");
        let range = hyphen_range.replace(range, ">=$1 <=$2");

        // A range may ask for a release line that is not among the known ones.
        let mentioned_lines = pattern!(r"(\d{1,3}(?:\.\d{1,3})*)")
            .all_captures(&range)
            .take(MAX_MENTIONED_VERSIONS)
            .map(parse)
            .filter_map(|version| version.get(..self.precision).map(<[u32]>::to_vec));
        let known_lines = self.release_lines.iter().map(|line| parse(line));
        let chosen = known_lines
            .chain(mentioned_lines)
            .find(|line| range.split("||").any(|part| satisfies_all(line, part)))?;
        Some(to_tag(&chosen))
    }

    /// The tag for a range that `file` asks for. Fails if no release matches.
    pub fn require_tag(&self, app: &AppDir, file: &str, range: &str) -> Result<String, Error> {
        self.choose_tag(range).ok_or_else(|| {
            app.file_error(file, format!("no release matches the version {range:.40?}"))
        })
    }

    /// The tag that a version manager's file pins. An alias such as `lts/*` pins nothing.
    pub fn pinned_tag(&self, app: &AppDir) -> Result<Option<String>, Error> {
        let mut pins = Vec::new();
        for file in self.version_files {
            pins.extend(app.read(file)?);
        }
        let tool_versions = app.read(".tool-versions")?.unwrap_or_default();
        for line in tool_versions.lines() {
            if let Some(pin) = line.strip_prefix(self.asdf_name) {
                pins.push(pin.to_owned());
            }
        }
        for file in ["mise.toml", ".mise.toml"] {
            if let Ok(Some(mise)) = app.read_toml(file)
                && let Some(pin) = mise.string(&["tools", self.mise_name])
            {
                pins.push(pin.to_owned());
            }
        }
        // The number in `22`, `v22.1.0` or `python-3.12.1`.
        let number = pattern!(r"(?m)^\s*(?:v|c?python-)?(\d{1,3}(?:\.\d{1,3}){0,2})\b");
        Ok(pins
            .iter()
            .find_map(|pin| self.choose_tag(number.first_capture(pin)?)))
    }
}

/// Whether the newest release of `line` meets every comparison in a text such as `>=3.9, <4`.
fn satisfies_all(line: &[u32], comparisons: &str) -> bool {
    let comparison = pattern!(r"([<>=!~^]*)\s*v?(\d+(?:\.\d+)*)[\w.*]*");
    comparison
        .groups(comparisons)
        .all(|[operator, bound]| satisfies(line, operator, &parse(bound)))
}

fn satisfies(line: &[u32], operator: &str, bound: &[u32]) -> bool {
    // Only the numbers that both versions have are compared.
    let order = line
        .iter()
        .zip(bound)
        .map(|(line_number, bound_number)| line_number.cmp(bound_number))
        .fold(Ordering::Equal, Ordering::then);
    let is_bound_more_precise = bound.len() > line.len();
    match operator {
        ">=" => order.is_ge(),
        ">" => order.is_gt() || (order.is_eq() && bound.len() != line.len()),
        "<=" => order.is_le(),
        "<" => order.is_lt(),
        "!=" => order.is_ne() || is_bound_more_precise,
        "~=" if is_bound_more_precise => order.is_eq(),
        "^" | "~=" => order.is_ge() && line.first() == bound.first(),
        _ => order.is_eq(),
    }
}

/// The leading numbers of a version: `3.12.x` gives `[3, 12]`.
pub fn parse(version: &str) -> Version {
    version
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

fn to_tag(version: &[u32]) -> String {
    let parts: Vec<String> = version.iter().map(u32::to_string).collect();
    parts.join(".")
}

/// The `default` release line, or the `major.minor` of `minimum` if that is newer.
pub fn default_or_newer(default: &str, minimum: Option<&str>) -> String {
    let mut minimum = parse(minimum.unwrap_or_default());
    minimum.truncate(2);
    to_tag(&minimum.max(parse(default)))
}
