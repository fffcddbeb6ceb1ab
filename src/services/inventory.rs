//! Tells the objects that a command line creates from those that existed before it.

use std::collections::HashSet;

use crate::base::Result;
use crate::effect::{Loss, REMOVE};
use crate::engine::{Engine, Query};
use crate::model::ObjectKind;

/// The volumes and containers that did not exist when a line was first planned, by kind and name.
/// They hold only what the line itself puts there.
pub type CreatedObjects = parking_lot::Mutex<HashSet<(ObjectKind, String)>>;

/// Returns every network, container, image and volume of the engine.
///
/// Each is described as the loss of removing it, so that the gate can compare it with a plan's losses.
pub async fn list_all_objects(engine: &Engine) -> Result<Vec<Loss>> {
    let containers = engine.containers(&Query::all()).await?;
    let images = engine.images(&Query::all()).await?;
    let networks = engine.networks(&Query::default()).await?;
    let volumes = engine.volumes(&Query::default()).await?;

    let by_id = |kind, id: &str| Loss::new(kind, id, "", &Default::default(), REMOVE);
    let mut objects: Vec<Loss> = networks.iter().map(Loss::network).collect();
    for container in &containers {
        objects.push(by_id(ObjectKind::Container, &container.id));
    }
    for image in &images {
        objects.push(by_id(ObjectKind::Image, &image.id));
    }
    for volume in &volumes {
        objects.push(Loss::volume(volume, &containers, REMOVE));
    }
    Ok(objects)
}
