//! `dtool setup`: works out every file's new text, shows the changes, and only then writes.

use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::changes::{Changes, FileChanges};
use super::document::Document;
use super::receipt::{ChangedFile, Receipt};
use super::transaction::{Transaction, missing_folders, remove_if_empty, unusable};
use super::{AgentClient, binary, changes, receipt};
use crate::base::{Error, Result, UserDirs, create_private_dir, join_lines};
use crate::frontend::shim::directory::ShimFolder;
use crate::frontend::{last_seen, terminal};
use crate::session::Settings;

/// All that one run is going to do.
#[derive(Default)]
struct SetupPlan {
    files: Transaction,
    /// What the user is shown.
    preview: Vec<String>,
    changed_clients: Vec<AgentClient>,
    /// Folders that an earlier setup made, which go if they end up empty.
    old_folders: Vec<PathBuf>,
}

/// Sets up the client that is named, or all that are installed.
pub fn install(named: Option<AgentClient>, is_dry: bool, settings: &Settings) -> Result<String> {
    let clients = clients_to_set_up(named)?;
    let shims = ShimFolder::of(&Settings {
        binary: Some(binary::lasting_path(&settings.binary())?),
        ..settings.clone()
    })?;
    let mut plan = SetupPlan::default();
    // Clients of an earlier release may share a file, so the last is undone first.
    for client in clients.iter().rev() {
        plan.undo_earlier_setup(*client)?;
    }
    for client in clients {
        plan.add(client, &shims)?;
    }
    plan.files.check()?;
    if !is_dry {
        shims.make()?;
    }
    plan.carry_out(
        is_dry,
        "Done. Restart the clients; dtool doctor then says how each is guarded, and dtool setup --remove undoes this.",
    )
}

/// Undoes the setup of the client that is named, or of all.
pub fn remove(named: Option<AgentClient>, is_dry: bool) -> Result<String> {
    if let Some(client) = terminal::overseer().filter(|_| !is_dry) {
        return Err(Error::NotConfirmed(format!(
            "dtool cannot be removed from inside {client}. The user can run this in their own terminal."
        )));
    }
    let clients = match named {
        Some(client) => vec![client],
        None => clients_where(Receipt::exists),
    };
    if clients.is_empty() {
        return Ok("No client is set up.".into());
    }
    let mut plan = SetupPlan::default();
    for client in clients.into_iter().rev() {
        plan.remove(client)?;
    }
    plan.files.check()?;
    plan.carry_out(is_dry, "Done. Restart the clients.")
}

fn clients_where(is_wanted: impl Fn(AgentClient) -> bool) -> Vec<AgentClient> {
    let all = AgentClient::VARIANTS.iter().copied();
    all.filter(|client| is_wanted(*client)).collect()
}

fn clients_to_set_up(named: Option<AgentClient>) -> Result<Vec<AgentClient>> {
    let is_meant = |client: AgentClient| match named {
        Some(named) => client == named,
        None => Receipt::exists(client) || client.is_installed(),
    };
    // VS Code takes its hooks from Copilot's settings.
    let serves_vscode = |client| client == AgentClient::Copilot && is_meant(AgentClient::Vscode);
    let clients = clients_where(|client| is_meant(client) || serves_vscode(client));
    if clients.is_empty() {
        let all = Vec::from_iter(AgentClient::VARIANTS.iter().map(ToString::to_string));
        return Err(Error::Failed(format!(
            "found no agent client; name one of {}, or start any other with dtool shell -- PROGRAM",
            all.join(", ")
        )));
    }
    Ok(clients)
}

impl SetupPlan {
    /// Comes before [`SetupPlan::add`], so that the user's own values are known, and nothing old stays.
    fn undo_earlier_setup(&mut self, client: AgentClient) -> Result<()> {
        // Should the process be killed, the way back is on disk before the change.
        self.files.set(&Receipt::file(client)?, None)?;
        for changed in Receipt::load(client)?.iter().flat_map(|old| &old.files) {
            self.undo(changed)?;
        }
        Ok(())
    }

    fn add(&mut self, client: AgentClient, shims: &ShimFolder) -> Result<()> {
        let receipt_file = Receipt::file(client)?;
        let old = Receipt::load(client)?;
        let changes = Changes {
            client,
            shims,
            users_file: &|file| self.document(file),
        };
        let changes = changes.all()?;
        let rows = missing_settings(&changes)?;
        let is_current = old
            .as_ref()
            .is_some_and(|old| old.revision == changes::REVISION && old.command == shims.dtool);
        if rows.is_empty() && is_current {
            self.files.leave(&receipt_file);
            for changed in old.iter().flat_map(|old| &old.files) {
                self.files.leave(&changed.file);
            }
            self.preview
                .push(format!("{}: set up already", client.name()));
            return Ok(());
        }
        self.preview.push(format!("{}:", client.name()));
        self.preview.extend(rows);
        self.preview
            .extend(changes::advice(client).map(|advice| format!("  {advice}")));

        let old_folders = old.into_iter().flat_map(|old| old.files);
        let old_folders = Vec::from_iter(old_folders.flat_map(|changed| changed.folders));
        let mut files = Vec::new();
        for file_changes in changes {
            files.push(self.apply(file_changes, &old_folders)?);
        }
        let receipt = Receipt {
            version: receipt::VERSION,
            revision: changes::REVISION,
            command: shims.dtool.clone(),
            files,
        };
        let receipt = serde_json::to_string(&receipt).map_err(Error::failed)?;
        self.files.set(&receipt_file, Some(receipt))?;
        self.old_folders.extend(old_folders);
        self.changed_clients.push(client);
        Ok(())
    }

    fn remove(&mut self, client: AgentClient) -> Result<()> {
        let Some(receipt) = Receipt::load(client)? else {
            self.preview.push(format!("{}: not set up", client.name()));
            return Ok(());
        };
        self.preview.push(format!("{}:", client.name()));
        for changed in receipt.files {
            self.undo(&changed)?;
            let file = changed.file.display();
            self.preview.push(format!("  {file} gets back what it had"));
            self.old_folders.extend(changed.folders);
        }
        self.files.set(&Receipt::file(client)?, None)?;
        self.changed_clients.push(client);
        Ok(())
    }

    fn document(&self, file: &Path) -> Result<Document> {
        Document::of(file, self.files.text(file)?.as_deref())
    }

    /// Byte for byte where nobody has edited the file since, and else setting by setting.
    fn undo(&mut self, changed: &ChangedFile) -> Result<()> {
        let file = &changed.file;
        let text = self.files.text(file)?;
        if text == changed.after {
            return self.files.set(file, changed.before.clone());
        }
        if text.is_none() {
            return Ok(());
        }
        let mut document = self.document(file)?;
        let before = Document::of(file, changed.before.as_deref())?;
        for patch in &changed.patches {
            let reverted = document.revert(patch, &before);
            reverted.map_err(|cause| unusable(file, cause))?;
        }
        let text = document.to_string();
        let is_blank = text.chars().all(|c| c.is_whitespace() || "{}".contains(c));
        let is_needless = is_blank && changed.before.is_none();
        self.files.set(file, (!is_needless).then_some(text))
    }

    /// `old_folders` are those that an earlier setup made.
    fn apply(&mut self, changes: FileChanges, old_folders: &[PathBuf]) -> Result<ChangedFile> {
        let FileChanges { file, patches } = changes;
        let before = self.files.text(&file)?;
        let mut document = self.document(&file)?;
        for patch in &patches {
            let applied = document.apply(patch);
            applied.map_err(|cause| unusable(&file, cause))?;
        }
        let after = Some(document.to_string());
        self.files.set(&file, after.clone())?;
        let mut folders = missing_folders(&file);
        let still_ours = old_folders.iter().filter(|folder| file.starts_with(folder));
        folders.extend(still_ours.cloned());
        folders.sort_by(|one, other| other.cmp(one));
        folders.dedup();
        Ok(ChangedFile {
            file,
            before,
            after,
            patches,
            folders,
        })
    }

    /// Returns what is left to print: the preview where nothing is done, and else `summary`.
    fn carry_out(self, is_dry: bool, summary: &str) -> Result<String> {
        let preview = join_lines(self.preview);
        if is_dry || self.changed_clients.is_empty() {
            return Ok(preview);
        }
        if !terminal::agrees(&preview) {
            return Err(Error::NotConfirmed("nothing was changed".into()));
        }
        // A receipt holds the earlier text of the settings, which may have keys in it.
        let receipts = UserDirs::of_user()
            .map_err(Error::failed)?
            .state
            .join("setup");
        create_private_dir(&receipts).map_err(|error| unusable(&receipts, error))?;
        self.files.commit()?;
        remove_if_empty(self.old_folders);
        for client in self.changed_clients {
            last_seen::forget(&client.to_string());
        }
        Ok(summary.into())
    }
}

/// A preview of what the files on disk lack.
fn missing_settings(changes: &[FileChanges]) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for FileChanges { file, patches } in changes {
        let document = Document::open(file)?;
        let missing = Vec::from_iter(patches.iter().filter(|patch| !document.has(patch)));
        if !missing.is_empty() {
            rows.push(format!("  {}", file.display()));
            rows.extend(missing.iter().map(|patch| format!("    {patch}")));
        }
    }
    Ok(rows)
}
