//! Programs that only pick from text or lay it out. Their output is their whole result, so masking it alters no data.

use crate::syntax::bash::SHELLS;

/// These have no option that keeps their input.
const PLAIN: &str = "cat head tail cut tr column nl rev tac fold fmt paste expand unexpand col colrm pr shuf ts \
    less more most pager bat batcat strings jq jaq gojq yq json_pp gron";
const GREPS: &str = "grep egrep fgrep zgrep pcregrep pcre2grep ugrep ug rg ag ack";
const AWKS: &str = "awk mawk nawk goawk original-awk";
/// The first operand of each is the program that it runs.
const RUNNERS: &str = "busybox toybox node perl ruby";

pub fn is_filter(argv: &[String]) -> bool {
    let Some((program, arguments)) = argv.split_first() else {
        return false;
    };
    let name = file_name(program);
    // Homebrew and the BSDs put a g before the name of a GNU program.
    let gnu_name = name.strip_prefix('g');
    is_filter_named(name, arguments)
        || gnu_name.is_some_and(|name| is_filter_named(name, arguments))
}

/// Whether a later word is a filter, as in `timeout 5 grep x`. It is only a sign: `xargs grep x` has one too.
pub fn names_filter(argv: &[String]) -> bool {
    (1..argv.len()).any(|start| argv.get(start..).is_some_and(is_filter))
}

/// Whether a process that is no filter may yet start one, or turn into one. It has no arguments while it turns.
pub fn may_become_filter(argv: &[String]) -> bool {
    let is_shell = |word: &String| SHELLS.contains(&file_name(word).trim_start_matches('-'));
    argv.is_empty() || argv.iter().any(is_shell) || names_filter(argv)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn is_filter_named(name: &str, arguments: &[String]) -> bool {
    let is_in = |names: &str| names.split_whitespace().any(|known| known == name);
    match name {
        // With these, the count or the status is the result, and no text shows.
        _ if is_in(GREPS) => {
            let longs = ["quiet", "silent", "count", "files-with"];
            !has_option(arguments, "qcl", "efmABCdDgt", &longs)
        }
        "sort" => !has_option(arguments, "o", "ktST", &["output"]),
        // A second operand is a file to write.
        "uniq" => {
            let operands = arguments.iter().filter(|word| {
                (*word == "-" || !word.starts_with('-')) && word.parse::<u32>().is_err()
            });
            operands.count() < 2
        }
        "sed" => !arguments.iter().any(|script| sed_writes(script)),
        _ if is_in(AWKS) => !arguments.iter().any(|program| awk_writes(program)),
        // On macOS it runs as Python.
        _ if name.to_lowercase().starts_with("python") => {
            runs_json_tool(arguments) || runs_filter_script(arguments)
        }
        _ if SHELLS.contains(&name) || is_in(RUNNERS) => runs_filter_script(arguments),
        _ => is_in(PLAIN),
    }
}

/// A script in a filter's place, as version managers put there.
fn runs_filter_script(arguments: &[String]) -> bool {
    let is_harmless_option =
        |word: &&String| ["-e", "-u", "-eu", "-w", "-s", "-I", "-E"].contains(&word.as_str());
    let options = arguments.iter().take_while(is_harmless_option).count();
    let script = arguments.get(options..).unwrap_or_default();
    // After an option, a bare word could be code.
    let is_script = options == 0 || script.first().is_some_and(|path| path.starts_with('/'));
    is_script && is_filter(script)
}

/// `python -m json.tool`, with no file to write.
fn runs_json_tool(arguments: &[String]) -> bool {
    let mut words = arguments.iter().map(String::as_str);
    let mut after_options = words
        .by_ref()
        .skip_while(|word| word.starts_with('-') && !word.starts_with("-m"));
    let module = match after_options.next() {
        Some("-m") => after_options.next(),
        Some(option) => option.strip_prefix("-m"),
        None => None,
    };
    let files = words
        .filter(|word| (*word == "-" || !word.starts_with('-')) && word.parse::<u8>().is_err());
    matches!(module, Some("json.tool" | "json")) && files.count() < 2
}

/// Whether one of the `letters` or `longs` is given. What follows a letter of `with_value` is its value.
fn has_option(arguments: &[String], letters: &str, with_value: &str, longs: &[&str]) -> bool {
    let mut words = arguments.iter().take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        if let Some(long) = word.strip_prefix("--") {
            if longs.iter().any(|wanted| long.starts_with(wanted)) {
                return true;
            }
        } else if let Some(cluster) = word.strip_prefix('-') {
            let value_at = cluster.find(|letter| with_value.contains(letter));
            let switches = cluster
                .get(..value_at.unwrap_or(cluster.len()))
                .unwrap_or_default();
            if switches.contains(|letter| letters.contains(letter)) {
                return true;
            }
            if value_at.is_some_and(|index| index + 1 == cluster.len()) {
                words.next();
            }
        }
    }
    false
}

/// Whether a script has the command or the flag `w`, which a file's name follows.
fn sed_writes(script: &str) -> bool {
    script.split([';', '\n']).any(|command| {
        // Within a pattern or a replacement, a slash or the like still follows.
        let has_open_end = |file: &str| {
            !file
                .trim_end_matches(['g', 'p', 'I', 'd'])
                .ends_with(['/', '|', '#'])
        };
        command.match_indices("w ").any(|(index, _)| {
            let before = command.get(..index).unwrap_or_default();
            let before = before.trim_end_matches(['g', 'p', 'I', ' ']);
            let starts_command = before
                .chars()
                .next_back()
                .is_none_or(|last| !last.is_alphabetic());
            starts_command && command.get(index..).is_some_and(has_open_end)
        })
    })
}

/// Whether a program prints to a file or a command.
fn awk_writes(program: &str) -> bool {
    let code: String = program.split('"').step_by(2).collect();
    let mut prints = code
        .split("print")
        .skip(1)
        .filter_map(|it| it.split([';', '}', '\n']).next());
    code.contains("system(") || prints.any(|it| it.contains(['>', '|']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_keeps_or_counts_its_input_is_no_filter() {
        let judge = |line| is_filter(&shell_words::split(line).unwrap());
        for line in [
            "grep -iE key",
            "/usr/bin/awk '$2 > 5 {print $1}'",
            "awk '{print $1 \" -> \" $2}'",
            "sed -n 1,5p",
            "python3 -m json.tool",
            "/Python.app/Contents/MacOS/Python -m json.tool",
            "sh /usr/bin/egrep a",
            "ugrep -G --ignore-files --hidden -I --exclude-dir=.git PASS",
            "grep -e -c -eclient -- -l",
            "busybox grep a",
            "gsed 's/new /w x/g'",
            "gawk 1",
            "python3.12 -u -mjson.tool --indent 2",
            "python3 /usr/bin/yq .a",
            "perl -w /usr/bin/json_pp",
        ] {
            assert!(judge(line), "{line}");
        }
        for line in [
            "grep -q a",
            "sort -o f",
            "tee f",
            "gzip",
            "wc -l",
            "awk '{print > \"f\"}'",
            "sed 's/a/b/w f'",
            "python3 load.py",
            "awk '{print > $1}'",
            "uniq - f",
            "bash -c cat",
            "ugrep -G -ic a",
            "sort -ro f",
            "sed -n '/a/w /tmp/f'",
            "sed 's/a/b/gw f'",
            "python3 -m json.tool - f",
            "busybox gzip",
            "xargs grep a",
        ] {
            assert!(!judge(line), "{line}");
        }
    }
}
