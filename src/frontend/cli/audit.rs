//! `dtool audit`: prints the audit log, one row for each action.
//!
//! A row is `TIME OUTCOME COMMAND [OBJECTS] | allowed by … | DETAIL | UNDO | SESSION in PROJECT`, without its empty parts.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use jiff::{Timestamp, tz::TimeZone};

use crate::base::{Error, Result, UserDirs, one_line, plural, text_if, truncate};
use crate::engine::hosts::LOCAL;
use crate::gate::audit::{Action, AuditLog, Entry, Outcome};
use crate::model::{ObjectKind, SessionFilter, short_name};
use crate::trash::Trash;

/// If there are more objects of one kind, a row gives their number and not their names.
const MAX_NAMES_PER_KIND: usize = 4;
const MAX_DETAIL_BYTES: usize = 200;
const SHORT_ID_LENGTH: usize = 12;

/// Prints the actions that `filter` selects, or the `last` of them, as it reads them. Returns the text to print afterwards.
///
/// It does not load the policy, so that the log can be read even while the policy file is broken.
pub fn print_log(last: Option<usize>, filter: &SessionFilter) -> Result<String> {
    let state_dir = UserDirs::of_user().map_err(Error::failed)?.state;
    let log = AuditLog::in_state_dir(&state_dir);
    let formatter = RowFormatter::new(Trash::in_state_dir(&state_dir));

    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let mut write_result = Ok(());
    let mut has_rows = false;
    let read_result = for_each_selected(&log, last, filter, |action| {
        has_rows = true;
        write_result = writeln!(stdout, "{}", formatter.format_row(&action));
        match write_result {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    });
    read_result
        .map_err(|error| Error::Failed(format!("cannot read {}: {error}", log.file.display())))?;
    if let Err(error) = write_result.and_then(|()| stdout.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(Error::failed(error));
    }

    let message = if filter.is_empty() {
        "Nothing has been changed or refused yet."
    } else {
        "The log has nothing of that project or session."
    };
    Ok(text_if(!has_rows && last != Some(0), message))
}

fn for_each_selected(
    log: &AuditLog,
    last: Option<usize>,
    filter: &SessionFilter,
    mut visit: impl FnMut(Action) -> ControlFlow<()>,
) -> io::Result<()> {
    if filter.is_empty() {
        return log.for_each_action(last, visit);
    }
    let mut latest = VecDeque::new();
    log.for_each_action(None, |action| {
        if !is_selected(&action.entry, filter) {
            return ControlFlow::Continue(());
        }
        let Some(count) = last else {
            return visit(action);
        };
        latest.push_back(action);
        if latest.len() > count {
            latest.pop_front();
        }
        ControlFlow::Continue(())
    })?;
    let _ = latest.into_iter().try_for_each(visit);
    Ok(())
}

/// An entry of an earlier release has no project, and counts for any that holds its directory.
fn is_selected(entry: &Entry, filter: &SessionFilter) -> bool {
    match (entry.agent_session(), &filter.project) {
        (Some(session), _) => filter.matches(&session),
        (None, Some(project)) => {
            filter.session.is_none() && Path::new(&entry.cwd).starts_with(project)
        }
        (None, None) => false,
    }
}

/// Holds what a row needs besides the log: the local time zone, and the current state of the trash.
struct RowFormatter {
    time_zone: TimeZone,
    trash: Trash,
    backup_ids: HashSet<u64>,
}

impl RowFormatter {
    fn new(trash: Trash) -> Self {
        Self {
            time_zone: TimeZone::system(),
            backup_ids: trash.ids().into_iter().collect(),
            trash,
        }
    }

    fn format_row(&self, action: &Action) -> String {
        let Action { entry, outcome } = action;
        let label = match outcome {
            Outcome::Unreadable(number) => {
                return format!("(line {number} of the log cannot be read)");
            }
            Outcome::Denied(_) => "denied",
            Outcome::Unanswered | Outcome::Refused(_) | Outcome::Declined(_) => "refused",
            Outcome::Approved => "approved",
            Outcome::Granted => "granted",
            Outcome::Revoked => "revoked",
            Outcome::Unfinished => "unfinished",
            Outcome::Ended { status, .. } => match status {
                Some(0) => "done",
                Some(status) => &format!("exit {status}"),
                None => "ended",
            },
        };
        let time = self.format_time(&entry.time);
        let host = text_if(entry.host != LOCAL, format!("on {}: ", entry.host));
        let targets: Vec<Target<'_>> = entry
            .targets
            .iter()
            .map(|text| Target::parse(text))
            .collect();
        let command = replace_ids(&entry.command, &targets);
        let other_targets = list_unnamed_targets(&targets, &command);
        let mut row = format!("{time} {label:10} {host}{command}{other_targets}");

        let approver = entry.by.as_ref().map(|by| format!("allowed by {by}"));
        let detail = replace_ids(&outcome_detail(outcome), &targets);
        let detail = truncate(&detail, MAX_DETAIL_BYTES);
        let undo = match outcome {
            Outcome::Ended { time, undo, .. } => undo.map(|id| self.describe_undo(id, *time)),
            _ => None,
        };
        let session = entry.agent_session().map(|session| session.to_string());
        for note in [approver, Some(detail), undo, session]
            .into_iter()
            .flatten()
        {
            if !note.is_empty() {
                row.push_str(" | ");
                row.push_str(&note);
            }
        }
        one_line(&row).replace('\t', r"\t")
    }

    fn format_time(&self, logged_time: &str) -> String {
        let Ok(timestamp) = logged_time.parse::<Timestamp>() else {
            // As wide as a time, so that the columns stay aligned.
            return format!("{:19}", "(no time)");
        };
        let local_time = self.time_zone.to_datetime(timestamp);
        local_time.strftime("%Y-%m-%d %H:%M:%S").to_string()
    }

    /// Returns the command that undoes an action, or why there is none. `ended_at` is in Unix seconds.
    fn describe_undo(&self, backup_id: u64, ended_at: Option<i64>) -> String {
        const EXPIRED: &str = "undo expired";
        if !self.backup_ids.contains(&backup_id) {
            return EXPIRED.into();
        }
        let backup = match self.trash.backup(backup_id) {
            Ok(backup) => backup,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return EXPIRED.into(),
            Err(_) => return format!("{backup_id} in the trash cannot be read"),
        };
        // IDs start again once the trash directory is deleted, so a later backup is another action's.
        let belongs_to_action = ended_at.is_some_and(|ended_at| backup.time <= ended_at);
        if !belongs_to_action {
            EXPIRED.into()
        } else if backup.is_undone {
            "undone".into()
        } else {
            format!("dtool undo {backup_id}")
        }
    }
}

/// Returns why an action was refused or failed, or an empty string.
fn outcome_detail(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Denied(cause) | Outcome::Refused(cause) => cause.clone(),
        Outcome::Unanswered => "not confirmed".into(),
        Outcome::Declined(who) => format!("declined by {who}"),
        Outcome::Ended {
            report: Some(report),
            ..
        } => report.lines().collect::<Vec<_>>().join("; "),
        _ => String::new(),
    }
}

/// An object that an action affects.
struct Target<'a> {
    kind: &'a str,
    /// An image may have several names, which are separated by spaces.
    name: &'a str,
    id: &'a str,
}

impl<'a> Target<'a> {
    /// Parses the format in which the log stores an object: `KIND NAME ID`.
    fn parse(text: &'a str) -> Self {
        let (kind_and_name, id) = text.rsplit_once(' ').unwrap_or((text, ""));
        // This is the only kind that has a space in it.
        let build_cache = ObjectKind::BuildCache.to_string();
        let parts = if kind_and_name.starts_with(&build_cache) {
            kind_and_name.split_at_checked(build_cache.len())
        } else {
            kind_and_name.split_once(' ')
        };
        let (kind, name) = parts.unwrap_or(("object", kind_and_name));
        Self {
            kind,
            name: short_name(name.trim()),
            id: id.trim_start_matches("sha256:"),
        }
    }
}

/// Replaces each ID in `text` with the name of its object, or else with the short ID.
fn replace_ids(text: &str, targets: &[Target<'_>]) -> String {
    let words: Vec<&str> = text
        .split(' ')
        .map(|word| name_for_id(word, targets).unwrap_or_else(|| short_name(word)))
        .collect();
    words.join(" ")
}

/// Returns the name of the target whose ID is `word`. Returns `None` for a target with several names.
fn name_for_id<'a>(word: &str, targets: &[Target<'a>]) -> Option<&'a str> {
    let digits = word.trim_start_matches("sha256:");
    if digits.len() < SHORT_ID_LENGTH || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let target = targets
        .iter()
        .find(|target| target.id.starts_with(digits))?;
    (!target.name.contains(' ')).then_some(target.name)
}

/// Lists in brackets the targets that the command does not name. Returns an empty string if there are none.
fn list_unnamed_targets(targets: &[Target<'_>], command: &str) -> String {
    if targets.is_empty() {
        return String::new();
    }
    let arguments: HashSet<&str> = command.split(' ').collect();
    let mut names_by_kind = BTreeMap::<&str, Vec<&str>>::new();
    for target in targets {
        if !arguments.contains(target.name) {
            names_by_kind
                .entry(target.kind)
                .or_default()
                .push(target.name);
        }
    }

    let mut groups = Vec::new();
    for (kind, names) in names_by_kind {
        if names.len() > MAX_NAMES_PER_KIND {
            groups.push(plural(names.len(), kind));
        } else {
            groups.push(format!("{kind} {}", names.join(" ")));
        }
    }
    text_if(!groups.is_empty(), format!(" [{}]", groups.join(", ")))
}
