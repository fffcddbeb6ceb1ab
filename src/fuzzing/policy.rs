//! Properties: loading a policy file never panics, a printed policy loads again with the same
//! verdicts, and a project's file never loosens the verdict on a verb.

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
    let mut seeds = cases::read_files("policy/*.toml");
    seeds.extend(cases::read_files("tests/cases/policy-*.toml"));
    seeds.push("version = 1\n[exec]\ncontainers = [\"dev-*\"]\nlook = false\n".into());
    seeds
}

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let Ok(owner_policy) = BUILT_IN.clone().with_file("file", &text, Authority::Owner) else {
        return;
    };
    let reloaded = Policy::default()
        .with_file("shown", &owner_policy.to_string(), Authority::Owner)
        .expect("what is shown does not load");
    let project_policy = BUILT_IN
        .clone()
        .with_file("file", &text, Authority::Project);
    for name in VERBS.iter().map(|verb| verb.name()) {
        assert_eq!(
            reloaded.verdict_on_name(name),
            owner_policy.verdict_on_name(name),
            "{name} as shown"
        );
        if let Ok(project_policy) = &project_policy {
            assert!(
                project_policy.verdict_on_name(name) >= BUILT_IN.verdict_on_name(name),
                "{name} is looser"
            );
        }
    }
}
