//! Reads the text of an XML element that is named after a secret.

use std::ops::Range;

use super::Assignment;
use crate::text::mask::ascii;
use crate::text::mask::value_class::ValueClass;

/// How far the end of an opening tag is searched for.
const MAX_ATTRIBUTES_LEN: usize = 256;

const CDATA_START: &[u8] = b"<![CDATA[";

impl Assignment<'_> {
    /// Whether the key is the name in `<Password` or `<wsse:Password`.
    pub(super) fn is_element_name(&self) -> bool {
        let is_in_namespace = |byte: u8| byte == b':' || byte.is_ascii_lowercase();
        ascii::trim_end(self.text_before_key(), is_in_namespace).ends_with(b"<")
    }

    /// Reads the text in `<Password Type="…">text</Password>`.
    pub(super) fn element_text_after_attributes(&self) -> Option<Range<usize>> {
        let attributes = ascii::slice_to(
            ascii::slice_from(self.line, self.operator),
            MAX_ATTRIBUTES_LEN,
        );
        let tag_end = self.operator + memchr::memchr(b'>', attributes)?;
        self.element_text(tag_end + 1)
    }

    /// Reads the element's text, which begins at `start`.
    pub(super) fn element_text(&self, start: usize) -> Option<Range<usize>> {
        let line = self.line;
        // `<code>` is an HTML element.
        if self.name == b"code" {
            return None;
        }
        if ascii::slice_from(line, start).starts_with(CDATA_START) {
            let start = start + CDATA_START.len();
            let end = ascii::run_end(line, start, |byte| byte != b']');
            return self.if_secret(start..end, ValueClass::Setting);
        }
        let end = ascii::run_end(line, start, |byte| byte != b'<' && byte != b'>');
        let key_names_element =
            ascii::ends_with_any(self.text_before_key(), &["<", ":", "name=\"", "key=\""]);
        if !key_names_element || !ascii::slice_from(line, end).starts_with(b"</") {
            return None;
        }
        self.if_secret(start..end, ValueClass::Setting)
    }
}
