//! `docker trash` lists the backups. `docker trash ID` shows the items of one backup, each
//! container with the end of its log.

use super::find_backup;
use crate::base::{Result, read_file, run_blocking, truncate};
use crate::engine::CreateRequest;
use crate::gate::Verdict;
use crate::output::Output;
use crate::render::trash::{overview, row};
use crate::syntax::LogsVerb;
use crate::trash::Backup;
use crate::verbs::CommandContext;

/// How many lines of each log are shown. A pipe gets all the lines that were backed up.
const LOG_TAIL_LINES: usize = 5;
const MAX_LOG_LINE_BYTES: usize = 300;

pub async fn list(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let trash = ctx.state.backup.trash.clone();
    let policy = ctx.gate.policy.clone();
    let Some(id) = ctx.command.operands.first() else {
        let lists_all = ctx.mode.is_piped;
        out.print(run_blocking(move || overview(&trash, &policy, lists_all)).await?);
        return Ok(0);
    };

    let backup = find_backup(&trash, id)?;
    learn_secrets(ctx, &backup);
    out.set_masker(ctx.engine.masker());

    out.print(row(&backup));
    out.print(format!(
        "from {}, stored in {}",
        backup.cwd,
        backup.dir.display()
    ));
    let may_show_logs = policy.verdict_on(LogsVerb::Container) == Verdict::Allow;
    for item in &backup.items {
        out.print(item.asset.title());
        if may_show_logs && let Ok(log) = read_file(&backup.log(item)) {
            print_log(ctx, id, &log, out);
        }
    }
    Ok(0)
}

/// Learns the secrets in the backed-up containers' variables, since their logs may repeat them.
fn learn_secrets(ctx: &CommandContext<'_>, backup: &Backup) {
    for item in &backup.items {
        if let Ok(settings) = backup.read_settings(item) {
            let container = CreateRequest::container_in(&settings);
            ctx.engine.learn_variables(&container.config.env);
        }
    }
}

/// Prints the whole log to a pipe. Otherwise prints its last lines, without their timestamps.
fn print_log(ctx: &CommandContext<'_>, id: &str, log: &str, out: &mut Output) {
    // The log is masked from its start, since a private key spans several lines.
    let log = out.masker().text(log).into_owned();
    let older = if ctx.mode.is_piped {
        0
    } else {
        log.lines().count().saturating_sub(LOG_TAIL_LINES)
    };
    if older > 0 {
        out.print(format!(
            "  [{older} earlier log lines: docker trash {id} | cat]"
        ));
    }

    for line in log.lines().skip(older) {
        match line.split_once(' ') {
            Some((_timestamp, text)) if !ctx.mode.is_piped => {
                out.print(format!("  {}", truncate(text, MAX_LOG_LINE_BYTES)));
            }
            _ => out.print(format!("  {line}")),
        }
    }
}
