//! Turns docker's connection flags, such as `-H` and `--context`, into the environment variables that
//! mean the same. The code that selects the engine then has to read only the variables.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::directory::replace_symlink;
use super::shell_info::{SHELL_INFO_VARIABLE, ShellInfo};
use crate::base::{Error, Result, UserDirs, create_private_dir, hash_key};
use crate::syntax::{Flag, GlobalFlags};

const CONNECTION_FLAGS: [Flag; 5] = [
    Flag::Host,
    Flag::Context,
    Flag::Config,
    Flag::Tls,
    Flag::Tlsverify,
];

/// Each flag that names a TLS file, with the name that the file must have in `DOCKER_CERT_PATH`.
const CERTIFICATE_FLAGS: [(Flag, &str); 3] = [
    (Flag::Tlscacert, "ca.pem"),
    (Flag::Tlscert, "cert.pem"),
    (Flag::Tlskey, "key.pem"),
];

/// Execs the shim again, with variables in place of the connection flags, since a process cannot safely
/// change its own environment. Returns `Ok` only if there are no such flags.
pub fn restart_with_variables(
    globals: &GlobalFlags,
    program: &str,
    arguments: &[OsString],
    shell_info: &ShellInfo,
) -> Result<()> {
    let mut other_flags = globals.flags.clone();
    other_flags.remove(&CONNECTION_FLAGS);
    other_flags.remove(&CERTIFICATE_FLAGS.map(|(flag, _)| flag));
    if other_flags == globals.flags {
        return Ok(());
    }
    let mut shim = Command::new(std::env::current_exe().map_err(Error::failed)?);
    shim.arg0(program)
        .args(other_flags.words())
        .args(arguments.iter().skip(globals.length));
    set_connection_variables(&mut shim, globals)?;
    shim.env(SHELL_INFO_VARIABLE, shell_info.to_string());
    Err(Error::failed(shim.exec()))
}

fn set_connection_variables(shim: &mut Command, globals: &GlobalFlags) -> Result<()> {
    let flags = &globals.flags;
    if let Some(host) = flags.value(Flag::Host) {
        if flags.value(Flag::Context).is_some() {
            return Err(Error::failed(
                "conflicting options: give --host or --context, not both",
            ));
        }
        shim.env("DOCKER_HOST", host).env_remove("DOCKER_CONTEXT");
    }
    if let Some(context) = flags.value(Flag::Context) {
        shim.env("DOCKER_CONTEXT", context)
            .env_remove("DOCKER_HOST");
    }
    if let Some(dir) = flags.value(Flag::Config) {
        shim.env("DOCKER_CONFIG", dir);
    }
    if flags.has(Flag::Tls) {
        shim.env("DOCKER_TLS", "1");
    }
    if flags.has(Flag::Tlsverify) {
        shim.env("DOCKER_TLS_VERIFY", "1");
    }
    if let Some(dir) = create_certificate_dir(globals).map_err(Error::failed)? {
        shim.env("DOCKER_CERT_PATH", dir);
    }
    Ok(())
}

/// Creates a directory with a symlink to each TLS file that the flags name, under the name that docker
/// looks for. Returns `None` if they name no such file.
fn create_certificate_dir(globals: &GlobalFlags) -> io::Result<Option<PathBuf>> {
    let mut symlinks = Vec::new();
    for (flag, name) in CERTIFICATE_FLAGS {
        if let Some(path) = globals.flags.value(flag)
            && let Ok(target) = std::path::absolute(path)
        {
            symlinks.push((target, name));
        }
    }
    if symlinks.is_empty() {
        return Ok(None);
    }
    let state_dir = UserDirs::of_user().map_err(io::Error::other)?.state;
    let dir = state_dir.join("certificates").join(hash_key(&symlinks));
    create_private_dir(&dir)?;
    for (target, name) in symlinks {
        replace_symlink(&target, &dir.join(name))?;
    }
    Ok(Some(dir))
}
