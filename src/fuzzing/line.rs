//! Any line is parsed or refused, and the argv rebuilt from it parses to the same command.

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
        let argv = [vec!["docker".to_owned()], command.argv()].concat();
        let again = Invocation::parse(&argv).expect("a rebuilt argv is refused");
        assert_eq!(again.verb.name(), command.verb.name());
        assert_eq!(again.route(), command.route());
        assert_eq!(again.operands, command.operands);
        assert_eq!(again.argv(), command.argv());
    }
}
