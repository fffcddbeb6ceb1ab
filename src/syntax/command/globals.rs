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
    /// `arguments` follow the program's name. With a flag that is not known, all are left to the verb's parser.
    pub fn of(arguments: &[String]) -> Self {
        let parsed = Flags::parse(&FlagSpec::list(&[FLAGS]), arguments, false, &mut |_| None);
        parsed.map_or(Self::default(), |(flags, rest)| Self {
            flags,
            length: arguments.len() - rest.len(),
        })
    }

    /// The argv without them. Before a verb, `--version` and `--help` may not keep it from running.
    pub fn command(&self, program: &str, arguments: &[String]) -> Vec<String> {
        let rest = arguments.get(self.length..).unwrap_or_default();
        let version = (rest.is_empty() && self.flags.has(Flag::Version)).then_some("--version");
        let start = [program].into_iter().chain(version).map(String::from);
        start.chain(rest.iter().cloned()).collect()
    }

    #[cfg(test)]
    pub(super) fn specs() -> Vec<FlagSpec> {
        FlagSpec::list(&[FLAGS])
    }
}
