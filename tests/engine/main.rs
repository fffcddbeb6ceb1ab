//! Tests of the real binary against real engines. They are one program, so that they share engines.

#[path = "../support/mod.rs"]
mod support;

mod apps;
mod daily;
mod hosts;
mod reads;
mod safety;
mod savings;
mod sessions;
mod shim;
mod undo;
