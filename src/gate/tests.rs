//! The gate alone: plans are written by hand, and no engine runs.

use super::*;
use crate::base::Error;
use crate::effect::*;
use crate::model::{Labels, ObjectKind};
use crate::program::ExecRisk;
use crate::syntax::{Invocation, RemoveVerb};

const PROTECTED: &str = "[protect]\nvolumes = ['vault']\ncontainers = ['db']";

fn loss(kind: ObjectKind, name: &str, act: Operation) -> Loss {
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
    let (state, memory) = (tempfile::tempdir().unwrap(), &SessionApprovals::default());
    let text = format!("version = 1\n{policy}");
    let policy = Policy::built_in().and_then(|it| it.with("test", &text, Authority::Owner));
    let (gate, cwd) = (Gate::new(policy.unwrap(), state.path()), state.path());
    #[rustfmt::skip]
    let context = GateContext {
        engine: "", host: "local", is_remote: false, client: "", cwd, session_approvals: memory, follows_creation: false, own_container: None,
    };
    let subject = &CommandSummary::new("local", cwd, "", Default::default());
    let (mut needs, mut was_asked) = (ApprovalNeeds::default(), false);
    let clearance = async {
        needs.add(&gate.judge(first, &context)?);
        #[rustfmt::skip]
        let inquiry = PromptContext { subject, address: "", scope: "", wording: &RefusalWording::default(), current_projects: &[], session_approvals: memory };
        let (text, via) = (answer.into(), "the test");
        let ask = |_, _| {
            was_asked = true;
            async { PromptResult::Answer(Answer { text, via }) }
        };
        let approved = gate.request_approval(needs, inquiry, ask).await?;
        let judged = gate.judge(second, &context)?;
        gate.clear(judged, &approved, subject).await
    };
    let clearance = clearance.await;
    (was_asked, clearance)
}

#[tokio::test]
async fn effects_get_their_verdicts() {
    use ObjectKind::{Container, Replica, Volume};
    let badge = |kind, name| ObjectIdentity::new(kind, name, &Labels::default());
    let overwrite = |span| {
        Access::Overwrite
            .reach("overwrites a".into())
            .by("it", span)
    };
    let runs = |aim| {
        let (program, container) = ("psql".into(), Some("db".into()));
        vec![Effect::RunsProgram(ProgramRun {
            program,
            risk: aim,
            is_plain: true,
            container,
        })]
    };
    let drops = || ExecRisk::Destructive("drop table t".into());
    let (signal, shrink) = (
        Operation::Signal("KILL".into()),
        Operation::ScaleDown { from: 3, to: 1 },
    );
    #[rustfmt::skip]
    let table = [
        ("docker ps", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![loss(Volume, "a", REMOVE)], "asks"),
        ("docker volume prune", "[verbs]\nallow = ['volume prune']", vec![], vec![loss(Volume, "a", REMOVE)], "runs"),
        ("docker volume prune", "[verbs]\ndeny = ['volume prune']", vec![], vec![], "denied"),
        ("docker volume prune", PROTECTED, vec![], vec![loss(Volume, "vault", REMOVE)], "denied"),
        ("docker stop a", "", vec![], vec![loss(Container, "a", Operation::SideEffect)], "asks"),
        ("docker stop a", "[verbs]\ndeny = ['rm']", vec![], vec![loss(Container, "a", Operation::SideEffect)], "denied"),
        ("docker stop a", "", vec![Effect::KillsImmediately], vec![], "asks"),
        ("docker stop db", PROTECTED, vec![], vec![loss(Container, "db", Operation::SideEffect)], "denied"),
        ("docker kill db", PROTECTED, vec![], vec![loss(Container, "db", signal)], "asks"),
        ("docker rename db a", PROTECTED, vec![Effect::Renames(badge(Container, "db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(badge(Container, "db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(badge(Container, "a"))], vec![], "runs"),
        ("docker compose up --remove-orphans", "", vec![], vec![], "asks"),
        ("docker service scale db=1", PROTECTED, vec![], vec![loss(Replica, "db", shrink)], "denied"),
        ("docker exec db psql", "", runs(ExecRisk::ReadOnly), vec![], "runs"),
        ("docker exec db psql", "[exec]\nlook = false", runs(ExecRisk::ReadOnly), vec![], "asks"),
        ("docker exec db psql", "[verbs]\ndeny = ['exec']", runs(ExecRisk::ReadOnly), vec![], "denied"),
        ("docker exec db psql", "", runs(ExecRisk::MayWrite), vec![], "asks"),
        ("docker exec db psql", "[exec]\ncontainers = ['db']", runs(drops()), vec![], "runs"),
        ("docker run db psql", "", runs(drops()), vec![], "asks"),
        ("docker ps", "[verbs]\ndeny = ['cp']", vec![Effect::SavesOutput], vec![], "denied"),
        ("docker cp a:/a a", "", vec![overwrite(ApprovalLifetime::Step)], vec![], "asks"),
        ("docker cp a:/a a", "", vec![overwrite(ApprovalLifetime::NotNeeded)], vec![], "runs"),
        ("docker cp a:/a a", "[access]\noverwrite = 'deny'", vec![overwrite(ApprovalLifetime::NotNeeded)], vec![], "denied"),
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
    let shrink = |from| {
        loss(
            ObjectKind::Replica,
            "web",
            Operation::ScaleDown { from, to: 1 },
        )
    };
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
            Invocation::new(RemoveVerb::PruneSystem),
        );
        forged.actions.cli = Some(CliCall::new(prune, "/".as_ref()));
        let (_, cleared) = pass("", plan(line, &[], &[]), "yes", forged).await;
        assert!(matches!(cleared, Err(Error::Denied(_))), "{line}");
    }
}
