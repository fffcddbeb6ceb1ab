//! The manual's examples that need no engine.

use std::path::{Path, PathBuf};

use super::Desk;

#[path = "../support/manual.rs"]
mod pages;

#[test]
fn each_policy_example_loads() {
    let desk = Desk::new();
    let examples: Vec<_> = pages::blocks("toml")
        .into_iter()
        .filter(|text| text.starts_with("version"))
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        desk.write("example.toml", &example);
        let said = desk.dtool(&["--policy", "example.toml", "policy"]);
        assert_eq!(said.status, 0, "{example}\n{}", said.text);
    }
}

#[test]
fn each_client_configuration_is_well_formed() {
    let (json, toml) = (pages::blocks("json"), pages::blocks("toml"));
    assert!(json.iter().any(|text| text.contains("mcpServers")));
    for text in json {
        assert!(
            serde_json::Deserializer::from_str(&text)
                .into_iter::<serde_json::Value>()
                .all(|value| value.is_ok()),
            "{text}"
        );
    }
    for text in toml {
        assert!(text.parse::<toml::Table>().is_ok(), "{text}");
    }
}

#[test]
fn each_check_example_prints_what_it_shows() {
    let (desk, examples) = (Desk::new(), pages::examples("check"));
    assert!(!examples.is_empty());
    for (arguments, shown) in examples {
        assert_eq!(
            desk.dtool(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
                .text
                .trim_end(),
            shown
        );
    }
}

#[test]
fn each_link_leads_to_a_file() {
    let link = regex::Regex::new(r"\]\(([^)#:]+)(#[^)]*)?\)").unwrap();
    let resolve = |(page, text): &(PathBuf, String)| {
        link.captures_iter(text)
            .map(|found| page.with_file_name(&found[1]))
            .collect::<Vec<_>>()
    };
    let targets: Vec<PathBuf> = pages::all().iter().flat_map(resolve).collect();
    assert!(targets.len() > 5);
    assert_eq!(
        targets
            .iter()
            .map(PathBuf::as_path)
            .filter(|target| !target.exists())
            .collect::<Vec<_>>(),
        [] as [&Path; 0]
    );
}

#[test]
fn completions_name_every_command() {
    let desk = Desk::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = desk.dtool(&["completions", shell]).text;
        assert!(
            ["approve", "dockerize", "ssh-config"]
                .iter()
                .all(|word| script.contains(word)),
            "{shell}"
        );
    }
}
