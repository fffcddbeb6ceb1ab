//! The risk of running a program in a container, with the details that the prompt shows.

use serde::Serialize;

/// The variants are ordered from the lowest risk to the highest.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ExecRisk {
    #[default]
    ReadOnly,
    /// Only reads, but from this host, which is not on the container's networks.
    Connects(String),
    ReadsSecret(Secret),
    MayWrite,
    /// Runs a script that dtool could not read first.
    UnreadableScript(UnreadableScript),
    Destructive(Statements),
}

/// A secret that masking would miss in the program's output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum Secret {
    #[strum(to_string = "${0}")]
    Variable(String),
    #[strum(to_string = "{0}")]
    File(String),
    #[strum(to_string = "the environment, in pieces that cannot be masked")]
    Environment,
    #[strum(to_string = "the server's password")]
    ServerPassword,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum UnreadableScript {
    #[strum(to_string = "a script of too many parts")]
    TooComplex,
    #[strum(to_string = "its input")]
    Stdin,
    #[strum(to_string = "the script {0}")]
    File(String),
}

/// The statements with which a program destroys data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Statements {
    /// The first few, masked and truncated.
    pub first: Vec<String>,
    /// How many others there are.
    pub more: usize,
}

impl std::fmt::Display for Statements {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.first.join("; "))?;
        if self.more > 0 {
            write!(f, "; and {} more", self.more)?;
        }
        Ok(())
    }
}
