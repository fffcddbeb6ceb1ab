//! `jq`, implemented with the jaq library.
//!
//! A jq program may loop forever or use up all memory, so it runs in a worker process that can be
//! limited and killed. This module parses the arguments. `parent` starts and supervises the worker,
//! `worker` is that process's entry point, and `interpreter` runs the program in it.

mod builtins;
mod host_access;
mod interpreter;
mod parent;
mod print;
mod value;
mod worker;

use std::path::Path;

use super::options;
use super::stage::Stage;
use host_access::find_host_access;
use print::JsonFormat;
pub use worker::jq_worker;

const SUPPORTED_FLAGS_HINT: &str = "use -r -j -c -e -s -S -R -n -a --tab --indent --arg --argjson";
const MAX_INDENT: usize = 7;

/// A parsed `jq` command.
#[derive(Clone, Debug, Default)]
pub struct Jq {
    /// The arguments as they were given, for the worker to parse again.
    args: Vec<String>,
    program: String,
    variables: Vec<Variable>,
    format: JsonFormat,
    raw_output: bool,
    join_output: bool,
    raw_input: bool,
    null_input: bool,
    slurp: bool,
    /// `-e`: the last output decides the exit status.
    status_from_output: bool,
}

/// A variable from `--arg` or `--argjson`.
#[derive(Clone, Debug)]
struct Variable {
    /// Without its `$`.
    name: String,
    json: String,
}

impl Jq {
    /// Parses the arguments. The program is not compiled until the worker runs it.
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut jq = Self {
            args: args.to_vec(),
            ..Self::default()
        };
        let operands = jq.apply_flags(args)?;
        let (program, files) = operands.split_first().unwrap_or((&".", &[]));
        options::reject_files(files)?;
        if let Some(name) = find_host_access(program) {
            return Err(format!(
                "{name} is not available, as jq sees only the pipe; a container's variables are in .[0].Config.Env, and --arg passes a value"
            ));
        }
        let program = if program.trim().is_empty() {
            "."
        } else {
            program
        };
        jq.program = program.to_owned();
        Ok(jq)
    }

    pub fn start(self, worker: &Path) -> Box<dyn Stage> {
        Box::new(parent::JqStage::new(&self.args, worker))
    }

    /// Applies the flags among `args`, and returns the operands.
    fn apply_flags<'a>(&mut self, args: &'a [String]) -> Result<Vec<&'a str>, String> {
        let mut operands = Vec::new();
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--" => operands.extend(args.by_ref()),
                "--arg" | "--argjson" => {
                    let missing = || format!("{arg} needs a name and a value");
                    let name = args.next().ok_or_else(missing)?;
                    let value = args.next().ok_or_else(missing)?;
                    self.variables.push(Variable::parse(arg, name, value)?);
                }
                "--indent" => self.format.indent = parse_indent(args.next().unwrap_or_default())?,
                _ if arg.starts_with("--") => self.apply_switch(arg)?,
                _ if is_short_flag_cluster(arg) => {
                    for letter in arg.chars().skip(1) {
                        self.apply_switch(&format!("-{letter}"))?;
                    }
                }
                _ => operands.push(arg),
            }
        }
        Ok(operands)
    }

    /// Applies a flag that takes no value.
    fn apply_switch(&mut self, flag: &str) -> Result<(), String> {
        match flag {
            "-r" | "--raw-output" => self.raw_output = true,
            "-j" | "--join-output" => {
                self.raw_output = true;
                self.join_output = true;
            }
            "-c" | "--compact-output" => self.format.indent.clear(),
            "--tab" => self.format.indent = "\t".to_owned(),
            "-S" | "--sort-keys" => self.format.sort_keys = true,
            "-a" | "--ascii-output" => self.format.ascii_only = true,
            "-R" | "--raw-input" => self.raw_input = true,
            "-n" | "--null-input" => self.null_input = true,
            "-s" | "--slurp" => self.slurp = true,
            "-e" | "--exit-status" => self.status_from_output = true,
            "-M" | "--monochrome-output" | "-C" | "--color-output" | "--unbuffered" => {}
            _ => return Err(format!("{flag} is not supported; {SUPPORTED_FLAGS_HINT}")),
        }
        Ok(())
    }
}

impl Variable {
    /// `flag` is `--arg`, whose value is a string, or `--argjson`, whose value must be JSON.
    fn parse(flag: &str, name: &str, value: &str) -> Result<Self, String> {
        let json = if flag == "--arg" {
            serde_json::Value::from(value).to_string()
        } else if serde_json::from_str::<serde_json::Value>(value).is_ok() {
            value.to_owned()
        } else {
            return Err(format!("'{value}' is not JSON; pass text with --arg"));
        };
        Ok(Self {
            name: name.to_owned(),
            json,
        })
    }
}

/// Whether `arg` is like `-rc`. A program can start with a dash too, as `-1` and `-.a` do.
fn is_short_flag_cluster(arg: &str) -> bool {
    arg.strip_prefix('-')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn parse_indent(width: &str) -> Result<String, String> {
    let width = options::parse_count(width)?;
    if width > MAX_INDENT {
        return Err(format!("--indent takes 0 to {MAX_INDENT}"));
    }
    Ok(" ".repeat(width))
}
