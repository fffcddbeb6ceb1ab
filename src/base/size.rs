//! An amount of text: what an answer takes, or what it may take.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TextSize {
    pub bytes: usize,
    pub lines: usize,
}

impl TextSize {
    pub fn of(text: &str) -> Self {
        Self {
            bytes: text.len(),
            lines: text.lines().count(),
        }
    }

    pub fn holds(self, need: Self) -> bool {
        need.bytes <= self.bytes && need.lines <= self.lines
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            lines: self.lines + other.lines,
        }
    }

    pub fn less(self, used: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(used.bytes),
            lines: self.lines.saturating_sub(used.lines),
        }
    }

    pub fn share(self, among: usize) -> Self {
        Self {
            bytes: self.bytes / among.max(1),
            lines: self.lines / among.max(1),
        }
    }

    pub fn percent(self, percent: usize) -> Self {
        Self {
            bytes: self.bytes.saturating_mul(percent) / 100,
            lines: self.lines.saturating_mul(percent) / 100,
        }
    }
}
