//! Reads and writes a tar's members under their exact names. The `tar` crate tidies link targets,
//! cannot write a long name that is no text, and misreads a long one that holds a newline.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

const BLOCK: u64 = 512;
const MAX_PREAMBLE_BYTES: u64 = 1 << 20;

pub struct TarMember {
    /// With its real size and owner, and no name.
    pub header: Header,
    pub path: PathBuf,
    /// Of a link.
    pub target: PathBuf,
    /// Extended attributes and whatever else the header has no room for, under their keys in a tar.
    attributes: Vec<(String, Vec<u8>)>,
}

impl TarMember {
    pub fn new(header: Header, path: &Path) -> Self {
        Self {
            header,
            path: path.into(),
            target: PathBuf::new(),
            attributes: Vec::new(),
        }
    }

    /// In Unix nanoseconds.
    pub fn set_modified(&mut self, time: u64) {
        let seconds = time / 1_000_000_000;
        let exact = format!("{seconds}.{:09}", time % 1_000_000_000);
        self.header.set_mtime(seconds);
        self.attributes.push(("mtime".into(), exact.into()));
    }

    pub fn append_to(
        mut self,
        tar: &mut Builder<impl Write>,
        content: impl Read,
    ) -> io::Result<()> {
        tar.append_pax_extensions(self.attributes.iter().map(|(key, it)| (&**key, &**it)))?;
        let fields = self.header.as_old_mut();
        for (kind, field, name) in [
            (EntryType::GNULongName, &mut fields.name, &self.path),
            (EntryType::GNULongLink, &mut fields.linkname, &self.target),
        ] {
            let name = name.as_os_str().as_bytes();
            field
                .iter_mut()
                .zip(name)
                .for_each(|(slot, byte)| *slot = *byte);
            if name.len() > field.len() {
                let mut long = Header::new_gnu();
                long.set_entry_type(kind);
                long.set_size(name.len() as u64 + 1);
                tar.append_data(&mut long, "@LongLink", name.chain(&[0][..]))?;
            }
        }
        self.header.set_cksum();
        tar.append(&self.header, content)
    }

    /// `records` are those of the members before it, which say what its header has no room for.
    fn read(old: &Header, records: Vec<(String, Vec<u8>)>) -> io::Result<Self> {
        let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
        let record = |key: &str| {
            records
                .iter()
                .find(|it| it.0 == key)
                .map(|it| it.1.as_slice())
        };
        let number = |key| str::from_utf8(record(key)?).ok()?.parse().ok();
        let mut header = Header::new_gnu();
        header.set_entry_type(old.entry_type());
        header.set_mode(old.mode()?);
        header.set_uid(number("uid").unwrap_or(old.uid()?));
        header.set_gid(number("gid").unwrap_or(old.gid()?));
        header.set_mtime(number("mtime").unwrap_or(old.mtime()?));
        header.set_size(number("size").unwrap_or(old.entry_size()?));
        header.set_device_major(old.device_major().ok().flatten().unwrap_or(0))?;
        header.set_device_minor(old.device_minor().ok().flatten().unwrap_or(0))?;
        Ok(Self {
            header,
            path: path(record("path").unwrap_or(&old.path_bytes())),
            target: path(record("linkpath").unwrap_or(&old.link_name_bytes().unwrap_or_default())),
            attributes: records
                .into_iter()
                .filter(|it| it.0.starts_with("SCHILY.xattr."))
                .collect(),
        })
    }
}

/// Gives `visit` each member with its content. Fails unless the tar has its proper end.
pub fn each_member(
    mut tar: impl Read,
    mut visit: impl FnMut(TarMember, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let (mut block, mut records) = ([0; BLOCK as usize], Vec::new());
    loop {
        tar.read_exact(&mut block)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("the backup is truncated"),
                _ => error,
            })?;
        if block.iter().all(|it| *it == 0) {
            // A checksum may be at the very end.
            return io::copy(&mut tar, &mut io::sink()).map(drop);
        }
        let header = Header::from_byte_slice(&block);
        let (kind, mut size) = (header.entry_type(), header.entry_size()?);
        let unread = if matches!(
            kind,
            EntryType::XHeader | EntryType::GNULongName | EntryType::GNULongLink
        ) {
            let (mut content, mut text) = ((&mut tar).take(size), Vec::new());
            (&mut content)
                .take(MAX_PREAMBLE_BYTES)
                .read_to_end(&mut text)?;
            let name = || text.strip_suffix(&[0]).unwrap_or(&text).to_vec();
            match kind {
                EntryType::GNULongName => records.push(("path".into(), name())),
                EntryType::GNULongLink => records.push(("linkpath".into(), name())),
                _ => records.extend(pax_records(&text)),
            }
            content.limit()
        } else {
            let member = TarMember::read(header, std::mem::take(&mut records))?;
            size = member.header.entry_size()?;
            let mut content = (&mut tar).take(size);
            visit(member, &mut content)?;
            content.limit()
        };
        let padding = size.wrapping_neg() % BLOCK;
        io::copy(
            &mut (&mut tar).take(unread.saturating_add(padding)),
            &mut io::sink(),
        )?;
    }
}

/// Each is `LENGTH KEY=VALUE` and a newline, where the length counts all of that.
fn pax_records(mut text: &[u8]) -> impl Iterator<Item = (String, Vec<u8>)> {
    std::iter::from_fn(move || {
        let space = text.iter().position(|it| *it == b' ')?;
        let (record, rest) =
            text.split_at_checked(str::from_utf8(&text[..space]).ok()?.parse().ok()?)?;
        let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let (key, value) = pair.split_at(pair.iter().position(|it| *it == b'=')?);
        text = rest;
        Some((
            String::from_utf8_lossy(key).into_owned(),
            value.get(1..)?.to_vec(),
        ))
    })
}
