//! The failing step and its cause, out of a build's output.

use crate::base::truncate;
use crate::text::logs::{Digest, Line, Options};

/// The failing step's own output is digested to this size.
const CAUSE_BYTES: usize = 4000;
const CAUSE_LINES: usize = 80;
const STEP_BYTES: usize = 200;
/// How a digest's closing hint starts.
const PAGING_HINT: &str = "Page or grep:";

/// `None` when the output names no step that failed.
/// `keep` is given that step's output, and names the command that pages through it, if there is one.
pub fn failure(
    transcript: &[&str],
    keep: impl FnOnce(&[&str]) -> Option<String>,
) -> Option<String> {
    let (step, output, error) = buildkit(transcript).or_else(|| classic(transcript))?;
    let pager = keep(&output);
    let options = Options {
        sources: vec![String::new()],
        command: pager.clone().unwrap_or_default(),
        max_bytes: CAUSE_BYTES,
        max_lines: CAUSE_LINES,
        ..Options::default()
    };
    let mut digest = Digest::new(options);
    output.into_iter().for_each(|text| {
        digest.push(Line {
            source: 0,
            stderr: false,
            time: "",
            text,
        })
    });
    // The step's text is in the heading already.
    let error = error
        .rsplit_once("did not complete successfully: ")
        .map_or(error, |(_, code)| code);
    let error = error
        .rsplit_once("returned a non-zero code: ")
        .map_or(error.to_owned(), |(_, code)| format!("exit code: {code}"));
    let digest = digest.finish();
    let cause = match (pager, digest.rsplit_once(PAGING_HINT)) {
        (None, Some((counted, _))) => format!("{}\n", counted.trim_end()),
        _ => digest,
    };
    Some(format!(
        "build failed at {}\n{cause}{error}",
        truncate(step, STEP_BYTES)
    ))
}

/// BuildKit's last word on a build that failed.
pub fn is_verdict(line: &str) -> bool {
    line.contains("failed to solve") || line.contains("failed to build")
}

/// `#7 [2/3] RUN x`, then `#7 0.123 output`, then `#7 ERROR: why`. Steps that run at once take turns.
fn buildkit<'a>(transcript: &[&'a str]) -> Option<(&'a str, Vec<&'a str>, &'a str)> {
    // A step can fail and the build go on, as when a cache cannot be imported.
    transcript.iter().rfind(|line| is_verdict(line))?;
    let numbered = |line: &&'a str| line.strip_prefix('#')?.split_once(' ');
    let is_failure =
        |text: &str| text.starts_with("ERROR: ") && !text.ends_with("context canceled");
    let (at, (number, error)) = transcript
        .iter()
        .enumerate()
        .filter_map(|(at, line)| Some((at, numbered(line)?)))
        .rfind(|(_, (_, text))| is_failure(text))?;
    let own: Vec<&str> = transcript
        .iter()
        .take(at)
        .filter_map(numbered)
        .filter(|(other, _)| *other == number)
        .map(|(_, text)| text)
        .collect();
    let output = own
        .iter()
        .filter_map(|text| {
            text.split_once(' ')
                .filter(|(seconds, _)| seconds.parse::<f32>().is_ok())
        })
        .map(|(_, text)| text);
    let step = own
        .iter()
        .rfind(|text| text.starts_with('['))
        .copied()
        .unwrap_or("a step");
    Some((step, output.collect(), error.trim_start_matches("ERROR: ")))
}

/// `Step 2/3 : RUN x`, then its output, then the error.
fn classic<'a>(transcript: &[&'a str]) -> Option<(&'a str, Vec<&'a str>, &'a str)> {
    let start = transcript
        .iter()
        .rposition(|line| line.starts_with("Step ") && line.contains(" : "))?;
    let (step, rest) = transcript.get(start..)?.split_first()?;
    if rest
        .iter()
        .any(|line| line.starts_with("Successfully built "))
    {
        return None;
    }
    let is_chatter = |line: &&str| {
        line.trim().is_empty()
            || [" --->", "Removing intermediate"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let mut output: Vec<&str> = rest
        .iter()
        .copied()
        .filter(|line| !is_chatter(line))
        .collect();
    let error = output
        .iter()
        .rposition(|line| line.contains("returned a non-zero code"))
        .or(output.len().checked_sub(1))?;
    let error = output.remove(error);
    Some((step, output, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_after_a_good_build_is_not_the_builds() {
        let later = "Error response from daemon: port is already allocated";
        let classic = [
            "Step 1/1 : FROM a",
            "Successfully built 4f4fb700ef54",
            later,
        ];
        let buildkit = [
            "#4 importing cache",
            "#4 ERROR: not found",
            "#5 DONE 0.1s",
            later,
        ];
        assert_eq!(failure(&classic, |_| None), None);
        assert_eq!(failure(&buildkit, |_| None), None);
    }

    #[test]
    fn output_that_is_not_kept_is_counted_with_no_command() {
        let mut transcript = vec!["Step 1/1 : RUN make"];
        transcript.extend(["compiling"; 300]);
        transcript.push("The command returned a non-zero code: 2");
        let text = failure(&transcript, |_| None).unwrap();
        assert!(
            text.ends_with("299 lines left out.\nexit code: 2"),
            "{text}"
        );
    }
}
