//! What the trash costs: backing up a large volume for its removal, and a project before each `docker run`.

use std::fs;

use crate::measure::{Misses, Table, megabytes, milliseconds, race, time, time_program};
use crate::support::{BUSYBOX, Case, Lab, Run};

const MAX_TO_TAR: f64 = 1.2;
const MAX_MEGABYTES: f64 = 50.0;
const PROJECT_FILES: usize = 10_000;
const MAX_TO_RUN: f64 = 1.25;
/// Each fills `/v` with 1 GB.
const CONTENTS: [(&str, &str); 2] = [
    (
        "rows of text",
        "awk 'BEGIN { for (n = 0; n < 1300000; n++) print n, \"customer-\" int(rand() * 1e5), rand(), \"shipped by road, paid in full\" }' > /part; \
        for n in $(seq 16); do head -c 62500000 /part > /v/$n; done",
    ),
    (
        "random bytes",
        "for n in $(seq 16); do head -c 62500000 /dev/urandom > /v/$n; done",
    ),
];

pub fn run() -> Misses {
    let case = Lab::private().case();
    let mut misses = Misses::default();
    case.write_policy("version = 1\n[verbs]\nallow = ['volume rm']\n[limits]\ntrash-percent = 50");
    let mut table = Table::new(&[
        "1 GB of",
        "dtool",
        "To `tar czf`",
        "To `tar cf`",
        "Backup size",
        "Peak memory",
    ]);
    for (name, fill) in CONTENTS {
        volume(&case, name, fill, &mut table, &mut misses);
    }
    table.print();
    project(&case, &mut misses);
    misses
}

fn volume(case: &Case, content: &str, fill: &str, table: &mut Table, misses: &mut Misses) {
    let name = case.name("data");
    let backups = case.home().join("backups");
    let run = format!(
        "run --rm --network none -v {name}:/v -v {}:/b {BUSYBOX}",
        backups.display()
    );
    case.docker_command(&format!("{run} sh -c"))
        .arg(fill)
        .status()
        .unwrap();
    // The copy counts only once it is on the disk, and so does tar's.
    let tar = |flags: &str| {
        let mut tar = case.docker_command(&format!(
            "{run} sh -c 'tar {flags} /b/copy -C /v . && sync /b/copy'"
        ));
        let elapsed = time_program(&mut tar);
        fs::remove_file(backups.join("copy")).unwrap();
        elapsed
    };
    case.sh("sync");
    let mut mcp = case.mcp();
    let trash = case.state_dir().join("trash");
    let mut backup_size = String::new();
    let removal = || {
        let (elapsed, answer) = time(|| mcp.bash(&format!("docker volume rm {name}")));
        if !answer
            .progress
            .iter()
            .any(|progress| progress.to_string().contains("backing up"))
        {
            misses.add(format!("no progress was shown for {content}"));
        }
        answer.assert_ok();
        backup_size = case
            .command("du")
            .args(["-sh", "--si"])
            .arg(&trash)
            .succeed();
        backup_size.truncate(backup_size.find('\t').unwrap());
        mcp.bash("docker undo").assert_ok();
        case.sh("sync");
        fs::remove_dir_all(&trash).unwrap();
        elapsed
    };
    let plain = race(3, removal, || tar("cf"));
    let compressed = plain.dtool.div_duration_f64(tar("czf"));
    let peak = megabytes(mcp.pid(), "VmHWM");
    table.row(&[
        &content,
        &milliseconds(plain.dtool),
        &format!("{compressed:.2}"),
        &format!("{:.2}", plain.ratio()),
        &backup_size,
        &format!("{peak:.1} MB"),
    ]);
    misses.at_most(
        &format!("backing up {content}, to tar czf"),
        compressed,
        MAX_TO_TAR,
    );
    misses.at_most(
        &format!("the megabytes for backing up {content}"),
        peak,
        MAX_MEGABYTES,
    );
    case.docker(&format!("volume rm {name}"));
}

/// Each call is a cold start, as under the shim.
fn project(case: &Case, misses: &mut Misses) {
    for number in 0..PROJECT_FILES {
        let path = format!("src/{}/{}/file{number}.py", number / 400, number / 20);
        case.write(path, format!("value = {number}\n").repeat(200));
    }
    let line = |mode: &str| format!("docker run --rm -v \"$PWD\":/app:{mode} {BUSYBOX} true");
    let through_dtool = |mode: &str| time_program(&mut case.dtool(&["shell", "-c", &line(mode)]));
    let plain = || time_program(case.command("bash").args(["-c", &line("rw")]));
    let first = through_dtool("rw").div_duration_f64(plain());
    let unchanged = race(15, || through_dtool("rw"), plain);
    let read_only = race(15, || through_dtool("ro"), plain);
    let mut table = Table::new(&["`docker run` on 10,000 files", "Ratio to docker", "Limit"]);
    table.row(&[
        &"Read-only, so nothing is backed up",
        &format!("{:.2}", read_only.ratio()),
        &"",
    ]);
    table.row(&[
        &"Writable and unchanged",
        &format!("{:.2}", unchanged.ratio()),
        &MAX_TO_RUN,
    ]);
    table.row(&[&"Writable, the first time", &format!("{first:.2}"), &""]);
    table.print();
    println!("docker takes {}.\n", milliseconds(unchanged.docker));
    misses.at_most(
        "a run on an unchanged project",
        unchanged.ratio(),
        MAX_TO_RUN,
    );
}
