//! Property: no parser runs out of stack, memory or time on a long input. The fuzzer's own limits
//! catch the last two.
//!
//! The first byte of the input picks a parser. The rest is a template that is split at each `~`, and
//! every second part of it is repeated. So `2~(~ls~)~` gives parser 2 `((((…ls…))))`.

use super::{FuzzTarget, bash, digest, env_file, script, sql};
use crate::syntax::Script;
use crate::text::mask::Masker;

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "long",
    check,
    seeds,
};

/// The stack size of a tokio worker thread.
const STACK_BYTES: usize = 2 << 20;
/// The limit on the total size of the repeated parts.
const MAX_REPEATED_BYTES: usize = 60 << 10;
const MAX_REPEATS: usize = 8000;

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "0docker ps~ -a~",
        "1~echo $(~docker ps~)~",
        "1A=ab;~A=$A$A;~docker $A",
        "2~(~ls~)~",
        "2~ls -l && ~ls",
        "3select ~(~1~)~",
        "4select 1~+1~",
        "5~select 'a';~",
        "6A=ab\n~B=${A:-c}\n~",
        "7~ERROR 1 at a.b(c.java:2)\n~",
        "8~password=\"a ~",
    ];
    seeds.map(Vec::from).into()
}

fn expand_template(template: &str) -> String {
    let repeated_parts = template.split('~').skip(1).step_by(2);
    let bytes_per_repeat: usize = repeated_parts.map(str::len).sum();
    let repeats = (MAX_REPEATED_BYTES / bytes_per_repeat.max(1)).min(MAX_REPEATS);
    let mut text = String::new();
    for (index, part) in template.split('~').enumerate() {
        let count = if index.is_multiple_of(2) { 1 } else { repeats };
        text += &part.repeat(count);
    }
    text
}

/// Runs the parser that `selector` picks: the digits `0` to `8` in order, and any other byte modulo 9.
fn run_parser(selector: u8, text: &str) {
    match selector.wrapping_sub(b'0') % 9 {
        0 => drop(Script::parse(text, "/project".as_ref())),
        1 => drop(bash::find_docker_calls(text)),
        2 => drop(script::classify_script(text)),
        3 => drop(sql::classify_sql(sql::CLIENTS[0], text)),
        4 => drop(sql::classify_sql(sql::CLIENTS[1], text)),
        5 => drop(sql::classify_sql(sql::CLIENTS[2], text)),
        6 => drop(env_file::parse(text.as_bytes())),
        7 => digest::check(text.as_bytes()),
        _ => drop(Masker::default().text(text)),
    }
}

fn check(data: &[u8]) {
    let Some((&selector, template)) = data.split_first() else {
        return;
    };
    let text = expand_template(&String::from_utf8_lossy(template));
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread
            .spawn_scoped(scope, || run_parser(selector, &text))
            .unwrap();
    });
}
