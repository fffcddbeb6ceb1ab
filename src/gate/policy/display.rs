//! Prints the effective policy as a policy file.

use std::fmt;

use serde::Serialize;

use super::{Policy, Rule};
use crate::base::one_line;

/// A list is wrapped at about this column.
const LINE_WIDTH: usize = 100;

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = one_line(&self.sources.join(", "));
        writeln!(f, "# From: {sources}\nversion = 1")?;

        let verbs = self
            .verbs
            .iter()
            .map(|(verb, rule)| (verb.to_string(), *rule));
        write_rules(f, "verbs", verbs)?;
        let flags = self
            .flags
            .iter()
            .map(|((verb, flag), rule)| (format!("{verb} --{flag}"), *rule));
        write_rules(f, "flags", flags)?;
        write_table(f, "access", &self.access)?;

        writeln!(f, "\n[exec]")?;
        write_list(f, "programs", &self.exec_programs)?;
        writeln!(f, "look = {}", self.exec_allows_reads)?;
        write_list(f, "containers", &self.exec_containers)?;
        write_list(f, "labels", &self.exec_labels)?;

        writeln!(f, "\n[approvals]")?;
        writeln!(f, "own-objects = \"{}\"", self.own_objects)?;
        writeln!(f, "dialog = {}", self.opens_dialogs)?;

        writeln!(f, "\n[protect]")?;
        write_list(f, "containers", &self.protected_containers)?;
        write_list(f, "volumes", &self.protected_volumes)?;
        write_list(f, "labels", &self.protected_labels)?;

        writeln!(f, "\n[hosts]")?;
        // A file has only one `allow` list, so those of the projects become comments.
        if let Some((user_patterns, project_lists)) = self.allowed_hosts.split_first() {
            write_list(f, "allow", user_patterns)?;
            for patterns in project_lists {
                writeln!(f, "# The project narrows that to {patterns:?}")?;
            }
        }
        write_list(f, "trusted", &self.trusted_hosts)?;

        write_table(f, "limits", &self.limits)
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, name: &str, values: &impl Serialize) -> fmt::Result {
    let body = toml::to_string(values).map_err(|_| fmt::Error)?;
    write!(f, "\n[{name}]\n{body}")
}

/// Writes a table that has one list of names for each rule.
fn write_rules(
    f: &mut fmt::Formatter<'_>,
    section: &str,
    entries: impl Iterator<Item = (String, Rule)>,
) -> fmt::Result {
    let entries: Vec<(String, Rule)> = entries.collect();
    writeln!(f, "\n[{section}]")?;
    for list_rule in Rule::ALL {
        let names: Vec<String> = entries
            .iter()
            .filter(|(_, rule)| *rule == list_rule)
            .map(|(name, _)| name.clone())
            .collect();
        write_list(f, &list_rule.to_string(), &names)?;
    }
    Ok(())
}

fn write_list(f: &mut fmt::Formatter<'_>, key: &str, names: &[String]) -> fmt::Result {
    let mut line = format!("{key} = [");
    for (index, name) in names.iter().enumerate() {
        let quoted = toml::Value::from(name.as_str()).to_string();
        if index > 0 && line.len() + quoted.len() > LINE_WIDTH {
            writeln!(f, "{line},")?;
            line = "  ".into();
        } else if index > 0 {
            line += ", ";
        }
        line += &quoted;
    }
    writeln!(f, "{line}]")
}

#[cfg(test)]
mod tests {
    use crate::gate::{Authority, Policy};

    #[test]
    fn a_printed_policy_loads_as_the_same_policy() {
        let policy = Policy::built_in().unwrap();
        assert_eq!(
            Policy::default()
                .with_file("built-in", &policy.to_string(), Authority::Owner)
                .unwrap(),
            policy
        );
    }
}
