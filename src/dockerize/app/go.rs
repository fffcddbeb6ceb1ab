//! Detects a Go module and writes its Dockerfile: one stage compiles, and the next holds the binary.

use super::app_dir::AppDir;
use super::binary::{DEBIAN_IMAGE, RuntimeStage};
use super::dockerfile::{Dockerfile, is_alpine};
use super::path::{file_name, join, parent};
use super::system::{SystemRequirements, check_path_dependency};
use super::text::strip_comment_lines;
use super::{AppType, BuildPlan, DeclineReason, Detection, Error, port, version};

const DEFAULT_VERSION: &str = "1.26";
const DEFAULT_PORT: u16 = 8080;
const DISTROLESS_IMAGE: &str = "gcr.io/distroless/static-debian13:nonroot";

const CGO_MODULES: [&str; 3] = [
    "github.com/mattn/go-sqlite3",
    "github.com/confluentinc/confluent-kafka-go",
    "gorm.io/driver/sqlite",
];

/// The usual names of the directory of a server's main package. The empty one is the module's root.
const SERVER_DIRS: [&str; 5] = ["", "server", "api", "web", "app"];

#[derive(Debug, Clone)]
pub struct GoBuild {
    version: String,
    pub manifests: Vec<String>,
    /// Whether the modules can be downloaded before the source is copied. They cannot if some are
    /// vendored, or replaced by a directory of the source tree.
    downloads_modules_first: bool,
    uses_cgo: bool,
    /// Whether the build has to write the `go.sum` that the module lacks.
    lacks_go_sum: bool,
    main_package: String,
    runtime: RuntimeStage,
}

pub fn detect(app: &AppDir) -> Result<Option<Detection>, Error> {
    let Some(manifest) = app.find_file("go.mod") else {
        return Ok(None);
    };
    let Some(go_mod) = app.read("go.mod")? else {
        return Ok(None);
    };
    let go_mod = strip_comment_lines(&go_mod);
    if !pattern!(r"(?m)^\s*module\b").is_match(&go_mod) {
        return Err(app.file_error(&manifest, "has no module line"));
    }
    let sources = Sources::scan(app)?;
    let plan = match plan_build(app, &manifest, &go_mod, &sources) {
        Ok(build) => BuildPlan::Go(build),
        Err(reason) => BuildPlan::Declined(reason),
    };
    let main_file_first = sources
        .main_file
        .into_iter()
        .chain(sources.files.iter().copied());
    let port = port::in_sources(app, main_file_first)
        .or_else(|| port::in_env_template(app))
        .or(sources.has_server.then_some(DEFAULT_PORT));
    Ok(Some(Detection {
        app_type: AppType::Go,
        entry_point: sources.main_file.map(str::to_owned),
        manifest: Some(manifest),
        port,
        workspace_root: None,
        notes: Vec::new(),
        plan,
    }))
}

/// The module's `.go` files, and what their code shows.
struct Sources<'a> {
    files: Vec<&'a str>,
    /// The file whose `func main` most likely starts the server.
    main_file: Option<&'a str>,
    has_server: bool,
    imports_c: bool,
}

struct MainCandidate<'a> {
    file: &'a str,
    listens: bool,
    is_in_server_dir: bool,
}

impl<'a> Sources<'a> {
    fn scan(app: &'a AppDir) -> Result<Self, Error> {
        let files = app.source_files(&[".go"])?;
        let mut candidates = Vec::new();
        let mut has_server = false;
        let mut imports_c = false;
        for &file in &files {
            let code = app.read_or_empty(file);
            let listens = pattern!(r"\.Listen\w*\(|gin-gonic/gin|labstack/echo").is_match(&code);
            if listens {
                has_server = true;
            }
            if pattern!(r#"(?m)^import "C""#).is_match(&code) {
                imports_c = true;
            }
            if is_main_file(&code) {
                candidates.push(MainCandidate {
                    file,
                    listens,
                    is_in_server_dir: SERVER_DIRS.contains(&file_name(parent(file))),
                });
            }
        }
        // Prefers a file that listens, then one in a usual directory, then the shallowest.
        let best = candidates
            .iter()
            .min_by_key(|candidate| (!candidate.listens, !candidate.is_in_server_dir));
        Ok(Self {
            files,
            main_file: best.map(|candidate| candidate.file),
            has_server,
            imports_c,
        })
    }
}

/// Whether the code has a `func main` that no build constraint leaves out.
fn is_main_file(code: &str) -> bool {
    pattern!(r"(?ms)^package main\b.*^func main\(\)").is_match(code)
        && !pattern!(r"(?m)^//\s*(go:build|\+build) (ignore|tools)").is_match(code)
}

fn plan_build(
    app: &AppDir,
    manifest: &str,
    go_mod: &str,
    sources: &Sources,
) -> Result<GoBuild, DeclineReason> {
    let Some(main_file) = sources.main_file else {
        return Err("no .go file has package main and func main".into());
    };
    let is_vendored = app.has_file("vendor/modules.txt");
    if !is_vendored {
        let replacement_by_path = pattern!(r"(\S+)(?: v\S+)?\s*=>\s*([./]\S*)");
        for [name, path] in replacement_by_path.groups(go_mod) {
            check_path_dependency("", name, path)?;
        }
    }
    check_embedded_files(app, &sources.files)?;
    let mut system = SystemRequirements::default();
    system.add_subprocesses(app, Some(main_file), &sources.files, |_| false)?;

    let required_modules: Vec<&str> = pattern!(r"(?m)^\s*(?:require\s+)?(\S+)\s+v\d")
        .all_captures(go_mod)
        .collect();
    let requires_cgo_module = required_modules
        .iter()
        .any(|module| CGO_MODULES.iter().any(|prefix| module.starts_with(prefix)));
    let has_local_replacement = pattern!(r"=>\s*\.").is_match(go_mod);
    let minimum_version = pattern!(r"(?m)^\s*go\s+(\d+\.\d+)").first_capture(go_mod);
    let go_sum = app.find_file("go.sum");
    let lacks_go_sum = !required_modules.is_empty() && !is_vendored && go_sum.is_none();
    let mut manifests = vec![manifest.to_owned()];
    manifests.extend(go_sum);
    let main_package = match parent(main_file) {
        "" => ".".to_owned(),
        dir => format!("./{dir}"),
    };
    Ok(GoBuild {
        version: version::default_or_newer(DEFAULT_VERSION, minimum_version),
        manifests,
        downloads_modules_first: !is_vendored && !has_local_replacement,
        uses_cgo: sources.imports_c || requires_cgo_module,
        lacks_go_sum,
        main_package,
        runtime: RuntimeStage::new(app, "", system.packages),
    })
}

/// Declines a module whose `//go:embed` names a path that does not exist.
fn check_embedded_files(app: &AppDir, sources: &[&str]) -> Result<(), DeclineReason> {
    // Captures the part of the embedded path before any wildcard.
    let embed = pattern!(r"(?m)^//go:embed (?:all:)?([\w./-]+?)(?:/[^/\s]*\*\S*)?(?:\s|$)");
    for source in sources {
        let code = app.read_or_empty(source);
        for embedded in embed.all_captures(&code) {
            let path = join(parent(source), embedded);
            if !app.has_file(&path) && !app.has_dir(&path) {
                return Err(format!(
                    "{source} embeds {path}, which another build has to make first"
                ));
            }
        }
    }
    Ok(())
}

impl GoBuild {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let needs_debian = self.uses_cgo || !self.runtime.packages.is_empty();
        let runtime_image = if needs_debian {
            DEBIAN_IMAGE
        } else {
            DISTROLESS_IMAGE
        };
        let images = dockerfile.stage_images(format!("golang:{}", self.version), runtime_image);
        if self.uses_cgo && (is_alpine(&images.build) || is_alpine(&images.runtime)) {
            return Err(Error::NoRecipe(
                "the app uses cgo; choose a Debian base image".into(),
            ));
        }
        dockerfile.stage(&images.build, Some("build"))?;
        dockerfile.workdir("")?;
        if self.downloads_modules_first {
            dockerfile.copy_manifests(&self.manifests)?;
            dockerfile.run("go mod download")?;
        }
        dockerfile.copy_context(&self.manifests)?;
        let cgo = if self.uses_cgo { "1" } else { "0" };
        let mod_flag = if self.lacks_go_sum { " -mod=mod" } else { "" };
        let package = shell_words::quote(&self.main_package);
        dockerfile.run(&format!(
            "CGO_ENABLED={cgo} go build{mod_flag} -trimpath -ldflags='-s -w' -o /out/server {package}"
        ))?;
        self.runtime
            .render(dockerfile, &images.runtime, port, Vec::new())
    }
}
