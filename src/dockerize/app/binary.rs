//! The final Dockerfile stage of a compiled app (Go or Rust): the binary and the files that it reads.

use super::Error;
use super::app_dir::AppDir;
use super::dockerfile::{Dockerfile, EnvVar, path_in_image};
use super::path::join;

pub const DEBIAN_IMAGE: &str = "debian:trixie-slim";

/// A numeric user needs no entry in `/etc/passwd`, so it works on any base image. Distroless calls
/// this one `nonroot`.
const USER: &str = "65532:65532";

const CA_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Directories that servers often read at run time.
const ASSET_DIRS: [&str; 12] = [
    "assets",
    "config",
    "configs",
    "dist",
    "locales",
    "migrations",
    "public",
    "static",
    "templates",
    "ui",
    "views",
    "web",
];

/// Files that servers often read at run time.
const ASSET_FILES: [&str; 6] = [
    "config.json",
    "config.toml",
    "config.yaml",
    "config.yml",
    "index.html",
    "Rocket.toml",
];

#[derive(Debug, Clone)]
pub struct RuntimeStage {
    /// The app's directory within the build context.
    member: String,
    /// The files and directories to copy next to the binary.
    assets: Vec<String>,
    /// The Debian packages to install.
    pub packages: Vec<&'static str>,
}

impl RuntimeStage {
    pub fn new(app: &AppDir, member: &str, packages: Vec<&'static str>) -> Self {
        let dirs = ASSET_DIRS.into_iter().filter(|dir| app.has_dir(dir));
        let files = ASSET_FILES.into_iter().filter(|file| app.has_file(file));
        Self {
            member: member.to_owned(),
            assets: dirs.chain(files).map(str::to_owned).collect(),
            packages,
        }
    }

    /// Writes the stage. The stage named `build` must leave the binary at `/out/server`.
    pub fn render(
        &self,
        dockerfile: &mut Dockerfile,
        image: &str,
        port: Option<u16>,
        mut env: Vec<EnvVar>,
    ) -> Result<(), Error> {
        dockerfile.stage(image, None)?;
        dockerfile.install_packages(image, &self.packages)?;
        if !image.contains("distroless") {
            dockerfile.copy("--from=build", &[CA_CERTIFICATES, CA_CERTIFICATES])?;
        }
        if let Some(port) = port {
            env.push(EnvVar::new("HOST", "0.0.0.0"));
            env.push(EnvVar::new("PORT", port));
        }
        dockerfile.env(&env)?;
        let copy_flags = format!("--from=build --chown={USER}");
        dockerfile.copy(&copy_flags, &["/out", "/app"])?;
        dockerfile.workdir("")?;
        for asset in &self.assets {
            let source = path_in_image(&join(&self.member, asset));
            dockerfile.copy(&copy_flags, &[&source, asset])?;
        }
        dockerfile.line(&format!("USER {USER}"))?;
        dockerfile.expose_and_cmd(port, &["/app/server".to_owned()])
    }
}
