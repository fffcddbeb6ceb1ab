//! Folds similar kinds into groups.
//!
//! Kinds with the same message are grouped first. Then groups are merged if their messages differ
//! in a few words only, and if there are enough of them to show that those words are a variable.
//! After that, unusual kinds are split off again, so that a frequent message does not hide them.

use std::cmp::Reverse;

use super::group::{Group, partition_by_key};
use super::hash::Word;
use super::kinds::Kind;
use super::outliers::split_off_outliers;
use super::rarity::WordCounts;
use super::vocabulary::Severity;

/// Up to this many similar wordings are different messages. More are one message with a variable.
const MAX_DISTINCT_WORDINGS: usize = 3;
/// The same limit for errors, where folding two into one does more harm.
const MAX_DISTINCT_ERROR_WORDINGS: usize = 8;
/// The same limit for wordings that are only half the same, which is weaker evidence of a variable.
const MAX_DISTINCT_HALF_SAME_WORDINGS: usize = 15;

pub fn fold_kinds<'a>(kinds: Vec<&'a Kind>, words: &WordCounts) -> Vec<Group<'a>> {
    let by_message = partition_by_key(kinds, |kind| kind.shape.message_key());
    let groups = by_message.filter_map(Group::new).collect();
    let groups = merge_similar(groups, MAX_DISTINCT_WORDINGS, is_mostly_same);
    let groups = merge_similar(groups, MAX_DISTINCT_HALF_SAME_WORDINGS, is_half_same);
    let groups = groups
        .into_iter()
        .flat_map(split_by_possible_status)
        .filter_map(Group::new)
        .flat_map(|group| split_off_outliers(group, words))
        .filter_map(Group::new);
    merge_routine_requests(groups.collect(), words)
}

/// Returns whether three quarters of the words are the same, or all but one.
fn is_mostly_same(same_words: usize, all_words: usize) -> bool {
    same_words * 4 >= all_words * 3 || (same_words > 0 && same_words + 1 == all_words)
}

fn is_half_same(same_words: usize, all_words: usize) -> bool {
    same_words * 2 >= all_words
}

/// Merges each cluster of similar groups that has more than `max_distinct` members.
fn merge_similar(
    mut groups: Vec<Group<'_>>,
    max_distinct: usize,
    is_similar: fn(usize, usize) -> bool,
) -> Vec<Group<'_>> {
    groups.sort_by_key(|group| Reverse(group.count));
    let class_and_length = |group: &Group| (group.class(), group.shape().message_words.len());
    let mut merged = Vec::new();
    for comparable in partition_by_key(groups, class_and_length) {
        for Cluster { members, .. } in find_clusters(comparable, is_similar) {
            let max_members = if members.iter().any(Group::is_error) {
                max_distinct.max(MAX_DISTINCT_ERROR_WORDINGS)
            } else {
                max_distinct
            };
            if members.len() > max_members {
                merged.extend(Group::merge(members));
            } else {
                merged.extend(members);
            }
        }
    }
    merged
}

/// Groups whose messages are similar to that of the first one.
struct Cluster<'a> {
    first_message: &'a [Word],
    members: Vec<Group<'a>>,
}

/// Clusters groups whose messages have equal lengths. Words are compared position by position.
fn find_clusters(groups: Vec<Group<'_>>, is_similar: fn(usize, usize) -> bool) -> Vec<Cluster<'_>> {
    let mut clusters: Vec<Cluster> = Vec::new();
    for group in groups {
        let message = group.shape().message_words.as_slice();
        let similar = clusters.iter_mut().find(|cluster| {
            let pairs = cluster.first_message.iter().zip(message);
            let same_words = pairs.filter(|(left, right)| left == right).count();
            is_similar(same_words, message.len())
        });
        match similar {
            Some(cluster) => cluster.members.push(group),
            None => clusters.push(Cluster {
                first_message: message,
                members: vec![group],
            }),
        }
    }
    clusters
}

/// A bare number that is mostly 2xx is an HTTP status. If the group has one, this splits off the
/// kinds of each 4xx and 5xx status.
fn split_by_possible_status(group: Group<'_>) -> impl Iterator<Item = Vec<&Kind>> {
    let successes: usize = group
        .kinds
        .iter()
        .filter(|kind| matches!(kind.shape.possible_status, Some(200..300)))
        .map(|kind| kind.count)
        .sum();
    let is_status = successes * 2 > group.count;
    partition_by_key(group.kinds, move |kind| match kind.shape.possible_status {
        Some(status @ 400..) if is_status => Some(status),
        _ => None,
    })
}

/// Merges the frequent, successful requests of each source. They need one example, not one for
/// each status.
fn merge_routine_requests<'a>(groups: Vec<Group<'a>>, words: &WordCounts) -> Vec<Group<'a>> {
    let (routine, mut others): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| {
        let class = group.class();
        class.is_request
            && class.severity == Severity::Plain
            && class.status.is_none_or(|status| status < 400)
            && group.count > words.max_rare_count(class.source)
    });
    let by_source = partition_by_key(routine, |group| group.class().source);
    others.extend(by_source.filter_map(Group::merge));
    others
}
