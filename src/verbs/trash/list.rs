//! `docker trash`: what is kept, or one bundle with the ends of its containers' logs.

use super::find_backup;
use crate::base::{Result, read_file, run_blocking, truncate};
use crate::engine::CreateRequest;
use crate::gate::Verdict;
use crate::output::Output;
use crate::render::trash::{overview, row};
use crate::syntax::LogsVerb;
use crate::verbs::CommandContext;

/// A pipe gets all that was kept.
const LOG_LINES: usize = 5;

pub async fn list(ctx: &CommandContext<'_>, out: &mut Output) -> Result<i32> {
    let (trash, policy) = (ctx.state.backup.trash.clone(), ctx.gate.policy.clone());
    let Some(id) = ctx.command.operands.first() else {
        out.print(run_blocking(move || overview(&trash, &policy)).await?);
        return Ok(0);
    };
    let bundle = find_backup(&trash, id)?;
    let settings = bundle
        .articles
        .iter()
        .flat_map(|it| bundle.read_settings(it));
    settings.for_each(|it| {
        ctx.engine
            .learn_variables(&CreateRequest::container_in(&it).config.env)
    });
    out.set_masker(ctx.engine.masker());
    out.print(row(&bundle));
    out.print(format!(
        "from {}, stored in {}",
        bundle.cwd,
        bundle.folder.display()
    ));
    let shows_logs = policy.verdict_on(LogsVerb::Container) == Verdict::Allow;
    for article in &bundle.articles {
        out.print(article.asset.title());
        let log = read_file(&bundle.log(article))
            .ok()
            .filter(|_| shows_logs)
            .unwrap_or_default();
        // Masked from its start, since a key can span lines.
        let log = out.masker().text(&log).into_owned();
        let older = if ctx.mode.is_piped {
            0
        } else {
            log.lines().count().saturating_sub(LOG_LINES)
        };
        if older > 0 {
            out.print(format!(
                "  [{older} earlier log lines: docker trash {id} | cat]"
            ));
        }
        for line in log.lines().skip(older) {
            match line.split_once(' ').filter(|_| !ctx.mode.is_piped) {
                Some((_, text)) => out.print(format!("  {}", truncate(text, 300))),
                None => out.print(format!("  {line}")),
            }
        }
    }
    Ok(0)
}
