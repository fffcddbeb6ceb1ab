//! What more than one family needs, in planning, acting and reporting.

pub mod attached;
mod call;
mod census;
pub mod containers;
pub mod copied_mask;

mod discretion;
pub mod exposure;
pub mod harm;
pub mod inquest;
pub mod keep;
mod layers;
pub mod learn;
pub mod ledger;
pub mod native;
pub mod passthrough;
pub mod plain;
pub mod project;
pub mod rehearsal;
pub mod stale;
pub mod transcript;
pub mod watch;
pub mod weigh;
mod work;

pub use {
    call::{CommandContext, open},
    census::list_all_objects,
    transcript::CliOutput,
    work::*,
};
