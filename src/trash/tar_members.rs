//! Reads and writes the members of a tar archive under their exact names.
//!
//! The `tar` crate cannot do this: it normalizes link targets, cannot write a long name that is not
//! UTF-8, and misreads a long name that contains a newline.
//!
//! What does not fit into a member's header is stored in *extensions*, which are PAX or GNU
//! pseudo-members in front of it. Here, both kinds are read into PAX-style key-value records.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

const BLOCK_BYTES: u64 = 512;
const MAX_EXTENSION_BYTES: u64 = 1 << 20;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A file, directory or link in a tar archive, without its content.
pub struct TarMember {
    /// Has the real size and owner, but no name.
    pub header: Header,
    pub path: PathBuf,
    /// What a link points to. Empty for other members.
    pub target: PathBuf,
    /// Extended attributes, and anything else that does not fit into the header.
    records: Vec<PaxRecord>,
}

struct PaxRecord {
    key: String,
    value: Vec<u8>,
}

impl PaxRecord {
    fn new(key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
        }
    }
}

impl TarMember {
    pub fn new(header: Header, path: &Path) -> Self {
        Self {
            header,
            path: path.into(),
            target: PathBuf::new(),
            records: Vec::new(),
        }
    }

    /// Sets the modification time with full precision. The header alone holds only seconds.
    pub fn set_modified(&mut self, unix_nanos: u64) {
        let seconds = unix_nanos / NANOS_PER_SECOND;
        let exact = format!("{seconds}.{:09}", unix_nanos % NANOS_PER_SECOND);
        self.header.set_mtime(seconds);
        self.records.push(PaxRecord::new("mtime", exact));
    }

    /// Appends the member to an archive, after any extensions that it needs.
    pub fn append_to(
        mut self,
        tar: &mut Builder<impl Write>,
        content: impl Read,
    ) -> io::Result<()> {
        let records = self.records.iter();
        tar.append_pax_extensions(records.map(|record| (&*record.key, &*record.value)))?;

        let old = self.header.as_old_mut();
        write_name(tar, &mut old.name, &self.path, EntryType::GNULongName)?;
        write_name(tar, &mut old.linkname, &self.target, EntryType::GNULongLink)?;

        self.header.set_cksum();
        tar.append(&self.header, content)
    }

    /// Combines a header with the records of the extensions in front of it, which take precedence.
    fn from_header(raw: &Header, mut records: Vec<PaxRecord>) -> io::Result<Self> {
        let value = |key: &str| {
            let record = records.iter().find(|record| record.key == key)?;
            Some(record.value.as_slice())
        };
        let number = |key| str::from_utf8(value(key)?).ok()?.parse().ok();

        let mut header = Header::new_gnu();
        header.set_entry_type(raw.entry_type());
        header.set_mode(raw.mode()?);
        header.set_uid(number("uid").unwrap_or(raw.uid()?));
        header.set_gid(number("gid").unwrap_or(raw.gid()?));
        header.set_mtime(number("mtime").unwrap_or(raw.mtime()?));
        header.set_size(number("size").unwrap_or(raw.entry_size()?));
        header.set_device_major(raw.device_major().ok().flatten().unwrap_or(0))?;
        header.set_device_minor(raw.device_minor().ok().flatten().unwrap_or(0))?;

        let short_path = raw.path_bytes();
        let short_target = raw.link_name_bytes().unwrap_or_default();
        let path = OsStr::from_bytes(value("path").unwrap_or(&short_path)).into();
        let target = OsStr::from_bytes(value("linkpath").unwrap_or(&short_target)).into();

        records.retain(|record| record.key.starts_with("SCHILY.xattr."));
        Ok(Self {
            header,
            path,
            target,
            records,
        })
    }
}

/// Copies a name into a header field. If it does not fit, also appends an extension that holds it.
fn write_name(
    tar: &mut Builder<impl Write>,
    field: &mut [u8],
    name: &Path,
    extension_type: EntryType,
) -> io::Result<()> {
    let name = name.as_os_str().as_bytes();
    for (slot, byte) in field.iter_mut().zip(name) {
        *slot = *byte;
    }

    if name.len() > field.len() {
        let mut extension = Header::new_gnu();
        extension.set_entry_type(extension_type);
        extension.set_size(name.len() as u64 + 1);
        let nul_terminated = name.chain(&[0][..]);
        tar.append_data(&mut extension, "@LongLink", nul_terminated)?;
    }
    Ok(())
}

/// Calls `visit` with each member of an archive and its content, which it need not read.
///
/// Fails if the archive ends before its end-of-archive marker.
pub fn each_member(
    mut tar: impl Read,
    mut visit: impl FnMut(TarMember, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut block = [0; BLOCK_BYTES as usize];
    let mut records = Vec::new();
    loop {
        read_block(&mut tar, &mut block)?;
        if block.iter().all(|byte| *byte == 0) {
            // A decompressor checks its last checksum only when it is read to the end.
            io::copy(&mut tar, &mut io::sink())?;
            return Ok(());
        }

        let header = Header::from_byte_slice(&block);
        let mut size = header.entry_size()?;
        let unread = if is_extension(header.entry_type()) {
            let mut content = (&mut tar).take(size);
            read_extension(header.entry_type(), &mut content, &mut records)?;
            content.limit()
        } else {
            let member = TarMember::from_header(header, std::mem::take(&mut records))?;
            size = member.header.entry_size()?;
            let mut content = (&mut tar).take(size);
            visit(member, &mut content)?;
            content.limit()
        };

        // Content is padded to whole blocks.
        let padding = size.wrapping_neg() % BLOCK_BYTES;
        let mut rest = (&mut tar).take(unread.saturating_add(padding));
        io::copy(&mut rest, &mut io::sink())?;
    }
}

fn read_block(tar: &mut impl Read, block: &mut [u8]) -> io::Result<()> {
    tar.read_exact(block).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the backup is truncated"),
        _ => error,
    })
}

fn is_extension(entry_type: EntryType) -> bool {
    matches!(
        entry_type,
        EntryType::XHeader | EntryType::GNULongName | EntryType::GNULongLink
    )
}

/// Adds what an extension holds to `records`. PAX records are read up to the first malformed one.
fn read_extension(
    entry_type: EntryType,
    content: impl Read,
    records: &mut Vec<PaxRecord>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    content.take(MAX_EXTENSION_BYTES).read_to_end(&mut bytes)?;

    let long_name = bytes.strip_suffix(&[0]).unwrap_or(&bytes);
    match entry_type {
        EntryType::GNULongName => records.push(PaxRecord::new("path", long_name)),
        EntryType::GNULongLink => records.push(PaxRecord::new("linkpath", long_name)),
        _ => {
            let mut unparsed = bytes.as_slice();
            while let Some((record, rest)) = parse_pax_record(unparsed) {
                records.push(record);
                unparsed = rest;
            }
        }
    }
    Ok(())
}

/// Parses `LENGTH KEY=VALUE\n`, where the length counts all of that. Also returns what follows.
fn parse_pax_record(bytes: &[u8]) -> Option<(PaxRecord, &[u8])> {
    let space = bytes.iter().position(|byte| *byte == b' ')?;
    let length = str::from_utf8(&bytes[..space]).ok()?.parse().ok()?;
    let (line, rest) = bytes.split_at_checked(length)?;

    let pair = line.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = pair.iter().position(|byte| *byte == b'=')?;
    let key = String::from_utf8_lossy(&pair[..equals]);
    let value = pair.get(equals + 1..)?;
    Some((PaxRecord::new(key, value), rest))
}
