//! One module per section. Each prints its figures and returns the targets it missed.

mod afternoon;
mod checkpoints;
mod day;
mod dump;
mod jobs;
mod logs;
mod masking;
mod recall;
mod remote;
mod scale;
mod shim;
mod speed;
mod tokens;
mod undo;
mod why;
mod work;

use crate::measure::Misses;

pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    pub run: fn() -> Misses,
    /// What can still be measured where no throwaway engine can be started.
    pub run_on_any_engine: Option<fn() -> Misses>,
}

const fn section(name: &'static str, title: &'static str, run: fn() -> Misses) -> Section {
    Section {
        name,
        title,
        run,
        run_on_any_engine: None,
    }
}

pub static SECTIONS: [Section; 17] = [
    Section {
        run_on_any_engine: Some(tokens::run_on_any_engine),
        ..section("tokens", "the cost of each answer", tokens::run)
    },
    section("work", "the cost of a build, a pull and an up", work::run),
    section("jobs", "the cost of whole jobs", jobs::run),
    section("day", "a day of work on a compose app", day::run),
    section(
        "afternoon",
        "two agents in two worktrees, unattended",
        afternoon::run,
    ),
    Section {
        run_on_any_engine: Some(recall::run),
        ..section("recall", "rare log lines that are kept", recall::run)
    },
    Section {
        run_on_any_engine: Some(masking::run),
        ..section(
            "masking",
            "secrets and ordinary values that are masked",
            masking::run,
        )
    },
    section("why", "the root causes that are named", why::accuracy),
    section("why-speed", "the time of docker why", why::speed),
    section("speed", "time and memory on the scene", speed::run),
    section("shim", "docker on the PATH is dtool", shim::run),
    section("logs", "a million log lines", logs::run),
    section("dump", "a database of 1 GB, out and in", dump::run),
    section(
        "undo",
        "backing up a volume of 1 GB, and a project",
        undo::run,
    ),
    section(
        "checkpoints",
        "checkpoints of a database and of a repository",
        checkpoints::run,
    ),
    section("remote", "a host behind SSH", remote::run),
    section("scale", "up to 1,000 containers and images", scale::run),
];
