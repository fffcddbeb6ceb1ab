//! Changes through the engine's API. Each takes a `Cleared`, and does just what that holds.

use std::collections::{HashMap, HashSet};

use bollard::errors::Error as BollardError;
use bollard::query_parameters::*;
use bollard::{BollardRequest, ClientVersion, Docker};

use super::{ApiVersion, Engine};
use crate::base::{Error, Result};
use crate::effect::{Loss, Operation, StateChange, StopOptions, Transition};
use crate::gate::Cleared;
use crate::model::ObjectKind;

/// How long the engine may take over a change, beyond any time that a container is given to stop.
const CHANGE_SECONDS: u64 = 40;
/// So many IDs fit in a URL.
const RECORDS_PER_PRUNE: usize = 1000;
const DEFAULT_STOP_SECONDS: i32 = 10;

impl Engine {
    async fn bollard(&self, stopping: &StopOptions) -> Result<Docker> {
        let ApiVersion(major_version, minor_version) = self.api_version().await?;
        let transport = self.transport.clone();
        let send = move |request: BollardRequest| {
            let transport = transport.clone();
            async move {
                let path = request
                    .uri()
                    .path_and_query()
                    .map_or("/", |path| path.as_str());
                tracing::debug!(method = %request.method(), path);
                Ok(transport
                    .send(request.method().clone(), path)
                    .await
                    .map_err(std::io::Error::other)?)
            }
        };
        let grace =
            u64::try_from(stopping.seconds.unwrap_or(DEFAULT_STOP_SECONDS)).unwrap_or_default();
        let version = ClientVersion {
            major_version,
            minor_version,
        };
        Docker::connect_with_custom_transport(
            send,
            Some("http://docker"),
            CHANGE_SECONDS + grace,
            &version,
        )
        .map_err(Error::failed)
    }

    pub async fn change_state(&self, cleared: Cleared<StateChange>) -> Result<()> {
        let (docker, id) = (
            self.bollard(&cleared.stop_options).await?,
            &cleared.container.name(),
        );
        let StopOptions { signal, seconds: t } = cleared.stop_options.clone();
        outcome(match cleared.transition {
            Transition::Start => docker.start_container(id, None).await.map(drop),
            Transition::Stop => docker
                .stop_container(id, Some(StopContainerOptions { signal, t }))
                .await
                .map(drop),
            Transition::Restart => {
                docker
                    .restart_container(id, Some(RestartContainerOptions { signal, t }))
                    .await
            }
            Transition::Pause => docker.pause_container(id).await,
            Transition::Unpause => docker.unpause_container(id).await,
        })
    }

    /// The first half of a removal that stops its container, after which the container's data is at rest.
    pub async fn stop_for_removal(&self, loss: &Cleared<Loss>) -> Result<()> {
        let Operation::StopAndRemove(stopping) = &loss.operation else {
            return Ok(());
        };
        let (signal, t) = (None, stopping.seconds);
        let (docker, options) = (
            self.bollard(stopping).await?,
            StopContainerOptions { signal, t },
        );
        outcome(
            docker
                .stop_container(&loss.id, Some(options))
                .await
                .map(drop),
        )
    }

    /// By the object's full ID.
    pub async fn remove(&self, loss: Cleared<Loss>) -> Result<()> {
        let id = loss.id.as_str();
        let stopping = match &loss.operation {
            Operation::StopAndRemove(stopping) => stopping.clone(),
            _ => StopOptions::default(),
        };
        let docker = self.bollard(&stopping).await?;
        // Volumes are losses of their own, so the engine is never asked to take any along.
        let remove_container = |force| {
            let options = RemoveContainerOptionsBuilder::new().force(force).v(false);
            docker.remove_container(id, Some(options.build()))
        };
        outcome(match (&loss.operation, loss.kind) {
            (Operation::SideEffect | Operation::ScaleDown { .. }, _)
            | (_, ObjectKind::BuildCache | ObjectKind::Replica) => {
                return Err(Error::failed("it cannot be removed by itself"));
            }
            (Operation::Signal(signal), _) => {
                let options = KillContainerOptionsBuilder::new().signal(signal);
                docker.kill_container(id, Some(options.build())).await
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
                let options = RemoveImageOptionsBuilder::new().force(*force);
                let options = options.noprune(*keep_parents).build();
                return self.untag(&docker, id, names, options).await;
            }
            (Operation::Remove { force }, ObjectKind::Container) => remove_container(*force).await,
            (_, ObjectKind::Volume) => {
                self.check_volume(&loss).await?;
                docker.remove_volume(id, None::<RemoveVolumeOptions>).await
            }
            (_, ObjectKind::Image) => docker
                .remove_image(id, None::<RemoveImageOptions>, None)
                .await
                .map(drop),
            (_, ObjectKind::Network) => docker.remove_network(id).await,
            (_, ObjectKind::Service) => docker.delete_service(id).await,
            (_, ObjectKind::Secret) => docker.delete_secret(id).await,
            (_, ObjectKind::Config) => docker.delete_config(id).await,
        })
    }

    /// The engine removes by name here, so each name must still stand for the image `id`.
    async fn untag(
        &self,
        docker: &Docker,
        id: &str,
        names: &[String],
        options: RemoveImageOptions,
    ) -> Result<()> {
        let mut result = Err(Error::NotFound(format!("image {id} not found")));
        for name in names {
            match self.image_if_any(name).await? {
                Some(image) if image.id != id => {
                    return Err(Error::Failed(format!("{name} now names another image")));
                }
                Some(_) => {
                    outcome(docker.remove_image(name, Some(options.clone()), None).await)?;
                    result = Ok(());
                }
                // A digest goes with the last tag of its repository.
                None => {}
            }
        }
        result
    }

    /// A volume is removed by name, perhaps long after the plan that found it.
    async fn check_volume(&self, loss: &Loss) -> Result<()> {
        match self.volume_if_any(&loss.id).await? {
            Some(volume) if loss.holders.is_empty() && volume.created_at != loss.created => {
                Err(Error::failed("it has changed since it was shown"))
            }
            _ => Ok(()),
        }
    }

    /// Prunes these build cache records and no others, adding to `gone` the IDs of those that went.
    pub async fn remove_build_cache(
        &self,
        mut left: Vec<Cleared<Loss>>,
        gone: &mut HashSet<String>,
    ) -> Result<()> {
        loop {
            for batch in left.chunks(RECORDS_PER_PRUNE) {
                gone.extend(self.prune_records(batch).await?);
            }
            // A record may have been held by a child in a later batch.
            let before = left.len();
            left.retain(|record| !gone.contains(&record.id));
            if left.len() == before {
                return Ok(());
            }
        }
    }

    async fn prune_records(&self, records: &[Cleared<Loss>]) -> Result<Vec<String>> {
        // BuildKit reads this filter as a regular expression, and frees a parent once its children are gone.
        let ids = Vec::from_iter(records.iter().map(|record| regex::escape(&record.id))).join("|");
        let options = PruneBuildOptions {
            all: Some(true),
            filters: Some(HashMap::from([("id".into(), vec![ids])])),
            ..Default::default()
        };
        let docker = self.bollard(&StopOptions::default()).await?;
        let report = docker.prune_build(Some(options)).await;
        Ok(outcome(report)?.caches_deleted.unwrap_or_default())
    }
}

fn outcome<T>(result: std::result::Result<T, BollardError>) -> Result<T> {
    result.map_err(|error| match error {
        BollardError::DockerResponseServerError {
            status_code: 404,
            message,
        } => Error::NotFound(message),
        BollardError::DockerResponseServerError { message, .. } => Error::Failed(message),
        BollardError::RequestTimeoutError => {
            Error::outcome_unknown("the engine did not answer in time")
        }
        other => Error::outcome_unknown(other),
    })
}
