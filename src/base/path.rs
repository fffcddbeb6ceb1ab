//! Normalizes paths and resolves their symlinks, so that they can be compared.

use std::path::{Component, Path, PathBuf};

/// As many symlinks as Linux follows in one path.
const MAX_SYMLINKS: usize = 40;

/// Resolves `.` and `..` in a path, without looking at the file system.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                normalized.pop();
            }
            Component::CurDir => {}
            other => normalized.push(other),
        }
    }
    normalized
}

/// Follows every symlink in a path, and gives each name the case that it has on disk. Returns `None`
/// for a loop of symlinks.
///
/// Unlike `canonicalize`, this also works for paths that do not exist yet and for dangling symlinks,
/// which Docker would create.
pub fn resolve_links(path: &Path) -> Option<PathBuf> {
    // A stack, with the next component on top.
    let mut pending = reversed_components(path);
    let mut resolved = PathBuf::new();
    let mut symlink_count = 0;
    while let Some(name) = pending.pop() {
        match name.components().next() {
            Some(Component::ParentDir) => {
                resolved.pop();
            }
            Some(Component::CurDir) | None => {}
            Some(_) => {
                resolved.push(with_case_on_disk(&resolved, name));
                if let Ok(target) = resolved.read_link() {
                    symlink_count += 1;
                    if symlink_count > MAX_SYMLINKS {
                        return None;
                    }
                    resolved.pop();
                    pending.extend(reversed_components(&target));
                }
            }
        }
    }
    Some(resolved)
}

fn reversed_components(path: &Path) -> Vec<PathBuf> {
    path.components()
        .rev()
        .map(|component| PathBuf::from(component.as_os_str()))
        .collect()
}

/// Returns `name` in the case that its entry in `dir` has. To save time, the directory is listed only
/// if the file system may be ignoring case.
fn with_case_on_disk(dir: &Path, name: PathBuf) -> PathBuf {
    if !exists_in_two_cases(dir, &name) {
        return name;
    }
    let Ok(entries) = dir.read_dir() else {
        return name;
    };
    let folded_name = fold_case(&name);
    entries
        .flatten()
        .map(|entry| PathBuf::from(entry.file_name()))
        .filter(|candidate| fold_case(candidate) == folded_name)
        // Prefer an exact match.
        .max_by_key(|candidate| *candidate == name)
        .unwrap_or(name)
}

/// Returns whether `dir` has an entry `name`, and also has it in another case.
fn exists_in_two_cases(dir: &Path, name: &Path) -> bool {
    let text = name.to_string_lossy();
    let spellings = [text.to_uppercase(), text.to_lowercase()];
    let Some(other_spelling) = spellings.iter().find(|spelling| **spelling != text) else {
        return false;
    };
    let exists = |name: &Path| dir.join(name).symlink_metadata().is_ok();
    exists(Path::new(other_spelling)) && exists(name)
}

/// Returns a form that is equal for paths that a case-insensitive file system treats as the same.
/// Access checks compare this form, since the path that they protect may not exist yet.
pub fn fold_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().into()
}

/// Splits a Windows path such as `C:\Users` or `C:/Users` into its drive letter and what follows the
/// colon. Returns `None` for any other path.
pub fn split_drive(path: &str) -> Option<(char, &str)> {
    let drive = path.chars().next().filter(char::is_ascii_alphabetic)?;
    let rest = path.get(1..)?.strip_prefix(':')?;
    rest.starts_with(['/', '\\']).then_some((drive, rest))
}

/// Returns the path of the running dtool binary, with symlinks resolved. macOS reports the symlink
/// through which a program was started, and under that name dtool would act as the shim.
pub fn own_binary() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.canonicalize().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_existing_name_keeps_its_case_when_others_differ_only_in_case() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for name in ["data", "DATA", "Data"] {
            std::fs::create_dir_all(root.join(name)).unwrap();
        }
        // There are three directories, or one if the file system ignores case.
        for dir in root.read_dir().unwrap() {
            let path = dir.unwrap().path().join("New");
            assert_eq!(resolve_links(&path), Some(path));
        }
    }
}
