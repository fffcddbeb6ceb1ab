//! The Dockerfile of a Node app: one stage installs and builds, and the next holds only what runs.

use super::install::{Install, Manager};
use super::launch::Launch;
use super::needs::Tools;
use super::{Assets, NodeBuild, Output};
use crate::dockerize::app::dockerfile::{Dockerfile, in_app, literal};
use crate::dockerize::app::path::join;
use crate::dockerize::app::site::Site;
use crate::dockerize::app::{Error, Reason, site, start, version};

const FROM_BUILD: &str = "--from=build --chown=node:node";

#[derive(Clone, Copy, PartialEq)]
enum Packages {
    All,
    Production,
}

impl NodeBuild {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let install = &self.install;
        let built = |path: &str| in_app(&join(&install.member, path));
        match &self.output {
            Output::Server(launch) => self.render_server(file, launch, port),
            Output::Site(bundle) => {
                let (build_image, run_image) =
                    file.images(install.build_image(&self.build_tools), site::IMAGE);
                install.build_stage(file, &build_image, "build", &self.build, &self.build_tools)?;
                let site = Site {
                    image: &run_image,
                    stage: Some("build"),
                    folder: &built(&bundle.folder),
                    index: "index.html",
                    base: bundle.base.as_deref(),
                    routing: bundle.routing,
                };
                site.render(file, port)
            }
            Output::NextStandalone { has_public } => {
                install.build_stage(
                    file,
                    &file.image(install.build_image(&self.build_tools)),
                    "build",
                    &self.build,
                    &self.build_tools,
                )?;
                install.run_stage(file, &self.tools)?;
                let mut env = server_env(port);
                // Docker sets this to the container's name, and Next binds to it.
                env.push(("HOSTNAME", "0.0.0.0".to_owned()));
                file.env(&env)?;
                file.copy(FROM_BUILD, &[&built(".next/standalone"), "/app"])?;
                for folder in [".next/static"]
                    .into_iter()
                    .chain(has_public.then_some("public"))
                {
                    file.copy(FROM_BUILD, &[&built(folder), &built(folder)])?;
                }
                file.workdir(&install.member)?;
                file.line("USER node")?;
                file.start(port, &start::words(&["node", "server.js"]))
            }
        }
    }

    fn render_server(
        &self,
        file: &mut Dockerfile,
        launch: &Launch,
        port: Option<u16>,
    ) -> Result<(), Error> {
        let install = &self.install;
        let image = file.image(install.build_image(&self.build_tools));
        let builds =
            !self.build.is_empty() || install.needs_source || self.tools.needs_dev_packages;
        if builds {
            install.build_stage(file, &image, "build", &self.build, &self.build_tools)?;
            if let Some(prune) = install.prune().filter(|_| !self.tools.needs_dev_packages) {
                file.run(prune)?;
            }
        } else {
            install.install_stage(
                file,
                &image,
                "build",
                Packages::Production,
                &self.build_tools,
            )?;
        }

        install.run_stage(file, &self.tools)?;
        let mut env = server_env(port);
        if launch.argv.first().is_some_and(|program| program != "node") {
            let mut path = String::new();
            for folder in [install.member.as_str()]
                .into_iter()
                .chain(install.is_workspace.then_some(""))
            {
                path.push_str(literal(&in_app(&join(folder, "node_modules/.bin:")))?);
            }
            env.push(("PATH", format!("{path}$PATH")));
        }
        file.env(&env)?;
        file.copy(FROM_BUILD, &["/app", "/app"])?;
        if !builds {
            file.line("COPY --chown=node:node . /app")?;
        }
        file.workdir(&install.member)?;
        self.tools.system.make_scripts_runnable(file, "")?;
        file.line("USER node")?;
        file.start(port, &launch.argv)
    }
}

impl Assets {
    pub fn render(&self, file: &mut Dockerfile) -> Result<(), Error> {
        let build = format!("{} && rm -rf node_modules", self.build);
        self.install.build_stage(
            file,
            &self.install.build_image(&self.tools),
            "assets",
            &[build],
            &self.tools,
        )
    }
}

fn server_env(port: Option<u16>) -> Vec<(&'static str, String)> {
    let mut env = vec![("NODE_ENV", "production".to_owned())];
    if let Some(port) = port {
        env.extend([("HOST", "0.0.0.0".to_owned()), ("PORT", port.to_string())]);
    }
    env
}

impl Install {
    /// The full image has git, Python and a compiler.
    fn build_image(&self, tools: &Tools) -> String {
        let is_full = self.needs_toolchain || tools.needs_full_image;
        format!(
            "node:{}{}",
            self.node_version,
            if is_full { "" } else { "-slim" }
        )
    }

    /// Debian no longer serves packages for the release that old Node images are made from.
    pub fn check_packages(&self, tools: &Tools) -> Result<(), Reason> {
        match tools.system.packages.first() {
            Some(package) if version::parse(&self.node_version) < vec![18] => Err(format!(
                "the app needs Debian's {package}, which the image of Node {} can no longer install",
                self.node_version
            )),
            _ => Ok(()),
        }
    }

    fn run_stage(&self, file: &mut Dockerfile, tools: &Tools) -> Result<(), Error> {
        let image = file.image(format!("node:{}-slim", self.node_version));
        file.stage(&image, None)?;
        file.install_packages(&image, &tools.system.packages)?;
        (tools.managers.iter()).try_for_each(|program| self.install_manager(file, program))
    }

    fn build_stage(
        &self,
        file: &mut Dockerfile,
        image: &str,
        name: &str,
        build: &[String],
        tools: &Tools,
    ) -> Result<(), Error> {
        self.install_stage(file, image, name, Packages::All, tools)?;
        if !self.needs_source {
            file.line("COPY . .")?;
            tools.system.make_scripts_runnable(file, &self.member)?;
        }
        // Webpack 4 hashes with MD4, which Node 17 turned off.
        if self.needs_legacy_openssl && version::parse(&self.node_version) >= vec![17] {
            file.line("ENV NODE_OPTIONS=--openssl-legacy-provider")?;
        }
        build.iter().try_for_each(|command| file.run(command))
    }

    fn install_stage(
        &self,
        file: &mut Dockerfile,
        image: &str,
        name: &str,
        packages: Packages,
        tools: &Tools,
    ) -> Result<(), Error> {
        file.stage(image, Some(name))?;
        file.install_packages(image, &tools.system.packages)?;
        let mut managers = tools.managers.clone();
        managers.insert(self.manager.program());
        (managers.iter()).try_for_each(|program| self.install_manager(file, program))?;
        if self.manager == Manager::YarnBerry {
            // With Plug'n'Play the app could only be started through Yarn.
            file.line("ENV YARN_NODE_LINKER=node-modules")?;
        }
        file.workdir("")?;
        if self.needs_source {
            file.copy_source(&self.inputs)?;
            tools.system.make_scripts_runnable(file, &self.member)?;
        } else {
            file.copy_manifests(&self.inputs)?;
        }
        let (install, frozen, production) = match self.manager {
            Manager::Npm if self.is_locked => ("npm ci", "", " --omit=dev"),
            Manager::Npm => ("npm install", "", " --omit=dev"),
            Manager::Pnpm => ("pnpm install", " --frozen-lockfile", " --prod"),
            Manager::YarnClassic => ("yarn install", " --frozen-lockfile", " --production"),
            Manager::YarnBerry => ("yarn install", " --immutable", ""),
            Manager::Bun => ("bun install", " --frozen-lockfile", " --production"),
        };
        let frozen = if self.is_locked { frozen } else { "" };
        let production = if packages == Packages::Production {
            production
        } else {
            ""
        };
        file.run(&format!("{install}{frozen}{production}"))
    }

    /// Installs the app's own manager in its version, or another that a script names.
    fn install_manager(&self, file: &mut Dockerfile, program: &str) -> Result<(), Error> {
        let own = self
            .manager_version
            .as_deref()
            .filter(|_| program == self.manager.program());
        // Some Node images come with a Yarn, which `--force` replaces.
        let (package, default) = match program {
            "yarn" if self.manager == Manager::YarnBerry => ("--force @yarnpkg/cli-dist", "4"),
            "yarn" => ("--force yarn", "1"),
            "pnpm" => ("pnpm", "10"),
            "bun" => ("bun", "1"),
            _ => return Ok(()),
        };
        file.run(&format!(
            "npm install --global {package}@{}",
            own.unwrap_or(default)
        ))
    }

    /// Removes the packages that only the build needed.
    fn prune(&self) -> Option<&'static str> {
        let release = version::parse(self.manager_version.as_deref().unwrap_or_default());
        match self.manager {
            // Its prune has no such option yet, but takes the setting.
            Manager::Pnpm if !self.is_workspace && release < vec![9] => {
                Some("CI=true pnpm prune --prod --config.ignore-scripts=true")
            }
            Manager::Npm => Some("npm prune --omit=dev --ignore-scripts"),
            Manager::Pnpm if !self.is_workspace => {
                Some("CI=true pnpm prune --prod --ignore-scripts")
            }
            Manager::YarnClassic => {
                Some("yarn install --production --ignore-scripts --prefer-offline")
            }
            Manager::Pnpm | Manager::YarnBerry | Manager::Bun => None,
        }
    }
}
