//! Decides what kind of app a directory holds.
//!
//! The language detectors are asked in turn. The first answer is then weighed against any signs of
//! a stack that dtool does not support, since a Rails app has a `package.json` too.

use super::app_dir::AppDir;
use super::path::{file_name, parent};
use super::unsupported::{self, Confidence};
use super::{AppType, Error, go, node, python, rust, site};

/// The first detector to recognize the directory wins. A `package.json` often only builds the CSS
/// of an app in another language, so Node comes after whatever is surely a server.
const DETECTORS: [Detector; 7] = [
    python::detect_framework,
    go::detect,
    rust::detect,
    node::detect_framework,
    python::detect_any,
    node::detect_any,
    site::detect,
];

const LOOKED_FOR: &str = "requirements.txt, pyproject.toml, Pipfile or a main .py file; \
    package.json with a start script or main file; go.mod; Cargo.toml; index.html";

/// A subdirectory with one of these files may hold an app of its own.
const MANIFESTS: [&str; 7] = [
    "Dockerfile",
    "requirements.txt",
    "pyproject.toml",
    "Pipfile",
    "package.json",
    "go.mod",
    "Cargo.toml",
];

const MAX_SUGGESTED_DIRS: usize = 5;

/// Returns `None` for a directory that it does not recognize.
type Detector = fn(&AppDir) -> Result<Option<Detection>, Error>;

/// Why an app gets no Dockerfile, as a message for the user.
pub type DeclineReason = String;

/// What a detector found out about an app.
pub struct Detection {
    pub app_type: AppType,
    pub entry_point: Option<String>,
    /// The file that lists the app's dependencies.
    pub manifest: Option<String>,
    pub port: Option<u16>,
    /// The build context, if the app is a member of a workspace.
    pub workspace_root: Option<AppDir>,
    pub notes: Vec<String>,
    pub plan: BuildPlan,
}

impl Detection {
    pub fn unknown(reason: DeclineReason) -> Self {
        Self {
            app_type: AppType::Unknown,
            entry_point: None,
            manifest: None,
            port: None,
            workspace_root: None,
            notes: Vec::new(),
            plan: BuildPlan::Declined(reason),
        }
    }

    /// Whether the detected app is only a part of an app on an unsupported stack, which was found
    /// with this confidence.
    fn is_outweighed_by(&self, confidence: Confidence) -> bool {
        if matches!(
            self.app_type,
            AppType::Django | AppType::Fastapi | AppType::Flask
        ) {
            return false;
        }
        if self.is_server() {
            confidence > Confidence::Language
        } else {
            confidence > Confidence::Hint
        }
    }

    fn is_server(&self) -> bool {
        match &self.plan {
            BuildPlan::Go(_) | BuildPlan::Rust(_) => true,
            BuildPlan::Python(_) => self.port.is_some(),
            BuildPlan::Node(build) => {
                (self.port.is_some() && !build.is_site()) || self.app_type == AppType::Nextjs
            }
            BuildPlan::Site(_) | BuildPlan::Declined(_) => false,
        }
    }
}

/// Everything that is needed to render the app's Dockerfile, or the reason why it gets none.
#[derive(Debug, Clone)]
pub enum BuildPlan {
    Python(Box<python::PythonBuild>),
    Node(Box<node::NodeBuild>),
    Go(go::GoBuild),
    Rust(rust::RustBuild),
    Site(site::SiteBuild),
    Declined(DeclineReason),
}

impl BuildPlan {
    /// The files of the build context that installing the dependencies reads.
    fn install_inputs(&self) -> Vec<&String> {
        match self {
            Self::Python(build) => build.install_inputs().collect(),
            Self::Node(build) => build.install_inputs().iter().collect(),
            Self::Go(build) => build.manifests.iter().collect(),
            Self::Rust(build) => build.manifests.iter().collect(),
            Self::Site(_) | Self::Declined(_) => Vec::new(),
        }
    }

    /// Whether the Dockerfile tells the server its port. Otherwise the app's code chooses it.
    pub fn sets_port(&self) -> bool {
        match self {
            Self::Python(build) => build.sets_port(),
            Self::Node(_) | Self::Go(_) | Self::Rust(_) => false,
            Self::Site(_) | Self::Declined(_) => true,
        }
    }
}

/// Detects the app in a directory. If none is recognized, the result is declined and of unknown type.
pub fn detect(app: &AppDir) -> Result<Detection, Error> {
    let mut detection = detect_main_stack(app)?;
    let context = detection.workspace_root.as_ref().unwrap_or(app);
    if let Err(reason) = check_encodings(context, &detection.plan) {
        detection.plan = BuildPlan::Declined(reason);
    } else if let BuildPlan::Declined(reason) = &mut detection.plan {
        let nested = subdirs_with_manifests(app)?;
        if !nested.is_empty() {
            reason.push_str(&format!("; try the subdirectory {}", nested.join(" or ")));
        }
    }
    Ok(detection)
}

/// Chooses between the detectors' answer and an unsupported stack.
fn detect_main_stack(app: &AppDir) -> Result<Detection, Error> {
    let stack = unsupported::find_stack(app)?;
    let detection = run_detectors(app)?;
    let Some(stack) = stack else {
        let nothing_found = || Detection::unknown(format!("looked for {LOOKED_FOR}"));
        return Ok(detection.unwrap_or_else(nothing_found));
    };
    match detection {
        Some(mut detection) if !detection.is_outweighed_by(stack.confidence) => {
            if let BuildPlan::Declined(reason) = &mut detection.plan {
                *reason = format!("{stack}; {reason}");
            }
            Ok(detection)
        }
        _ => Ok(Detection::unknown(format!(
            "{stack}, which dtool does not serve"
        ))),
    }
}

fn run_detectors(app: &AppDir) -> Result<Option<Detection>, Error> {
    for detector in DETECTORS {
        if let Some(detection) = detector(app)? {
            return Ok(Some(detection));
        }
    }
    Ok(None)
}

fn subdirs_with_manifests(app: &AppDir) -> Result<Vec<&str>, Error> {
    let mut dirs: Vec<&str> = app
        .files()?
        .iter()
        .filter(|file| MANIFESTS.contains(&file_name(file)))
        .map(|file| parent(file))
        .filter(|dir| !dir.is_empty())
        .collect();
    dirs.dedup();
    dirs.truncate(MAX_SUGGESTED_DIRS);
    Ok(dirs)
}

/// Declines a manifest that the installer in the build cannot decode. dtool itself reads any
/// encoding that has a byte order mark (BOM).
fn check_encodings(context: &AppDir, plan: &BuildPlan) -> Result<(), DeclineReason> {
    for file in plan.install_inputs() {
        let Some(encoding) = context.bom_encoding(file) else {
            continue;
        };
        let name = file_name(file).to_lowercase();
        // pip honors the BOM of a requirements file.
        if pattern!(r"\.(txt|in)$").is_match(&name) {
            continue;
        }
        if encoding != encoding_rs::UTF_8 {
            return Err(format!(
                "{file} is in UTF-16, which its installer cannot read; save it as UTF-8"
            ));
        }
        let rejects_bom = pattern!(r"^go\.(mod|sum)$").is_match(&name)
            || matches!(plan, BuildPlan::Python(build) if build.rejects_bom(&name));
        if rejects_bom {
            return Err(format!(
                "{file} starts with a BOM, which its installer cannot read; save it without"
            ));
        }
    }
    Ok(())
}
