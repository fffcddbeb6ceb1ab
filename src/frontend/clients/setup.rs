//! `dtool setup` and `dtool setup --remove`.
//!
//! Both work out the new text of every file in memory, show the user a preview, and only then write.
//! Each client's changes are recorded in a [`Receipt`]. A repeated setup first undoes what the receipt
//! lists, so it always starts from the user's own settings.

use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::changes::{ChangeBuilder, FileChanges, REVISION, advice_after_setup};
use super::document::Document;
use super::receipt::{ChangedFile, FORMAT_VERSION, Receipt};
use super::transaction::{Transaction, missing_parent_dirs, remove_empty_dirs, unusable_file};
use super::{AgentClient, binary, own_objects};
use crate::base::{Error, Result, create_private_dir, join_lines};
use crate::frontend::shim::directory::ShimDir;
use crate::frontend::{last_seen, terminal};
use crate::session::Settings;

/// Sets up the client that is named, or all that are installed. Returns the text to print.
pub fn install(
    named: Option<AgentClient>,
    is_dry_run: bool,
    settings: &Settings,
) -> Result<String> {
    let clients = clients_to_set_up(named)?;
    let shim_dir = ShimDir::for_settings(&Settings {
        binary: Some(binary::stable_path(&settings.binary())?),
        ..settings.clone()
    })?;
    let mut plan = SetupPlan::default();
    // In a setup by an earlier release, clients may share a file. So the last one is undone first.
    for client in clients.iter().rev() {
        plan.undo_earlier_setup(*client)?;
    }
    for client in clients {
        plan.add_client(client, &shim_dir)?;
    }
    plan.transaction.check()?;
    if !is_dry_run {
        shim_dir.install()?;
    }
    let summary = plan.confirm_and_commit(
        is_dry_run,
        "Done. Restart the clients; dtool doctor then says how each is guarded, and dtool setup --remove undoes this.",
    )?;
    if is_dry_run {
        return Ok(summary);
    }
    // The clients are set up by now, so a failure here is only reported.
    let offer = own_objects::offer(settings);
    let offer = offer.unwrap_or_else(|error| format!("Your policy is unchanged: {error}"));
    Ok(join_lines([offer, summary]))
}

/// Undoes the setup of the client that is named, or of all. Returns the text to print.
///
/// Fails in an agent's shell, so that an agent cannot remove its own guard.
pub fn remove(named: Option<AgentClient>, is_dry_run: bool) -> Result<String> {
    if !is_dry_run && let Some(client) = terminal::controlling_agent() {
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
        plan.remove_client(client)?;
    }
    plan.transaction.check()?;
    plan.confirm_and_commit(is_dry_run, "Done. Restart the clients.")
}

fn clients_where(predicate: impl Fn(AgentClient) -> bool) -> Vec<AgentClient> {
    let all = AgentClient::VARIANTS.iter().copied();
    all.filter(|client| predicate(*client)).collect()
}

/// Fails if no client is named and none is found.
fn clients_to_set_up(named: Option<AgentClient>) -> Result<Vec<AgentClient>> {
    let is_selected = |client: AgentClient| match named {
        Some(named) => client == named,
        None => Receipt::exists(client) || client.is_installed(),
    };
    // VS Code takes its hooks from Copilot's settings.
    let is_needed_by_vscode =
        |client| client == AgentClient::Copilot && is_selected(AgentClient::Vscode);
    let clients = clients_where(|client| is_selected(client) || is_needed_by_vscode(client));
    if clients.is_empty() {
        let names: Vec<String> = AgentClient::VARIANTS
            .iter()
            .map(ToString::to_string)
            .collect();
        return Err(Error::Failed(format!(
            "found no agent client; name one of {}, or start any other with dtool shell -- PROGRAM",
            names.join(", ")
        )));
    }
    Ok(clients)
}

/// Everything that one run is going to do.
#[derive(Default)]
struct SetupPlan {
    transaction: Transaction,
    /// The lines that the user is shown.
    preview: Vec<String>,
    changed_clients: Vec<AgentClient>,
    /// Directories that an earlier setup created. They are removed if they end up empty.
    previous_dirs: Vec<PathBuf>,
}

impl SetupPlan {
    /// Must come before [`Self::add_client`], so that the user's own values are known, and nothing of
    /// the earlier setup stays.
    fn undo_earlier_setup(&mut self, client: AgentClient) -> Result<()> {
        // Setting the receipt first makes the commit write it first. So the setup can be undone even if
        // the process is killed halfway.
        self.transaction.set(&Receipt::path(client)?, None)?;
        if let Some(receipt) = Receipt::load(client)? {
            for changed in &receipt.files {
                self.revert_file(changed)?;
            }
        }
        Ok(())
    }

    fn add_client(&mut self, client: AgentClient, shim_dir: &ShimDir) -> Result<()> {
        let receipt_path = Receipt::path(client)?;
        let previous = Receipt::load(client)?;
        let builder = ChangeBuilder {
            client,
            shim_dir,
            read_user_settings: &|file| self.read_document(file),
        };
        let changes = builder.build()?;
        let missing_settings = preview_missing_settings(&changes)?;

        if let Some(previous) = &previous
            && missing_settings.is_empty()
            && previous.revision == REVISION
            && previous.command == shim_dir.dtool_command
        {
            // The earlier setup is up to date, so it is not undone after all.
            self.transaction.discard(&receipt_path);
            for changed in &previous.files {
                self.transaction.discard(&changed.file);
            }
            self.preview
                .push(format!("{}: set up already", client.product_name()));
            return Ok(());
        }

        self.preview.push(format!("{}:", client.product_name()));
        self.preview.extend(missing_settings);
        if let Some(advice) = advice_after_setup(client) {
            self.preview.push(format!("  {advice}"));
        }
        let receipt = Receipt {
            version: FORMAT_VERSION,
            revision: REVISION,
            command: shim_dir.dtool_command.clone(),
            files: self.patch_files(changes, previous)?,
        };
        let receipt_text = serde_json::to_string(&receipt).map_err(Error::failed)?;
        self.transaction.set(&receipt_path, Some(receipt_text))?;
        self.changed_clients.push(client);
        Ok(())
    }

    fn remove_client(&mut self, client: AgentClient) -> Result<()> {
        let Some(receipt) = Receipt::load(client)? else {
            self.preview
                .push(format!("{}: not set up", client.product_name()));
            return Ok(());
        };
        self.preview.push(format!("{}:", client.product_name()));
        for changed in receipt.files {
            let was_edited = self.transaction.read(&changed.file)? != changed.after;
            self.revert_file(&changed)?;
            let file = changed.file.display();
            self.preview.push(if was_edited {
                format!("  {file} is restored, except for your edits since setup")
            } else if changed.before.is_none() {
                format!("  {file} is removed")
            } else {
                format!("  {file} is restored")
            });
            self.previous_dirs.extend(changed.created_dirs);
        }
        self.transaction.set(&Receipt::path(client)?, None)?;
        self.changed_clients.push(client);
        Ok(())
    }

    /// Parses a file as it is with the edits so far.
    fn read_document(&self, file: &Path) -> Result<Document> {
        Document::parse(file, self.transaction.read(file)?.as_deref())
    }

    /// Restores a file byte for byte if nobody has edited it since the setup, and otherwise setting by
    /// setting. A file that the user has deleted stays deleted.
    fn revert_file(&mut self, changed: &ChangedFile) -> Result<()> {
        let file = &changed.file;
        let current_text = self.transaction.read(file)?;
        if current_text == changed.after {
            return self.transaction.set(file, changed.before.clone());
        }
        if current_text.is_none() {
            return Ok(());
        }
        let mut document = self.read_document(file)?;
        let before = Document::parse(file, changed.before.as_deref())?;
        for patch in &changed.patches {
            document
                .revert(patch, &before)
                .map_err(|cause| unusable_file(file, cause))?;
        }
        let reverted_text = document.to_string();
        let is_blank = reverted_text
            .chars()
            .all(|c| c.is_whitespace() || "{}".contains(c));
        let was_created_by_setup = changed.before.is_none();
        if is_blank && was_created_by_setup {
            self.transaction.set(file, None)
        } else {
            self.transaction.set(file, Some(reverted_text))
        }
    }

    /// Applies one client's changes, and returns their records for the receipt that replaces `previous`.
    fn patch_files(
        &mut self,
        changes: Vec<FileChanges>,
        previous: Option<Receipt>,
    ) -> Result<Vec<ChangedFile>> {
        let previous_dirs: Vec<PathBuf> = previous
            .into_iter()
            .flat_map(|receipt| receipt.files)
            .flat_map(|changed| changed.created_dirs)
            .collect();
        let mut changed_files = Vec::new();
        for file_changes in changes {
            changed_files.push(self.patch_file(file_changes, &previous_dirs)?);
        }
        self.previous_dirs.extend(previous_dirs);
        Ok(changed_files)
    }

    /// Those of the `previous_dirs` that hold the file still count as created by the setup.
    fn patch_file(
        &mut self,
        changes: FileChanges,
        previous_dirs: &[PathBuf],
    ) -> Result<ChangedFile> {
        let FileChanges { file, patches } = changes;
        let before = self.transaction.read(&file)?;
        let mut document = self.read_document(&file)?;
        for patch in &patches {
            document
                .apply(patch)
                .map_err(|cause| unusable_file(&file, cause))?;
        }
        let after = Some(document.to_string());
        self.transaction.set(&file, after.clone())?;

        let mut created_dirs = missing_parent_dirs(&file);
        let created_earlier = previous_dirs.iter().filter(|dir| file.starts_with(dir));
        created_dirs.extend(created_earlier.cloned());
        created_dirs.sort_by(|left, right| right.cmp(left));
        created_dirs.dedup();
        Ok(ChangedFile {
            file,
            before,
            after,
            patches,
            created_dirs,
        })
    }

    /// Shows the preview, writes the files once the user agrees, and returns `summary`. In a dry run, or
    /// if there is nothing to do, it only returns the preview.
    fn confirm_and_commit(self, is_dry_run: bool, summary: &str) -> Result<String> {
        let preview = join_lines(self.preview);
        if is_dry_run || self.changed_clients.is_empty() {
            return Ok(preview);
        }
        if !terminal::confirm(&preview) {
            return Err(Error::NotConfirmed("nothing was changed".into()));
        }
        // A receipt holds the earlier text of the settings, which may contain API keys.
        let receipt_dir = Receipt::dir()?;
        create_private_dir(&receipt_dir).map_err(|error| unusable_file(&receipt_dir, error))?;
        self.transaction.commit()?;
        remove_empty_dirs(self.previous_dirs);
        for client in self.changed_clients {
            last_seen::clear(&client.to_string());
        }
        Ok(summary.into())
    }
}

/// The preview lines for the patches that the files on disk lack.
fn preview_missing_settings(changes: &[FileChanges]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for FileChanges { file, patches } in changes {
        let document = Document::open(file)?;
        let missing: Vec<_> = patches
            .iter()
            .filter(|patch| !document.satisfies(patch))
            .collect();
        if !missing.is_empty() {
            lines.push(format!("  {}", file.display()));
            lines.extend(missing.iter().map(|patch| format!("    {patch}")));
        }
    }
    Ok(lines)
}
