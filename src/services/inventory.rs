//! All that an engine holds at one moment, to tell what a line creates from what was there before.

use crate::base::Result;
use crate::effect::{Loss, REMOVE};
use crate::engine::{Engine, Query};
use crate::model::ObjectKind;
use crate::model::ObjectKind::{Container, Image};
use std::collections::HashSet;

/// The volumes and containers that did not exist when a line was first planned, by kind and name.
/// They hold only what the line itself puts there.
pub type CreatedObjects = parking_lot::Mutex<HashSet<(ObjectKind, String)>>;

pub async fn list_all_objects(engine: &Engine) -> Result<Vec<Loss>> {
    let (all, plain) = (Query::all(), Query::default());
    let containers = engine.containers(&all).await?;
    let images = engine.images(&all).await?;
    let networks = engine.networks(&plain).await?;
    let volumes = engine.volumes(&plain).await?;
    let by_id = |kind, id: &str| Loss::new(kind, id, "", &Default::default(), REMOVE);
    let mut found: Vec<Loss> = networks.iter().map(Loss::network).collect();
    found.extend(containers.iter().map(|it| by_id(Container, &it.id)));
    found.extend(images.iter().map(|it| by_id(Image, &it.id)));
    found.extend(
        volumes
            .iter()
            .map(|it| Loss::volume(it, &containers, REMOVE)),
    );
    Ok(found)
}
