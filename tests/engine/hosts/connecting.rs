//! How dtool finds the `local` engine, and connects by socket, TCP and TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io, thread};

use super::remote_case::{assert_one_line_error, missing_socket, second_lab};
use crate::support::{Background, Case, Lab, Run, tools};

#[test]
#[ignore = "needs a throwaway engine"]
fn local_is_the_engine_that_docker_would_reach() {
    let case = Lab::shared().case();
    let other = second_lab();
    // Rootless Docker, Colima and Docker Desktop have their socket in the home directory.
    let socket = case.home().join("docker.sock");
    symlink(other.socket(), &socket).unwrap();
    case.docker(&format!(
        "context create colima --docker host=unix://{}",
        socket.display()
    ));
    case.docker(&format!(
        "context create work --docker host={}",
        case.lab().host()
    ));
    case.docker_command("context use colima")
        .env_remove("DOCKER_HOST")
        .succeed();
    let padded = format!(" {} ", case.lab().host());

    for (host, context, expected) in [
        ("", "", other),
        ("", "work", case.lab()),
        (case.lab().host(), "", case.lab()),
        (other.host(), "work", other),
        (padded.as_str(), "colima", case.lab()),
    ] {
        let line = "docker info --format {{.DockerRootDir}}";
        let directory = expected.api_get("/info")["DockerRootDir"].clone();
        for mut command in [case.docker_command(line), case.dtool(&["bash", line])] {
            command
                .env("DOCKER_HOST", host)
                .env("DOCKER_CONTEXT", context);
            assert_eq!(command.succeed(), directory, "{host:?} {context:?}");
        }
    }
}

#[test]
fn a_context_is_a_host_and_a_change_of_context_is_followed() {
    let case = Lab::shared().case();
    case.docker(&format!(
        "context create work --docker host={}",
        case.lab().host()
    ));
    case.docker(&format!(
        "context create idle --docker host={}",
        missing_socket(&case)
    ));
    let switch_to = |name: &str| {
        let mut switch = case.docker_command(&format!("context use {name}"));
        switch.env_remove("DOCKER_HOST").succeed()
    };
    for host in ["work", "default"] {
        case.dtool(&["bash", "--host", host, "docker version"])
            .succeed();
    }
    case.dtool(&["hosts"])
        .run()
        .assert_has("work answers")
        .assert_has("idle unreachable");

    switch_to("idle");
    let mut server = case.dtool(&["mcp"]);
    server.env_remove("DOCKER_HOST");
    let mut mcp = crate::support::Mcp::start(server);
    mcp.bash("docker version")
        .assert_error()
        .assert_has("none.sock");
    switch_to("work");
    mcp.bash("docker version").assert_ok();
}

#[test]
fn a_missing_engine_is_reported_in_one_line_with_the_fix() {
    let case = Lab::shared().case();
    for line in [
        "docker ps",
        "docker ps -q",
        "docker rm x",
        "docker run x",
        "docker logs x",
    ] {
        let reply = case
            .dtool(&["bash", line])
            .env("DOCKER_HOST", missing_socket(&case))
            .run();
        assert_one_line_error(&reply, &["no Docker daemon answers at", "start Docker"]);
    }
    let mut lost = case.dtool(&["bash", "docker ps"]);
    lost.env_remove("DOCKER_HOST").env("DOCKER_CONTEXT", "gone");
    assert_one_line_error(&lost.run(), &["context gone", "docker context use"]);
}

#[test]
fn a_permission_error_is_reported_in_one_line_with_the_fix() {
    const NOBODY: u32 = 65534;
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("docker.sock");
    let binary = directory.path().join("dtool");
    let _listener = UnixListener::bind(&socket).unwrap();
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o000)).unwrap();
    fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
    // Another process makes the copy, so that no thread here forks with the file open for writing.
    Command::new("cp")
        .arg(tools::dtool())
        .arg(&binary)
        .succeed();
    let mut dtool = Command::new(binary);
    dtool
        .args(["bash", "docker ps"])
        .current_dir(directory.path())
        .env_clear();
    dtool.env("HOME", directory.path());
    dtool.env("DOCKER_HOST", format!("unix://{}", socket.display()));
    if socket.metadata().unwrap().uid() == 0 {
        dtool.uid(NOBODY).gid(NOBODY);
    }

    assert_one_line_error(&dtool.run(), &["no permission", "docker group"]);
}

#[test]
fn without_the_docker_cli_only_the_verbs_that_need_it_fail() {
    let case = Lab::shared().case();
    case.write("compose.yaml", "services: {web: {image: x}}");
    let run = |line: &str| case.dtool(&["bash", line]).env("PATH", case.home()).run();

    run("docker ps").assert_status(0);
    let create = format!("docker volume create {}", case.name("data"));
    for line in [
        "docker ps --format {{.ID}}",
        "docker compose up -d",
        &create,
    ] {
        assert_one_line_error(&run(line), &["docker CLI", "install it"]);
    }
}

/// Acts as an engine that supports API 1.x for each x in `minors`, and forwards to the real one.
fn serve_api_versions(
    minors: RangeInclusive<u32>,
    engine: &Path,
    client: UnixStream,
) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().map_or("", String::as_str).split(' ');
    let method = words.next().unwrap_or("");
    let path = words.next().unwrap_or("");
    let versioned = path
        .strip_prefix("/v1.")
        .and_then(|rest| rest.split_once('/'));
    match versioned {
        None => write!(
            &client,
            "HTTP/1.0 200 OK\r\nApi-Version: 1.{}\r\n\r\nOK",
            minors.end()
        ),
        Some((minor, path)) if minors.contains(&minor.parse().unwrap()) => {
            let mut engine = UnixStream::connect(engine)?;
            write!(engine, "{method} /{path} HTTP/1.0\r\nHost: docker\r\n\r\n")?;
            io::copy(&mut engine, &mut &client).map(drop)
        }
        Some(_) => write!(
            &client,
            "HTTP/1.0 400 Bad Request\r\n\r\nclient version is unsupported"
        ),
    }
}

#[test]
fn the_oldest_and_the_newest_api_both_work() {
    let case = Lab::shared().case();
    for minors in [12..=41, 44..=52] {
        let role = format!("api{}", minors.end());
        let web = case.container(&role, "", "sleep 600");
        let socket = case.home().join(role);
        let listener = UnixListener::bind(&socket).unwrap();
        let engine = case.lab().socket().to_owned();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let _ = serve_api_versions(minors.clone(), &engine, client);
            }
        });
        let line = format!("docker ps -f name={web} && docker stop -t1 {web}");
        let mut dtool = case.dtool(&["bash", &line]);

        let reply = dtool
            .env("DOCKER_HOST", format!("unix://{}", socket.display()))
            .run();

        reply.assert_status(0).assert_has(" up ");
        assert_eq!(case.inspect(&web, "{{.State.Running}}"), "false");
    }
}

/// Creates a directory with one certificate, which serves as the CA, the server's and the client's.
fn certificates(case: &Case, name: &str) -> String {
    let make = format!(
        "mkdir {name} && cd {name} && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
         -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem \
         && cp cert.pem ca.pem"
    );
    case.sh(&make).assert_status(0);
    case.dir().join(name).display().to_string()
}

fn serve_tls(case: &Case, certificates: &str) -> (Background, String) {
    let mut front = Command::new("python3");
    front.arg(tools::project_file("tests/engine/hosts/tls_front.py"));
    front.arg(case.lab().socket()).current_dir(certificates);
    let mut front = front.stdout(Stdio::piped()).background();
    let port = BufReader::new(front.0.stdout.take().unwrap())
        .lines()
        .next();
    (front, format!("tcp://127.0.0.1:{}", port.unwrap().unwrap()))
}

#[test]
fn tls_works_from_the_environment_and_from_a_context() {
    let case = Lab::shared().case();
    let own = certificates(&case, "own");
    let foreign = certificates(&case, "foreign");
    let (_front, address) = serve_tls(&case, &own);
    let web = case.container("web", "", "sleep 600");
    let with = |certificates: &str, line: &str| {
        let mut dtool = case.dtool(&["bash", line]);
        dtool
            .env("DOCKER_HOST", &address)
            .env("DOCKER_TLS_VERIFY", "1");
        dtool.env("DOCKER_CERT_PATH", certificates).run()
    };

    with(
        &own,
        &format!("docker exec {web} echo hello && docker stop -t1 {web}"),
    )
    .assert_status(0)
    .assert_has("hello");
    assert_one_line_error(&with(&foreign, "docker ps"), &["certificate"]);

    let flags = format!(
        "--tlsverify --tlscacert {own}/ca.pem --tlscert {own}/cert.pem --tlskey {own}/key.pem"
    );
    let line = format!(
        "d='docker -H {address} {flags}'; $d ps -a -f name={web}; echo \"<$($d inspect -f {{{{.State.Status}}}} {web})>\""
    );
    case.shell(&line)
        .assert_has(&format!("{web} lab/busybox:1"))
        .assert_has("<exited>");

    let files = format!("ca={own}/ca.pem,cert={own}/cert.pem,key={own}/key.pem");
    case.docker(&format!(
        "context create safe --docker host={address},{files}"
    ));
    let line = format!("docker ps -a -f name={web} --format {{{{.Names}}}}");
    let mut listed = case.dtool(&["bash", "--host", "safe", &line]);
    assert_eq!(
        listed.env("DOCKER_HOST", missing_socket(&case)).succeed(),
        web
    );
}

/// Serves the engine over TCP, and closes a connection once the engine sends `severed` on it.
fn serve_tcp_until_severed(case: &Case) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let socket = case.lab().socket().to_owned();
    thread::spawn(move || {
        for mut client in listener.incoming().map_while(Result::ok) {
            let mut engine = UnixStream::connect(&socket).unwrap();
            let mut from = client.try_clone().unwrap();
            let mut to = engine.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = engine.read(&mut buffer) {
                    client.write_all(&buffer[..length])?;
                    if buffer[..length].ends_with(b"severed\n") {
                        break;
                    }
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    format!("tcp://{address}")
}

#[test]
fn an_exec_whose_tcp_connection_drops_is_not_a_success() {
    let case = Lab::shared().case();
    let web = case.container("web", "", "sleep 600");
    case.write_policy(&format!("version = 1\n[exec]\ncontainers = [\"{web}\"]"));
    let address = serve_tcp_until_severed(&case);
    let exec = |script: &str| {
        let mut dtool = case.dtool(&["bash", &format!("docker exec {web} sh -c '{script}'")]);
        dtool.env("DOCKER_HOST", &address).run()
    };

    let first_time_only = "mkdir /begun || exit 0; echo severed; sleep 600";
    exec(first_time_only)
        .assert_status(1)
        .assert_has("outcome unknown")
        .assert_has(&format!("sh still runs in {web}"));
    exec(first_time_only).assert_status(0);
}
