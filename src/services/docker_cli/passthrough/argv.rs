//! Carries what a plan has changed in a command over to the arguments that were typed.

use std::ffi::OsString;

use crate::effect::CliCall;
use crate::syntax::{Flag, Invocation, Operands};

/// The flags that a plan adds in order to find the container or image that the command creates.
const ADDED_FLAGS: [Flag; 3] = [Flag::Cidfile, Flag::Name, Flag::Iidfile];

/// Edits `argv`, whose parsed form is `typed`, to agree with the `planned` call.
pub fn apply_plan(argv: &mut Vec<OsString>, typed: &Invocation, planned: &CliCall) {
    let first_operand = argv.len().saturating_sub(typed.operands.len());
    for option in argv.iter_mut().take(first_operand) {
        expand_volume_name(option, typed, &planned.command);
    }

    if planned.is_read_only {
        // The first operand is the container or the image. The rest is the program's read-only form.
        argv.truncate(first_operand + 1);
        argv.extend(planned.command.operands.iter().skip(1).map(OsString::from));
    }

    let end_of_flags = match (typed.verb.operands, first_operand.checked_sub(1)) {
        // Flags may follow these operands.
        (Operands::Between(..), _) => {
            let separator = argv.iter().position(|word| word == "--");
            separator.unwrap_or(argv.len())
        }
        (_, Some(index)) if argv.get(index).is_some_and(|word| word == "--") => index,
        _ => first_operand,
    };
    for flag in ADDED_FLAGS {
        if !typed.flags.has(flag)
            && let Some(value) = planned.command.flags.value(flag)
        {
            argv.insert(end_of_flags, format!("--{flag}={value}").into());
        }
    }
}

/// If the plan has replaced a volume's short name by its full name, does the same in a typed option.
fn expand_volume_name(option: &mut OsString, typed: &Invocation, planned: &Invocation) {
    for flag in [Flag::Volume, Flag::Mount] {
        for (short, full) in typed.flags.values(flag).zip(planned.flags.values(flag)) {
            // The value may be joined to its flag, as in `--volume=VALUE`.
            if let Some(prefix) = option.to_str().and_then(|text| text.strip_suffix(short))
                && (prefix.is_empty() || prefix.starts_with('-'))
            {
                *option = format!("{prefix}{full}").into();
                return;
            }
        }
    }
}
