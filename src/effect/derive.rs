//! Derives a step's effects from the command that was requested and the actions that will run.

use super::{
    Access, AccessRequest, Actions, Actor, ApprovalLifetime, AssetKind, DisplayPath, Effect,
    FileWrite, PathLocation, PathUsage, Restore, Sandbox, SandboxEscape, StateChange, Transition,
    WriteMode, WriteSource, compose_file_requests, flag_requests,
};
use crate::base::{hash_key, resolve_links};
use crate::syntax::{
    ComposeVerb, Flag, ImageVerb, Invocation, LifecycleVerb, MetaVerb, ModifyVerb, OtherVerb,
    RemoveVerb, Route, RunVerb, TrashVerb,
};

/// dtool adds these flags to find what a command creates, to feed it input, or to keep it from
/// waiting or prompting. They are judged only where the caller typed them.
const ADDED_FLAGS: [Flag; 6] = [
    Flag::Cidfile,
    Flag::Iidfile,
    Flag::Name,
    Flag::Interactive,
    Flag::Detach,
    Flag::Force,
];

/// Returns the effects of the request, followed by those of each action. An effect may appear twice.
pub(super) fn derive_effects(
    request: Option<&Invocation>,
    actions: &Actions,
    sandbox: Sandbox<'_>,
) -> Vec<Effect> {
    // No `..` here: a new kind of action must not compile until it has its effects.
    let Actions {
        stop_hooks,
        restarts,
        cli,
        state_changes,
        writes,
        load,
        restores,
        passthrough,
    } = actions;

    let mut effects = Vec::new();
    if let Some(request) = request {
        // `compose wait --down-project` is judged as the `compose down` that it ends with.
        effects.extend(request.implied_down().map(Effect::Command));
        effects.push(Effect::Command(request.clone()));
    }
    for write in writes {
        effects.extend(write_effects(write, sandbox));
    }
    if let Some(request) = request {
        effects.extend(flag_effects(request, sandbox));
    }

    let passthrough = passthrough.as_ref().map(|passthrough| &passthrough.cli);
    let cli_calls = stop_hooks.iter().chain(cli).chain(passthrough);
    for call in cli_calls {
        let command = without_additions(&call.command, request);
        effects.extend(command_effect(&command, request));
        effects.extend(flag_effects(&command, sandbox));
    }

    let mut api_verbs: Vec<Route> = state_changes.iter().map(verb_of).collect();
    if load.is_some() {
        api_verbs.push(ImageVerb::Load.into());
    }
    if !restores.is_empty() {
        api_verbs.push(TrashVerb::Undo.into());
    }
    api_verbs.dedup();
    for verb in api_verbs {
        effects.extend(command_effect(&Invocation::new(verb), request));
    }

    effects.extend(restart_effect(restarts));
    for restore in restores {
        effects.extend(restore_effect(restore, sandbox));
    }
    effects
}

/// Returns a command as the policy should see it, without what dtool has added for its own use.
fn without_additions(command: &Invocation, request: Option<&Invocation>) -> Invocation {
    let mut command = command.clone();
    let Some(request) = request else {
        return command;
    };
    for flag in ADDED_FLAGS {
        if !request.flags.has(flag) {
            command.flags.remove(&[flag]);
        }
    }
    // Compose is handed the configuration that dtool has resolved from the request's files.
    command.compose = request.compose.clone();
    command
}

/// Returns the effect through which an action's verb gets its own verdict, if it needs one.
fn command_effect(command: &Invocation, request: Option<&Invocation>) -> Option<Effect> {
    let is_covered = request.is_some_and(|request| is_part_of(command.route(), request.route()));
    (!is_covered).then(|| Effect::Command(command.clone()))
}

/// Whether running `verb` is simply how dtool carries out the `requested` one.
fn is_part_of(verb: Route, requested: Route) -> bool {
    match verb {
        // dtool resolves the service to one container first.
        Route::Run(RunVerb::Exec) => requested == RunVerb::ComposeExec.into(),
        Route::Modify(ModifyVerb::Copy) => requested == ModifyVerb::ComposeCopy.into(),
        // A cancelled run stops its container, as Ctrl-C does.
        Route::Lifecycle(LifecycleVerb::Stop) => matches!(
            requested,
            Route::Run(RunVerb::Run) | Route::Compose(ComposeVerb::Run)
        ),
        // Only compose can run the stop hooks of the containers that it is asked to remove.
        Route::Lifecycle(LifecycleVerb::ComposeStop) => matches!(
            requested,
            Route::Remove(RemoveVerb::ComposeDown | RemoveVerb::ComposeContainers)
                | Route::Other(OtherVerb::ComposeWait)
        ),
        _ => false,
    }
}

/// Returns the effects that a command's flags and operands have, beyond those of its verb.
fn flag_effects(command: &Invocation, sandbox: Sandbox<'_>) -> Vec<Effect> {
    let mut effects = Vec::new();
    if command.is(MetaVerb::Help) {
        return effects;
    }
    let mut requests: Vec<AccessRequest> = compose_file_requests(command).collect();
    if !command.is(OtherVerb::DryRun) {
        if scales_to_zero(command) {
            effects.push(Effect::ScalesToZero);
        }
        if command.flags.value(Flag::Timeout).is_some_and(is_zero) {
            effects.push(Effect::KillsImmediately);
        }
        if let Some(part) = command.unknown_parts() {
            let explanation = format!("dtool cannot tell what {part} does");
            effects.push(Effect::Unknown(explanation));
        }
        effects.extend(command.no_preview_warning().map(Effect::Unknown));
        requests.extend(flag_requests(command, sandbox.cwd));
    }
    effects.extend(escape_effects(requests, sandbox));
    effects
}

/// Returns the requests that leave the sandbox, as effects of the command itself.
pub fn escape_effects(
    requests: impl IntoIterator<Item = AccessRequest>,
    sandbox: Sandbox<'_>,
) -> Vec<Effect> {
    requests
        .into_iter()
        .filter_map(|request| sandbox.check(&request))
        .map(SandboxEscape::by_command)
        .collect()
}

fn scales_to_zero(command: &Invocation) -> bool {
    command
        .flags
        .values(Flag::Scale)
        .filter_map(|scale| scale.rsplit_once('='))
        .any(|(_service, count)| is_zero(count))
}

/// Accepts every spelling of zero that Go does, such as `00`, `-0` or `0x0`.
fn is_zero(number: &str) -> bool {
    number.contains('0') && number.chars().all(|char| "0+-_ xXoObB".contains(char))
}

fn write_effects(write: &FileWrite, sandbox: Sandbox<'_>) -> Vec<Effect> {
    let request = match write.mode {
        WriteMode::Append => AccessRequest::Append(write.path.clone()),
        WriteMode::Create | WriteMode::Replace => AccessRequest::Write(write.path.clone()),
    };
    let escape = sandbox.check(&request);
    let mut effects = Vec::new();
    match &write.source {
        WriteSource::Redirect => {
            effects.push(Effect::SavesOutput);
            effects.extend(escape.map(SandboxEscape::by_command));
        }
        WriteSource::Generated {
            contents_hash,
            is_unedited,
        } => {
            if let Some(escape) = escape {
                let lifetime = if *is_unedited && escape.access() == Access::Overwrite {
                    ApprovalLifetime::NotNeeded
                } else {
                    ApprovalLifetime::Once(hash_key(&(&escape, contents_hash)))
                };
                effects.push(escape.by(Actor::Command, lifetime));
            }
        }
    }
    effects
}

fn verb_of(change: &StateChange) -> Route {
    let verb = match change.transition {
        Transition::Start => LifecycleVerb::Start,
        Transition::Stop => LifecycleVerb::Stop,
        Transition::Restart => LifecycleVerb::Restart,
        Transition::Pause => LifecycleVerb::Pause,
        Transition::Unpause => LifecycleVerb::Unpause,
    };
    verb.into()
}

fn restart_effect(restarts: &[StateChange]) -> Option<Effect> {
    let mut names: Vec<String> = Vec::new();
    for change in restarts {
        let name = change.container.name();
        if !names.contains(&name) {
            names.push(name);
        }
    }
    (!names.is_empty()).then_some(Effect::Restarts(names))
}

/// A directory is outside the sandbox also if a symlink has taken its place since the backup.
fn restore_effect(restore: &Restore, sandbox: Sandbox<'_>) -> Option<Effect> {
    let asset = &restore.asset;
    if !matches!(asset.kind, AssetKind::Directory | AssetKind::DataDirectory) {
        return None;
    }
    let is_in_place = resolve_links(asset.path()).as_deref() == Some(asset.path());
    if is_in_place && sandbox.roots.contains(asset.path()) {
        return None;
    }
    let escape = SandboxEscape::HostPath {
        usage: PathUsage::Write,
        path: DisplayPath::verbatim(&asset.name),
        location: PathLocation::OutsideRoots,
    };
    Some(escape.by_command())
}
