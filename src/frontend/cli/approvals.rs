//! `dtool approve --list` and `--revoke`. Neither allows anything, so they need no terminal.

use crate::base::units::age;
use crate::base::{Error, Result, join_lines, one_line};
use crate::gate::Gate;

const NONE: &str = "No approval stands.";

pub fn list(gate: &Gate) -> String {
    let row = |(standing, left)| one_line(&format!("{standing}, for {} more", age(left)));
    Some(join_lines(gate.stored_approvals().into_iter().map(row)))
        .filter(|it| !it.is_empty())
        .unwrap_or(NONE.into())
}

/// With no names, all.
pub fn revoke(gate: &Gate, names: &[String]) -> Result<String> {
    let mut all = Vec::from_iter(
        gate.stored_approvals()
            .into_iter()
            .map(|(standing, _)| standing),
    );
    if let Some(name) = names
        .iter()
        .find(|name| all.iter().all(|it| it.name != **name))
    {
        return Err(Error::Failed(format!(
            "there is no stored approval for {name}, so none was revoked; dtool approve --list shows them"
        )));
    }
    all.retain(|it| names.is_empty() || names.contains(&it.name));
    for standing in &all {
        gate.revoke(standing)
            .map_err(|error| Error::Failed(format!("cannot end {standing}: {error}")))?;
    }
    Ok(match all.is_empty() {
        true => NONE.into(),
        false => join_lines(all.iter().map(|it| one_line(&format!("Ended: {it}")))),
    })
}
