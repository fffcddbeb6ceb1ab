//! `-H`, `--context` and their kin become the variables that mean the same, so that one place selects the engine.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::mark;
use super::mark::Mark;
use crate::base::{Error, Result, UserDirs, create_private_dir, hash_key};
use crate::syntax::{Flag, Globals};

const CERTIFICATES: [(Flag, &str); 3] = [
    (Flag::Tlscacert, "ca.pem"),
    (Flag::Tlscert, "cert.pem"),
    (Flag::Tlskey, "key.pem"),
];

/// A process cannot safely change its own variables, so the shim starts over where any is to be set.
pub fn take_effect(
    globals: &Globals,
    program: &str,
    arguments: &[OsString],
    mark: &Mark,
) -> Result<()> {
    let (flags, mut kept) = (&globals.flags, globals.flags.clone());
    kept.remove(&[
        Flag::Host,
        Flag::Context,
        Flag::Config,
        Flag::Tls,
        Flag::Tlsverify,
    ]);
    kept.remove(&CERTIFICATES.map(|(flag, _)| flag));
    if kept == *flags {
        return Ok(());
    }
    let mut again = Command::new(std::env::current_exe().map_err(Error::failed)?);
    again
        .arg0(program)
        .args(kept.words())
        .args(arguments.iter().skip(globals.length));
    match (flags.value(Flag::Host), flags.value(Flag::Context)) {
        (Some(_), Some(_)) => {
            return Err(Error::failed(
                "conflicting options: give --host or --context, not both",
            ));
        }
        (Some(host), None) => again.env("DOCKER_HOST", host).env_remove("DOCKER_CONTEXT"),
        (None, Some(context)) => again
            .env("DOCKER_CONTEXT", context)
            .env_remove("DOCKER_HOST"),
        (None, None) => &mut again,
    };
    again.envs(
        flags
            .value(Flag::Config)
            .map(|folder| ("DOCKER_CONFIG", folder)),
    );
    again.envs(flags.has(Flag::Tls).then_some(("DOCKER_TLS", "1")));
    again.envs(
        flags
            .has(Flag::Tlsverify)
            .then_some(("DOCKER_TLS_VERIFY", "1")),
    );
    again.envs(
        certificates(globals)
            .map_err(Error::failed)?
            .map(|folder| ("DOCKER_CERT_PATH", folder)),
    );
    Err(Error::failed(
        again.env(mark::VARIABLE, mark.to_string()).exec(),
    ))
}

/// A folder in which the files that were named have the names that docker looks for.
fn certificates(globals: &Globals) -> std::io::Result<Option<PathBuf>> {
    let named = |(flag, name)| Some((std::path::absolute(globals.flags.value(flag)?).ok()?, name));
    let files = Vec::from_iter(CERTIFICATES.into_iter().filter_map(named));
    if files.is_empty() {
        return Ok(None);
    }
    let folder = UserDirs::of_user()
        .map_err(std::io::Error::other)?
        .state
        .join("certificates")
        .join(hash_key(&files));
    create_private_dir(&folder)?;
    for (file, name) in files {
        super::directory::link(&file, &folder.join(name))?;
    }
    Ok(Some(folder))
}
