//! The flags between `docker` and its verb, which choose the engine and the CLI's own settings.

use super::flag_parser::parse_flags;
use super::{Flag, FlagSpec, Flags};

const GLOBAL_FLAGS: &str = "config= context,c= debug,D host,H= log-level,l= tls tlscacert= tlscert= tlskey= tlsverify version,v";

#[derive(Debug, Default)]
pub struct GlobalFlags {
    pub flags: Flags,
    /// How many arguments the flags take up, including their values.
    pub length: usize,
}

impl GlobalFlags {
    /// Parses the global flags at the start of the arguments that follow the program's name.
    ///
    /// If one is unknown or invalid, this returns none of them, and leaves all to the verb's parser.
    pub fn of(arguments: &[String]) -> Self {
        match parse_flags(&Self::specs(), arguments, false, &|_| None) {
            Ok(parsed) => Self {
                flags: parsed.flags,
                length: arguments.len() - parsed.operands.len(),
            },
            Err(_) => Self::default(),
        }
    }

    /// Returns the argv without the global flags.
    ///
    /// `--version` stays only if no verb follows. Before a verb, `--version` and `--help` cannot be
    /// trusted to stop docker from running it, so the verb is what must be judged.
    pub fn command(&self, program: &str, arguments: &[String]) -> Vec<String> {
        let rest = arguments.get(self.length..).unwrap_or_default();
        let mut argv = vec![program.to_owned()];
        if rest.is_empty() && self.flags.has(Flag::Version) {
            argv.push("--version".into());
        }
        argv.extend_from_slice(rest);
        argv
    }

    pub(super) fn specs() -> Vec<FlagSpec> {
        FlagSpec::parse_lists(&[GLOBAL_FLAGS])
    }
}
