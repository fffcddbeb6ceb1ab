use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// Each line of `table` is a text with its secrets between `«` and `»`.
fn assert_marked(masker: &Masker, table: &str) {
    let wrong: Vec<String> = table
        .lines()
        .filter_map(|line| mismatch(masker, line))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_marked_text(marked: &str) {
    if let Some(message) = mismatch(&Masker::default(), marked) {
        panic!("{message}");
    }
}

fn mismatch(masker: &Masker, marked: &str) -> Option<String> {
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String = parts
        .map(|(index, part)| if index % 2 == 1 { PLACEHOLDER } else { part })
        .collect();
    let text = marked.replace(['«', '»'], "");
    let masked = masker.text(&text);
    (masked != expected || masker.text(&masked) != masked)
        .then(|| format!("want {expected}\n got {masked}"))
}

/// Letters and digits that look generated.
fn random(length: usize) -> String {
    "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7"
        .chars()
        .cycle()
        .take(length)
        .collect()
}

fn marker(edge: &str, kind: &str) -> String {
    format!("-----{edge} {kind}-----")
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn knowing(key: &str, value: &str) -> Masker {
    let mut secrets = Secrets::default();
    secrets.learn_pair(key, value);
    Masker::new(&secrets)
}

#[test]
fn every_token_shape_is_masked_but_not_its_bare_prefix() {
    for prefix in shapes::SHAPES.iter().flat_map(|shape| shape.prefixes) {
        let body = random(120).to_uppercase();
        let shown = Masker::default()
            .text(&format!("got {prefix}{body}, retrying"))
            .into_owned();
        assert!(shown.ends_with("***, retrying"), "{shown}");
        assert_marked_text(&format!("got {prefix}x"));
    }
}

#[test]
fn colour_codes_hide_nothing_and_are_kept() {
    let masker = knowing("DB_PASSWORD", "hunter22");
    assert_marked(
        &masker,
        "\x1b[36mpassword\x1b[0m=«x» \x1b[1m«hunter22»\x1b[0m «hun\x1b[1mter22»",
    );
}

#[test]
fn a_code_that_is_cut_off_does_not_hide_a_learned_value() {
    let masker = knowing("TOKEN", "q7Zk2Vw9xLp4Tn8R");
    for code in ["\x1b[ ", "\x1b ", "\x1b[", "\x1b", "\x1b[1mb\x1b[3"] {
        let text = format!("a{code}q7Zk2Vw9xLp4Tn8R b");
        assert_eq!(masker.text(&text), format!("a{code}*** b"));
    }
}

#[test]
fn a_private_key_is_masked_however_it_is_laid_out() {
    let (begin, end) = (
        marker("BEGIN", "RSA PRIVATE KEY"),
        marker("END", "RSA PRIVATE KEY"),
    );
    let body = random(64);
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
        assert_marked_text(&text.concat());
        // As after `--tail`.
        assert_marked_text(&text[1..].concat());
    }
    assert_marked_text(&format!(r#"{{"pem":"{begin}«\n{body}\nQx7w\n»{end}\n"}}"#));
    assert_marked_text(&format!(
        "TLS_PRIVATE_KEY=«{begin}»\n«{body}»\n«Qx7w»\n{end}"
    ));
    assert_marked_text(&format!(
        "a | {begin}\nb | GET /health 200\na | «{body}»\nb | ready\na | «Qw==»"
    ));
}

#[test]
fn a_key_that_never_ends_does_not_swallow_the_log() {
    let mut masker = LineMasker::new(Arc::default());
    masker.line(&marker("BEGIN", "PRIVATE KEY"));
    assert_eq!(masker.line(&random(64)), PLACEHOLDER);
    for _ in 0..100 {
        assert_eq!(
            masker.line("KeyError: 'BROKER_URL'"),
            "KeyError: 'BROKER_URL'"
        );
    }
    assert_eq!(masker.line("E1234"), "E1234");
}

#[test]
fn learned_values_are_masked_in_other_spellings() {
    assert_marked(
        &knowing("DB_PASSWORD", "p@ss \"w/&rd$é"),
        r#"tried «p@ss "w/&rd$é» twice
        GET /?q=«p%40ss%20%22w%2F%26rd%24%C3%A9»&r=«p%40ss+%22w%2F%26rd%24%C3%A9»
        ["«p@ss \"w/&rd$é»","«p@ss \"w/\u0026rd$é»","«p@ss \"w/&rd$\u00e9»"]"#,
    );
    assert_marked(
        &knowing("DSN", "amqp://u:s3%40cret@mq"),
        "«s3@cret» «s3%40cret» mq",
    );
    assert_marked(&knowing("NEO4J_AUTH", "neo4j/hunter22"), "neo4j «hunter22»");
    assert_marked(
        &knowing("SFTP_USERS", "ann:hunter22:1001 bob:s3cr3t"),
        "ann «hunter22» 1001 «s3cr3t»",
    );
    assert_marked(
        &knowing("SECRET", "{\nfirst line of it\r}"),
        "{ «first line of it» }",
    );
    assert_marked(&knowing("SECRET", "swordfish"), "swordfish");
    assert_marked(
        &knowing("SECRET", "sword-fish"),
        "«sword-fish», sword-fishes",
    );
}

#[test]
fn the_pieces_of_a_password_that_breaks_a_url_are_masked() {
    for (password, marked) in [
        (
            "Big@Harbor7",
            "getaddrinfo ENOTFOUND «harbor7»\nretrying «Harbor7» in 5s",
        ),
        (
            "p@ss",
            "could not translate host name \"«ss»@db\" to address\nss -ltn",
        ),
        (
            "Summer@garden",
            "lookup «garden»: no such host\nwatering the garden",
        ),
        (
            "admin@2031",
            "Error -2 connecting to «2031»:6379 as admin\nbuilt in 2031",
        ),
        ("Wx9#mellow", "invalid port \":«Wx9»\" after host"),
        ("Ab3&Qw9zX2k", "sh: 1: «Qw9zX2k»: not found"),
        (
            "tiger/lily4",
            "Port could not be cast to integer value as '«tiger»'",
        ),
    ] {
        let url = format!("postgres://app:{password}@db/shop");
        for masker in [
            knowing("DATABASE_URL", &url),
            knowing("DB_PASSWORD", password),
        ] {
            // A short password is not learned, and `ss@db` is masked by its place.
            assert_eq!(mismatch(&masker, marked), None, "{password}");
        }
    }
}

#[test]
fn a_copied_mask_is_told_from_honest_asterisks() {
    let has_mask =
        |line: &str| copied::word_in_command(&shell_words::split(line).unwrap()).is_some();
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
        assert!(has_mask(line), "{line}");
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
        assert!(!has_mask(line), "{line}");
    }
}

#[test]
fn the_shortest_learned_value_is_found_at_any_offset() {
    let masker = knowing("TOKEN", "s3cr3t");
    assert_marked(&masker, "«s3cr3t»\na«s3cr3t»\nab«s3cr3t»\nabc«s3cr3t»d");
}

#[test]
fn weak_values_are_masked_at_their_key_only() {
    for weak in [
        "postgres",
        "example",
        "admin",
        "5432",
        "x",
        "changeme",
        "inventory",
        "Infrastructure",
        "rabbitmq",
        "argon2id",
    ] {
        let mut secrets = Secrets::default();
        secrets.learn_pair("POSTGRES_PASSWORD", weak);
        secrets.learn_value(weak);
        assert!(secrets.is_empty(), "{weak}");
        assert_eq!(
            Masker::default().pair("POSTGRES_PASSWORD", weak),
            PLACEHOLDER
        );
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

fn container([env, flag, option, weak]: [&str; 4]) -> Value {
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
fn engine_json_loses_its_secrets_and_keeps_its_identifiers() {
    let mut value = container(["12345678901234", "hunter22", "s3cr3t-option", "acme-shop"]);
    let mut secrets = Secrets::default();
    secrets.learn_json(&value);
    assert_eq!(secrets.len(), 4);
    let masker = Masker::new(&secrets);
    let masked_text = masker.text(&format!("{value:#}")).into_owned();
    masker.json(&mut value);
    assert_eq!(value, container([PLACEHOLDER; 4]));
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

fn fragments() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        "password", "DB_PASSWORD", "--token", "key", "Cookie", "Authorization", "Bearer ", "mysql ",
        "curl -u ", "-p", "-----BEGIN ", "PRIVATE KEY-----", "x://", "@", "@tcp(", "=", "=", ":", ": ",
        " ", " ", "\"", "'", "\\", ",", ";", "&", "[", "]", "}", "<", ">", "|", "- ", "\n", "é", "x",
        "7", "hunter22", "aB3dE6gH9jK2mN5pQ8sT", "\x1b[0m", "identified by ", "\t", "---", "user ", " on >", "echo ", "chpasswd", ":5432:", "/", "user_",
        "MAIL", "`", "(", ")", " values ", ")=(", " = ", "${", "AUTH ", "/reset/", "lookup ", "│", "***",
        "%3D", "connect(", "name: ", "value: ", " is ", "login ", "' for key '",
    ];
    prop::collection::vec(prop::sample::select(FRAGMENTS), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn masking_hides_what_is_known_and_keeps_lines(text in fragments()) {
        let masker = knowing("PASSWORD", "hunter22");
        let masked = masker.text(&text);
        prop_assert!(!masked.contains("hunter22"));
        prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
    }

    #[test]
    fn masked_json_text_is_still_json(first in fragments(), second in fragments()) {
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
        assert_eq!([row, "", row].map(|line| masker.line(line))[2..], [shown]);
    }
}

#[test]
fn a_name_shows_even_if_it_is_a_password_too() {
    let mut secrets = Secrets::default();
    for password in ["stock-2030", "depot_77", "ledger42x"] {
        secrets.learn_pair("POSTGRES_PASSWORD", password);
    }
    let random_name = format!("sk-{}", random(24));
    for name in [
        "stock-2030",
        "/old-depot_77-db",
        "acme/ledger42x:1",
        "password:v2beta",
        "shop-token",
        &random_name,
    ] {
        secrets.learn_name(name);
    }
    assert_marked(
        &Masker::new(&secrets),
        &format!(
            "volume stock-2030_data of stock-2030-api-1, in /srv/stock-2030.
            old-depot_77-db. It tried «depot_77» and x-«depot_77»
            acme/ledger42x:1 password:v2beta password:«v3beta»
            shop-token: exited 1
            {random_name} TARGET={random_name}
            POSTGRES_PASSWORD=«stock-2030» postgres://app:«stock-2030»@db/stock-2030"
        ),
    );
}
