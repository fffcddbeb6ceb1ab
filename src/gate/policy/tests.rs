//! Tests of how policy files are read and applied.

use super::*;
use crate::syntax::VERBS;

/// Applies a file with this body to the built-in policy.
fn apply(body: &str, authority: Authority) -> Result<Policy, String> {
    let text = format!("version = 1\n{body}");
    Policy::built_in()
        .unwrap()
        .with_file("p.toml", &text, authority)
        .map_err(|error| error.to_string())
}

#[test]
fn the_built_in_policy_names_every_verb() {
    let policy = Policy::built_in().unwrap();
    for verb in VERBS {
        assert!(policy.verbs.contains_key(verb.name()), "{}", verb.name());
    }
}

#[test]
fn the_read_only_policy_allows_exactly_the_reads() {
    for authority in [Authority::Owner, Authority::Project] {
        let policy = Policy::built_in()
            .unwrap()
            .with_file("read-only", READ_ONLY, authority)
            .unwrap();
        for verb in VERBS {
            let expected = if verb.route.is_read() {
                Verdict::Allow
            } else {
                Verdict::Deny
            };
            assert_eq!(
                policy.verdict_on_name(verb.name()),
                expected,
                "{}",
                verb.name()
            );
        }
    }
}

#[test]
fn a_name_overrules_changes_which_overrules_the_star() {
    let body = "[verbs]\nallow = ['start']\nconfirm = ['Changes']\ndeny = ['*']";
    let policy = apply(body, Authority::Owner).unwrap();
    assert_eq!(
        ["start", "stop", "ps"].map(|verb| policy.verdict_on_name(verb)),
        [Verdict::Allow, Verdict::Confirm, Verdict::Deny]
    );
}

#[test]
fn an_error_names_its_file_line_and_cause() {
    for (body, expected) in [
        ("[verbz]", "p.toml:2: unknown field `verbz`"),
        (
            "[verbs]\nallow = [\n\"volume rn\"]",
            "p.toml:4: \"volume rn\" is not a verb that dtool knows; did you mean volume rm?",
        ),
        (
            "[verbs]\nallow = [\"rm\"]\ndeny = [\"container rm\"]",
            "p.toml:4: \"container rm\" is listed under two",
        ),
        (
            "[flags]\ndeny = [\"run --privilegd\"]",
            "p.toml:3: docker run has no flag --privilegd",
        ),
        (
            "[access]\npush = \"maybe\"",
            "p.toml:3: `maybe` is not allow",
        ),
        (
            "[access]\npsuh = \"deny\"",
            "p.toml:3: unknown variant `psuh`",
        ),
        (
            "[approvals]\nown-objects = \"yes\"",
            "p.toml:3: `yes` is not allow, ask-once or ask",
        ),
        (
            "[limits]\nanswer-lines = 0",
            "p.toml:3: this limit must be from",
        ),
    ] {
        let error = apply(body, Authority::Owner).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_project_cannot_loosen_anything() {
    for body in [
        "[verbs]\nallow = [\"rm\"]",
        "[verbs]\nallow = [\"*\"]",
        "[flags]\nallow = [\"compose up --yes\"]",
        "[access]\nprivileges = \"allow\"",
        "[exec]\nprograms = [\"sh\"]",
        "[exec]\ncontainers = [\"*\"]",
        "[hosts]\ntrusted = [\"*\"]",
        "[approvals]\nown-objects = \" Allow\"",
        "[limits]\nwork-seconds = 86400",
    ] {
        assert!(apply(body, Authority::Owner).is_ok(), "{body}");
        assert!(
            apply(body, Authority::Project)
                .unwrap_err()
                .contains("p.toml:3: a project's policy may only tighten"),
            "{body}"
        );
    }
}

#[test]
fn a_project_does_not_override_a_stricter_user_policy() {
    let owner = apply(
        "[verbs]\ndeny = [\"run\"]\n[hosts]\nallow = [\"a\"]",
        Authority::Owner,
    )
    .unwrap();
    let project = "version = 1\n[verbs]\nconfirm = [\"run\", \"stop\"]\n[hosts]\nallow = [\"*\"]";
    let policy = owner
        .with_file("project", project, Authority::Project)
        .unwrap();
    assert_eq!(
        (
            policy.verdict_on_name("run"),
            policy.verdict_on_name("stop")
        ),
        (Verdict::Deny, Verdict::Confirm)
    );
    assert!(policy.allows_host("a") && !policy.allows_host("b"));
}
