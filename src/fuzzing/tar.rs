//! Any bytes are read as a tar or refused. A member comes back as it was written, and the `tar` crate sees the same.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tar::{Archive, Builder, EntryType, Header};

use super::FuzzTarget;
use crate::trash::{TarMember, each_member};

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "tar",
    check,
    seeds,
};

#[derive(Debug, PartialEq)]
struct MemberBytes {
    name: Vec<u8>,
    target: Vec<u8>,
    content: Vec<u8>,
}

impl MemberBytes {
    /// Takes its three fields from between the NULs in `data`.
    fn from_input(data: &[u8]) -> Self {
        let mut fields = data.splitn(3, |byte| *byte == 0);
        let mut field = || fields.next().unwrap_or_default().to_vec();
        Self {
            name: field(),
            target: field(),
            content: field(),
        }
    }

    fn header(&self) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(0o644);
        header.set_uid(1000);
        header.set_gid(1000);
        header.set_mtime(1);
        header.set_size(self.content.len() as u64);
        header
    }

    fn written_by_dtool(&self) -> Vec<u8> {
        let mut member = TarMember::new(self.header(), Path::new(OsStr::from_bytes(&self.name)));
        member.target = OsStr::from_bytes(&self.target).into();
        let mut tar = Builder::new(Vec::new());
        member.append_to(&mut tar, &*self.content).unwrap();
        tar.into_inner().unwrap()
    }

    /// With pax records, as the engine writes it.
    fn written_by_the_crate(&self) -> Vec<u8> {
        let records = [
            ("path", &*self.name),
            ("linkpath", &*self.target),
            ("SCHILY.xattr.user.note", &*self.content),
        ];
        let mut header = self.header();
        let mut tar = Builder::new(Vec::new());
        tar.append_pax_extensions(records).unwrap();
        tar.append_data(&mut header, "short", &*self.content)
            .unwrap();
        tar.into_inner().unwrap()
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let long = format!("{0}\n{0}\0{0}/../{0}\0text", "a".repeat(60));
    let mut seeds = Vec::new();
    for input in [&b"data/a\0\0text"[..], b"\xff\0../b//\0", long.as_bytes()] {
        let member = MemberBytes::from_input(input);
        seeds.extend([
            input.to_vec(),
            member.written_by_dtool(),
            member.written_by_the_crate(),
        ]);
    }
    seeds
}

fn read(tar: &[u8]) -> io::Result<Vec<MemberBytes>> {
    let mut members = Vec::new();
    each_member(tar, |member, reader| {
        let mut content = Vec::new();
        reader.read_to_end(&mut content)?;
        members.push(MemberBytes {
            name: member.path.as_os_str().as_bytes().into(),
            target: member.target.as_os_str().as_bytes().into(),
            content,
        });
        Ok(())
    })?;
    Ok(members)
}

fn read_by_the_crate(tar: &[u8]) -> Vec<MemberBytes> {
    let mut members = Vec::new();
    for entry in Archive::new(tar).entries().unwrap() {
        let mut entry = entry.unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        members.push(MemberBytes {
            name: entry.path_bytes().into(),
            target: entry.link_name_bytes().unwrap_or_default().into(),
            content,
        });
    }
    members
}

fn check(data: &[u8]) {
    if let Ok(members) = read(data) {
        let mut copy = Builder::new(Vec::new());
        each_member(data, |member, content| member.append_to(&mut copy, content)).unwrap();
        let copied = read(&copy.into_inner().unwrap()).unwrap();
        // No file's name holds a NUL, and a header cannot.
        if members
            .iter()
            .all(|member| !member.name.contains(&0) && !member.target.contains(&0))
        {
            assert_eq!(copied, members);
        }
    }

    let members = [MemberBytes::from_input(data)];
    let written = members[0].written_by_dtool();
    assert_eq!(read(&written).unwrap(), members);
    assert_eq!(read_by_the_crate(&written), members);
    assert_eq!(read(&members[0].written_by_the_crate()).unwrap(), members);
    // The last of the two blocks that end a tar may be missing.
    let cut = data.len() * 7 % (written.len() - 512);
    assert!(read(&written[..cut]).is_err(), "cut at {cut}");
}
