//! Tests of learned secrets and object names.

use super::*;

#[test]
fn a_truncated_colour_code_does_not_hide_a_learned_value() {
    let masker = masker_with_secret("TOKEN", "q7Zk2Vw9xLp4Tn8R");
    for code in ["\x1b[ ", "\x1b ", "\x1b[", "\x1b", "\x1b[1mb\x1b[3"] {
        let text = format!("a{code}q7Zk2Vw9xLp4Tn8R b");
        assert_eq!(masker.text(&text), format!("a{code}*** b"));
    }
}

#[test]
fn learned_values_are_masked_in_other_encodings() {
    assert_masks_each_line(
        &masker_with_secret("DB_PASSWORD", "p@ss \"w/&rd$é"),
        r#"tried «p@ss "w/&rd$é» twice
        GET /?q=«p%40ss%20%22w%2F%26rd%24%C3%A9»&r=«p%40ss+%22w%2F%26rd%24%C3%A9»
        ["«p@ss \"w/&rd$é»","«p@ss \"w/\u0026rd$é»","«p@ss \"w/&rd$\u00e9»"]"#,
    );
    assert_masks_each_line(
        &masker_with_secret("DSN", "amqp://u:s3%40cret@mq"),
        "«s3@cret» «s3%40cret» mq",
    );
    assert_masks_each_line(
        &masker_with_secret("NEO4J_AUTH", "neo4j/hunter22"),
        "neo4j «hunter22»",
    );
    assert_masks_each_line(
        &masker_with_secret("SFTP_USERS", "ann:hunter22:1001 bob:s3cr3t"),
        "ann «hunter22» 1001 «s3cr3t»",
    );
    assert_masks_each_line(
        &masker_with_secret("SECRET", "{\nfirst line of it\r}"),
        "{ «first line of it» }",
    );
    assert_masks_each_line(&masker_with_secret("SECRET", "swordfish"), "swordfish");
    assert_masks_each_line(
        &masker_with_secret("SECRET", "sword-fish"),
        "«sword-fish», sword-fishes",
    );
}

#[test]
fn the_fragments_of_a_password_that_breaks_a_url_are_masked() {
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
            masker_with_secret("DATABASE_URL", &url),
            masker_with_secret("DB_PASSWORD", password),
        ] {
            // A short password is not learned, and `ss@db` is masked by its place.
            assert_eq!(find_mismatch(&masker, marked), None, "{password}");
        }
    }
}

#[test]
fn the_shortest_learned_value_is_found_at_any_offset() {
    let masker = masker_with_secret("TOKEN", "s3cr3t");
    assert_masks_each_line(&masker, "«s3cr3t»\na«s3cr3t»\nab«s3cr3t»\nabc«s3cr3t»d");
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
fn an_object_name_is_shown_even_if_it_is_also_a_password() {
    let mut secrets = Secrets::default();
    for password in ["stock-2030", "depot_77", "ledger42x"] {
        secrets.learn_pair("POSTGRES_PASSWORD", password);
    }
    let random_name = format!("sk-{}", random_text(24));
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
    assert_masks_each_line(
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
