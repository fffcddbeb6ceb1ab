//! Stack traces of several languages, in a digest and as records.

use super::*;

const PYTHON: &str = r#"Traceback (most recent call last):
  File "/app/db.py", line 3, in connect
    sock.connect(address)
ConnectionRefusedError: [Errno 111] Connection refused

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/app/main.py", line 9, in <module>
    connect()
    ~~~~~~~^^
app.Unready: no database"#;

const JAVA: &str = "Exception in thread \"main\" java.lang.RuntimeException: start failed
\tat com.example.App.main(App.java:9)
Caused by: java.net.BindException: Address already in use
\tat java.base/sun.nio.ch.Net.bind0(Native Method)
\t... 1 more";

const NODE: &str = "TypeError: fetch failed
    at async main (/app/index.js:4:3) {
  [cause]: Error: getaddrinfo ENOTFOUND api
      at GetAddrInfoReqWrap.onlookupall (node:dns:120:26) {
    code: 'ENOTFOUND'
  }
}";

const GO: &str = "panic: assignment to entry in nil map

goroutine 1 [running]:
main.(*Store).Put(0xc000012345, {0x4b2f1c, 0x3})
\t/src/store.go:14 +0x2c
main.main()
\t/src/main.go:8 +0x1d";

const RUST: &str = "thread 'main' panicked at src/main.rs:4:5:
the port is taken
stack backtrace:
   0: core::panicking::panic_fmt
             at /rustc/library/core/src/panicking.rs:72:14
   1: app::main
             at ./src/main.rs:4:5";

/// Each trace with the text of its root cause.
const TRACES: [(&str, &str); 5] = [
    (PYTHON, "[Errno 111] Connection refused"),
    (JAVA, "Address already in use"),
    (NODE, "getaddrinfo ENOTFOUND api"),
    (GO, "assignment to entry in nil map"),
    (RUST, "the port is taken"),
];

#[test]
fn a_repeated_trace_is_one_unit_with_its_count() {
    for (trace, cause) in TRACES {
        let folded = digest_of(&format!("starting\n{trace}\n").repeat(20));
        let shown = trace.replace("\n\n", "\n").replace("    ~~~~~~~^^\n", "");
        assert_contains(&folded, &format!("[x20] starting\n[x20] {shown}\n"));
        assert_eq!(folded.matches(cause).count(), 1, "{folded}");
    }
}

fn records(log: &str) -> Vec<Record> {
    let mut records = Records::default();
    for text in log.lines() {
        records.push(line(text));
    }
    records.finish()
}

#[test]
fn a_trace_is_one_record_that_names_its_cause() {
    for (trace, cause) in TRACES {
        let found = records(&format!("ERROR long ago\n{trace}\nERROR exiting"));
        let traces: Vec<&Record> = found.iter().filter(|record| record.is_trace).collect();
        assert_eq!(traces.len(), 1, "{found:#?}");
        assert_contains(&traces[0].message, cause);
        assert!(!traces[0].frame.is_empty(), "{found:#?}");
    }
}

#[test]
fn a_message_is_whole_and_without_its_timestamp() {
    for (log, message) in [
        (
            "2025-03-01 10:00:00.120 UTC [1] FATAL:  files are odd\n2025-03-01 10:00:00.120 UTC [1] DETAIL:  Too old.",
            "FATAL:  files are odd DETAIL:  Too old.",
        ),
        (
            r#"2025/03/01 10:00:00 [error] 7#7: *3 open() failed, client: 10.0.0.1, server: , request: "GET / HTTP/1.1""#,
            "[error] open() failed",
        ),
        (
            r#"{"level":50,"time":1,"msg":"no order","err":{"message":"pool is closed","code":"E7"}}"#,
            "no order: pool is closed: E7",
        ),
        (
            "Error: no module x\nRequire stack:\n- /app/a.js\n    at load (/app/a.js:1:1)",
            "Error: no module x",
        ),
        (
            "ERROR bad settings:\nport is no number",
            "ERROR bad settings: port is no number",
        ),
    ] {
        assert_eq!(records(log)[0].message, message);
    }
}

#[test]
fn a_deep_trace_keeps_its_root_cause_and_application_frame() {
    let frames = "\tat org.springframework.Proxy.call(Proxy.java:1)\n".repeat(400);
    let wrappers = format!("Caused by: x.WrapException: again\n{frames}").repeat(30);
    let log = format!(
        "x.TopException: top\n{frames}{wrappers}Caused by: x.RootException: root\n\
         {frames}\tat com.example.Own.run(Own.java:7)\n{frames}"
    );
    let record = &records(&log)[0];
    assert_eq!(
        record.message,
        "x.TopException: top <- x.RootException: root"
    );
    assert_contains(&record.frame, "Own.java:7");
    for kept in [
        "x.TopException: top",
        "x.RootException: root",
        "Own.java:7",
        " lines cut]",
    ] {
        assert_contains(&digest_of(&log), kept);
    }
}

#[test]
fn stdout_does_not_split_a_trace_on_stderr() {
    let mut digest = Digest::new(options());
    let mut records = Records::default();
    for text in JAVA.lines().cycle().take(100) {
        for line in [
            Line {
                stderr: true,
                ..line(text)
            },
            line("tick"),
        ] {
            digest.push(line);
            records.push(line);
        }
    }
    assert_contains(&digest.finish(), JAVA);
    assert_contains(
        &records.finish()[0].message,
        "start failed <- java.net.BindException",
    );
}

#[test]
fn indented_output_after_an_error_is_not_swallowed() {
    let steps = log_of(300, |n| match n {
        150 => "  skipping the signature check".into(),
        _ => format!("  compiled unit {n}"),
    });
    let folded = digest_of(&format!("ERROR one\n{steps}"));
    assert_contains(&folded, "skipping the signature check");
    assert_contains(&folded, "compiled unit 300");
}
