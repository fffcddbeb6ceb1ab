//! The policy in force, written as a policy file.

use std::fmt;

use serde::Serialize;

use super::{Policy, Rule};

const WIDTH: usize = 100;

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# From: {}\nversion = 1",
            crate::base::one_line(&self.sources.join(", "))
        )?;
        let verbs = self
            .verbs
            .iter()
            .map(|(verb, verdict)| (verb.to_string(), *verdict));
        verdicts(f, "verbs", &verbs.collect::<Vec<_>>())?;
        let flags = self
            .flags
            .iter()
            .map(|((verb, flag), verdict)| (format!("{verb} --{flag}"), *verdict));
        verdicts(f, "flags", &flags.collect::<Vec<_>>())?;
        table(f, "access", &self.access)?;
        writeln!(f, "\n[exec]")?;
        list(f, "programs", &self.exec_programs)?;
        writeln!(f, "look = {}", self.exec_look)?;
        list(f, "containers", &self.exec_containers)?;
        list(f, "labels", &self.exec_labels)?;
        writeln!(f, "\n[protect]")?;
        list(f, "containers", &self.protected_containers)?;
        list(f, "volumes", &self.protected_volumes)?;
        list(f, "labels", &self.protected_labels)?;
        writeln!(f, "\n[hosts]")?;
        for (index, patterns) in self.allowed_hosts.iter().enumerate() {
            match index {
                0 => list(f, "allow", patterns)?,
                _ => writeln!(f, "# The project narrows that to {patterns:?}")?,
            }
        }
        list(f, "trusted", &self.trusted_hosts)?;
        table(f, "limits", &self.limits)
    }
}

fn table(f: &mut fmt::Formatter<'_>, name: &str, values: &impl Serialize) -> fmt::Result {
    write!(
        f,
        "\n[{name}]\n{}",
        toml::to_string(values).map_err(|_| fmt::Error)?
    )
}

fn verdicts(f: &mut fmt::Formatter<'_>, section: &str, entries: &[(String, Rule)]) -> fmt::Result {
    writeln!(f, "\n[{section}]")?;
    [Rule::Allow, Rule::ConfirmLoss, Rule::Confirm, Rule::Deny]
        .into_iter()
        .try_for_each(|wanted| {
            let names = entries
                .iter()
                .filter(|(_, verdict)| *verdict == wanted)
                .map(|(name, _)| name.clone());
            list(f, &wanted.to_string(), &names.collect::<Vec<_>>())
        })
}

fn list(f: &mut fmt::Formatter<'_>, key: &str, names: &[String]) -> fmt::Result {
    let mut line = format!("{key} = [");
    for (index, name) in names.iter().enumerate() {
        let item = toml::Value::from(name.as_str()).to_string();
        if index > 0 && line.len() + item.len() > WIDTH {
            writeln!(f, "{line},")?;
            line = "  ".into();
        } else if index > 0 {
            line += ", ";
        }
        line += &item;
    }
    writeln!(f, "{line}]")
}

#[cfg(test)]
mod tests {
    use crate::gate::{Authority, Policy};

    #[test]
    fn what_is_shown_loads_as_the_same_policy() {
        let policy = Policy::built_in().unwrap();
        assert_eq!(
            Policy::default()
                .with("built-in", &policy.to_string(), Authority::Owner)
                .unwrap(),
            policy
        );
    }
}
