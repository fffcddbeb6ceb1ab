//! The gate alone: plans are written by hand, and no engine runs.

use super::*;
use crate::base::Error;
use crate::effect::*;
use crate::syntax::{Invocation, RemoveVerb};

const PROTECTED: &str = "[protect]\nvolumes = ['vault']\ncontainers = ['db']";

fn loss(kind: ObjectKind, name: &str, act: Act) -> Loss {
    Loss::new(kind, name, name, &Labels::default(), act)
}

fn plan(line: &str, effects: &[Effect], losses: &[Loss]) -> Plan {
    let command = Invocation::parse(&shell_words::split(line).unwrap()).unwrap();
    let mut plan = Plan::of([&[Effect::Command(command)], effects].concat());
    plan.losses = losses.to_vec();
    plan
}

/// Shows `first`, gives the human's answer, and clears `second`.
async fn pass(
    policy: &str,
    first: Plan,
    answer: &str,
    second: Plan,
) -> (bool, Result<Clearance, Error>) {
    let (state, memory) = (tempfile::tempdir().unwrap(), &Memory::default());
    let text = format!("version = 1\n{policy}");
    let policy = Policy::built_in().and_then(|it| it.with("test", &text, Authority::Owner));
    let (gate, cwd) = (Gate::new(policy.unwrap(), state.path()), state.path());
    #[rustfmt::skip]
    let setting = Setting {
        engine: "", host: "local", is_remote: false, client: "", cwd, memory, follows_creation: false, own_container: None,
    };
    let subject = &Subject::new("local", cwd, "", Default::default());
    let (mut needs, mut was_asked) = (Needs::default(), false);
    let clearance = async {
        needs.add(&gate.judge(first, &setting)?);
        #[rustfmt::skip]
        let inquiry = Inquiry { subject, address: "", scope: "", phrases: &Phrases::default(), homes: &[], memory };
        let (text, via) = (answer.into(), "the test");
        let ask = |_, _| {
            was_asked = true;
            async { Heard::Answer(Answer { text, via }) }
        };
        let approved = gate.obtain(needs, inquiry, ask).await?;
        let judged = gate.judge(second, &setting)?;
        gate.clear(judged, &approved, subject).await
    };
    let clearance = clearance.await;
    (was_asked, clearance)
}

#[tokio::test]
async fn effects_get_their_verdicts() {
    use ObjectKind::{Container, Replica, Volume};
    let badge = |kind, name| Badge::new(kind, name, &Labels::default());
    let overwrite = |span| {
        Access::Overwrite
            .reach("overwrites a".into())
            .by("it", span)
    };
    let runs = |aim| {
        let (program, container) = ("psql".into(), Some("db".into()));
        vec![Effect::Runs(Visit {
            program,
            aim,
            is_plain: true,
            container,
        })]
    };
    let drops = || Aim::Destroys("drop table t".into());
    let (signal, shrink) = (Act::Signal("KILL".into()), Act::Shrink { from: 3, to: 1 });
    #[rustfmt::skip]
    let table = [
        ("docker ps", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![loss(Volume, "a", REMOVE)], "asks"),
        ("docker volume prune", "[verbs]\nallow = ['volume prune']", vec![], vec![loss(Volume, "a", REMOVE)], "runs"),
        ("docker volume prune", "[verbs]\ndeny = ['volume prune']", vec![], vec![], "denied"),
        ("docker volume prune", PROTECTED, vec![], vec![loss(Volume, "vault", REMOVE)], "denied"),
        ("docker stop a", "", vec![], vec![loss(Container, "a", Act::Follows)], "asks"),
        ("docker stop a", "[verbs]\ndeny = ['rm']", vec![], vec![loss(Container, "a", Act::Follows)], "denied"),
        ("docker stop a", "", vec![Effect::KillsAtOnce], vec![], "asks"),
        ("docker stop db", PROTECTED, vec![], vec![loss(Container, "db", Act::Follows)], "denied"),
        ("docker kill db", PROTECTED, vec![], vec![loss(Container, "db", signal)], "asks"),
        ("docker rename db a", PROTECTED, vec![Effect::Renames(badge(Container, "db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(badge(Container, "db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(badge(Container, "a"))], vec![], "runs"),
        ("docker compose up --remove-orphans", "", vec![], vec![], "asks"),
        ("docker service scale db=1", PROTECTED, vec![], vec![loss(Replica, "db", shrink)], "denied"),
        ("docker exec db psql", "", runs(Aim::Looks), vec![], "runs"),
        ("docker exec db psql", "[exec]\nlook = false", runs(Aim::Looks), vec![], "asks"),
        ("docker exec db psql", "[verbs]\ndeny = ['exec']", runs(Aim::Looks), vec![], "denied"),
        ("docker exec db psql", "", runs(Aim::Changes), vec![], "asks"),
        ("docker exec db psql", "[exec]\ncontainers = ['db']", runs(drops()), vec![], "runs"),
        ("docker run db psql", "", runs(drops()), vec![], "asks"),
        ("docker ps", "[verbs]\ndeny = ['cp']", vec![Effect::Saves], vec![], "denied"),
        ("docker cp a:/a a", "", vec![overwrite(Span::Step)], vec![], "asks"),
        ("docker cp a:/a a", "", vec![overwrite(Span::Own)], vec![], "runs"),
        ("docker cp a:/a a", "[access]\noverwrite = 'deny'", vec![overwrite(Span::Own)], vec![], "denied"),
    ];
    for (line, policy, effects, losses, expected) in table {
        let plan = || plan(line, &effects, &losses);
        let outcome = match pass(policy, plan(), "no", plan()).await {
            (false, Ok(_)) => "runs",
            (true, Err(Error::Unapproved { .. })) => "asks",
            (false, Err(Error::Denied(_))) => "denied",
            other => panic!("{line}: {other:?}"),
        };
        assert_eq!(outcome, expected, "{line} under {policy}");
    }
}

#[tokio::test]
async fn a_yes_covers_only_what_was_shown() {
    let [a, b] = ["a", "b"].map(|name| loss(ObjectKind::Volume, name, REMOVE));
    let shrink = |from| loss(ObjectKind::Replica, "web", Act::Shrink { from, to: 1 });
    #[rustfmt::skip]
    let table = [
        ("docker volume prune", vec![a.clone()], vec![a.clone(), b.clone()], Some("a")),
        ("docker volume prune", vec![a], vec![b], None),
        ("docker service scale web=1", vec![shrink(3)], vec![shrink(3)], Some("web")),
        ("docker service scale web=1", vec![shrink(3)], vec![shrink(9)], None),
        ("docker service scale web=1", vec![], vec![shrink(2)], None),
    ];
    for (line, shown, now, expected) in table {
        let (_, cleared) = pass("", plan(line, &[], &shown), "yes", plan(line, &[], &now)).await;
        let names = |it: Clearance| String::from_iter(it.lost().into_iter().map(|it| it.name));
        assert_eq!(cleared.ok().map(names).as_deref(), expected, "{now:?}");
    }
}

#[tokio::test]
async fn no_plan_carries_an_action_beyond_its_verb() {
    for line in ["docker ps", "docker pull a"] {
        let (mut forged, prune) = (
            plan(line, &[], &[]),
            Invocation::of(RemoveVerb::PruneSystem),
        );
        forged.actions.cli = Some(Cli::new(prune, "/".as_ref()));
        let (_, cleared) = pass("", plan(line, &[], &[]), "yes", forged).await;
        assert!(matches!(cleared, Err(Error::Denied(_))), "{line}");
    }
}
