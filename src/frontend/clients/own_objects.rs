//! The part of `dtool setup` that offers to let agents remove their own objects for good.

use std::path::Path;

use super::document::Document;
use super::patch::Patch;
use super::transaction::{Transaction, read_if_exists, unusable_file};
use crate::base::{Error, Result, UserDirs};
use crate::frontend::terminal;
use crate::gate::{Authority, Policy};
use crate::session::{READ_ONLY_PRESET, Settings};

const TABLE: &str = "approvals";
const KEY: &str = "own-objects";
const NEW_FILE: &str = "version = 1\n";

/// Asks the user, and on a yes sets the key in their policy. Returns the text to print.
///
/// Does nothing if no user is at the terminal, or if their policy has the key already.
pub fn offer(settings: &Settings) -> Result<String> {
    if !terminal::has_user() || settings.policy.as_deref() == Some(READ_ONLY_PRESET.as_ref()) {
        return Ok(String::new());
    }
    let file = match &settings.policy {
        Some(file) => std::path::absolute(file).map_err(Error::failed)?,
        None => UserDirs::of_user().map_err(Error::failed)?.policy_file(),
    };
    let text = read_if_exists(&file)?.unwrap_or(NEW_FILE.into());
    let Some(new_text) = with_key(&text, &file)? else {
        return Ok(String::new());
    };

    let preview = format!(
        "\nAgents often remove a container, network, volume or tag that they have just created, as test tools do.\n\
         dtool can let each session stop, enter and remove its own objects without asking you.\n\
         All but images still go to the trash first. This sets {KEY} = \"allow\" in {}.",
        file.display()
    );
    if !terminal::ask_yes_or_no(&preview, "Allow that?") {
        return Ok("dtool will ask at the first such removal.".into());
    }
    let mut transaction = Transaction::default();
    transaction.set(&file, Some(new_text))?;
    transaction.check()?;
    transaction.commit()?;
    Ok("Agents may now remove their own objects.".into())
}

/// Returns a policy's text with the key set, or `None` if it has the key. Fails for an invalid policy.
fn with_key(text: &str, file: &Path) -> Result<Option<String>> {
    let name = file.to_string_lossy();
    let without_bom = text.trim_start_matches('\u{feff}');
    let checked = Policy::default().with_file(&name, without_bom, Authority::Owner);
    checked.map_err(Error::failed)?;

    // A policy is TOML, whatever its file is called.
    let mut document = Document::parse(&file.with_extension("toml"), Some(text))?;
    if document.get(&[TABLE, KEY]).is_some() {
        return Ok(None);
    }
    let applied = document.apply(&Patch::set(&[TABLE, KEY], "allow"));
    applied.map_err(|cause| unusable_file(file, cause))?;
    Ok(Some(document.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_is_added_once_and_all_else_stays_as_it_was() {
        let edit = |text: &str| with_key(text, "policy.toml".as_ref()).unwrap();
        let before = "\u{feff}version = 1 # mine\r\n\r\n[approvals]\r\ndialog = false\r\n";
        let after = edit(before).unwrap();
        assert_eq!(after, format!("{before}own-objects = \"allow\"\r\n"));
        assert_eq!(edit(&after), None);
        assert_eq!(edit("version = 1\napprovals.own-objects = 'ask'"), None);
        assert!(with_key("version = 1\napprovals = 3", "policy.toml".as_ref()).is_err());
    }
}
