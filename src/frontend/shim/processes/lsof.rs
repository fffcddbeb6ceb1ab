//! Reads `lsof -F`: a line for each field, whose first letter says which it is.

use std::collections::BTreeMap;

use super::{Process, StreamId, names_terminal};

/// Number, access, type, kernel address, device, inode and name.
pub const FIELDS: &str = "-FfatdDin";

#[derive(Clone, Copy, Debug)]
pub struct OpenStream {
    pub number: u32,
    pub id: StreamId,
    /// macOS does not say which end of a pipe this is.
    pub may_read: bool,
    pub is_terminal: bool,
}

pub fn parse(listing: &str) -> BTreeMap<Process, Vec<OpenStream>> {
    let process = |text: &str| {
        let mut parts = text.split("\nf");
        let process = Process(parts.next()?.lines().next()?.parse().ok()?);
        Some((process, parts.filter_map(open_stream).collect()))
    };
    let listing = format!("\n{listing}");
    listing.split("\np").filter_map(process).collect()
}

fn open_stream(text: &str) -> Option<OpenStream> {
    let field = |letter: char| text.lines().skip(1).find_map(|it| it.strip_prefix(letter));
    let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let (name, address) = (field('n').unwrap_or_default(), field('d').and_then(hex));
    let (major, minor) = match field('i').and_then(|it| it.parse().ok()) {
        // On macOS each end of a pipe has an address, and is named after the other's.
        _ if field('t') == Some("PIPE") => {
            let peer = name.strip_prefix("->").and_then(hex).unwrap_or(0);
            (address?.min(peer), address?.max(peer))
        }
        Some(inode) => (field('D').and_then(hex).unwrap_or(0), inode),
        None => (0, address?),
    };
    Some(OpenStream {
        number: text.lines().next()?.parse().ok()?,
        id: StreamId(major, minor, None),
        may_read: field('a') != Some("w"),
        is_terminal: names_terminal(name),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_the_form_of_macos_only_the_two_ends_of_a_pipe_are_one_stream() {
        let listing = "p7 fcwd tDIR D0x100000f i2 n/ f1 tPIPE d0xe1 n->0x85 f2 au tunix d0x31 n->0x32 \
            f3 tPIPE d0xe2 n->0x86 \
            p8 f0 tPIPE d0x85 n->0xe1 f1 au tCHR D0x9a i707 n/dev/ttys003 f2 au tunix d0x31 n->0x32 \
            f3 au tunix d0x32 n->0x31 f4 tKQUEUE ncount=0 pbroken f0";
        let found = parse(&listing.replace(' ', "\n"));
        let (writer, reader) = (&found[&Process(7)], &found[&Process(8)]);
        assert_eq!((found.len(), writer.len(), reader.len()), (2, 3, 4));
        assert_eq!((writer[0].id, writer[1].id), (reader[0].id, reader[2].id));
        assert!(writer[2].id != reader[0].id && writer[1].id != reader[3].id);
        assert!(reader[0].may_read && reader[1].is_terminal && !reader[2].is_terminal);
    }
}
