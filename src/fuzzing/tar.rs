//! Properties: reading any bytes as a tar archive never panics, a member is read back as it was
//! written, and dtool and the `tar` crate can read each other's archives.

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

const BLOCK_BYTES: usize = 512;

/// The parts of an archive member that must survive a round trip.
#[derive(Debug, PartialEq)]
struct MemberBytes {
    name: Vec<u8>,
    /// The target of a link.
    target: Vec<u8>,
    content: Vec<u8>,
}

impl MemberBytes {
    /// Splits the fuzzer's input into the three fields at its first two NULs.
    fn from_input(data: &[u8]) -> Self {
        let mut fields = data.splitn(3, |byte| *byte == 0);
        let mut next_field = || fields.next().unwrap_or_default().to_vec();
        Self {
            name: next_field(),
            target: next_field(),
            content: next_field(),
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

    fn write_with_dtool(&self) -> Vec<u8> {
        let mut member = TarMember::new(self.header(), Path::new(OsStr::from_bytes(&self.name)));
        member.target = OsStr::from_bytes(&self.target).into();
        let mut tar = Builder::new(Vec::new());
        member.append_to(&mut tar, &*self.content).unwrap();
        tar.into_inner().unwrap()
    }

    /// Writes the member with pax records, as the engine does.
    fn write_with_tar_crate(&self) -> Vec<u8> {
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
    let long_names = format!("{0}\n{0}\0{0}/../{0}\0text", "a".repeat(60));
    let mut seeds = Vec::new();
    for input in [
        &b"data/a\0\0text"[..],
        b"\xff\0../b//\0",
        long_names.as_bytes(),
    ] {
        let member = MemberBytes::from_input(input);
        seeds.extend([
            input.to_vec(),
            member.write_with_dtool(),
            member.write_with_tar_crate(),
        ]);
    }
    seeds
}

fn read_with_dtool(tar: &[u8]) -> io::Result<Vec<MemberBytes>> {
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

fn read_with_tar_crate(tar: &[u8]) -> Vec<MemberBytes> {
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
    check_copy_of_archive(data);
    check_round_trip_of_member(data);
}

/// Treats the input as an archive. If it can be read, a copy of it must have the same members.
fn check_copy_of_archive(data: &[u8]) {
    let Ok(members) = read_with_dtool(data) else {
        return;
    };
    let mut copy = Builder::new(Vec::new());
    each_member(data, |member, content| member.append_to(&mut copy, content)).unwrap();
    let copied_members = read_with_dtool(&copy.into_inner().unwrap()).unwrap();
    // No file's name contains a NUL, and a header cannot store one.
    let has_nul = members
        .iter()
        .any(|member| member.name.contains(&0) || member.target.contains(&0));
    if !has_nul {
        assert_eq!(copied_members, members);
    }
}

/// Treats the input as the fields of one member.
fn check_round_trip_of_member(data: &[u8]) {
    let member = MemberBytes::from_input(data);
    let dtool_archive = member.write_with_dtool();
    let crate_archive = member.write_with_tar_crate();
    let expected = [member];
    assert_eq!(read_with_dtool(&dtool_archive).unwrap(), expected);
    assert_eq!(read_with_tar_crate(&dtool_archive), expected);
    assert_eq!(read_with_dtool(&crate_archive).unwrap(), expected);

    // An archive that is cut at an arbitrary place must be refused. Only the second of the two
    // blocks that end it may be missing.
    let cut = (data.len() * 7) % (dtool_archive.len() - BLOCK_BYTES);
    assert!(
        read_with_dtool(&dtool_archive[..cut]).is_err(),
        "cut at {cut}"
    );
}
