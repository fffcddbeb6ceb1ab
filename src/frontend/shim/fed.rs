//! Which program a pipe feeds. The shell may not have started it yet, and a function, a script or a
//! launcher may stand before it. The helpers of those inherit the pipe without reading it.

use std::time::{Duration, Instant};

use super::filters::{is_filter, may_become_filter, names_filter};
use super::processes::{Process, StreamId};

/// How long the programs on a pipe may take to come to rest.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a launcher that was given a filter's name may seem at rest before it starts that.
const LAUNCH: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_micros(300);
/// A process that is born or woken during one look is missed by it.
const CALM_LOOKS: usize = 2;

/// A process that has the pipe as its stdin.
#[derive(Clone, PartialEq)]
struct FedProcess {
    process: Process,
    parent: Option<Process>,
    arguments: Vec<String>,
}

impl FedProcess {
    /// By the name that it was started under, or by that of its program's file.
    fn is_filter(&self) -> bool {
        let renamed = || {
            let rest = self.arguments.get(1..)?;
            let file = self.process.program()?.to_string_lossy().into_owned();
            Some([&[file], rest].concat())
        };
        is_filter(&self.arguments) || renamed().is_some_and(|arguments| is_filter(&arguments))
    }
}

/// The processes on a pipe at one moment.
#[derive(Default, PartialEq)]
struct PipeState {
    fed: Vec<FedProcess>,
    /// One of them, or one that is about to join them, is not yet waiting for input.
    is_changing: bool,
}

impl PipeState {
    fn of(pipe: StreamId, processes: &[Process]) -> Self {
        let fed = processes
            .iter()
            .filter(|process| process.stream(0) == Some(pipe))
            .map(|process| FedProcess {
                process: *process,
                parent: process.parent(),
                arguments: process.arguments(),
            });
        let fed = Vec::from_iter(fed);
        let is_fed = |process: Process| fed.iter().any(|known| known.process == process);
        // zsh becomes the last program of its line, and so can be the parent of this process.
        let works_for_fed = |process: Process| {
            std::iter::once(process)
                .chain(process.ancestors())
                .take_while(|ancestor| *ancestor != Process::own())
                .any(is_fed)
        };
        let is_starting = |process: Process| process.is_shell() && process.reads(pipe);
        let is_changing = processes.iter().any(|process| {
            if process.is_busy() {
                works_for_fed(*process) || is_starting(*process)
            } else {
                is_fed(*process) && process.name() == "sleep"
            }
        });
        Self { fed, is_changing }
    }

    /// The one that the others were started by.
    fn outermost(&self) -> Option<&FedProcess> {
        self.fed.iter().find(|candidate| {
            self.fed
                .iter()
                .all(|other| Some(other.process) != candidate.parent)
        })
    }

    /// Once all are at rest, the pipe is read by those that wait for no child.
    fn reading_filter(&self) -> Option<Process> {
        let readers = self.fed.iter().filter(|candidate| {
            self.fed
                .iter()
                .all(|other| other.parent != Some(candidate.process))
        });
        let readers = Vec::from_iter(readers);
        let are_filters = readers.iter().all(|reader| reader.is_filter());
        readers
            .first()
            .filter(|_| are_filters)
            .map(|reader| reader.process)
    }
}

/// The filter that reads the pipe to which `writer` writes. `None` if anything else reads it.
pub fn filter_on(pipe: StreamId, writer: Process) -> Option<Process> {
    let writes = |process: &Process| {
        [1, 2]
            .into_iter()
            .any(|number| process.stream(number) == Some(pipe))
    };
    let first = writer
        .ancestors()
        .take_while(writes)
        .last()
        .unwrap_or(writer);
    let maker = first.parent()?;
    if !maker.is_shell() && maker.stream(0) != Some(pipe) && !maker.arguments().is_empty() {
        return None;
    }
    let started = Instant::now();
    let mut previous = PipeState::default();
    let mut calm_looks = 0;
    let mut calm_since = started;
    loop {
        let state = PipeState::of(pipe, &maker.look_around(first));
        let outermost = state.outermost();
        match outermost {
            Some(outer) if outer.is_filter() => return Some(outer.process),
            Some(outer) if !may_become_filter(&outer.arguments) => return None,
            _ => {}
        }
        let launcher = outermost.filter(|outer| names_filter(&outer.arguments));
        if state.is_changing || state.fed != previous.fed {
            calm_looks = 0;
            calm_since = Instant::now();
        } else {
            calm_looks += 1;
        }
        if calm_looks >= CALM_LOOKS {
            let filter = state.reading_filter();
            if filter.is_some() || launcher.is_none() || calm_since.elapsed() >= LAUNCH {
                return filter;
            }
        }
        if started.elapsed() >= PATIENCE {
            // A script that is still on its way to the filter that it was given.
            let script = launcher.filter(|outer| outer.process.is_shell());
            return state.reading_filter().or(script.map(|outer| outer.process));
        }
        if state.is_changing || calm_looks >= CALM_LOOKS {
            std::thread::sleep(POLL);
        }
        previous = state;
    }
}
