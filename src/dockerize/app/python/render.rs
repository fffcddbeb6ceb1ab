//! The Dockerfile of a Python app: one stage fills a virtual environment, and the next runs on it.

use super::PythonBuild;
use super::django::CollectStatic;
use super::manifest::Installer;
use crate::dockerize::app::dockerfile::{Dockerfile, in_app, is_alpine, literal};
use crate::dockerize::app::path::join;
use crate::dockerize::app::{Error, start};

const UV: &str = "'uv>=0.8,<1'";
const POETRY: &str = "'poetry>=1.8,<3' 'poetry-plugin-export>=1.8,<2'";
const PIPENV: &str = "'pipenv>=2024'";

impl PythonBuild {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let image = file.image(format!("python:{}-slim", self.version));
        let path = ("PATH", "/opt/venv/bin:$PATH".to_owned());
        let additions = self.additions();
        let installs = self.manifest.installer != Installer::Nothing || !additions.is_empty();
        if let Some(assets) = &self.assets {
            assets.render(file)?;
        }
        if installs {
            file.stage(&image, Some("build"))?;
            file.install_packages(&image, &self.system.build)?;
            self.install(file, &additions)?;
        }

        file.stage(&image, None)?;
        file.install_packages(&image, &self.system.run.packages)?;
        file.run(if is_alpine(&image) {
            "adduser -D -u 10001 app && mkdir -p /app && chown app:app /app"
        } else {
            "useradd --create-home --user-group --uid 10001 app && mkdir -p /app && chown app:app /app"
        })?;
        let mut env = vec![("PYTHONUNBUFFERED", "1".to_owned())];
        env.extend(installs.then_some(path));
        if !self.import_root.is_empty() {
            let root = in_app(&join(&self.manifest.member, &self.import_root));
            env.push(("PYTHONPATH", literal(&root)?.to_owned()));
        }
        if self.runs_on_import {
            // Flask then skips the `app.run()`, which would hold the import for ever.
            env.push(("FLASK_RUN_FROM_CLI", "true".to_owned()));
        }
        if let Some(port) = port {
            env.push(("PORT", port.to_string()));
            if let Some([host, number]) = self.address_variables {
                env.push((host, "0.0.0.0".to_owned()));
                env.extend((number != "PORT").then(|| (number, port.to_string())));
            }
        }
        file.env(&env)?;
        file.workdir(&self.manifest.member)?;
        if installs {
            file.line("COPY --from=build /opt/venv /opt/venv")?;
        }
        match self.assets {
            Some(_) => file.line("COPY --from=assets --chown=app:app /app /app")?,
            None => file.line("COPY --chown=app:app . /app")?,
        }
        self.system.run.make_scripts_runnable(file, "")?;
        file.line("USER app")?;
        let mut argv = self.server.argv(port);
        match &self.collect_static {
            Some(CollectStatic::AtBuild(command)) => file.run(command)?,
            Some(CollectStatic::AtStart(command)) => {
                argv = start::argv(&format!("{command} && exec {}", shell_words::join(&argv)));
            }
            None => {}
        }
        file.start(port, &argv)
    }

    fn install(&self, file: &mut Dockerfile, additions: &[&str]) -> Result<(), Error> {
        let manifest = &self.manifest;
        let pip = "pip install --no-cache-dir";
        let tool = match manifest.installer {
            Installer::Uv | Installer::Project => Some(UV),
            Installer::Poetry => Some(POETRY),
            Installer::Pipenv => Some(PIPENV),
            Installer::Nothing | Installer::Requirements | Installer::Setuptools => None,
        };
        if let Some(tool) = tool {
            file.run(&format!("{pip} {tool}"))?;
        }
        file.run("python -m venv /opt/venv")?;
        let mut env = vec![("PATH", "/opt/venv/bin:$PATH".to_owned())];
        if tool == Some(UV) {
            env.push(("VIRTUAL_ENV", "/opt/venv".to_owned()));
            env.push(("UV_COMPILE_BYTECODE", "1".to_owned()));
            env.push(("UV_PYTHON_DOWNLOADS", "never".to_owned()));
        }
        file.env(&env)?;
        file.workdir("")?;
        if manifest.needs_source {
            file.copy_source(&manifest.inputs)?;
        } else {
            file.copy_manifests(&manifest.inputs)?;
        }
        let exported = format!("&& {pip} -r /tmp/requirements.txt");
        match manifest.installer {
            Installer::Nothing => {}
            Installer::Requirements => {
                let list = start::file_argument(manifest.file.as_deref().unwrap_or_default());
                file.run(&format!("{pip} -r {}", shell_words::quote(&list)))?;
            }
            Installer::Setuptools => file.run(&format!("{pip} ."))?,
            Installer::Project => file.run("uv pip install -r pyproject.toml")?,
            Installer::Uv => {
                let scope = match (&manifest.project, manifest.member.is_empty()) {
                    (Some(name), false) => format!("--package {}", shell_words::quote(name)),
                    _ => "--no-install-project".to_owned(),
                };
                file.run(&format!(
                    "uv sync --active --frozen --no-dev --no-editable {scope}"
                ))?;
            }
            Installer::Poetry => {
                // pip cannot check the hash of a folder or a repository, and then refuses them all.
                let is_unhashable = manifest.needs_source || manifest.needs_git;
                let hashes = if is_unhashable {
                    " --without-hashes"
                } else {
                    ""
                };
                let export = format!("RUN poetry export{hashes} --output /tmp/requirements.txt");
                file.lines(&[export, exported])?;
            }
            Installer::Pipenv => {
                let lock = if manifest.is_locked {
                    ""
                } else {
                    "pipenv lock && "
                };
                let export = format!("RUN {lock}pipenv requirements > /tmp/requirements.txt");
                file.lines(&[export, exported])?;
            }
        }
        let add = if tool == Some(UV) {
            "uv pip install"
        } else {
            pip
        };
        if !additions.is_empty() {
            let quoted: Vec<String> = additions.iter().map(|it| format!("'{it}'")).collect();
            file.run(&format!("{add} {}", quoted.join(" ")))?;
        }
        if self.system.installs_project && manifest.member.is_empty() {
            if !manifest.needs_source {
                file.copy_source(&manifest.inputs)?;
            }
            file.run(&format!("{add} --no-deps ."))?;
        }
        Ok(())
    }

    /// What the app needs and its manifest leaves out.
    fn additions(&self) -> Vec<&'static str> {
        let manifest = &self.manifest;
        let mut additions = manifest.unlisted.clone();
        additions.extend(self.server.missing_packages(manifest));
        // Old releases of Flask set no upper bounds, and crash on import with today's helpers.
        let bounds: &[(&str, &str)] = match manifest.pinned("flask").as_deref() {
            _ if manifest.is_locked => &[],
            Some([0 | 1, ..]) => &[
                ("werkzeug", "werkzeug<2"),
                ("jinja2", "jinja2<3"),
                ("itsdangerous", "itsdangerous<2"),
                ("markupsafe", "markupsafe<2.1"),
            ],
            Some([2, 0..=2]) => &[("werkzeug", "werkzeug<3")],
            _ => &[],
        };
        let open = bounds.iter().filter(|(name, _)| !manifest.lists(name));
        additions.extend(open.map(|(_, bound)| *bound));
        // Gunicorn before 21 imports pkg_resources, which Setuptools has dropped.
        if manifest.pinned("gunicorn").is_some_and(|it| it < vec![21])
            && !manifest.lists("setuptools")
        {
            additions.push("setuptools<81");
        }
        additions
    }
}
