//! A user who is not root, and so cannot see the engine's directory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Case, Mcp, Reply, Run, tools};

pub struct OrdinaryUser<'a> {
    case: &'a Case,
    binary: PathBuf,
}

impl<'a> OrdinaryUser<'a> {
    /// Gives user 1000 the case's directories, and access to the socket of its throwaway engine.
    ///
    /// The user may be unable to run docker's plugins, which can lie in root's directories.
    pub fn new(case: &'a Case) -> Self {
        let binary = case.home().join("dtool");
        fs::copy(tools::dtool(), &binary).unwrap();
        let own = case.dir().parent().unwrap().display();
        let socket = case.lab().socket().display();
        let grant = format!("chown -hR 1000:1000 {own}; chmod 711 {own}/..; chmod 666 {socket}");
        case.sh(&grant).assert_status(0);
        Self { case, binary }
    }

    /// dtool with these arguments, not yet started.
    pub fn dtool(&self, arguments: &[&str]) -> Command {
        let mut dtool = self.case.command("setpriv");
        dtool.args(["--reuid=1000", "--regid=1000", "--clear-groups"]);
        dtool.arg(&self.binary).args(arguments);
        dtool
    }

    pub fn bash(&self, line: &str) -> Reply {
        self.dtool(&["bash", line]).run()
    }

    pub fn mcp(&self) -> Mcp {
        Mcp::start(self.dtool(&["mcp"]))
    }
}
