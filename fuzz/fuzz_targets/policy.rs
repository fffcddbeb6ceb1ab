//! Any file loads or is refused, a project's file never loosens a verb, and what is shown loads again.
#![no_main]

use std::sync::LazyLock;

use dtool::command::VERBS;
use dtool::policy::{Authority, Policy};

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| Policy::built_in().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(owners) = BUILT_IN.clone().with("file", text, Authority::Owner) else {
        return;
    };
    let shown = owners.to_string();
    let again = Policy::default().with("shown", &shown, Authority::Owner);
    again.expect("what is shown does not load");
    if let Ok(projects) = BUILT_IN.clone().with("file", text, Authority::Project) {
        let is_no_looser = |name| projects.verb(name) >= BUILT_IN.verb(name);
        assert!(VERBS.iter().map(|verb| verb.name()).all(is_no_looser));
    }
});
