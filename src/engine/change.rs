//! Starts, stops and removes objects through the Engine API.
//!
//! Each public method takes a [`Cleared`] action and does only what that describes. The bollard
//! crate builds the requests, and they are sent over dtool's own transport.

use std::collections::{HashMap, HashSet};

use bollard::errors::Error as BollardError;
use bollard::query_parameters::{
    KillContainerOptionsBuilder, PruneBuildOptions, RemoveContainerOptionsBuilder,
    RemoveImageOptions, RemoveImageOptionsBuilder, RemoveVolumeOptions, RestartContainerOptions,
    StopContainerOptions,
};
use bollard::{BollardRequest, ClientVersion, Docker};

use super::{ApiVersion, Engine};
use crate::base::{Error, Result};
use crate::effect::{Loss, Operation, StateChange, StopOptions, Transition};
use crate::gate::Cleared;
use crate::model::ObjectKind;

/// How long the daemon may take for a change, on top of the time that a container is given to stop.
const CHANGE_TIMEOUT_SECONDS: u64 = 40;
const DEFAULT_STOP_SECONDS: i32 = 10;
/// This many IDs fit in a URL.
const RECORDS_PER_PRUNE: usize = 1000;

impl Engine {
    /// Starts, stops, restarts, pauses or unpauses a container.
    pub async fn change_state(&self, change: Cleared<StateChange>) -> Result<()> {
        let client = self.bollard_client(&change.stop_options).await?;
        let name = &change.container.name();
        let StopOptions { signal, seconds } = change.stop_options.clone();

        let result = match change.transition {
            Transition::Start => client.start_container(name, None).await.map(drop),
            Transition::Stop => {
                let options = StopContainerOptions { signal, t: seconds };
                client.stop_container(name, Some(options)).await.map(drop)
            }
            Transition::Restart => {
                let options = RestartContainerOptions { signal, t: seconds };
                client.restart_container(name, Some(options)).await
            }
            Transition::Pause => client.pause_container(name).await,
            Transition::Unpause => client.unpause_container(name).await,
        };
        result.map_err(convert_error)
    }

    /// Stops a container that is to be stopped and removed, so that its data no longer changes.
    ///
    /// Does nothing for any other kind of removal.
    pub async fn stop_for_removal(&self, loss: &Cleared<Loss>) -> Result<()> {
        let Operation::StopAndRemove(stop_options) = &loss.operation else {
            return Ok(());
        };
        let client = self.bollard_client(stop_options).await?;
        let options = StopContainerOptions {
            signal: None,
            t: stop_options.seconds,
        };
        let result = client.stop_container(&loss.id, Some(options)).await;
        result.map(drop).map_err(convert_error)
    }

    /// Removes, kills or untags one object, which is addressed by its full ID.
    ///
    /// Fails for a loss that only results from another action, and for a build cache record.
    pub async fn remove(&self, loss: Cleared<Loss>) -> Result<()> {
        let id = loss.id.as_str();
        let stop_options = match &loss.operation {
            Operation::StopAndRemove(stop_options) => stop_options.clone(),
            _ => StopOptions::default(),
        };
        let client = self.bollard_client(&stop_options).await?;
        // Each volume is a loss of its own, so the daemon is never asked to remove any with a container.
        let remove_container = |force| {
            let options = RemoveContainerOptionsBuilder::new().force(force).v(false);
            client.remove_container(id, Some(options.build()))
        };

        let result = match (&loss.operation, loss.kind) {
            (Operation::SideEffect | Operation::ScaleDown { .. }, _)
            | (_, ObjectKind::BuildCache | ObjectKind::Replica) => {
                return Err(Error::failed("it cannot be removed by itself"));
            }
            (Operation::Signal(signal), _) => {
                let options = KillContainerOptionsBuilder::new().signal(signal);
                client.kill_container(id, Some(options.build())).await
            }
            (Operation::StopAndRemove(_), _) => {
                self.stop_for_removal(&loss).await?;
                remove_container(true).await
            }
            (
                Operation::Untag {
                    names,
                    force,
                    keep_parents,
                },
                _,
            ) => {
                let options = RemoveImageOptionsBuilder::new()
                    .force(*force)
                    .noprune(*keep_parents);
                return self.untag(&client, id, names, options.build()).await;
            }
            (Operation::Remove { force }, ObjectKind::Container) => remove_container(*force).await,
            (_, ObjectKind::Volume) => {
                self.check_volume_not_recreated(&loss).await?;
                client.remove_volume(id, None::<RemoveVolumeOptions>).await
            }
            (_, ObjectKind::Image) => client
                .remove_image(id, None::<RemoveImageOptions>, None)
                .await
                .map(drop),
            (_, ObjectKind::Network) => client.remove_network(id).await,
            (_, ObjectKind::Service) => client.delete_service(id).await,
            (_, ObjectKind::Secret) => client.delete_secret(id).await,
            (_, ObjectKind::Config) => client.delete_config(id).await,
        };
        result.map_err(convert_error)
    }

    /// Removes names from the image `id`. Fails with [`Error::NotFound`] if none of them exists.
    ///
    /// The daemon removes by name here, so each name is first checked to still refer to that image.
    async fn untag(
        &self,
        client: &Docker,
        id: &str,
        names: &[String],
        options: RemoveImageOptions,
    ) -> Result<()> {
        let mut removed_any = false;
        for name in names {
            // A digest may be gone already: it is removed with the last tag of its repository.
            let Some(image) = self.image_if_any(name).await? else {
                continue;
            };
            if image.id != id {
                return Err(Error::Failed(format!("{name} now names another image")));
            }
            let result = client.remove_image(name, Some(options.clone()), None).await;
            result.map_err(convert_error)?;
            removed_any = true;
        }

        if !removed_any {
            return Err(Error::NotFound(format!("image {id} not found")));
        }
        Ok(())
    }

    /// A volume is removed by name, perhaps long after the plan was made. By then the name may
    /// belong to a new volume.
    ///
    /// A volume that had containers is not checked, since older engines update its creation time as
    /// those write their last files. It cannot be replaced while they exist, which leaves only the
    /// moment between their removal and its own.
    async fn check_volume_not_recreated(&self, loss: &Loss) -> Result<()> {
        match self.volume_if_any(&loss.id).await? {
            Some(volume) if loss.user_ids.is_empty() && volume.created_at != loss.created => {
                Err(Error::failed("it has changed since it was shown"))
            }
            _ => Ok(()),
        }
    }

    /// Prunes these build cache records and no others.
    ///
    /// Adds the ID of each removed record to `removed_ids`, which is thus valid after an error too.
    pub async fn remove_build_cache(
        &self,
        mut records: Vec<Cleared<Loss>>,
        removed_ids: &mut HashSet<String>,
    ) -> Result<()> {
        // A record may be held by a child in a later batch, so repeat until a pass removes nothing.
        loop {
            for batch in records.chunks(RECORDS_PER_PRUNE) {
                removed_ids.extend(self.prune_records(batch).await?);
            }

            let count_before = records.len();
            records.retain(|record| !removed_ids.contains(&record.id));
            if records.len() == count_before {
                return Ok(());
            }
        }
    }

    /// Returns the IDs of the records that were removed.
    async fn prune_records(&self, records: &[Cleared<Loss>]) -> Result<Vec<String>> {
        // BuildKit reads this filter as a regular expression, and frees a parent once its children are gone.
        let ids: Vec<String> = records
            .iter()
            .map(|record| regex::escape(&record.id))
            .collect();
        let options = PruneBuildOptions {
            all: Some(true),
            filters: Some(HashMap::from([("id".into(), vec![ids.join("|")])])),
            ..Default::default()
        };

        let client = self.bollard_client(&StopOptions::default()).await?;
        let report = client
            .prune_build(Some(options))
            .await
            .map_err(convert_error)?;
        Ok(report.caches_deleted.unwrap_or_default())
    }

    /// Returns a client whose timeout leaves a container time to stop. It sends no request bodies.
    async fn bollard_client(&self, stop_options: &StopOptions) -> Result<Docker> {
        let ApiVersion(major_version, minor_version) = self.api_version().await?;
        let version = ClientVersion {
            major_version,
            minor_version,
        };

        let transport = self.transport.clone();
        let send = move |request: BollardRequest| {
            let transport = transport.clone();
            async move {
                let path = request.uri().path_and_query();
                let path = path.map_or("/", |path| path.as_str());
                tracing::debug!(method = %request.method(), path);
                let response = transport.send(request.method().clone(), path).await;
                Ok(response.map_err(std::io::Error::other)?)
            }
        };

        let stop_seconds = stop_options.seconds.unwrap_or(DEFAULT_STOP_SECONDS);
        let timeout = CHANGE_TIMEOUT_SECONDS + u64::try_from(stop_seconds).unwrap_or_default();
        Docker::connect_with_custom_transport(send, Some("http://docker"), timeout, &version)
            .map_err(Error::failed)
    }
}

/// Without a response from the daemon, it is unknown whether the change was made.
fn convert_error(error: BollardError) -> Error {
    match error {
        BollardError::DockerResponseServerError {
            status_code: 404,
            message,
        } => Error::NotFound(message),
        BollardError::DockerResponseServerError { message, .. } => Error::Failed(message),
        BollardError::RequestTimeoutError => {
            Error::outcome_unknown("the engine did not answer in time")
        }
        other => Error::outcome_unknown(other),
    }
}
