//! Measures what a removal would lose: the sizes and the changed files that a preview shows.

mod container_data;
mod image_layers;
mod losses;
mod volumes;

use std::time::Duration;

pub use container_data::{
    changed_files, has_own_files, holds_dependencies, is_data_volume, possible_data_files,
};
pub use losses::{find_no_longer_empty, measure_losses, measure_sizes};
pub use volumes::{non_empty_volumes, retry_disk_usage, size_on_disk, sizes_of};

/// How long measuring may take. A preview must reach the user well within a client's own time limit.
pub const MEASURE_TIMEOUT: Duration = Duration::from_secs(8);
