//! Cargo packages, alone or in a workspace.

use std::collections::BTreeSet;

use super::binary::Runtime;
use super::dockerfile::{Dockerfile, is_alpine};
use super::document::Toml;
use super::folder::Folder;
use super::members::Members;
use super::path::{file_name, join, parent};
use super::system::Needs;
use super::{AppType, Detection, Error, Reason, binary, port, start, system, version};

const DEFAULT_VERSION: &str = "1.95";

const SERVERS: [(&str, u16); 7] = [
    ("rocket", 8000),
    ("actix-web", 8080),
    ("axum", 3000),
    ("warp", 3030),
    ("poem", 3000),
    ("salvo", 5800),
    ("tiny_http", 8000),
];

/// Crates that need more than a slim image has, and Debian's packages to build and to run them.
/// `NAME/FEATURE` stands for a dependency with that feature.
const NATIVE: [(&str, &[&str], &[&str]); 8] = [
    ("openssl-sys openssl", OPENSSL.0, OPENSSL.1),
    ("openssl-src openssl/vendored", &["make", "perl"], &[]),
    (
        "pq-sys diesel/postgres",
        &["libpq-dev", "pkg-config"],
        &["libpq5"],
    ),
    (
        "mysqlclient-sys diesel/mysql",
        &["default-libmysqlclient-dev", "pkg-config"],
        &["libmariadb3"],
    ),
    (
        "rusqlite diesel/sqlite",
        &["libsqlite3-dev", "pkg-config"],
        &["libsqlite3-0"],
    ),
    (
        "prost-build tonic-build",
        &["protobuf-compiler", "libprotobuf-dev"],
        &[],
    ),
    ("rdkafka", &["g++", "make", "cmake", "zlib1g-dev"], &[]),
    ("librocksdb-sys rocksdb", &["g++", "libclang-dev"], &[]),
];

const OPENSSL: (&[&str], &[&str]) = (&["libssl-dev", "pkg-config"], &["openssl"]);

/// With these, `cargo build` alone makes no server.
const OTHER_BUILDS: [&str; 6] = [
    "dioxus",
    "leptos",
    "shuttle-runtime",
    "tauri",
    "worker",
    "yew",
];

#[derive(Debug, Clone)]
pub struct RustBuild {
    version: String,
    pub manifests: Vec<String>,
    is_locked: bool,
    /// Whether an empty `main` can stand in for the source while the dependencies compile.
    is_simple: bool,
    is_rocket: bool,
    /// Tells Cargo where to look for the program. A package's name may be a dependency's too.
    scope: Vec<String>,
    program: String,
    build_packages: Vec<&'static str>,
    /// With no lockfile, any dependency may bring OpenSSL in.
    may_need_openssl: bool,
    runtime: Runtime,
}

pub fn detect(app: &Folder) -> Result<Option<Detection>, Error> {
    let (Some(manifest), Some(cargo)) = (app.find("Cargo.toml"), app.toml("Cargo.toml")?) else {
        return Ok(None);
    };
    let Some(package) = cargo.text(&["package", "name"]) else {
        return match cargo.get(&["workspace"]) {
            Some(_) => Ok(None),
            None => Err(app.error(&manifest, "has no package name")),
        };
    };
    let workspace = workspace(app, &cargo)?;
    let (root, member) = match &workspace {
        Some((root, member)) => (root, member.as_str()),
        None => (app, ""),
    };
    let sources = app.sources(&[".rs"])?;
    let program = program(&cargo, package, &sources);
    let depends_on = |name| cargo.get(&["dependencies", name]).is_some();
    let lockfile = root.find("Cargo.lock");
    let crates = crates(root, &cargo);
    let native = NATIVE
        .iter()
        .filter(|it| it.0.split(' ').any(|name| crates.contains(name)));
    let needs = (program.as_ref())
        .ok_or("the crate has no src/main.rs or [[bin]]".into())
        .and_then(|found| Ok((found, needs(app, root, member, &cargo, &found.1, &sources)?)));
    let plan = match needs {
        Ok(((program, entry), needs)) => super::Blueprint::Rust(RustBuild {
            version: toolchain(root, &cargo)?,
            is_locked: lockfile.is_some(),
            may_need_openssl: lockfile.is_none() && !crates.is_empty(),
            manifests: root
                .find("Cargo.toml")
                .into_iter()
                .chain(lockfile)
                .collect(),
            is_simple: workspace.is_none() && entry == "src/main.rs" && is_simple(app, &cargo),
            is_rocket: depends_on("rocket"),
            scope: match (member, cargo.get(&["workspace", "default-members"])) {
                ("", None) => Vec::new(),
                ("", Some(_)) => start::words(&["--workspace"]),
                _ => start::words(&[
                    "--manifest-path",
                    &start::file_argument(&join(member, "Cargo.toml")),
                ]),
            },
            program: program.clone(),
            build_packages: native.clone().flat_map(|it| it.1).copied().collect(),
            runtime: Runtime {
                member: member.to_owned(),
                assets: binary::assets(app),
                packages: (native.flat_map(|it| it.2).copied())
                    .chain(needs.packages)
                    .collect(),
            },
        }),
        Err(reason) => super::Blueprint::Impossible(reason),
    };
    let entry = program.map(|(_, entry)| entry);
    let default_port = SERVERS.iter().find(|it| depends_on(it.0)).map(|it| it.1);
    let port = port::in_sources(app, entry.as_deref().into_iter().chain(sources))
        .or_else(|| port::in_sources(app, ["Rocket.toml"]))
        .or_else(|| port::in_env_template(app))
        .or(default_port);
    Ok(Some(Detection {
        app_type: AppType::Rust,
        entry_point: entry,
        dependencies: Some(manifest),
        port,
        workspace_root: workspace.map(|(root, _)| root),
        notes: Vec::new(),
        plan,
    }))
}

/// The crates that the lockfile or the manifest names, and the manifest's as `NAME/FEATURE`.
fn crates(root: &Folder, cargo: &Toml) -> BTreeSet<String> {
    let lock = root.skim("Cargo.lock");
    let locked = pattern!(r#"(?m)^name = "(.+)""#).all(&lock);
    let mut crates: BTreeSet<String> = locked.map(str::to_owned).collect();
    for section in ["dependencies", "build-dependencies"] {
        for (name, _) in cargo.entries(&[section]) {
            let features = cargo.texts(&[section, name, "features"]);
            crates.extend(features.iter().map(|feature| format!("{name}/{feature}")));
            crates.insert(name.clone());
        }
    }
    if crates.contains("rusqlite/bundled") {
        crates.remove("rusqlite");
    }
    crates
}

fn needs(
    app: &Folder,
    root: &Folder,
    member: &str,
    cargo: &Toml,
    entry: &str,
    sources: &[&str],
) -> Result<Needs, Reason> {
    let is_in_workspace = !member.is_empty() || cargo.get(&["workspace"]).is_some();
    for (name, detail) in cargo.entries(&["dependencies"]) {
        if OTHER_BUILDS.contains(&name.as_str()) && detail.get("path").is_none() {
            return Err(format!("an app on {name} takes a build tool of its own"));
        } else if let Some(path) = detail.get("path").and_then(toml::Value::as_str) {
            system::check_path(member, name, path)?;
        } else if detail.get("workspace").is_some() && !is_in_workspace {
            return Err(format!(
                "{name} comes from a workspace outside the allowed directory"
            ));
        }
    }
    let has_saved_queries =
        app.has_folder(".sqlx") || root.has_folder(".sqlx") || app.has_file("sqlx-data.json");
    if !has_saved_queries && app.any_has(sources, pattern!(r"\bsqlx::query\w*!")) {
        return Err("sqlx's macros need a database in the build; run `cargo sqlx prepare`".into());
    }
    let mut needs = Needs::default();
    needs.add_spawned(app, Some(entry), sources, |_| false)?;
    Ok(needs)
}

fn workspace(app: &Folder, cargo: &Toml) -> Result<Option<(Folder, String)>, Error> {
    if cargo.get(&["workspace"]).is_some() {
        return Ok(None);
    }
    for (root, member) in app.possible_workspaces()? {
        if let Ok(Some(cargo)) = root.toml("Cargo.toml")
            && Members::new(&cargo.texts(&["workspace", "members"])).contains(&member)
        {
            return Ok(Some((root, member)));
        }
    }
    Ok(None)
}

/// The name and source file of the binary that `cargo run` would start.
fn program(cargo: &Toml, package: &str, sources: &[&str]) -> Option<(String, String)> {
    let declared = cargo.list(&["bin"]).filter_map(|bin| {
        let name = bin.get("name")?.as_str()?;
        let own_file = format!("src/bin/{name}.rs");
        let path = match bin.get("path").and_then(toml::Value::as_str) {
            Some(path) => path,
            None if sources.contains(&own_file.as_str()) => &own_file,
            None => "src/main.rs",
        };
        Some((name.to_owned(), path.to_owned()))
    });
    let discovered = sources.iter().filter_map(|&source| {
        let name = match source {
            "src/main.rs" => package,
            _ if parent(source) == "src/bin" => file_name(source).strip_suffix(".rs")?,
            _ => source.strip_prefix("src/bin/")?.strip_suffix("/main.rs")?,
        };
        Some((name.to_owned(), source.to_owned()))
    });
    let default_run = cargo.text(&["package", "default-run"]);
    (declared.chain(discovered))
        .min_by_key(|(name, path)| (Some(name.as_str()) != default_run, path != "src/main.rs"))
}

fn is_simple(app: &Folder, cargo: &Toml) -> bool {
    let sections = ["workspace", "lib", "bin", "bench", "test", "example"];
    !sections.iter().any(|name| cargo.get(&[name]).is_some())
        && !pattern!(r"\b(path|build|default-run)\s*=").is_match(&app.skim("Cargo.toml"))
        && !app.has_folder(".cargo")
}

fn toolchain(root: &Folder, cargo: &Toml) -> Result<String, Error> {
    let channel = pattern!(r#"(?m)^\s*(?:channel\s*=\s*["'])?(1\.\d{1,3}(?:\.\d{1,3})?)["']?\s*$"#);
    for name in ["rust-toolchain.toml", "rust-toolchain"] {
        if let Some(pinned) = channel.first(&root.read(name)?.unwrap_or_default()) {
            return Ok(pinned.to_owned());
        }
    }
    let minimum = cargo.text(&["package", "rust-version"]);
    Ok(version::at_least(DEFAULT_VERSION, minimum))
}

impl RustBuild {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let (mut build_image, run_image) =
            file.images(format!("rust:{}-slim", self.version), binary::DEBIAN);
        // A program that is linked against glibc does not start on Alpine.
        if is_alpine(&run_image) {
            build_image = format!("rust:{}-alpine", self.version);
        }
        file.stage(&build_image, Some("build"))?;
        if is_alpine(&build_image) {
            file.run("apk add --no-cache musl-dev")?;
        }
        let (mut build_packages, mut runtime) = (self.build_packages.clone(), self.runtime.clone());
        if self.may_need_openssl && !is_alpine(&build_image) && !run_image.contains("distroless") {
            build_packages.extend(OPENSSL.0);
            runtime.packages.extend(OPENSSL.1);
        }
        file.install_packages(&build_image, &build_packages)?;
        file.workdir("")?;
        let locked = if self.is_locked { " --locked" } else { "" };
        let build = format!("cargo build --release{locked}");
        let program = shell_words::quote(&self.program);
        let target = shell_words::join(
            self.scope
                .iter()
                .map(String::as_str)
                .chain(["--bin", &self.program]),
        );
        if self.is_simple {
            file.copy_manifests(&self.manifests)?;
            file.line("# An empty main compiles the dependencies into a layer of their own.")?;
            file.run(&format!(
                "mkdir src && echo 'fn main() {{}}' > src/main.rs && {build}"
            ))?;
        }
        file.copy_source(&self.manifests)?;
        // Cargo goes by file times, and the real main may be older than the empty one.
        let touch = if self.is_simple {
            "touch src/main.rs && "
        } else {
            ""
        };
        file.lines(&[
            format!("RUN {touch}{build} {target}"),
            format!("&& mkdir /out && cp target/release/{program} /out/server"),
        ])?;
        let mut env = Vec::new();
        if self.is_rocket {
            env.push(("ROCKET_ADDRESS", "0.0.0.0".to_owned()));
            env.extend(port.map(|port| ("ROCKET_PORT", port.to_string())));
        }
        runtime.render(file, &run_image, port, env)
    }
}
