//! The access requests in a command's own flags and operands.

mod build;
mod copy;
mod run;

use std::path::Path;

pub use copy::CopyPaths;
pub use run::{mount_requests, run_requests};

use super::{AccessRequest, CallerVariables, context_request, driver_options};
use crate::base::is_descriptor_dir;
use crate::syntax::{ComposeVerb, Flag, ImageVerb, Invocation, ModifyVerb, Route};

/// Returns what the flags and operands after a command's verb ask of the host.
pub fn flag_requests(command: &Invocation, cwd: &Path) -> Vec<AccessRequest> {
    match command.route() {
        Route::Run(_) => run_requests(command),
        Route::Modify(verb) => adjust_request(verb, command, cwd).into_iter().collect(),
        Route::Image(verb) => image_requests(verb, command),
        Route::Compose(verb) => compose_requests(verb, command),
        Route::View(_)
        | Route::Logs(_)
        | Route::Why(_)
        | Route::Meta(_)
        | Route::Trash(_)
        | Route::Lifecycle(_)
        | Route::Remove(_)
        | Route::Swarm(_)
        | Route::Other(_) => Vec::new(),
    }
}

/// Returns the requests of the flags between `compose` and its verb, such as `-f` and `--env-file`.
pub fn compose_file_requests(command: &Invocation) -> impl Iterator<Item = AccessRequest> {
    let flags = command.compose.with_values();
    flags.filter_map(|(flag, value)| match flag {
        Flag::File => context_request(value),
        // Each file that compose reads from there is judged by itself.
        Flag::ProjectDirectory if is_descriptor_dir(value.as_ref()) => None,
        Flag::EnvFile | Flag::ProjectDirectory => Some(AccessRequest::Read(value.into())),
        _ => None,
    })
}

fn adjust_request(verb: ModifyVerb, command: &Invocation, cwd: &Path) -> Option<AccessRequest> {
    let flags = &command.flags;
    let driver = flags.value(Flag::Driver).unwrap_or_default().to_owned();
    let options = driver_options(flags.values(Flag::Opt));
    match verb {
        ModifyVerb::Copy | ModifyVerb::ComposeCopy => {
            CopyPaths::parse(command).map(|copy| copy.host_request(cwd))
        }
        ModifyVerb::CreateVolume => Some(AccessRequest::VolumeBacking { driver, options }),
        ModifyVerb::CreateNetwork => Some(AccessRequest::NetworkDriver(driver)),
        ModifyVerb::Connect => Some(AccessRequest::Network(command.operand(0).into())),
        ModifyVerb::Disconnect | ModifyVerb::Rename | ModifyVerb::Update => None,
    }
}

/// Returns the requests of a command that builds, transfers or tags images.
pub fn image_requests(verb: ImageVerb, command: &Invocation) -> Vec<AccessRequest> {
    match verb {
        ImageVerb::Build | ImageVerb::ComposeBuild => build::requests(command),
        ImageVerb::Push | ImageVerb::ComposePush => vec![AccessRequest::Push],
        ImageVerb::Save | ImageVerb::Export => match command.flags.value(Flag::Output) {
            Some(file) => vec![AccessRequest::Write(file.into())],
            None => Vec::new(),
        },
        ImageVerb::Load => match command.flags.value(Flag::Input) {
            Some(file) => vec![AccessRequest::Read(file.into())],
            None => Vec::new(),
        },
        ImageVerb::Import => match command.operand(0) {
            url if url.contains("://") => vec![AccessRequest::Remote(url.into())],
            file => vec![AccessRequest::Read(file.into())],
        },
        ImageVerb::Pull | ImageVerb::ComposePull | ImageVerb::Tag | ImageVerb::Commit => Vec::new(),
    }
}

fn compose_requests(verb: ComposeVerb, command: &Invocation) -> Vec<AccessRequest> {
    match verb {
        ComposeVerb::Run => run_requests(command),
        ComposeVerb::Config => compose_config_requests(command),
        ComposeVerb::Up | ComposeVerb::Create => Vec::new(),
    }
}

fn compose_config_requests(command: &Invocation) -> Vec<AccessRequest> {
    let mut requests = Vec::new();
    if let Some(file) = command.flags.value(Flag::Output) {
        requests.push(AccessRequest::Write(file.into()));
    }
    if command.flags.has(Flag::Environment) {
        requests.push(AccessRequest::CallerVariable(CallerVariables::All));
    }
    requests
}
