//! The user's files: what they hold, and where their paths lead.

use std::collections::HashSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// The largest policy, compose, env or SSH config file that dtool reads.
pub const MAX_FILE_BYTES: u64 = 4 << 20;
/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A regular file's text, decoded by its byte order mark.
pub fn read_file(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path)?).0.into_owned())
}

pub fn open_file(path: &Path) -> std::io::Result<std::fs::File> {
    // Opening a named pipe would wait for ever.
    match path.metadata()?.is_file() {
        true => std::fs::File::open(path),
        false => Err(std::io::Error::other("not a regular file")),
    }
}

pub fn read_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other("larger than the limit of 4 MB"));
    }
    Ok(bytes)
}

/// Of each file and link below a folder, and `None` for what cannot be seen. A file with several names counts once.
pub fn file_sizes(folder: &Path) -> impl Iterator<Item = Option<u64>> {
    let mut seen = HashSet::new();
    walkdir::WalkDir::new(folder).into_iter().map(move |entry| {
        let file = entry.ok()?.path().symlink_metadata().ok()?;
        let counts = !file.is_dir() && (file.nlink() == 1 || seen.insert(file.ino()));
        Some(if counts { file.len() } else { 0 })
    })
}

/// The path with `.` and `..` dropped, as text.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            Component::CurDir => {}
            other => clean.push(other),
        }
    }
    clean
}

/// The path with every link followed, and each name spelled as on disk. Unlike `canonicalize`, it
/// serves for paths that don't exist yet and for dangling links, which docker would create. `None` for a loop.
pub fn resolve_links(path: &Path) -> Option<PathBuf> {
    let parts = |path: &Path| {
        path.components()
            .rev()
            .map(|part| PathBuf::from(part.as_os_str()))
            .collect::<Vec<_>>()
    };
    let mut ahead = parts(path);
    let mut resolved = PathBuf::new();
    let mut links = 0;
    while let Some(part) = ahead.pop() {
        match part.components().next() {
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(Component::CurDir) | None => {}
            Some(_) => {
                resolved.push(spelled_on_disk(&resolved, part));
                if let Ok(target) = resolved.read_link() {
                    links += 1;
                    if links > MAX_LINKS {
                        return None;
                    }
                    resolved.pop();
                    ahead.extend(parts(&target));
                }
            }
        }
    }
    Some(resolved)
}

/// A folder is listed only if it also answers to the name in another case.
fn spelled_on_disk(folder: &Path, name: PathBuf) -> PathBuf {
    let text = name.to_string_lossy();
    let other = [text.to_uppercase(), text.to_lowercase()];
    let other = other.iter().find(|it| **it != text);
    let answers_to = |name: &Path| folder.join(name).symlink_metadata().is_ok();
    if !other.is_some_and(|it| answers_to(it.as_ref())) || !answers_to(&name) {
        return name;
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let (names, wanted) = (
        entries.map(|it| PathBuf::from(it.file_name())),
        fold_case(&name),
    );
    let alike = names.filter(|it| fold_case(it) == wanted);
    alike.max_by_key(|it| *it == name).unwrap_or(name)
}

/// Equal for paths that a file system may take for the same. A guard compares these, since what it
/// guards may not exist yet.
pub fn fold_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().into()
}

/// The letter and the rest of a Windows path such as `C:\Users` or `C:/Users`.
pub fn split_drive(path: &str) -> Option<(char, &str)> {
    let drive = path.chars().next().filter(char::is_ascii_alphabetic)?;
    let rest = path.get(1..)?.strip_prefix(':')?;
    rest.starts_with(['/', '\\']).then_some((drive, rest))
}

/// macOS names the link by which a program was started, and under that name dtool would be the shim.
pub fn own_binary() -> std::io::Result<PathBuf> {
    std::env::current_exe().map(|path| path.canonicalize().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_exists_keeps_its_case_beside_one_in_another() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        for name in ["data", "DATA", "Data"] {
            std::fs::create_dir_all(top.join(name)).unwrap();
        }
        // Three folders, or one where case is ignored.
        for folder in top.read_dir().unwrap() {
            let path = folder.unwrap().path().join("New");
            assert_eq!(resolve_links(&path), Some(path));
        }
    }
}
