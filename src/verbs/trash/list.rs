//! `docker trash`: what is kept, or one bundle with the ends of its containers' logs.

use super::bundle_named;
use crate::answer::Output;
use crate::answer::render::trash::{overview, row};
use crate::base::{Result, aside, cut, read_file};
use crate::engine::Blueprint;
use crate::gate::Verdict;
use crate::syntax::LogsVerb;
use crate::verbs::shared::Call;

/// A pipe gets all that was kept.
const LOG_LINES: usize = 5;

pub async fn list(call: &Call<'_>, out: &mut Output) -> Result<i32> {
    let (trash, policy) = (call.safe.trash.clone(), call.gate.policy.clone());
    let Some(id) = call.command.operands.first() else {
        out.say(aside(move || overview(&trash, &policy)).await?);
        return Ok(0);
    };
    let bundle = bundle_named(&trash, id)?;
    let settings = bundle
        .articles
        .iter()
        .flat_map(|it| bundle.read_settings(it));
    settings.for_each(|it| {
        call.engine
            .learn_variables(&Blueprint::container_in(&it).config.env)
    });
    out.remask(call.engine.masker());
    out.say(row(&bundle));
    out.say(format!(
        "from {}, kept in {}",
        bundle.cwd,
        bundle.folder.display()
    ));
    let shows_logs = policy.on(LogsVerb::Container) == Verdict::Allow;
    for article in &bundle.articles {
        out.say(article.asset.title());
        let log = read_file(&bundle.log(article))
            .ok()
            .filter(|_| shows_logs)
            .unwrap_or_default();
        // Masked from its start, since a key can span lines.
        let log = out.masker().text(&log).into_owned();
        let older = if call.is_piped {
            0
        } else {
            log.lines().count().saturating_sub(LOG_LINES)
        };
        if older > 0 {
            out.say(format!(
                "  [{older} earlier log lines: docker trash {id} | cat]"
            ));
        }
        for line in log.lines().skip(older) {
            match line.split_once(' ').filter(|_| !call.is_piped) {
                Some((_, text)) => out.say(format!("  {}", cut(text, 300))),
                None => out.say(format!("  {line}")),
            }
        }
    }
    Ok(0)
}
