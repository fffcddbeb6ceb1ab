//! Tools that start and remove containers by themselves, with only a loopback network.

use super::allow_own_objects;
use crate::support::real::{DEBIAN, POSTGRES};
use crate::support::{AgentSession, Case, Lab, Run, tools};

/// Runs a program in the engine's own network namespace, where its published ports are on loopback.
fn in_engines_network(case: &Case, program: &std::path::Path) -> String {
    let command = case.inside(program);
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}

#[test]
#[ignore = "needs a throwaway engine"]
fn pytest_docker_starts_and_removes_its_stack() {
    let case = Lab::real().case();
    allow_own_objects(&case);
    let label = case.name("stack");
    case.write(
        "tests/docker-compose.yml",
        format!(
            "services:\n  db:\n    image: {POSTGRES}\n    labels: [{label}]\n    ports: ['5432']\n    \
             environment: {{POSTGRES_PASSWORD: FAKEpw7Kq2x}}\n    volumes: ['data:/var/lib/postgresql/data']\n    \
             healthcheck: {{test: pg_isready -h localhost, interval: 1s, retries: 90}}\n\
             volumes:\n  data: {{labels: [{label}]}}\n"
        ),
    );
    case.write(
        "tests/test_db.py",
        "import socket\n\n\
         def test_db_listens(docker_ip, docker_services):\n    \
             socket.create_connection((docker_ip, docker_services.port_for('db', 5432))).close()\n",
    );
    let python = in_engines_network(&case, &tools::python_with_packages());
    AgentSession::new(&case, "one")
        .runs(&format!("{python} -m pytest -q"))
        .assert_has("1 passed");
    assert_eq!(case.docker(&format!("ps -aq -f label={label}")), "");
    assert_eq!(case.docker(&format!("volume ls -q -f label={label}")), "");
}

#[test]
#[ignore = "needs a throwaway engine and npm"]
fn the_devcontainer_cli_builds_enters_and_replaces_its_container() {
    let case = Lab::real().case();
    allow_own_objects(&case);
    case.write(
        ".devcontainer/Dockerfile",
        format!("FROM {DEBIAN}\nENV MODE=dev\n"),
    );
    case.write(
        ".devcontainer/devcontainer.json",
        r#"{"build": {"dockerfile": "Dockerfile"}, "init": true, "postCreateCommand": "echo $MODE >>created"}"#,
    );
    let program = tools::fetched("agent-clients").join("devcontainer");
    let devcontainer = format!("unshare --net {}", program.display());
    let agent = AgentSession::new(&case, "one");
    for flags in ["", "--remove-existing-container"] {
        agent
            .runs(&format!("{devcontainer} up --workspace-folder . {flags}"))
            .assert_has(r#""outcome":"success""#);
    }
    let reply = agent.runs(&format!(
        "{devcontainer} exec --workspace-folder . cat created"
    ));
    assert_eq!(reply.stdout, "dev\ndev\n");

    let mut terminal = case.terminal(&["clean"]);
    terminal.expect("In all it removes 1 container");
    terminal.expect("Go ahead? [y/N]");
    terminal.press("y\n");
    terminal.finish().assert_status(0);
    case.dtool(&["status"])
        .run()
        .assert_has("Left by sessions: nothing");
}
