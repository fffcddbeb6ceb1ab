//! What an app's folder holds, and the Dockerfile that it needs. Nothing here writes or runs.
//!
//! A plan's start command, output folder, programs and libraries each rest on something that was
//! found. Where one does not, the provider declines the app and gives its reason.

mod binary;
mod detect;
mod dockerfile;
mod document;
mod folder;
mod go;
mod ignore;
mod members;
mod node;
mod path;
mod port;
mod python;
mod rust;
mod site;
mod stack;
mod start;
mod steps;
mod system;
mod version;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use detect::{detect, unknown};
use dockerfile::Dockerfile;
use folder::Folder;
pub use port::{
    exposed_port, in_dockerfile as port_in_dockerfile, likeliest as likeliest_port,
    others as other_ports,
};

const ADDITIONAL_FILES: [&str; 11] = [
    ".dockerignore",
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
    ".env",
    ".env.example",
    ".env.sample",
    ".env.template",
    "Procfile",
    "Makefile",
];

const ADVICE: &str = "no Dockerfile is written; pass your own as dockerize's `dockerfile`, or put one in the directory";

/// Why an app gets no Dockerfile.
type Reason = String;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", file.to_string_lossy().replace(char::is_control, "?"))]
    File { file: PathBuf, cause: String },
    #[error("{0:?} cannot be written in a Dockerfile; rename it, or write the Dockerfile yourself")]
    Unwritable(String),
    #[error("{0:?} is not an image name")]
    BaseImage(String),
    #[error("cannot write a Dockerfile: {0}")]
    NoRecipe(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppType {
    Flask,
    Django,
    Fastapi,
    Python,
    Express,
    Nextjs,
    React,
    Node,
    Go,
    Rust,
    Static,
    Unknown,
}

impl fmt::Display for AppType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Serialize for AppType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Analysis {
    pub app_type: AppType,
    pub entry_point: Option<String>,
    pub dependencies: Option<String>,
    /// The port that the app listens on in the container.
    pub port: Option<u16>,
    pub additional_files: Vec<String>,
    /// What the user should know before building, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The build context: the folder, or the workspace root that holds the lockfile.
    #[serde(skip)]
    pub context: PathBuf,
    #[serde(skip)]
    pub existing_dockerfile: Option<PathBuf>,
    #[serde(skip)]
    is_workspace_member: bool,
    #[serde(skip)]
    plan: Blueprint,
    #[serde(skip)]
    ignore: ignore::Rules,
}

impl Analysis {
    /// Whether the app has no Dockerfile and will get none. The notes say why.
    pub fn is_declined(&self) -> bool {
        self.existing_dockerfile.is_none() && matches!(self.plan, Blueprint::Impossible(_))
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = Some(self.additional_files.join(" ")).filter(|files| !files.is_empty());
        let facts = [
            ("entry", self.entry_point.clone()),
            ("dependencies", self.dependencies.clone()),
            ("port", self.port.map(|port| port.to_string())),
            ("also", files),
        ];
        let facts = facts
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", value?)));
        write!(out, "{}", self.app_type)?;
        for line in facts.chain(self.notes.iter().cloned()) {
            write!(out, "\n{}", line.replace(char::is_control, "?"))?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub base_image: Option<String>,
    pub copyright: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Recipe {
    pub dockerfile: String,
    pub dockerignore: String,
    /// What `docker run` should set, for a run on this machine.
    pub env: Vec<(String, String)>,
}

/// A provider's answer.
struct Detection {
    app_type: AppType,
    entry_point: Option<String>,
    dependencies: Option<String>,
    port: Option<u16>,
    workspace_root: Option<Folder>,
    notes: Vec<String>,
    plan: Blueprint,
}

#[derive(Debug, Clone)]
enum Blueprint {
    Python(Box<python::PythonBuild>),
    Node(Box<node::NodeBuild>),
    Go(go::GoBuild),
    Rust(rust::RustBuild),
    Site(site::SiteBuild),
    Impossible(Reason),
}

impl Blueprint {
    /// The files of the context that the install reads.
    fn inputs(&self) -> Vec<&String> {
        match self {
            Self::Python(plan) => plan.inputs().collect(),
            Self::Node(plan) => plan.inputs().iter().collect(),
            Self::Go(plan) => plan.manifests.iter().collect(),
            Self::Rust(plan) => plan.manifests.iter().collect(),
            Self::Site(_) | Self::Impossible(_) => Vec::new(),
        }
    }

    /// Whether the port is the server's argument, rather than the choice of the app's code.
    fn sets_port(&self) -> bool {
        match self {
            Self::Python(plan) => plan.sets_port(),
            Self::Node(_) | Self::Go(_) | Self::Rust(_) => false,
            Self::Site(_) | Self::Impossible(_) => true,
        }
    }
}

/// Reads the app in the canonical `folder`, and nothing outside `boundary`.
pub fn analyze(folder: &Path, boundary: &Path, port: Option<u16>) -> Result<Analysis, Error> {
    let app = Folder::open(folder, boundary)?;
    let dockerfile_name = app.find("Dockerfile");
    let dockerfile = app.read("Dockerfile")?;
    let found = match detect(&app) {
        Ok(found) => found,
        // The app's own Dockerfile builds without any help from its manifests.
        Err(error) if dockerfile.is_some() => unknown(error.to_string()),
        Err(error) => return Err(error),
    };
    let context = found.workspace_root.as_ref().unwrap_or(&app);
    let additional_files = ADDITIONAL_FILES.iter().filter_map(|name| app.find(name));
    let mut notes = found.notes;
    if dockerfile.is_some() {
        // They are about the generated Dockerfile.
        notes.clear();
    }
    match (&found.plan, &found.entry_point) {
        (Blueprint::Impossible(reason), _) if dockerfile.is_none() => {
            notes = vec![reason.clone(), ADVICE.to_owned()];
        }
        (Blueprint::Impossible(reason), _) if found.app_type == AppType::Unknown => {
            notes.push(reason.clone());
        }
        (plan, Some(entry)) if !plan.sets_port() => {
            let fixed =
                port::fixed_in(&app, entry).filter(|&it| port.is_some_and(|asked| asked != it));
            notes.extend(
                fixed.map(|it| format!("{entry} always listens on {it}; make it read PORT")),
            );
        }
        _ => {}
    }
    notes.extend((dockerfile.as_deref().filter(|_| port.is_none())).and_then(port::others));
    Ok(Analysis {
        app_type: found.app_type,
        entry_point: found.entry_point,
        dependencies: found.dependencies,
        port: port
            .or_else(|| port::in_dockerfile(dockerfile.as_deref()?))
            .or(found.port),
        additional_files: (dockerfile_name.clone().into_iter())
            .chain(additional_files)
            .collect(),
        notes,
        context: context.path().to_owned(),
        existing_dockerfile: dockerfile_name.map(|name| folder.join(name)),
        ignore: ignore::Rules::read(&app, context)?,
        is_workspace_member: found.workspace_root.is_some(),
        plan: found.plan,
    })
}

/// The Dockerfile for the app, whether or not it has one of its own.
pub fn recipe(analysis: &Analysis, options: &Options) -> Result<Recipe, Error> {
    let mut file = Dockerfile::new(options)?;
    if analysis.is_workspace_member {
        file.line(dockerfile::WORKSPACE_COMMENT)?;
    }
    let port = analysis.port;
    let mut env = Vec::new();
    match &analysis.plan {
        Blueprint::Python(plan) => {
            plan.render(&mut file, port)?;
            env.clone_from(&plan.run_env);
        }
        Blueprint::Node(plan) => plan.render(&mut file, port)?,
        Blueprint::Go(plan) => plan.render(&mut file, port)?,
        Blueprint::Rust(plan) => plan.render(&mut file, port)?,
        Blueprint::Site(plan) => plan.render(&mut file, port)?,
        Blueprint::Impossible(reason) => return Err(Error::NoRecipe(reason.clone())),
    }
    Ok(Recipe {
        dockerfile: file.finish(),
        dockerignore: analysis.ignore.for_generated(analysis.app_type),
        env,
    })
}

/// The context's own `.dockerignore`, plus whatever it lacks to keep secrets out of the image.
pub fn dockerignore(analysis: &Analysis) -> String {
    analysis.ignore.for_any_dockerfile()
}

/// An ignore file's text, plus whatever it lacks to keep secrets out of the image.
pub fn with_secrets_ignored(analysis: &Analysis, rules: &str) -> String {
    analysis.ignore.complete(rules, &[])
}

/// Whether an ignore file lets the build see a secret that is in the context now. A generated
/// Dockerfile must not see the host's `node_modules` either, which would replace its own.
pub fn lets_harm_in(analysis: &Analysis, rules: &str, is_generated: bool) -> bool {
    let unwanted = Vec::from_iter(is_generated.then_some("**/node_modules"));
    analysis.ignore.lets_in(&analysis.context, rules, &unwanted)
}
