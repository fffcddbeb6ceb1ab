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
        let folded = answer(&format!("starting\n{trace}\n").repeat(20));
        let shown = trace.replace("\n\n", "\n").replace("    ~~~~~~~^^\n", "");
        assert_holds(&folded, &format!("[x20] starting\n[x20] {shown}\n"));
        assert_eq!(folded.matches(cause).count(), 1, "{folded}");
    }
}

#[test]
fn the_last_failure_is_the_trace_and_not_its_echo() {
    for (trace, cause) in TRACES {
        let log = format!("ERROR long ago\n{trace}\nERROR exiting\nbye");
        assert_holds(&fed(&log).last_failure().unwrap(), cause);
        assert_holds(&fed(trace).last_failure().unwrap(), cause);
    }
}

#[test]
fn a_much_later_error_replaces_a_trace() {
    let log = format!("{JAVA}\n{}ERROR disk full", "served\n".repeat(20));
    assert_eq!(fed(&log).last_failure().unwrap(), "ERROR disk full");
}

#[test]
fn a_healthy_log_has_no_failure() {
    let log = "applied 3 migrations, 0 failed\nWARN slow\nINFO retry after error";
    assert_eq!(fed(log).last_failure(), None);
}

#[test]
fn a_deep_trace_keeps_its_root_cause_and_own_frame() {
    let frames = "\tat org.springframework.Proxy.call(Proxy.java:1)\n".repeat(400);
    let wrappers = format!("Caused by: x.WrapException: again\n{frames}").repeat(30);
    let log = format!(
        "x.TopException: top\n{frames}{wrappers}Caused by: x.RootException: root\n\
         {frames}\tat com.example.Own.run(Own.java:7)\n{frames}"
    );
    let brief = fed(&log).last_failure().unwrap();
    assert!(brief.len() < 400, "{brief}");
    for text in [brief, answer(&log)] {
        for kept in [
            "x.TopException: top",
            "x.RootException: root",
            "Own.java:7",
            " lines cut]",
        ] {
            assert_holds(&text, kept);
        }
    }
}

#[test]
fn stdout_does_not_split_a_trace_on_stderr() {
    let mut digest = Digest::new(options());
    for text in JAVA.lines() {
        digest.push(Line {
            stderr: true,
            ..line(text)
        });
        digest.push(line("tick"));
    }
    assert_eq!(digest.last_failure().unwrap(), JAVA);
}

#[test]
fn indented_output_after_an_error_is_not_swallowed() {
    let steps = log_of(300, |n| match n {
        150 => "  skipping the signature check".into(),
        _ => format!("  compiled unit {n}"),
    });
    let folded = answer(&format!("ERROR one\n{steps}"));
    assert_holds(&folded, "skipping the signature check");
    assert_holds(&folded, "compiled unit 300");
}
