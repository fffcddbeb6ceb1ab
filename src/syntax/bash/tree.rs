//! The syntax tree of a bash script, with guards against the faults of the grammar's scanner, which is C code.

use tree_sitter::{Parser, Tree};

/// The parser gets its text in pieces of this size, so that its work can be counted.
const PIECE_BYTES: usize = 256;
/// The scanner reads some texts again for each token, such as a long line of a here-document.
/// It may read a text this many times, and [`SPARE_BYTES`] more.
const MAX_READINGS: usize = 8;
const SPARE_BYTES: usize = 8 << 20;

/// `None` if the text takes too much work. A text with a syntax error still has a tree.
pub fn parse_tree(text: &str) -> Option<Tree> {
    let text = for_the_scanner(text);
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let allowed = text.len() * MAX_READINGS + SPARE_BYTES;
    let mut read = 0;
    let mut piece_at = |offset: usize, _| {
        if read > allowed {
            return "";
        }
        let rest = text.get(offset..).unwrap_or_default();
        // The parser crashes if the text ends while it looks for the rest of a character.
        let piece = rest
            .get(..rest.floor_char_boundary(PIECE_BYTES))
            .unwrap_or(rest);
        read += piece.len();
        piece
    };
    let tree = parser.parse_with_options(&mut piece_at, None, None);
    tree.filter(|_| read <= allowed)
}

/// Puts slashes, which are plain parts of a word, in place of what the scanner gets wrong. All offsets stay.
fn for_the_scanner(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    let mut is_in_range = false;
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or('\n');
        match character {
            '\\' if next == '\\' => {
                characters.next();
                plain.push_str("\\\\");
            }
            // It would take an escaped blank for the end of a word.
            '\\' if next == ' ' || next == '\t' => {
                characters.next();
                plain.push_str("//");
            }
            // It would join a line such as `\rm a` to the line before.
            '\\' if next.is_ascii_alphanumeric() && plain.ends_with('\n') => plain.push('/'),
            // Where `{1..3}` could go on, it passes any character to C's `isdigit`, which may crash on a wide one.
            wide if is_in_range && !wide.is_ascii() => plain.push_str(&"/".repeat(wide.len_utf8())),
            other => plain.push(other),
        }
        is_in_range = character == '{' || is_in_range && matches!(character, '0'..='9' | '.');
    }
    plain
}
