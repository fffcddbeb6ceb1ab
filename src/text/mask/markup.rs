//! The text of an element of XML that is named for a secret.

use std::ops::Range;

use super::ascii;
use super::ascii::before;
use super::assignment::Site;
use super::look::Look;

impl Site<'_> {
    /// `<Password` or `<wsse:Password`.
    pub fn opens_element(&self) -> bool {
        let start = ascii::run_start(self.line, self.key.start, |byte| {
            byte == b':' || byte.is_ascii_lowercase()
        });
        before(self.line, start) == b'<'
    }

    pub fn after_attributes(&self, start: usize) -> Option<Range<usize>> {
        let rest = ascii::upto(ascii::from(self.line, start), 256);
        self.inside_element(start + memchr::memchr(b'>', rest)? + 1)
    }

    pub fn inside_element(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        // An element of HTML.
        if self.name == b"code" {
            return None;
        }
        if ascii::from(line, start).starts_with(b"<![CDATA[") {
            let start = start + "<![CDATA[".len();
            return self.covered(
                start..ascii::run_end(line, start, |b| b != b']'),
                Look::Setting,
            );
        }
        let end = ascii::run_end(line, start, |b| b != b'<' && b != b'>');
        let lead = ascii::upto(line, self.key.start);
        let is_named = lead.ends_with(b"name=\"") || lead.ends_with(b"key=\"");
        let is_element = (matches!(lead, [.., b'<' | b':']) || is_named)
            && ascii::from(line, end).starts_with(b"</");
        is_element.then(|| self.covered(start..end, Look::Setting))?
    }
}
