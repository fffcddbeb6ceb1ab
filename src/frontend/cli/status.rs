//! `dtool status`: what waits for the user, what they have approved in advance, what sessions have
//! left behind, and what can be undone.

use std::collections::BTreeMap;

use crate::base::units::{format_age, format_size};
use crate::base::{Result, join_lines, one_line, plural, text_if, time, truncate};
use crate::engine::hosts::LOCAL;
use crate::gate::{Gate, OwnObjects, PendingRequest};
use crate::model::{AgentSession, SessionFilter, session_label};
use crate::render::trash::{checkpoint_row, row};
use crate::services::created::Record;
use crate::services::ownership::leftovers::{self, Leftover};
use crate::services::sizing::measure_sizes;
use crate::session::Session;
use crate::trash::{Backup, Trash};

/// Together these keep a usual day's status on one screen.
const MAX_REQUESTS: usize = 5;
const MAX_OBJECTS_PER_SESSION: usize = 12;
const MAX_BACKUPS: usize = 5;
const MAX_COMMAND_BYTES: usize = 100;

/// Returns the text to print. If the engine cannot be reached, that is said in place of the leftovers.
pub async fn describe(session: &Session, host: Option<&str>, filter: &SessionFilter) -> String {
    let dtool = &session.dtool;
    let leftovers = match leftover_rows(session, host.unwrap_or(LOCAL), filter).await {
        Ok(rows) => rows,
        Err(error) => vec![format!("unknown: {error}")],
    };
    join_lines([
        section(
            "Waiting for you",
            "dtool approve",
            request_rows(&dtool.gate, filter),
        ),
        section(
            "Approved in advance",
            "dtool approve --revoke",
            approval_rows(&dtool.gate),
        ),
        section("Left by sessions", "dtool clean", leftovers),
        section(
            "Can be undone",
            "dtool undo ID",
            backup_rows(&dtool.trash(), filter),
        ),
    ])
}

fn section(heading: &str, command: &str, rows: Vec<String>) -> String {
    if rows.is_empty() {
        return format!("{heading}: nothing");
    }
    let mut lines = vec![format!("{heading} ({command}):")];
    lines.extend(rows.iter().map(|row| format!("  {}", one_line(row))));
    join_lines(lines)
}

/// Keeps the first `max` rows, and counts the others. `command` lists them all.
fn first_rows(mut rows: Vec<String>, max: usize, command: &str) -> Vec<String> {
    if rows.len() > max {
        let more = rows.len() - max;
        rows.truncate(max);
        rows.push(format!("[{more} more: {command}]"));
    }
    rows
}

fn is_selected(session: Option<&AgentSession>, filter: &SessionFilter) -> bool {
    filter.is_empty() || session.is_some_and(|session| filter.matches(session))
}

fn request_rows(gate: &Gate, filter: &SessionFilter) -> Vec<String> {
    let mut rows = Vec::new();
    for PendingRequest {
        request,
        age,
        declined,
    } in gate.requests.requests()
    {
        let entry = &request.audit_entry;
        let session = entry.agent_session();
        if !is_selected(session.as_ref(), filter) {
            continue;
        }
        let age = format_age(age.as_secs().cast_signed());
        let command = truncate(&entry.command, MAX_COMMAND_BYTES);
        let by = session.map(|session| format!(", by {session}"));
        let declined = text_if(declined.is_some(), ", declined");
        rows.push(format!(
            "{age} ago `{command}`{}{declined}",
            by.unwrap_or_default()
        ));
    }
    first_rows(rows, MAX_REQUESTS, "dtool approve")
}

fn approval_rows(gate: &Gate) -> Vec<String> {
    let mut rows = super::stored_approvals::rows(gate);
    if gate.policy.own_objects == OwnObjects::Allow {
        rows.push("each agent may stop, enter and remove its own objects, by the policy".into());
    }
    rows
}

async fn leftover_rows(
    session: &Session,
    host: &str,
    filter: &SessionFilter,
) -> Result<Vec<String>> {
    let dtool = &session.dtool;
    let engine = dtool.engine(host)?;
    let created = session.created(&engine);
    let sandbox = dtool.sandbox(&dtool.cwd, engine.address());
    let finding = leftovers::find(created, filter, &dtool.gate.policy, sandbox);
    let mut found = Box::pin(finding).await?;
    let mut losses: Vec<_> = found.iter().map(|left| left.loss.clone()).collect();
    measure_sizes(&engine, &mut losses).await;
    for (leftover, measured) in found.iter_mut().zip(losses) {
        leftover.loss = measured;
    }

    let mut by_session: BTreeMap<&AgentSession, Vec<&Leftover>> = BTreeMap::new();
    for leftover in &found {
        let of_session = by_session.entry(&leftover.record.session).or_default();
        of_session.push(leftover);
    }
    let mut rows = Vec::new();
    for (session, leftovers) in by_session {
        rows.push(session_row(session, &leftovers));
        let objects = leftovers.iter().map(|leftover| object_row(leftover));
        let max = if filter.session.is_some() {
            usize::MAX
        } else {
            MAX_OBJECTS_PER_SESSION
        };
        let command = format!(
            "dtool status --session {}",
            session_label(session.id.as_deref())
        );
        let objects = first_rows(objects.collect(), max, &command);
        rows.extend(objects.iter().map(|row| format!("  {row}")));
    }
    for records in created.on_other_engines() {
        rows.extend(other_engine_row(&records, filter));
    }
    Ok(rows)
}

fn other_engine_row(records: &[Record], filter: &SessionFilter) -> Option<String> {
    let selected = records
        .iter()
        .filter(|record| filter.matches(&record.session));
    let Record { host, engine, .. } = selected.clone().next_back()?;
    let command = if host == LOCAL {
        format!("DOCKER_HOST={engine} dtool status")
    } else {
        format!("dtool status --host {host}")
    };
    let objects = plural(selected.count(), "object");
    Some(format!("[up to {objects} on another engine: {command}]"))
}

fn session_row(session: &AgentSession, leftovers: &[&Leftover]) -> String {
    let sizes = leftovers.iter().filter_map(|leftover| leftover.loss.size);
    let size = format_size(sizes.fold(0, i64::saturating_add));
    let newest = leftovers.iter().map(|left| left.record.time()).max();
    let age = time::now().saturating_sub(newest.unwrap_or_default().as_second());
    format!(
        "{session}: {}, {size}, the newest {} old",
        plural(leftovers.len(), "object"),
        format_age(age)
    )
}

fn object_row(leftover: &Leftover) -> String {
    let loss = &leftover.loss;
    let mut details: Vec<String> = loss.size.map(format_size).into_iter().collect();
    details.extend_from_slice(&loss.notes);
    details.extend(
        leftover
            .stays_because
            .iter()
            .map(|cause| format!("stays: {cause}")),
    );
    let title = loss.title();
    if details.is_empty() {
        return title;
    }
    format!("{title} ({})", details.join("; "))
}

/// Lists the newest steps that have removed or changed something.
fn backup_rows(trash: &Trash, filter: &SessionFilter) -> Vec<String> {
    let is_worth_a_row = |backup: &Backup| {
        backup.has_lost_or_changed()
            && !backup.is_undone
            && is_selected(backup.session.as_ref(), filter)
    };
    let rows = trash.backups().filter(is_worth_a_row).map(|backup| {
        if backup.is_checkpoint() {
            checkpoint_row(&backup)
        } else {
            row(&backup)
        }
    });
    first_rows(rows.collect(), MAX_BACKUPS, "dtool trash")
}
