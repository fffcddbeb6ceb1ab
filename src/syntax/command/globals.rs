//! The flags between `docker` and its verb, which choose the engine and the CLI's own settings.

use super::{Flag, FlagSpec, Flags};

const FLAGS: &str = "config= context,c= debug,D host,H= log-level,l= tls tlscacert= tlscert= tlskey= tlsverify version,v";

#[derive(Debug, Default)]
pub struct Globals {
    pub flags: Flags,
    /// How many words they take.
    pub length: usize,
}

impl Globals {
    /// `arguments` follow the program's name. A help flag, or one that is not known, is left to the verb's parser.
    pub fn of(arguments: &[String]) -> Self {
        match Flags::parse(&FlagSpec::list(&[FLAGS]), arguments, false, &mut |_| None) {
            Ok((flags, rest)) if !flags.has_any(&[Flag::Help, Flag::Version]) => Self {
                flags,
                length: arguments.len() - rest.len(),
            },
            _ => Self::default(),
        }
    }

    #[cfg(test)]
    pub(super) fn specs() -> Vec<FlagSpec> {
        FlagSpec::list(&[FLAGS])
    }
}
