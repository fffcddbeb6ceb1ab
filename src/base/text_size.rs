//! The size of some text in bytes and lines, as a measurement or as a limit.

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

    /// Returns whether `other` fits in this size, in both bytes and lines.
    pub fn fits(self, other: Self) -> bool {
        other.bytes <= self.bytes && other.lines <= self.lines
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            lines: self.lines + other.lines,
        }
    }

    /// Subtracts `used`, stopping at zero.
    pub fn minus(self, used: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(used.bytes),
            lines: self.lines.saturating_sub(used.lines),
        }
    }

    /// Returns one of this many equal parts. With no parts, it returns the whole size.
    pub fn divided_by(self, parts: usize) -> Self {
        Self {
            bytes: self.bytes / parts.max(1),
            lines: self.lines / parts.max(1),
        }
    }

    /// Returns this percentage of the size, rounded down.
    pub fn percent(self, percent: usize) -> Self {
        Self {
            bytes: self.bytes.saturating_mul(percent) / 100,
            lines: self.lines.saturating_mul(percent) / 100,
        }
    }
}
