//! Tests of the gate alone: plans are written by hand, and no engine runs.

use std::path::Path;

use super::reason::Reason;
use super::*;
use crate::base::{Error, hash_key};
use crate::effect::*;
use crate::model::{Labels, ObjectKind};
use crate::program::{ExecRisk, Statements};
use crate::syntax::{Invocation, RemoveVerb};

const PROTECTED: &str = "[protect]\nvolumes = ['vault']\ncontainers = ['db']";

fn parse(line: &str) -> Invocation {
    Invocation::parse(&shell_words::split(line).unwrap()).unwrap()
}

fn loss(kind: ObjectKind, name: &str, operation: Operation) -> Loss {
    Loss {
        recovery: Some(Recovery::Full(7)),
        ..Loss::new(kind, name, name, &Labels::default(), operation)
    }
}

fn build(line: &str, plan: PlanBuilder) -> Plan {
    let sandbox = Sandbox {
        cwd: Path::new("/srv/shop"),
        roots: &Roots::new(&["/srv/shop".into()], &[]),
        socket: None,
        is_this_machine: true,
        is_in_shell: false,
    };
    plan.build(Some(&parse(line)), sandbox)
}

fn plan(line: &str, findings: &[Effect], losses: &[Loss]) -> Plan {
    let plan = PlanBuilder {
        findings: findings.to_vec(),
        losses: losses.to_vec(),
        ..PlanBuilder::default()
    };
    build(line, plan)
}

fn plan_with_actions(line: &str, actions: Actions) -> Plan {
    let plan = PlanBuilder {
        actions,
        ..PlanBuilder::default()
    };
    build(line, plan)
}

/// Asks about `shown`, gives `answer`, and clears `fresh`. Also returns whether the user was asked.
async fn pass(
    policy: &str,
    shown: Plan,
    answer: &str,
    fresh: Plan,
) -> (bool, Result<Clearance, Error>) {
    let state = tempfile::tempdir().unwrap();
    let text = format!("version = 1\n{policy}");
    let policy = Policy::built_in().unwrap();
    let policy = policy.with_file("test", &text, Authority::Owner).unwrap();
    let gate = Gate::new(policy, state.path());
    let session_approvals = &SessionApprovals::default();
    let context = GateContext {
        engine: "",
        host: "local",
        is_remote: false,
        client: "",
        cwd: state.path(),
        session_approvals,
        follows_creation: false,
        session: &Default::default(),
        allows_own_objects: false,
    };
    let summary = &CommandSummary::new(
        context.session,
        "local",
        state.path(),
        "",
        Default::default(),
    );
    let prompt = PromptContext {
        summary,
        address: "",
        scope: "",
        wording: &RefusalWording::default(),
        current_projects: &[],
        session_approvals,
    };

    let mut was_asked = false;
    let ask = |_, _| {
        was_asked = true;
        std::future::ready(PromptResult::Answer {
            text: answer.into(),
            approver: Approver::Prompt("the test"),
        })
    };
    let clearance = async {
        let mut needs = ApprovalNeeds::default();
        needs.add(&gate.judge(shown, &context)?);
        let approval = gate.request_approval(needs, prompt, ask).await?;
        let judged = gate.judge(fresh, &context)?;
        gate.clear(judged, &approval, summary).await
    };
    let clearance = clearance.await;
    (was_asked, clearance)
}

/// Returns `runs`, `asks` or `denied`.
async fn outcome(policy: &str, plan: impl Fn() -> Plan) -> &'static str {
    match pass(policy, plan(), "no", plan()).await {
        (false, Ok(_)) => "runs",
        (true, Err(Error::Unapproved { .. })) => "asks",
        (false, Err(Error::Denied(_))) => "denied",
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn effects_get_their_verdicts() {
    use ObjectKind::{Container, Replica, Volume};
    use Operation::SideEffect;
    let container = |name| ObjectIdentity::new(Container, name, &Labels::default());
    let overwrite = |lifetime| {
        SandboxEscape::Overwrite(DisplayPath::verbatim("a")).by(Actor::Command, lifetime)
    };
    let runs = |risk| {
        vec![Effect::RunsProgram(ProgramRun {
            program: "psql".into(),
            risk,
            is_plain: true,
            container: Some("db".into()),
        })]
    };
    let drops = || {
        let first = vec!["drop table t".into()];
        ExecRisk::Destructive(Statements { first, more: 0 })
    };
    let signal = Operation::Signal("KILL".into());
    let scale_down = Operation::ScaleDown { from: 3, to: 1 };
    #[rustfmt::skip]
    let table = [
        ("docker ps", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![], "runs"),
        ("docker volume prune", "", vec![], vec![loss(Volume, "a", REMOVE)], "asks"),
        ("docker volume prune", "[verbs]\nallow = ['volume prune']", vec![], vec![loss(Volume, "a", REMOVE)], "runs"),
        ("docker volume prune", "[verbs]\ndeny = ['volume prune']", vec![], vec![], "denied"),
        ("docker volume prune", PROTECTED, vec![], vec![loss(Volume, "vault", REMOVE)], "denied"),
        ("docker stop a", "", vec![], vec![loss(Container, "a", SideEffect)], "asks"),
        ("docker stop a", "[verbs]\ndeny = ['rm']", vec![], vec![loss(Container, "a", SideEffect)], "denied"),
        ("docker stop -t 0 a", "", vec![], vec![], "asks"),
        ("docker stop db", PROTECTED, vec![], vec![loss(Container, "db", SideEffect)], "denied"),
        ("docker kill db", PROTECTED, vec![], vec![loss(Container, "db", signal)], "asks"),
        ("docker rename db a", PROTECTED, vec![Effect::Renames(container("db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(container("db"))], vec![], "denied"),
        ("docker compose up", PROTECTED, vec![Effect::Recreates(container("a"))], vec![], "runs"),
        ("docker compose up --remove-orphans", "", vec![], vec![], "asks"),
        ("docker service scale db=1", PROTECTED, vec![], vec![loss(Replica, "db", scale_down)], "denied"),
        ("docker exec db psql", "", runs(ExecRisk::ReadOnly), vec![], "runs"),
        ("docker exec db psql", "[exec]\nlook = false", runs(ExecRisk::ReadOnly), vec![], "asks"),
        ("docker exec db psql", "[verbs]\ndeny = ['exec']", runs(ExecRisk::ReadOnly), vec![], "denied"),
        ("docker exec db psql", "", runs(ExecRisk::MayWrite), vec![], "runs"),
        ("docker exec db psql", "", [runs(ExecRisk::MayWrite), vec![Effect::ExceedsCheckpoint("a host".into())]].concat(), vec![], "asks"),
        ("docker exec db psql", "[verbs]\nconfirm = ['exec']", runs(ExecRisk::MayWrite), vec![], "asks"),
        ("docker exec db psql", "[verbs]\nconfirm = ['changes']", runs(ExecRisk::MayWrite), vec![], "asks"),
        ("docker exec db psql", "[exec]\nlook = false", runs(ExecRisk::MayWrite), vec![], "asks"),
        ("docker exec db psql", "[exec]\ncontainers = ['db']", runs(drops()), vec![], "runs"),
        ("docker run db psql", "", runs(drops()), vec![], "asks"),
        ("docker ps", "[verbs]\ndeny = ['cp']", vec![Effect::SavesOutput], vec![], "denied"),
        ("docker cp a:/a a", "", vec![overwrite(ApprovalLifetime::Step)], vec![], "asks"),
        ("docker cp a:/a a", "", vec![overwrite(ApprovalLifetime::NotNeeded)], vec![], "runs"),
        ("docker cp a:/a a", "[access]\noverwrite = 'deny'", vec![overwrite(ApprovalLifetime::NotNeeded)], vec![], "denied"),
    ];
    for (line, policy, findings, losses, expected) in table {
        let outcome = outcome(policy, || plan(line, &findings, &losses)).await;
        assert_eq!(outcome, expected, "{line} under {policy}");
    }
}

#[tokio::test]
async fn an_action_is_judged_by_what_it_runs_and_not_by_what_was_requested() {
    let no_exec = "[verbs]\ndeny = ['exec']";
    #[rustfmt::skip]
    let table = [
        ("docker run app", "docker run app", "", "runs"),
        ("docker run app", "docker run --cidfile /tmp/id app", "", "runs"),
        ("docker run app", "docker run --privileged app", "", "asks"),
        ("docker run app", "docker run -v /etc:/etc app", "", "asks"),
        ("docker pull app", "docker push app", "[access]\npush = 'deny'", "denied"),
        ("docker compose up", "docker compose up --remove-orphans", "", "asks"),
        ("docker pull app", "docker exec db ls", no_exec, "denied"),
        ("docker compose exec db ls", "docker exec db ls", "[verbs]\nallow = ['compose exec']\ndeny = ['exec']", "runs"),
    ];
    for (requested, run, policy, expected) in table {
        let actions = || Actions {
            cli: Some(CliCall::new(parse(run), Path::new("/"))),
            ..Actions::default()
        };
        let outcome = outcome(policy, || plan_with_actions(requested, actions())).await;
        assert_eq!(outcome, expected, "{run} for {requested}");
    }
}

#[tokio::test]
async fn a_change_through_the_api_gets_the_verdict_of_its_own_verb() {
    let stop = || StateChange {
        container: ContainerRef::Name("db".into()),
        transition: Transition::Stop,
        stop_options: StopOptions::default(),
    };
    let stops = || Actions {
        state_changes: vec![stop()],
        ..Actions::default()
    };
    let restarts = || Actions {
        restarts: vec![stop()],
        ..Actions::default()
    };
    let policy = "[verbs]\ndeny = ['stop']\nconfirm = ['restart']";
    let of_pull = outcome(policy, || plan_with_actions("docker pull a", stops())).await;
    let of_run = outcome(policy, || plan_with_actions("docker run a", stops())).await;
    let of_undo = outcome(policy, || plan_with_actions("docker undo", restarts())).await;
    assert_eq!([of_pull, of_run, of_undo], ["denied", "runs", "asks"]);
}

#[tokio::test]
async fn an_approval_covers_only_what_was_shown() {
    let [a, b] = ["a", "b"].map(|name| loss(ObjectKind::Volume, name, REMOVE));
    let scale_down = |from| {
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
        ("docker service scale web=1", vec![scale_down(3)], vec![scale_down(3)], Some("web")),
        ("docker service scale web=1", vec![scale_down(3)], vec![scale_down(9)], None),
        ("docker service scale web=1", vec![], vec![scale_down(2)], None),
    ];
    for (line, shown, now, expected) in table {
        let (_, result) = pass("", plan(line, &[], &shown), "yes", plan(line, &[], &now)).await;
        let names: Option<String> = result.ok().map(|clearance| {
            let lost = clearance.actions().copy_losses();
            lost.into_iter().map(|loss| loss.name).collect()
        });
        assert_eq!(names.as_deref(), expected, "{now:?}");
    }
}

#[tokio::test]
async fn the_cli_cannot_remove_what_no_preview_has_listed() {
    for line in ["docker ps", "docker pull a"] {
        let forged = || {
            let prune = Invocation::new(RemoveVerb::PruneSystem);
            let actions = Actions {
                cli: Some(CliCall::new(prune, Path::new("/"))),
                ..Actions::default()
            };
            plan_with_actions(line, actions)
        };
        let (_, result) = pass("", forged(), "yes", forged()).await;
        assert!(matches!(result, Err(Error::Denied(_))), "{line}");
    }
}

#[tokio::test]
async fn a_removal_runs_only_after_its_backup() {
    let volume = loss(ObjectKind::Volume, "data", REMOVE);
    let clear = async |loss: &Loss| {
        let plan = || plan("docker volume rm data", &[], std::slice::from_ref(loss));
        pass("", plan(), "yes", plan()).await.1
    };

    let without_backup = clear(&volume).await.unwrap().release(&[]);
    assert!(matches!(without_backup, Err(Error::NotRun(_))));
    let with_backup = clear(&volume)
        .await
        .unwrap()
        .release(&[Asset::volume("data")]);
    assert_eq!(with_backup.unwrap().losses.len(), 1);

    let undecided = Loss {
        recovery: None,
        ..volume
    };
    assert!(matches!(clear(&undecided).await, Err(Error::Denied(_))));
}

#[test]
fn the_key_of_a_reason_has_its_data_and_none_of_its_wording() {
    let capability = |name: &str| Reason::Escape {
        actor: Actor::Service("api".into()),
        escape: SandboxEscape::Capability(name.into()),
    };
    assert_eq!(
        serde_json::to_string(&capability("NET_ADMIN")).unwrap(),
        r#"{"Escape":{"actor":{"Service":"api"},"escape":{"Capability":"NET_ADMIN"}}}"#
    );
    assert_ne!(
        hash_key(&capability("NET_ADMIN")),
        hash_key(&capability("SYS_ADMIN"))
    );

    let unknown = |wording: &str| hash_key(&Reason::Unknown(wording.into()));
    assert_eq!(unknown("one wording"), unknown("another"));
}
