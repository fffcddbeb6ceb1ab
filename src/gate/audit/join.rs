//! Joins the entries of each action: request, approval, intent and result.
//!
//! Only an intent and its result share an ID. The others are matched by place, words and time, and
//! the later one stands for both. So a match that is missed costs a line, and an outcome or who
//! allowed a change is never a guess.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::Duration;

use super::{Action, ApproverKind, Entry, EntryKind, Event, LoggedAnswer, Outcome};
use crate::base::time;
use crate::gate::{APPROVAL_LIFE, REQUEST_LIFE};

/// How many bytes of the log are held to be joined with what follows: about 2,000 entries.
pub const WINDOW: u64 = 512 << 10;
/// How many of the latest approvals an intent is compared with.
const RIVALS: usize = 16;

/// A line of the log.
pub struct StoredLine {
    pub bytes: Range<u64>,
    /// Or the number of a line that cannot be read.
    pub entry: Result<Entry, u64>,
}

fn is_in_window(end_of_earlier: u64, start: u64) -> bool {
    start.saturating_sub(end_of_earlier) <= WINDOW
}

/// An ID is so short that a long log has some twice.
fn pairing(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&entry.id, &entry.host, &entry.cwd, &entry.command).hash(&mut hasher);
    hasher.finish()
}

/// The results that come too long after their intents for the window, found in a first pass.
#[derive(Default)]
pub struct LateResults {
    /// The intents with no result yet, by where their lines end.
    open: VecDeque<(u64, u64)>,
    found: HashMap<u64, Outcome>,
}

impl LateResults {
    pub fn take_in(&mut self, line: StoredLine) {
        let Ok(entry) = line.entry else { return };
        let is_past = |(end, _): &mut (u64, u64)| !is_in_window(*end, line.bytes.start);
        while self.open.pop_front_if(is_past).is_some() {}
        let key = pairing(&entry);
        match entry.event {
            Event::Intent => self.open.push_back((line.bytes.end, key)),
            Event::Result => match self.open.iter().rposition(|it| it.1 == key) {
                Some(at) => drop(self.open.remove(at)),
                None => drop(self.found.insert(key, Outcome::of(&entry))),
            },
            Event::Refused | Event::Approved => {}
        }
    }
}

struct HeldEpisode {
    episode: Action,
    /// Where its line ends.
    end: u64,
    /// In Unix seconds.
    time: Option<i64>,
    /// A later entry stands for it.
    is_joined: bool,
}

impl HeldEpisode {
    fn is_within(&self, life: Duration, later: &Self) -> bool {
        let age = later.time.zip(self.time).map(|(now, then)| now - then);
        age.is_some_and(|age| age.unsigned_abs() <= life.as_secs())
    }

    fn has_same_line(&self, other: &Self) -> bool {
        // dockerize asks about the files that it writes, and is refused as a whole.
        fn line(entry: &Entry) -> (&str, &str, &str) {
            let command = entry.part_of.as_ref().unwrap_or(&entry.command);
            (command, &entry.cwd, &entry.host)
        }
        line(&self.episode.entry) == line(&other.episode.entry)
    }

    /// A yes to a request on file, as it is given. Its use is an entry of its own.
    fn awaits_retry(&self) -> bool {
        self.episode.entry.kind == EntryKind::ApprovedForRetry
    }
}

/// Gives out episodes in the order of the entries that stand for them.
pub struct Joiner {
    held: VecDeque<HeldEpisode>,
    late: HashMap<u64, Outcome>,
}

impl Joiner {
    pub fn new(late: LateResults) -> Self {
        Self {
            held: VecDeque::new(),
            late: late.found,
        }
    }

    /// The next episode that no line from `start` on can alter, with where its own line ends.
    pub fn settled(&mut self, start: u64) -> Option<(u64, Action)> {
        let past = || self.held.pop_front_if(|it| !is_in_window(it.end, start));
        let found = std::iter::from_fn(past).find(|it| !it.is_joined);
        found.map(|it| (it.end, it.episode))
    }

    pub fn take_in(&mut self, line: StoredLine) {
        let (upshot, entry) = match line.entry {
            Ok(entry) => (Outcome::of(&entry), entry),
            Err(number) => (Outcome::Unreadable(number), Entry::default()),
        };
        let mut new = HeldEpisode {
            time: time::seconds(&entry.time),
            episode: Action {
                entry,
                outcome: upshot,
            },
            end: line.bytes.end,
            is_joined: false,
        };
        match new.episode.outcome {
            Outcome::Unanswered | Outcome::Declined(_) if self.echoes_a_no(&new) => {
                new.is_joined = true
            }
            Outcome::Declined(_) => self.close_requests(&new),
            Outcome::Approved => self.approve(&new),
            Outcome::Unfinished => {
                self.use_approval(&new);
                if let Some(end) = self.late.remove(&pairing(&new.episode.entry)) {
                    new.episode.outcome = end;
                }
            }
            // Where its intent is missing, a result stands by itself.
            Outcome::Ended { .. } if !self.late.contains_key(&pairing(&new.episode.entry)) => {
                return self.finish(new.episode);
            }
            _ => {}
        }
        self.held.push_back(new);
    }

    fn finish(&mut self, result: Action) {
        let is_its_intent = |it: &&mut Action| {
            it.outcome == Outcome::Unfinished
                && it.entry.id == result.entry.id
                && pairing(&it.entry) == pairing(&result.entry)
        };
        let mut episodes = self.held.iter_mut().rev().map(|it| &mut it.episode);
        if let Some(intent) = episodes.find(is_its_intent) {
            intent.outcome = result.outcome;
        }
    }

    /// A call that waited for its answer, or that was repeated, records a no once more.
    fn echoes_a_no(&self, refusal: &HeldEpisode) -> bool {
        let entry = &refusal.episode.entry;
        let is_echo = entry.answer == Some(LoggedAnswer::EarlierNo);
        let last = || self.held.iter().rfind(|it| it.has_same_line(refusal));
        is_echo
            && last().is_some_and(|it| {
                matches!(it.episode.outcome, Outcome::Declined(_))
                    && it.is_within(APPROVAL_LIFE, refusal)
            })
    }

    fn close_requests(&mut self, answer: &HeldEpisode) {
        for it in &mut self.held {
            it.is_joined |= matches!(it.episode.outcome, Outcome::Unanswered)
                && it.is_within(REQUEST_LIFE, answer)
                && it.has_same_line(answer);
        }
    }

    fn approve(&mut self, yes: &HeldEpisode) {
        let entry = &yes.episode.entry;
        // A yes on the spot answers a new question, so an earlier no to the same line still shows.
        if yes.awaits_retry() || entry.approver == Some(ApproverKind::ApproveCommand) {
            self.close_requests(yes);
        }
        // A retry is known by its plan, and may be spelled otherwise.
        let is_used = |it: &&mut HeldEpisode| {
            let given = &it.episode.entry;
            !it.is_joined
                && it.awaits_retry()
                && it.is_within(APPROVAL_LIFE, yes)
                && (&given.approver, &given.host, &given.targets)
                    == (&entry.approver, &entry.host, &entry.targets)
                && (!given.targets.is_empty() || it.has_same_line(yes))
        };
        if !yes.awaits_retry()
            && let Some(given) = self.held.iter_mut().rfind(is_used)
        {
            given.is_joined = true;
        }
    }

    /// A yes is for a line, and each of its steps has an intent. So one that is used stays a
    /// rival, or the line's next step would take the yes to another line.
    fn use_approval(&mut self, step: &HeldEpisode) {
        let intent = &step.episode.entry;
        if intent.approver == Some(ApproverKind::Policy) {
            return;
        }
        // After `always`, the retry runs on what then stands, and leaves the yes itself unused.
        let is_retried = |it: &&mut HeldEpisode| {
            it.awaits_retry() && it.is_within(APPROVAL_LIFE, step) && it.has_same_line(step)
        };
        if intent.approver == Some(ApproverKind::EarlierApproval) {
            if let Some(given) = self.held.iter_mut().rfind(is_retried) {
                given.is_joined = true;
            }
            return;
        }
        let rivals = self.held.iter_mut().rev().filter(|it| {
            let yes = &it.episode.entry;
            matches!(it.episode.outcome, Outcome::Approved)
                && !it.awaits_retry()
                && (&yes.approver, &yes.host) == (&intent.approver, &intent.host)
        });
        let ranked = rivals.take(RIVALS).filter_map(|it| {
            Some((
                (likeness(&it.episode.entry, intent)?, !it.is_joined, it.end),
                it,
            ))
        });
        if let Some((_, yes)) = ranked.max_by_key(|it| it.0) {
            yes.is_joined = true;
        }
    }
}

/// Greater for the yes that a step more likely came from. `None` if it cannot have.
fn likeness(yes: &Entry, intent: &Entry) -> Option<(bool, usize, bool, bool)> {
    let shares_target = (intent.targets.first()).is_some_and(|it| yes.targets.contains(it));
    // The step's words are quoted afresh, with each $(…) filled in.
    let words = intent.command.split(' ').take(64);
    let shared = words
        .filter(|word| yes.command.contains(word.trim_matches('\'')))
        .count();
    let (is_whole, is_here) = (yes.command == intent.command, yes.cwd == intent.cwd);
    // Any two lines share the word `docker`.
    (shares_target || is_whole || shared > 1).then_some((shares_target, shared, is_whole, is_here))
}
