//! Docker's objects as the engine describes them: containers, images, volumes and networks.

mod database;
mod image;
mod mounts;
mod object;

pub use {database::*, image::*, mounts::*, object::*};
