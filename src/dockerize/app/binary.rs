//! The final stage of a compiled app.

use super::Error;
use super::dockerfile::{Dockerfile, in_app};
use super::folder::Folder;
use super::path::join;

pub const DEBIAN: &str = "debian:trixie-slim";

/// A number needs no entry in `/etc/passwd`, so it works on any base. Distroless calls it `nonroot`.
const USER: &str = "65532:65532";

/// Folders that servers read while they run.
const ASSET_FOLDERS: [&str; 12] = [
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

const ASSET_FILES: [&str; 6] = [
    "config.json",
    "config.toml",
    "config.yaml",
    "config.yml",
    "index.html",
    "Rocket.toml",
];

#[derive(Debug, Clone)]
pub struct Runtime {
    /// The app's folder within the build context.
    pub member: String,
    pub assets: Vec<String>,
    pub packages: Vec<&'static str>,
}

pub fn assets(app: &Folder) -> Vec<String> {
    let folders = ASSET_FOLDERS.into_iter().filter(|it| app.has_folder(it));
    let files = ASSET_FILES.into_iter().filter(|it| app.has_file(it));
    folders.chain(files).map(str::to_owned).collect()
}

impl Runtime {
    /// Expects the program at `/out/server` in the stage `build`.
    pub fn render(
        &self,
        file: &mut Dockerfile,
        image: &str,
        port: Option<u16>,
        mut env: Vec<(&str, String)>,
    ) -> Result<(), Error> {
        file.stage(image, None)?;
        file.install_packages(image, &self.packages)?;
        if !image.contains("distroless") {
            let bundle = "/etc/ssl/certs/ca-certificates.crt";
            file.copy("--from=build", &[bundle, bundle])?;
        }
        if let Some(port) = port {
            env.extend([("HOST", "0.0.0.0".to_owned()), ("PORT", port.to_string())]);
        }
        file.env(&env)?;
        let owned = format!("--from=build --chown={USER}");
        file.copy(&owned, &["/out", "/app"])?;
        file.workdir("")?;
        for asset in &self.assets {
            file.copy(&owned, &[&in_app(&join(&self.member, asset)), asset])?;
        }
        file.line(&format!("USER {USER}"))?;
        file.start(port, &["/app/server".to_owned()])
    }
}
