//! Helpers for lines and fields as byte slices. None of them panics on a short input.

/// Splits after `length` bytes, or at the end if there are fewer.
pub fn split_at_most(bytes: &[u8], length: usize) -> (&[u8], &[u8]) {
    bytes.split_at_checked(length).unwrap_or((bytes, &[]))
}

/// Drops the first `count` bytes, or all of them if there are fewer.
pub fn skip_bytes(bytes: &[u8], count: usize) -> &[u8] {
    bytes.get(count..).unwrap_or_default()
}

/// Splits before the first byte that `accept` rejects.
pub fn split_while(bytes: &[u8], accept: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let length = bytes.iter().take_while(|&&byte| accept(byte)).count();
    split_at_most(bytes, length)
}

pub fn skip_while(bytes: &[u8], accept: impl Fn(u8) -> bool) -> &[u8] {
    let (_, rest) = split_while(bytes, accept);
    rest
}

pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Drops the first `count` fields. As in `sort` and `uniq`, a field includes the blanks before it.
pub fn skip_fields(mut line: &[u8], count: usize) -> &[u8] {
    // A line has no more fields than bytes, so a huge count need not be counted through.
    for _ in 0..count.min(line.len()) {
        line = skip_while(line, is_blank);
        line = skip_while(line, |byte| !is_blank(byte));
    }
    line
}

pub fn count_newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

pub fn without_newline(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").unwrap_or(line)
}

/// Appends `text` and a newline.
pub fn push_line(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
    out.push(b'\n');
}
