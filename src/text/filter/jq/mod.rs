//! `jq`, evaluated by jaq in a child process, since a program may never end or never stop growing.

mod builtins;
mod child;
mod print;
mod value;
mod worker;

use std::path::Path;

use super::options;
use super::stage::Stage;
use print::Layout;
pub use worker::jq_worker;

const FLAGS: &str = "use -r -j -c -e -s -S -R -n -a --tab --indent --arg --argjson";

/// Names that would read the host. The worker lacks them; this is only to refuse them by name.
#[rustfmt::skip]
const HOST_READERS: &[&str] = &[
    "env", "$ENV", "import", "include", "input_filename", "modulemeta", "get_search_list",
    "get_jq_origin", "get_prog_origin",
];

#[derive(Clone, Debug, Default)]
pub struct Jq {
    /// As given, for the worker to parse again.
    args: Vec<String>,
    program: String,
    /// Each name without its `$`, and its value as JSON.
    variables: Vec<(String, String)>,
    layout: Layout,
    raw_output: bool,
    joins_output: bool,
    raw_input: bool,
    null_input: bool,
    slurps: bool,
    status_from_output: bool,
}

impl Jq {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut jq = Self {
            args: args.to_vec(),
            ..Self::default()
        };
        let mut operands = Vec::new();
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--" => operands.extend(args.by_ref()),
                "--arg" | "--argjson" => {
                    let (Some(name), Some(value)) = (args.next(), args.next()) else {
                        return Err(format!("{arg} needs a name and a value"));
                    };
                    jq.variables
                        .push((name.to_owned(), variable_json(arg, value)?));
                }
                "--indent" => match options::count(args.next().unwrap_or_default())? {
                    width @ 0..=7 => jq.layout.indent = " ".repeat(width),
                    _ => return Err("--indent takes 0 to 7".to_owned()),
                },
                _ if arg.starts_with("--") => jq.set(arg)?,
                _ => match arg
                    .strip_prefix('-')
                    .filter(|rest| rest.starts_with(char::is_alphabetic))
                {
                    Some(letters) => letters
                        .chars()
                        .try_for_each(|letter| jq.set(&format!("-{letter}")))?,
                    None => operands.push(arg),
                },
            }
        }
        let (program, files) = operands.split_first().unwrap_or((&".", &[]));
        options::no_files(files)?;
        if let Some(name) = host_reader(program) {
            return Err(format!(
                "{name} is not available, as jq sees only the pipe; a container's variables are in .[0].Config.Env, and --arg passes a value"
            ));
        }
        jq.program = if program.trim().is_empty() {
            "."
        } else {
            program
        }
        .to_owned();
        Ok(jq)
    }

    fn set(&mut self, flag: &str) -> Result<(), String> {
        match flag {
            "-r" | "--raw-output" => self.raw_output = true,
            "-j" | "--join-output" => (self.raw_output, self.joins_output) = (true, true),
            "-c" | "--compact-output" => self.layout.indent.clear(),
            "--tab" => self.layout.indent = "\t".to_owned(),
            "-S" | "--sort-keys" => self.layout.sorts_keys = true,
            "-a" | "--ascii-output" => self.layout.ascii_only = true,
            "-R" | "--raw-input" => self.raw_input = true,
            "-n" | "--null-input" => self.null_input = true,
            "-s" | "--slurp" => self.slurps = true,
            "-e" | "--exit-status" => self.status_from_output = true,
            "-M" | "--monochrome-output" | "-C" | "--color-output" | "--unbuffered" => {}
            _ => return Err(format!("{flag} is not supported; {FLAGS}")),
        }
        Ok(())
    }

    pub fn start(self, worker: &Path) -> Box<dyn Stage> {
        Box::new(child::Job::new(&self.args, worker))
    }
}

fn variable_json(flag: &str, value: &str) -> Result<String, String> {
    if flag == "--arg" {
        return Ok(serde_json::Value::from(value).to_string());
    }
    match serde_json::from_str::<serde_json::Value>(value) {
        Ok(_) => Ok(value.to_owned()),
        Err(_) => Err(format!("'{value}' is not JSON; pass text with --arg")),
    }
}

/// The first of `HOST_READERS` used as code, rather than in a string, a comment or a field name.
fn host_reader(program: &str) -> Option<&str> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // One entry for each open parenthesis: whether it is a string's interpolation.
    let mut parentheses = Vec::new();
    let (mut in_string, mut in_braces) = (false, 0_usize);
    let mut previous = ' ';
    let mut rest = program;
    while let Some(first) = rest.chars().next() {
        let after = rest.get(first.len_utf8()..)?;
        let mut next = after;
        match first {
            '"' => in_string = !in_string,
            '\\' if in_string => {
                if after.starts_with('(') {
                    parentheses.push(true);
                    in_string = false;
                }
                next = after.get(1..).unwrap_or(after);
            }
            _ if in_string => {}
            '#' => next = after.trim_start_matches(|c| c != '\n'),
            '(' => parentheses.push(false),
            ')' => in_string = parentheses.pop().unwrap_or(false),
            '{' => in_braces += 1,
            '}' => in_braces = in_braces.saturating_sub(1),
            _ if is_name(first) || first == '$' || first == '.' => {
                next = after.trim_start_matches(is_name);
                let word = rest.strip_suffix(next)?;
                let is_key = next.trim_start().starts_with(':')
                    || (in_braces > 0
                        && first != '$'
                        && "{,".contains(previous)
                        && next.trim_start().starts_with([',', '}']));
                if HOST_READERS.contains(&word) && !is_key {
                    return Some(word);
                }
            }
            _ => {}
        }
        previous = if first.is_whitespace() {
            previous
        } else {
            first
        };
        rest = next;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_readers_are_found_in_code_only() {
        for code in [
            "env",
            ". | env.HOME",
            "$ENV",
            r#""a\(env)""#,
            "{a: env}",
            "{$ENV}",
            "[1, env, 2]",
        ] {
            assert!(host_reader(code).is_some(), "{code}");
        }
        for harmless in [
            ".env",
            ".Config.Env",
            r#""env""#,
            r#""\(.a) env""#,
            "{env: 1}",
            "{a, env}",
            ". as $env | $env",
            ". # env",
        ] {
            assert_eq!(host_reader(harmless), None, "{harmless}");
        }
    }
}
