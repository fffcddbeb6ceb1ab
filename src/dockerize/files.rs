//! The Dockerfile and its ignore file. A file of the user's is replaced only with their yes.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{App, Report, root_of};
use crate::access::{Access, Want};
use crate::app;
use crate::confirm::Needs;
use crate::engine::cli::Cli;
use crate::error::{Error, Result};
use crate::plan::{Concern, Recall, preview};
use crate::policy::Verdict;
use crate::render::when;
use crate::session::Subject;
use crate::text::{read_file, sha256};

const MAX_DOCKERFILE_BYTES: usize = 256 << 10;

pub struct Files {
    pub dockerfile: PathBuf,
    /// What `docker run` should set.
    pub env: Vec<(String, String)>,
    pub remark: String,
}

impl App<'_> {
    pub(super) async fn write_files(&self, report: &mut Report) -> Result<Files> {
        let (request, analysis) = (self.request, &self.analysis);
        let dockerfile = analysis
            .existing_dockerfile
            .clone()
            .unwrap_or(self.folder.join("Dockerfile"));
        let recipe = app::recipe(
            analysis,
            &app::Options {
                base_image: request.base_image.clone(),
                copyright: request.copyright.clone(),
            },
        );
        let env = recipe
            .as_ref()
            .map(|recipe| recipe.env.clone())
            .unwrap_or_default();
        let (text, ignore) = match (&request.dockerfile, &analysis.existing_dockerfile, recipe) {
            (Some(text), ..) if text.len() > MAX_DOCKERFILE_BYTES => {
                return Err(Error::failed(
                    "the Dockerfile is larger than the limit of 256 KB",
                ));
            }
            (Some(text), ..) => (Some(text.clone()), app::dockerignore(analysis)),
            (None, Some(_), _) => (None, app::dockerignore(analysis)),
            (None, None, recipe) => recipe
                .map(|recipe| (Some(recipe.dockerfile), recipe.dockerignore))
                .map_err(Error::failed)?,
        };
        let ignores_options = request.base_image.is_some() || request.copyright.is_some();
        let remark = when(
            text.is_none(),
            format!(
                "used the existing Dockerfile as it is{}",
                when(
                    ignores_options,
                    ", so the base image and copyright were not applied"
                )
            ),
        );
        let mut wanted = Vec::from_iter(text.map(|text| (dockerfile.clone(), text)));
        wanted.push((self.ignore_file(&dockerfile, &ignore).await, ignore));
        wanted.retain(|(file, text)| {
            read_file(file)
                .ok()
                .is_none_or(|old| !old.lines().eq(text.lines()))
        });
        self.write(&wanted).await?;
        report.written = wanted
            .iter()
            .map(|(file, _)| {
                file.strip_prefix(&self.folder)
                    .unwrap_or(file)
                    .display()
                    .to_string()
            })
            .collect();
        Ok(Files {
            dockerfile,
            env,
            remark,
        })
    }

    /// Where the user's own `.dockerignore` lets secrets in, BuildKit can be given a second file instead.
    /// The classic builder reads only the one.
    async fn ignore_file(&self, dockerfile: &Path, text: &str) -> PathBuf {
        let usual = self.analysis.context.join(".dockerignore");
        let falls_short = read_file(&usual).is_ok_and(|old| !old.lines().eq(text.lines()));
        let has_buildkit = async {
            std::env::var("DOCKER_BUILDKIT").as_deref() != Ok("0")
                && Cli::new(vec!["buildx".into(), "version".into()], &self.folder)
                    .output()
                    .await
                    .is_ok()
        };
        if falls_short && has_buildkit.await {
            dockerfile.with_added_extension("dockerignore")
        } else {
            usual
        }
    }

    async fn write(&self, files: &[(PathBuf, String)]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let dtool = &self.session.dtool;
        let (site, verdict) = (
            dtool.site(&self.folder, self.engine.endpoint()),
            dtool.policy.access(Access::Overwrite),
        );
        let mut needs = Needs::default();
        for (file, text) in files {
            root_of(dtool, file)?;
            if let Some(reach) = site
                .judge(&Want::Write(file.clone()))
                .filter(|_| verdict > Verdict::Allow)
            {
                let key = sha256(&format!("{file:?}{:?}{text}", read_file(file).ok()));
                needs.concerns.push(Concern {
                    verdict,
                    text: format!("it {}", reach.what),
                    key,
                    recall: Recall::Once,
                });
            }
        }
        let names: Vec<_> = files
            .iter()
            .map(|(file, _)| file.to_string_lossy())
            .collect();
        let subject = Subject::new(
            &self.engine.host,
            &self.folder,
            &format!("dockerize: write {}", names.join(" ")),
            self.engine.masker(),
        );
        let reasons: Vec<String> = needs
            .concerns
            .iter()
            .map(|concern| concern.text.clone())
            .collect();
        let by = match verdict {
            _ if needs.is_empty() => "policy",
            Verdict::Deny => {
                return Err(Error::Denied(format!(
                    "{}, which the policy forbids",
                    reasons.join("; ")
                )));
            }
            _ => self
                .session
                .approve(
                    &subject,
                    self.engine,
                    needs,
                    &preview(&[], &reasons, &[], &[]),
                    self.caller,
                )
                .await?
                .by(),
        };
        self.session
            .record_intent(&subject, by, std::iter::empty())?;
        let written = files.iter().try_for_each(|(file, text)| {
            replace(file, text)
                .map_err(|error| Error::Failed(format!("cannot write {}: {error}", file.display())))
        });
        self.session
            .record_result(&subject, i32::from(written.is_err()), None);
        written
    }
}

/// Whole or not at all, and never through a link.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut draft = builder.tempfile_in(file.parent().unwrap_or(file))?;
    draft.write_all(text.as_bytes())?;
    Ok(draft.persist(file).map(drop)?)
}
