//! Writes the Dockerfile and its ignore file. Replacing a file that the user has written needs approval.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::generated_files::GeneratedFiles;
use super::{App, Report, app, root_of};
use crate::base::{Error, Result, read_file, run_blocking};
use crate::effect::{CliCall, FileWrite, PlanBuilder};
use crate::engine::{AtomicFile, capture_output};
use crate::gate::{Cleared, CommandSummary};
use crate::syntax::{Invocation, MetaVerb};

const MAX_DOCKERFILE_BYTES: usize = 256 << 10;

/// The first line of a `Dockerfile.dockerignore` that dtool has written in place of the user's `.dockerignore`.
const OVERRIDE_HEADER: &str =
    "# Docker reads this file instead of .dockerignore. dtool copied that one and added to it.\n";

/// The files to build from, once they are written.
pub struct BuildFiles {
    pub dockerfile: PathBuf,
    /// The variables that `docker run` should set.
    pub env: Vec<(String, String)>,
    /// The Dockerfile was made from the analysis just now, and so agrees with it.
    pub is_generated: bool,
    pub notes: Vec<String>,
}

/// What the files should hold.
struct Contents {
    /// `None` if the existing Dockerfile is used.
    dockerfile: Option<String>,
    /// The context's `.dockerignore`, with every rule that it lacks.
    ignore_rules: String,
    env: Vec<(String, String)>,
}

struct NewFile {
    path: PathBuf,
    text: String,
}

impl App<'_> {
    pub(super) async fn write_files(&self, report: &mut Report) -> Result<BuildFiles> {
        let request = self.request;
        let existing = self.analysis.existing_dockerfile.clone();
        let is_generated = request.dockerfile.is_none() && existing.is_none();
        let dockerfile = existing.unwrap_or(self.dir.join("Dockerfile"));
        let contents = self.contents(is_generated)?;

        let mut notes = Vec::new();
        let mut files = Vec::new();
        match contents.dockerfile {
            Some(text) if text.len() > MAX_DOCKERFILE_BYTES => {
                return Err(Error::failed(
                    "the Dockerfile is larger than the limit of 256 KB",
                ));
            }
            Some(text) => files.push(NewFile::new(dockerfile.clone(), text)),
            None => notes.push("used the existing Dockerfile as it is".into()),
        }
        if !is_generated && (request.base_image.is_some() || request.copyright.is_some()) {
            notes.push("the base image and copyright apply only to a generated Dockerfile".into());
        }

        files.extend(
            self.ignore_file(&dockerfile, contents.ignore_rules, is_generated)
                .await?,
        );
        files.retain(|file| !file.is_up_to_date());
        self.write(&files).await?;
        for NewFile { path, .. } in &files {
            let relative = path.strip_prefix(&self.dir).unwrap_or(path);
            report.written_files.push(relative.display().to_string());
        }
        Ok(BuildFiles {
            dockerfile,
            env: contents.env,
            is_generated,
            notes,
        })
    }

    fn contents(&self, is_generated: bool) -> Result<Contents> {
        let request = self.request;
        let options = app::Options {
            base_image: request.base_image.clone(),
            copyright: request.copyright.clone(),
        };
        let recipe = app::recipe(&self.analysis, &options);

        if !is_generated {
            let mut env = recipe.map(|recipe| recipe.env).unwrap_or_default();
            env.extend(request.port.map(|port| ("PORT".into(), port.to_string())));
            return Ok(Contents {
                dockerfile: request.dockerfile.clone(),
                ignore_rules: app::dockerignore(&self.analysis),
                env,
            });
        }
        match recipe {
            Ok(recipe) => Ok(Contents {
                dockerfile: Some(recipe.dockerfile),
                ignore_rules: recipe.dockerignore,
                env: recipe.env,
            }),
            // The analysis says why, and what the caller can do instead.
            Err(_) if self.analysis.is_declined() => Err(Error::failed(&self.analysis)),
            Err(error) => Err(Error::failed(error)),
        }
    }

    /// Returns the ignore file to write, or `None` if the existing one keeps secrets out of the image.
    ///
    /// BuildKit prefers `Dockerfile.dockerignore`, so with that the user's `.dockerignore` can stay
    /// as it is. The classic builder reads only `.dockerignore`.
    async fn ignore_file(
        &self,
        dockerfile: &Path,
        full_rules: String,
        is_generated: bool,
    ) -> Result<Option<NewFile>> {
        let standard_path = self.analysis.context.join(".dockerignore");
        let standard_rules = read_file(&standard_path).ok();
        let override_path = dockerfile.with_added_extension("dockerignore");
        let new_override = NewFile::new(
            override_path.clone(),
            format!("{OVERRIDE_HEADER}{full_rules}"),
        );

        if let Ok(rules) = read_file(&override_path)
            && self.has_buildkit().await
        {
            if is_outdated_copy(&rules, &standard_rules.unwrap_or_default()) {
                return Ok(Some(new_override));
            }
            if self.are_rules_enough(&rules, is_generated).await? {
                return Ok(None);
            }
            let extended = app::with_secrets_ignored(&self.analysis, &rules);
            return Ok(Some(NewFile::new(override_path, extended)));
        }

        Ok(match standard_rules {
            Some(rules) if self.are_rules_enough(&rules, is_generated).await? => None,
            Some(_) if self.has_buildkit().await => Some(new_override),
            _ => Some(NewFile::new(standard_path, full_rules)),
        })
    }

    async fn are_rules_enough(&self, rules: &str, is_generated: bool) -> Result<bool> {
        let analysis = self.analysis.clone();
        let rules = rules.to_owned();
        run_blocking(move || !app::exposes_secret_file(&analysis, &rules, is_generated)).await
    }

    async fn has_buildkit(&self) -> bool {
        let setting = std::env::var("DOCKER_BUILDKIT").unwrap_or_default();
        match setting.to_lowercase().as_str() {
            "" => {
                let buildx_version = CliCall::new(Invocation::new(MetaVerb::Buildx), &self.dir);
                capture_output(&buildx_version).await.is_ok()
            }
            "0" | "f" | "false" => false,
            _ => true,
        }
    }

    /// Takes the writes through the gate like any other change, and makes them.
    async fn write(&self, files: &[NewFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let dtool = &self.session.dtool;
        let generated = GeneratedFiles::in_state_dir(&dtool.dirs.state);
        let mut plan = PlanBuilder::default();
        for NewFile { path, text } in files {
            root_of(dtool, path)?;
            let write = FileWrite::generated(path, text, generated.is_unedited(path));
            plan.actions.writes.push(write);
        }
        let plan = plan.build(None, dtool.sandbox(&self.dir, self.engine.address()));

        let paths: Vec<_> = files
            .iter()
            .map(|file| file.path.to_string_lossy())
            .collect();
        let description = format!("dockerize: write {}", paths.join(" "));
        let summary = CommandSummary::new(
            &self.session.agent,
            &self.engine.host,
            &self.dir,
            &description,
            self.engine.masker(),
        )
        .part_of("dockerize");
        let clearance = self
            .session
            .clear_plan(plan, &summary, self.engine, self.caller)
            .await?;

        let result = write_cleared(files, clearance.writes, &generated);
        dtool
            .gate
            .record_result(&summary, i32::from(result.is_err()), None, None);
        result
    }
}

impl NewFile {
    fn new(path: PathBuf, text: String) -> Self {
        Self { path, text }
    }

    /// Line endings do not count as a difference.
    fn is_up_to_date(&self) -> bool {
        read_file(&self.path).is_ok_and(|existing| existing.lines().eq(self.text.lines()))
    }
}

/// Whether dtool copied `override_rules` from a `.dockerignore` that has gained rules since.
fn is_outdated_copy(override_rules: &str, standard_rules: &str) -> bool {
    let is_copied = |rule: &str| override_rules.lines().any(|line| line == rule);
    override_rules.starts_with(OVERRIDE_HEADER) && !standard_rules.lines().all(is_copied)
}

fn write_cleared(
    files: &[NewFile],
    writes: Vec<Cleared<FileWrite>>,
    generated: &GeneratedFiles,
) -> Result<()> {
    for (NewFile { path, text }, write) in files.iter().zip(writes) {
        let mut file = AtomicFile::begin(write)?;
        file.content
            .write_all(text.as_bytes())
            .map_err(Error::failed)?;
        file.finish()?;
        // Without the record, the user is merely asked before the file is replaced.
        let _ = generated.record(path, text);
    }
    Ok(())
}
