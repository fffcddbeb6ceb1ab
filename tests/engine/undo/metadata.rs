//! Metadata that is easily missed (xattrs, holes, hard links, owners and MAC addresses) is
//! restored, or is reported as not restored.

use super::{IDLE, assert_prompt_shows, replica, run_approved, undo_command};
use crate::support::real::PYTHON;
use crate::support::{Case, Lab, OrdinaryUser, Run};

const MAKE: &str = "import os
open('pic', 'w').write('x'); os.setxattr('pic', 'user.type', b'image/png'); os.link('pic', 'twin')
os.mkdir('sub'); os.setxattr('sub', 'user.owner', b'me'); os.link('pic', 'sub/triplet')
index = open('index', 'wb'); index.seek(5 << 20); index.write(b'middle'); index.truncate(10 << 20)";
const DESCRIBE: &str = "import os, zlib
for name in 'pic', 'twin', 'sub/triplet', 'index':
    stat = os.stat(name)
    print(name, stat.st_nlink, stat.st_blocks < 100, stat.st_uid, zlib.crc32(open(name, 'rb').read()))
print(os.getxattr('pic', 'user.type'), os.getxattr('sub', 'user.owner'))";

fn python(case: &Case, source: &str, program: &str) -> String {
    let run = format!("run --rm --network none -v {source}:/d -w /d {PYTHON} python -c");
    case.docker_command(&run).arg(program).succeed()
}

#[test]
#[ignore = "needs a throwaway engine"]
fn attributes_holes_and_hard_links_are_restored_in_a_volume_and_in_a_directory() {
    let case = Lab::real().case();
    let volume = case.name("data");
    let directory = case.dir().display().to_string();
    let erase =
        "import os, shutil; shutil.rmtree('sub'); [os.unlink(name) for name in ('pic', 'index')]";
    case.write("job.py", erase);
    let mut mcp = case.mcp();
    for (source, line, questions) in [
        (&volume, format!("docker volume rm {volume}"), 1),
        (
            &directory,
            format!("docker run --rm --network none -v .:/d -w /d {PYTHON} python job.py"),
            0,
        ),
    ] {
        python(&case, source, MAKE);
        let before = python(&case, source, DESCRIBE);
        assert!(
            before.contains("twin 3 True") && before.contains("index 1 True"),
            "{before}"
        );
        run_approved(&mut mcp, &line, questions);
        run_approved(&mut mcp, "docker undo", 0).assert_lacks("not restored");
        assert_eq!(python(&case, source, DESCRIBE), before, "{line}");
    }
}

#[test]
fn a_chosen_mac_address_is_restored_on_each_network() {
    let case = Lab::shared().case();
    let api = case.docker("version -f {{.Server.APIVersion}}");
    // Before API 1.44, a container can have only one configured address, on its first network.
    let (settings, expected) = if api.as_str() >= "1.44" {
        let networks = "networks: {a: {mac_address: '02:42:22:33:44:55'}, b: {mac_address: '02:11:22:33:44:66'}}";
        (networks, "02:42:22:33:44:55 02:11:22:33:44:66")
    } else {
        (
            "mac_address: '02:42:22:33:44:55', networks: [a]",
            "02:42:22:33:44:55",
        )
    };
    case.write(
        "compose.yaml",
        format!("services: {{web: {{{IDLE}, {settings}}}}}\nnetworks: {{a: , b: }}"),
    );
    let template = "{{range .NetworkSettings.Networks}}{{.MacAddress}} {{end}}";
    let addresses = || case.inspect(&replica(&case, "web"), template);
    let mut mcp = case.mcp();
    case.docker("compose up -d");
    assert_eq!(addresses(), expected);
    run_approved(&mut mcp, "docker compose down && docker undo", 0);
    assert_eq!(addresses(), expected);
    run_approved(
        &mut mcp,
        "docker compose stop && docker compose down && docker undo",
        0,
    );
    case.docker("compose start");
    assert_eq!(addresses(), expected);
}

#[test]
#[ignore = "needs a throwaway engine"]
fn a_non_root_user_gets_owners_restored_and_is_told_what_a_volume_backup_lacks() {
    let case = Lab::private().case();
    case.write("job", "unlink uploads/a; unlink uploads/link; unlink uploads/deep/b; rmdir uploads/deep; chmod 600 uploads/c; chown 1000 uploads/c");
    let user = OrdinaryUser::new(&case);
    let fill = "mkdir -p uploads/deep; cd uploads; echo a > a; echo b > deep/b; echo c > c; ln -s a link; chown -hR 33:34 deep link; chmod 4755 a";
    case.sh(fill).assert_status(0);
    let listing = || {
        case.sh("find . -printf '%p %U:%G %m %n\n' | sort; cat uploads/a uploads/deep/b")
            .text
    };
    let before = listing();
    let image = crate::support::BUSYBOX;
    let change = user.bash(&format!(
        "docker run --rm --network none -v .:/app -w /app {image} env sh job"
    ));
    user.bash(&undo_command(&change.text))
        .assert_status(0)
        .assert_has("restored 4 files");
    assert_eq!(listing(), before);

    let volume = case.name("data");
    super::on_volume(&case, &volume, "echo rows > db");
    let removal = format!("docker volume rm {volume}");
    let removed = run_approved(&mut user.mcp(), &removal, 1);
    assert_prompt_shows(&removed, &["except any xattrs and sparseness"]);
    user.bash("docker undo")
        .assert_status(0)
        .assert_has(&format!(
            "not restored: any xattrs and sparseness of {volume}"
        ));
}
