//! A warm `ps` on a host behind SSH, against `docker -H ssh://`.

use serde_json::json;

use crate::measure::{Misses, Table, milliseconds, race, time, time_program};
use crate::support::{Lab, Mcp, SshHosts};

const LIMIT: f64 = 0.1;

pub fn run() -> Misses {
    // Only the far engine has containers, so an answer from the near one cannot pass.
    let near = Lab::private().case();
    let far = Lab::private().case();
    let start = |number| far.container(&format!("app{number}"), "", "sleep 3600");
    let names: Vec<_> = (0..6).map(start).collect();
    let ssh = SshHosts::start(&[("far", far.lab())]);

    let mut mcp = Mcp::start(near.dtool(&["--ssh-config", ssh.config(), "mcp"]));
    let dtool = || {
        let arguments = json!({"command": "docker ps", "host": "far"});
        let (elapsed, answer) = time(|| mcp.call("docker_bash", arguments));
        for name in &names {
            answer.assert_has(name);
        }
        elapsed
    };
    let mut docker = near.docker_command("-H ssh://far ps");
    docker.env("PATH", ssh.path_for_docker());
    let race = race(21, dtool, || time_program(&mut docker));

    let mut table = Table::new(&["Median time", "dtool", "docker -H ssh://", "Ratio", "Limit"]);
    table.row(&[
        &"Warm remote `ps`",
        &milliseconds(race.dtool),
        &milliseconds(race.docker),
        &format!("{:.3}", race.ratio()),
        &LIMIT,
    ]);
    table.print();
    let mut misses = Misses::default();
    misses.at_most("warm remote ps: the ratio", race.ratio(), LIMIT);
    misses
}
