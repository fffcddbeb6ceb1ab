//! Decides how a Next.js app runs: as a static export, a standalone server, or an ordinary server.

use super::bundle::Bundle;
use super::start::StartCommand;
use super::{BuildOutput, config};
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::normalize;
use crate::dockerize::app::shell::Invocation;

const PAGE_DIRS: [&str; 4] = ["app", "pages", "src/app", "src/pages"];

/// `declared` is the start command that the app declares.
pub fn build_output(
    app: &AppDir,
    declared: Option<StartCommand>,
    build_trace: &[Invocation],
) -> Result<BuildOutput, DeclineReason> {
    if !PAGE_DIRS.iter().any(|dir| app.has_dir(dir)) {
        return match declared {
            Some(start) if build_trace.iter().any(builds_other_dir) => {
                Ok(BuildOutput::Server(start))
            }
            _ => Err("found no app or pages directory for Next.js".into()),
        };
    }

    let config = config::read(app, "next");
    let dist_dir = pattern!(r#"\bdistDir\s*:\s*["']([^"']+)"#).first_capture(&config);
    let output = match config::output_mode(&config) {
        Some("export") => {
            BuildOutput::Site(Bundle::multi_page(&normalize(dist_dir.unwrap_or("out"))))
        }
        Some("standalone") if dist_dir.is_none() => BuildOutput::NextStandalone {
            has_public_dir: app.has_dir("public"),
        },
        _ => match declared {
            Some(start) if is_custom_start(&start) => BuildOutput::Server(start),
            _ => BuildOutput::Server(StartCommand::from_argv(app, &["next", "start"])),
        },
    };
    Ok(output)
}

/// Whether the command runs a custom server, or prepares for `next start` without a second build.
fn is_custom_start(start: &StartCommand) -> bool {
    let has_preparation = start.trace.len() > 1
        && start
            .trace
            .last()
            .is_some_and(|last| is_next_command(last, "start"));
    let builds_again = start
        .trace
        .iter()
        .any(|invocation| is_next_command(invocation, "build"));
    start.main_file.is_some() || (has_preparation && !builds_again)
}

/// Whether the invocation builds an app in a subdirectory or in a workspace member.
fn builds_other_dir(invocation: &Invocation) -> bool {
    let arguments = &invocation.arguments;
    let has_dir_operand = arguments
        .get(1)
        .is_some_and(|argument| !argument.starts_with('-'));
    let builds_subdir =
        is_next_command(invocation, "build") && (has_dir_operand || !invocation.dir.is_empty());
    let selects_member = arguments
        .iter()
        .any(|argument| argument.starts_with("--filter") || argument.starts_with("--workspace"));
    builds_subdir || selects_member || invocation.program == "turbo"
}

fn is_next_command(invocation: &Invocation, subcommand: &str) -> bool {
    invocation
        .command_line()
        .starts_with(&format!("next {subcommand}"))
}
