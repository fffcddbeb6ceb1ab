//! Any line is parsed or refused, and the argv rebuilt from it parses to the same command.
#![no_main]

use dtool::command::Invocation;
use dtool::shell::Script;

libfuzzer_sys::fuzz_target!(|line: &str| {
    let Ok(script) = Script::parse(line, "/project".as_ref()) else {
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
});
