//! Speed on the reference scene, as ratios to the docker CLI, and idle memory.

use serde_json::json;

use crate::measure::{Misses, Table, megabytes, milliseconds, race, time, time_call, time_program};
use crate::support::Lab;

const IDLE_MEGABYTES: f64 = 20.0;

pub fn run() -> Misses {
    println!("Building the reference scene...\n");
    let case = Lab::private_scene().case();
    let mut mcp = case.mcp();
    let docker = |arguments| time_program(&mut case.docker_command(arguments));
    let start_server = || {
        // The server is returned so that killing it is not timed.
        let (elapsed, _server) = time(|| {
            let mut server = case.mcp();
            server.request("tools/list", json!({}));
            server
        });
        elapsed
    };

    let list = race(
        101,
        || time_call(&mut mcp, "docker ps -a"),
        || docker("ps -a"),
    );
    let start = race(51, start_server, || docker("ps -a"));
    let stats = race(
        7,
        || time_call(&mut mcp, "docker stats --no-stream"),
        || docker("stats --no-stream"),
    );
    let idle = megabytes(mcp.pid(), "VmRSS");

    let mut misses = Misses::default();
    let mut table = Table::new(&["Median time", "dtool", "docker CLI", "Ratio", "Limit"]);
    for (what, race, limit) in [
        ("Warm `ps -a`", list, 0.35),
        ("Start to first tools/list, against `ps -a`", start, 1.0),
        ("`stats --no-stream`", stats, 0.5),
    ] {
        table.row(&[
            &what,
            &milliseconds(race.dtool),
            &milliseconds(race.docker),
            &format!("{:.2}", race.ratio()),
            &limit,
        ]);
        misses.at_most(&format!("{what}: the ratio"), race.ratio(), limit);
    }
    table.print();
    println!("Idle memory after these calls: {idle:.1} MB (limit {IDLE_MEGABYTES})");
    misses.at_most("idle memory in MB", idle, IDLE_MEGABYTES);
    misses
}
