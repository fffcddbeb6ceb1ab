//! Time and memory.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Mcp;

/// The median times of two ways to do one thing.
pub struct Race {
    pub dtool: Duration,
    pub docker: Duration,
}

impl Race {
    pub fn ratio(&self) -> f64 {
        self.dtool.as_secs_f64() / self.docker.as_secs_f64()
    }
}

/// Runs the two in turns, so that a change in the machine's load falls on both. A first round
/// that is not counted warms caches and connections.
pub fn race(
    rounds: usize,
    mut dtool: impl FnMut() -> Duration,
    mut docker: impl FnMut() -> Duration,
) -> Race {
    let mut round = || (dtool(), docker());
    round();
    let (dtool, docker) = (0..rounds).map(|_| round()).unzip();
    Race {
        dtool: median(dtool),
        docker: median(docker),
    }
}

pub fn time<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

/// The time of a `docker_bash` call, which must succeed.
pub fn time_call(mcp: &mut Mcp, line: &str) -> Duration {
    let (elapsed, answer) = time(|| mcp.bash(line));
    answer.assert_ok();
    elapsed
}

/// The time of a program whose output is thrown away. It must succeed.
pub fn time_program(command: &mut Command) -> Duration {
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let (elapsed, status) = time(|| command.status().unwrap());
    assert!(status.success(), "{:?} failed", command.get_args());
    elapsed
}

pub fn milliseconds(duration: Duration) -> String {
    format!("{:.1} ms", duration.as_secs_f64() * 1000.0)
}

/// A figure from the process's status: `VmRSS` is its memory now, and `VmHWM` its peak.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    let kibibytes: f64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
