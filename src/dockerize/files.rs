//! The Dockerfile and its ignore file. A file that holds work of the user's is replaced only with their yes.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::written::Written;
use super::{App, Report, app, root_of};
use crate::base::{Error, Result, join_lines, read_file, run_blocking, text_if};
use crate::effect::{CliCall, FileWrite, PlanBuilder};
use crate::engine::{AtomicFile, capture_output};
use crate::gate::CommandSummary;
use crate::syntax::{AboutVerb, Invocation};

const MAX_DOCKERFILE_BYTES: usize = 256 << 10;

/// Starts the ignore file that stands in for the user's own.
const STAND_IN_HEADER: &str =
    "# Docker reads this file instead of .dockerignore. dtool copied that one and added to it.\n";

pub struct Files {
    pub dockerfile: PathBuf,
    /// What `docker run` should set.
    pub env: Vec<(String, String)>,
    /// Whether the Dockerfile was made from the analysis just now, and so agrees with it.
    pub is_generated: bool,
    pub remark: String,
}

impl App<'_> {
    pub(super) async fn write_files(&self, report: &mut Report) -> Result<Files> {
        let (request, analysis) = (self.request, &self.analysis);
        let existing = analysis.existing_dockerfile.clone();
        let is_generated = request.dockerfile.is_none() && existing.is_none();
        let dockerfile = existing.unwrap_or(self.folder.join("Dockerfile"));
        let options = app::Options {
            base_image: request.base_image.clone(),
            copyright: request.copyright.clone(),
        };
        let recipe = app::recipe(analysis, &options);
        let mut env = recipe.as_ref().map_or(Vec::new(), |it| it.env.clone());
        let (text, ignore) = if is_generated {
            let recipe = recipe.map_err(|error| match analysis.is_declined() {
                true => Error::failed(analysis),
                false => Error::failed(error),
            })?;
            (Some(recipe.dockerfile), recipe.dockerignore)
        } else {
            env.extend(request.port.map(|port| ("PORT".into(), port.to_string())));
            (request.dockerfile.clone(), app::dockerignore(analysis))
        };
        if text
            .as_ref()
            .is_some_and(|it| it.len() > MAX_DOCKERFILE_BYTES)
        {
            return Err(Error::failed(
                "the Dockerfile is larger than the limit of 256 KB",
            ));
        }
        let has_options = options.base_image.is_some() || options.copyright.is_some();
        let remark = join_lines([
            text_if(text.is_none(), "used the existing Dockerfile as it is"),
            text_if(
                has_options && !is_generated,
                "the base image and copyright apply only to a generated Dockerfile",
            ),
        ]);
        let mut wanted = Vec::from_iter(text.map(|text| (dockerfile.clone(), text)));
        wanted.extend(self.ignore_file(&dockerfile, ignore, is_generated).await?);
        wanted
            .retain(|(file, text)| !read_file(file).is_ok_and(|old| old.lines().eq(text.lines())));
        self.write(&wanted).await?;
        let shown = |file: &Path| {
            let file = file.strip_prefix(&self.folder).unwrap_or(file);
            file.display().to_string()
        };
        report.written = wanted.iter().map(|(file, _)| shown(file)).collect();
        Ok(Files {
            dockerfile,
            env,
            is_generated,
            remark,
        })
    }

    /// The ignore file to write, unless the user's own does the job. `complete` is the context's
    /// `.dockerignore` with all that it lacks.
    async fn ignore_file(
        &self,
        dockerfile: &Path,
        complete: String,
        is_generated: bool,
    ) -> Result<Option<(PathBuf, String)>> {
        let analysis = &self.analysis;
        let falls_short = |rules: &str| {
            let (analysis, rules) = (analysis.clone(), rules.to_owned());
            run_blocking(move || app::lets_harm_in(&analysis, &rules, is_generated))
        };
        let usual = analysis.context.join(".dockerignore");
        let usual_rules = read_file(&usual).ok();
        // BuildKit prefers this file, so the user's can stay as it is. The classic builder ignores it.
        let beside = dockerfile.with_added_extension("dockerignore");
        let stand_in = format!("{STAND_IN_HEADER}{complete}");
        if let Ok(rules) = read_file(&beside)
            && self.has_buildkit().await
        {
            let is_copied = |rule: &str| rules.lines().any(|line| line == rule);
            let is_outdated = rules.starts_with(STAND_IN_HEADER)
                && !usual_rules.unwrap_or_default().lines().all(is_copied);
            return Ok(if is_outdated {
                Some((beside, stand_in))
            } else {
                let is_short = falls_short(&rules).await?;
                is_short.then(|| (beside, app::with_secrets_ignored(analysis, &rules)))
            });
        }
        Ok(match usual_rules {
            Some(rules) if !falls_short(&rules).await? => None,
            Some(_) if self.has_buildkit().await => Some((beside, stand_in)),
            _ => Some((usual, complete)),
        })
    }

    async fn has_buildkit(&self) -> bool {
        let buildx = CliCall::new(Invocation::new(AboutVerb::Buildx), &self.folder);
        let choice = std::env::var("DOCKER_BUILDKIT").unwrap_or_default();
        match choice.to_lowercase().as_str() {
            "" => capture_output(&buildx).await.is_ok(),
            "0" | "f" | "false" => false,
            _ => true,
        }
    }

    async fn write(&self, files: &[(PathBuf, String)]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let (dtool, engine, mut plan) = (&self.session.dtool, self.engine, PlanBuilder::default());
        let own = Written::in_folder(&dtool.dirs.state);
        for (file, text) in files {
            root_of(dtool, file)?;
            let write = FileWrite::generated(file, text, own.is_untouched(file));
            plan.actions.writes.push(write);
        }
        let names = Vec::from_iter(files.iter().map(|(file, _)| file.to_string_lossy()));
        let deed = format!("dockerize: write {}", names.join(" "));
        let subject = CommandSummary::new(&engine.host, &self.folder, &deed, engine.masker())
            .part_of("dockerize");
        let plan = plan.build(None, dtool.sandbox(&self.folder, engine.address()));
        let clearance = self
            .session
            .pass(plan, &subject, engine, self.caller)
            .await?;
        let mut writes = clearance.writes.into_iter().zip(files);
        let written = writes.try_for_each(|(write, (file, text))| {
            let mut draft = AtomicFile::begin(write)?;
            (draft.content.write_all(text.as_bytes())).map_err(Error::failed)?;
            draft.finish()?;
            // A record that is lost costs only a question.
            drop(own.remember(file, text));
            Ok(())
        });
        (dtool.gate).record_result(&subject, i32::from(written.is_err()), None, None);
        written
    }
}
