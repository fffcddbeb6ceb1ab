//! `dtool approve --list` and `--revoke`. Neither allows anything, so they need no terminal.

use crate::base::units::format_age;
use crate::base::{Error, Result, join_lines, one_line};
use crate::gate::Gate;

const NO_APPROVALS: &str = "No approval stands.";

/// Lists the stored approvals, each with the time until it expires.
pub fn list(gate: &Gate) -> String {
    let rows = rows(gate);
    if rows.is_empty() {
        return NO_APPROVALS.into();
    }
    join_lines(rows)
}

pub fn rows(gate: &Gate) -> Vec<String> {
    let mut rows = Vec::new();
    for (approval, seconds_left) in gate.stored_approvals() {
        let time_left = format_age(seconds_left);
        rows.push(one_line(&format!("{approval}, for {time_left} more")));
    }
    rows
}

/// Revokes the approvals with these names, or all approvals if `names` is empty.
///
/// Fails without revoking any if a name has no approval.
pub fn revoke(gate: &Gate, names: &[String]) -> Result<String> {
    let mut approvals: Vec<_> = gate
        .stored_approvals()
        .into_iter()
        .map(|(approval, _seconds_left)| approval)
        .collect();
    for name in names {
        if !approvals.iter().any(|approval| approval.name == *name) {
            return Err(Error::Failed(format!(
                "there is no stored approval for {name}, so none was revoked; dtool approve --list shows them"
            )));
        }
    }
    if !names.is_empty() {
        approvals.retain(|approval| names.contains(&approval.name));
    }
    if approvals.is_empty() {
        return Ok(NO_APPROVALS.into());
    }

    let mut lines = Vec::new();
    for approval in &approvals {
        gate.revoke(approval)
            .map_err(|error| Error::Failed(format!("cannot end {approval}: {error}")))?;
        lines.push(one_line(&format!("Ended: {approval}")));
    }
    Ok(join_lines(lines))
}
