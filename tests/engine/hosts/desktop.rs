//! Simulated desktop setups: the minimal PATH of a GUI client, and Docker Desktop's rewritten
//! paths.

use std::os::unix::fs::symlink;

use crate::support::proxy::{Handling, Proxy};
use crate::support::{BUSYBOX, Lab, Mcp, Run, tools, yes};

#[test]
fn with_a_bare_path_docker_is_found_and_finds_its_helpers() {
    let case = Lab::shared().case();
    let bare = case.home().join("bare");
    let usual = case.home().join(".docker/bin");
    let helper =
        "#!/bin/sh\necho asked >~/helper; echo credentials not found in native keychain; exit 1";
    case.write(usual.join("docker-credential-fixture"), helper);
    case.write(
        case.home().join(".docker/config.json"),
        r#"{"credsStore": "fixture"}"#,
    );
    case.write("compose.yaml", "services: {web: {image: x}}");
    case.sh("mkdir ~/bare && ln -s /bin/sh ~/bare && chmod +x ~/.docker/bin/*")
        .assert_status(0);
    symlink(tools::require("docker", "docker.io"), usual.join("docker")).unwrap();
    let run = |line: &str| case.dtool(&["bash", line]).env("PATH", &bare).run();

    run("docker compose config --services")
        .assert_status(0)
        .assert_has("web");
    // The CLI asks for credentials before it sends the pull to the engine.
    let proxy = Proxy::start(&case, Handling::Refuse, |_| true);
    proxy
        .dtool(&case, &["bash", "docker pull lab/none"])
        .env("PATH", &bare)
        .run();
    case.sh("cat ~/helper").assert_has("asked");
}

#[test]
fn a_rewritten_bind_path_is_judged_as_the_host_path_and_restored_as_stored() {
    let case = Lab::shared().case();
    // Starting the container would make the engine create the stored path on this machine.
    let proxy = Proxy::start(&case, Handling::Refuse, |line| line.contains("/start"));
    let mut dtool = proxy.dtool(&case, &["mcp"]);
    dtool.env("WSL_DISTRO_NAME", "Ubuntu");
    let mut mcp = Mcp::start(dtool);
    let root = case.dir().display();
    let home = case.home().display();
    let hashed = |distro: &str, path: &dyn std::fmt::Display| {
        let hash = case.sh(&format!("printf %s '{path}' | sha256sum")).stdout;
        format!(
            "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/{distro}/{}",
            &hash[..64]
        )
    };
    for (role, stored, is_inside) in [
        ("mac", format!("/host_mnt{root}"), true),
        ("wsl", hashed("Ubuntu", &root), true),
        ("mac-home", format!("/host_mnt{home}"), false),
        ("false-label", hashed("Ubuntu", &home), false),
        ("other-distro", hashed("Debian", &root), false),
    ] {
        let name = case.name(role);
        case.docker(&format!(
            "create --name {name} -l desktop.docker.io/binds/0/Source={root} -v {stored}:/app:ro {BUSYBOX} true"
        ));
        let answer = mcp.bash(&format!("docker start {name}"));
        let asked = answer.questions.len();
        let started = proxy.take().len();
        assert_eq!(
            (asked == 0, started > 0),
            (is_inside, is_inside),
            "{role}: {}",
            answer.text
        );
        if is_inside {
            mcp.bash(&format!("docker inspect {name}"))
                .assert_has("/app")
                .assert_lacks(&stored);
            for line in [&format!("docker rm {name}"), "docker undo"] {
                mcp.bash_answering(line, |_| yes()).assert_ok();
            }
            assert_eq!(
                case.inspect(&name, "{{index .HostConfig.Binds 0}}"),
                format!("{stored}:/app:ro")
            );
        }
    }
}
