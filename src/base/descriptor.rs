//! Paths that refer to a process's own file descriptors, such as a shell passes for `<(…)`.

use std::path::Path;

/// The directories that have one entry for each open descriptor.
const DESCRIPTOR_DIRS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];
const STDIN: &str = "/dev/stdin";

/// Returns whether `path` is `/dev/stdin` or a path such as `/dev/fd/63`.
pub fn is_descriptor(path: &Path) -> bool {
    path.parent().is_some_and(lists_descriptors) || path == Path::new(STDIN)
}

/// Returns whether `dir` is the parent of such a path. This includes `/dev`.
pub fn is_descriptor_dir(dir: &Path) -> bool {
    lists_descriptors(dir) || Path::new(STDIN).parent() == Some(dir)
}

fn lists_descriptors(dir: &Path) -> bool {
    DESCRIPTOR_DIRS.iter().any(|known| dir == Path::new(known))
}
