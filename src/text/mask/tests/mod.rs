//! Unit tests of the masker. The case files for the rules on a single line are in `tests/cases`.
//!
//! In a *marked* text, each secret that must be masked is between `«` and `»`.

mod learned;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// Checks each line of `table` as a marked text of its own.
fn assert_masks_each_line(masker: &Masker, table: &str) {
    let mismatches: Vec<String> = table
        .lines()
        .filter_map(|line| find_mismatch(masker, line))
        .collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

/// Checks a marked text as a whole, with no learned secrets.
fn assert_masks_text(marked: &str) {
    if let Some(message) = find_mismatch(&Masker::default(), marked) {
        panic!("{message}");
    }
}

/// Describes the failure if masking does not hide exactly the marked secrets, or if masking the
/// result changes it again.
fn find_mismatch(masker: &Masker, marked: &str) -> Option<String> {
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String = parts
        .map(|(index, part)| if index % 2 == 1 { PLACEHOLDER } else { part })
        .collect();
    let text = marked.replace(['«', '»'], "");
    let masked = masker.text(&text);
    (masked != expected || masker.text(&masked) != masked)
        .then(|| format!("want {expected}\n got {masked}"))
}

/// Returns letters and digits that look generated.
fn random_text(length: usize) -> String {
    "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7"
        .chars()
        .cycle()
        .take(length)
        .collect()
}

fn pem_marker(edge: &str, kind: &str) -> String {
    format!("-----{edge} {kind}-----")
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn masker_with_secret(key: &str, value: &str) -> Masker {
    let mut secrets = Secrets::default();
    secrets.learn_pair(key, value);
    Masker::new(&secrets)
}

#[test]
fn every_token_format_is_masked_but_not_its_bare_prefix() {
    for prefix in token_formats::TOKEN_FORMATS
        .iter()
        .flat_map(|format| format.prefixes)
    {
        let body = random_text(120).to_uppercase();
        let shown = Masker::default()
            .text(&format!("got {prefix}{body}, retrying"))
            .into_owned();
        assert!(shown.ends_with("***, retrying"), "{shown}");
        assert_masks_text(&format!("got {prefix}x"));
    }
}

#[test]
fn colour_codes_do_not_hide_secrets_and_are_preserved() {
    let masker = masker_with_secret("DB_PASSWORD", "hunter22");
    assert_masks_each_line(
        &masker,
        "\x1b[36mpassword\x1b[0m=«x» \x1b[1m«hunter22»\x1b[0m «hun\x1b[1mter22»",
    );
}

#[test]
fn a_private_key_is_masked_however_it_is_laid_out() {
    let begin = pem_marker("BEGIN", "RSA PRIVATE KEY");
    let end = pem_marker("END", "RSA PRIVATE KEY");
    let body = random_text(64);
    let lines = [
        &begin,
        &format!("«{body}»"),
        &format!("«{body}»"),
        "«Qx7w»",
        &end,
        "Ab1d",
    ];
    for (prefix, suffix) in [
        ("", ""),
        ("  ", "\r"),
        ("web-1  | 10:00:01 ", ""),
        ("{\"log\":\"", "\\n\"}"),
    ] {
        let text = lines.map(|line| format!("{prefix}{line}{suffix}\n"));
        assert_masks_text(&text.concat());
        // As after `--tail`.
        assert_masks_text(&text[1..].concat());
    }
    assert_masks_text(&format!(r#"{{"pem":"{begin}«\n{body}\nQx7w\n»{end}\n"}}"#));
    assert_masks_text(&format!(
        "TLS_PRIVATE_KEY=«{begin}»\n«{body}»\n«Qx7w»\n{end}"
    ));
    assert_masks_text(&format!(
        "a | {begin}\nb | GET /health 200\na | «{body}»\nb | ready\na | «Qw==»"
    ));
}

#[test]
fn a_key_that_never_ends_does_not_mask_the_rest_of_the_log() {
    let mut masker = LineMasker::new(Arc::default());
    masker.line(&pem_marker("BEGIN", "PRIVATE KEY"));
    assert_eq!(masker.line(&random_text(64)), PLACEHOLDER);
    for _ in 0..100 {
        assert_eq!(
            masker.line("KeyError: 'BROKER_URL'"),
            "KeyError: 'BROKER_URL'"
        );
    }
    assert_eq!(masker.line("E1234"), "E1234");
}

#[test]
fn a_copied_placeholder_is_distinguished_from_other_asterisks() {
    let has_placeholder = |line: &str| {
        copied::argument_with_placeholder(&shell_words::split(line).unwrap()).is_some()
    };
    for line in [
        "run -e DB_PASSWORD=*** app",
        "run -eDB_PASSWORD=*** app",
        "run --env=DB_PASSWORD=*** app",
        "run --env=MAILGUN=*** app",
        "run -e db.password=*** app",
        "run -e MAILGUN=*** app",
        "run -e DSN=postgres://app:***@db/x app",
        "run -e 'JAVA_OPTS=-Xmx1g -Ddb.password=***' app",
        "run -e 'CONN=Server=db;Password=***;Encrypt=no' app",
        "run -e HOOK=https://hooks.slack.com/*** app",
        "run --name grep -e API_KEY=*** app",
        "run redis redis-server --requirepass ***",
        "build --build-arg=NPM_TOKEN=*** .",
        "login -u ann -p ***",
        "volume create -o o=username=ann,password=***,vers=3",
        "exec db mysql -uroot -p***",
        "exec db redis-cli -a *** ping",
        "exec db redis-cli AUTH ***",
        "exec db psql postgres://app:***@db/x",
        "exec db psql -c \"ALTER USER app PASSWORD '***'\"",
        "exec db sh -c 'PGPASSWORD=*** psql'",
        "exec db sh -c 'grep -q x f && mysql -p*** shop'",
        "exec web sh -c 'echo API_KEY=*** >> .env'",
        "exec web curl -H 'Authorization: Bearer ***' http://api",
        "exec web curl -u ann:*** http://api",
    ] {
        assert!(has_placeholder(line), "{line}");
    }
    for line in [
        "run -e 'CRON=* * * * *' -e GLOB=**/*.js -e SEPARATOR=*** -e PASSWORD_MASK=*** app",
        "run -e DB_PASSWORD=a***b -e API_KEY=**** app",
        "run app echo '*** done ***'",
        "run app sh -c 'echo \"*** done ***\"; echo password: ***'",
        "exec web grep '\\*\\*\\*' log",
        "exec web grep -F 'PASSWORD=***' log",
        "exec web sh -c \"env | sed 's/PASSWORD=.*/PASSWORD=***/'\"",
        "exec web sh -c \"env | sed -E 's#://([^:]+):[^@]+@#://u:***@#'\"",
        "exec web python -c \"print(url.replace(password, '***'))\"",
        "exec db psql -c \"select name, '***' as password from users\"",
        "exec web rsync -a --include=src/*** a b",
    ] {
        assert!(!has_placeholder(line), "{line}");
    }
}

#[test]
fn secrets_in_a_command_are_masked_and_learned() {
    for marked in [
        &[
            "redis-server",
            "--requirepass",
            "«two words»",
            "--port",
            "1",
        ][..],
        &["/usr/bin/mysql", "-uroot", "-p«hunter22»", "shop"],
        &["curl", "-fsu", "app:«hunter22»", "http://api"],
        &["sshpass", "-p", "«hunter22»", "ssh", "-p", "22"],
        &["app", "--api-key=«two words»", "--token-file", "token"],
        &["sh", "-c", "PGPASSWORD=«hunter22» psql -U app"],
        &[
            "run",
            "--name",
            "mongo",
            "-p",
            "27017:27017",
            "-e",
            "PASS=«hunter22»",
            "mongo",
        ],
    ] {
        let argv: Vec<String> = marked
            .iter()
            .map(|word| word.replace(['«', '»'], ""))
            .collect();
        let hide = |word: &&str| {
            word.replace("«two words»", "***")
                .replace("«hunter22»", "***")
        };
        assert_eq!(
            Masker::default().argv(&argv),
            marked.iter().map(hide).collect::<Vec<_>>()
        );
        let mut secrets = Secrets::default();
        secrets.learn_argv(&argv);
        assert_eq!(secrets.len(), 1, "{marked:?}");
    }
    let prompts = strings(&["mysql", "-p", "shop", "--password", "--host", "db"]);
    assert_eq!(Masker::default().argv(&prompts), prompts);
}

/// Returns the `inspect` output of a container that has these four secrets.
fn inspect_output([env, flag, option, weak]: [&str; 4]) -> Value {
    json!({
        "Id": "12345678901234abcdef",
        "Name": "/acme-shop-db-1",
        "Path": "redis-cli",
        "Args": ["-a", flag],
        "State": {"Status": "running", "Health": {"Log": [{"Output": format!("bad {env}")}]}},
        "HostConfig": {"LogConfig": {"Type": "splunk", "Config": {"splunk-token": option}}},
        "Config": {
            "Env": [format!("JWT_SECRET={env}"), format!("DB_PASSWORD={weak}"), "EMPTY_TOKEN=", "BARE"],
            "Labels": {"name": env, "com.docker.compose.project": "acme-shop"},
        },
        "NetworkSettings": {"SandboxKey": "/var/run/docker/netns/0a1b2c3d4e5f6a7b"},
    })
}

#[test]
fn engine_json_is_masked_except_for_identifiers() {
    let mut value = inspect_output(["12345678901234", "hunter22", "s3cr3t-option", "acme-shop"]);
    let mut secrets = Secrets::default();
    secrets.learn_json(&value);
    assert_eq!(secrets.len(), 4);
    let masker = Masker::new(&secrets);
    let masked_text = masker.text(&format!("{value:#}")).into_owned();
    masker.json(&mut value);
    assert_eq!(value, inspect_output([PLACEHOLDER; 4]));
    assert_eq!(masked_text, format!("{value:#}"));
}

#[test]
fn compose_json_keeps_its_secrets_sections() {
    let config = |secret: &str| {
        json!({
            "services": {"db": {
                "environment": {"DB_PASSWORD": secret, "DB_PASSWORD_FILE": "/run/secrets/db", "TOKEN": null},
                "build": {"args": {"NPM_TOKEN": secret}},
                "secrets": [{"source": "db_password", "target": "/run/secrets/db"}],
            }},
            "secrets": {"db_password": {"name": "shop_db_password", "environment": "DB_PASSWORD"}},
            "volumes": {"share": {"driver_opts": {"o": format!("username=u,password={secret},vers=3")}}},
        })
    };
    let mut value = config("x");
    Masker::default().json(&mut value);
    assert_eq!(value, config(PLACEHOLDER));
}

#[test]
fn a_number_in_json_text_becomes_a_string() {
    assert_eq!(
        Masker::default().text(r#"{"password":1234,"a":1}"#),
        r#"{"password":"***","a":1}"#
    );
}

#[test]
fn debug_output_shows_no_value() {
    let mut secrets = Secrets::default();
    secrets.learn_value("hunter22");
    assert_eq!(format!("{secrets:?}"), "Secrets(1 values)");
}

/// Generates text from pieces that trigger the rules.
fn trigger_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "password", "DB_PASSWORD", "--token", "key", "Cookie", "Authorization", "Bearer ", "mysql ",
        "curl -u ", "-p", "-----BEGIN ", "PRIVATE KEY-----", "x://", "@", "@tcp(", "=", "=", ":", ": ",
        " ", " ", "\"", "'", "\\", ",", ";", "&", "[", "]", "}", "<", ">", "|", "- ", "\n", "é", "x",
        "7", "hunter22", "aB3dE6gH9jK2mN5pQ8sT", "\x1b[0m", "identified by ", "\t", "---", "user ", " on >", "echo ", "chpasswd", ":5432:", "/", "user_",
        "MAIL", "`", "(", ")", " values ", ")=(", " = ", "${", "AUTH ", "/reset/", "lookup ", "│", "***",
        "%3D", "connect(", "name: ", "value: ", " is ", "login ", "' for key '",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn masking_hides_what_is_known_and_keeps_lines(text in trigger_text()) {
        let masker = masker_with_secret("PASSWORD", "hunter22");
        let masked = masker.text(&text);
        prop_assert!(!masked.contains("hunter22"));
        prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
    }

    #[test]
    fn masked_json_text_is_still_json(first in trigger_text(), second in trigger_text()) {
        let value = json!({"msg": first, "Cmd": [first, second], "token": second, "n": 1});
        for text in [format!("{value}"), format!("{value:#}")] {
            let masked = Masker::default().text(&text).into_owned();
            let parsed = serde_json::from_str::<Value>(&masked);
            prop_assert!(parsed.is_ok_and(|parsed| parsed["n"] == 1), "{}\n{}", text, masked);
        }
    }
}

#[test]
fn rows_with_no_header_are_masked_by_their_query() {
    for (client, query, row, shown) in [
        (
            "psql -tAc",
            "SELECT id, u.api_token FROM users u",
            "1|tok",
            "1|***",
        ),
        ("psql -t -c", "select api_token from users", " tok", " ***"),
        (
            "mariadb -Ne",
            "select concat(a,b), pw as password from t",
            "a\tb",
            "a\t***",
        ),
        ("sqlite3 app.db", "select secret, id from t", "s|1", "***|1"),
        (
            "psql -tAc",
            "select count(api_token) from users",
            "12",
            "12",
        ),
        (
            "psql -c",
            "select id, api_token from users",
            "id|api_token",
            "id|api_token",
        ),
    ] {
        let argv = strings(&["docker exec -t db", client, query]);
        let mut masker = LineMasker::for_command(Arc::default(), &argv);
        // The query's columns still apply after a blank line.
        masker.line(row);
        masker.line("");
        assert_eq!(masker.line(row), shown);
    }
}
