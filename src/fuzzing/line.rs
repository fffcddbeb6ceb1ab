//! Property: parsing a line never panics, and the argv that is rebuilt from a parsed command parses
//! to the same command.

use super::{FuzzTarget, cases};
use crate::syntax::{Invocation, Script};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "line",
    check,
    seeds: cases::docker_lines,
};

fn check(data: &[u8]) {
    let line = String::from_utf8_lossy(data);
    let Ok(script) = Script::parse(&line, "/project".as_ref()) else {
        return;
    };
    for command in script.invocations() {
        let mut argv = vec!["docker".to_owned()];
        argv.extend(command.argv());
        let reparsed = Invocation::parse(&argv).expect("a rebuilt argv is refused");
        assert_eq!(reparsed.verb.name(), command.verb.name());
        assert_eq!(reparsed.route(), command.route());
        assert_eq!(reparsed.operands, command.operands);
        assert_eq!(reparsed.argv(), command.argv());
    }
}
