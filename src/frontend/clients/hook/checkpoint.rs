//! Starts a checkpoint that the client does not wait for.
//!
//! It covers what no docker command precedes: a tool on the host, a Docker SDK, or code that reloads.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::notice::uses_docker;
use crate::frontend::shim::directory::ShimDir;

/// Does nothing in a project without Docker. Whatever comes of the checkpoint, nobody is told.
pub fn start_in_background(cwd: &Path, shim_dir: &ShimDir) {
    let argv = shim_dir.dtool_argv(&["hook-checkpoint"]);
    let Some((program, arguments)) = argv.split_first().filter(|_| uses_docker(cwd)) else {
        return;
    };
    // A client waits until its hook's streams are closed, and may then end the hook's process group.
    let started = Command::new(program)
        .args(arguments)
        .current_dir(cwd)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
    if let Err(error) = started {
        tracing::error!("cannot start a checkpoint: {error}");
    }
}
