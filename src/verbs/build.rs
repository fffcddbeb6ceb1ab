//! Verbs that make or move images, answered with what each name now stands for.

use std::time::Instant;

use super::Work;
use super::transcript::{INTERRUPTED, Transcript};
use crate::answer::Output;
use crate::base::units::{age, size};
use crate::base::{Error, Result, labelled, read_file, when, words};
use crate::call::Call;
use crate::engine::model::{Image, short_id};
use crate::syntax::Route;

/// The image names that the command sets.
async fn names(call: &Call<'_>) -> Result<Vec<String>> {
    let command = call.command;
    if !command.verb.is_compose() {
        return Ok(match command.route() {
            Route::Build => command.flags.values("tag").map(str::to_owned).collect(),
            _ => Vec::from_iter(command.operands.last().cloned()),
        });
    }
    let project = call.project().await?;
    let services = project.select(
        &command.operands,
        command.flags.has("with-dependencies") || command.flags.has("include-deps"),
    )?;
    let key = if command.route() == Route::Fetch {
        "image"
    } else {
        "build"
    };
    let mut names: Vec<String> = services
        .iter()
        .filter(|name| project.service(name).get(key).is_some())
        .map(|name| project.image(name))
        .collect();
    names.sort();
    names.dedup();
    Ok(names)
}

pub async fn images(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let (call, mut command) = (work.call, work.plan.command.clone());
    let (mut names, is_build) = (names(call).await?, command.route() == Route::Build);
    let look = async |names: &[String]| {
        call.engine
            .each(names, |name| call.engine.image_if_any(name))
            .await
    };
    let before = look(&names).await?;
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let id_file = command
        .flags
        .value("iidfile")
        .map_or(folder.path().join("id"), |file| call.site.cwd.join(file));
    let is_nameless = command.verb.name() == "build"
        && names.is_empty()
        && !["output", "check", "call"]
            .iter()
            .any(|flag| command.flags.has(flag));
    if is_nameless {
        command.flags.set("iidfile", id_file.to_string_lossy());
    }
    let started = Instant::now();
    let transcript = Transcript::of(work, &command, out).await?;
    let status = transcript.report_failure(call, out).await;
    names.extend(
        read_file(&id_file)
            .ok()
            .filter(|_| is_nameless)
            .map(|id| short_id(id.trim()).to_owned()),
    );
    let after = look(&names).await?;
    let states = names
        .iter()
        .zip(&after)
        .enumerate()
        .map(|(index, (name, now))| {
            (
                name,
                before.get(index).and_then(Option::as_ref),
                now.as_ref(),
            )
        });
    if let Some(status) = status {
        let moved =
            states.filter(|(_, was, now)| was.map(|image| &image.id) != now.map(|image| &image.id));
        match labelled("changed all the same:", moved.map(|(name, ..)| name)) {
            moved if !moved.is_empty() => out.note(moved),
            _ if status == INTERRUPTED => out.note("no image changed"),
            _ => {}
        }
        return Ok(status);
    }
    if !transcript.was_shown {
        let took = when(
            is_build,
            age(started.elapsed().as_secs().try_into().unwrap_or(i64::MAX)),
        );
        if command.flags.has("all-tags") {
            out.say(labelled("pulled every tag of", &names));
        } else {
            states.for_each(|(name, was, now)| out.say(outcome(name, was, now, &took)));
        }
        out.say(when(command.flags.has("push"), "pushed"));
        out.say(when(
            names.is_empty(),
            if command.verb.is_compose() {
                "no service has such an image"
            } else {
                "done"
            },
        ));
        out.say(labelled("output:", command.flags.values("output")));
        transcript.report_warnings(call, out);
    }
    Ok(0)
}

fn outcome(name: &str, was: Option<&Image>, now: Option<&Image>, took: &str) -> String {
    let Some(now) = now else {
        return words([
            name,
            took,
            "done, but the engine holds no image by this name",
        ]);
    };
    let change = match was {
        Some(was) if was.id == now.id => "unchanged".into(),
        Some(was) => format!("was {}", short_id(&was.id)),
        None => String::new(),
    };
    words([name, &size(now.size), took, &change])
}

pub async fn push(work: Work<'_>, out: &mut Output) -> Result<i32> {
    let transcript = Transcript::of(work, &work.plan.command, out).await?;
    if let Some(status) = transcript.report_failure(work.call, out).await {
        return Ok(status);
    }
    if !transcript.was_shown {
        // Compose skips a service that has no image name or no build.
        let pushed = |name: &String| {
            !work.call.command.verb.is_compose()
                || transcript
                    .lines()
                    .any(|line| line.contains(name.as_str()) && !line.contains("Skipped"))
        };
        let pushed = labelled("pushed", names(work.call).await?.into_iter().filter(pushed));
        out.say(if pushed.is_empty() {
            "nothing to push"
        } else {
            &pushed
        });
    }
    Ok(0)
}
