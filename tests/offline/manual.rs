//! The manual's examples that need no engine.

use super::Fixture;

#[path = "../support/manual.rs"]
mod pages;

#[test]
fn each_policy_example_loads() {
    let fixture = Fixture::new();
    let examples: Vec<_> = pages::blocks("toml")
        .into_iter()
        .filter(|text| text.starts_with("version"))
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        fixture.write("example.toml", &example);
        let said = fixture.dtool(&["--policy", "example.toml", "policy"]);
        assert_eq!(said.status, 0, "{example}\n{}", said.text);
    }
}

#[test]
fn each_client_configuration_is_well_formed() {
    let json = pages::blocks("json");
    let toml = pages::blocks("toml");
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
    let fixture = Fixture::new();
    let examples = pages::examples("check");
    assert!(!examples.is_empty());
    for (arguments, shown) in examples {
        assert_eq!(
            fixture
                .dtool(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
                .text
                .trim_end(),
            shown
        );
    }
}

/// Returns the anchor of each heading, as GitHub derives it.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|heading| {
            let title = heading.trim_start_matches('#').trim().to_lowercase();
            let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
            title.replace(is_dropped, "").replace(' ', "-")
        })
        .collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut link_count = 0;
    let mut broken = Vec::new();
    for (page, text) in pages::all() {
        for found in link.captures_iter(&text) {
            link_count += 1;
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let is_valid = match found.get(2) {
                Some(anchor) => {
                    let target_text = std::fs::read_to_string(&target).unwrap_or_default();
                    anchors(&target_text).contains(&anchor.as_str().to_owned())
                }
                None => target.exists(),
            };
            if !is_valid {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(link_count > 5);
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn completions_name_every_command() {
    let fixture = Fixture::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = fixture.dtool(&["completions", shell]).text;
        assert!(
            ["approve", "dockerize", "ssh-config"]
                .iter()
                .all(|word| script.contains(word)),
            "{shell}"
        );
    }
}
