//! Reads the end of a log, masks its secrets, and has it reviewed for errors.

use std::ops::ControlFlow;

use jiff::Timestamp;

use super::EvidenceCollector;
use crate::base::{Error, Result};
use crate::diagnosis::{ContainerEvidence, LogReview};
use crate::engine::{Engine, LogLine, LogSource, Query, Stream};
use crate::gate::Verdict;
use crate::output::StreamMasker;
use crate::syntax::LogsVerb;
use crate::text::logs::{Line, Records};

const TAIL_LINES: usize = 1000;

impl EvidenceCollector<'_> {
    /// Reads a container's log if the policy allows `docker logs` without approval.
    pub(super) async fn read_log_if_allowed(
        self,
        container: &ContainerEvidence,
        now: Timestamp,
    ) -> Result<LogReview> {
        if self.gate.policy.verdict_on(LogsVerb::Container) != Verdict::Allow {
            return Ok(unreadable_log("which the policy does not allow"));
        }
        let source = LogSource::container(&container.inspect);
        read_log(self.engine, &source, Some(container), now).await
    }
}

/// Reads and reviews the end of a log. `container` is `None` for a swarm task.
///
/// Fails only if the engine is unreachable. Any other error is noted in the review.
pub async fn read_log(
    engine: &Engine,
    source: &LogSource,
    container: Option<&ContainerEvidence>,
    now: Timestamp,
) -> Result<LogReview> {
    let mut records = Records::default();
    let mut masker = StreamMasker::new(engine.masker());
    let mut add_line = |line: LogLine<'_>| {
        records.push(Line {
            source: 0,
            stderr: line.stream == Stream::Err,
            time: line.time,
            text: &masker.line(line.stream, line.text.trim_end_matches('\n')),
        });
        ControlFlow::Continue(())
    };
    let query = Query::default().with("tail", TAIL_LINES);
    match engine.logs(source, &query, None, &mut add_line).await {
        Ok(()) => Ok(LogReview::new(records.finish(), container, now)),
        Err(error @ Error::Unreachable(_)) => Err(error),
        // Some logging drivers cannot be read back.
        Err(error) => Ok(unreadable_log(&format!("which is unreadable: {error}"))),
    }
}

fn unreadable_log(reason: &str) -> LogReview {
    LogReview {
        unreadable: Some(format!("the log, {reason}")),
        ..LogReview::default()
    }
}
