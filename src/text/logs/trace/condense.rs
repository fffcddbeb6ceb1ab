//! Chooses what to keep of a long stack trace: its causes, and the frames that best locate the fault.

use std::ops::Range;

use super::{Part, Role, Trace};
use crate::base::plural;
use crate::text::logs::MAX_CAUSE_BYTES;
use crate::text::logs::example::Example;
use crate::text::logs::hash::{Word, hash_word, mix, to_word};
use crate::text::logs::text::push_clipped;

/// A trace is rendered with tighter limits until it fits in this.
const MAX_RENDERED_BYTES: usize = 2000;

/// How much of a trace to keep.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The number of frames for the root cause. The outermost exception gets half as many.
    frames: usize,
    /// The number of causes and notes.
    messages: usize,
    frame_bytes: usize,
    message_bytes: usize,
}

#[rustfmt::skip]
impl Limits {
    /// For a trace that is still being read.
    pub const STORED: Self =
        Self { frames: 12, messages: 24, frame_bytes: 600, message_bytes: MAX_CAUSE_BYTES };
    /// For a trace in the digest, in the order in which they are tried.
    const RENDERED: [Self; 3] = [
        Self { frames: 5, messages: 12, frame_bytes: 600, message_bytes: 600 },
        Self { frames: 3, messages: 6, frame_bytes: 300, message_bytes: 300 },
        Self { frames: 1, messages: 4, frame_bytes: 240, message_bytes: 240 },
    ];
    /// For [`Trace::stack_hash`], which cuts no text.
    const HASHED: Self = Self { frames: 2, messages: 4, frame_bytes: 0, message_bytes: 0 };
}

impl Limits {
    pub fn line_bytes(self, role: Role) -> usize {
        match role {
            Role::Cause | Role::Note => self.message_bytes,
            Role::Frame | Role::FrameDetail | Role::Gap => self.frame_bytes,
        }
    }
}

impl Trace {
    /// Returns a hash of the names in the most relevant frames. It tells apart equal messages that
    /// come from different code.
    pub fn stack_hash(&self) -> Word {
        let parts = self.parts.iter().zip(self.kept_flags(Limits::HASHED));
        let names = parts
            .filter(|(part, is_kept)| *is_kept && part.is_frame())
            .flat_map(|(part, _)| part.text.split(|c: char| !c.is_ascii_alphanumeric()))
            .filter(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let mut hash = 0;
        for name in names {
            hash = mix(hash, u64::from(hash_word(name.as_bytes())));
        }
        to_word(hash)
    }

    /// Returns the entry's first line and this trace, in the most detailed form that is short enough
    /// for the digest, or else in the shortest form.
    pub fn render(&self, first_line: &Example) -> String {
        let mut text = String::new();
        for limits in Limits::RENDERED {
            text.clear();
            push_clipped(
                &mut text,
                &first_line.text,
                first_line.full_len,
                limits.message_bytes,
            );
            for part in self.condensed(limits) {
                push_part(&mut text, &part, limits);
            }
            if text.len() <= MAX_RENDERED_BYTES {
                break;
            }
        }
        text
    }

    /// Returns the parts to keep, with one gap for each run of dropped parts.
    pub(super) fn condensed(&self, limits: Limits) -> Vec<Part> {
        let mut condensed: Vec<Part> = Vec::new();
        for (part, is_kept) in self.parts.iter().zip(self.kept_flags(limits)) {
            if is_kept {
                condensed.push(part.clone());
            } else if let Some(last) = condensed.last_mut()
                && last.role == Role::Gap
            {
                last.lines += part.lines;
            } else {
                condensed.push(Part {
                    role: Role::Gap,
                    text: String::new(),
                    full_len: 0,
                    lines: part.lines,
                });
            }
        }
        condensed
    }

    /// Returns for each part whether it is kept.
    fn kept_flags(&self, limits: Limits) -> Vec<bool> {
        let mut kept = self.best_messages(limits.messages);
        let mut stacks = self.stacks_from_root().into_iter();
        if let Some(root) = stacks.next() {
            kept.extend(self.best_frames(root, limits.frames));
        }
        if let Some(outermost) = stacks.next_back() {
            kept.extend(self.best_frames(outermost, limits.frames / 2));
        }
        (0..self.parts.len())
            .map(|index| kept.contains(&index))
            .collect()
    }

    /// Returns the indices of up to `count` causes and notes. Causes are preferred.
    fn best_messages(&self, count: usize) -> Vec<usize> {
        let all_parts = 0..self.parts.len();
        let mut causes = self.indices_with_role(all_parts.clone(), Role::Cause);
        let notes = self.indices_with_role(all_parts, Role::Note);
        // The root cause comes first in Python and last elsewhere, so both ends are kept.
        let first_cause = causes.next().into_iter();
        first_cause
            .chain(causes.rev())
            .chain(notes)
            .take(count)
            .collect()
    }

    /// Returns the index range of each stack that has frames, from the root cause outwards.
    fn stacks_from_root(&self) -> Vec<Range<usize>> {
        let mut stacks = Vec::new();
        let mut start = 0;
        for stack in self.parts.split(Part::is_cause) {
            let end = start + stack.len();
            if stack.iter().any(Part::is_frame) {
                stacks.push(start..end);
            }
            // Skip the cause between two stacks.
            start = end + 1;
        }
        if !self.is_python {
            stacks.reverse();
        }
        stacks
    }

    /// Returns the indices of up to `count` frames of a stack. In order of preference, these are the
    /// application's innermost frame, the innermost of all, the application's others, and the rest.
    fn best_frames(&self, stack: Range<usize>, count: usize) -> Vec<usize> {
        let mut innermost_first: Vec<usize> = self.indices_with_role(stack, Role::Frame).collect();
        if self.is_python {
            innermost_first.reverse();
        }
        let mut in_application = innermost_first.iter().filter(|index| {
            self.parts
                .get(**index)
                .is_some_and(Part::is_application_frame)
        });
        let by_preference = in_application
            .next()
            .into_iter()
            .chain(innermost_first.first())
            .chain(in_application)
            .chain(&innermost_first);

        let mut best = Vec::new();
        for index in by_preference {
            if best.len() < count && !best.contains(index) {
                best.push(*index);
            }
            if best.len() == count {
                break;
            }
        }
        best
    }

    fn indices_with_role(
        &self,
        indices: Range<usize>,
        role: Role,
    ) -> impl DoubleEndedIterator<Item = usize> {
        indices.filter(move |index| self.parts.get(*index).is_some_and(|part| part.role == role))
    }
}

/// Appends the lines of a part, each after a newline.
fn push_part(out: &mut String, part: &Part, limits: Limits) {
    if part.role == Role::Gap {
        out.push_str(&format!("\n  [{} cut]", plural(part.lines, "line")));
        return;
    }
    for (index, line) in part.text.lines().enumerate() {
        // Only the first line's original length is known.
        let full_len = if index == 0 {
            part.full_len
        } else {
            line.len()
        };
        out.push('\n');
        push_clipped(out, line, full_len, limits.line_bytes(part.role));
    }
}
