//! Decodes UTF-8 from a stream whose chunks may end in the middle of a character.

use super::bytes::{skip_bytes, split_at_most};

#[derive(Clone, Debug, Default)]
pub struct Utf8Decoder {
    /// The first bytes of a character that the last chunk cut off.
    incomplete: Vec<u8>,
}

impl Utf8Decoder {
    /// Calls `on_text` with each run of valid text, and with `None` for each invalid sequence.
    pub fn decode(&mut self, chunk: &[u8], mut on_text: impl FnMut(Option<&str>)) {
        let mut joined = std::mem::take(&mut self.incomplete);
        let mut rest = chunk;
        if !joined.is_empty() {
            joined.extend_from_slice(chunk);
            rest = &joined;
        }
        while !rest.is_empty() {
            let error = match str::from_utf8(rest) {
                Ok(valid) => {
                    on_text(Some(valid));
                    return;
                }
                Err(error) => error,
            };
            let (valid, invalid) = split_at_most(rest, error.valid_up_to());
            on_text(Some(str::from_utf8(valid).unwrap_or_default()));
            let Some(invalid_length) = error.error_len() else {
                // The next chunk may complete the character.
                self.incomplete.extend_from_slice(invalid);
                return;
            };
            on_text(None);
            rest = skip_bytes(invalid, invalid_length);
        }
    }

    /// Whether the input so far ends in an incomplete character.
    pub fn is_mid_character(&self) -> bool {
        !self.incomplete.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_between_chunks_is_joined_and_a_broken_one_is_reported() {
        let mut decoder = Utf8Decoder::default();
        let mut decoded = String::new();
        for chunk in [&b"a\xe2"[..], b"\x9c", b"\x93\xe2\n\xc3"] {
            decoder.decode(chunk, |text| decoded.push_str(text.unwrap_or("?")));
        }
        assert_eq!(decoded, "a\u{2713}?\n");
        assert!(decoder.is_mid_character());
    }
}
