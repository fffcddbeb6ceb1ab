//! Detects a Cargo package, alone or in a workspace, and writes its Dockerfile: one stage compiles,
//! and the next holds the binary.

use std::collections::BTreeSet;

use super::app_dir::{AppDir, WorkspaceLocation};
use super::binary::{DEBIAN_IMAGE, RuntimeStage};
use super::command::{file_argument, to_argv};
use super::dockerfile::{Dockerfile, EnvVar, is_alpine};
use super::members::WorkspaceMembers;
use super::path::{file_name, join, parent};
use super::system::{NativeDependency, SystemRequirements, check_path_dependency};
use super::toml_document::TomlDocument;
use super::{AppType, BuildPlan, DeclineReason, Detection, Error, port, version};

const DEFAULT_VERSION: &str = "1.95";

/// Web frameworks, each with its usual port.
const FRAMEWORK_PORTS: [(&str, u16); 7] = [
    ("rocket", 8000),
    ("actix-web", 8080),
    ("axum", 3000),
    ("warp", 3030),
    ("poem", 3000),
    ("salvo", 5800),
    ("tiny_http", 8000),
];

const OPENSSL: NativeDependency = NativeDependency {
    needed_by: &["openssl-sys", "openssl"],
    build_packages: &["libssl-dev", "pkg-config"],
    runtime_packages: &["openssl"],
};

/// `NAME/FEATURE` stands for a dependency with that feature.
const NATIVE_DEPENDENCIES: [NativeDependency; 8] = [
    OPENSSL,
    NativeDependency {
        needed_by: &["openssl-src", "openssl/vendored"],
        build_packages: &["make", "perl"],
        runtime_packages: &[],
    },
    NativeDependency {
        needed_by: &["pq-sys", "diesel/postgres"],
        build_packages: &["libpq-dev", "pkg-config"],
        runtime_packages: &["libpq5"],
    },
    NativeDependency {
        needed_by: &["mysqlclient-sys", "diesel/mysql"],
        build_packages: &["default-libmysqlclient-dev", "pkg-config"],
        runtime_packages: &["libmariadb3"],
    },
    NativeDependency {
        needed_by: &["rusqlite", "diesel/sqlite"],
        build_packages: &["libsqlite3-dev", "pkg-config"],
        runtime_packages: &["libsqlite3-0"],
    },
    NativeDependency {
        needed_by: &["prost-build", "tonic-build"],
        build_packages: &["protobuf-compiler", "libprotobuf-dev"],
        runtime_packages: &[],
    },
    NativeDependency {
        needed_by: &["rdkafka"],
        build_packages: &["g++", "make", "cmake", "zlib1g-dev"],
        runtime_packages: &[],
    },
    NativeDependency {
        needed_by: &["librocksdb-sys", "rocksdb"],
        build_packages: &["g++", "libclang-dev"],
        runtime_packages: &[],
    },
];

/// With one of these, `cargo build` alone does not produce a server.
const CRATES_WITH_OWN_BUILD_TOOL: [&str; 6] = [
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
    /// Whether the dependencies are compiled first, with an empty `main` in place of the source.
    prebuilds_dependencies: bool,
    uses_rocket: bool,
    /// The arguments that tell Cargo where to look for the binary. `--package` would not do, since
    /// a dependency may have the same name as the package.
    package_selection: Vec<String>,
    binary_name: String,
    build_packages: Vec<&'static str>,
    /// Without a lockfile, any dependency may pull in OpenSSL.
    may_need_openssl: bool,
    runtime: RuntimeStage,
}

pub fn detect(app: &AppDir) -> Result<Option<Detection>, Error> {
    let Some(manifest) = app.find_file("Cargo.toml") else {
        return Ok(None);
    };
    let Some(cargo) = app.read_toml("Cargo.toml")? else {
        return Ok(None);
    };
    let Some(package_name) = cargo.string(&["package", "name"]) else {
        if cargo.has(&["workspace"]) {
            return Ok(None);
        }
        return Err(app.file_error(&manifest, "has no package name"));
    };
    let workspace = find_workspace(app, &cargo)?;
    let package = Package {
        app,
        cargo: &cargo,
        workspace: workspace.as_ref(),
        sources: app.source_files(&[".rs"])?,
    };
    let binary = package.default_binary(package_name);
    let plan = match &binary {
        Some(binary) => package.plan_build(binary)?,
        None => BuildPlan::Declined("the crate has no src/main.rs or [[bin]]".into()),
    };
    let entry_point = binary.map(|binary| binary.path);
    let port = package.find_port(entry_point.as_deref());
    Ok(Some(Detection {
        app_type: AppType::Rust,
        entry_point,
        manifest: Some(manifest),
        port,
        workspace_root: workspace.map(|workspace| workspace.root),
        notes: Vec::new(),
        plan,
    }))
}

/// The workspace above the package that lists it as a member.
fn find_workspace(app: &AppDir, cargo: &TomlDocument) -> Result<Option<WorkspaceLocation>, Error> {
    if cargo.has(&["workspace"]) {
        return Ok(None);
    }
    for candidate in app.workspace_candidates()? {
        let Ok(Some(root_cargo)) = candidate.root.read_toml("Cargo.toml") else {
            continue;
        };
        let members = WorkspaceMembers::new(&root_cargo.strings(&["workspace", "members"]));
        if members.contains(&candidate.member) {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

struct BinaryTarget {
    name: String,
    path: String,
}

/// The Cargo package that is being analyzed.
struct Package<'a> {
    app: &'a AppDir,
    /// The package's own `Cargo.toml`.
    cargo: &'a TomlDocument,
    workspace: Option<&'a WorkspaceLocation>,
    sources: Vec<&'a str>,
}

impl Package<'_> {
    /// The root of the build context.
    fn root(&self) -> &AppDir {
        self.workspace.map_or(self.app, |workspace| &workspace.root)
    }

    /// The package's directory within the build context.
    fn member(&self) -> &str {
        self.workspace.map_or("", |workspace| &workspace.member)
    }

    fn depends_on(&self, name: &str) -> bool {
        self.cargo.has(&["dependencies", name])
    }

    /// The binary that `cargo run` would start.
    fn default_binary(&self, package_name: &str) -> Option<BinaryTarget> {
        let declared = self
            .cargo
            .array(&["bin"])
            .filter_map(|bin| self.declared_binary(bin));
        let discovered = self
            .sources
            .iter()
            .filter_map(|source| discovered_binary(source, package_name));
        let default_run = self.cargo.string(&["package", "default-run"]);
        declared.chain(discovered).min_by_key(|binary| {
            let is_default_run = Some(binary.name.as_str()) == default_run;
            let is_main_rs = binary.path == "src/main.rs";
            (!is_default_run, !is_main_rs)
        })
    }

    /// Reads one `[[bin]]` table.
    fn declared_binary(&self, bin: &toml::Value) -> Option<BinaryTarget> {
        let name = bin.get("name")?.as_str()?;
        let conventional_path = format!("src/bin/{name}.rs");
        let path = match bin.get("path").and_then(toml::Value::as_str) {
            Some(path) => path,
            None if self.sources.contains(&conventional_path.as_str()) => &conventional_path,
            None => "src/main.rs",
        };
        Some(BinaryTarget {
            name: name.to_owned(),
            path: path.to_owned(),
        })
    }

    fn find_port(&self, main_file: Option<&str>) -> Option<u16> {
        let framework_port = FRAMEWORK_PORTS
            .into_iter()
            .find(|(framework, _)| self.depends_on(framework))
            .map(|(_, port)| port);
        let main_file_first = main_file.into_iter().chain(self.sources.iter().copied());
        port::in_sources(self.app, main_file_first)
            .or_else(|| port::in_sources(self.app, ["Rocket.toml"]))
            .or_else(|| port::in_env_template(self.app))
            .or(framework_port)
    }

    fn plan_build(&self, binary: &BinaryTarget) -> Result<BuildPlan, Error> {
        let system = match self.system_requirements(&binary.path) {
            Ok(system) => system,
            Err(reason) => return Ok(BuildPlan::Declined(reason)),
        };
        let crates = self.crate_names();
        let mut build_packages = Vec::new();
        let mut runtime_packages = Vec::new();
        for native in &NATIVE_DEPENDENCIES {
            if native.needed_by.iter().any(|name| crates.contains(*name)) {
                build_packages.extend(native.build_packages);
                runtime_packages.extend(native.runtime_packages);
            }
        }
        runtime_packages.extend(system.packages);

        let lockfile = self.root().find_file("Cargo.lock");
        let is_locked = lockfile.is_some();
        let root_manifest = self.root().find_file("Cargo.toml");
        Ok(BuildPlan::Rust(RustBuild {
            version: self.toolchain_version()?,
            manifests: root_manifest.into_iter().chain(lockfile).collect(),
            is_locked,
            prebuilds_dependencies: self.can_prebuild_dependencies(binary),
            uses_rocket: self.depends_on("rocket"),
            package_selection: self.package_selection(),
            binary_name: binary.name.clone(),
            build_packages,
            may_need_openssl: !is_locked && !crates.is_empty(),
            runtime: RuntimeStage::new(self.app, self.member(), runtime_packages),
        }))
    }

    /// What the running program needs from the system. Declines a package that cannot be built.
    fn system_requirements(&self, main_file: &str) -> Result<SystemRequirements, DeclineReason> {
        self.check_dependencies()?;
        let app = self.app;
        let has_prepared_queries =
            app.has_dir(".sqlx") || self.root().has_dir(".sqlx") || app.has_file("sqlx-data.json");
        let sqlx_macro = pattern!(r"\bsqlx::query\w*!");
        if !has_prepared_queries && app.any_file_matches(&self.sources, sqlx_macro) {
            return Err(
                "sqlx's macros need a database in the build; run `cargo sqlx prepare`".into(),
            );
        }
        let mut system = SystemRequirements::default();
        system.add_subprocesses(app, Some(main_file), &self.sources, |_| false)?;
        Ok(system)
    }

    fn check_dependencies(&self) -> Result<(), DeclineReason> {
        let is_in_workspace = !self.member().is_empty() || self.cargo.has(&["workspace"]);
        for (name, spec) in self.cargo.entries(&["dependencies"]) {
            if CRATES_WITH_OWN_BUILD_TOOL.contains(&name.as_str()) && spec.get("path").is_none() {
                return Err(format!("an app on {name} takes a build tool of its own"));
            }
            if let Some(path) = spec.get("path").and_then(toml::Value::as_str) {
                check_path_dependency(self.member(), name, path)?;
            } else if spec.get("workspace").is_some() && !is_in_workspace {
                return Err(format!(
                    "{name} comes from a workspace outside the allowed directory"
                ));
            }
        }
        Ok(())
    }

    /// The crates that the lockfile or the manifest names, and the features that the manifest turns
    /// on, as `NAME/FEATURE`.
    fn crate_names(&self) -> BTreeSet<String> {
        let lockfile = self.root().read_or_empty("Cargo.lock");
        let locked = pattern!(r#"(?m)^name = "(.+)""#).all_captures(&lockfile);
        let mut crates: BTreeSet<String> = locked.map(str::to_owned).collect();
        for section in ["dependencies", "build-dependencies"] {
            for (name, _) in self.cargo.entries(&[section]) {
                let features = self.cargo.strings(&[section, name, "features"]);
                crates.extend(features.iter().map(|feature| format!("{name}/{feature}")));
                crates.insert(name.clone());
            }
        }
        // With this feature, rusqlite compiles its own SQLite.
        if crates.contains("rusqlite/bundled") {
            crates.remove("rusqlite");
        }
        crates
    }

    /// Whether the package would compile from only its manifest, its lockfile and an empty `main`.
    fn can_prebuild_dependencies(&self, binary: &BinaryTarget) -> bool {
        let sections_with_files = ["workspace", "lib", "bin", "bench", "test", "example"];
        let key_with_files = pattern!(r"\b(path|build|default-run)\s*=");
        self.workspace.is_none()
            && binary.path == "src/main.rs"
            && !sections_with_files
                .iter()
                .any(|section| self.cargo.has(&[section]))
            && !self.app.file_matches("Cargo.toml", key_with_files)
            && !self.app.has_dir(".cargo")
    }

    fn package_selection(&self) -> Vec<String> {
        if !self.member().is_empty() {
            let manifest = file_argument(&join(self.member(), "Cargo.toml"));
            to_argv(&["--manifest-path", &manifest])
        } else if self.cargo.has(&["workspace", "default-members"]) {
            to_argv(&["--workspace"])
        } else {
            Vec::new()
        }
    }

    fn toolchain_version(&self) -> Result<String, Error> {
        // `channel = "1.80"`, or a line with only the version.
        let channel =
            pattern!(r#"(?m)^\s*(?:channel\s*=\s*["'])?(1\.\d{1,3}(?:\.\d{1,3})?)["']?\s*$"#);
        for name in ["rust-toolchain.toml", "rust-toolchain"] {
            let toolchain_file = self.root().read(name)?.unwrap_or_default();
            if let Some(pinned) = channel.first_capture(&toolchain_file) {
                return Ok(pinned.to_owned());
            }
        }
        let minimum = self.cargo.string(&["package", "rust-version"]);
        Ok(version::default_or_newer(DEFAULT_VERSION, minimum))
    }
}

/// The binary that Cargo infers from the path of a source file, if any.
fn discovered_binary(source: &str, package_name: &str) -> Option<BinaryTarget> {
    let name = if source == "src/main.rs" {
        package_name
    } else if parent(source) == "src/bin" {
        file_name(source).strip_suffix(".rs")?
    } else {
        source.strip_prefix("src/bin/")?.strip_suffix("/main.rs")?
    };
    Some(BinaryTarget {
        name: name.to_owned(),
        path: source.to_owned(),
    })
}

impl RustBuild {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let mut images =
            dockerfile.stage_images(format!("rust:{}-slim", self.version), DEBIAN_IMAGE);
        // A program that is linked against glibc does not start on Alpine.
        if is_alpine(&images.runtime) {
            images.build = format!("rust:{}-alpine", self.version);
        }
        let mut build_packages = self.build_packages.clone();
        let mut runtime = self.runtime.clone();
        let has_apt = !is_alpine(&images.build) && !images.runtime.contains("distroless");
        if self.may_need_openssl && has_apt {
            build_packages.extend(OPENSSL.build_packages);
            runtime.packages.extend(OPENSSL.runtime_packages);
        }

        dockerfile.stage(&images.build, Some("build"))?;
        if is_alpine(&images.build) {
            dockerfile.run("apk add --no-cache musl-dev")?;
        }
        dockerfile.install_packages(&images.build, &build_packages)?;
        dockerfile.workdir("")?;
        self.render_compilation(dockerfile)?;

        let mut env = Vec::new();
        if self.uses_rocket {
            env.push(EnvVar::new("ROCKET_ADDRESS", "0.0.0.0"));
            if let Some(port) = port {
                env.push(EnvVar::new("ROCKET_PORT", port));
            }
        }
        runtime.render(dockerfile, &images.runtime, port, env)
    }

    /// Writes the instructions that compile the binary to `/out/server`.
    fn render_compilation(&self, dockerfile: &mut Dockerfile) -> Result<(), Error> {
        let locked = if self.is_locked { " --locked" } else { "" };
        let mut build = format!("cargo build --release{locked}");
        if self.prebuilds_dependencies {
            dockerfile.copy_manifests(&self.manifests)?;
            dockerfile
                .line("# An empty main compiles the dependencies into a layer of their own.")?;
            dockerfile.run(&format!(
                "mkdir src && echo 'fn main() {{}}' > src/main.rs && {build}"
            ))?;
            // Cargo goes by file times, and the real main may be older than the empty one.
            build = format!("touch src/main.rs && {build}");
        }
        dockerfile.copy_context(&self.manifests)?;

        let selection = self.package_selection.iter().map(String::as_str);
        let target = shell_words::join(selection.chain(["--bin", &self.binary_name]));
        let binary = shell_words::quote(&self.binary_name);
        dockerfile.continued_lines(&[
            format!("RUN {build} {target}"),
            format!("&& mkdir /out && cp target/release/{binary} /out/server"),
        ])
    }
}
