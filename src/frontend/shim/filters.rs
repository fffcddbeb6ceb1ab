//! Recognizes filters from their argv: programs that only select from text or lay it out, such as
//! `grep` and `jq`.
//!
//! A filter's output is its whole result, so masking its input alters no data. A program is not a filter
//! if its arguments make it write a file, or report only a count or a status.

use crate::syntax::bash::SHELLS;

/// These are filters with any arguments, since they have no option that saves their input.
const SIMPLE_FILTERS: &str = "cat head tail cut tr column nl rev tac fold fmt paste expand unexpand col colrm pr shuf ts \
    less more most pager bat batcat strings jq jaq gojq yq json_pp gron";
const GREP_VARIANTS: &str = "grep egrep fgrep zgrep pcregrep pcre2grep ugrep ug rg ag ack";
const AWK_VARIANTS: &str = "awk mawk nawk goawk original-awk";
/// The first operand of each of these is the program that it runs.
const INTERPRETERS: &str = "busybox toybox node perl ruby";
/// Options of a shell or an interpreter that may come before the path of a script.
const INTERPRETER_OPTIONS: [&str; 7] = ["-e", "-u", "-eu", "-w", "-s", "-I", "-E"];

/// The options with which a program stops being a filter.
struct ExcludedOptions {
    /// The letters of the short options.
    short: &'static str,
    /// How the long options start.
    long_prefixes: &'static [&'static str],
    /// The letters of the program's other short options that take a value, which must be skipped.
    short_with_value: &'static str,
}

/// With these, a count, a status or a file name is the result, and no text shows.
const GREP_SUMMARY_OPTIONS: ExcludedOptions = ExcludedOptions {
    short: "qcl",
    long_prefixes: &["quiet", "silent", "count", "files-with"],
    short_with_value: "efmABCdDgt",
};

const SORT_OUTPUT_OPTIONS: ExcludedOptions = ExcludedOptions {
    short: "o",
    long_prefixes: &["output"],
    short_with_value: "ktST",
};

impl ExcludedOptions {
    fn appear_in(&self, arguments: &[String]) -> bool {
        let mut arguments = arguments.iter().take_while(|argument| *argument != "--");
        while let Some(argument) = arguments.next() {
            if let Some(long) = argument.strip_prefix("--") {
                if self
                    .long_prefixes
                    .iter()
                    .any(|prefix| long.starts_with(prefix))
                {
                    return true;
                }
            } else if let Some(cluster) = argument.strip_prefix('-') {
                // In `-iec`, `e` takes a value. So `i` is a switch, and `c` is that value.
                let value_option_index =
                    cluster.find(|letter| self.short_with_value.contains(letter));
                let switches = cluster
                    .get(..value_option_index.unwrap_or(cluster.len()))
                    .unwrap_or_default();
                if switches.contains(|letter| self.short.contains(letter)) {
                    return true;
                }
                let is_value_next =
                    value_option_index.is_some_and(|index| index + 1 == cluster.len());
                if is_value_next {
                    arguments.next();
                }
            }
        }
        false
    }
}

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

/// Whether an argument names a filter, as in `timeout 5 grep x`. That is only a hint that the filter
/// will read the input: it is also true for `xargs grep x`.
pub fn has_filter_argument(argv: &[String]) -> bool {
    (1..argv.len()).any(|start| argv.get(start..).is_some_and(is_filter))
}

/// Whether a process that is not a filter may still start one, or exec one. During an exec, its argv is
/// empty.
pub fn may_become_filter(argv: &[String]) -> bool {
    let is_shell =
        |argument: &String| SHELLS.contains(&file_name(argument).trim_start_matches('-'));
    argv.is_empty() || argv.iter().any(is_shell) || has_filter_argument(argv)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn is_filter_named(name: &str, arguments: &[String]) -> bool {
    let is_one_of = |names: &str| names.split_whitespace().any(|known| known == name);
    if is_one_of(GREP_VARIANTS) {
        !GREP_SUMMARY_OPTIONS.appear_in(arguments)
    } else if name == "sort" {
        !SORT_OUTPUT_OPTIONS.appear_in(arguments)
    } else if name == "uniq" {
        !uniq_writes_file(arguments)
    } else if name == "sed" {
        !arguments.iter().any(|script| sed_writes_file(script))
    } else if is_one_of(AWK_VARIANTS) {
        !arguments
            .iter()
            .any(|program| awk_redirects_output(program))
    } else if name.to_lowercase().starts_with("python") {
        // On macOS its process is named `Python`.
        runs_json_tool(arguments) || runs_filter_script(arguments)
    } else if SHELLS.contains(&name) || is_one_of(INTERPRETERS) {
        runs_filter_script(arguments)
    } else {
        is_one_of(SIMPLE_FILTERS)
    }
}

fn is_operand(argument: &str) -> bool {
    argument == "-" || !argument.starts_with('-')
}

/// The second operand of `uniq` is a file to write. A number is taken to be the value of an option.
fn uniq_writes_file(arguments: &[String]) -> bool {
    let files = arguments
        .iter()
        .filter(|argument| is_operand(argument) && argument.parse::<u32>().is_err());
    files.count() >= 2
}

/// Whether an interpreter with these arguments runs a script that has a filter's name. Version managers
/// put such scripts in place of the programs.
fn runs_filter_script(arguments: &[String]) -> bool {
    let option_count = arguments
        .iter()
        .take_while(|argument| INTERPRETER_OPTIONS.contains(&argument.as_str()))
        .count();
    let script_argv = arguments.get(option_count..).unwrap_or_default();
    // After an option, a bare word could be code, so only an absolute path counts.
    let is_script = option_count == 0
        || script_argv
            .first()
            .is_some_and(|path| path.starts_with('/'));
    is_script && is_filter(script_argv)
}

/// Whether Python's arguments are `-m json.tool`, with no file to write.
fn runs_json_tool(arguments: &[String]) -> bool {
    let mut remaining = arguments
        .iter()
        .map(String::as_str)
        .skip_while(|argument| argument.starts_with('-') && !argument.starts_with("-m"));
    let module = match remaining.next() {
        Some("-m") => remaining.next(),
        Some(argument) => argument.strip_prefix("-m"),
        None => None,
    };
    // The second file is the output. A small number is taken to be the value of `--indent`.
    let files =
        remaining.filter(|argument| is_operand(argument) && argument.parse::<u8>().is_err());
    matches!(module, Some("json.tool" | "json")) && files.count() < 2
}

/// Whether a sed script has `w FILE`, as a command or as a flag of `s`.
fn sed_writes_file(script: &str) -> bool {
    script.split([';', '\n']).any(|command| {
        command
            .match_indices("w ")
            .filter_map(|(index, _)| command.split_at_checked(index))
            .any(|(before, rest)| is_sed_write(before, rest))
    })
}

/// `rest` is the end of a sed command from a `w ` on, and `before` is what comes before that.
fn is_sed_write(before: &str, rest: &str) -> bool {
    // Other flags may come before the `w`. After any other letter, it is the end of a word.
    let before_flags = before.trim_end_matches(['g', 'p', 'I', ' ']);
    let is_in_word = before_flags.ends_with(char::is_alphabetic);
    // Within a pattern or a replacement, a closing delimiter still follows.
    let is_in_pattern = rest
        .trim_end_matches(['g', 'p', 'I', 'd'])
        .ends_with(['/', '|', '#']);
    !is_in_word && !is_in_pattern
}

/// Whether an awk program runs a command, or prints to a file or a pipe.
fn awk_redirects_output(program: &str) -> bool {
    let without_strings: String = program.split('"').step_by(2).collect();
    let mut print_statements = without_strings
        .split("print")
        .skip(1)
        .filter_map(|after_print| after_print.split([';', '}', '\n']).next());
    without_strings.contains("system(")
        || print_statements.any(|statement| statement.contains(['>', '|']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_saves_or_counts_its_input_is_not_a_filter() {
        let is_filter_line = |line| is_filter(&shell_words::split(line).unwrap());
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
            assert!(is_filter_line(line), "{line}");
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
            assert!(!is_filter_line(line), "{line}");
        }
    }
}
