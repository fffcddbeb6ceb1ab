//! Docker's objects as the engine describes them: containers, images, volumes and networks.
//!
//! The structs have only the fields of the Engine API that dtool reads. States are plain strings,
//! so that one unknown value, from Podman or a later Docker, is shown as it is instead of failing
//! a whole list.

/// Declares structs that deserialize from Go's field names, and treat a missing field as empty.
macro_rules! engine_json {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        $item
    )*};
}

mod agent_session;
mod container;
mod database;
mod files;
mod host_config;
mod image;
mod kind;
mod labels;
mod mounts;
mod names;
mod network;
mod volume;

pub use {
    agent_session::*, container::*, database::*, files::*, host_config::*, image::*, kind::*,
    labels::*, mounts::*, names::*, network::*, volume::*,
};
