//! No parser runs out of stack, memory or time on long input. The fuzzer's own limits catch the last two.
//!
//! The first byte picks a parser. The rest is parts between `~` signs, of which every second is repeated.

use super::{FuzzTarget, bash, digest, env_file, script, sql};
use crate::syntax::Script;
use crate::text::mask::Masker;

pub const TARGET: FuzzTarget = FuzzTarget {
    name: "long",
    check,
    seeds,
};

/// That of a tokio worker.
const STACK_BYTES: usize = 2 << 20;
/// What the repeats add up to, at most.
const REPEATED_BYTES: usize = 60 << 10;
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

fn stretch(pattern: &str) -> String {
    let repeated_parts = pattern.split('~').skip(1).step_by(2);
    let unit_bytes: usize = repeated_parts.map(str::len).sum();
    let repeats = (REPEATED_BYTES / unit_bytes.max(1)).min(MAX_REPEATS);
    let counts = [1, repeats].into_iter().cycle();
    let parts = pattern.split('~').zip(counts);
    parts.map(|(part, count)| part.repeat(count)).collect()
}

fn check(data: &[u8]) {
    let Some((pick, pattern)) = data.split_first() else {
        return;
    };
    let text = stretch(&String::from_utf8_lossy(pattern));
    let parse = || match pick.wrapping_sub(b'0') % 9 {
        0 => drop(Script::parse(&text, "/project".as_ref())),
        1 => drop(bash::search(&text)),
        2 => drop(script::aim_of(&text)),
        pick @ 3..=5 => drop(sql::aim_of(sql::CLIENTS[usize::from(pick - 3)], &text)),
        6 => drop(env_file::parse(text.as_bytes())),
        7 => digest::check(text.as_bytes()),
        _ => drop(Masker::default().text(&text)),
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, parse).unwrap();
    });
}
