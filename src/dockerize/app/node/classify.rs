//! Decides whether a Node package is a server, a static site, or something that a container cannot
//! serve.

use super::bundle::{Bundle, Bundler, is_react_router_spa};
use super::project::Project;
use super::server::has_server_dependency;
use super::start::{self, StartCommand, has_listen_call};
use super::{BuildOutput, next};
use crate::dockerize::app::shell::Invocation;
use crate::dockerize::app::{AppType, DeclineReason};

pub struct Classification {
    pub app_type: AppType,
    pub output: Result<BuildOutput, DeclineReason>,
    /// The command that builds the app if it has no build script.
    pub default_build_command: Option<&'static str>,
}

impl Classification {
    fn new(app_type: AppType, output: Result<BuildOutput, DeclineReason>) -> Self {
        Self {
            app_type,
            output,
            default_build_command: None,
        }
    }

    pub fn start_command(&self) -> Option<&StartCommand> {
        match &self.output {
            Ok(BuildOutput::Server(start)) => Some(start),
            _ => None,
        }
    }
}

/// Returns `None` for a package that has nothing to start or to serve, such as a library.
pub fn classify(
    project: Project,
    procfile: Option<&str>,
    build_trace: &[Invocation],
) -> Option<Classification> {
    let declared = start::declared_command(project.package, procfile);
    let dev_server = declared
        .as_deref()
        .and_then(|command| start::find_dev_server(project, command, build_trace));
    let start = if dev_server.is_some() {
        // The main file may be only for the development tool to load.
        StartCommand::choose(project, None).filter(|start| is_standalone_server(project, start))
    } else {
        StartCommand::choose(project, declared.as_deref())
    };
    let classifier = Classifier {
        project,
        build_trace,
        start,
        dev_server,
    };
    classifier.classify()
}

/// Whether the main file listens, or is a server that the build has yet to write.
fn is_standalone_server(project: Project, start: &StartCommand) -> bool {
    let Some(file) = &start.main_file else {
        return false;
    };
    let is_built_server = !project.app.has_file(file) && has_server_dependency(project.package);
    is_built_server || has_listen_call(&project.app.read_or_empty(file))
}

struct Classifier<'a> {
    project: Project<'a>,
    build_trace: &'a [Invocation],
    start: Option<StartCommand>,
    /// The development tool that the start script runs, if it runs one.
    dev_server: Option<String>,
}

impl Classifier<'_> {
    fn classify(self) -> Option<Classification> {
        let Project { app, package, .. } = self.project;
        if package.depends_on("next") {
            let declared = self.start.filter(|start| start.is_declared);
            return Some(Classification {
                app_type: AppType::Nextjs,
                output: next::build_output(app, declared, self.build_trace),
                default_build_command: Some("next build"),
            });
        }

        let has_start = self.start.is_some();
        let has_declared_start = self.start.as_ref().is_some_and(|start| start.is_declared);
        let has_server_dependency = has_server_dependency(package);
        let has_own_server = (has_declared_start || (has_start && has_server_dependency))
            && !is_react_router_spa(app);

        if package.depends_on("@sveltejs/kit")
            && !has_start
            && !package.depends_on("@sveltejs/adapter-static")
        {
            let reason = "SvelteKit needs adapter-node or adapter-static in a container";
            return Some(Classification::new(AppType::Node, Err(reason.into())));
        }
        if !has_own_server && package.depends_on("@tanstack/react-start") {
            let reason = "TanStack Start needs Nitro, or a start script, in a container";
            return Some(Classification::new(AppType::Node, Err(reason.into())));
        }
        if !has_declared_start && self.build_trace.iter().any(is_nuxt_generate) {
            let site = BuildOutput::Site(Bundle::multi_page(".output/public"));
            return Some(Classification::new(AppType::Static, Ok(site)));
        }

        let bundler = Bundler::find(package);
        let is_bundled = bundler.is_some() && package.has_script("build");
        if !has_own_server && (package.depends_on("react") || is_bundled) {
            return Some(self.front_end(bundler));
        }
        if package.is_production_dependency("express")
            || (package.depends_on("express") && has_start)
        {
            return Some(self.server(AppType::Express));
        }

        // Ready-made pages with a development server are left to the detector of static sites.
        let is_plain_site = app.find_file("index.html").is_some() && !package.has_script("build");
        if has_start || has_server_dependency || (self.dev_server.is_some() && !is_plain_site) {
            return Some(self.server(AppType::Node));
        }
        None
    }

    fn server(self, app_type: AppType) -> Classification {
        let output = match self.start {
            Some(start) => Ok(BuildOutput::Server(start)),
            None => Err(self.missing_start_reason()),
        };
        Classification::new(app_type, output)
    }

    fn front_end(&self, bundler: Option<Bundler>) -> Classification {
        let app_type = if self.project.package.depends_on("react") {
            AppType::React
        } else {
            AppType::Static
        };
        Classification {
            app_type,
            output: self.find_bundle(bundler).map(BuildOutput::Site),
            default_build_command: bundler.map(|bundler| bundler.build_command),
        }
    }

    fn find_bundle(&self, bundler: Option<Bundler>) -> Result<Bundle, DeclineReason> {
        let Project { app, package, .. } = self.project;
        let can_build = bundler.is_some() || package.has_script("build");
        let Some(dev_server) = &self.dev_server else {
            if !can_build {
                return Err("package.json has no build script".into());
            }
            return Bundle::find(app, package, self.build_trace);
        };

        if dev_server.starts_with("electron") || !can_build {
            return Err(self.missing_start_reason());
        }
        Bundle::find(app, package, self.build_trace)
            .map_err(|reason| format!("{}; {reason}", self.missing_start_reason()))
    }

    fn missing_start_reason(&self) -> DeclineReason {
        match &self.dev_server {
            Some(tool) => format!("the start script runs {tool}, which is for development"),
            None => "package.json has no start script or main file".to_owned(),
        }
    }
}

/// Whether this is `nuxt generate` or `nuxi generate`, which writes a static site.
fn is_nuxt_generate(invocation: &Invocation) -> bool {
    invocation.program.starts_with("nux")
        && invocation
            .arguments
            .first()
            .is_some_and(|command| command == "generate")
}
