//! Tests of the classifier. Most cases are in `cases.txt`, under the risk that each must get.

use super::*;

const CASES: &str = include_str!("cases.txt");

fn test_environment() -> ExecEnvironment {
    let pair = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    let variables = [
        ("POSTGRES_USER", "app"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("API_TOKEN", "ghp_FAKE0123456789abcdefghijklmnopqrstuv"),
        ("KEY_FILE", "/etc/app/signing"),
        ("DATABASE_URL", "postgres://app:pw@db:5432/app"),
        ("REMOTE_URL", "postgres://app:pw@db.example.com/app"),
    ];
    let file = |(path, text): (&str, &str)| {
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
        (path.to_owned(), Some(Arc::new(file)))
    };
    let files = [
        (
            "/app/report.sql",
            "\u{feff}-- Totals\r\n\r\nSELECT count(*)\r\nFROM t;\r\n\\dt\r\n",
        ),
        (
            "/app/seed.sql",
            "COPY t (a) FROM stdin;\nit's; drop table t;\n\\.\nINSERT INTO t VALUES ('; truncate t;');\n",
        ),
        ("/app/reset.sql", "\u{feff}DROP TABLE t;\r\n"),
        (
            "/app/all.sql",
            "COPY t FROM stdin;\nit's\n\\.\n\\i reset.sql\n",
        ),
        (
            "/app/reset.sh",
            "#!/bin/sh\nset -e\nif true; then dropdb app; fi\n",
        ),
        ("/app/loop.sql", "\\i loop.sql\n"),
    ];
    ExecEnvironment {
        is_inspected: true,
        variables: variables.map(pair).into(),
        workdir: "/app".into(),
        mounts: vec!["/data".into(), "/app/uploads".into()],
        secrets: vec!["/run/secrets/db".into(), "/etc/app/signing".into()],
        peers: vec!["db".into(), "api".into(), "172.18.0.3".into()],
        files: files.map(file).into(),
        ..ExecEnvironment::default()
    }
}

/// Classifies a case in the notation of `cases.txt`.
fn classify_case(case: &str) -> Classification {
    let case = case.replace("⏎", "\n");
    let mut environment = test_environment();
    let line = match case.split_once(" <<< ") {
        Some((line, input)) => {
            environment.stdin = Stdin::Text(input.replace("␀", "\0"));
            line
        }
        None => &case,
    };
    classify(&shell_words::split(line).unwrap(), &environment)
}

#[test]
fn every_case_gets_its_risk() {
    let mut expected = "";
    let mut failures = Vec::new();
    let mut case_count = 0;
    for line in CASES.lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Some(heading) = line.strip_prefix("== ") {
            expected = heading;
            continue;
        }
        let risk = format!("{:?}", classify_case(line).risk);
        if !risk.starts_with(expected) {
            failures.push(format!("{line}: {risk}, not {expected}"));
        }
        case_count += 1;
    }
    assert!(case_count > 300);
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn read_only_mode_reaches_the_client_through_wrappers_and_scripts() {
    let edited = |line| classify_case(line).read_only_argv.map(crate::syntax::quote);
    assert_eq!(
        edited("timeout 5 sqlite3 a.db 'select 1'").unwrap(),
        "timeout 5 sqlite3 -readonly a.db 'select 1'"
    );
    assert_eq!(
        edited(r#"sh -c 'echo é; su app -c "sqlite3 a.db .tables" | wc; sqlite3 "$HOME/b" .dump'"#)
            .unwrap(),
        r#"sh -c 'echo é; su app -c '\''sqlite3 -readonly a.db .tables'\'' | wc; sqlite3 -readonly "$HOME/b" .dump'"#
    );
    assert_eq!(edited("sh -c 'sqlite3 a.db .tables; touch b'"), None);
}

#[test]
fn too_deep_or_too_long_a_script_is_never_read_only() {
    let deep = |open: &str, close: &str| open.repeat(20_000) + &close.repeat(20_000);
    for (program, text) in [
        (["sh", "-c"], deep("(", ")")),
        (["sh", "-c"], deep("echo \"$(", ")\"")),
        (["sh", "-c"], "true && ".repeat(8000) + "true"),
        (
            ["sh", "-c"],
            "for a in 1 2 3 4 5 6 7 8; do ".repeat(30) + "ls" + &"; done".repeat(30),
        ),
        (["sh", "-c"], "A=ab;".to_owned() + &"A=$A$A;".repeat(64)),
        (["psql", "-c"], format!("select {}", deep("(", ")"))),
        (["psql", "-c"], format!("select 1{}", "+1".repeat(30_000))),
        (["psql", "-c"], "begin alter ".repeat(5000)),
    ] {
        let argv = [program[0].into(), program[1].into(), text];
        assert!(classify(&argv, &test_environment()).risk >= ExecRisk::MayWrite);
    }
    assert!(classify_case(&format!("{} ls", "env ".repeat(5000))).risk >= ExecRisk::MayWrite);
}
