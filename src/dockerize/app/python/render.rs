//! Writes the Dockerfile of a Python app: one stage fills a virtual environment, and the next runs
//! the app in it.

use super::PythonBuild;
use super::django::CollectStatic;
use super::manifest::{Installer, Manifest};
use crate::dockerize::app::Error;
use crate::dockerize::app::command::{cmd_argv, file_argument};
use crate::dockerize::app::dockerfile::{
    Dockerfile, EnvVar, check_literal, is_alpine, path_in_image,
};
use crate::dockerize::app::path::join;

const PIP_INSTALL: &str = "pip install --no-cache-dir";
const PATH_WITH_VIRTUALENV: &str = "/opt/venv/bin:$PATH";

const CREATE_USER_ON_ALPINE: &str =
    "adduser -D -u 10001 app && mkdir -p /app && chown app:app /app";
const CREATE_USER_ON_DEBIAN: &str =
    "useradd --create-home --user-group --uid 10001 app && mkdir -p /app && chown app:app /app";

impl PythonBuild {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let image = dockerfile.base_image_or(format!("python:{}-slim", self.version));
        let extra_packages = self.extra_packages();
        let has_virtualenv =
            self.manifest.installer != Installer::None || !extra_packages.is_empty();
        if let Some(assets) = &self.assets {
            assets.render(dockerfile)?;
        }
        if has_virtualenv {
            self.render_build_stage(dockerfile, &image, &extra_packages)?;
        }

        dockerfile.stage(&image, None)?;
        dockerfile.install_packages(&image, &self.requirements.runtime.packages)?;
        let create_user = if is_alpine(&image) {
            CREATE_USER_ON_ALPINE
        } else {
            CREATE_USER_ON_DEBIAN
        };
        dockerfile.run(create_user)?;

        let mut env = vec![EnvVar::new("PYTHONUNBUFFERED", "1")];
        if has_virtualenv {
            env.push(EnvVar::new("PATH", PATH_WITH_VIRTUALENV));
        }
        env.extend(self.app_env(port)?);
        dockerfile.env(&env)?;

        dockerfile.workdir(&self.manifest.member)?;
        if has_virtualenv {
            dockerfile.line("COPY --from=build /opt/venv /opt/venv")?;
        }
        match self.assets {
            Some(_) => dockerfile.line("COPY --from=assets --chown=app:app /app /app")?,
            None => dockerfile.line("COPY --chown=app:app . /app")?,
        }
        self.requirements
            .runtime
            .make_scripts_runnable(dockerfile, "")?;
        dockerfile.line("USER app")?;

        let mut argv = self.server.argv(port);
        match &self.collect_static {
            Some(CollectStatic::AtBuild(command)) => dockerfile.run(command)?,
            Some(CollectStatic::AtStart(command)) => {
                argv = cmd_argv(&format!("{command} && exec {}", shell_words::join(&argv)));
            }
            None => {}
        }
        dockerfile.expose_and_cmd(port, &argv)
    }

    /// The variables that let the app be imported, and that tell it its address.
    fn app_env(&self, port: Option<u16>) -> Result<Vec<EnvVar>, Error> {
        let mut env = Vec::new();
        if !self.import_root.is_empty() {
            let root = path_in_image(&join(&self.manifest.member, &self.import_root));
            env.push(EnvVar::new("PYTHONPATH", check_literal(&root)?));
        }
        if self.runs_on_import {
            // Flask then skips the `app.run()`, which would block the import forever.
            env.push(EnvVar::new("FLASK_RUN_FROM_CLI", "true"));
        }
        if let Some(port) = port {
            env.push(EnvVar::new("PORT", port));
            if let Some(variables) = self.address_variables {
                env.push(EnvVar::new(variables.host, "0.0.0.0"));
                if variables.port != "PORT" {
                    env.push(EnvVar::new(variables.port, port));
                }
            }
        }
        Ok(env)
    }

    /// Writes the stage `build`, which installs the app's packages into `/opt/venv`.
    fn render_build_stage(
        &self,
        dockerfile: &mut Dockerfile,
        image: &str,
        extra_packages: &[&str],
    ) -> Result<(), Error> {
        let manifest = &self.manifest;
        let uses_uv = matches!(manifest.installer, Installer::UvSync | Installer::UvPip);
        dockerfile.stage(image, Some("build"))?;
        dockerfile.install_packages(image, &self.requirements.build_packages)?;
        // The installer stays outside the virtual environment, and so out of the final image.
        if let Some(packages) = installer_packages(manifest.installer) {
            dockerfile.run(&format!("{PIP_INSTALL} {packages}"))?;
        }

        dockerfile.run("python -m venv /opt/venv")?;
        let mut env = vec![EnvVar::new("PATH", PATH_WITH_VIRTUALENV)];
        if uses_uv {
            env.push(EnvVar::new("VIRTUAL_ENV", "/opt/venv"));
            env.push(EnvVar::new("UV_COMPILE_BYTECODE", "1"));
            env.push(EnvVar::new("UV_PYTHON_DOWNLOADS", "never"));
        }
        dockerfile.env(&env)?;

        dockerfile.workdir("")?;
        if manifest.needs_source {
            dockerfile.copy_context(&manifest.inputs)?;
        } else {
            dockerfile.copy_manifests(&manifest.inputs)?;
        }
        install_dependencies(dockerfile, manifest)?;

        let install = if uses_uv {
            "uv pip install"
        } else {
            PIP_INSTALL
        };
        if !extra_packages.is_empty() {
            let quoted: Vec<String> = extra_packages
                .iter()
                .map(|package| format!("'{package}'"))
                .collect();
            dockerfile.run(&format!("{install} {}", quoted.join(" ")))?;
        }
        // `uv sync --package` has already installed a member of a workspace.
        if self.requirements.installs_project && manifest.member.is_empty() {
            if !manifest.needs_source {
                dockerfile.copy_context(&manifest.inputs)?;
            }
            dockerfile.run(&format!("{install} --no-deps ."))?;
        }
        Ok(())
    }

    /// The requirements that the app needs and its manifest leaves out.
    fn extra_packages(&self) -> Vec<&'static str> {
        let manifest = &self.manifest;
        let mut packages = manifest.unlisted_packages.clone();
        packages.extend(self.server.missing_packages(manifest));
        for (package, requirement) in flask_upper_bounds(manifest) {
            if !manifest.lists(package) {
                packages.push(requirement);
            }
        }
        // Gunicorn before 21 imports pkg_resources, which Setuptools has dropped.
        let has_old_gunicorn = manifest
            .pinned_release("gunicorn")
            .is_some_and(|release| release < vec![21]);
        if has_old_gunicorn && !manifest.lists("setuptools") {
            packages.push("setuptools<81");
        }
        packages
    }
}

/// The arguments of `pip install` that install the installer. `None` if pip itself is enough.
fn installer_packages(installer: Installer) -> Option<&'static str> {
    match installer {
        Installer::UvSync | Installer::UvPip => Some("'uv>=0.8,<1'"),
        Installer::Poetry => Some("'poetry>=1.8,<3' 'poetry-plugin-export>=1.8,<2'"),
        Installer::Pipenv => Some("'pipenv>=2024'"),
        Installer::None | Installer::Pip | Installer::Setuptools => None,
    }
}

/// Writes the `RUN` that installs what the manifest lists.
fn install_dependencies(dockerfile: &mut Dockerfile, manifest: &Manifest) -> Result<(), Error> {
    let install_exported = format!("&& {PIP_INSTALL} -r /tmp/requirements.txt");
    match manifest.installer {
        Installer::None => Ok(()),
        Installer::Pip => {
            let file = file_argument(manifest.file.as_deref().unwrap_or_default());
            dockerfile.run(&format!("{PIP_INSTALL} -r {}", shell_words::quote(&file)))
        }
        Installer::Setuptools => dockerfile.run(&format!("{PIP_INSTALL} .")),
        Installer::UvPip => dockerfile.run("uv pip install -r pyproject.toml"),
        Installer::UvSync => {
            let scope = match &manifest.project_name {
                Some(name) if !manifest.member.is_empty() => {
                    format!("--package {}", shell_words::quote(name))
                }
                _ => "--no-install-project".to_owned(),
            };
            dockerfile.run(&format!(
                "uv sync --active --frozen --no-dev --no-editable {scope}"
            ))
        }
        Installer::Poetry => {
            // pip cannot check the hash of a directory or a repository, and then refuses all hashes.
            let is_unhashable = manifest.needs_source || manifest.needs_git;
            let hashes = if is_unhashable {
                " --without-hashes"
            } else {
                ""
            };
            let export = format!("RUN poetry export{hashes} --output /tmp/requirements.txt");
            dockerfile.continued_lines(&[export, install_exported])
        }
        Installer::Pipenv => {
            let lock = if manifest.is_locked {
                ""
            } else {
                "pipenv lock && "
            };
            let export = format!("RUN {lock}pipenv requirements > /tmp/requirements.txt");
            dockerfile.continued_lines(&[export, install_exported])
        }
    }
}

/// Flask's dependencies, each with the requirement that holds it back. Old releases of Flask set no
/// upper bounds, and crash on import with today's releases of these.
fn flask_upper_bounds(manifest: &Manifest) -> &'static [(&'static str, &'static str)] {
    if manifest.is_locked {
        return &[];
    }
    match manifest.pinned_release("flask").as_deref() {
        Some([0 | 1, ..]) => &[
            ("werkzeug", "werkzeug<2"),
            ("jinja2", "jinja2<3"),
            ("itsdangerous", "itsdangerous<2"),
            ("markupsafe", "markupsafe<2.1"),
        ],
        Some([2, 0..=2]) => &[("werkzeug", "werkzeug<3")],
        _ => &[],
    }
}
