//! Built-in versions of the programs that a line may pipe into, such as `grep`, `sort` and `jq`.
//!
//! None of the real programs is started. Each filter gives the output and exit status of the GNU
//! program of the same name in the `C.UTF-8` locale. It reads only its input, never a file, and
//! refuses any flag that it does not implement.
//!
//! A [`Filter`] is one parsed command. A [`Chain`] starts each filter as a *stage*, and streams
//! text through the stages in order.

mod bytes;
mod cat;
mod chain;
mod cut;
mod grep;
mod head_tail;
mod jq;
mod options;
mod sed;
mod sort;
mod stage;
mod uniq;
mod utf8;
mod wc;

use std::path::Path;

pub use chain::{Chain, Finished};
pub use jq::jq_worker;
use stage::{LineSplitter, Stage};

const PROGRAM_NAMES: [&str; 12] = [
    "cat", "cut", "grep", "egrep", "fgrep", "head", "jq", "sed", "sort", "tail", "uniq", "wc",
];
const SUPPORTED_HINT: &str =
    "pipe into head, tail, grep, wc, sort, uniq, cut, cat, sed -n 'A,Bp' or jq";

/// One program of a pipeline, with its arguments checked.
#[derive(Clone, Debug)]
pub struct Filter {
    name: String,
    program: Program,
}

#[derive(Clone, Debug)]
enum Program {
    Cat(cat::Cat),
    Cut(cut::Cut),
    Grep(Box<grep::Grep>),
    HeadTail(head_tail::HeadTail),
    Jq(jq::Jq),
    Sed(sed::Sed),
    Sort(sort::Sort),
    Uniq(uniq::Uniq),
    Wc(wc::Wc),
}

impl Filter {
    /// Parses a command, given with its program first.
    ///
    /// Fails if the program or an argument is not supported. The error is one line that says what
    /// to use instead.
    pub fn parse(argv: &[String]) -> Result<Filter, String> {
        let Some((name, args)) = argv.split_first() else {
            return Err(format!("nothing follows the pipe; {SUPPORTED_HINT}"));
        };
        let program = Program::parse(name, args)
            .map_err(|reason| format!("{name}: {reason}").replace(char::is_control, " "))?;
        Ok(Filter {
            name: name.clone(),
            program,
        })
    }

    /// Whether [`Filter::parse`] knows a program of this name.
    pub fn exists(name: &str) -> bool {
        PROGRAM_NAMES.contains(&name)
    }

    /// Creates a stage that has read no input yet. `worker` is the executable that `jq` runs in.
    fn start(&self, worker: &Path) -> Box<dyn Stage> {
        match self.program.clone() {
            Program::Cat(cat) => cat.start(),
            Program::Cut(cut) => LineSplitter::boxed(cut),
            Program::Grep(grep) => LineSplitter::boxed(*grep),
            Program::HeadTail(head_tail) => head_tail.start(),
            Program::Jq(jq) => jq.start(worker),
            Program::Sed(sed) => LineSplitter::boxed(sed),
            Program::Sort(sort) => Box::new(sort),
            Program::Uniq(uniq) => LineSplitter::boxed(uniq),
            Program::Wc(wc) => Box::new(wc),
        }
    }
}

impl Program {
    fn parse(name: &str, args: &[String]) -> Result<Self, String> {
        match name {
            "cat" => cat::Cat::parse(args).map(Self::Cat),
            "cut" => cut::Cut::parse(args).map(Self::Cut),
            "grep" | "egrep" | "fgrep" => {
                grep::Grep::parse(name, args).map(Box::new).map(Self::Grep)
            }
            "head" => head_tail::HeadTail::parse_head(args).map(Self::HeadTail),
            "jq" => jq::Jq::parse(args).map(Self::Jq),
            "sed" => sed::Sed::parse(args).map(Self::Sed),
            "sort" => sort::Sort::parse(args).map(Self::Sort),
            "tail" => head_tail::HeadTail::parse_tail(args).map(Self::HeadTail),
            "uniq" => uniq::Uniq::parse(args).map(Self::Uniq),
            "wc" => wc::Wc::parse(args).map(Self::Wc),
            _ => Err(format!(
                "not available in a pipe; {}",
                suggest_alternative(name)
            )),
        }
    }
}

/// Says how to do the job of a program that has no built-in filter.
fn suggest_alternative(program: &str) -> &'static str {
    match program {
        "awk" | "gawk" | "mawk" => {
            "choose columns with docker's --format '{{.Names}}' or cut -d' ' -f1, and lines with grep"
        }
        "tee" => "write > FILE, or leave it out and read the answer",
        "xargs" | "while" | "parallel" => {
            "run the first command alone, then pass the names it prints to the second"
        }
        "sh" | "bash" | "zsh" | "dash" => {
            "no shell runs on the host; in a container, use docker exec NAME sh -c '...'"
        }
        "python" | "python3" | "node" | "perl" | "ruby" | "json_pp" => {
            "use jq . for JSON, and grep or cut for text"
        }
        "yq" => "ask docker for --format json and use jq",
        "less" | "more" | "bat" | "column" => "leave it out, or use cat, head or tail",
        "tr" => r#"use grep -o to split a line, or jq -Rr 'gsub("a";"b")' to replace text"#,
        "rg" | "ag" | "ack" | "findstr" | "Select-String" => "use grep -E",
        "tac" => "use tail, or jq -Rrn '[inputs] | reverse[]'",
        "nl" => "use cat -n",
        "base64" => "use jq -Rr @base64 or jq -Rr @base64d",
        _ => SUPPORTED_HINT,
    }
}
