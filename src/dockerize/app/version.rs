//! Chooses a runtime's image tag from a pin or a range.

use super::Error;
use super::folder::Folder;

pub type Version = Vec<u32>;

pub struct Runtime {
    /// Release lines, in order of preference. The first is the default.
    lines: &'static [&'static str],
    /// How many numbers name a release line.
    precision: usize,
}

pub const PYTHON: Runtime = Runtime {
    lines: &[
        "3.12", "3.13", "3.14", "3.15", "3.11", "3.10", "3.9", "3.8", "3.7",
    ],
    precision: 2,
};

pub const NODE: Runtime = Runtime {
    lines: &["24", "22", "26", "20", "18", "16", "14", "12", "10"],
    precision: 1,
};

impl Runtime {
    /// The tag for an npm, PEP 440 or Poetry range. No range gives the default.
    pub fn choose(&self, range: &str) -> Option<String> {
        if let Some(exact) = pattern!(r"^\s*=*\s*v?(\d{1,3}\.\d{1,3}\.\d{1,3})\s*$").first(range) {
            return Some(exact.to_owned());
        }
        let range = pattern!(r"([\d.]+) - ([\d.]+)").replace(range, ">=$1 <=$2");
        let named = pattern!(r"(\d{1,3}(?:\.\d{1,3})*)").all(&range).take(8);
        let named = named
            .map(parse)
            .filter_map(|it| Some(it.get(..self.precision)?.to_vec()));
        let mut candidates = self.lines.iter().map(|line| parse(line)).chain(named);
        let allowed = |line: &Version| range.split("||").any(|part| allows(part, line));
        candidates.find(allowed).as_deref().map(text)
    }

    /// The tag for a range that `file` asks for.
    pub fn required(&self, app: &Folder, file: &str, range: &str) -> Result<String, Error> {
        let cause = || app.error(file, format!("no release matches the version {range:.40?}"));
        self.choose(range).ok_or_else(cause)
    }

    /// The tag that a version manager's file pins. An alias such as `lts/*` pins nothing.
    pub fn pinned(
        &self,
        app: &Folder,
        files: &[&str],
        tool: &str,
    ) -> Result<Option<String>, Error> {
        let mut pins = Vec::new();
        for file in files {
            pins.extend(app.read(file)?);
        }
        let tools = app.read(".tool-versions")?.unwrap_or_default();
        pins.extend(
            tools
                .lines()
                .filter_map(|it| it.strip_prefix(tool))
                .map(str::to_owned),
        );
        for file in ["mise.toml", ".mise.toml"] {
            let mise = app.toml(file).ok().flatten();
            let pin = mise
                .as_ref()
                .and_then(|it| it.text(&["tools", tool.trim_end_matches("js")]));
            pins.extend(pin.map(str::to_owned));
        }
        let number = pattern!(r"(?m)^\s*(?:v|c?python-)?(\d{1,3}(?:\.\d{1,3}){0,2})\b");
        Ok(pins.iter().find_map(|pin| self.choose(number.first(pin)?)))
    }
}

/// Whether the newest release of `line` meets every comparison.
fn allows(comparisons: &str, line: &[u32]) -> bool {
    let comparison = pattern!(r"([<>=!~^]*)\s*v?(\d+(?:\.\d+)*)[\w.*]*");
    comparison.groups(comparisons).all(|[operator, bound]| {
        let bound = parse(bound);
        let order = line
            .iter()
            .zip(&bound)
            .map(|(ours, theirs)| ours.cmp(theirs));
        let order = order.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then);
        let is_finer = bound.len() > line.len();
        match operator {
            ">=" => order.is_ge(),
            ">" => order.is_gt() || order.is_eq() && bound.len() != line.len(),
            "<=" => order.is_le(),
            "<" => order.is_lt(),
            "!=" => order.is_ne() || is_finer,
            "~=" if is_finer => order.is_eq(),
            "^" | "~=" => order.is_ge() && line.first() == bound.first(),
            _ => order.is_eq(),
        }
    })
}

/// The leading numbers of a version.
pub fn parse(version: &str) -> Version {
    version
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

pub fn text(version: &[u32]) -> String {
    let parts: Vec<String> = version.iter().map(u32::to_string).collect();
    parts.join(".")
}

/// The default release line, or the one of `minimum` when that is newer.
pub fn at_least(default: &str, minimum: Option<&str>) -> String {
    let minimum: Version = parse(minimum.unwrap_or_default())
        .into_iter()
        .take(2)
        .collect();
    text(&minimum.max(parse(default)))
}
