//! Compares the built-in filters with the real programs, which must be installed, and tests the
//! filters' refusals and limits.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::{Command, Stdio};

use dtool::filter::{Chain, Filter, Finished};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const LOG: &str = "\
2024-05-01T10:00:00Z INFO server started on 0.0.0.0:3000
2024-05-01T10:00:01Z WARN slow query (812 ms) user_id=7
2024-05-01T10:00:02Z ERROR connect 10.0.0.12:5432 refused
Traceback (most recent call last):
  File \"/app/worker.py\", line 12, in <module>
KeyError: 'BROKER_URL'

GET /health 200
GET /health 200
get /HEALTH 200
POST /orders?id=[7] 502 {\"a\":1}
\ttab\tseparated\\path $5 a+b a|b ^caret *star\r
run --privileged errors error_count
no newline at the end";

const TABLE: &str = "\
web   nginx:1.10     1.5GB  3
db    postgres:16    412MB  12
cache redis:7.2-rc1  41.2MB -1
Web   nginx:1.9      980kB  3
api   shop:1.2.tar   0B     2.50
db    postgres:16    412MB  12
";

const INSPECT: &str = r#"[{"Id":"0123456789abcdef","Name":"/web","Created":"2024-05-01T10:00:00Z",
"State":{"Status":"running","ExitCode":0,"OOMKilled":false,"Health":null},
"Config":{"Env":["PATH=/bin:/usr/bin","MODE=a=b"],"Cmd":["sh","-c","echo \"é\t\u007f😀\""],
"Labels":{"com.example.tier":"front","b":"2","a":"1"},"Volumes":{}},"Memory":536870912,"Load":0.25,
"Ports":{"80/tcp":[{"HostIp":"0.0.0.0","HostPort":"8080"}],"443/tcp":null},"Links":[],
"Mounts":[{"Type":"volume","Name":"data","Destination":"/d","RW":true},
{"Type":"bind","Destination":"/app","RW":false}]}]
"#;

const JSON_LINES: &str = r#"{"level":"info","ms":12,"ts":1714557600.1234567}
{"level":"error","ms":812.5,"err":{"code":5}}
{"level":"info","ms":3}
"#;

/// What a pipeline printed, and its exit status.
#[derive(Debug, PartialEq)]
struct PipelineResult {
    stdout: String,
    status: i32,
}

/// Splits a command into arguments at the spaces outside single quotes.
fn split_args(command: &str) -> Vec<String> {
    let mut args = Vec::new();
    // `None` between arguments, so that `''` can be an empty one.
    let mut current: Option<String> = None;
    let mut is_quoted = false;
    for character in command.chars() {
        match character {
            '\'' => {
                is_quoted = !is_quoted;
                current.get_or_insert_default();
            }
            ' ' if !is_quoted => args.extend(current.take()),
            _ => current.get_or_insert_default().push(character),
        }
    }
    args.extend(current);
    args
}

fn start_chain(commands: &[&str]) -> Chain {
    let parse = |command: &&str| Filter::parse(&split_args(command)).expect(command);
    let filters: Vec<Filter> = commands.iter().map(parse).collect();
    Chain::new(&filters, Path::new(env!("CARGO_BIN_EXE_dtool")))
}

/// Writes chunks until the chain takes no more. Returns its output and how it ended.
fn run_chain<'a>(
    mut chain: Chain,
    chunks: impl IntoIterator<Item = &'a str>,
) -> (String, Finished) {
    let mut output = String::new();
    let mut collect = |text: &str| output.push_str(text);
    for chunk in chunks {
        if chain.write(chunk, &mut collect).is_break() {
            break;
        }
    }
    let finished = chain.finish(&mut collect);
    (output, finished)
}

/// Runs the built-in filters on `input`, which is written `chunk_size` characters at a time.
fn run_built_in(commands: &[&str], input: &str, chunk_size: usize) -> PipelineResult {
    let characters: Vec<char> = input.chars().collect();
    let chunks: Vec<String> = characters
        .chunks(chunk_size)
        .map(|chunk| chunk.iter().collect())
        .collect();
    let (stdout, finished) = run_chain(start_chain(commands), chunks.iter().map(String::as_str));
    PipelineResult {
        stdout,
        status: finished.status,
    }
}

/// Runs the real programs one after another, each on the output of the one before.
fn run_real(commands: &[&str], input: &str) -> PipelineResult {
    let locale = if input.is_ascii() { "C" } else { "C.UTF-8" };
    let mut data = input.as_bytes().to_vec();
    let mut status = 0;
    for command in commands {
        let argv = split_args(command);
        let mut child = Command::new(&argv[0])
            .args(&argv[1..])
            .env("LC_ALL", locale)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("install {} to run this test: {error}", argv[0]));
        // The program may exit without reading.
        let _ = child.stdin.take().unwrap().write_all(&data);
        let output = child.wait_with_output().unwrap();
        data = output.stdout;
        status = output.status.code().unwrap();
    }
    PipelineResult {
        stdout: String::from_utf8_lossy(&data).into_owned(),
        status,
    }
}

/// Asserts that the built-in filters and the real programs give the same result on every input.
/// Each line of `pipelines` is one pipeline, whose commands are separated by ` |> `.
fn assert_matches_real(inputs: &[&str], pipelines: &str) {
    let mut differences = Vec::new();
    for line in pipelines
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        let commands: Vec<&str> = line.split(" |> ").collect();
        // jq buffers its whole input and starts a process, so one chunk size is enough.
        let chunk_sizes: &[usize] = if line.starts_with("jq") {
            &[7]
        } else {
            &[1, 7, 4096]
        };
        for input in inputs {
            let expected = run_real(&commands, input);
            let mut results = chunk_sizes
                .iter()
                .map(|&size| run_built_in(&commands, input, size));
            if let Some(actual) = results.find(|actual| *actual != expected) {
                differences.push(format!("{line}\n  ours {actual:?}\n  real {expected:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn head_tail_sed_cat_and_wc_match() {
    assert_matches_real(
        &[LOG, TABLE, "", "\n"],
        "head\n head -3\n head -n 0\n head -n2 -\n head --lines=99\n head -n -2\n head -n -0
        head -c 20\n head -c -5\n head -c 1k\n head -n 1 -n 2
        tail\n tail -2\n tail -n 0\n tail -n +2\n tail +3\n tail -n +0\n tail -n -3\n tail -c 9
        tail -c +9\n tail -n 99999
        sed -n 2,4p\n sed -n 3p\n sed -n '5,$p'\n sed -n '$p'\n sed -n 4,2p\n sed -n 2,+1p
        sed -n '1p; 3,$p;$p'\n sed -ne 1p -e 1,2p
        cat\n cat -\n cat -n\n cat -A\n cat -vT
        wc\n wc -l\n wc -w\n wc -c\n wc -m\n wc -cl\n wc --words --lines",
    );
}

#[test]
fn grep_matches() {
    assert_matches_real(
        &[LOG, ""],
        r#"grep ERROR
        grep -i 'error\|warn'
        grep -E 'ERROR|Traceback'
        egrep -c '50[0-9]'
        fgrep '[7]'
        grep -F -e a+b -e '$5'
        grep -G 'a|b'
        grep -v '^$'
        grep -vc health
        grep absent
        grep ''
        grep -q GET
        grep -qv ''
        grep -e --privileged
        grep -- --privileged
        grep error -in
        grep -iw error
        grep -x 'GET /health 200'
        grep -m2 -n 0
        grep -m0 GET
        grep -c -m1 GET
        grep -m1 -A2 -n GET
        grep -A 1 -B1 -n 'WARN\|KeyError\|502'
        grep -C1 Traceback
        grep -1 'INFO\|502'
        grep -A0 'INFO\|502'
        grep -C2 -A0 --no-group-separator 'INFO\|502'
        grep -ash --color=never --line-buffered --color=auto GET
        grep -oE '([0-9]{1,3}\.){3}[0-9]{1,3}(:[0-9]+)?'
        grep -o '[0-9]\{4\}-[0-9]\+'
        grep -onE 'ERR|ERROR|(G|GE)(T)?'
        grep -ow '[a-z]*'
        grep -ov GET
        grep -o -A1 'INFO\|502'
        grep -o '"[^"]*"'
        grep -o '[]\[]'
        grep -o '[[:upper:][:digit:]_-]\{5,\}'
        grep '\<user_id\>'
        grep -o '\w\+\s\S'
        grep '*star'
        grep -o ' ^caret\|$5\|a+b\|(812\|{"a"'
        grep -E '\{"a":1}'
        grep -E '{"a"'
        grep -oE 'o+?r{,2}'
        grep -P '\d{3}\s*$'
        grep -oP '(?i)".*?"'
        grep -oP '(?<=user_id=)\d+'
        grep -oP 'connect \K[\d.]+(?=:)'
        grep -oP '\d+(?= ms\))'"#,
    );
}

#[test]
fn sort_uniq_and_cut_match() {
    assert_matches_real(
        &[TABLE, LOG, ""],
        "sort\n sort -r\n sort -u\n sort -f\n sort -fu\n sort -n\n sort -V\n sort -b\n sort -k2
        sort -k2,2\n sort -k2b,2\n sort -k4n\n sort -rn -k4\n sort -k4,4nr -k1,1\n sort -s -k4,4n
        sort -k3h\n sort -hr -k3\n sort -t: -k2V\n sort -t : -k2,2n -u\n sort -k1.2,1.3
        uniq\n uniq -c\n uniq -d\n uniq -u\n uniq -ci\n uniq -f1 -c\n uniq -s1 -w3 -c
        cut -c1-5\n cut -c 3,1,9-\n cut -b -4\n cut -f2\n cut -sf2-\n cut -d' ' -f1,3\n cut -d: -f2 -s
        cut -d: -f1 --complement\n cut -d: -f1,2 --output-delimiter=--",
    );
}

#[test]
fn pipelines_match() {
    assert_matches_real(
        &[LOG, TABLE],
        "cut -d' ' -f1 |> sort |> uniq -c |> sort -rn |> head -3
        grep -v health |> grep -c GET
        grep absent |> wc -l
        head -4 |> tail -1 |> grep absent
        sort |> head -0 |> wc",
    );
}

#[test]
fn text_beyond_ascii_matches() {
    assert_matches_real(
        &["Échec ✓ über\nzèbre ✗\néchec\n"],
        "grep -i échec\n grep -o '[✓✗]'\n grep -oE '.(b|be)'\n grep -ow 'ber\\|chec'\n wc -mwc\n sort
        cut -c1\n head -c1\n head -c8 |> wc -c\n tail -c5\n cat -v",
    );
}

#[test]
fn jq_matches_on_inspect() {
    assert_matches_real(
        &[INSPECT],
        r#"jq
        jq -S .
        jq --tab '.[0].Config'
        jq --indent 1 '.[0].Ports'
        jq -ac '.[0].Config.Cmd'
        jq -r '.[0].Mounts[] | .Destination, .Name[:2]'
        jq -j '.[0].Config.Env[]'
        jq -e '.[0].State.OOMKilled'
        jq -e '.[0].State.Health.Status // "none"'
        jq -e '.[0].Links[]'
        jq --arg k a --argjson n '{"x":1}' -c '[.[0].Config.Labels[$k], $n.x]'
        jq -c '.[] | {Name, id: .Id[0:12], tier: .Config.Labels."com.example.tier"}'
        jq -c '.[0] | [.Memory / 1024 / 1024, .Load * 100, .Memory % 7, 10 / 4, 1e-7, 5.5 % 2]'
        jq -r '.[0] | "\(.Name | ltrimstr("/")) \(.Memory / 1048576)MB \(.Links)"'
        jq -r '.[0].Mounts[] | [.Type, .Name, .RW, 1, "a\"\tb"] | @tsv, @csv, join("-"), @sh, @json'
        jq -c '.[0].Config.Labels | keys, keys_unsorted, length, has("a"), to_entries[0]'
        jq -c '.[0].Config.Labels | del(."com.example.tier"), with_entries(select(.key < "c"))'
        jq -c '.[0].Config.Env | map(split("=") | {name: .[0], value: (.[1:] | join("="))}) | from_entries'
        jq -c '.[0].Config.Env[] | test("^path"; "i"), sub("=.*"; ""), capture("(?<k>\\w+)="), index("=")'
        jq -c '.[0].Mounts | map(select(.Type | IN("bind", "tmpfs"))), INDEX(.Type), group_by(.RW)'
        jq -c '.[0].State | (.Health.Log[1] = 2), [paths], [tostream], map_values(tostring)'
        jq -c '.[0] | [.. | .HostPort? // empty | tonumber], (.Created | fromdate | ., todate)'
        jq -c '.[0] | contains({Config: {Env: ["MODE"]}}), (.Name | @base64 | ., @base64d), (.Load | type)'
        jq -nc '[1,2,3,4] | del(.[0,2]), del(.[1:3]), (.[1:2] = [7,8]), (.[-1] += 1), .[length / 2], indices(2)'
        jq -nc '[[1],[2,[3]]] | flatten, flatten(1), transpose, reverse, add, ([] | join(","), flatten(1))'
        jq -nc '[nan, infinite, 1] | ., map(isnan), map(isinfinite)'
        jq .State
        jq '.[0][0]'
        jq '.[0].State.Health[]'
        jq '1 / .[0].State.ExitCode'
        jq '.[0].Name | halt_error'
        jq '.[0].Name | debug'
        jq '.[0'
        jq no_such_function"#,
    );
}

#[test]
fn jq_matches_on_streams() {
    assert_matches_real(
        &[JSON_LINES],
        r#"jq -c 'select(.level == "error")'
        jq .ts
        jq -s 'map(.ms) | add / length, max, (sort | first)'
        jq -sc 'group_by(.level) | map({(.[0].level): length}) | add'
        jq -n 'reduce inputs as $line (0; . + $line.ms)'
        jq -n 'input.ms, input.ms, input.ms, input.ms'
        jq -R length
        jq -Rs length
        jq -r .level |> sort |> uniq -c"#,
    );
    assert_matches_real(&[LOG], "jq -Rc 'fromjson? // .[:4]'");
    assert_matches_real(&[""], "jq .\n jq -s .");
}

#[test]
fn jq_prints_what_precedes_bad_input_and_fails() {
    let (output, finished) =
        run_chain(start_chain(&["jq .a"]), ["{\"a\":1}\n2024-05-01 started\n"]);
    assert_eq!((output.as_str(), finished.status), ("1\n", 2));
    assert!(finished.stderr.contains("fromjson?"), "{finished:?}");
}

/// Generates short lines from few characters, so that equal keys and matches are common.
fn any_input() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "b", "ab", "A", "B", "0", "1", "2", "10", "-", ".", "~", "K", "M", ":", "_", " ", " ",
        "\t", "\n", "\n", "\n", "\n",
    ];
    prop::collection::vec(select(pieces.to_vec()), 0..60).prop_map(|pieces| pieces.concat())
}

/// Generates up to three of these flags, in their order.
fn some_of(flags: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::sample::subsequence(flags, 0..=3).prop_map(|flags| flags.join(" "))
}

/// Generates an extended regular expression with one or two alternatives.
fn extended_regex() -> impl Strategy<Value = String> {
    let atom = select(
        &[
            "a", "b", "1", ".", " ", "[ab]", "[^a ]", "[0-9]", "(a|ab)", "(b|1 )", r"\w",
        ][..],
    );
    let quantifier = select(&["", "", "", "*", "+", "?", "{1,2}"][..]);
    let item = (atom, quantifier).prop_map(|(atom, quantifier)| format!("{atom}{quantifier}"));
    let items = prop::collection::vec(item, 1..4);
    let start_anchor = select(&["", "", "^"][..]);
    let end_anchor = select(&["", "", "$"][..]);
    let branch = (start_anchor, items, end_anchor)
        .prop_map(|(start, items, end)| format!("{start}{}{end}", items.concat()));
    prop::collection::vec(branch, 1..3).prop_map(|branches| branches.join("|"))
}

fn to_basic_regex(extended: &str) -> String {
    let mut basic = String::new();
    for character in extended.chars() {
        if "(){}|+?".contains(character) {
            basic.push('\\');
        }
        basic.push(character);
    }
    basic
}

fn grep_command() -> impl Strategy<Value = String> {
    // GNU's own -o is erratic together with -w.
    let match_flag = select(&["", "-o", "-o", "-w", "-x", "-ox"][..]);
    let other_flags = some_of(&["-i", "-v", "-c", "-n", "-m2", "-A1", "-B2"]);
    let flags = (match_flag, other_flags).prop_map(|(first, others)| format!("{first} {others}"));
    (extended_regex(), flags, any::<bool>()).prop_map(|(pattern, flags, is_basic)| {
        if is_basic {
            format!("grep {flags} '{}'", to_basic_regex(&pattern))
        } else {
            format!("grep -E {flags} '{pattern}'")
        }
    })
}

fn sort_command() -> impl Strategy<Value = String> {
    let order = select(&["", "-n", "-h", "-V"][..]);
    let flags = some_of(&["-r", "-u", "-f", "-s", "-b", "-t:"]);
    let keys = some_of(&[
        "-k2",
        "-k2,2",
        "-k1.2,2.1",
        "-k2b,3.1b",
        "-k3,3nr",
        "-k1,1V",
    ]);
    (order, flags, keys).prop_map(|(order, flags, keys)| format!("sort {order} {flags} {keys}"))
}

fn uniq_command() -> impl Strategy<Value = String> {
    let flags = some_of(&["-c", "-d", "-u", "-i", "-f1", "-s1", "-w1"]);
    flags.prop_map(|flags| format!("uniq {flags}"))
}

fn any_command() -> impl Strategy<Value = String> {
    // The numbers are weights. A string generates the commands that it matches as a regex.
    prop_oneof![
        3 => grep_command(),
        3 => sort_command(),
        1 => uniq_command(),
        1 => "(head -[nc] -?|tail -[nc] \\+?)[0-9]",
        1 => "cut (-c|(-s )?-d[:a] -f)([1-3]|-[1-3]|[1-3]-|[12]-[23])(,[1-5])?",
        1 => "sed -n [1-9](,[1-9$])?p|wc( -[lwcm]{1,2})?",
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn generated_commands_match(
        command in any_command(),
        input in any_input(),
        chunk_size in 1..40_usize,
    ) {
        let expected = run_real(&[&command], &input);
        prop_assert_eq!(run_built_in(&[&command], &input, chunk_size), expected);
    }

    #[test]
    fn any_arguments_run_or_are_refused_in_one_line(
        program in select(&["head", "tail", "grep", "wc", "sort", "uniq", "cut", "cat", "sed"][..]),
        args in prop::collection::vec(r"-[a-zA-Z]|-?[-ncdfkéoP0-9=,.:p$+*?^|(){}\[\]\\\n]{0,6}", 0..4),
    ) {
        match Filter::parse(&[vec![program.to_owned()], args].concat()) {
            Ok(filter) => {
                let (_, finished) = run_chain(Chain::new(&[filter], Path::new("")), [LOG, "é"]);
                prop_assert!(finished.status <= 1);
            }
            Err(refusal) => prop_assert!(refusal.starts_with(program) && !refusal.contains('\n')),
        }
    }
}

#[test]
fn refusals_name_what_works() {
    for (command, hint) in [
        ("", "head, tail"),
        ("awk '{print $1}'", "--format"),
        ("tee out", "write > FILE"),
        ("xargs docker rm", "pass the names"),
        ("sh", "docker exec"),
        ("python3 -m json.tool", "jq ."),
        ("less", "head"),
        ("tr a b", "gsub"),
        ("./grep x", "grep"),
        ("sort -o canary", "-o is not supported; use -n"),
        ("sort --compress-program=./canary", "not supported"),
        ("sort -nh", "only one"),
        ("sort -k0", "count from 1"),
        ("grep -r token /etc", "-r is not supported"),
        ("grep -f patterns", "-f is not supported"),
        ("grep token /etc/hosts", "only the pipe"),
        ("grep", "needs a pattern"),
        ("grep -E '(a'", "-F"),
        (r"grep '\(a\)\1'", "back-references"),
        ("grep -P 'a(?!b)'", "grep -v"),
        ("head ../canary", "only the pipe"),
        ("head 5", "-n 5"),
        ("head -n five", "whole number"),
        ("tail -f", "--since"),
        ("cat /etc/hosts", "only the pipe"),
        ("uniq - out", "only the pipe"),
        ("wc --files0-from=list", "not supported"),
        ("cut -d:", "needs one list"),
        ("cut -f0", "count from 1"),
        ("sed s/a/b/", "A,Bp"),
        ("sed -n '1w canary'", "A,Bp"),
        ("sed -i -n 1p", "A,Bp"),
        ("sed -n 1p file", "only the pipe"),
        ("jq . file", "only the pipe"),
        ("jq -n --rawfile x ../canary '$x'", "--arg"),
        ("jq --slurpfile x ../canary .", "--arg"),
        ("jq -f program", "-f is not supported"),
        ("jq --argjson a b .", "--arg"),
        ("jq -n env", "Config.Env"),
        ("jq -n '$ENV.HOME'", "Config.Env"),
        ("jq input_filename", "only the pipe"),
        (r#"jq 'import "a" as $a; .'"#, "only the pipe"),
        (r#"jq 'include "a"; .'"#, "only the pipe"),
    ] {
        let refusal = Filter::parse(&split_args(command)).expect_err(command);
        assert!(refusal.contains(hint), "{command}: {refusal}");
    }
}

#[test]
fn an_empty_chain_passes_text_through() {
    let expected = PipelineResult {
        stdout: LOG.to_owned(),
        status: 0,
    };
    assert_eq!(run_built_in(&[], LOG, 5), expected);
}

#[test]
fn filters_print_as_they_read_and_stop_when_done() {
    for last in ["head -2", "sed -n 1,2p", "grep -m2 ."] {
        let mut chain = start_chain(&["grep a", "uniq", last]);
        let mut output = String::new();
        let flow = chain.write("a1\nb\na", &mut |text| output.push_str(text));
        assert_eq!((flow, output.as_str()), (ControlFlow::Continue(()), "a1\n"));
        let flow = chain.write("2\na3\n", &mut |text| output.push_str(text));
        assert_eq!(
            (flow, output.as_str()),
            (ControlFlow::Break(()), "a1\na2\n")
        );
    }
}

#[test]
fn too_much_input_fails_the_whole_pipeline() {
    let line = "x".repeat(1 << 20) + "\n";
    for command in ["sort", "tail -n 100", "jq -R ."] {
        let (output, finished) = run_chain(start_chain(&[command, "wc -l"]), [line.as_str(); 65]);
        assert_eq!((output.as_str(), finished.status), ("", 2), "{command}");
        assert!(finished.stderr.contains("64 MB"), "{finished:?}");
    }
}

fn assert_jq_is_stopped(command: &str, reason: &str) {
    let (output, finished) = run_chain(start_chain(&[command, "wc -l"]), []);
    assert_eq!((output.as_str(), finished.status), ("", 2), "{command}");
    assert!(finished.stderr.contains(reason), "{finished:?}");
}

#[test]
fn jq_that_never_ends_is_stopped() {
    assert_jq_is_stopped("jq -n '1, last(repeat(1))'", "after 5 s");
}

#[test]
fn jq_that_outgrows_its_memory_or_output_is_stopped() {
    assert_jq_is_stopped(r#"jq -n '1, ("x" * 2000000000 | length)'"#, "memory");
    assert_jq_is_stopped("jq -n 'def f: [f]; f'", "stack");
    assert_jq_is_stopped(r#"jq -nr '"x" * 1000000 | repeat(.)'"#, "over 64 MB");
}

#[test]
fn the_jq_worker_has_no_env_even_where_the_refusal_misses_it() {
    let (output, finished) = run_chain(start_chain(&["jq -n '[1][env:]'"]), []);
    assert_eq!((output.as_str(), finished.status), ("", 3));
    assert!(
        finished.stderr.contains("env/0 is not defined"),
        "{finished:?}"
    );
}

#[test]
fn a_missing_jq_worker_is_reported() {
    let filters = [Filter::parse(&split_args("jq .")).unwrap()];
    let (_, finished) = run_chain(Chain::new(&filters, Path::new("/no/such/worker")), ["1"]);
    assert_eq!(finished.status, 2);
    assert!(finished.stderr.contains("cannot run"), "{finished:?}");
}
