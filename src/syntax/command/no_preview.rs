//! Flags that dtool knows, but whose exact effect it cannot work out in advance.

use super::{ComposeVerb, Flag, Invocation, OtherVerb, RemoveVerb, Route};

/// The builder that is part of the engine.
const DEFAULT_BUILDER: &str = "default";
/// With one of these, the builder decides which cache entries a prune deletes.
const CACHE_LIMITS: [Flag; 4] = [
    Flag::KeepStorage,
    Flag::MaxUsedSpace,
    Flag::MinFreeSpace,
    Flag::ReservedSpace,
];

impl Invocation {
    /// Returns the builder that `--builder` names, or `None` for the engine's own.
    pub fn other_builder(&self) -> Option<&str> {
        self.flags
            .value(Flag::Builder)
            .filter(|name| !name.is_empty() && *name != DEFAULT_BUILDER)
    }

    /// Returns the warning that the user gets in place of an exact preview.
    ///
    /// `None` means that the command has no flag that prevents a preview.
    pub fn no_preview_warning(&self) -> Option<String> {
        let flags = &self.flags;
        let warning = match self.route() {
            Route::Compose(ComposeVerb::Up) if flags.has(Flag::Watch) => {
                "--watch goes on to overwrite files in the containers and to replace them, with no further question and no undo"
            }
            Route::Other(OtherVerb::Builder) if flags.has(Flag::Bootstrap) => {
                "--bootstrap starts the builder, which may be a privileged container"
            }
            Route::Remove(RemoveVerb::Containers) if flags.has(Flag::Link) => {
                "--link removes links between containers, with no undo"
            }
            Route::Remove(RemoveVerb::Images) if flags.has(Flag::Platform) => {
                "--platform removes that platform from each image, which may be all of it"
            }
            Route::Remove(RemoveVerb::PruneCache) if let Some(name) = self.other_builder() => {
                return Some(format!(
                    "it deletes cache of the builder {name}, which dtool cannot list"
                ));
            }
            Route::Remove(RemoveVerb::PruneCache) if flags.has_any(&CACHE_LIMITS) => {
                "the builder chooses how much of its cache goes to meet the limit"
            }
            _ => return None,
        };
        Some(warning.into())
    }
}
