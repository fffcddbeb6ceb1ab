//! Writes the parts that all Node Dockerfiles share: the stage that installs and builds, and the
//! start of the stage that runs a server.

use super::install::Install;
use super::manager::PackageManager;
use super::requirements::StageRequirements;
use crate::dockerize::app::dockerfile::Dockerfile;
use crate::dockerize::app::{Error, version};

/// Which dependencies an install includes.
#[derive(Clone, Copy, PartialEq)]
pub enum InstallScope {
    All,
    Production,
}

pub struct BuildStage<'a> {
    pub name: &'static str,
    pub install: &'a Install,
    pub requirements: &'a StageRequirements,
}

impl BuildStage<'_> {
    /// The slim image, unless the stage needs the git, Python or compiler of the full one.
    pub fn default_image(&self) -> String {
        let version = &self.install.node_version;
        if self.install.needs_toolchain || self.requirements.needs_full_image {
            format!("node:{version}")
        } else {
            format!("node:{version}-slim")
        }
    }

    /// Writes a stage that installs all dependencies, copies the source and runs `commands`.
    pub fn render(
        &self,
        dockerfile: &mut Dockerfile,
        image: &str,
        commands: &[String],
    ) -> Result<(), Error> {
        let install = self.install;
        self.render_install(dockerfile, image, InstallScope::All)?;
        if !install.needs_source {
            dockerfile.line("COPY . .")?;
            self.requirements
                .system
                .make_scripts_runnable(dockerfile, &install.member)?;
        }
        // Webpack 4 hashes with MD4, which Node 17 turned off.
        if install.uses_old_webpack && !install.is_node_older_than(17) {
            dockerfile.line("ENV NODE_OPTIONS=--openssl-legacy-provider")?;
        }
        for command in commands {
            dockerfile.run(command)?;
        }
        Ok(())
    }

    /// Writes the stage up to the install. The source is copied only if the install needs it.
    pub fn render_install(
        &self,
        dockerfile: &mut Dockerfile,
        image: &str,
        scope: InstallScope,
    ) -> Result<(), Error> {
        let install = self.install;
        let system = &self.requirements.system;
        dockerfile.stage(image, Some(self.name))?;
        dockerfile.install_packages(image, &system.packages)?;

        let mut managers = self.requirements.managers.clone();
        managers.insert(install.manager.program());
        for program in managers {
            install_manager(dockerfile, install, program)?;
        }
        if install.manager == PackageManager::YarnBerry {
            // With Plug'n'Play the app could only be started through Yarn.
            dockerfile.line("ENV YARN_NODE_LINKER=node-modules")?;
        }

        dockerfile.workdir("")?;
        if install.needs_source {
            dockerfile.copy_context(&install.inputs)?;
            system.make_scripts_runnable(dockerfile, &install.member)?;
        } else {
            dockerfile.copy_manifests(&install.inputs)?;
        }
        dockerfile.run(&install_command(install, scope))
    }
}

/// Starts the final stage of a server, and installs the programs that it needs.
pub fn start_runtime_stage(
    dockerfile: &mut Dockerfile,
    install: &Install,
    requirements: &StageRequirements,
) -> Result<(), Error> {
    let image = dockerfile.base_image_or(format!("node:{}-slim", install.node_version));
    dockerfile.stage(&image, None)?;
    dockerfile.install_packages(&image, &requirements.system.packages)?;
    for program in &requirements.managers {
        install_manager(dockerfile, install, program)?;
    }
    Ok(())
}

/// Installs the app's own package manager in its version, or another one in a default version.
fn install_manager(
    dockerfile: &mut Dockerfile,
    install: &Install,
    program: &str,
) -> Result<(), Error> {
    // Some Node images come with a Yarn, which `--force` replaces.
    let (package, default_version) = match program {
        "yarn" if install.manager == PackageManager::YarnBerry => {
            ("--force @yarnpkg/cli-dist", "4")
        }
        "yarn" => ("--force yarn", "1"),
        "pnpm" => ("pnpm", "10"),
        "bun" => ("bun", "1"),
        _ => return Ok(()),
    };
    let version = match &install.manager_version {
        Some(version) if program == install.manager.program() => version,
        _ => default_version,
    };
    dockerfile.run(&format!("npm install --global {package}@{version}"))
}

fn install_command(install: &Install, scope: InstallScope) -> String {
    let mut command = format!("{} install", install.manager.program());
    if install.is_locked {
        match install.manager {
            PackageManager::Npm => command = "npm ci".to_owned(),
            PackageManager::YarnBerry => command.push_str(" --immutable"),
            PackageManager::Pnpm | PackageManager::YarnClassic | PackageManager::Bun => {
                command.push_str(" --frozen-lockfile")
            }
        }
    }
    if scope == InstallScope::Production {
        match install.manager {
            PackageManager::Npm => command.push_str(" --omit=dev"),
            PackageManager::Pnpm => command.push_str(" --prod"),
            PackageManager::YarnClassic | PackageManager::Bun => command.push_str(" --production"),
            PackageManager::YarnBerry => {}
        }
    }
    command
}

/// The command that removes the packages that only the build needed, if the manager has one.
pub fn prune_command(install: &Install) -> Option<&'static str> {
    let manager_version = version::parse(install.manager_version.as_deref().unwrap_or_default());
    match install.manager {
        PackageManager::Npm => Some("npm prune --omit=dev --ignore-scripts"),
        PackageManager::Pnpm if install.is_workspace => None,
        // Before pnpm 9, `prune` has no `--ignore-scripts`, but takes the setting.
        PackageManager::Pnpm if manager_version < vec![9] => {
            Some("CI=true pnpm prune --prod --config.ignore-scripts=true")
        }
        PackageManager::Pnpm => Some("CI=true pnpm prune --prod --ignore-scripts"),
        PackageManager::YarnClassic => {
            Some("yarn install --production --ignore-scripts --prefer-offline")
        }
        PackageManager::YarnBerry | PackageManager::Bun => None,
    }
}
