//! Paths that stand for a process's own open files, such as a shell gives for `<(…)`.

use std::path::Path;

const NUMBERED: [&str; 2] = ["/dev/fd", "/proc/self/fd"];
const STDIN: &str = "/dev/stdin";

pub fn is_descriptor(path: &Path) -> bool {
    let is_numbered = NUMBERED
        .iter()
        .any(|folder| path.parent() == Some(Path::new(folder)));
    is_numbered || path == Path::new(STDIN)
}

/// Whether a folder is the parent of such a path.
pub fn is_descriptor_dir(folder: &Path) -> bool {
    NUMBERED.iter().any(|known| folder == Path::new(known))
        || Path::new(STDIN).parent() == Some(folder)
}
