//! Builds the app's image, and goes on to run it unless the request stops earlier.

use super::files::BuildFiles;
use super::{App, Report, Stage, Status, app};
use crate::base::{Result, join_lines, read_file};
use crate::job::Reply;
use crate::syntax::quote;

const IGNORED_FILE_HINT: &str = ".env files, keys and .git are kept out of the build; a line !FILE at the end of the ignore file lets one in";

impl App<'_> {
    pub(super) async fn build_and_run(
        &mut self,
        files: &BuildFiles,
        report: &mut Report,
    ) -> Result<Reply> {
        let build_command = self.build_command(files);
        if self.request.stop_after == Some(Stage::Dockerfile) {
            let run_command = self.run_command(&files.env, self.analysis.port);
            let text = format!("next: {build_command} && {run_command}");
            return Ok(report.finish(Status::Written, text));
        }

        let mut built = self.run_line(build_command).await.reply;
        if built.status != 0 {
            let lacks_file = built.text.contains("COPY") && built.text.contains("not found");
            if lacks_file {
                built.text = join_lines([built.text, IGNORED_FILE_HINT.into()]);
            }
            return Ok(built);
        }
        report.image = Some(self.names.image.clone());

        if !files.is_generated && self.request.port.is_none() {
            self.analysis.port = self.port_of_image(files).await?;
        }
        if self.request.stop_after == Some(Stage::Build) {
            let run_command = self.run_command(&files.env, self.analysis.port);
            let text = format!("built {}\nnext: {run_command}", built.text.trim_end());
            return Ok(report.finish(Status::Built, text));
        }
        self.run_container(&files.env, report).await
    }

    fn build_command(&self, files: &BuildFiles) -> String {
        quote([
            "docker",
            "build",
            "-t",
            &self.names.image,
            "-f",
            &files.dockerfile.to_string_lossy(),
            &self.analysis.context.to_string_lossy(),
        ])
    }

    /// Returns the port for an image that was built from the user's own Dockerfile.
    ///
    /// If that names none, the image may inherit one, as from `nginx`. That is better than a guess.
    async fn port_of_image(&self, files: &BuildFiles) -> Result<Option<u16>> {
        let image = self.engine.image(&self.names.image).await?;
        let exposed = image.config.exposed_ports.keys();
        let mut exposed: Vec<u16> = exposed
            .filter_map(|port| port.strip_suffix("/tcp")?.parse().ok())
            .collect();
        exposed.sort_unstable();

        let dockerfile = read_file(&files.dockerfile).unwrap_or_default();
        let guess = self.analysis.port;
        Ok(app::port_in_dockerfile(&dockerfile)
            .or(guess.filter(|port| exposed.contains(port)))
            .or(app::likeliest_port(&exposed))
            .or(guess))
    }
}
