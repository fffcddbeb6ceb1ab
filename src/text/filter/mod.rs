//! The programs that a line may pipe into, without starting any of them.
//!
//! Each filter gives the text and exit status of its GNU namesake in the `C.UTF-8` locale, reads
//! only its input and refuses what it does not know.

mod cat;
mod chain;
mod cut;
mod grep;
mod head_tail;
mod jq;
mod options;
mod order;
mod pattern;
mod posix;
mod sed;
mod sort;
mod stage;
mod uniq;
mod wc;

use std::path::Path;

pub use chain::{Chain, Finished};
pub use jq::jq_worker;
use stage::{ByLine, Stage};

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
    Jq(jq::Jq),
    Sed(sed::Sed),
    Slice(head_tail::Slice),
    Sort(sort::Sort),
    Uniq(uniq::Uniq),
    Wc(wc::Wc),
}

impl Filter {
    /// Checks a command, given with its program first. A refusal is one line that says what works.
    pub fn parse(argv: &[String]) -> Result<Filter, String> {
        let Some((name, args)) = argv.split_first() else {
            return Err(format!("nothing follows the pipe; {SUPPORTED}"));
        };
        let program = match name.as_str() {
            "cat" => cat::Cat::parse(args).map(Program::Cat),
            "cut" => cut::Cut::parse(args).map(Program::Cut),
            "grep" | "egrep" | "fgrep" => grep::Grep::parse(name, args)
                .map(Box::new)
                .map(Program::Grep),
            "head" => head_tail::Slice::parse_head(args).map(Program::Slice),
            "jq" => jq::Jq::parse(args).map(Program::Jq),
            "sed" => sed::Sed::parse(args).map(Program::Sed),
            "sort" => sort::Sort::parse(args).map(Program::Sort),
            "tail" => head_tail::Slice::parse_tail(args).map(Program::Slice),
            "uniq" => uniq::Uniq::parse(args).map(Program::Uniq),
            "wc" => wc::Wc::parse(args).map(Program::Wc),
            _ => Err(format!("not available in a pipe; {}", nearest_way(name))),
        };
        match program {
            Ok(program) => Ok(Filter {
                name: name.clone(),
                program,
            }),
            Err(reason) => Err(format!("{name}: {reason}").replace(char::is_control, " ")),
        }
    }

    /// Whether [`Filter::parse`] knows a program of this name.
    pub fn exists(name: &str) -> bool {
        NAMES.contains(&name)
    }

    fn start(&self, worker: &Path) -> Box<dyn Stage> {
        match self.program.clone() {
            Program::Cat(cat) => cat.start(),
            Program::Cut(cut) => ByLine::boxed(cut),
            Program::Grep(grep) => ByLine::boxed(*grep),
            Program::Jq(jq) => jq.start(worker),
            Program::Sed(sed) => ByLine::boxed(sed),
            Program::Slice(slice) => slice.start(),
            Program::Sort(sort) => Box::new(sort),
            Program::Uniq(uniq) => ByLine::boxed(uniq),
            Program::Wc(wc) => Box::new(wc),
        }
    }
}

const NAMES: [&str; 12] = [
    "cat", "cut", "grep", "egrep", "fgrep", "head", "jq", "sed", "sort", "tail", "uniq", "wc",
];
const SUPPORTED: &str = "pipe into head, tail, grep, wc, sort, uniq, cut, cat, sed -n 'A,Bp' or jq";

fn nearest_way(program: &str) -> &'static str {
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
        _ => SUPPORTED,
    }
}
