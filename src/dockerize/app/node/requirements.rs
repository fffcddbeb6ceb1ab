//! Finds a source for each program that a Node app's build and server run, or declines the app.

use std::collections::BTreeSet;

use super::install::Install;
use super::package::{Dependency, Package};
use super::project::{ProgramOrigin, Project};
use super::start::StartCommand;
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::system::{
    SystemRequirements, check_no_browser_launch, check_path_dependency,
};
use crate::dockerize::app::text::WordList;

/// A build's other programs may come with an indirect dependency, but these seldom do.
const DIRECT_BUILD_TOOLS: WordList =
    WordList("tsc ng nest vite webpack parcel react-scripts next gulp");

/// The full Node image has these, and the slim one does not.
const FULL_IMAGE_PROGRAMS: WordList = WordList("curl g++ gcc git make openssl python3 unzip wget");

const BROWSER_PACKAGES: WordList = WordList(
    "playwright playwright-chromium playwright-core playwright-extra puppeteer \
    puppeteer-core puppeteer-extra selenium-webdriver whatsapp-web.js",
);

/// The npm packages that wrap a system program, each with Debian's package for that program.
const PROGRAM_WRAPPERS: [(&str, &str); 4] = [
    ("@prisma/client", "openssl"),
    ("fluent-ffmpeg", "ffmpeg"),
    ("gm", "graphicsmagick"),
    ("simple-git", "git"),
];

/// What one stage needs besides Node and the app's production packages.
#[derive(Debug, Clone, Default)]
pub struct StageRequirements {
    /// The package managers to install, among pnpm, yarn and bun.
    pub managers: BTreeSet<&'static str>,
    pub system: SystemRequirements,
    pub needs_dev_packages: bool,
    pub needs_full_image: bool,
}

impl StageRequirements {
    /// The requirements of the stage that installs the packages and runs `build_trace`.
    pub fn for_build(project: Project, build_trace: &[Invocation]) -> Result<Self, DeclineReason> {
        check_local_dependencies(project)?;
        let mut requirements = Self::default();
        for invocation in build_trace {
            check_no_migration(project, invocation)?;
            let program = &invocation.program;
            if FULL_IMAGE_PROGRAMS.contains(program) {
                requirements.needs_full_image = true;
            } else if is_node_tool(program) {
                requirements.managers.extend(manager_to_install(program));
            } else if project.program_origin(invocation).is_none() {
                let invocation = Invocation {
                    is_required: invocation.is_required && DIRECT_BUILD_TOOLS.contains(program),
                    ..invocation.clone()
                };
                requirements
                    .system
                    .add_invocation(project.app, &invocation, "the build")?;
            }
        }
        Ok(requirements)
    }

    /// The requirements of the stage that runs the server, whose files are `sources`.
    pub fn for_server(
        project: Project,
        start: &StartCommand,
        sources: &[&str],
    ) -> Result<Self, DeclineReason> {
        let Project { app, package, .. } = project;
        let mut requirements = Self::default();
        for invocation in &start.trace {
            requirements.add_start_invocation(project, start, invocation)?;
        }
        let main_file = start.main_file.as_deref();
        if main_file.is_some_and(|file| imports_dev_package(&app.read_or_empty(file), package)) {
            requirements.needs_dev_packages = true;
        }

        if let Some(browser) = BROWSER_PACKAGES
            .words()
            .find(|name| package.is_production_dependency(name))
        {
            check_no_browser_launch(app, browser, sources)?;
        }
        let Self {
            system, managers, ..
        } = &mut requirements;
        system.packages.extend(wrapped_programs(package));
        system.add_subprocesses(app, main_file, sources, |program| {
            managers.extend(manager_to_install(program));
            is_node_tool(program)
        })?;
        Ok(requirements)
    }

    fn add_start_invocation(
        &mut self,
        project: Project,
        start: &StartCommand,
        invocation: &Invocation,
    ) -> Result<(), DeclineReason> {
        // As in `node -r dotenv/config`.
        let mut preloaded = invocation
            .arguments
            .iter()
            .filter_map(|argument| argument.split('/').next());
        if preloaded.any(|name| project.package.is_dev_only(name)) {
            self.needs_dev_packages = true;
        }

        let program = invocation.program.as_str();
        if is_node_tool(program) {
            self.managers.extend(manager_to_install(program));
            // What a manager runs in other packages, or by a program's bare name, is not traced.
            self.needs_dev_packages |= match program {
                "node" => false,
                "bun" => start.main_file.is_none(),
                _ => true,
            };
            return Ok(());
        }
        match project.program_origin(invocation) {
            Some(ProgramOrigin::DevDependency) => self.needs_dev_packages = true,
            Some(ProgramOrigin::Dependency | ProgramOrigin::Download) => {}
            None => self
                .system
                .add_invocation(project.app, invocation, "the start command")?,
        }
        Ok(())
    }

    /// Declines an app that needs Debian packages on an old Node. Debian no longer serves packages
    /// for the release that those images are made from.
    pub fn check_installable(&self, install: &Install) -> Result<(), DeclineReason> {
        match self.system.packages.first() {
            Some(package) if install.is_node_older_than(18) => Err(format!(
                "the app needs Debian's {package}, which the image of Node {} can no longer install",
                install.node_version
            )),
            _ => Ok(()),
        }
    }
}

/// Whether the program comes with Node or with a package manager.
fn is_node_tool(program: &str) -> bool {
    matches!(program, "node" | "npm" | "npx" | "corepack") || manager_to_install(program).is_some()
}

/// The package manager that provides the program, unless that comes with Node.
fn manager_to_install(program: &str) -> Option<&'static str> {
    match program {
        "bun" | "bunx" => Some("bun"),
        "pnpm" | "pnpx" => Some("pnpm"),
        "yarn" => Some("yarn"),
        _ => None,
    }
}

fn imports_dev_package(code: &str, package: &Package) -> bool {
    // A top-level `import` other than `import type`, or a `require`. Captures the package.
    let import = pattern!(
        r#"(?m)^(?:import (?:[^t'"][^'"]*|t[^y][^'"]*)?|(?:const|let|var) [^=]+= *require\(|require\()["']((?:@[^/"']+/)?[^/"']+)"#
    );
    import
        .all_captures(code)
        .any(|name| package.is_dev_only(name))
}

/// The Debian packages for the programs that the app's dependencies wrap.
fn wrapped_programs(package: &Package) -> Vec<&'static str> {
    let mut programs = Vec::new();
    for (wrapper, program) in PROGRAM_WRAPPERS {
        let is_used = package.is_production_dependency(wrapper)
            || (wrapper.starts_with("@prisma") && package.depends_on(wrapper));
        if is_used && !has_bundled_binary(package, program) {
            programs.push(program);
        }
    }
    programs
}

/// Whether a dependency such as `ffmpeg-static` ships the program.
fn has_bundled_binary(package: &Package, program: &str) -> bool {
    package.all_dependencies().any(|Dependency { name, .. }| {
        name.starts_with(&format!("{program}-static"))
            || name.starts_with(&format!("@{program}-installer"))
    })
}

/// Declines a build that migrates a database server, which it cannot reach.
fn check_no_migration(project: Project, invocation: &Invocation) -> Result<(), DeclineReason> {
    let migration = pattern!(
        r"\b(prisma (?:migrate (?:deploy|dev)|db push)|drizzle-kit (?:migrate|push)|knex migrate:latest|db:migrate|migration:run)\b"
    );
    if let Some(command) = migration.first_capture(&invocation.command_line())
        && invocation.is_required
        && !has_file_database(project)
    {
        return Err(format!(
            "the build runs {command}, and no database is there; move it to the start script"
        ));
    }
    Ok(())
}

fn has_file_database(project: Project) -> bool {
    let prisma_schema = project.app.read_or_empty("prisma/schema.prisma");
    let drivers = ["sqlite3", "better-sqlite3", "@libsql/client"];
    prisma_schema.contains("\"file:")
        || drivers
            .iter()
            .any(|driver| project.package.depends_on(driver))
}

/// Declines a dependency on a path or a workspace that is outside the build context.
fn check_local_dependencies(project: Project) -> Result<(), DeclineReason> {
    let is_in_workspace =
        project.install.is_workspace || project.app.has_file("pnpm-workspace.yaml");
    for Dependency { name, spec } in project.package.all_dependencies() {
        if let Some(path) = pattern!(r"^(?:file:|link:|portal:)?(\.\.?/.*|/.*)").first_capture(spec)
        {
            check_path_dependency(&project.install.member, name, path)?;
        } else if pattern!(r"^(workspace|catalog):").is_match(spec) && !is_in_workspace {
            return Err(format!(
                "{name} comes from a workspace outside the allowed directory"
            ));
        }
    }
    Ok(())
}
