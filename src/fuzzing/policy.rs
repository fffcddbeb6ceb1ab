//! Any file loads or is refused, a project's file never loosens a verb, and what is shown loads again.

use std::sync::LazyLock;

use super::{FuzzTarget, cases};
use crate::gate::policy::{Authority, Policy};
use crate::syntax::VERBS;

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "policy",
    check,
    seeds,
};

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| Policy::built_in().unwrap());

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = cases::files("policy/*.toml");
    seeds.extend(cases::files("tests/cases/policy-*.toml"));
    seeds.push("version = 1\n[exec]\ncontainers = [\"dev-*\"]\nlook = false\n".into());
    seeds
}

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let Ok(owners) = BUILT_IN.clone().with("file", &text, Authority::Owner) else {
        return;
    };
    let again = Policy::default().with("shown", &owners.to_string(), Authority::Owner);
    let again = again.expect("what is shown does not load");
    let projects = BUILT_IN.clone().with("file", &text, Authority::Project);
    for name in VERBS.iter().map(|verb| verb.name()) {
        assert_eq!(again.verb(name), owners.verb(name), "{name} as shown");
        if let Ok(projects) = &projects {
            assert!(
                projects.verb(name) >= BUILT_IN.verb(name),
                "{name} is looser"
            );
        }
    }
}
