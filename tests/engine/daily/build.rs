//! Building, tagging, pushing and pulling, with BuildKit and the classic builder.

use super::{assert_asks, id_of, run_approved, run_without_approval, write_services};
use crate::support::{BUSYBOX, Case, Lab, Mcp, Registry};

fn server(case: &Case, buildkit: &str) -> Mcp {
    let mut dtool = case.dtool(&["mcp"]);
    dtool.env("DOCKER_BUILDKIT", buildkit);
    Mcp::start(dtool)
}

fn assert_builds_report_their_outcome(buildkit: &str) {
    let case = Lab::shared().case();
    let image = case.name("api");
    let mut mcp = server(&case, buildkit);
    let build = format!("docker build --force-rm -t {image} .");
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY main.sh /\n"));
    case.write("main.sh", &image);
    let first = run_without_approval(&mut mcp, &build);
    assert_eq!(
        first
            .assert_has(&image)
            .assert_has("MB")
            .text
            .lines()
            .count(),
        1
    );

    let old = id_of(&case, &image);
    case.docker(&format!("tag {image} {image}:old"));
    case.write("main.sh", format!("{image} again"));
    run_without_approval(&mut mcp, &build).assert_has(&format!("was {}", &old[7..19]));

    case.write(
        "main.sh",
        "for n in $(seq 300); do echo compiling unit $n; done
         echo 'libfoo.so: cannot open shared object' >&2; sleep 1
         ls /bin | head -60 | sed 's/^/cleaning up after /'; exit 2",
    );
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nCOPY main.sh /\nRUN sh /main.sh\nRUN echo never\n"),
    );
    let failed = mcp.bash(&build);
    failed
        .assert_error()
        .assert_has("RUN sh /main.sh")
        .assert_has("exit code: 2");
    failed
        .assert_has("libfoo.so: cannot open")
        .assert_lacks("unit 150");
    assert!(!failed.progress.is_empty());

    case.write("Dockerfile", format!("FROM {BUSYBOX}\nRUNN true\n"));
    mcp.bash(&build)
        .assert_error()
        .assert_has("unknown instruction")
        .assert_lacks("DEPRECATED");
    case.write("Dockerfile", format!("FROM {BUSYBOX}\nCOPY absent /\n"));
    mcp.bash(&build)
        .assert_error()
        .assert_has("COPY absent")
        .assert_has("not found");
}

#[test]
fn buildkit_reports_the_outcome() {
    assert_builds_report_their_outcome("1");
}

#[test]
fn the_classic_builder_reports_the_outcome() {
    assert_builds_report_their_outcome("0");
}

#[test]
fn a_terminal_shows_the_step_that_is_running() {
    let case = Lab::shared().case();
    let image = case.name("api");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nRUN echo warming {image}; sleep 600\n"),
    );
    let mut terminal = case.terminal(&["bash", &format!("docker build -t {image} .")]);
    terminal.expect("warming");
    terminal.press("\x03");
    terminal
        .finish()
        .assert_has("cancelled")
        .assert_has("no image changed");
}

#[test]
#[ignore = "needs a throwaway engine"]
fn pushing_asks_and_pulling_does_not() {
    let case = Lab::shared().case();
    let registry = Registry::start(&case);
    let mut mcp = case.mcp();
    let image = format!("{}/{}:1", registry.address, case.name("api"));
    let pull = format!("docker pull {image}");
    let push = format!("docker push {image}");
    case.write(
        "Dockerfile",
        format!("FROM {BUSYBOX}\nCOPY Dockerfile /{}\n", case.name("")),
    );
    run_without_approval(&mut mcp, &format!("docker build -t {image} ."));
    assert_asks(&mut mcp, &push, "pushes");
    assert_asks(
        &mut mcp,
        &format!("docker build --push -t {image} ."),
        "pushes",
    );
    mcp.bash(&pull).assert_error().assert_has("not found");
    assert_eq!(
        run_approved(&mut mcp, &push).text.trim(),
        format!("pushed {image}")
    );

    let remove_image = || case.docker(&format!("rmi {image}"));
    remove_image();
    assert_eq!(
        run_without_approval(&mut mcp, &pull)
            .assert_has("MB")
            .text
            .lines()
            .count(),
        1
    );
    run_without_approval(&mut mcp, &pull).assert_has("unchanged");
    remove_image();
    let ran = run_without_approval(
        &mut mcp,
        &format!(
            "docker run --network none --name {} {image} echo hi",
            case.name("job")
        ),
    );
    assert_eq!(ran.text.trim(), "hi");

    case.docker(&format!("rm {}", case.name("job")));
    remove_image();
    write_services(&case, &[("api", &format!("image: '{image}'"))], "");
    run_without_approval(&mut mcp, "docker compose pull")
        .assert_has(&image)
        .assert_has("MB");
    write_services(
        &case,
        &[("api", &format!("image: '{image}', build: ."))],
        "",
    );
    run_approved(&mut mcp, "docker compose push").assert_has(&format!("pushed {image}"));
    write_services(&case, &[("api", &format!("image: '{image}0'"))], "");
    mcp.bash("docker compose pull")
        .assert_error()
        .assert_has("not found");
    mcp.bash("docker compose pull --ignore-pull-failures")
        .assert_has("not found");
    remove_image();
}
