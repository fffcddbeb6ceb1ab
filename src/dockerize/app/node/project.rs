//! The Node project that is being analyzed: what its build runs, and where its programs come from.

use super::install::Install;
use super::package::Package;
use super::{manager, scripts};
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::system::{is_system_program, may_provide};

/// Programs that are not named after their package, each with that package.
const PROGRAM_PACKAGES: [(&str, &str); 9] = [
    ("tsc", "typescript"),
    ("ng", "@angular/cli"),
    ("nest", "@nestjs/cli"),
    ("babel-node", "@babel/node"),
    ("nuxi", "nuxt"),
    ("run-s", "npm-run-all"),
    ("run-p", "npm-run-all"),
    ("tsnd", "ts-node-dev"),
    ("rw", "@redwoodjs/core"),
];

/// What a package's name may add to that of its program, as in `webpack-cli`.
const PACKAGE_SUFFIXES: [&str; 5] = ["", "2", "-cli", "-bin", "-extended"];

#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub app: &'a AppDir,
    pub package: &'a Package,
    pub install: &'a Install,
}

/// How an npm package's program gets into the image.
#[derive(Clone, Copy, PartialEq)]
pub enum ProgramOrigin {
    Dependency,
    /// A package that a production install may leave out.
    DevDependency,
    /// `npx` or a similar wrapper downloads it.
    Download,
}

impl Project<'_> {
    /// The invocations of the install hooks and of the build script named `script`.
    pub fn trace_build(self, script: &str) -> Vec<Invocation> {
        ["install", "postinstall", "prepare", script]
            .into_iter()
            .filter(|name| self.package.has_script(name))
            .flat_map(|name| scripts::trace(self.app, &format!("npm run {name}")))
            .collect()
    }

    /// The commands that build the app's workspace libraries and then the app. `default_command`
    /// builds an app that has no build script.
    pub fn build_commands(self, default_command: Option<&str>) -> Vec<String> {
        let install = self.install;
        let mut commands = install.library_builds.clone();
        if self.package.has_script("build") {
            commands.push(install.manager.script_command(&install.member, "build"));
        } else if let Some(command) = default_command {
            commands.push(manager::tool_command(&install.member, command));
        }
        commands
    }

    /// Returns `None` if no npm package is known to provide the invocation's program.
    pub fn program_origin(self, invocation: &Invocation) -> Option<ProgramOrigin> {
        if invocation
            .program_path()
            .is_some_and(|path| path.starts_with("node_modules/"))
        {
            return Some(ProgramOrigin::DevDependency);
        }
        let program = invocation.program.as_str();
        let expected_package = PROGRAM_PACKAGES
            .iter()
            .find(|(name, _)| *name == program)
            .map_or(program, |(_, package)| package);
        let package_in_dir = Package::read_or_default(self.app, &invocation.dir);
        let dependencies = self
            .package
            .all_dependencies()
            .chain(package_in_dir.all_dependencies());
        let mut candidates: Vec<&str> = dependencies.map(|dependency| dependency.name).collect();

        let is_expected = |name: &str| {
            name.strip_prefix(expected_package)
                .is_some_and(|suffix| PACKAGE_SUFFIXES.contains(&suffix))
        };
        if let Some(name) = candidates.iter().find(|name| is_expected(name)) {
            if self.package.is_production_dependency(name) {
                return Some(ProgramOrigin::Dependency);
            }
            return Some(ProgramOrigin::DevDependency);
        }

        if !is_system_program(program) {
            candidates.retain(|name| may_provide(name, program));
            if expected_package == program && !candidates.is_empty() {
                return Some(self.origin_among(&candidates, program));
            }
            if self.install.provides(expected_package) || self.install.provides(program) {
                return Some(ProgramOrigin::DevDependency);
            }
        }
        invocation
            .is_downloadable
            .then_some(ProgramOrigin::Download)
    }

    /// Any of the `candidates` may provide the program, so all must stay installed, unless the name
    /// of a production dependency has every part of the program's name.
    fn origin_among(self, candidates: &[&str], program: &str) -> ProgramOrigin {
        let has_every_part = |name: &String| program.split('-').all(|part| name.contains(part));
        let has_clear_match = self.package.dependencies.keys().any(has_every_part);
        let all_are_for_production = candidates
            .iter()
            .all(|name| self.package.is_production_dependency(name));
        if has_clear_match || all_are_for_production {
            ProgramOrigin::Dependency
        } else {
            ProgramOrigin::DevDependency
        }
    }
}
