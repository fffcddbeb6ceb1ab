//! How much disk space the trash uses, and how much the policy lets it use.

use std::path::Path;

use super::Trash;
use crate::base::file_sizes;
use crate::gate::{Limit, Policy};

/// The space in the trash, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// The most that the trash may hold.
    pub limit: u64,
    /// The part of that which no existing backup uses.
    pub free: u64,
    /// The part of the unused space that is reserved for the backup being planned.
    reserved: u64,
}

impl Space {
    /// Reserves space for a planned backup. Fails with the reason if there is not enough.
    pub fn reserve(&mut self, bytes: u64) -> Result<(), &'static str> {
        let total = self.reserved.saturating_add(bytes);
        if total <= self.free {
            self.reserved = total;
            Ok(())
        } else if bytes > self.limit {
            Err("too large for the trash")
        } else {
            Err("no space in the trash")
        }
    }
}

impl Trash {
    /// Returns the bytes that the trash holds.
    pub fn size(&self) -> u64 {
        bytes_in(&self.dir)
    }

    /// Sweeps the trash, and returns its space for everything but checkpoints.
    pub fn space(&self, policy: &Policy) -> Space {
        self.sweep();
        let size = self.size();
        let limit = self.limit(policy, size);
        let used = size.saturating_sub(self.checkpoints_size());
        Space {
            limit,
            free: limit.saturating_sub(used),
            reserved: 0,
        }
    }

    /// Returns the bytes that the chunk store holds.
    pub fn checkpoints_size(&self) -> u64 {
        bytes_in(&self.store_dir())
    }

    /// Returns the most that the chunk store may hold. It is counted apart from the rest of the trash.
    pub fn checkpoints_limit(&self, policy: &Policy) -> u64 {
        let limit = self.limit(policy, self.checkpoints_size());
        limit.min(policy.limit(Limit::CheckpointMegabytes) * 1_000_000)
    }

    /// The trash's `own_bytes` count as free space, or the limit would shrink as it fills.
    fn limit(&self, policy: &Policy, own_bytes: u64) -> u64 {
        let free = free_disk_space(&self.dir).saturating_add(own_bytes);
        let relative_limit = free / 100 * policy.limit(Limit::TrashPercent);
        relative_limit.min(policy.limit(Limit::TrashMegabytes) * 1_000_000)
    }
}

/// Returns the free bytes on the file system of `path`, which need not exist yet.
fn free_disk_space(path: &Path) -> u64 {
    path.ancestors()
        .find_map(|dir| rustix::fs::statvfs(dir).ok())
        .map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Returns the total size of the files under a directory, skipping any that disappear meanwhile.
pub fn bytes_in(dir: &Path) -> u64 {
    file_sizes(dir).flatten().sum()
}
