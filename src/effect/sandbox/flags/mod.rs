//! The access requests in a command's own flags and operands.

mod build;
mod copy;
mod run;

use std::path::Path;

pub use copy::Ends;
pub use run::{mount_wants, run_requests};

use super::{AccessRequest, CallerVariables, context_request, driver_options};
use crate::base::is_descriptor_dir;
use crate::syntax::{AdjustVerb, ComposeVerb, Flag, ImageVerb, Invocation, Route};

/// Returns what the flags and operands after a command's verb ask of the host.
pub fn flag_requests(command: &Invocation, cwd: &Path) -> Vec<AccessRequest> {
    match command.route() {
        Route::Run(_) => run_requests(command),
        Route::Adjust(verb) => adjust_request(verb, command, cwd).into_iter().collect(),
        Route::Image(verb) => image_requests(verb, command),
        Route::Compose(verb) => compose_requests(verb, command),
        Route::Look(_)
        | Route::Logs(_)
        | Route::Why(_)
        | Route::About(_)
        | Route::Trash(_)
        | Route::Lifecycle(_)
        | Route::Remove(_)
        | Route::Swarm(_)
        | Route::Foreign(_) => Vec::new(),
    }
}

/// What the flags between `compose` and its verb read.
pub fn compose_file_requests(command: &Invocation) -> impl Iterator<Item = AccessRequest> {
    let flags = command.compose.texts();
    flags.filter_map(|(flag, value)| match flag {
        Flag::File => context_request(value),
        // Each file that compose reads from there is judged by itself.
        Flag::ProjectDirectory if is_descriptor_dir(value.as_ref()) => None,
        Flag::EnvFile | Flag::ProjectDirectory => Some(AccessRequest::Read(value.into())),
        _ => None,
    })
}

fn adjust_request(verb: AdjustVerb, command: &Invocation, cwd: &Path) -> Option<AccessRequest> {
    let driver = command
        .flags
        .value(Flag::Driver)
        .unwrap_or_default()
        .to_owned();
    let options = driver_options(command.flags.values(Flag::Opt));
    match verb {
        AdjustVerb::Copy | AdjustVerb::ComposeCopy => Ends::of(command).map(|ends| ends.want(cwd)),
        AdjustVerb::CreateVolume => Some(AccessRequest::VolumeBacking { driver, options }),
        AdjustVerb::CreateNetwork => Some(AccessRequest::NetworkDriver(driver)),
        AdjustVerb::Connect => Some(AccessRequest::Network(command.operand(0).into())),
        AdjustVerb::Disconnect | AdjustVerb::Rename | AdjustVerb::Update => None,
    }
}

pub fn image_requests(verb: ImageVerb, command: &Invocation) -> Vec<AccessRequest> {
    match verb {
        ImageVerb::Build | ImageVerb::ComposeBuild => build::of_build(command),
        ImageVerb::Push | ImageVerb::ComposePush => vec![AccessRequest::Push],
        ImageVerb::Save | ImageVerb::Export => Vec::from_iter(
            command
                .flags
                .value(Flag::Output)
                .map(|it| AccessRequest::Write(it.into())),
        ),
        ImageVerb::Load => Vec::from_iter(
            command
                .flags
                .value(Flag::Input)
                .map(|it| AccessRequest::Read(it.into())),
        ),
        ImageVerb::Import => match command.operand(0) {
            address if address.contains("://") => vec![AccessRequest::Remote(address.into())],
            file => vec![AccessRequest::Read(file.into())],
        },
        ImageVerb::Pull | ImageVerb::ComposePull | ImageVerb::Tag | ImageVerb::Commit => Vec::new(),
    }
}

fn compose_requests(verb: ComposeVerb, command: &Invocation) -> Vec<AccessRequest> {
    let flags = &command.flags;
    match verb {
        ComposeVerb::Run => run_requests(command),
        ComposeVerb::Config => {
            let file = flags
                .value(Flag::Output)
                .map(|file| AccessRequest::Write(file.into()));
            let all = AccessRequest::CallerVariable(CallerVariables::All);
            Vec::from_iter(
                file.into_iter()
                    .chain(flags.has(Flag::Environment).then_some(all)),
            )
        }
        ComposeVerb::Up | ComposeVerb::Create => Vec::new(),
    }
}
