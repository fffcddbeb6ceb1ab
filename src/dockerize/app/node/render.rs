//! Writes the Dockerfile of a Node app: one stage installs and builds, and the next holds only what
//! runs.

use super::bundle::Bundle;
use super::stages::{BuildStage, InstallScope, prune_command, start_runtime_stage};
use super::start::StartCommand;
use super::{BuildOutput, NodeBuild};
use crate::dockerize::app::Error;
use crate::dockerize::app::command::to_argv;
use crate::dockerize::app::dockerfile::{Dockerfile, EnvVar, check_literal, path_in_image};
use crate::dockerize::app::path::join;
use crate::dockerize::app::site::{NGINX_IMAGE, NginxStage};

const COPY_FROM_BUILD: &str = "--from=build --chown=node:node";

impl NodeBuild {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        match &self.output {
            BuildOutput::Server(start) => self.render_server(dockerfile, start, port),
            BuildOutput::Site(bundle) => self.render_site(dockerfile, bundle, port),
            BuildOutput::NextStandalone { has_public_dir } => {
                let mut static_dirs = vec![".next/static"];
                if *has_public_dir {
                    static_dirs.push("public");
                }
                self.render_next_standalone(dockerfile, &static_dirs, port)
            }
        }
    }

    fn render_server(
        &self,
        dockerfile: &mut Dockerfile,
        start: &StartCommand,
        port: Option<u16>,
    ) -> Result<(), Error> {
        let install = &self.install;
        let runtime = &self.runtime_requirements;
        let stage = self.build_stage();
        let image = dockerfile.base_image_or(stage.default_image());
        let needs_full_build =
            !self.build_commands.is_empty() || install.needs_source || runtime.needs_dev_packages;
        if needs_full_build {
            stage.render(dockerfile, &image, &self.build_commands)?;
            if !runtime.needs_dev_packages
                && let Some(prune) = prune_command(install)
            {
                dockerfile.run(prune)?;
            }
        } else {
            stage.render_install(dockerfile, &image, InstallScope::Production)?;
        }

        start_runtime_stage(dockerfile, install, runtime)?;
        let mut env = server_env(port);
        if start.argv.first().is_some_and(|program| program != "node") {
            env.push(EnvVar::new("PATH", self.path_with_package_programs()?));
        }
        dockerfile.env(&env)?;
        dockerfile.copy(COPY_FROM_BUILD, &["/app", "/app"])?;
        if !needs_full_build {
            dockerfile.line("COPY --chown=node:node . /app")?;
        }
        dockerfile.workdir(&install.member)?;
        runtime.system.make_scripts_runnable(dockerfile, "")?;
        dockerfile.line("USER node")?;
        dockerfile.expose_and_cmd(port, &start.argv)
    }

    /// A value for `PATH` that starts with the programs of the installed packages.
    fn path_with_package_programs(&self) -> Result<String, Error> {
        let mut package_dirs = vec![self.install.member.as_str()];
        if self.install.is_workspace {
            package_dirs.push("");
        }
        let mut path = String::new();
        for dir in package_dirs {
            let entry = path_in_image(&join(dir, "node_modules/.bin:"));
            path.push_str(check_literal(&entry)?);
        }
        Ok(format!("{path}$PATH"))
    }

    fn render_site(
        &self,
        dockerfile: &mut Dockerfile,
        bundle: &Bundle,
        port: Option<u16>,
    ) -> Result<(), Error> {
        let stage = self.build_stage();
        let images = dockerfile.stage_images(stage.default_image(), NGINX_IMAGE);
        stage.render(dockerfile, &images.build, &self.build_commands)?;

        let nginx = NginxStage {
            image: &images.runtime,
            source_stage: Some(stage.name),
            source_dir: &self.app_path_in_image(&bundle.dir),
            index: "index.html",
            base_path: bundle.base_path.as_deref(),
            routing: bundle.routing,
        };
        nginx.render(dockerfile, port)
    }

    /// Next.js leaves the `static_dirs` out of its standalone output, so they are copied separately.
    fn render_next_standalone(
        &self,
        dockerfile: &mut Dockerfile,
        static_dirs: &[&str],
        port: Option<u16>,
    ) -> Result<(), Error> {
        let stage = self.build_stage();
        let image = dockerfile.base_image_or(stage.default_image());
        stage.render(dockerfile, &image, &self.build_commands)?;

        start_runtime_stage(dockerfile, &self.install, &self.runtime_requirements)?;
        let mut env = server_env(port);
        // Docker sets this to the container's name, and Next binds to it.
        env.push(EnvVar::new("HOSTNAME", "0.0.0.0"));
        dockerfile.env(&env)?;
        let standalone = self.app_path_in_image(".next/standalone");
        dockerfile.copy(COPY_FROM_BUILD, &[&standalone, "/app"])?;
        for dir in static_dirs {
            let path = self.app_path_in_image(dir);
            dockerfile.copy(COPY_FROM_BUILD, &[&path, &path])?;
        }
        dockerfile.workdir(&self.install.member)?;
        dockerfile.line("USER node")?;
        dockerfile.expose_and_cmd(port, &to_argv(&["node", "server.js"]))
    }

    fn build_stage(&self) -> BuildStage<'_> {
        BuildStage {
            name: "build",
            install: &self.install,
            requirements: &self.build_requirements,
        }
    }

    /// Where a path that is relative to the app's directory is in the image.
    fn app_path_in_image(&self, path: &str) -> String {
        path_in_image(&join(&self.install.member, path))
    }
}

fn server_env(port: Option<u16>) -> Vec<EnvVar> {
    let mut env = vec![EnvVar::new("NODE_ENV", "production")];
    if let Some(port) = port {
        env.push(EnvVar::new("HOST", "0.0.0.0"));
        env.push(EnvVar::new("PORT", port));
    }
    env
}
