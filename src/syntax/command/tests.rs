//! Tests of the command parser and of the table of verbs.

use super::*;

fn parse(line: &str) -> Result<Invocation, String> {
    Invocation::parse(&shell_words::split(line).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn rebuilds_each_spelling_in_one_form() {
    for (typed, rebuilt) in [
        (
            "docker container ls -aqf name=web -n=3",
            "docker ps --all --quiet --filter=name=web --last=3",
        ),
        (
            "docker logs web -tn5 --since 1h",
            "docker logs --timestamps --tail=5 --since=1h web",
        ),
        (
            "docker-compose -f a.yml -fb.yml logs -f",
            "docker compose --file=a.yml --file=b.yml logs --follow",
        ),
        (
            "docker run -l --help --net x img rm -f --help",
            "docker run --label=--help --network=x img rm -f --help",
        ),
        ("docker compose -f a.yml", "docker help"),
        ("docker rm -f -- x --help", "docker rm --force -- x --help"),
    ] {
        assert_eq!(parse(typed).unwrap().line(), rebuilt);
    }
}

#[test]
fn the_last_interactive_switch_decides_whether_compose_forwards_input() {
    let forwards_input = |flags: &str| {
        let line = format!("docker compose exec {flags} db psql");
        parse(&line).unwrap().forwards_input()
    };
    assert!(forwards_input(""));
    assert!(forwards_input("--interactive=false --interactive"));
    assert!(!forwards_input("--interactive --interactive=false"));
}

#[test]
fn every_flag_of_every_verb_survives_a_round_trip() {
    for verb in VERBS.iter().filter(|verb| verb.can_be_typed()) {
        for spec in verb.flag_specs() {
            let value = if spec.takes_value { " --x" } else { "" };
            let (Operands::Between(min, _) | Operands::ThenCommand(min)) = verb.operands;
            let line = format!(
                "docker {} --{}{value}{}",
                verb.name(),
                spec.name(),
                " a".repeat(min)
            );
            let first = parse(&line).unwrap();
            let second = parse(&first.line()).unwrap();
            assert!(first.flags.has_named(spec.name()), "{line}");
            assert_eq!(
                (first.flags, first.operands),
                (second.flags, second.operands),
                "{line}"
            );
        }
    }
}

#[test]
fn every_flag_that_code_asks_for_is_in_the_table() {
    let specs: Vec<FlagSpec> = VERBS
        .iter()
        .flat_map(Verb::flag_specs)
        .chain(FlagSpec::parse_lists(&[table::COMPOSE_GLOBAL]))
        .chain(GlobalFlags::specs())
        .collect();
    for flag in <Flag as strum::VariantNames>::VARIANTS {
        assert!(specs.iter().any(|spec| spec.name() == *flag), "{flag}");
    }
}

#[test]
fn no_spelling_belongs_to_two_verbs() {
    for verb in VERBS {
        assert!(
            verb.spellings()
                .all(|name| Verb::named(name).unwrap().name() == verb.name()),
            "{}",
            verb.name()
        );
    }
}

#[test]
fn the_last_switch_wins() {
    assert!(
        parse("docker run --privileged=false --privileged i")
            .unwrap()
            .flags
            .has(Flag::Privileged)
    );
    assert_eq!(
        parse("docker rm --help --help=false x").unwrap().route(),
        RemoveVerb::Containers.into()
    );
}

#[test]
fn help_and_dry_run_count_before_and_after_a_compose_verb() {
    let down = Route::from(RemoveVerb::ComposeDown);
    for (line, route) in [
        ("docker compose --dry-run down", OtherVerb::DryRun.into()),
        ("docker compose down --dry-run=false", down),
        ("docker compose --help down", MetaVerb::Help.into()),
        ("docker compose --help down --help=false", down),
        (
            "docker compose exec web rm --dry-run",
            RunVerb::ComposeExec.into(),
        ),
    ] {
        assert_eq!(parse(line).unwrap().route(), route, "{line}");
    }
}

#[test]
fn errors_suggest_a_correction_or_an_alternative() {
    assert!(
        parse("docker lgos x")
            .unwrap_err()
            .contains("did you mean logs?")
    );
    for (line, hint) in [
        ("docker compose watch", "use docker compose up"),
        ("docker container attach db", "use docker logs"),
        ("docker login", "the user can run it"),
        ("docker node promote", "docker help"),
    ] {
        assert!(parse(line).unwrap_err().contains(hint), "{line}");
    }
    assert!(
        parse("docker logs --tial 5 x")
            .unwrap_err()
            .contains("did you mean --tail?")
    );
}
