//! Finds out whether a filter, such as `grep`, reads a pipe that the shim writes to.
//!
//! One look at the process table is not enough. The shell may not have started the next program of the
//! pipeline yet. That program may also be a function, a script or a launcher such as `timeout`, which
//! starts the filter later, and whose other children inherit the pipe without reading it. So this
//! module takes snapshots of the processes on the pipe until the answer is clear, or they are all idle.

use std::time::{Duration, Instant};

use super::filters::{has_filter_argument, is_filter, may_become_filter};
use super::processes::{Process, STDERR, STDIN, STDOUT, StreamId};

/// How long the processes on a pipe may take to become idle.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a launcher that was given a filter's name may seem idle before it starts that filter.
const LAUNCH_TIMEOUT: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_micros(300);
/// How many snapshots in a row must show no change. One can miss a process that starts or wakes up
/// while it is taken.
const MIN_STABLE_SNAPSHOTS: usize = 2;
/// The same before concluding that no filter reads, which leaves the text unmasked. On a busy machine,
/// one snapshot can miss the end of a script's helper, and the next the start of its filter.
const MIN_STABLE_SNAPSHOTS_WITHOUT_FILTER: usize = 10;

/// A process that has the pipe as its stdin.
#[derive(Clone, PartialEq)]
struct Consumer {
    process: Process,
    parent: Option<Process>,
    argv: Vec<String>,
}

impl Consumer {
    /// Goes by the name that it was started under, and then by the name of its executable.
    fn is_filter(&self) -> bool {
        is_filter(&self.argv)
            || self
                .argv_with_executable()
                .is_some_and(|argv| is_filter(&argv))
    }

    fn argv_with_executable(&self) -> Option<Vec<String>> {
        let arguments = self.argv.get(1..)?;
        let executable = self.process.executable()?.to_string_lossy().into_owned();
        Some([&[executable], arguments].concat())
    }
}

/// The processes on a pipe at one moment.
#[derive(Default)]
struct PipeSnapshot {
    consumers: Vec<Consumer>,
    /// A consumer, or a process that is about to become one, is not waiting for input yet.
    is_changing: bool,
}

impl PipeSnapshot {
    fn capture(pipe: StreamId, candidates: &[Process]) -> Self {
        let consumers: Vec<Consumer> = candidates
            .iter()
            .filter(|process| process.stream(STDIN) == Some(pipe))
            .map(|process| Consumer {
                process: *process,
                parent: process.parent(),
                argv: process.argv(),
            })
            .collect();
        let is_consumer =
            |process: Process| consumers.iter().any(|consumer| consumer.process == process);
        // zsh execs the last program of its line, so a consumer can be the parent of this process.
        // This process is busy, and must not count as work that the consumer is waiting for.
        let is_consumer_or_descendant = |process: Process| {
            std::iter::once(process)
                .chain(process.ancestors())
                .take_while(|ancestor| *ancestor != Process::current())
                .any(is_consumer)
        };
        // A shell that has forked holds the pipe under another number until it makes that its stdin.
        let is_starting = |process: Process| process.is_shell() && process.holds_read_end(pipe);
        let is_changing = candidates.iter().any(|&process| {
            if process.is_busy() {
                is_consumer_or_descendant(process) || is_starting(process)
            } else {
                is_consumer(process) && process.name() == "sleep"
            }
        });
        Self {
            consumers,
            is_changing,
        }
    }

    /// The consumer that started the others.
    fn outermost_consumer(&self) -> Option<&Consumer> {
        self.consumers
            .iter()
            .find(|consumer| !self.is_child_of_consumer(consumer))
    }

    fn is_child_of_consumer(&self, child: &Consumer) -> bool {
        self.consumers
            .iter()
            .any(|other| child.parent == Some(other.process))
    }

    fn is_parent_of_consumer(&self, parent: &Consumer) -> bool {
        self.consumers
            .iter()
            .any(|other| other.parent == Some(parent.process))
    }

    /// Once all consumers are idle, the pipe is read by those that are not waiting for a child. Returns
    /// the first of those if all of them are filters.
    fn innermost_filter(&self) -> Option<Process> {
        let innermost: Vec<&Consumer> = self
            .consumers
            .iter()
            .filter(|consumer| !self.is_parent_of_consumer(consumer))
            .collect();
        if !innermost.iter().all(|consumer| consumer.is_filter()) {
            return None;
        }
        innermost.first().map(|consumer| consumer.process)
    }
}

/// The filter that reads the pipe to which `writer` writes, or `None` if anything else reads it.
pub fn find_filter(pipe: StreamId, writer: Process) -> Option<Process> {
    let writes_to_pipe = |process: &Process| {
        process.stream(STDOUT) == Some(pipe) || process.stream(STDERR) == Some(pipe)
    };
    // The writer may have inherited the pipe, as from a script.
    let outermost_writer = writer
        .ancestors()
        .take_while(writes_to_pipe)
        .last()
        .unwrap_or(writer);
    let pipe_creator = outermost_writer.parent()?;
    // Any program but a shell made the pipe in order to capture the output. But the shell may have
    // exec'd the last program of its pipeline, and has no argv while it does so.
    let may_be_pipeline = pipe_creator.is_shell()
        || pipe_creator.stream(STDIN) == Some(pipe)
        || pipe_creator.argv().is_empty();
    if !may_be_pipeline {
        return None;
    }
    wait_for_filter(pipe, pipe_creator, outermost_writer)
}

/// Watches `shell`, and what it starts after `writer`, until it is clear which process reads the pipe.
fn wait_for_filter(pipe: StreamId, shell: Process, writer: Process) -> Option<Process> {
    let started = Instant::now();
    let mut previous = PipeSnapshot::default();
    let mut stable_snapshots = 0;
    let mut stable_since = started;
    loop {
        let snapshot = PipeSnapshot::capture(pipe, &shell.pipeline_candidates(writer));
        let outermost = snapshot.outermost_consumer();
        if let Some(consumer) = outermost {
            if consumer.is_filter() {
                return Some(consumer.process);
            }
            if !may_become_filter(&consumer.argv) {
                return None;
            }
        }
        let launcher = outermost.filter(|consumer| has_filter_argument(&consumer.argv));

        if snapshot.is_changing || snapshot.consumers != previous.consumers {
            stable_snapshots = 0;
            stable_since = Instant::now();
        } else {
            stable_snapshots += 1;
        }
        let is_stable = stable_snapshots >= MIN_STABLE_SNAPSHOTS;
        if is_stable {
            let filter = snapshot.innermost_filter();
            let may_yet_start = stable_snapshots < MIN_STABLE_SNAPSHOTS_WITHOUT_FILTER
                || (launcher.is_some() && stable_since.elapsed() < LAUNCH_TIMEOUT);
            if filter.is_some() || !may_yet_start {
                return filter;
            }
        }
        if started.elapsed() >= SETTLE_TIMEOUT {
            // A script that was given a filter's name is taken to be still on its way to starting it.
            let script = launcher
                .map(|consumer| consumer.process)
                .filter(|process| process.is_shell());
            return snapshot.innermost_filter().or(script);
        }
        // The first snapshots that confirm an idle state follow each other without a pause.
        if snapshot.is_changing || is_stable {
            std::thread::sleep(POLL_INTERVAL);
        }
        previous = snapshot;
    }
}
