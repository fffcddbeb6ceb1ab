//! `dtool setup`: works out every file's new text, shows the changes, and only then writes.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::AgentClient;
use super::document::{Document, Patch};
use crate::base::{
    Error, Folders, Result, lines, one_line, physical, replace_file, when, write_private_json,
};
use crate::front::shim::folder::ShimFolder;
use crate::front::terminal;
use crate::session::Settings;

const VERSION: u32 = 1;

/// What was done for one client, from which it can be undone.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    version: u32,
    files: Vec<Touched>,
}

#[derive(Serialize, Deserialize)]
struct Touched {
    file: PathBuf,
    /// `None` where there was no file.
    before: Option<String>,
    after: Option<String>,
    patches: Vec<Patch>,
    /// Those that had to be made for it, the deepest first.
    folders: Vec<PathBuf>,
}

/// The text of each file that has been looked at: as it is, and as it is to be. Two clients may share one.
#[derive(Default)]
struct Drafts(BTreeMap<PathBuf, [Option<String>; 2]>);

fn receipt_file(client: AgentClient) -> Result<PathBuf> {
    Ok(Folders::of_user()
        .map_err(Error::failed)?
        .state
        .join(format!("setup/{client}.json")))
}

pub fn was_set_up(client: AgentClient) -> bool {
    receipt_file(client).is_ok_and(|it| it.exists())
}

fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!(
        "cannot use {}: {}; nothing was changed",
        file.display(),
        one_line(&cause.to_string())
    ))
}

fn read(file: &Path) -> Result<Option<String>> {
    match crate::base::open_file(file).and_then(std::io::read_to_string) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| unusable(file, error)),
    }
}

fn parse(file: &Path, text: Option<&str>) -> Result<Document> {
    Document::parse(file, text.unwrap_or_default()).map_err(|cause| unusable(file, cause))
}

pub(super) fn open(file: &Path) -> Result<Document> {
    parse(file, read(file)?.as_deref())
}

impl Drafts {
    fn of(&mut self, file: &Path) -> Result<&mut Option<String>> {
        let now = match self.0.contains_key(file) {
            true => None,
            false => read(file)?,
        };
        let [_, next] = self.0.entry(file.into()).or_insert([now.clone(), now]);
        Ok(next)
    }

    /// Byte for byte where nobody has edited the file since, and else setting by setting.
    fn undo(&mut self, done: &Touched) -> Result<()> {
        let (file, text) = (&done.file, self.of(&done.file)?);
        if *text == done.after {
            text.clone_from(&done.before);
        } else if text.is_some() {
            let (mut document, before) = (
                parse(file, text.as_deref())?,
                parse(file, done.before.as_deref())?,
            );
            for patch in &done.patches {
                document
                    .revert(patch, &before)
                    .map_err(|cause| unusable(file, cause))?;
            }
            let is_blank = |text: &str| {
                text.trim_matches(|c: char| c.is_whitespace() || "{}".contains(c))
                    .is_empty()
            };
            *text = Some(document.to_string()).filter(|it| done.before.is_some() || !is_blank(it));
        }
        Ok(())
    }

    fn apply(&mut self, file: PathBuf, patches: Vec<Patch>) -> Result<Touched> {
        let text = self.of(&file)?;
        let mut document = parse(&file, text.as_deref())?;
        for patch in &patches {
            document
                .apply(patch)
                .map_err(|cause| unusable(&file, cause))?;
        }
        let before = text.replace(document.to_string());
        let missing = file.ancestors().skip(1).take_while(|it| !it.exists());
        Ok(Touched {
            folders: missing.map(Path::to_owned).collect(),
            file,
            before,
            after: text.clone(),
            patches,
        })
    }

    fn write(self) -> Result<()> {
        for (file, [was, next]) in self.0.into_iter().filter(|(_, [was, next])| was != next) {
            // A client may have saved its settings while the question was open.
            if read(&file)? != was {
                return Err(Error::Failed(format!(
                    "{} has just been changed by another program; run the command again",
                    file.display()
                )));
            }
            // Settings are often links into a repository of dotfiles.
            let real = physical(&file).unwrap_or(file);
            let written = match next {
                Some(text) => real
                    .parent()
                    .map_or(Ok(()), std::fs::create_dir_all)
                    .and_then(|()| replace_file(&real, text.as_bytes())),
                None => std::fs::remove_file(&real),
            };
            written.map_err(|error| {
                Error::Failed(format!("cannot write {}: {error}", real.display()))
            })?;
        }
        Ok(())
    }
}

fn receipt(client: AgentClient) -> Result<Receipt> {
    let file = receipt_file(client)?;
    let Some(text) = read(&file)? else {
        return Ok(Receipt::default());
    };
    match serde_json::from_str::<Receipt>(&text).map_err(|error| unusable(&file, error))? {
        receipt if receipt.version == VERSION => Ok(receipt),
        _ => Err(unusable(&file, "a later dtool wrote it")),
    }
}

pub fn run(
    named: Option<AgentClient>,
    removes: bool,
    is_dry: bool,
    settings: &Settings,
) -> Result<String> {
    if let Some(client) = terminal::overseer().filter(|_| removes && !is_dry) {
        return Err(Error::NotConfirmed(format!(
            "dtool is not removed from under {client}. The user can run this in their own terminal."
        )));
    }
    let is_meant = |it: &AgentClient| {
        named.map_or_else(
            || was_set_up(*it) || !removes && it.is_installed(),
            |named| named == *it,
        )
    };
    let mut clients = Vec::from_iter(AgentClient::VARIANTS.iter().copied().filter(is_meant));
    if clients.is_empty() {
        let all = Vec::from_iter(AgentClient::VARIANTS.iter().map(ToString::to_string)).join(", ");
        return match removes {
            true => Ok("No client is set up.".into()),
            false => Err(Error::Failed(format!(
                "found no agent client; name one of {all}, or start any other with dtool shell -- PROGRAM"
            ))),
        };
    }
    if removes {
        clients.reverse();
    }
    let (shims, mut texts) = (ShimFolder::of(settings)?, Drafts::default());
    let (mut shown, mut receipts, mut made) = (Vec::new(), Vec::new(), Vec::new());
    for client in clients {
        let (old, wiring) = (receipt(client)?, client.wiring(&shims));
        let mut rows = Vec::new();
        for (file, patches) in wiring.iter().filter(|_| !removes) {
            let document = open(file)?;
            let missing = Vec::from_iter(
                patches
                    .iter()
                    .filter(|it| !document.has(it))
                    .map(|it| format!("    {it}")),
            );
            rows.extend(
                (!missing.is_empty()).then(|| format!("  {}\n{}", file.display(), lines(missing))),
            );
        }
        rows.extend(
            old.files
                .iter()
                .filter(|_| removes)
                .map(|it| format!("  {} gets back what it had", it.file.display())),
        );
        if rows.is_empty() {
            shown.push(format!(
                "{}: {}",
                client.name(),
                if removes {
                    "not set up"
                } else {
                    "set up already"
                }
            ));
            continue;
        }
        shown.push(lines([
            format!("{}:", client.name()),
            lines(rows),
            when(
                !removes && !client.advice().is_empty(),
                format!("  {}", client.advice()),
            ),
        ]));
        old.files.iter().try_for_each(|done| texts.undo(done))?;
        made.extend(old.files.into_iter().flat_map(|done| done.folders));
        let files = wiring
            .into_iter()
            .filter(|_| !removes)
            .map(|(file, patches)| texts.apply(file, patches));
        receipts.push((
            receipt_file(client)?,
            Receipt {
                version: VERSION,
                files: files.collect::<Result<_>>()?,
            },
        ));
    }
    if !removes && !is_dry {
        shims.make()?;
    }
    if receipts.is_empty() || is_dry {
        return Ok(lines(shown));
    } else if !terminal::agrees(&lines(shown)) {
        return Err(Error::NotConfirmed("nothing was changed".into()));
    }
    // The way back is stored before the change, and dropped only after it.
    for (file, receipt) in receipts.iter().filter(|_| !removes) {
        write_private_json(file, receipt).map_err(|error| unusable(file, error))?;
    }
    texts.write()?;
    // Only an empty one goes.
    made.iter()
        .for_each(|folder| drop(std::fs::remove_dir(folder)));
    for (file, _) in receipts.iter().filter(|_| removes) {
        std::fs::remove_file(file).map_err(Error::failed)?;
    }
    Ok(match removes {
        true => "Done. Restart the clients.".into(),
        false => "Done. Restart the clients; dtool doctor then says how each is guarded, and dtool setup --remove undoes this.".into(),
    })
}
