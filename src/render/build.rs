//! Finds the step at which a build failed, and summarizes that step's output.
//!
//! It reads the plain output of BuildKit and of the classic builder.

use crate::base::truncate;
use crate::text::logs::{Digest, Line, Options};

// The failed step's output is digested to this size.
const MAX_DIGEST_BYTES: usize = 4000;
const MAX_DIGEST_LINES: usize = 80;

const MAX_INSTRUCTION_BYTES: usize = 200;

struct FailedStep<'a> {
    /// Such as `[2/3] RUN make`.
    instruction: &'a str,
    output: Vec<&'a str>,
    /// The builder's error message.
    error: &'a str,
}

/// Describes why a build failed. Returns `None` if the `transcript` shows no failed step.
///
/// `save_output` is given that step's whole output. If it saves it, it returns the command that
/// prints it again.
pub fn describe_failure(
    transcript: &[&str],
    save_output: impl FnOnce(&[&str]) -> Option<String>,
) -> Option<String> {
    let step = find_buildkit_failure(transcript).or_else(|| find_classic_failure(transcript))?;
    let paging_command = save_output(&step.output);
    let digest = digest_output(&step.output, paging_command);
    let instruction = truncate(step.instruction, MAX_INSTRUCTION_BYTES);
    let error = shorten_error(step.error);
    Some(format!("build failed at {instruction}\n{digest}{error}"))
}

/// Whether this is the line with which BuildKit ends a build that failed.
pub fn is_failure_line(line: &str) -> bool {
    line.contains("failed to solve") || line.contains("failed to build")
}

/// Digests a step's output. Without a `paging_command`, the hint on how to read the rest is dropped.
fn digest_output(output: &[&str], paging_command: Option<String>) -> String {
    let mut digest = Digest::new(Options {
        sources: vec![String::new()],
        command: paging_command.unwrap_or_default(),
        max_bytes: MAX_DIGEST_BYTES,
        max_lines: MAX_DIGEST_LINES,
        ..Options::default()
    });
    for &text in output {
        digest.push(Line {
            source: 0,
            stderr: false,
            time: "",
            text,
        });
    }
    digest.finish()
}

/// Drops the command from a builder's error, since the heading has it already.
fn shorten_error(mut error: &str) -> String {
    if let Some((_, cause)) = error.rsplit_once("did not complete successfully: ") {
        error = cause;
    }
    match error.rsplit_once("returned a non-zero code: ") {
        Some((_, code)) => format!("exit code: {code}"),
        None => error.to_owned(),
    }
}

/// A line of BuildKit's output: `#7 text`.
struct BuildkitLine<'a> {
    step_number: &'a str,
    text: &'a str,
}

impl<'a> BuildkitLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (step_number, text) = line.strip_prefix('#')?.split_once(' ')?;
        Some(Self { step_number, text })
    }

    /// A step that was canceled because another one failed is not the cause.
    fn is_failure(&self) -> bool {
        self.text.starts_with("ERROR: ") && !self.text.ends_with("context canceled")
    }

    /// Returns what the step's command printed. Such a line starts with the elapsed seconds.
    fn command_output(&self) -> Option<&'a str> {
        let (seconds, output) = self.text.split_once(' ')?;
        seconds.parse::<f32>().is_ok().then_some(output)
    }
}

/// BuildKit prints `#7 [2/3] RUN x`, then `#7 0.123 output`, then `#7 ERROR: why`.
/// The lines of steps that run in parallel are interleaved.
fn find_buildkit_failure<'a>(transcript: &[&'a str]) -> Option<FailedStep<'a>> {
    // A step can fail and the build go on, as when a cache cannot be imported.
    if !transcript.iter().rev().any(|line| is_failure_line(line)) {
        return None;
    }
    let lines: Vec<BuildkitLine> = transcript
        .iter()
        .filter_map(|line| BuildkitLine::parse(line))
        .collect();
    let error_index = lines.iter().rposition(BuildkitLine::is_failure)?;
    let error_line = lines.get(error_index)?;

    let mut step = FailedStep {
        instruction: "a step",
        output: Vec::new(),
        error: error_line.text.trim_start_matches("ERROR: "),
    };
    for line in lines.iter().take(error_index) {
        if line.step_number != error_line.step_number {
            continue;
        }
        if line.text.starts_with('[') {
            step.instruction = line.text;
        } else if let Some(output) = line.command_output() {
            step.output.push(output);
        }
    }
    Some(step)
}

/// The classic builder prints `Step 2/3 : RUN x`, then the step's output, then the error.
fn find_classic_failure<'a>(transcript: &[&'a str]) -> Option<FailedStep<'a>> {
    let last_step_index = transcript
        .iter()
        .rposition(|line| line.starts_with("Step ") && line.contains(" : "))?;
    let (instruction, rest) = transcript.get(last_step_index..)?.split_first()?;
    if rest
        .iter()
        .any(|line| line.starts_with("Successfully built "))
    {
        return None;
    }
    let mut output: Vec<&str> = rest
        .iter()
        .copied()
        .filter(|line| !is_classic_progress(line))
        .collect();
    let last_index = output.len().checked_sub(1)?;
    let error_index = output
        .iter()
        .rposition(|line| line.contains("returned a non-zero code"))
        .unwrap_or(last_index);
    let error = output.remove(error_index);
    Some(FailedStep {
        instruction,
        output,
        error,
    })
}

fn is_classic_progress(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with(" --->") || line.starts_with("Removing intermediate")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_after_a_successful_build_is_not_a_build_failure() {
        let later_error = "Error response from daemon: port is already allocated";
        let classic = [
            "Step 1/1 : FROM a",
            "Successfully built 4f4fb700ef54",
            later_error,
        ];
        let buildkit = [
            "#4 importing cache",
            "#4 ERROR: not found",
            "#5 DONE 0.1s",
            later_error,
        ];
        assert_eq!(describe_failure(&classic, |_| None), None);
        assert_eq!(describe_failure(&buildkit, |_| None), None);
    }

    #[test]
    fn output_that_is_not_saved_is_counted_without_a_paging_hint() {
        let mut transcript = vec!["Step 1/1 : RUN make"];
        transcript.extend(["compiling"; 300]);
        transcript.push("The command returned a non-zero code: 2");
        let text = describe_failure(&transcript, |_| None).unwrap();
        assert!(
            text.ends_with("299 lines left out.\nexit code: 2"),
            "{text}"
        );
    }
}
