//! `dtool audit`: a line for each action.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::ops::ControlFlow;

use jiff::{Timestamp, tz::TimeZone};

use crate::base::{Error, Result, UserDirs, one_line, plural, text_if, truncate};
use crate::engine::hosts::LOCAL;
use crate::gate::audit::{Action, AuditLog, Outcome};
use crate::model::{ObjectKind, short_name};
use crate::trash::Trash;

/// Past this many of one kind, they are counted.
const NAMES: usize = 4;
const MAX_CAUSE_BYTES: usize = 200;

/// Prints as it reads, and returns what is left to say.
/// Needs no policy, so that the record can be read even while the policy file is broken.
pub fn show(last: Option<usize>) -> Result<String> {
    let state = UserDirs::of_user().map_err(Error::failed)?.state;
    let (audit, trash) = (AuditLog::in_state_dir(&state), Trash::in_state_dir(&state));
    let present = Present {
        zone: TimeZone::system(),
        kept: trash.ids().into_iter().collect(),
        trash,
    };
    let (mut out, mut written, mut is_empty) =
        (io::BufWriter::new(io::stdout().lock()), Ok(()), true);
    let read = audit.for_each_action(last, |episode| {
        (written, is_empty) = (writeln!(out, "{}", present.row(&episode)), false);
        match written {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    });
    read.map_err(|error| Error::Failed(format!("cannot read {}: {error}", audit.file.display())))?;
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::failed(error)),
        _ => Ok(text_if(
            is_empty && last != Some(0),
            "Nothing has been changed or refused yet.",
        )),
    }
}

/// What a line takes from now, and not from the log.
struct Present {
    zone: TimeZone,
    trash: Trash,
    kept: HashSet<u64>,
}

impl Present {
    fn row(
        &self,
        Action {
            entry,
            outcome: upshot,
        }: &Action,
    ) -> String {
        let (outcome, cause, undo) = match upshot {
            Outcome::Unreadable(number) => {
                return format!("(line {number} of the log cannot be read)");
            }
            Outcome::Denied(cause) => ("denied".into(), cause.clone(), None),
            Outcome::Unanswered => ("refused".into(), "not confirmed".into(), None),
            Outcome::Refused(cause) => ("refused".into(), cause.clone(), None),
            Outcome::Declined(who) => ("refused".into(), format!("declined by {who}"), None),
            Outcome::Approved => ("approved".into(), String::new(), None),
            Outcome::Granted => ("granted".into(), String::new(), None),
            Outcome::Revoked => ("revoked".into(), String::new(), None),
            Outcome::Unfinished => ("unfinished".into(), String::new(), None),
            Outcome::Ended {
                time,
                status,
                report,
                undo,
            } => (
                match status {
                    Some(0) => "done".into(),
                    Some(status) => format!("exit {status}"),
                    None => "ended".into(),
                },
                Vec::from_iter(report.iter().flat_map(|it| it.lines())).join("; "),
                undo.map(|id| self.way_back(id, *time)),
            ),
        };
        let time = match entry.time.parse::<Timestamp>() {
            Ok(time) => self
                .zone
                .to_datetime(time)
                .strftime("%Y-%m-%d %H:%M:%S")
                .to_string(),
            Err(_) => format!("{:19}", "(no time)"),
        };
        let targets = Vec::from_iter(entry.targets.iter().map(|it| ListedTarget::of(it)));
        let command = with_names(&entry.command, &targets);
        let host = text_if(entry.host != LOCAL, format!("on {}: ", entry.host));
        let mut row = format!(
            "{time} {outcome:10} {host}{command}{}",
            unnamed(&targets, &command)
        );
        let notes = [
            entry.by.as_ref().map(|by| format!("allowed by {by}")),
            Some(truncate(&with_names(&cause, &targets), MAX_CAUSE_BYTES)),
            undo,
        ];
        for note in notes.iter().flatten().filter(|it| !it.is_empty()) {
            row.extend([" | ", note]);
        }
        one_line(&row).replace('\t', r"\t")
    }

    fn way_back(&self, id: u64, ended: Option<i64>) -> String {
        match self.kept.contains(&id).then(|| self.trash.backup(id)) {
            // Numbers start again once the trash's folder is deleted, so a later bundle is another step's.
            Some(Ok(bundle)) if Some(bundle.time) <= ended => match bundle.is_undone {
                true => "undone".into(),
                false => format!("dtool undo {id}"),
            },
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                format!("{id} in the trash cannot be read")
            }
            _ => "undo expired".into(),
        }
    }
}

/// An object as the log lists it: `kind name id`. An image may have several names.
struct ListedTarget<'a> {
    kind: &'a str,
    name: &'a str,
    id: &'a str,
}

impl<'a> ListedTarget<'a> {
    fn of(text: &'a str) -> Self {
        let (title, id) = text.rsplit_once(' ').unwrap_or((text, ""));
        let cache = ObjectKind::BuildCache.to_string();
        let parts = match title.starts_with(&cache) {
            true => title.split_at_checked(cache.len()),
            false => title.split_once(' '),
        };
        let (kind, name) = parts.unwrap_or(("object", title));
        Self {
            kind,
            name: short_name(name.trim()),
            id: id.trim_start_matches("sha256:"),
        }
    }
}

/// Each word that is an ID becomes its object's name, or else the short ID.
fn with_names(text: &str, targets: &[ListedTarget<'_>]) -> String {
    let named = |word| {
        let digits = str::trim_start_matches(word, "sha256:");
        let is_id = digits.len() >= 12 && digits.bytes().all(|it| it.is_ascii_hexdigit());
        let target = is_id.then(|| targets.iter().find(|it| it.id.starts_with(digits)));
        let name = target.flatten().map(|it| it.name);
        (name.filter(|it| !it.contains(' '))).unwrap_or_else(|| short_name(word))
    };
    Vec::from_iter(text.split(' ').map(named)).join(" ")
}

/// The objects at stake that the command does not name, in brackets.
fn unnamed(targets: &[ListedTarget<'_>], command: &str) -> String {
    let words = HashSet::<&str>::from_iter(command.split(' ').filter(|_| !targets.is_empty()));
    let mut by_kind = BTreeMap::<&str, Vec<&str>>::new();
    for it in targets.iter().filter(|it| !words.contains(it.name)) {
        by_kind.entry(it.kind).or_default().push(it.name);
    }
    let phrase = |(kind, names): (&str, Vec<&str>)| match names.len() > NAMES {
        true => plural(names.len(), kind),
        false => format!("{kind} {}", names.join(" ")),
    };
    let phrases = Vec::from_iter(by_kind.into_iter().map(phrase));
    text_if(!phrases.is_empty(), format!(" [{}]", phrases.join(", ")))
}
