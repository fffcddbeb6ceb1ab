//! Joins the entries of one action into one [`Action`]: its request, approval, intent and result.
//!
//! Only an intent and its result share an ID. The other entries are matched by host, directory,
//! command and time, and a match only hides the earlier entry behind the later one. So a missed match
//! costs an extra line, and neither an outcome nor who allowed a change is ever a guess.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::window::{LateResults, LogLine, is_in_window, pair_key};
use super::{Action, Entry, EntryKind, LoggedAnswer, Outcome};
use crate::base::time;
use crate::gate::approver::ApproverKind;
use crate::gate::{APPROVAL_LIFETIME, REQUEST_LIFETIME};

/// How many of the latest approvals an intent is compared with.
const MAX_CANDIDATE_APPROVALS: usize = 16;
/// How many words of an intent's command are looked for in an approval's.
const MAX_COMPARED_WORDS: usize = 64;

/// An action that no later line can change.
pub struct SettledAction {
    pub action: Action,
    /// The offset at which the line of its entry ends.
    pub line_end: u64,
}

/// An action in the window, which a later line may still complete or hide.
struct PendingAction {
    action: Action,
    line_end: u64,
    /// In Unix seconds.
    time: Option<i64>,
    /// Another entry represents the same action, so this one is not shown.
    is_hidden: bool,
}

impl PendingAction {
    fn new(line: LogLine) -> Self {
        let action = match line.entry {
            Ok(entry) => Action {
                outcome: Outcome::of(&entry),
                entry,
            },
            Err(line_number) => Action {
                outcome: Outcome::Unreadable(line_number),
                entry: Entry::default(),
            },
        };
        Self {
            time: time::to_unix_seconds(&action.entry.time),
            action,
            line_end: line.bytes.end,
            is_hidden: false,
        }
    }

    fn entry(&self) -> &Entry {
        &self.action.entry
    }

    /// Whether both times are known, and at most `max_gap` apart.
    fn is_within(&self, max_gap: Duration, later: &Self) -> bool {
        match (self.time, later.time) {
            (Some(earlier), Some(later)) => earlier.abs_diff(later) <= max_gap.as_secs(),
            _ => false,
        }
    }

    /// Whether both are about the same command line, in the same directory and on the same host.
    fn has_same_command(&self, other: &Self) -> bool {
        self.whole_command() == other.whole_command()
            && self.entry().cwd == other.entry().cwd
            && self.entry().host == other.entry().host
    }

    /// `dtool dockerize` asks about the files that it writes, but is refused as a whole.
    fn whole_command(&self) -> &str {
        let entry = self.entry();
        entry.part_of.as_ref().unwrap_or(&entry.command)
    }

    /// Whether this records the approval of a stored request. The call that later uses that approval
    /// writes an entry of its own.
    fn is_approval_for_retry(&self) -> bool {
        self.entry().kind == EntryKind::ApprovedForRetry
    }
}

/// Takes the log's lines in order, and returns actions in the order of the entries that represent them.
pub struct Joiner {
    /// Oldest first.
    window: VecDeque<PendingAction>,
    /// By [`pair_key`].
    late_outcomes: HashMap<u64, Outcome>,
}

impl Joiner {
    pub fn new(late_results: LateResults) -> Self {
        Self {
            window: VecDeque::new(),
            late_outcomes: late_results.into_outcomes(),
        }
    }

    /// Removes and returns the oldest action that no line from `position` on can change.
    pub fn pop_settled(&mut self, position: u64) -> Option<SettledAction> {
        let has_left_window =
            |pending: &mut PendingAction| !is_in_window(pending.line_end, position);
        while let Some(pending) = self.window.pop_front_if(has_left_window) {
            if !pending.is_hidden {
                return Some(SettledAction {
                    action: pending.action,
                    line_end: pending.line_end,
                });
            }
        }
        None
    }

    pub fn add_line(&mut self, line: LogLine) {
        let mut new = PendingAction::new(line);
        match new.action.outcome {
            Outcome::Unanswered | Outcome::Declined(_) if self.repeats_a_decline(&new) => {
                new.is_hidden = true;
            }
            Outcome::Declined(_) => self.hide_answered_requests(&new),
            Outcome::Approved => self.join_approval(&new),
            Outcome::Unfinished => {
                self.join_intent(&new);
                if let Some(outcome) = self.late_outcomes.remove(&pair_key(new.entry())) {
                    new.action.outcome = outcome;
                }
            }
            // A late result that no intent has claimed is shown by itself.
            Outcome::Ended { .. } if self.late_outcomes.contains_key(&pair_key(new.entry())) => {}
            Outcome::Ended { .. } => return self.complete_intent(new.action),
            _ => {}
        }
        self.window.push_back(new);
    }

    /// Gives a result's outcome to its intent, if that is in the window.
    fn complete_intent(&mut self, result: Action) {
        let intent = self.window.iter_mut().rfind(|pending| {
            pending.action.outcome == Outcome::Unfinished
                && pending.entry().id == result.entry.id
                && pair_key(pending.entry()) == pair_key(&result.entry)
        });
        if let Some(intent) = intent {
            intent.action.outcome = result.outcome;
        }
    }

    /// A call that waited for its answer, or that was repeated, records the decline a second time.
    fn repeats_a_decline(&self, refusal: &PendingAction) -> bool {
        if refusal.entry().answer != Some(LoggedAnswer::EarlierNo) {
            return false;
        }
        let previous = self
            .window
            .iter()
            .rfind(|pending| pending.has_same_command(refusal));
        previous.is_some_and(|previous| {
            matches!(previous.action.outcome, Outcome::Declined(_))
                && previous.is_within(APPROVAL_LIFETIME, refusal)
        })
    }

    fn hide_answered_requests(&mut self, answer: &PendingAction) {
        for pending in &mut self.window {
            if matches!(pending.action.outcome, Outcome::Unanswered)
                && pending.is_within(REQUEST_LIFETIME, answer)
                && pending.has_same_command(answer)
            {
                pending.is_hidden = true;
            }
        }
    }

    /// Hides the requests that an approval answers, and the approval for a retry that it uses up.
    fn join_approval(&mut self, approval: &PendingAction) {
        // An approval in the call's own prompt answers a new request, so an earlier refusal of the
        // same command is still shown.
        let entry = approval.entry();
        let answers_stored_request = matches!(
            entry.approver,
            Some(ApproverKind::ApproveCommand | ApproverKind::Dialog)
        );
        if approval.is_approval_for_retry() || answers_stored_request {
            self.hide_answered_requests(approval);
        }
        if approval.is_approval_for_retry() {
            return;
        }

        // A retry is recognized by its targets, since its command may be spelled differently.
        let used = self.window.iter_mut().rfind(|pending| {
            let earlier = pending.entry();
            !pending.is_hidden
                && pending.is_approval_for_retry()
                && pending.is_within(APPROVAL_LIFETIME, approval)
                && earlier.approver == entry.approver
                && earlier.host == entry.host
                && earlier.targets == entry.targets
                && (!earlier.targets.is_empty() || pending.has_same_command(approval))
        });
        if let Some(used) = used {
            used.is_hidden = true;
        }
    }

    /// Hides the approval that an intent ran under.
    fn join_intent(&mut self, intent: &PendingAction) {
        let approval = match intent.entry().approver {
            Some(ApproverKind::Policy | ApproverKind::Unattended) => None,
            // After `always`, the retry runs under the stored approval and leaves the one-time one unused.
            Some(ApproverKind::EarlierApproval | ApproverKind::OwnObjects) => {
                self.window.iter_mut().rfind(|pending| {
                    pending.is_approval_for_retry()
                        && pending.is_within(APPROVAL_LIFETIME, intent)
                        && pending.has_same_command(intent)
                })
            }
            _ => self.most_likely_approval(intent.entry()),
        };
        if let Some(approval) = approval {
            approval.is_hidden = true;
        }
    }

    /// One approval covers a command line, and each of its steps has an intent. So an approval that is
    /// hidden already stays a candidate. Otherwise the next step would take another line's approval.
    fn most_likely_approval(&mut self, intent: &Entry) -> Option<&mut PendingAction> {
        let candidates = self.window.iter_mut().rev().filter(|pending| {
            matches!(pending.action.outcome, Outcome::Approved)
                && !pending.is_approval_for_retry()
                && pending.entry().approver == intent.approver
                && pending.entry().host == intent.host
        });
        let (_score, best) = candidates
            .take(MAX_CANDIDATE_APPROVALS)
            .filter_map(|approval| Some((MatchScore::of(approval, intent)?, approval)))
            .max_by_key(|(score, _)| *score)?;
        Some(best)
    }
}

/// How likely it is that an intent ran under an approval. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MatchScore {
    shares_target: bool,
    shared_words: usize,
    is_same_command: bool,
    is_same_cwd: bool,
    is_unused: bool,
    /// The latest approval wins a tie.
    line_end: u64,
}

impl MatchScore {
    /// Returns `None` if the intent cannot have run under this approval.
    fn of(approval: &PendingAction, intent: &Entry) -> Option<Self> {
        let approved = approval.entry();
        let first_target = intent.targets.first();
        let shares_target = first_target.is_some_and(|target| approved.targets.contains(target));
        let is_same_command = approved.command == intent.command;

        // An intent's command is quoted anew, with each `$(…)` replaced by its output.
        let words = intent.command.split(' ').take(MAX_COMPARED_WORDS);
        let shared_words = words
            .filter(|word| approved.command.contains(word.trim_matches('\'')))
            .count();

        // One shared word means nothing, since any two commands have `docker` in common.
        if !shares_target && !is_same_command && shared_words <= 1 {
            return None;
        }
        Some(Self {
            shares_target,
            shared_words,
            is_same_command,
            is_same_cwd: approved.cwd == intent.cwd,
            is_unused: !approval.is_hidden,
            line_end: approval.line_end,
        })
    }
}
