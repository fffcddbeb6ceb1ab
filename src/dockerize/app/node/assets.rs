//! The Node stage that builds the CSS and scripts of an app in another language.

use super::install::Install;
use super::package::Package;
use super::project::Project;
use super::requirements::StageRequirements;
use super::stages::BuildStage;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::dockerfile::Dockerfile;
use crate::dockerize::app::{DeclineReason, Error};

const BUILD_SCRIPTS: [&str; 3] = ["build", "build:css", "build-css"];

#[derive(Debug, Clone)]
pub struct AssetBuild {
    install: Install,
    command: String,
    requirements: StageRequirements,
}

impl AssetBuild {
    /// Returns `None` if the app has no script that builds assets, and a reason to decline the app
    /// if that script cannot run in an image.
    pub fn detect(app: &AppDir) -> Result<Option<Result<Self, DeclineReason>>, Error> {
        let Some(package) = Package::read(app, "")? else {
            return Ok(None);
        };
        // A script that watches for changes would never finish.
        let builds_once = |name: &&str| {
            package
                .script(name)
                .is_some_and(|script| !script.contains("--watch"))
        };
        let Some(script) = BUILD_SCRIPTS.into_iter().find(builds_once) else {
            return Ok(None);
        };

        let install = Install::read(app, &package, None)?;
        let command = install.manager.script_command("", script);
        let project = Project {
            app,
            package: &package,
            install: &install,
        };
        let requirements = StageRequirements::for_build(project, &project.trace_build(script));
        let build = requirements.map(|requirements| Self {
            install,
            command,
            requirements,
        });
        Ok(Some(build))
    }

    pub fn install_inputs(&self) -> &[String] {
        &self.install.inputs
    }

    /// Writes the stage `assets`, which leaves the app and its built assets in `/app`.
    pub fn render(&self, dockerfile: &mut Dockerfile) -> Result<(), Error> {
        let stage = BuildStage {
            name: "assets",
            install: &self.install,
            requirements: &self.requirements,
        };
        let command = format!("{} && rm -rf node_modules", self.command);
        stage.render(dockerfile, &stage.default_image(), &[command])
    }
}
