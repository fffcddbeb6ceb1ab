//! All that an engine holds at one moment, to tell what a line creates from what was there before.

use super::Target;
use super::target::REMOVE;
use crate::base::Result;
use crate::engine::{Engine, Query};
use crate::syntax::ObjectKind;
use crate::syntax::ObjectKind::{Container, Image, Network, Volume};

/// The kinds of object that a census finds.
pub const COUNTED: [ObjectKind; 4] = [Container, Image, Network, Volume];

pub async fn census(engine: &Engine) -> Result<Vec<Target>> {
    let (all, plain) = (Query::all(), Query::default());
    let containers = engine.containers(&all).await?;
    let images = engine.images(&all).await?;
    let networks = engine.networks(&plain).await?;
    let volumes = engine.volumes(&plain).await?;
    let by_id = |kind, id: &str| Target::new(kind, id, "", &Default::default(), REMOVE);
    let mut found: Vec<Target> = networks.iter().map(Target::network).collect();
    found.extend(containers.iter().map(|it| by_id(Container, &it.id)));
    found.extend(images.iter().map(|it| by_id(Image, &it.id)));
    found.extend(
        volumes
            .iter()
            .map(|it| Target::volume(it, &containers, REMOVE)),
    );
    Ok(found)
}
