//! Go modules.

use super::binary::Runtime;
use super::dockerfile::{Dockerfile, is_alpine};
use super::folder::Folder;
use super::path::{file_name, join, parent};
use super::system::Needs;
use super::{AppType, Detection, Error, Reason, binary, port, system, version};

const DEFAULT_VERSION: &str = "1.26";
const DEFAULT_PORT: u16 = 8080;
const STATIC_IMAGE: &str = "gcr.io/distroless/static-debian13:nonroot";
const NEED_CGO: [&str; 3] = [
    "github.com/mattn/go-sqlite3",
    "github.com/confluentinc/confluent-kafka-go",
    "gorm.io/driver/sqlite",
];

#[derive(Debug, Clone)]
pub struct GoBuild {
    version: String,
    pub manifests: Vec<String>,
    /// Vendored or replaced modules are in the source tree.
    downloads_first: bool,
    uses_cgo: bool,
    /// Whether the build has to write the `go.sum` that the module lacks.
    lacks_sums: bool,
    package: String,
    runtime: Runtime,
}

pub fn detect(app: &Folder) -> Result<Option<Detection>, Error> {
    let (Some(manifest), Some(module)) = (app.find("go.mod"), app.read("go.mod")?) else {
        return Ok(None);
    };
    let module = port::without_comments(&module);
    if !pattern!(r"(?m)^\s*module\b").is_match(&module) {
        return Err(app.error(&manifest, "has no module line"));
    }
    let sources = app.sources(&[".go"])?;
    let mut mains = Vec::new();
    let (mut serves, mut uses_cgo) = (false, false);
    for &source in &sources {
        let code = app.skim(source);
        let listens = pattern!(r"\.Listen\w*\(|gin-gonic/gin|labstack/echo").is_match(&code);
        serves |= listens;
        uses_cgo |= pattern!(r#"(?m)^import "C""#).is_match(&code);
        if pattern!(r"(?ms)^package main\b.*^func main\(\)").is_match(&code)
            && !pattern!(r"(?m)^//\s*(go:build|\+build) (ignore|tools)").is_match(&code)
        {
            let folder = file_name(parent(source));
            let is_named_server = ["", "server", "api", "web", "app"].contains(&folder);
            mains.push((!listens, !is_named_server, mains.len(), source));
        }
    }
    let entry = mains.iter().min().map(|&(.., source)| source);
    let required: Vec<&str> = pattern!(r"(?m)^\s*(?:require\s+)?(\S+)\s+v\d")
        .all(&module)
        .collect();
    uses_cgo |= required
        .iter()
        .any(|path| NEED_CGO.iter().any(|it| path.starts_with(it)));
    let is_vendored = app.has_file("vendor/modules.txt");
    let needs = entry
        .ok_or("no .go file has package main and func main".into())
        .and_then(|entry| Ok((entry, needs(app, &module, entry, &sources)?)));
    let minimum = pattern!(r"(?m)^\s*go\s+(\d+\.\d+)").first(&module);
    let plan = match needs {
        Ok((entry, needs)) => super::Blueprint::Go(GoBuild {
            version: version::at_least(DEFAULT_VERSION, minimum),
            manifests: [manifest.clone()]
                .into_iter()
                .chain(app.find("go.sum"))
                .collect(),
            downloads_first: !is_vendored && !pattern!(r"=>\s*\.").is_match(&module),
            uses_cgo,
            lacks_sums: !required.is_empty() && !is_vendored && app.find("go.sum").is_none(),
            package: format!("./{}", parent(entry))
                .trim_end_matches('/')
                .to_owned(),
            runtime: Runtime {
                member: String::new(),
                assets: binary::assets(app),
                packages: needs.packages,
            },
        }),
        Err(reason) => super::Blueprint::Impossible(reason),
    };
    Ok(Some(Detection {
        app_type: AppType::Go,
        entry_point: entry.map(str::to_owned),
        dependencies: Some(manifest),
        port: port::in_sources(app, entry.into_iter().chain(sources.iter().copied()))
            .or_else(|| port::in_env_template(app))
            .or(serves.then_some(DEFAULT_PORT)),
        workspace_root: None,
        notes: Vec::new(),
        plan,
    }))
}

fn needs(app: &Folder, module: &str, entry: &str, sources: &[&str]) -> Result<Needs, Reason> {
    if !app.has_file("vendor/modules.txt") {
        for [name, path] in pattern!(r"(\S+)(?: v\S+)?\s*=>\s*([./]\S*)").groups(module) {
            system::check_path("", name, path)?;
        }
    }
    for source in sources {
        let code = app.skim(source);
        // The part of the pattern that has no wildcard.
        for embedded in
            pattern!(r"(?m)^//go:embed (?:all:)?([\w./-]+?)(?:/[^/\s]*\*\S*)?(?:\s|$)").all(&code)
        {
            let path = join(parent(source), embedded);
            if !app.has_file(&path) && !app.has_folder(&path) {
                return Err(format!(
                    "{source} embeds {path}, which another build has to make first"
                ));
            }
        }
    }
    let mut needs = Needs::default();
    needs.add_spawned(app, Some(entry), sources, |_| false)?;
    Ok(needs)
}

impl GoBuild {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let run_image = if self.uses_cgo || !self.runtime.packages.is_empty() {
            binary::DEBIAN
        } else {
            STATIC_IMAGE
        };
        let (build_image, run_image) = file.images(format!("golang:{}", self.version), run_image);
        if self.uses_cgo && (is_alpine(&build_image) || is_alpine(&run_image)) {
            return Err(Error::NoRecipe(
                "the app uses cgo; choose a Debian base image".into(),
            ));
        }
        file.stage(&build_image, Some("build"))?;
        file.workdir("")?;
        if self.downloads_first {
            file.copy_manifests(&self.manifests)?;
            file.run("go mod download")?;
        }
        file.copy_source(&self.manifests)?;
        file.run(&format!(
            "CGO_ENABLED={} go build{} -trimpath -ldflags='-s -w' -o /out/server {}",
            u8::from(self.uses_cgo),
            if self.lacks_sums { " -mod=mod" } else { "" },
            shell_words::quote(&self.package)
        ))?;
        self.runtime.render(file, &run_image, port, Vec::new())
    }
}
