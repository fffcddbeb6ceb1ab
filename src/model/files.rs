//! What the engine reports about the files in a container.

use serde::Deserialize;

// Bits of Go's `FileMode`.
const MODE_DIR: u32 = 1 << 31;
const MODE_SYMLINK: u32 = 1 << 27;
const MODE_DEVICE: u32 = 1 << 26;
const MODE_NAMED_PIPE: u32 = 1 << 25;
const MODE_SOCKET: u32 = 1 << 24;

engine_json! {
    /// A changed path in a container's writable layer, as `docker diff` lists it.
    pub struct FileChange {
        pub path: String,
        pub kind: u8,
    }
}

/// The values of `kind`. Any other value means that the path was modified.
impl FileChange {
    pub const ADDED: u8 = 1;
    pub const DELETED: u8 = 2;
}

/// The metadata of a path in a container. The default, for when the engine gives none, is a regular
/// file of unknown size.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct PathStat {
    pub size: Option<u64>,
    mode: u32,
}

impl PathStat {
    pub fn is_dir(self) -> bool {
        self.mode & MODE_DIR != 0
    }

    pub fn is_regular_file(self) -> bool {
        let is_symlink = self.mode & MODE_SYMLINK != 0;
        !self.is_dir() && !self.is_special() && !is_symlink
    }

    /// Whether this is a device, a named pipe or a socket.
    pub fn is_special(self) -> bool {
        self.mode & (MODE_DEVICE | MODE_NAMED_PIPE | MODE_SOCKET) != 0
    }
}
