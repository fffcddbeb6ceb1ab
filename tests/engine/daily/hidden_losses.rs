//! Commands that look harmless, but can lose data or leave the sandbox, need approval.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{
    IDLE, assert_asks, docker_run, id_of, is_running, replica, run_approved, run_without_approval,
    write_services,
};
use crate::support::{AgentSession, BUSYBOX, Lab, Mcp, Run, yes};

#[test]
fn stopping_a_self_removing_container_asks() {
    let case = Lab::shared().case();
    let job = case.container("job", "--network none --rm -v /data", "sleep 600");
    let volume = case.inspect(&job, "{{(index .Mounts 0).Name}}");
    assert_asks(
        &mut case.mcp(),
        &format!("docker stop {job}"),
        &volume[..12],
    );
    assert!(is_running(&case, &job));
}

#[test]
fn up_wipes_no_volume_whose_settings_changed() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let db = format!("{IDLE}, volumes: ['data:/data']");
    write_services(&case, &[("db", &db)], "volumes: {data: {labels: {v: one}}}");
    case.docker("compose up -d");
    case.docker("compose exec db touch /data/rows");
    write_services(&case, &[("db", &db)], "volumes: {data: {labels: {v: two}}}");
    assert_asks(
        &mut mcp,
        "docker compose up -d -y",
        &format!("{}_data", case.name("app")),
    );
    run_without_approval(&mut mcp, "docker compose up -d");
    assert_eq!(case.docker("compose exec db ls /data"), "rows");
}

#[test]
fn up_deletes_no_container_without_approval() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let [web, old] = ["web", "old"].map(|service| replica(&case, service));
    write_services(&case, &[("web", IDLE), ("old", IDLE)], "");
    case.docker("compose up -d");
    write_services(&case, &[("web", IDLE)], "");
    case.write(".env", "COMPOSE_REMOVE_ORPHANS=true\n");
    run_without_approval(&mut mcp, "docker compose up -d");
    assert_asks(&mut mcp, "docker compose up -d --remove-orphans", &old);
    assert_asks(&mut mcp, "docker compose up -d --scale web=0", &web);
    write_services(
        &case,
        &[("web", &format!("{IDLE}, deploy: {{replicas: 0}}"))],
        "",
    );
    assert_asks(&mut mcp, "docker compose up -d", &web);
    assert!(is_running(&case, &web) && is_running(&case, &old));
}

#[test]
fn up_asks_before_it_replaces_a_container_with_files_of_its_own() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let web = replica(&case, "web");
    write_services(&case, &[("web", IDLE)], "");
    case.docker("compose up -d");
    case.docker("compose exec web touch /notes.txt");
    let before = id_of(&case, &web);
    write_services(
        &case,
        &[("web", &format!("{IDLE}, environment: [A=1]"))],
        "",
    );
    assert_asks(&mut mcp, "docker compose up -d", "/notes.txt");
    assert_eq!(id_of(&case, &web), before);
    run_approved(&mut mcp, "docker compose up -d").assert_has(&format!("recreated: {web}"));
}

#[test]
fn no_compose_output_setting_hides_a_replacement() {
    let case = Lab::shared().case();
    let [web, idle] = ["web", "idle"].map(|service| replica(&case, service));
    let guarded = format!("{IDLE}, labels: [dtool.protect]");
    write_services(&case, &[("web", IDLE), ("idle", &guarded)], "");
    case.docker("compose up -d");
    case.docker("compose exec web touch /notes.txt");
    // Newer versions of Compose print nothing about a stopped container that they do not recreate.
    case.docker(&format!("stop {idle}"));
    let before = [id_of(&case, &web), id_of(&case, &idle)];
    let edited = |service: &str| service.replace("600", "601");
    for setting in [
        "COMPOSE_PROGRESS=quiet",
        "COMPOSE_PROGRESS=json",
        "COMPOSE_ANSI=always",
    ] {
        let mut server = case.dtool(&["mcp"]);
        let (name, value) = setting.split_once('=').unwrap();
        server.env(name, value).env("COMPOSE_STATUS_STDOUT", "1");
        case.write(".env", setting);
        let mut mcp = Mcp::start(server);
        write_services(&case, &[("web", &edited(IDLE)), ("idle", &guarded)], "");
        assert_asks(&mut mcp, "docker compose up -d", "/notes.txt");
        write_services(&case, &[("web", IDLE), ("idle", &edited(&guarded))], "");
        let answer = mcp.bash("docker compose up -d");
        answer.assert_has(&format!("denied: it would recreate {idle}"));
    }
    write_services(&case, &[("web", IDLE), ("idle", &guarded)], "");
    run_without_approval(&mut case.mcp(), "docker compose up -d --scale web=2");
    assert_eq!([id_of(&case, &web), id_of(&case, &idle)], before);
}

#[test]
fn a_build_that_replaces_another_services_image_asks_about_its_files() {
    let case = Lab::shared().case();
    let image = case.name("assets");
    case.write("Dockerfile", format!("FROM {BUSYBOX}\n"));
    case.docker(&format!("tag {BUSYBOX} {image}"));
    let web = IDLE.replace(BUSYBOX, &format!("{image}:latest"));
    write_services(&case, &[("web", &web)], "");
    case.docker("compose up -d");
    case.docker("compose exec web touch /notes.txt");
    let mut mcp = case.mcp();
    let named = format!("build: ., image: {image}");
    write_services(&case, &[("web", &web), ("maker", &named)], "");
    assert_asks(&mut mcp, "docker compose up -d --build", "/notes.txt");
    let tagging = format!("build: {{context: ., tags: [{image}]}}");
    write_services(&case, &[("web", &web), ("maker", &tagging)], "");
    assert_asks(&mut mcp, "docker compose up -d", "/notes.txt");
}

#[test]
fn a_stop_with_a_zero_timeout_asks_like_a_kill() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    let web = replica(&case, "web");
    write_services(&case, &[("web", IDLE)], "");
    case.docker("compose up -d");
    let started = case.inspect(&web, "{{.State.StartedAt}}");
    for line in [
        &format!("docker stop -t 0 {web}"),
        &format!("docker restart --time=00 {web}"),
        "docker compose stop -t0",
        "docker compose restart --timeout 0x0",
        "docker compose up -d -t 0",
    ] {
        assert_asks(&mut mcp, line, "kills at once");
    }
    assert!(is_running(&case, &web));
    assert_eq!(case.inspect(&web, "{{.State.StartedAt}}"), started);
}

#[test]
fn writing_git_dtool_or_agent_configuration_asks() {
    let case = Lab::shared().case();
    let script = "mkdir -p /app/.claude /plain; touch /h /app/.claude/settings.json /plain/a";
    let source = case.exited_container("box", "--network none", script);
    let mut mcp = case.mcp();
    case.write(".git/hooks/README", "");
    std::os::unix::fs::symlink(".git/hooks", case.dir().join("tools")).unwrap();
    case.write("Dockerfile", format!("FROM {BUSYBOX}\n"));
    write_services(&case, &[("web", IDLE)], "");
    for line in [
        &format!("docker cp {source}:/h .git/hooks/pre-commit"),
        &format!("docker cp {source}:/h tools/pre-commit"),
        &format!("docker cp {source}:/h .MCP.json"),
        &format!("docker cp {source}:/app/.claude ."),
        &format!("docker cp {source}:/app copy"),
        "docker build -o .codex .",
        "docker compose config -o .dtool.toml",
    ] {
        assert_asks(&mut mcp, line, "configures git, dtool or an agent client");
    }
    assert!(!case.dir().join(".git/hooks/pre-commit").exists());
    run_without_approval(&mut mcp, &format!("docker cp {source}:/plain copy"));

    let worktree = case.write(".claude/worktrees/fix/a", "");
    let mut inside = case.dtool(&["bash", &format!("docker cp {source}:/h notes")]);
    inside.current_dir(worktree.parent().unwrap()).succeed();
}

#[test]
fn a_secret_is_copied_out_only_after_approval() {
    let case = Lab::shared().case();
    let file = case.write("password", "Xk29vTq81m");
    let mount = format!("--network none -v {}:/run/secrets/db:ro", file.display());
    let script = "mkdir /app; touch /app/.env /app/tls.key /app/.env.example";
    let web = case.exited_container("web", &mount, script);
    let mut mcp = case.mcp();
    for path in ["/run/secrets/db", "/run", "app/../app/.env", "/app/tls.key"] {
        assert_asks(
            &mut mcp,
            &format!("docker cp {web}:{path} copy"),
            "the secret",
        );
    }
    run_without_approval(&mut mcp, &format!("docker cp {web}:/app/.env.example copy"));
}

#[test]
fn approval_to_remove_an_empty_container_does_not_cover_later_data() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    let mut mcp = case.mcp();
    let answer = mcp.bash_answering(&format!("docker rm -f {web}"), |_| {
        case.docker(&format!("exec {web} cp /bin/busybox /report"));
        yes()
    });
    answer.assert_error().assert_has("now holds data");
    assert_asks(&mut mcp, &format!("docker rm -f {web}"), "/report");
}

#[test]
fn a_provider_is_denied() {
    let case = Lab::shared().case();
    let program = case.write(
        "provider.sh",
        format!("#!/bin/sh\ntouch {}/ran\n", case.dir().display()),
    );
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    case.write(
        "compose.yaml",
        format!(
            "services: {{db: {{provider: {{type: '{}'}}}}}}",
            program.display()
        ),
    );
    for verb in ["up -d", "stop", "down"] {
        let answer = case
            .mcp()
            .bash_answering(&format!("docker compose {verb}"), |_| yes());
        answer
            .assert_error()
            .assert_has("denied")
            .assert_has("provider");
    }
    assert!(!case.dir().join("ran").exists());
}

#[test]
fn files_that_a_compose_file_includes_are_judged() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    case.write(
        "wide.yaml",
        format!("services: {{wide: {{{IDLE}, privileged: true}}}}"),
    );
    case.write(
        "../home/plain.yaml",
        format!("services: {{plain: {{{IDLE}}}}}"),
    );
    case.write("../home/key", "KEY=1");
    for (service, rest, reason) in [
        (IDLE, "include: [wide.yaml]", "all privileges"),
        (IDLE, "include: [../home/plain.yaml]", "plain.yaml, outside"),
        (
            "extends: {file: wide.yaml, service: wide}",
            "",
            "all privileges",
        ),
        (
            "extends: {file: ../home/plain.yaml, service: plain}",
            "",
            "plain.yaml, outside",
        ),
        (
            &format!("{IDLE}, env_file: ../home/key"),
            "",
            "key, outside",
        ),
        (
            &format!("{IDLE}, secrets: [key]"),
            "secrets: {key: {file: ../home/key}}",
            "key, outside",
        ),
        ("build: ../home", "", "home, outside"),
    ] {
        write_services(&case, &[("web", service)], rest);
        assert_asks(&mut mcp, "docker compose up -d", reason);
    }
    let hidden = format!("{IDLE}, privileged: true, profiles: [debug]");
    write_services(&case, &[("web", IDLE), ("debug", &hidden)], "");
    run_without_approval(&mut mcp, "docker compose create");
    assert_asks(&mut mcp, "docker compose up -d debug", "all privileges");
    case.write(".env", "COMPOSE_PROFILES=debug");
    assert_asks(&mut mcp, "docker compose up -d", "all privileges");
}

#[test]
fn a_prune_lists_a_named_volume_exactly_if_docker_would_remove_it() {
    let case = Lab::shared().case();
    let volume = case.name("data");
    case.docker(&format!("volume create --label {volume} {volume}"));
    let prune = format!("docker volume prune -f --filter label={volume}");
    let answer = case.mcp().bash(&prune);
    assert!(case.exists("volume", &volume));
    let was_named = answer
        .questions
        .iter()
        .any(|question| question.message.contains(&format!("volume {volume}")));
    case.docker(&prune);
    assert_eq!(
        was_named,
        !case.exists("volume", &volume),
        "{}",
        answer.text
    );
}

#[test]
fn an_id_prefix_or_a_help_flag_does_not_bypass_approval() {
    let case = Lab::shared().case();
    let web = case.container("web", "--network none", "sleep 600");
    let mut mcp = case.mcp();
    assert_asks(
        &mut mcp,
        &format!("docker rm -f {}", &id_of(&case, &web)[..8]),
        &web,
    );
    assert_asks(&mut mcp, &format!("docker rm -f -- {web} --help"), &web);
    mcp.bash(&format!("docker -v rm -f {web}"))
        .assert_error()
        .assert_has("denied");
    assert!(is_running(&case, &web));
}

#[test]
fn reaching_another_containers_data_asks() {
    let case = Lab::shared().case();
    let volume = case.name("data");
    let mut mcp = case.mcp();
    run_without_approval(
        &mut mcp,
        &docker_run(&format!("--rm -v {volume}:/d"), "touch /d/rows"),
    );
    run_without_approval(
        &mut mcp,
        &docker_run(&format!("--rm -v {volume}:/d:ro"), "ls /d"),
    )
    .assert_has("rows");
    run_without_approval(
        &mut mcp,
        &docker_run(&format!("--rm -v {volume}:/d"), "true"),
    );

    let mut mcp = Mcp::start(AgentSession::new(&case, "other").dtool(&["mcp"]));
    assert_asks(
        &mut mcp,
        &docker_run(&format!("--rm -v {volume}:/d"), "true"),
        &volume,
    );
    assert_asks(
        &mut mcp,
        &docker_run(&format!("--rm --mount src={volume},dst=/d"), "true"),
        &volume,
    );
    assert_asks(
        &mut mcp,
        &docker_run("--rm --pid container:db", "true"),
        "namespace of db",
    );
    assert_asks(
        &mut mcp,
        &docker_run("--rm --volumes-from db", "true"),
        "volumes of db",
    );
    let external = format!("volumes: {{data: {{external: true, name: {volume}}}}}");
    write_services(
        &case,
        &[("web", &format!("{IDLE}, volumes: ['data:/d']"))],
        &external,
    );
    assert_asks(&mut mcp, "docker compose up -d", &volume);
}

#[test]
fn overwriting_a_host_file_asks() {
    let case = Lab::shared().case();
    let web = case.exited_container("web", "--network none", "touch /notes");
    let mut mcp = case.mcp();
    let notes = case.write("notes", "mine");
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nRUN false\n"));
    write_services(&case, &[("web", IDLE)], "");
    for line in [
        "docker build --iidfile notes .",
        "docker build -o type=tar,dest=notes .",
        "docker build -o . .",
        "docker compose config -o notes",
        &format!("docker cp {web}:/notes ."),
    ] {
        assert_asks(&mut mcp, line, "overwrites");
    }
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}

#[test]
fn down_shows_a_stop_hook_and_runs_it() {
    let case = Lab::shared().case();
    let db = format!("{IDLE}, volumes: ['.:/project']");
    write_services(&case, &[("db", &db)], "");
    let mut mcp = case.mcp();
    run_without_approval(&mut mcp, "docker compose up -d");
    let hooked = format!("{db}, pre_stop: [{{command: touch /project/saved}}]");
    write_services(&case, &[("db", &hooked)], "");

    // Hooks were added in Compose 2.30, and an older version rejects the file.
    if case.try_docker("compose config -q").status == 0 {
        assert_asks(&mut mcp, "docker compose down", "pre_stop hook");
        // Some builds of Compose accept the key and run nothing.
        case.docker("compose up -d");
        case.docker("compose down");
        let runs_hooks = fs::remove_file(case.dir().join("saved")).is_ok();
        case.docker("compose up -d");
        run_approved(&mut mcp, "docker compose down").assert_has("removed");
        assert_eq!(case.dir().join("saved").exists(), runs_hooks);
    } else {
        let answer = mcp.bash("docker compose down");
        answer.assert_error().assert_has("pre_stop");
    }
}
