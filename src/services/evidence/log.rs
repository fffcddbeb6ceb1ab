//! The end of a log, masked.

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

const LOG_LINES: usize = 1000;

impl EvidenceCollector<'_> {
    pub(super) async fn log_of(
        self,
        dossier: &ContainerEvidence,
        now: Timestamp,
    ) -> Result<LogReview> {
        if self.gate.policy.verdict_on(LogsVerb::Container) != Verdict::Allow {
            return Ok(unread("which the policy does not allow"));
        }
        read_log(
            self.engine,
            &LogSource::container(&dossier.container),
            Some(dossier),
            now,
        )
        .await
    }
}

fn unread(cause: &str) -> LogReview {
    LogReview {
        unread: Some(format!("the log, {cause}")),
        ..LogReview::default()
    }
}

pub async fn read_log(
    engine: &Engine,
    source: &LogSource,
    dossier: Option<&ContainerEvidence>,
    now: Timestamp,
) -> Result<LogReview> {
    let (mut records, mut mask) = (Records::default(), StreamMasker::new(engine.masker()));
    let mut take = |line: LogLine<'_>| {
        records.push(Line {
            source: 0,
            stderr: line.stream == Stream::Err,
            time: line.time,
            text: &mask.line(line.stream, line.text.trim_end_matches('\n')),
        });
        ControlFlow::Continue(())
    };
    let query = Query::default().with("tail", LOG_LINES);
    match engine.logs(source, &query, None, &mut take).await {
        Ok(()) => Ok(LogReview::of(records.finish(), dossier, now)),
        Err(lost @ Error::Unreachable(_)) => Err(lost),
        // Some logging drivers can't be read back.
        Err(error) => Ok(unread(&format!("which is unreadable: {error}"))),
    }
}
