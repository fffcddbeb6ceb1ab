//! Parses the output of `lsof -F`.
//!
//! That has a line for each field, whose first letter says which field it is. A `p` line starts a
//! process, and an `f` line starts one of its descriptors.

use std::collections::BTreeMap;

use super::{Process, StreamId, is_terminal_path};

/// Asks for the descriptor (`f`), access mode (`a`), type (`t`), kernel address (`d`), device (`D`),
/// inode (`i`) and name (`n`).
pub const FIELDS_OPTION: &str = "-FfatdDin";

#[derive(Clone, Copy, Debug)]
pub struct OpenStream {
    pub fd: u32,
    pub id: StreamId,
    /// True for both ends of a pipe on macOS, which does not say which end this is.
    pub may_read: bool,
    pub is_terminal: bool,
}

/// The numbered descriptors of each process. Entries that cannot be parsed are left out.
pub fn parse(listing: &str) -> BTreeMap<Process, Vec<OpenStream>> {
    let listing = format!("\n{listing}");
    listing.split("\np").filter_map(parse_process).collect()
}

/// `entry` starts after the `p`.
fn parse_process(entry: &str) -> Option<(Process, Vec<OpenStream>)> {
    let mut parts = entry.split("\nf");
    let pid = parts.next()?.lines().next()?.parse().ok()?;
    let streams = parts.filter_map(parse_descriptor).collect();
    Some((Process::new(pid), streams))
}

/// `entry` starts after the `f`.
fn parse_descriptor(entry: &str) -> Option<OpenStream> {
    let field = |letter: char| {
        entry
            .lines()
            .skip(1)
            .find_map(|line| line.strip_prefix(letter))
    };
    let name = field('n').unwrap_or_default();
    let address = field('d').and_then(parse_hex);
    let inode = field('i').and_then(|inode| inode.parse().ok());

    let id = if field('t') == Some("PIPE") {
        // On macOS each end of a pipe has an address, and its name is `->` and the other end's address.
        let address = address?;
        let peer = name.strip_prefix("->").and_then(parse_hex).unwrap_or(0);
        StreamId(address.min(peer), address.max(peer), None)
    } else if let Some(inode) = inode {
        let device = field('D').and_then(parse_hex).unwrap_or(0);
        StreamId(device, inode, None)
    } else {
        StreamId(0, address?, None)
    };
    Some(OpenStream {
        fd: entry.lines().next()?.parse().ok()?,
        id,
        may_read: field('a') != Some("w"),
        is_terminal: is_terminal_path(name),
    })
}

fn parse_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_macos_the_two_ends_of_a_pipe_share_an_id_but_those_of_a_socket_do_not() {
        let listing = "p7 fcwd tDIR D0x100000f i2 n/ f1 tPIPE d0xe1 n->0x85 f2 au tunix d0x31 n->0x32 \
            f3 tPIPE d0xe2 n->0x86 \
            p8 f0 tPIPE d0x85 n->0xe1 f1 au tCHR D0x9a i707 n/dev/ttys003 f2 au tunix d0x31 n->0x32 \
            f3 au tunix d0x32 n->0x31 f4 tKQUEUE ncount=0 pbroken f0";
        let processes = parse(&listing.replace(' ', "\n"));
        let writer = &processes[&Process::new(7)];
        let reader = &processes[&Process::new(8)];
        assert_eq!(processes.len(), 2);
        assert_eq!(writer.len(), 3);
        assert_eq!(reader.len(), 4);

        // The two ends of one pipe, and then the same end of one socket.
        assert_eq!(writer[0].id, reader[0].id);
        assert_eq!(writer[1].id, reader[2].id);
        // Two pipes, and then the two ends of one socket.
        assert_ne!(writer[2].id, reader[0].id);
        assert_ne!(writer[1].id, reader[3].id);

        assert!(reader[0].may_read);
        assert!(reader[1].is_terminal);
        assert!(!reader[2].is_terminal);
    }
}
